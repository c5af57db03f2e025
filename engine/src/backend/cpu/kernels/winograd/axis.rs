//! The transforms along one axis, for tiles of `SIDE` outputs and `SPAN = SIDE + 2` places.
//!
//! A place is a point of interpolation: 0, ±a and ±b, then c if `SIDE` is 5, and infinity. Only the
//! last output needs infinity.

use crate::backend::cpu::simd::Simd;

/// `[a, b, c]`. Those for 4 outputs magnify rounding errors less than half as much as ±1 and ±2
/// would, which fp16 needs.
const fn points(span: usize) -> [f32; 3] {
    if span == 7 { [1.0, 2.0, 0.5] } else { [0.625, 1.5, f32::NAN] }
}

/// What each tap of a filter adds to each place.
pub fn filter<const SPAN: usize>() -> [[f32; 3]; SPAN] {
    let [a, b, c] = points(SPAN);
    let points = &[0.0, a, -a, b, -b, c][..SPAN - 1];
    std::array::from_fn(|place| match points.get(place) {
        Some(&point) => {
            let others = points.iter().filter(|&&other| other != point);
            let divisor: f32 = others.map(|other| point - other).product();
            [1.0 / divisor, point / divisor, point * point / divisor]
        }
        None => [0.0, 0.0, 1.0],
    })
}

/// From inputs to places. Each is the product of `x - point` over the other points, with the inputs
/// in place of the powers of `x`.
#[inline(always)]
pub fn forward<S: Simd, const SPAN: usize>(s: S, inputs: [S::Vector; SPAN]) -> [S::Vector; SPAN] {
    let [a, b, c] = points(SPAN);
    let (minus_aa, minus_bb) = (s.splat(-a * a), s.splat(-b * b));
    let (product, minus_sum) = (s.splat(a * a * b * b), s.splat(-a * a - b * b));
    let (mut d, mut places) = (inputs, inputs);
    if SPAN == 7 {
        places[5] = s.mul_add(product, d[1], s.mul_add(minus_sum, d[3], d[5]));
        for index in 0..SPAN - 1 {
            d[index] = s.mul_add(s.splat(-c), inputs[index], inputs[index + 1]);
        }
    }
    let (even_a, odd_a) = (s.mul_add(minus_bb, d[2], d[4]), s.mul_add(minus_bb, d[1], d[3]));
    let (even_b, odd_b) = (s.mul_add(minus_aa, d[2], d[4]), s.mul_add(minus_aa, d[1], d[3]));
    places[0] = s.mul_add(product, d[0], s.mul_add(minus_sum, d[2], d[4]));
    places[1] = s.mul_add(s.splat(a), odd_a, even_a);
    places[2] = s.mul_add(s.splat(-a), odd_a, even_a);
    places[3] = s.mul_add(s.splat(b), odd_b, even_b);
    places[4] = s.mul_add(s.splat(-b), odd_b, even_b);
    places[SPAN - 1] = s.mul_add(product, d[1], s.mul_add(minus_sum, d[3], d[5]));
    places
}

/// From places to outputs. Output `n` weighs each place by its point to the power of `n`.
#[inline(always)]
pub fn backward<S: Simd, const SIDE: usize, const SPAN: usize>(
    s: S,
    m: [S::Vector; SPAN],
) -> [S::Vector; SIDE] {
    let ([a, b, c], mut powers) = (points(SPAN), [1.0; 3]);
    let of_a = [s.add(m[1], m[2]), s.sub(m[1], m[2])];
    let of_b = [s.add(m[3], m[4]), s.sub(m[3], m[4])];
    let mut outputs = [m[0]; SIDE];
    for n in 0..SIDE {
        let mut sum =
            s.mul_add(s.splat(powers[1]), of_b[n % 2], s.mul(s.splat(powers[0]), of_a[n % 2]));
        if SPAN == 7 {
            sum = s.mul_add(s.splat(powers[2]), m[5], sum);
        }
        (outputs[n], powers) = (sum, [powers[0] * a, powers[1] * b, powers[2] * c]);
    }
    outputs[0] = s.add(outputs[0], m[0]);
    outputs[SIDE - 1] = s.add(outputs[SIDE - 1], m[SPAN - 1]);
    outputs
}
