use std::time::Duration;

use super::*;
use crate::smoke::outcome::Driver;

const PASSED: &str = r#"{"driver":"gpu","checks":[{"name":"conv","status":"pass"}]}"#;
const FAILED: &str = r#"{"checks":[{"name":"gemm","status":"fail","detail":"wrong"}]}"#;
const FINE: End = End::Exited(0);

fn captured(end: End, stdout: &str) -> Captured {
    let stderr = "why\nqemu: uncaught target signal 6\n".to_owned();
    Captured { end, stdout: stdout.to_owned(), stderr, is_cut: false }
}

fn verdict(end: End, stdout: &str) -> Verdict {
    Verdict::of("listed", &captured(end, stdout))
}

fn rows(verdict: &Verdict) -> Vec<(&str, Status, &str)> {
    verdict.rows.iter().map(|row| (&*row.name, row.status(), &*row.detail)).collect()
}

#[test]
fn the_exit_status_decides_where_there_is_no_report() {
    for (end, status, detail, gave_up) in [
        (FINE, Status::Pass, "done", false),
        (End::Exited(77), Status::Skip, "why", true),
        (End::Exited(1), Status::Fail, "exited with status 1: why", true),
        (End::Exited(139), Status::Fail, "exited with status 139: why", false),
        (End::Signalled(6), Status::Fail, "aborted with SIGABRT: why", false),
    ] {
        let noise = "void f()\n{\n}\n{\"loss\": NaN}\n{\"level\": 1, \"error\": \"retrying\"}";
        let log = r#"{"driver": "Mesa 25", "fps": 3}"#;
        let verdict = verdict(end, &format!("{noise}\n\x1b[32mdone\x1b[0m\r\n{log}\n"));
        assert_eq!(rows(&verdict), [("listed", status, detail)]);
        assert_eq!((verdict.kernels, verdict.gave_up), (None, gave_up));
    }
}

#[test]
fn a_program_that_its_loader_refuses_has_not_run() {
    for (status, stderr, has_run, advises) in [
        (1, "dlopen: libOpenCL.so.1: cannot open shared object file", true, false),
        (1, "CANNOT LINK EXECUTABLE \"app\": library \"libOpenCL.so\" not found", false, true),
        (1, "app: libc.so.6: version `GLIBC_2.38' not found (required by app)", false, false),
        (127, "app: error while loading libraries: libOpenCL.so.1: cannot open", false, true),
    ] {
        let ran = Captured { stderr: stderr.to_owned(), ..captured(End::Exited(status), "") };
        let verdict = Verdict::of("start", &ran);
        assert_eq!((verdict.has_run, verdict.gave_up), (has_run, has_run || advises), "{ran:?}");
        assert_eq!(verdict.rows[0].detail.ends_with("--forwarder"), advises, "{ran:?}");
    }
}

#[test]
fn every_report_counts_and_the_weakest_driver_stands() {
    let report = r#"{"driver": "cpu", "device": "C", "checks": [
        {"name": "a", "status": "pass"}, {"name": "b", "status": "skip", "detail": "no"}]}"#;
    let verdict = verdict(FINE, &format!("\u{feff}{report}\r\n{{noise\n{{}}\n50%...{PASSED}more"));
    let expected = [("a", Status::Pass, ""), ("b", Status::Skip, "no"), ("conv", Status::Pass, "")];
    assert_eq!(rows(&verdict), expected);
    assert_eq!(verdict.kernels, Some((Driver::Cpu, Some("C".to_owned()))));
}

#[test]
fn a_report_cannot_hide_how_the_program_ended() {
    for (report, end, exit) in [
        (PASSED, FINE, Status::Pass),
        (PASSED, End::Exited(1), Status::Fail),
        (PASSED, End::Exited(77), Status::Fail),
        (PASSED, End::Signalled(6), Status::Fail),
        (FAILED, End::Exited(1), Status::Pass),
        (FAILED, End::Signalled(11), Status::Fail),
    ] {
        assert_eq!(verdict(end, report).exit.unwrap().status(), exit, "{report} {end}");
    }
}

#[test]
fn a_report_that_cannot_be_believed_fails() {
    for report in [
        r#"{"checks":[{"name":"a","status":"ok"}]}"#,
        r#"{"checks":[{"name":"a","status":"pass","detail":0.37}]}"#,
        r#"{"checks":[{"name":"a","status":"pass","error":NaN}]}"#,
        r#"{"checks":[{"name":"a","status":"skip","status":"pass"}]}"#,
        r#"{"checks":[{"name":"a","status":"pass"}],"error":"out of memory"}"#,
        r#"{"checks":[]}"#,
        r#"{"driver":"GPU"}"#,
        r#"{"error":"no kernel"}"#,
        r#"{"name":"a","status":"FAILED"}"#,
        "{'checks': [{'name': 'a', 'status': 'pass'}]}",
        "{\n",
    ] {
        assert!(verdict(FINE, report).failure().is_some(), "{report}");
    }
    let on_stderr = Captured { stderr: FAILED.to_owned(), ..captured(FINE, PASSED) };
    for ran in [on_stderr, Captured { is_cut: true, ..captured(FINE, PASSED) }] {
        assert!(Verdict::of("a", &ran).failure().is_some(), "{ran:?}");
    }
}

#[test]
fn a_reported_error_fails_whatever_the_status_and_a_measured_one_does_not() {
    for report in [
        r#"{"error":"wrong answer"}"#,
        r#"{"error":"clBuildProgram failed","code":-11}"#,
        r#"{"driver":"gpu","error":{"message":"x"}}"#,
        r#"{"error":-11}"#,
        r#"{"error":true}"#,
    ] {
        for end in [FINE, End::Exited(1), End::Exited(77)] {
            let verdict = verdict(end, report);
            assert!(verdict.failure().is_some() && !verdict.gave_up, "{report} {end}");
        }
    }
    for error in ["null", "false", r#""""#, "0", "1e-6", r#"{"max":0.001}"#] {
        assert!(verdict(FINE, &format!(r#"{{"error":{error}}}"#)).has_passed(), "{error}");
    }
}

/// Cut, changed, interleaved or overwritten anywhere past its first two bytes.
fn corrupt(report: &str, random: &mut fastrand::Rng) -> String {
    let pieces = ["\n", "{", "}", "]", "\"", "\\", ",", "\0", "\x1b]", "\u{fffd}", "x", PASSED];
    let (piece, at) = (random.choice(pieces).unwrap(), random.usize(2..report.len()));
    let (start, end) = report.split_at(at);
    match random.u8(..5) {
        0 => start.to_owned(),
        1 => format!("{start}{}", &end[1..]),
        2 => format!("{start}{piece}{}", &end[1..]),
        3 => format!("{start}{piece}{end}"),
        _ => report.to_owned(),
    }
}

#[test]
fn no_corruption_of_output_or_exit_turns_a_failure_into_a_pass() {
    let mixed = r#"{"driver": "gpu", "device": "G", "checks": [
        {"name": "a", "status": "pass"}, {"name": "b", "status": "fail"}]}"#;
    let deaths = [End::Signalled(11), End::Exited(134), End::TimedOut(Duration::from_secs(1))];
    let others = [FINE, FINE, FINE, End::Exited(77), End::Exited(1)];
    let mut random = fastrand::Rng::with_seed(13);
    for _ in 0..20_000 {
        // Either the report or the end shows the failure, and the other may say anything.
        let (report, end) = match random.bool() {
            true => (random.choice([FAILED, mixed]), random.choice(others)),
            false => (random.choice([FAILED, PASSED]), random.choice(deaths)),
        };
        let mut lines = vec![corrupt(report.unwrap(), &mut random)];
        for _ in 0..random.u8(..4) {
            let noise = random.choice([PASSED, "all well", "{}", "{noise", r#"{"level":1}"#]);
            lines.insert(random.usize(..=lines.len()), noise.unwrap().to_owned());
        }
        let ran = captured(end.unwrap(), &lines.join("\n"));
        let verdict = Verdict::of("listed", &ran);
        assert!(verdict.failure().is_some() && !verdict.gave_up, "{ran:?}");
    }
}
