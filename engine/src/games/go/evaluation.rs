//! From a KataGo network's raw outputs to probabilities and points.

use super::game::Game;
use super::points::{Point, Points};
use super::rules::{Ko, Scoring};
use super::view::View;
use crate::formats::GoSpec;
use crate::games::{Colour, softmax};
use crate::graph::{Logits, Size};

/// What a KataGo network makes of a position. Values are White's, whoever is to move, and lists
/// run row by row from the top left.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct GoEvaluation {
    /// The board's columns.
    pub width: usize,
    /// The board's rows.
    pub height: usize,
    /// The probability that White wins.
    pub white_win: f32,
    /// The probability that White loses.
    pub white_loss: f32,
    /// The probability that a long cycle voids the game.
    pub no_result: f32,
    /// The points by which komi would have to fall for an even game.
    pub white_lead: f32,
    /// The mean final score, were the network to play both sides.
    pub white_score: f32,
    /// The mean square of that score.
    pub white_score_squared: f32,
    /// A measure of how long the game will stay undecided. From model version 9.
    pub variance_time: Option<f32>,
    /// How far win minus loss is expected to move in the next few moves. From model version 9.
    pub shortterm_winloss_error: Option<f32>,
    /// How far the score is expected to move in the next few moves. From model version 9.
    pub shortterm_score_error: Option<f32>,
    /// The probability of a move on each point, or `None` where it is illegal.
    pub policy: Vec<Option<f32>>,
    /// The probability of a pass.
    pub policy_pass: f32,
    /// Who will own each point, from -1 (Black) to 1 (White).
    pub white_ownership: Vec<f32>,
}

impl GoEvaluation {
    pub(crate) fn decode(
        game: &Game,
        view: &View,
        legal: Points,
        spec: &GoSpec,
        logits: &Logits,
    ) -> Self {
        let size = game.size();
        let seen_at = |point| view.symmetry.index(point, size);
        let sign = if game.to_move == Colour::White { 1.0 } else { -1.0 };

        let mut moves = Vec::with_capacity(legal.len() + 1);
        let optimistic = usize::from(spec.policy_channels > 1);
        let logit = |all: &[f32]| {
            (all[0] + view.optimism * (all[optimistic] - all[0])) / view.policy_temperature
        };
        moves.push(logit(&logits[GoSpec::PASS]));
        moves.extend(
            legal
                .iter()
                .map(|p| logit(&logits[GoSpec::POLICY][seen_at(p) * spec.policy_channels..])),
        );
        softmax(&mut moves);
        let mut policy = vec![None; size.points()];
        for (point, &probability) in legal.iter().zip(&moves[1..]) {
            policy[point.y() * size.width + point.x()] = Some(probability);
        }

        let can_be_void = game.rules.ko == Ko::Simple || game.rules.scoring == Scoring::Territory;
        let (mut outcomes, possible) = ([0.0; 3], if can_be_void { 3 } else { 2 });
        outcomes[..possible].copy_from_slice(&logits[GoSpec::VALUE][..possible]);
        softmax(&mut outcomes[..possible]);
        if game.to_move == Colour::Black {
            outcomes.swap(0, 1);
        }
        let [white_win, white_loss, no_result] = outcomes;

        // The score outputs assume that there is a result; a void game scores nothing.
        let decided = 1.0 - f64::from(no_result);
        let (scales, raw) = (spec.multipliers, |index: usize| logits[GoSpec::SCORE][index].into());
        let mean: f64 = raw(0) * scales.score_mean;
        let deviation = softplus(raw(1)) * scales.score_stdev;
        let error = |index: usize, version_9_scale: f64, multiplier: f64| match spec.version {
            ..9 => None,
            9 => Some((softplus(raw(index)) * version_9_scale) as f32),
            10..14 => Some((softplus(raw(index)) * multiplier).sqrt() as f32),
            14.. => Some((softplus(raw(index) / 2.0) * multiplier.sqrt()) as f32),
        };
        let variance_time = (softplus(raw(3)) * scales.variance_time) as f32;

        let mut white_ownership = Vec::with_capacity(size.points());
        let owners = &logits[GoSpec::OWNERSHIP];
        Point::all(size).for_each(|p| white_ownership.push(sign * tanh(owners[seen_at(p)])));
        Self {
            width: size.width,
            height: size.height,
            white_win,
            white_loss,
            no_result,
            white_lead: sign * (raw(2) * scales.lead * decided) as f32,
            white_score: sign * (mean * decided) as f32,
            white_score_squared: ((mean * mean + deviation * deviation) * decided) as f32,
            variance_time: (spec.version >= 9).then_some(variance_time),
            shortterm_winloss_error: error(4, 1.0, scales.shortterm_value_error),
            shortterm_score_error: error(5, 10.0, scales.shortterm_score_error),
            policy,
            policy_pass: moves[0],
            white_ownership,
        }
    }

    pub(in crate::games) fn moves(&self) -> Vec<(String, f32)> {
        let size = Size { width: self.width, height: self.height };
        (Point::all(size).zip(&self.policy))
            .filter_map(|(point, probability)| Some((point.name(size), (*probability)?)))
            .chain([("pass".to_owned(), self.policy_pass)])
            .collect()
    }
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

/// Within 2e-7 of `f32::tanh`, which is several times slower and would run for every point.
fn tanh(x: f32) -> f32 {
    1.0 - 2.0 / ((2.0 * x).exp() + 1.0)
}
