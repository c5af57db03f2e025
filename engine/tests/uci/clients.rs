//! What particular GUIs send, and what they expect back.

use std::fs;
use std::path::Path;
use std::process::Command;

use clforge_testkit::{run, workspace};

use crate::{CASTLING, ENGINE, Gui, after, network, number};

/// With no arguments, from a folder of its own. A child copies it, lest a fork hold it open.
fn copy_in(folder: &Path) -> Command {
    run(Command::new("cp").arg(ENGINE).arg(folder.join("engine"))).success();
    Command::new(folder.join("engine"))
}

#[test]
fn with_no_arguments_it_takes_the_network_beside_it_or_says_where_to_get_one() {
    let mut gui = Gui::starting(copy_in);
    assert!(gui.send("uci").until("uciok")[0].starts_with("id name "));
    let said = gui.ready();
    assert!(said.starts_with("info string ERROR") && said.contains("lczero.org"), "{said}");
    assert_eq!(gui.search("startpos", "nodes 5").best(), "0000");
    network(gui.folder.path());
    assert_eq!(gui.search("startpos", "nodes 5").nodes(), 5);
}

#[test]
fn en_croissant_gets_every_line_in_order_at_one_depth_that_never_falls() {
    let mut gui = Gui::new();
    let options = gui.send("uci").until("uciok").join("\n");
    for name in ["MultiPV", "Threads", "Hash"] {
        assert!(options.contains(&format!("option name {name} type spin default ")), "{name}");
    }
    gui.set("UCI_Chess960=false Hash=16 Threads=2 MultiPV=30");
    for (limit, deepest) in [("nodes 1", 1.0), ("depth 8", 8.0)] {
        let search = gui.search(&format!("fen {CASTLING} moves a1a2"), limit);
        let (lines, mut depth) = (Vec::from_iter(search.variations()), 0.0);
        assert!(!lines.is_empty() && !search.0.concat().contains("ERROR"), "{search:?}");
        // Black has 25 moves.
        for set in lines.chunks(25) {
            assert!(number(set[0], "depth") >= depth && set.len() == 25, "{set:#?}");
            depth = number(set[0], "depth");
            for (place, line) in (1..).zip(set) {
                assert_eq!([number(line, "multipv"), number(line, "depth")], [place.into(), depth]);
            }
        }
        assert_eq!(depth, deepest);
    }
}

#[test]
fn nibbler_gets_lc0s_rows_while_the_search_runs() {
    let mut gui = Gui::new();
    assert!(gui.send("uci").until("uciok")[0].contains("Lc0"));
    gui.set("LogLiveStats=true MoveOverheadMs=0 MultiPV=500 ScoreType=WDL_mu SmartPruningFactor=0");
    assert_eq!(gui.set("UCI_ShowWDL=true VerboseMoveStats=true").ready(), "readyok");
    gui.send(&format!("ucinewgame\nposition fen {CASTLING}\ngo infinite"));
    gui.until("info string node");
    let lines = gui.until("info string node");
    let rows = Vec::from_iter(lines.iter().filter(|line| line.starts_with("info string")));
    let (node, rows) = rows.split_last().unwrap();
    let sum = |key| rows.iter().map(|row| number(row, key)).sum::<f64>();
    assert_eq!((rows.len(), sum("N:") + 1.0), (26, number(node, "N:")));
    assert!((sum("(P:") - 100.0).abs() < 0.2);
    for row in rows {
        let [q, u, s] = ["(Q:", "(U:", "(S:"].map(|key| number(row, key));
        assert!((q + u - s).abs() < 0.04, "{row}");
        let is_known = ["(V:", "(M:", "(D:"].map(|key| !after(row, key)[0].starts_with("-.-"));
        assert_eq!(is_known, [number(row, "N:") > 0.0; 3], "{row}");
    }
    // The best comes last, and lc0 numbers castling so.
    assert_eq!(
        after(rows[25], "string")[0].replace("e1h1", "e1g1").replace("e1a1", "e1c1"),
        after(&lines[0], "pv")[0]
    );
    assert!(rows.iter().any(|row| row.starts_with("info string e1h1  (103 ) N: ")), "{rows:#?}");
    assert!(lines.iter().any(|line| line.contains(" pv e1g1")));
    let chances = after(&lines[0], "wdl").into_iter().take(3).map(|it| it.parse::<u32>().unwrap());
    assert_eq!(chances.sum::<u32>(), 1000);
    gui.send("stop").result();
}

#[test]
fn in_chess960_the_king_takes_its_rook() {
    let mut gui = Gui::new();
    let position = format!("fen {CASTLING}");
    assert_eq!(gui.search(&position, "nodes 3 searchmoves e1h1").best(), "e1g1");
    gui.set("UCI_Chess960=true");
    assert_eq!(gui.search(&position, "nodes 3 searchmoves e1h1").best(), "e1h1");
    let position = "fen 1r2k3/8/8/8/8/8/8/5KR1 w Gb - 0 1 moves f1g1";
    assert_eq!(gui.search(position, "searchmoves e8b8 nodes 3").best(), "e8b8");
}

#[test]
fn the_manual_has_each_option() {
    let manual = fs::read_to_string(workspace().join("docs/chess.md")).unwrap();
    let lines = Gui::new().send("uci").until("uciok");
    let names = Vec::from_iter(lines.iter().filter_map(|line| line.strip_prefix("option name ")));
    assert!(names.len() > 20);
    for name in names.iter().filter_map(|rest| rest.split(' ').next()) {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}
