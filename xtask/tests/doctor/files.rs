//! `--from`, `--save`, `--explain` and `--target`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::{run, workspace};
use serde_json::{Value, json};

use crate::world::{POCL, Said, World, clforge};

pub fn from(file: &Path) -> Said {
    Said::of(clforge().args(["doctor", "--json", "--from"]).arg(file))
}

pub fn pasted(text: impl AsRef<[u8]>) -> Said {
    from(&World::empty().write("paste.txt", text))
}

/// Written by version 1 of the format, and never to be changed.
fn sample() -> PathBuf {
    workspace().join("xtask/tests/doctor/report-1.json")
}

#[test]
fn a_report_of_the_first_version_still_gives_its_findings() {
    let said = from(&sample());
    said.finds("error[device-permission]", &["/dev/kfd", "sudo usermod -aG render"]);
    assert_eq!(said.devices("status"), ["works"]);
}

#[test]
fn a_report_is_saved_into_a_new_folder_and_named_by_its_whole_path() {
    let world = World::empty();
    let save = |file| {
        let mut command = clforge();
        command.current_dir(world.path("")).args(["doctor", "--save", file, "--from"]);
        run(command.arg(sample()))
    };
    save("-").exits(2).says("takes a file");
    save("new/r.json").says("Saved");
    let mut read = clforge();
    read.current_dir(world.path("")).args(["doctor", "--json", "--from", "new/r.json"]);
    let name = Said::of(&mut read).json["machines"][0]["name"].clone();
    assert!(Path::new(name.as_str().unwrap()).is_file(), "{name}");
}

#[test]
fn a_report_survives_editors_and_bug_trackers() {
    let text = fs::read_to_string(sample()).unwrap();
    let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let sorted = serde_json::from_str::<Value>(&text).unwrap().to_string();
    let quoted =
        format!("It {{still}} fails:\n```json\n{text}```\nAny idea?").replace('\n', "\r\n");
    let expected = from(&sample());
    for variant in [utf16, sorted.into_bytes(), quoted.into_bytes()] {
        assert_eq!(pasted(variant).json["findings"], expected.json["findings"]);
    }
}

#[test]
fn a_report_cannot_send_commands_to_the_terminal() {
    let text = fs::read_to_string(sample()).unwrap().replace("Ubuntu", r"\u001b]0;x\u0007Ubuntu");
    let said = pasted(text);
    assert!(said.json["machines"][0]["system"].as_str().unwrap().starts_with("Ubuntu 24.04"));
}

#[test]
fn other_files_are_refused_by_name_with_the_reason() {
    let (world, report) = (World::empty(), fs::read(sample()).unwrap());
    for (contents, reason) in [
        (&b"OpenGL vendor string: Mesa\n"[..], "neither a clforge report nor clinfo"),
        (b"", "neither"),
        (b"fatal: no such branch\n", "`fatal: no such branch`"),
        (b"\x7fELF\x02\xff\xfe\0", "neither"),
        (&report[..report.len() / 2], "cut short"),
        (br#"{"clforge_report": 2}"#, "version 2"),
        (br#"{"schema": 1, "findings": []}"#, "--save"),
        (&vec![b' '; 9 << 20], "over 8 MiB"),
    ] {
        let file = world.write("sent in.txt", contents);
        let ran = run(clforge().args(["doctor", "--json", "--from"]).arg(file)).exits(1);
        let error = ran.json()["error"].to_string();
        assert!(error.contains("sent in.txt") && error.contains(reason), "{error}");
    }
}

#[test]
fn every_field_that_the_first_release_saved_is_kept() {
    #[track_caller]
    fn assert_within(old: &Value, new: &Value) {
        match old {
            Value::Object(fields) => {
                fields.iter().for_each(|(key, it)| assert_within(it, &new[key]))
            }
            Value::Array(items) => {
                assert_eq!(Some(items.len()), new.as_array().map(Vec::len), "{old}");
                items.iter().enumerate().for_each(|(index, it)| assert_within(it, &new[index]));
            }
            _ => assert_eq!(old, new),
        }
    }
    // Saved by 0.1.0, from made-up facts that fill every field.
    let (old, world) = (sample().with_file_name("report-1-full.json"), World::empty());
    let new = world.path("again.json");
    Said::of(clforge().args(["doctor", "--json", "--from"]).arg(&old).arg("--save").arg(&new))
        .finds("error[device-permission]", &["/dev/kfd"]);
    let read = |file| serde_json::from_slice::<Value>(&fs::read(file).unwrap()).unwrap();
    assert_within(&read(old), &read(new));
}

#[test]
fn no_input_is_saved_over() {
    let (world, text) = (World::empty(), "#!/bin/sh\nNumber of platforms 0\n");
    let file = world.write("bin/input", text);
    fs::hard_link(&file, world.path("other name")).unwrap();
    for arguments in ["--from bin/input", "--from -", "-- bin/input", "--root . -- input"] {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &format!("\"$0\" doctor --save 'other name' {arguments} <bin/input")]);
        command
            .arg(clforge().get_program())
            .current_dir(world.path(""))
            .env("PATH", world.path("bin"));
        run(&mut command).exits(2).says("would overwrite the input");
        assert_eq!(fs::read_to_string(world.path("other name")).unwrap(), text);
    }
}

#[test]
fn a_report_that_was_not_stored_is_a_failure() {
    let paste = World::empty();
    let file = paste.write("paste.txt", "Platform #0: Apple\n `-- Device #0: Apple M1\n");
    let save =
        |to: &Path| run(clforge().args(["doctor", "--from"]).arg(&file).arg("--save").arg(to));
    save(&paste.path("report.json")).success();
    save(Path::new("/dev/full")).exits(1).says("cannot write /dev/full");
}

#[test]
fn a_flag_that_cannot_take_effect_is_refused() {
    for (arguments, words) in [
        ("--explain 18 --timeout 5", "--timeout"),
        ("--explain 18 --glibc 2.17", "--glibc concerns a toolchain"),
        ("--from paste.txt --platform 24", "--target TARGET --platform"),
        ("--from paste.txt --bench", "--bench"),
        ("--on adb --rocm 6.2", "--rocm concerns a toolchain"),
        ("--target android --glibc 2.17", "--glibc has no effect"),
        ("--target android --timeout 5", "with --on"),
    ] {
        run(clforge().arg("doctor").args(arguments.split(' '))).exits(2).says(words);
    }
    run(clforge().args(["doctor", "--explain", "18"]).env("CARGO_NDK_PLATFORM", "24")).success();
}

#[test]
fn a_paste_that_is_cut_short_is_not_taken_for_an_empty_machine() {
    let head = "$ clinfo\nNumber of platforms 1\nPlatform Name rusticl\nPlatform Vendor Mesa\n";
    pasted(head).only(&[]).finds("info[paste-incomplete]", &[]);
    pasted(format!("{head}Platform Name rusticl\nNumber of devices 1\n")).only(&[]);
    pasted(format!("{head}Platform Name rusticl\nNumber of devices 0\n"))
        .only(&["rusticl-disabled"]);
    pasted("Number of platforms 0\n").only(&["no-driver"]);
    pasted("clinfo: error while loading shared libraries: libOpenCL.so.1: cannot open shared object file\n")
        .only(&["no-loader"]);
}

#[test]
fn no_damage_to_a_report_makes_a_rule_panic() {
    fn damage(value: &mut Value, random: &mut fastrand::Rng) {
        match value {
            Value::Object(fields) => {
                fields.retain(|key, _| key == "clforge_report" || random.u8(..8) > 0);
                fields.values_mut().for_each(|field| damage(field, random));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| damage(item, random)),
            Value::Bool(flag) => *flag ^= random.u8(..4) == 0,
            _ => {}
        }
    }
    let (world, mut random) = (World::empty(), fastrand::Rng::with_seed(4));
    for _ in 0..60 {
        let mut report: Value = serde_json::from_slice(&fs::read(sample()).unwrap()).unwrap();
        damage(&mut report, &mut random);
        let file = world.write("damaged.json", report.to_string());
        let ran = run(clforge().args(["doctor", "--from"]).arg(file));
        assert!(matches!(ran.code, Some(0 | 1)), "{report}\n{}", ran.stderr);
    }
}

#[test]
#[ignore = "needs PoCL"]
fn a_saved_report_gives_the_same_diagnosis_and_does_not_name_its_owner() {
    let world = World::linux();
    let home = world.path("people/kimberly");
    world.icd("pocl", POCL);
    world.icd("mine", home.join("lib/libcl.so"));
    let world = world.env("HOME", &home).env("USER", "kimberly");
    let world = world.env("CUDA_VISIBLE_DEVICES", "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6");
    let file = world.path("report.json");
    let live = world.doctor_with(&[Path::new("--save"), &file]);
    let text = fs::read_to_string(&file).unwrap();
    assert!(!text.contains("kimberly") && !text.contains("8932f937"), "{text}");
    let saved = from(&file);
    saved.only(&["driver-removed", "no-gpu"]).finds("warning[driver-removed]", &["~/lib/libcl.so"]);
    assert_eq!(saved.devices("local_mem_bytes"), live.devices("local_mem_bytes"));
}

#[test]
fn a_page_is_found_by_id_or_number() {
    let explain = |id| run(clforge().args(["doctor", "--explain", id]));
    let page = explain("device-permission").success().says("/dev/kfd").stdout;
    assert_eq!(explain("18").success().stdout, page);
    explain("no-such-id").exits(2).says("device-permission");
}

#[test]
#[ignore = "needs PoCL"]
fn only_a_target_that_was_asked_about_is_an_error() {
    let world = World::with_pocl().env("ANDROID_NDK_HOME", "/no/such/ndk");
    let unasked = Said::of(world.command().args(["--json", "--timeout", "300"]));
    let targets = unasked.only(&["no-gpu"]).json["targets"].as_array().unwrap();
    let android = targets.iter().find(|target| target["name"] == "android-arm64").unwrap();
    assert_eq!(android["ready"], false);
    let asked = Said::of(world.command().args(["--json", "--target", "arm64-v8a"]));
    asked
        .only(&["target-not-ready"])
        .finds("error[target-not-ready]", &["android-arm64", "/no/such/ndk"]);
    assert_eq!(asked.json["devices"], json!([]));
}

#[test]
fn what_every_target_lacks_is_said_once_and_fits_the_screen() {
    let world = World::empty();
    let mut command = clforge();
    command.current_dir(world.path("")).args(["doctor", "--target", "all", "--root", "."]);
    command.env_clear().env("PATH", "").env("CLFORGE_CACHE", world.path("cache"));
    let said = run(&mut command).exits(1).stdout;
    let targets = said.split_once("\ntargets\n").unwrap().1;
    let no_rust = "  not ready  all\n             cannot find `rustc`: rustup installs Rust\n";
    assert!(targets.starts_with(no_rust) && targets.matches("rustc").count() == 1, "{targets}");
    assert!(targets.lines().all(|line| line.len() <= 100), "{targets}");
}

mod with_data {
    use super::*;

    #[test]
    #[ignore = "needs the reference material"]
    fn pastes_from_the_field_are_diagnosed() {
        let read = |name| from(&clforge_testkit::data(&format!("field/clinfo/{name}.txt")));
        let cut = read("gfx1030-first-20-lines");
        cut.only(&[]).finds("info[paste-incomplete]", &[]);
        assert_eq!(
            (cut.devices("name"), cut.devices("local_mem_bytes")),
            (vec![json!("gfx1030")], vec![Value::Null])
        );
        assert_eq!(read("h200-and-pocl").only(&[]).devices("name")[1], "NVIDIA H200");
        let mali = read("mali-g72-pasted");
        mali.only(&[]).finds("info[misleading-strings]", &["5 MHz"]);
        assert_eq!(mali.devices("max_work_item_sizes"), [json!([384, 384, 384])]);
        read("rocm-no-devices")
            .only(&["platform-empty"])
            .finds("error[platform-empty]", &["/dev/kfd"]);
    }
}
