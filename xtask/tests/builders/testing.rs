//! `test`.

use clforge_rigs::{Adb, Device};
use clforge_testkit::run;

use crate::{CMAKE, MAKE, Project, SYSTEMS, pairs};

#[test]
#[ignore = "needs CMake, Meson, make, adbd and user namespaces"]
fn tests_run_here_and_on_a_device_with_the_files_that_they_name() {
    let rig = Adb::start(&[Device::linux()]);
    for system in SYSTEMS {
        let project = Project::new(system);
        let portable =
            if system == MAKE { "./reads data/factor.txt:pass" } else { "reads:pass refuses:pass" };
        let here = project.run("test --json").success().json();
        let scripted = if system == MAKE { "" } else { " scripted:pass" };
        assert_eq!(pairs(&here["runs"], "program", "status"), format!("{portable}{scripted}"));

        let line = format!("test --json --target host --on {}", rig.on(0));
        let there = run(rig.attach(&mut project.clforge(&line))).success().says("Pushing").json();
        assert_eq!(pairs(&there["runs"], "program", "status"), portable);
        assert_eq!(there["skipped"].to_string().contains("`scripted` starts"), system != MAKE);

        let failed = project.run(&format!("test -- {} reads", project.factor(3))).exits(1);
        assert_eq!(failed.stdout, "the file differs\n");
        project.run("test -- nothing").exits(1).says("no test has `nothing`");
    }
}

#[test]
#[ignore = "needs CMake and qemu, and may provision a compiler"]
fn a_run_of_only_skips_is_no_pass() {
    let project = Project::new(CMAKE);
    let ran = project.run("test --json --target linux-arm64 --forwarder").success();
    assert_eq!(pairs(&ran.json()["runs"], "program", "status"), "reads:pass refuses:pass");
    project
        .run("test --target linux-arm64 --forwarder -- scripted")
        .exits(1)
        .says("every test was skipped");
}
