//! `eval` as people and programs call it.

use std::process::Command;

use clforge_engine::internals::formats::embedded;
use clforge_testkit::run;

use crate::reference::cases::compare::disagreement;
use crate::{eval, eval_command, small_network};

const GAME: &str = "(;SZ[9]RU[Japanese]KM[6.5];B[ee];W[cc];B[gc])";

#[test]
fn json_has_katagos_answer_and_what_ran() {
    let answer = eval(embedded::GAME, &["--json"]).success().json();
    let expected = serde_json::from_str(embedded::KATAGO_ANSWER).unwrap();
    assert_eq!(disagreement(&answer, &expected), None);
    assert_eq!(answer["schema"], 1);
    assert_eq!([&answer["backend"], &answer["precision"]], ["cpu", "fp32"]);
    assert_ne!(answer["device"].as_str().unwrap(), "");
}

#[test]
fn a_person_gets_the_board_with_the_best_move_on_it() {
    let policy = eval(GAME, &["--json"]).success().json()["policy"].clone();
    let probability = |index: usize| policy[index].as_f64().unwrap_or(0.0);
    let best = (0..81).max_by(|&a, &b| probability(a).total_cmp(&probability(b))).unwrap();

    let ran = eval(GAME, &[]).success().says("White to move after 3 moves").says("(X)");
    let ran = ran.says("japanese, komi 6.5");
    let name = format!("{}{}", &"ABCDEFGHJ"[best % 9..][..1], 9 - best / 9);
    let listed = ran.stdout.lines().find(|line| line.contains(&format!(" {name} "))).unwrap();
    let rank = &listed[12..13];
    let row = ran.stdout.lines().nth(3 + best / 9).unwrap();
    assert_eq!(&row[3 + 2 * (best % 9)..][..1], rank, "{}", ran.stdout);
}

#[test]
fn rules_komi_and_further_moves_equal_a_file_that_has_them() {
    let options = ["--json", "--rules", "AGA", "--komi", "-2.5", "--moves", "2", "--play", "G3"];
    let overridden = eval(GAME, &options).success().json();
    let written = eval("(;SZ[9]RU[AGA]KM[-2.5];B[ee];W[cc];B[gg])", &["--json"]).success().json();
    assert_eq!(overridden, written);
    assert_eq!((&written["rules"], &written["komi"]), (&"aga".into(), &(-2.5).into()));
}

#[test]
fn one_call_evaluates_every_position() {
    let all = eval(GAME, &["--json", "--all", "--play", "pass"]).success().json();
    assert_eq!(all["positions"].as_array().unwrap().len(), 5);
    for moves in 0..=3 {
        let alone = eval(GAME, &["--json", "--moves", &moves.to_string()]).success().json();
        assert_eq!(disagreement(&alone, &all["positions"][moves]), None);
    }
    eval(GAME, &["--all"]).success().says("    3  White  ");
}

#[test]
fn refused_input_exits_1_with_one_document() {
    for (sgf, options, message) in [
        ("(;B[aa];W[aa])", "", "game.sgf: move 2 (White A19) is illegal: the point is occupied"),
        ("(;B[aa];W[aa])", "--all", "move 2"),
        ("hello", "", "game.sgf: it is not an SGF record"),
        (GAME, "--moves 4", "the record has 3 moves, not 4"),
        (GAME, "--play E5", "move 4 (E5) is illegal"),
        (GAME, "--game 2", "there is no game 2"),
    ] {
        let options: Vec<_> = options.split_whitespace().chain(["--json"]).collect();
        let document = eval(sgf, &options).exits(1).json();
        assert!(document["error"].as_str().unwrap().contains(message), "{document}");
        assert_eq!(document["schema"], 1);
    }
    let command = || eval_command(&small_network());
    run(command().args(["--sgf", "absent.sgf"])).exits(1).says("absent.sgf: cannot read it");
    run(command().args(["--sgf", "-"])).exits(1).says("standard input: it is not an SGF record");
    run(command().args(["--fen", "startpos"])).exits(1).says("this is a Go network");
}

#[test]
fn wrong_usage_exits_2_with_one_document() {
    for options in ["--symmetry 8", "--rules martian", "--komi 6.4", "--fen startpos", "--game 0"] {
        let options: Vec<_> = options.split(' ').chain(["--json"]).collect();
        assert!(eval(GAME, &options).exits(2).json()["error"].is_string());
    }
    run(&mut eval_command(&small_network())).exits(2);
}

#[test]
fn a_flag_that_cannot_take_effect_says_what_to_write() {
    for (flag, advice) in [
        ("--moves 3", "give --play only the moves to play"),
        ("--play=", "--play is an empty text"),
        ("--game 1", "give --play only that game"),
        ("--rules aga", "--rules is for a Go record (--sgf)"),
        ("--komi 7", "--komi is for a Go record (--sgf)"),
        ("--symmetry 0", "--symmetry is for a Go record (--sgf)"),
        ("--precision fp16", "write --backend opencl"),
        ("--device 0", "write --backend opencl"),
    ] {
        let mut command = eval_command(&small_network());
        run(command.args(["--fen", "startpos"]).args(flag.split(' '))).exits(2).says(advice);
    }
}

#[test]
fn a_guess_is_told_to_people_and_to_programs() {
    let ran = eval("(;SZ[9]RU[Martian])", &["--json"]).success();
    assert!(ran.stderr.contains("note: RU[Martian]"));
    assert!(ran.json()["warnings"][0].as_str().unwrap().starts_with("RU[Martian]"));
}

#[test]
fn every_verbs_help_has_an_example() {
    for verb in ["eval", "inspect", "bench", "devices", "tune", "selftest"] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_clforge-engine"));
        run(command.args([verb, "--help"])).success().says("Example");
    }
}
