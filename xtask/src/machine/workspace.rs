//! A folder on a machine that lasts for one run.
//!
//! Files reach a remote workspace through a store beside it, where each is named after its
//! contents. The store outlives the run, so a file that has not changed is not sent again.

use std::fs::{self, File};
use std::io::{self, Write};
#[cfg(unix)]
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clforge_targets::{Family, Target};

use super::interrupt::{self, RUNNING, STRAYS, UNDO};
use super::link::{self, Link};
use super::wine::{self, Wine};
use super::{Job, Machine, On, housekeeping, qemu};
use crate::support::cache::Cache;
use crate::support::process::{Captured, End, quote};
use crate::support::{cache, files, process, progress};

/// Removed, with whatever still runs in it, when dropped. It runs one job at a time.
pub struct Workspace<'a> {
    machine: &'a Machine,
    folder: String,
}

impl<'a> Workspace<'a> {
    pub(super) fn create(machine: &'a Machine) -> Result<Self> {
        machine.wine.as_ref().map(Wine::prepare).transpose()?;
        let folder = if machine.shares_files() {
            std::path::absolute(private_folder()?.keep())?.to_string_lossy().into_owned()
        } else {
            let home = &machine.system.home;
            let folder = format!("{home}/runs/{:016x}", fastrand::u64(..));
            let script = housekeeping::script(home, &folder, housekeeping::KEPT_KIB);
            machine.link.read(&script).with_context(|| format!("cannot write on {machine}"))?;
            folder
        };
        interrupt::watch(&machine.link, &folder);
        Ok(Self { machine, folder })
    }

    pub fn machine(&self) -> &'a Machine {
        self.machine
    }

    /// Runs a script in the machine's shell, which under qemu is this machine's.
    pub fn shell(&self, script: &str, deadline: Duration) -> Result<Captured> {
        self.machine.link.shell(script, deadline)
    }

    /// The output of such a script, which must succeed soon.
    pub fn read(&self, script: &str) -> Result<String> {
        self.machine.link.read(script)
    }

    /// Has `script` run when the workspace is removed, also on an interruption. If it fails or the
    /// machine is lost, the user gets `warning`.
    pub fn undo_with(&self, script: &str, warning: String) -> Result<()> {
        interrupt::warn_unless_undone(&self.folder, warning);
        self.read(&format!("echo {} >>{}", quote(script), quote(&self.path(UNDO)))).map(drop)
    }

    /// Its path on the machine.
    pub fn folder(&self) -> &str {
        &self.folder
    }

    /// The path on the machine of the entry `name`.
    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }

    /// A folder on the machine that belongs to `project` alone, and whose contents outlive this
    /// run. An emulator's go with it.
    pub fn lasting_folder(&self, project: &Path) -> Result<String> {
        let folder = match self.machine.on {
            On::Local => {
                Cache::open()?.for_project(project, "tune")?.to_string_lossy().into_owned()
            }
            On::Qemu(_) | On::Wine => self.path("cache"),
            _ => {
                let key = cache::key(project.canonicalize()?.as_os_str().as_encoded_bytes());
                let folder = format!("{}/cache/{key}", self.machine.system.home);
                self.machine.link.read(&format!("mkdir -p {0} && touch {0}", quote(&folder)))?;
                return Ok(folder);
            }
        };
        fs::create_dir_all(&folder).with_context(|| format!("cannot make {folder}"))?;
        Ok(folder)
    }

    /// Makes each of `names` a program that only fails, as one that is not found does.
    pub fn forbid(&self, names: &[String]) -> Result<()> {
        if names.is_empty() || self.machine.system.os == Family::Windows {
            return Ok(());
        }
        let paths: Vec<_> = names.iter().map(|name| quote(&self.path(name))).collect();
        let body = quote(r#"echo "this build lacks the program ${0##*/}" >&2; exit 127"#);
        let script = format!(
            "for file in {}; do mkdir -p \"${{file%/*}}\" && \
             {{ echo \"#!$(command -v sh)\"; echo {body}; }} >\"$file\" && chmod 700 \"$file\" || exit; done",
            paths.join(" ")
        );
        self.machine.link.read(&script).map(drop)
    }

    /// Removes the small entry `name`, and gives its text, which is empty if there was none.
    pub fn take(&self, name: &str) -> Result<String> {
        self.machine.link.read(&format!("cat {0} 2>/dev/null; rm -f {0}", quote(&self.path(name))))
    }

    /// Whether the entry `name` is there, and is not empty.
    pub fn has_content(&self, name: &str) -> Result<bool> {
        if self.machine.shares_files() {
            return Ok(fs::metadata(self.path(name)).is_ok_and(|it| it.len() > 0));
        }
        let script = format!("[ ! -s {} ] || echo @yes", quote(&self.path(name)));
        Ok(self.machine.link.read(&script)?.contains("@yes"))
    }

    /// Copies `file` in as `name`, which may contain `/`, and gives its path there. The copy is
    /// executable, since archives and Windows hosts lose that mode.
    pub fn push(&self, file: &Path, name: &str) -> Result<String> {
        let inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(inside && !name.is_empty(), "`{name}` would land outside the run's folder");
        let there = self.path(name);
        let pushed = if self.machine.shares_files() {
            self.copy(file, &there)
        } else {
            self.send(file, name, &there)
        };
        pushed.with_context(|| format!("cannot push {} to {}", file.display(), self.machine))?;
        Ok(there)
    }

    fn copy(&self, file: &Path, there: &str) -> Result<()> {
        ensure!(file.metadata()?.is_file(), "it is not a file");
        fs::create_dir_all(Path::new(there).parent().expect("is inside the workspace"))?;
        if cfg!(windows) {
            return self.machine.link.send(file, there);
        }
        // A child writes it. Were this process to hold it open while another thread forks,
        // running it would fail with ETXTBSY.
        let script = r#"cp -f -- "$0" "$1" && chmod u+rwx "$1""#;
        process::read(Link::Local.command(script).arg(file).arg(there), link::ANSWER * 10).map(drop)
    }

    fn send(&self, file: &Path, name: &str, there: &str) -> Result<()> {
        let link = &self.machine.link;
        // A new version takes the slot of the old one, so rebuilding does not fill a phone.
        let slot = cache::key(format!("{name} {:?}", qemu::cpu_of(file)));
        let slot = quote(&format!("{}/store/{slot}", self.machine.system.home));
        let stored = format!("{slot}-{:.32}", cache::sha256_of(file)?);
        let (parent, _) = there.rsplit_once('/').expect("is inside the workspace");
        let (parent, copy) = (quote(parent), quote(there));
        let reuse = format!(
            "mkdir -p {parent} || exit\n\
             if cp {stored} {copy} 2>/dev/null; then touch {stored}; chmod 700 {copy}; \
             else echo absent; fi"
        );
        if !link.read(&reuse)?.contains("absent") {
            progress::detail(format_args!("{name} is already on {}", self.machine));
            return Ok(());
        }
        let megabytes = file.metadata()?.len() as f64 / 1e6;
        progress::status("Pushing", format_args!("{name} ({megabytes:.1} MB) to {}", self.machine));
        // It enters the store by a rename, so an interrupted transfer never looks whole.
        let arriving = self.path(".arriving");
        link.send(file, &arriving)?;
        let arriving = quote(&arriving);
        link.read(&format!(
            "cp {arriving} {copy} && chmod 700 {copy} && touch {arriving} && \
             rm -f {slot}-* && mv {arriving} {stored}"
        ))
        .map(drop)
    }

    /// Copies the entry `name` to `file`, which is replaced only by a whole copy. An earlier file
    /// keeps its permissions, and a new one is private if the entry is.
    pub fn pull(&self, name: &str, file: &Path) -> Result<()> {
        let pull = || {
            let (folder, there) = (private_folder()?, self.path(name));
            let copy = folder.path().join("pulled");
            self.machine.link.fetch(&there, &copy)?;
            ensure!(copy.is_file(), "it is not a file");
            if file.exists() {
                let write = |to: &mut File| Ok(io::copy(&mut File::open(&copy)?, to).map(drop)?);
                return files::replace_with(file, write);
            }
            #[cfg(unix)]
            if !self.machine.shares_files() {
                let listed =
                    self.machine.link.read(&format!("ls -lL {} || true", quote(&there)))?;
                if listed.lines().any(|line| line.get(4..10) == Some("------")) {
                    fs::set_permissions(&copy, PermissionsExt::from_mode(0o600))?;
                }
            }
            files::copy(&copy, file)
        };
        pull().with_context(|| format!("cannot pull {name} from {}", self.machine))
    }

    /// Runs `job` with no input, and ends it and its children at the deadline. Losing the machine
    /// is an error, and nothing that the program does is.
    pub fn capture(&self, job: &Job, deadline: Duration) -> Result<Captured> {
        let (link, running) = (&self.machine.link, quote(&self.path(RUNNING)));
        let ran = if !self.machine.shares_files() {
            let script = self.remote_script(job)?;
            link.shell(&format!("{script}\nexit $status"), deadline)?
        } else if cfg!(unix) {
            let mut command = link.command(&format!("echo -$$ >{running}\n{}", self.script(job)?));
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
            let mut ran = process::capture(&mut command, &[], deadline)?;
            interrupt::stop(link, &self.folder);
            if self.machine.is_wine() {
                wine::tell_crash(&mut ran);
            }
            return Ok(qemu::unmask_crash(ran));
        } else {
            return process::capture(&mut job.command(&self.folder), &[], deadline);
        };
        if let End::TimedOut(_) = ran.end {
            interrupt::stop(link, &self.folder);
        }
        Ok(ran)
    }

    /// Runs `job` on this process's own standard streams.
    pub fn attach(&self, job: &Job, deadline: Option<Duration>) -> Result<End> {
        let link = &self.machine.link;
        let wait = |mut command: Command| -> Result<End> {
            let Some(deadline) = deadline else { return process::run(&mut command) };
            // Its children can be found only while it lives.
            let stop = || interrupt::stop(link, &self.folder);
            process::wait_or(&mut process::spawn(&mut command)?, deadline, stop)
        };
        if self.machine.shares_files() {
            if cfg!(windows) {
                return wait(job.command(&self.folder));
            }
            // It stays in this process's group, or it could not read the terminal.
            if self.machine.is_wine() {
                fs::write(self.path(STRAYS), wine::stray_ender(&self.folder))?;
            }
            let running = self.path(RUNNING);
            let script = format!("echo $$ >{}\n{}", quote(&running), self.script(job)?);
            let end = wait(link.command(&script));
            let _ = fs::remove_file(running);
            return end;
        }
        let (file, status) = (quote(&self.path(".job")), quote(&self.path(".status")));
        let script = format!("{}\necho $status >{status}", self.remote_script(job)?);
        let mut draft = tempfile::NamedTempFile::new()?;
        draft.write_all(format!("rm -f {status}\n{script}\n").as_bytes())?;
        link.send(draft.path(), &self.path(".job"))?;
        if let end @ End::TimedOut(_) = wait(link.command(&format!("sh {file}")))? {
            return Ok(end);
        }
        match link.read(&format!("cat {status}")).map(|text| text.trim().parse()) {
            Ok(Ok(status)) => Ok(link::end_of(status)),
            _ => bail!("the connection to {} was lost while the program ran", self.machine),
        }
    }

    /// Why the machine could never start `job`, whatever the program does.
    pub fn obstacle(&self, job: &Job) -> Option<String> {
        self.script(job).err().map(|error| format!("{error:#}"))
    }

    fn script(&self, job: &Job) -> Result<String> {
        if let Some(wine) = &self.machine.wine {
            return wine.job(job, &self.folder)?.script(&self.folder, Target::host().family, &[]);
        }
        let prefix = match &self.machine.on {
            On::Qemu(root) => qemu::prefix(root, Path::new(&job.program))?,
            _ => Vec::new(),
        };
        job.script(&self.folder, self.machine.system.os, &prefix)
    }

    /// Leaves the job's exit status in `$status`. adbd and sshd give each connection a process
    /// group, which this shell usually leads. The job's own id serves where it does not.
    fn remote_script(&self, job: &Job) -> Result<String> {
        let running = quote(&self.path(RUNNING));
        let inner = format!("echo $$ >>{running}\n{}", self.script(job)?);
        Ok(format!("echo -$$ >{running}; sh -c {}; status=$?; rm -f {running}", quote(&inner)))
    }
}

impl Drop for Workspace<'_> {
    fn drop(&mut self) {
        interrupt::clear(&self.machine.link, &self.folder);
    }
}

/// A temporary folder on this machine that no other user can enter.
pub fn private_folder() -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(PermissionsExt::from_mode(0o700));
    builder.prefix("clforge-").tempdir().context("cannot make a temporary folder")
}
