//! Loops over several lines of floats side by side, whose bounds are checked once.

use super::{Simd, read, write};

/// Fills the first `len` floats of the lines of `to`, a vector at a time, from the vectors at the
/// same offset in `from`. An empty line of `to` is left out.
#[expect(clippy::needless_range_loop, reason = "indices keep the vectors in registers")]
#[inline(always)]
pub fn combine<S: Simd, const FROM: usize, const TO: usize>(
    s: S,
    len: usize,
    from: [&[f32]; FROM],
    to: [&mut [f32]; TO],
    work: impl Fn([S::Vector; FROM]) -> [S::Vector; TO],
) {
    for line in 0..FROM {
        assert!(from[line].len() >= len);
    }
    for line in 0..TO {
        assert!(to[line].is_empty() || to[line].len() >= len);
    }
    let (whole, mut vectors) = (len - len % S::LANES, [s.splat(0.0); FROM]);
    let mut at = 0;
    while at < whole {
        for line in 0..FROM {
            // SAFETY: the vector ends within `len`, which was checked.
            vectors[line] = unsafe { read(from[line].as_ptr().wrapping_add(at)) };
        }
        let results = work(vectors);
        for line in 0..TO {
            if !to[line].is_empty() {
                // SAFETY: likewise, and the line is borrowed mutably.
                unsafe { write(to[line].as_mut_ptr().wrapping_add(at), results[line]) };
            }
        }
        at = at.wrapping_add(S::LANES);
    }
    if whole < len {
        for line in 0..FROM {
            vectors[line] = s.load(&from[line][whole..len]);
        }
        let results = work(vectors);
        for line in 0..TO {
            s.store(to[line].get_mut(whole..len).unwrap_or_default(), results[line]);
        }
    }
}

/// Replaces each vector of `line`, given the vectors at the same offset in `with`.
#[expect(clippy::needless_range_loop, reason = "indices keep the vectors in registers")]
#[inline(always)]
pub fn update<S: Simd, const WITH: usize>(
    s: S,
    line: &mut [f32],
    with: [&[f32]; WITH],
    work: impl Fn(S::Vector, [S::Vector; WITH]) -> S::Vector,
) {
    let len = line.len();
    for other in 0..WITH {
        assert!(with[other].len() >= len);
    }
    let (whole, mut vectors) = (len - len % S::LANES, [s.splat(0.0); WITH]);
    let mut at = 0;
    while at < whole {
        for other in 0..WITH {
            // SAFETY: the vector ends within `len`, which was checked.
            vectors[other] = unsafe { read(with[other].as_ptr().wrapping_add(at)) };
        }
        let own = line.as_mut_ptr().wrapping_add(at);
        // SAFETY: likewise, and the line is borrowed mutably.
        unsafe { write(own, work(read(own), vectors)) };
        at = at.wrapping_add(S::LANES);
    }
    if whole < len {
        for other in 0..WITH {
            vectors[other] = s.load(&with[other][whole..len]);
        }
        let result = work(s.load(&line[whole..]), vectors);
        s.store(&mut line[whole..], result);
    }
}
