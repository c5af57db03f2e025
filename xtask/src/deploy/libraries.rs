//! Finding the shared libraries that a program needs and a machine will not have.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use clforge_targets::Target;

use crate::audit::{is_opencl, relative_to_file, supplies};
use crate::binary::{Binary, file_name};
use crate::machine::Machine;
use crate::support::paths::{Real, is_dll};
use crate::support::progress;
use crate::toolchain;

const INSTALLED: [&str; 6] = [
    "/usr/local/lib",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/opt/homebrew/lib",
];

/// What `files` need, and what that needs, by the names under which it is asked for. A library
/// that is not found is left to the machine. So is OpenCL, always: a copy here is a stub, or a
/// driver for other hardware.
pub fn needed(
    files: &[PathBuf],
    folders: &[PathBuf],
    target: &Target,
    machine: &Machine,
) -> BTreeMap<String, PathBuf> {
    let installed = if machine.is_local() { Vec::new() } else { installed() };
    let mut found = BTreeMap::new();
    let mut queue = files.to_vec();
    while let Some(file) = queue.pop() {
        let Some(binary) = code(&file, target) else { continue };
        for asked in binary.needed.iter().map(|needed| &needed.name) {
            let name = file_name(asked);
            if supplies(binary.system(), asked) || is_opencl(asked) || found.contains_key(name) {
                continue;
            }
            let searched =
                own_folders(&file, &binary).chain(folders.iter().chain(&installed).cloned());
            let mut paths =
                searched.chain(ndk_folder(name, target)).map(|it| in_any_case(&it, name));
            let fits = |library: Binary| {
                library.system().zip(binary.system()).is_none_or(|(its, ours)| its == ours)
            };
            match paths.find(|path| code(path, target).is_some_and(fits)) {
                // The loader finds it where it is, and it may look for its own files around it.
                Some(path) if machine.is_local() && is_on_fixed_path(&path, &binary) => {}
                Some(path) => {
                    found.insert(name.to_owned(), path.clone());
                    queue.push(path);
                }
                None => progress::detail(format_args!("{name} is left to the machine")),
            }
        }
    }
    found
}

/// The file `name` in `folder`. A DLL's name may be asked for in another case.
fn in_any_case(folder: &Path, name: &str) -> PathBuf {
    let children = is_dll(name.as_ref()).then(|| folder.read_dir().ok()).flatten();
    let found = children
        .into_iter()
        .flatten()
        .flatten()
        .find(|it| it.file_name().eq_ignore_ascii_case(name));
    found.map_or_else(|| folder.join(name), |it| it.path())
}

/// The folders in which this machine's own loader would look.
fn installed() -> Vec<PathBuf> {
    let paths = ["LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"].into_iter().filter_map(env::var_os);
    let named = paths.flat_map(|path| env::split_paths(&path).collect::<Vec<_>>());
    named.chain(INSTALLED.map(PathBuf::from)).collect()
}

fn is_on_fixed_path(library: &Path, user: &Binary) -> bool {
    library.is_absolute() && user.run_paths.iter().any(|it| library.parent() == Some(Path::new(it)))
}

/// The code in `file` for the processor of `target`.
fn code(file: &Path, target: &Target) -> Option<Binary> {
    Binary::read(file).ok()?.into_iter().find(|binary| binary.arch == target.arch)
}

fn own_folders(file: &Path, binary: &Binary) -> impl Iterator<Item = PathBuf> {
    let real = file.real().unwrap_or_else(|_| file.to_owned());
    let origin = real.parent().unwrap_or(&real).to_owned();
    let beside = [origin.clone(), origin.join("../lib")];
    let stated = binary.run_paths.iter().map(move |path| match relative_to_file(path) {
        Some(rest) => origin.join(format!(".{rest}")),
        None => PathBuf::from(path),
    });
    stated.chain(beside)
}

fn ndk_folder(library: &str, target: &Target) -> Option<PathBuf> {
    let folder = target.library_folder.as_ref().filter(|_| library == "libc++_shared.so")?;
    let plan = toolchain::readiness(target, &toolchain::Options::default()).plan?;
    plan.cxx_library.map(|it| it.folder).or(Some(plan.sysroot?.join("usr/lib").join(folder)))
}
