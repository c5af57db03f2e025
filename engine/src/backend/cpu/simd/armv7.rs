//! NEON on 32-bit ARM. Stable Rust has no intrinsics for it and never vectorises floats there, so
//! the matrix product, which is most of the work, is assembly. The rest is the portable code.

use std::arch::asm;
use std::ffi::c_ulong;

use super::portable::InArrays;
use super::{ROWS, Simd, Tiles};

#[derive(Clone, Copy)]
pub struct Neon(());

impl Neon {
    pub fn detect() -> Option<Self> {
        const HWCAP_NEON: c_ulong = 1 << 12;
        const AT_HWCAP: c_ulong = 16;
        unsafe extern "C" {
            safe fn getauxval(key: c_ulong) -> c_ulong;
        }
        (getauxval(AT_HWCAP) & HWCAP_NEON != 0).then_some(Self(()))
    }
}

impl InArrays for Neon {}

impl Simd for Neon {
    const NAME: &'static str = "NEON";
    const STRIP: usize = 8;

    #[inline(never)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }

    fn multiply(self, tiles: &mut Tiles<'_>) {
        if tiles.columns != Self::STRIP {
            return tiles.multiply(self);
        }
        let Tiles { count, rows, depth, left, left_stride, right, out_stride, .. } = *tiles;
        for first in (0..).step_by(rows).take(count) {
            // A tile that has fewer rows computes its last one several times.
            let row = |index: usize| &left[(first + index.min(rows - 1)) * left_stride..][..depth];
            let sums = self.tile(std::array::from_fn(row), right);
            for (row, sums) in (first..first + rows).zip(sums) {
                tiles.out[row * out_stride..][..Self::STRIP].copy_from_slice(&sums);
            }
        }
    }
}

impl Neon {
    fn tile(self, rows: [&[f32]; ROWS], right: &[f32]) -> [[f32; Self::STRIP]; ROWS] {
        let depth = rows[0].len();
        assert!(depth > 0 && right.len() / Self::STRIP >= depth);
        let row = |index: usize| rows[index][..depth].as_ptr();
        let mut sums = [[0.0_f32; Self::STRIP]; ROWS];
        // SAFETY: NEON was detected. The loop reads `depth` floats of each row and `depth` rows of
        // `right`, whose lengths were checked, and the stores fill `sums` exactly. q4 to q7 belong
        // to the caller and are declared; the C ABI's clobbers cover the other vector registers.
        unsafe {
            asm!(
                ".fpu neon",
                ".irp sum, q4, q5, q6, q7, q8, q9, q10, q11, q12, q13, q14, q15",
                "vmov.i32 \\sum, #0",
                ".endr",
                "2:",
                "vld1.32 {{d4-d7}}, [r8]!",
                "vld1.32 {{d0[0]}}, [r0]!",
                "vld1.32 {{d1[0]}}, [r1]!",
                "vld1.32 {{d2[0]}}, [r2]!",
                "vld1.32 {{d0[1]}}, [r3]!",
                "vld1.32 {{d1[1]}}, [r4]!",
                "vld1.32 {{d2[1]}}, [r5]!",
                "pld [r8, #256]",
                "subs r12, r12, #1",
                "vmla.f32 q4, q2, d0[0]",
                "vmla.f32 q5, q3, d0[0]",
                "vmla.f32 q6, q2, d1[0]",
                "vmla.f32 q7, q3, d1[0]",
                "vmla.f32 q8, q2, d2[0]",
                "vmla.f32 q9, q3, d2[0]",
                "vmla.f32 q10, q2, d0[1]",
                "vmla.f32 q11, q3, d0[1]",
                "vmla.f32 q12, q2, d1[1]",
                "vmla.f32 q13, q3, d1[1]",
                "vmla.f32 q14, q2, d2[1]",
                "vmla.f32 q15, q3, d2[1]",
                "bne 2b",
                "vstmia r10!, {{d8-d23}}",
                "vstmia r10, {{d24-d31}}",
                inout("r0") row(0) => _,
                inout("r1") row(1) => _,
                inout("r2") row(2) => _,
                inout("r3") row(3) => _,
                inout("r4") row(4) => _,
                inout("r5") row(5) => _,
                inout("r8") right.as_ptr() => _,
                inout("r10") sums.as_mut_ptr() => _,
                inout("r12") depth => _,
                out("d8") _, out("d9") _, out("d10") _, out("d11") _,
                out("d12") _, out("d13") _, out("d14") _, out("d15") _,
                clobber_abi("C"),
                options(nostack),
            );
        }
        sums
    }
}
