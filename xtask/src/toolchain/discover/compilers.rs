//! The C compilers and linkers that are installed.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use clforge_targets::{Compiler, Family, Target, Toolchain, Zig};

use super::{Fact, Host, Rust};
use crate::support::paths::Real;
use crate::support::{paths, process};

/// Debian and its kin add one of these to the names of LLVM's programs.
const LLVM_VERSIONS: std::ops::RangeInclusive<u32> = 13..=30;
const OLDEST_LLD: &str = "20";
/// conda-forge's zig for Windows. What it calls `zig` there is a batch file.
const CONDAS_ZIG: &str = "x86_64-w64-mingw32-zig.exe";

/// The host's tools, chosen as a build script would choose them.
pub fn native(is_wrapper: fn(&Path) -> bool) -> Toolchain {
    let triple = &Target::host().triple;
    let mut build = cc::Build::new();
    build.target(triple).host(triple).opt_level(0).debug(false).no_default_flags(true);
    build.cargo_metadata(false).cargo_warnings(false).cargo_debug(false);
    // The compiler is told apart by a trial file, which needs a folder.
    let scratch = tempfile::tempdir();
    if let Ok(scratch) = &scratch {
        build.out_dir(scratch.path());
    }
    let words = |command: Command| -> Vec<String> {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        words.map(|word| word.display().to_string()).collect()
    };
    // Without `CFLAGS` and the cc crate's own flags: each caller adds those that it wants.
    let compiler = |build: &cc::Build| {
        let tool = build.try_get_compiler().ok()?;
        let mut words = words(tool.to_command());
        words.truncate(words.len() - tool.args().len());
        Some(words)
    };
    // After `clforge env`, CC names the compiler of another target.
    let or = |found: Option<Vec<String>>, usual: &str| {
        let own = found.filter(|words| !words.iter().any(|word| is_wrapper(word.as_ref())));
        own.unwrap_or_else(|| vec![usual.to_owned()])
    };
    Toolchain::Host {
        cc: or(compiler(&build), "cc"),
        ar: or(build.try_get_archiver().ok().map(words), "ar"),
        cxx: or(compiler(build.cpp(true)), "c++"),
    }
}

/// A clang with an archiver. `any_archiver` accepts one that may know only the host's format.
pub fn clang(host: &Host, any_archiver: bool) -> Fact<Compiler> {
    let mut fact = Fact::new("clang");
    let Some(program) = llvm_program(host, "clang") else { return fact };
    let beside = program.real().ok().map(|it| it.with_file_name(host.executable("llvm-ar")));
    let ar = (beside.filter(|ar| ar.is_file()))
        .or_else(|| llvm_program(host, "llvm-ar"))
        .or_else(|| host.program("ar").filter(|_| any_archiver));
    let Some(ar) = ar else {
        fact.reject(program.display(), "there is no llvm-ar to go with it");
        return fact;
    };
    fact.found(Compiler::Clang { program, ar }, "PATH")
}

pub fn zig(host: &Host) -> Fact<Zig> {
    let mut fact = Fact::new("zig");
    let Some(program) = host.program(CONDAS_ZIG).or_else(|| host.program("zig")) else {
        return fact;
    };
    // zig finds the folder in the same way. Asking it would cost a start of LLVM.
    let real = program.real().unwrap_or_default();
    let near = real.ancestors().skip(1).take(2).flat_map(|it| [it.join("lib/zig"), it.join("lib")]);
    let named = host.path("ZIG_LIB_DIR").map(|folder| paths::without_parents(&folder));
    let mut candidates = named.into_iter().chain(near);
    let Some(library) = candidates.find(|folder| folder.join("libc/include").is_dir()) else {
        fact.reject(program.display(), "its lib folder is not beside it, nor in ZIG_LIB_DIR");
        return fact;
    };
    if !library.join("libcxx/libc").is_dir() {
        fact.reject(program.display(), "it is older than 0.15");
        return fact;
    }
    fact.found(Zig { program, library }, "PATH")
}

/// The program in the `bin` folder of conda-forge's package.
pub fn condas_zig(host: &Host, bin: &Path) -> PathBuf {
    let plain = bin.join(host.executable("zig"));
    if host.os == Family::Windows && !plain.is_file() { bin.join(CONDAS_ZIG) } else { plain }
}

/// The folder that holds `ld.lld` and `ld64.lld`.
pub fn lld(host: &Host, rust: Option<&Rust>) -> Fact {
    let mut fact = Fact::new("lld");
    if let Some(own) = rust.map(|rust| rust.tools_folder().join("gcc-ld")) {
        if own.join(host.executable("ld.lld")).is_file() {
            return fact.found(own, "the Rust toolchain");
        }
        fact.reject(own.display(), "this Rust was built without lld");
    }
    let is_recent = |folder: &Path| {
        let mut command = Command::new(folder.join("ld.lld"));
        let said = process::read(command.arg("--version"), Duration::from_secs(60));
        said.is_ok_and(|it| it.split_once("LLD ").is_some_and(|it| it.1 >= OLDEST_LLD))
    };
    // The numbered name is a link into a folder that has the plain ones.
    let real = llvm_program(host, "ld.lld").and_then(|program| program.real().ok());
    match real.as_deref().and_then(Path::parent) {
        Some(folder) if is_recent(folder) => fact.found(folder.to_owned(), "PATH"),
        Some(folder) => {
            fact.reject(folder.display(), "it cannot read the -flto objects of zig's clang");
            fact
        }
        None => fact,
    }
}

pub fn llvm_program(host: &Host, name: &str) -> Option<PathBuf> {
    let numbered = || LLVM_VERSIONS.rev().find_map(|it| host.program(&format!("{name}-{it}")));
    host.program(name).or_else(numbered)
}

#[cfg(all(test, unix))]
mod tests {
    use clforge_testkit::{fake_program, write};

    use super::*;

    #[test]
    fn the_newest_numbered_clang_serves_once_it_has_an_archiver() {
        let bin = tempfile::tempdir().unwrap();
        let install = |name: &str| fake_program(bin.path().join(name), "");
        let host = Host::with(Family::Linux, &[("PATH", bin.path())]);
        let [_, program, ar] = ["clang-14", "clang-19", "ar"].map(install);
        assert!(clang(&host, false).rejected[0].reason.contains("llvm-ar"));
        assert_eq!(
            clang(&host, true).value,
            Some(Compiler::Clang { program: program.clone(), ar })
        );
        let ar = install("llvm-ar-19");
        assert_eq!(clang(&host, false).value, Some(Compiler::Clang { program, ar }));
    }

    #[test]
    fn conda_forge_names_zig_after_its_system_on_windows() {
        let name = |os| condas_zig(&Host::with(os, &[]), Path::new("bin"));
        assert!(
            name(Family::Windows).ends_with(CONDAS_ZIG) && name(Family::Macos).ends_with("zig")
        );
    }

    #[test]
    fn zig_is_found_as_its_makers_and_as_packagers_lay_it_out() {
        for (program, library) in [
            ("zig", "lib"),
            ("bin/zig", "lib/zig"),
            (&format!("Library/bin/{CONDAS_ZIG}"), "Library/lib/zig"),
        ] {
            let scratch = tempfile::tempdir().unwrap();
            let root = scratch.path().canonicalize().unwrap();
            let program = fake_program(root.join(program), "");
            let host = Host::with(Family::Linux, &[("PATH", program.parent().unwrap())]);
            assert_eq!(zig(&host).rejected.len(), 1);
            write(root.join(library).join("libc/include/any"), "");
            assert!(zig(&host).rejected[0].reason.contains("older"));
            write(root.join(library).join("libcxx/libc/any"), "");
            assert_eq!(zig(&host).value, Some(Zig { program, library: root.join(library) }));
        }
    }
}
