//! Passing, resigning and counting, which take a network that knows Go.

mod with_data {
    use clforge_testkit::data;

    use crate::{B6, Client, NO_CHANCE, engine};

    /// Black has the five left columns of 9x9, and White the rest. Each has a dead stone in the other's.
    fn settled(rules: &str, more: &str) -> Client {
        let settings = format!("maxVisits=60,{NO_CHANCE},{more}");
        let mut gtp = Client::start(&mut engine("gtp", data(B6), &settings));
        let rows = (1..=9).map(|row| format!(" b D{row} b E{row} w F{row} w G{row}"));
        let stones = String::from_iter(rows) + " b A5 b B5 b C5 w H5 w J5 w A1 b J9";
        gtp.ask(&format!("boardsize 9;kata-set-rules {rules};komi 7.5;set_position{stones}"));
        gtp
    }

    #[test]
    #[ignore = "needs the reference material"]
    fn it_passes_back_and_takes_the_dead_stones_off_where_the_rules_allow() {
        // Black has 45 points of area to 36, and 25 of territory and prisoners to 17.
        for (rules, score) in [("chinese", "W+2.5"), ("japanese", "W+3.5")] {
            let mut gtp = settled(rules, "allowResignation=false");
            assert_eq!(gtp.ask("komi 11.5;play b pass;genmove w"), "pass", "{rules}");
            assert_eq!(
                [gtp.ask("final_status_list dead"), gtp.ask("final_score")],
                ["J9 A1", score]
            );
        }
    }

    #[test]
    #[ignore = "needs the reference material"]
    fn under_tromp_taylor_it_captures_before_it_passes() {
        let mut gtp = settled("tromp-taylor", "allowResignation=false");
        // Were the game to end here, White's dead stone would spoil Black's corner.
        let tempted = gtp.ask("play w pass;kata-search_analyze b allow b pass,C9 1");
        assert!(tempted.ends_with("play C9"), "{tempted}");
        gtp.ask("undo");
        assert!((0..30).any(|_| gtp.ask("play w pass;genmove b") == "pass"));
        assert!(!gtp.ask("showboard").lines().last().unwrap().starts_with(" 1 O"));
        assert!(gtp.ask("final_score").starts_with("B+"));
    }

    #[test]
    #[ignore = "needs the reference material"]
    fn it_resigns_a_lost_game_but_not_a_handicap_game_at_its_start() {
        let mut gtp = settled("chinese", "resignConsecTurns=2");
        assert_ne!(gtp.ask("komi 30;genmove b"), "resign");
        assert_eq!(gtp.ask("play w H2;genmove b"), "resign");
        gtp.ask("clear_board;komi 0.5;fixed_handicap 5");
        for _ in 0..3 {
            assert_ne!(gtp.ask("genmove w"), "resign");
            gtp.ask("genmove b");
        }
    }

    #[test]
    #[ignore = "needs the reference material"]
    fn an_app_counts_the_same() {
        let record = settled("japanese", "").ask("play b pass;play w pass;printsgf");
        let position = clforge_engine::Position::from_sgf(record.as_bytes()).unwrap();
        let mut player = crate::library::player(&std::fs::read(data(B6)).unwrap());
        let (outcome, dead) = player.count(&position, &Default::default()).unwrap();
        assert_eq!(format!("{outcome} {}", dead.join(" ")), "B+0.5 J9 A1");
    }
}
