//! `dist`.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use clforge_testkit::{run, write};
use serde_json::Value;

use crate::{CMAKE, MAKE, MESON, Project, SYSTEMS, files, pairs};

const CHECK: &str = "smoke.checks = [{ name = 'k', run = 'doubler --verify', opencl = true }]";

impl Project {
    pub fn unpack(&self, target: &str) -> PathBuf {
        let top = format!("doubler-1.2.3-{target}");
        let archive = self.folder.join(format!("dist/{top}.tar.gz"));
        run(Command::new("tar").arg("-xf").arg(archive).current_dir(&self.scratch)).success();
        self.scratch.path().join(top)
    }
}

#[test]
#[ignore = "needs CMake, Meson, make and an OpenCL driver, and may provision a compiler"]
fn a_release_follows_the_install_rules_runs_anywhere_and_is_reproducible() {
    let target = format!("linux-{}", std::env::consts::ARCH.replace("aarch64", "arm64"));
    for system in SYSTEMS {
        let [project, again] = [system; 2].map(Project::new);
        for project in [&project, &again] {
            project.settings(CHECK);
            write(project.folder.join("data/.env"), "SECRET=1");
            let released =
                project.run(&format!("dist --json --target {target} --require driver")).success();
            assert_eq!(
                pairs(&released.json()["artifacts"], "target", "kind"),
                format!("{target}:debug {target}:archive")
            );
            assert!(!released.stderr.contains("warning["), "{system}: {}", released.stderr);
        }
        let sums =
            |project: &Project| fs::read_to_string(project.folder.join("dist/SHA256SUMS")).unwrap();
        assert_eq!(sums(&project), sums(&again), "{system}");

        let top = project.unpack(&target);
        let shipped = files(&top);
        let versioned =
            "lib/libscale.so lib/libscale.so.1 lib/libscale.so.1.2.3 share/doubler/factor.txt";
        let own = match system {
            CMAKE => format!(
                "include/scale.h lib/cmake/scale/scale-release.cmake lib/cmake/scale/scale.cmake {versioned}"
            ),
            MESON => format!("include/scale.h {versioned}"),
            _ => "lib/libscale.so".to_owned(),
        };
        let names = shipped.keys().cloned().collect::<Vec<_>>().join(" ");
        assert_eq!(
            names,
            format!("LICENSE THIRD-PARTY-NOTICES.txt bin/doubler clforge.toml {own}")
        );
        assert_eq!(top.join("lib/libscale.so").is_symlink(), system != MAKE);
        for (name, bytes) in &shipped {
            let text = String::from_utf8_lossy(bytes);
            assert!(!text.contains("a client") && !text.contains(".cache/"), "{system}: {name}");
        }
        fs::remove_dir_all(project.scratch.path().join("builds")).unwrap();
        run(Command::new(top.join("bin/doubler")).arg("--verify").current_dir("/")).success();

        let notices = String::from_utf8_lossy(&shipped["THIRD-PARTY-NOTICES.txt"]);
        assert_eq!(notices.contains("The terms of same."), system != MAKE);
        assert!(!notices.contains("rust"));
        let sbom: Value =
            serde_json::from_slice(&files(&project.folder)["dist/sbom.cdx.json"]).unwrap();
        let components = pairs(&sbom["components"], "type", "purl");
        assert!(components.starts_with("application:pkg:generic/doubler@1.2.3"), "{components}");
        assert_eq!(sbom["components"][0]["licenses"][0]["expression"] == "MIT", system == MESON);
    }
}

#[test]
#[ignore = "needs CMake"]
fn with_no_install_rules_the_programs_and_their_libraries_ship_and_no_test() {
    let project = Project::new(CMAKE);
    let mut files_left = vec![CMAKE, "core/CMakeLists.txt"];
    // First only the library lacks a rule.
    while let Some(file) = files_left.pop().map(|name| project.folder.join(name)) {
        let text = fs::read_to_string(&file).unwrap();
        write(file, text.replace("install(", "# "));
        project.run("dist --require run").success();
        let top = project.unpack("host");
        let names: Vec<_> =
            files(&top).into_keys().filter(|it| it.starts_with(['b', 'l'])).collect();
        assert_eq!(
            names,
            ["bin/doubler", "lib/libscale.so", "lib/libscale.so.1", "lib/libscale.so.1.2.3"]
        );
        fs::remove_dir_all(top).unwrap();
    }
}

#[test]
#[ignore = "needs CMake"]
fn an_installed_link_may_not_leave_the_release() {
    let project = Project::new(CMAKE);
    std::os::unix::fs::symlink(project.folder.join("LICENSE"), project.folder.join("data/key"))
        .unwrap();
    project.run("dist").exits(1).says("share/doubler/key a link to something outside");
}
