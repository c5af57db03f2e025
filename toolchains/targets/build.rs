//! Embeds every file of `targets/`, so that a new target is one new file.

use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=targets");
    let host = env::var("TARGET").expect("cargo sets it");
    println!("cargo::rustc-env=CLFORGE_HOST_TRIPLE={host}");
    let mut files: Vec<PathBuf> =
        fs::read_dir("targets")?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    files.sort();
    let texts: Vec<String> = files.iter().map(fs::read_to_string).collect::<io::Result<_>>()?;
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets it"));
    fs::write(out.join("targets.rs"), format!("{texts:?}"))
}
