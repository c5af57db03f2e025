//! The engine and the toolkit as Windows programs.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use clforge_testkit::{provisioned, run, workspace, write};
use serde_json::Value;

use crate::{built, clforge, wine};

fn in_workspace(line: &str) -> Command {
    let mut command = clforge(&workspace(), line);
    command.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("windows"));
    command
}

fn program(package: &str) -> PathBuf {
    let line = format!("build --json -t windows -- --profile dev -p {package} --bin {package}");
    built(&mut in_workspace(&line), &format!("{package}.exe"))
}

fn engine() -> Command {
    wine(&program("clforge-engine"))
}

fn toolkit(line: &str) -> Command {
    let mut command = wine(&program("clforge"));
    command.args(line.split(' '));
    command
}

#[test]
#[ignore = "needs zig, wine and PoCL"]
fn the_engine_passes_every_check_and_the_evidence_says_emulated() {
    let line = "smoke --json --on wine --require driver -- --profile dev -p clforge-engine";
    let report = run(&mut in_workspace(line)).success().json();
    let smoked = &report["runs"][0];
    assert_eq!(
        [&smoked["evidence"]["execution"], &smoked["evidence"]["driver"]],
        ["emulated", "cpu"]
    );
    for check in smoked["checks"].as_array().unwrap() {
        let needs_model = check["name"].as_str().unwrap().starts_with("your-");
        assert_eq!(check["status"], if needs_model { "skip" } else { "pass" }, "{check}");
    }
}

#[test]
#[ignore = "needs zig, wine, PoCL and KaTrain"]
fn the_toolkit_audits_and_plans_for_its_own_machine() {
    let katago = provisioned("katrain/katrain/KataGo/katago.exe");
    run(toolkit("audit --target windows").arg(&katago)).success().says("no findings");
    let folder = tempfile::Builder::new().prefix("a é").tempdir().unwrap();
    let alone = write(folder.path().join("katago.exe"), fs::read(katago).unwrap());
    run(toolkit("audit").arg(alone)).exits(1).says("needs zip.dll");

    let targets = run(toolkit("targets --json").current_dir(&folder)).success().json();
    assert_eq!(targets["targets"][0]["triple"], "x86_64-pc-windows-gnullvm");
}

#[test]
#[ignore = "needs zig, wine and PoCL"]
fn doctor_tests_the_device_and_reads_the_registry() {
    const ADAPTER: &str =
        r"HKLM\SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}\0077";
    const VENDORS: &str = r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors";
    const GONE: &str = r"C:\Program Files\Gone é\ocl.dll";
    let folder = tempfile::tempdir().unwrap();
    let reg = |words: &[&str]| {
        run(clforge(folder.path(), "run --on wine -- reg").args(words).arg("/f")).success();
    };
    reg(&["add", ADAPTER, "/v", "DriverDesc", "/d", "Example 9000"]);
    reg(&[
        "add",
        ADAPTER,
        "/v",
        "OpenCLDriverName",
        "/t",
        "REG_MULTI_SZ",
        "/d",
        r"opencl.dll\0b.dll",
    ]);
    reg(&["add", VENDORS, "/v", GONE, "/t", "REG_DWORD", "/d", "0"]);
    reg(&["add", VENDORS, "/v", "off.dll", "/t", "REG_DWORD", "/d", "1"]);
    let saved = folder.path().join("report.json");
    let ran = run(toolkit("doctor --timeout 300 --save").arg(&saved));
    reg(&["delete", ADAPTER]);
    reg(&["delete", VENDORS]);

    let fix = format!("reg add {VENDORS} /v '{GONE}' /t REG_DWORD /d 1 /f");
    let ran = ran.success().says("info[wine]").says("warning[driver-removed]").says(&fix);
    assert!(!ran.stdout.contains("off.dll") && !ran.stdout.contains("device-untested"), "{ran:?}");
    let report: Value = serde_json::from_slice(&fs::read(saved).unwrap()).unwrap();
    let adapters = report["windows"]["adapters"].as_array().unwrap();
    assert!(adapters.iter().any(|it| it["name"] == "Example 9000" && it["key"] == ADAPTER));
    let own = &report["drivers"][0];
    assert_eq!([&own["library"], &own["entries"][0]["source"]], ["opencl.dll", ADAPTER]);
    assert_eq!(own["session"]["platforms"][0]["devices"][0]["checks"][0]["outcome"], "passed");
}

#[test]
#[ignore = "needs zig, wine and PoCL"]
fn doctor_examines_wine_from_outside() {
    let report = run(&mut in_workspace("doctor --json --timeout 300 --on wine")).success().json();
    assert_eq!(report["devices"].as_array().unwrap().len(), 1);
}

#[test]
#[ignore = "needs KaTrain"]
fn katrains_katago_passes_and_each_dll_that_is_taken_away_is_named() {
    let folder = tempfile::tempdir().unwrap();
    for file in fs::read_dir(provisioned("katrain/katrain/KataGo")).unwrap().flatten() {
        if file.path().extension().is_some_and(|it| it == "dll" || it == "exe") {
            fs::copy(file.path(), folder.path().join(file.file_name())).unwrap();
        }
    }
    let audit = || run(&mut clforge(folder.path(), "audit --target windows katago.exe"));
    audit().success().says("no findings");
    let loaded =
        "OpenCL bz2 libcrypto-3-x64 libssl-3-x64 msvcp140 vcruntime140 vcruntime140_1 z zip";
    for name in loaded.split(' ') {
        let file = folder.path().join(format!("{name}.dll"));
        fs::rename(&file, file.with_extension("away")).unwrap();
        let said = audit().exits((name != "OpenCL").into()).stdout.to_lowercase();
        assert!(said.contains(&format!("needs {name}.dll").to_lowercase()), "{said}");
        fs::rename(file.with_extension("away"), file).unwrap();
    }
}

mod with_data {
    use clforge_testkit::data;

    use super::*;

    const B6: &str = "nets/g170-b6c96-s175395328-d26788732.bin.gz";

    /// The processes that have `word` among their arguments, and are the Windows engine.
    fn engines_with(word: &Path) -> Vec<String> {
        let mut pgrep = Command::new("pgrep");
        let pattern = format!("^[^ ]*clforge-engine.exe .*{}", word.display());
        run(pgrep.arg("-f").arg(pattern)).stdout.lines().map(str::to_owned).collect()
    }

    #[test]
    #[ignore = "needs zig, wine and PoCL"]
    fn the_engine_gives_the_reference_answers_on_both_backends() {
        let program = program("clforge-engine");
        for (net, stride) in [(B6, 7), ("nets/maia-1500.pb.gz", 7)] {
            for backend in ["cpu", "opencl"] {
                let answers = crate::cases::check(
                    &|| wine(&program),
                    &data(net),
                    &["--backend", backend],
                    stride,
                );
                assert!(answers.iter().all(|it| it["backend"] == backend));
            }
        }
    }

    #[test]
    #[ignore = "needs zig, wine and PoCL"]
    fn it_plays_a_game_of_go_and_its_child_ends_with_the_supervisor() {
        let cache = tempfile::tempdir().unwrap();
        let mut command = engine();
        command.args([
            "gtp",
            "--backend=opencl",
            "-override-config",
            "maxVisits=4,allowResignation=false",
        ]);
        command.arg("--model").arg(data(B6)).arg("--cache-dir").arg(cache.path());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let mut input = child.stdin.take().unwrap();
        let mut ask = |line: &str| {
            write!(input, "{line}\r\n").unwrap();
            let answer = lines.find(|it| !it.is_empty()).unwrap();
            answer.strip_prefix('=').unwrap_or_else(|| panic!("{line}: {answer}")).trim().to_owned()
        };
        ask("boardsize 7");
        let mut moves = Vec::new();
        while !moves.ends_with(&["pass".to_owned(), "pass".to_owned()]) {
            moves.push(ask(["genmove b", "genmove w"][moves.len() % 2]));
            assert!(moves.len() < 200, "{moves:?}");
        }
        let score = ask("final_score");
        assert!(
            moves.len() > 10 && (score == "0" || score[1..].starts_with('+')),
            "{moves:?} {score}"
        );
        assert!(fs::read_dir(&cache).unwrap().next().is_some(), "no kernel was stored");

        let processes = engines_with(cache.path());
        assert_eq!(processes.len(), 2, "a supervisor and its child");
        run(Command::new("kill").args(["-9", &processes[0]])).success();
        child.wait().unwrap();
        let since = Instant::now();
        while !engines_with(cache.path()).is_empty() {
            assert!(since.elapsed() < Duration::from_secs(120), "the child lives on");
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}
