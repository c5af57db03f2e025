//! AVX2 and AVX-512, which are looked for at run time.

use std::arch::x86_64::*;

use super::{Simd, intrinsics};

macro_rules! instruction_set {
    ($proof:ident, $name:literal, strip = $strip:literal, $($feature:tt),*) => {
        #[derive(Clone, Copy)]
        pub struct $proof(());

        impl $proof {
            pub fn detect() -> Option<Self> {
                ($(is_x86_feature_detected!($feature))&&*).then_some(Self(()))
            }
        }

        impl Simd for $proof {
            const NAME: &'static str = $name;
            const STRIP: usize = $strip;

            #[inline(always)]
            fn enter<R>(self, work: impl FnOnce() -> R) -> R {
                $(#[target_feature(enable = $feature)])*
                fn with_features<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
                // SAFETY: `self` exists, so the features were detected.
                unsafe { with_features(work) }
            }

            #[inline(always)]
            fn prefetch(self, address: *const f32) {
                // SAFETY: every x86-64 has the instruction, and it never faults.
                unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
            }
        }
    };
}

instruction_set!(Avx2, "AVX2", strip = 16, "avx2", "fma");
intrinsics! {
    Avx2: [__m256; 8],
    splat(x) = _mm256_set1_ps(x),
    add(a, b) = _mm256_add_ps(a, b),
    sub(a, b) = _mm256_sub_ps(a, b),
    mul(a, b) = _mm256_mul_ps(a, b),
    div(a, b) = _mm256_div_ps(a, b),
    min(a, b) = _mm256_min_ps(a, b),
    max(a, b) = _mm256_max_ps(a, b),
    mul_add(a, b, c) = _mm256_fmadd_ps(a, b, c),
    shift_into_exponent(a) = _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(a))),
}

instruction_set!(Avx512, "AVX-512", strip = 64, "avx512f", "avx512vl", "avx512dq");
intrinsics! {
    Avx512: [__m512; 16],
    splat(x) = _mm512_set1_ps(x),
    add(a, b) = _mm512_add_ps(a, b),
    sub(a, b) = _mm512_sub_ps(a, b),
    mul(a, b) = _mm512_mul_ps(a, b),
    div(a, b) = _mm512_div_ps(a, b),
    min(a, b) = _mm512_min_ps(a, b),
    max(a, b) = _mm512_max_ps(a, b),
    mul_add(a, b, c) = _mm512_fmadd_ps(a, b, c),
    shift_into_exponent(a) = _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(a))),
}
