//! A fresh machine: an empty cache, a Rust with no target added, a rustup that cannot download,
//! no conda and no clang.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::{fake_program, run, tool, write};

use crate::{Built, Project, emulate};

const TRIPLE: &str = "aarch64-linux-android";

struct Fresh {
    project: Project,
    /// On the toolchain's file system if that can be, since its files are linked and not copied.
    machine: tempfile::TempDir,
}

impl Fresh {
    fn new() -> Self {
        let machine = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let fresh = Self { project: Project::fixture("runtime"), machine };
        let ask = |question| run(Command::new("rustc").arg(question)).stdout.trim().to_owned();
        let (real, host) = (PathBuf::from(ask("--print=sysroot")), ask("--print=host-tuple"));
        let rust = fresh.path("rust");
        write(rust.join("lib/rustlib/multirust-config.toml"), "");
        write(rust.join("lib/rustlib/components"), format!("rust-std-{host}\n"));
        symlink(real.join("lib/rustlib").join(&host), rust.join("lib/rustlib").join(&host))
            .unwrap();
        // rustc takes the real place of its own library for the sysroot.
        fs::create_dir(rust.join("bin")).unwrap();
        let libraries = fs::read_dir(real.join("lib")).unwrap().map(|it| it.unwrap().path());
        for file in libraries
            .filter(|it| it.is_file())
            .chain(["rustc", "cargo"].map(|it| real.join("bin").join(it)))
        {
            let to = rust.join(file.strip_prefix(&real).unwrap());
            fs::hard_link(&file, &to).or_else(|_| fs::copy(&file, &to).map(drop)).unwrap();
        }
        fake_program(fresh.path("bin/rustup"), "echo 'error: could not download' >&2; exit 1");
        ["cc", "ld", "as", "ar", "sh", "bash"].into_iter().for_each(|name| fresh.install(name));
        fresh
    }

    fn path(&self, name: &str) -> PathBuf {
        self.machine.path().join(name)
    }

    fn install(&self, program: &str) {
        symlink(tool(program), self.path("bin").join(program)).unwrap();
    }

    fn clforge(&self, line: &str) -> Command {
        let mut command = self.project.clforge(line);
        let path = std::env::join_paths([self.path("bin"), self.path("rust/bin")]).unwrap();
        command.env("PATH", path).env("CLFORGE_CACHE", self.path("the cache"));
        for variable in ["CARGO", "RUSTC"] {
            command.env_remove(variable);
        }
        command
    }

    fn is_ready(&self) -> bool {
        let listed = run(&mut self.clforge("targets --json")).success().json();
        let targets = listed["targets"].as_array().unwrap();
        targets.iter().find(|it| it["triple"] == TRIPLE).unwrap()["ready"] == true
    }
}

#[test]
#[ignore = "needs Rust's files on a Linux with gcc"]
fn with_no_route_the_commands_that_fix_it_are_named() {
    let fresh = Fresh::new();
    let add = format!("rustup target add {TRIPLE}");
    run(&mut fresh.clforge("build -t arm64-v8a --offline"))
        .exits(1)
        .says(&add)
        .says("micromamba create --yes --override-channels --channel conda-forge");
    assert!(!fresh.path("the cache").exists());
    run(&mut fresh.clforge("build -t arm64-v8a"))
        .exits(1)
        .says("could not download")
        .says("clforge downloads with curl: install it")
        .says(&add);
    assert!(!fresh.is_ready());
}

#[test]
#[ignore = "needs Rust's files on a Linux with gcc, and Rust's Android targets"]
fn rustup_is_asked_first_and_only_once() {
    let fresh = Fresh::new();
    fresh.install("ln");
    let usual = fresh.project.run("env -t linux-x86_64 --format json").success().json();
    symlink(usual["plan"]["cc"][0].as_str().unwrap(), fresh.path("bin/zig")).unwrap();
    let real = run(Command::new("rustc").arg("--print=sysroot")).stdout;
    let (real, own) = (Path::new(real.trim()).join("lib/rustlib"), fresh.path("rust/lib/rustlib"));
    let log = fresh.path("calls");
    let rustup = format!(
        "echo \"$*\" >>{log:?}
         ln -s {real:?}/$3 {own:?}/$3 && echo rust-std-$3 >>{own:?}/components"
    );
    fake_program(fresh.path("bin/rustup"), &rustup);
    let build = || run(&mut fresh.clforge("build -t arm64-v8a")).success();
    let both = std::thread::scope(|scope| {
        [(); 2].map(|()| scope.spawn(build)).map(|it| it.join().unwrap())
    });
    assert!(both.iter().any(|ran| ran.stderr.starts_with("note: android-arm64 needs Rust's")));
    let calls = fs::read_to_string(log).unwrap();
    assert_eq!(calls, format!("target add {TRIPLE}\n"));
    assert!(fresh.is_ready());
}

#[test]
#[ignore = "needs Rust's files on a Linux with gcc"]
fn a_download_that_is_cut_off_is_not_taken_for_whole() {
    let fresh = Fresh::new();
    let conda = "case $* in *--dry-run*) echo '{\"actions\": {\"LINK\": []}}' && exit; esac
        while [ \"$1\" != --prefix ]; do shift; done
        mkdir -p \"$2/bin\" && : >\"$2/bin/zig\" && kill -KILL $PPID";
    fake_program(fresh.path("bin/micromamba"), conda);
    fresh.install("mkdir");
    assert_eq!(run(&mut fresh.clforge("build -t linux-x86_64")).code, None);
    assert!(fresh.path("the cache/conda/zig-0.15/bin/zig").exists());
    run(&mut fresh.clforge("build -t linux-x86_64 --offline")).exits(1).says("needs zig");
}

/// Leaves `command` no Rust, no cache, and no programs but those in `home`.
pub fn confine<'a>(command: &'a mut Command, home: &Path) -> &'a mut Command {
    for name in ["CARGO", "RUSTC", "CARGO_HOME", "XDG_CACHE_HOME", "CLFORGE_CACHE"] {
        command.env_remove(name);
    }
    command.env("PATH", home).env("HOME", home)
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs curl, conda-forge and crates.io"]
    fn clforge_and_curl_alone_build_cxx_in_an_empty_home() {
        let (sources, home) = (Project::fixture("native"), tempfile::tempdir().unwrap());
        let project = Project::empty();
        project.write("clforge.toml", &format!("build.source = {:?}", sources.path("")));
        symlink(tool("curl"), home.path().join("curl")).unwrap();
        let build = |project: &Project, line: &str| {
            let mut command = project.clforge(&format!("build --json -t linux-x86_64{line}"));
            run(confine(&mut command, home.path()))
        };
        build(&project, " --offline").exits(1).says("needs zig");
        let first = build(&project, "").success().says("Fetching micromamba");
        first.says("Fetching cmake").says("libc++ for linux-x86_64, once");
        let second = build(&project, " --offline").success();
        assert!(!second.stderr.contains("libc++ for"), "{}", second.stderr);
        let built = Built(second.json());
        let mut program = Command::new(built.file("linux-x86_64", "native"));
        run(program.arg(home.path())).success().says("caught no 1 0").says("zlib 8");

        let meson = Project::empty();
        meson.write("meson.build", "project('a', 'c')\nexecutable('a', 'a.c')");
        meson.write("a.c", "int main(void) { return 0; }");
        build(&meson, "").success().says("Fetching meson");
    }

    #[test]
    #[ignore = "needs curl and conda-forge"]
    fn conda_forge_supplies_what_rustup_cannot() {
        let fresh = Fresh::new();
        fresh.install("curl");
        let own = run(Command::new("rustc").arg("-V")).stdout;
        let build = |line: &str| {
            let ran = run(&mut fresh.clforge(line)).success();
            let built = Built(ran.json());
            let program = built.file("android-arm64", "runtime");
            emulate("qemu-aarch64", &clforge_rigs::shim_root(), &program).says("dropped 2");
            (built.artifacts()[0]["toolchain"]["rustc"].as_str().unwrap().to_owned(), ran)
        };
        assert_eq!(build("build --json -t arm64-v8a").0, own.trim());
        assert!(fresh.is_ready());
        build("build --json -t arm64-v8a --offline --config profile.release.lto=true");

        // conda-forge has neither a library nor the source for a nightly compiler.
        let nightly = format!(
            "if [ \"$1\" = -vV ]; then {rustc:?} -vV | {sed:?} -E 's/^(rustc|release:) [0-9.]+/&-nightly/'
             else exec {rustc:?} \"$@\"; fi",
            rustc = fresh.path("rust/bin/rustc"),
            sed = tool("sed"),
        );
        fake_program(fresh.path("bin/rustc"), &nightly);
        let (rustc, ran) = build("build --json -t arm64-v8a");
        assert!(rustc.starts_with("rustc 1.93.1"), "{rustc}");
        ran.says("for your own compiler");
    }
}
