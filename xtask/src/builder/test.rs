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
    pub is_disabled: bool,
    pub must_fail: bool,
    /// An exit status.
    pub skips_with: Option<i64>,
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
        [&self.passes_on, &self.fails_on, &self.skips_on].iter().any(|it| !it.is_empty())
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
            End::Exited(status @ (..=123 | 193..)) if !ran.never_began() => status,
            _ => return Ok(Outcome::Fail),
        };
        if finds(&self.skips_on)? {
            return Ok(Outcome::Skip);
        }
        let is_good = if self.passes_on.is_empty() { status == 0 } else { finds(&self.passes_on)? };
        let is_good = is_good && !finds(&self.fails_on)?;
        Ok(if is_good != self.must_fail { Outcome::Pass } else { Outcome::Fail })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
            (must_fail(), End::Exited(0), "", Fail),
            (must_fail(), End::Signalled(11), "", Fail),
            (must_fail(), End::Exited(139), "", Fail),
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
