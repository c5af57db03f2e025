//! Who supplies each symbol that a binary imports?

use std::collections::HashMap;
use std::sync::LazyLock;

use clforge_targets::{Arch, android};

use super::{Subject, error_if, list, platform};
use crate::binary::{Binary, Import, Kind, Libc, Mark, file_name};
use crate::support::finding::{Finding, Severity};

/// The first API level that has a symbol, and the first that has it under its present version.
type Levels = HashMap<&'static str, (u32, u32)>;

/// Bionic's symbols, for the machines that the table covers.
fn bionic(arch: Arch) -> Option<&'static Levels> {
    type Table = LazyLock<Levels>;
    fn levels(arch: Arch) -> Levels {
        let mut levels = HashMap::new();
        for symbol in android::symbols(arch) {
            let mut later = symbol.since..=*android::API_LEVELS.end();
            let versioned = later.find(|level| symbol.version_at(*level).is_some());
            let own = (symbol.since, versioned.unwrap_or(symbol.since));
            // A few symbols moved between libraries, and so have two rows.
            let first = levels.entry(symbol.name).or_insert(own);
            *first = own.min(*first);
        }
        levels
    }
    static ARM: Table = LazyLock::new(|| levels(Arch::Arm));
    static ARM64: Table = LazyLock::new(|| levels(Arch::Arm64));
    static X86_64: Table = LazyLock::new(|| levels(Arch::X86_64));
    match arch {
        Arch::Arm => Some(&ARM),
        Arch::Arm64 => Some(&ARM64),
        Arch::X86_64 => Some(&X86_64),
        Arch::Other => None,
    }
}

/// The imports that it cannot do without, and that no shipped library has.
fn open<'a>(subject: &'a Subject) -> impl Iterator<Item = &'a Import> {
    let is_shipped = |import: &Import| {
        subject.loaded.libraries.iter().any(|it| it.exports.contains(&import.name))
    };
    // The final link takes these from the NDK's own start files and runtime.
    let linked_later = |import: &Import| {
        subject.binary.kind == Kind::Objects
            && ["_Unwind_", "__aeabi_", "__gnu_", "pthread_atfork"]
                .iter()
                .any(|prefix| import.name.starts_with(prefix))
    };
    let imports = subject.binary.imports.iter();
    imports.filter(move |import| !import.weak && !is_shipped(import) && !linked_later(import))
}

/// What it takes from Android, each with an API level before which Android lacks it.
pub fn from_android<'a>(subject: &'a Subject) -> impl Iterator<Item = (&'a Import, u32)> {
    let is_systems = |import: &&Import| {
        subject.is_for(Libc::Android)
            && import.library.as_deref().is_none_or(|it| platform::supplies(subject.system, it))
    };
    open(subject).filter(is_systems).filter_map(|import| {
        let known = bionic(subject.binary.arch).and_then(|table| table.get(&*import.name));
        let is_moved = import
            .version
            .as_deref()
            .is_some_and(|it| it.starts_with("LIBC_") && it != "LIBC_PRIVATE");
        let known = known.map(|levels| if is_moved { levels.1 } else { levels.0 });
        let by_family =
            || platform::family_since(&import.name).filter(|_| is_unlisted(subject, import));
        Some((import, known.or_else(by_family)?))
    })
}

/// Whether it is named like OpenCL's functions, and that library is left to the machine.
fn is_opencls(subject: &Subject, import: &Import) -> bool {
    import.name.strip_prefix("cl").is_some_and(|rest| rest.starts_with(char::is_uppercase))
        && subject.loaded.absent.iter().any(|name| platform::is_opencl(name))
}

/// Whether it is named like the symbols of a loaded library of the system that has no list here.
fn is_unlisted(subject: &Subject, import: &Import) -> bool {
    subject.loaded.systems.iter().any(|library| platform::may_export(library, &import.name))
}

/// The imports that the library `absent`, which was not found, could supply.
pub fn left_to<'a>(subject: &'a Subject, absent: &str) -> impl Iterator<Item = &'a str> {
    open(subject).map(|import| (&*import.name, &import.library)).filter_map(
        move |(name, library)| {
            let is_bionics = subject.is_for(Libc::Android)
                && bionic(subject.binary.arch).is_some_and(|table| table.contains_key(name));
            let is_systems =
                library.as_deref().is_some_and(|it| platform::supplies(subject.system, it));
            let is_anothers = subject.is_for(Libc::Windows) && library.as_deref() != Some(absent);
            (!is_bionics && !is_systems && !is_anothers).then_some(name)
        },
    )
}

pub fn check(subject: &Subject) -> Vec<Finding> {
    match subject.system {
        _ if subject.binary.kind == Kind::Objects => Vec::new(),
        Some(Libc::Android) => android(subject),
        Some(Libc::Apple | Libc::Windows) => Vec::from_iter(by_library(subject)),
        _ => Vec::from_iter(linux(subject)),
    }
}

fn unresolved(subject: &Subject, severity: Severity, evidence: String) -> Finding {
    let predicate = "imports what none of its libraries has";
    subject.finding("unresolved-import", severity, predicate).evidence(evidence)
}

fn android(subject: &Subject) -> Vec<Finding> {
    let (binary, loaded) = (subject.binary, &subject.loaded);
    let table = bionic(binary.arch);
    let (mut missing, mut private, mut unchecked) = (Vec::new(), Vec::new(), Vec::new());
    for import in open(subject) {
        let name = &*import.name;
        let is_systems =
            import.library.as_deref().is_some_and(|it| platform::supplies(subject.system, it));
        // The rules on OpenCL, on API levels and on absent libraries speak of these.
        if table.is_some_and(|table| table.contains_key(name))
            || is_opencls(subject, import)
            || !is_systems && loaded.lacks_a_library()
        {
            continue;
        }
        let version = import.version.as_deref().unwrap_or_default();
        let is_kept = binary.arch == Arch::Arm
            && ["__aeabi_", "__gnu_"].iter().any(|it| name.starts_with(it));
        if is_unlisted(subject, import) || table.is_none() && !name.starts_with("_Z") {
            unchecked.push(name);
        } else if is_kept || is_systems && !version.is_empty() {
            // The libc that it was linked against had it, though the NDK does not promise it.
            private.push(name);
        } else {
            missing.push(name);
        }
    }
    let is_cxx =
        missing.iter().any(|name| ["_Z", "__cxa_", "__gxx_"].iter().any(|it| name.starts_with(it)));
    let severity = error_if(!missing.is_empty());
    missing.extend(private);
    let mut findings = Vec::new();
    if !missing.is_empty() {
        let evidence = format!("not among Android's public symbols: {}", list(missing));
        findings.push(unresolved(subject, severity, evidence).fix(match is_cxx {
            true => "Link the C++ runtime: -lc++_shared, or -lc++_static -lc++abi.",
            false => "Link with -Wl,--no-undefined, and add the library that defines them.",
        }));
    }
    if !unchecked.is_empty() {
        let predicate = "has imports whose presence and API level were not checked";
        findings.push(
            (subject.finding("partly-checked", Severity::Info, predicate))
                .evidence(format!("clforge has no list that would hold {}", list(unchecked)))
                .fix("Link with the NDK for your oldest API level, and with -Wl,--no-undefined."),
        );
    }
    findings
}

const OTHER_BUILD: &str = "Ship the build of each library that it was linked against.";

/// dyld and Windows look for a symbol only in the library that the linker recorded.
fn by_library(subject: &Subject) -> Option<Finding> {
    let lacks = |import: &&Import| {
        let own = subject.dependencies.iter().find(|it| Some(it.name) == import.library.as_deref());
        own.and_then(|it| it.found.as_ref()).is_some_and(|library| {
            library.machine == subject.binary.machine
                && !library.marks.contains_key(&Mark::Reexports)
                && !library.exports.contains(&import.name)
        })
    };
    let imports = subject.binary.imports.iter().filter(|import| !import.weak).filter(lacks);
    let missing: Vec<_> = imports.map(|import| &import.name).collect();
    (!missing.is_empty()).then(|| {
        let evidence = format!("not in the shipped libraries: {}", list(missing));
        unresolved(subject, Severity::Error, evidence).fix(OTHER_BUILD)
    })
}

fn linux(subject: &Subject) -> Option<Finding> {
    let (binary, loaded) = (subject.binary, &subject.loaded);
    let is_undefined = |(version, name): &&(String, String)| {
        let own = subject.dependencies.iter().find(|it| it.name == name);
        own.and_then(|it| it.found.as_ref()).is_some_and(|library| {
            !library.defined_versions.is_empty() && !library.defined_versions.contains(version)
        })
    };
    let versions = binary.needed_versions.iter().filter(is_undefined);
    let mut missing: Vec<_> =
        versions.map(|(version, name)| format!("{version} of {name}")).collect();
    // A library may count on its program. All of glibc's and GCC's own symbols have versions.
    if binary.kind == Kind::Executable
        && binary.needed_versions.iter().any(|(version, _)| version.starts_with("GLIBC_"))
        && !loaded.libraries.is_empty()
        && !loaded.lacks_a_library()
    {
        let is_own = |import: &&Import| {
            import.library.as_deref().is_none_or(|it| !platform::supplies(subject.system, it))
                && !is_opencls(subject, import)
                && !is_unlisted(subject, import)
        };
        missing.extend(open(subject).filter(is_own).map(|import| import.name.clone()));
        for (library, path) in loaded.libraries.iter().zip(&loaded.paths) {
            let is_open = |import: &&Import| {
                let mut all = loaded.libraries.iter().chain([binary]);
                !import.weak
                    && !all.any(|it| it.exports.contains(&import.name))
                    && !may_be_gnus(subject, library, &import.name)
            };
            let imports = library.imports.iter().filter(is_own).filter(is_open);
            missing.extend(imports.map(|it| format!("{} for {}", it.name, file_name(path))));
        }
    }
    (!missing.is_empty()).then(|| {
        let evidence = format!("not in the shipped libraries: {}", list(missing));
        unresolved(subject, Severity::Error, evidence).fix(OTHER_BUILD)
    })
}

/// A library that was linked without -lm or the like imports `name` with no version, and its
/// program supplies it. Bionic's list stands in for glibc's.
fn may_be_gnus(subject: &Subject, library: &Binary, name: &str) -> bool {
    const CXX: &str = "libstdc++.so.6";
    let borrows_cxx = !library.needs(CXX) && subject.loaded.systems.iter().any(|it| it == CXX);
    let starts = ["__", "_Unwind_", "_ZGV", "pthread_", "shm_", "aio_", "mq_", "exp10", "dl"];
    bionic(Arch::Arm64).is_some_and(|table| table.contains_key(name))
        || starts.iter().any(|start| name.starts_with(start))
        || borrows_cxx && name.starts_with("_Z")
}
