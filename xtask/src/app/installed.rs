//! An app on a device: `pm` installs it, `am` starts it, and `run-as` reaches its files.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clforge_targets::Target;

use super::Contents;
use super::log::Log;
use crate::helper::ACTIVITY;
use crate::machine::{Workspace, private_folder};
use crate::package::apk::{ACTIVITY_CLASS, Apk, OLDEST_LEVEL};
use crate::project::settings::AppSettings;
use crate::support::process::{End, quote};
use crate::support::progress;
use crate::toolchain::Options;

/// Its workspace's name follows this, so an app is never another run's, nor anybody else's.
const PACKAGE: &str = "clforge.check.run";
/// A phone may wait for its owner to agree.
const INSTALL: Duration = Duration::from_secs(300);
const START_SECONDS: u64 = 60;
/// In the workspace: when the last job began. Before then, its process id may have been another's.
const BEGAN: &str = ".app-began";

pub struct Installed {
    package: String,
    /// Android gives it to the activity.
    pub folder: String,
}

impl Installed {
    pub fn new(
        workspace: &Workspace,
        target: &Target,
        contents: &Contents,
        settings: &AppSettings,
        options: &Options,
    ) -> Result<Self> {
        let (runs, id) = workspace.folder().rsplit_once('/').expect("is absolute");
        let package = format!("{PACKAGE}{id}");
        let apk = Apk {
            package: &package,
            min_sdk: options.minimums()?.api_level.max(OLDEST_LEVEL),
            target_sdk: settings.target_sdk(),
            native_libraries: &super::declared(settings),
            abi: target.abi.as_deref().with_context(|| format!("{target} has no ABI"))?,
            libraries: &contents.libraries,
            activity: ACTIVITY,
        };
        let scratch = private_folder()?;
        let file = scratch.path().join("app.apk");
        fs::write(&file, apk.bytes()?)?;
        let there = quote(&workspace.push(&file, ".app.apk")?);

        progress::status("Installing", format_args!("{package} on {}", workspace.machine()));
        // `pm` also fails for an app that the device refused.
        let is_absent = format!("left=$(pm list packages {package}) && [ -z \"$left\" ]");
        let machine = workspace.machine();
        workspace.undo_with(
            &format!("pm uninstall {package} || {{ {is_absent}; }}"),
            format!(
                "the app may still be on {machine}, with your files: `adb uninstall {package}`"
            ),
        )?;
        let script = format!("{}\npm install {there} 2>&1", sweep(runs));
        let ran = workspace.shell(&script, INSTALL)?;
        let mut app = Self { package, folder: String::new() };
        if !ran.stdout.lines().any(|line| line.trim() == "Success") {
            let said = ran.stdout.lines().map(str::trim).find(|it| it.contains("INSTALL_"));
            let said = said.unwrap_or(ran.stdout.trim());
            let said = if said.is_empty() { format!("pm {}", ran.end) } else { said.to_owned() };
            bail!("the device refused the app: {said}\n{}", install_advice(&said));
        }

        let enter = format!("run-as {} sh -c 'mkdir -p files && cd files && pwd'", app.package);
        let entered = workspace.read(&enter).context("run-as cannot reach the app's files");
        app.folder = entered.map_err(|error| explained(workspace, error))?.trim().to_owned();
        for name in contents.data.keys() {
            let (from, to) = (quote(&workspace.path(name)), quote(&format!("./{name}")));
            let copy = app.inside(&format!("to={to}; mkdir -p \"${{to%/*}}\" && cat >\"$to\""));
            let ran = workspace.shell(&format!("cat {from} | {copy}"), INSTALL)?;
            anyhow::ensure!(ran.end.success(), "cannot give the app {name}: {}", ran.stderr.trim());
        }
        Ok(app)
    }

    /// A command that runs `script` as the app's user, in its folder.
    pub fn inside(&self, script: &str) -> String {
        format!("run-as {} sh -c {}", self.package, quote(&format!("cd files || exit; {script}")))
    }

    /// Starts a new process after the script `prepare`, and waits for its end. Gives its id, and
    /// whether it had to be ended.
    pub fn run(
        &self,
        workspace: &Workspace,
        prepare: &str,
        deadline: Duration,
    ) -> Result<(u32, Option<End>)> {
        let pid = self.start(workspace, prepare, deadline);
        let pid = pid.map_err(|error| explained(workspace, error))?;
        let waited =
            workspace.shell(&format!("while [ -d /proc/{pid} ]; do sleep 0.1; done"), deadline)?;
        // Android starts a visible app again when it dies.
        workspace.read(&format!("am force-stop {}", self.package))?;
        Ok((pid, Some(waited.end).filter(|end| matches!(end, End::TimedOut(_)))))
    }

    fn start(&self, workspace: &Workspace, prepare: &str, deadline: Duration) -> Result<u32> {
        // With -W it would wait for a window, which a short job never draws. Its status tells nothing.
        let start = format!("am start -n {}/{ACTIVITY_CLASS} 2>&1; true", self.package);
        let began = quote(&workspace.path(BEGAN));
        let said = workspace.read(&format!("date +%s >{began}\n{prepare} || exit\n{start}"))?;
        let is_refusal = |line: &&str| line.starts_with("Error:") || line.contains("Exception");
        if let Some(refusal) = said.lines().find(is_refusal) {
            bail!("Android did not start the app: {}", refusal.trim());
        }
        let seconds = deadline.as_secs().min(START_SECONDS);
        let wait = self.inside(&format!(
            "left={seconds}0; until [ -s .pid ] || [ $left -le 0 ]; do left=$((left - 1)); sleep 0.1; \
             done; cat .pid"
        ));
        let waited = workspace.shell(&wait, Duration::from_secs(START_SECONDS * 5))?;
        waited.stdout.trim().parse().or_else(|_| {
            let log = self.log(workspace, None)?;
            bail!(
                "the app did not start within {seconds} s: unlock the screen, and close any dialog\n{log}"
            )
        })
    }

    pub fn log(&self, workspace: &Workspace, pid: Option<u32>) -> Result<Log> {
        // Other processes report a death, a moment after it.
        let since = format!("-T \"$(cat {}).000\"", quote(&workspace.path(BEGAN)));
        let dump =
            format!("sleep 1; logcat -d -v threadtime {since} -b main -b system -b crash; true");
        Ok(Log::of(&workspace.read(&dump)?, &self.package, pid))
    }
}

/// A script that uninstalls the apps whose workspaces are no longer in `runs`, as after a lost
/// connection.
fn sweep(runs: &str) -> String {
    let (runs, id) = (quote(runs), "[0-9a-f]".repeat(16));
    format!(
        "for line in $(pm list packages {PACKAGE}); do case $line in package:{PACKAGE}{id})\n\
         [ -d {runs}/${{line#package:{PACKAGE}}} ] || pm uninstall ${{line#package:}} >&2;; esac; done"
    )
}

/// Until a phone is first unlocked, apps have no files and their activities do not exist.
fn explained(workspace: &Workspace, error: anyhow::Error) -> anyhow::Error {
    match workspace.read("am get-started-user-state 0") {
        Ok(state) if state.contains("RUNNING_LOCKED") => {
            anyhow!("the screen has been locked since the device started: unlock it\n{error:#}")
        }
        _ => error,
    }
}

fn install_advice(refusal: &str) -> &'static str {
    const ADVICE: [(&str, &str); 5] = [
        (
            "USER_RESTRICTED",
            "Unlock it, allow \"Install via USB\" in its developer options, and agree when it asks.",
        ),
        (
            "VERIFICATION",
            "Turn off \"Verify apps over USB\" in its developer options, or agree when it asks.",
        ),
        ("INSUFFICIENT_STORAGE", "Free some of its storage."),
        ("OLDER_SDK", "Lower --platform to its API level."),
        ("DEPRECATED_SDK", "Raise `smoke.app.target-sdk`."),
    ];
    let known = ADVICE.iter().find(|(code, _)| refusal.contains(code));
    known.map_or("Unlock it, and see whether it asks anything.", |(_, advice)| advice)
}
