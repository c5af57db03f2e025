//! The table of bionic's public symbols.

use crate::Arch;

pub(super) const TABLE: &str = include_str!("../../data/android-symbols.tsv");

/// A public symbol of `libc`, `libm`, `libdl` or `liblog`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Without `.so`.
    pub library: &'static str,
    pub name: &'static str,
    pub is_data: bool,
    /// The first API level that has it.
    pub since: u32,
    version: Option<&'static str>,
    versioned_from: u32,
}

impl Symbol {
    /// The version to ask for in a file that must load at `api_level`. Some symbols were moved to
    /// a new version after they appeared, and older systems would not find them under it.
    pub fn version_at(&self, api_level: u32) -> Option<&'static str> {
        self.version.filter(|_| api_level >= self.versioned_from)
    }
}

/// Every symbol that `arch` has at some API level.
pub fn symbols(arch: Arch) -> impl Iterator<Item = Symbol> {
    TABLE.lines().filter(|line| !line.starts_with('#')).skip(1).filter_map(move |line| {
        let mut cells = line.split('\t');
        let [library, name, kind, version, versioned_from, arm, arm64, x86_64] =
            std::array::from_fn(|_| cells.next().expect("a test reads each row"));
        let since = match arch {
            Arch::Arm => arm,
            Arch::Arm64 => arm64,
            Arch::X86_64 => x86_64,
            Arch::Other => return None,
        };
        Some(Symbol {
            library,
            name,
            is_data: kind == "data",
            since: since.parse().ok()?,
            version: (version != "-").then_some(version),
            versioned_from: versioned_from.parse().expect("a test reads each row"),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::android::API_LEVELS;

    fn find(arch: Arch, name: &str) -> Option<Symbol> {
        symbols(arch).find(|symbol| symbol.name == name)
    }

    #[test]
    fn each_abi_has_its_own_symbols_and_levels() {
        assert_eq!(find(Arch::Arm64, "getrandom").unwrap().since, 28);
        assert_eq!(find(Arch::Arm64, "__aeabi_memcpy"), None);
        let moved = find(Arch::Arm, "__aeabi_memcpy").unwrap();
        assert_eq!((moved.version_at(21), moved.version_at(24)), (None, Some("LIBC_N")));
        for arch in [Arch::Arm, Arch::Arm64, Arch::X86_64] {
            assert!(symbols(arch).all(|symbol| API_LEVELS.contains(&symbol.since)));
        }
    }
}
