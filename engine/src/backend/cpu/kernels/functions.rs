//! The exponential and the activations, on vectors.

use crate::backend::cpu::simd::Simd;
use crate::graph::Activation;

/// Beyond this an exponential is taken as constant. Its square is still finite, and its products
/// do not become denormal, which is slow.
const LARGEST_EXPONENT: f32 = 40.0;

/// Within 3e-7 of `e^x`, relatively.
#[inline(always)]
pub fn exp<S: Simd>(s: S, x: S::Vector) -> S::Vector {
    // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits; 127 is the bias.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    // ln 2, as a part whose multiples are exact and the rest.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = s.max(s.splat(-LARGEST_EXPONENT), s.min(s.splat(LARGEST_EXPONENT), x));
    let rounded = s.mul_add(x, s.splat(std::f32::consts::LOG2_E), s.splat(ROUNDER));
    let twos = s.sub(rounded, s.splat(ROUNDER));
    let rest = s.mul_add(twos, s.splat(-LN_2[1]), s.mul_add(twos, s.splat(-LN_2[0]), x));
    let mut series = s.splat(1.0 / 720.0);
    for factorial in [120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        series = s.mul_add(series, rest, s.splat(1.0 / factorial));
    }
    s.mul(series, s.shift_into_exponent(rounded))
}

/// `factor / (1 + e^-x)`
#[inline(always)]
pub fn times_sigmoid<S: Simd>(s: S, factor: S::Vector, x: S::Vector) -> S::Vector {
    s.div(factor, s.add(s.splat(1.0), exp(s, s.sub(s.splat(0.0), x))))
}

/// Replaces each vector `$x` of `$floats` with `$body`.
macro_rules! map {
    ($s:expr, $floats:expr, |$x:ident| $body:expr) => {
        for part in $floats.chunks_mut(S::LANES) {
            let $x = $s.load(part);
            $s.store(part, $body);
        }
    };
}

pub fn activate<S: Simd>(s: S, activation: Activation, floats: &mut [f32]) {
    vectorised!(s, {
        let (one, two) = (s.splat(1.0), s.splat(2.0));
        match activation {
            Activation::Identity => {}
            Activation::Relu => map!(s, floats, |x| s.max(s.splat(0.0), x)),
            Activation::Silu => map!(s, floats, |x| times_sigmoid(s, x, x)),
            Activation::Tanh => map!(s, floats, |x| s.sub(times_sigmoid(s, two, s.add(x, x)), one)),
            // With n = e^x (e^x + 2), tanh(ln(1 + e^x)) is n / (n + 2).
            Activation::Mish => map!(s, floats, |x| {
                let power = exp(s, x);
                let n = s.mul(power, s.add(power, two));
                s.mul(x, s.div(n, s.add(n, two)))
            }),
        }
    });
}

/// Turns whole vectors of scores into the numerators of their softmax, and gives the denominator.
#[inline(always)]
pub fn exponentiate<S: Simd>(s: S, scores: &mut [f32]) -> f32 {
    let mut largest = s.splat(f32::MIN);
    for part in scores.chunks_exact(S::LANES) {
        largest = s.max(largest, s.load(part));
    }
    let largest = s.splat(s.reduce(largest, |a, b| if a > b { a } else { b }));
    let mut total = s.splat(0.0);
    for part in scores.chunks_exact_mut(S::LANES) {
        let power = exp(s, s.sub(s.load(part), largest));
        total = s.add(total, power);
        s.store(part, power);
    }
    s.reduce(total, |a, b| a + b)
}
