//! NEON on 64-bit ARM.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::arm64_fp16::Fp16;
use super::{Halves, Simd, intrinsics};

#[derive(Clone, Copy)]
pub struct Neon(());

impl Neon {
    /// For code that needs more than NEON anyway.
    pub(super) const BASELINE: Self = Self(());

    pub fn detect() -> Option<Self> {
        is_aarch64_feature_detected!("neon").then_some(Self(()))
    }
}

impl Simd for Neon {
    const NAME: &'static str = "NEON";
    const STRIP: usize = 16;

    #[inline(never)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    fn halves(self) -> Option<&'static dyn Halves> {
        Fp16::detect()
    }

    #[inline(always)]
    fn prefetch(self, address: *const f32) {
        // SAFETY: a hint never faults, and changes nothing that a program can see.
        unsafe {
            asm!("prfm pldl2keep, [{}]", in(reg) address.addr(), options(nomem, nostack, preserves_flags));
        }
    }
}

intrinsics! {
    Neon: [float32x4_t; 4],
    splat(x) = vdupq_n_f32(x),
    add(a, b) = vaddq_f32(a, b),
    sub(a, b) = vsubq_f32(a, b),
    mul(a, b) = vmulq_f32(a, b),
    div(a, b) = vdivq_f32(a, b),
    min(a, b) = vminq_f32(a, b),
    max(a, b) = vmaxq_f32(a, b),
    mul_add(a, b, c) = vfmaq_f32(c, a, b),
    shift_into_exponent(a) = vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(a))),
}
