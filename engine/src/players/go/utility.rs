//! What a score is worth: the arctangent of its distance from a centre, so that points matter most
//! near that.

use std::f32::consts::FRAC_2_PI;
use std::sync::LazyLock;

const MEANS: usize = 128;
const DEVIATIONS: usize = 32;

/// The mean worth, from -1 to 1, of a normally distributed score. Both are in the same units.
pub fn expected_worth(mean: f32, deviation: f32) -> f32 {
    // Each axis is squeezed into 0 to 1, where the function is smooth.
    static TABLE: LazyLock<Vec<[f32; MEANS + 2]>> = LazyLock::new(|| {
        let stretch =
            |step: usize, steps: usize| step as f32 / (steps as f32 - step as f32).max(1e-3);
        let row = |deviation: f32| {
            std::array::from_fn(|step| {
                integral(stretch(step, MEANS) * (1.0 + deviation), deviation)
            })
        };
        (0..DEVIATIONS + 2).map(|step| row(stretch(step, DEVIATIONS))).collect()
    });
    let across = MEANS as f32 * mean.abs() / (mean.abs() + 1.0 + deviation);
    let down = DEVIATIONS as f32 * deviation / (1.0 + deviation);
    let between = |place: f32, at: &dyn Fn(usize) -> f32| {
        at(place as usize) + place.fract() * (at(place as usize + 1) - at(place as usize))
    };
    between(down, &|row| between(across, &|column| TABLE[row][column])).abs().copysign(mean)
}

/// How fast the worth of a certain score grows with it.
pub fn slope(score: f32) -> f32 {
    FRAC_2_PI / (1.0 + score * score)
}

fn integral(mean: f32, deviation: f32) -> f32 {
    static NORMAL: LazyLock<Vec<(f32, f32)>> = LazyLock::new(|| {
        let offsets = (-40..=40).map(|step| step as f32 / 10.0);
        offsets.map(|offset| (offset, (-0.5 * offset * offset).exp())).collect()
    });
    let worth = NORMAL.iter().map(|(offset, density)| density * (mean + offset * deviation).atan());
    FRAC_2_PI * worth.sum::<f32>() / NORMAL.iter().map(|(_, density)| density).sum::<f32>()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_follows_the_integral() {
        assert!((expected_worth(-1.0, 0.0) + 0.5).abs() < 1e-5);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (mean, deviation) =
                (40.0 * (random.f32() - 0.5).powi(3), 6.0 * random.f32().powi(2));
            let error = expected_worth(mean, deviation) - integral(mean, deviation);
            assert!(error.abs() < 1e-3, "{error} at {mean}, {deviation}");
        }
    }
}
