//! Whether a check's kernels ran: only if its report names a driver, or a twin saw a launch.

use std::cell::OnceCell;

use anyhow::Result;
use clforge_devices::Device;
use clforge_twin::REAL;

use super::outcome::Driver;
use super::row::Row;
use super::said::Kernels;
use super::verdict::{Doubt, Verdict};
use crate::deploy::{Stage, Twinned, twin};
use crate::doctor;
use crate::machine::Job;
use crate::project::settings::Check;
use crate::support::process::Captured;
use crate::support::progress;
use crate::toolchain::Options;

const ADVICE: &str = r#"have it print {"driver": "gpu"} or "cpu" once its kernels have run"#;

pub struct Witness<'a> {
    stage: &'a Stage<'a>,
    options: &'a Options,
    /// The value of `--device`.
    device: Option<String>,
    devices: OnceCell<Option<Vec<Device>>>,
    /// A twin that imitates nothing and only watches, or why there is none.
    watcher: OnceCell<Result<Twinned, String>>,
}

impl<'a> Witness<'a> {
    pub fn new(stage: &'a Stage<'a>, options: &'a Options, device: Option<String>) -> Self {
        Self { stage, options, device, devices: OnceCell::new(), watcher: OnceCell::new() }
    }

    /// Gives `verdict` the real driver on which its kernels ran, and holds it to `opencl = true`.
    pub fn settle(
        &self,
        check: &Check,
        verdict: &mut Verdict,
        capture: impl Fn(&Job) -> Result<Captured>,
    ) -> Result<()> {
        if let Some(twin) = &self.stage.twin {
            let launched = twin.launched(&self.stage.workspace)?;
            verdict.kernels = match verdict.kernels.take() {
                denied @ Some((Driver::None, _)) => denied,
                None => launched.as_ref().map(kernels_on),
                // The report names the device that the twin poses as.
                Some(_) => {
                    let beneath = launched.as_ref().or(twin.beneath.as_ref());
                    Some(beneath.map_or((Driver::Cpu, None), kernels_on))
                }
            };
        }
        if check.opencl && !matches!(verdict.kernels, Some((Driver::Cpu | Driver::Gpu, _))) {
            self.demand(check, verdict, capture)?;
        }
        // This simulator claims to be every type of device.
        if let Some((driver @ Driver::Gpu, Some(device))) = &mut verdict.kernels
            && device.starts_with("Oclgrind")
        {
            *driver = Driver::Cpu;
        }
        Ok(())
    }

    /// For a check that has to run kernels, and has shown none.
    fn demand(
        &self,
        check: &Check,
        verdict: &mut Verdict,
        capture: impl Fn(&Job) -> Result<Captured>,
    ) -> Result<()> {
        let hidden = self.stage.app.as_ref().and_then(|app| app.hidden.as_ref());
        let shows_nothing = verdict.gave_up || verdict.has_passed();
        if let Some(hidden) = hidden.filter(|_| shows_nothing) {
            verdict.rows = vec![Row::skip(&check.name, hidden)];
        } else if shows_nothing && self.devices().is_some_and(<[_]>::is_empty) {
            let machine = self.stage.machine;
            let reason = format!("no OpenCL device: `clforge doctor --on {machine}` says why");
            verdict.rows = vec![Row::skip(&check.name, reason)];
        } else if verdict.has_passed() {
            let seen = match (&verdict.kernels, &self.stage.twin) {
                (Some(_), _) => Err(Doubt::Fail("its report says that no kernel ran".to_owned())),
                (None, Some(_)) => Err(no_launch()),
                (None, None) => self.watch(check, capture)?,
            };
            match seen {
                Ok(kernels) => verdict.kernels = Some(kernels),
                Err(doubt) => verdict.withdraw(&doubt),
            }
        }
        Ok(())
    }

    /// Runs it once more, on the watcher. The first run met the machine's drivers as they are.
    fn watch(
        &self,
        check: &Check,
        capture: impl Fn(&Job) -> Result<Captured>,
    ) -> Result<Result<Kernels, Doubt>> {
        let unseen = |why: &str| {
            Err(Doubt::Skip(format!("no kernel is known to have run: {ADVICE} ({why})")))
        };
        let watcher = match self.watcher.get_or_init(|| self.watcher()) {
            Ok(watcher) => watcher,
            Err(why) => return Ok(unseen(why)),
        };
        progress::status("Watching", format_args!("{} for a kernel's launch", check.name));
        let ran = capture(&self.stage.command(&check.run).envs(watcher.variables.clone()))?;
        let (again, launched) =
            (Verdict::of(&check.name, &ran), watcher.launched(&self.stage.workspace)?);
        let watched = |row: &Row| format!("run again to watch for a launch: {}", row.detail);
        Ok(match again.failure() {
            Some(row) if !again.gave_up || launched.is_some() => Err(Doubt::Fail(watched(row))),
            _ if !again.has_passed() => unseen(&watched(&again.rows[0])),
            _ => launched.as_ref().map(kernels_on).ok_or_else(no_launch),
        })
    }

    fn watcher(&self) -> Result<Twinned, String> {
        let has_gpu = self.devices().is_some_and(|devices| devices.iter().any(Device::is_gpu));
        let request = twin::Request {
            profile: REAL.to_owned(),
            wrap: self.device.clone().or(has_gpu.then(|| "gpu".to_owned())),
            faults: Some(String::new()),
            offline: self.options.offline,
            variables: self.stage.environment(),
            device: None,
        };
        Twinned::set(self.stage, &request).map_err(|error| format!("{error:#}"))
    }

    /// The devices that a program may have used. `None` when they cannot be listed.
    fn devices(&self) -> Option<&[Device]> {
        let list = || {
            if let Some(twin) = &self.stage.twin {
                return twin.beneath.clone().map(|device| vec![device]);
            }
            let (machine, target) = (self.stage.machine, self.stage.payload.target);
            let (request, variables) = (Default::default(), self.stage.environment());
            let report = doctor::examine(machine, target, self.options, &request, &variables);
            let report =
                report.inspect_err(|error| progress::warning(format_args!("{error:#}"))).ok()?;
            Some(report.devices().into_iter().map(|(_, seen)| seen.device.clone()).collect())
        };
        self.devices.get_or_init(list).as_deref()
    }
}

fn no_launch() -> Doubt {
    Doubt::Fail(format!("it was seen to launch no kernel: drop `opencl = true`, or {ADVICE}"))
}

fn kernels_on(device: &Device) -> Kernels {
    (if device.is_gpu() { Driver::Gpu } else { Driver::Cpu }, Some(device.model()))
}
