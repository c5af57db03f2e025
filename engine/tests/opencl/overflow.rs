//! Positions whose numbers do not fit in fp16.

use clforge_engine::internals::backend::cpu::Cpu;
use clforge_engine::internals::backend::opencl::compare;
use clforge_engine::internals::backend::{Backend, Batch};
use clforge_engine::internals::formats::{self, embedded};
use clforge_engine::internals::games::samples;
use clforge_engine::internals::graph::Size;
use clforge_engine::internals::select::select;
use clforge_engine::{BackendKind, Options, Precision};

#[test]
#[ignore = "needs an OpenCL driver"]
fn one_position_gets_the_cpus_answer_and_only_many_cost_the_kernels() {
    let network = formats::read("embedded", embedded::NETWORK).unwrap();
    let mut options = Options::default();
    (options.backend, options.precision) = (Some(BackendKind::OpenCl), Some(Precision::Fp16));
    let mut device = select(&network, &options).unwrap();
    let mut batch = samples(&network.spec, Size::square(5), 2, 3);
    batch[0].global[5] = 1e5;
    let expected = Cpu::new(network.graph.clone(), Some(1)).unwrap().run(Batch(&batch)).unwrap();
    for round in 1..=10 {
        for (answer, expected) in device.run(Batch(&batch)).unwrap().iter().zip(&expected) {
            compare(answer, expected, Precision::Fp16).unwrap();
        }
        assert_eq!(device.status().recomputed, round);
    }
    assert_eq!(device.status().kernels.as_deref(), Some("default fp16"));
    assert_eq!(device.take_notes().len(), 1);

    for _ in 0..8 {
        batch[0].global[5] += 1e4;
        device.run(Batch(&batch)).unwrap();
    }
    assert_eq!(device.status().kernels.as_deref(), Some("safe fp16"));
}
