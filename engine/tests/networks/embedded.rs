//! The network inside the engine is the generator's, and its expected answer is KataGo's.
//! `CLFORGE_BLESS=1` writes both again.

use std::collections::BTreeSet;

use clforge_engine::internals::formats::{self, embedded};
use clforge_testkit::workspace;

use crate::generate::katago::Recipe;
use crate::reference::cases::compare::disagreement;
use crate::{bless, katago};

#[test]
fn is_what_the_generator_writes() {
    let generated = Recipe::convolutional(15).generate();
    bless("src/formats/embedded/network.bin", &generated.bytes);
    assert_eq!(embedded::DIGEST, generated.digest(), "{:#x}", generated.digest());
    assert!(embedded::NETWORK == generated.bytes);
}

#[test]
fn fault_12_float_blocks_at_every_offset_decode_bit_for_bit() {
    let generated = Recipe::convolutional(15).generate();
    let offsets: BTreeSet<_> = generated.spans.iter().map(|span| span.start % 4).collect();
    assert_eq!(offsets, BTreeSet::from([0, 1, 2, 3]));
    // This profile panics on a misaligned read, even on x86.
    for shift in 0..4 {
        let shifted = [&b"   "[..shift], embedded::NETWORK].concat();
        assert_eq!(formats::read("shifted", &shifted[..]).unwrap().digest, generated.digest());
    }
}

#[test]
#[ignore = "needs KataGo"]
fn real_katago_loads_it_and_gives_the_recorded_answer() {
    let model = workspace().join("engine/src/formats/embedded/network.bin");
    let live =
        katago::ask(&katago::installed(), &model, embedded::GAME.as_bytes(), &[1000], 0).remove(0);
    bless("src/formats/embedded/katago.json", format!("{live}\n").as_bytes());
    let recorded = serde_json::from_str(embedded::KATAGO_ANSWER).unwrap();
    assert_eq!(disagreement(&recorded, &live), None);
}
