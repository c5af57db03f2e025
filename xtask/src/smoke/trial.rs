//! One run from beginning to end: build, audit, deliver, check.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, ensure};
use clforge_targets::Target;

use super::Request;
use super::checks::{self, Checker, HostAnswers};
use super::compiled::Compiled;
use super::kernels::Witness;
use super::outcome::{Driver, Run};
use super::proof::Proof;
use super::row::{Row, Status};
use super::verdict::Doubt;
use crate::app::App;
use crate::audit::{self, Audit};
use crate::deploy::{Built, Conditions, Payload, Stage, Subject, Twinned};
use crate::machine::{Machine, Place, Workspace};
use crate::project::settings::Check;
use crate::support::finding::{Finding, Severity};
use crate::support::paths::last_part;
use crate::toolchain::Options;

type Pair = (Option<&'static Target>, Place);

const SHIM: &str = "This was a shim over glibc: it shows the ARM code, and nothing of bionic.";
const NAMESPACE: &str = "The app was emulated: its linker namespace is bionic's own, and the rest of Android is missing.";
const WINE: &str = "This was wine with this machine's drivers: it shows nothing of Windows's own.";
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
        let (settings, options) = (subject.settings(), subject.options()?);
        options.minimums()?;
        if let Some(model) = &request.model {
            super::check_model(model)?;
            let unused = "--model would go unused: no check of the project takes {model}";
            ensure!(settings.takes_model(), unused);
        }
        let (built, stamps, host) = Default::default();
        Ok(Self { subject, request, options, listed: settings.checks, built, stamps, host })
    }

    /// Does this machine's part: builds and audits each target, and gets the host's answers.
    pub fn prepare(&mut self, pairs: &[Pair]) {
        let answered = pairs.iter().filter(|(_, place)| !matches!(place, Place::Lost { .. }));
        answered.filter_map(|(target, _)| *target).for_each(|target| self.build(target));
        let is_elsewhere = |pair: &Pair| matches!(pair, (Some(target), Place::Ready(machine)) if !self.is_host(machine, target));
        let is_compared = |check: &Check| {
            check.same_as_host && (self.request.model.is_some() || !check.run.mentions("model"))
        };
        let differs = !self.request.like.is_empty() || pairs.iter().any(is_elsewhere);
        if differs && self.listed.iter().any(is_compared) {
            self.host = self.host_answers(pairs).unwrap_or_else(|doubt| {
                (0..self.listed.len()).map(|index| (index, Err(doubt.clone()))).collect()
            });
        }
    }

    /// Whether all runs are compared with this one, less its twin. An archive has only one build.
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
            self.listed.iter().try_for_each(|check| built.payload.check_command(&check.run))?;
            let stamp = |file: &PathBuf| (file.clone(), &*target.name, changed(file));
            // Any other build keeps each target's files apart by itself.
            if self.subject.packages().iter().any(|it| it.settings.build.in_source) {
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

    fn host_answers(&mut self, pairs: &[Pair]) -> Result<HostAnswers, Doubt> {
        let here = pairs.iter().find_map(|(target, place)| match place {
            Place::Ready(machine) => target.filter(|target| self.is_host(machine, target)),
            _ => None,
        });
        let why = "it ran, but an archive has no host build to compare with";
        let target = here.or(self.subject.archive().is_none().then(Target::host));
        let target = target.ok_or(Doubt::Skip(why.to_owned()))?;
        let failed =
            |why: &str| Doubt::Fail(format!("the host gave nothing to compare with: {why}"));
        self.build(target);
        let (payload, _) = self.built[&*target.name].as_ref().map_err(|why| failed(why))?;
        // With no run on this machine, `--device` names one of another's.
        let device = here.and(self.request.conditions.device.clone());
        let conditions = Conditions { device, ..self.request.conditions.clone() };
        let answers = |checker: &Checker| checker.answers(&self.listed);
        let answers = self.on_stage(&Machine::local(), payload, &conditions, None, answers);
        answers.map_err(|error| failed(&format!("{error:#}")))
    }

    fn on_stage<T>(
        &self,
        machine: &Machine,
        payload: &Payload,
        conditions: &Conditions,
        like: Option<&str>,
        work: impl FnOnce(&Checker) -> T,
    ) -> Result<T> {
        let model = self.request.model.iter().map(|model| model_name(model));
        let values =
            |there: &Workspace| Ok(model.map(|name| ("model", there.path(&name))).collect());
        let stage = Stage::set(machine, payload, conditions, like, &self.options, values)?;
        let witness = Witness::new(&stage, &self.options, conditions.device());
        Ok(work(&Checker { stage: &stage, deadline: conditions.deadline(), witness }))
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
        let loads = payload.libraries().filter(|_| self.request.as_app).map(Check::load);
        let loads = Vec::from_iter(loads);
        let checks = &Vec::from_iter(loads.iter().cloned().chain(match self.listed.is_empty() {
            true => payload.program_words().map(Check::start).collect(),
            false => [&self.listed[..], &payload.starts].concat(),
        }));
        if checks.is_empty() {
            let reason = "the project has no program, and lists no checks";
            return run.checks.push(Row::skip("start", reason));
        }
        let machine = match self.machine(place, payload.target, like) {
            Ok(machine) => machine,
            Err(reason) => {
                let skip = |check: &Check| checks::not_run(check, &reason);
                return run.checks.extend(checks.iter().map(skip));
            }
        };
        let host = (like.is_some() || !self.is_host(machine, payload.target)).then_some(&self.host);
        let app = self.request.as_app.then(|| self.subject.settings().app.unwrap_or_default());
        let mut conditions = Conditions { app, ..self.request.conditions.clone() };
        let compiled = like.filter(|_| machine.is_local() && !self.request.no_compiler);
        let compiled = compiled.and_then(Compiled::at_hand);
        conditions.env.extend(compiled.iter().map(Compiled::variable));
        let checked = self.on_stage(machine, payload, &conditions, like, |checker| {
            run.evidence.twin = checker.stage.twin.as_ref().map(|twin| twin.profile.clone());
            run.caveats.extend(run.evidence.twin.is_some().then(|| TWIN.to_owned()));
            run.caveats.extend(machine.system().shim.then(|| SHIM.to_owned()));
            run.caveats.extend(machine.is_wine().then(|| WINE.to_owned()));
            checker.check_all(checks, host, run);
            // That a library loads shows a run only of a project that has nothing else.
            if checks.len() > loads.len() {
                let is_load = |row: &&mut Row| loads.iter().any(|load| load.name == row.name);
                let passed = run.checks.iter_mut().filter(|row| row.status() == Status::Pass);
                passed.filter(is_load).for_each(|row| row.execution = None);
            }
            if let Some(app) = &checker.stage.app {
                let hidden = app.hidden.iter().filter(|_| run.evidence.driver == Driver::None);
                run.caveats.extend(hidden.map(|why| format!("Going by its lists, {why}.")));
                run.caveats.extend(app.is_emulated().then(|| NAMESPACE.to_owned()));
            }
            // While the stage stands, since a program may include its files.
            compiled.inspect(|compiled| compiled.check(run));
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
        if let Some((its, minimum)) = machine.system().api_level.zip(self.options.platform)
            && its < minimum
        {
            return Err(format!("{machine} has API level {its}, and the build needs {minimum}"));
        }
        let app = self.request.as_app.then(|| App::refusal(machine, target)).flatten();
        like.and_then(|_| Twinned::refusal(machine, target)).or(app).map_or(Ok(machine), Err)
    }
}

/// It keeps its own name, from which a program may tell its format.
pub fn model_name(model: &Path) -> String {
    format!("model/{}", last_part(model))
}

fn audit_row(Built { audited, expected, .. }: &Built) -> Row {
    let inspect = |file: &PathBuf| {
        let unreadable = |why| Audit::unreadable(last_part(file), &why);
        audit::inspect(file, expected).unwrap_or_else(unreadable).findings().to_vec()
    };
    let mut findings: Vec<Finding> = audited.iter().flat_map(inspect).collect();
    findings.retain(|finding| finding.severity != Severity::Info);
    // A library is judged with each file that loads it.
    let mut seen = BTreeSet::new();
    findings.retain(|finding| seen.insert(finding.summary.clone()));
    findings.sort_by_key(|finding| finding.severity);
    let detail = match findings.first() {
        _ if audited.is_empty() => return Row::skip("audit", "there is no ELF, Mach-O or PE file"),
        None => {
            let names: Vec<_> = audited.iter().map(|file| last_part(file)).collect();
            format!("no findings in {}", names.join(", "))
        }
        Some(Finding { severity: Severity::Error, id, summary, .. }) => format!("{id}: {summary}"),
        Some(Finding { id, summary, .. }) => format!("with a warning, {id}: {summary}"),
    };
    let row = Row::judged("audit", Proof::of_audit(audited, &findings), detail);
    row.with_output(&findings.iter().map(Finding::to_string).collect::<String>())
}
