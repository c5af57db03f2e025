//! A game of chess as people paste it.

use clforge_engine::internals::games::random_move;
use clforge_engine::{Error, Position};

const PLAIN: &str = "e2e4 e7e5 g1f3 b8c6 f1c4 g8f6 e1g1";

/// The board and the number of moves.
fn played(fen: &str, text: &str) -> Result<String, Error> {
    let mut position = Position::from_fen(fen)?;
    position.moves_in(text)?.iter().try_for_each(|chosen| position.play(chosen))?;
    Ok(format!("{position:?}"))
}

#[test]
fn text_around_the_moves_changes_nothing() {
    for text in [
        "1. e4 e5 2. Nf3 Nc6 3. Bc4 Nf6 4. O-O",
        "1.e4 1...e5 2.Nf3!? 2. ... Nc6?! 3.Bc4$1 3…Nf6 $14 4.0-0 +/- 1/2-1/2",
        "1 e2-e4, e7–e5 2 ♘f3 Nb8-c6 3 Bc4 ± Nf6 4 o-o! ½–½ White offered it",
        "{A game} 1. e4 {[%clk 0:03:00]} 1. e5 (1... c5 {a ) here} (1... e6) 2. d4 1-0) 2. Nf3 \
         ; best\nNc6\n-----\n% a remark\n3. Bc4 Nf6 4. O-O *",
        "\u{feff}From: one\r\nSubject: 1. d4 is dull\r\n\r\n[Event \"The \"big\" [one]\"]\r\n\
         [Variant \"Standard\"][Result \"1-0\"]\r\n\r\n1. e4 e5 2. Nf3 Nc6 3. Bc4 Nf6 4. O-O 1-0\r\n\
         -- \r\nbye",
        "My best game\n2024.01.02\n\n1. e4 e5\n2. Nf3 Nc6\n3. Bc4 Nf6\n4. O-O",
    ] {
        assert_eq!(played("startpos", text), played("startpos", PLAIN), "{text}");
    }
}

#[test]
fn a_game_may_start_from_a_fen() {
    let fen = "4k3/P7/8/8/8/8/8/1N2B2K b - - 0 30";
    let expected = played(fen, "e8e7 a7a8q e7e6").unwrap();
    for text in [
        &format!("[FEN \"{fen}\"]\n30... Ke7 31. a8=Q Ke6"),
        "1... Ke7 2. a8♕ Ke6",
        "Ke7 a8Q!! Ke6",
    ] {
        assert_eq!(played(fen, text).unwrap(), expected, "{text}");
    }
    let fen = "7k/8/8/B7/8/8/8/1N2B2K w";
    assert_eq!(played(fen, "B1c3+").unwrap(), played(fen, "e1c3").unwrap());
}

#[test]
fn a_game_that_would_be_misread_is_refused() {
    for (text, cause) in [
        ("1. e4 2. e5", "since Black's move 1 is next"),
        ("1. e4 e5 3. Nf3", "since White's move 2 is next"),
        ("12. Nf3 Nf6", "since White's move 1 is next"),
        ("1... e4", "since White's move 1 is next"),
        ("1. e4 e5 2.", "cut short"),
        ("1. e4 {good e5", "cut short"),
        ("1. e4 (1. d4 e5", "cut short"),
        ("[Result \"1-0\"]\n1. e4 e5", "cut short"),
        ("1. e4 {good e5 2. Nf3 {fine} e6", "a \"}\" is missing"),
        ("1. e4 e5) 2. Nf3", "closes nothing"),
        ("1. e4 1-0\n\n[Event \"next\"]\n1. d4 0-1", "one game at a time"),
        ("1. e4 * e5", "one game at a time"),
        ("e4; e5; Nf3", "starts a comment"),
        ("1. e4 -- 2. d4", "null move"),
        ("1. e4 d5 2. d5", "move 3 (d5) is illegal"),
        ("1. e4 e5 2. Sf3", "move 3 (Sf3) is illegal"),
        ("[FEN \"4k3/8/8/8/8/8/4P3/4K3 w\"]\n1. e4", "start from \"4k3/"),
        ("[Variant \"Atomic\"]\n1. e4", "a game of Atomic"),
    ] {
        let refusal = played("startpos", text).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{text}: {refusal}");
    }
}

#[test]
fn any_annotated_game_reads_back_and_no_cut_of_it_does() {
    let asides = ["", "", "!", "?!", " $2", "{1. d4 (é}", " (3. h4 (3... a5) {)})", " ;so\n", " ="];
    let random = &mut fastrand::Rng::with_seed(6);
    for _ in 0..40 {
        let mut position = Position::from_fen("startpos").unwrap();
        let mut text = "[Result \"0-1\"]\n".to_owned();
        let header = text.len();
        for ply in 0..60 {
            let Some(chosen) = random_move(&position, random) else { break };
            position.play(&chosen).unwrap();
            if ply % 2 == 0 || random.bool() {
                text += &format!("{}{}", ply / 2 + 1, [". ", "..."][ply % 2]);
            }
            text += &format!("{chosen}{} ", random.choice(asides).unwrap());
        }
        assert_eq!(played("startpos", &format!("{text}0-1")).unwrap(), format!("{position:?}"));
        for _ in 0..20 {
            let cut = &text[..text.floor_char_boundary(random.usize(header..text.len()))];
            assert!(played("startpos", cut).is_err(), "{cut}");
        }
    }
}
