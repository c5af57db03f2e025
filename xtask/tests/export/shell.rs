use std::path::Path;
use std::process::Command;

use clforge_testkit::{run, tool, write};
use serde_json::Value;

use crate::{audited, clforge, export, needs_opencl, project, scratch};

/// Each variable of the JSON has the same value after `shell` has read `format`.
fn assert_survives(format: &str, shell: impl Fn(&Path) -> Command) {
    let folder = scratch();
    let cache = folder.path().join("it's \u{2019}$(touch ran)\u{2019} `a` \"b\" $HOME & é");
    let sdk = write(folder.path().join("sdk/include/CL/cl.h"), "");
    let env = |format: &str| {
        let mut command = clforge(&format!("env --format {format} --opencl-sdk"));
        run(command.arg(sdk.ancestors().nth(3).unwrap()).env("CLFORGE_CACHE", &cache)).success()
    };
    let expected = env("json").json()["environment"].as_object().unwrap().clone();
    assert!(Path::new(expected["OPENCL_ROOT"].as_str().unwrap()).starts_with(&cache));
    let script = write(folder.path().join("script"), env(format).stdout);
    let printed = run(shell(&script).current_dir(&folder)).success().stdout;
    for (name, value) in expected {
        let line = format!("{}={}", name.replace('-', "_"), value.as_str().unwrap());
        assert!(printed.lines().any(|it| it == line), "no {line} in\n{printed}");
    }
    assert!(!folder.path().join("ran").exists());
}

#[test]
fn sh_reads_each_value_as_text() {
    assert_survives("sh", |script| {
        let mut command = Command::new("sh");
        command.args(["-c", "eval \"$(cat \"$0\")\" && env"]).arg(script);
        command
    });
}

#[test]
#[ignore = "needs pkg-config, and provisions compilers"]
fn a_shell_builds_for_one_target_and_then_for_another() {
    let folder = scratch();
    let script = r#"for target in android-arm64 linux-arm64 host; do
        eval "$("$0" env --target $target)"
        "$CC" "$1/main.c" "$1/count.c" $(pkg-config --cflags --libs OpenCL) -o $target
    done"#;
    let mut command = Command::new(tool("sh"));
    command.args(["-ec", script, env!("CARGO_BIN_EXE_clforge")]).arg(project());
    run(command.current_dir(&folder)).success();
    for target in ["android-arm64", "linux-arm64", "host"] {
        let arguments = format!("--target {target}");
        assert!(needs_opencl(
            &audited(&folder.path().join(target), &arguments, &["opencl-linked"])[0]
        ));
    }
}

#[test]
#[ignore = "needs OpenCL's headers and loader, and provisions a compiler"]
fn verbose_shows_that_a_cross_build_passes_over_the_hosts_library() {
    let ran = run(&mut clforge("env -v --json --target linux-arm64")).success();
    let plan: Value =
        ran.says("never takes the host's library").says("link stub").json()["plan"].take();
    assert!(!plan.to_string().contains("/usr/include"), "{plan}");
}

#[test]
#[ignore = "needs OpenCL's headers"]
fn an_unchanged_file_is_not_written_again() {
    let folder = scratch();
    let file = folder.path().join("new/host.cmake");
    assert!(export("--format cmake", &file).says("Wrote").stdout.is_empty());
    assert!(!export("--format cmake", &file).stderr.contains("Wrote"));
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs conda-forge and user namespaces"]
    fn khronos_headers_are_provisioned_where_there_are_none() {
        let folder = scratch();
        let without_headers = |script: &str| {
            let mut command = Command::new(tool("unshare"));
            let script = format!("mount -t tmpfs none /usr/include/CL\n{script}");
            command.args(["-Urm", "sh", "-ec", &script, env!("CARGO_BIN_EXE_clforge")]);
            command.arg(project()).env("CLFORGE_CACHE", folder.path().join("cache"));
            run(command.current_dir(&folder))
        };
        without_headers(r#""$0" env --offline"#).exits(1).says("opencl-headers");
        let script = r#""$0" env -v > script; . ./script; "$CC" -M "$1/count.c""#;
        without_headers(script).success().says("(from conda-forge)").says("include/CL/cl.h");
        without_headers(r#""$0" env --offline"#).success();
    }

    #[test]
    #[ignore = "needs PowerShell"]
    fn powershell_reads_each_value_as_text() {
        assert_survives("powershell", |_| {
            let mut command = Command::new(clforge_testkit::provisioned("powershell/bin/pwsh"));
            command.args([
                "-NoProfile",
                "-Command",
                "Get-Content -Raw script | Invoke-Expression; env",
            ]);
            command.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1");
            command.env("POWERSHELL_TELEMETRY_OPTOUT", "1").env("POWERSHELL_UPDATECHECK", "Off");
            command
        });
    }
}
