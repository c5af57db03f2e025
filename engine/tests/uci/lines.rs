//! The order of commands and replies, and lines that are wrong.

use clforge_engine::internals::formats::embedded;
use clforge_engine::{Evaluator, Model, Options, Protocol, Session};
use clforge_testkit::write;

use crate::generate::lc0::Recipe;
use crate::{Gui, network};

#[test]
fn a_bad_line_is_named_and_changes_nothing() {
    let mut gui = Gui::new();
    let go = write(gui.folder.path().join("go.bin"), embedded::NETWORK);
    // Black's only move is g7g6.
    gui.send("position startpos moves e2e4 f7f6 d1h5");
    assert_eq!(gui.ready(), "readyok");
    for (line, cause) in [
        ("castle", "no command \"castle\""),
        ("position", "the form is"),
        ("position fen 8/8/8/8/8/8/8/8 w", "White has 0 kings"),
        ("position startpos moves e2e4 e2e4", "move 2 (e2e4) is illegal"),
        ("setoption MultiPV 2", "the form is"),
        ("setoption name MultiPV value 0", "from 1 to 500"),
        ("setoption name CPuct value NaN", "from 0 to 100"),
        ("setoption name Ponder value 2", "true or false"),
        ("setoption name Backend value cuda", "one of auto, cpu, opencl"),
        ("setoption name SyzygyPath value /tables", "SyzygyPath is not supported"),
        ("setoption name WeightsFile value no such file", "no such file: cannot read"),
        (&format!("setoption name WeightsFile value {}", go.display()), "plays Go"),
    ] {
        let said = gui.send(line).ready();
        assert!(said.starts_with("info string ERROR: ") && said.contains(cause), "{line}: {said}");
        let search = gui.send("go nodes 3").result();
        assert!(search.best() == "g7g6" && !search.0.concat().contains("ERROR"), "{search:?}");
    }
    for limits in
        ["nodes many", "nodes 2 searchmoves a1a1", "fast movetime 1", "btime -50 wtime 1e99"]
    {
        assert_eq!(gui.send(&format!("go {limits}")).result().best(), "g7g6", "{limits}");
    }
}

#[test]
fn no_jumble_of_words_ends_it() {
    let words = "position startpos fen moves go nodes depth mate wtime winc movestogo movetime \
        searchmoves ponder infinite ponderhit stop setoption name value Hash MultiPV Temperature \
        ucinewgame e2e4 e7e5 0 1 -1 7 99999999999999999999 é \u{0} k7/8/8/8/8/8/8/K7 w";
    let (words, random) = (Vec::from_iter(words.split(' ')), &mut fastrand::Rng::with_seed(1));
    let mut gui = Gui::new();
    for _ in 0..400 {
        let first = random.choice([
            "go",
            "go",
            "position",
            "position startpos moves",
            "setoption name",
            "",
        ]);
        let rest = Vec::from_iter((0..random.usize(..6)).map(|_| *random.choice(&words).unwrap()));
        let line = format!("{} {}", first.unwrap(), rest.join(" "));
        let moves = gui.send(&line).send("stop").ready().matches("bestmove").count();
        assert_eq!(moves, usize::from(line.split_whitespace().next() == Some("go")), "{line}");
    }
}

#[test]
fn lines_are_read_as_people_and_windows_write_them() {
    let mut gui = Gui::new();
    let other = write(gui.folder.path().join("a  value.pb"), Recipe::MODERN.generate());
    let before = gui.search("startpos", "nodes 1").score();
    gui.send("\u{feff}setoption  name\tmultipv  value  2\r\n\r\nsetoption name CPuct value 1,5\r");
    gui.send(&format!("setoption name WeightsFile value \"{}\"\r", other.display()));
    assert_eq!(gui.ready(), "readyok");
    let search = gui.search("  startpos  moves\r", "nodes 1\r");
    assert!(search.variations().count() == 2 && search.score() != before, "{search:?}");
    assert_eq!(gui.set("WeightsFile=<empty>").search("startpos", "nodes 1").score(), before);
}

#[test]
fn a_script_gets_each_of_its_searches_finished() {
    let mut gui = Gui::new();
    gui.send("go nodes 200\nposition startpos moves e2e4\ngo nodes 300\ngo infinite");
    drop(gui.child.stdin.take());
    assert_eq!([gui.result().nodes(), gui.result().nodes()], [200, 300]);
    assert!(gui.result().nodes() >= 300);
}

#[test]
fn an_infinite_search_and_a_ponder_keep_their_move_until_they_are_told() {
    let mut gui = Gui::new();
    // In the second, every move is proven at once. The third is mate.
    for position in ["startpos", "fen k7/8/8/8/8/8/8/K7 w", "startpos moves f2f3 e7e5 g2g4 d8h4"] {
        for (go, word) in
            [("infinite", "stop"), ("ponder nodes 9", "stop"), ("ponder nodes 9", "ponderhit")]
        {
            gui.send(&format!("position {position}\ngo {go}"));
            for _ in 0..3 {
                assert!(!gui.ready().contains("bestmove"), "{position}: {go}");
            }
            let search = gui.send(word).result();
            assert_eq!(search.best() == "0000", position.ends_with("h4"));
        }
    }
}

#[test]
fn it_runs_inside_an_app() {
    let folder = tempfile::tempdir().unwrap();
    let model = Model::load(network(folder.path())).unwrap();
    let network = Evaluator::new(&model, &Options::default()).unwrap();
    let session = Session::start(Protocol::Uci, &network, None, "").unwrap();
    session.send("setoption name Hash value 8\nposition startpos moves e2e4 f7f6 d1h5\ngo nodes 9");
    let mut lines = std::iter::from_fn(|| session.receive(None));
    assert!(
        lines
            .find(|line| line.starts_with("bestmove"))
            .unwrap()
            .starts_with("bestmove g7g6 ponder ")
    );
    // Dropping it ends a search.
    session.send("go infinite");
    assert!(lines.next().unwrap().starts_with("info depth"));
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn a_driver_that_dies_in_a_search_costs_neither_the_position_nor_the_options() {
    let mut gui = Gui::starting(|folder| {
        let mut command = std::process::Command::new(crate::ENGINE);
        let fault = format!("crash:launch=2000,once={}/fired", folder.display());
        command.envs(clforge_twin_library::environment("mali-g72", &fault));
        command.args(["uci", "--device=0", "--precision=fp32", "--model"]);
        command.arg(write(folder.join("net.pb"), Recipe::MODERN.generate()));
        command
    });
    assert_eq!(gui.set("UCI_ShowWDL=true MinibatchSize=1").ready(), "readyok");
    assert!(gui.set("WeightsFile=absent").ready().contains("ERROR"));
    assert!(!gui.folder.path().join("fired").exists());
    let search = gui.search("startpos moves e2e4 f7f6 d1h5", "nodes 200");
    assert!(gui.folder.path().join("fired").exists());
    assert!(search.best() == "g7g6" && search.nodes() == 200 && !search.last("wdl").is_empty());
}
