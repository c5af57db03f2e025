//! Peak rates: the best over vector widths and access patterns, by the wall clock.

use std::time::{Duration, Instant};

use clforge_opencl::{Arg, Context, Kernel, Queue, Result};

use super::worker::Progress;
use crate::report::{Bench, Stage};

const WIDTHS: [usize; 5] = [1, 2, 4, 8, 16];
/// Vectors that a work-item of the bandwidth kernel reads.
const READS: usize = 16;
/// Multiply-adds that a work-item of the compute kernel does, over all lanes.
const MULTIPLY_ADDS: usize = 8192;
/// How long each variant is timed for.
const SAMPLE: Duration = Duration::from_millis(150);
/// Launches grow until they take this long, which no phone's watchdog minds.
const LONG_LAUNCH: f64 = 0.01;

struct Rig<'a> {
    context: &'a Context,
    queue: Queue,
    progress: &'a Progress,
    /// Of the first dimension of a work-group.
    widest: u64,
    /// Of a buffer: far more than any cache holds, and little enough for a phone.
    bytes: usize,
}

pub fn measure(context: &Context, progress: &Progress) -> Result<Bench> {
    let device = context.device().describe();
    let shares_memory = !device.is_gpu() || context.device().has_unified_memory();
    let wanted: u64 = if shares_memory { 256 << 20 } else { 1 << 30 };
    let room = device.max_alloc_bytes.unwrap_or(128 << 20) / 2;
    let rig = Rig {
        context,
        queue: context.queue()?,
        progress,
        widest: device.max_work_item_sizes.map_or(1, |sizes| sizes[0]),
        bytes: 1 << wanted.min(room).max(1 << 20).ilog2(),
    };
    let (upload_gbps, download_gbps) = rig.transfers()?;
    Ok(Bench {
        bandwidth_gbps: best(|width| rig.bandwidth(width))?,
        fp32_gflops: best(|width| rig.compute("float", width))?,
        fp16_gflops: match device.fp16 {
            Some(true) => Some(best(|width| rig.compute("half", width))?),
            _ => None,
        },
        upload_gbps,
        download_gbps,
        launch_microseconds: rig.latency()?,
    })
}

fn best(rate: impl Fn(usize) -> Result<f64>) -> Result<f64> {
    WIDTHS.into_iter().try_fold(0.0, |best, width| Ok(rate(width)?.max(best)))
}

fn vector(scalar: &str, width: usize) -> String {
    if width == 1 { scalar.to_owned() } else { format!("{scalar}{width}") }
}

impl Rig<'_> {
    /// The kernel, and a power of two that it takes as a work-group's size.
    fn kernel(&self, source: &str, options: &str, name: &str) -> Result<(Kernel, usize)> {
        self.progress.enter(Stage::Build);
        let kernel = self.context.build(source, options)?.kernel(name)?;
        let group = kernel.limits()?.max_work_group_size.min(self.widest).clamp(1, 256);
        self.progress.enter(Stage::Launch);
        Ok((kernel, 1 << group.ilog2()))
    }

    fn stream(&self, width: usize) -> Result<(Kernel, usize)> {
        let options = format!("-DVECTOR={} -DREADS={READS}", vector("float", width));
        self.kernel(include_str!("../../kernels/bandwidth.cl"), &options, "stream")
    }

    /// Seconds for one of `count` commands that are queued together.
    fn time(&self, count: usize, command: &mut impl FnMut() -> Result<()>) -> Result<f64> {
        let start = Instant::now();
        (0..count).try_for_each(|_| command())?;
        self.queue.finish()?;
        Ok(start.elapsed().as_secs_f64() / count as f64)
    }

    /// The same, once warm, over enough commands to fill a sample.
    fn sample(&self, mut command: impl FnMut() -> Result<()>) -> Result<f64> {
        self.time(1, &mut command)?;
        let once = self.time(1, &mut command)?;
        self.time(((SAMPLE.as_secs_f64() / once) as usize).clamp(2, 1000), &mut command)
    }

    fn bandwidth(&self, width: usize) -> Result<f64> {
        let (mut kernel, group) = self.stream(width)?;
        let items = self.bytes / (READS * width * size_of::<f32>());
        let from = self.context.buffer(self.bytes)?;
        let to = self.context.buffer(items * size_of::<f32>())?;
        // Some GPUs compress a buffer that holds one value throughout.
        let varied: Vec<f32> = (0..1 << 18).map(|index| index as f32).collect();
        for offset in (0..self.bytes).step_by(size_of_val(&*varied)) {
            self.queue.write(&from, offset, &varied)?;
        }
        let mut seconds = f64::INFINITY;
        // A work-group reads one block, or a stripe of every block.
        for (group_step, step) in [(group * READS, group), (group, items)] {
            let (group_step, step) = (Arg::U32(group_step as u32), Arg::U32(step as u32));
            kernel.set_args(&[Arg::Buffer(&from), Arg::Buffer(&to), group_step, step])?;
            seconds =
                seconds.min(self.sample(|| self.queue.launch(&kernel, &[items], Some(&[group])))?);
        }
        Ok(self.bytes as f64 / seconds / 1e9)
    }

    fn compute(&self, scalar: &str, width: usize) -> Result<f64> {
        let (vector, rounds) = (vector(scalar, width), MULTIPLY_ADDS / 64 / width);
        let fp16 = if scalar == "half" { "-DFP16" } else { "" };
        let options = format!("-DSCALAR={scalar} -DVECTOR={vector} -DROUNDS={rounds} {fp16}");
        let (mut kernel, group) =
            self.kernel(include_str!("../../kernels/compute.cl"), &options, "multiply_add")?;
        let to = self.context.buffer(self.bytes)?;
        // Near 2 as an fp32, and near 2 in each half as two fp16.
        self.queue.fill(&to, 0x4000_4000_u32)?;
        kernel.set_args(&[Arg::Buffer(&to), Arg::F32(0.5)])?;
        let launch = |items| self.queue.launch(&kernel, &[items], Some(&[group]));
        let mut items = group;
        self.time(1, &mut || launch(items))?;
        while items * 2 * width * size_of::<f32>() <= self.bytes
            && self.time(1, &mut || launch(items))? < LONG_LAUNCH
        {
            items *= 2;
        }
        Ok(items as f64 * (2 * MULTIPLY_ADDS) as f64 / self.sample(|| launch(items))? / 1e9)
    }

    /// From and to ordinary memory, which is what most programs have their data in.
    fn transfers(&self) -> Result<(f64, f64)> {
        self.progress.enter(Stage::Launch);
        let buffer = self.context.buffer(self.bytes)?;
        let mut host = vec![1_u8; self.bytes];
        let upload = self.sample(|| self.queue.write(&buffer, 0, &host))?;
        let download = self.sample(|| self.queue.read(&buffer, 0, &mut host))?;
        Ok((self.bytes as f64 / upload / 1e9, self.bytes as f64 / download / 1e9))
    }

    fn latency(&self) -> Result<f64> {
        let (mut kernel, group) = self.stream(1)?;
        let from = self.context.buffer_from(&vec![1.0_f32; group * READS])?;
        let to = self.context.buffer(group * size_of::<f32>())?;
        let step = Arg::U32(group as u32);
        kernel.set_args(&[Arg::Buffer(&from), Arg::Buffer(&to), Arg::U32(0), step])?;
        let queue = self.context.profiling_queue()?;
        let once = || {
            let event = queue.launch_with_event(&kernel, &[group], Some(&[group]))?;
            queue.finish()?;
            event.latency()
        };
        once()?;
        let (start, mut total, mut launches) = (Instant::now(), Duration::ZERO, 0_u32);
        while launches == 0 || start.elapsed() < SAMPLE * 2 {
            total += once()?;
            launches += 1;
        }
        Ok(total.as_secs_f64() * 1e6 / f64::from(launches))
    }
}
