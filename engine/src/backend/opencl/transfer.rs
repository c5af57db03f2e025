//! Moving a batch to the device and its answers back, without making the host wait.

use clforge_opencl::{Buffer, Pinned, Pod, Queue};
use clforge_tune::Reason;
use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};

use super::{Failure, Result, pitch};
use crate::backend::{Batch, Logits, Sample};
use crate::graph::{Graph, Shape, Size};

/// Four values and their checksum: see `gather.cl`.
pub const PACKET_WORDS: usize = 5;

/// The packets that `shape` takes for `count` samples.
pub fn packets(shape: Shape, canvas: Size, count: usize) -> usize {
    (shape.len(canvas) * count).div_ceil(4)
}

/// Page-locked memory that grows as needed.
struct Staging<T>(Option<(Pinned<T>, usize)>);

impl<T> Default for Staging<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Pod> Staging<T> {
    fn with_room(&mut self, queue: &Queue, len: usize) -> Result<&mut Pinned<T>> {
        let kept = match self.0.take().filter(|(_, room)| *room >= len) {
            Some(kept) => kept,
            None => (queue.pinned(len + len / 4)?, len + len / 4),
        };
        Ok(&mut self.0.insert(kept).0)
    }
}

/// The host's side of one input tensor.
#[derive(Default)]
pub struct Upload {
    floats: Staging<f32>,
    halves: Staging<u16>,
    words: Staging<u32>,
}

impl Upload {
    /// Starts to send `count` samples of `len` values each. `fill` writes one, padding included.
    fn start(
        &mut self,
        (queue, to, half): (&Queue, &Buffer, bool),
        [count, len]: [usize; 2],
        fill: impl Fn(usize, &mut [f32]),
    ) -> Result<()> {
        if len == 0 {
            Ok(())
        } else if half {
            let pinned = self.halves.with_room(queue, count * len)?;
            let mut floats = vec![0.0; len];
            for (index, bits) in pinned.values()?.chunks_mut(len).take(count).enumerate() {
                fill(index, &mut floats);
                bits.reinterpret_cast_mut::<f16>().convert_from_f32_slice(&floats);
            }
            Ok(pinned.upload(to, count * len)?)
        } else {
            let pinned = self.floats.with_room(queue, count * len)?;
            for (index, floats) in pinned.values()?.chunks_mut(len).take(count).enumerate() {
                fill(index, floats);
            }
            Ok(pinned.upload(to, count * len)?)
        }
    }

    /// For samples that all have bits.
    pub fn words(&mut self, (queue, to): (&Queue, &Buffer), batch: Batch) -> Result<()> {
        let (canvas, count) = (batch.canvas(), batch.0.len() * batch.canvas().points());
        let pinned = self.words.with_room(queue, count)?;
        for (to, sample) in pinned.values()?.chunks_mut(canvas.points()).zip(batch.0) {
            to.fill(0);
            let lines = sample.spatial.words().unwrap_or_default().chunks(sample.size.width);
            for (to, from) in to.chunks_mut(canvas.width).zip(lines) {
                to[..from.len()].copy_from_slice(from);
            }
        }
        Ok(pinned.upload(to, count)?)
    }

    pub fn spatial(&mut self, to: (&Queue, &Buffer, bool), batch: Batch) -> Result<()> {
        let channels = batch.0[0].spatial.values() / batch.0[0].size.points();
        let (row, canvas) = (pitch(channels), batch.canvas());
        self.start(to, [batch.0.len(), canvas.points() * row], |index, floats| {
            let Sample { size, spatial, .. } = &batch.0[index];
            let spatial = spatial.floats();
            floats.fill(0.0);
            let lines =
                floats.chunks_mut(canvas.width * row).zip(spatial.chunks(size.width * channels));
            for (to, from) in lines {
                for (to, from) in to.chunks_exact_mut(row).zip(from.chunks_exact(channels)) {
                    to[..channels].copy_from_slice(from);
                }
            }
        })
    }

    pub fn global(&mut self, to: (&Queue, &Buffer, bool), batch: Batch) -> Result<()> {
        let channels = batch.0[0].global.len();
        self.start(to, [batch.0.len(), pitch(channels)], |index, floats| {
            floats[..channels].copy_from_slice(&batch.0[index].global);
            floats[channels..].fill(0.0);
        })
    }
}

/// The host's side of one pass. A session has two, and fills one while the device works on the other.
#[derive(Default)]
pub struct Transfer {
    pub spatial: Upload,
    pub global: Upload,
    packets: Staging<u32>,
    serial: u32,
}

impl Transfer {
    pub fn download(
        &mut self,
        queue: &Queue,
        from: &Buffer,
        packets: usize,
        serial: u32,
    ) -> Result<()> {
        self.serial = serial;
        let words = packets * PACKET_WORDS;
        Ok(self.packets.with_room(queue, words)?.download(from, words)?)
    }

    /// Waits for the download, and gives each sample its outputs if all of them arrived unchanged.
    pub fn answers(&mut self, queue: &Queue, graph: &Graph, batch: Batch) -> Result<Vec<Logits>> {
        let (count, canvas) = (batch.0.len(), batch.canvas());
        let words = self.packets.with_room(queue, 0)?.values()?;
        let mut packed = words.as_chunks::<PACKET_WORDS>().0.iter().zip(0..);
        let mut answers = vec![Logits::new(); count];
        for &output in &graph.outputs {
            let shape = graph.shape(output);
            let mut values = Vec::with_capacity(shape.len(canvas) * count + 3);
            for (&[a, b, c, d, checksum], index) in
                packed.by_ref().take(packets(shape, canvas, count))
            {
                let mix = |checksum: u32, bits: u32| {
                    (checksum ^ bits).wrapping_mul(0x9e37_79b1).rotate_left(15)
                };
                if [a, b, c, d].into_iter().fold(self.serial.wrapping_add(index), mix) != checksum {
                    return Err(wrong("values were changed on their way from the device"));
                }
                values.extend([a, b, c, d].map(f32::from_bits));
            }
            for (index, answer) in answers.iter_mut().enumerate() {
                answer.push(batch.crop(index, &values, shape, canvas));
            }
        }
        Ok(answers)
    }
}

fn wrong(text: &str) -> Failure {
    Failure::new(Reason::WrongAnswer, text)
}
