//! Timing one candidate for no longer than it deserves.

const MOST_SAMPLES: usize = 7;
const FEWEST_SAMPLES: usize = 2;
/// Seconds of samples after which more are not worth their time.
const ENOUGH: f64 = 0.1;

/// The least of several times that `time_once` reports: noise only ever adds. Two samples above
/// `cutoff` end it early, or one that is far above.
pub fn sample<E>(
    cutoff: Option<f64>,
    mut time_once: impl FnMut() -> Result<f64, E>,
) -> Result<f64, E> {
    let cutoff = cutoff.unwrap_or(f64::INFINITY);
    let (mut least, mut spent) = (f64::INFINITY, 0.0);
    for taken in 1..=MOST_SAMPLES {
        let seconds = time_once()?;
        least = least.min(seconds);
        spent += seconds;
        if least > 3.0 * cutoff || taken >= FEWEST_SAMPLES && (least > cutoff || spent > ENOUGH) {
            break;
        }
    }
    Ok(least)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples_taken(cutoff: Option<f64>, times: &[f64]) -> (f64, usize) {
        let mut left = times.iter();
        let least = sample(cutoff, || left.next().copied().ok_or(())).unwrap();
        (least, times.len() - left.len())
    }

    #[test]
    fn a_slow_candidate_gets_fewer_samples() {
        let times = [9e-3, 5e-3, 6e-3, 4e-3, 8e-3, 7e-3, 6e-3, 1e-3];
        assert_eq!(samples_taken(None, &times), (4e-3, 7));
        assert_eq!(samples_taken(Some(4e-3), &times), (5e-3, 2));
        assert_eq!(samples_taken(Some(1e-3), &times), (9e-3, 1));
        assert_eq!(samples_taken(None, &[2.0, 1.0, 0.5]), (1.0, 2));
    }
}
