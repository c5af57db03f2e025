//! `bench` on the CPU. No test here depends on how fast it is.

use clforge_engine::internals::formats::embedded;
use clforge_testkit::Ran;

use crate::engine_on;
use crate::generate::katago::{Block, Recipe};
use crate::generate::lc0;

fn bench(network: &[u8], options: &str) -> Ran {
    let options: Vec<_> = options.split(' ').chain(["--backend", "cpu"]).collect();
    engine_on("bench", "network", network, &options)
}

#[test]
fn reports_a_rate_of_checked_answers_with_a_profile() {
    let options = "--batch 3 --evaluations 20 --threads 2 --profile --peak";
    for (network, size) in [(embedded::NETWORK, 19), (&lc0::Recipe::MODERN.generate(), 8)] {
        let report = bench(network, options).success().json();
        let number = |key: &str| report[key].as_f64().unwrap();
        assert_eq!(
            ["evaluations", "batch", "threads", "size"].map(number),
            [21, 3, 2, size].map(f64::from)
        );
        assert!((number("evals_per_second") * number("seconds") - 21.0).abs() < 1e-6);
        assert!(number("peak_flops") > 0.0 && number("flops_per_evaluation") > 1e6);
        assert_eq!([&report["backend"], &report["precision"]], ["cpu", "fp32"]);
        assert_eq!(report["check"]["reference"], "plain path");
        assert!(report["check"]["positions"].as_u64().unwrap() >= 8);
        let profile = report["profile"].as_array().unwrap();
        assert!(profile.iter().any(|kernel| kernel["name"].as_str().unwrap().contains("3x3")));
    }
}

#[test]
fn measures_for_as_long_as_it_is_asked_to() {
    let report = bench(embedded::NETWORK, "--seconds 0.05 --size 9").success().json();
    assert!(report["seconds"].as_f64().unwrap() >= 0.05);
}

#[test]
fn searches_are_timed_on_positions_from_the_whole_game() {
    let go = "--search --size 5 --play C3 C2 D2 B3 B2 D3";
    for (network, options) in
        [(embedded::NETWORK, go), (&lc0::Recipe::MODERN.generate(), "--search")]
    {
        let report =
            bench(network, &format!("--visits 30 --positions 3 {options}")).success().json();
        let number = |key: &str| report[key].as_f64().unwrap();
        let [visits, evaluations] = ["visits_per_second", "evals_per_second"]
            .map(|rate| (number(rate) * number("seconds")).round());
        assert!((3.0..=visits).contains(&evaluations) && visits <= 90.0, "{report}");
        if options == go {
            assert_eq!((visits, report["turns"].to_string()), (90.0, "[1,3,5]".to_owned()));
        }
    }
    bench(embedded::NETWORK, "--search --size 5 --play C3 C3").exits(1).says("C3");
}

#[test]
fn benchmark_takes_katagos_flags_and_recommends_its_best_trial() {
    let options =
        "-v 32 -numpositions 2 -boardsize 5 -threads 1,4 -half-batch-size -i 1 --backend cpu";
    let ran =
        engine_on("benchmark", "network", embedded::NETWORK, &Vec::from_iter(options.split(' ')));
    let report = ran.success().json();
    let [one, four] = [0, 1].map(|at| &report["trials"][at]);
    assert_eq!([&one["mean_batch"], &one["elo"]], [1.0, 0.0]);
    let best = if four["elo"].as_f64().unwrap() < 0.0 { one } else { four };
    let best = best["threads_used"].as_u64().unwrap();
    assert!(best <= 4);
    assert_eq!(
        [&four["threads"], &report["recommended_threads"], &report["positions"]],
        [4, best, 2]
    );
}

#[test]
fn refuses_what_cannot_be_measured() {
    for options in
        ["--batch 0", "--batch 5000", "--seconds 0", "--seconds nan", "--size 20", "--visits 9"]
    {
        bench(embedded::NETWORK, options).exits(2);
    }
    bench(&lc0::Recipe::MODERN.generate(), "--size 9").exits(2).says("chess network");
}

#[test]
#[cfg(target_os = "linux")]
fn memory_stays_flat_over_100_000_evaluations() {
    let network =
        Recipe { channels: 2, blocks: vec![Block::Plain], ..Recipe::convolutional(15) }.generate();
    let options = "--size 2 --batch 100 --evaluations 100000 --threads 1";
    let report = bench(&network.bytes, options).success().json();
    let [before, after] =
        ["before", "after"].map(|when| report[format!("resident_bytes_{when}")].as_u64().unwrap());
    // The smallest allocation, leaked once an evaluation, would be three times this.
    assert!(after < before + 1_000_000, "from {before} to {after} bytes");
}
