//! A session's buffers on the device.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use clforge_opencl::{Buffer, Image, Pod};
use clforge_tune::Reason;
use half::f16;
use half::slice::{HalfBitsSliceExt, HalfFloatSliceExt};

use super::weights::Fixed;
use super::{Class, Failure, Gpu, Result};
use crate::backend::cpu::Threads;

/// The buffers whose values are worked out together.
const AT_ONCE: usize = 16;

enum Values {
    Floats(Vec<f32>),
    Halves(Vec<u16>),
}

/// What a buffer of tensors is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// One of the graph's slots.
    Slot(usize),
    /// Winograd's transformed input.
    Matrices,
    /// Winograd's GEMMs.
    Gemms,
    /// The spatial input, as bits.
    Words,
}

/// A buffer, and an image over it once a kernel has wanted one.
#[derive(Debug)]
pub struct Held {
    pub buffer: Buffer,
    image: OnceCell<Image>,
    /// The values that a room holds before its row of zeros, which nothing writes.
    pub capacity: usize,
}

#[derive(Debug)]
pub struct Storage {
    gpu: Rc<Gpu>,
    half: bool,
    /// The longest row of any tensor.
    longest_row: usize,
    rooms: HashMap<Place, Held>,
    fixed: HashMap<Fixed, Held>,
}

impl Storage {
    pub fn new(gpu: Rc<Gpu>, half: bool, longest_row: usize) -> Self {
        Self { gpu, half, longest_row, rooms: HashMap::new(), fixed: HashMap::new() }
    }

    pub fn value_bytes(&self) -> usize {
        if self.half { 2 } else { 4 }
    }

    /// The most values that a tensor can have on this device.
    pub fn largest_room(&self) -> usize {
        (self.gpu.device.largest_buffer() / self.value_bytes()).saturating_sub(self.longest_row)
    }

    /// Makes `place` hold at least `values`. What it held is lost if it has to grow.
    pub fn reserve(&mut self, place: Place, values: usize) -> Result<()> {
        let old = self.rooms.get(&place).map(|room| room.capacity);
        if old.is_some_and(|capacity| capacity >= values) {
            return Ok(());
        }
        self.rooms.remove(&place);
        let ample = old.map_or(0, |capacity| capacity + capacity / 2).min(self.largest_room());
        let capacity = values.max(ample / 8 * 8);
        let bytes = self.value_bytes();
        let buffer =
            self.gpu.context().buffer(self.fitting((capacity + self.longest_row) * bytes)?)?;
        self.gpu.queue.write(&buffer, capacity * bytes, &vec![0_u8; self.longest_row * bytes])?;
        self.rooms.insert(place, Held { buffer, image: OnceCell::new(), capacity });
        Ok(())
    }

    /// A place that has been reserved.
    pub fn room(&self, place: Place) -> &Held {
        &self.rooms[&place]
    }

    /// Zeroes every tensor, so that a kernel that writes nothing cannot pass on an earlier answer.
    pub fn scrub(&self) -> Result<()> {
        for Held { buffer, .. } in self.rooms.values() {
            self.gpu.queue.write(buffer, 0, &vec![0_u8; buffer.size()])?;
        }
        Ok(())
    }

    /// One that has been filled.
    pub fn fixed(&self, what: Fixed) -> &Held {
        &self.fixed[&what]
    }

    pub fn image<'a>(&self, held: &'a Held) -> Result<&'a Image> {
        if let Some(image) = held.image.get() {
            return Ok(image);
        }
        let image = held.buffer.image(self.half)?;
        Ok(held.image.get_or_init(|| image))
    }

    /// Makes the buffers that are not there yet. A large network's take long, so several threads
    /// work out their `values`.
    pub fn fill(
        &mut self,
        wanted: impl Iterator<Item = Fixed>,
        values: impl Fn(Fixed) -> Vec<f32> + Sync,
    ) -> Result<()> {
        let mut missing = Vec::from_iter(wanted.filter(|it| !self.fixed.contains_key(it)));
        let threads = if missing.len() > 8 * AT_ONCE && self.gpu.device.class() == Class::Desktop {
            AT_ONCE
        } else {
            1
        };
        let threads =
            Threads::start(threads).map_err(|it| Failure::new(Reason::Unsupported, it.0))?;
        let half = self.half;
        for some in missing.chunks_mut(threads.count()) {
            let made = threads.each(some, |what| match (values(*what), half, what) {
                (floats, true, Fixed::Weights { .. }) => {
                    let mut bits = vec![0_u16; floats.len()];
                    bits.reinterpret_cast_mut::<f16>().convert_from_f32_slice(&floats);
                    Values::Halves(bits)
                }
                (floats, ..) => Values::Floats(floats),
            });
            for (&what, values) in some.iter().zip(made) {
                let buffer = match values {
                    Values::Floats(floats) => self.upload(&floats),
                    Values::Halves(bits) => self.upload(&bits),
                }?;
                self.fixed.insert(what, Held { buffer, image: OnceCell::new(), capacity: 0 });
                self.gpu.pulse.beat();
            }
        }
        Ok(())
    }

    fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        self.fitting(size_of_val(values))?;
        Ok(self.gpu.context().buffer_from(values)?)
    }

    fn fitting(&self, bytes: usize) -> Result<usize> {
        let most = self.gpu.device.largest_buffer();
        if bytes > most {
            let text = format!("a buffer needs {bytes} bytes, and the device allows {most}");
            return Err(Failure::new(Reason::Unsupported, text));
        }
        Ok(bytes)
    }
}
