//! Varied positions that need no file, for timing a network and for checking a device.

use fastrand::Rng;

use super::go::{self, Rules};
use super::position::{Position, State};
use super::{chess, encode};
use crate::formats::Spec;
use crate::graph::{Sample, Size};

/// `count` positions of seeded random games, the same on every target. Go boards have `size`
/// (brought within 2 to 19) and varied rules; chess ignores it.
pub fn positions(spec: &Spec, size: Size, count: usize, seed: u64) -> Vec<Position> {
    let mut random = Rng::with_seed(seed);
    let next = || match spec {
        Spec::Go(_) => go_position(size, &mut random),
        Spec::Chess(_) => chess_position(&mut random),
    };
    std::iter::repeat_with(next).take(count).collect()
}

/// The network's inputs for [`positions`].
pub fn samples(spec: &Spec, size: Size, count: usize, seed: u64) -> Vec<Sample> {
    let encoded = |position| encode(position, spec).expect("they were made for this network").0;
    positions(spec, size, count, seed).iter().map(encoded).collect()
}

/// A move as [`positions`] picks them: a legal one that fills no eye, if there is any.
pub fn random_move(position: &Position, random: &mut Rng) -> Option<String> {
    match &position.0 {
        State::Go(line, _) => {
            go::random_move(line.now(), random).map(|it| it.name(line.now().size()))
        }
        State::Chess(game) => chess_move(game, random).map(|chosen| game.name(chosen)),
    }
}

/// Rules as [`positions`] picks them.
pub fn random_rules(random: &mut Rng) -> Rules {
    Rules::random(random)
}

fn go_position(size: Size, random: &mut Rng) -> Position {
    let size = Size { width: size.width.clamp(2, 19), height: size.height.clamp(2, 19) };
    let rules = Rules::random(random);
    let mut game = go::Game::new(size, rules, rules.usual_komi()).expect("size and komi are valid");
    for _ in 0..random.u32(1..=size.points() as u32 * 2 / 3) {
        game.play(game.to_move, go::random_move(&game, random));
    }
    let profile = Some(go::Profile::Amateurs { ranks: [14, 9], is_modern: true });
    let view = go::View { profile, ..Default::default() };
    Position(State::Go(Box::new(go::Line::new(game)), view), Default::default())
}

fn chess_position(random: &mut Rng) -> Position {
    let mut game = chess::Game::from_fen("startpos").expect("the start is a valid position");
    for _ in 0..random.u32(..80) {
        let Some(chosen) = chess_move(&game, random) else { break };
        game.play(chosen);
    }
    Position(State::Chess(game), Default::default())
}

fn chess_move(game: &chess::Game, random: &mut Rng) -> Option<cozy_chess::Move> {
    let legal = game.legal_moves();
    legal.get(random.u32(..legal.len().max(1) as u32) as usize).copied()
}
