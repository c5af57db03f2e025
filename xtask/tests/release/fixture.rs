//! A small crate that uses OpenCL, and ways to look at its release.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::{Ran, run, write};
use serde_json::Value;
use tempfile::TempDir;

const MANIFEST: &str = r#"[package]
name = "count"
version = "1.2.3"
edition = "2021"
license = "MIT"

[lib]
crate-type = ["cdylib", "staticlib", "rlib"]

[dependencies]
helper = { path = "helper" }

[dev-dependencies]
tester = { path = "tester" }

[workspace]
exclude = ["helper", "tester"]
"#;

pub const METADATA: &str = r#"
[package.metadata.clforge]
forwarder = true
dist = { headers = ["count.h"], files = ["manual"] }
smoke.files = ["greeting.txt"]
smoke.checks = [{ name = "greet", run = "count greeting.txt" }]
"#;

const LIBRARY: &str = r#"
#[cfg_attr(target_os = "macos", link(name = "OpenCL", kind = "framework"))]
#[cfg_attr(not(target_os = "macos"), link(name = "OpenCL"))]
extern "C" {
    fn clGetPlatformIDs(room: u32, ids: *mut usize, count: *mut u32) -> i32;
}

#[no_mangle]
pub extern "C" fn count_platforms() -> u32 {
    let mut count = 0;
    unsafe { clGetPlatformIDs(0, std::ptr::null_mut(), &mut count) };
    helper::same(count)
}
"#;

const PROGRAM: &str = r#"
fn main() {
    if let Some(file) = std::env::args().nth(1).filter(|word| word != "--help") {
        assert_eq!(std::fs::read_to_string(file).unwrap(), "hello");
    }
    println!("{} platforms", count::count_platforms());
}
"#;

pub struct Crate {
    _parent: TempDir,
    pub folder: PathBuf,
}

impl Crate {
    pub fn new(folder: &str, metadata: &str) -> Self {
        let parent = tempfile::tempdir().unwrap();
        let this = Self { folder: parent.path().join(folder), _parent: parent };
        this.write("Cargo.toml", &format!("{MANIFEST}{metadata}"));
        this.write("src/lib.rs", LIBRARY);
        this.write("src/main.rs", PROGRAM);
        this.write("count.h", "unsigned count_platforms(void);\n");
        this.write("manual/use.md", "Run it.");
        this.write("greeting.txt", "hello");
        this.write("LICENSE", "The terms of count.");
        for name in ["helper", "tester"] {
            let manifest = format!(
                "[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2021'\nlicense = 'MIT/Zlib'\n"
            );
            this.write(&format!("{name}/Cargo.toml"), &manifest);
            let source = "pub fn same(n: u32) -> u32 { assert!(n < 999); n }";
            this.write(&format!("{name}/src/lib.rs"), source);
            this.write(&format!("{name}/LICENSE-MIT"), &format!("The terms of {name}."));
        }
        this
    }

    /// A program called `tiny` that uses nothing, and so builds at once.
    pub fn tiny(version: &str, more: &str) -> Self {
        let parent = tempfile::tempdir().unwrap();
        let this = Self { folder: parent.path().join("secret-client"), _parent: parent };
        this.describe_tiny(version, more);
        this.write("src/main.rs", "fn main() {}");
        this.write("LICENSE", "The terms of tiny.");
        this
    }

    /// `more` follows the header of clforge's settings.
    pub fn describe_tiny(&self, version: &str, more: &str) {
        let package = format!("name = 'tiny'\nversion = '{version}'\nedition = '2021'");
        let manifest = format!("[package]\n{package}\n[package.metadata.clforge]\n{more}\n");
        self.write("Cargo.toml", &manifest);
    }

    pub fn write(&self, name: &str, text: &str) {
        write(self.folder.join(name), text);
    }

    pub fn clforge(&self) -> Command {
        let mut command = crate::clforge();
        command.current_dir(&self.folder).env_remove("CARGO_TARGET_DIR");
        command
    }

    /// Runs `dist` into the folder `out`.
    pub fn dist(&self, arguments: &[&str]) -> Ran {
        run(self.clforge().args(["dist", "--json", "--out", "out"]).args(arguments))
    }

    pub fn out(&self) -> PathBuf {
        self.folder.join("out")
    }
}

/// The SHA-256 of each file that lies directly in `folder`, from a program that is not clforge.
pub fn sums(folder: &Path) -> BTreeMap<String, String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let sum = |path: PathBuf| {
        let line = run(Command::new("sha256sum").arg(&path)).success().stdout;
        (path.file_name().unwrap().to_str().unwrap().to_owned(), line[..64].to_owned())
    };
    paths.filter(|path| path.is_file()).map(sum).collect()
}

/// The contents of the archive's one top folder.
pub fn unpack(archive: &Path) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let mut tar = Command::new("tar");
    run(tar.args(["--strip-components=1", "-xf"]).arg(archive).arg("-C").arg(folder.path()))
        .success();
    folder
}

pub fn json(file: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

/// The text that each element of `list` has under `key`.
pub fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|element| element[key].as_str().unwrap()).collect()
}

pub fn assert_valid_sbom(release: &Path) {
    let script = "import sys\n\
        from cyclonedx.schema import SchemaVersion\n\
        from cyclonedx.validation.json import JsonStrictValidator\n\
        error = JsonStrictValidator(SchemaVersion.V1_5).validate_str(open(sys.argv[1]).read())\n\
        sys.exit(error and str(error))";
    let mut python = Command::new(clforge_testkit::provisioned("cyclonedx/bin/python"));
    run(python.args(["-c", script]).arg(release.join("sbom.cdx.json"))).success();
}
