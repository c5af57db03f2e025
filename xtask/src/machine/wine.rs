//! Wine, which runs Windows programs on this machine, in a prefix of clforge's own.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clforge_targets::windows;

use super::{Job, Unreachable};
use crate::binary::{Binary, Format};
use crate::support::cache::Cache;
use crate::support::process::{Captured, End};
use crate::support::{cache, files, process, progress};

const DEADLINE: Duration = Duration::from_secs(1200);
/// It says nothing of its own but why a program did not load, or died.
const REPORTS: &str = "err+module,err+seh,err+virtual";
/// It offers no download, adds nothing to the desktop's menus, and starts no debugger after a crash.
const OVERRIDES: &str = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe=d";
const ARCH: &str = "win64";
/// The folders of a prefix that are on its `PATH`, below `drive_c/windows`.
const SEARCHED: [&str; 4] = ["system32", "", "system32/wbem", "system32/WindowsPowerShell/v1.0"];
/// The variable by which the processes of one workspace are known.
const MARK: &str = "WINE_WORKSPACE";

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
        Ok(Self { program, entry: format!("wine/{}", cache::key(format!("{version} {ARCH}"))) })
    }

    /// Makes its prefix, once.
    pub fn prepare(&self) -> Result<PathBuf> {
        Cache::open()?.get_or_fill(&self.entry, |prefix| {
            progress::status("Preparing", "a prefix for wine, once");
            // Wine 8 would call itself Windows 7.
            for words in ["wineboot --init", "winecfg -v win10"] {
                let mut wine = Command::new(&self.program);
                wine.args(words.split(' ')).envs(variables(prefix, &[]));
                process::read(&mut wine, DEADLINE)?;
            }
            unlink_folders(&prefix.join("drive_c/users"))?;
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

    /// The job that has wine run `job` in `workspace`.
    pub fn job(&self, job: &Job, workspace: &str) -> Result<Job> {
        let prefix = self.prepare()?;
        let folders = job.programs.iter().chain(&job.libraries).map(|it| format!("Z:{it}"));
        let path = ("WINEPATH".to_owned(), Vec::from_iter(folders).join(";"));
        let mut outer = Job::new(self.program.display().to_string())
            .args(starter(job, workspace, &prefix)?)
            .args(&job.arguments)
            .envs([path])
            .envs(variables(&prefix, &job.variables))
            .envs([(MARK.to_owned(), cache::key(workspace))]);
        outer.folder.clone_from(&job.folder);
        Ok(outer)
    }
}

/// Those of a job among wine's own, of which the later win. None can choose another prefix.
fn variables(prefix: &Path, given: &[(String, String)]) -> Vec<(String, String)> {
    let debug = given.iter().rfind(|it| it.0 == "WINEDEBUG").map_or("-all", |it| &it.1);
    let last = [
        ("WINEDEBUG", format!("{debug},{REPORTS}")),
        ("WINEARCH", ARCH.to_owned()),
        ("WINEPREFIX", prefix.display().to_string()),
    ];
    let first = [("WINEDLLOVERRIDES".to_owned(), OVERRIDES.to_owned())];
    [&first, given, &last.map(|(name, value)| (name.to_owned(), value))].concat()
}

/// Wine links Documents and the like to the user's own. They become empty folders.
fn unlink_folders(folder: &Path) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_symlink() {
            fs::remove_file(&path)?;
            fs::create_dir(&path)?;
        } else if path.is_dir() {
            unlink_folders(&path)?;
        }
    }
    Ok(())
}

/// The words before the arguments of `job`, if wine can start its program.
fn starter(job: &Job, workspace: &str, prefix: &Path) -> Result<Vec<String>> {
    let name = &job.program;
    // A path in Windows's spelling is for wine to find.
    if !name.starts_with('/') && name.contains(['\\', ':']) {
        return Ok(vec![name.clone()]);
    }
    let file = find(job, workspace, prefix).with_context(|| format!("wine has no `{name}`"))?;
    let path = file.display().to_string();
    if ![".bat", ".cmd"].iter().any(|it| path.to_lowercase().ends_with(it)) {
        ensure!(Binary::is(&file, Format::Pe), "{name} is no Windows program, as wine needs");
        return Ok(vec![path]);
    }
    for word in [&path].into_iter().chain(&job.arguments) {
        let is_text = !word.contains(['"', '%', '&', '|', '<', '>', '^', '\r', '\n']);
        ensure!(is_text, "cmd, which runs {name}, would not take `{word}` as text");
    }
    // The drive Z: is this machine's root. Without `@`, cmd drops the outermost quotes, and `call`
    // would lose the exit status.
    let path = format!("Z:{}", path.replace('/', "\\"));
    Ok(["cmd", "/c", "@", &path].map(String::from).into())
}

/// The file of a job's program, whose name may lack its extension and be in any case.
fn find(job: &Job, workspace: &str, prefix: &Path) -> Option<PathBuf> {
    let here = job.folder.as_deref().unwrap_or(workspace);
    let own = job.programs.iter().chain(&job.libraries).map(PathBuf::from);
    let wines = SEARCHED.map(|it| prefix.join("drive_c/windows").join(it));
    let searched = own.chain(wines).filter(|_| !job.program.contains('/'));
    let paths = [here.into()].into_iter().chain(searched).map(|it: PathBuf| it.join(&job.program));
    let found = paths.flat_map(|path| {
        ["", ".exe", ".com", ".bat", ".cmd"].into_iter().filter_map(move |extension| {
            let name = format!("{}{extension}", path.file_name()?.display());
            let exact = Some(path.with_file_name(&name)).filter(|it| it.is_file());
            exact.or_else(|| {
                let entries = fs::read_dir(path.parent()?).ok()?.flatten();
                let same = entries.filter(|it| it.file_name().eq_ignore_ascii_case(&name));
                same.map(|it| it.path()).find(|it| it.is_file())
            })
        })
    });
    found.min_by_key(|it| it.extension().is_none())
}

/// A script that ends what a job in this process's group has started. Wine leaves such children
/// with no parent. Its server and services, which other runs share, are in groups of their own.
pub fn stray_ender(workspace: &str) -> String {
    format!(
        "for p in $(pgrep -g $(ps -o pgid= -p {})); do \
         case $(ps eww -o command= -p $p) in *{MARK}={}*) kill -9 $p;; esac; done\n",
        std::process::id(),
        cache::key(workspace)
    )
}

/// Of an exception, an exit status keeps one byte, which a program could have chosen.
pub fn tell_crash(ran: &mut Captured) {
    // The start of one of wine's lines, more of its words, and the signal that is nearest.
    const DEATHS: [(&str, &str, i32); 4] = [
        ("wine: Unhandled ", "page fault", 11),
        ("err:virtual:", "stack overflow", 11),
        ("wine: Unhandled ", "", 6),
        ("err:seh:", "Unhandled exception code", 6),
    ];
    let says = |start, words| ran.stderr.lines().any(|it| it.contains(start) && it.contains(words));
    let death = DEATHS.into_iter().find(|(start, words, _)| says(*start, *words));
    if let (End::Exited(1..), Some((.., signal))) = (ran.end, death) {
        ran.end = End::Signalled(signal);
    }
}

/// `abort()` leaves no trace but its status.
pub fn tell_abort(ran: &mut Captured) {
    if ran.end == End::Exited(3) {
        ran.end = End::Signalled(6);
        ran.stderr += "clforge: under wine, status 3 is taken for abort()\n";
    }
}

#[cfg(all(test, unix))]
mod tests {
    use clforge_testkit::write;

    use super::*;

    #[test]
    fn a_job_keeps_the_prefix_and_the_reports_of_crashes() {
        let given = ["WINEPREFIX", "WINEARCH", "WINEDEBUG"].map(|it| (it.into(), "own".into()));
        let set = std::collections::BTreeMap::from_iter(variables(Path::new("/ours"), &given));
        assert_eq!([&set["WINEPREFIX"], &set["WINEARCH"]], ["/ours", "win64"]);
        assert_eq!(set["WINEDEBUG"], "own,err+module,err+seh,err+virtual");
    }

    #[test]
    fn a_script_starts_only_if_it_is_a_batch_file_whose_arguments_stay_text() {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path().join("Check.BAT"), "");
        write(folder.path().join("check.sh"), "#!/bin/sh\n");
        let start = |name: &str, argument: &str| {
            let job = Job::new(name).args([argument]);
            starter(&job, folder.path().to_str().unwrap(), folder.path())
                .map_or_else(|error| error.to_string(), |words| words.join(" "))
        };
        assert!(start("check", "a b").starts_with(r"cmd /c @ Z:\"));
        assert!(start("check.bat", "a&b").contains("as text"));
        assert!(start("./check.sh", "").contains("no Windows program"));
        assert_eq!(start("sh", ""), "wine has no `sh`");
    }
}
