//! One of a project's own tests, whatever declared it, and what its end means.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;

use crate::support::process::{Captured, End};

/// Its paths are this machine's.
#[derive(Clone, Debug, Default)]
pub struct Test {
    pub name: String,
    /// Empty if its program was not built.
    pub command: Vec<String>,
    /// Its working folder.
    pub folder: PathBuf,
    pub package_folder: PathBuf,
    pub variables: Vec<(String, String)>,
    /// Whether its program was built for the target, unlike a script or one of this machine's tools.
    pub is_portable: bool,
    /// The project's folders, from which the files that it names may travel with it.
    pub roots: Vec<PathBuf>,
    pub timeout: Option<Duration>,
    /// The names of the tests that prepare it.
    pub after: Vec<String>,
    /// Files without which it fails.
    pub needs: Vec<String>,
    pub is_disabled: bool,
    pub must_fail: bool,
    /// An exit status.
    pub skips_with: Option<i64>,
    /// An exit status that fails even a test which must fail.
    pub errs_with: Option<i32>,
    /// Whether it reports in the Test Anything Protocol.
    pub is_tap: bool,
    /// Regular expressions for its output. With any that pass, its exit status does not count.
    pub passes_on: Vec<String>,
    pub fails_on: Vec<String>,
    pub skips_on: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Pass,
    Fail,
    Skip,
}

impl Test {
    pub fn reads_output(&self) -> bool {
        self.is_tap
            || [&self.passes_on, &self.fails_on, &self.skips_on].iter().any(|it| !it.is_empty())
    }

    /// A crash, a hang or a program that never began fails, whatever the test expects.
    pub fn judge(&self, ran: &Captured) -> Result<Outcome> {
        let printed = format!("{}{}", ran.stdout, ran.stderr);
        let finds = |patterns: &[String]| {
            patterns.iter().try_fold(false, |found, pattern| {
                // CMake has no counted repetition, and its `.` matches the end of a line.
                let plain = pattern.replace("\\{", "{").replace('{', "\\{");
                let regex = regex_lite::Regex::new(&format!("(?s){plain}"));
                let regex =
                    regex.with_context(|| format!("cannot read `{pattern}` of {}", self.name))?;
                anyhow::Ok(found || regex.is_match(&printed))
            })
        };
        let status = match ran.end {
            End::Exited(status) if Some(status.into()) == self.skips_with => {
                return Ok(Outcome::Skip);
            }
            End::Exited(status) if Some(status) == self.errs_with => return Ok(Outcome::Fail),
            // Windows gives an exception's number, which is far below zero.
            End::Exited(status @ (-255..=125 | 193..)) if !ran.never_began() => status,
            _ => return Ok(Outcome::Fail),
        };
        let reported = if self.is_tap { tap(&ran.stdout) } else { Some(Outcome::Pass) };
        let Some(reported) = reported else { return Ok(Outcome::Fail) };
        if finds(&self.skips_on)? || reported == Outcome::Skip && status == 0 {
            return Ok(Outcome::Skip);
        }
        let is_good = if self.passes_on.is_empty() { status == 0 } else { finds(&self.passes_on)? };
        let is_good = is_good && reported == Outcome::Pass && !finds(&self.fails_on)?;
        Ok(if is_good != self.must_fail { Outcome::Pass } else { Outcome::Fail })
    }
}

/// What a report in TAP says, unless it is cut short or breaks its own plan.
fn tap(report: &str) -> Option<Outcome> {
    let has = |line: &str, directive| {
        line.to_uppercase().split('#').skip(1).any(|it| it.trim_start().starts_with(directive))
    };
    let results: Vec<_> =
        report.lines().filter(|it| it.starts_with("ok") || it.starts_with("not ok")).collect();
    let plan = report
        .lines()
        .find_map(|line| line.strip_prefix("1..")?.split([' ', '#']).next()?.parse().ok());
    let is_whole = plan.map_or(!results.is_empty(), |count: usize| count == results.len());
    (is_whole && !report.lines().any(|line| line.starts_with("Bail out!"))).then(
        || match &results {
            all if all.iter().any(|it| it.starts_with("not") && !has(it, "TODO")) => Outcome::Fail,
            all if all.iter().all(|it| has(it, "SKIP")) => Outcome::Skip,
            _ => Outcome::Pass,
        },
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_in_tap_must_keep_its_plan() {
        for (report, outcome) in [
            ("1..2\nok 1\nnot ok 2 # TODO later", Some(Outcome::Pass)),
            ("1..1\nnot ok 1 - see #12", Some(Outcome::Fail)),
            ("1..0 # SKIP no GPU", Some(Outcome::Skip)),
            ("1..3\nok 1", None),
            ("ok 1\nBail out!", None),
            ("", None),
        ] {
            assert_eq!(tap(report), outcome, "{report}");
        }
    }

    #[test]
    fn each_property_counts_as_ctest_counts_it() {
        use Outcome::{Fail, Pass, Skip};
        let patterns = |it: &str| vec![it.to_owned()];
        let plain = Test::default;
        let must_fail = || Test { must_fail: true, ..plain() };
        let passes_on = |it| Test { passes_on: patterns(it), ..plain() };
        for (test, end, stderr, outcome) in [
            (plain(), End::Exited(0), "", Pass),
            (plain(), End::Exited(77), "", Fail),
            (Test { skips_with: Some(77), ..plain() }, End::Exited(77), "", Skip),
            (must_fail(), End::Exited(1), "", Pass),
            (Test { errs_with: Some(99), ..must_fail() }, End::Exited(99), "", Fail),
            (must_fail(), End::Exited(0), "", Fail),
            (must_fail(), End::Signalled(11), "", Fail),
            (must_fail(), End::Exited(139), "", Fail),
            (must_fail(), End::Exited(0xC000_0005_u32.cast_signed()), "", Fail),
            (must_fail(), End::Exited(53), "0024:err:module:import_dll Library a.dll", Fail),
            (must_fail(), End::Exited(1), "CANNOT LINK EXECUTABLE", Fail),
            (passes_on("a.*{b}"), End::Exited(1), "a\n{b}", Pass),
            (passes_on("done"), End::Exited(0), "", Fail),
            (passes_on("done"), End::TimedOut(Duration::ZERO), "done", Fail),
            (Test { fails_on: patterns("ERR"), ..plain() }, End::Exited(0), "ERR", Fail),
            (Test { skips_on: patterns("no GPU"), ..plain() }, End::Exited(1), "no GPU", Skip),
        ] {
            let ran = Captured { end, stdout: String::new(), stderr: stderr.into(), is_cut: false };
            assert_eq!(test.judge(&ran).unwrap(), outcome, "{test:?} {ran:?}");
        }
    }
}
