//! How the Go player searches and behaves, under the names of KataGo's configuration.

use serde_json::{Value, json};

use crate::Rules;
use crate::games::Colour;
use crate::games::go::{HouseRules, Profile};
use crate::search::Params;

/// What KataGo takes for no limit on a count.
pub const UNLIMITED: u64 = 1 << 50;
const FOREVER: f32 = 1e20;

/// The type of a setting.
trait Kind: Sized {
    fn parse(text: &str) -> Result<Self, String>;

    fn show(&self) -> Value;
}

macro_rules! settings {
    ($($(#[$doc:meta])* $name:literal $field:ident: $kind:ty = $default:expr $(, $range:expr)?;)*) => {
        /// The defaults are KataGo's, for GTP.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Settings {
            $($(#[$doc])* pub $field: $kind,)*
        }

        impl Default for Settings {
            fn default() -> Self {
                Self { $($field: $default,)* }
            }
        }

        impl Settings {
            pub const NAMES: &[&str] = &[$($name),*];

            pub fn get(&self, name: &str) -> Option<Value> {
                match name {
                    $($name => Some(self.$field.show()),)*
                    _ => None,
                }
            }

            fn set_own(&mut self, name: &str, text: &str) -> Result<bool, String> {
                match name {
                    $($name => {
                        let value = <$kind as Kind>::parse(text)?;
                        $(within(&value, $range)?;)?
                        self.$field = value;
                    })*
                    _ => return Ok(false),
                }
                Ok(true)
            }
        }
    };
}

settings! {
    "maxVisits" visits: u64 = UNLIMITED, 1..=UNLIMITED;
    "maxPlayouts" playouts: u64 = UNLIMITED, 1..=UNLIMITED;
    "maxTime" seconds: f32 = FOREVER, 0.0..=FOREVER;
    "ponderingEnabled" ponders: bool = false;
    "maxVisitsPondering" pondering_visits: u64 = UNLIMITED, 1..=UNLIMITED;
    "maxPlayoutsPondering" pondering_playouts: u64 = UNLIMITED, 1..=UNLIMITED;
    "maxTimePondering" pondering_seconds: f32 = FOREVER, 0.0..=FOREVER;
    "lagBuffer" lag: f32 = 0.1, 0.0..=3600.0;
    "searchFactorAfterOnePass" effort_after_a_pass: f32 = 1.0, 0.0..=1.0;
    "searchFactorAfterTwoPass" effort_after_passes: f32 = 1.0, 0.0..=1.0;
    "searchFactorWhenWinning" effort_when_winning: f32 = 1.0, 0.01..=1.0;
    "searchFactorWhenWinningThreshold" winning_threshold: f32 = 1.0, 0.0..=1.0;
    /// The most playouts in flight. The default leaves that to the device's speed.
    "numSearchThreads" in_flight: u64 = 4096, 1..=4096;

    "winLossUtilityFactor" win_utility: f32 = 1.0, 0.0..=1.0;
    "staticScoreUtilityFactor" static_utility: f32 = 0.1, 0.0..=1.0;
    "dynamicScoreUtilityFactor" dynamic_utility: f32 = 0.3, 0.0..=1.0;
    "dynamicScoreCenterZeroWeight" centre_zero_weight: f32 = 0.2, 0.0..=1.0;
    "dynamicScoreCenterScale" dynamic_scale: f32 = 0.75, 0.2..=5.0;
    "noResultUtilityForWhite" void_utility: f32 = 0.0, -1.0..=1.0;
    "useUncertainty" weighs_uncertainty: bool = true;
    "uncertaintyCoeff" uncertainty_scale: f32 = 0.25, 0.0001..=1.0;
    "uncertaintyExponent" uncertainty_exponent: f32 = 1.0, 0.0..=2.0;
    "uncertaintyMaxWeight" most_weight: f32 = 8.0, 1.0..=100.0;

    "cpuctExploration" cpuct: f32 = 1.0, 0.0..=10.0;
    "cpuctExplorationLog" cpuct_log: f32 = 0.45, 0.0..=10.0;
    "cpuctExplorationBase" cpuct_base: f32 = 500.0, 10.0..=1e5;
    "cpuctUtilityStdevScale" deviation_scale: f32 = 0.85, 0.0..=1.0;
    "cpuctUtilityStdevPrior" deviation_prior: f32 = 0.4, 1e-8..=10.0;
    "cpuctUtilityStdevPriorWeight" deviation_prior_weight: f32 = 2.0, 0.0..=100.0;
    "fpuReductionMax" fpu_reduction: f32 = 0.2, 0.0..=2.0;
    "rootFpuReductionMax" root_fpu_reduction: f32 = 0.1, 0.0..=2.0;
    "fpuParentWeightByVisitedPolicy" fpu_by_policy: bool = true;
    "fpuParentWeightByVisitedPolicyPow" fpu_policy_power: f32 = 2.0, 0.0..=5.0;
    "numVirtualLossesPerThread" virtual_loss: f32 = 1.0, 0.01..=1000.0;
    "valueWeightExponent" value_weight_exponent: f32 = 0.25, 0.0..=1.0;
    "useNoisePruning" prunes_noise: bool = true;
    "noisePruneUtilityScale" noise_scale: f32 = 0.15, 0.001..=10.0;
    "subtreeValueBiasFactor" bias: f32 = 0.45, 0.0..=1.0;
    "subtreeValueBiasWeightExponent" bias_weight_exponent: f32 = 0.85, 0.0..=1.0;

    "nnRandomize" turns_the_board: bool = true;
    "nnPolicyTemperature" policy_temperature: f32 = 1.0, 0.01..=5.0;
    "policyOptimism" optimism: f32 = 1.0, 0.0..=1.0;
    "ignorePreRootHistory" forgets_before_root: bool = false;
    "analysisIgnorePreRootHistory" analysis_forgets_before_root: bool = true;
    "ignoreAllHistory" forgets_all: bool = false;
    "playoutDoublingAdvantage" advantage: f32 = 0.0, -3.0..=3.0;
    /// Who has it, if not the engine's own side.
    "playoutDoublingAdvantagePla" advantaged: Option<Colour> = None;
    "dynamicPlayoutDoublingAdvantageCapPerOppLead" advantage_for_a_point: f32 = 0.045, 0.0..=0.5;

    "rootPolicyOptimism" root_optimism: f32 = 0.2, 0.0..=1.0;
    "rootPolicyTemperature" root_temperature: f32 = 1.0, 0.01..=100.0;
    /// 0 is the same as later.
    "rootPolicyTemperatureEarly" early_root_temperature: f32 = 0.0, 0.0..=100.0;
    "rootNumSymmetriesToSample" root_symmetries: u64 = 1, 1..=8;
    "rootSymmetryPruning" prunes_symmetries: bool = true;
    "rootPruneUselessMoves" prunes_useless_moves: bool = true;
    "rootEndingBonusPoints" ending_bonus: f32 = 0.5, -1.0..=1.0;
    "wideRootNoise" wide_root: f32 = 0.0, 0.0..=5.0;
    "analysisWideRootNoise" analysis_wide_root: f32 = 0.04, 0.0..=5.0;

    "useLcbForSelection" chooses_by_bound: bool = true;
    "lcbStdevs" lcb_deviations: f32 = 5.0, 1.0..=12.0;
    "minVisitPropForLCB" lcb_least_weight: f32 = 0.15, 0.0..=1.0;
    "chosenMoveTemperature" temperature: f32 = 0.1, 0.0..=5.0;
    "chosenMoveTemperatureEarly" early_temperature: f32 = 0.5, 0.0..=5.0;
    "chosenMoveTemperatureHalflife" temperature_halflife: f32 = 19.0, 0.1..=1e5;
    "chosenMoveTemperatureOnlyBelowProb" temperature_below: f32 = 1.0, 0.0..=1.0;
    "chosenMoveSubtract" claim_deduction: f32 = 0.0, 0.0..=1e10;
    "chosenMovePrune" least_claim: f32 = 1.0, 0.0..=1e10;
    "humanSLProfile" profile: Option<Profile> = None;
    "humanSLChosenMoveProp" human_share: f32 = 0.0, 0.0..=1.0;
    "humanSLChosenMoveIgnorePass" human_never_passes: bool = false;
    "humanSLChosenMovePiklLambda" human_tolerance: f32 = 1e9, 0.0..=1e9;
    "delayMoveScale" delay: f32 = 0.0, 0.0..=1e4;
    "delayMoveMax" longest_delay: f32 = 1e6, 0.0..=1e6;

    "conservativePass" passes_warily: bool = true;
    "enablePassingHacks" hides_losing_end: bool = true;
    "fillDameBeforePass" fills_dame: bool = true;
    /// `None` leaves these two to the rules.
    "cleanupBeforePass" captures_before_passing: Option<bool> = None;
    "friendlyPass" passes_friendly: Option<bool> = None;
    "allowResignation" resigns: bool = true;
    "resignThreshold" resign_threshold: f32 = -0.9, -1.0..=0.0;
    "resignConsecTurns" resign_turns: u64 = 3, 1..=100;
    "resignMinScoreDifference" resign_points: f32 = -1e10, -1e10..=1000.0;
    "resignMinMovesPerBoardArea" resign_after: f32 = 0.0, 0.0..=1.0;

    "rules" rules: Rules = Rules::default();
    "preventCleanupPhase" prevents_cleanup: bool = true;
    "assumeMultipleStartingBlackMovesAreHandicap" free_placement: bool = true;
    /// `None` is the player to move.
    "reportAnalysisWinratesAs" perspective: Option<Colour> = None;
    "analysisPVLen" variation_length: u64 = 13, 1..=1000;
}

/// What this engine lacks, each with the value at which KataGo does without it too.
const LACKING: [(&str, &str); 17] = [
    ("antiMirror", "false"),
    ("avoidMYTDaggerHack", "false"),
    ("avoidRepeatedPatternUtility", "0"),
    ("drawEquivalentWinsForWhite", "0.5"),
    ("fpuLossProp", "0"),
    ("genmoveAntiMirror", "false"),
    ("humanSLOppExploreProbWeightful", "0"),
    ("humanSLOppExploreProbWeightless", "0"),
    ("humanSLPlaExploreProbWeightful", "0"),
    ("humanSLPlaExploreProbWeightless", "0"),
    ("humanSLRootExploreProbWeightful", "0"),
    ("humanSLRootExploreProbWeightless", "0"),
    ("rootFpuLossProp", "0"),
    ("rootNoiseEnabled", "false"),
    ("useEvalCache", "false"),
    ("useGraphSearch", "true"),
    ("useNonBuggyLcb", "true"),
];

impl Settings {
    /// The defaults of the analysis protocol.
    pub fn for_analysis() -> Self {
        let (visits, fills_dame, variation_length) = (500, false, 15);
        Self { visits, fills_dame, variation_length, ..Self::default() }.analysing()
    }

    /// As GTP's analysis commands take them.
    pub fn analysing(&self) -> Self {
        let (wide_root, forgets_before_root) =
            (self.analysis_wide_root, self.analysis_forgets_before_root);
        Self { wide_root, forgets_before_root, ..self.clone() }
    }

    /// Tells whether the setting is honoured, or says what is wrong with its value.
    pub fn set(&mut self, name: &str, text: &str) -> Result<bool, String> {
        let own =
            if name == "numSearchThreadsPerAnalysisThread" { "numSearchThreads" } else { name };
        let is_own =
            self.set_own(own, text.trim()).map_err(|why| format!("{name} is {text:?}: {why}"))?;
        // A fixed advantage replaces the one that follows the game.
        if name == "playoutDoublingAdvantage" {
            self.advantage_for_a_point = 0.0;
        }
        let is_same = |idle: &str| {
            idle.eq_ignore_ascii_case(text)
                || f32::parse(text).is_ok_and(|it| Ok(it) == f32::parse(idle))
        };
        Ok(is_own || LACKING.iter().any(|&(lacking, idle)| lacking == name && is_same(idle)))
    }

    /// The value that a setting of KataGo's has here, whatever it is set to.
    pub fn lacking(name: &str) -> Option<&'static str> {
        LACKING.iter().find(|(lacking, _)| *lacking == name).map(|(_, idle)| *idle)
    }

    pub fn house_rules(&self) -> HouseRules {
        HouseRules { cleanup: !self.prevents_cleanup, no_free_placement: !self.free_placement }
    }

    pub fn params(&self) -> Params {
        Params {
            cpuct: self.cpuct,
            cpuct_log: self.cpuct_log,
            cpuct_base: self.cpuct_base,
            deviation_scale: self.deviation_scale,
            deviation_prior: self.deviation_prior,
            deviation_prior_weight: self.deviation_prior_weight,
            fpu_reduction: self.fpu_reduction,
            root_fpu_reduction: self.root_fpu_reduction,
            fpu_policy_power: if self.fpu_by_policy { self.fpu_policy_power } else { 0.0 },
            utility_radius: self.win_utility + self.static_utility + self.dynamic_utility,
            virtual_loss: self.virtual_loss,
            value_weight_exponent: self.value_weight_exponent,
            noise_scale: if self.prunes_noise { self.noise_scale } else { 0.0 },
            bias: self.bias,
            bias_weight_exponent: self.bias_weight_exponent,
            wide_root: self.wide_root,
            hindsight: true,
            lcb_deviations: self.lcb_deviations,
            lcb_least_weight: if self.chooses_by_bound {
                self.lcb_least_weight
            } else {
                f32::INFINITY
            },
        }
    }
}

fn within<T: PartialOrd + std::fmt::Debug>(
    value: &T,
    range: std::ops::RangeInclusive<T>,
) -> Result<(), String> {
    let why = || format!("it must be from {:?} to {:?}", range.start(), range.end());
    range.contains(value).then_some(()).ok_or_else(why)
}

impl Kind for f32 {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| "it must be a number".to_owned())
    }

    fn show(&self) -> Value {
        // By way of its text, lest 0.1 become 0.10000000149.
        json!(self.to_string().parse::<f64>().ok())
    }
}

impl Kind for u64 {
    fn parse(text: &str) -> Result<Self, String> {
        let whole = text.parse::<f64>().ok().filter(|it| it.fract() == 0.0 && *it >= 0.0);
        whole.map(|it| it as Self).ok_or_else(|| "it must be a whole number".to_owned())
    }

    fn show(&self) -> Value {
        json!(self)
    }
}

impl Kind for bool {
    fn parse(text: &str) -> Result<Self, String> {
        text.to_lowercase().parse().map_err(|_| "it must be true or false".to_owned())
    }

    fn show(&self) -> Value {
        json!(self)
    }
}

impl Kind for Option<bool> {
    fn parse(text: &str) -> Result<Self, String> {
        (!text.eq_ignore_ascii_case("auto")).then(|| bool::parse(text)).transpose()
    }

    fn show(&self) -> Value {
        self.map_or(json!("auto"), Value::Bool)
    }
}

impl Kind for Option<Colour> {
    fn parse(text: &str) -> Result<Self, String> {
        let neither = ["", "e", "sidetomove"].contains(&&*text.to_lowercase()).then_some(None);
        let why = || "it must be BLACK, WHITE or SIDETOMOVE".to_owned();
        neither.or(Colour::from_name(text).map(Some)).ok_or_else(why)
    }

    fn show(&self) -> Value {
        json!(self.map_or("SIDETOMOVE".to_owned(), |colour| colour.to_string().to_uppercase()))
    }
}

impl Kind for Option<Profile> {
    fn parse(text: &str) -> Result<Self, String> {
        let name = Some(text).filter(|text| !["", "_", "\"\""].contains(text));
        name.map(str::parse).transpose().map_err(|error: crate::Error| error.to_string())
    }

    fn show(&self) -> Value {
        json!(self.map(|profile| profile.to_string()).unwrap_or_default())
    }
}

impl Kind for Rules {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse().map_err(|error: crate::Error| error.to_string())
    }

    fn show(&self) -> Value {
        json!(self.to_string())
    }
}
