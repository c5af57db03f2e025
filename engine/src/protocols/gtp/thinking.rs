//! Commands that search: for a move, for analysis, or on the opponent's time.

use std::fmt::Write;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use serde_json::Value;

use super::{Call, Gtp, Reply, Words};
use crate::games::Colour;
use crate::games::go::Move;
use crate::players::go::{Findings, Question, Restriction, Settings, UNLIMITED, limits};
use crate::protocols::fields::{Describer, Fields, Wanted};
use crate::protocols::go::{colour, vertex};
use crate::search::Limits;
use crate::{Cancel, Error};

/// For a move, when there is neither a limit nor a clock.
const USUAL_SECONDS: f32 = 5.0;

/// Whose format an analysis has.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Leela,
    Kata,
}

/// The arguments of these commands.
struct Order {
    colour: Colour,
    style: Option<Style>,
    every: Option<Duration>,
    wanted: Wanted,
    root_info: bool,
    restrictions: Vec<Restriction>,
}

impl Gtp {
    fn order(&self, words: &mut Words, style: Option<Style>) -> Result<Order, String> {
        let (size, given) = (self.game().size(), words.next_if(colour));
        let colour = if style.is_some() || given.is_some() {
            given.unwrap_or(self.game().to_move)
        } else {
            words.colour()?
        };
        let interval =
            |word: &str| Duration::try_from_secs_f64(word.parse::<f64>().ok()? / 100.0).ok();
        let (wanted, root_info, restrictions) = Default::default();
        let mut order = Order { colour, style, every: None, wanted, root_info, restrictions };
        if style.is_none() {
            return words.end().map(|()| order);
        }
        order.every = words.next_if(interval);
        while !words.is_empty() {
            let wanted = &mut order.wanted;
            let flag = match words.next("an option")? {
                "rootInfo" => &mut order.root_info,
                "ownership" => &mut wanted.ownership[0],
                "ownershipStdev" => &mut wanted.ownership[1],
                "movesOwnership" => &mut wanted.moves_ownership[0],
                "movesOwnershipStdev" => &mut wanted.moves_ownership[1],
                "pvVisits" => &mut wanted.pv_visits,
                "pvEdgeVisits" => &mut wanted.pv_edge_visits,
                "noResultValue" => &mut wanted.no_result,
                key => {
                    match key {
                        "interval" => {
                            order.every = Some(words.read("a number of centiseconds", interval)?)
                        }
                        "minmoves" => wanted.least_moves = words.parse("a number of moves")?,
                        "maxmoves" => wanted.most_moves = Some(words.parse("a number of moves")?),
                        "allow" | "avoid" => order.restrictions.push(Restriction {
                            colour: words.colour()?,
                            moves: words.read("a list of vertices", |list| {
                                let names =
                                    list.split(',').filter(|it| !it.is_empty() && *it != "resign");
                                names.map(|name| vertex(name, size)).collect()
                            })?,
                            is_exclusive: key == "allow",
                            depth: words.parse("a depth")?,
                        }),
                        _ => return Err(format!("syntax error: there is no option {key}")),
                    }
                    continue;
                }
            };
            *flag = words.read("true or false", |word| word.to_lowercase().parse().ok())?;
        }
        Ok(order)
    }

    fn search(
        &mut self,
        call: &mut Call,
        order: &Order,
        question: Question,
        limits: Limits,
        cancel: &Cancel,
    ) -> Result<Findings, Error> {
        if order.style.is_some() {
            call.open();
        }
        let question = Question { restrictions: order.restrictions.clone(), ..question };
        self.player.search(question, limits, cancel, order.every, |findings| {
            call.request.print(order.report(&findings))
        })
    }

    pub(super) fn analyze(&mut self, call: &mut Call, style: Style) -> Reply {
        let (order, cancel) = (self.order(&mut call.words, Some(style))?, self.input.interrupt());
        self.pondering = None;
        let question = Question::new(&self.line, order.colour, Arc::new(self.settings.analysing()));
        match self.search(call, &order, question, Limits::default(), &cancel) {
            Ok(_) | Err(Error::Cancelled) if cancel.is_set() => {}
            Err(error) => return Err(error.to_string()),
            // The tree is full, and the client still hears from it.
            Ok(findings) => {
                let report = order.every.map(|_| order.report(&findings)).unwrap_or_default();
                while !cancel.is_set() {
                    call.request.print(report.clone());
                    self.input
                        .wait_at_most(order.every.unwrap_or_default().max(Duration::from_secs(1)));
                }
            }
        }
        Ok(String::new())
    }

    /// A search within the limits and the clock. Gives White's advantage with it.
    fn think(
        &mut self,
        call: &mut Call,
        order: &Order,
        cancel: &Cancel,
    ) -> Result<(Findings, f32), Error> {
        let (settings, started) = (Arc::new(self.settings.clone()), Instant::now());
        let mut question = Question::new(&self.line, order.colour, settings.clone());
        let advantage =
            self.mood.advantage(&question.game, &settings).unwrap_or(question.advantage);
        question.advantage = advantage;
        let Settings { visits, playouts, seconds, lag, .. } = *settings;
        let has_limit =
            visits < UNLIMITED || playouts < UNLIMITED || seconds < Settings::default().seconds;
        let allowance =
            self.clocks[order.colour as usize].map(|clock| clock.allowance(&question.game, lag));
        let seconds =
            seconds.min(allowance.unwrap_or(if has_limit { seconds } else { USUAL_SECONDS }));
        let effort = self.mood.effort(&question);
        let part = |count: u64| (count as f64 * f64::from(effort)).ceil() as u64;
        let findings = self.search(
            call,
            order,
            question,
            limits(part(visits), part(playouts), seconds * effort),
            cancel,
        );
        self.thought += started.elapsed();
        let findings = findings?;
        if order.style.is_some() {
            call.request.print(order.report(&findings));
        }
        Ok((findings, advantage))
    }

    pub(super) fn genmove(&mut self, call: &mut Call, style: Option<Style>) -> Reply {
        let (order, started, cancel) =
            (self.order(&mut call.words, style)?, Instant::now(), self.input.until_shutdown());
        let (findings, advantage) =
            self.think(call, &order, &cancel).map_err(|error| error.to_string())?;
        let (chosen, colour) = (self.mood.decide(&findings, &mut Rng::new()), order.colour);
        let name = chosen.map_or("resign".to_owned(), |chosen| chosen.name(self.game().size()));
        if let Some(chosen) = chosen {
            let spare = self.clocks[colour as usize]
                .map_or(f32::MAX, |it| it.allowance(self.game(), self.settings.lag));
            let until = Instant::now()
                + hesitation(&findings, chosen, spare - started.elapsed().as_secs_f32());
            while Instant::now() < until && !cancel.is_set() {
                thread::sleep(Duration::from_millis(10));
            }
            self.line.play(colour, chosen);
            call.keep(format!("play {} {name}", colour.letter()));
        }
        self.clocks[colour as usize]
            .iter_mut()
            .for_each(|clock| clock.spend(started.elapsed().as_secs_f32()));
        self.pondering = chosen.map(|_| (colour, advantage));
        Ok(order.answer(&name))
    }

    /// A move that is not played.
    pub(super) fn suggest(
        &mut self,
        call: &mut Call,
        style: Option<Style>,
        is_cancellable: bool,
    ) -> Reply {
        let order = self.order(&mut call.words, style)?;
        let cancel =
            if is_cancellable { self.input.interrupt() } else { self.input.until_shutdown() };
        self.pondering = None;
        let name = match self.think(call, &order, &cancel) {
            _ if cancel.is_set() => "cancelled".to_owned(),
            Err(error) => return Err(error.to_string()),
            Ok((findings, _)) => self
                .mood
                .decide(&findings, &mut Rng::new())
                .map_or("resign".to_owned(), |it| it.name(self.game().size())),
        };
        Ok(order.answer(&name))
    }

    /// Returns when a line comes, or there is no more to do.
    pub(super) fn ponder(&mut self) {
        let Some((own, advantage)) = self.pondering.filter(|_| self.settings.ponders) else {
            return;
        };
        let (settings, cancel) = (Arc::new(self.settings.clone()), self.input.interrupt());
        let limits = limits(
            settings.pondering_visits,
            settings.pondering_playouts,
            settings.pondering_seconds,
        );
        let question = Question { advantage, ..Question::new(&self.line, !own, settings) };
        // A failure shows at the next command that needs the device.
        let _ = self.player.search(question, limits, &cancel, None, drop);
        self.pondering.take_if(|_| !cancel.is_set());
    }
}

/// A person takes longer over an unusual move.
fn hesitation(findings: &Findings, chosen: Move, spare: f32) -> Duration {
    let settings = &findings.go.settings;
    let own = || {
        findings
            .report
            .lines
            .iter()
            .find(|line| line.chosen == chosen)
            .map_or(0.0, |line| line.prior)
    };
    let mean = 0.5 * settings.delay / (findings.human_prior(chosen).unwrap_or_else(own) + 0.1);
    let seconds = -0.5 * mean * ((1.0 - fastrand::f32()) * (1.0 - fastrand::f32())).ln();
    Duration::try_from_secs_f32(seconds.min(settings.longest_delay).min(spare)).unwrap_or_default()
}

impl Order {
    fn answer(&self, name: &str) -> String {
        if self.style.is_some() { format!("play {name}") } else { name.to_owned() }
    }

    /// One line, or nothing while no move has a visit: an empty line would end the reply.
    fn report(&self, findings: &Findings) -> String {
        let moves_ownership_keys = ["movesOwnership", "movesOwnershipStdev"];
        let describer = Describer { findings, wanted: self.wanted, moves_ownership_keys };
        let (mut text, is_kata) = (String::new(), self.style == Some(Style::Kata));
        for fields in describer.moves() {
            text += " info";
            append(&mut text, if is_kata { fields } else { as_leela(&fields) });
        }
        if text.is_empty() {
            return text;
        }
        if is_kata && self.root_info {
            text += " rootInfo";
            append(&mut text, describer.root());
        }
        if is_kata {
            append(&mut text, describer.ownership());
        }
        format!("{}\n", &text[1..])
    }
}

/// Fewer keys, with probabilities in ten thousandths.
fn as_leela(fields: &Fields) -> Fields {
    let keys =
        ["move", "visits", "winrate", "prior", "lcb", "order", "pv", "pvVisits", "pvEdgeVisits"];
    let whole = |value: &Value| match value.as_f64().filter(|_| value.is_f64()) {
        Some(share) => ((share * 1e4).round() as i64).into(),
        None => value.clone(),
    };
    fields
        .iter()
        .filter(|(key, _)| keys.contains(key))
        .map(|(key, value)| (*key, whole(value)))
        .collect()
}

/// A float always has its point, by which Sabaki tells the two styles apart.
fn append(text: &mut String, fields: Fields) {
    let absent = ["humanPrior", "edgeWeight", "playSelectionValue"];
    for (key, value) in fields.into_iter().filter(|(key, _)| !absent.contains(key)) {
        *text += " ";
        *text += key;
        for item in value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice) {
            let _ = match (item.as_str(), item.as_f64()) {
                (Some(word), _) => write!(text, " {word}"),
                (_, Some(number)) if item.is_f64() => write!(text, " {number:.6}"),
                _ => write!(text, " {item}"),
            };
        }
    }
}
