//! Running a project's checks on a stage, one new process each.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::{Duration, Instant};

use anyhow::Result;
use clforge_devices::Device;

use super::outcome::{Driver, Execution, Row, Run, Status};
use super::settings::{Check, Words};
use super::stage::Stage;
use super::verdict::Verdict;
use crate::build::Options;
use crate::process::{Captured, End};
use crate::report::printable;
use crate::{doctor, progress};

const USUAL_SECONDS: u32 = 300;
/// How many times longer an emulated check may take.
const EMULATION: u32 = 10;
/// How programs commonly refuse an option: Python, clap and GNU's with 2, BSD's with 64.
const WRONG_USAGE: [End; 2] = [End::Exited(2), End::Exited(64)];

/// What the host's build printed, or why that is not known, by the index of the check.
pub type HostAnswers = HashMap<usize, Result<String, String>>;

pub struct Checker<'a> {
    pub stage: &'a Stage<'a>,
    /// In place of each check's own.
    pub deadline: Option<Duration>,
    pub options: &'a Options,
}

/// For a project that lists no checks: each of its programs must at least start.
pub fn starts<'a>(programs: impl Iterator<Item = &'a str>) -> Vec<Check> {
    let check = |program: &str| Check {
        name: format!("start {program}"),
        run: Words { program: program.to_owned(), arguments: vec!["--help".to_owned()] },
        opencl: false,
        same_as_host: false,
        timeout: NonZeroU32::new(60),
        only_starts: true,
    };
    programs.map(check).collect()
}

impl Checker<'_> {
    /// Adds the rows of `checks` to `run`, and the evidence that they give.
    pub fn check_all(&self, checks: &[Check], host: &HostAnswers, run: &mut Run) {
        let devices = OnceCell::new();
        let (mut stopped, mut exit) = (None, None);
        for (index, check) in checks.iter().enumerate() {
            let obstacle = || self.stage.workspace.obstacle(&self.stage.command(&check.run));
            if let Some(reason) = stopped.clone().or_else(obstacle) {
                run.checks.push(Row::new(&check.name, Status::Skip, reason));
                continue;
            }
            progress::status("Checking", format_args!("{} of {}", check.name, run.title()));
            let began = Instant::now();
            let ran = match self.capture(check) {
                Ok(ran) => ran,
                Err(error) => {
                    run.checks.push(Row::error(&check.name, &format!("{error:#}")));
                    stopped = Some("the machine was lost".to_owned());
                    continue;
                }
            };
            let seconds = began.elapsed().as_millis() as f64 / 1e3;
            if let End::TimedOut(_) = ran.end {
                stopped = Some(format!("`{}` hung, and the driver may be stuck", check.name));
            }
            let mut verdict = Verdict::of(&check.name, &ran);
            if check.only_starts && (ran.end.success() || WRONG_USAGE.contains(&ran.end)) {
                let detail = format!("with --help it {}; the project lists no checks", ran.end);
                verdict.rows = vec![Row::new(&check.name, Status::Pass, detail)];
            }
            if verdict.has_run {
                let is_native = self.stage.machine.is_native(self.stage.payload.target);
                run.evidence.execution =
                    if is_native { Execution::Native } else { Execution::Emulated };
            }
            if check.opencl && verdict.kernels.is_none() {
                self.infer_kernels(&mut verdict, devices.get_or_init(|| self.devices()).as_deref());
            }
            if check.same_as_host && verdict.rows[0].status == Status::Pass && ran.end.success() {
                let (status, detail) = compare(&self.masked(&ran), host.get(&index));
                verdict.rows[0] = Row::new(&verdict.rows[0].name, status, detail);
            }
            let driver = verdict.kernels.as_ref().map(|(driver, _)| *driver);
            let driver = driver.or(check.opencl.then_some(Driver::None));
            let execution = verdict.has_run.then_some(run.evidence.execution);
            self.note_kernels(verdict.kernels.take(), run);
            let output = transcript(&check.run, &ran);
            if verdict.unclean {
                let detail = format!("`{}` {} after it had reported", check.name, ran.end);
                let row = Row::new("clean-exit", Status::Fail, detail);
                exit = Some(Row { output: output.clone(), ..row });
            } else if verdict.reported && exit.is_none() {
                exit = Some(Row::new("clean-exit", Status::Pass, "none died after its work"));
            }
            let seconds = seconds / verdict.rows.len() as f64;
            let finish = |row| Row { seconds, execution, driver, output: output.clone(), ..row };
            run.checks.extend(verdict.rows.into_iter().map(finish));
        }
        run.checks.extend(exit);
    }

    /// What the checks that are compared with the host print on this stage.
    pub fn answers(&self, checks: &[Check]) -> HostAnswers {
        let answer = |check: &Check| match self.capture(check) {
            Ok(ran) if ran.end.success() => Ok(self.masked(&ran)),
            Ok(ran) => Err(format!("on the host it {}", ran.end)),
            Err(error) => Err(format!("{error:#}")),
        };
        let compared = checks.iter().enumerate().filter(|(_, check)| check.same_as_host);
        compared.map(|(index, check)| (index, answer(check))).collect()
    }

    fn capture(&self, check: &Check) -> Result<Captured> {
        let is_native = self.stage.machine.is_native(self.stage.payload.target);
        let own = Duration::from_secs(check.timeout.map_or(USUAL_SECONDS, NonZeroU32::get).into());
        let deadline = self.deadline.unwrap_or(if is_native { own } else { own * EMULATION });
        self.stage.workspace.capture(&self.stage.command(&check.run), deadline)
    }

    /// Standard output, less what differs from one run to the next.
    fn masked(&self, ran: &Captured) -> String {
        ran.stdout.replace(self.stage.workspace.folder(), "{folder}").replace("\r\n", "\n")
    }

    /// The devices that a program may have used. `None` when they cannot be listed.
    fn devices(&self) -> Option<Vec<Device>> {
        if let Some(twin) = &self.stage.twin {
            return twin.beneath.clone().map(|device| vec![device]);
        }
        let (machine, target) = (self.stage.machine, self.stage.payload.target);
        let (request, variables) = (Default::default(), self.stage.environment());
        let report = doctor::examine(machine, target, self.options, &request, &variables);
        let report =
            report.inspect_err(|error| progress::warning(format_args!("{error:#}"))).ok()?;
        Some(report.devices().into_iter().map(|(_, seen)| seen.device.clone()).collect())
    }

    /// For a check that runs kernels and does not say where: the weakest device that it could use.
    fn infer_kernels(&self, verdict: &mut Verdict, devices: Option<&[Device]>) {
        if let Some([]) = devices {
            let machine = self.stage.machine;
            let reason = format!("no OpenCL device: `clforge doctor --on {machine}` says why");
            verdict.rows = vec![Row::new(&verdict.rows[0].name, Status::Skip, reason)];
        } else if verdict.rows.iter().all(|row| row.status == Status::Pass) {
            let is_gpu = devices.is_some_and(|devices| devices.iter().all(Device::is_gpu));
            let name = devices.filter(|devices| devices.len() == 1).map(|only| only[0].model());
            verdict.kernels = Some((if is_gpu { Driver::Gpu } else { Driver::Cpu }, name));
        }
    }

    fn note_kernels(&self, kernels: Option<(Driver, Option<String>)>, run: &mut Run) {
        let Some(mut kernels) = kernels.filter(|(driver, _)| *driver != Driver::None) else {
            return;
        };
        if let Some(twin) = &self.stage.twin {
            let is_gpu = twin.beneath.as_ref().is_some_and(Device::is_gpu);
            let driver = if is_gpu { Driver::Gpu } else { Driver::Cpu };
            kernels = (driver, twin.beneath.as_ref().map(Device::model));
        }
        // This simulator claims to be every type of device.
        if kernels.1.as_ref().is_some_and(|device| device.starts_with("Oclgrind")) {
            kernels.0 = Driver::Cpu;
        }
        if kernels.0 > run.evidence.driver {
            (run.evidence.driver, run.evidence.device) =
                (kernels.0, kernels.1.as_deref().map(printable));
        }
    }
}

/// `host` is `None` when this is the host's own build, on the host.
fn compare(here: &str, host: Option<&Result<String, String>>) -> (Status, String) {
    match host {
        // Either would equal the host's output, whatever the program had computed.
        _ if here.trim().is_empty() => (Status::Fail, "it prints nothing to compare".to_owned()),
        _ if here.contains(char::REPLACEMENT_CHARACTER) => {
            (Status::Fail, "only text can be compared: have it print a digest".to_owned())
        }
        None => (Status::Pass, "it ran on the host itself".to_owned()),
        Some(Err(why)) => (Status::Skip, format!("it ran, but {why}")),
        Some(Ok(host)) if host == here => (Status::Pass, "the same as on the host".to_owned()),
        Some(Ok(host)) => {
            let same = here.chars().zip(host.chars()).take_while(|(a, b)| a == b).count();
            let around = |text: &str| -> String {
                text.chars().skip(same.saturating_sub(20)).take(50).collect()
            };
            (Status::Fail, format!("it prints {:?}, and the host {:?}", around(here), around(host)))
        }
    }
}

fn transcript(words: &Words, ran: &Captured) -> String {
    let words: Vec<String> = words.clone().into();
    let streams = [&ran.stdout, &ran.stderr].map(|stream| stream.trim_end());
    let streams = streams.iter().filter(|stream| !stream.is_empty());
    let said: String = streams.map(|stream| printable(stream) + "\n").collect();
    format!("$ {}\n{said}[{}]\n", words.join(" "), ran.end)
}
