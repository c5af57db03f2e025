//! An outcome as JUnit XML: a suite for each run, and a case for each check.

use std::io::Read;

use quick_xml::escape::escape;

use crate::smoke::{Outcome, Row, Run, Status};
use crate::support::console::printable;

/// CI servers refuse very large reports. The kept log is whole.
const MAX_OUTPUT: usize = 64 << 10;

/// Evidence that falls short of `--require` is a failed case named `require`.
pub fn junit(outcome: &Outcome) -> String {
    let suites = outcome.runs.iter().map(|run| {
        let shortfall = outcome.require.and_then(|require| run.shortfall(require));
        let shortfall = shortfall.map(|why| Row::error("require", &why));
        let checks = run.checks.iter().cloned().chain(shortfall).collect();
        suite(&Run { checks, ..run.clone() })
    });
    document(&suites.collect::<String>())
}

/// The report of a smoke test that could not begin, so that an older one does not stand for it.
pub fn junit_of_error(error: &anyhow::Error) -> String {
    let checks = vec![Row::error("smoke", &format!("{error:#}"))];
    document(&suite(&Run { checks, ..Run::default() }))
}

/// Whether `file` is a report, or an empty or `.xml` file that keeps the place of one.
pub fn may_be_junit(file: &std::path::Path) -> bool {
    let mut start = Vec::new();
    let read = std::fs::File::open(file).and_then(|it| it.take(4096).read_to_end(&mut start));
    let start = String::from_utf8_lossy(&start);
    match start.trim_start_matches('\u{feff}').starts_with('<') {
        true => start.contains("<testsuite"),
        false => {
            read.is_ok_and(|length| length == 0 || file.extension().is_some_and(|it| it == "xml"))
        }
    }
}

fn document(suites: &str) -> String {
    let declaration = r#"<?xml version="1.0" encoding="UTF-8"?>"#;
    format!("{declaration}\n<testsuites name=\"clforge smoke\">\n{suites}</testsuites>\n")
}

fn suite(run: &Run) -> String {
    let (title, tests) = (text(&run.title()), run.checks.len());
    let (failures, skipped) = (run.count(Status::Fail), run.count(Status::Skip));
    let seconds: f64 = run.checks.iter().map(|row| row.seconds).sum();
    let evidence = serde_json::to_value(&run.evidence).expect("has only strings");
    let properties = evidence.as_object().into_iter().flatten().filter_map(|(name, value)| {
        Some(format!("      <property name=\"{name}\" value=\"{}\"/>\n", text(value.as_str()?)))
    });
    let properties: String = properties.collect();
    let cases: String = run.checks.iter().map(|row| case(&title, row)).collect();
    format!(
        "  <testsuite name=\"{title}\" tests=\"{tests}\" failures=\"{failures}\" errors=\"0\" \
         skipped=\"{skipped}\" time=\"{seconds:.3}\">\n    <properties>\n{properties}    \
         </properties>\n{cases}  </testsuite>\n"
    )
}

fn case(title: &str, row: &Row) -> String {
    let (name, detail, seconds) = (text(&row.name), text(&row.detail), row.seconds);
    let start = row.output.ceil_char_boundary(row.output.len().saturating_sub(MAX_OUTPUT));
    let body = match row.status() {
        Status::Pass => format!("<system-out>{detail}</system-out>"),
        Status::Skip => format!("<skipped message=\"{detail}\"/>"),
        Status::Fail => {
            format!("<failure message=\"{detail}\">{}</failure>", text(&row.output[start..]))
        }
    };
    format!(
        "    <testcase classname=\"{title}\" name=\"{name}\" time=\"{seconds:.3}\">{body}</testcase>\n"
    )
}

fn text(raw: &str) -> String {
    escape(printable(raw)).into_owned()
}
