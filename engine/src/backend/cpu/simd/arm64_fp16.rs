//! The fp16 arithmetic of Armv8.2, in assembly, since Rust 1.93 has no stable intrinsics for it.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::arm64::Neon;
use super::{Arithmetic, Halves, ROWS, RUN, Simd};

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
        let packed: float32x4_t;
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

/// Row `r` has eight terms in `v{r}` and the sums of a run in `v1{r}` and `v2{r}`. Those in fp32
/// stay in memory.
#[target_feature(enable = "fp16")]
fn tile<const HEIGHT: usize>(
    depth: usize,
    left: &[f32],
    right: &[f32],
    scale: f32,
    sums: &mut [f32],
) {
    const { assert!(Neon::STRIP == 16 && RUN == 16 && HEIGHT <= 6) };
    assert!(depth > 0 && depth.is_multiple_of(RUN));
    assert!(left.len() / HEIGHT >= depth / 2 && right.len() / 8 >= depth);
    let (s, sums) = (Neon::BASELINE, &mut sums[..HEIGHT * Neon::STRIP]);
    sums.fill(0.0);
    macro_rules! add_runs {
        ($($row:literal)*) => {
            asm!(
                "2:",
                $(concat!(".if {height} > ", $row),
                    concat!("movi v1", $row, ".2d, #0"),
                    concat!("movi v2", $row, ".2d, #0"),
                ".endif",)*
                ".rept 2",
                    "mov x9, x0",
                    "add x0, x0, #16",
                    $(concat!(".if {height} > ", $row),
                        concat!("ld1 {{v", $row, ".8h}}, [x9], x1"),
                    ".endif",)*
                    ".irp lane, 0, 1, 2, 3, 4, 5, 6, 7",
                        "ldp q6, q7, [x2], #32",
                        $(concat!(".if {height} > ", $row),
                            concat!("fmla v1", $row, ".8h, v6.8h, v", $row, ".h[\\lane]"),
                            concat!("fmla v2", $row, ".8h, v7.8h, v", $row, ".h[\\lane]"),
                        ".endif",)*
                    ".endr",
                ".endr",
                "mov x9, x3",
                $(concat!(".if {height} > ", $row),
                    "ld1 {{v16.4s, v17.4s, v18.4s, v19.4s}}, [x9]",
                    concat!("fcvtl v28.4s, v1", $row, ".4h"),
                    concat!("fcvtl2 v29.4s, v1", $row, ".8h"),
                    concat!("fcvtl v30.4s, v2", $row, ".4h"),
                    concat!("fcvtl2 v31.4s, v2", $row, ".8h"),
                    "fadd v16.4s, v16.4s, v28.4s",
                    "fadd v17.4s, v17.4s, v29.4s",
                    "fadd v18.4s, v18.4s, v30.4s",
                    "fadd v19.4s, v19.4s, v31.4s",
                    "st1 {{v16.4s, v17.4s, v18.4s, v19.4s}}, [x9], #64",
                ".endif",)*
                "subs x4, x4, #1",
                "b.ne 2b",
                height = const HEIGHT,
                inout("x0") left.as_ptr() => _,
                in("x1") 2 * depth,
                inout("x2") right.as_ptr() => _,
                in("x3") sums.as_mut_ptr(),
                inout("x4") depth / RUN => _,
                out("v10") _, out("v11") _, out("v12") _, out("v13") _, out("v14") _, out("v15") _,
                clobber_abi("C"),
                options(nostack),
            )
        };
    }
    // SAFETY: it reads `depth` halves of each row and `depth` rows of `right`, whose lengths were
    // checked, and writes `sums` exactly. The C ABI's clobbers cover the registers not declared.
    unsafe { add_runs!(0 1 2 3 4 5) };
    for part in sums.chunks_exact_mut(4) {
        let sum = s.load(part);
        s.store(part, s.mul_add(sum, s.splat(0.0), vmulq_n_f32(sum, scale)));
    }
}
