//! KataGo's analysis protocol: a query or a result on each line, in JSON, with many in flight.

mod query;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;

use serde_json::{Map, Value, json};

use self::query::{Query, Reader, Refusal, Turn};
use super::fields::{Describer, Fields};
use super::go::{self, Unsupported};
use super::{Input, Request, Setup};
use crate::players::go::{Findings, Player, Settings, limits};
use crate::support::lock;
use crate::{Cancel, Error};

/// How many positions are searched at once, unless the configuration says.
const USUAL_THREADS: usize = 8;
const MOST_THREADS: usize = 1024;

pub struct Analysis {
    input: Input,
    player: Player,
    settings: Settings,
    unsupported: Unsupported,
    threads: usize,
    quits_without_waiting: bool,
}

/// One position of a query. Clones share its state.
#[derive(Clone)]
struct Job {
    query: Arc<Query>,
    request: Arc<Request>,
    turn: Turn,
    cancel: Cancel,
    /// The requests that terminated it, which are not finished until it is.
    terminators: Arc<Mutex<Vec<Arc<Request>>>>,
}

#[derive(Default)]
struct Jobs {
    /// The most urgent first, and then by their serial numbers.
    waiting: BTreeMap<(Reverse<i64>, u64), Job>,
    running: BTreeMap<u64, Job>,
    serial: u64,
    is_closed: bool,
}

#[derive(Default)]
struct Board {
    jobs: Mutex<Jobs>,
    changed: Condvar,
}

impl Analysis {
    pub fn new(mut setup: Setup, input: Input) -> Result<Self, Error> {
        let threads =
            setup.config.take("numAnalysisThreads", "a whole number")?.unwrap_or(USUAL_THREADS);
        let quits_without_waiting =
            setup.config.take("quitWithoutWaiting", "true or false")?.unwrap_or(false);
        let (mut settings, threads) = (Settings::for_analysis(), threads.clamp(1, MOST_THREADS));
        let (player, unsupported) = go::start(setup, &mut settings, input.output())?;
        Ok(Self { input, player, settings, unsupported, threads, quits_without_waiting })
    }

    /// Once the input ends, it finishes what is waiting.
    pub fn serve(mut self) {
        let (board, output) = (&Board::default(), self.input.output().clone());
        thread::scope(|scope| {
            for _ in 0..self.threads {
                let (mut player, output) = (self.player.sibling(), &output);
                scope.spawn(move || {
                    while let Some((serial, job)) = board.take() {
                        job.run(&mut player);
                        lock(&board.jobs).running.remove(&serial);
                        player.forget_tree();
                        go::pass_on_notes(&player, output);
                    }
                });
            }
            output.announce("Started, ready to begin handling requests");
            while let Some(request) = self.input.next() {
                let request = Arc::new(request);
                if let Err(Refusal(refusal)) = self.take(&request, board) {
                    request.print_once(u64::MAX, format!("{refusal}\n"));
                }
            }
            let mut jobs = lock(&board.jobs);
            jobs.is_closed = true;
            if self.quits_without_waiting || self.input.until_shutdown().is_set() {
                jobs.waiting.clear();
                jobs.running.values().for_each(|job| job.cancel.set());
            }
            board.changed.notify_all();
        });
    }

    fn take(&mut self, request: &Arc<Request>, board: &Board) -> Result<(), Refusal> {
        if request.text.is_empty() {
            return Ok(());
        }
        let fields: Map<_, _> = request.text.parse().map_err(|error| {
            Refusal(
                json!({ "error": format!("could not parse the line as a JSON object: {error}") }),
            )
        })?;
        let mut reader = Reader::new(&fields)?;
        let Some(action) = reader.optional("action", "a string", Value::as_str)? else {
            let (query, turns) = reader.query(&self.settings, &mut self.unsupported)?;
            for (index, warning) in (1..).zip(reader.warnings()) {
                request.print_once(u64::MAX - index, format!("{warning}\n"));
            }
            let (query, mut jobs) = (Arc::new(query), lock(&board.jobs));
            for turn in turns {
                jobs.serial += 1;
                let (key, cancel) =
                    ((Reverse(turn.priority), jobs.serial), self.input.until_shutdown());
                let job = Job {
                    query: query.clone(),
                    request: request.clone(),
                    turn,
                    cancel,
                    terminators: Arc::default(),
                };
                jobs.waiting.insert(key, job);
            }
            board.changed.notify_all();
            return Ok(());
        };

        let (mut echo, mut dropped) = (fields.clone(), Vec::new());
        match action {
            "query_version" => echo.extend([
                ("version".into(), json!(go::VERSION)),
                ("git_hash".into(), json!("<omitted>")),
            ]),
            "query_models" => _ = echo.insert("models".into(), go::models(&self.player)),
            "clear_cache" => self.player.forget_all(),
            "terminate" | "terminate_all" => {
                let id = (action == "terminate")
                    .then(|| reader.required("terminateId", "a string", Value::as_str))
                    .transpose()?;
                let turns = reader.integers("turnNumbers")?;
                let is_meant = |job: &Job| {
                    id.is_none_or(|id| id == job.query.id)
                        && turns
                            .as_ref()
                            .is_none_or(|turns| turns.contains(&(job.turn.number as i64)))
                };
                request.print_once(0, format!("{}\n", Value::from(echo)));
                let mut jobs = lock(&board.jobs);
                dropped.extend(
                    jobs.waiting.extract_if(.., |_, job| is_meant(job)).map(|(_, job)| job),
                );
                for job in jobs.running.values().filter(|job| is_meant(job)) {
                    lock(&job.terminators).push(request.clone());
                    job.cancel.set();
                }
                drop(jobs);
                dropped.iter().for_each(|job| job.finish(vec![("noResults", json!(true))]));
                return Ok(());
            }
            _ => {
                return Err(reader.refuse(
                    "action",
                    "must be query_version, query_models, clear_cache, terminate or terminate_all",
                ));
            }
        }
        request.print_once(0, format!("{}\n", Value::from(echo)));
        Ok(())
    }
}

impl Board {
    /// Waits for a job. `None` once there will be no more.
    fn take(&self) -> Option<(u64, Job)> {
        let is_idle = |jobs: &mut Jobs| jobs.waiting.is_empty() && !jobs.is_closed;
        let mut jobs = self
            .changed
            .wait_while(lock(&self.jobs), is_idle)
            .unwrap_or_else(PoisonError::into_inner);
        let ((_, serial), job) = jobs.waiting.pop_first()?;
        jobs.running.insert(serial, job.clone());
        Some((serial, job))
    }
}

impl Job {
    fn run(&self, player: &mut Player) {
        let (query, settings) = (&self.query, &self.query.settings);
        let limits = limits(settings.visits, settings.playouts, settings.seconds);
        let report = |findings| self.request.print(self.line(true, self.results(&findings)));
        match player.search(
            query.question(self.turn.number),
            limits,
            &self.cancel,
            query.every,
            report,
        ) {
            Ok(findings) => self.finish(self.results(&findings)),
            Err(Error::Cancelled) => self.finish(vec![("noResults", json!(true))]),
            Err(error) => self.finish(vec![("error", json!(error.to_string()))]),
        }
    }

    fn results(&self, findings: &Findings) -> Fields {
        let moves_ownership_keys = ["ownership", "ownershipStdev"];
        let describer = Describer { findings, wanted: self.query.wanted, moves_ownership_keys };
        let root = describer
            .root()
            .into_iter()
            .filter(|(key, _)| *key != "scoreMean")
            .chain(describer.identity());
        let mut fields = vec![
            ("moveInfos", describer.moves().into_iter().map(Value::from_iter).collect()),
            ("rootInfo", root.collect()),
        ];
        fields.extend(describer.ownership());
        fields.extend(self.query.wants_policy.then(|| describer.policies()).into_iter().flatten());
        fields
    }

    fn finish(&self, results: Fields) {
        self.request.print_once(self.turn.number as u64, self.line(false, results));
    }

    fn line(&self, is_during_search: bool, results: Fields) -> String {
        let own = [
            ("id", json!(self.query.id)),
            ("turnNumber", json!(self.turn.number)),
            ("isDuringSearch", json!(is_during_search)),
        ];
        format!("{}\n", Value::from_iter(own.into_iter().chain(results)))
    }
}
