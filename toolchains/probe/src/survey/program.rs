//! Which OpenCL library one program would get, and in what environment. It is never run.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::elf::{Elf, Functions};
use super::linker::Linker;
use super::script::{follow, variable};
use super::{Root, loaders, read_bytes, strings_with, text};
use crate::report::{Binary, Program};

/// Libraries of which a process holds one copy, so that a program's own is forced on its drivers.
const SHARED_WITH_DRIVERS: [&str; 3] = ["libstdc++.so", "libgcc_s.so", "libLLVM"];
const LARGEST_FILE: u64 = 1 << 30;

/// The program, and the environment in which a child sees what it would.
pub fn survey(
    root: &Root,
    command: &[String],
    process: &Binary,
) -> io::Result<(Program, BTreeMap<String, String>)> {
    let mut program = Program::default();
    let path = follow(command.to_vec(), &mut program)?;
    program.path = text(&path);
    #[cfg(windows)]
    super::windows::program(&mut program);
    let mut environment = program.environment.clone();
    let head = read_bytes(&path, 1 << 20).unwrap_or_default();
    // Its mark is often wiped, since emulators refuse an ELF file that has it.
    program.appimage = matches!(head.get(8..11), Some(b"AI\x01" | b"AI\x02"))
        || head.starts_with(b"\x7fELF") && !strings_with(&head, "TARGET_APPIMAGE").is_empty();
    let Some(elf) = Elf::read(&path).filter(|_| program.sandbox.is_none() && !program.appimage)
    else {
        return Ok((program, environment));
    };
    let library_path = variable(&environment, "LD_LIBRARY_PATH").unwrap_or_default();
    let linker =
        Linker::new(root, &Binary { libc: process.libc, ..elf.binary.clone() }, &library_path);
    let closure = linker.closure(&path);
    program.search_path = [&elf.rpath[..], &elf.runpath].concat();
    let is_own = |file: &Path| program.search_path.iter().any(|folder| file.starts_with(folder));
    let own = closure.files.iter().filter(|(_, file)| is_own(file));
    let shared = own
        .clone()
        .filter(|(name, _)| SHARED_WITH_DRIVERS.iter().any(|start| name.starts_with(start)));
    program.bundled = shared.map(|(_, file)| text(file)).collect();

    let bytes = read_bytes(&path, LARGEST_FILE).unwrap_or_default();
    let linked = closure
        .files
        .iter()
        .map(|(name, _)| name)
        .chain(closure.missing.iter().map(|need| &need.name));
    program.opens = linked.filter(|name| name.starts_with("libOpenCL")).cloned().collect();
    let loader = if let Some(name) = program.opens.first() {
        closure.files.iter().find(|(linked, _)| linked == name).map(|(_, file)| file.clone())
    } else {
        program.opens = names_in(&bytes);
        // With no name in sight, a plug-in may still ask for the usual one.
        let usual = program.opens.is_empty().then(|| "libOpenCL.so.1".to_owned());
        let mut names = program.opens.iter().chain(&usual);
        names.find_map(|name| linker.find_all(name, &elf.rpath, &elf.runpath).into_iter().next())
    };
    if let Some(loader) = &loader {
        let exported =
            Functions::of(&read_bytes(loader, LARGEST_FILE).unwrap_or_default()).exported;
        let imported = Functions::of(&bytes).imported.into_iter();
        program.missing_functions = imported.filter(|name| !exported.contains(name)).collect();
    }
    program.loader = loader.map(|path| loaders::identify(&path));
    if !elf.rpath.is_empty() {
        let folders = elf.rpath.iter().chain(Some(&library_path).filter(|path| !path.is_empty()));
        environment.insert("LD_LIBRARY_PATH".into(), Vec::from_iter(folders.cloned()).join(":"));
    }
    if !program.bundled.is_empty() {
        let preloaded =
            variable(&environment, "LD_PRELOAD").into_iter().chain(program.bundled.clone());
        environment.insert("LD_PRELOAD".into(), Vec::from_iter(preloaded).join(":"));
    }
    (program.binary, program.missing) = (Some(elf.binary), closure.missing);
    Ok((program, environment))
}

/// The names of the loader that a program has among its strings. Rust and Go put no zero between
/// strings, so only the name itself is taken.
fn names_in(bytes: &[u8]) -> Vec<String> {
    let strings = strings_with(bytes, "libOpenCL.so");
    let paths =
        strings.iter().filter(|string| string.starts_with('/') && Path::new(string).is_file());
    let has_version = strings.iter().any(|string| string.contains("libOpenCL.so.1"));
    let has_none =
        strings.iter().any(|string| string.replace("libOpenCL.so.1", "").contains("libOpenCL.so"));
    let names = [(has_version, "libOpenCL.so.1"), (has_none, "libOpenCL.so")];
    names
        .iter()
        .filter(|(found, _)| *found)
        .map(|(_, name)| (*name).to_owned())
        .chain(paths.cloned())
        .collect()
}
