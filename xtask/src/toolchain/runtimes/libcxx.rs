//! libc++ and libc++abi, from the source that zig carries.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clforge_targets::{Family, cxx};

use super::workshop::Workshop;

const FOLDERS: [&str; 4] =
    ["libcxx/src", "libcxx/src/filesystem", "libcxx/src/ryu", "libcxxabi/src"];
/// For builds without exceptions, and second copies of what libc++ or the compiler's routines have.
const LEFT_OUT: [&str; 3] = ["cxa_noexception.cpp", "stdlib_new_delete.cpp", "int128_builtins.cpp"];
const HEADERS: [&str; 3] = ["libcxx/src", "libcxx/libc", "libunwind/include"];
const FLAGS: &str = "-std=c++23 -fvisibility-inlines-hidden -funwind-tables -DLIBC_NAMESPACE=__llvm_libc \
    -D_LIBCPP_BUILDING_LIBRARY -D_LIBCXXABI_BUILDING_LIBRARY -DLIBCXX_BUILDING_LIBCXXABI \
    -D_LIBCPP_REMOVE_TRANSITIVE_INCLUDES -U_LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS";
/// With a version of its own, nothing of it is bound to a driver that wants gcc's library.
const VERSIONS: &str = "CLFORGE_LIBCXX_1 { global: *; };";

pub fn build(workshop: &Workshop, sources: &Path) -> Result<()> {
    let family = workshop.plan.target.family;
    let mut flags = workshop.plan.cxx_header_flags(sources);
    flags.extend(FLAGS.split_whitespace().map(str::to_owned));
    flags.extend(HEADERS.map(|it| format!("-I{}", sources.join(it).display())));
    flags.push(format!("-ffile-prefix-map={}=/zig", sources.display()));
    // A Mac has the library, so only the names in this one count.
    flags.push(if family == Family::Macos { "-fno-inline" } else { "-O2" }.to_owned());
    if family == Family::Windows {
        flags.push("-D_LIBCXXABI_DISABLE_VISIBILITY_ANNOTATIONS".to_owned());
    }
    let files: Vec<_> =
        files(sources, family)?.into_iter().map(|file| (file, &flags[..])).collect();
    let objects = workshop.compile(&files)?;

    fs::write(workshop.scratch.path().join("versions"), VERSIONS)?;
    let own = match family {
        Family::Android => "-shared -lm",
        Family::Macos => {
            "-dynamiclib -install_name /usr/lib/libc++.1.dylib -compatibility_version 1"
        }
        Family::Linux => "-shared -s -lunwind -Wl,--version-script=versions",
        Family::Windows => return workshop.archive(&objects, cxx::STATIC),
    };
    workshop.link(&objects, own, cxx::shared_name(family))?;
    if family == Family::Macos {
        return Ok(());
    }
    for object in objects.iter().map(|it| workshop.scratch.path().join(it)) {
        let mut bytes = fs::read(&object)?;
        cxx::hide(&mut bytes).context("the compiler wrote no ELF object")?;
        fs::write(object, bytes)?;
    }
    workshop.archive(&objects, cxx::STATIC)
}

fn files(sources: &Path, family: Family) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    let own = (family == Family::Windows).then_some("libcxx/src/support/win32");
    for folder in FOLDERS.into_iter().chain(own).map(|it| sources.join(it)) {
        let children =
            fs::read_dir(&folder).with_context(|| format!("cannot read {}", folder.display()))?;
        files.extend(children.flatten().map(|it| it.path()));
    }
    files.retain(|file| cxx::is_source(file) && !LEFT_OUT.iter().any(|it| file.ends_with(it)));
    // There dyld, or MinGW's runtime, destroys thread-local objects.
    if matches!(family, Family::Macos | Family::Windows) {
        files.retain(|file| !file.ends_with("cxa_thread_atexit.cpp"));
    }
    files.sort();
    Ok(files)
}
