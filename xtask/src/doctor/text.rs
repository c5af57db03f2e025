//! A diagnosis for a terminal: the findings, worst first, then what was seen.

use std::fmt::{self, Display, Formatter};

use clforge_probe::report::{Bench, LoaderKind};
use clforge_targets::Target;

use super::diagnosis::{Diagnosis, Examined, Judged, Status};
use super::pages::lines;
use super::rules::{Basis, Verdicts};
use crate::support::console::{BAD, BOLD, DIM, GOOD, Table, WARN};
use crate::support::progress;
use crate::toolchain::discover::Fact;

impl Display for Diagnosis {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for finding in &self.findings {
            writeln!(f, "{finding}")?;
        }
        for machine in &self.machines {
            writeln!(f, "{BOLD}{}{BOLD:#}: {}", machine.name, machine.system)?;
            let devices = self.devices.iter().filter(|device| device.machine == machine.name);
            write!(f, "{}", rows(machine, &Vec::from_iter(devices)))?;
        }
        self.write_targets(f)?;
        match self.findings.first() {
            Some(worst) => writeln!(f, "{DIM}More: clforge doctor --explain {}{DIM:#}", worst.id),
            None if self.machines.is_empty() => writeln!(f, "No machine was examined."),
            None => writeln!(f, "{GOOD}No fault found.{GOOD:#}"),
        }
    }
}

impl Diagnosis {
    /// The targets that are ready, then each thing that is missing with the targets that lack it.
    fn write_targets(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut groups: Vec<(Option<String>, Vec<&str>)> = vec![(None, Vec::new())];
        for target in &self.targets {
            if target.ready {
                groups[0].1.push(target.name);
            }
            for missing in target.missing() {
                let reason = missing.lines().next().map(str::to_owned);
                match groups.iter_mut().find(|(known, _)| *known == reason) {
                    Some((_, names)) => names.push(target.name),
                    None => groups.push((reason, vec![target.name])),
                }
            }
        }
        if !self.targets.is_empty() {
            writeln!(f, "{BOLD}targets{BOLD:#}")?;
        }
        for (reason, names) in groups.into_iter().filter(|(_, names)| !names.is_empty()) {
            let is_all = names.len() == Target::all().len();
            let names = if is_all { "all".to_owned() } else { names.join(", ") };
            let (style, state) =
                if reason.is_some() { (WARN, "not ready") } else { (GOOD, "ready") };
            let mut label = format!("{style}{state:9}{style:#}");
            for line in [Some(names), reason].iter().flatten().flat_map(|text| lines(text, 84)) {
                writeln!(f, "  {label:9}  {line}")?;
                label.clear();
            }
        }
        // The facts of one target fit on the screen, and those of all do not.
        if self.targets.len() <= 2 || progress::is_verbose() {
            for target in &self.targets {
                let mut facts = target.facts.iter().flat_map(Fact::lines);
                facts.try_for_each(|fact| writeln!(f, "  {DIM}{}: {fact}{DIM:#}", target.name))?;
            }
        }
        Ok(())
    }
}

fn rows(machine: &Examined, devices: &[&Judged]) -> Table {
    let mut table = Table::default();
    let mut row = |label: &str, text: String| table.row(&[&format_args!("  {label}"), &text]);
    for judged in devices {
        row("device", format!("{} {}", judged.device.model(), status(judged.status)));
        row("", limits(judged));
        judged.bench.iter().flat_map(rates).for_each(|line| row("", line));
    }
    for loader in &machine.loaders {
        let kind = match loader.kind {
            LoaderKind::OclIcd => " (ocl-icd)",
            LoaderKind::Khronos => " (Khronos)",
            LoaderKind::Other => "",
        };
        let view = match loader.devices.as_deref() {
            None => "gave no answer".to_owned(),
            Some([]) => "sees no device".to_owned(),
            Some([_]) if devices.len() == 1 => "sees it".to_owned(),
            Some(names) => format!("sees {}", names.join(", ")),
        };
        row("loader", format!("{}{kind} {view}", loader.path));
    }
    if let Some(Verdicts { shell, app, app_basis, .. }) = &machine.android {
        let verdict = |works: &Option<bool>, yes: &str, width: usize| match works {
            Some(true) => format!("{GOOD}{yes:width$}{GOOD:#}"),
            Some(false) => format!("{BAD}{:width$}{BAD:#}", "cannot use OpenCL"),
            None => format!("{:width$}", "not known"),
        };
        let (yes, basis) = match app_basis {
            Basis::Inferred => ("may open OpenCL", "inferred: --as-app runs one"),
            Basis::Emulated => ("can use OpenCL", "observed, in an emulated namespace"),
            Basis::Observed => ("can use OpenCL", "observed"),
        };
        row("caller", format!("{:20}an app", "the shell"));
        row("verdict", verdict(shell, "can use OpenCL", 20) + &verdict(app, yes, 0));
        row(
            "basis",
            format!("{:20}{basis}", if shell.is_some() { "observed" } else { "out of reach" }),
        );
    }
    table
}

fn status(status: Status) -> String {
    let (style, words) = match status {
        Status::Works => (GOOD, "works"),
        Status::Fp32Only => (WARN, "works only in fp32"),
        Status::Unreachable => (WARN, "works alone, but programs cannot reach it"),
        Status::Fails => (BAD, "fails"),
        Status::Untested => (DIM, "was not tested"),
    };
    format!("{style}{words}{style:#}")
}

/// What is not known is left out.
fn limits(Judged { device, .. }: &Judged) -> String {
    let parts = [
        device.device_type.map(|kind| kind.to_string()),
        Some(device.platform.name.clone()).filter(|name| !name.is_empty()),
        device.opencl_version().map(|version| format!("OpenCL {version}")),
        device.max_work_group_size.map(|size| format!("groups of {size}")),
        device.local_mem_bytes.map(|bytes| format!("{} KiB local", bytes >> 10)),
        device.fp16.map(|has| if has { "fp16" } else { "no fp16" }.to_owned()),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(", ")
}

fn rates(bench: &Bench) -> [String; 2] {
    let Bench { bandwidth_gbps, fp32_gflops, upload_gbps, download_gbps, .. } = bench;
    let fp16 = bench.fp16_gflops.map_or(String::new(), |rate| format!(", fp16 {rate:.1} GFLOP/s"));
    let latency = bench.launch_microseconds;
    [
        format!("memory {bandwidth_gbps:.1} GB/s, fp32 {fp32_gflops:.1} GFLOP/s{fp16}"),
        format!(
            "upload {upload_gbps:.1} GB/s, download {download_gbps:.1} GB/s, launch {latency:.1} us"
        ),
    ]
}
