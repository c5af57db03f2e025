//! One run from beginning to end: build, audit, deliver, check.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use clforge_targets::Target;

use super::checks::{self, Checker, HostAnswers};
use super::outcome::{Row, Run, Status};
use super::settings::Check;
use super::subject::Built;
use super::{Payload, Request, Stage, Subject, last_part};
use crate::audit;
use crate::build::Options;
use crate::finding::{Finding, Severity};
use crate::machine::{Machine, Place};
use crate::report::printable;

type Pair = (Option<&'static Target>, Place);

const SHIM: &str = "This was a shim over glibc: it shows the ARM code, and nothing of bionic.";
const TWIN: &str = "A twin shows limits and known defects, never speed or the vendor's compiler.";

/// What the runs of one subject share.
pub struct Trials<'a> {
    subject: &'a Subject,
    request: &'a Request,
    options: Options,
    listed: Vec<Check>,
    /// By target: its files with the row of their audit, or why there are none.
    built: BTreeMap<&'static str, Result<(Payload, Row), String>>,
    /// Each program or library, with its target and the time at which that build left it.
    stamps: Vec<(PathBuf, &'static str, Option<SystemTime>)>,
    host: HostAnswers,
}

impl<'a> Trials<'a> {
    pub fn new(subject: &'a Subject, request: &'a Request) -> Result<Self> {
        let (mut listed, options) = (subject.settings().checks, subject.options()?);
        options.floors()?;
        let takes_model = |check: &Check| check.run.mentions("model");
        match &request.model {
            Some(model) => {
                super::check_model(model)?;
                let unused = "--model would go unused: no check of the project takes {model}";
                ensure!(listed.iter().any(takes_model), unused);
            }
            None => listed.retain(|check| !takes_model(check)),
        }
        let (built, stamps, host) = Default::default();
        Ok(Self { subject, request, options, listed, built, stamps, host })
    }

    /// Does this machine's part: builds and audits each target, and gets the host's answers.
    pub fn prepare(&mut self, pairs: &[Pair]) {
        let answered = pairs.iter().filter(|(_, place)| !matches!(place, Place::Lost { .. }));
        answered.filter_map(|(target, _)| *target).for_each(|target| self.build(target));
        let is_elsewhere = |pair: &Pair| matches!(pair, (Some(target), Place::Ready(machine)) if !self.is_host(machine, target));
        if pairs.iter().any(is_elsewhere) && self.listed.iter().any(|check| check.same_as_host) {
            self.host = self.host_answers().unwrap_or_else(|error| {
                let compared = self.listed.iter().enumerate().filter(|(_, it)| it.same_as_host);
                compared.map(|(index, _)| (index, Err(format!("{error:#}")))).collect()
            });
        }
    }

    /// Whether this is the run that all others are compared with. An archive has only one build.
    fn is_host(&self, machine: &Machine, target: &Target) -> bool {
        machine.is_local() && (target.is_host() || self.subject.archive().is_some())
    }

    fn build(&mut self, target: &'static Target) {
        if self.built.contains_key(&*target.name) {
            return;
        }
        let changed = |file: &Path| file.metadata().and_then(|it| it.modified()).ok();
        let built = self.subject.build(target).and_then(|mut built| {
            if let Some(model) = &self.request.model {
                built.payload.add_file(model, &model_name(model))?;
            }
            let stamp = |file: &PathBuf| (file.clone(), &*target.name, changed(file));
            // Cargo keeps each target's files apart by itself.
            if self.subject.packages().iter().any(|it| it.settings.smoke.build.is_some()) {
                self.stamps.extend(built.audited.iter().map(stamp));
            }
            let row = audit_row(&built);
            Ok((built.payload, row))
        });
        self.built.insert(&target.name, built.map_err(|error| format!("{error:#}")));
        // A phone would run another ABI's program, and the pass would go to the wrong one.
        for (file, earlier, _) in
            self.stamps.extract_if(.., |(file, _, then)| changed(file) != *then)
        {
            let file = file.display();
            let error =
                format!("the build for {target} replaced {file}: put {{target}} in its path");
            self.built.insert(earlier, Err(error));
        }
    }

    fn host_answers(&mut self) -> Result<HostAnswers> {
        ensure!(self.subject.archive().is_none(), "an archive has no host build to compare with");
        self.build(Target::host());
        let Ok((payload, _)) = &self.built[&*Target::host().name] else {
            anyhow::bail!("there is no host build to compare with");
        };
        self.on_stage(&Machine::local(), payload, None, |checker| checker.answers(&self.listed))
    }

    fn on_stage<T>(
        &self,
        machine: &Machine,
        payload: &Payload,
        like: Option<&str>,
        work: impl FnOnce(&Checker) -> T,
    ) -> Result<T> {
        let (conditions, options) = (&self.request.conditions, &self.options);
        let mut stage = Stage::set(machine, payload, conditions, like, options)?;
        if let Some(model) = &self.request.model {
            stage.define("model", stage.workspace.path(&model_name(model)));
        }
        Ok(work(&Checker { stage: &stage, deadline: conditions.deadline(), options }))
    }

    pub fn run(&self, (target, place): &Pair, like: Option<&str>) -> Run {
        let mut run = Run {
            target: target.map(|target| target.name.clone()),
            machine: place.name(),
            archive: self.subject.archive().map(ToOwned::to_owned),
            ..Run::default()
        };
        let built = target.and_then(|target| self.built.get(&*target.name));
        match (place, built) {
            (Place::Lost { error, .. }, _) => run.checks.push(Row::error("connect", error)),
            (_, Some(Err(error))) => run.checks.push(Row::error("build", error)),
            (_, Some(Ok((payload, audit)))) => {
                run.checks.push(audit.clone());
                self.check(place, payload, like, &mut run);
            }
            (_, None) => unreachable!("every machine that answered has a target, which was built"),
        }
        run
    }

    fn check(&self, place: &Place, payload: &Payload, like: Option<&str>, run: &mut Run) {
        let starts = checks::starts(payload.program_words());
        let checks = if self.listed.is_empty() { &starts } else { &self.listed };
        if checks.is_empty() {
            let reason = "the project has no program, and lists no checks";
            return run.checks.push(Row::new("start", Status::Skip, reason));
        }
        let machine = match self.machine(place, payload.target, like) {
            Ok(machine) => machine,
            Err(reason) => {
                let skip = |check: &Check| Row::new(&check.name, Status::Skip, &reason);
                return run.checks.extend(checks.iter().map(skip));
            }
        };
        let nothing = HostAnswers::new();
        let host = if self.is_host(machine, payload.target) { &nothing } else { &self.host };
        let checked = self.on_stage(machine, payload, like, |checker| {
            run.evidence.twin = checker.stage.twin.as_ref().map(|twin| twin.profile.clone());
            run.caveats.extend(run.evidence.twin.is_some().then(|| TWIN.to_owned()));
            run.caveats.extend(machine.system().shim.then(|| SHIM.to_owned()));
            checker.check_all(checks, host, run);
        });
        run.checks.extend(checked.err().map(|error| Row::error("deliver", &format!("{error:#}"))));
    }

    /// The machine of `place`, or the reason to skip it.
    fn machine<'p>(
        &self,
        place: &'p Place,
        target: &Target,
        like: Option<&str>,
    ) -> Result<&'p Machine, String> {
        let machine = match place {
            Place::Ready(machine) => machine,
            Place::Unfit { reason, .. } | Place::Lost { error: reason, .. } => {
                return Err(reason.clone());
            }
        };
        if let Some((its, floor)) = machine.system().api_level.zip(self.options.platform)
            && its < floor
        {
            return Err(format!("{machine} has API level {its}, and the build needs {floor}"));
        }
        like.and_then(|_| Stage::twin_refusal(machine, target)).map_or(Ok(machine), Err)
    }
}

/// It keeps its own name, from which a program may tell its format.
pub fn model_name(model: &Path) -> String {
    format!("model/{}", last_part(model))
}

fn audit_row(Built { audited, expected, .. }: &Built) -> Row {
    let inspect = |file| {
        audit::file(file, expected)
            .unwrap_or_else(|why| vec![audit::unreadable(format!("{why:#}"))])
    };
    let mut findings: Vec<Finding> = audited.iter().flat_map(|file| inspect(file)).collect();
    findings.retain(|finding| finding.severity != Severity::Info);
    findings.sort_by_key(|finding| finding.severity);
    let row = match findings.first() {
        _ if audited.is_empty() => {
            Row::new("audit", Status::Skip, "there is no ELF or Mach-O file")
        }
        None => {
            let names: Vec<_> = audited.iter().map(|file| last_part(file)).collect();
            Row::new("audit", Status::Pass, format_args!("no findings in {}", names.join(", ")))
        }
        Some(Finding { severity: Severity::Error, id, summary, .. }) => {
            Row::new("audit", Status::Fail, format_args!("{id}: {summary}"))
        }
        Some(Finding { id, summary, .. }) => {
            Row::new("audit", Status::Pass, format_args!("with a warning, {id}: {summary}"))
        }
    };
    Row { output: printable(&findings.iter().map(Finding::to_string).collect::<String>()), ..row }
}
