//! zlib as a static library, from the unchanged source that the libz-sys crate carries.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::workshop::{Workshop, announce};
use crate::support::cache::Cache;
use crate::support::download::{Download, Network, Pin};
use crate::support::{files, process, progress, variables};
use crate::toolchain::discover::Rust;
use crate::toolchain::provision::copy_tree;

/// Ends its entry's name, and rises when only this library changes.
pub const REVISION: &str = "-2";
const CRATE: &str = "libz-sys-1.1.33";
const PIN: Pin = Pin::Sha256("fee3f59f4321dab0c78d828942e7aa09d0bd8ad6e78a501977e6bf3d02938045");
const MANIFEST: &str = "[package]\nname = 'empty'\n[lib]\npath = 'empty.rs'\n[workspace]\n\
    [dependencies]\nlibz-sys = { version = '=1.1.33', default-features = false }\n";
const FLAGS: [&str; 4] = ["-O2", "-DHAVE_UNISTD_H=1", "-DHAVE_HIDDEN", "-D_LARGEFILE64_SOURCE"];

/// The folder that holds `zlib.h`.
pub fn source(cache: &Cache, offline: bool) -> Result<PathBuf> {
    let archive = Download {
        what: "zlib's source".to_owned(),
        server: variables::text(variables::CRATES_MIRROR)
            .unwrap_or("https://static.crates.io".to_owned()),
        mirror: variables::CRATES_MIRROR,
        path: format!("crates/libz-sys/{CRATE}.crate"),
        pin: PIN,
        bytes: Some(890_042),
    };
    let folder = cache.get_or_fill(&format!("runtimes/{CRATE}"), |folder| {
        if !offline {
            announce("Fetching", "zlib's source from crates.io");
        }
        through_cargo(&folder.join(CRATE), offline).or_else(|error| {
            progress::detail(format_args!("{error:#}"));
            archive.unpack(cache, folder, &Network { offline, ..Network::default() })
        })
    })?;
    Ok(folder.join(CRATE).join("src/zlib"))
}

/// Where there is a cargo, it knows the user's registry, and may have the crate already.
fn through_cargo(to: &Path, offline: bool) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("Cargo.toml"), MANIFEST)?;
    let mut cargo = Command::new(&Rust::current()?.cargo);
    cargo.args(["metadata", "--format-version=1"]).args(offline.then_some("--offline"));
    cargo.arg("--manifest-path").arg(scratch.path().join("Cargo.toml"));
    let answer = process::read(&mut cargo, Duration::from_secs(600))?;
    let packages = cargo_metadata::MetadataCommand::parse(answer)?.packages;
    let found =
        packages.iter().find(|it| *it.name == "libz-sys").context("cargo lists no libz-sys")?;
    copy_tree(found.manifest_path.with_file_name("src/zlib").as_ref(), &to.join("src/zlib"))
}

/// Lays out `include`, `lib` and `lib/pkgconfig`.
pub fn build(workshop: &Workshop, source: &Path) -> Result<()> {
    let flags = FLAGS.map(str::to_owned);
    let mut files: Vec<_> =
        fs::read_dir(source)?.flatten().map(|it| (it.path(), &flags[..])).collect();
    files.retain(|(file, _)| file.extension().is_some_and(|it| it == "c"));
    files.sort();
    workshop.archive(&workshop.compile(&files)?, "lib/libz.a")?;

    let mut header = fs::read_to_string(source.join("zlib.h"))?;
    let version =
        header.split("#define ZLIB_VERSION \"").nth(1).and_then(|it| it.split('"').next());
    let version = version.context("zlib.h states no version")?.to_owned();
    // The real macro must stay what `zlibVersion()` answers.
    if version.split('.').count() == 2 {
        header += &format!(
            "\n#if 0 /* Added by clforge: older releases of CMake read only a version of three parts. */\n\
             #define ZLIB_VERSION \"{version}.0\"\n#endif\n"
        );
    }
    // What zlib's configure does, so that the library and its users agree on `z_off_t`.
    let settings =
        format!("#define Z_HAVE_UNISTD_H\n{}", fs::read_to_string(source.join("zconf.h"))?);
    let package = format!("Name: zlib\nDescription: zlib\nVersion: {version}\nLibs: -lz\n");
    for (name, text) in [
        ("include/zlib.h", &header),
        ("include/zconf.h", &settings),
        ("lib/pkgconfig/zlib.pc", &package),
    ] {
        files::replace(&workshop.folder.join(name), text)?;
    }
    Ok(())
}
