//! The comparisons that time whole searches, as users do.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::engine::{self, Rate, Searched, Speed};
use super::peers::{Peer, Program};
use super::row::{Row, Side, Unit, Work};
use super::talk::Talk;
use super::works::{Bench, ENGINE, require_same_device};

/// The visits of a quick move, and KataGo's most threads for it. The engine keeps 12 in flight.
const QUICK: u32 = 100;
const QUICK_THREADS: u32 = 16;

impl Bench {
    pub fn play_a_game(&mut self, model: &Path) -> Result<()> {
        self.game = engine::read::<Searched>(&mut self.engine.search(model, 2, 1, &[]))?.moves;
        Ok(())
    }

    fn searched(&self, model: &Path, visits: u32) -> Result<Searched> {
        engine::read(&mut self.engine.search(model, visits, self.positions, &self.game))
    }

    fn peer(&self, model: &Path, visits: u32, first: &Searched) -> Result<Option<Peer>> {
        let most = (visits / 6).max(QUICK_THREADS);
        let two = [1, 2].map(|third| &self.game[..first.turns[third * first.turns.len() / 3]]);
        match (&self.katago, &self.lc0) {
            (Some(katago), _) => {
                let start = |servers| {
                    let peer = Peer::katago(katago, &self.engine, model, servers, most)?;
                    if let Program::KataGo(running) = &peer.program {
                        require_same_device(running, &first.device)?;
                    }
                    Ok(peer)
                };
                Peer::fastest(Peer::servers(katago, &self.engine), start, &two, visits)
            }
            (_, Some(lc0)) => {
                Peer::fastest(1..=1, |_| Peer::lc0(lc0, &self.engine, model), &two, visits)
            }
            _ => return Ok(None),
        }
        .map(Some)
    }

    pub fn search(&self, work: Work, model: &Path) -> Result<Vec<Row>> {
        let visits = if work == Work::Move { QUICK } else { self.visits };
        let first = self.searched(model, visits)?;
        let positions = Vec::from_iter(first.turns.iter().map(|&turn| &self.game[..turn]));
        let mut peer = self.peer(model, visits, &first)?;
        let (mut ours, mut theirs) = (vec![first.speed], Vec::new());
        for round in 0..self.rounds {
            if round > 0 {
                ours.push(self.searched(model, visits)?.speed);
            }
            theirs.extend(peer.as_mut().map(|peer| peer.time(&positions, visits)).transpose()?);
        }
        let row = |unit, figure: fn(&Speed) -> f64| {
            let side =
                |name: &str, speeds: &[Speed]| Side::new(name, speeds.iter().map(figure).collect());
            let counts = theirs.iter().all(|speed| figure(speed) > 0.0);
            let other = peer.as_ref().filter(|_| counts).map(|peer| side(&peer.name, &theirs));
            let mut row = Row::new(work, &first.device, unit, side(ENGINE, &ours), other);
            row.notes.push(format!(
                "{}, {visits} visits, batch {:.0}",
                first.precision, first.mean_batch
            ));
            row.notes.extend(peer.iter().map(|peer| format!("peer: {}", peer.settings())));
            row
        };
        Ok(match work {
            Work::Move => vec![row(Unit::Seconds, |it| it.seconds_per_move)],
            _ => vec![
                row(Unit::Visits, |it| it.visits_per_second),
                row(Unit::Evaluations, |it| it.evals_per_second),
            ],
        })
    }

    pub fn overhead(&self, model: &Path) -> Result<Row> {
        let (mut ours, mut bare, mut last) = (Vec::new(), Vec::new(), (String::new(), 0));
        for _ in 0..self.rounds {
            let searched = self.searched(model, self.visits)?;
            let batch = searched.mean_batch.round() as u32;
            let rate: Rate = engine::read(&mut self.engine.bench(model, batch, self.seconds))?;
            ours.push(searched.speed.evals_per_second);
            bare.push(rate.evals_per_second);
            last = (searched.device, batch);
        }
        let (ours, bare) = (Side::new(ENGINE, ours), Side::new("bare batches", bare));
        let mut row = Row::new(Work::Overhead, &last.0, Unit::Evaluations, ours, Some(bare));
        row.notes.push(format!("batch {}", last.1));
        Ok(row)
    }

    /// A first round, which does not count, warms each program's caches.
    pub fn first_move(&self, model: &Path) -> Result<Row> {
        let (mut ours, mut theirs, mut name) = (Vec::new(), Vec::new(), String::new());
        for _ in 0..=self.rounds {
            let started = Instant::now();
            let mut talk = Talk::start(&mut self.engine.gtp(model, QUICK))?;
            talk.ask("genmove b")?;
            ours.push(started.elapsed().as_secs_f64());
            drop(talk);
            if let Some(katago) = &self.katago {
                let more = format!("maxVisits = {QUICK}\n");
                let started = Instant::now();
                let mut running = katago.launch(&self.engine, model, QUICK_THREADS / 2, &more)?;
                running.gtp.ask("genmove b")?;
                theirs.push(started.elapsed().as_secs_f64());
                name = running.name;
            }
        }
        let Searched { device, .. } =
            engine::read(&mut self.engine.search(model, 2, 1, &["D4".into()]))?;
        let peer = theirs.split_first().map(|(_, counted)| Side::new(name, counted.to_vec()));
        Ok(Row::new(
            Work::FirstMove,
            &device,
            Unit::Seconds,
            Side::new(ENGINE, ours.split_off(1)),
            peer,
        ))
    }
}
