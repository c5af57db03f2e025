//! Seeded properties of the readers, on generated networks and on damaged copies of them.

use std::io::{self, Read};

use clforge_engine::Precision;
use clforge_engine::internals::backend::cpu::{Cpu, plain};
use clforge_engine::internals::backend::opencl::compare;
use clforge_engine::internals::backend::{Backend, Batch};
use clforge_engine::internals::formats::{self, Cause};
use clforge_engine::internals::games::samples;
use clforge_engine::internals::graph::Size;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::generate::katago::{Block, Generated, Recipe, Rope, Tip};
use crate::generate::lc0;
use crate::gzip;

fn block() -> impl Strategy<Value = Block> {
    let rope = select(&[Rope::None, Rope::Fixed, Rope::Learned][..]);
    let attention = (1..3_usize, 1..4_usize, 1..6_usize, 1..20_usize, rope).prop_map(
        |(kv_heads, group, pairs, value_dim, rope)| Block::Attention {
            heads: kv_heads * group,
            kv_heads,
            key_dim: 2 * pairs,
            value_dim,
            rope,
        },
    );
    let simple = select(vec![Block::Plain, Block::Pooling, Block::FeedForward]);
    prop_oneof![3 => simple, 1 => attention]
        .prop_recursive(2, 6, 2, |inner| vec(inner, 1..3).prop_map(Block::Bottleneck))
}

fn recipe() -> impl Strategy<Value = Recipe> {
    let activation = select(&["RELU", "MISH", "SILU", "IDENTITY"][..]);
    let tip = select(&[Tip::Batch, Tip::RmsByPoint, Tip::RmsByBoard][..]);
    (8..=17_u32, 1..24_usize, vec(block(), 1..4), activation, tip, any::<(u64, bool, bool)>())
        .prop_map(|(version, channels, blocks, activation, tip, (seed, action_values, text))| {
            let tip = if version >= 15 { tip } else { Tip::Batch };
            let is_human = false;
            Recipe {
                seed,
                version,
                channels,
                blocks,
                activation,
                tip,
                action_values,
                is_human,
                text,
            }
        })
}

#[derive(Clone, Debug)]
enum Small {
    KataGo(Recipe),
    Lc0(lc0::Recipe),
}

fn small() -> impl Strategy<Value = Small> {
    let katago = recipe().prop_map(|recipe| Small::KataGo(Recipe { channels: 2, ..recipe }));
    let lc0 = any::<[bool; 4]>().prop_map(|[excitation, wdl, moves_left, norms]| {
        Small::Lc0(lc0::Recipe {
            channels: 1,
            excitation,
            wdl,
            moves_left,
            norms,
            ..lc0::Recipe::MODERN
        })
    });
    let transformer = prop_oneof![Just(lc0::Transformer::T1), Just(lc0::Transformer::BT4)]
        .prop_map(|body| Small::Lc0(lc0::Recipe { channels: 2, ..lc0::Recipe::transformer(body) }));
    prop_oneof![2 => katago, 1 => lc0, 1 => transformer]
}

impl Small {
    /// The file, and the offsets that are likely to hold its structure and no weight.
    fn file(&self) -> (Vec<u8>, Vec<usize>) {
        match self {
            Self::KataGo(recipe) => {
                let Generated { bytes, spans, .. } = recipe.generate();
                let ends = [0].into_iter().chain(spans.iter().map(|span| span.end));
                (bytes, ends.zip(&spans).flat_map(|(end, next)| end..next.start).collect())
            }
            Self::Lc0(recipe) => {
                let bytes = recipe.generate();
                let structure = (0..bytes.len()).filter(|&at| bytes[at] < 0x40).collect();
                (bytes, structure)
            }
        }
    }
}

/// Gives at most so many bytes a call, as a pipe may.
struct Trickle<'a>(&'a [u8], usize);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = buffer.len().min(self.1);
        self.0.read(&mut buffer[..len])
    }
}

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn any_network_is_read_bit_for_bit_in_pieces_of_any_size(
        recipe in recipe(), packings in 0..3, piece in 1..40_usize,
    ) {
        let file = recipe.generate();
        let packed = (0..packings).fold(file.bytes.clone(), |bytes, _| gzip(&bytes));
        prop_assert_eq!(formats::read("net", Trickle(&packed, piece))?.digest, file.digest());
    }

    #[test]
    fn any_network_runs_as_on_the_plain_path(recipe in recipe(), width in 2..12_usize, height in 2..12_usize) {
        let network = formats::read("net", &recipe.generate().bytes[..])?;
        let samples = samples(&network.spec, Size { width, height }, 1, recipe.seed);
        let answers = Cpu::new(network.graph.clone(), Some(1))?.run(Batch(&samples))?;
        compare(&answers[0], &plain::run(&network.graph, &samples[0]), Precision::Fp32).unwrap();
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn any_cut_is_called_one(small in small(), at: Index, packed: bool) {
        let (bytes, structure) = small.file();
        let at = at.get(&structure[1..]);
        let cut = if packed { gzip(&bytes[..*at]) } else { bytes[..*at].to_vec() };
        let error = formats::read("net", &cut[..]).err().unwrap();
        prop_assert!(error.to_string().contains("cut short"), "{error}");
    }

    #[test]
    fn a_damaged_network_is_refused_or_runs(
        small in small(),
        edits in vec((any::<Index>(), prop_oneof![b'0'..=b'9', any::<u8>()]), 1..4),
    ) {
        let (mut bytes, structure) = small.file();
        edits.iter().for_each(|(at, byte)| bytes[*at.get(&structure)] = *byte);
        match formats::read("net", &bytes[..]) {
            Ok(network) => {
                let samples = samples(&network.spec, Size::square(3), 1, 0);
                let answers = Cpu::new(network.graph.clone(), Some(1))?.run(Batch(&samples))?;
                prop_assert_eq!(answers[0].len(), network.graph.outputs.len());
            }
            Err(error) => {
                prop_assert!(!matches!(error.cause, Cause::Io(_)), "{error}");
                prop_assert!(!error.to_string().contains(char::is_control), "{error}");
            }
        }
    }
}
