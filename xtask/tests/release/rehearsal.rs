//! This project's own release, made twice and then used as a user would. `ci/rehearse` runs it.

use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_rigs::{Adb, Device, shim_root};
use clforge_testkit::{provisioned, run, workspace};

use crate::fixture::{assert_valid_sbom, each, sums, unpack};

/// Releases the checkout's commit from a clone in `folder`, which keeps its build for the next time.
fn release(folder: &str) -> PathBuf {
    let clone = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rehearsal").join(folder);
    std::fs::create_dir_all(&clone).unwrap();
    let git = || {
        let mut git = Command::new("git");
        git.current_dir(&clone);
        git
    };
    run(git().arg("init")).success();
    run(git().arg("fetch").arg(workspace()).arg("HEAD")).success();
    run(git().args(["checkout", "--force", "FETCH_HEAD"])).success();
    let mut dist = crate::clforge();
    dist.current_dir(&clone).env_remove("CARGO_TARGET_DIR");
    run(dist.args(["dist", "--target", "all", "--", "--locked"])).success();
    clone.join("target/dist")
}

#[test]
#[ignore = "needs the cross toolchains, PoCL and adbd"]
fn the_release_is_reproducible_and_works_without_rust() {
    let out = release("plain");
    assert_valid_sbom(&out);
    let archive =
        |name: &str| out.join(format!("{name}-{}-linux-x86_64.tar.gz", env!("CARGO_PKG_VERSION")));
    let (toolkit, home) = (unpack(&archive("clforge")), tempfile::tempdir().unwrap());
    let released = || {
        let mut command = Command::new(toolkit.path().join("bin/clforge"));
        command
            .current_dir(home.path())
            .env_clear()
            .env("HOME", home.path())
            .env("PATH", "/usr/bin:/bin");
        command.env("CLFORGE_TEST_TOOLS", provisioned(""));
        command
    };
    assert!(!Path::new("/usr/bin/cargo").exists(), "this test needs a PATH with no Rust");

    let report = run(released().args(["doctor", "--json"])).success().json();
    assert!(!each(&report["devices"], "name").is_empty());
    run(released().args(["twin", "mali-g710", "--", "clinfo", "-l"])).success().says("Mali-G710");
    let mut smoke = released();
    run(smoke.args(["smoke", "--require", "driver", "--archive"]).arg(archive("clforge-engine")))
        .success();
    let phone = Adb::start(&[Device::android(shim_root())]);
    let report =
        run(phone.attach(&mut released()).args(["doctor", "--json", "--on", &phone.on(0)])).json();
    assert!(!each(&report["findings"], "id").is_empty(), "the phone has no driver: {report}");

    assert_eq!(sums(&release("with a space")), sums(&out));
}
