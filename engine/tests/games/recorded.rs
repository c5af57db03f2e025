//! The CPU backend against what KataGo and lc0 were recorded to answer.

use serde_json::json;

use crate::reference::cases::compare::disagreement;

#[test]
fn the_comparison_notices_each_kind_of_difference() {
    let expected = json!({"policy": [0.5, null], "whiteLead": 1.0});
    assert_eq!(
        disagreement(&json!({"policy": [0.5009, null], "whiteLead": 1.04}), &expected),
        None
    );
    for wrong in [
        json!({"policy": [0.5011, null], "whiteLead": 1.0}),
        json!({"policy": [0.5, 0.0], "whiteLead": 1.0}),
        json!({"policy": [0.5], "whiteLead": 1.0}),
        json!({"policy": [0.5, null], "whiteLead": 1.06}),
        json!({"policy": [0.5, null]}),
    ] {
        assert!(disagreement(&wrong, &expected).is_some(), "{wrong}");
    }
    let expected = json!({"policy": {"e2e4": 1.0}});
    assert!(disagreement(&json!({"policy": {"e2e4": 1.0, "d2d4": 0.0}}), &expected).is_some());
}

mod with_data {
    use std::path::Path;

    use clforge_testkit::data;

    fn agrees(model: &Path, cases: usize) {
        let answers = crate::reference::check(model, &["--backend", "cpu"], 1);
        assert_eq!(answers.len(), cases);
        assert!(answers.iter().all(|a| a["backend"] == "cpu" && a["precision"] == "fp32"));
    }

    #[test]
    #[ignore = "needs the reference material"]
    fn b6c96() {
        agrees(&data("nets/g170-b6c96-s175395328-d26788732.bin.gz"), 35);
    }

    #[test]
    #[ignore = "needs the reference material"]
    fn b10c128() {
        agrees(&data("nets/g170e-b10c128-s1141046784-d204142634.bin.gz"), 35);
    }

    #[test]
    #[ignore = "needs the reference material"]
    fn transformers() {
        agrees(&data("nets/b7c96h3tfrs-test5-cnorm.bin.gz"), 35);
        agrees(&data("nets/b7c96h6kv3qk32v16tflrs-fson-bnh.bin.gz"), 35);
    }

    #[test]
    #[ignore = "needs the reference material"]
    fn maia() {
        agrees(&data("nets/maia-1500.pb.gz"), 24);
    }
}
