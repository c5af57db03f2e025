//! The order of an examination: read the files, then meet each driver alone and each loader as
//! programs do, all at once, and only then look for drivers that clash.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, fs, io, process, thread};

use crate::report::{
    self, Clash, Driver, Libc, Loader, LoaderKind, Outcome, Report, Session, Stage,
};
use crate::survey::linker::Linker;
use crate::survey::{Root, android, icd, linux, loaders, program, system, text};
use crate::visit::{Supervisor, Task, Visit, Work};
use crate::{Launcher, Request};

/// More children than this wait for the others. A machine seldom has five drivers.
const MOST_AT_ONCE: usize = 32;

/// Fails only when children cannot be started, or when the program asked about does not exist.
pub fn examine(request: &Request, launcher: &Launcher) -> io::Result<Report> {
    let root = Root::new(request.root.as_deref());
    let mut report = survey(&root, launcher);
    let emulated = request.emulator.as_ref().map(|emulator| launcher.through(emulator));
    let launcher = emulated.as_ref().unwrap_or(launcher);
    let supervisor = Supervisor { launcher, timeout_seconds: request.timeout_seconds };
    let planner = Planner::new(&root, &report);

    let alone = report.drivers.iter().map(|driver| planner.alone(driver, &report));
    let mut visits: Vec<Visit> = alone.collect();
    visits.extend(report.loaders.iter().map(|loader| planner.through(loader)));
    if !request.program.is_empty() {
        let (program, environment) =
            program::survey(&root, &request.program, &report.system.process)?;
        let runs_alike =
            program.binary.as_ref().is_some_and(|binary| binary.arch == env::consts::ARCH);
        if let Some(loader) = program.loader.as_ref().filter(|_| runs_alike) {
            let mut visit = planner.through(loader);
            visit
                .environment
                .extend(environment.into_iter().map(|(name, value)| (name, Some(value))));
            visits.push(visit);
        }
        report.program = Some(program);
    }
    let results = all_at_once(&supervisor, &visits)?;
    for (session, result) in sessions(&mut report).zip(results) {
        *session = result;
    }
    if let Some(index) = unexplained(&report) {
        let visit = visits[report.drivers.len() + index].with(Work::Check(0));
        report.loaders[index].session = supervisor.visit(&visit)?;
    }
    report.clashes = clashes(&supervisor, &planner, &report)?;
    if request.bench {
        for (session, visit) in sessions(&mut report).zip(&visits) {
            bench(&supervisor, session, visit)?;
        }
    }
    Ok(report)
}

fn survey(root: &Root, launcher: &Launcher) -> Report {
    let (system, environment) = (system::survey(root), system::environment());
    let library_path =
        launcher.library_path().or(environment.get("LD_LIBRARY_PATH").map(String::as_str));
    let termux = android::termux_prefix().filter(|_| system.process.libc == Some(Libc::Bionic));
    // Termux's programs and libraries all have its own folder as their RUNPATH.
    let folders = library_path.map(str::to_owned).into_iter();
    let folders: Vec<_> =
        folders.chain(termux.iter().map(|prefix| format!("{prefix}/lib"))).collect();
    let linker = Linker::new(root, &system.process, &folders.join(":"));
    let mut report =
        Report { clforge_report: report::VERSION, system, environment, ..Report::default() };
    report.loaders = loaders::survey(root, &linker);
    if report.system.os == "linux" || termux.is_some() {
        let own = report.loaders.first().and_then(|loader| loader.own_vendors.clone());
        let own = termux.map(|prefix| prefix + loaders::USUAL_VENDORS).or(own);
        let usual = own.map_or_else(|| root.path(loaders::USUAL_VENDORS), PathBuf::from);
        let (vendors, drivers) = icd::survey(root, &usual, &report.environment, &linker);
        (report.vendors, report.drivers) = (Some(vendors), drivers);
    }
    #[cfg(windows)]
    {
        let (windows, drivers) = crate::survey::windows::survey();
        (report.windows, report.drivers) = (Some(windows), drivers);
    }
    if android::is_beneath(root) {
        report.android = Some(android::survey(root, &linker));
        let is_new = |new: &Driver| report.drivers.iter().all(|known| known.path != new.path);
        let new: Vec<_> = android::drivers(root, &linker).into_iter().filter(is_new).collect();
        report.drivers.extend(new);
    } else if report.system.os == "linux" {
        report.linux = Some(linux::survey(root));
    }
    report
}

/// In the order of the visits.
fn sessions(report: &mut Report) -> impl Iterator<Item = &mut Session> {
    let loaders = report.loaders.iter_mut();
    let loaders =
        loaders.chain(report.program.as_mut().and_then(|program| program.loader.as_mut()));
    let drivers = report.drivers.iter_mut().map(|driver| &mut driver.session);
    drivers.chain(loaders.map(|loader| &mut loader.session))
}

fn all_at_once(supervisor: &Supervisor, visits: &[Visit]) -> io::Result<Vec<Session>> {
    let mut sessions = Vec::new();
    for batch in visits.chunks(MOST_AT_ONCE) {
        thread::scope(|scope| {
            let threads: Vec<_> =
                batch.iter().map(|visit| scope.spawn(|| supervisor.visit(visit))).collect();
            sessions
                .extend(threads.into_iter().map(|thread| thread.join().expect("does not panic")));
        });
    }
    sessions.into_iter().collect()
}

/// The first loader with a device that no driver showed alone, as on a Mac, which has no entries.
fn unexplained(report: &Report) -> Option<usize> {
    let known: Vec<_> = report.drivers.iter().flat_map(|driver| driver.session.devices()).collect();
    let is_new = |name: &str| known.iter().all(|seen| seen.device.name != name);
    report
        .loaders
        .iter()
        .position(|loader| loader.session.devices().any(|seen| is_new(&seen.device.name)))
}

fn clashes(supervisor: &Supervisor, planner: &Planner, report: &Report) -> io::Result<Vec<Clash>> {
    let is_sound = |driver: &&Driver| {
        !driver.entries.is_empty() && driver.session.listed && driver.session.death.is_none()
    };
    let sound: Vec<&str> =
        report.drivers.iter().filter(is_sound).map(|driver| &*driver.library).collect();
    if sound.len() < 2 || report.loaders.iter().all(|loader| loader.session.death.is_none()) {
        return Ok(Vec::new());
    }
    let clashes_among = |groups: Vec<Vec<&str>>| -> io::Result<Vec<Clash>> {
        let visits: Vec<_> = groups.iter().map(|group| planner.only(group)).collect();
        let clash = |(group, session): (&Vec<&str>, Session)| {
            let death = session.death.filter(|death| death.stage > Stage::Start)?;
            Some(Clash {
                libraries: group.iter().map(|library| (*library).to_owned()).collect(),
                death,
            })
        };
        Ok(groups.iter().zip(all_at_once(supervisor, &visits)?).filter_map(clash).collect())
    };
    let together = clashes_among(vec![sound.clone()])?;
    if together.is_empty() || sound.len() == 2 {
        return Ok(together);
    }
    let sound = &sound;
    let pairs = (0..sound.len())
        .flat_map(|second| (0..second).map(move |first| vec![sound[first], sound[second]]));
    let pairs = clashes_among(pairs.collect())?;
    Ok(if pairs.is_empty() { together } else { pairs })
}

/// One device at a time, with nothing else running, and only those that compute correctly.
fn bench(supervisor: &Supervisor, session: &mut Session, visit: &Visit) -> io::Result<()> {
    for (index, seen) in session.devices_mut().enumerate() {
        if seen.checks.first().is_some_and(|check| check.outcome == Outcome::Passed)
            && let Some(measured) =
                supervisor.visit(&visit.with(Work::Bench(index)))?.devices().nth(index)
        {
            seen.bench.clone_from(&measured.bench);
            seen.checks.extend(measured.checks.iter().cloned());
        }
    }
    Ok(())
}

/// Makes visits, and owns the vendors folders that they point a loader at.
struct Planner {
    /// A loader that can be told which drivers to load.
    steerable: Option<String>,
    /// The vendors folder, when it is below a root that the loaders know nothing of.
    rerooted: Option<String>,
    scratch: Option<PathBuf>,
    folders: AtomicUsize,
}

impl Planner {
    fn new(root: &Root, report: &Report) -> Self {
        let steerable = report.loaders.iter().find(|loader| loader.kind != LoaderKind::Other);
        let vendors = report.vendors.as_ref().filter(|vendors| vendors.variable.is_none());
        Self {
            steerable: steerable.map(|loader| loader.path.clone()),
            rerooted: vendors.filter(|_| !root.is_real()).map(|vendors| vendors.path.clone()),
            scratch: steerable.and_then(|_| scratch()),
            folders: AtomicUsize::new(0),
        }
    }

    fn through(&self, loader: &Loader) -> Visit {
        let rerooted = self.rerooted.clone().filter(|_| loader.own_vendors.is_none());
        Visit {
            task: Task { library: Some(loader.path.clone()), ..Task::default() },
            environment: Vec::from_iter(
                rerooted.map(|path| ("OCL_ICD_VENDORS".into(), Some(path))),
            ),
        }
    }

    fn alone(&self, driver: &Driver, report: &Report) -> Visit {
        // A phone's libraries are opened directly: most have no `cl_khr_icd`.
        let is_phones = report.android.is_some() && driver.entries.is_empty();
        let mut visit = if is_phones || self.steerable.is_none() {
            let task = Task { library: Some(driver.library.clone()), ..Task::default() };
            Visit { task, environment: Vec::new() }
        } else {
            self.only(&[&driver.library])
        };
        visit.task.driver = Some(driver.library.clone());
        visit.with(Work::Check(0))
    }

    /// Makes either kind of loader load these libraries and no others.
    fn only(&self, libraries: &[&str]) -> Visit {
        let write = |scratch: &PathBuf| {
            let folder = scratch.join(self.folders.fetch_add(1, Ordering::Relaxed).to_string());
            fs::create_dir(&folder).ok()?;
            for (index, library) in libraries.iter().enumerate() {
                fs::write(folder.join(format!("{index}.icd")), format!("{library}\n")).ok()?;
            }
            // Older Khronos loaders put no slash between the folder and a file.
            Some(text(&folder) + "/")
        };
        // With nowhere to write, ocl-icd takes one library here and Khronos's loader a list there.
        let (vendors, filenames) = match self.scratch.as_ref().and_then(write) {
            Some(folder) => (folder, None),
            None => (libraries[0].to_owned(), Some(libraries.join(":"))),
        };
        Visit {
            task: Task { library: self.steerable.clone(), ..Task::default() },
            environment: vec![
                ("OCL_ICD_VENDORS".into(), Some(vendors)),
                ("OCL_ICD_FILENAMES".into(), filenames),
            ],
        }
    }
}

impl Drop for Planner {
    fn drop(&mut self) {
        if let Some(scratch) = &self.scratch {
            let _ = fs::remove_dir_all(scratch);
        }
    }
}

/// A new folder that only this user can write: what it lists gets loaded.
fn scratch() -> Option<PathBuf> {
    let mut builder = fs::DirBuilder::new();
    builder.recursive(false);
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let names = (0..100).map(|attempt| format!("clforge-probe-{}-{attempt}", process::id()));
    let mut paths =
        names.flat_map(|name| [env::temp_dir().join(&name), Path::new("/dev/shm").join(name)]);
    paths.find(|path| builder.create(path).is_ok())
}
