//! Seeded legal games of Go that reach the rules' corners: kos, passes, suicide and handicap.

use clforge_engine::internals::formats::GoSpec;
use clforge_engine::internals::games::{random_move, random_rules};
use clforge_engine::{Colour, Position};
use fastrand::Rng;

use crate::inputs;

pub struct RandomGame {
    pub sgf: String,
    pub end: Position,
}

pub fn random_game(seed: u64) -> RandomGame {
    let random = &mut Rng::with_seed(seed);
    // Tiny boards repeat their positions, and large ones have long ladders.
    let sides = [2..=4, 3..=6, 5..=9, 5..=9, 7..=13, 2..=19, 19..=19][seed as usize % 7].clone();
    let width = random.usize(sides.clone());
    let height = if random.bool() { width } else { random.usize(sides) };
    let (rules, komi) = (random_rules(random), random.i32(-30..=30) as f32 / 2.0);
    // In a record, Ing's 8 points mean 7.5.
    let komi = if komi == 8.0 && rules.to_string() == "ing" { 7.5 } else { komi };
    let mut end = Position::go(width, height, rules, komi).unwrap();
    let mut sgf = format!("(;SZ[{width}:{height}]RU[{rules}]KM[{komi}]");

    let handicap = if width * height > 20 && random.bool() { random.usize(2..=5) } else { 0 };
    let mut played: Vec<String> = Vec::new();
    for number in 0..40 + width * height * 5 / 4 {
        let colour = if number < handicap { Colour::Black } else { end.to_move() };
        let chosen = choose(&end, &played, random);
        if end.play(&format!("{colour} {chosen}")).is_ok() {
            let point = coordinates(&chosen, height);
            sgf += &format!(";{}[{point}]", if colour == Colour::Black { 'B' } else { 'W' });
            played.push(chosen);
        }
    }
    RandomGame { sgf: sgf + ")", end }
}

fn choose(position: &Position, played: &[String], random: &mut Rng) -> String {
    let after_pass = played.last().is_some_and(|last| last == "pass");
    match random.u32(..100) {
        0..3 => None,
        3..40 if after_pass => None,
        // Playing again where a stone lately stood retakes kos.
        40..55 => played.iter().rev().nth(random.usize(1..6)).cloned(),
        55..63 => random.choice(position.legal_moves()),
        63..85 => ko_move(position, random).or_else(|| random_move(position, random)),
        _ => random_move(position, random),
    }
    .unwrap_or_else(|| "pass".to_owned())
}

/// A move after which a ko rule bans some point, if a few tries find one.
fn ko_move(position: &Position, random: &mut Rng) -> Option<String> {
    const KO_BANS: usize = 6;
    random.choose_multiple(position.legal_moves(), 25).into_iter().find(|chosen| {
        let mut after = position.clone();
        after.play(chosen).unwrap();
        inputs(&after)
            .spatial
            .floats()
            .chunks(GoSpec::SPATIAL_FEATURES)
            .any(|point| point[KO_BANS] != 0.0)
    })
}

fn coordinates(vertex: &str, height: usize) -> String {
    let (letter, row) = vertex.split_at(1);
    let Ok(row) = row.parse::<usize>() else { return String::new() };
    let column = "ABCDEFGHJKLMNOPQRST".find(letter).unwrap();
    [column, height - row].map(|index| char::from(b'a' + index as u8)).iter().collect()
}
