//! `go`: a search, and the lines that come in while it runs.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::order::Order;
use super::{Uci, complaint, info, split};
use crate::games::chess::Ending;
use crate::players::chess::Findings;
use crate::protocols::{Input, Request};
use crate::search::Limits;

/// Between two sets of `info` lines at one depth.
const PAUSE: Duration = Duration::from_millis(500);
/// Before this, the speed of a search says little about the visits that are to come.
const WARM_UP: Duration = Duration::from_millis(50);

/// Takes the GUI's lines during one `go`.
struct Listener<'a> {
    input: &'a Input,
    /// Lines that came during an earlier search, and go before the input's.
    backlog: &'a mut VecDeque<Request>,
    /// Those that wait for the end of this one.
    deferred: VecDeque<Request>,
    /// `stop` and `ponderhit`, which a new process would need again until the move is out.
    held: Vec<Request>,
    order: Order,
    is_stopped: bool,
}

impl Listener<'_> {
    fn listen(&mut self) {
        while !self.is_stopped {
            let is_closed = self.input.is_closed();
            let Some(request) = self.backlog.pop_front().or_else(|| self.input.try_next()) else {
                // A script's last search is finished, unless only a word from it would end that.
                self.is_stopped = is_closed && self.order.waits();
                return;
            };
            let is_for_later = self.deferred.iter().any(|it| split(&it.text).0 == "go");
            match split(&request.text).0 {
                "isready" => request.finish("readyok\n".to_owned(), Vec::new()),
                "ponderhit" if !is_for_later => {
                    self.order.ponders = false;
                    self.held.push(request);
                }
                "stop" if !is_for_later => {
                    self.is_stopped = true;
                    self.held.push(request);
                }
                command => {
                    let moves_on = matches!(command, "position" | "go" | "ucinewgame");
                    self.is_stopped =
                        matches!(command, "stop" | "quit") || moves_on && self.order.waits();
                    self.deferred.push_back(request);
                }
            }
        }
    }
}

impl Uci {
    pub(super) fn go(&mut self, request: Request) {
        let asked = Instant::now();
        let (order, faults) = Order::parse(split(&request.text).1, &self.game);
        let (failure, keep) = self.load();
        request.print(faults.iter().map(complaint).collect::<String>() + &failure);
        let Self { input, backlog, game, choices, loaded, .. } = self;
        let (deferred, held) = Default::default();
        let mut listener = Listener { input, backlog, deferred, held, order, is_stopped: false };
        let (cancel, moves) = (input.until_shutdown(), listener.order.moves.clone());
        let mut player = loaded.player().filter(|_| !moves.is_empty());

        let (mut found, mut earlier_playouts) = (None::<Findings>, 0);
        let (mut clock_started, mut shown) = (asked, (asked, 0));
        let describe = |findings: &Findings, earlier_playouts: u64, has_rows: bool| {
            let playouts = earlier_playouts + findings.progress.playouts;
            let lines = info::lines(findings, choices, asked.elapsed(), playouts);
            if has_rows && choices.shows_rows { lines + &info::rows(findings) } else { lines }
        };
        // Once more after `ponderhit`, with the limits that then hold.
        loop {
            let (began, ponders) = (Instant::now(), listener.order.ponders);
            let overhead = Duration::from_millis(choices.overhead_millis.into());
            let limits = listener.order.limits(clock_started, overhead);
            if let Some(player) = &mut player {
                earlier_playouts += found.as_ref().map_or(0, |it| it.progress.playouts);
                player.settings = choices.search.clone();
                let searched = player.search_among(game, &moves, limits, &cancel, |findings| {
                    if info::depth(findings.visits) > shown.1 || shown.0.elapsed() >= PAUSE {
                        request.print(describe(
                            findings,
                            earlier_playouts,
                            choices.shows_rows_live,
                        ));
                        shown = (Instant::now(), info::depth(findings.visits));
                    }
                    listener.listen();
                    let order = &listener.order;
                    let is_settled = match limits.deadline {
                        Some(end) if order.clock.is_some() && choices.smart_pruning > 0.0 => {
                            findings
                                .is_settled(to_come(findings, began, end) / choices.smart_pruning)
                        }
                        _ => order.is_answered(&findings.outlook),
                    };
                    !(listener.is_stopped || order.ponders != ponders || is_settled)
                });
                match searched {
                    Ok(findings) => found = Some(findings),
                    Err(error) => {
                        request.print(complaint(error));
                        // What was found until then still gives a move.
                        let none = Limits { playouts: Some(0), ..limits };
                        found = player.search_among(game, &moves, none, &cancel, |_| false).ok();
                    }
                }
            }
            let must_wait =
                |it: &Listener| it.order.waits() && it.order.ponders == ponders && !it.is_stopped;
            if must_wait(&listener) {
                found.iter().for_each(|it| request.print(describe(it, earlier_playouts, true)));
                listener.listen();
            }
            while must_wait(&listener) {
                input.wait();
                listener.listen();
            }
            if listener.is_stopped || listener.order.ponders == ponders {
                break;
            }
            clock_started = Instant::now();
        }

        let text = match found {
            Some(findings) => {
                let temperature = choices.temperature_at(game.move_number());
                let line = findings.choose(temperature, &mut Rng::new());
                let both = &line.variation[..line.variation.len().min(2)];
                let both = info::names(game, both, choices.chess960).join(" ponder ");
                format!("{}bestmove {both}\n", describe(&findings, earlier_playouts, true))
            }
            None => match game.ending() {
                Some(Ending::Checkmate) => "info depth 0 score mate 0\nbestmove 0000\n".to_owned(),
                Some(Ending::Stalemate) => "info depth 0 score cp 0\nbestmove 0000\n".to_owned(),
                _ => "bestmove 0000\n".to_owned(),
            },
        };
        request.finish(text, keep);
        listener.deferred.append(listener.backlog);
        *listener.backlog = listener.deferred;
    }
}

/// The visits that a search which `began` then will still make before its `end`.
fn to_come(findings: &Findings, began: Instant, end: Instant) -> f32 {
    let (spent, left) = (began.elapsed(), end.saturating_duration_since(Instant::now()));
    match spent < WARM_UP {
        true => f32::INFINITY,
        false => findings.progress.playouts as f32 * left.div_duration_f32(spent),
    }
}
