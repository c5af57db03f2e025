//! The tuner with made-up candidates, which needs no driver.

mod search;
mod store;
#[cfg(unix)]
mod tripwire;
#[cfg(unix)]
mod worker;

use clforge_tune::{Config, Job, Journal, Outcome, Results, Runner, Search, Task};

/// Candidates with a `WIDTH` and a `DEPTH` from 1 to 16.
fn task(name: &str) -> Task {
    let values: &[u32] = &[1, 2, 4, 8, 16];
    Task::new(name, Config::grid(&[("WIDTH", values), ("DEPTH", values)]))
}

fn fastest() -> Config {
    Config::new(&[("WIDTH", 8), ("DEPTH", 4)])
}

/// A time that grows with the distance from [`fastest`].
fn timed(job: &Job) -> Outcome {
    Outcome::Seconds(1.0 + job.config.distance(&fastest()))
}

fn search(runner: &mut dyn Runner, journal: &mut Journal) -> Results {
    Search::default().run(&[task("copy")], runner, journal, &mut |_| true)
}

fn found(results: &Results) -> Option<Config> {
    results.tasks[0].fastest.as_ref().map(|fastest| fastest.config.clone())
}
