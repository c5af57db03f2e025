//! The benchmark's method and arithmetic, with a scripted engine. No test here looks at a speed.

use std::fs;
use std::path::Path;
use std::process::Command;

use clforge_testkit::{fake_program, provisioned, run, workspace, write};
use serde_json::{Value, json};

use crate::tasks;

/// Its rate is 100 times the number of its turn.
const ENGINE: &str = r#"echo "engine $1" >>"$TURNS"
case "$*" in *wrong*) echo "the answers are wrong" >&2; exit 1 ;; esac
echo '{"device": "cpu", "precision": "fp16", "flops_per_evaluation": 1, "peak_flops": 800,
  "gemm": [{"m": 9, "n": 5, "k": 7, "flops_per_second": 2e9}],
  "evals_per_second": '"$(grep -c "engine bench" "$TURNS")"'e2}'"#;

const KATAGO: &str = r#"echo "Using OpenCL Device 0: $KATAGO_DEVICE (Vendor) OpenCL 3.0" >&2
echo "OpenCL backend thread 0: FP16Storage true" >&2
while read -r question _; do
  case $question in
    version) printf '= 9.9+x\n\n' ;;
    kata-benchmark) echo katago >>"$TURNS"; printf '= \n\rnnEvals/s = 50.00 avgBatchSize = 7.50\n\n' ;;
    *) printf '= \n\n' ;;
  esac
done"#;

fn bench(folder: &Path) -> Command {
    let mut command = tasks();
    command.current_dir(folder).env("TURNS", folder.join("turns")).env("KATAGO_DEVICE", "cpu");
    command.args(["bench", "--json", "--state=state", "--seconds=0.01", "--engine"]);
    command.arg(fake_program(folder.join("engine"), ENGINE));
    command
}

#[test]
fn the_programs_take_turns_and_a_failure_spares_the_other_rows() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    fake_program(folder.join("katago"), KATAGO);
    let models = ["a<&>", "wrong"].map(|name| write(folder.join(name), ""));
    let mut command = bench(folder);
    command.args(["--katago=./katago", "--batch=8", "--rounds=3"]);
    command.args(models.iter().flat_map(|model| [Path::new("--model"), model]));
    let ran = run(&mut command).exits(1).says("the answers are wrong");
    let turns = format!("engine tune\n{}engine tune\n", "engine bench\nkatago\n".repeat(3));
    assert_eq!(fs::read_to_string(folder.join("turns")).unwrap(), turns);
    let row = &ran.json()["rows"][0];
    assert_eq!(row["engine"]["samples"], json!([100.0, 200.0, 300.0]));
    assert_eq!([&row["ratio"], &row["share_of_peak"]], [4.0, 0.25]);
    assert_eq!(row["notes"], json!(["fp16", "peer: fp16 Storage, batch 7.5"]));

    write(folder.join("saved"), &ran.stdout);
    run(tasks().current_dir(folder).args(["bench", "--from=saved", "--chart=chart.svg"]))
        .says("4.00x");
    let chart = fs::read_to_string(folder.join("chart.svg")).unwrap();
    assert!(chart.contains("Rate, a&lt;&amp;&gt;, batch 8, against KataGo 9.9, OpenCL"), "{chart}");
    run(command.env("KATAGO_DEVICE", "another")).exits(1).says("KataGo chose another");
}

#[test]
fn katago_searches_the_engines_positions_with_its_own_best_settings() {
    const ENGINE: &str = r#"echo '{"device": "cpu", "precision": "fp16", "mean_batch": 4,
  "visits_per_second": 900, "evals_per_second": 800, "seconds_per_move": 1,
  "moves": ["D4", "Q16", "C3"], "turns": [0, 2]}'"#;
    // It is fastest with two servers and 64 threads, and has no memory for three.
    const KATAGO: &str = r#"echo "Cuda backend thread 0: Found GPU cpu memory 1" >&2
servers=$(sed -n 's/^numNNServerThreadsPerModel = //p' "$5")
[ "$servers" = 3 ] && echo 'out of memory' >&2 && exit 1
while read -r question name value; do
  case $question in
    clear_board) moves= ;;
    play) moves="$moves $name $value" ;;
    kata-set-param) threads=$value ;;
    genmove)
      echo "$moves $name" >>"$TURNS"
      [ "$servers $threads" = '2 64' ] && took=2 || took=3
      printf 'Time taken: %s\nRoot visits: 600\nNN rows: 400\n' "$took" >&2 ;;
  esac
  printf '= 9.9\n\n'
done"#;
    let scratch = tempfile::tempdir().unwrap();
    let (folder, mut command) = (scratch.path(), bench(scratch.path()));
    fake_program(folder.join("engine"), ENGINE);
    fake_program(folder.join("katago"), KATAGO);
    command.args(["--katago=./katago", "--work=search", "--visits=900", "--rounds=1", "--model"]);
    let report = run(command.arg(write(folder.join("net"), "")))
        .says("fails with 3 server threads")
        .success()
        .json();
    assert_eq!([0, 1].map(|row| &report["rows"][row]["ratio"]), [3.0, 4.0]);
    assert_eq!(
        report["rows"][0]["notes"][1],
        "peer: numNNServerThreadsPerModel = 2, numSearchThreads = 64"
    );
    assert!(fs::read_to_string(folder.join("turns")).unwrap().ends_with("\n b\n b D4 w Q16 b\n"));
}

#[test]
fn a_network_that_failed_to_tune_is_never_measured_as_tuned() {
    let scratch = tempfile::tempdir().unwrap();
    write(scratch.path().join("wrong"), "");
    run(bench(scratch.path()).args(["--model=wrong", "--batch=1,8"])).exits(1);
    let turns = fs::read_to_string(scratch.path().join("turns")).unwrap();
    assert_eq!(turns, "engine tune\n".repeat(2));
}

#[test]
fn version_1_of_the_results_opens_whole() {
    let sample = workspace().join("tasks/tests/tasks/bench-v1.json");
    let report = run(tasks().args(["bench", "--json", "--from"]).arg(&sample)).success().json();
    assert_eq!(report, serde_json::from_slice::<Value>(&fs::read(sample).unwrap()).unwrap());
    let other = workspace().join("Cargo.toml");
    run(tasks().args(["bench", "--from"]).arg(other)).exits(1).says("is not the output of");
}

#[test]
#[ignore = "needs KataGo, CLBlast and PoCL"]
fn the_real_peers_are_understood() {
    let scratch = tempfile::tempdir().unwrap();
    let model = scratch.path().join("network.bin");
    fs::copy(workspace().join("engine/src/formats/embedded/network.bin"), &model).unwrap();
    let with = |arguments: &[&str]| {
        let mut command = bench(scratch.path());
        command.arg("--katago").arg(provisioned("katago/bin/katago"));
        run(command.args(["--rounds=1", "--model=network.bin"]).args(arguments))
    };
    let report = with(&["--backend=cpu", "--work=rate,first-answer"]).success().json();
    assert_eq!(report["rows"][0]["peer"]["name"], "KataGo 1.16.4, Eigen");
    assert_eq!(report["rows"][0]["notes"][1], "peer: fp32, batch 1.0");
    assert_eq!([0, 1].map(|row| &report["rows"][row]["unit"]), ["evals/s", "s"]);
    with(&[]).exits(1).says("is not KataGo's CUDA or OpenCL build");

    let library =
        format!("--clblast=/usr/lib/{}-linux-gnu/libclblast.so.1", std::env::consts::ARCH);
    let row = &with(&["--work=gemm", &library]).success().json()["rows"][0];
    assert_eq!(row["peer"]["name"], "CLBlast");
    assert!(row["ratio"].is_f64(), "{row}");
    with(&["--work=gemm", "--clblast=network.bin"]).exits(1).says("not a CLBlast library");
}
