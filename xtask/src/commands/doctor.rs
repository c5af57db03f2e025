use std::path::{self, Path, PathBuf};
use std::process::ExitCode;
use std::thread;

use anyhow::{Result, bail};
use clforge_probe::Request;
use clforge_probe::report::Report;
use clforge_targets::Target;

use crate::doctor;
use crate::doctor::{Diagnosis, Page, Toolchain};
use crate::machine::{Machine, On, Unreachable};
use crate::report::Output;
use crate::support::console::Usage;
use crate::support::{files, finding, process, progress};
use crate::toolchain::Options;

const EXAMPLES: &str = "\
Examples:
  clforge doctor
  clforge doctor --on adb --save phone.json
  clforge doctor --from clinfo.txt
  clforge doctor -- ./katago";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Demand that this target is ready to build
    #[arg(short, long = "target", value_name = "TARGET", value_delimiter = ',')]
    targets: Vec<String>,
    /// The machine to examine: local, adb[:SERIAL], ssh:HOST, qemu:ROOT or all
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
    explain: Option<String>,
    /// Measure bandwidth, fp32 and fp16 rates, transfer rates and launch latency
    #[arg(long)]
    bench: bool,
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

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    if let Some(id) = &args.explain {
        args.refuse_build_flags()?;
        return output.report(&Page::find(id)?);
    }
    let asked = Target::select(&args.targets).map_err(|error| Usage(error.to_string()))?;
    args.options.minimums()?;
    if let Some(file) = &args.save {
        let from =
            args.from.as_deref().map(|it| if it == "-" { Path::new("/dev/stdin") } else { it });
        files::refuse_inputs("--save", file, args.program.iter().map(Path::new).chain(from))?;
    }
    if args.save.as_deref() == Some(Path::new("-")) {
        bail!(Usage("--save takes a file: standard output has the findings".to_owned()));
    }
    let is_here = args.from.is_none() && args.on.as_ref().is_none_or(|on| *on == On::Local);
    let listed =
        if asked.is_empty() && is_here { Vec::from_iter(Target::all()) } else { asked.clone() };
    if listed.is_empty() {
        args.refuse_build_flags()?;
    } else {
        args.options.must_apply(&listed)?;
    }
    let mut diagnosis = Diagnosis::default();
    let toolchains = thread::scope(|scope| {
        let toolchains = scope.spawn(|| match &listed[..] {
            [] => Vec::new(),
            listed => Toolchain::of_each(listed, &args.options),
        });
        args.diagnose(&asked, &mut diagnosis).map(|()| toolchains.join().expect("does not panic"))
    })?;
    diagnosis.add_toolchains(toolchains, !asked.is_empty());
    output.report(&diagnosis)
}

impl Args {
    /// For a run that looks at no toolchain. A variable may be set for other commands.
    fn refuse_build_flags(&self) -> Result<()> {
        let (given, set) = (&self.options, Options::from_environment().unwrap_or_default());
        // Another machine's probe is built with these minimums.
        let has_no_probe = self.on.is_none();
        let flags = [
            ("--platform", has_no_probe && given.platform != set.platform),
            ("--glibc", has_no_probe && given.glibc != set.glibc),
            ("--macos-min", has_no_probe && given.macos_min != set.macos_min),
            ("--forwarder", given.forwarder != set.forwarder),
            ("--link-libcxx-shared", given.link_libcxx_shared != set.link_libcxx_shared),
            ("--opencl-sdk", given.opencl.opencl_sdk != set.opencl.opencl_sdk),
            ("--rocm", given.opencl.rocm != set.opencl.rocm),
        ];
        let Some((flag, _)) = flags.iter().find(|(_, is_given)| *is_given) else { return Ok(()) };
        bail!(Usage(format!(
            "{flag} concerns a toolchain, and none is examined: leave it out, or write \
             `clforge doctor --target TARGET {flag} ...`"
        )))
    }

    fn diagnose(&self, asked: &[&'static Target], diagnosis: &mut Diagnosis) -> Result<()> {
        let mut add = |name: &str, report: Result<Report>| {
            match (&self.save, &report) {
                (Some(file), Ok(report)) => {
                    let read =
                        report.program.iter().flat_map(|it| it.wrappers.iter().chain([&it.path]));
                    files::refuse_inputs("--save", file, read)?;
                    doctor::save(report, name.strip_prefix("adb:"), file)?;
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
            return add(&name.to_string_lossy(), doctor::read_report(file));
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
        thread::scope(|scope| {
            let threads: Vec<_> = each.iter().map(|on| scope.spawn(move || examine(on))).collect();
            let mut reports = threads.into_iter().map(|it| it.join().expect("does not panic"));
            reports.try_for_each(|(name, report)| match report {
                Err(error) if each.len() > 1 && !error.is::<Unreachable>() => {
                    add(&name, Err(unexamined(&name, &error).into()))
                }
                report => add(&name, report),
            })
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
        let mut request = Request::default();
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
        doctor::examine(machine, target, &self.options, &request, &[])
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

impl crate::report::Report for Page {}

impl crate::report::Report for Diagnosis {
    fn failure(&self) -> Option<String> {
        finding::failure(&self.findings)
    }
}
