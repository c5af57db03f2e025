//! No pass without proof, no flag without effect, and no output over an input.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use clforge_testkit::run;

use crate::projects::own_linux;
use crate::{Project, assert_detail, check, evidence, only_run, statuses};

#[test]
fn only_an_orderly_refusal_is_a_skip_where_there_is_no_device() {
    let project = Project::new(
        r#"checks = [
            { name = "refuses", run = "./t 'exit 1'", opencl = true },
            { name = "silent", run = "./t true", opencl = true },
            { name = "crash", run = "./t 'kill -SEGV $$'", opencl = true },
            { name = "wrapped", run = "./t 'exit 134'", opencl = true },
            { name = "panic", run = "./t 'echo main panicked at a.rs >&2; exit 101'", opencl = true },
            { name = "absent", run = "no-such-program", opencl = true },
            { name = "hang", run = "sleep 600", opencl = true, timeout = 1 },
        ]"#,
    );
    project.script("t", r#"eval "$1""#);
    fs::create_dir(project.path("none")).unwrap();
    let mut command = project.clforge(&["smoke", "--json"]);
    command.env("OCL_ICD_VENDORS", project.path("none")).env_remove("OCL_ICD_FILENAMES");
    let run = only_run(&run(&mut command).exits(1));
    let expected =
        "refuses:skip silent:skip crash:fail wrapped:fail panic:fail absent:fail hang:fail";
    assert_eq!(statuses(&run), format!("audit:skip {expected}"));
    assert_eq!(evidence(&run), "native none");
}

#[test]
fn a_requirement_holds_for_each_check_that_it_concerns() {
    for (second, shown, message) in [
        (r#"echo '{"driver": "cpu"}'"#, "native cpu", "`net`: no kernel is known to have run on"),
        ("sh -c 'exit 77'", "native gpu", "`net`: no kernel ran"),
        ("cat {model}", "native gpu", "it needs --model"),
    ] {
        let project = Project::new(&format!(
            r#"checks = [{{ name = "tiny", run = "./gpu" }}, {{ name = "net", run = {second:?}, opencl = true }}]"#
        ));
        project.script("gpu", r#"echo '{"driver": "gpu"}'"#);
        project.run(&["smoke", "--require=run"]).success();
        let ran = project.run(&["smoke", "--json", "--require=gpu"]).exits(1).says(message);
        assert_eq!(evidence(&only_run(&ran)), shown);
    }
    let project = Project::new(r#"checks = [{ name = "a", run = "cat {model}" }]"#);
    project.run(&["smoke", "--require=run"]).exits(1).says("did not run");
}

#[test]
fn a_failure_on_the_hosts_side_fails_a_comparison() {
    let project = Project::new(
        r#"checks = [
            { name = "make", run = "touch made" },
            { name = "read", run = "ls made", same-as-host = true },
            { name = "crash", run = "./t {target} 'kill -SEGV $$'", same-as-host = true },
            { name = "error", run = "./t {target} 'exit 1'", same-as-host = true },
            { name = "later", run = "./t {target} 'exit 77'", same-as-host = true },
        ]"#,
    );
    project.script("t", r#"echo 1; [ $1 != host ] || eval "$2""#);
    let run = only_run(&project.run(&["smoke", "--json", &own_linux()]).exits(1));
    assert_eq!(statuses(&run), "audit:skip make:pass read:pass crash:fail error:fail later:skip");
    assert_detail(&run, "crash", "on the host: crashed with SIGSEGV");
}

#[test]
#[ignore = "needs PoCL"]
fn a_run_on_a_twin_is_compared_with_one_without() {
    let project = Project::new(
        r#"checks = [
            { name = "same", run = "echo 1", same-as-host = true },
            { name = "other", run = "./t", same-as-host = true },
        ]"#,
    );
    project.script("t", r#"echo "digest ${OCL_ICD_VENDORS:+0}""#);
    let mut command = project.clforge(&["smoke", "--json", "--like=mali-g72"]);
    let run = only_run(&run(command.env_remove("OCL_ICD_VENDORS")).exits(1));
    assert_eq!(statuses(&run), "audit:skip same:pass other:fail");
}

#[test]
fn an_empty_file_is_no_program() {
    let project = Project::new("checks = [{ name = 'a', run = './solver' }]");
    project.write("solver", "");
    project.run(&["smoke"]).exits(1).says("solver is empty");
}

#[test]
fn the_rows_of_one_command_share_one_log() {
    let project = Project::new(r#"checks = [{ name = "suite", run = "./t" }]"#);
    project.script(
        "t",
        r#"for n in a b; do echo '{"checks":[{"name":"'$n'","status":"fail"}]}'; done"#,
    );
    let run = only_run(&project.run(&["smoke", "--json"]).exits(1));
    assert_eq!(["a", "b"].map(|name| check(&run, name).get("log").is_some()), [true, false]);
}

#[test]
fn an_installed_copy_never_stands_in_for_a_program_of_the_project() {
    let project = Project::empty();
    project.write("src/main.rs", "fn main() {}");
    project.write("src/bin/solver.rs", "fn main() {}");
    project.script("installed/solver", "true");
    fs::copy("/bin/true", project.write("old/tiny", "")).unwrap();
    let path = format!("{}:{}", project.path("installed").display(), env!("PATH"));
    for (command, message) in [
        ("solver", "`solver` is a program of the project, and this build lacks it"),
        ("sh -c solver", "this build lacks the program solver"),
        ("old/tiny", "is not this build of `tiny`"),
    ] {
        let manifest = format!(
            "[package]\nname = 'tiny'\nedition = '2024'\n[workspace]\n[features]\ncl = []\n\
             [[bin]]\nname = 'solver'\nrequired-features = ['cl']\n\
             [package.metadata.clforge.smoke]\nchecks = [{{ name = 'a', run = '{command}' }}]"
        );
        project.write("Cargo.toml", &manifest);
        run(project.clforge(&["smoke"]).env("PATH", &path)).exits(1).says(message);
    }
}

#[test]
fn what_could_have_no_effect_is_refused() {
    const CHECK: &str = "checks = [{ name = 'a', run = 'true' }]";
    for (smoke, arguments, status, message) in [
        ("checks = [{ name = 'a', run = 'true {modle}' }]", "smoke", 1, "write {model}"),
        ("checks = [{ name = 'a', run = 'true && false' }]", "smoke", 1, "no shell reads"),
        (&format!("{CHECK}\nenv = {{ A = '{{model}}' }}"), "smoke", 1, "{model} has no value"),
        (&format!("{CHECK}\nlibrary-dirs = ['lbi']"), "smoke", 1, "`lbi` of"),
        ("tune = { run = 'true {output}', output = 'a/b' }", "tune", 1, "with --out"),
        ("tune = { run = 'touch {output}' }", "tune", 1, "wrote nothing"),
        ("tune = { run = 'true {output}' }", "tune -p a", 2, "no Cargo.toml"),
        ("tune = { run = 'true {output}' }", "tune -t host,macos", 1, "nothing here runs"),
        (CHECK, "smoke -- --release", 2, "no Cargo.toml"),
        (CHECK, "smoke --forwarder", 2, "`build.command`"),
        (CHECK, "smoke --platform=24", 2, "no effect"),
        (CHECK, "smoke --archive=a.tar.gz --glibc=2.31", 2, "cannot change an archive"),
        (CHECK, "run -L nowhere true", 1, "names no folder"),
        (CHECK, "twin --list --fault=crash:build", 2, "cannot be used with"),
    ] {
        let arguments: Vec<_> = arguments.split(' ').collect();
        Project::new(smoke).run(&arguments).exits(status).says(message);
    }
    let project = Project::empty();
    project.write("clforge.toml", &format!("targets = ['macos-arm64']\n[smoke]\n{CHECK}"));
    project.run(&["smoke", "--like=mali-g72"]).exits(2).says("macos-arm64").says("--target host");
}

#[test]
fn no_output_overwrites_an_input() {
    let project = Project::new(
        r#"files = ["data"]
        checks = [{ name = "a", run = "./t {model}" }]
        tune = { run = "./t {output}" }"#,
    );
    project.script("t", "echo new >$1");
    project.write("data/a", "old");
    project.write("net", "old");
    project.write("main.c", "int main;");
    project.write("pom.xml", "<project/>");
    let read =
        || ["clforge.toml", "t", "data/a", "net"].map(|it| fs::read(project.path(it)).unwrap());
    let before = read();
    for arguments in [
        "smoke --model=net --junit=./net",
        "smoke --junit=clforge.toml",
        "smoke --junit=data/a",
        "smoke --junit=t",
        "smoke --junit=main.c",
        "smoke --junit=pom.xml",
        "smoke --archive=net --junit=net",
        "tune --out=clforge.toml",
        "tune --out=data/a",
        "run --push=data --pull=data/a ./t data/a",
    ] {
        project.run(&arguments.split(' ').collect::<Vec<_>>()).exits(2).says("would overwrite");
        assert_eq!(read(), before, "{arguments}");
    }
    for _ in 0..2 {
        project.run(&["smoke", "--junit=data/report.xml"]).success();
    }
    project.run(&["smoke", "--junit=/dev/full"]).exits(1).says("cannot write");
}

/// Has the tuners of two projects keep a journal on the machine `on`.
pub fn each_project_has_its_own_cache(on: &str, attach: &dyn Fn(&mut std::process::Command)) {
    let project = Project::empty();
    for (name, journal) in [("a", "a\n"), ("b", "b\n"), ("a", "a\na\n")] {
        let settings = "[smoke]\ntune = { run = './t {cache} {output}' }";
        let settings = project.write(&format!("{name}/clforge.toml"), settings);
        project.script(&format!("{name}/t"), &format!(r#"echo {name} >>"$1/j"; cp "$1/j" "$2""#));
        let mut command = project.clforge(&["tune", "--on", on, "--manifest-path"]);
        attach(command.arg(settings));
        run(&mut command).success();
        assert_eq!(fs::read_to_string(project.path("tuning")).unwrap(), journal);
    }
}

/// Neither the run's folder nor a private file that comes back is open to other users.
pub fn private_files_stay_private(on: &str, attach: &dyn Fn(&mut std::process::Command)) {
    let project = Project::empty();
    let script = "ls -ld .; echo >key; chmod 600 key";
    let mut command = project.clforge(&["run", "--on", on, "--pull=key", "sh", "-c", script]);
    attach(&mut command);
    run(&mut command).success().says("drwx------");
    assert_eq!(project.path("key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn caches_and_private_files_on_this_machine() {
    each_project_has_its_own_cache("local", &|_| {});
    private_files_stay_private("local", &|_| {});
}
