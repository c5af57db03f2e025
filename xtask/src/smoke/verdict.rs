//! From what a check's command did to its rows.

use serde::Deserialize;

use super::outcome::{Driver, Row, Status};
use crate::process::{Captured, End};

/// With this status a command says that it cannot run here, as under Automake and Meson.
const SKIPPED: End = End::Exited(77);
/// How many of the last objects on standard output are tried as a report.
const CANDIDATES: usize = 16;

/// What a command may print, as a JSON object that starts a line of its standard output.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Said {
    checks: Vec<SaidCheck>,
    driver: Option<Driver>,
    device: Option<String>,
    error: Option<String>,
}

#[derive(Debug, Deserialize)]
struct SaidCheck {
    name: String,
    status: Status,
    detail: Option<String>,
}

impl Said {
    fn find(stdout: &str) -> Self {
        let starts = stdout.rmatch_indices("\n{").map(|(at, _)| at + 1).take(CANDIDATES);
        let read = |start: usize| {
            serde_json::Deserializer::from_str(&stdout[start..]).into_iter::<Self>().next()?.ok()
        };
        let tells =
            |said: &Self| !said.checks.is_empty() || said.driver.is_some() || said.error.is_some();
        starts.chain([0]).filter_map(read).find(tells).unwrap_or_default()
    }
}

#[derive(Debug)]
pub struct Verdict {
    /// There is at least one.
    pub rows: Vec<Row>,
    /// The driver and the device on which it says that its kernels ran.
    pub kernels: Option<(Driver, Option<String>)>,
    /// Whether the rows are its own words, given before it ended.
    pub reported: bool,
    /// Whether it ended in a way that its report does not explain.
    pub unclean: bool,
    /// Whether it got as far as its own code.
    pub has_run: bool,
}

impl Verdict {
    pub fn of(name: &str, ran: &Captured) -> Self {
        let Said { checks, driver, device, error } = Said::find(&ran.stdout);
        let (reported, is_single) = (!checks.is_empty(), checks.len() == 1);
        let row = |check: SaidCheck| {
            let name = if is_single { name } else { &check.name };
            Row::new(name, check.status, check.detail.unwrap_or_default())
        };
        let mut rows: Vec<_> = checks.into_iter().map(row).collect();
        let has_failed = rows.iter().any(|row| row.status == Status::Fail);
        let is_explained = matches!(ran.end, End::Exited(0) | SKIPPED)
            || has_failed && matches!(ran.end, End::Exited(_));
        if !reported {
            rows.push(by_status(name, ran, error));
        }
        let has_passed = rows.iter().any(|row| row.status == Status::Pass);
        let kernels = driver.filter(|_| has_passed).map(|driver| (driver, device));
        let has_run = reported || !never_began(ran);
        Self { rows, kernels, reported, unclean: reported && !is_explained, has_run }
    }
}

/// Whether a shell, qemu or a dynamic loader gave up before the program's own code ran.
fn never_began(ran: &Captured) -> bool {
    const LOADERS: [&str; 5] = [
        "CANNOT LINK EXECUTABLE",
        "dyld[",
        "dyld: ",
        "' not found (required by",
        "Could not open '",
    ];
    matches!(ran.end, End::Exited(126 | 127))
        || !ran.end.success() && LOADERS.iter().any(|words| ran.stderr.contains(words))
}

/// Whether a dynamic loader says that OpenCL's library is absent.
fn lacks_opencl(stderr: &str) -> bool {
    ["libOpenCL.so.1: cannot open", "library \"libOpenCL.so\" not found"]
        .iter()
        .any(|words| stderr.contains(words))
}

fn by_status(name: &str, ran: &Captured, error: Option<String>) -> Row {
    let (out, err) = (last_words(&ran.stdout), last_words(&ran.stderr));
    match ran.end {
        End::Exited(0) => Row::new(name, Status::Pass, out.unwrap_or_default()),
        SKIPPED => Row::new(name, Status::Skip, err.or(out).unwrap_or("it exited with 77".into())),
        _ if never_began(ran) && lacks_opencl(&ran.stderr) => {
            let detail = "it cannot start where there is no libOpenCL: build it with --forwarder";
            Row::new(name, Status::Fail, detail)
        }
        end => match error.or(err).or(out) {
            Some(words) => Row::new(name, Status::Fail, format_args!("{end}: {words}")),
            None => Row::new(name, Status::Fail, end),
        },
    }
}

/// A panic's message, or else the last line that is meant for a person.
fn last_words(stream: &str) -> Option<String> {
    /// JSON, and what a shell or qemu adds to a death.
    const NOISE: [&str; 5] = ["{", "qemu: uncaught", "Aborted", "Segmentation fault", "Killed"];
    let lines = || stream.lines().map(str::trim).filter(|line| !line.is_empty());
    let panic = lines().skip_while(|line| !line.contains(" panicked at ")).nth(1);
    let last = lines().rfind(|line| !NOISE.iter().any(|noise| line.starts_with(noise)));
    panic.or(last.filter(|line| *line != "}")).map(|line| format!("{line:.160}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(end: End, stdout: &str) -> Verdict {
        let stderr = "why\nqemu: uncaught target signal 6\n".to_owned();
        Verdict::of("listed", &Captured { end, stdout: stdout.to_owned(), stderr })
    }

    fn rows(verdict: &Verdict) -> Vec<(&str, Status, &str)> {
        verdict.rows.iter().map(|row| (&*row.name, row.status, &*row.detail)).collect()
    }

    #[test]
    fn the_exit_status_decides_where_there_is_no_report() {
        for (end, status, detail) in [
            (End::Exited(0), Status::Pass, "done"),
            (End::Exited(77), Status::Skip, "why"),
            (End::Exited(1), Status::Fail, "exited with status 1: why"),
            (End::Signalled(6), Status::Fail, "aborted with SIGABRT: why"),
        ] {
            let verdict = verdict(end, "\x1b[32mdone\x1b[0m\r\n{\"driver\": \"some other key\"}\n");
            assert_eq!(rows(&verdict), [("listed", status, detail)]);
            assert_eq!((verdict.kernels, verdict.unclean), (None, false));
        }
    }

    #[test]
    fn a_program_that_its_loader_refuses_has_not_run() {
        for (status, stderr, has_run, advises) in [
            (1, "dlopen: libOpenCL.so.1: cannot open shared object file", true, false),
            (1, "CANNOT LINK EXECUTABLE \"app\": library \"libOpenCL.so\" not found", false, true),
            (1, "app: libc.so.6: version `GLIBC_2.38' not found (required by app)", false, false),
            (
                127,
                "app: error while loading shared libraries: libOpenCL.so.1: cannot open",
                false,
                true,
            ),
        ] {
            let (stdout, stderr) = (String::new(), stderr.to_owned());
            let ran = Captured { end: End::Exited(status), stdout, stderr };
            let verdict = Verdict::of("start", &ran);
            assert_eq!(verdict.has_run, has_run, "{ran:?}");
            assert_eq!(verdict.rows[0].detail.ends_with("--forwarder"), advises, "{ran:?}");
        }
    }

    #[test]
    fn a_report_is_found_among_what_a_driver_prints() {
        let report = r#"{"driver": "gpu", "device": "G", "checks": [
            {"name": "a", "status": "pass"}, {"name": "b", "status": "skip", "detail": "no"}]}"#;
        let verdict = verdict(End::Exited(0), &format!("{{noise\n{report}\n{{}}\nmore noise"));
        assert_eq!(rows(&verdict), [("a", Status::Pass, ""), ("b", Status::Skip, "no")]);
        assert_eq!(verdict.kernels, Some((Driver::Gpu, Some("G".to_owned()))));
    }

    #[test]
    fn a_report_cannot_hide_how_the_program_ended() {
        for (status, end, unclean) in [
            ("pass", End::Exited(0), false),
            ("pass", End::Exited(1), true),
            ("pass", End::Signalled(6), true),
            ("fail", End::Exited(1), false),
            ("fail", End::Signalled(11), true),
        ] {
            let report =
                format!(r#"{{"driver":"cpu","checks":[{{"name":"a","status":"{status}"}}]}}"#);
            let verdict = verdict(end, &report);
            assert_eq!((verdict.unclean, verdict.kernels.is_some()), (unclean, status == "pass"));
        }
    }
}
