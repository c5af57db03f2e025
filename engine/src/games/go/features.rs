//! The inputs of KataGo's networks (its version 7 features, which models 8 to 17 take).

use super::game::Game;
use super::points::Points;
use super::rules::{Ko, Scoring, Tax};
use super::view::View;
use crate::formats::GoSpec;
use crate::games::Colour;
use crate::graph::{Sample, Spatial};

mod plane {
    pub const ON_BOARD: usize = 0;
    /// Ours, then theirs.
    pub const STONES: usize = 1;
    /// Stones with one, two and three liberties.
    pub const LIBERTIES: usize = 3;
    pub const KO_BANS: usize = 6;
    pub const KO_BLOCKS: usize = 7;
    /// The last five moves, the latest first.
    pub const MOVES: usize = 9;
    /// Now, one move ago and two moves ago.
    pub const LADDERED: usize = 14;
    pub const LADDER_STARTS: usize = 17;
    /// Ours, then theirs.
    pub const AREA: usize = 18;
    /// The stones that the second clean-up phase began with: ours, then theirs.
    pub const PAID_STONES: usize = 20;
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
    /// The first phase has begun, and the second.
    pub const CLEANUP: usize = 12;
    pub const PASS_ENDS_PLAY: usize = 14;
    /// Whether there is one, and how large.
    pub const ADVANTAGE: usize = 15;
    pub const BUTTON: usize = 17;
    pub const KOMI_PARITY: usize = 18;
}

/// The network's input for `game`, and the points where the player to move may play.
pub fn encode(game: &Game, view: &View, spec: &GoSpec) -> (Sample, Points) {
    let (board, size, us) = (game.board(), game.size(), game.to_move);
    let mut words = vec![0; size.points()];
    let mut mark = |plane: usize, points: Points| {
        for point in points.iter() {
            words[view.symmetry.index(point, size)] |= 1 << plane;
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

    let count = game
        .is_last_phase()
        .then(|| game.count_with(game.rules.suicide || spec.pass_alive_with_suicide));
    // Networks learned that two passes score the board as it stands. Where players agree on dead
    // stones instead, the network is not told of the first pass, or it would capture them all.
    let hides_end = count.as_ref().is_some_and(|count| {
        let would_not_win = view.hides_losing_end && us.sign() * count.lead <= 0.0;
        game.pass_ends_phase() && (view.hides_end || would_not_win || game.may_pass_friendly())
    });
    let recent =
        &game.recent()[..game.recent().len().min(if hides_end { 0 } else { view.history })];
    for (age, chosen) in recent.iter().enumerate() {
        mark(plane::MOVES + age, chosen.point().into_iter().collect());
    }
    for age in 0..game.boards.len() {
        mark(plane::LADDERED + age, game.boards[age.min(recent.len())].ladders().caught);
    }
    mark(plane::LADDER_STARTS, board.ladders().starts_against(!us));

    let paid = game.cleanup.as_ref().and_then(|cleanup| cleanup.second);
    for (plane, sides) in [(plane::AREA, count.map(|it| it.area)), (plane::PAID_STONES, paid)] {
        if let Some(sides) = sides {
            mark(plane, sides[us as usize]);
            mark(plane + 1, sides[!us as usize]);
        }
    }
    game.cleanup.iter().for_each(|cleanup| mark(plane::KO_BLOCKS, cleanup.blocked));

    let mut global = globals(game);
    for (age, chosen) in recent.iter().enumerate() {
        global[global::PASSES + age] = chosen.point().is_none().into();
    }
    global[global::PASS_ENDS_PLAY] = (game.pass_ends_phase() && !hides_end).into();
    global[global::ADVANTAGE] = (view.advantage != 0.0).into();
    global[global::ADVANTAGE + 1] = view.advantage / 2.0;
    if let Some(profile) = view.profile.filter(|_| spec.is_human) {
        global.extend(profile.inputs(us, size.points()));
    }
    let spatial = Spatial::Bits { channels: GoSpec::SPATIAL_FEATURES, words: words.into() };
    (Sample { size, spatial, global }, legal)
}

fn globals(game: &Game) -> Vec<f32> {
    let (rules, points) = (game.rules, game.size().points());
    let limit = points as f32 + 20.0;
    let komi = game.points_for_white().clamp(-limit, limit);
    let komi = if game.to_move == Colour::White { komi } else { -komi };

    let mut values = vec![0.0; GoSpec::GLOBAL_FEATURES];
    values[global::KOMI] = komi / 20.0;
    values[global::SUPERKO_KIND] = match rules.ko {
        Ko::Simple => 0.0,
        Ko::Positional => 0.5,
        Ko::Situational => -0.5,
    };
    if game.is_last_phase() {
        values[global::KOMI_PARITY] = parity_wave(komi, points);
    }
    for (index, flag) in [
        (global::SUPERKO, rules.ko != Ko::Simple),
        (global::SUICIDE, rules.suicide),
        (global::TERRITORY, rules.scoring == Scoring::Territory),
        (global::SEKI_TAX, rules.tax != Tax::None),
        (global::GROUP_TAX, rules.tax == Tax::All),
        (global::CLEANUP, game.is_in_cleanup()),
        (global::CLEANUP + 1, game.is_in_cleanup() && game.is_last_phase()),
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
