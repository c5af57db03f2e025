//! Text around a record's moves changes nothing, and damage to them is never passed over.

use clforge_engine::Position;
use fastrand::Rng;

use crate::inputs;
use crate::random_game::random_game;

const STRAY: [&str; 13] = [
    "US[someone[2k]]",
    "PB[[club]name]",
    "C[one [2k]: hello\ntwo [3d]: (hi); bye]",
    "C[a smile :] (really) here]",
    "C[try B[aa] or W[bb], then]",
    "C[an open [ bracket]",
    "C[a [b] c [d] e]",
    "\n---\n",
    "\n======== page 2 ========\n",
    "\n> ",
    " White wins by 2.5 (they say) ",
    "\0",
    "()",
];

#[test]
fn stray_text_and_side_variations_change_nothing() {
    let random = &mut Rng::with_seed(1);
    for game in (0..10).map(|index| random_game(index * 7 + 1)) {
        for _ in 0..20 {
            let mut sgf = "Subject: a game (;-) [go]\n\n".to_owned();
            let mut closing = String::new();
            for (number, node) in game.sgf.trim_end_matches(')').split(';').enumerate() {
                if number > 1 && random.u8(..10) == 0 {
                    sgf += "(";
                    let longer = ";B[aa];W[bb]".repeat(random.usize(1..100));
                    closing.insert_str(0, &format!(")({longer})"));
                }
                sgf += &format!("{}{node}", if number > 0 { ";" } else { "" });
                if number > 0 && random.u8(..10) == 0 {
                    sgf += random.choice(STRAY).unwrap();
                }
            }
            sgf += &format!("{closing})\n-- \nbye :]");
            let read = Position::from_sgf(sgf.as_bytes()).unwrap_or_else(|e| panic!("{e}: {sgf}"));
            assert_eq!(read.moves_played(), game.end.moves_played(), "{sgf}");
            assert!(inputs(&read) == inputs(&game.end), "{sgf}");
        }
    }
}

#[test]
fn what_is_passed_over_is_told_with_its_line() {
    for stray in ["US[someone[2k]]", "---"] {
        let sgf = format!("(;RU[AGA]KM[7.5]\n{stray};B[qd])");
        let position = Position::from_sgf(sgf.as_bytes()).unwrap();
        assert!(matches!(position.warnings(), [one] if one.starts_with("line 2: ")), "{sgf}");
    }
}

#[test]
fn a_record_that_is_cut_or_lacks_a_bracket_is_never_another_game() {
    let sgf = "(;PB[one]SZ[9]C[hi];B[ee]C[good];W[cc](;B[gc];W[cg]C[so])(;B[aa];W[bb]))";
    let whole = inputs(&Position::from_sgf(sgf.as_bytes()).unwrap());
    for at in 1..sgf.len() {
        assert!(Position::from_sgf(&sgf.as_bytes()[..at]).is_err(), "{}", &sgf[..at]);
        if "[]()".contains(&sgf[at..=at]) {
            let damaged = [&sgf[..at], &sgf[at + 1..]].concat();
            let read = Position::from_sgf(damaged.as_bytes());
            assert!(read.ok().is_none_or(|position| inputs(&position) == whole), "{damaged}");
        }
    }
}

#[test]
fn moves_that_could_be_misread_are_refused() {
    for (sgf, cause) in [
        ("(;C[a folder\\];B[aa];W[bb])", "a \"]\" is missing"),
        ("(;C[try B[aa];W[bb] here];B[cc])", "a \"]\" closes nothing"),
        ("(;B[aa];Wbb;B[cc])", "no value in brackets"),
        ("(;B[aa];[bb];B[cc])", "no property's name"),
        ("(;B[aa]);W[bb])", "outside the game"),
        ("9];B[aa](;W[bb])", "outside the game"),
        ("(;B[aa](;W[bb]);W[cc])", "the main line is unclear"),
    ] {
        let refusal = Position::from_sgf(sgf.as_bytes()).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{sgf}: {refusal}");
    }
}
