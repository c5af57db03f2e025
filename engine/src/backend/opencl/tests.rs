//! Seeded graphs of odd sizes against the plain path, with the kernels of each class of device.

use std::rc::Rc;
use std::sync::Arc;

use clforge_devices::{DeviceType, LocalMemType};
use fastrand::Rng;

use super::families::{Amd, Direct, Family, Tiled};
use super::{
    Choices, Class, Device, Exercise, Gpu, Kernel, Kernels, Pulse, Session, Tile, compare,
};
use crate::Precision;
use crate::backend::Batch;
use crate::backend::cpu::plain;
use crate::backend::draft::{Draft, noise, random_samples};
use crate::graph::Activation::{Identity, Mish, Relu, Silu};
use crate::graph::{Graph, Pooling, Size};

/// Around the ends of a vector, a slice and a tile.
const CHANNELS: [usize; 9] = [1, 3, 7, 8, 9, 17, 24, 33, 50];

/// The best device, described as one of `class` unless its vendor decides that.
fn open_as(class: Class, change: impl Fn(&mut Device)) -> Rc<Gpu> {
    let mut device = Device::ranked(None).unwrap().remove(0);
    change(&mut device);
    let description = &mut device.description;
    description.device_type =
        Some(if class == Class::Cpu { DeviceType::Cpu } else { DeviceType::Gpu });
    description.local_mem_type =
        Some(if class == Class::Desktop { LocalMemType::Local } else { LocalMemType::Global });
    Gpu::open(device, None, Pulse::default()).unwrap()
}

/// No driver here has AMD's builtins.
pub(super) fn with_emulation(source: String) -> String {
    let emulation = include_str!("../../../kernels/amd/emulated.cl");
    if source.contains("__builtin_amdgcn") { emulation.to_owned() + &source } else { source }
}

fn assert_runs(gpu: &Rc<Gpu>, kernel: Kernel, exercises: &[Exercise], precisions: &[Precision]) {
    for &precision in precisions {
        let applies = |exercise: &&Exercise| exercise.applies(gpu, precision, Kernels::All);
        assert!(exercises.iter().any(|exercise| applies(&exercise)));
        for exercise in exercises.iter().filter(applies) {
            let ran = exercise.run(gpu, precision, Kernels::All);
            let ran = ran.unwrap_or_else(|why| panic!("{precision}, {:?}: {why}", exercise.tile));
            assert!(ran.iter().any(|variant| variant.kernel == kernel));
        }
    }
}

/// The test that each entry of the kernel table gets.
pub(super) fn assert_is_right(kernel: Kernel, exercises: &[Exercise]) {
    let class = if kernel == Kernel::ATTENTION { Class::Desktop } else { Class::Cpu };
    assert_runs(
        &open_as(class, |device| device.units = None),
        kernel,
        exercises,
        &[Precision::Fp32, Precision::Fp16],
    );
}

/// On a device that claims whatever the family needs.
fn assert_family_is_right(family: &dyn Family) {
    let gpu = open_as(Class::Cpu, |device| {
        device.units = family.units();
        if family.reads_images() {
            device.description.name = "Adreno".to_owned();
        }
    });
    let precisions = &[Precision::Fp32, Precision::Fp16][usize::from(family.units().is_some())..];
    assert_runs(&gpu, family.kernel(), &Exercise::family(family), precisions);
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn the_portable_gemms_match_the_plain_path() {
    assert_family_is_right(&Direct::Buffers);
    assert_family_is_right(&Tiled);
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn so_does_the_one_that_reads_images() {
    assert_family_is_right(&Direct::Images);
}

/// Every op that takes boards of any size. Attention's dimensions are fixed, since each pair of
/// them is a program to compile.
fn graph(rng: &mut Rng) -> Arc<Graph> {
    let [inputs, width, hidden] = [(); 3].map(|()| rng.choice(CHANNELS).unwrap());
    let mut draft = Draft::new(Size::square(19), inputs);
    let bias = draft.conv(Graph::GLOBAL, 1, width).output;
    let stem = draft.conv(Graph::SPATIAL, rng.choice([1, 3, 5, 7]).unwrap(), width);
    stem.sample_bias = Some(bias);
    let trunk = stem.output;
    let affine = draft.affine(width, rng.choice([Relu, Mish]).unwrap());
    let opened = draft.graph.second_output(trunk, affine);
    let block = draft.conv(opened, 3, width);
    block.residual = Some(trunk);
    let trunk = block.output;

    let affine = draft.affine(width, rng.choice([Identity, Silu]).unwrap());
    let normed = draft.graph.rms_norm(trunk, 0.1, rng.bool(), affine);
    let (kv_heads, group) = (rng.usize(1..=2), rng.usize(1..=3));
    let projected = draft.conv(normed, 1, kv_heads * (6 * group + 6 + 2)).output;
    let rope = noise(rng, 6 * kv_heads, 1.0).as_chunks().0.to_vec();
    let attended = draft.graph.attention(projected, [kv_heads * group, kv_heads], [6, 2], rope);
    let doubled = draft.conv(attended, 1, 2 * hidden).output;
    let gated = draft.graph.swiglu(doubled);

    let kind = rng.choice([Pooling::Mean, Pooling::MeanAndMax, Pooling::MeanBySize]).unwrap();
    let pooled = draft.graph.pool(gated, kind);
    let gates = draft.conv(pooled, 1, 2 * width).output;
    let excited = draft.graph.excite(normed, gates, trunk, Relu);
    draft.graph.outputs = vec![gated, pooled, excited];
    Arc::new(draft.graph)
}

/// One session takes batches that grow, shrink and change shape, so stale values would show.
fn check(class: Class, precision: Precision, tile: Tile) {
    let gpu = open_as(class, |_| {});
    for seed in 0..6 {
        let rng = &mut Rng::with_seed(seed);
        let (graph, forced) = (graph(rng), Some(tile.with_winograd(seed % 2 == 0)));
        let choices = Choices { forced, ..Choices::untuned(precision, Kernels::Portable) };
        let mut session = Session::new(gpu.clone(), graph.clone(), choices).unwrap();
        // The last is more than one pass holds.
        for (count, most) in [(1, [5, 5]), (3, [19, 7]), (2, [2, 19]), (259, [2, 2])] {
            let size = |_| Size { width: rng.usize(1..=most[0]), height: rng.usize(1..=most[1]) };
            let samples = random_samples(&graph, &Vec::from_iter((0..count).map(size)), seed);
            if count == 3 {
                session.slow_down();
            }
            let answers = session.run(Batch(&samples)).unwrap();
            assert_eq!(answers.len(), count);
            for (sample, answer) in samples.iter().zip(answers) {
                let verdict = compare(&answer, &plain::run(&graph, sample), precision);
                verdict.unwrap_or_else(|why| panic!("seed {seed}, {:?}: {why}", sample.size));
            }
        }
    }
}

#[test]
#[ignore = "needs an OpenCL driver"]
fn a_cpus_kernels_take_any_sizes() {
    check(Class::Cpu, Precision::Fp32, Tile::direct(8, [1, 1], [6, 2]));
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs an OpenCL driver"]
    fn amds_gemms_match_the_plain_path_on_emulated_units() {
        for family in [Amd::Wmma11, Amd::Wmma12, Amd::Mfma, Amd::Dot2] {
            assert_family_is_right(&family);
        }
    }

    #[test]
    #[ignore = "needs an OpenCL driver"]
    fn so_do_a_phones() {
        check(Class::Phone, Precision::Fp16, Tile::direct(8, [16, 4], [4, 1]));
    }

    #[test]
    #[ignore = "needs an OpenCL driver"]
    fn so_do_a_desktops() {
        check(Class::Desktop, Precision::Fp32, Tile::tiled(16, [8, 8], [4, 1]));
    }
}
