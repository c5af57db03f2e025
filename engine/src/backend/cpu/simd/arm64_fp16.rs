//! The fp16 arithmetic of Armv8.2. Rust 1.93 has no stable intrinsics for it, so each instruction
//! is a line of assembly, whose registers the compiler still allocates.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::arm64::Neon;
use super::{Arithmetic, Halves, ROWS, RUN, Simd, read};

/// Eight halves.
type Packed = float32x4_t;

pub struct Fp16(());

impl Fp16 {
    pub fn detect() -> Option<&'static dyn Halves> {
        is_aarch64_feature_detected!("fp16").then_some(&Self(()))
    }
}

impl Halves for Fp16 {
    fn narrow(&self, from: &[f32], scale: f32, to: &mut [f32]) {
        // SAFETY: `self` exists, so the feature was detected.
        unsafe { narrow(from, scale, to) }
    }

    fn multiply(&self, depth: usize, left: &[f32], right: &[f32], scale: f32, sums: &mut [f32]) {
        let tiles: [_; ROWS] = [tile::<1>, tile::<2>, tile::<3>, tile::<4>, tile::<5>, tile::<6>];
        // SAFETY: `self` exists, so the feature was detected.
        unsafe { tiles[2 * left.len() / depth - 1](depth, left, right, scale, sums) }
    }
}

#[target_feature(enable = "fp16")]
fn narrow(from: &[f32], scale: f32, to: &mut [f32]) {
    let s = Neon::BASELINE;
    let (used, rest) = to.split_at_mut(from.len().div_ceil(8) * 4);
    for (to, from) in used.chunks_exact_mut(4).zip(from.chunks(8)) {
        let (low, high) = from.split_at(from.len().min(4));
        let packed: Packed;
        // SAFETY: the instructions touch only their registers.
        unsafe {
            asm!(
                "fcvtn {packed:v}.4h, {low:v}.4s",
                "fcvtn2 {packed:v}.8h, {high:v}.4s",
                packed = out(vreg) packed,
                low = in(vreg) vmulq_n_f32(s.load(low), scale),
                high = in(vreg) vmulq_n_f32(s.load(high), scale),
                options(pure, nomem, nostack),
            );
        }
        s.store(to, packed);
    }
    rest.fill(0.0);
}

/// `sum + right * left[LANE]`, where the first term of a run takes no `sum`.
#[inline]
#[target_feature(enable = "fp16")]
fn add_term<const LANE: usize>(
    is_first: bool,
    mut sum: Packed,
    right: Packed,
    left: Packed,
) -> Packed {
    // SAFETY: the instructions touch only their registers.
    unsafe {
        if is_first {
            asm!(
                "fmul {:v}.8h, {:v}.8h, {:v}.h[{}]",
                lateout(vreg) sum, in(vreg) right, in(vreg_low16) left, const LANE,
                options(pure, nomem, nostack),
            );
        } else {
            asm!(
                "fmla {:v}.8h, {:v}.8h, {:v}.h[{}]",
                inout(vreg) sum, in(vreg) right, in(vreg_low16) left, const LANE,
                options(pure, nomem, nostack),
            );
        }
    }
    sum
}

#[inline]
#[target_feature(enable = "fp16")]
fn widen(packed: Packed) -> [float32x4_t; 2] {
    let (low, high);
    // SAFETY: the instructions touch only their registers.
    unsafe {
        asm!(
            "fcvtl {low:v}.4s, {packed:v}.4h",
            "fcvtl2 {high:v}.4s, {packed:v}.8h",
            low = out(vreg) low,
            high = lateout(vreg) high,
            packed = in(vreg) packed,
            options(pure, nomem, nostack),
        );
    }
    [low, high]
}

/// The sums of a run are in registers, and those in fp32 in memory.
#[expect(clippy::needless_range_loop, reason = "indices keep the sums in registers")]
#[target_feature(enable = "fp16")]
fn tile<const HEIGHT: usize>(
    depth: usize,
    left: &[f32],
    right: &[f32],
    scale: f32,
    sums: &mut [f32],
) {
    const { assert!(Neon::STRIP == 16 && RUN == 16) };
    assert!(
        depth.is_multiple_of(RUN) && left.len() / HEIGHT >= depth / 2 && right.len() / 8 >= depth
    );
    let (s, sums) = (Neon::BASELINE, &mut sums[..HEIGHT * Neon::STRIP]);
    let (mut left, mut right, zero) = (left.as_ptr(), right.as_ptr(), s.splat(0.0));
    sums.fill(0.0);
    for _ in 0..depth / RUN {
        let (mut run, mut factors) = ([[zero; 2]; HEIGHT], [zero; HEIGHT]);
        macro_rules! eight_terms {
            ($opens:literal, $($lane:literal)*) => {
                for row in 0..HEIGHT {
                    // SAFETY: the loop takes `depth` halves of each row, as was checked.
                    factors[row] = unsafe { read(left.wrapping_add(row.wrapping_mul(depth / 2))) };
                }
                left = left.wrapping_add(4);
                $(for vector in 0..2 {
                    // SAFETY: the loop takes `2 * depth` vectors, as was checked.
                    let weights = unsafe { read(right) };
                    right = right.wrapping_add(4);
                    for row in 0..HEIGHT {
                        let (is_first, sum) = ($opens && $lane == 0, run[row][vector]);
                        run[row][vector] = add_term::<$lane>(is_first, sum, weights, factors[row]);
                    }
                })*
            };
        }
        eight_terms!(true, 0 1 2 3 4 5 6 7);
        eight_terms!(false, 0 1 2 3 4 5 6 7);
        for row in 0..HEIGHT {
            for vector in 0..2 {
                for (part, terms) in widen(run[row][vector]).into_iter().enumerate() {
                    let sum = &mut sums[row * Neon::STRIP + vector * 8 + part * 4..];
                    s.store(sum, s.add(s.load(sum), terms));
                }
            }
        }
    }
    for part in sums.chunks_exact_mut(4) {
        let sum = s.load(part);
        s.store(part, s.mul_add(sum, zero, vmulq_n_f32(sum, scale)));
    }
}
