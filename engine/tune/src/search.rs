//! Spending a time budget on the candidates most likely to win.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{Config, Job, Journal, Outcome, Reason, Runner, Tally, Task};

/// Candidates tried in the caller's order before the search follows its own results.
const OPENING: usize = 6;
/// How much slower than the best a candidate may be and still be timed with care.
const MARGIN: f64 = 1.25;
const FINALISTS: usize = 3;
/// Times that each finalist is measured, in turns, so that a passing slowdown hits them alike.
const ROUNDS: usize = 3;
/// The budget's parts for the two turns of each task. In the second, it meets the fastest of all.
const SWEEPS: [f64; 2] = [0.7, 0.3];
/// Hangs whose time is not charged to the budget, which one alone could use up.
const FREE_HANGS: usize = 3;
/// Interruptions after which one search passes over a candidate, in case it takes the machine down.
const INTERRUPTIONS: usize = 2;

/// How hard to search. Start from the default, and set its fields.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Search {
    /// No candidate starts after this time, except the first one of the run.
    pub budget: Duration,
    /// When a running candidate is given up. Only a first one, with nothing measured, may go on.
    pub until: Option<Instant>,
    /// The most candidates to try for one task.
    pub most_candidates: usize,
    /// Candidates that did harm in an earlier search.
    pub blocked: BTreeSet<Config>,
}

impl Default for Search {
    fn default() -> Self {
        Self {
            budget: Duration::from_secs(60),
            until: None,
            most_candidates: 32,
            blocked: BTreeSet::new(),
        }
    }
}

/// Where a search stands, just before it tries a candidate.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The task in hand.
    pub task: &'a str,
    /// The part of the work that is done, from 0 to 1. It never falls.
    pub fraction: f64,
}

/// The fastest candidate that gave the right answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fastest {
    /// Its parameters.
    pub config: Config,
    /// Its best time.
    pub seconds: f64,
}

impl Fastest {
    /// `config`, which took `seconds`.
    pub fn new(config: Config, seconds: f64) -> Self {
        Self { config, seconds }
    }
}

/// What the search found for one task.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TaskResult {
    /// The task's name.
    pub task: String,
    /// `None` when every candidate fell, or time ran out first.
    #[serde(rename = "winner")]
    pub fastest: Option<Fastest>,
    /// The time of the most promising candidate that worked: what not tuning would give.
    pub first_seconds: Option<f64>,
    /// Candidates that gave the right answer.
    pub measured: usize,
    /// Candidates that fell.
    pub rejected: Tally,
    /// Candidates that were not reached.
    pub untried: usize,
    /// The first evidence given for each reason.
    pub evidence: BTreeMap<Reason, String>,
}

/// What a search found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Results {
    /// One for each task, in order.
    pub tasks: Vec<TaskResult>,
    /// Candidates that crashed, hung or gave a wrong answer.
    pub harmful: BTreeMap<Config, Reason>,
    /// Jobs whose outcome came from an earlier run's journal.
    pub resumed: usize,
    /// Whether the caller stopped it.
    pub cancelled: bool,
}

impl Search {
    /// Tunes each task in turn, twice over. `progress` is called before each candidate, and returns whether
    /// to go on. What the journal already holds is not tried again.
    pub fn run(
        &self,
        tasks: &[Task],
        runner: &mut dyn Runner,
        journal: &mut Journal,
        progress: &mut dyn FnMut(Progress) -> bool,
    ) -> Results {
        let (mut started, mut hangs) = (Instant::now(), 0);
        let resumed = journal.entries().len();
        let all_weight: f64 = tasks.iter().map(|task| task.weight).sum();
        let turns = |part| tasks.iter().map(move |task| (task, task.weight * part));
        let (mut weight_done, mut cancelled) = (0.0, false);
        for (task, weight) in SWEEPS.into_iter().flat_map(turns) {
            let mut task_started = Instant::now();
            let left = self.budget.saturating_sub(started.elapsed()).as_secs_f64();
            let share = left * weight / (all_weight - weight_done);
            while !cancelled {
                let standing = Standing::new(task, journal, &self.blocked);
                let by_time = task_started.elapsed().as_secs_f64() / share;
                let by_count = standing.tried as f64 / self.most_candidates as f64;
                let spent = by_time.max(by_count).min(1.0);
                let is_first = journal.entries().len() == resumed;
                let has_ended = self.until.is_some_and(|until| Instant::now() >= until);
                let overdue = (started.elapsed() >= self.budget || has_ended) && !is_first;
                // A task with nothing that works yet may borrow time from those after it.
                let explores = spent < 1.0 || standing.times.is_empty() && by_count < 1.0;
                let borrowed = standing.borrowed(journal).filter(|_| by_count < 1.0);
                let next = borrowed.or_else(|| explores.then(|| standing.next_candidate())?);
                let Some(config) = next.or_else(|| standing.next_finalist()).filter(|_| !overdue)
                else {
                    break;
                };
                let fraction = ((weight_done + weight * spent) / all_weight).min(1.0);
                cancelled = !progress(Progress { task: &task.name, fraction });
                if !cancelled {
                    let cutoff = standing.ranked().first().map(|best| best.1 * MARGIN);
                    let mut outcomes = journal.entries().iter().map(|entry| &entry.outcome);
                    let has_result = outcomes.any(|it| matches!(it, Outcome::Seconds(_)));
                    let until = self.until.filter(|_| has_result || !is_first);
                    let job = Job { until, cutoff, ..Job::new(&task.name, config.clone()) };
                    let job_started = Instant::now();
                    let outcome = journal.record(&job, || believable(runner.run(&job)));
                    if matches!(outcome, Outcome::Rejected(Reason::Hung, _)) && hangs < FREE_HANGS {
                        hangs += 1;
                        started += job_started.elapsed();
                        task_started += job_started.elapsed();
                    }
                }
            }
            weight_done += weight;
        }
        let result = |task| Standing::new(task, journal, &self.blocked).into_result();
        let harmful = harmful(journal).map(|(config, why)| (config.clone(), why)).collect();
        Results { tasks: tasks.iter().map(result).collect(), harmful, resumed, cancelled }
    }
}

/// A broken clock must not make a candidate the fastest.
fn believable(outcome: Outcome) -> Outcome {
    match outcome {
        Outcome::Seconds(seconds) if !(seconds.is_finite() && seconds > 0.0) => {
            Outcome::Rejected(Reason::LaunchFailed, format!("its time reads {seconds} s"))
        }
        outcome => outcome,
    }
}

fn harmful(journal: &Journal) -> impl Iterator<Item = (&Config, Reason)> {
    journal.entries().iter().filter_map(|entry| match entry.outcome {
        Outcome::Rejected(why, _) if why.is_harmful() => Some((&entry.config, why)),
        _ => None,
    })
}

/// What the journal says of one task. The search has no other state, so resuming is not a special
/// case.
struct Standing<'a> {
    task: &'a Task,
    /// The candidates that work, in the caller's order, each with all its times.
    times: Vec<(&'a Config, Vec<f64>)>,
    untried: Vec<&'a Config>,
    tried: usize,
    rejected: Tally,
    evidence: BTreeMap<Reason, String>,
}

impl<'a> Standing<'a> {
    fn new(task: &'a Task, journal: &Journal, blocked: &BTreeSet<Config>) -> Self {
        let harmful: BTreeSet<_> = harmful(journal).map(|(config, _)| config).collect();
        let mut outcomes = BTreeMap::<_, Vec<_>>::new();
        for entry in journal.entries().iter().filter(|entry| entry.task == task.name) {
            outcomes.entry(&entry.config).or_default().push(&entry.outcome);
        }
        let (mut times, mut untried, mut tried) = (Vec::new(), Vec::new(), 0);
        let (mut rejected, mut evidence) = (task.rejected.clone(), BTreeMap::new());
        for config in &task.candidates {
            let (mut seconds, mut fell) = (Vec::new(), None);
            let mut interruptions = 0;
            for outcome in outcomes.get(config).into_iter().flatten() {
                match outcome {
                    Outcome::Seconds(time) => seconds.push(*time),
                    Outcome::Rejected(why, detail) => {
                        interruptions += usize::from(outcome.is_interrupted());
                        if !outcome.is_interrupted()
                            || interruptions >= INTERRUPTIONS + seconds.len()
                        {
                            fell = Some((*why, detail));
                        }
                    }
                }
            }
            tried += usize::from(fell.is_some() || !seconds.is_empty());
            if let Some((why, detail)) = fell {
                rejected.add(why);
                evidence.entry(why).or_insert_with(|| format!("{config}: {detail}"));
            } else if harmful.contains(config) || blocked.contains(config) {
                rejected.add(Reason::Blocked);
            } else if seconds.is_empty() {
                untried.push(config);
            } else {
                times.push((config, seconds));
            }
        }
        Self { task, times, untried, tried, rejected, evidence }
    }

    /// The working candidates, fastest first, with their best time and number of measurements.
    fn ranked(&self) -> Vec<(&'a Config, f64, usize)> {
        let mut ranked: Vec<_> =
            self.times.iter().map(|(config, times)| (*config, least(times), times.len())).collect();
        ranked.sort_by(|left, right| left.1.total_cmp(&right.1));
        ranked
    }

    /// Another task's fastest. It is likely to be good, and cheap to try since it has been built.
    fn borrowed(&self, journal: &Journal) -> Option<&'a Config> {
        let mut fastest = BTreeMap::<&str, (f64, &Config)>::new();
        for entry in journal.entries().iter().filter(|_| self.tried > 0) {
            if let Outcome::Seconds(seconds) = entry.outcome {
                let best = fastest.entry(&entry.task).or_insert((seconds, &entry.config));
                if seconds < best.0 {
                    *best = (seconds, &entry.config);
                }
            }
        }
        let fastest: BTreeSet<_> = fastest.into_values().map(|(_, config)| config).collect();
        self.untried.iter().copied().find(|config| fastest.contains(config))
    }

    /// After the opening, the candidate most like a fast one. Near the best counts most, but near
    /// a close second beats far from the best.
    fn next_candidate(&self) -> Option<&'a Config> {
        let ranked = self.ranked();
        let first = *self.untried.first()?;
        let opens = self.task.candidates.iter().take(OPENING).any(|config| config == first);
        let Some(best) = ranked.first().filter(|_| !opens) else {
            return Some(first);
        };
        let doubt = |config: &Config| {
            let from = |known: &(&Config, f64, usize)| {
                config.distance(known.0) + 4.0 * (known.1 / best.1).log2()
            };
            ranked.iter().take(FINALISTS).map(from).fold(f64::INFINITY, f64::min)
        };
        let scored = self.untried.iter().map(|&config| (doubt(config), config));
        scored.min_by(|left, right| left.0.total_cmp(&right.0)).map(|(_, config)| config)
    }

    fn next_finalist(&self) -> Option<&'a Config> {
        let mut close = self.ranked();
        let best = close.first()?.1;
        close.truncate(FINALISTS);
        close.retain(|candidate| candidate.1 <= best * MARGIN);
        let least_known = close.iter().min_by_key(|candidate| candidate.2)?;
        (close.len() > 1 && least_known.2 < ROUNDS).then_some(least_known.0)
    }

    fn into_result(self) -> TaskResult {
        let best = self.ranked().first().copied();
        TaskResult {
            task: self.task.name.clone(),
            fastest: best.map(|(config, seconds, _)| Fastest { config: config.clone(), seconds }),
            first_seconds: self.times.first().map(|(_, times)| least(times)),
            measured: self.times.len(),
            rejected: self.rejected,
            untried: self.untried.len(),
            evidence: self.evidence,
        }
    }
}

fn least(times: &[f64]) -> f64 {
    times.iter().copied().fold(f64::INFINITY, f64::min)
}
