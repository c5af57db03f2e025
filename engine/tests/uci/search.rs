//! What the search makes of the rules, with a network that knows none of them.

use std::collections::BTreeSet;

use crate::{Gui, after};

#[test]
fn mates_are_proven_for_either_side_with_their_length() {
    let mut gui = Gui::new();
    for (fen, score, line) in [
        ("6k1/5ppp/8/8/8/8/8/R3K3 w", "mate 1", "a1a8"),
        ("kbK5/pp6/1P6/8/8/8/8/R7 w", "mate 2", "a1a6"),
        ("r7/8/8/8/8/1p6/PP6/KBk5 b", "mate 2", "a8a3"),
        ("k7/8/1K6/8/8/8/8/7R b", "mate -1", "a8b8 h1h8"),
    ] {
        let search = gui.search(&format!("fen {fen}"), &score.replace('-', ""));
        assert_eq!(search.score(), score, "{fen}");
        assert!(search.last("pv").join(" ").starts_with(line) && line.starts_with(search.best()));
    }
    let over = gui.search("startpos moves f2f3 e7e5 g2g4 d8h4", "nodes 9");
    assert_eq!(over.0, ["info depth 0 score mate 0", "bestmove 0000"]);
}

#[test]
fn the_rules_draws_are_certain_and_a_second_time_is_not() {
    let mut gui = Gui::new();
    gui.set("UCI_ShowWDL=true");
    let knights = "g1f3 g8f6 f3g1";
    for (position, only, is_draw) in [
        (format!("startpos moves {knights} f6g8 {knights}"), "f6g8", true),
        (format!("startpos moves {knights}"), "f6g8", false),
        ("fen 7k/8/8/8/8/8/8/KQ6 w - - 99 90".into(), "b1b2", true),
        ("fen 7k/8/8/8/8/8/8/KQ6 w - - 9 90".into(), "b1b2", false),
        ("fen 7k/8/8/8/8/8/8/K5Q1 w".into(), "g1g6", true),
        ("fen 7k/8/8/8/8/8/1q6/K7 w".into(), "a1b2", true),
    ] {
        let search = gui.search(&position, &format!("nodes 50 searchmoves {only}"));
        assert_eq!(search.last("wdl")[..3] == ["0", "1000", "0"], is_draw, "{position}");
    }
    // A draw that nobody has claimed leaves moves to play.
    assert_ne!(gui.search("fen 7k/8/8/8/8/8/8/KQ6 w - - 120 90", "nodes 9").best(), "0000");
}

/// Both orders reach one position at one ply. Only after the second does Nb8 repeat one for the
/// third time, so what was found after either must not be taken for the other.
#[test]
fn a_repetition_counts_only_on_the_way_that_leads_to_it() {
    let mut gui = Gui::new();
    gui.set("UCI_ShowWDL=true");
    let past = "startpos moves g1f3 g8f6 f3g1 f6g8";
    for (way, is_draw) in [("b1c3 g8f6 g1f3 b8c6", false), ("g1f3 g8f6 b1c3 b8c6", true)].repeat(2)
    {
        let search = gui.search(&format!("{past} {way} c3b1"), "nodes 30 searchmoves c6b8");
        assert_eq!(search.last("wdl")[..3] == ["0", "1000", "0"], is_draw, "{way}");
    }
}

#[test]
fn the_tree_is_kept_from_move_to_move_until_a_new_game() {
    let mut gui = Gui::new();
    let first = gui.search("startpos", "nodes 500");
    let next = format!("startpos moves {}", first.best());
    assert_eq!(after(first.0.last().unwrap(), "ponder"), [first.last("pv")[1]]);
    assert!(gui.search(&next, "nodes 1").nodes() > 20);
    assert_eq!(gui.send("ucinewgame").search(&next, "nodes 1").nodes(), 1);
}

#[test]
fn a_full_tree_stops_growing_and_still_gives_moves() {
    let mut gui = Gui::new();
    let search = gui.set("Hash=1").search("startpos", "nodes 1000000000");
    assert!(search.last("hashfull")[0] == "1000" && search.nodes() < 3000, "{search:?}");
    assert_eq!(gui.search("startpos moves a2a3 a7a6 b2b3", "nodes 100").nodes(), 100);
}

#[test]
fn a_forced_move_takes_none_of_the_clock() {
    let search = Gui::new().search("startpos moves e2e4 f7f6 d1h5", "wtime 1 btime 900000000");
    assert_eq!(search.best(), "g7g6");
}

#[test]
fn a_temperature_varies_the_first_moves_and_no_later_one() {
    let mut gui = Gui::new();
    gui.set("Temperature=1 TempDecayMoves=10");
    let mut different = |number: u32| {
        let position = format!("fen 4k3/8/8/8/8/8/PPPPPPPP/4K3 w - - 0 {number}");
        BTreeSet::from_iter((0..30).map(|_| gui.search(&position, "nodes 1").best().to_owned()))
            .len()
    };
    assert!(different(1) > 1 && different(11) == 1);
}

mod with_data {
    use clforge_testkit::data;

    use super::*;
    use crate::number;

    /// The numbers are what lc0 0.32.1 printed with the same options. Its Q is taken as S - U, since
    /// the one that it shows has been through an approximate logarithm.
    #[test]
    #[ignore = "needs the reference material"]
    fn a_short_search_is_the_same_as_lc0s() {
        let mut gui = Gui::new();
        gui.send(&format!(
            "setoption name WeightsFile value {}",
            data("nets/maia-1500.pb.gz").display()
        ));
        gui.set("MinibatchSize=1 VerboseMoveStats=true");
        let search = gui.search("startpos moves e2e4 c7c5", "nodes 30");
        for (name, visits, prior, q) in [
            ("f2f4", 2.0, 6.38, 0.01695),
            ("b1c3", 2.0, 7.18, -0.00061),
            ("d2d4", 3.0, 7.83, -0.00774),
            ("f1c4", 6.0, 15.39, -0.01093),
            ("g1f3", 16.0, 38.31, 0.01409),
        ] {
            let row = search
                .0
                .iter()
                .rfind(|row| row.starts_with(&format!("info string {name}")))
                .unwrap();
            assert_eq!(number(row, "N:"), visits, "{row}");
            assert!(
                (number(row, "(P:") - prior).abs() < 0.1 && (number(row, "(Q:") - q).abs() < 1e-3,
                "{row}"
            );
        }
        // lc0 adds one move that it has not visited.
        assert_eq!(search.last("pv").join(" "), "g1f3 b8c6 d2d4 c5d4 f3d4 e7e5");
        let won = gui.search(&format!("fen {}", crate::CASTLING), "nodes 1");
        assert!(won.last("cp")[0].parse::<i32>().unwrap().abs_diff(210) <= 2, "{won:?}");
    }
}

#[test]
fn a_search_of_some_moves_does_not_shape_the_next_of_all() {
    let mut gui = Gui::new();
    gui.search("fen 6k1/5ppp/8/8/8/8/8/R3K3 w", "nodes 200 searchmoves a1a2");
    assert_eq!(gui.send("go nodes 200").result().best(), "a1a8");
}
