//! The toolkit's own Android build, where there is only an Android root and Termux's variables.

mod slow {
    mod with_android_root {
        use std::fs;
        use std::os::unix::fs::symlink;
        use std::process::Command;

        use clforge_rigs::ArmPocl;
        use clforge_testkit::{android_root, run, workspace};

        use crate::apps::{ARM64, compile, solver};
        use crate::{engine, evidence, only_run, statuses};

        const PREFIX: &str = "/data/data/com.termux/files/usr";
        const SETTINGS: &str = r#"targets = ["android-arm64"]
            smoke.checks = [{ name = "find", run = "solver find libOpenCL.so", opencl = true },
                { name = "crash", run = "solver crash" }]
            smoke.env.LD_LIBRARY_PATH = "{folder}/lib""#;

        #[test]
        #[ignore = "needs user namespaces, time, and an Android system root with a shell"]
        fn the_toolkit_runs_doctor_audit_and_smoke_on_bionic() {
            let mut build = engine::clforge(&["build", "--json", "--target=android-arm64", "--"]);
            build
                .args(["--profile=dev", "-p", "clforge", "--bin", "clforge"])
                .current_dir(workspace());
            let built = run(&mut build).success().json();
            let toolkit = built["artifacts"][0]["path"].as_str().unwrap();

            let project = solver(&ARM64, "");
            let shell = |script: &str| {
                let mut sh = Command::new("sh");
                sh.args(["-ec", script, "sh"]).arg(android_root()).arg(toolkit);
                run(sh.current_dir(project.path(""))).success();
            };
            project.write("solver-1/clforge.toml", SETTINGS);
            shell(&format!(
                r#"mkdir -p root{PREFIX}/bin root{PREFIX}/tmp root/home solver-1/bin
                cp -a "$1/system" root; cp "$2" root{PREFIX}/bin
                mv lib solver-1; mv solver solver-1/bin; tar -czf root/home/solver.tar.gz solver-1"#
            ));
            let tools = ["/system/bin/toybox", "/system/bin/busybox"].into_iter();
            let tools = { tools }.find(|it| android_root().join(&it[1..]).exists()).unwrap();
            for name in ["env", "cat", "chmod", "cp", "mkdir", "rm"] {
                symlink(tools, project.path(&format!("root{PREFIX}/bin/{name}"))).unwrap();
            }
            let driver = include_str!("driver.c");
            compile(&ARM64, &project, "root/vendor/lib64/libOpenCL.so", driver, &["-shared"]);

            let qemu = ArmPocl::start();
            let in_termux = |words: &[&str]| {
                let mut command = Command::new("qemu-aarch64");
                command
                    .env("QEMU_LD_PREFIX", project.path("root"))
                    .current_dir(project.path("root/home"));
                command.args([
                    &format!("{PREFIX}/bin/env"),
                    "-i",
                    "HOME=/home",
                    "G_SLICE=always-malloc",
                ]);
                let places = [("PREFIX", ""), ("PATH", "/bin"), ("TMPDIR", "/tmp")];
                command.args(places.map(|(name, end)| format!("{name}={PREFIX}{end}")));
                run(qemu.attach(command.arg("clforge").args(words).arg("--json")))
            };
            let said = in_termux(&["doctor"]).success().json();
            assert_eq!(said["devices"][0]["status"], "works", "{said:#}");
            in_termux(&["audit", "solver.tar.gz"]).says("bin/solver");
            let checked = only_run(&in_termux(&["smoke", "--archive=solver.tar.gz"]).exits(1));
            assert_eq!(statuses(&checked), "audit:pass find:pass crash:fail", "{checked:#}");
            assert!(evidence(&checked).ends_with("gpu"));
            // The log's folder is in the cache, which takes a lock.
            let log = checked["checks"][2]["log"].as_str().unwrap();
            assert!(
                fs::read_to_string(project.path(&format!("root{log}"))).unwrap().contains("crash")
            );
        }
    }
}
