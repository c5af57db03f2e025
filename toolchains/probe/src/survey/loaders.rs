//! The libraries that a program could open as OpenCL.

use std::env;
use std::path::{Path, PathBuf};

use clforge_opencl::System;

use super::linker::Linker;
use super::{Root, file_name, read_bytes, real, strings_with, text};
use crate::report::{Libc, Loader, LoaderKind};

pub const USUAL_VENDORS: &str = "/etc/OpenCL/vendors";

/// The one that programs get comes first.
pub fn survey(root: &Root, linker: &Linker) -> Vec<Loader> {
    let system = match linker.process.libc {
        // There the vendor's library is what programs open, and it is surveyed as a driver.
        Some(Libc::Bionic) => return termux(linker),
        Some(_) => System::Linux,
        None => System::CURRENT,
    };
    let (paths, names): (Vec<_>, Vec<_>) =
        system.candidates().into_iter().partition(|candidate| candidate.contains('/'));
    if system != System::Linux {
        // Since macOS 11 the framework is in the shared cache, and no file stands at its path.
        let named = |path: String| Loader { names: vec![path.clone()], path, ..Loader::default() };
        return paths.into_iter().chain(names).map(named).collect();
    }
    let versions = root.list("/opt").into_iter().chain(root.list("/usr/local"));
    let versions = versions
        .filter(|tree| ["rocm", "cuda"].iter().any(|name| file_name(tree).starts_with(name)));
    let trees = versions.chain(env::var_os("CONDA_PREFIX").map(PathBuf::from));
    let beside = trees.flat_map(|tree| ["lib", "lib64"].map(|lib| tree.join(lib).join(&names[0])));
    let known = paths.iter().map(|path| root.path(path)).chain(beside);
    let searched = names.iter().flat_map(|name| linker.find_all(name, &[], &[]));
    let mut loaders: Vec<Loader> = Vec::new();
    for path in searched.chain(known.filter_map(|path| linker.find(&text(&path)))) {
        if loaders.iter().all(|loader| real(Path::new(&loader.path)) != real(&path)) {
            let leads_here =
                |name: &&String| linker.find(name).is_some_and(|to| real(&to) == real(&path));
            let names = names.iter().filter(leads_here).cloned().collect();
            loaders.push(Loader { names, ..identify(&path) });
        }
    }
    loaders
}

fn termux(linker: &Linker) -> Vec<Loader> {
    let path = super::android::termux_prefix().map(|prefix| format!("{prefix}/lib/libOpenCL.so"));
    let found = path.and_then(|path| linker.find(&path));
    let named = |path: PathBuf| Loader { names: vec![file_name(&path)], ..identify(&path) };
    found.map(named).into_iter().collect()
}

/// A loader is known by the variables that it reads, whoever built and shipped it.
pub fn identify(path: &Path) -> Loader {
    let bytes = read_bytes(path, 8 << 20).unwrap_or_default();
    let has = |word| !strings_with(&bytes, word).is_empty();
    let kind = match (has("OPENCL_VENDOR_PATH"), has("OCL_ICD_VENDORS")) {
        (true, _) => LoaderKind::OclIcd,
        (false, true) => LoaderKind::Khronos,
        (false, false) => LoaderKind::Other,
    };
    let folders = strings_with(&bytes, USUAL_VENDORS).into_iter();
    let own_vendors = folders
        .map(|folder| folder.trim_end_matches('/').to_owned())
        .find(|folder| folder.starts_with('/') && folder.ends_with(USUAL_VENDORS))
        .filter(|folder| folder != USUAL_VENDORS);
    let reads_filenames = has("OCL_ICD_FILENAMES");
    Loader { path: text(path), kind, reads_filenames, own_vendors, ..Loader::default() }
}
