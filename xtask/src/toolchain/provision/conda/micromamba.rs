//! micromamba, which chooses packages and sets up programs. clforge does the downloading.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{Conda, Package};
use crate::support::download::without_secrets;
use crate::support::paths::last_part;
use crate::support::{meter, process, progress};
use crate::toolchain::discover::Host;

const DEADLINE: Duration = Duration::from_secs(3600);
/// Where it keeps conda-forge's index.
const INDEX: &str = "conda-downloads";

/// For each platform, a release with its SHA-256 and its size.
#[rustfmt::skip]
const RELEASES: [(&str, &str, &str, u64); 5] = [
    ("linux-64", "2.9.0-0", "8761c382127e6363bd9e0a2451aa3ef90d071a79133f736e2f759a3bf13040dd", 6_988_090),
    ("linux-aarch64", "2.9.0-0", "e705ffeed90ce0659eb546e4b1e1028c9eaf0bc9cc854867b19ac5ce0ba5852f", 8_375_287),
    ("osx-64", "2.5.0-1", "a3b4390290481d5ea22fe8014cb99c857117013beea05ad95fd9268239e04a26", 6_485_655),
    ("osx-arm64", "2.5.0-1", "1fb6b0c237ac6fa07b3d33baa56c08f51316564cd5cfa536d5ff5ecf114efadb", 6_390_394),
    ("win-64", "2.9.0-0", "97a336f4ab794bd96a6a4da5e6ed63e75a1d31830414a182419b23d3b36f3fe0", 4_572_807),
];

/// A system other than this machine's to choose packages for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Platform {
    /// conda's name for it, such as `osx-arm64`.
    pub name: &'static str,
    /// `GLIBC`, `OSX` or `WIN`, and the oldest version of it that the packages must run on.
    pub minimum: Option<(&'static str, String)>,
}

impl Conda {
    /// What meets `specs`, dependencies first. `--no-deps` may stand among them.
    pub fn solve(&self, specs: &[String], platform: Option<&Platform>) -> Result<Vec<Package>> {
        let scratch = tempfile::tempdir()?;
        let index = self.cache.workspace(INDEX)?;
        let mut command = self.create(&scratch.path().join("none"), &index, scratch.path())?;
        command.arg("--dry-run").args(specs);
        if let Some(Platform { name, minimum }) = platform {
            command.args(["--platform", name]);
            command
                .envs(minimum.iter().map(|(system, it)| (format!("CONDA_OVERRIDE_{system}"), it)));
        }
        let answer = ask(&mut command, "reading conda-forge's index")?;
        let package = |it: &Value| {
            let text = |key: &str| it[key].as_str().unwrap_or_default().to_owned();
            let package = Package {
                name: text("name"),
                version: text("version"),
                licence: Some(text("license")).filter(|it| !it.is_empty()),
                file: format!("{}/{}", text("subdir"), text("fn")),
                sha256: text("sha256"),
                bytes: it["size"].as_u64().unwrap_or_default(),
            };
            package.check().map(|()| package)
        };
        let chosen = answer["actions"]["LINK"].as_array().context("micromamba chose nothing")?;
        chosen.iter().map(package).collect()
    }

    /// Sets up `packages`, downloaded to `files`, in the empty folder `prefix`, with no network.
    pub(super) fn link(
        &self,
        packages: &[Package],
        files: &[PathBuf],
        prefix: &Path,
    ) -> Result<()> {
        // On the cache's file system, so that files are linked from it and not copied.
        let scratch = tempfile::tempdir_in(self.cache.workspace(INDEX)?)?;
        // It finds each file among its own by name. Some releases cannot read a path with a space.
        for file in files {
            fs::copy(file, scratch.path().join(last_part(file)))?;
        }
        let list = scratch.path().join("packages.txt");
        let lines = packages.iter().map(|it| format!("file:///conda-forge/{}\n", it.file));
        fs::write(&list, format!("@EXPLICIT\n{}", lines.collect::<String>()))?;
        // It refuses a folder that is not yet an environment.
        fs::remove_dir(prefix)?;
        let mut command = self.create(prefix, scratch.path(), scratch.path())?;
        ask(command.arg("--file").arg(list), "unpacking conda-forge's packages").map(drop)
    }

    /// Of the user's settings only [`super::Channel`] applies: the rest would change the choice.
    fn create(&self, prefix: &Path, packages: &Path, scratch: &Path) -> Result<Command> {
        let (url, network) = (&self.channel.url, &self.channel.network);
        let mut settings =
            json!({"channels": [url], "pkgs_dirs": [packages], "register_envs": false});
        if let Some(proxy) = &network.proxy {
            settings["proxy_servers"] = json!({"http": proxy, "https": proxy});
        }
        if network.trusts_all || network.certificates.is_some() {
            settings["ssl_verify"] = json!(network.certificates.as_deref().unwrap_or("<false>"));
        }
        // In a file that others cannot read, since an address may hold a password.
        let mut file = tempfile::Builder::new().suffix(".yml").tempfile_in(scratch)?;
        serde_json::to_writer(&mut file, &settings)?;
        let mut command = Command::new(self.micromamba()?);
        command.args(["create", "--yes", "--json", "--no-env", "--rc-file"]).arg(file.keep()?.1);
        command.arg("--root-prefix").arg(scratch.join("root")).arg("--prefix").arg(prefix);
        Ok(command)
    }

    /// The one on `PATH`, or else a pinned release.
    fn micromamba(&self) -> Result<PathBuf> {
        if let Some(program) = Host::current().program("micromamba") {
            return Ok(program);
        }
        let (platform, program) = match (OS, ARCH) {
            ("linux", "x86_64") => ("linux-64", "bin/micromamba"),
            ("linux", "aarch64") => ("linux-aarch64", "bin/micromamba"),
            ("macos", "x86_64") => ("osx-64", "bin/micromamba"),
            ("macos", _) => ("osx-arm64", "bin/micromamba"),
            ("windows", _) => ("win-64", "Library/bin/micromamba.exe"),
            _ => bail!("clforge has no micromamba for {OS} on {ARCH}: put one on PATH"),
        };
        let (_, version, sha256, bytes) =
            RELEASES.iter().find(|it| it.0 == platform).expect("is listed");
        let package = Package {
            name: "micromamba".to_owned(),
            version: version.to_string(),
            licence: None,
            file: format!("{platform}/micromamba-{version}.tar.bz2"),
            sha256: sha256.to_string(),
            bytes: *bytes,
        };
        let fill = |folder: &Path| {
            progress::status("Fetching", "micromamba from conda-forge");
            self.unpack(&package, folder)
        };
        Ok(self.cache.get_or_fill(&format!("micromamba/{version}"), fill)?.join(program))
    }
}

fn ask(command: &mut Command, activity: &str) -> Result<Value> {
    let ran = meter::during(|| activity.to_owned(), || process::capture(command, &[], DEADLINE))?;
    let answer: Value = serde_json::from_str(&ran.stdout).unwrap_or_default();
    let list = |key: &str| answer[key].as_array().into_iter().flatten();
    let said = list("log_history").map(|it| &it["message"]).chain(list("solver_problems"));
    let said: Vec<_> = said.filter_map(Value::as_str).chain([ran.stderr.trim_end()]).collect();
    let said = without_secrets(said.join("\n").trim_end());
    ensure!(ran.end.success(), "micromamba {} while {activity}\n{said}", ran.end);
    Ok(answer)
}
