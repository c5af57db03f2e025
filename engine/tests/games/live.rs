//! Every position of whole games, against a live KataGo.
//!
//! The embedded network's random weights make it cheap, and sensitive to every input.

use std::ops::Range;

use clforge_engine::internals::backend::cpu::plain;
use clforge_engine::internals::formats::GoSpec;
use clforge_engine::internals::games::encode;
use clforge_engine::{Evaluation, Position, Record};
use clforge_testkit::provisioned;

use crate::random_game::random_game;
use crate::reference::cases::compare::disagreement;
use crate::{eval, inputs, katago, small_model, small_network};

const SAMPLE: Range<u64> = 0..21;

/// The inputs that the engine ever sets: the others describe clean-up phases and search.
const PLANES: [usize; 18] = [0, 1, 2, 3, 4, 5, 6, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19];
const GLOBALS: [usize; 15] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 14, 17, 18];
const KOMI: usize = 5;

/// Compares our reading of `sgf` with KataGo's of `for_katago`, and gives the number of positions.
fn agree(sgf: &[u8], for_katago: &[u8], symmetry: u8) -> usize {
    let ours =
        eval(sgf, &["--all", "--json", "--symmetry", &symmetry.to_string()]).success().json();
    let ours = ours["positions"].as_array().unwrap();
    let moves: Vec<usize> = (0..ours.len()).chain([100_000]).collect();
    let theirs = katago::ask(&katago::installed(), &small_network(), for_katago, &moves, symmetry);
    for (moves, (ours, theirs)) in ours.iter().chain(ours.last()).zip(&theirs).enumerate() {
        if let Some(difference) = disagreement(ours, theirs) {
            panic!("after {moves} moves, {difference}\n{}", String::from_utf8_lossy(sgf));
        }
    }
    ours.len()
}

fn random_games_agree(seeds: Range<u64>) -> usize {
    let compare = |seed| {
        let sgf = random_game(seed).sgf;
        agree(sgf.as_bytes(), sgf.as_bytes(), (seed % 8) as u8)
    };
    let positions = seeds.map(compare).sum();
    println!("{positions} positions agree");
    positions
}

#[test]
#[ignore = "needs KataGo"]
fn a_sample_of_random_games() {
    assert!(random_games_agree(SAMPLE) >= 2_000);
}

#[test]
#[ignore = "needs KataGo"]
fn the_records_in_katagos_package() {
    let folder = provisioned("katago/etc/conda/test-files/katago/0/cpp/tests/data");
    for name in [
        "cornermoves",
        "foxlike",
        "humanslbigdiff",
        "sampletest/sampletest7x7",
        "sampletest/sampletest9x9",
        "sampletest2/messy",
    ] {
        let sgf = std::fs::read_to_string(folder.join(name).with_extension("sgf")).unwrap();
        // KataGo needs stones in the root, and would follow the longest variation.
        let for_katago = match name {
            "foxlike" => sgf.replace(";AB", "AB"),
            "sampletest2/messy" => "(;RU[Japanese]SZ[9]KM[6];B[fd];W[df];B[ff];W[dd];B[dg])".into(),
            _ => sgf.clone(),
        };
        assert!(agree(sgf.as_bytes(), for_katago.as_bytes(), 0) > 1, "{name}");
    }
}

#[test]
#[ignore = "needs KataGo"]
fn defaults_and_corners_that_random_games_miss() {
    let moves = ";W[cc];B[gg];W[];B[tt];W[cg];B[gc]";
    let names = "Japanese Korean Chinese chinese-ogs AGA aga-button BGA French GOE Tromp-Taylor \
                 stone-scoring ancient-territory unheard-of koSPIGHT scoreTERRITORYbutton1";
    let mut games: Vec<String> = (names.split_whitespace())
        // KataGo gives a handicap game that states no komi that of an even game.
        .flat_map(|name| ["", "KM[0.5]AB[ee][ec][ce]"].map(|start| (name, start)))
        .map(|(name, start)| format!("(;SZ[9]RU[{name}]{start}{moves})"))
        .collect();
    games.extend([
        format!("(;{moves})"),
        // KataGo 1.17 gives these rules a komi of 7, as we do, and 1.16 one of 7.5.
        format!("(;SZ[9]RU[NZ]KM[7]{moves})"),
        format!("(;SZ[9]RU[Japanese]KM[150]AB[aa:bb]AW[ii]{moves})"),
        // A problem laid out as moves is no handicap game.
        "(;SZ[9]RU[Chinese];B[aa];B[ba];B[ca];W[ii];W[hi];B[ee])".to_owned(),
        "(;SZ[9]RU[AGA];B[aa];W[];B[ba];W[];B[ca];W[ii];B[ee])".to_owned(),
        "(;SZ[9]KM[0.5]AB[cc][gg])".to_owned(),
        "(;SZ[9]AB[cc]AW[gg]PL[W])".to_owned(),
        "(;SZ[9];B[ee](;W[cc];B[dd];W[ff])(;W[aa];B[bb]))".to_owned(),
        // Suicide that the rules forbid is played as recorded.
        "(;SZ[5]RU[Japanese];B[aa];W[ab];B[ee];W[bb];B[ed];W[ca];B[ba];W[cc])".to_owned(),
        // A triple ko voids the game when its position comes a third time.
        format!(
            "(;SZ[7:11]RU[Japanese]AB[ba][ab][bc][be][af][bg][bi][aj][bk][cf]\
             AW[ca][db][cc][ce][df][cg][ci][dj][ck][bb][bj]{})",
            ";B[cb];W[bf];B[cj];W[bb];B[cf];W[bj]".repeat(3)
        ),
    ]);
    for sgf in games {
        agree(sgf.as_bytes(), sgf.as_bytes(), 0);
    }
}

#[test]
fn the_sample_sets_and_clears_every_input() {
    let (mut planes, mut globals, mut total) = ([0; 22], [0; 19], 0);
    for seed in SAMPLE {
        let record = Record::parse(random_game(seed).sgf.as_bytes(), &Default::default()).unwrap();
        for position in record.positions() {
            let sample = inputs(&position.unwrap());
            let spatial = sample.spatial.floats();
            for (plane, count) in planes.iter_mut().enumerate() {
                let mut values = spatial.iter().skip(plane).step_by(GoSpec::SPATIAL_FEATURES);
                *count += usize::from(values.any(|&value| value != 0.0));
            }
            globals.iter_mut().zip(sample.global).for_each(|(n, x)| *n += usize::from(x != 0.0));
            total += 1;
        }
    }
    assert!(PLANES.iter().all(|&plane| planes[plane] >= 20), "{planes:?}");
    let mut flags = GLOBALS.iter().filter(|&&index| index != KOMI);
    assert!(flags.all(|&index| (20..total).contains(&globals[index])), "{globals:?}");
}

#[test]
fn one_wrong_input_would_exceed_the_tolerances() {
    let position = Position::from_sgf(b"(;B[pd];W[dp];B[qq])").unwrap();
    let network = small_model().network();
    let (sample, decoder) = encode(&position, &network.spec).unwrap();
    let ownership = |sample| match decoder.decode(&plain::run(&network.graph, &sample)).unwrap() {
        Evaluation::Go(go) => go.white_ownership,
        other => panic!("{other:?}"),
    };
    let right = ownership(sample.clone());
    let shows = |wrong| ownership(wrong).iter().zip(&right).any(|(a, b)| (a - b).abs() > 0.004);
    for plane in &PLANES[1..] {
        let mut wrong = sample.clone();
        let mut floats = wrong.spatial.floats().into_owned();
        floats[180 * GoSpec::SPATIAL_FEATURES + plane] = 1.0;
        wrong.spatial = floats.into();
        assert!(shows(wrong), "plane {plane}");
    }
    for index in GLOBALS {
        let mut wrong = sample.clone();
        wrong.global[index] += 0.5;
        assert!(shows(wrong), "global {index}");
    }
}

mod slow {
    #[test]
    #[ignore = "needs KataGo"]
    fn many_random_games() {
        assert!(super::random_games_agree(super::SAMPLE.end..200) >= 20_000);
    }
}
