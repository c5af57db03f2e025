//! Rust's standard library where rustup cannot supply it: downloaded, or compiled from source.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use cargo_metadata::Message;

use super::{conda, copy_tree};
use crate::support::cache::Cache;
use crate::support::{process, progress};
use crate::toolchain::discover::Rust;

const DEADLINE: Duration = Duration::from_secs(3600);
const SOURCE: &str = "source";
const EMPTY_CRATE: &str = "[package]\nname = 'empty'\nedition = '2021'\n\
    [lib]\npath = 'empty.rs'\n[workspace]\n";

/// Puts conda-forge's build for `rust`'s release into `sysroot`.
pub fn download(cache: &Cache, rust: &Rust, triple: &str, sysroot: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(sysroot)?;
    let spec = format!("rust-std-{triple}={}", rust.release);
    let root = conda::unpack(cache, &spec, &scratch.path().join("package"))?;
    // A distribution's own build of the same release cannot read it.
    check(rust, triple, &root, scratch.path())?;
    copy_tree(&Rust::library_folder(&root, triple), &Rust::library_folder(sysroot, triple))
}

pub fn download_source(cache: &Cache, release: &str) -> Result<PathBuf> {
    let folder = cache.get_or_fill(&format!("rust-src/{release}"), |folder| {
        let scratch = tempfile::tempdir_in(folder)?;
        let root =
            conda::unpack(cache, &format!("rust-src={release}"), &scratch.path().join("it"))?;
        Ok(fs::rename(root.join("lib/rustlib/src/rust"), folder.join(SOURCE))?)
    })?;
    Ok(folder.join(SOURCE))
}

/// Compiles `source` into `sysroot`, once, so that the user's builds need no unstable feature.
pub fn compile(rust: &Rust, source: &Path, triple: &str, sysroot: &Path) -> Result<()> {
    progress::status("Compiling", format_args!("Rust's standard library for {triple}, once"));
    let scratch = tempfile::tempdir_in(sysroot)?;
    let (manifest, output) = (scratch.path().join("Cargo.toml"), scratch.path().join("target"));
    fs::write(&manifest, EMPTY_CRATE)?;
    fs::write(scratch.path().join("empty.rs"), "")?;
    let mut cargo = Command::new(&rust.cargo);
    cargo.args(["build", "--release", "--message-format=json-render-diagnostics"]);
    cargo.args(["-Zbuild-std=std,panic_abort,test", "--target", triple]);
    cargo.arg("--manifest-path").arg(manifest).arg("--target-dir").arg(&output);
    // Link-time optimisation needs the bitcode.
    let remap = format!("--remap-path-prefix={}=/rustc/{}", source.display(), rust.commit);
    cargo.env("CARGO_ENCODED_RUSTFLAGS", format!("-Cembed-bitcode=yes\x1f{remap}"));
    for (setting, value) in [("PANIC", "unwind"), ("LTO", "false"), ("OPT_LEVEL", "3")] {
        cargo.env(format!("CARGO_PROFILE_RELEASE_{setting}"), value);
    }
    // cargo has no other way to be told of a source outside the toolchain.
    cargo.env("RUSTC_BOOTSTRAP", "1").env("__CARGO_TESTS_ONLY_SRC_ROOT", source.join("library"));
    let messages = process::read(cargo.env("RUSTC_WRAPPER", ""), DEADLINE)?;

    let library = Rust::library_folder(sysroot, triple);
    fs::create_dir_all(&library)?;
    for message in Message::parse_stream(messages.as_bytes()) {
        let Message::CompilerArtifact(built) = message? else { continue };
        let files = built.filenames.iter().filter(|_| built.target.name != "empty");
        for file in files.filter(|file| matches!(file.extension(), Some("rlib" | "rmeta"))) {
            fs::copy(file, library.join(file.file_name().context("cargo named no file")?))?;
        }
    }
    check(rust, triple, sysroot, scratch.path()).inspect_err(|_| drop(fs::remove_dir_all(library)))
}

fn check(rust: &Rust, triple: &str, sysroot: &Path, scratch: &Path) -> Result<()> {
    let mut rustc = Command::new(&rust.rustc);
    rustc.args(["-", "--crate-type=lib", "--emit=metadata", "--target", triple]);
    rustc.arg("--sysroot").arg(sysroot).arg("--out-dir").arg(scratch);
    process::read(&mut rustc, DEADLINE).map(drop)
}
