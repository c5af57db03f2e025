//! Commands for the clocks.

use super::{Call, Gtp, Reply};
use crate::players::go::Clock;
use crate::protocols::Keep;

pub const KINDS: &str = "none absolute byoyomi canadian fischer fischer-capped";

impl Gtp {
    fn set_clocks(&mut self, call: &mut Call, clock: Option<Clock>) -> Reply {
        call.words.end()?;
        (self.fresh_clock, self.clocks) = (clock, [clock; 2]);
        self.warm_up();
        Ok(String::new())
    }

    /// For a game with a clock.
    pub(super) fn warm_up(&mut self) {
        let size = self.game().size();
        if self.fresh_clock.is_some() && self.warm.replace(size) != Some(size) {
            self.player.network.warm_up(&self.game().clone().into());
        }
    }

    /// Canadian overtime. A period with no stones is no limit, and no period is absolute time.
    pub(super) fn time_settings(&mut self, call: &mut Call) -> Reply {
        let (main, period, stones) =
            (call.words.seconds()?, call.words.seconds()?, call.words.parse("a number of stones")?);
        let clock = Clock {
            period,
            stones: if period > 0.0 { stones } else { 0 },
            ..Clock::absolute(main)
        };
        self.set_clocks(call, (stones > 0 || period == 0.0).then_some(clock))
    }

    pub(super) fn named_time_settings(&mut self, call: &mut Call) -> Reply {
        let words = &mut call.words;
        let clock = match &*words.next("a kind of clock")?.to_lowercase() {
            "none" => None,
            "absolute" => Some(Clock::absolute(words.seconds()?)),
            "canadian" => return self.time_settings(call),
            "byoyomi" | "byo-yomi" => {
                let (main, period, periods) = (
                    words.seconds()?,
                    words.seconds()?,
                    words.parse::<u32>("a number of periods")?,
                );
                Some(Clock {
                    period,
                    stones: (periods > 0 && period > 0.0).into(),
                    ..Clock::absolute(main)
                })
            }
            kind @ ("fischer" | "fischer-capped") => {
                let (main, increment) = (words.seconds()?, words.seconds()?);
                let mut limit = || match kind {
                    "fischer" => Ok(f32::INFINITY),
                    _ => words
                        .parse("a number of seconds")
                        .map(|it: f32| if it >= 0.0 { it } else { f32::INFINITY }),
                };
                Some(Clock {
                    increment,
                    most_main: limit()?,
                    longest_move: limit()?,
                    ..Clock::absolute(main)
                })
            }
            _ => return Err(format!("syntax error: the kinds of clock are {KINDS}")),
        };
        self.set_clocks(call, clock)
    }

    /// Servers send a time just below zero when a move was late.
    pub(super) fn time_left(&mut self, call: &mut Call) -> Reply {
        let colour = call.words.colour()?;
        let seconds = call
            .words
            .read("a number of seconds", |it| it.parse().ok().filter(|it: &f32| it.is_finite()))?;
        let stones = call.words.parse("a number of stones")?;
        match (&mut self.clocks[colour as usize], stones) {
            (Some(clock), _) => clock.set(seconds.max(0.0), stones),
            // KGS says this in a game with no clock.
            (None, 0) if seconds == 0.0 => {}
            (clock, _) => clock.insert(Clock::absolute(0.0)).set(seconds.max(0.0), stones),
        }
        call.keep.push(Keep::latest(colour.letter(), &call.request.text));
        Ok(String::new())
    }
}
