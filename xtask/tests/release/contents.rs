//! A release holds what was built and named, and nothing else, and costs no earlier one.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};

use clforge_testkit::{fake_program, run, write};

use crate::fixture::{Crate, json, sums, unpack};

const ARCHIVE: &str = "tiny-1.0.0-host.tar.gz";

#[test]
fn nothing_hidden_is_swept_up_and_no_link_leads_out() {
    let settings = "smoke.files = ['data/*', '.tinyrc']\n\
        smoke.checks = [{ name = 'a', run = 'tools/check' }]\n\
        dist = { files = ['docs'], headers = ['include'] }";
    let project = Crate::tiny("1.0.0", settings);
    let files = "data/k.cl data/.env data/.git/config docs/a.md docs/.env.local include/a.h \
        include/.a.h.swp .tinyrc license.key";
    files.split(' ').for_each(|name| project.write(name, ""));
    fake_program(project.folder.join("tools/check"), "true");
    project.dist(&[]).success();
    let listing = run(Command::new("tar").arg("-tf").arg(project.out().join(ARCHIVE))).stdout;
    assert_eq!(
        listing.replace("tiny-1.0.0-host/", "").replace('\n', " "),
        ".tinyrc LICENSE THIRD-PARTY-NOTICES.txt bin/tiny clforge.toml data/k.cl docs/a.md \
         include/include/a.h tools/check "
    );
    let private = write(project.folder.with_file_name("private"), "");
    for name in ["data/link", "docs/link", "include/link", "NOTICE", "tools/check"] {
        let link = project.folder.join(name);
        let _ = fs::remove_file(&link);
        symlink(&private, &link).unwrap();
        project.dist(&[]).exits(1).says(&format!("{name} leads by a link out of the project"));
        fs::remove_file(link).unwrap();
    }
}

#[test]
fn each_earlier_release_stays_whole_and_a_repeat_adds_none() {
    let project = Crate::tiny("1.0.0", "");
    let mut releases = Vec::new();
    for (version, licence) in [("1.0.0", "a"), ("1.0.0", "b"), ("1.1.0", "b"), ("1.1.0", "b")] {
        project.describe_tiny(version, "");
        project.write("LICENSE", licence);
        project.dist(&[]).success();
        releases.push((sums(&project.out()), sums(&project.out().join("evidence"))));
    }
    assert_eq!(fs::read_dir(project.out().join("earlier")).unwrap().count(), 2);
    for (name, release) in ["1.0.0-1", "1.0.0-2"].iter().zip(releases) {
        let folder = project.out().join("earlier").join(name);
        assert_eq!((sums(&folder), sums(&folder.join("evidence"))), release);
    }
}

#[test]
fn a_second_run_waits_and_each_ships_its_own_build() {
    let project = Crate::tiny("1.0.0", "[features]\npro = []");
    for name in ["src/main.rs", "src/bin/other.rs"] {
        project.write(name, r#"fn main() { print!("{}", cfg!(feature = "pro")) }"#);
    }
    let wait = "touch signing; until [ -e go ] || [ ! -e signing ]; do sleep 0.05; done";
    let signer = fake_program(project.folder.join("sign"), wait);
    let start = |arguments: &[&str]| {
        let mut dist = project.clforge();
        dist.arg("dist").args(arguments).stdout(Stdio::null()).stderr(Stdio::piped());
        dist.spawn().unwrap()
    };
    let mut free = start(&["--out", "free", "--sign", signer.to_str().unwrap()]);
    while !project.folder.join("signing").exists() {
        assert!(free.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let mut pro = start(&["--out", "pro", "--", "--features", "pro"]);
    let mut said = BufReader::new(pro.stderr.take().unwrap()).lines();
    let has_waited = said.any(|line| line.unwrap().contains("while another `dist`"));
    project.write("go", "");
    assert!(free.wait().unwrap().success() && pro.wait().unwrap().success() && has_waited);
    for (release, answer) in [("free", "false"), ("pro", "true")] {
        let unpacked = unpack(&project.folder.join(release).join(ARCHIVE));
        for program in ["bin/tiny", "bin/other"] {
            assert_eq!(run(&mut Command::new(unpacked.path().join(program))).stdout, answer);
        }
    }
}

#[test]
fn the_records_name_no_user_host_or_path_whatever_the_checks_print() {
    let checks = "smoke.checks = [{ name = 'a', run = 'pwd' }, { name = 'b', run = 'tools/say' }]";
    let project = Crate::tiny("1.0.0", checks);
    let report = r#"{"driver": "cpu", "device": "G on gpu-box", "checks": [
        {"name": "load HERE", "status": "pass", "detail": "alice"}, {"name": "c", "status": "pass"}]}"#;
    let say = format!("echo '{}' | sed \"s|HERE|$PWD|\"", report.replace('\n', ""));
    fake_program(project.folder.join("tools/say"), &say);
    let here = r#"while [ "$1" != -- ]; do shift; done; shift 2; HOME=$PWD exec sh -c "$*""#;
    fake_program(project.folder.join("fakes/ssh"), here);
    let path = format!("{}/fakes:{}", project.folder.display(), std::env::var("PATH").unwrap());
    let arguments = ["dist", "--out", "out", "--on", "ssh:alice@gpu-box.invalid"];
    run(project.clforge().args(arguments).env("PATH", path)).success();
    let evidence = json(project.out().join("evidence/tiny-1.0.0-host.json"));
    assert_eq!(evidence["runs"][0]["machine"], "ssh");
    assert_eq!(evidence["runs"][0]["sha256"], sums(&project.out())[ARCHIVE]);
    let others = ["manifest.json", "sbom.cdx.json"].map(|name| json(project.out().join(name)));
    let text = format!("{evidence}{}{}", others[0], others[1]);
    for word in ["alice", "gpu-box", "secret-client", "\"/", " /"] {
        assert!(!text.contains(word), "{word} in {text}");
    }
}

#[test]
fn a_source_that_an_older_one_replaced_is_built_again() {
    let project = Crate::tiny("1.0.0", "");
    project.dist(&[]).success();
    project.write("src/main.rs", "fn main() { print!(\"restored\") }");
    let backup = fs::File::open(project.folder.join("src/main.rs")).unwrap();
    backup.set_modified(std::time::UNIX_EPOCH).unwrap();
    project.dist(&[]).success();
    let mut tar = Command::new("tar");
    tar.arg("-xOf").arg(project.out().join(ARCHIVE)).arg("tiny-1.0.0-host/bin/tiny");
    assert!(String::from_utf8_lossy(&tar.output().unwrap().stdout).contains("restored"));
    project.write("src/main.rs", "fn main() { print!(env!(\"CARGO_MANIFEST_DIR\")) }");
    project.dist(&[]).exits(1).says("which only this machine has");
}
