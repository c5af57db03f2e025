//! The commands of GTP.

use clforge_testkit::write;

use crate::{Client, NO_CHANCE, after, blocks};

#[test]
fn a_bad_line_gets_a_failure_and_the_game_goes_on() {
    let mut gtp = Client::gtp("maxVisits=4");
    let before = gtp.ask("play b E5;play w C3;printsgf");
    for (line, failure) in [
        ("7 nonsense", "?7 unknown command"),
        ("play b E5", "? illegal move"),
        ("play b K10", "? syntax error: \"K10\" is not a vertex"),
        ("play purple A1", "? syntax error: \"purple\" is not a colour"),
        ("genmove", "? syntax error: a colour is missing"),
        ("boardsize 20", "? unacceptable size"),
        ("komi 6.3", "? komi must be a multiple of 0.5"),
        ("fixed_handicap 2", "? board not empty"),
        ("kata-set-rules ours", "? unknown rules"),
        ("kata-set-param maxVisits 0", "? maxVisits is \"0\""),
        ("kata-analyze b 10 colour true", "? syntax error: there is no option colour"),
        ("time_settings -1 0 0", "? syntax error"),
        ("loadsgf absent.sgf", "? cannot load file"),
    ] {
        let reply = gtp.send(line).reply();
        assert!(reply.starts_with(failure), "{line}: {reply}");
        assert_eq!(gtp.ask("printsgf"), before);
    }
    assert_eq!(gtp.send("\u{feff}\r\n# nothing\n12\tget_komi  # why\r").reply(), "=12 7.5");
}

#[test]
fn no_jumble_of_words_ends_it() {
    let mut gtp = Client::gtp("maxVisits=3,defaultBoardSize=5");
    let commands = gtp.ask("list_commands");
    let is_harmless = |name: &&str| !["quit", "printsgf"].contains(name);
    let commands = Vec::from_iter(commands.lines().filter(is_harmless));
    let words = "b w B2 C3 A1 pass 0 1 2 5 -1 nan 1e30 99999999999999999999 all true dead allow \
                 avoid ko simple japanese byoyomi fischer {} é komi ownership";
    let (words, mut random) = (Vec::from_iter(words.split(' ')), fastrand::Rng::with_seed(1));
    for _ in 0..3000 {
        let mut line = vec![*random.choice(&commands).unwrap()];
        line.extend((0..random.usize(..4)).map(|_| random.choice(&words).unwrap()));
        gtp.send(format!("{}\n9 name", line.join(" ")));
        assert!(gtp.reply().starts_with(['=', '?']) && gtp.reply().starts_with("=9 "), "{line:?}");
    }
}

#[test]
fn a_game_is_taken_back_saved_and_loaded() {
    let (mut gtp, folder) = (Client::gtp(""), tempfile::tempdir().unwrap());
    assert_eq!(gtp.send("undo").reply(), "? cannot undo");
    gtp.ask("rectangular_boardsize 7 5;kata-set-rules aga;komi 3;play b A1;play w A2;play b pass");
    let record = "(;FF[4]GM[1]SZ[7:5]RU[aga]KM[3];B[ae];W[ad];B[])";
    assert_eq!(gtp.ask("play w B1;showboard").matches('X').count(), 0);
    assert_eq!(gtp.ask("undo;printsgf"), record);
    let file = write(folder.path().join("a game.sgf"), record);
    gtp.ask("boardsize 9;kata-set-rules chinese");
    assert_eq!(
        gtp.ask(&format!("loadsgf {} 3;printsgf", file.display())),
        record.replace(";B[]", "")
    );
}

#[test]
fn handicap_stones_lie_where_the_protocol_puts_them() {
    let mut gtp = Client::gtp("");
    for (size, count, stones) in [(19, 3, "D16 D4 Q16"), (9, 5, "C3 C7 E5 G3 G7")] {
        let placed = gtp.ask(&format!("boardsize {size};fixed_handicap {count}"));
        let mut placed = Vec::from_iter(placed.split(' '));
        placed.sort_unstable();
        assert_eq!(placed.join(" "), stones);
    }
    let placed = gtp.ask("boardsize 9;place_free_handicap 12");
    assert_eq!(placed.split(' ').count(), 12);
    assert!(!placed.contains(['A', 'B', 'H', 'J', '1', '2', '8', '9']), "{placed}");
    assert!(gtp.ask("showboard").starts_with("White to move"));
}

#[test]
fn a_search_keeps_to_its_visits_and_to_its_tree() {
    let mut gtp = Client::gtp(&format!("maxVisits=60,allowResignation=false,{NO_CHANCE}"));
    let mut visits = |commands: &str| {
        let reply = gtp.ask(&format!("{commands} rootInfo true"));
        assert!(reply.lines().last().unwrap().starts_with("play "), "{reply}");
        after(&Vec::from_iter(reply.split_whitespace()), "rootInfo")[1].parse::<u32>().unwrap()
    };
    assert_eq!(visits("kata-search_analyze b"), 60);
    assert_eq!(
        visits("kata-set-params {\"maxVisits\":900,\"maxPlayouts\":10};kata-search_analyze b"),
        70
    );
    assert_eq!(visits("clear_cache;kata-genmove_analyze b"), 11);
    visits("clear_board;kata-set-param maxPlayouts 200;kata-genmove_analyze b allow b E5 1");
    assert_eq!(visits("kata-search_analyze w"), 201, "a restriction leaves no tree");
    visits("kata-genmove_analyze w");
    assert!(visits("kata-search_analyze b") > 202, "the other colour keeps it");
}

#[test]
fn it_ponders_until_the_next_command() {
    let mut gtp = Client::gtp("maxPlayouts=1,ponderingEnabled=true,allowResignation=false");
    let grown = (0..60).any(|round| {
        gtp.ask("clear_cache;clear_board;genmove b");
        std::thread::sleep(std::time::Duration::from_millis(10 * round));
        blocks(&gtp.ask("kata-search_analyze w")).iter().any(|it| after(it, "visits")[0] != "1")
    });
    assert!(grown);
}

#[test]
fn each_kind_of_clock_ends_a_search_that_has_no_other_limit() {
    let mut gtp = Client::gtp("maxVisits=1e15,allowResignation=false");
    for clock in [
        "time_settings 1 0 0",
        "time_settings 0 1 20",
        "kgs-time_settings byoyomi 0 0.1 3",
        "kata-time_settings fischer 0.5 0.01",
        "kata-time_settings absolute 9999;time_left b -0.2 0",
    ] {
        assert!(!gtp.ask(&format!("clear_board;{clock};genmove b")).is_empty());
    }
}

#[test]
fn a_full_tree_stops_growing_and_still_answers() {
    let mut command = crate::engine("gtp", crate::NETWORK, "maxVisits=1e15,allowResignation=false");
    let mut gtp = Client::start(command.arg("--memory=25"));
    for _ in 0..3 {
        let reply = gtp.ask("boardsize 9;kata-genmove_analyze b rootInfo true");
        let visits = after(&Vec::from_iter(reply.split_whitespace()), "rootInfo")[1].parse();
        assert!((50..2000).contains(&visits.unwrap()), "{reply}");
    }
    assert!(gtp.report("kata-analyze w 1").starts_with("info move"));
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn a_driver_that_dies_in_a_search_costs_neither_the_game_nor_a_query() {
    let folder = tempfile::tempdir().unwrap();
    let start = |verb: &str| {
        let mut command = std::process::Command::new(crate::ENGINE);
        let fault = format!("crash:launch=3000,once={}/{verb}", folder.path().display());
        command.envs(clforge_twin_library::environment("mali-g72", &fault));
        command.args([verb, "--device=0", "--precision=fp32", "-model", crate::NETWORK]);
        command.args(["-override-config", "numSearchThreads=1,numAnalysisThreads=1"]);
        Client::start(command.env("CLFORGE_ENGINE_CACHE", folder.path().join("cache")))
    };
    let mut gtp = start("gtp");
    let record = write(folder.path().join("a.sgf"), "(;SZ[5]KM[2]AB[aa];B[cc])");
    gtp.ask(&format!("loadsgf {};kata-set-param maxVisits 2;genmove w", record.display()));
    std::fs::remove_file(record).unwrap();
    let before = gtp.ask("kata-set-param maxVisits 200;printsgf");
    assert!(!folder.path().join("gtp").exists());
    let reply = gtp.ask("kata-search_analyze b rootInfo true");
    assert!(
        folder.path().join("gtp").exists() && reply.contains("rootInfo visits 200 "),
        "{reply}"
    );
    assert_eq!(gtp.ask("printsgf"), before);

    let mut analysis = start("analysis");
    let moves = serde_json::json!({
        "boardXSize": 5, "boardYSize": 5, "analyzeTurns": [0, 1, 2], "maxVisits": 100,
    });
    analysis.send(crate::query(moves));
    assert_eq!([(); 3].map(|()| analysis.json()["turnNumber"].clone()), [0, 1, 2]);
    assert!(folder.path().join("analysis").exists());
}
