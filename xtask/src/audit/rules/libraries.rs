//! Will the loader find each library that it needs?

use std::collections::{BTreeSet, VecDeque};
use std::path::PathBuf;

use super::{Subject, error_if, imports, list, machine, platform, windows};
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
    /// Whether a search path leads to a copy in a folder where somebody built or keeps sources.
    lies_in_a_build: bool,
}

/// All that the loader loads with a binary: its libraries, theirs, and so on.
#[derive(Default)]
pub struct Loaded {
    /// Those that are shipped.
    pub libraries: Vec<Binary>,
    /// Where each of them lies, as [`Shipped`] takes it.
    pub paths: Vec<String>,
    /// Each name that one of them needs, with its path, if the loader would miss the shipped copy.
    astray: Vec<(String, String)>,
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
    // A Mach-O or PE import names its own library, so nothing is found through another.
    let is_flat = binary.format == Format::Elf;
    // Each with the index of the library that needs it.
    let mut names =
        VecDeque::from_iter(binary.needed.iter().map(|it| (it.name.clone(), None::<usize>)));
    while let Some((name, user)) = names.pop_front() {
        if !seen.insert(name.clone()) {
            continue;
        }
        let (is_systems, file) = (platform::supplies(system, &name), file_name(&name));
        let (asker, origin) = match user {
            Some(at) => {
                (&loaded.libraries[at], loaded.paths[at].rsplit_once('/').map_or(".", |it| it.0))
            }
            None => (binary, "."),
        };
        let own = searched_paths(asker, &name).into_iter().map(|path| format!("{origin}/{path}"));
        let mut paths = Vec::from_iter(own.chain(stated_paths(binary, &name, expected)));
        let searched = paths.len();
        paths.extend(searched_paths(binary, &name).into_iter().filter(|_| user.is_some()));
        // A copy of the system's library counts only where the loader takes it first. A library
        // may inherit its program's search path.
        if !is_systems || binary.kind == Kind::Library {
            paths.extend([format!("{origin}/{file}"), format!("./{file}")]);
        }
        let is_sought = !is_systems || ["libstdc++.so.6", "libgcc_s.so.1"].contains(&&*name);
        let read = |(rank, path): (usize, String)| {
            let library = shipped(&path)?.into_iter().find(|it| it.machine == binary.machine)?;
            Some((rank, path, library))
        };
        let Some((rank, path, library)) =
            paths.into_iter().enumerate().filter(|_| is_sought).find_map(read)
        else {
            if is_systems { &mut loaded.systems } else { &mut loaded.absent }.push(name);
            continue;
        };
        // An RPATH serves all that is loaded through its file, and a RUNPATH only the file itself.
        let inherits = loaded.libraries.iter().chain([binary]).any(|it| it.legacy_rpath);
        if let Some(at) =
            user.filter(|_| rank >= searched && !inherits && !is_systems && !has_fixed_path(asker))
        {
            loaded.astray.push((name, loaded.paths[at].clone()));
        }
        let index = Some(loaded.libraries.len());
        names.extend(library.needed.iter().filter(|_| is_flat).map(|it| (it.name.clone(), index)));
        loaded.libraries.push(library);
        loaded.paths.push(path);
    }
    loaded
}

/// Whether it searches a folder that its libraries may be installed into.
fn has_fixed_path(binary: &Binary) -> bool {
    binary.run_paths.iter().any(|path| platform::is_installed(path))
}

/// Where `library` would lie in each of the folders that were stated for `binary`.
fn stated_paths(binary: &Binary, library: &str, expected: &Expectations) -> Vec<String> {
    let loaded = expected.loaded_folder.iter().filter(|_| binary.kind == Kind::Library);
    let path = |folder: &PathBuf| {
        Some(std::path::absolute(folder.join(file_name(library))).ok()?.to_str()?.to_owned())
    };
    expected.library_folders.iter().chain(loaded).filter_map(path).collect()
}

pub fn resolve<'a>(
    binary: &'a Binary,
    system: Option<Libc>,
    expected: &Expectations,
    shipped: Shipped,
) -> Vec<Dependency<'a>> {
    let foreign = binary
        .needed
        .iter()
        .filter(|it| !platform::supplies(system, &it.name) || windows::is_drivers(&it.name));
    let dependencies = foreign.map(|needed| {
        let file = file_name(&needed.name);
        let stated = stated_paths(binary, &needed.name, expected);
        let reached = searched_paths(binary, &needed.name)
            .iter()
            .chain(&stated)
            .find_map(|path| shipped(path));
        // An app's libraries are all searched, and a library inherits its program's search path.
        let beside_is_searched = system == Some(Libc::Android)
            || binary.kind == Kind::Library && needed.name.starts_with("@rpath/");
        // bionic reads RUNPATH from API level 24, and RPATH never.
        let is_old = expected.api_level.or(binary.android_api).is_some_and(|level| level < 24);
        let is_path_ignored = system == Some(Libc::Android)
            && (binary.legacy_rpath || is_old)
            && stated.is_empty()
            && shipped(file).is_none();
        let reachable = (reached.is_some() || beside_is_searched) && !is_path_ignored;
        let found = reached.or_else(|| shipped(file)).and_then(|mut slices| {
            slices.sort_by_key(|slice| slice.machine == binary.machine);
            slices.pop()
        });
        let strays =
            binary.run_paths.iter().filter(|it| it.starts_with('/') && !platform::is_installed(it));
        let lies_in_a_build =
            strays.into_iter().any(|it| shipped(&format!("{it}/{file}")).is_some());
        Dependency { name: &needed.name, weak: needed.weak, found, reachable, lies_in_a_build }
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
        Format::Pe => return vec![format!("./{library}")],
    };
    let folders = binary.run_paths.iter().filter_map(|path| platform::relative_to_file(path));
    folders.filter_map(|folder| Some(format!(".{folder}/{}", name?))).collect()
}

pub fn check(subject: &Subject) -> Vec<Finding> {
    if subject.expected.stays_in_place() {
        return Vec::new();
    }
    let needed = subject.dependencies.iter().filter(|one| !one.weak);
    let astray = subject.loaded.astray.iter().filter(|_| subject.is_for(Libc::Glibc));
    let astray = astray.map(|(name, user)| {
        let user = file_name(user);
        let predicate = format!("loads {user}, which needs {name} and does not look where it lies");
        (subject.finding("library-not-shipped", error_if(is_alone(subject)), predicate))
            .evidence("a RUNPATH serves only the file that has it")
            .fix(format!("Link {user} with -Wl,-rpath,'$ORIGIN'"))
    });
    needed.filter_map(|one| check_one(subject, one)).chain(astray).collect()
}

/// Whether nothing else will help it to its libraries, as a program may help a library.
fn is_alone(subject: &Subject) -> bool {
    subject.binary.kind == Kind::Executable && !subject.expected.before_packaging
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
        Some(library) if library.kind == Kind::Executable && subject.is_for(Libc::Glibc) => {
            let predicate = format!("needs {name}, whose shipped copy is a program");
            Some(subject.error("refused-by-loader", predicate).fix("Link that file with -shared."))
        }
        Some(_) if dependency.reachable => None,
        // This machine may have it installed.
        _ if subject.expected.is_for_host() && !dependency.lies_in_a_build => None,
        Some(_) if subject.is_for(Libc::Android) => {
            let predicate = format!("needs {name}, and Android ignores the path that leads to it");
            let finding = subject.finding(
                "library-not-shipped",
                error_if(!subject.expected.before_packaging),
                predicate,
            );
            let finding = finding.evidence("RUNPATH is read from API level 24, and RPATH never");
            Some(finding.fix(
                "Build with --platform 24 and -Wl,--enable-new-dtags, or have users set\n\
                 LD_LIBRARY_PATH: then name the folder with -L, or in `smoke.env` for a release.",
            ))
        }
        Some(_) => {
            let predicate = format!("needs {name}, which lies beside it where no loader looks");
            let is_certain = is_alone(subject) && !has_fixed_path(binary);
            let finding = subject.finding("library-not-shipped", error_if(is_certain), predicate);
            Some(finding.evidence("its search path leaves out its own folder").fix(
                match binary.format {
                    Format::Elf | Format::Pe => "Link with -Wl,-rpath,'$ORIGIN'",
                    Format::MachO => {
                        "Name the library @rpath/..., and link with -Wl,-rpath,@loader_path"
                    }
                },
            ))
        }
        // The rules on linking to OpenCL and to drivers speak of these.
        None if platform::is_opencl(name) || windows::is_drivers(name) => None,
        None if subject.expected.system_libraries.iter().any(|it| it == name) => {
            let unchecked = list(imports::left_to(subject, name));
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
            let unchecked = list(imports::left_to(subject, name));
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
                        _ => windows::runtime_fix(name).unwrap_or(
                            "Ship the library with it, link it statically, or open it at run time.",
                        ),
                    }),
            )
        }
    }
}
