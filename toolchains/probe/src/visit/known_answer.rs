//! Kernels whose answers are exact on every conforming device.

use clforge_opencl::{Arg, Buffer, Context, Kernel, Pod, Queue, Result};

use super::Event;
use super::worker::{Progress, tell};
use crate::report::{Outcome, Stage, Test};

/// Some drivers are wrong only now and then.
const LAUNCHES: u32 = 16;
const GROUPS: usize = 8;
/// Its staging area of 1 KiB is the least local memory that OpenCL allows.
const LARGEST_GROUP: u64 = 256;

/// What a test made, for its caller to release.
pub struct Objects {
    kernel: Kernel,
    from: Buffer,
    to: Buffer,
    queue: Queue,
}

pub fn run(test: Test, context: &Context, progress: &Progress) -> Result<(Outcome, Objects)> {
    let source = match test {
        Test::Fp16Storage => include_str!("../../kernels/fp16_storage.cl"),
        Test::Fp16Arithmetic => include_str!("../../kernels/fp16_arithmetic.cl"),
        Test::Fp32 | Test::Bench => include_str!("../../kernels/fp32.cl"),
    };
    let queue = context.queue()?;
    progress.enter(Stage::Build);
    let program = context.build(source, "")?;
    progress.enter(Stage::Kernel);
    let mut kernel = program.kernel("known_answer")?;
    let limit = kernel.limits()?.max_work_group_size;
    let widest = context.device().describe().max_work_item_sizes.map_or(1, |sizes| sizes[0]);
    let group = limit.min(widest).clamp(1, LARGEST_GROUP) as usize;
    progress.enter(Stage::Launch);
    let size = group * GROUPS * size_of::<f32>();
    let (from, to) = (context.buffer(size)?, context.buffer(size)?);
    kernel.set_args(&[Arg::Buffer(&from), Arg::Buffer(&to)])?;
    if test == Test::Fp32 {
        tell(&Event::KernelLimit(limit));
        kernel.set_arg(2, Arg::Local(group * size_of::<f32>()))?;
    }
    let objects = Objects { kernel, from, to, queue };
    let outcome = if test == Test::Fp32 {
        let mirrored = |item| item / group * group + group - 1 - item % group;
        compare(&objects, group, mirrored, f32::to_bits)?
    } else {
        compare(&objects, group, |item| item, to_fp16)?
    };
    Ok((outcome, objects))
}

/// Compares bits, so that a NaN is as wrong as any other value.
fn compare<T: Pod + PartialEq + std::fmt::LowerHex>(
    Objects { kernel, from, to, queue }: &Objects,
    group: usize,
    source_of: impl Fn(usize) -> usize,
    encode: impl Fn(f32) -> T,
) -> Result<Outcome> {
    let count = group * GROUPS;
    let mut errors = Vec::new();
    for launch in 0..LAUNCHES as usize {
        let input = |item: usize| ((item * 37 + launch * 11) % 1000 + 1) as f32;
        let answer = |item| input(source_of(item)) * 0.5 + 3.0;
        let mut values: Vec<T> = (0..count).map(|item| encode(input(item))).collect();
        queue.write(from, 0, &values)?;
        queue.launch(kernel, &[count], Some(&[group]))?;
        queue.finish()?;
        queue.read(to, 0, &mut values)?;
        errors.extend((0..count).find(|item| values[*item] != encode(answer(*item))).map(|item| {
            let (got, answer) = (values[item], answer(item));
            format!("value {item} has the bits {got:#x}, and {answer} has {:#x}", encode(answer))
        }));
    }
    let wrong_launches = errors.len() as u32;
    let wrong = |first| Outcome::Wrong { wrong_launches, launches: LAUNCHES, first };
    Ok(errors.into_iter().next().map_or(Outcome::Passed, wrong))
}

/// For positive normal numbers that 16 bits hold exactly, which is all that the tests use.
fn to_fp16(value: f32) -> u16 {
    ((value.to_bits() >> 13) - ((127 - 15) << 10)) as u16
}

#[cfg(test)]
mod tests {
    #[test]
    fn fp16_bits_are_those_of_ieee_754() {
        assert_eq!([1.0, 3.5, 503.0, 1000.0].map(super::to_fp16), [0x3c00, 0x4300, 0x5fdc, 0x63d0]);
    }
}
