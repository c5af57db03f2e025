//! Embeds the source of the crates that helpers are built from, since an installed toolkit has
//! no checkout. As a package, each of them states its folder through its `links` metadata.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

const CRATES: [&str; 4] = ["devices", "opencl", "probe", "twin"];
/// What building a crate does not need.
const LEFT_OUT: [&str; 6] =
    ["tests", "examples", "benches", "target", "Cargo.lock", "Cargo.toml.orig"];

fn main() -> io::Result<()> {
    // A package has its own lock file, and manifests that inherit nothing from a workspace.
    let is_packaged = !fs::read_to_string("Cargo.toml")?.contains("version.workspace");
    let mut files = Vec::new();
    for name in CRATES {
        let folder = match env::var_os(format!("DEP_CLFORGE_{}_SOURCE", name.to_uppercase())) {
            Some(folder) if is_packaged => PathBuf::from(folder),
            // Relative, so that a checkout can move together with its target folder.
            _ => Path::new("../toolchains").join(name),
        };
        for entry in entries(&folder)? {
            if !LEFT_OUT.iter().any(|name| entry.ends_with(name)) {
                println!("cargo::rerun-if-changed={}", entry.display());
                collect(&entry, &format!("toolchains/{name}"), &mut files)?;
            }
        }
    }
    let root = if is_packaged { &["Cargo.lock"][..] } else { &["../Cargo.lock", "../Cargo.toml"] };
    for path in root.iter().filter(|path| Path::new(path).is_file()) {
        println!("cargo::rerun-if-changed={path}");
        files.push((path.trim_start_matches("../").to_owned(), path.into()));
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    let mut list = String::new();
    for (index, (name, path)) in files.iter().enumerate() {
        fs::write(out.join(index.to_string()), fs::read(path)?)?;
        list += &format!("({name:?}, include_bytes!(\"{index}\")),\n");
    }
    fs::write(out.join("carried.rs"), format!("&[{list}]"))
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
