//! A worker that crashes, hangs and chatters, played by a shell script.

use std::process::Command;
use std::time::{Duration, Instant};

use clforge_tune::{Config, Job, Outcome, Reason, Runner, Worker};

const SCRIPT: &str = r#"
echo 'clforge-worker-1 ready'
while read -r job; do
    case $job in
        *crash*) echo 'last words' >&2; kill -ABRT $$ ;;
        *TERM*|*KILL*) signal=${job#*:\"}; kill -s "${signal%%\"*}" $$ ;;
        *exit*) exit 0 ;;
        *hang*) read -r never ;;
        *) printf 'a driver talks\n\377 and goes on clforge-worker-1 {"seconds":2.0}\n' ;;
    esac
done"#;

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

fn run(worker: &mut Worker, task: &str) -> Outcome {
    worker.run(&Job::new(task, Config::default()))
}

#[test]
fn a_death_costs_one_candidate_and_tells_its_cause() {
    let mut worker = Worker::start(shell(SCRIPT), Duration::from_secs(600)).unwrap();
    for (task, cause) in [("crash", "SIGABRT"), ("crash", "last words"), ("exit", "status: 0")] {
        let outcome = run(&mut worker, task);
        let told =
            matches!(&outcome, Outcome::Rejected(Reason::Crashed, text) if text.contains(cause));
        assert!(told, "{outcome:?}");
        assert_eq!(run(&mut worker, "work"), Outcome::Seconds(2.0));
    }
}

#[test]
fn being_killed_or_out_of_time_is_not_the_candidates_fault() {
    let mut worker = Worker::start(shell(SCRIPT), Duration::from_secs(600)).unwrap();
    for task in ["TERM", "KILL", "hang"] {
        let mut job = Job::new(task, Config::default());
        job.until = (task == "hang").then(Instant::now);
        assert!(matches!(worker.run(&job), Outcome::Rejected(Reason::Interrupted, _)), "{task}");
    }
}

#[test]
fn a_hang_ends_at_the_deadline() {
    let mut worker = Worker::start(shell(SCRIPT), Duration::from_millis(100)).unwrap();
    assert!(matches!(run(&mut worker, "hang"), Outcome::Rejected(Reason::Hung, _)));
}

#[test]
fn a_program_that_does_not_serve_is_no_worker() {
    let error = Worker::start(shell("echo 'no loader' >&2"), Duration::from_secs(600)).unwrap_err();
    assert!(error.to_string().contains("no loader"), "{error}");
}
