//! Memory that vectors are read from quickly.

use super::LINE;

/// The floats in a huge page.
const HUGE_PAGE: usize = (2 << 20) / size_of::<f32>();
/// From this many floats on, the misses of address translation outweigh the waste of a huge page.
const LARGE: usize = HUGE_PAGE / 3;

/// Floats that start at a cache line, or at a huge page if they are many. It only ever grows.
#[derive(Default)]
pub struct Buffer {
    floats: Vec<f32>,
    start: usize,
}

impl Buffer {
    /// Its first `len` floats. They hold what they held, unless it had to grow.
    pub fn first(&mut self, len: usize) -> &mut [f32] {
        if self.floats().len() < len {
            *self = Self::default();
            let unit = if len >= LARGE { HUGE_PAGE } else { LINE };
            let len = len.next_multiple_of(unit);
            self.floats = vec![0.0; len + unit];
            self.start = self.floats.as_ptr().addr().wrapping_neg() / size_of::<f32>() % unit;
            self.floats.truncate(self.start + len);
            #[cfg(target_os = "linux")]
            if unit == HUGE_PAGE {
                let pages = &mut self.floats[self.start..];
                // SAFETY: the pages are ours, and advice changes no byte, whether it is taken or not.
                unsafe {
                    libc::madvise(
                        pages.as_mut_ptr().cast(),
                        size_of_val(pages),
                        libc::MADV_HUGEPAGE,
                    )
                };
            }
        }
        &mut self.floats[self.start..][..len]
    }

    /// All of it, which is at least what was ever asked for.
    pub fn floats(&self) -> &[f32] {
        &self.floats[self.start..]
    }
}
