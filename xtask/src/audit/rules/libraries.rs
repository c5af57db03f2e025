//! Will the loader find each library that it needs?

use std::collections::{BTreeSet, VecDeque};

use super::{Subject, error_if, imports, list, machine, platform};
use crate::audit::Expectations;
use crate::binary::{Binary, Format, Kind, Libc, file_name};
use crate::support::finding::{Finding, Severity};

/// Reads the file at a path that is absolute, or relative to the folder of the subject.
pub type Shipped<'a> = &'a dyn Fn(&str) -> Option<Vec<Binary>>;

/// A needed library that is not the system's own.
pub struct Dependency<'a> {
    pub name: &'a str,
    weak: bool,
    /// The shipped copy: its slice for the subject's machine, or else any.
    pub found: Option<Binary>,
    /// Whether the loader would look where that copy lies.
    reachable: bool,
}

/// All that the loader loads with a binary: its libraries, theirs, and so on.
#[derive(Default)]
pub struct Loaded {
    /// Those that are shipped.
    pub libraries: Vec<Binary>,
    /// The names of those that the system supplies.
    pub systems: Vec<String>,
    /// The names of the rest.
    pub absent: Vec<String>,
}

impl Loaded {
    /// OpenCL does not count, since what it exports is known.
    pub fn lacks_a_library(&self) -> bool {
        self.absent.iter().any(|name| !platform::is_opencl(name))
    }
}

pub fn load(
    binary: &Binary,
    system: Option<Libc>,
    expected: &Expectations,
    shipped: Shipped,
) -> Loaded {
    let (mut loaded, mut seen) = (Loaded::default(), BTreeSet::new());
    // A Mach-O import names its own library, so nothing is found through another.
    let is_flat = binary.format == Format::Elf;
    let mut names = VecDeque::from_iter(binary.needed.iter().map(|needed| needed.name.clone()));
    while let Some(name) = names.pop_front() {
        if !seen.insert(name.clone()) {
            continue;
        }
        let is_systems = platform::supplies(system, &name);
        // A copy of the system's library counts only where the loader takes it first. A library
        // may inherit its program's search path.
        let beside =
            || shipped(file_name(&name)).filter(|_| !is_systems || binary.kind == Kind::Library);
        let is_sought = !is_systems || ["libstdc++.so.6", "libgcc_s.so.1"].contains(&&*name);
        let found = is_sought.then(|| reach(binary, &name, expected, shipped).or_else(beside));
        match found.flatten().into_iter().flatten().find(|slice| slice.machine == binary.machine) {
            Some(library) => {
                names.extend(library.needed.iter().filter(|_| is_flat).map(|it| it.name.clone()));
                loaded.libraries.push(library);
            }
            None if is_systems => loaded.systems.push(name),
            None => loaded.absent.push(name),
        }
    }
    loaded
}

/// The copy of `library` on the binary's search path, or in a stated folder.
fn reach(
    binary: &Binary,
    library: &str,
    expected: &Expectations,
    shipped: Shipped,
) -> Option<Vec<Binary>> {
    let stated = expected.library_folders.iter().filter_map(|folder| {
        Some(std::path::absolute(folder.join(file_name(library))).ok()?.to_str()?.to_owned())
    });
    searched_paths(binary, library).into_iter().chain(stated).find_map(|path| shipped(&path))
}

pub fn resolve<'a>(
    binary: &'a Binary,
    system: Option<Libc>,
    expected: &Expectations,
    shipped: Shipped,
) -> Vec<Dependency<'a>> {
    let foreign = binary.needed.iter().filter(|needed| !platform::supplies(system, &needed.name));
    let dependencies = foreign.map(|needed| {
        let file = file_name(&needed.name);
        let reached = reach(binary, &needed.name, expected, shipped);
        // An app's libraries are all searched, and a library inherits its program's search path.
        let beside_is_searched = system == Some(Libc::Android)
            || binary.kind == Kind::Library && needed.name.starts_with("@rpath/");
        // bionic reads RUNPATH from API level 24, and RPATH never.
        let is_old = expected.api_level.or(binary.android_api).is_some_and(|level| level < 24);
        let is_path_ignored = system == Some(Libc::Android)
            && (binary.legacy_rpath || is_old)
            && expected.library_folders.is_empty()
            && shipped(file).is_none();
        let reachable = (reached.is_some() || beside_is_searched) && !is_path_ignored;
        let found = reached.or_else(|| shipped(file)).and_then(|mut slices| {
            slices.sort_by_key(|slice| slice.machine == binary.machine);
            slices.pop()
        });
        Dependency { name: &needed.name, weak: needed.weak, found, reachable }
    });
    dependencies.collect()
}

/// Where the binary tells the loader to look for `library`, relative to its own folder.
fn searched_paths(binary: &Binary, library: &str) -> Vec<String> {
    if let Some(rest) = platform::relative_to_file(library) {
        return vec![format!(".{rest}")];
    }
    let name = match binary.format {
        Format::Elf => Some(library).filter(|name| !name.contains('/')),
        Format::MachO => library.strip_prefix("@rpath/"),
    };
    let folders = binary.run_paths.iter().filter_map(|path| platform::relative_to_file(path));
    folders.filter_map(|folder| Some(format!(".{folder}/{}", name?))).collect()
}

pub fn check(subject: &Subject) -> Vec<Finding> {
    let needed = subject.dependencies.iter().filter(|_| !subject.expected.is_for_host());
    needed.filter(|one| !one.weak).filter_map(|one| check_one(subject, one)).collect()
}

fn check_one(subject: &Subject, dependency: &Dependency) -> Option<Finding> {
    let (name, binary) = (dependency.name, subject.binary);
    let is_portable = name.starts_with('@') || platform::relative_to_file(name).is_some();
    let is_stray = match subject.system {
        Some(Libc::Android) => !platform::is_on_phones(name),
        _ => !is_portable && !platform::is_installed(name),
    };
    if name.contains(['/', '\\']) && is_stray {
        let predicate = "names a library by a path of the machine that built it";
        let finding = subject.error("build-path", predicate);
        return Some(finding.evidence(format!("it needs {name}")).fix(
            "Give that library a SONAME, or an install name that starts with @rpath/, and link again.",
        ));
    }
    match &dependency.found {
        Some(library) if library.machine != binary.machine => {
            let (own, its) = (machine::describe(binary), machine::describe(library));
            let predicate = format!("needs {name}, whose shipped copy is for another machine");
            let finding = subject.error("wrong-architecture", predicate);
            let finding = finding.evidence(format!("it is {own} code, and the library is {its}"));
            Some(finding.fix(format!("Ship the {own} build of {}.", file_name(name))))
        }
        Some(_) if dependency.reachable => None,
        Some(_) if subject.is_for(Libc::Android) => {
            let predicate = format!("needs {name}, and Android ignores the path that leads to it");
            let finding = subject.finding(
                "library-not-shipped",
                error_if(!subject.expected.before_packaging),
                predicate,
            );
            let finding = finding.evidence("RUNPATH is read from API level 24, and RPATH never");
            Some(finding.fix(
                "Link with -Wl,--enable-new-dtags for level 24, or name the folder with -L here and\n\
                 in LD_LIBRARY_PATH on the phone.",
            ))
        }
        Some(_) => {
            let predicate = format!("needs {name}, which lies beside it where no loader looks");
            let finding = subject.warning("library-not-shipped", predicate);
            Some(finding.evidence("its search path leaves out its own folder").fix(
                match binary.format {
                    Format::Elf => "Link with -Wl,-rpath,'$ORIGIN'",
                    Format::MachO => {
                        "Name the library @rpath/..., and link with -Wl,-rpath,@loader_path"
                    }
                },
            ))
        }
        // The rule on linking to OpenCL speaks of this one.
        None if platform::is_opencl(name) => None,
        None if subject.expected.system_libraries.iter().any(|it| it == name) => {
            let unchecked = list(imports::left_to_absent(subject));
            (subject.is_for(Libc::Android) && !unchecked.is_empty()).then(|| {
                let predicate = format!("needs {name}, whose symbols only a phone can tell");
                (subject.finding("partly-checked", Severity::Info, predicate))
                    .evidence(format!("these imports were not checked: {unchecked}"))
                    .fix("Run it on each phone that it is meant for.")
            })
        }
        None => {
            let severity = error_if(!subject.expected.before_packaging);
            let predicate = format!("needs {name}, which is not shipped with it");
            let system =
                subject.system.map_or("the system".to_owned(), |system| system.to_string());
            let finding = subject.finding("library-not-shipped", severity, predicate);
            let unchecked = list(imports::left_to_absent(subject));
            let unchecked = (!unchecked.is_empty())
                .then(|| format!("without it, these imports were not checked: {unchecked}"));
            Some(
                finding
                    .evidence(format!("{system} does not promise that library"))
                    .facts(unchecked)
                    .fix(match name {
                        "libc++_shared.so" => {
                            "Ship the NDK's copy beside it, or link with -static-libstdc++."
                        }
                        _ => {
                            "Ship the library with it, link it statically, or open it at run time."
                        }
                    }),
            )
        }
    }
}
