//! The inputs of KataGo's networks (its version 7 features, which models 8 to 17 take).
//!
//! Planes 7, 8, 20 and 21 and globals 12 and 13 describe the clean-up phases, and globals 15 and
//! 16 an advantage in search. They stay zero.

use super::area;
use super::game::Game;
use super::points::Points;
use super::rules::{Ko, Scoring, Tax};
use super::symmetry::Symmetry;
use crate::formats::GoSpec;
use crate::games::Colour;
use crate::graph::Sample;

mod plane {
    pub const ON_BOARD: usize = 0;
    /// Ours, then theirs.
    pub const STONES: usize = 1;
    /// Stones with one, two and three liberties.
    pub const LIBERTIES: usize = 3;
    pub const KO_BANS: usize = 6;
    /// The last five moves, the latest first.
    pub const MOVES: usize = 9;
    /// Now, one move ago and two moves ago.
    pub const LADDERED: usize = 14;
    pub const LADDER_STARTS: usize = 17;
    /// Ours, then theirs.
    pub const AREA: usize = 18;
}

mod global {
    /// Which of the last five moves were passes.
    pub const PASSES: usize = 0;
    pub const KOMI: usize = 5;
    pub const SUPERKO: usize = 6;
    pub const SUPERKO_KIND: usize = 7;
    pub const SUICIDE: usize = 8;
    pub const TERRITORY: usize = 9;
    pub const SEKI_TAX: usize = 10;
    pub const GROUP_TAX: usize = 11;
    pub const PASS_ENDS_PLAY: usize = 14;
    pub const BUTTON: usize = 17;
    pub const KOMI_PARITY: usize = 18;
}

/// The network's input for `game`, and the points where the player to move may play.
pub fn encode(game: &Game, symmetry: Symmetry, spec: &GoSpec) -> (Sample, Points) {
    let (board, size, us) = (game.board(), game.size(), game.to_move);
    let mut spatial = vec![0.0; size.points() * GoSpec::SPATIAL_FEATURES];
    let mut mark = |plane: usize, points: Points| {
        for point in points.iter() {
            spatial[symmetry.index(point, size) * GoSpec::SPATIAL_FEATURES + plane] = 1.0;
        }
    };

    mark(plane::ON_BOARD, board.points);
    mark(plane::STONES, board.stones(us));
    mark(plane::STONES + 1, board.stones(!us));
    let mut short_of_liberties = [Points::default(); 3];
    for stone in board.occupied().iter() {
        if let Some(stones) = short_of_liberties.get_mut(board.chains.liberties(stone) - 1) {
            stones.insert(stone);
        }
    }
    (plane::LIBERTIES..).zip(short_of_liberties).for_each(|(plane, stones)| mark(plane, stones));

    let (legal, banned) = game.legal_and_banned();
    mark(plane::KO_BANS, banned);

    let recent = if hides_last_pass(game) { &[][..] } else { &game.recent };
    for (age, point) in recent.iter().enumerate() {
        mark(plane::MOVES + age, point.iter().copied().collect());
    }
    for age in 0..game.boards.len() {
        mark(plane::LADDERED + age, game.boards[age.min(recent.len())].ladders().caught);
    }
    mark(plane::LADDER_STARTS, board.ladders().starts_against(!us));

    if game.rules.scoring == Scoring::Area {
        let mut owned = area::owned(board, game.rules.suicide || spec.pass_alive_with_suicide);
        if game.rules.tax != Tax::None {
            owned = area::without_seki(board, owned);
        }
        mark(plane::AREA, owned[us as usize]);
        mark(plane::AREA + 1, owned[!us as usize]);
    }

    let mut global = globals(game);
    for (age, point) in recent.iter().enumerate() {
        global[global::PASSES + age] = point.is_none().into();
    }
    (Sample { size, spatial, global }, legal)
}

/// Networks learned that two passes score the board as it stands. Where players agree on dead
/// stones instead, the network is not told of the first pass, or it would capture them all.
fn hides_last_pass(game: &Game) -> bool {
    game.rules.friendly_pass
        && game.rules.scoring == Scoring::Area
        && game.passes.in_a_row == 1
        && !game.passes.would_repeat(game.board(), game.to_move)
}

fn globals(game: &Game) -> Vec<f32> {
    let (rules, points) = (game.rules, game.size().points());
    let limit = points as f32 + 20.0;
    let komi = game.points_for_white().clamp(-limit, limit);
    let komi = if game.to_move == Colour::White { komi } else { -komi };
    let pass_ends_play = game.passes.would_end_play(game.board(), game.to_move);

    let mut values = vec![0.0; GoSpec::GLOBAL_FEATURES];
    values[global::KOMI] = komi / 20.0;
    values[global::SUPERKO_KIND] = match rules.ko {
        Ko::Simple => 0.0,
        Ko::Positional => 0.5,
        Ko::Situational => -0.5,
    };
    if rules.scoring == Scoring::Area {
        values[global::KOMI_PARITY] = parity_wave(komi, points);
    }
    for (index, flag) in [
        (global::SUPERKO, rules.ko != Ko::Simple),
        (global::SUICIDE, rules.suicide),
        (global::TERRITORY, rules.scoring == Scoring::Territory),
        (global::SEKI_TAX, rules.tax != Tax::None),
        (global::GROUP_TAX, rules.tax == Tax::All),
        (global::PASS_ENDS_PLAY, pass_ends_play && !hides_last_pass(game)),
        (global::BUTTON, game.button_untaken),
    ] {
        values[index] = flag.into();
    }
    values
}

/// Area scores move in steps of two. This triangle wave rises through zero at each komi that can
/// give a draw on a board of so many points.
fn parity_wave(komi: f32, points: usize) -> f32 {
    let phase = (komi - (points % 2) as f32 + 0.5).rem_euclid(2.0);
    0.5 - (phase - 1.0).abs()
}
