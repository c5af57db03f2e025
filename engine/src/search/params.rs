//! The constants of the search.

/// The default is plain PUCT, as in AlphaZero and lc0. Each of KataGo's refinements is off at zero.
#[derive(Clone, Debug, PartialEq)]
pub struct Params {
    /// Exploration is `cpuct + cpuct_log * ln(1 + weight / cpuct_base)`.
    pub cpuct: f32,
    pub cpuct_log: f32,
    pub cpuct_base: f32,
    /// How far exploration follows the deviation of a node's utility, from 0 to 1.
    pub deviation_scale: f32,
    /// The deviation that is assumed at first, and the weight of that assumption.
    pub deviation_prior: f32,
    pub deviation_prior_weight: f32,

    /// An unvisited move is taken to be worse than its parent by this, times the root of the policy
    /// that has been visited.
    pub fpu_reduction: f32,
    pub root_fpu_reduction: f32,
    /// The parent's own evaluation stands in for its average, by 1 less the visited policy to this
    /// power.
    pub fpu_policy_power: f32,

    /// The largest utility that there is.
    pub utility_radius: f32,
    /// The weight of the loss that a playout in flight counts as. With none, it counts as a visit
    /// that leaves the utility as it is.
    pub virtual_loss: f32,

    /// How strongly children that are worse than their siblings lose weight in an average.
    pub value_weight_exponent: f32,
    /// A child with over twice its policy's share of the weight loses the excess as its utility falls
    /// short of that of likelier children, on this scale.
    pub noise_scale: f32,
    /// The part of a pattern's mean error that is taken off each evaluation of that pattern.
    pub bias: f32,
    /// A node's error counts in that mean by its weight to this power.
    pub bias_weight_exponent: f32,

    /// Widens the search at the root, for analysis, by a flatter policy and by noise on utilities.
    pub wide_root: f32,
    /// Whether a move's claim to be played counts only the weight that PUCT would give it now.
    pub hindsight: bool,
    /// The move with the best utility less this many standard errors is played.
    pub lcb_deviations: f32,
    /// It needs this part of the heaviest move's weight. Above 1, the bound plays no part.
    pub lcb_least_weight: f32,
}

impl Default for Params {
    fn default() -> Self {
        Self {
            cpuct: 1.25,
            cpuct_log: 1.0,
            cpuct_base: 19652.0,
            deviation_scale: 0.0,
            deviation_prior: 0.4,
            deviation_prior_weight: 2.0,
            fpu_reduction: 0.3,
            root_fpu_reduction: 0.3,
            fpu_policy_power: 0.0,
            utility_radius: 1.0,
            virtual_loss: 0.0,
            value_weight_exponent: 0.0,
            noise_scale: 0.0,
            bias: 0.0,
            bias_weight_exponent: 0.85,
            wide_root: 0.0,
            hindsight: false,
            lcb_deviations: 5.0,
            lcb_least_weight: f32::INFINITY,
        }
    }
}
