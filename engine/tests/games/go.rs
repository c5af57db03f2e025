//! The rules of Go, through the public API.

use clforge_engine::{Colour, Error, Position};

use crate::inputs;

fn game(size: (usize, usize), rules: &str, moves: &str) -> Position {
    let mut position = Position::go(size.0, size.1, rules.parse().unwrap(), 7.0).unwrap();
    moves.split(',').for_each(|chosen| position.play(chosen).unwrap());
    position
}

/// Why the move is refused, which must leave the position as it was.
fn refusal(position: &mut Position, chosen: &str) -> String {
    let before = inputs(position);
    let Err(Error::IllegalMove { number, reason, .. }) = position.play(chosen) else {
        panic!("{chosen} was not refused\n{position}");
    };
    assert_eq!((number, inputs(position)), (position.moves_played() + 1, before));
    assert!(!position.legal_moves().iter().any(|legal| legal == chosen));
    reason
}

#[test]
fn a_ko_may_be_retaken_only_after_a_threat() {
    let mut position = game((5, 5), "japanese", "B3,C3,A2,D2,B1,C1,C2,B2");
    assert_eq!(refusal(&mut position, "C2"), "it retakes a ko at once");
    ["E5", "E4", "C2"].iter().for_each(|chosen| position.play(chosen).unwrap());
}

#[test]
fn suicide_of_several_stones_depends_on_the_rules() {
    let moves = "A1,A2,E5,B2,E4,C1";
    assert!(refusal(&mut game((5, 5), "chinese", moves), "B1").contains("suicide"));
    let mut position = game((5, 5), "new-zealand", moves);
    position.play("B1").unwrap();
    assert!(position.to_string().ends_with(" 1 .(.)O . ."), "{position}");

    let mut position = game((5, 5), "new-zealand", "E5,A2,E4,B1");
    assert_eq!(refusal(&mut position, "A1"), "the stone would have no liberty");
}

#[test]
fn superko_forbids_what_simple_ko_allows() {
    // On the smallest board, Black's next capture brings back the board of move 1.
    let moves = "A1,B2,B1,A2,A1,B1";
    assert!(refusal(&mut game((2, 2), "tromp-taylor", moves), "A1").contains("repeats"));
    assert!(refusal(&mut game((2, 2), "aga", moves), "A1").contains("repeats"));
    game((2, 2), "chinese", moves).play("A1").unwrap();
}

#[test]
fn handicap_stones_are_played_out_of_turn_and_compensated() {
    let komi_for_white = |rules| {
        let position = game((9, 9), rules, "C3,b G7,black C7");
        assert_eq!(position.to_move(), Colour::White);
        inputs(&position).global[5] * 20.0
    };
    assert_eq!(["tromp-taylor", "aga", "chinese"].map(komi_for_white), [7.0, 9.0, 10.0]);
}

#[test]
fn what_is_no_move_is_refused_with_the_boards_range() {
    let mut position = game((11, 7), "aga", "pass");
    for text in ["", "I3", "M1", "A8", "resign", "é", "X D4"] {
        assert_eq!(refusal(&mut position, text), "it is neither a point from A1 to L7 nor pass");
    }
}

#[test]
fn impossible_sizes_komi_and_symmetries_are_refused() {
    for (width, height, komi) in [(1, 9, 7.0), (19, 20, 7.0), (9, 9, 6.4), (9, 9, f32::NAN)] {
        let result = Position::go(width, height, Default::default(), komi);
        assert!(matches!(result, Err(Error::Position(_))), "{result:?}");
    }
    assert!(game((9, 9), "aga", "E5").set_symmetry(8).is_err());
}

#[test]
fn a_symmetry_shows_the_network_the_mirrored_game() {
    let mirrored = ["B7,A4", "B1,A4", "F7,G4", "F1,G4", "A6,D7", "G6,D7", "A2,D1", "G2,D1"];
    for (symmetry, moves) in (0..).zip(mirrored) {
        let mut position = game((7, 7), "aga", mirrored[0]);
        position.set_symmetry(symmetry).unwrap();
        assert!(inputs(&position) == inputs(&game((7, 7), "aga", moves)), "{symmetry}");
    }
}
