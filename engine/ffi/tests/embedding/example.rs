//! What the C and the Java example are given, and what they must print.

use std::path::PathBuf;

use clforge_testkit::{Ran, workspace};
use serde_json::Value;

fn embedded(name: &str) -> PathBuf {
    workspace().join("engine/src/formats/embedded").join(name)
}

/// A network and a record.
pub fn inputs() -> [PathBuf; 2] {
    [embedded("network.bin"), embedded("game.sgf")]
}

/// Compares the numbers with those that KataGo was recorded to give for the [`inputs`].
#[track_caller]
pub fn assert_answers_as_katago(ran: &Ran) {
    let katago = std::fs::read(embedded("katago.json")).unwrap();
    let katago: Value = serde_json::from_slice(&katago).unwrap();
    let assert_printed = |label: &str, expected: f64, tolerance: f64| {
        let (_, rest) = ran.stdout.split_once(label).unwrap_or_else(|| panic!("{label}: {ran:?}"));
        let printed: f64 = rest.split([',', '\n']).next().unwrap().trim().parse().unwrap();
        assert!((printed - expected).abs() <= tolerance, "{label} {expected}: {ran:?}");
    };
    assert_printed("whiteWin", katago["whiteWin"].as_f64().unwrap(), 0.001);
    assert_printed("whiteLead", katago["whiteLead"].as_f64().unwrap(), 0.05);

    let points = katago["policy"].as_array().unwrap().iter().enumerate();
    let (index, probability) = (points.filter_map(|(index, entry)| Some((index, entry.as_f64()?))))
        .max_by(|one, other| one.1.total_cmp(&other.1))
        .unwrap();
    let best = format!("{}{}", &"ABCDEFGHJ"[index % 9..][..1], 9 - index / 9);
    assert_printed(&format!("{best:4} policy"), probability, 0.001);
    assert_eq!(ran.stdout.matches("then whiteLead").count(), 3, "{ran:?}");
}
