//! Will the loader find each library that it needs?

use super::{Subject, error_if, machine, platform};
use crate::audit::Expectations;
use crate::audit::binary::{Binary, Format, Kind, System, file_name};
use crate::finding::{Finding, Severity};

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

pub fn resolve<'a>(
    binary: &'a Binary,
    system: Option<System>,
    expected: &Expectations,
    shipped: Shipped,
) -> Vec<Dependency<'a>> {
    let foreign = binary.needed.iter().filter(|needed| !platform::supplies(system, &needed.name));
    let dependencies = foreign.map(|needed| {
        let file = file_name(&needed.name);
        let stated = expected.library_folders.iter().filter_map(|folder| {
            Some(std::path::absolute(folder.join(file)).ok()?.to_str()?.to_owned())
        });
        let mut searched = searched_paths(binary, &needed.name).into_iter().chain(stated);
        let reached = searched.find_map(|path| shipped(&path));
        // An app's libraries are all searched, and a library inherits its program's search path.
        let beside_is_searched = system == Some(System::Android)
            || binary.kind == Kind::Library && needed.name.starts_with("@rpath/");
        let reachable = reached.is_some() || beside_is_searched;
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
    if name.contains('/') && !is_portable && !platform::is_installed(name) {
        let predicate = "names a library by a path of the machine that built it";
        let finding = subject.finding("build-path", Severity::Error, predicate);
        return Some(finding.evidence(format!("it needs {name}")).fix(
            "Give that library a SONAME, or an install name that starts with @rpath/, and link again.",
        ));
    }
    match &dependency.found {
        Some(library) if library.machine != binary.machine => {
            let (own, its) = (machine::describe(binary), machine::describe(library));
            let predicate = format!("needs {name}, whose shipped copy is for another machine");
            let finding = subject.finding("wrong-architecture", Severity::Error, predicate);
            let finding = finding.evidence(format!("it is {own} code, and the library is {its}"));
            Some(finding.fix(format!("Ship the {own} build of {}.", file_name(name))))
        }
        Some(_) if dependency.reachable => None,
        Some(_) => {
            let predicate = format!("needs {name}, which lies beside it where no loader looks");
            let finding = subject.finding("library-not-shipped", Severity::Warning, predicate);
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
        None if subject.expected.system_libraries.iter().any(|it| it == name) => None,
        None => {
            let severity = error_if(!subject.expected.before_packaging);
            let predicate = format!("needs {name}, which is not shipped with it");
            let system =
                subject.system.map_or("the system".to_owned(), |system| system.to_string());
            let finding = subject.finding("library-not-shipped", severity, predicate);
            Some(finding.evidence(format!("{system} does not promise that library")).fix(
                match name {
                    "libc++_shared.so" => {
                        "Ship the NDK's copy beside it, or link with -static-libstdc++."
                    }
                    _ => "Ship the library with it, link it statically, or open it at run time.",
                },
            ))
        }
    }
}
