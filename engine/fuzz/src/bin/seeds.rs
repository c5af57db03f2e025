//! Writes the first inputs of each target into its folder under the given one.

use std::path::PathBuf;
use std::{env, fs, io};

use clforge_engine::internals::formats::embedded;
use clforge_engine_fuzz::generate::katago::{Recipe, Tip};
use clforge_engine_fuzz::generate::lc0;
// Instrumented code calls into it.
use libfuzzer_sys as _;

const RECORDS: [&str; 3] = [
    embedded::GAME,
    "\u{feff}(;FF[4]CA[GBK]SZ[7:5]HA[2]KM[375]RU[Japanese]AP[foxwq];AB[bb][cc:dd]AW[aa]PL[W]\r\n\
     ;W[tt]C[a \\] b](;B[];W[ab])(;B[ba];AE[cc];W[ea]))(;SZ[19];B[pd])",
    "(;SZ[4]RU[koSIMPLEscoreTERRITORYtaxSEKIsui1];B[ba];W[ca];B[ab];W[db];B[bc];W[cc];B[cb];W[bb])",
];

fn main() -> io::Result<()> {
    let corpus = PathBuf::from(env::args_os().nth(1).expect("usage: seeds FOLDER"));
    let katago = [
        Recipe::convolutional(8),
        Recipe { text: true, ..Recipe::convolutional(15) },
        Recipe { tip: Tip::RmsByBoard, ..Recipe::transformer(17) },
    ];
    let mut networks =
        katago.map(|recipe| Recipe { channels: 1, ..recipe }.generate().bytes).to_vec();
    let modern = lc0::Recipe { channels: 1, ..lc0::Recipe::MODERN };
    networks.extend(
        [modern, lc0::Recipe { excitation: false, wdl: false, ..modern }]
            .map(lc0::Recipe::generate),
    );
    // A gzip header and one stored block: the start of a stream that the fuzzer can extend.
    networks.push(
        [&b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x01\0\x08\xff\xf7"[..], &networks[0][..2048]].concat(),
    );

    for (target, inputs) in [("network", networks), ("sgf", RECORDS.map(Vec::from).to_vec())] {
        fs::create_dir_all(corpus.join(target))?;
        for (index, bytes) in inputs.iter().enumerate() {
            fs::write(corpus.join(target).join(format!("seed-{index}")), bytes)?;
        }
    }
    Ok(())
}
