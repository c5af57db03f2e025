//! A good network loads, with the same weights, whatever happened to its packaging.

use clforge_engine::internals::formats::embedded;

use crate::generate::{katago, lc0};
use crate::{engine_on, gzip};

#[track_caller]
fn digest(name: &str, bytes: &[u8]) -> String {
    engine_on("inspect", name, bytes, &[]).success().json()["digest"].as_str().unwrap().to_owned()
}

fn text() -> String {
    let recipe = katago::Recipe { text: true, ..katago::Recipe::convolutional(15) };
    String::from_utf8(recipe.generate().bytes).unwrap()
}

#[test]
fn inspect_names_the_network_and_counts_its_learned_values() {
    let report = engine_on("inspect", "x", embedded::NETWORK, &[]).success().json();
    assert_eq!((&report["name"], &report["format"]), (&"clforge-v15-s15".into(), &"katago".into()));
    assert_eq!(report["digest"], format!("{:016x}", embedded::DIGEST));

    let recipe =
        lc0::Recipe { excitation: false, moves_left: false, norms: false, ..lc0::Recipe::MODERN };
    let report = engine_on("inspect", "small.pb.gz", &recipe.generate(), &[]).success().json();
    assert_eq!((&report["name"], &report["format"]), (&"small".into(), &"lc0".into()));
    let board = [(1008, 8), (72, 8), (72, 8), (72, 8), (72, 8), (72, 8), (72, 80), (8, 4)];
    let dense = [(256, 12), (12, 3)];
    let weights =
        |layers: &[(u64, u64)], bias| layers.iter().map(|(i, o)| (i + bias) * o).sum::<u64>();
    assert_eq!(report["parameters"], weights(&board, 1) + weights(&dense, 1));
    assert_eq!(report["flops_per_evaluation"], 2 * (64 * weights(&board, 0) + weights(&dense, 0)));
}

#[test]
fn the_name_and_the_layers_of_gzip_change_nothing() {
    for network in [embedded::NETWORK, text().as_bytes(), &lc0::Recipe::MODERN.generate()] {
        let (expected, (head, tail)) = (digest("network", network), network.split_at(1001));
        for (name, bytes) in [
            ("published.bin.gz", gzip(network)),
            ("unpacked by a browser.bin.gz", network.to_vec()),
            ("twice.gz", gzip(&gzip(network))),
            ("renamed.txt", gzip(network)),
            ("碁 (1).pb.gz.download", gzip(network)),
            ("in two members.gz", [gzip(head), gzip(tail)].concat()),
            ("padded.gz", [gzip(network), vec![0; 512]].concat()),
        ] {
            assert_eq!(digest(name, &bytes), expected, "{name}");
        }
    }
}

#[test]
fn text_has_the_weights_of_the_binary_however_it_was_saved() {
    let (text, crlf) = (text(), text().replace('\n', "\r\n"));
    for (name, bytes) in [
        ("LF", text.clone().into_bytes()),
        ("CRLF", crlf.clone().into_bytes()),
        ("CRLF, gzipped", gzip(crlf.as_bytes())),
        ("CR", text.replace('\n', "\r").into_bytes()),
        ("tabs", text.replace(' ', "\t").into_bytes()),
        ("no last line end", text.trim_end().into()),
        ("blank lines", format!("\n\n{}", text.replace('\n', "\n\n")).into_bytes()),
        ("byte order mark", format!("\u{feff}{crlf}").into_bytes()),
    ] {
        assert_eq!(digest(name, &bytes), format!("{:016x}", embedded::DIGEST), "{name}");
    }
}
