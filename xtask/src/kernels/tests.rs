use std::fs;
use std::path::Path;
use std::time::Duration;

use clforge_testkit::{workspace, write};

use super::compiler::{Built, Outcome};
use super::findings::Noted;
use super::gpus::GPUS;
use super::listing::{Figures, Listing};
use super::report::errors;
use super::*;

fn judged(gpus: &[&str], text: &str, outcome: &Outcome) -> Vec<String> {
    let program = Program { label: "a.cl".into(), text: text.into(), ..Program::default() };
    let mut noted = Noted::default();
    gpus.iter().for_each(|it| noted.judge(&program, Gpu::find(it).unwrap(), Maker::Mesa, outcome));
    noted
        .findings()
        .iter()
        .map(|it| format!("{:?} {}: {}", it.severity, it.id, it.summary))
        .collect()
}

#[test]
fn each_figure_has_its_finding_from_just_past_the_limit() {
    let fine = Figures { max_work_group_size: 2048, waves: 16, ..Figures::default() };
    let group = |x| Figures { required_work_group_size: Some([x, 2, 1]), ..fine.clone() };
    let local = |local_mem_bytes| Figures { local_mem_bytes, ..fine.clone() };
    for (gpu, figures, expected) in [
        // Its vendor's limit is below Mesa's.
        ("adreno-750", group(512), ""),
        ("adreno-750", group(513), "Error work-group-too-large"),
        ("adreno-740", group(1025), "Error work-group-too-large"),
        ("adreno-740", local(32768), ""),
        ("adreno-740", local(32769), "Error local-memory-exceeded"),
        ("mali-g57", local(4), "Info local-memory-on-mali"),
        ("mali-g57", Figures { spills: 1, scratch_bytes: 4, ..fine.clone() }, "Warning spills"),
        ("gfx1100", Figures { scratch_bytes: 4, ..fine.clone() }, "Warning scratch"),
        ("gfx1100", Figures { waves: 5, ..fine.clone() }, ""),
        ("gfx1100", Figures { waves: 4, ..fine.clone() }, "Info low-occupancy"),
    ] {
        let kernels = vec![Listing { figures, assembly: String::new() }];
        let built = Built { kernels, local_mem_limit: 32768, has_fma_replaced: false };
        let found = judged(&[gpu], "", &Outcome::Built(built));
        let ids = Vec::from_iter(found.iter().map(|it| it.split(':').next().unwrap()));
        assert_eq!(ids.join(","), expected);
    }
}

#[test]
fn a_failure_is_named_by_its_cause_once_for_all_gpus() {
    let refused = |log: &str| Outcome::Refused(log.to_owned());
    let asm = refused("a.cl:7:2: error: expected ')'\n    7 |  asm volatile(\"x\");\n      |  ^\n");
    let ptx = r#"asm("wmma.load.a.sync.aligned");"#;
    let found = judged(&["mali-g72", "mali-g710"], ptx, &asm);
    let said =
        "a.cl:7 has NVIDIA's inline assembly (PTX), and does not build for mali-g72, mali-g710";
    assert_eq!(found, [format!("Error nvidia-assembly: {said}")]);
    for (text, outcome, start) in [
        (r#"asm("v_nop");"#, asm, "Error build-error: a.cl:7 "),
        (ptx, refused("b.h:3:1: error: unknown type name 'plasma'"), "Error build-error: b.h:3 "),
        ("", refused("a.cl:1:1: error: use of '__builtin_amdgcn_fdot2'"), "Error amd-builtin"),
        ("", refused("error: local memory (9) exceeds limit (8)"), "Error local-memory-exceeded"),
        ("", refused(mesa::UNLINKED), "Warning not-compiled"),
        ("", Outcome::Crashed("it aborted".into()), "Error compiler-crash"),
        ("", Outcome::Late(Duration::from_secs(1)), "Error compiler-timeout"),
    ] {
        let found = judged(&["gfx1100"], text, &outcome);
        assert!(found.len() == 1 && found[0].starts_with(start), "{found:?}");
    }
}

#[test]
fn mesas_errors_get_the_file_and_line_that_the_user_wrote() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("first.h"), "\u{feff}a\r\nb");
    write(folder.path().join("it's \"x\".cl"), "c\rd\r");
    let program = Program::read(folder.path(), &["first.h", "it's \"x\".cl"], "").unwrap();
    let line = |letter| program.text.lines().position(|it| it == letter).unwrap() + 1;
    let log = ["a", "b", "d"].map(|it| format!("input.cl:{}:1: error: {it}\n", line(it))).concat();
    let found = errors(&mesa::relined(&log, &program.text));
    let places = Vec::from_iter(found.iter().map(|it| (&*it.source, it.line)));
    assert_eq!(places, [("first.h", 1), ("first.h", 2), ("it's \"x\".cl", 2)]);
}

#[test]
fn the_digest_covers_whatever_is_included_and_is_none_where_that_is_unknown() {
    let folder = tempfile::tempdir().unwrap();
    let digest = |options| Program::read(folder.path(), &["src/a.cl"], options).unwrap().digest();
    write(
        folder.path().join("src/a.cl"),
        " # include \"near.h\"\n// no #include\n/* #1 */ #include <far.h>",
    );
    let mut seen = vec![digest("-I headers"), digest("-Iheaders -DX")];
    for (file, text) in [
        ("src/near.h", "#include \"a.cl\""),
        ("headers/far.h", "#include \"deep/next.h\""),
        ("headers/deep/next.h", "1"),
        ("headers/deep/next.h", "2"),
    ] {
        write(folder.path().join(file), text);
        let now = digest("-I headers");
        assert!(now.is_some() && !seen.contains(&now), "{file}");
        seen.push(now);
    }
    for unknown in ["#include NAME", "#if __has_include(\"absent.h\")"] {
        write(folder.path().join("src/near.h"), unknown);
        assert_eq!(digest(""), None);
    }
}

#[test]
fn only_a_drivers_options_pass() {
    let words = |options: &str| Program { options: options.into(), ..Program::default() }.words();
    let options = "-D A=1 -I \"a b\"\n-w\t-DC='\\n' -DM=\\\"it's\\\" -DH=#";
    assert_eq!(clforge_twin::include_folders(options, "/p".as_ref()), [Path::new("/p/a b")]);
    assert_eq!(words(options).unwrap(), ["-DA=1", "-w", "-DC='\\n'", "-DM=\"it's\"", "-DH=#"]);
    for bad in [
        "-o file",
        "@file",
        "-I @file",
        "-Xclang -load",
        "-fplugin=x",
        "file.cl",
        "-D\"",
        "-D",
        "-D \"\"",
    ] {
        assert!(words(bad).is_err(), "{bad}");
    }
}

#[test]
fn mesa_gets_no_quote_that_it_would_misread() {
    let scratch = tempfile::tempdir().unwrap();
    let (folder, job) = (scratch.path().join("q\"d"), scratch.path().join("0"));
    write(folder.join("a.cl"), "text");
    let program = Program::read(&folder, &["a.cl"], r#"-DM=\"a=b\" -DS="1 + 2" -I in"#).unwrap();
    let (text, options) = mesa::for_rusticl(&program, "/h".as_ref(), &job).unwrap();
    let link = job.with_extension("include-0");
    assert_eq!(text, format!("#define M \"a=b\"\n{}", program.text));
    assert_eq!(
        options,
        format!(
            "\"-DS=1 + 2\" {}-I/h",
            String::from_iter([0, 1, 2].map(|it| format!("-I{}.include-{it} ", job.display())))
        )
    );
    assert!(link.join("a.cl").exists());
}

#[test]
fn an_excuse_covers_only_what_options_or_other_files_may_cure() {
    let program = Program { excuse: Some("List it."), ..Program::default() };
    for (outcome, id) in [
        (Outcome::Refused("a.cl:1:1: error: unknown type name".into()), "not-compiled"),
        (
            Outcome::Refused("error: local memory (9) exceeds limit (8)".into()),
            "local-memory-exceeded",
        ),
        (Outcome::Refused("error: use of '__builtin_amdgcn_fdot2'".into()), "amd-builtin"),
        (Outcome::Late(Duration::from_secs(1)), "compiler-timeout"),
    ] {
        let mut noted = Noted::default();
        noted.judge(&program, &GPUS[0], Maker::Mesa, &outcome);
        assert_eq!(noted.findings()[0].id, id);
    }
}

#[test]
fn the_manual_has_each_gpu_and_each_finding() {
    let read = |file: &str| fs::read_to_string(workspace().join(file)).unwrap();
    let (manual, help) = (read("docs/kernels.md"), read("xtask/src/commands/kernels.rs"));
    assert!(GPUS.iter().all(|gpu| manual.contains(gpu.name) && help.contains(gpu.name)));
    let code = ["findings", "baseline"].map(|it| read(&format!("xtask/src/kernels/{it}.rs")));
    let id = regex_lite::Regex::new(r#"(?:error|warning|info|finding)\(\s*"([a-z-]+)","#).unwrap();
    let all = code.concat() + &help;
    let ids = Vec::from_iter(id.captures_iter(&all).map(|it| format!("`{}`", &it[1])));
    assert!(ids.len() > 15 && ids.iter().all(|id| manual.contains(id)), "{ids:?}");
}
