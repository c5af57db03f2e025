//! Under a twin: the programs that the checks built, put through the compiler of the twin's GPU.

use super::outcome::Run;
use super::proof::Proof;
use super::row::Row;
use crate::kernels::capture::Recording;
use crate::kernels::{Compiler, Report, at_hand};
use crate::support::finding::{self, Severity};

const LIMITS: [&str; 2] = ["work-group-too-large", "local-memory-exceeded"];
const NAME: &str = "compiler";

pub struct Compiled {
    compiler: Compiler,
    recording: Recording,
}

impl Compiled {
    pub fn at_hand(profile: &str) -> Option<Self> {
        Some(Self { compiler: at_hand::for_profile(profile)?, recording: Recording::new().ok()? })
    }

    /// For the programs of the checks.
    pub fn variable(&self) -> (String, String) {
        self.recording.variable()
    }

    pub fn check(&self, run: &mut Run) {
        let compilers = std::slice::from_ref(&self.compiler);
        // A check that survives a refused build has only tried it.
        let programs = self.recording.programs(false);
        let compile =
            |all: Vec<_>| Ok((all.len(), Report::compile(compilers, &all, at_hand::LIMIT)?));
        let (all, mut report) = match programs.and_then(compile) {
            Ok(compiled) => compiled,
            Err(error) => return run.checks.push(Row::error(NAME, &format!("{error:#}"))),
        };
        // The twin has held each launch to the vendor's limits, and a tuner builds more than fits.
        for finding in report.findings.iter_mut().filter(|it| LIMITS.contains(&it.id)) {
            finding.severity = Severity::Warning;
        }
        report.findings.sort_by_key(|finding| finding.severity);
        if report.kernels.is_empty() && finding::failure(&report.findings).is_none() {
            let why = report.findings.first().map(|it| format!(": {}", it.summary));
            let detail = format!("no kernel was compiled from source{}", why.unwrap_or_default());
            return run.checks.push(Row::skip(NAME, detail));
        }
        let (failed, version) = (report.failures.len(), &self.compiler.version);
        let built = format!("{} of {all} programs built with {version}", all - failed);
        let unbuilt =
            || format!("{failed} of {all} programs did not build with the GPU's compiler.");
        run.caveats.extend((failed > 0).then(unbuilt));
        let detail = match report.findings.first() {
            Some(it) if it.severity == Severity::Error => format!("{}: {}", it.id, it.summary),
            Some(it) if it.severity == Severity::Warning => {
                format!("{built}, with a warning, {}: {}", it.id, it.summary)
            }
            _ => built,
        };
        let findings: String = report.findings.iter().rev().map(ToString::to_string).collect();
        run.checks
            .push(Row::judged(NAME, Proof::of_compiler(&report), detail).with_output(&findings));
        run.evidence.compiler = Some(self.compiler.version.clone());
        run.caveats.extend(report.caveats.iter().map(|it| (*it).to_owned()));
    }
}
