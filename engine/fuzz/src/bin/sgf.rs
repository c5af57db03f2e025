//! Any bytes are refused, or are a game whose last legal position gives a network its inputs.

#![no_main]

use std::sync::LazyLock;

use clforge_engine::internals::formats::embedded;
use clforge_engine::internals::games::encode;
use clforge_engine::{Model, Record, RecordOptions};

static MODEL: LazyLock<Model> = LazyLock::new(|| Model::from_bytes(embedded::NETWORK).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(record) = Record::parse(bytes, &RecordOptions::default()) else { return };
    if let Some(position) = record.positions().flatten().last() {
        let (sample, _) = encode(&position, &MODEL.network().spec).unwrap();
        assert!(sample.global.iter().all(|value| value.is_finite()));
    }
});
