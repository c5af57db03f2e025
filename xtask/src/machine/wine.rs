//! Wine, which runs Windows programs on this machine, in a prefix of clforge's own.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};
use clforge_targets::windows;

use super::{Job, Unreachable};
use crate::binary::{Binary, Format};
use crate::support::cache::Cache;
use crate::support::process::{Captured, End};
use crate::support::{cache, files, process, progress};

const DEADLINE: Duration = Duration::from_secs(1200);
/// It says nothing of its own but why a program did not load. It offers no download, adds nothing
/// to the desktop's menus, and starts no debugger after a crash.
const VARIABLES: [(&str, &str); 2] = [
    ("WINEDEBUG", "-all,err+module"),
    ("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d"),
];

#[derive(Clone, Debug)]
pub struct Wine {
    program: PathBuf,
    /// The cache's entry for its prefix, which another version would rewrite.
    entry: String,
}

impl Wine {
    pub fn find() -> Result<Self> {
        let program = which::which("wine").or_else(|_| which::which("wine64")).map_err(|_| {
            let fix = "On Debian and Ubuntu:\nsudo apt install wine wine64";
            Unreachable::new("wine-missing", "wine is not on PATH", fix)
        })?;
        let version = process::read(Command::new(&program).arg("--version"), DEADLINE)?;
        Ok(Self { program, entry: format!("wine/{}", cache::key(version)) })
    }

    /// Makes its prefix, once.
    pub fn prepare(&self) -> Result<PathBuf> {
        Cache::open()?.get_or_fill(&self.entry, |prefix| {
            progress::status("Preparing", "a prefix for wine, once");
            // Wine 8 would call itself Windows 7.
            for words in ["wineboot --init", "winecfg -v win10"] {
                let mut wine = Command::new(&self.program);
                wine.args(words.split(' ')).envs(VARIABLES).env("WINEPREFIX", prefix);
                process::read(&mut wine, DEADLINE)?;
            }
            // Wine 8 lacks this library, without which no Rust program starts.
            let random = prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
            if random.exists() {
                return Ok(());
            }
            files::replace(
                &random,
                windows::forwarding_dll("ProcessPrng", "advapi32.SystemFunction036"),
            )
        })
    }

    /// The job that has wine run `job`. A name without a path is one of wine's own programs.
    pub fn job(&self, job: &Job) -> Result<Job> {
        let file = Path::new(&job.program);
        ensure!(
            !file.is_absolute() || Binary::is(file, Format::Pe),
            "{} is no Windows program, as wine needs",
            job.program
        );
        // The drive Z: is this machine's root.
        let folders = job.programs.iter().chain(&job.libraries).map(|it| format!("Z:{it}"));
        let own = [
            ("WINEPREFIX", self.prepare()?.display().to_string()),
            ("WINEPATH", Vec::from_iter(folders).join(";")),
        ];
        let variables =
            VARIABLES.map(|(name, value)| (name, value.to_owned())).into_iter().chain(own);
        let mut outer = Job::new(self.program.display().to_string())
            .args([&job.program].into_iter().chain(&job.arguments))
            .envs(variables.map(|(name, value)| (name.to_owned(), value)))
            .envs(job.variables.clone());
        outer.folder.clone_from(&job.folder);
        Ok(outer)
    }
}

/// Of an exception, an exit status keeps one byte, which a program could have chosen.
pub fn tell_crash(ran: &mut Captured) {
    if matches!(ran.end, End::Exited(1..)) && ran.stderr.contains("wine: Unhandled ") {
        ran.end = End::Signalled(if ran.stderr.contains("Unhandled page fault") { 11 } else { 6 });
    }
}
