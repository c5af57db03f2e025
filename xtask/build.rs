//! Embeds the source of the crates that companions are built from, since an installed toolkit has
//! no checkout. Each of them states its folder through its `links` metadata, wherever cargo put it.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const CRATES: [&str; 4] = ["devices", "opencl", "probe", "twin"];
/// What building a crate does not need.
const LEFT_OUT: [&str; 6] =
    ["tests", "examples", "benches", "target", "Cargo.lock", "Cargo.toml.orig"];

fn main() -> io::Result<()> {
    let mut files = Vec::new();
    for name in CRATES {
        let variable = format!("DEP_CLFORGE_{}_SOURCE", name.to_uppercase());
        let Some(folder) = env::var_os(&variable) else { continue };
        for entry in entries(Path::new(&folder))? {
            if !LEFT_OUT.iter().any(|name| entry.ends_with(name)) {
                println!("cargo::rerun-if-changed={}", entry.display());
                collect(&entry, &format!("toolchains/{name}"), &mut files)?;
            }
        }
    }
    // A package has its own lock file, and manifests that inherit nothing from a workspace.
    let own = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it"));
    let is_packaged = !fs::read_to_string(own.join("Cargo.toml"))?.contains("version.workspace");
    let root = if is_packaged { &own } else { own.parent().expect("it is in the workspace") };
    for name in if is_packaged { &["Cargo.lock"][..] } else { &["Cargo.lock", "Cargo.toml"] } {
        if root.join(name).is_file() {
            println!("cargo::rerun-if-changed={}", root.join(name).display());
            files.push((name.to_string(), root.join(name)));
        }
    }
    let entry =
        |(name, path): &(String, PathBuf)| format!("({name:?}, include_bytes!({path:?})),\n");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("carried.rs"), format!("&[{}]", files.iter().map(entry).collect::<String>()))
}

/// Sorted, so that the same source always makes the same program.
fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().to_string_lossy().starts_with('.') {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

fn collect(path: &Path, parent: &str, files: &mut Vec<(String, PathBuf)>) -> io::Result<()> {
    let name = format!("{parent}/{}", path.file_name().unwrap_or_default().display());
    if !path.is_dir() {
        files.push((name, path.to_owned()));
        return Ok(());
    }
    entries(path)?.iter().try_for_each(|entry| collect(entry, &name, files))
}
