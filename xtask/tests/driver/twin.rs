//! Unmodified programs under `clforge twin`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use clforge_devices::Profile;
use clforge_targets::Target;
use clforge_testkit::{Ran, compile_c, provisioned, run, tool, write};
use tempfile::TempDir;

/// A toolkit laid out as a release is, with the twin prebuilt beside it.
struct Release {
    folder: TempDir,
}

impl Release {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("a release ").tempdir_in(crate::SCRATCH);
        let release = Self { folder: folder.unwrap() };
        let helpers = release.path("companions").join(&Target::host().triple);
        fs::create_dir_all(&helpers).unwrap();
        fs::hard_link(env!("CARGO_BIN_EXE_clforge"), release.path("clforge")).unwrap();
        fs::hard_link(clforge_twin_library::path(), helpers.join("libclforge_twin.so")).unwrap();
        release
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn clforge(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.path("clforge"));
        command.args(arguments).current_dir(self.folder.path());
        command.env("CLFORGE_CACHE", self.path("cache")).env("OCL_ICD_VENDORS", "libpocl.so.2");
        command
    }

    fn twin(&self, arguments: &[&str]) -> Ran {
        run(&mut self.clforge(&[&["twin"], arguments].concat()))
    }
}

/// The value of a property in the output of `clinfo --raw`.
fn property(clinfo: &Ran, name: &str) -> String {
    let value = |line: &str| Some(line.split_once(&format!(" {name} "))?.1.trim().to_owned());
    clinfo.stdout.lines().find_map(value).unwrap_or_else(|| panic!("no {name} in {clinfo:?}"))
}

#[test]
#[ignore = "needs PoCL and clinfo"]
fn clinfo_shows_the_limits_of_each_profile_and_the_twin_says_what_it_lacks() {
    let release = Release::new();
    let real = release.twin(&["real", "--", "clinfo", "--raw"]).success();
    assert_eq!(Profile::all().len(), 15);
    for Profile { id, device, .. } in Profile::all() {
        let ran = release.twin(&[id, "--", "clinfo", "--raw"]).success().says("never speed");
        assert_eq!(property(&ran, "CL_DEVICE_NAME"), device.name);
        assert_eq!(property(&ran, "#DEVICES"), "1");
        let lacking = ran.stderr.lines().find(|line| line.contains("not imitated")).unwrap();
        let sizes = device.max_work_item_sizes.map(|[x, y, z]| format!("{x} {y} {z}"));
        let text = |value: Option<u64>| value.map(|value| value.to_string());
        for (name, words, published) in [
            ("CL_DEVICE_MAX_WORK_GROUP_SIZE", "work-group size", text(device.max_work_group_size)),
            ("CL_DEVICE_MAX_WORK_ITEM_SIZES", "work-item sizes", sizes),
            ("CL_DEVICE_LOCAL_MEM_SIZE", "local memory size", text(device.local_mem_bytes)),
        ] {
            assert_eq!(lacking.contains(words), published.is_none(), "{id}: {lacking}");
            let expected = published.unwrap_or_else(|| property(&real, name));
            assert_eq!(property(&ran, name), expected, "{id} {name}");
        }
    }
}

#[test]
#[ignore = "needs PoCL and clinfo"]
fn a_paste_and_a_saved_report_become_their_device() {
    let release = Release::new();
    let pasted = release.twin(&["mali-g72", "--", "clinfo"]).success().stdout;
    let quoted: String = pasted.lines().map(|line| format!("> {line}\r\n")).collect();
    write(release.path("paste.txt"), format!("It crashes for me:\r\n{quoted}"));
    let clforge = release.path("clforge");
    let doctor = ["mali-g72", "--", clforge.to_str().unwrap(), "doctor", "--save", "report.json"];
    release.twin(&doctor);
    for file in ["paste.txt", "report.json"] {
        let ran = release.twin(&[file, "--device", "mali", "--", "clinfo", "--raw"]).success();
        assert_eq!(property(&ran, "CL_DEVICE_NAME"), "Mali-G72 r0p1");
        assert_eq!(property(&ran, "CL_DEVICE_MAX_WORK_ITEM_SIZES"), "384 384 384");
        release.twin(&[file, "--device", "radeon", "--", "true"]).exits(1).says("0: Mali-G72");
    }
}

#[test]
#[ignore = "needs PoCL, clinfo and Intel's CPU runtime"]
fn fp16_is_advertised_only_over_a_driver_that_has_it() {
    let release = Release::new();
    let ran = release.twin(&["mali-g72", "--", "clinfo", "--raw"]).success();
    assert!(!property(&ran, "CL_DEVICE_EXTENSIONS").contains("cl_khr_fp16"));
    ran.says("the real driver lacks them: cl_khr_fp16");
    let intel = provisioned("intel-opencl/lib/intel-ocl-cpu/libintelocl.so");
    let ran =
        release.twin(&["mali-g72", "--wrap", intel.to_str().unwrap(), "--", "clinfo", "--raw"]);
    assert!(property(&ran.success(), "CL_DEVICE_EXTENSIONS").contains("cl_khr_fp16"));
}

#[test]
#[ignore = "needs PoCL and the OpenCL headers"]
fn fault_02_a_program_that_builds_ptx_dies_under_mali() {
    let release = Release::new();
    compile_c(release.path("ptx"), include_str!("ptx.c"), &["-l:libOpenCL.so.1"]);
    let message = "couldn't allocate output register for constraint 'r'";
    let mali = release.twin(&["mali-g710", "--", "./ptx"]).says(message);
    assert_eq!((mali.code, &*mali.stdout), (None, ""));
    release.twin(&["--json", "mali-g710", "--", "./ptx"]).exits(134).says("SIGABRT");
    release.twin(&["adreno-650", "--", "./ptx"]).success().says("build -11").says(message);
}

#[test]
#[ignore = "needs PoCL"]
fn the_program_keeps_its_arguments_output_and_status() {
    let release = Release::new();
    let program = ["--", "sh", "-c", r#"printf '%s|' "$@"; exit 7"#, "sh", "a b", "$x", "--json"];
    let ran = release.twin(&[&["mali-g72"], &program[..]].concat()).exits(7);
    assert_eq!(ran.stdout, "a b|$x|--json|");
    let json = release.twin(&[&["mali-g72", "--json"], &program[..]].concat()).exits(7).json();
    assert_eq!(json["twin"]["profile"], "mali-g72");
    assert_eq!(json["twin"].get("variables"), None, "they are internal");
    assert_eq!(json["twin"]["wrapped"]["platform"]["name"], "Portable Computing Language");
    release.twin(&["mali-g72", "--", "./absent"]).exits(1).says("cannot start `./absent`");
}

#[test]
#[ignore = "needs PoCL and clinfo"]
fn a_flag_injects_a_fault_and_beats_the_variable() {
    let release = Release::new();
    let twin = |arguments: &[&str]| {
        let mut command = release.clforge(&[&["twin", "real"], arguments].concat());
        run(command.args(["--", "clinfo"]).env("CLFORGE_TWIN_FAULTS", "exit:devices,code=8"))
    };
    twin(&[]).exits(8);
    twin(&["--fault", "kernel-limit=1", "--fault", "exit:context,code=9"]).exits(9);
}

#[test]
fn bad_requests_say_what_is_wrong() {
    let release = Release::new();
    let twin = |arguments: &[&str]| release.twin(&[arguments, &["--", "true"]].concat());
    twin(&["mali-g999"]).exits(1).says("mali-g710, mali-g72").says("nor is there a file");
    twin(&["mali-g72", "--fault", "crash:biuld"]).exits(2).says("one of load, devices");
    twin(&["mali-g72", "--wrap", "./absent.so"]).exits(1).says("there is no such file");
    write(release.path("notes.txt"), "It does not work.\n");
    twin(&["notes.txt"]).exits(1).says("notes.txt");
    release.twin(&["mali-g72"]).exits(2);
    release.twin(&["--list"]).success().says("apple-intel-cpu").says("1024x1x1");
}

#[test]
fn a_driver_that_dies_is_reported_and_does_not_take_the_toolkit_along() {
    let release = Release::new();
    let source = "void abort(void); __attribute__((constructor)) void start(void) { abort(); }";
    compile_c(release.path("dying.so"), source, &["-shared", "-fPIC"]);
    let ran = release.twin(&["mali-g72", "--wrap", "dying.so", "--", "true"]).exits(1);
    ran.says("install PoCL").says("dying.so: aborted with SIGABRT");
}

/// A network of one block of eight channels, in Leela Zero's text format.
fn leela_network() -> String {
    const POINTS: usize = 19 * 19;
    // A convolution has weights, biases, means and variances. A dense layer has the first two.
    let convolution = |inputs: usize, outputs| vec![inputs * outputs, outputs, outputs, outputs];
    let dense = |inputs: usize, outputs| vec![inputs * outputs, outputs];
    let trunk = [18, 8, 8].map(|inputs| convolution(9 * inputs, 8)).concat();
    let policy = [convolution(8, 2), dense(2 * POINTS, POINTS + 1)].concat();
    let value = [convolution(8, 1), dense(POINTS, 256), dense(256, 1)].concat();
    let lines = [trunk, policy, value].concat().into_iter().map(|count| vec!["1"; count].join(" "));
    format!("1\n{}\n", lines.collect::<Vec<_>>().join("\n"))
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs PoCL and Leela Zero"]
    fn fault_29_leela_zeros_tuner_finds_nothing_on_an_intel_macs_cpu() {
        let release = Release::new();
        write(release.path("network.txt"), leela_network());
        let leelaz = tool("/usr/games/leelaz");
        let mut command = release.clforge(&["twin", "apple-intel-cpu", "--"]);
        command.arg(leelaz).args(["-w", "network.txt", "--gpu", "0", "--tune-only"]);
        // Otherwise it fails the same way twice, the second time in half precision.
        command.args(["--precision", "single"]);
        // It keeps its results under the home folder. PoCL's 290 builds are worth keeping longer.
        command.env("HOME", release.folder.path()).env_remove("XDG_DATA_HOME");
        let ran = run(command.env("POCL_CACHE_DIR", format!("{}/leela", crate::SCRATCH)));
        assert_ne!(ran.says("Failed to find a working configuration").code, Some(0));
    }
}
