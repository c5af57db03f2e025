//! Playing as people expect: passing, resigning, counting, and handicap games.

use std::sync::Arc;

use fastrand::Rng;

use super::{Findings, Player, Question, Settings, UNLIMITED, limits};
use crate::games::Colour;
use crate::games::go::{End, Game, Line, Move, Point, Points};
use crate::graph::Size;
use crate::{Cancel, Error};

/// The visits that judge life and death.
const JUDGING_VISITS: u64 = 100;
/// The advantage changes in such steps, since each change costs the tree and the cache.
const ADVANTAGE_STEP: f32 = 0.125;

/// How a game has been going.
#[derive(Clone, Default)]
pub struct Mood {
    /// White's, after each of the engine's searches.
    win_losses: Vec<f32>,
    /// What the side that gave the handicap takes its advantage in search to be.
    boldness: Option<f32>,
}

/// The points by which Black started ahead of an even game.
fn head_start(game: &Game) -> f32 {
    let stones = game.handicap_stones().max(1) as f32 - 1.0;
    let worth = if game.rules.counts_area() { 15.0 } else { 14.0 };
    stones * worth + 7.0 - game.komi - game.handicap_compensation()
}

impl Mood {
    /// White's advantage in search. Against a handicap, a network that took its opponent for an
    /// equal would give up, so it is told that it is the stronger, until it has caught up.
    pub fn advantage(&mut self, game: &Game, settings: &Settings) -> Option<f32> {
        let (size, points) = (game.size(), head_start(game));
        let scale = (361.0 / size.points() as f32).powf(0.75);
        let excess = points.abs() - (4.0 / scale).max(2.0);
        let cap = (settings.advantage_for_a_point * excess * scale).min(2.75);
        if cap <= 0.0 || size.width.min(size.height) <= 7 {
            return None;
        }
        let cap = (cap / ADVANTAGE_STEP).round() * ADVANTAGE_STEP;
        let step = match self.win_losses.last().map(|it| it * points.signum()) {
            Some(..-0.9) => ADVANTAGE_STEP,
            Some(-0.5..) => -ADVANTAGE_STEP,
            _ => 0.0,
        };
        Some(
            points.signum()
                * *self.boldness.insert((self.boldness.unwrap_or(cap) + step).clamp(0.0, cap)),
        )
    }

    /// The part of its usual search that a move is worth.
    pub fn effort(&self, question: &Question) -> f32 {
        let (settings, sign) = (&question.settings, question.game.to_move.sign());
        let after_passes = [1.0, settings.effort_after_a_pass, settings.effort_after_passes]
            [question.passes.min(2)];
        let Some(latest) = self.win_losses.last_chunk::<3>() else { return after_passes };
        let least = latest.iter().map(|it| sign * it).fold(1.0, f32::min);
        let certainty =
            (least - settings.winning_threshold) / (1.0 - settings.winning_threshold).max(1e-9);
        after_passes * (1.0 + certainty.max(0.0) * (settings.effort_when_winning - 1.0))
    }

    /// The move to play after a search, or `None` to resign.
    pub fn decide(&mut self, findings: &Findings, random: &mut Rng) -> Option<Move> {
        self.win_losses.push(findings.report.stats.value.win_loss);
        (!self.resigns(findings)).then(|| findings.polite(findings.draw(random)))
    }

    fn resigns(&self, findings: &Findings) -> bool {
        let (game, settings) = (&findings.go.root, &findings.go.settings);
        let (sign, area, moves) =
            (game.to_move.sign(), game.size().points() as f32, game.moves_played as f32);
        let (behind, given) = (-sign * findings.report.stats.value.lead, head_start(game));
        // White is to make up a handicap between a fifth and three fifths of the board's moves.
        let time_left = ((0.6 * area - moves) / (0.4 * area)).clamp(0.0, 1.0);
        let is_catching_up = moves <= area / 5.0 || behind < given * (time_left + 0.15) + 5.0;
        let mut latest = self.win_losses.iter().rev().take(settings.resign_turns as usize);
        settings.resigns
            && !(game.to_move == Colour::White && given > 0.9 && is_catching_up)
            && moves >= settings.resign_after * area
            && behind >= settings.resign_points
            && latest.len() == settings.resign_turns as usize
            && latest.all(|win_loss| sign * win_loss < settings.resign_threshold)
    }
}

impl Findings {
    /// `chosen`, or what the rules' customs want in its place.
    pub fn polite(&self, chosen: Move) -> Move {
        let (game, settings) = (&self.go.root, &self.go.settings);
        let (is_friendly, theirs) = (game.rules.is_friendly(), game.board().stones(!game.to_move));
        if !game.is_last_phase() || game.button_untaken {
            return chosen;
        }
        let Some(point) = chosen.point() else {
            // Not every referee takes even provably dead stones off.
            let captures = settings
                .captures_before_passing
                .unwrap_or(!is_friendly && settings.passes_friendly != Some(true));
            let liberties = game.pass_alive_area()[game.to_move as usize]
                & theirs.grown()
                & game.legal_and_banned().0;
            let capture = liberties.iter().map(Move::from).find(|&it| self.go.allows(game, it));
            return capture
                .or_else(|| self.instead_of_losing())
                .filter(|_| captures)
                .unwrap_or(chosen);
        };
        let may_pass = settings
            .passes_friendly
            .unwrap_or(is_friendly && settings.captures_before_passing != Some(true));
        if !may_pass
            || !game.rules.counts_area()
            || game.passes_in_a_row() == 0
            || !self.go.allows(game, Move::PASS)
        {
            return chosen;
        }
        // The opponent has passed. So does the engine, if every border is closed and nothing is to gain.
        let (dead, [ownership, _]) = (self.dead_stones(), self.ownership(&self.report.root));
        let count = game.count_without(dead);
        let is_counted = |(point, owner): (Point, f32)| {
            owner.abs() < 0.75 || count.area[usize::from(owner > 0.0)].contains(point)
        };
        let gain = game.to_move.sign() * (self.report.stats.value.lead - count.lead);
        let is_over = Point::all(game.size()).zip(ownership).all(is_counted)
            && !(theirs - dead).grown().contains(point);
        if is_over && gain < 0.75 { Move::PASS } else { chosen }
    }

    /// The best stone, if a pass would have a won game counted as lost. A wary search does not see
    /// that, since it lets play go on after the root's pass.
    fn instead_of_losing(&self) -> Option<Move> {
        let (game, sign) = (&self.go.root, self.go.root.to_move.sign());
        let throws_away = game.pass_ends_phase()
            && sign * self.report.stats.value.win_loss > 0.0
            && sign * game.count().lead < 0.0;
        self.report.lines.iter().map(|line| line.chosen).find(|&it| throws_away && it != Move::PASS)
    }
}

impl Player {
    /// The dead stones, and White's lead: by the rules where they count the board as it stands, and
    /// otherwise by the network's judgement. The lead of a void game is `None`.
    pub fn judge(
        &mut self,
        line: &Line,
        settings: &Settings,
        cancel: &Cancel,
    ) -> Result<(Points, Option<f32>), Error> {
        let game = line.now();
        if game.end == Some(End::Void) {
            return Ok((Points::default(), None));
        }
        if game.end.is_some() && (!game.rules.is_friendly() || game.is_in_cleanup()) {
            let count = game.count();
            let [black, white] =
                Colour::BOTH.map(|it| game.board().stones(it) - count.area[it as usize]);
            return Ok((black | white, Some(count.lead)));
        }
        let Settings { in_flight, profile, .. } = *settings;
        let plain = Arc::new(Settings { in_flight, profile, ..Settings::default() });
        let (question, limits) =
            (Question::new(line, game.to_move, plain), limits(JUDGING_VISITS, UNLIMITED, f32::MAX));
        let findings = self.search(question, limits, cancel, None, drop)?;
        let (dead, expected) = (findings.dead_stones(), findings.report.stats.value.lead);
        let counted = game.count_without(dead).lead;
        // Open borders or neutral points spoil a count.
        let is_finished =
            (game.end.is_some() && game.rules.counts_area()) || (counted - expected).abs() < 1.5;
        Ok((dead, Some(if is_finished { counted } else { counted + (expected - counted).round() })))
    }
}

/// The star points that GTP gives a handicap, if the board has so many.
pub fn fixed_handicap(size: Size, count: usize) -> Option<Points> {
    let has_middle = [size.width, size.height].iter().all(|side| side % 2 == 1 && *side > 7);
    if size.width.min(size.height) < 7 || !(2..=if has_middle { 9 } else { 4 }).contains(&count) {
        return None;
    }
    let lines =
        |side: usize| if side < 13 { [2, side / 2, side - 3] } else { [3, side / 2, side - 4] };
    let around = [(0, 2), (2, 0), (0, 0), (2, 2), (0, 1), (2, 1), (1, 0), (1, 2)];
    let centre = (count > 4 && count % 2 == 1).then_some((1, 1));
    let stars = around.into_iter().take(count - usize::from(centre.is_some())).chain(centre);
    Some(stars.map(|(x, y)| Point::at(lines(size.width)[x], lines(size.height)[y])).collect())
}
