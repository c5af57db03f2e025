//! The parent's side of a visit.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use super::{Event, MARK, Task, Work};
use crate::Launcher;
use crate::report::{Check, Death, End, Outcome, Session, Stage, Test};

/// Seconds for a step that only asks questions, and for one that compiles or computes.
const ASKING: u64 = 12;
const WORKING: u64 = 20;
const POLL: Duration = Duration::from_millis(5);
/// How long to wait for output that a dead child's own children hold open.
const DRAIN: Duration = Duration::from_secs(1);
const LONGEST_LINE: u64 = 1 << 20;
const KEPT_LINES: usize = 8;

/// A task, and the environment that it runs in. `None` removes a variable.
#[derive(Clone, Debug, Default)]
pub struct Visit {
    pub task: Task,
    pub environment: Vec<(String, Option<String>)>,
}

impl Visit {
    pub fn with(&self, work: Work) -> Self {
        Self { task: Task { work, ..self.task.clone() }, environment: self.environment.clone() }
    }
}

pub struct Supervisor<'a> {
    pub launcher: &'a Launcher,
    pub timeout_seconds: Option<u64>,
}

/// What the parent knows of a running child.
#[derive(Default)]
struct Watch {
    session: Session,
    stage: Stage,
    device: Option<usize>,
    test: Option<Test>,
    output: VecDeque<String>,
}

impl Supervisor<'_> {
    /// Only a failure to start a child is an error. When one device's test kills the child, the
    /// devices after it are tested in another.
    pub fn visit(&self, visit: &Visit) -> io::Result<Session> {
        let (mut session, mut died_on) = self.run(visit)?;
        while let (Work::Check(_), Some(device)) = (visit.task.work, died_on)
            && device + 1 < session.devices().count()
        {
            let (rest, died_again) = self.run(&visit.with(Work::Check(device + 1)))?;
            for (known, tested) in session.devices_mut().zip(rest.devices()).skip(device + 1) {
                *known = tested.clone();
            }
            died_on = died_again;
        }
        Ok(session)
    }

    fn run(&self, visit: &Visit) -> io::Result<(Session, Option<usize>)> {
        let (mut child, lines) = self.start(visit)?;
        let mut watch = Watch::default();
        let end = self.follow(&mut child, &lines, &mut watch)?;
        let drained = Instant::now() + DRAIN;
        while let Some(left) = drained.checked_duration_since(Instant::now())
            && let Ok(line) = lines.recv_timeout(left)
        {
            watch.take(&line);
        }
        Ok(watch.finish(end))
    }

    fn start(&self, visit: &Visit) -> io::Result<(Child, Receiver<String>)> {
        let (reader, writer) = io::pipe()?;
        let mut command = self.launcher.command();
        command.arg("visit").arg(serde_json::to_string(&visit.task)?);
        for (name, value) in &visit.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        let child = command.stdin(Stdio::null()).stderr(writer.try_clone()?).stdout(writer).spawn();
        let child = child.map_err(|error| {
            let program = command.get_program().display();
            io::Error::new(error.kind(), format!("cannot start {program}: {error}"))
        })?;
        // Bounded, so that a driver which prints without end is slowed and not stored.
        let (sender, lines) = mpsc::sync_channel(256);
        thread::spawn(move || {
            let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
            while let Ok(1..) = reader.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line)
                && sender.send(String::from_utf8_lossy(&line).into_owned()).is_ok()
            {
                line.clear();
            }
        });
        Ok((child, lines))
    }

    fn follow(
        &self,
        child: &mut Child,
        lines: &Receiver<String>,
        watch: &mut Watch,
    ) -> io::Result<End> {
        let mut last_event = Instant::now();
        loop {
            match lines.recv_timeout(POLL) {
                Ok(line) if watch.take(&line) => last_event = Instant::now(),
                Err(RecvTimeoutError::Disconnected) => thread::sleep(POLL),
                _ => {}
            }
            if let Some(status) = child.try_wait()? {
                return Ok(end_of(status));
            }
            let working = (Stage::Context..=Stage::Launch).contains(&watch.stage);
            let limit = self.timeout_seconds.unwrap_or(if working { WORKING } else { ASKING });
            if last_event.elapsed().as_secs() >= limit {
                child.kill()?;
                // A process that is stuck in a kernel driver outlives even this.
                let killed = Instant::now();
                while child.try_wait()?.is_none() && killed.elapsed() < DRAIN {
                    thread::sleep(POLL);
                }
                return Ok(End::Timeout(limit));
            }
        }
    }
}

/// What happened in a visit that printed `output`.
pub fn session_of(output: &str, end: End) -> Session {
    let mut watch = Watch::default();
    output.lines().for_each(|line| _ = watch.take(line));
    watch.finish(end).0
}

fn end_of(status: ExitStatus) -> End {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return End::Signal(signal);
    }
    status.code().map_or(End::Unknown, End::Exit)
}

impl Watch {
    /// Whether the line was an event.
    fn take(&mut self, line: &str) -> bool {
        let event = line.strip_prefix(MARK).and_then(|json| serde_json::from_str(json).ok());
        let Some(event) = event else {
            let printable = line.chars().filter(|c| !c.is_control()).take(300).collect::<String>();
            if !printable.trim().is_empty() && self.output.back() != Some(&printable) {
                self.output.push_back(printable);
                self.output.drain(..self.output.len().saturating_sub(KEPT_LINES));
            }
            return false;
        };
        let device = self.device.and_then(|index| self.session.devices_mut().nth(index));
        match (event, device) {
            (Event::KernelLimit(limit), Some(seen)) => seen.kernel_work_group_size = Some(limit),
            (Event::Measured(bench), Some(seen)) => seen.bench = Some(bench),
            (Event::End(outcome), Some(seen)) => {
                seen.checks.extend(self.test.take().map(|test| Check { test, outcome }));
            }
            (Event::Stage(stage), _) => self.stage = stage,
            (Event::LoadError(message), _) => self.session.load_error = Some(message),
            (Event::Gated, _) => self.session.gated = true,
            (Event::Listed { error }, _) => {
                (self.session.listed, self.session.error) = (true, error)
            }
            (Event::Platform(platform), _) => self.session.platforms.push(*platform),
            (Event::Begin { device, test }, _) => {
                (self.device, self.test) = (Some(device), Some(test))
            }
            (_, None) => {}
        }
        true
    }

    /// The session, and the device that the child died on.
    fn finish(mut self, end: End) -> (Session, Option<usize>) {
        self.session.output = Vec::from(self.output).join("\n");
        // A driver that calls `exit(0)` has not let the child finish.
        if (end, self.stage) == (End::Exit(0), Stage::Exit) {
            return (self.session, None);
        }
        let death = Death { stage: self.stage, end, output: self.session.output.clone() };
        let device = self.device.and_then(|index| self.session.devices_mut().nth(index));
        match (device, self.test) {
            (Some(seen), Some(test)) => {
                seen.checks.push(Check { test, outcome: Outcome::Died(death) })
            }
            _ => self.session.death = Some(death),
        }
        (self.session, self.device)
    }
}
