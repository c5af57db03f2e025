//! The drivers that are registered with the loaders, and those that ought to be.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::linker::Linker;
use super::{Root, file_name, list, read_bytes, text};
use crate::report::{Driver, Entry, Flaw, Vendors};

/// GPU drivers that are often installed without their `.icd` file, and where they are kept.
const GPU_DRIVERS: [&str; 3] = ["libnvidia-opencl.so.1", "libamdocl64.so", "libigdrcl.so"];
const DRIVER_FOLDERS: [&str; 6] = [
    "/usr/local/nvidia/lib64",
    "/usr/lib/x86_64-linux-gnu/intel-opencl",
    "/usr/lib64/intel-opencl",
    "/usr/lib/intel-opencl",
    "/usr/local/lib",
    "/opt/amdgpu-pro/lib/x86_64-linux-gnu",
];
const ROCM_FOLDERS: [&str; 5] =
    ["lib", "opencl/lib", "opencl/lib/x86_64", "core/lib", "core/lib/opencl"];
const LONGEST_ENTRY: u64 = 8192;

/// The entries in force. `usual` is the folder that the loader reads unless it is told otherwise.
pub fn survey(
    root: &Root,
    usual: &Path,
    environment: &BTreeMap<String, String>,
    linker: &Linker,
) -> (Vendors, Vec<Driver>) {
    let set = |name: &str| environment.get_key_value(name).filter(|(_, value)| !value.is_empty());
    let chosen = set("OCL_ICD_VENDORS").or_else(|| set("OPENCL_VENDOR_PATH"));
    let path = match chosen {
        // ocl-icd looks for a bare file name in the vendors folder first.
        Some((_, name)) if !name.contains('/') && usual.join(name).is_file() => usual.join(name),
        Some((_, value)) => {
            let absolute = std::path::absolute(value).ok().filter(|path| path.exists());
            absolute.unwrap_or_else(|| value.into())
        }
        None => usual.to_owned(),
    };
    let from_variable = |name: &str, library: &str| {
        (Entry { source: name.to_owned(), flaws: Vec::new() }, Some(library.to_owned()))
    };
    let mut entries: Vec<_> = match chosen {
        _ if path.is_dir() => files(&path).iter().map(|file| read(file)).collect(),
        _ if path.is_file() && is_icd(&path) => vec![read(&path)],
        Some((name, library)) if name == "OCL_ICD_VENDORS" && linker.find(library).is_some() => {
            vec![from_variable(name, library)]
        }
        _ => Vec::new(),
    };
    let exists = path.exists() || !entries.is_empty();
    if let Some((name, libraries)) = set("OCL_ICD_FILENAMES") {
        let libraries = libraries.split(':').filter(|library| !library.is_empty());
        entries.extend(libraries.map(|library| from_variable(name, library)));
    }
    let resolve = |library: &String| super::real(&linker.find(library).unwrap_or(library.into()));
    let in_force: Vec<_> = entries.iter().filter_map(|(_, it)| it.as_ref().map(resolve)).collect();
    let mut hidden =
        if super::real(&path) == super::real(usual) { Vec::new() } else { files(usual) };
    hidden.retain(|file| read(file).1.is_some_and(|it| !in_force.contains(&resolve(&it))));
    let mut vendors = Vendors {
        path: text(&path),
        variable: chosen.map(|(name, _)| name.clone()),
        exists,
        hidden: hidden.iter().map(|file| text(file)).collect(),
        blank: Vec::new(),
    };
    let mut drivers: Vec<Driver> = Vec::new();
    for (entry, library) in entries {
        let Some(library) = library else {
            vendors.blank.push(entry);
            continue;
        };
        let mut driver = linker.driver(&library);
        let same = |known: &&mut Driver| {
            known.library == library || (known.path.is_some() && known.path == driver.path)
        };
        if let Some(known) = drivers.iter_mut().find(same) {
            known.entries.push(entry);
            continue;
        }
        if driver.path.is_none() {
            let name = file_name(Path::new(&library));
            let found = linker.find(&name).into_iter().chain(installed(root, &name));
            driver.elsewhere = found.map(|file| text(&file)).collect();
        }
        driver.entries.push(entry);
        drivers.push(driver);
    }
    let hidden_libraries = hidden.iter().filter_map(|file| read(file).1);
    let named: Vec<_> =
        drivers.iter().map(|driver| driver.library.clone()).chain(hidden_libraries).collect();
    drivers.extend(unregistered(root, &named, linker));
    (vendors, drivers)
}

fn unregistered(root: &Root, named: &[String], linker: &Linker) -> Vec<Driver> {
    let is_named = |name: &str| {
        let stem = name.split(".so").next().unwrap_or(name);
        named.iter().any(|library| library.contains(stem))
    };
    let find = |name: &str| match linker.find(name) {
        Some(_) if root.is_real() => Some(name.to_owned()),
        found => found.or_else(|| installed(root, name).into_iter().next()).map(|file| text(&file)),
    };
    let libraries = GPU_DRIVERS.into_iter().filter(|name| !is_named(name)).filter_map(find);
    libraries.map(|library| linker.driver(&library)).collect()
}

/// Where vendors install a library of this name.
fn installed(root: &Root, name: &str) -> Vec<PathBuf> {
    let trees = root.list("/opt").into_iter().filter(|tree| file_name(tree).starts_with("rocm"));
    let rocm = trees.flat_map(|tree| ROCM_FOLDERS.map(|folder| tree.join(folder)));
    let folders = rocm.chain(DRIVER_FOLDERS.map(|folder| root.path(folder)));
    folders.map(|folder| folder.join(name)).filter(|file| file.is_file()).collect()
}

fn is_icd(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("icd"))
}

fn files(folder: &Path) -> Vec<PathBuf> {
    list(folder).into_iter().filter(|file| is_icd(file)).collect()
}

fn read(file: &Path) -> (Entry, Option<String>) {
    let (mut flaws, library) = match read_bytes(file, LONGEST_ENTRY) {
        Some(bytes) => parse(&bytes),
        None => (vec![Flaw::Unreadable], None),
    };
    flaws.extend((!file_name(file).ends_with(".icd")).then_some(Flaw::Extension));
    (Entry { source: text(file), flaws }, library)
}

/// What is wrong with an entry's bytes, and the library that its author meant.
fn parse(bytes: &[u8]) -> (Vec<Flaw>, Option<String>) {
    let marks: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];
    let marked = marks.iter().find_map(|mark| bytes.strip_prefix(*mark));
    // Paths are ASCII nearly always, and then UTF-16 is ASCII with zeros between.
    let unmarked = marked.map(|rest| rest.iter().copied().filter(|byte| *byte != 0).collect());
    let text = String::from_utf8_lossy(&unmarked.unwrap_or_else(|| bytes.to_vec())).into_owned();
    if text.contains('\0') || bytes.len() as u64 == LONGEST_ENTRY {
        return (vec![Flaw::NotText], None);
    }
    let is_name = |line: &&str| !line.is_empty() && !line.starts_with('#');
    let Some(library) = text.split(['\n', '\r']).map(str::trim).find(is_name) else {
        return (vec![Flaw::Empty], None);
    };
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    let flaws = [
        (marked.is_some(), Flaw::ByteOrderMark),
        (first.contains('\r'), Flaw::CarriageReturn),
        (first.split('\r').next() != Some(library), Flaw::Whitespace),
        (!rest.is_empty(), Flaw::ExtraLines),
    ];
    let flaws = flaws.into_iter().filter_map(|(found, flaw)| found.then_some(flaw)).collect();
    (flaws, Some(library.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flaw_is_named_and_the_library_is_still_known() {
        for (bytes, flaws) in [
            (&b"liba.so\n"[..], &[][..]),
            (b"liba.so", &[]),
            (b"liba.so\r\n", &[Flaw::CarriageReturn]),
            (b"liba.so \n", &[Flaw::Whitespace]),
            (b"\xef\xbb\xbfliba.so\n", &[Flaw::ByteOrderMark]),
            (b"\xff\xfel\0i\0b\0a\0.\0s\0o\0\n\0", &[Flaw::ByteOrderMark]),
            (b"liba.so\n\n", &[Flaw::ExtraLines]),
            (b"# mine\nliba.so\n", &[Flaw::Whitespace, Flaw::ExtraLines]),
        ] {
            assert_eq!(parse(bytes), (flaws.to_vec(), Some("liba.so".to_owned())), "{bytes:?}");
        }
        assert_eq!(parse(b" \r\n"), (vec![Flaw::Empty], None));
        assert_eq!(parse(b"\x7fELF\x02\0\0"), (vec![Flaw::NotText], None));
    }
}
