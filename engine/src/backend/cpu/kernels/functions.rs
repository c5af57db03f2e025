//! The exponential and the activations, on vectors.

use std::f32::consts::LOG2_E;

use crate::backend::cpu::simd::Simd;
use crate::graph::Activation;

/// Beyond this an exponent is taken as constant. The power's square is still finite, and its
/// products do not become denormal, which is slow.
const LARGEST_EXPONENT: f32 = 58.0;

/// `2^x` within 2e-7, relatively, for `x` up to [`LARGEST_EXPONENT`].
#[inline(always)]
fn exp2<S: Simd>(s: S, x: S::Vector) -> S::Vector {
    // Adding 1.5 * 2^23 rounds to an integer and leaves it in the low bits; 127 is the bias.
    const ROUNDER: f32 = 12_582_912.0 + 127.0;
    // The polynomial with the least relative error from -1/2 to 1/2.
    #[expect(clippy::approx_constant, reason = "the fit gives nearly ln 2, and not quite")]
    const TERMS: [f32; 6] =
        [0.001_326_472, 0.009_671_513, 0.055_507_34, 0.240_222_4, 0.693_147, 1.0];
    let x = s.max(s.splat(-LARGEST_EXPONENT), x);
    let rounded = s.add(x, s.splat(ROUNDER));
    let rest = s.sub(x, s.sub(rounded, s.splat(ROUNDER)));
    let mut series = s.splat(TERMS[0]);
    for term in &TERMS[1..] {
        series = s.mul_add(series, rest, s.splat(*term));
    }
    s.mul(series, s.shift_into_exponent(rounded))
}

/// `e^(sign * x)`
#[inline(always)]
fn exp<S: Simd>(s: S, sign: f32, x: S::Vector) -> S::Vector {
    exp2(s, s.min(s.splat(LARGEST_EXPONENT), s.mul(x, s.splat(sign * LOG2_E))))
}

/// `factor / (1 + e^-x)`
#[inline(always)]
pub fn times_sigmoid<S: Simd>(s: S, factor: S::Vector, x: S::Vector) -> S::Vector {
    s.div(factor, s.add(s.splat(1.0), exp(s, -1.0, x)))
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

/// An activation as a floor, which costs nothing in the loop that makes the values, and what is
/// then left for [`activate`].
#[inline(always)]
pub fn split(activation: Activation) -> (f32, Activation) {
    match activation {
        Activation::Relu => (0.0, Activation::Identity),
        other => (f32::NEG_INFINITY, other),
    }
}

pub fn activate<S: Simd>(s: S, activation: Activation, floats: &mut [f32]) {
    vectorised!(s, {
        let (one, two) = (s.splat(1.0), s.splat(2.0));
        match activation {
            Activation::Identity => {}
            Activation::Relu => map!(s, floats, |x| s.max(s.splat(0.0), x)),
            Activation::Silu => map!(s, floats, |x| times_sigmoid(s, x, x)),
            Activation::Tanh => map!(s, floats, |x| s.sub(times_sigmoid(s, two, s.add(x, x)), one)),
            Activation::SquaredRelu => map!(s, floats, |x| s.mul(s.max(s.splat(0.0), x), x)),
            Activation::Selu => map!(s, floats, |x| {
                let below = s.sub(one, exp(s, 1.0, s.min(s.splat(0.0), x)));
                let above = s.mul(s.splat(Activation::SELU_SCALE), s.max(s.splat(0.0), x));
                s.mul_add(s.splat(Activation::SELU_FLOOR), below, above)
            }),
            // With n = e^x (e^x + 2), tanh(ln(1 + e^x)) is n / (n + 2).
            Activation::Mish => map!(s, floats, |x| {
                let power = exp(s, 1.0, x);
                let n = s.mul(power, s.add(power, two));
                s.mul(x, s.div(n, s.add(n, two)))
            }),
        }
    });
}

/// Turns rows of scores, in base 2, into the numerators of their softmax, and gives the
/// denominators. The rows go side by side, so that none waits for its own last result.
#[inline(always)]
pub fn exponentiate<S: Simd, const N: usize>(s: S, scores: &mut [f32]) -> [f32; N] {
    let len = scores.len() / N;
    let mut rows = scores.chunks_exact_mut(len);
    let rows: [_; N] = std::array::from_fn(|_| &mut rows.next().unwrap_or_default()[..len]);
    let (mut largest, mut totals) = ([s.splat(f32::MIN); N], [s.splat(0.0); N]);
    for vector in 0..len / S::LANES {
        for (largest, row) in largest.iter_mut().zip(&rows) {
            *largest = s.max(*largest, s.load(&row[vector * S::LANES..][..S::LANES]));
        }
    }
    for largest in &mut largest {
        *largest = s.splat(s.reduce(*largest, |a, b| if a > b { a } else { b }));
    }
    for vector in 0..len / S::LANES {
        for index in 0..N {
            let part = &mut rows[index][vector * S::LANES..][..S::LANES];
            let power = exp2(s, s.sub(s.load(part), largest[index]));
            totals[index] = s.add(totals[index], power);
            s.store(part, power);
        }
    }
    let mut sums = [0.0; N];
    for (sum, total) in sums.iter_mut().zip(totals) {
        *sum = s.reduce(total, |a, b| a + b);
    }
    sums
}
