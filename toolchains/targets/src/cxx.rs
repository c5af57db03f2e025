//! LLVM's libc++, for the targets whose toolchain has no C++ library of its own.

use std::path::{Path, PathBuf};

use object::read::archive::ArchiveFile;
use object::{FileKind, Object, ObjectKind, ObjectSymbol};
use serde::{Deserialize, Serialize};

use crate::plan::{flag, words};
use crate::{Family, Plan, Route, Tool, stub};

pub const STATIC: &str = "libc++_static.a";
/// Asks that a link takes the shared library, if it takes a C++ library at all.
pub const SHARE: &str = "--clforge-share-c++";
/// How callers ask for a C++ library.
const NAMES: [&str; 6] =
    ["-lc++", "-lc++_shared", "-lc++_static", "-lc++abi", "-lstdc++", "-lsupc++"];
/// Parts of it that other compilers keep apart, and flags that choose among libraries.
const NEEDLESS: [&str; 6] = [
    "-lstdc++fs",
    "-lc++fs",
    "-static-libstdc++",
    "-nostdlib++",
    "-stdlib=libstdc++",
    "-stdlib=libc++",
];
const EXTENSIONS: [&str; 7] = ["cc", "cpp", "cxx", "c++", "C", "cppm", "mm"];
/// What libc++'s own build would write into `__config_site`, which zig's copy lacks.
const CONFIGURATION: &str = "ABI_VERSION=1 HAS_THREADS HAS_MONOTONIC_CLOCK HAS_TERMINAL \
    HAS_MUSL_LIBC=0 HAS_FILESYSTEM HAS_RANDOM_DEVICE HAS_LOCALIZATION HAS_UNICODE \
    HAS_WIDE_CHARACTERS HAS_TIME_ZONE_DATABASE=0 PSTL_BACKEND_SERIAL \
    HARDENING_MODE_DEFAULT=_LIBCPP_HARDENING_MODE_NONE \
    ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_HARDENING_DEPENDENT";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Library {
    /// zig's `lib` folder, which has the headers and the source.
    pub sources: PathBuf,
    /// Where it is, once a link has needed it.
    pub folder: PathBuf,
}

/// The file name of the shared library. For a Mac it only stands in for the system's.
pub fn shared_name(family: Family) -> &'static str {
    match family {
        Family::Android => "libc++_shared.so",
        Family::Macos => "libc++.1.dylib",
        // A driver may load the system's libc++.so.1, of another version.
        Family::Linux | Family::Windows => "libc++_clforge.so",
    }
}

pub fn is_source(file: &Path) -> bool {
    file.extension().is_some_and(|it| EXTENSIONS.iter().any(|one| it == *one))
}

/// Makes what an ELF `object` defines private to the file that it is linked into, where it cannot
/// be mistaken for the C++ library of a driver.
pub fn hide(object: &mut [u8]) -> Option<()> {
    stub::edit_definitions(object, |_| true, &[object::elf::STV_HIDDEN.0])
}

/// Whether `file` is code whose linking asks nothing of a C++ library.
pub fn is_plain(file: &[u8]) -> bool {
    if let Ok(archive) = ArchiveFile::parse(file) {
        return archive.members().all(|it| it.and_then(|it| it.data(file)).is_ok_and(is_plain));
    }
    // The standard's names are mangled with `St` or an abbreviation, and operators with two letters.
    let is_librarys = |name: &str| {
        let bare = name.trim_start_matches('_');
        let starts = ["Znw", "Zna", "Zdl", "Zda", "ZT", "cxa_", "gxx_", "dynamic_cast"];
        bare.starts_with('Z') && bare.contains('S') || starts.iter().any(|it| bare.starts_with(it))
    };
    FileKind::parse(file) == Ok(FileKind::CoffImport)
        || object::File::parse(file).is_ok_and(|file| {
            let mut imports = file.symbols().filter(|it| it.is_undefined());
            file.kind() == ObjectKind::Dynamic
                || !imports.any(|it| it.name().is_ok_and(is_librarys))
        })
}

impl Plan {
    /// What makes the headers in `sources` the C++ library's, and configures them.
    pub fn cxx_header_flags(&self, sources: &Path) -> Vec<String> {
        // zig puts its own system folders first, and these must come before the C library's.
        let include = if self.route == Route::Zig { "-I" } else { "-isystem" };
        let mut flags = vec!["-nostdinc++".to_owned()];
        flags.extend(
            ["libcxx/include", "libcxxabi/include"].map(|it| flag(include, &sources.join(it))),
        );
        // Types are told apart by name, as gcc's library does it: an exception is then caught in a
        // file that has its own copy of the type. Android's namespace is the NDK's.
        let own = match self.target.family {
            Family::Android => "ABI_NAMESPACE=__ndk1 TYPEINFO_COMPARISON_IMPLEMENTATION=2",
            Family::Macos => "ABI_NAMESPACE=__1 HAS_VENDOR_AVAILABILITY_ANNOTATIONS",
            // Each DLL has a copy of its own, and exports none of it.
            Family::Windows => "ABI_NAMESPACE=__1 DISABLE_VISIBILITY_ANNOTATIONS",
            Family::Linux => "ABI_NAMESPACE=__1 TYPEINFO_COMPARISON_IMPLEMENTATION=2",
        };
        let settings = CONFIGURATION.split_whitespace().chain(own.split(' '));
        flags.extend(settings.map(|it| format!("-D_LIBCPP_{it}")));
        flags
    }

    /// Whether a call that links needs the C++ library.
    pub fn links_cxx(&self, tool: Tool, given: &[String]) -> bool {
        let has = |wanted: &str| given.iter().any(|word| word == wanted);
        let declines = ["-nostdlib", "-nodefaultlibs", "-nostdlib++"].into_iter().any(has);
        given.iter().chain(&self.link_libraries).any(|it| NAMES.contains(&&**it))
            || tool == Tool::Cxx && !declines
    }

    /// Whether `word` is the plan's to replace by [`Self::cxx_flags`].
    pub(crate) fn is_cxx_flag(&self, word: &str) -> bool {
        word == SHARE
            || self.cxx_library.is_some() && (NAMES.contains(&word) || NEEDLESS.contains(&word))
    }

    /// What follows the caller's arguments.
    pub(crate) fn cxx_flags(&self, tool: Tool, given: &[String], links: bool) -> Vec<String> {
        let has = |wanted: &str| given.iter().chain(&self.link_libraries).any(|it| it == wanted);
        let is_static = has("-static-libstdc++") || has("-lc++_static") || has("-static");
        let is_shared = has("-lc++_shared") || has(SHARE) && !is_static;
        let links = links && self.links_cxx(tool, given);
        let Some(Library { sources, folder }) = &self.cxx_library else {
            // As the NDK's own CMake file has it.
            let is_ndks = links && self.route == Route::Ndk && tool == Tool::Cxx && !is_shared;
            return words(if is_ndks { "-static-libstdc++" } else { "" });
        };
        let is_cxx = |word: &String| {
            let language = word.trim_start_matches("-x");
            is_source(word.as_ref()) || language == "c++" || language == "c++-header"
        };
        let compiles = (tool == Tool::Cxx || given.iter().any(is_cxx)) && !has("-nostdinc++");
        let mut flags = if compiles { self.cxx_header_flags(sources) } else { Vec::new() };
        if links {
            let family = self.target.family;
            let is_shared = is_shared && family != Family::Windows || family == Family::Macos;
            let file = folder.join(if is_shared { shared_name(family) } else { STATIC });
            // The caller's arguments may end under a `-x c++`.
            flags.extend(["-x".to_owned(), "none".to_owned(), flag("", &file)]);
            // An app's libraries find each other, and Android 5 complains of a RUNPATH.
            let is_found = family == Family::Macos || family == Family::Android && has("-shared");
            if is_shared && !is_found {
                flags.extend(family.run_path());
            }
            flags.extend(words(match family {
                Family::Android => "-lm",
                Family::Macos => "",
                Family::Linux | Family::Windows => "-lunwind",
            }));
        }
        flags
    }
}
