//! The few vector operations that the kernels are written in, once for each instruction set.
//!
//! A value of a [`Simd`] type proves that the processor has its instructions, so its methods are
//! safe. They compile to single instructions only inside [`Simd::enter`]: every function between
//! the two is `#[inline(always)]`.

#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod arm64;
#[cfg(target_arch = "aarch64")]
mod arm64_fp16;
#[cfg(all(target_arch = "arm", any(target_os = "android", target_os = "linux")))]
mod armv7;
mod buffer;
mod halves;
mod lines;
mod portable;
mod tile;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use buffer::Buffer;
#[cfg(test)]
pub use halves::Emulated;
pub use halves::{Halves, RUN};
pub use lines::{combine, update};
pub use tile::{ROWS, Tiles};

/// The most lanes in a vector, and the floats in a cache line.
pub const LINE: usize = 16;

/// Something that can be made for any instruction set.
pub trait Visitor {
    type Output;

    fn visit<S: Simd>(&self, simd: S) -> Self::Output;
}

/// Visits each instruction set that this processor has, from the slowest to the fastest.
pub fn available<V: Visitor>(visitor: &V) -> Vec<V::Output> {
    let found = [
        Some(visitor.visit(portable::Portable)),
        #[cfg(target_arch = "x86_64")]
        x86::Avx2::detect().map(|simd| visitor.visit(simd)),
        #[cfg(target_arch = "x86_64")]
        x86::Avx512::detect().map(|simd| visitor.visit(simd)),
        #[cfg(target_arch = "aarch64")]
        arm64::Neon::detect().map(|simd| visitor.visit(simd)),
        #[cfg(all(target_arch = "arm", any(target_os = "android", target_os = "linux")))]
        armv7::Neon::detect().map(|simd| visitor.visit(simd)),
    ];
    found.into_iter().flatten().collect()
}

/// An instruction set, as far as a kernel can tell.
pub trait Simd: Arithmetic + Send + Sync + 'static {
    const NAME: &'static str;
    /// The columns of a tile: as many vectors as leave its sums in registers, 4 at most.
    const STRIP: usize;

    /// Runs `work`, compiled with these instructions.
    fn enter<R>(self, work: impl FnOnce() -> R) -> R;

    /// Asks for the cache line at `address`, which need not be valid.
    #[inline(always)]
    fn prefetch(self, _address: *const f32) {}

    /// Arithmetic in fp16, if this processor has it.
    fn halves(self) -> Option<&'static dyn Halves> {
        None
    }

    /// Computes part of a matrix product.
    #[inline(always)]
    fn multiply(self, tiles: &mut Tiles<'_>) {
        tiles.multiply(self);
    }
}

pub trait Arithmetic: Copy {
    const LANES: usize;
    /// `LANES` floats and nothing else: any bits are a valid value.
    type Vector: Copy;

    fn splat(self, x: f32) -> Self::Vector;
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    fn div(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// A NaN in `b` stays one.
    fn min(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// A NaN in `b` stays one.
    fn max(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + c`
    fn mul_add(self, a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// Shifts each lane's bits left by 23, which moves the lowest into the exponent.
    fn shift_into_exponent(self, a: Self::Vector) -> Self::Vector;

    /// The first floats of `from`, and zeros if it has too few.
    #[inline(always)]
    fn load(self, from: &[f32]) -> Self::Vector {
        const { assert!(size_of::<Self::Vector>() == 4 * Self::LANES && Self::LANES <= LINE) };
        if from.len() >= Self::LANES {
            // SAFETY: the length was checked.
            unsafe { read(from.as_ptr()) }
        } else {
            // SAFETY: no vector is longer than a line.
            unsafe { read(padded(from).as_ptr()) }
        }
    }

    /// Writes as many lanes as `to` has room for.
    #[inline(always)]
    fn store(self, to: &mut [f32], vector: Self::Vector) {
        if to.len() >= Self::LANES {
            // SAFETY: the length was checked.
            unsafe { write(to.as_mut_ptr(), vector) }
        } else {
            truncated(to, &self.lanes(vector));
        }
    }

    /// The lanes, then zeros.
    #[inline(always)]
    fn lanes(self, vector: Self::Vector) -> [f32; LINE] {
        let mut lanes = [0.0; LINE];
        // SAFETY: no vector is longer than a line.
        unsafe { write(lanes.as_mut_ptr(), vector) };
        lanes
    }

    /// Combines the lanes in pairs until one is left.
    #[inline(always)]
    fn reduce(self, vector: Self::Vector, combine: impl Fn(f32, f32) -> f32) -> f32 {
        let mut lanes = self.lanes(vector);
        for half in [8, 4, 2, 1] {
            if half < Self::LANES {
                (0..half).for_each(|lane| lanes[lane] = combine(lanes[lane], lanes[lane + half]));
            }
        }
        lanes[0]
    }
}

/// Unlike `read_unaligned`, a field of this costs no check in a build with debug assertions.
#[repr(C, packed)]
struct Unaligned<T>(T);

/// # Safety
/// `T` must be a float or a vector, and `from` must point at as many floats.
#[inline(always)]
unsafe fn read<T: Copy>(from: *const f32) -> T {
    // SAFETY: the caller vouches for the length, and any floats make a `T`.
    unsafe { (*from.cast::<Unaligned<T>>()).0 }
}

/// # Safety
/// As for [`read`], and nothing else may borrow the floats.
#[inline(always)]
unsafe fn write<T: Copy>(to: *mut f32, value: T) {
    // SAFETY: the caller vouches for the length.
    unsafe { (*to.cast::<Unaligned<T>>()).0 = value }
}

#[cold]
#[inline(never)]
fn padded(floats: &[f32]) -> [f32; LINE] {
    let mut line = [0.0; LINE];
    line[..floats.len()].copy_from_slice(floats);
    line
}

#[cold]
#[inline(never)]
fn truncated(to: &mut [f32], line: &[f32; LINE]) {
    to.copy_from_slice(&line[..to.len()]);
}

/// Implements [`Arithmetic`] for a proof of an instruction set, with an expression for each method.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($proof:ty: [$vector:ty; $lanes:literal], splat($x:ident) = $splat:expr,
     $($method:ident($($argument:ident),*) = $body:expr,)*) => {
        impl super::Arithmetic for $proof {
            const LANES: usize = $lanes;
            type Vector = $vector;

            #[inline(always)]
            fn splat(self, $x: f32) -> $vector {
                // SAFETY: `self` exists, so the processor has the instruction.
                unsafe { $splat }
            }
            $(
                #[inline(always)]
                fn $method(self, $($argument: $vector),*) -> $vector {
                    // SAFETY: `self` exists, so the processor has the instruction.
                    unsafe { $body }
                }
            )*
        }
    };
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use intrinsics;
