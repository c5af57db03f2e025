//! Vectors as arrays of four floats, for any processor. The compiler makes of them what it can.

use std::array;

use super::{Arithmetic, Simd};

#[derive(Clone, Copy)]
pub struct Portable;

impl Simd for Portable {
    const NAME: &'static str = "portable";
    const STRIP: usize = 8;

    #[inline(never)]
    fn enter<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
}

/// An instruction set that has no arithmetic of its own.
pub trait InArrays: Copy {}

impl InArrays for Portable {}

macro_rules! lane_by_lane {
    ($($method:ident($($argument:ident),*) = $body:expr,)*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: [f32; 4]),*) -> [f32; 4] {
            array::from_fn(|lane| {
                $(let $argument = $argument[lane];)*
                $body
            })
        }
    )*};
}

impl<T: InArrays> Arithmetic for T {
    const LANES: usize = 4;
    type Vector = [f32; 4];

    #[inline(always)]
    fn splat(self, x: f32) -> [f32; 4] {
        [x; 4]
    }

    lane_by_lane! {
        add(a, b) = a + b,
        sub(a, b) = a - b,
        mul(a, b) = a * b,
        div(a, b) = a / b,
        min(a, b) = if a < b { a } else { b },
        max(a, b) = if a > b { a } else { b },
        mul_add(a, b, c) = a * b + c,
        shift_into_exponent(a) = f32::from_bits(a.to_bits() << 23),
    }
}
