//! What the GUIs send and expect.

use serde_json::{Value, json};

use crate::{Client, NETWORK, after, blocks, engine, human_network, query};

#[test]
fn lizzie_and_its_fork_take_it_for_katago() {
    let mut gtp = Client::gtp("logAllGTPCommunication=true,errorLog=x");
    assert!(gtp.send("1 name").reply().starts_with("=1 KataGo"));
    let version = gtp.ask("version");
    let numbers = Vec::from_iter(version.split('.').take(2).map(|it| it.parse::<u32>().unwrap()));
    assert!(numbers > vec![1, 10], "{version}");
    assert!(gtp.ask("list_commands").starts_with("protocol_version\n"));
    // It reads the log as if that were replies.
    let log = gtp.log();
    let is_reply = |line: &str| ["info", "play", "=", "?"].iter().any(|it| line.starts_with(it));
    assert!(
        log.lines().count() > 2 && !log.lines().any(is_reply) && !log.contains(" -> "),
        "{log}"
    );
}

#[test]
fn lizzie_ends_an_analysis_with_any_numbered_command_and_restricts_its_moves() {
    let mut gtp = Client::gtp("");
    for name in ["lz-analyze", "kata-analyze"] {
        assert_eq!(
            gtp.send(format!("5 {name} b 1 allow b A1 1 allow w C3 2 allow b B2 1")).line(),
            "=5"
        );
        assert!(blocks(&gtp.line()).iter().all(|it| ["A1", "B2"].contains(&it[1])));
        assert!(gtp.send("6 komi 7").reply().lines().all(|line| line.starts_with("info move ")));
        assert_eq!(gtp.reply(), "=6 ");

        let first = gtp.report(&format!("{name} b 1"));
        let best = blocks(&first)[0][1];
        let second = gtp.report(&format!("{name} b 1 avoid b {best} 1"));
        assert!(!second.is_empty() && blocks(&second).iter().all(|it| it[1] != best));
    }
}

#[test]
fn lizzieyzy_sets_rules_and_parameters_and_gets_each_moves_ownership() {
    let mut gtp = Client::gtp("");
    let mut rules: Value = gtp.ask("kata-set-rules chinese;kata-get-rules").parse().unwrap();
    assert_eq!(
        [&rules["ko"], &rules["scoring"], &rules["whiteHandicapBonus"]],
        ["SIMPLE", "AREA", "N"]
    );
    rules["suicide"] = true.into();
    assert_eq!(gtp.ask(&format!("kata-set-rules {rules};kata-get-rules")), rules.to_string());
    for (name, value) in [
        ("maxVisits", "1125899906842624"),
        ("playoutDoublingAdvantage", "1.5"),
        ("analysisWideRootNoise", "0.1"),
        ("numSearchThreads", "6"),
    ] {
        assert_eq!(gtp.ask(&format!("kata-set-param {name} {value};kata-get-param {name}")), value);
    }
    gtp.ask("kata-time_settings none;stop;clear_cache;rectangular_boardsize 7 5");
    assert!(gtp.ask("kata-raw-nn 0").starts_with("symmetry 0\nwhiteWin "));
    let report = gtp.report("kata-analyze b 1 pvVisits true movesOwnership true");
    for block in blocks(&report) {
        let [pv, visits, owners] =
            ["pv", "pvVisits", "movesOwnership"].map(|it| after(&block, it).len());
        assert_eq!((pv - visits, owners), (visits - owners, 35), "{block:?}");
    }
}

#[test]
fn sabaki_finds_the_variation_last_and_tells_the_scales_apart() {
    let mut gtp = Client::gtp("");
    for (name, most, has_point) in [("kata-analyze", 1.0, true), ("lz-analyze", 10_000.0, false)] {
        assert!(gtp.ask("list_commands").lines().any(|it| it == name));
        let report = gtp.report(&format!("{name} B 1"));
        assert!(!blocks(&report).is_empty());
        for block in blocks(&report) {
            let is_move =
                |it: &&str| *it == "pass" || it.len() == 2 && it[1..].parse::<u8>().is_ok();
            assert!(after(&block, "pv").iter().all(is_move) && after(&block, "pv")[0] == block[1]);
            let rate = after(&block, "winrate")[0];
            assert!(
                (0.0..=most).contains(&rate.parse().unwrap()) && rate.contains('.') == has_point
            );
        }
    }
}

#[test]
fn katrain_gets_its_overrides_its_words_and_a_clean_log() {
    let home = tempfile::tempdir().unwrap();
    let mut command =
        engine("analysis", NETWORK, &format!("homeDataDir={}", home.path().display()));
    let mut katrain = Client::start(command.arg("-human-model").arg(human_network(home.path())));
    let more = json!({
        "rules": { "ko": "SIMPLE", "scoring": "AREA", "tax": "ALL", "suicide": false, "hasButton": false },
        "includeOwnership": true, "includeMovesOwnership": true, "includePolicy": true,
        "overrideSettings": {
            "reportAnalysisWinratesAs": "BLACK", "wideRootNoise": 0.04, "maxTime": 800.0,
            "playoutDoublingAdvantage": -1.5, "playoutDoublingAdvantagePla": "BLACK", "antiMirror": true,
            "humanSLProfile": "preaz_8k", "ignorePreRootHistory": false,
        },
    });
    for _ in 0..2 {
        let result = katrain.send(query(more.clone())).json();
        let lists = ["/ownership", "/moveInfos/0/ownership", "/policy", "/humanPolicy"];
        assert_eq!(
            lists.map(|it| result.pointer(it).unwrap().as_array().unwrap().len()),
            [81, 81, 82, 82]
        );
    }
    let refusal = katrain.send(query(json!({ "moves": [["B", "A1"], ["W", "A1"]] }))).json();
    assert!(refusal["error"].as_str().unwrap().contains("Illegal move"));
    let log = katrain.log();
    assert!(log.contains("ready") && !log.to_lowercase().contains("error"), "{log}");
    assert_eq!(log.matches("antiMirror").count(), 1);
}

#[test]
#[cfg(unix)]
fn katrains_sigterm_ends_the_supervisor_and_its_child() {
    use std::io::{BufRead, BufReader, Read, Write};
    use std::process::{Command, Stdio};

    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(crate::ENGINE);
    command.args(["analysis", "-model", NETWORK]).env("CLFORGE_ENGINE_CACHE", folder.path());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let long = query(json!({ "maxVisits": 10_000_000, "reportDuringSearchEvery": 0.01 }));
    writeln!(child.stdin.as_ref().unwrap(), "{long}").unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    clforge_testkit::run(Command::new("sh").args(["-c", &format!("kill {}", child.id())]))
        .success();
    // Both hold the log open, as KaTrain finds when it waits for the end of that.
    child.stderr.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    assert_eq!(child.wait().unwrap().code(), None);
}

mod slow {
    use std::env::join_paths;
    use std::process::Command;

    use clforge_testkit::{provisioned, run, tool};

    #[test]
    #[ignore = "needs KaTrain"]
    fn katrains_own_classes_analyse_a_game_and_play_each_strategy() {
        let home = tempfile::tempdir().unwrap();
        let mut python = Command::new(tool("python3"));
        python.env("PYTHONPATH", join_paths(["katrain", "kivy"].map(provisioned)).unwrap());
        python
            .envs([("KIVY_NO_ARGS", "1"), ("PYTHONDONTWRITEBYTECODE", "1")])
            .env("HOME", home.path());
        python
            .args([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/go/in_katrain.py"), crate::ENGINE]);
        python.arg(crate::human_network(home.path()));
        python.arg(crate::NETWORK.replace("network.bin", "game.sgf"));
        print!("{}", run(&mut python).success().says("played 17 strategies").stdout);
    }
}
