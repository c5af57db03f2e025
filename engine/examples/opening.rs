//! Plays a KataGo network's first instinct for ten moves, and then reviews them in one batch.
//!
//! ```text
//! cargo run --release --example opening -- b10c128.bin.gz
//! ```

use std::error::Error;

use clforge_engine::{Evaluation, Evaluator, Model, Options, Position};

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("give the path of a KataGo network")?;
    println!("{}", play_opening(&Model::load(path)?)?);
    Ok(())
}

fn play_opening(model: &Model) -> Result<Position, clforge_engine::Error> {
    // An app would set `cache_dir`, so that tuning results and compiled kernels are kept.
    let evaluator = Evaluator::new(model, &Options::default())?;
    println!("{} on {}", model.name(), evaluator.device());
    if let Some(reason) = evaluator.fallback() {
        println!("({reason})");
    }

    let mut position = Position::go(9, 9, "chinese".parse()?, 7.5)?;
    let (mut moves, mut positions) = (Vec::new(), Vec::new());
    for _ in 0..10 {
        let evaluations = evaluator.evaluate(std::slice::from_ref(&position))?;
        let (best, _) = evaluations[0].best_moves().remove(0);
        position.play(&best)?;
        moves.push(best);
        positions.push(position.clone());
    }

    for (played, evaluation) in moves.iter().zip(evaluator.evaluate(&positions)?) {
        if let Evaluation::Go(go) = evaluation {
            println!("after {played:4} White leads by {:+.1}", go.white_lead);
        }
    }
    Ok(position)
}

#[test]
fn it_plays_ten_moves() {
    let model = Model::from_bytes(include_bytes!("../src/formats/embedded/network.bin")).unwrap();
    assert_eq!(play_opening(&model).unwrap().moves_played(), 10);
}
