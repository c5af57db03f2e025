//! PUCT: which move gets the next visit.

use fastrand::Rng;

use super::node::{Context, Edge, Node, State};
use super::{Game, Stats};

/// What the root knows of a move beyond its evaluation.
#[derive(Clone, Copy)]
pub(super) struct RootMove {
    /// Its prior, as [`super::Params::wide_root`] flattens it.
    pub reach: f32,
    /// Points that are added to White's score after it.
    pub bonus: f32,
}

/// The terms of PUCT that one node's moves share.
pub(super) struct Puct<'a, G> {
    context: &'a Context<'a, G>,
    parent: &'a Stats,
    sign: f32,
    /// A move's urgency is its utility, and this times its prior over 1 more than its weight.
    pub exploration: f32,
    /// The utility of an unvisited move, for the player who chooses it.
    pub first_play: f32,
}

impl<'a, G: Game> Puct<'a, G> {
    pub fn new(
        context: &'a Context<G>,
        node: &Node<G>,
        state: &'a State<G>,
        is_root: bool,
    ) -> Self {
        let (params, parent) = (context.params, &state.stats);
        let (mut weight, mut policy) = (0.0, 0.0_f32);
        for (edge, prior) in state.edges.iter().zip(&node.evaluation.priors) {
            weight += edge.weight;
            policy += if edge.visits + edge.in_flight > 0 { *prior } else { 0.0 };
        }

        let mut cpuct = params.cpuct + params.cpuct_log * (weight / params.cpuct_base).ln_1p();
        if params.deviation_scale > 0.0 && parent.weight > 1.0 {
            let (square, prior) = (parent.utility * parent.utility, params.deviation_prior);
            let squares = (square + prior * prior) * params.deviation_prior_weight
                + parent.utility_squared.max(square) * parent.weight;
            let variance = squares / (params.deviation_prior_weight + parent.weight - 1.0) - square;
            cpuct *= 1.0 + params.deviation_scale * (variance.max(0.0).sqrt() / prior - 1.0);
        }

        let trust = policy.powf(params.fpu_policy_power).min(1.0);
        let expected = trust * parent.utility + (1.0 - trust) * state.own_utility;
        let reduction = if is_root { params.root_fpu_reduction } else { params.fpu_reduction };
        Self {
            context,
            parent,
            sign: node.sign,
            exploration: cpuct * (weight + 0.01).sqrt(),
            first_play: node.sign * expected - reduction * policy.sqrt(),
        }
    }

    /// For the player who chooses it.
    pub fn utility(&self, edge: &Edge<G>, bonus: f32) -> f32 {
        if edge.visits == 0 {
            return self.first_play;
        }
        let (Context { game, anchor, .. }, value) = (self.context, &edge.stats.value);
        let mut utility = edge.stats.utility + game.preference(&self.parent.value, value);
        if bonus != 0.0 {
            utility += game.utility(&value.shifted(bonus), *anchor) - game.utility(value, *anchor);
        }
        self.sign * utility
    }

    fn urgency(&self, edge: &Edge<G>, prior: f32, bonus: f32) -> f32 {
        let params = self.context.params;
        let (mut utility, mut weight) = (self.utility(edge, bonus), edge.weight);
        if edge.in_flight > 0 && params.virtual_loss > 0.0 {
            let lost = edge.in_flight as f32 * params.virtual_loss;
            utility -= (utility + params.utility_radius) * lost / (lost + weight.max(0.25));
            weight += lost;
        } else {
            weight += edge.in_flight as f32;
        }
        utility + self.exploration * prior / (1.0 + weight)
    }
}

/// The index of the most urgent move, which may be one past the edges. `root` is empty elsewhere.
pub(super) fn choose<G: Game>(
    context: &Context<G>,
    node: &Node<G>,
    state: &State<G>,
    root: &[RootMove],
    random: &mut Rng,
) -> Option<usize> {
    let puct = Puct::new(context, node, state, !root.is_empty());
    let (unvisited, priors) = (Edge::new(), &node.evaluation.priors);
    let mut best = (f32::NEG_INFINITY, None);
    for (index, (edge, &prior)) in state.edges.iter().chain([&unvisited]).zip(priors).enumerate() {
        let urgency = match root.get(index) {
            None => puct.urgency(edge, prior, 0.0),
            Some(&RootMove { reach, bonus }) => {
                puct.urgency(edge, reach, bonus) + noise(context.params.wide_root, random)
            }
        };
        if urgency > best.0 {
            best = (urgency, Some(index));
        }
    }
    best.1
}

/// The positive part of a nearly normal variable: the sum of four uniform ones.
fn noise(deviation: f32, random: &mut Rng) -> f32 {
    if deviation == 0.0 {
        return 0.0;
    }
    let bits = random.u64(..);
    let sum: f32 = (0..4).map(|part| f32::from((bits >> (16 * part)) as u16) / 65535.0 - 0.5).sum();
    deviation * (sum * 3_f32.sqrt()).max(0.0)
}
