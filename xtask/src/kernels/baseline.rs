//! A saved report, which later ones must not fall behind.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::compiler::Compiler;
use super::gpus::Maker;
use super::report::{Build, Kernel, Report};
use crate::support::finding::Finding;

/// The version of the JSON document that is read.
const SCHEMA: u32 = 1;

#[derive(Deserialize)]
pub struct Baseline {
    kernels: Vec<Saved>,
}

#[derive(Deserialize)]
struct Saved {
    gpu: String,
    compiler: Maker,
    compiler_version: String,
    program: String,
    /// A process's program has none.
    file: Option<String>,
    options: String,
    name: String,
    spills: u64,
    scratch_bytes: u64,
    occupancy: Option<f64>,
    matrix_instructions: u64,
}

impl Saved {
    fn is_from(&self, build: &Build) -> bool {
        (&*self.gpu, self.compiler, &self.program) == (build.gpu, build.compiler, &build.program)
    }

    fn is_namesake(&self, Kernel { build, figures, .. }: &Kernel) -> bool {
        (&*self.gpu, self.compiler, &self.name) == (build.gpu, build.compiler, &figures.name)
    }

    /// What `kernel` does worse. Registers count only once they cost waves.
    fn losses(&self, Kernel { figures: it, occupancy, .. }: &Kernel) -> Vec<String> {
        let grew = |what: &str, then: u64, now: u64| {
            (now > then).then(|| format!("{what} {then} -> {now}"))
        };
        let fell = self.occupancy.zip(*occupancy).filter(|(then, now)| now + 1e-6 < *then);
        let lost = self.matrix_instructions > 0 && it.code.matrix_instructions == 0;
        let losses = [
            grew("spills", self.spills, it.spills),
            grew("bytes of scratch", self.scratch_bytes, it.scratch_bytes),
            fell.map(|(then, now)| {
                format!("occupancy {:.0}% -> {:.0}%", 100.0 * then, 100.0 * now)
            }),
            lost.then(|| "no matrix instructions any more".to_owned()),
        ];
        losses.into_iter().flatten().collect()
    }
}

impl Baseline {
    pub fn read(file: &Path) -> Result<Self> {
        let read = || {
            let text = encoding_rs::UTF_8.decode(&fs::read(file)?).0.into_owned();
            let document: serde_json::Value = serde_json::from_str(&text)?;
            let schema = &document["schema"];
            ensure!(*schema == SCHEMA, "its schema is {schema}, and this clforge reads {SCHEMA}");
            let baseline = Self::deserialize(document)?;
            ensure!(!baseline.kernels.is_empty(), "it has no kernels");
            Ok(baseline)
        };
        read()
            .with_context(|| format!("{} is no report of `clforge kernels --json`", file.display()))
    }

    /// For each of `kernels`, the saved row that it continues. No row stands for two. A process's
    /// program is named after its text, and options change with an edit too, so after the equal
    /// ones come those that share less.
    fn partners(&self, kernels: &[Kernel]) -> Vec<Option<usize>> {
        let (mut partners, mut is_taken) =
            (vec![None; kernels.len()], vec![false; self.kernels.len()]);
        for (program, options) in [(true, true), (true, false), (false, true), (false, false)] {
            for (kernel @ Kernel { build, .. }, partner) in kernels.iter().zip(&mut partners) {
                let fits = |(it, is_taken): (&Saved, &bool)| {
                    !is_taken
                        && it.is_namesake(kernel)
                        && (!program || it.program == build.program)
                        && (!options || it.options == build.options)
                };
                if partner.is_none() {
                    *partner = self.kernels.iter().zip(&is_taken).position(fits);
                    partner.inspect(|&at| is_taken[at] = true);
                }
            }
        }
        partners
    }

    /// Adds an error for each kernel that got worse or that `compilers` no longer made, and for a
    /// new one that spills or has scratch.
    pub fn hold(&self, report: &mut Report, compilers: &[Compiler]) {
        let (partners, mut worse) = (self.partners(&report.kernels), Vec::new());
        for (kernel @ Kernel { build, figures, .. }, partner) in
            report.kernels.iter().zip(&partners)
        {
            let losses = match partner.map(|at| &self.kernels[at]) {
                Some(saved) => {
                    let mut losses = saved.losses(kernel);
                    if !losses.is_empty() && saved.compiler_version != build.compiler_version {
                        losses.push(format!("the baseline is from {}", saved.compiler_version));
                    }
                    losses
                }
                None if figures.scratch_bytes == 0 => continue,
                None => vec![format!("it is new, with {} bytes of scratch", figures.scratch_bytes)],
            };
            if !losses.is_empty() {
                let (gpu, maker, losses) = (build.gpu, build.compiler.name(), losses.join(", "));
                let (name, program) = (&figures.name, &build.program);
                worse.push(format!("`{name}` in {program} on {gpu} ({maker}): {losses}"));
            }
        }
        let mut gone = BTreeSet::new();
        for (at, saved @ Saved { gpu, compiler, program, name, .. }) in
            self.kernels.iter().enumerate()
        {
            let now = partners.iter().position(|it| *it == Some(at)).map(|at| &report.kernels[at]);
            let is_intact =
                now.is_some_and(|it| saved.is_from(&it.build) && it.build.options == saved.options);
            let failure = report.failures.iter().find(|it| saved.is_from(&it.build));
            let is_asked = compilers.iter().any(|it| it.gpu.name == gpu && it.maker == *compiler);
            // Which variants a process builds may depend on its caches and on the clock.
            let is_variant =
                || saved.file.is_none() && report.kernels.iter().any(|it| saved.is_namesake(it));
            let kernel = format!("`{name}` in {program} on {gpu} ({})", compiler.name());
            match failure {
                _ if is_intact => {}
                Some(it) => worse.push(format!("{kernel} no longer builds: {}", it.complaint)),
                None if now.is_some() => {}
                None if is_asked && !is_variant() => worse.push(format!("{kernel} is gone")),
                None => drop(gone.insert(format!("`{name}` on {gpu} ({})", compiler.name()))),
            }
        }
        let again = "save the report again with --json.";
        if !gone.is_empty() {
            let summary = "kernels of the baseline were not compiled";
            let is_any_held = partners.iter().any(Option::is_some);
            let finding = if is_any_held { Finding::warning } else { Finding::error };
            let finding = finding("baseline-unmatched", summary).facts(gone);
            report.findings.push(
                finding.fix(format!("Ask for the same GPUs, compilers and work, or {again}")),
            );
        }
        if !worse.is_empty() {
            let finding = Finding::error("regression", "kernels are worse than in the baseline");
            report.findings.push(finding.facts(worse).fix(format!("Undo the change, or {again}")));
        }
    }
}
