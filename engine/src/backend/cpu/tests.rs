//! Every kernel against the plain path, with each instruction set that this processor has.

use std::array;

use fastrand::Rng;

use super::kernels::winograd::Tile;
use super::*;
use crate::backend::draft::{Draft, noise, random_samples};
use crate::graph::Activation::{self, Identity, Mish, Relu, Selu, Silu, SquaredRelu, Tanh};
use crate::graph::{Pooling, Shape, Size, Tensor};

const ACTIVATIONS: [Activation; 7] = [Identity, Relu, Mish, Silu, Tanh, SquaredRelu, Selu];
/// Around the ends of a vector and of a strip, for each instruction set.
const CHANNELS: [usize; 12] = [1, 2, 3, 4, 7, 8, 16, 17, 24, 47, 64, 70];

fn backends(graph: &Arc<Graph>, threads: usize) -> impl Iterator<Item = Cpu> {
    let threads = Arc::new(Threads::start(threads).unwrap());
    let start = move |program| Cpu::with_program(graph.clone(), program, threads.clone());
    simd::available(&Compile(graph)).into_iter().map(start)
}

/// Checks the graphs that `build` makes from seeded choices, on boards of mixed sizes.
fn check(cases: u64, build: impl Fn(&mut Draft, &mut Rng) -> Vec<Tensor>) {
    for seed in 0..cases {
        let rng = &mut Rng::with_seed(seed);
        let board = Size { width: rng.u8(1..=11).into(), height: rng.u8(1..=9).into() };
        let mut draft = Draft::new(board, rng.choice(CHANNELS).unwrap());
        draft.graph.outputs = build(&mut draft, rng);
        let graph = Arc::new(draft.graph);
        let smaller = Size { width: board.width.div_ceil(2), height: board.height.min(5) };
        let other = if graph.has_fixed_board() { board } else { smaller };
        let samples = random_samples(&graph, &[board, other, board], seed);
        let expected: Vec<_> = samples.iter().map(|sample| plain::run(&graph, sample)).collect();
        let halved =
            backends(&graph, 1).last().filter(|_| seed % 2 == 0).map(|it| it.in_any_fp16());
        for mut cpu in backends(&graph, 1).chain(halved) {
            let answers = cpu.run(Batch(&samples)).unwrap();
            for (ours, plain) in answers.concat().iter().zip(expected.concat()) {
                let largest = plain.iter().fold(0.0_f32, |most, x| most.max(x.abs()));
                let allowed = match cpu.precision() {
                    Precision::Fp32 => 3e-5 * largest.max(1.0),
                    // What a GPU is allowed.
                    _ => 0.025 * (1.0 + largest / 4.0),
                };
                assert_eq!(ours.len(), plain.len());
                for (ours, plain) in ours.iter().zip(plain) {
                    let context = (cpu.program.instruction_set(), cpu.precision(), seed);
                    assert!((ours - plain).abs() <= allowed, "{context:?}: {ours}, not {plain}");
                }
            }
        }
    }
}

#[test]
fn the_fastest_instruction_set_is_found() {
    let cpu = Cpu::new(Arc::new(Graph::new(Size::square(1), 1, 0)), Some(1)).unwrap();
    #[cfg(target_arch = "x86_64")]
    assert_eq!(cpu.device().contains("AVX"), is_x86_feature_detected!("avx2"));
    #[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
    assert_eq!(cpu.device(), "CPU (NEON)");
}

#[test]
fn convolutions_of_every_size_with_every_epilogue() {
    check(60, |draft, rng| {
        let outputs = rng.choice(CHANNELS).unwrap();
        let bias = draft.conv(Graph::GLOBAL, 1, outputs).output;
        let residual = draft.conv(Graph::SPATIAL, 1, outputs).output;
        let conv = draft.conv(Graph::SPATIAL, rng.choice([1, 3, 3, 3, 5, 9]).unwrap(), outputs);
        (conv.sample_bias, conv.residual) =
            (rng.bool().then_some(bias), rng.bool().then_some(residual));
        conv.activation = rng.choice(ACTIVATIONS).unwrap();
        let mut outputs = vec![conv.output];
        if rng.bool() {
            let affine = draft.affine(draft.graph.channels(bias), rng.choice(ACTIVATIONS).unwrap());
            outputs.push(draft.graph.second_output(outputs[0], affine));
        }
        outputs
    });
}

#[test]
fn attention_with_and_without_groups_and_rotation() {
    check(24, |draft, rng| {
        let (kv_heads, group) = rng.choice([(1, 1), (1, 3), (2, 1), (2, 2)]).unwrap();
        let [key_dim, value_dim] =
            [2 * rng.choice([1, 3, 16]).unwrap(), rng.choice(CHANNELS).unwrap()];
        let channels = (group + 1) * kv_heads * key_dim + kv_heads * value_dim;
        let input = draft.conv(Graph::SPATIAL, 1, channels).output;
        let rope = noise(rng, kv_heads * key_dim, 1.0).as_chunks().0.to_vec();
        let rope = if rng.bool() { rope } else { Vec::new() };
        vec![draft.graph.attention(input, [group * kv_heads, kv_heads], [key_dim, value_dim], rope)]
    });
}

#[test]
fn attention_with_biases_that_are_made_from_the_board_and_its_bare_scores() {
    check(24, |draft, rng| {
        let (heads, dim) = (rng.usize(1..=3), rng.choice(CHANNELS).unwrap());
        let (points, activation) = (draft.graph.board.points(), rng.choice(ACTIVATIONS).unwrap());
        let seeds = draft.conv(Graph::GLOBAL, 1, heads * dim).output;
        let affine = draft.affine(heads * dim, activation);
        let seeds = draft.graph.reshape(seeds, Shape::matrix(heads, dim), Some(affine));
        let bias = draft.conv(seeds, 1, points * points).output;
        let input = draft.conv(Graph::SPATIAL, 1, 3 * heads * dim).output;
        let attended = draft.graph.biased_attention(input, [heads, dim], Some(bias));
        vec![seeds, attended, draft.graph.scores(input, dim)]
    });
}

#[test]
fn pools_norms_and_gates() {
    check(24, |draft, rng| {
        let (input, channels) = (Graph::SPATIAL, draft.graph.channels(Graph::SPATIAL));
        let kinds = [Pooling::Mean, Pooling::MeanAndMax, Pooling::MeanBySize];
        let mut outputs = kinds.map(|kind| draft.graph.pool(input, kind)).to_vec();
        for whole_board in [false, true] {
            let affine = draft.affine(channels, rng.choice(ACTIVATIONS).unwrap());
            outputs.push(draft.graph.rms_norm(input, 1e-3, whole_board, affine));
        }
        for input in [input, Graph::GLOBAL] {
            let affine = draft.affine(draft.graph.channels(input), Identity);
            outputs.push(draft.graph.layer_norm(input, 1e-3, affine));
        }
        let [doubled, gates] =
            [input, Graph::GLOBAL].map(|from| draft.conv(from, 1, 2 * channels).output);
        let gated = draft.graph.swiglu(doubled);
        outputs.push(draft.graph.excite(gated, gates, input, rng.choice(ACTIVATIONS).unwrap()));
        outputs.extend(rng.bool().then(|| draft.graph.flatten(gated)));
        outputs
    });
}

#[test]
fn activations_hold_from_the_tiny_to_the_huge() {
    let sweep = (-400..=400).map(|step| step as f32 / 9.0);
    let inputs: Vec<f32> = sweep.chain([1e-30, -1e-30, 100.0, -100.0, 1e6, -1e6]).collect();
    for activation in ACTIVATIONS {
        let mut graph = Graph::new(Size::square(1), 1, 0);
        let conv = graph.conv(Graph::SPATIAL, 1, vec![0.0; inputs.len()]);
        (conv.bias, conv.activation) = (inputs.clone(), activation);
        graph.outputs = vec![conv.output];
        let graph = Arc::new(graph);
        for mut cpu in backends(&graph, 1) {
            let answers = cpu.run(Batch(&random_samples(&graph, &[graph.board], 0))).unwrap();
            for (&x, ours) in inputs.iter().zip(&answers[0][0]) {
                let plain = plain::activate(activation, x);
                let error = (ours - plain).abs() / plain.abs().max(1.0);
                assert!(
                    error < 1e-6,
                    "{}: {activation:?}({x}) is {ours}, not {plain}",
                    cpu.device()
                );
            }
        }
    }
}

#[test]
fn neither_the_batch_nor_threads_nor_kept_weights_change_a_bit() {
    let mut draft = Draft::new(Size::square(9), 5);
    let trunk = draft.conv(Graph::SPATIAL, 3, 24).output;
    let affine = draft.affine(24, Mish);
    let trunk = draft.graph.second_output(trunk, affine);
    let trunk = draft.graph.attention(trunk, [2, 2], [4, 4], vec![[0.3, -0.2]; 4]);
    let trunk = draft.conv(trunk, 5, 7).output;
    draft.graph.outputs = vec![trunk, draft.graph.pool(trunk, Pooling::MeanAndMax)];
    let graph = Arc::new(draft.graph);
    let sizes: [_; 13] = array::from_fn(|index| Size { width: 9 - index % 3 * 2, height: 9 });
    let samples = random_samples(&graph, &sizes, 0);

    for (alone, mut threaded) in backends(&graph, 1).zip(backends(&graph, 3)) {
        let mut program = alone.program;
        let run = |program: &dyn Program| -> Vec<_> {
            let one = |sample| program.run(&[sample], &mut Workspace::default(), false);
            samples.iter().flat_map(one).collect()
        };
        let expected = run(&*program);
        assert!(!program.keep_weights(36_000, false), "the budget should hold only some");
        assert!(run(&*program) == expected);
        for len in [1, 0, 13, 2, 4] {
            assert!(threaded.run(Batch(&samples[..len])).unwrap() == expected[..len], "{len}");
        }
        assert!(threaded.keeps_all_weights);
    }
}

#[test]
fn both_tiles_hang_over_every_edge_alone_and_on_threads() {
    for (side, tile) in [(8, Tile::Small), (10, Tile::Large)] {
        let mut draft = Draft::new(Size::square(side), 3);
        draft.graph.outputs = vec![draft.conv(Graph::SPATIAL, 3, 5).output];
        let graph = Arc::new(draft.graph);
        assert_eq!(Tile::of(&graph), tile);
        let sizes = (0..side * side).map(|at| Size { width: at % side + 1, height: at / side + 1 });
        let [mut alone, mut shared] =
            [1, 2].map(|threads| Cpu::new(graph.clone(), Some(threads)).unwrap());
        for sample in random_samples(&graph, &Vec::from_iter(sizes), 0) {
            let batch = Batch(slice::from_ref(&sample));
            let ours = alone.run(batch).unwrap();
            let mut pairs = ours[0][0].iter().zip(plain::run(&graph, &sample).concat());
            assert!(pairs.all(|(ours, plain)| (ours - plain).abs() < 1e-4), "{:?}", sample.size);
            assert!(shared.run(batch).unwrap() == ours, "{:?}", sample.size);
        }
    }
}

/// `activation(Σ input * weight)` over `terms` equal terms.
fn sum_in_fp16(terms: usize, input: f32, weight: f32, activation: Activation) -> f32 {
    let mut graph = Graph::new(Size::square(1), terms, 0);
    let conv = graph.conv(Graph::SPATIAL, 1, vec![weight; terms]);
    conv.activation = activation;
    graph.outputs = vec![conv.output];
    let sample =
        Sample { size: graph.board, spatial: vec![input; terms].into(), global: Vec::new() };
    let mut cpu = Cpu::new(Arc::new(graph), Some(1)).unwrap().in_any_fp16();
    cpu.run(Batch(&[sample])).unwrap()[0][0][0]
}

#[test]
fn fp16_loses_neither_long_sums_nor_weights_beyond_its_range() {
    // In fp16 alone, a sum of ones stops at 2048.
    assert_eq!(sum_in_fp16(10_001, 1.0, 1.0, Identity), 10_001.0);
    for weight in [2.0_f32.powi(-26), 1e6, 0.0] {
        let sum = sum_in_fp16(40, 0.5, weight, Identity);
        assert!((sum - 20.0 * weight).abs() <= 1e-5 * weight, "{weight}: {sum}");
    }
}

#[cfg(target_arch = "aarch64")]
#[test]
fn real_fp16_rounds_as_its_emulation_does() {
    let mut draft = Draft::new(Size::square(7), 37);
    draft.graph.outputs = [1, 3].map(|size| draft.conv(Graph::SPATIAL, size, 21).output).to_vec();
    let cpu = Cpu::new(Arc::new(draft.graph), Some(1)).unwrap();
    let sizes = Vec::from_iter((1..=7).map(|width| Size { width, height: 1 + width / 7 * 6 }));
    let samples = random_samples(&cpu.graph, &sizes, 0);
    let [real, emulated] = [cpu.in_any_fp16(), cpu.with(Some(&simd::Emulated))]
        .map(|mut cpu| cpu.run(Batch(&samples)).unwrap().concat().concat());
    // The emulation rounds twice, which now and then changes a last bit.
    let equal = real.iter().zip(&emulated).filter(|(real, emulated)| real == emulated).count();
    assert!(equal > real.len() * 9 / 10, "{equal} of {}", real.len());
}

#[test]
fn no_activation_hides_an_overflow_of_fp16() {
    for activation in ACTIVATIONS {
        // An input that is too large, and a run whose sum is.
        for input in [1e5, -1e5, 5e3, -5e3] {
            assert!(sum_in_fp16(16, input, 1.0, activation).is_nan(), "{activation:?}({input})");
        }
    }
}

#[test]
fn a_sample_that_does_not_fit_is_refused() {
    let graph = Arc::new(Graph::new(Size::square(3), 2, 1));
    let samples = random_samples(&graph, &[Size::square(4)], 0);
    let error = Cpu::new(graph, Some(1)).unwrap().run(Batch(&samples)).unwrap_err();
    assert_eq!(error.to_string(), "a 4x4 input does not fit this network");
}

#[test]
fn a_wish_for_thousands_of_threads_gets_256() {
    assert_eq!(Threads::start(3000).unwrap().count(), 256);
}
