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
    parent: Stats,
    own_utility: f32,
    sign: f32,
    reduction: f32,
    /// The priors of the moves that have been tried.
    policy: f32,
    /// A move's urgency is its utility, and this times its prior over 1 more than its weight.
    pub exploration: f32,
    /// The utility of an unvisited move, for the player who chooses it.
    pub first_play: f32,
}

impl<'a, G: Game> Puct<'a, G> {
    pub fn new(context: &'a Context<G>, node: &Node<G>, state: &State<G>, is_root: bool) -> Self {
        let (params, parent) = (context.params, state.stats);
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

        let mut puct = Self {
            context,
            parent,
            own_utility: state.own_utility,
            sign: node.sign,
            reduction: if is_root { params.root_fpu_reduction } else { params.fpu_reduction },
            policy: 0.0,
            exploration: cpuct * (weight + 0.01).sqrt(),
            first_play: 0.0,
        };
        puct.tried(policy);
        puct
    }

    /// Moves with so much of the policy have been tried too.
    fn tried(&mut self, policy: f32) {
        self.policy += policy;
        let trust = self.policy.powf(self.context.params.fpu_policy_power).min(1.0);
        let expected = trust * self.parent.utility + (1.0 - trust) * self.own_utility;
        self.first_play = self.sign * expected - self.reduction * self.policy.sqrt();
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

/// Puts `count` playouts in flight, each on the most urgent move, which may get its edge now. Gives
/// each such edge with its playouts. `root` is empty elsewhere.
pub(super) fn choose<G: Game>(
    context: &Context<G>,
    node: &Node<G>,
    state: &mut State<G>,
    root: &[RootMove],
    count: u32,
    random: &mut Rng,
) -> Vec<(usize, u32)> {
    let mut chosen = Vec::<(usize, u32)>::new();
    if count == 0 {
        return chosen;
    }
    let mut puct = Puct::new(context, node, state, !root.is_empty());
    let (unvisited, priors) = (Edge::new(), &node.evaluation.priors);
    let urgency = |puct: &Puct<G>, edges: &[Edge<G>], index: usize| {
        let (prior, bonus) =
            root.get(index).map_or((priors[index], 0.0), |it| (it.reach, it.bonus));
        puct.urgency(edges.get(index).unwrap_or(&unvisited), prior, bonus)
    };
    let known = priors.len().min(state.edges.len() + 1);
    let mut urgencies = Vec::from_iter((0..known).map(|index| urgency(&puct, &state.edges, index)));
    let deviation = if root.is_empty() { 0.0 } else { context.params.wide_root };
    for left in (0..count).rev() {
        let mut best = (f32::NEG_INFINITY, None);
        for (index, urgency) in urgencies.iter().map(|it| it + noise(deviation, random)).enumerate()
        {
            if urgency > best.0 {
                best = (urgency, Some(index));
            }
        }
        let Some(index) = best.1 else { break };
        if index == state.edges.len() {
            // Most nodes never have a second edge.
            state.edges.reserve_exact(usize::from(index < 2));
            state.edges.push(Edge::new());
        }
        state.edges[index].in_flight += 1;
        match chosen.iter_mut().find(|(known, _)| *known == index) {
            Some((_, taken)) => *taken += 1,
            None => chosen.push((index, 1)),
        }
        if left == 0 {
            break;
        }
        if state.edges[index].visits + state.edges[index].in_flight == 1 {
            puct.tried(priors[index]);
            urgencies.resize(priors.len().min(state.edges.len() + 1), 0.0);
            for (at, own) in urgencies.iter_mut().enumerate() {
                if state.edges.get(at).is_none_or(|edge| edge.visits == 0) {
                    *own = urgency(&puct, &state.edges, at);
                }
            }
        } else {
            urgencies[index] = urgency(&puct, &state.edges, index);
        }
    }
    chosen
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
