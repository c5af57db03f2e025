//! The transforms along one axis, for tiles of `SIDE` outputs and `SPAN = SIDE + 2` places.
//!
//! A place is a point of interpolation: 0, ±1 and ±2, then 1/2 if `SIDE` is 5, and infinity. Only
//! the last output needs infinity.

use crate::backend::cpu::simd::Simd;

const POINTS: [f32; 6] = [0.0, 1.0, -1.0, 2.0, -2.0, 0.5];

/// What each tap of a filter adds to each place.
pub fn filter<const SPAN: usize>() -> [[f32; 3]; SPAN] {
    let points = &POINTS[..SPAN - 1];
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
    let (four, minus_four, minus_five) = (s.splat(4.0), s.splat(-4.0), s.splat(-5.0));
    let (mut d, mut places) = (inputs, inputs);
    if SPAN == 7 {
        places[5] = s.mul_add(four, d[1], s.mul_add(minus_five, d[3], d[5]));
        for index in 0..SPAN - 1 {
            d[index] = s.mul_add(s.splat(-0.5), inputs[index], inputs[index + 1]);
        }
    }
    let (even_1, odd_1) = (s.mul_add(minus_four, d[2], d[4]), s.mul_add(minus_four, d[1], d[3]));
    let (even_2, odd_2) = (s.sub(d[4], d[2]), s.sub(d[3], d[1]));
    places[0] = s.mul_add(four, d[0], s.mul_add(minus_five, d[2], d[4]));
    places[1] = s.add(even_1, odd_1);
    places[2] = s.sub(even_1, odd_1);
    places[3] = s.mul_add(s.splat(2.0), odd_2, even_2);
    places[4] = s.mul_add(s.splat(-2.0), odd_2, even_2);
    places[SPAN - 1] = s.mul_add(four, d[1], s.mul_add(minus_five, d[3], d[5]));
    places
}

/// From places to outputs. Output `n` weighs each place by its point to the power of `n`.
#[inline(always)]
pub fn backward<S: Simd, const SIDE: usize, const SPAN: usize>(
    s: S,
    m: [S::Vector; SPAN],
) -> [S::Vector; SIDE] {
    let ones = [s.add(m[1], m[2]), s.sub(m[1], m[2])];
    let twos = [s.add(m[3], m[4]), s.sub(m[3], m[4])];
    let mut outputs = [s.add(m[0], s.add(ones[0], twos[0])); SIDE];
    if SPAN == 7 {
        outputs[0] = s.add(outputs[0], m[5]);
    }
    for n in 1..SIDE {
        let power = [1.0, 2.0, 4.0, 8.0, 16.0][n];
        outputs[n] = s.mul_add(s.splat(power), twos[n % 2], ones[n % 2]);
        if SPAN == 7 {
            outputs[n] = s.mul_add(s.splat(1.0 / power), m[5], outputs[n]);
        }
    }
    outputs[SIDE - 1] = s.add(outputs[SIDE - 1], m[SPAN - 1]);
    outputs
}
