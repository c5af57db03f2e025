//! The files that are made from what a builder gave.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clforge_targets::{Family, Target, macos};

use super::{Artifact, Kind};
use crate::binary::Binary;
use crate::support::paths::{is_dll, last_part};
use crate::support::{files, process, progress};
use crate::toolchain::Prepared;

/// The name under which a universal file is reported.
pub const UNIVERSAL: &str = "macos";
pub const HOW_TO_SHARE: &str =
    "add `crate-type = [\"cdylib\"]` to a crate's [lib], or build C or C++ as a shared library";

/// Puts the shared C++ library beside an artifact that needs it.
pub fn add_cxx_library(artifact: &mut Artifact, prepared: &Prepared) -> Result<()> {
    if artifact.kind != Kind::Staticlib
        && let Some(beside) = cxx_library_for(&artifact.path, prepared)?
    {
        artifact.libraries.push(beside);
    }
    Ok(())
}

/// As [`add_cxx_library`], for any file of code. Gives the copy.
pub fn cxx_library_for(user: &Path, prepared: &Prepared) -> Result<Option<PathBuf>> {
    let Some(library) = prepared.shared_cxx_library() else { return Ok(None) };
    let name = last_part(&library);
    if !Binary::read(user)?.iter().any(|binary| binary.needs(&name)) {
        return Ok(None);
    }
    let beside = user.with_file_name(name);
    copy(&library, &beside).map(|_| Some(beside))
}

/// Copies the shared libraries among `artifacts` into the layout that Gradle packs.
pub fn to_jni_libs(artifacts: &[Artifact], abi: &str, jni_libs: &Path) -> Result<()> {
    let libraries: Vec<_> = artifacts.iter().filter(|it| it.kind == Kind::Cdylib).collect();
    if libraries.is_empty() {
        bail!("--output-dir has no library to copy: {HOW_TO_SHARE}");
    }
    for file in libraries.iter().flat_map(|it| std::iter::once(&it.path).chain(&it.libraries)) {
        let to = jni_libs.join(abi).join(file.file_name().unwrap_or_default());
        if copy(file, &to)? {
            progress::status("Copied", to.display());
        }
    }
    Ok(())
}

/// What programs link in place of `library`, if that is a DLL, with its place in a release.
pub fn import_library(library: &Path) -> Option<(String, PathBuf)> {
    let name = Some(last_part(library)).filter(|_| is_dll(library))?;
    // Meson and libtool put a version into the name of the DLL alone.
    let plain = name.rsplit_once('-').map(|(stem, _)| format!("{stem}.dll.a"));
    let mut names = [format!("lib{name}.a"), format!("{name}.a")].into_iter().chain(plain);
    let name = names.find(|it| library.with_file_name(it).is_file())?;
    Some((format!("lib/{name}"), library.with_file_name(name)))
}

/// Makes `artifact` a stripped copy, with its symbols in a file of the same build id.
pub fn split_symbols(artifact: &mut Artifact, prepared: &Prepared) -> Result<()> {
    let family = prepared.plan.target.family;
    // objcopy cannot read the imports that such an archive may hold.
    if family == Family::Windows && artifact.kind == Kind::Staticlib {
        return Ok(());
    }
    let whole = artifact.path.clone();
    let objcopy = |flag: &str, to: &Path| {
        let mut command = prepared.objcopy()?;
        process::read(command.arg(flag).arg(&whole).arg(to), Duration::from_secs(600))
    };
    let folder = whole.with_file_name("stripped");
    fs::create_dir_all(&folder)?;
    artifact.path = folder.join(whole.file_name().unwrap_or_default());
    if artifact.kind == Kind::Staticlib {
        return objcopy("--strip-debug", &artifact.path).map(drop);
    }
    let symbols = artifact.path.with_added_extension("debug");
    if family == Family::Macos {
        objcopy("--strip-debug", &symbols)?;
        objcopy("--discard-all", &artifact.path)?;
    } else {
        objcopy("--only-keep-debug", &symbols)?;
        objcopy("--strip-all", &artifact.path)?;
    }
    artifact.symbols = Some(symbols);
    Ok(())
}

/// Makes a Mach-O file loadable again after llvm-objcopy, whether rustc ran that or clforge did.
pub fn mend_stripped(artifact: &Artifact, target: &Target) -> Result<()> {
    if target.family == Family::Macos
        && artifact.kind != Kind::Staticlib
        && let Some(mended) = crate::binary::symbols::align_strings(&fs::read(&artifact.path)?)?
    {
        crate::support::files::replace(&artifact.path, mended)?;
    }
    Ok(())
}

/// One file under `root` for each artifact that was built for every kind of Mac.
pub fn universal(artifacts: &[Artifact], root: &Path) -> Result<Vec<Artifact>> {
    let macs = Target::select(&[UNIVERSAL])?;
    let inside = |artifact: &Artifact, mac: &Target| -> PathBuf {
        // Cargo's folders tell one profile's files from another's.
        let below = artifact.path.iter().skip_while(|part| *part != &*mac.triple).skip(1);
        let below: PathBuf = below.collect();
        if below.as_os_str().is_empty() { artifact.place.clone().into() } else { below }
    };
    let mut joined = Vec::new();
    for first in artifacts.iter().filter(|it| it.target == macs[0].name && it.kind != Kind::Test) {
        let name = inside(first, macs[0]);
        let slice = |mac: &&Target| {
            artifacts.iter().find(|it| it.target == mac.name && inside(it, mac) == name)
        };
        let Some(slices) = macs.iter().map(slice).collect::<Option<Vec<_>>>() else { continue };
        let path = root.join(UNIVERSAL).join(&name);
        join(&macs, slices.iter().map(|slice| &*slice.path).collect(), &path)?;
        let symbols: Option<Vec<_>> = slices.iter().map(|slice| slice.symbols.as_deref()).collect();
        let symbols = symbols.map(|files| {
            let path = path.with_added_extension("debug");
            join(&macs, files, &path).map(|()| path)
        });
        let mut libraries = Vec::new();
        for library in slices.iter().flat_map(|slice| &slice.libraries) {
            let beside = path.with_file_name(library.file_name().unwrap_or_default());
            let own = |(mac, slice): (&&'static Target, &&Artifact)| {
                let file = slice.libraries.iter().find(|it| it.file_name() == library.file_name());
                Some((*mac, file?.clone()))
            };
            if !libraries.contains(&beside) {
                let (macs, files): (Vec<_>, Vec<_>) =
                    macs.iter().zip(&slices).filter_map(own).unzip();
                join(&macs, files.iter().map(|it| &**it).collect(), &beside)?;
                libraries.push(beside);
            }
        }
        // Apple silicon starts at macOS 11, so the Intel slice has the lower minimum.
        let oldest = *slices.last().unwrap_or(&first);
        let (target, symbols) = (UNIVERSAL.to_owned(), symbols.transpose()?);
        joined.push(Artifact { target, path, symbols, libraries, ..oldest.clone() });
    }
    Ok(joined)
}

fn join(macs: &[&Target], files: Vec<&Path>, to: &Path) -> Result<()> {
    let slices = macs.iter().zip(&files).map(|(mac, file)| Ok((mac.arch, fs::read(file)?)));
    let bytes = macos::universal(&slices.collect::<Result<Vec<_>>>()?)
        .with_context(|| format!("{} would be larger than 4 GiB", to.display()))?;
    files::update(to, &bytes, Some(files[0])).map(drop)
}

/// An untouched file spares Gradle its packing. Times cannot decide that: when features change
/// back, cargo restores the earlier file with its earlier time.
pub(super) fn copy(from: &Path, to: &Path) -> Result<bool> {
    let bytes = fs::read(from).with_context(|| format!("cannot read {}", from.display()))?;
    files::update(to, &bytes, Some(from))
}
