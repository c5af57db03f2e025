//! Playing through the crate's API.

use clforge_engine::internals::formats::embedded;
use clforge_engine::{
    BackendKind, Cancel, Colour, Error, Evaluator, Limits, Model, Options, Player, Position,
};

use crate::generate::lc0::Recipe;

pub fn player(network: &[u8]) -> Player {
    let mut options = Options::default();
    (options.backend, options.threads) = (Some(BackendKind::Cpu), 1.try_into().ok());
    Player::new(&Evaluator::new(&Model::from_bytes(network).unwrap(), &options).unwrap(), None)
        .unwrap()
}

fn played(mut position: Position, moves: &str) -> Position {
    moves.split_whitespace().for_each(|name| position.play(name).unwrap());
    position
}

fn go(komi: f32, moves: &str) -> Position {
    played(Position::go(4, 3, "chinese".parse().unwrap(), komi).unwrap(), moves)
}

fn chess(fen: &str, moves: &str) -> Position {
    played(Position::from_fen(fen).unwrap(), moves)
}

#[test]
fn a_position_shows_its_board_and_its_result_and_is_taken_back() {
    let walls = "B1 C1 B2 C2 B3 C3 pass pass";
    for (mut position, result, winner, top) in [
        (go(0.5, walls), "W+0.5", Some(Colour::White), ".XO."),
        (go(-3.0, walls), "B+3", Some(Colour::Black), ".XO."),
        (go(0.0, walls), "Draw", None, ".XO."),
        (chess("startpos", "f3 e5 g4 Qh4"), "0-1", Some(Colour::Black), "rnb.kbnr"),
        (chess("7k/8/6K1/8/8/8/8/R7 w", "Ra8"), "1-0", Some(Colour::White), "R......k"),
        (chess("7k/8/6K1/8/8/8/8/5Q2 w", "Qf7"), "1/2-1/2", None, ".......k"),
    ] {
        let outcome = position.outcome().unwrap();
        assert_eq!(
            (&*outcome.to_string(), outcome.winner, &*position.board()[0]),
            (result, winner, top)
        );
        for _ in 0..position.moves_played() {
            assert!(position.undo() && position.outcome().is_none());
        }
        assert!(!position.undo());
    }
}

#[test]
fn a_search_of_either_game_streams_and_is_stopped_by_its_watcher_or_a_cancel() {
    let empty = Position::go(9, 9, Default::default(), 7.0).unwrap();
    let players = [player(embedded::NETWORK), player(&Recipe::MODERN.generate())];
    for (mut player, position) in players.into_iter().zip([empty, chess("startpos", "")]) {
        let (cancel, mut seen) = (Cancel::new(), Vec::new());
        assert_eq!(
            player.search(&position, Limits::visits(9), &cancel, |_| true).unwrap().visits,
            9
        );
        let first = player.search(&position, Limits::default(), &cancel, |it| {
            seen.push(it.visits);
            seen.len() < 2
        });
        let second = player.search(&position, Limits::default(), &cancel, |_| {
            cancel.set();
            true
        });
        let (first, second) = (first.unwrap(), second.unwrap());
        assert!(
            9 < seen[0]
                && seen[0] < seen[1]
                && seen[1] <= first.visits
                && first.visits < second.visits
        );
        assert_eq!(second.candidates.iter().map(|it| it.visits).sum::<u32>(), second.visits - 1);
        assert!(position.legal_moves().contains(&second.chosen));
        played(position, &second.candidates[0].variation.join(" "));
    }
}

#[test]
fn values_are_the_movers_and_a_wrong_game_or_setting_is_refused() {
    let (mut player, cancel) = (player(&Recipe::MODERN.generate()), Cancel::new());
    let mut search = |it: &Position| player.search(it, Limits::visits(400), &cancel, |_| true);
    let mate = search(&chess("r7/8/8/8/8/6k1/8/7K b", "")).unwrap();
    assert_eq!((&*mate.chosen, mate.win_rate, mate.lead), ("a8a1", 1.0, None));
    assert!(matches!(search(&go(0.0, "")), Err(Error::Position(_))));
    assert!(matches!(search(&chess("startpos", "f3 e5 g4 Qh4")), Err(Error::Position(_))));

    let mut player = self::player(embedded::NETWORK);
    for (name, value) in [("maxVisits", "5"), ("colour", "1"), ("resignThreshold", "2")] {
        assert!(matches!(player.set(name, value), Err(Error::Setting(why)) if why.contains(name)));
    }
}

#[test]
fn a_load_is_cancelled_and_a_network_beyond_the_memory_is_refused() {
    let cancel = Cancel::new();
    let model = Model::read("asset", embedded::NETWORK, &cancel).unwrap();
    cancel.set();
    assert_eq!(Model::read("asset", embedded::NETWORK, &cancel).unwrap_err(), Error::Cancelled);
    let mut options = Options::default();
    options.memory = Some(1 << 20);
    assert!(Evaluator::new(&model, &options).unwrap_err().to_string().contains("does not fit"));
}
