//! The source that the toolkit carries, as a workspace that cargo can build.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use toml::{Table, Value, toml};

use crate::support::cache;

/// What the build script embedded, by its path in a checkout.
const CARRIED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/carried.rs"));

const TWIN_MANIFEST: &str = r#"
[package]
name = "clforge-twin-driver"
edition = "2024"

[lib]
name = "clforge_twin_driver"
path = "lib.rs"
crate-type = ["cdylib"]

[dependencies]
clforge-twin = { path = "../twin" }
"#;

pub struct Source {
    pub package: &'static str,
    files: BTreeMap<String, Vec<u8>>,
}

impl Source {
    pub fn probe() -> Result<Self> {
        Self::new("clforge-probe", &["devices", "opencl", "probe"], &[])
    }

    pub fn twin() -> Result<Self> {
        let wrapper = [
            ("toolchains/twin-driver/Cargo.toml", TWIN_MANIFEST),
            ("toolchains/twin-driver/lib.rs", "clforge_twin::export_driver!();\n"),
        ];
        Self::new("clforge-twin-driver", &["devices", "opencl", "twin"], &wrapper)
    }

    fn new(package: &'static str, crates: &[&str], extra: &[(&str, &str)]) -> Result<Self> {
        let mut files = BTreeMap::new();
        for (path, bytes) in CARRIED {
            let bytes = match path.split('/').collect::<Vec<_>>()[..] {
                ["toolchains", name, ..] if !crates.contains(&name) => continue,
                ["toolchains", _, "Cargo.toml"] => member(toml::from_slice(bytes)?).into_bytes(),
                _ => bytes.to_vec(),
            };
            files.insert((*path).to_owned(), bytes);
        }
        files.extend(extra.iter().map(|(path, text)| ((*path).into(), text.as_bytes().into())));
        let checkout = files.get("Cargo.toml").map(|bytes| toml::from_slice(bytes)).transpose()?;
        files.insert("Cargo.toml".into(), root(checkout, crates).into_bytes());
        Ok(Self { package, files })
    }

    /// Changes with the code and the release. The lock file is left out: it moves with the
    /// toolkit's other dependencies, which do not change what a helper does.
    pub fn key(&self) -> String {
        cache::key(self.sums("toolchains/") + env!("CARGO_PKG_VERSION"))
    }

    /// Changes with whatever may change a byte of what `toolchain` makes of this source.
    pub fn exact_key(&self, toolchain: &str) -> String {
        cache::key(self.sums("") + toolchain)
    }

    fn sums(&self, folder: &str) -> String {
        let files = self.files.iter().filter(|(path, _)| path.starts_with(folder));
        files.map(|(path, bytes)| format!("{path} {}\n", cache::sha256(bytes))).collect()
    }

    /// Makes `folder` hold exactly this source, and gives the path of its manifest.
    pub fn unpack(&self, folder: &Path) -> Result<PathBuf> {
        let write = || {
            if folder.exists() {
                fs::remove_dir_all(folder)?;
            }
            self.files.iter().try_for_each(|(path, bytes)| {
                let path = folder.join(path);
                fs::create_dir_all(path.parent().unwrap_or(folder))?;
                fs::write(path, bytes)
            })
        };
        write().with_context(|| format!("cannot write {}", folder.display()))?;
        Ok(folder.join("Cargo.toml"))
    }
}

/// A crate's manifest, less what refers to files and crates that are not carried.
fn member(mut manifest: Table) -> String {
    for key in ["dev-dependencies", "lints", "test", "example", "bench"] {
        manifest.remove(key);
    }
    if let Some(Value::Table(targets)) = manifest.get_mut("target") {
        for target in targets.iter_mut().filter_map(|(_, target)| target.as_table_mut()) {
            target.remove("dev-dependencies");
        }
    }
    manifest.to_string()
}

/// Crates from a checkout inherit from its root. Packaged ones name each other by version alone,
/// so they are patched in.
fn root(checkout: Option<Table>, crates: &[&str]) -> String {
    let mut workspace = toml! {
        members = ["toolchains/*"]
        resolver = "3"
    };
    let mut root = toml! {
        // A helper mostly waits for a driver, so it is built for a short compilation.
        [profile.release]
        opt-level = 1
        strip = true
    };
    if let Some(checkout) = checkout {
        let inherited =
            |key: &str| Some((key.to_owned(), checkout.get("workspace")?.get(key)?.clone()));
        workspace.extend(["package", "dependencies"].into_iter().filter_map(inherited));
    } else {
        let patch = |name: &&str| {
            let path = format!("toolchains/{name}");
            (format!("clforge-{name}"), Value::from(toml! { path = path }))
        };
        let patches: Table = crates.iter().map(patch).collect();
        root.insert(
            "patch".into(),
            Table::from_iter([("crates-io".into(), patches.into())]).into(),
        );
    }
    root.insert("workspace".into(), workspace.into());
    root.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_helper_carries_its_own_crates_and_no_tests() {
        let (probe, twin) = (Source::probe().unwrap(), Source::twin().unwrap());
        assert!(probe.files.contains_key("toolchains/probe/src/main.rs"));
        assert!(twin.files.contains_key("toolchains/devices/data/profiles.json"));
        assert!(
            !twin.files.keys().any(|path| path.contains("/probe/") || path.contains("/tests/"))
        );
        let manifest = String::from_utf8_lossy(&twin.files["toolchains/twin/Cargo.toml"]);
        assert!(manifest.contains("clforge-opencl") && !manifest.contains("clforge-testkit"));
    }

    #[test]
    fn a_changed_file_changes_the_key() {
        let mut source = Source::twin().unwrap();
        let before = source.key();
        source.files.get_mut("toolchains/twin/src/lib.rs").unwrap().push(b'\n');
        assert_ne!(source.key(), before);
    }

    #[test]
    fn only_a_release_minds_the_lock_file_and_the_toolchain() {
        let mut source = Source::probe().unwrap();
        let (loose, exact) = (source.key(), source.exact_key("rustc 1"));
        assert_ne!(source.exact_key("rustc 2"), exact);
        source.files.get_mut("Cargo.lock").unwrap().push(b'\n');
        assert_ne!(source.exact_key("rustc 1"), exact);
        assert_eq!(source.key(), loose);
    }
}
