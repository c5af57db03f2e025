//! `doctor -- PROGRAM`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::{compile_c, fake_program, run};

use crate::world::{Said, World, libraries};

/// It succeeds if it sees a platform.
const LISTER: &str = "int clGetPlatformIDs(unsigned, void *, unsigned *);
    int main(void) { unsigned count = 0; clGetPlatformIDs(0, 0, &count); return count == 0; }";

fn lister(world: &World, source: &str) -> PathBuf {
    compile_c(world.path("app/main"), source, &["-l:libOpenCL.so.1", "-Wl,-rpath,$ORIGIN/lib"])
}

fn about(world: &World, program: &Path) -> Said {
    world.doctor_with(&[Path::new("--"), program])
}

#[test]
#[ignore = "needs PoCL"]
fn fault_47_a_program_with_a_loader_of_its_own() {
    let world = World::with_pocl();
    let program = lister(&world, LISTER);
    about(&world, &program).only(&["no-gpu"]).finds("info[program-sees-all]", &[]);

    let source = "const char folder[] = \"/opt/conda/etc/OpenCL/vendors\";
        int clGetPlatformIDs(void) { return -1001; }";
    let versions = world.write("versions", "OPENCL_1.0 { cl*; };");
    let versions = format!("-Wl,--version-script={}", versions.display());
    world.library("app/lib/libOpenCL.so.1", source, &[&versions]);
    run(&mut Command::new(&program)).exits(1);
    let words = ["app/lib/libOpenCL.so.1", "reads /opt/conda/etc/OpenCL/vendors"];
    about(&world, &program).finds("error[program-sees-less]", &words);
}

#[test]
#[ignore = "needs PoCL"]
fn a_launcher_script_is_read_and_never_run() {
    let world = World::with_pocl();
    lister(&world, LISTER);
    let ran = world.path("ran");
    let body = format!(
        "touch {}\nexport OCL_ICD_VENDORS=/nowhere\nexec \"$(dirname \"$0\")/main\" \"$@\"",
        ran.display()
    );
    let script = fake_program(world.path("app/start"), &body);
    about(&world, &script)
        .finds("error[program-sees-less]", &["OCL_ICD_VENDORS=/nowhere", "app/start"]);
    assert!(!ran.exists());
    let flatpak = fake_program(world.path("flatpak/exports/bin/org.example.App"), "");
    about(&world, &flatpak).finds("warning[program-sandboxed]", &["--device=all org.example.App"]);
    run(world.command().args(["--", "no-such-program"]))
        .exits(1)
        .says("no program `no-such-program`");
}

#[test]
#[ignore = "needs PoCL"]
fn fault_37_a_program_opens_the_short_name_and_only_the_long_one_exists() {
    let world = World::with_pocl();
    fs::remove_file(world.path(&libraries())).unwrap();
    for name in ["libOpenCL.so.1", "libc.so.6"] {
        world.link(&format!("usr/lib/{name}"), format!("{}/{name}", libraries()));
    }
    let source =
        "void *dlopen(const char *, int); void start(void) { dlopen(\"libOpenCL.so\", 1); }";
    about(&world, &world.library("main", source, &[]))
        .finds("error[program-no-loader]", &["asks for libOpenCL.so", "ocl-icd-opencl-dev"])
        .finds("info[loader-versioned-only]", &[]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_48_a_program_imports_what_its_loader_lacks() {
    let world = World::with_pocl();
    let source = "int clCreateBufferWithProperties(void); int main(void) { clCreateBufferWithProperties(); }";
    let program = lister(&world, source);
    world.library("app/lib/libOpenCL.so.1", "int clGetPlatformIDs(void) { return 0; }", &[]);
    about(&world, &program).finds("error[program-needs-newer]", &["clCreateBufferWithProperties"]);
}

#[test]
#[ignore = "needs PoCL"]
fn what_was_not_followed_is_named_and_never_called_fine() {
    let world = World::with_pocl();
    let mut image = fs::read(lister(&world, LISTER)).unwrap();
    image[8..11].copy_from_slice(b"AI\x02");
    let script = |name, body| fake_program(world.path(name), body);
    let main = format!("exec {}", world.path("app/main").display());
    let (branch, sourced) = (
        format!("if true; then\n  export OCL_ICD_VENDORS=/x\nfi\n{main}"),
        format!(". ./env\n{main}"),
    );
    for (program, words) in [
        (world.write("packed", image), "is an AppImage"),
        (compile_c(world.path("host"), "int main(void) {}", &["-s"]), "names no OpenCL library"),
        (world.write("tool.exe", "MZ"), "is no ELF program"),
        (script("plain", "tool --gpu"), "names no OpenCL library"),
        (script("branch", &branch), "line 3 of"),
        (script("sourced", &sourced), "line 2 of"),
        (script("moved", "cd app\nexec ./main"), "`./main`, which is not there"),
    ] {
        let said = about(&world, &program);
        said.only(&["program-unread", "no-gpu"]);
        said.finds("warning[program-unread]", &[program.to_str().unwrap(), words]);
        assert!(!said.json.to_string().contains("program-sees-all"), "{program:?}");
    }
}
