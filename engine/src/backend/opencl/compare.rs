//! Whether a device's answer is the reference's.

use clforge_tune::Reason;

use super::{Failure, Result};
use crate::Precision;
use crate::backend::Logits;

/// Gives the largest error as a share of what is allowed, or fails if that is above 1. NaN fails.
///
/// Rounding errors grow with the largest values that a layer sums, not with each result, so the
/// allowance of every value in a tensor grows with the tensor's largest.
pub fn compare(actual: &Logits, expected: &Logits, precision: Precision) -> Result<f32> {
    let wrong = |text: String| Err(Failure::new(Reason::WrongAnswer, text));
    if !actual.iter().map(Vec::len).eq(expected.iter().map(Vec::len)) {
        return wrong("the outputs have the wrong shape".to_owned());
    }
    let tolerance = if precision == Precision::Fp16 { 0.025 } else { 0.001 };
    let mut worst = 0.0_f32;
    for (output, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        let largest = expected.iter().fold(0.0_f32, |largest, value| largest.max(value.abs()));
        let allowed = tolerance * (1.0 + largest / 4.0);
        for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
            let share = (actual - expected).abs() / allowed;
            if share.is_nan() || share > 1.0 {
                return wrong(format!(
                    "value {index} of output {output} is {actual}, not {expected}"
                ));
            }
            worst = worst.max(share);
        }
    }
    Ok(worst)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fault_38_a_value_that_is_not_a_number_never_passes() {
        let expected = vec![vec![1.0, -4.0]];
        let check = |value, precision| compare(&vec![vec![value, -4.0]], &expected, precision);
        for value in [f32::NAN, f32::INFINITY, 1.06] {
            assert!(check(value, Precision::Fp16).is_err(), "{value}");
        }
        assert!(check(1.04, Precision::Fp16).is_ok() && check(1.003, Precision::Fp32).is_err());
        assert!(compare(&vec![vec![1.0]], &expected, Precision::Fp16).is_err());
    }
}
