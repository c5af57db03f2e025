//! Commands that set the board up, play on it and count it.

use std::path::Path;

use super::{Call, Gtp, Reply};
use crate::games::go::{Game, Line, Move, Point, Points, View};
use crate::games::{Colour, State};
use crate::graph::Size;
use crate::players::go::{Mood, ask, fixed_handicap};
use crate::protocols::go::{play, set_up};
use crate::{Record, RecordOptions, Rules};

impl Gtp {
    fn empty(&self, size: Size) -> Result<Game, String> {
        let mut game = Game::new(size, self.game().rules, self.game().komi)
            .map_err(|_| "unacceptable size")?;
        game.house_rules = self.settings.house_rules();
        Ok(game)
    }

    fn begin(&mut self, line: Line) -> Reply {
        (self.line, self.mood, self.clocks) = (line, Mood::default(), [self.fresh_clock; 2]);
        self.warm_up();
        Ok(String::new())
    }

    pub(super) fn replay_under(&mut self, rules: Rules, komi: f32) -> Reply {
        let (komi, house_rules) = (self.forced_komi.unwrap_or(komi), self.settings.house_rules());
        self.line = self.line.under(rules, komi, house_rules).map_err(|error| error.to_string())?;
        self.settings.rules = rules;
        Ok(String::new())
    }

    pub(super) fn boardsize(&mut self, call: &mut Call) -> Reply {
        let text = call.words.rest().replace(':', " ");
        let mut words = super::Words::new(&text);
        let width = words.parse("a size")?;
        let height = if words.is_empty() { width } else { words.parse("a size")? };
        words.end()?;
        self.begin(Line::new(self.empty(Size { width, height })?))
    }

    pub(super) fn set_position(&mut self, call: &mut Call) -> Reply {
        let (size, mut stones) = (self.game().size(), Vec::new());
        while !call.words.is_empty() {
            stones.push((call.words.colour()?, call.words.vertex(size)?));
        }
        self.begin(set_up(self.empty(size)?, &stones, Some(Colour::Black))?)
    }

    pub(super) fn komi(&mut self, call: &mut Call) -> Reply {
        let komi = call.words.parse("a komi")?;
        call.words.end()?;
        self.replay_under(self.game().rules, komi)
    }

    pub(super) fn play(&mut self, call: &mut Call) -> Reply {
        let (colour, chosen) = (call.words.colour()?, call.words.vertex(self.game().size())?);
        call.words.end()?;
        play(&mut self.line, colour, chosen)
            .map(|()| String::new())
            .map_err(|_| "illegal move".into())
    }

    fn give_handicap(&mut self, stones: &[Move]) -> Reply {
        let size = self.game().size();
        if !self.game().board().occupied().is_empty() {
            return Err("board not empty".into());
        }
        let stones = Vec::from_iter(stones.iter().map(|&stone| (Colour::Black, stone)));
        self.begin(set_up(self.empty(size)?, &stones, Some(Colour::White))?)?;
        Ok(self.names(self.game().board().occupied()))
    }

    pub(super) fn fixed_handicap(&mut self, call: &mut Call) -> Reply {
        let stars = fixed_handicap(self.game().size(), call.words.parse("a number of stones")?);
        self.give_handicap(&Vec::from_iter(
            stars.ok_or("invalid number of stones")?.iter().map(Move::from),
        ))
    }

    pub(super) fn set_free_handicap(&mut self, call: &mut Call) -> Reply {
        let mut stones = vec![call.words.vertex(self.game().size())?];
        while !call.words.is_empty() {
            stones.push(call.words.vertex(self.game().size())?);
        }
        self.give_handicap(&stones).map(|_| String::new())
    }

    /// The star points, and then the network's choices in a game that komi keeps close.
    pub(super) fn place_free_handicap(&mut self, call: &mut Call) -> Reply {
        let (count, size): (usize, _) =
            (call.words.parse("a number of stones")?, self.game().size());
        if !(2..size.points()).contains(&count) {
            return Err("invalid number of stones".into());
        }
        let mut stones =
            (2..=count.min(9)).rev().find_map(|it| fixed_handicap(size, it)).unwrap_or_default();
        // GTP lets an engine place fewer than it was asked for.
        while stones.len() < count.min(size.points() / 4).max(2) {
            let mut game = self.empty(size)?;
            game.komi = (7 + 13 * stones.len()).min(size.points()) as f32;
            game.set_up([stones, Points::default()], Colour::Black).map_err(|it| it.to_string())?;
            let view = View { profile: self.settings.profile, ..View::default() };
            let answer = ask(&self.player.network, &[(&game, view)], &self.input.until_shutdown());
            let policy =
                Point::all(size).zip(answer.map_err(|it| it.to_string())?.remove(0).policy);
            // So far ahead, a network finds little to choose between good points and the edge.
            let rank = |point: Point| {
                let (x, y) = (point.x(), point.y());
                let line = [x, y, size.width - 1 - x, size.height - 1 - y].into_iter().min();
                (line.min(Some(2)), !stones.grown().contains(point))
            };
            let best = policy
                .filter_map(|(point, prior)| Some((point, prior?)))
                .max_by(|a, b| rank(a.0).cmp(&rank(b.0)).then(a.1.total_cmp(&b.1)));
            stones.insert(best.ok_or("invalid number of stones")?.0);
        }
        let placed = self.give_handicap(&Vec::from_iter(stones.iter().map(Move::from)))?;
        call.keep(format!("set_free_handicap {placed}"));
        Ok(placed)
    }

    fn judge(&mut self) -> Result<(Points, Option<f32>), String> {
        self.player
            .judge(&self.line, &self.settings, &self.input.until_shutdown())
            .map_err(|it| it.to_string())
    }

    pub(super) fn final_score(&mut self, _: &mut Call) -> Reply {
        Ok(match self.judge()?.1 {
            Some(lead) if lead > 0.0 => format!("W+{lead:.1}"),
            Some(lead) if lead < 0.0 => format!("B+{:.1}", -lead),
            _ => "0".to_owned(),
        })
    }

    /// Stones in seki are listed as alive, as KataGo lists them.
    pub(super) fn final_status_list(&mut self, call: &mut Call) -> Reply {
        let status = call.words.read("alive, dead or seki", |it| {
            ["alive", "dead", "seki"].contains(&it).then_some(it)
        })?;
        let stones = match status {
            "seki" => Points::default(),
            "dead" => self.judge()?.0,
            _ => self.game().board().occupied() - self.judge()?.0,
        };
        Ok(self.names(stones))
    }

    fn names(&self, points: Points) -> String {
        Vec::from_iter(points.iter().map(|point| point.name(self.game().size()))).join(" ")
    }

    pub(super) fn loadsgf(&mut self, call: &mut Call) -> Reply {
        let text = call.words.rest();
        let numbered = text
            .rsplit_once(' ')
            .and_then(|(file, number)| Some((file, number.parse::<usize>().ok()?)));
        let (file, before) = numbered.unwrap_or((&text, usize::MAX));
        let options = RecordOptions {
            usual_rules: self.game().rules,
            komi: self.forced_komi,
            ..RecordOptions::default()
        };
        let record = match file.starts_with("(;") {
            true => Record::parse(file.as_bytes(), &options),
            false => Record::load(file.trim().trim_matches('"'), &options),
        };
        let position = record
            .and_then(|record| record.position(before.saturating_sub(1).min(record.moves())))
            .map_err(|error| format!("cannot load file: {error}"))?;
        position.warnings().iter().for_each(|warning| self.input.output().log(warning));
        let State::Go(line, _) = position.0 else { unreachable!("a record is one of Go") };
        self.settings.rules = line.now().rules;
        self.begin(*line)?;
        self.pondering = None;
        // The file may be gone when a new process takes over.
        call.keep(format!("loadsgf {}", self.line.sgf()));
        match self.game().house_rules == self.settings.house_rules() {
            true => Ok(String::new()),
            false => self.replay_under(self.game().rules, self.game().komi),
        }
    }

    pub(super) fn printsgf(&mut self, call: &mut Call) -> Reply {
        match call.words.rest().trim_matches('"') {
            "" | "-" => Ok(self.line.sgf()),
            file => clforge_tune::write_atomically(Path::new(file), self.line.sgf().as_bytes())
                .map(|()| String::new())
                .map_err(|error| format!("cannot write {file}: {error}")),
        }
    }
}
