//! Which machines, files and toolchains `doctor` is asked to examine.

use std::path::{self, Path, PathBuf};
use std::thread;

use anyhow::{Result, bail};
use clforge_probe::report::Report;
use clforge_targets::Target;

use super::{Diagnosis, Toolchain, examine, input, redact};
use crate::app::App;
use crate::machine::{Machine, On, Unreachable};
use crate::support::console::Usage;
use crate::support::{files, process, progress};
use crate::toolchain::Options;

#[derive(clap::Args)]
pub struct Request {
    /// Demand that this target is ready to build
    #[arg(short, long = "target", value_name = "TARGET", value_delimiter = ',')]
    targets: Vec<String>,
    /// The machine to examine: local, adb[:SERIAL], ssh:HOST, qemu:ROOT, wine or all
    #[arg(long, value_name = "MACHINE")]
    on: Option<On>,
    /// Diagnose from a saved report, clinfo's output or pasted errors (- is standard input)
    #[arg(long, value_name = "FILE", conflicts_with_all = ["on", "bench", "program", "timeout", "root"])]
    from: Option<PathBuf>,
    /// Write the facts for a bug tracker, without user names, home paths and serial numbers
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Print the page of a finding's id, or of a fault's number
    #[arg(long, value_name = "ID")]
    #[arg(conflicts_with_all = ["targets", "on", "from", "save", "bench", "program", "timeout", "root"])]
    pub explain: Option<String>,
    /// Measure bandwidth, fp32 and fp16 rates, transfer rates and launch latency
    #[arg(long)]
    bench: bool,
    /// Also run the probe inside an Android app, which is installed for the run
    #[arg(long, requires = "on", conflicts_with_all = ["from", "explain", "root"])]
    as_app: bool,
    /// How long a driver may take over one step [default: 12 to answer, 20 to compile or compute]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: Option<u64>,
    /// Read this folder in place of /, as the tests do
    #[arg(long, hide = true)]
    root: Option<PathBuf>,
    #[command(flatten)]
    options: Options,
    /// A command whose view of OpenCL is compared with the machine's. It is read, never run
    #[arg(last = true)]
    program: Vec<String>,
}

impl Request {
    pub fn diagnose(&self) -> Result<Diagnosis> {
        let asked = Target::select(&self.targets).map_err(|error| Usage(error.to_string()))?;
        self.options.minimums()?;
        if let Some(file) = &self.save {
            let from =
                self.from.as_deref().map(|it| if it == "-" { Path::new("/dev/stdin") } else { it });
            files::refuse_inputs("--save", file, self.program.iter().map(Path::new).chain(from))?;
        }
        if self.save.as_deref() == Some(Path::new("-")) {
            bail!(Usage("--save takes a file: standard output has the findings".to_owned()));
        }
        let is_here = self.from.is_none() && self.on.as_ref().is_none_or(|on| *on == On::Local);
        let listed =
            if asked.is_empty() && is_here { Vec::from_iter(Target::all()) } else { asked.clone() };
        if listed.is_empty() {
            self.refuse_build_flags()?;
        } else {
            self.options.must_apply(&listed)?;
        }
        let mut diagnosis = Diagnosis::default();
        let toolchains = thread::scope(|scope| {
            let toolchains = scope.spawn(|| match &listed[..] {
                [] => Vec::new(),
                listed => Toolchain::of_each(listed, &self.options.or_defaults_here()),
            });
            self.add_machines(&asked, &mut diagnosis)
                .map(|()| toolchains.join().expect("does not panic"))
        })?;
        diagnosis.add_toolchains(toolchains, !asked.is_empty());
        Ok(diagnosis)
    }

    /// For a run that looks at no toolchain.
    pub fn refuse_build_flags(&self) -> Result<()> {
        // Another machine's probe is built with the minimums.
        let is_idle = |flag: &&str| self.on.is_none() || !Options::MINIMUMS.contains(flag);
        let Some(flag) = self.options.given().find(is_idle) else { return Ok(()) };
        bail!(Usage(format!(
            "{flag} concerns a toolchain, and none is examined: leave it out, or write \
             `clforge doctor --target TARGET {flag} ...`"
        )))
    }

    fn add_machines(&self, asked: &[&'static Target], diagnosis: &mut Diagnosis) -> Result<()> {
        let mut add = |name: &str, report: Result<Report>| {
            match (&self.save, &report) {
                (Some(file), Ok(report)) => {
                    let read =
                        report.program.iter().flat_map(|it| it.wrappers.iter().chain([&it.path]));
                    files::refuse_inputs("--save", file, read)?;
                    redact::save(report, name.strip_prefix("adb:"), file)?;
                    progress::status("Saved", file.display());
                }
                (Some(file), Err(_)) => {
                    progress::note(format_args!("{} was not written", file.display()))
                }
                (None, _) => {}
            }
            diagnosis.add(name, report)
        };
        if let Some(file) = &self.from {
            let name = if file == Path::new("-") { file.clone() } else { path::absolute(file)? };
            return add(&name.to_string_lossy(), input::read_report(file));
        }
        if self.is_only_about_toolchains(asked) {
            if self.timeout.is_some() {
                let advice = "name one that runs the target with --on, or leave it out";
                bail!(Usage(format!(
                    "--timeout concerns a machine, and none is examined: {advice}"
                )));
            }
            progress::note("no machine was examined: name one that runs the target with --on");
            return Ok(());
        }
        let on = self.on.clone().unwrap_or_default();
        let each = match on.each() {
            Ok(each) => each,
            Err(error) => return add(&on.to_string(), Err(error)),
        };
        if each.len() > 1 && self.save.is_some() {
            bail!(Usage("--save takes one machine: choose it with --on adb:SERIAL".to_owned()));
        }
        let examine = |on: &On| match Machine::connect(on) {
            Ok(machine) => (machine.to_string(), self.examine(&machine, asked)),
            Err(error) => (on.to_string(), Err(error)),
        };
        process::all_at_once(&each, examine).into_iter().try_for_each(|(name, report)| match report
        {
            Err(error) if each.len() > 1 && !error.is::<Unreachable>() => {
                add(&name, Err(unexamined(&name, &error).into()))
            }
            report => add(&name, report),
        })
    }

    /// Whoever asks about a phone's toolchain has not asked about this machine's drivers.
    fn is_only_about_toolchains(&self, asked: &[&Target]) -> bool {
        let wants_facts =
            self.on.is_some() || self.save.is_some() || self.bench || !self.program.is_empty();
        let is_foreign = |target: &&Target| target.triple != Target::host().triple;
        !wants_facts && !asked.is_empty() && asked.iter().all(is_foreign)
    }

    fn examine(&self, machine: &Machine, asked: &[&'static Target]) -> Result<Report> {
        let mut request = clforge_probe::Request::default();
        request.root = self.root.as_deref().map(path::absolute).transpose()?;
        request.timeout_seconds = self.timeout;
        request.bench = self.bench;
        request.program.clone_from(&self.program);
        let runs = asked.iter().copied().find(|target| machine.refusal(target).is_none());
        let is_chosen = self.on.as_ref().is_some_and(|on| ![On::Local, On::All].contains(on));
        let refusal = asked.iter().find_map(|target| machine.refusal(target));
        if let Some(refusal) = refusal.filter(|_| is_chosen && runs.is_none()) {
            bail!(Usage(format!(
                "{refusal}: write `--target {}`, or no --target",
                machine.target().name
            )));
        }
        if self.bench {
            progress::status("Measuring", format_args!("each device of {machine}"));
        }
        let target = runs.unwrap_or_else(|| machine.target());
        if let Some(refusal) = App::refusal(machine, target).filter(|_| self.as_app) {
            bail!(Usage(format!("{refusal}: leave --as-app out")));
        }
        let mut report = examine(machine, target, &self.options, &request, &[])?;
        if self.as_app {
            super::collect::add_app(&mut report, machine, target, &self.options, &request);
        }
        Ok(report)
    }
}

/// As a finding, one machine's failure does not cost the reports of the others.
fn unexamined(name: &str, error: &anyhow::Error) -> Unreachable {
    let error = format!("{error:#}");
    Unreachable {
        id: "probe-failed",
        summary: format!("cannot examine {name}: {}", error.lines().next().unwrap_or_default()),
        fix: format!("Examine it alone:\nclforge doctor -v --on {}", process::quote(name)),
    }
}
