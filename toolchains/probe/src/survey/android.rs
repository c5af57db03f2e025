//! Android: the vendor's libraries, which of them an app may open, Termux and proot.

use std::env;
use std::path::{Path, PathBuf};

use clforge_opencl::System;

use super::elf::{self, Elf};
use super::linker::Linker;
use super::{Root, field, file_name, list, read_bytes, real, text};
use crate::report::{Android, Driver, Guest, Libc, Termux};

const PARTITIONS: [&str; 4] = ["/vendor", "/system/vendor", "/odm", "/system"];

/// Whether this is a phone, even if a Linux distribution has been put on top.
pub fn is_beneath(root: &Root) -> bool {
    let signs = ["/system/build.prop", "/system/bin/linker64", "/system/bin/linker"];
    cfg!(target_os = "android") || signs.iter().any(|sign| root.has(sign))
}

pub fn termux_prefix() -> Option<String> {
    env::var("PREFIX").ok().filter(|prefix| prefix.contains("com.termux"))
}

pub fn survey(root: &Root, linker: &Linker) -> Android {
    let files = ["/system/build.prop", "/vendor/build.prop"].map(|file| root.read(file));
    let property = |name: &str| {
        let asked = root.ask("getprop", &[name]).filter(|value| !value.is_empty());
        asked.or_else(|| {
            files.iter().find_map(|file| Some(field(file.as_ref()?, name, '=')?.to_owned()))
        })
    };
    let abis = property("ro.product.cpu.abilist").unwrap_or_default();
    let public = root.read("/vendor/etc/public.libraries.txt");
    let public = public.or_else(|| root.read("/system/vendor/etc/public.libraries.txt"));
    let is_guest = linker.process.libc != Some(Libc::Bionic);
    Android {
        model: property("ro.product.model"),
        soc: property("ro.soc.model").or_else(|| property("ro.board.platform")),
        api_level: property("ro.build.version.sdk").and_then(|level| level.parse().ok()),
        abis: abis.split_terminator(',').map(str::to_owned).collect(),
        public_libraries: public.map(|list| public_libraries(&list, linker.process.bits)),
        termux: termux_prefix().filter(|_| !is_guest).map(|prefix| termux(root, prefix)),
        guest: is_guest.then(guest),
        app: None,
    }
}

/// A line is a name, which `32` or `64` may restrict to one width.
pub fn public_libraries(list: &str, bits: u8) -> Vec<String> {
    let for_this_width = |line: &str| {
        let mut words = line.split_whitespace();
        let name = words.next().filter(|name| !name.starts_with('#'))?;
        let other = if bits == 64 { "32" } else { "64" };
        words.all(|word| word != other).then(|| name.to_owned())
    };
    list.lines().filter_map(for_this_width).collect()
}

/// Every library of the phone's own that has one of OpenCL's names, once. Those of the other
/// width come only when there is none of this one.
pub fn drivers(root: &Root, linker: &Linker) -> Vec<Driver> {
    let widths = if linker.process.bits == 64 { ["lib64", "lib"] } else { ["lib", "lib64"] };
    let mut files = libraries(root, widths[0]);
    if files.is_empty() {
        files = libraries(root, widths[1]);
    }
    let mut drivers: Vec<Driver> = Vec::new();
    for file in files {
        // The linker's rules treat a name and a path differently, and programs use the name.
        let name = file_name(&file);
        let by_name = root.is_real()
            && termux_prefix().is_none()
            && linker.find(&name).is_some_and(|found| real(&found) == real(&file));
        let driver = linker.driver(&if by_name { name.clone() } else { text(&file) });
        match drivers.iter_mut().find(|known| known.path == driver.path) {
            Some(known) if known.names.contains(&name) => {}
            Some(known) => known.names.push(name),
            None => drivers.push(Driver { names: vec![name], ..driver }),
        }
    }
    drivers
}

fn libraries(root: &Root, lib: &str) -> Vec<PathBuf> {
    let folders = PARTITIONS.iter().map(|partition| root.path(partition).join(lib));
    let folders: Vec<_> = folders.flat_map(|folder| [folder.join("egl"), folder]).collect();
    // MediaTek keeps some in folders that are named for the chip.
    let chips = folders.iter().flat_map(|folder| list(folder));
    let chips: Vec<_> =
        chips.filter(|path| file_name(path).starts_with("mt") && path.is_dir()).collect();
    let names = System::Android64.candidates().into_iter().filter(|name| !name.contains('/'));
    let everywhere =
        |name: String| folders.iter().chain(&chips).map(move |folder| folder.join(&name));
    names.flat_map(everywhere).filter(|file| file.is_file()).collect()
}

fn termux(root: &Root, prefix: String) -> Termux {
    let originals = [libraries(root, "lib64"), libraries(root, "lib")].concat();
    // The package edits its copy's search path, so only the code can be compared.
    let code = |path: &Path| elf::code(&read_bytes(path, u64::MAX)?);
    let copy = Path::new(&prefix).join("opt/vendor/lib/libOpenCL.so");
    let is_stale = code(&copy).is_some_and(|copied| {
        let current: Vec<_> = originals.iter().filter_map(|original| code(original)).collect();
        !current.is_empty() && !current.contains(&copied)
    });
    Termux { stale_copy: is_stale.then(|| text(&copy)), prefix }
}

fn guest() -> Guest {
    let folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let mut compilers: Vec<_> = folders.iter().map(|folder| folder.join("cc")).collect();
    compilers.retain(|compiler| compiler.is_file());
    compilers.dedup_by_key(|compiler| real(compiler));
    let describe = |cc: &PathBuf| (text(cc), Elf::read(cc).and_then(|elf| elf.binary.libc));
    Guest { compilers: compilers.iter().map(describe).collect() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_public_list_is_read_for_one_width() {
        let list = "# vendor\r\nlibOpenCL.so 32\r\n\r\n libmali.so\nlibb.so 64 nopreload\n";
        assert_eq!(super::public_libraries(list, 64), ["libmali.so", "libb.so"]);
        assert_eq!(super::public_libraries(list, 32), ["libOpenCL.so", "libmali.so"]);
    }
}
