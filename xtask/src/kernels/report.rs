//! What the compilers made of the programs, as data and as tables.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;

use super::compiler::{Compiler, Outcome, compile};
use super::findings;
use super::gpus::Maker;
use super::listing::{Figures, Listing};
use super::programs::Program;
use crate::support::console::{BOLD, DIM, Table, WARN, printable};
use crate::support::finding::Finding;
use crate::support::paths::plain_name;
use crate::support::{cache, files};

const NOT_THE_VENDORS: &str =
    "Mesa's compiler is not the vendor's: a phone's or AMD's own driver may give other figures.";
/// How much of a finding's evidence the text shows.
const SHOWN_FACTS: usize = 8;

#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// Each with its version.
    pub compilers: Vec<String>,
    pub kernels: Vec<Kernel>,
    pub failures: Vec<Failure>,
    pub findings: Vec<Finding>,
    pub caveats: Vec<&'static str>,
}

/// One program, for one GPU, by one compiler.
#[derive(Clone, Debug, Serialize)]
pub struct Build {
    pub gpu: &'static str,
    pub compiler: Maker,
    pub compiler_version: String,
    pub program: String,
    pub file: Option<PathBuf>,
    pub options: String,
}

#[derive(Debug, Serialize)]
pub struct Kernel {
    #[serde(flatten)]
    pub build: Build,
    #[serde(flatten)]
    pub figures: Figures,
    /// The share of the GPU's waves that can be in flight, if the compiler says.
    pub occupancy: Option<f64>,
    /// Where its assembly was kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assembly: Option<PathBuf>,
    #[serde(skip)]
    text: String,
}

#[derive(Debug, Serialize)]
pub struct Failure {
    #[serde(flatten)]
    pub build: Build,
    pub errors: Vec<Error>,
    pub log: String,
    #[serde(skip)]
    pub complaint: String,
    #[serde(skip)]
    pub excuse: Option<&'static str>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Error {
    /// As the program's source names it.
    pub source: String,
    pub line: u64,
    pub message: String,
}

pub fn errors(log: &str) -> Vec<Error> {
    let error = |line: &str| {
        let (place, message) =
            line.split_once(": error: ").or(line.split_once(": fatal error: "))?;
        let (source, line) = place.rsplit_once(':')?.0.rsplit_once(':')?;
        Some(Error { source: source.into(), line: line.parse().ok()?, message: message.into() })
    };
    log.lines().filter_map(error).collect()
}

impl Report {
    pub fn compile(compilers: &[Compiler], programs: &[Program], limit: Duration) -> Result<Self> {
        let (mut report, mut noted) = (Self::default(), findings::Noted::default());
        for (program, outcomes) in programs.iter().zip(compile(compilers, programs, limit)?) {
            let first = report.kernels.len();
            for (compiler, outcome) in compilers.iter().zip(outcomes) {
                noted.judge(program, compiler.gpu, compiler.maker, &outcome);
                report.add(program, compiler, outcome);
            }
            report.kernels[first..].sort_by(|one, other| one.figures.name.cmp(&other.figures.name));
        }
        let versions = BTreeSet::from_iter(compilers.iter().map(|it| it.version.clone()));
        report.compilers.extend(versions);
        report.findings = noted.findings();
        report.caveats.push("What these compilers made was not run.");
        let has_mesa = compilers.iter().any(|it| it.maker == Maker::Mesa);
        report.caveats.extend(has_mesa.then_some(NOT_THE_VENDORS));
        Ok(report)
    }

    fn add(&mut self, program: &Program, compiler: &Compiler, outcome: Outcome) {
        let build = Build {
            gpu: compiler.gpu.name,
            compiler: compiler.maker,
            compiler_version: compiler.version.clone(),
            program: program.label.clone(),
            file: program.file.clone(),
            options: program.options.clone(),
        };
        let complaint = outcome.complaint().unwrap_or_default();
        let log = match outcome {
            Outcome::Refused(log) | Outcome::Crashed(log) => log,
            Outcome::Late(_) => complaint.clone(),
            Outcome::Built(built) => {
                let kernel = |Listing { mut figures, assembly: text }| {
                    figures.max_work_group_size = findings::group_limit(compiler.gpu, &figures);
                    let occupancy = findings::occupancy(compiler.gpu, &figures);
                    Kernel { build: build.clone(), figures, occupancy, assembly: None, text }
                };
                return self.kernels.extend(built.kernels.into_iter().map(kernel));
            }
        };
        let (errors, excuse) = (errors(&log), program.excuse);
        self.failures.push(Failure { build, errors, log, complaint, excuse });
    }

    /// Writes a file for each kernel, GPU and compiler.
    pub fn keep_assembly(&mut self, folder: &Path) -> Result<()> {
        for Kernel { build, figures, assembly, text, .. } in &mut self.kernels {
            let Build { gpu, compiler, compiler_version, program, options, .. } = build;
            let (name, key) =
                (plain_name(&figures.name), cache::key(format!("{program} {options}")));
            let compiler = compiler.name().to_lowercase();
            let file = std::path::absolute(
                folder.join(format!("{name:.100}-{key:.8}.{gpu}.{compiler}.s")),
            )?;
            let heading = format!("{program} {options}\n{compiler_version}").replace('\n', "\n; ");
            files::update(&file, format!("; {heading}\n{text}").as_bytes(), None)?;
            *assembly = Some(file);
        }
        Ok(())
    }
}

/// A table for each program.
pub fn tables(kernels: &[Kernel], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let title = |it: &Kernel| (it.build.program.clone(), it.build.options.clone());
    for kernels in kernels.chunk_by(|one, other| title(one) == title(other)) {
        let (program, options) = title(&kernels[0]);
        let options = printable(&Vec::from_iter(options.split_whitespace()).join(" "));
        writeln!(f, "{BOLD}{}{BOLD:#} {DIM}{options}{DIM:#}", printable(&program))?;
        let mut table = Table::with_header(&[
            "kernel",
            "gpu",
            "compiler",
            "registers",
            "spills",
            "scratch",
            "local",
            "occupancy",
            "group",
            "loop",
        ]);
        let percent =
            |share: Option<f64>| share.map_or("-".into(), |it| format!("{:.0}%", 100.0 * it));
        let marked = |count: u64, unit: &str| match count {
            0 => format!("0{unit}"),
            _ => format!("{WARN}{count}{unit}{WARN:#}"),
        };
        for Kernel { build, figures: it, occupancy, .. } in kernels {
            table.row(&[
                &it.name,
                &build.gpu,
                &build.compiler.name(),
                &it.registers,
                &marked(it.spills, ""),
                &marked(it.scratch_bytes, " B"),
                &format_args!("{} B", it.local_mem_bytes),
                &percent(*occupancy),
                &it.max_work_group_size,
                &percent(it.code.inner_loop.as_ref().map(|it| it.arithmetic_share)),
            ]);
        }
        writeln!(f, "{table}")?;
    }
    Ok(())
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        tables(&self.kernels, f)?;
        for mut finding in self.findings.iter().cloned() {
            let more = finding.evidence.len().saturating_sub(SHOWN_FACTS);
            finding.evidence.truncate(SHOWN_FACTS);
            finding
                .evidence
                .extend((more > 0).then(|| format!("and {more} more, as --json lists")));
            writeln!(f, "{finding}")?;
        }
        self.compilers.iter().try_for_each(|version| writeln!(f, "Compiler: {version}"))?;
        self.caveats.iter().try_for_each(|caveat| writeln!(f, "{DIM}{caveat}{DIM:#}"))
    }
}
