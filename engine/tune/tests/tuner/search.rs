//! What the search tries, and what it makes of a journal.

use std::fs;
use std::panic::{self, AssertUnwindSafe};
use std::time::{Duration, Instant};

use clforge_tune::{Config, Demand, Job, Journal, Limits, Outcome, Reason, Search, Task};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{fastest, found, search, task, timed};

#[test]
fn it_finds_the_fastest_without_trying_all() {
    let mut few = Search::default();
    few.most_candidates = 14;
    let results = few.run(&[task("copy")], &mut timed, &mut Journal::in_memory(), &mut |_| true);
    assert_eq!(found(&results), Some(fastest()));
    assert_eq!((results.tasks[0].measured, results.tasks[0].untried), (14, 11));
}

#[test]
fn fault_29_candidates_over_a_limit_are_counted_and_never_run() {
    let limits = Limits::new(64, [1024, 2, 1], 800);
    let filtered = task("copy").filtered(|config| {
        let [width, depth] = ["WIDTH", "DEPTH"].map(|name| config.get(name) as usize);
        limits.check(&Demand::new([width, depth, 1], 100 * width as u64))
    });
    let mut runner = |job: &Job| {
        assert!(job.config.get("DEPTH") <= 2 && job.config.get("WIDTH") <= 8);
        Outcome::Rejected(Reason::BuildFailed, "no".to_owned())
    };
    let results =
        Search::default().run(&[filtered], &mut runner, &mut Journal::in_memory(), &mut |_| true);
    assert_eq!(found(&results), None);
    assert_eq!(
        results.tasks[0].rejected.to_string(),
        "3 over the device's work-group size, 12 over the limit of one dimension, \
         2 over the local memory, 8 did not build"
    );
}

#[test]
fn a_candidate_that_lies_once_or_has_no_real_time_cannot_win() {
    for lie in [Outcome::Seconds(0.0), Outcome::Seconds(f64::NAN)] {
        let mut runner = |job: &Job| if job.config == fastest() { lie.clone() } else { timed(job) };
        assert!(found(&search(&mut runner, &mut Journal::in_memory())).unwrap() != fastest());
    }
    let mut runner = |job: &Job| match (job.config == fastest(), job.task.as_str()) {
        (true, "second") => Outcome::Rejected(Reason::WrongAnswer, String::new()),
        _ => timed(job),
    };
    let tasks = [task("first"), task("second")];
    let results =
        Search::default().run(&tasks, &mut runner, &mut Journal::in_memory(), &mut |_| true);
    assert!(found(&results).unwrap() != fastest());
    assert_eq!(results.harmful[&fastest()], Reason::WrongAnswer);
}

#[test]
fn a_task_meets_the_tuning_of_those_after_it() {
    let mut candidates = Config::grid(&[("WIDTH", &[1, 2]), ("DEPTH", &[1, 2, 8, 16])]);
    candidates.push(fastest());
    let tasks = [Task::new("starved", candidates).weighted(1e-20), task("rich")];
    let results =
        Search::default().run(&tasks, &mut timed, &mut Journal::in_memory(), &mut |_| true);
    assert_eq!((found(&results), results.tasks[0].measured), (Some(fastest()), 2));
}

#[test]
fn with_no_budget_it_still_tries_one_candidate() {
    let mut hasty = Search::default();
    hasty.budget = Duration::ZERO;
    let results = hasty.run(&[task("copy")], &mut timed, &mut Journal::in_memory(), &mut |_| true);
    assert_eq!(results.tasks[0].measured, 1);
}

#[test]
fn a_cancelled_search_goes_on_where_it_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    let (mut tried, mut fractions) = (Vec::new(), Vec::new());
    let mut runner = |job: &Job| {
        tried.push(job.config.clone());
        timed(job)
    };
    let first = Search::default().run(
        &[task("copy")],
        &mut runner,
        &mut Journal::open(&path),
        &mut |now| {
            fractions.push(now.fraction);
            fractions.len() <= 5
        },
    );
    assert!(first.cancelled && fractions.is_sorted());
    let second = search(&mut runner, &mut Journal::open(&path));
    assert_eq!((second.resumed, found(&second), tried.len()), (5, Some(fastest()), 25));
}

#[test]
fn a_journal_of_version_1_is_resumed() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("journal");
    fs::write(&path, include_bytes!("samples/journal-v1")).unwrap();
    let results = search(&mut timed, &mut Journal::open(&path));
    assert_eq!((results.resumed, results.harmful.len(), results.tasks[0].measured), (3, 0, 24));
    assert_eq!(results.tasks[0].fastest.as_ref().unwrap().seconds, 0.25);
}

#[test]
fn a_journal_that_cannot_be_written_is_only_a_warning() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut journal = Journal::open(&file.path().join("journal"));
    assert!(journal.warning().unwrap().contains("cannot resume"));
    assert_eq!(found(&search(&mut timed, &mut journal)), Some(fastest()));
}

#[test]
fn past_its_end_only_a_first_candidate_runs_and_may_finish() {
    let (mut late, mut journal, mut limits) = (Search::default(), Journal::in_memory(), Vec::new());
    late.until = Some(Instant::now());
    let mut runner = |job: &Job| {
        limits.push(job.until);
        timed(job)
    };
    for _ in 0..2 {
        late.run(&[task("copy")], &mut runner, &mut journal, &mut |_| true);
    }
    assert_eq!(limits, [None, late.until]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    /// A panic stands for the death of the process, and `junk` for what a power cut leaves.
    #[test]
    fn a_candidate_that_is_interrupted_twice_is_passed_over_and_not_blamed(
        deadly in prop::collection::btree_set((0..5_u32, 0..5_u32), 0..6),
        junk in prop::collection::vec(any::<u8>(), 0..40),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("journal");
        let mut runner = |job: &Job| {
            if deadly.contains(&(job.config.get("WIDTH").ilog2(), job.config.get("DEPTH").ilog2())) {
                panic::resume_unwind(Box::new(()));
            }
            timed(job)
        };
        for _ in 0..2 * deadly.len() {
            let run = AssertUnwindSafe(|| search(&mut runner, &mut Journal::open(&path)));
            prop_assert!(panic::catch_unwind(run).is_err());
            fs::write(&path, [fs::read(&path).unwrap(), b"\n".to_vec(), junk.clone()].concat()).unwrap();
        }
        let results = search(&mut runner, &mut Journal::open(&path));
        prop_assert_eq!(results.tasks[0].rejected.count(Reason::Interrupted), deadly.len());
        prop_assert!(results.harmful.is_empty());
        prop_assert_eq!(results.tasks[0].measured, 25 - deadly.len());
    }
}
