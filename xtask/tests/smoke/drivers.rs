//! A C project's kernels on PoCL, on twins, and with no driver at all.

use std::fs;
use std::process::Command;

use clforge_rigs::Ssh;
use clforge_targets::Target;
use clforge_testkit::{compile_c, run};

use crate::{Project, assert_detail, evidence, only_run, statuses};

const KERNEL: &str = include_str!("kernel.c");

/// The toolkit gets a prebuilt twin beside it, as in a release.
pub fn project(source: &str, check: &str) -> Project {
    let mut project = Project::new(&format!("checks = [{{ name = \"kernel\", {check} }}]"));
    compile_c(project.path("app"), source, &["-l:libOpenCL.so.1"]);
    let helpers = project.path("toolkit/companions").join(&Target::host().triple);
    fs::create_dir_all(&helpers).unwrap();
    std::os::unix::fs::symlink(clforge_twin_library::path(), helpers.join("libclforge_twin.so"))
        .unwrap();
    run(Command::new("cp").arg(&project.program).arg(project.path("toolkit"))).success();
    project.program = project.path("toolkit/clforge");
    project
}

fn smoke(project: &Project, arguments: &[&str]) -> Command {
    let mut command = project.clforge(&[&["smoke", "--json"], arguments].concat());
    command.env("OCL_ICD_VENDORS", "libpocl.so.2").env_remove("OCL_ICD_FILENAMES");
    command
}

#[test]
#[ignore = "needs PoCL"]
fn a_program_that_says_nothing_is_watched_for_a_launch() {
    let project = project(KERNEL, r#"run = "./app", opencl = true"#);
    let on_pocl = only_run(&run(&mut smoke(&project, &["--require=driver"])).success());
    assert_eq!(
        (&*evidence(&on_pocl), &*statuses(&on_pocl)),
        ("native cpu", "audit:pass kernel:pass")
    );
    run(&mut smoke(&project, &["--require=gpu"])).exits(1).says("on a GPU");

    fs::create_dir(project.path("no vendors")).unwrap();
    let mut bare = smoke(&project, &[]);
    let skipped = only_run(&run(bare.env("OCL_ICD_VENDORS", project.path("no vendors"))).success());
    assert_eq!(statuses(&skipped), "audit:pass kernel:skip");
    assert_detail(&skipped, "kernel", "no OpenCL device");
    run(bare.arg("--require=driver")).exits(1);
    // The devices that count are those that the program is given.
    run(bare.arg("--env=OCL_ICD_VENDORS=libpocl.so.2")).success();
}

#[test]
#[ignore = "needs PoCL"]
fn a_program_that_launches_nothing_has_run_no_kernel() {
    let idle = KERNEL.replace("cl_context context =", "return 0; cl_context context =");
    let project = project(&idle, r#"run = "./app", opencl = true"#);
    for arguments in [&[][..], &["--like=mali-g72"]] {
        let run = only_run(&run(&mut smoke(&project, arguments)).exits(1));
        assert_detail(&run, "kernel", "seen to launch no kernel");
        assert_eq!(evidence(&run), "native none");
    }
    let past_the_twin = ["--like=mali-g72", "--env=CLFORGE_OPENCL_LIBRARY=libpocl.so.2"];
    run(&mut smoke(&project, &past_the_twin)).exits(1).says("--like sets CLFORGE_OPENCL_LIBRARY");
}

#[test]
#[ignore = "needs PoCL"]
fn the_evidence_names_the_real_driver_beneath_a_twin() {
    let project = project(KERNEL, r#"run = "./app gpu""#);
    let ran = run(&mut smoke(&project, &["--like=mali-g72", "--like=adreno-650", "--require=gpu"]));
    let document = ran.exits(1).says("the device was a twin").json();
    for (index, profile) in ["mali-g72", "adreno-650"].into_iter().enumerate() {
        let run = &document["runs"][index];
        assert_eq!(statuses(run), "audit:pass kernel:pass clean-exit:pass");
        assert_eq!(
            (&*evidence(run), run["evidence"]["twin"].as_str()),
            ("native cpu", Some(profile))
        );
    }
}

#[test]
#[ignore = "needs PoCL"]
fn fault_02_inline_ptx_fails_under_a_mali_twin() {
    let ptx = r#"asm(\"mov.u32 %0, 49;\" : \"=r\"(x[0]));"#;
    let project = project(&KERNEL.replace("x[0] *= x[0];", ptx), r#"run = "./app""#);
    let died = only_run(&run(&mut smoke(&project, &["--like=mali-g710"])).exits(1));
    assert_detail(&died, "kernel", "couldn't allocate output register");
}

#[test]
#[ignore = "needs PoCL"]
fn fault_32_a_death_after_correct_work_fails_the_clean_exit() {
    let project = project(KERNEL, r#"run = "./app cpu""#);
    let ran = run(smoke(&project, &["--like=real"]).env("CLFORGE_TWIN_FAULTS", "abort:release"));
    let run = only_run(&ran.exits(1));
    assert_eq!(statuses(&run), "audit:pass kernel:pass clean-exit:fail");
    assert_detail(&run, "clean-exit", "SIGABRT");
}

#[test]
#[ignore = "needs PoCL, clinfo, sshd and user namespaces"]
fn a_twin_runs_here_and_over_ssh() {
    let (rig, project) = (Ssh::start(), project(KERNEL, r#"run = "./app""#));
    for on in ["local", &rig.on()] {
        let mut clinfo = project.clforge(&["run", "--like=mali-g72", "--on", on, "clinfo", "-l"]);
        run(rig.attach(&mut clinfo)).success().says("Device #0: Mali-G72");
        let mut silent = smoke(&project, &["--like=mali-g72", "--target=host", "--on", on]);
        assert_eq!(evidence(&only_run(&run(rig.attach(&mut silent)).success())), "native cpu");
    }
}
