//! Running programs inside an Android app's process, or in an imitation of its linker namespace.
//!
//! Each program goes into the app as it is, under a library's name. `helper/app/activity.c` loads
//! it and runs its `main`, for one job in each process.

mod installed;
mod log;
mod namespace;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clforge_targets::{Family, Target};

use self::installed::Installed;
use self::namespace::Namespace;
pub use self::namespace::VENDOR_LIST;
use crate::binary::{Binary, Kind, Mark, file_name, is_code};
use crate::helper::{self, ACTIVITY};
use crate::machine::{Job, Machine, Workspace, unmask_crash};
use crate::package::apk::OLDEST_LEVEL;
use crate::project::settings::AppSettings;
use crate::support::paths::plain_name;
use crate::support::process::{Captured, End, quote};
use crate::toolchain::Options;

/// A program or a library, as the app holds it.
struct Entry {
    file_name: String,
    is_program: bool,
    /// Why it cannot be loaded as a library.
    obstacle: Option<&'static str>,
}

/// What goes into an app.
pub struct Contents {
    /// By their names in the run's folder.
    entries: BTreeMap<String, Entry>,
    /// By their file names in the app.
    libraries: BTreeMap<String, PathBuf>,
    /// What is copied into the app's folder, by name.
    data: BTreeMap<String, PathBuf>,
}

impl Contents {
    /// `files` have their names in the run's folder, where libraries lie in `lib`.
    pub fn sort(files: BTreeMap<String, PathBuf>, target: &Target) -> Self {
        let (mut entries, mut libraries, mut data) =
            <(BTreeMap<_, _>, BTreeMap<_, _>, BTreeMap<_, _>)>::default();
        for (index, (name, file)) in files.into_iter().enumerate() {
            let read = is_code(&file).then(|| Binary::read(&file).ok()?.pop()).flatten();
            let entry =
                read.filter(|it| it.runs_on(target)).and_then(|it| entry(&name, index, &it));
            match entry {
                Some(entry) => {
                    if entry.obstacle.is_none() {
                        libraries.insert(entry.file_name.clone(), file);
                    }
                    entries.insert(name, entry);
                }
                None => drop(data.insert(name, file)),
            }
        }
        Self { entries, libraries, data }
    }
}

fn entry(name: &str, index: usize, binary: &Binary) -> Option<Entry> {
    let is_program = binary.kind == Kind::Executable;
    let file_name = match binary.kind {
        // The installer extracts only such names.
        Kind::Executable => format!("lib{:.80}.{index}.so", plain_name(file_name(name))),
        Kind::Library => name.strip_prefix("lib/").filter(|it| !it.contains('/'))?.to_owned(),
        Kind::Objects => return None,
    };
    let obstacle = if is_program && (binary.is_fixed || binary.interpreter.is_none()) {
        Some("a static program cannot be loaded into an app: link it with -pie")
    } else if is_program && binary.marks.contains_key(&Mark::ElfTls) {
        Some("a program's ELF TLS would overwrite the app's: compile it with -femulated-tls")
    } else {
        None
    };
    Some(Entry { file_name, is_program, obstacle })
}

enum Host {
    Installed(Installed),
    /// What starts the activity under qemu.
    Emulated(Job),
}

/// It lasts as long as the workspace that it was put in, which each method takes.
pub struct App {
    host: Host,
    contents: Contents,
    /// Why it may open none of the machine's OpenCL libraries, going by the machine's lists.
    pub hidden: Option<String>,
}

impl App {
    /// Why `machine` can run no app for `target`, if it cannot.
    pub fn refusal(machine: &Machine, target: &Target) -> Option<String> {
        let system = machine.system();
        if target.family != Family::Android {
            Some(format!("only Android has apps, and this is {target} on {machine}"))
        } else if machine.root().is_some() {
            system.shim.then(|| format!("{machine} is a shim over glibc, with no namespaces"))
        } else if !machine.is_over_adb() {
            Some(format!("an app is installed over adb, and {machine} is not reached so"))
        } else {
            let old = system.api_level.filter(|level| *level < OLDEST_LEVEL)?;
            Some(format!("{machine} has API level {old}, and the app needs {OLDEST_LEVEL}"))
        }
    }

    pub fn set(
        workspace: &Workspace,
        target: &Target,
        mut contents: Contents,
        settings: &AppSettings,
        options: &Options,
    ) -> Result<Self> {
        let namespace = Namespace::read(workspace, target, settings)?;
        let activity = helper::get(helper::Kind::Activity, target, options)?;
        contents.libraries.insert(ACTIVITY.to_owned(), activity);
        for (name, file) in &contents.data {
            workspace.push(file, name)?;
        }
        let host = if workspace.machine().root().is_some() {
            for (name, file) in &contents.libraries {
                workspace.push(file, &format!(".app/{name}"))?;
            }
            let zygote = helper::get(helper::Kind::Zygote, target, options)?;
            let Namespace { system, vendor, .. } = &namespace;
            let places = [workspace.folder().to_owned(), workspace.path(".app")];
            let job = Job::new(workspace.push(&zygote, ".zygote")?).args(places);
            Host::Emulated(job.args([system.join(":"), vendor.join(":")]).args([ACTIVITY]))
        } else {
            Host::Installed(Installed::new(workspace, target, &contents, settings, options)?)
        };
        Ok(Self { host, contents, hidden: namespace.hidden })
    }

    /// Whether only its namespace is real.
    pub fn is_emulated(&self) -> bool {
        matches!(self.host, Host::Emulated(_))
    }

    /// What takes the place of the workspace's folder for its jobs.
    pub fn folder<'a>(&'a self, workspace: &'a Workspace) -> &'a str {
        match &self.host {
            Host::Installed(app) => &app.folder,
            Host::Emulated(_) => workspace.folder(),
        }
    }

    /// Why it could never run `job`.
    pub fn obstacle(&self, workspace: &Workspace, job: &Job) -> Option<String> {
        self.describe(workspace, job).err().map(|error| error.to_string())
    }

    /// Runs a program of its contents in a new process, or only loads a library there.
    pub fn capture(
        &self,
        workspace: &Workspace,
        job: &Job,
        deadline: Duration,
    ) -> Result<Captured> {
        let described = quote(&self.describe(workspace, job)?);
        let clear = "rm -f .pid .status .stdout .stderr";
        let prepare = self.inside(workspace, &format!("{clear} && mkdir -p bin && cat >.job"));
        let prepare = format!("printf %s {described} | {prepare}");
        match &self.host {
            Host::Installed(app) => {
                let (pid, timed_out) = app.run(workspace, &prepare, deadline)?;
                let (mut ran, status) = self.results(workspace)?;
                let end = timed_out.or(status);
                if !matches!(end, Some(End::Exited(0 | 77))) {
                    let log = app.log(workspace, Some(pid))?;
                    ran.stderr = log.with(&ran.stderr, end, &self.contents.libraries);
                    ran.end = end.unwrap_or(log.end());
                }
                Ok(Captured { end: end.unwrap_or(ran.end), ..ran })
            }
            Host::Emulated(zygote) => {
                workspace.read(&prepare)?;
                let outside = workspace.capture(zygote, deadline)?;
                let (ran, _) = self.results(workspace)?;
                let stderr = outside.stderr + &ran.stderr;
                Ok(unmask_crash(Captured { end: outside.end, stderr, ..ran }))
            }
        }
    }

    /// What the job printed, and the status with which it exited, if it lived to.
    fn results(&self, workspace: &Workspace) -> Result<(Captured, Option<End>)> {
        let streams = "exec 3>&2 2>/dev/null; cat .stdout; cat .stderr >&3; true";
        let ran = workspace.shell(&self.inside(workspace, streams), Duration::from_secs(600))?;
        anyhow::ensure!(ran.end.success(), "cannot read the app's output: {}", ran.stderr.trim());
        let status = workspace.read(&self.inside(workspace, "cat .status 2>/dev/null; true"))?;
        Ok((ran, status.trim().parse().ok().map(End::Exited)))
    }

    /// A command that runs `script` in the app's folder.
    fn inside(&self, workspace: &Workspace, script: &str) -> String {
        match &self.host {
            Host::Installed(app) => app.inside(script),
            Host::Emulated(_) => format!("(cd {} || exit; {script})", quote(workspace.folder())),
        }
    }

    /// `job` as the activity reads it.
    fn describe(&self, workspace: &Workspace, job: &Job) -> Result<String> {
        let name = job.program.strip_prefix(&workspace.path("")).unwrap_or(&job.program);
        let entry = self.contents.entries.get(name).with_context(|| {
            format!("`{name}` cannot run in an app, which takes only the project's compiled code")
        })?;
        if let Some(obstacle) = entry.obstacle {
            anyhow::bail!(obstacle);
        }
        let folder = self.folder(workspace);
        let variables = job.variables.iter().map(|(name, value)| format!("{name}={value}"));
        let variables =
            std::iter::once(workspace.folder()).map(|it| format!("TMPDIR={it}")).chain(variables);
        let words =
            std::iter::once(&job.program).chain(&job.arguments).filter(|_| entry.is_program);
        let field = |kind: char, text: &str| {
            let text = text.replace(workspace.folder(), folder).replace('\0', "");
            format!("{kind}{}:{text}", text.len())
        };
        let fields = variables.map(|it| field('V', &it)).chain(words.map(|it| field('A', it)));
        Ok(field('L', &entry.file_name) + &fields.collect::<String>())
    }
}

/// The vendor's libraries in the manifest: the project's list, or else those of an AAR of ours.
fn declared(settings: &AppSettings) -> Vec<String> {
    let usual = || crate::audit::driver_names().map(str::to_owned).collect();
    settings.native_libraries.clone().unwrap_or_else(usual)
}
