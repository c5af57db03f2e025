//! Finds libraries where the dynamic linker would, to name a file or the need that is not met.
//! Whether a library loads is for the real linker to say, in a child.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::elf::Elf;
use super::{Root, read_bytes, real, text};
use crate::report::{Binary, Driver, Libc, Missing};

/// What ROCm's driver opens by itself once it runs, so that no `DT_NEEDED` names it.
const ROCM_COMPILERS: [&str; 3] = ["libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so.1"];
const ROCM_PARTS: [&str; 3] = ["libamdocl", "libhsa-runtime", "libamd_comgr"];

#[derive(Clone, Debug)]
pub struct Linker {
    pub process: Binary,
    library_path: Vec<PathBuf>,
    /// The names and files of `ld.so.cache`.
    cache: Vec<(String, PathBuf)>,
    defaults: Vec<PathBuf>,
}

/// A file and all that it brings in.
#[derive(Debug, Default)]
pub struct Closure {
    pub files: Vec<(String, PathBuf)>,
    pub missing: Vec<Missing>,
}

impl Linker {
    pub fn new(root: &Root, process: &Binary, library_path: &str) -> Self {
        let lib = if process.bits == 64 { "lib64" } else { "lib" };
        let multiarch = match process.arch.as_str() {
            "x86" => "i386-linux-gnu".to_owned(),
            "arm" => "arm-linux-gnueabihf".to_owned(),
            arch => format!("{arch}-linux-gnu"),
        };
        let defaults = if process.libc == Some(Libc::Bionic) {
            let system = ["system", "odm", "vendor", "system/vendor", "system_ext"];
            let modules = root.list("/apex").into_iter().map(|module| module.join(lib));
            let folders = system.iter().map(|folder| root.path(folder).join(lib)).chain(modules);
            folders.flat_map(|folder| [folder.join("egl"), folder.join("hw"), folder]).collect()
        } else {
            let below = [format!("lib/{multiarch}"), lib.to_owned(), "lib".to_owned()];
            below.iter().flat_map(|path| [root.path(path), root.path("/usr").join(path)]).collect()
        };
        let cache = read_bytes(&root.path("/etc/ld.so.cache"), 64 << 20).unwrap_or_default();
        let folders = library_path.split([':', ';']).filter(|folder| !folder.is_empty());
        Self {
            process: process.clone(),
            library_path: folders.map(PathBuf::from).collect(),
            cache: parse_cache(&cache).unwrap_or_default(),
            defaults,
        }
    }

    /// Every file that `name` could mean, in the order of search, whatever its kind.
    fn candidates(&self, name: &str, rpath: &[String], runpath: &[String]) -> Vec<PathBuf> {
        if name.contains('/') {
            return Some(PathBuf::from(name)).filter(|path| path.exists()).into_iter().collect();
        }
        let early = rpath.iter().map(Path::new).chain(self.library_path.iter().map(AsRef::as_ref));
        let early = early.chain(runpath.iter().map(Path::new)).map(|folder| folder.join(name));
        let cached = self.cache.iter().filter(|(key, _)| key == name).map(|(_, path)| path.clone());
        let late = self.defaults.iter().map(|folder| folder.join(name));
        early.chain(cached).chain(late).filter(|path| path.is_file()).collect()
    }

    /// Every library of this name that the process could load. The first is the one that it gets.
    pub fn find_all(&self, name: &str, rpath: &[String], runpath: &[String]) -> Vec<PathBuf> {
        let suits = |path: &PathBuf| Elf::read(path).is_some_and(|elf| elf.suits(&self.process));
        self.candidates(name, rpath, runpath).into_iter().filter(suits).collect()
    }

    pub fn find(&self, name: &str) -> Option<PathBuf> {
        self.find_all(name, &[], &[]).into_iter().next()
    }

    pub fn closure(&self, path: &Path) -> Closure {
        let mut closure = Closure::default();
        let mut seen = BTreeSet::new();
        let mut queue = std::collections::VecDeque::from([(path.to_owned(), Vec::new())]);
        while let Some((path, inherited)) = queue.pop_front() {
            let Some(elf) = Elf::read(&path) else { continue };
            let rpath = [elf.rpath, inherited].concat();
            let in_force = if elf.runpath.is_empty() { &rpath[..] } else { &[] };
            for name in elf.needed.into_iter().filter(|name| seen.insert(name.clone())) {
                match self.find_all(&name, in_force, &elf.runpath).into_iter().next() {
                    Some(found) => {
                        queue.push_back((found.clone(), rpath.clone()));
                        closure.files.push((name, found));
                    }
                    None => closure.missing.push(Missing { name, needed_by: text(&path) }),
                }
            }
        }
        closure
    }

    /// The driver that is opened as `library`, with all that files can tell about it.
    pub fn driver(&self, library: &str) -> Driver {
        let path = self.find(library).or_else(|| self.candidates(library, &[], &[]).pop());
        let mut driver = Driver { library: library.to_owned(), ..Driver::default() };
        let Some(path) = path else { return driver };
        driver.path = Some(text(&real(&path)));
        let Some(elf) = Elf::read(&path) else { return driver };
        if elf.suits(&self.process) {
            let mut closure = self.closure(&path);
            if library.contains(ROCM_PARTS[0]) {
                self.add_rocm_compiler(&path, &elf, &mut closure);
                let parts = closure.files.iter().filter(|(name, _)| is_rocm_part(name));
                let parts = std::iter::once(&path).chain(parts.map(|(_, file)| file));
                driver.parts = parts.map(|file| text(&real(file))).collect();
                driver.parts.dedup();
            }
            driver.missing = closure.missing;
        }
        driver.binary = Some(elf.binary);
        driver
    }

    fn add_rocm_compiler(&self, driver: &Path, elf: &Elf, closure: &mut Closure) {
        if closure.files.iter().any(|(name, _)| name.starts_with(ROCM_PARTS[2])) {
            return;
        }
        // The number differs between releases, and the driver's own strings give it.
        let bytes = read_bytes(driver, 64 << 20).unwrap_or_default();
        let named = super::strings_with(&bytes, "libamd_comgr.so");
        let named: Vec<&str> =
            named.iter().map(String::as_str).filter(|name| is_rocm_part(name)).collect();
        let names = if named.is_empty() { &ROCM_COMPILERS[..] } else { &named };
        let find = |name: &&str| {
            let found = self.find_all(name, &elf.rpath, &elf.runpath).into_iter().next()?;
            Some(((*name).to_owned(), found))
        };
        if let Some((name, compiler)) = names.iter().find_map(find) {
            let lacking = self.closure(&compiler).missing;
            let is_new = |new: &Missing| closure.missing.iter().all(|old| old.name != new.name);
            closure.missing.extend(Vec::from_iter(lacking.into_iter().filter(is_new)));
            closure.files.push((name, compiler));
        } else if let Some(name) = named.first() {
            closure.missing.push(Missing { name: (*name).to_owned(), needed_by: text(driver) });
        }
    }
}

fn is_rocm_part(name: &str) -> bool {
    ROCM_PARTS.iter().any(|part| name.starts_with(part))
}

/// glibc's cache: a header of 48 bytes, then entries of 24 whose second and third words are the
/// offsets of a name and of a path. An older table may come before it.
fn parse_cache(bytes: &[u8]) -> Option<Vec<(String, PathBuf)>> {
    const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
    let bytes = &bytes[bytes.windows(MAGIC.len()).position(|window| window == MAGIC)?..];
    let word = |at: usize| Some(u32::from_ne_bytes(*bytes.get(at..)?.first_chunk()?) as usize);
    let string = |at: usize| {
        let string = std::ffi::CStr::from_bytes_until_nul(bytes.get(word(at)?..)?).ok()?;
        Some(string.to_string_lossy().into_owned())
    };
    let entry = |index: usize| Some((string(52 + index * 24)?, string(56 + index * 24)?.into()));
    (0..word(MAGIC.len())?).map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_gives_its_names_and_paths_and_a_cut_one_gives_nothing() {
        let mut cache = b"older table glibc-ld.so.cache1.1".to_vec();
        let words = [1_u32, 0, 0, 0, 0, 0, 0, 0x303, 77, 72, 0, 0, 0];
        cache.extend(words.iter().flat_map(|word| word.to_ne_bytes()));
        cache.extend(b"/opt/libx.so.1\0");
        assert_eq!(parse_cache(&cache), Some(vec![("libx.so.1".into(), "/opt/libx.so.1".into())]));
        assert!((0..cache.len()).all(|end| parse_cache(&cache[..end]).is_none()));
    }
}
