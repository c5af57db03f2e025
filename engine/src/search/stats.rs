//! What is known of a node, and how its children's add up to that.

use std::sync::LazyLock;

use super::{Params, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Stats {
    pub visits: u32,
    /// The sum of the evaluations' weights, and of their squares.
    pub weight: f32,
    pub weight_squared: f32,
    /// The mean utility, and the mean of its square.
    pub utility: f32,
    pub utility_squared: f32,
    pub value: Value,
    pub proof: Option<Proof>,
}

/// How the game ends with best play.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Proof {
    /// 1 if White wins, -1 if Black does, and 0 for a draw.
    pub result: i8,
    pub plies: u16,
}

impl Proof {
    /// Orders proofs for the side that `sign` stands for: quick wins first, and quick losses last.
    /// A draw ranks 0.
    pub fn rank(self, sign: f32) -> i32 {
        i32::from(self.result) * sign as i32 * (0x10000 - i32::from(self.plies))
    }

    pub(super) fn value(self) -> Value {
        let (win_loss, draw) = (self.result.into(), (self.result == 0).into());
        Value { win_loss, draw, plies_left: self.plies.into(), ..Value::default() }
    }
}

impl Stats {
    /// `visits` of one evaluation.
    pub(super) fn of(value: Value, utility: f32, weight: f32, visits: u32) -> Self {
        Self {
            visits,
            weight: weight * visits as f32,
            weight_squared: weight * weight * visits as f32,
            utility,
            utility_squared: utility * utility,
            value,
            proof: None,
        }
    }

    /// Moves the utility, and keeps its variance.
    pub(super) fn shift(&mut self, by: f32) {
        self.utility_squared += by * (2.0 * self.utility + by);
        self.utility += by;
    }

    /// Adds `other` as if its weight were `weight`. The means stay sums until [`Self::divide`].
    pub(super) fn add(&mut self, other: &Self, weight: f32) {
        self.weight += weight;
        self.weight_squared += other.weight_squared * (weight / other.weight).powi(2);
        self.utility += weight * other.utility;
        self.utility_squared += weight * other.utility_squared;
        self.value.add(&other.value, weight);
    }

    pub(super) fn divide(&mut self) {
        let sums = std::mem::take(&mut self.value);
        self.value.add(&sums, self.weight.recip());
        self.utility /= self.weight;
        self.utility_squared /= self.weight;
    }

    /// The standard error of the utility, if only `share` of the visits count. With few of them it
    /// nears `radius`.
    pub(super) fn standard_error(&self, share: f32, radius: f32) -> f32 {
        let (weight, squares) = (self.weight * share, self.weight_squared * share);
        let doubt = weight / (weight * weight / squares).powi(3);
        let variance = (self.utility_squared - self.utility * self.utility).max(1e-8)
            + radius * radius * doubt / (weight + doubt);
        (variance * (squares + doubt * doubt)).sqrt() / (weight + doubt)
    }
}

/// A visited child, as its parent weighs it.
pub(super) struct Share {
    pub prior: f32,
    /// For the player who chooses it.
    pub utility: f32,
    pub weight: f32,
}

/// Takes weight from children that were visited for exploration's sake. They come likeliest first.
pub(super) fn reweigh(shares: &mut [Share], params: &Params) {
    if shares.len() < 2 {
        return;
    }
    let (mut weight, mut utility, mut prior) = (0.0_f32, 0.0, 0.0);
    for share in shares.iter_mut() {
        if params.noise_scale > 0.0 && prior > 0.0 {
            let excess = share.weight - 2.0 * weight * share.prior / prior;
            let shortfall = utility / weight - share.utility;
            if excess > 0.0 && shortfall > 0.0 {
                share.weight += excess * (-shortfall / params.noise_scale).exp_m1();
            }
        }
        weight += share.weight;
        utility += share.weight * share.utility;
        prior += share.prior.max(1e-30);
    }
    if params.value_weight_exponent > 0.0 {
        let (mean, mut total) = (utility / weight, 0.0);
        for share in shares.iter_mut() {
            let deviations = (share.utility - mean) * (1.5 * share.weight.sqrt()).sqrt();
            let chance = student_cdf(deviations) + 1e-4;
            share.weight *= match params.value_weight_exponent {
                0.25 => chance.sqrt().sqrt(),
                exponent => chance.powf(exponent),
            };
            total += share.weight;
        }
        shares.iter_mut().for_each(|share| share.weight *= weight / total);
    }
}

/// Student's distribution with three degrees of freedom, from a table.
fn student_cdf(t: f32) -> f32 {
    const REACH: f32 = 32.0;
    const STEPS: usize = 2048;
    static TABLE: LazyLock<Vec<f32>> = LazyLock::new(|| {
        let at = |step| (2.0 * step as f64 / STEPS as f64 - 1.0) * f64::from(REACH) / 3_f64.sqrt();
        let exact = |x: f64| 0.5 + (x / (1.0 + x * x) + x.atan()) / std::f64::consts::PI;
        (0..STEPS + 2).map(|step| exact(at(step)) as f32).collect()
    });
    let place = (t.clamp(-REACH, REACH) / REACH + 1.0) * (STEPS / 2) as f32;
    let (below, above) = (TABLE[place as usize], TABLE[place as usize + 1]);
    below + (place - place as usize as f32) * (above - below)
}
