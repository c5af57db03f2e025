//! The library as an app uses it.

use clforge_engine::internals::formats::embedded;
use clforge_engine::*;
use rayon::prelude::*;

use crate::random_game::random_game;
use crate::{on_the_cpu, small_model};

fn go(evaluation: &Evaluation) -> &GoEvaluation {
    let Evaluation::Go(go) = evaluation else { panic!("{evaluation:?}") };
    go
}

#[track_caller]
fn assert_close(one: &Evaluation, other: &Evaluation) {
    let numbers = |go: &GoEvaluation| -> Vec<f32> {
        let policy = go.policy.iter().map(|probability| probability.unwrap_or(-1.0));
        policy.chain(go.white_ownership.iter().copied()).chain([go.white_win]).collect()
    };
    let (one, other) = (numbers(go(one)), numbers(go(other)));
    assert!(one.len() == other.len() && one.iter().zip(other).all(|(a, b)| (a - b).abs() < 1e-4));
}

#[test]
fn every_type_crosses_threads() {
    fn shared<T: Send + Sync + std::fmt::Debug>() {}
    shared::<(Model, Evaluator, Options, Position, Record, RecordOptions, Evaluation, Error)>();
}

#[test]
fn a_long_batch_of_mixed_sizes_gives_what_each_position_gives_alone() {
    let evaluator = on_the_cpu(small_model());
    let mut distinct: Vec<Position> = (0..7).map(|seed| random_game(seed).end).collect();
    (0..).zip(&mut distinct).for_each(|(number, position)| position.set_symmetry(number).unwrap());
    let alone: Vec<_> =
        distinct.chunks(1).flat_map(|one| evaluator.evaluate(one).unwrap()).collect();

    let batch: Vec<Position> = distinct.into_iter().cycle().take(1_100).collect();
    let together = evaluator.evaluate(&batch).unwrap();
    assert_eq!(together.len(), batch.len());
    together.iter().zip(alone.iter().cycle()).for_each(|(one, other)| assert_close(one, other));
    assert_eq!(evaluator.evaluate(&[]), Ok(Vec::new()));
}

#[test]
fn a_callers_thread_pool_may_share_one_evaluator() {
    let evaluator = on_the_cpu(small_model());
    let positions = vec![Position::from_sgf(embedded::GAME.as_bytes()).unwrap(); 20];
    let expected = evaluator.evaluate(&positions[..1]).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let evaluate = |count| evaluator.evaluate(&positions[..count]).unwrap();
    let all: Vec<_> = pool.install(|| (1..=20).into_par_iter().flat_map(evaluate).collect());
    assert_eq!(all.len(), 210);
    all.iter().for_each(|evaluation| assert_close(evaluation, &expected[0]));
}

#[test]
fn the_best_moves_are_the_legal_ones_and_sum_to_one() {
    let position = random_game(3).end;
    let best = on_the_cpu(small_model()).evaluate(std::slice::from_ref(&position)).unwrap()[0]
        .best_moves();
    assert!(best.is_sorted_by(|one, next| one.1 >= next.1));
    assert!((best.iter().map(|(_, probability)| probability).sum::<f32>() - 1.0).abs() < 1e-5);
    let (mut named, mut legal) =
        (Vec::from_iter(best.into_iter().map(|m| m.0)), position.legal_moves());
    named.sort();
    legal.sort();
    assert_eq!(named, legal);
}

#[test]
fn errors_have_a_kind_and_leave_the_evaluator_usable() {
    assert!(matches!(Model::from_bytes(b"<html>"), Err(Error::Model(_))));
    assert!(matches!(Model::load("absent.bin"), Err(Error::Model(m)) if m.contains("absent.bin")));
    let evaluator = on_the_cpu(small_model());
    let batch = [random_game(1).end, Position::from_fen("startpos").unwrap()];
    assert!(matches!(evaluator.evaluate(&batch), Err(Error::Position(m)) if m.contains("chess")));
    assert!(evaluator.evaluate(&batch[..1]).is_ok());
}
