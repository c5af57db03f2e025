//! Seeded networks in the real formats. They share no code with the readers, and use only
//! arithmetic that IEEE 754 fixes, so a recipe gives the same bytes on every machine.

pub mod katago;
pub mod lc0;

/// SplitMix64. A library's generator may change between its releases.
struct Random(u64);

impl Random {
    /// Uniform in `centre ± spread`.
    fn around(&mut self, centre: f32, spread: f32) -> f32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        centre + spread * (((z ^ z >> 31) >> 40) as f32 / 8_388_608.0 - 1.0)
    }
}
