//! This project's own release, made twice and then used as a user would. `ci/rehearse` runs it.

use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_rigs::{Adb, Device, shim_root};
use clforge_testkit::{provisioned, run, workspace};

use crate::fixture::{assert_valid_sbom, each, sums, unpack};

/// Releases `commit` from a clone in `folder`, which keeps its build for the next time. Each has a
/// cache of its own, as on another machine, so that the toolkit's helpers are compared too.
fn release(commit: &str, folder: &str) -> PathBuf {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rehearsal").join(folder);
    let clone = home.join("clone");
    std::fs::create_dir_all(&clone).unwrap();
    git(&clone, &["init"]);
    git(&clone, &["fetch", workspace().to_str().unwrap(), commit]);
    git(&clone, &["checkout", "--force", commit]);
    let mut dist = crate::clforge();
    dist.current_dir(&clone)
        .env_remove("CARGO_TARGET_DIR")
        .env("CLFORGE_CACHE", home.join("cache"));
    run(dist.args(["dist", "--target", "all", "--", "--locked"])).success();
    clone.join("target/dist")
}

fn git(folder: &Path, arguments: &[&str]) -> String {
    run(Command::new("git").current_dir(folder).args(arguments)).success().stdout.trim().to_owned()
}

#[test]
#[ignore = "needs the cross toolchains, PoCL and adbd"]
fn the_release_is_reproducible_and_works_without_rust() {
    let commit = git(&workspace(), &["rev-parse", "HEAD"]);
    let (out, other) = std::thread::scope(|threads| {
        let other = threads.spawn(|| release(&commit, "with a space"));
        (release(&commit, "plain"), other.join().unwrap())
    });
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

    assert_eq!(sums(&other), sums(&out));
}
