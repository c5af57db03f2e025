//! Any bytes are refused, or are a network that the CPU backend can run.

#![no_main]

use clforge_engine::{BackendKind, Evaluator, GameKind, Model, Options, Position, Rules};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(model) = Model::from_bytes(bytes) else { return };
    let position = match model.game() {
        GameKind::Go => Position::go(3, 2, Rules::default(), 7.5),
        _ => Position::from_fen("startpos"),
    };
    let mut options = Options::default();
    (options.backend, options.threads) = (Some(BackendKind::Cpu), 1.try_into().ok());
    // Weights may be large enough to overflow, which is an error and no fault.
    let _ = Evaluator::new(&model, &options).unwrap().evaluate(&[position.unwrap()]);
});
