//! The search, on machines that are laid out in a folder.

use std::path::{Path, PathBuf};

use clforge_targets::{Family, MinimumOs, OpenCl, Plan, Target, Toolchain, Zig};
use clforge_testkit::write;
use tempfile::TempDir;

use super::places::Surroundings;
use super::search::{Found, search};
use super::{Choice, is_included_by, pkg_config_path};
use crate::toolchain::discover::Host;

struct Machine {
    root: TempDir,
    os: Family,
    variables: Vec<(&'static str, PathBuf)>,
    choice: Choice,
    macos_sdk: Option<PathBuf>,
}

impl Machine {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        Self {
            root,
            os: Family::Linux,
            variables: vec![],
            choice: Choice::default(),
            macos_sdk: None,
        }
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    fn headers(&self, include_dir: &str) -> Option<PathBuf> {
        write(self.path(include_dir).join("CL/cl.h"), "").parent().map(Path::to_owned)
    }

    fn loader(&self, folder: &str, target: &str) -> Option<PathBuf> {
        let stub =
            clforge_targets::opencl_stub(Target::find(target).unwrap(), &["clGetPlatformIDs"]);
        Some(write(self.path(folder).join("libOpenCL.so"), stub.unwrap()))
    }

    fn rocm(&self, prefix: &str) {
        self.headers(&format!("{prefix}/include"));
        self.loader(&format!("{prefix}/lib"), "linux-rocm");
    }

    fn try_search(&self, target: &str) -> anyhow::Result<Found> {
        let variables: Vec<_> = self.variables.iter().map(|(name, it)| (*name, &**it)).collect();
        let around = Surroundings {
            host: &Host::with(self.os, &variables),
            root: self.root.path(),
            macos_sdk: self.macos_sdk.as_deref(),
            own_prefixes: &self.path("cache/opencl"),
        };
        search(Target::find(target).unwrap(), &self.choice, &around)
    }

    fn search(&self, target: &str) -> Found {
        self.try_search(target).unwrap()
    }

    fn refusal(&self, target: &str) -> String {
        self.try_search(target).err().expect("a refusal").to_string()
    }

    fn runpath(&self) -> Vec<PathBuf> {
        self.search("linux-rocm").runpath.into_iter().map(PathBuf::from).collect()
    }
}

#[test]
#[cfg(unix)]
fn each_place_beats_the_ones_after_it() {
    let mut machine = Machine::new();
    let source = |machine: &Machine| machine.search("macos-arm64").headers.source;
    assert_eq!(source(&machine), None);
    write(machine.path("sdk/System/Library/Frameworks/OpenCL.framework/Headers/cl.h"), "");
    machine.macos_sdk = Some(machine.path("sdk"));
    assert_eq!(source(&machine).unwrap(), "the macOS SDK");
    machine.headers("usr/local/cuda/include");
    assert_eq!(source(&machine).unwrap(), "CUDA");
    machine.headers("opt/rocm/include");
    assert!(source(&machine).unwrap().starts_with("ROCm at"));
    machine.headers("usr/include");
    assert_eq!(source(&machine).unwrap(), "the system");
    machine.headers("listed");
    let answer = format!("echo '{}'", machine.path("listed").display());
    clforge_testkit::fake_program(machine.path("bin/pkg-config"), &answer);
    machine.variables.push(("PATH", machine.path("bin")));
    assert_eq!(source(&machine).unwrap(), "pkg-config");
    machine.headers("named/include");
    machine.variables.push(("OPENCL_ROOT", machine.path("named")));
    assert_eq!(source(&machine).unwrap(), "OPENCL_ROOT");
    machine.headers("chosen/include");
    machine.choice.opencl_sdk = Some(machine.path("chosen"));
    assert_eq!(source(&machine).unwrap(), "--opencl-sdk");
}

#[test]
fn each_host_has_its_own_system_folders() {
    for (os, folder) in [
        (Family::Linux, Some("usr/include")),
        (Family::Macos, Some("opt/homebrew/opt/opencl-headers/include")),
        (Family::Windows, None),
    ] {
        let machine = Machine { os, ..Machine::new() };
        machine.headers("usr/include");
        machine.headers("opt/homebrew/opt/opencl-headers/include");
        let expected = folder.map(|folder| machine.path(folder).join("CL"));
        assert_eq!(machine.search("android-arm64").headers.value, expected, "{os:?}");
    }
}

#[test]
fn a_cross_build_takes_the_hosts_headers_and_never_its_library() {
    let mut machine = Machine::new();
    let headers = machine.headers("usr/include");
    machine.loader("usr/lib/x86_64-linux-gnu", "linux-x86_64");
    machine.loader("sdk/lib", "linux-x86_64");
    machine.variables.push(("OPENCL_ROOT", machine.path("sdk")));
    for target in ["linux-x86_64", "linux-rocm", "linux-arm64", "android-x86_64"] {
        let found = machine.search(target);
        assert_eq!((found.headers.value, found.library.value), (headers.clone(), None));
        let refused = found.library.rejected.iter().filter(|it| it.reason.contains("never takes"));
        assert_eq!(refused.count(), 2, "{target}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_host_gets_a_runpath_only_for_a_loader_that_would_not_be_found() {
    let machine = Machine::new();
    let library = machine.loader("usr/local/cuda/lib64", "host");
    let found = machine.search("host");
    assert_eq!(found.library.value, library);
    assert_eq!(found.runpath, [machine.path("usr/local/cuda/lib64").display().to_string()]);
    let library = machine.loader("usr/lib64", "host");
    let found = machine.search("host");
    assert_eq!((found.library.value, found.runpath), (library, vec![]));
}

#[test]
fn the_variables_of_an_earlier_env_are_passed_over() {
    let mut machine = Machine::new();
    machine.headers("cache/opencl/linux-arm64-0/include");
    machine.variables.push(("OPENCL_ROOT", machine.path("cache/opencl/linux-arm64-0")));
    assert_eq!(machine.search("host").headers.value, None);

    let [earlier, root, zlib, users] =
        ["cache/opencl/a/lib/pkgconfig", "cache/opencl/b", "cache/runtimes/z", "users"]
            .map(PathBuf::from);
    let opencl = OpenCl {
        library: Some(root.join("lib/libOpenCL.so")),
        include_dir: Some(root.join("include")),
        ..OpenCl::default()
    };
    let toolchain = Toolchain::Zig { zig: Zig::default(), cache: PathBuf::new() };
    let mut plan =
        Plan::new(Target::find("linux-arm64").unwrap(), MinimumOs::default(), &toolchain, opencl);
    plan.prefixes.push(zlib.clone());
    let path = pkg_config_path(&plan, Some(&std::env::join_paths([&earlier, &users]).unwrap()));
    let [root, zlib] = [root, zlib].map(|it| it.join("lib/pkgconfig"));
    assert_eq!(Vec::from_iter(std::env::split_paths(&path)), [root, users, zlib]);
}

#[test]
fn a_chosen_folder_gives_each_abi_its_library_or_says_why_not() {
    let mut machine = Machine::new();
    machine.choice.opencl_sdk = Some(machine.path("sdk"));
    assert!(machine.refusal("android-arm64").contains("is not a folder"));
    let library = machine.loader("sdk/arm64-v8a", "android-arm64");
    machine.loader("sdk/lib", "android-arm64");
    write(machine.path("sdk/x86_64/libOpenCL.so"), "version https://git-lfs");
    assert_eq!(machine.search("android-arm64").library.value, library);
    assert!(machine.refusal("android-armv7").contains("it is arm64 code"));
    assert!(machine.refusal("android-x86_64").contains("not an ELF, Mach-O or PE file"));
}

#[test]
fn every_layout_of_rocm_gives_headers_loader_and_runpath_from_one_prefix() {
    for (driver, loader, include) in [
        ("opencl/lib/x86_64", Some("opencl/lib/x86_64"), "opencl/include"),
        ("opencl/lib", Some("opencl/lib"), "opencl/include"),
        ("lib", Some("lib"), "include"),
        ("lib", None, "include"),
        ("core/lib/opencl", Some("core/lib"), "core/include"),
        ("core-7.10/lib/opencl", Some("core-7.10/lib/opencl"), "core-7.10/include"),
    ] {
        let machine = Machine::new();
        machine.headers("usr/include");
        machine.loader("usr/lib64", "linux-rocm");
        write(machine.path(&format!("opt/rocm/{driver}/libamdocl64.so")), "");
        let headers = machine.headers(&format!("opt/rocm/{include}"));
        let folder = loader.map(|folder| format!("opt/rocm/{folder}"));
        let library = folder.as_ref().and_then(|folder| machine.loader(folder, "linux-rocm"));
        let found = machine.search("linux-rocm");
        assert_eq!((found.headers.value, found.library.value), (headers, library), "{driver}");
        assert_eq!(machine.runpath(), Vec::from_iter(folder.map(|it| machine.path(&it))));
    }
}

#[test]
fn a_distributions_rocm_needs_no_runpath_and_no_rocm_gets_the_usual_one() {
    let machine = Machine::new();
    assert_eq!(machine.runpath(), [Path::new("/opt/rocm/lib")]);
    assert!(machine.search("linux-rocm").notes[0].contains("/dev/kfd"));
    write(machine.path("usr/lib64/libamdocl64.so.6"), "");
    assert!(machine.runpath().is_empty());
    assert!(machine.search("linux-rocm").rocm.unwrap().value.unwrap().is_system);
}

#[test]
#[cfg(unix)]
fn releases_side_by_side_go_by_flag_variable_link_and_version() {
    let mut machine = Machine::new();
    for prefix in ["opt/rocm-5.7.1", "opt/rocm-6.2.0", "opt/rocm-6.10.0", "own"] {
        machine.rocm(prefix);
    }
    write(machine.path("opt/rocm-7.0.0/lib/libamdhip64.so"), "");
    assert_eq!(machine.runpath(), [machine.path("opt/rocm-6.10.0/lib")]);
    let searched = machine.search("linux-rocm").rocm.unwrap().described(ToString::to_string);
    let searched = searched.lines().join("\n");
    assert!(searched.contains("rocm-7.0.0: it has no OpenCL runtime"), "{searched}");
    assert!(searched.contains("rejected ROCm 5.7.1") && searched.contains("rejected ROCm 6.2.0"));

    std::os::unix::fs::symlink("rocm-6.2.0", machine.path("opt/rocm")).unwrap();
    assert_eq!(machine.runpath(), [machine.path("opt/rocm/lib")]);
    machine.variables.push(("ROCM_PATH", machine.path("own")));
    assert_eq!(machine.runpath(), [machine.path("own/lib")]);
    write(machine.path("own/.info/version"), "\u{feff}4.5.2-164\r\n");
    for (wanted, prefix) in [("6.2", "opt/rocm-6.2.0"), ("5", "opt/rocm-5.7.1"), ("4.5", "own")] {
        machine.choice.rocm = Some(wanted.to_owned());
        assert_eq!(machine.runpath(), [machine.path(prefix).join("lib")]);
    }
    machine.choice.rocm = Some("6.1".to_owned());
    assert!(machine.refusal("linux-rocm").contains("no ROCm 6.1 is installed\n  ROCm 4.5.2"));
    machine.choice.rocm = Some(machine.path("opt").display().to_string());
    assert!(machine.refusal("linux-rocm").contains("has no libamdocl64.so"));
}

#[test]
fn a_package_needs_headers_if_its_build_script_may_compile_an_include() {
    let machine = Machine::new();
    write(machine.path("build.rs"), "fn main() {}");
    write(machine.path("out/CACHEDIR.TAG"), "");
    write(machine.path("out/old.c"), "#include <CL/cl.h>");
    assert!(!is_included_by(machine.root.path()));
    write(machine.path("native/deep/wrapper.h"), b"/* \xe9 */\r\n#  include <CL/opencl.h>\r\n");
    assert!(is_included_by(machine.root.path()));
    assert!(!is_included_by(&machine.path("native")));
}
