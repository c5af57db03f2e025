//! Anybody's crate: `smoke` with no settings, and `test`.

use clforge_rigs::{Adb, Device};
use clforge_testkit::run;

use crate::{Project, assert_detail, evidence, only_run, statuses};

const MAIN: &str = r#"
fn main() {
    assert!(std::env::var_os("BREAK").is_none(), "it is broken");
}

#[test]
fn reads_its_fixture() {
    assert!(cfg!(debug_assertions));
    println!("read {}", std::fs::read_to_string("data/fixture").unwrap());
}

#[test]
fn is_wrong() {
    panic!();
}
"#;

fn new_crate() -> Project {
    let project = Project::empty();
    let package = "[package]\nname = \"solver\"\nedition = \"2024\"\n[workspace]\n";
    project.write(
        "Cargo.toml",
        &format!("{package}[package.metadata.clforge.smoke]\nfiles = [\"data\"]"),
    );
    project.write("src/main.rs", MAIN);
    project.write("data/fixture", "seven");
    project
}

#[test]
fn with_no_checks_each_program_has_to_start() {
    let project = new_crate();
    let started = only_run(&project.run(&["smoke", "--json"]).success());
    assert_eq!(
        (&*statuses(&started), &*evidence(&started)),
        ("audit:pass start solver:pass", "native none")
    );
    let broken = only_run(&project.run(&["smoke", "--json", "--env=BREAK=1"]).exits(1));
    assert_detail(&broken, "start solver", "status 101: it is broken");
    project.write("src/main.rs", "fn main(");
    assert_eq!(statuses(&only_run(&project.run(&["smoke", "--json"]).exits(1))), "build:fail");
}

#[test]
fn tests_keep_their_arguments_and_their_status() {
    let project = new_crate();
    project.run(&["test"]).exits(101).says("1 passed; 1 failed");
    project.run(&["test", "--", "--bins", "fixture", "--nocapture"]).success().says("read seven");
    project.run(&["test", "--target=macos"]).exits(1).says("nothing here runs macos");
}

#[test]
#[ignore = "needs adbd and user namespaces"]
fn tests_run_on_a_device_with_their_files() {
    let (rig, project) = (Adb::start(&[Device::linux()]), new_crate());
    let mut command = project.clforge(&["test", "--on=adb", "--target=host", "--", "--nocapture"]);
    run(rig.attach(&mut command)).exits(101).says("read seven").says("1 passed; 1 failed");
}

#[test]
fn no_package_hides_behind_another() {
    let project = Project::empty();
    project.write("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['a', 'b']");
    let describe = |name: &str, settings: &str| {
        let package = format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2024'");
        let settings = format!("[package.metadata.clforge]\ndist.name = 'both'\n{settings}");
        project.write(&format!("{name}/Cargo.toml"), &format!("{package}\n{settings}"));
    };
    for (name, status) in [("a", 0), ("b", 1)] {
        let main = format!("fn main() {{ std::process::exit({status}) }}");
        project.write(&format!("{name}/src/main.rs"), &main);
        project.script(&format!("{name}/check"), &format!("exit {status}"));
        describe(name, "smoke.checks = [{ name = 'c', run = './check' }]");
    }
    project.run(&["smoke"]).exits(1).says("would both arrive as check");
    describe("b", "");
    let run = only_run(&project.run(&["smoke", "--json"]).exits(1));
    assert_eq!(statuses(&run), "audit:pass c:pass start b:fail");
    project.run(&["dist"]).exits(1).says("start b failed");
}
