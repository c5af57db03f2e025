//! Rust's lld on a Mac, where it finds its LLVM only by a variable.
//!
//! The system takes that variable away from Apple's clang, so a script must set it after clang.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Supply;
use crate::support::{cache, process};

const LINKERS: [&str; 2] = ["ld.lld", "ld64.lld"];

/// A folder whose linkers start those of `folder`, with `libraries` in their search path.
pub fn with_libraries(supply: &mut Supply, folder: &Path, libraries: &Path) -> Result<PathBuf> {
    let entry = format!("lld/{}", cache::key(format!("{folder:?} {libraries:?}")));
    supply.generated("a launcher of Rust's lld", &entry, |own| write(own, folder, libraries))
}

fn write(own: &Path, folder: &Path, libraries: &Path) -> Result<()> {
    for name in LINKERS {
        let [real, libraries] =
            [&folder.join(name), libraries].map(|it| process::quote(&it.to_string_lossy()));
        let script =
            format!("#!/bin/sh\nDYLD_FALLBACK_LIBRARY_PATH={libraries} exec {real} \"$@\"\n");
        fs::write(own.join(name), script)?;
        #[cfg(unix)]
        fs::set_permissions(own.join(name), std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    }
    Ok(())
}

#[cfg(all(test, unix))]
mod tests {
    use std::process::Command;

    use clforge_testkit::{fake_program, run};

    use super::*;

    #[test]
    fn the_linker_gets_its_libraries_and_its_arguments() {
        let scratch = tempfile::tempdir().unwrap();
        let real = scratch.path().join("it's here");
        fake_program(real.join("ld.lld"), "echo \"$DYLD_FALLBACK_LIBRARY_PATH|$1\"");
        write(scratch.path(), &real, Path::new("/rust $a/lib")).unwrap();
        let ran = run(Command::new("sh").arg(scratch.path().join("ld.lld")).arg("a b.o"));
        assert_eq!(ran.stdout, "/rust $a/lib|a b.o\n");
    }
}
