//! A position in the graph.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::stats::{Share, reweigh};
use super::{Evaluation, Game, Params, Proof, Stats, Value};
use crate::support::lock;

/// The part of a freed node's error that its pattern forgets.
const FORGOTTEN: f64 = 0.8;

/// What every step of a search goes by.
pub(super) struct Context<'a, G> {
    pub game: &'a G,
    pub params: &'a Params,
    pub anchor: f32,
}

pub struct Node<G: Game> {
    pub evaluation: Arc<Evaluation<G>>,
    /// 1 if White is to move, and else -1.
    pub(super) sign: f32,
    state: Mutex<State<G>>,
    pattern: Option<Arc<Mutex<Bias>>>,
    /// The bytes of the whole tree.
    memory: Arc<AtomicUsize>,
}

pub(super) struct State<G: Game> {
    pub stats: Stats,
    /// One for each of the evaluation's first moves.
    pub edges: Vec<Edge<G>>,
    /// The utility and the weight of the node's own evaluation.
    pub own_utility: f32,
    own_weight: f32,
    /// The visits that ended here.
    own_visits: u32,
    /// What its utilities were worked out for.
    anchor: f32,
    /// Its part in its pattern's sums.
    bias: Bias,
}

pub(super) struct Edge<G: Game> {
    /// `None` until its first evaluation has come back.
    pub child: Option<Arc<Node<G>>>,
    /// The child's, when this edge last saw them.
    pub stats: Stats,
    /// Fewer than the child's, if that has other parents.
    pub visits: u32,
    pub in_flight: u32,
    /// The part of the child's weight that those visits earn.
    pub weight: f32,
}

/// By how much search has corrected the evaluations of one pattern.
#[derive(Clone, Copy, Default)]
pub(super) struct Bias {
    error: f64,
    weight: f64,
}

/// A move of a variation.
pub struct Step<M> {
    pub chosen: M,
    /// Of the position after it, and through this very move.
    pub visits: u32,
    pub edge_visits: u32,
}

impl<G: Game> Edge<G> {
    pub fn new() -> Self {
        Self { child: None, stats: Stats::default(), visits: 0, in_flight: 0, weight: 0.0 }
    }

    /// Counts so many visits, after which the child had `stats`.
    pub fn visit(&mut self, child: &Arc<Node<G>>, stats: Stats, visits: u32) {
        self.child.get_or_insert_with(|| child.clone());
        self.visits += visits;
        // Another thread may have overtaken this one on the way up.
        if stats.visits >= self.stats.visits {
            self.stats = stats;
        }
        self.weight = self.stats.weight * self.visits as f32 / self.stats.visits as f32;
    }
}

impl<G: Game> Clone for Edge<G> {
    fn clone(&self) -> Self {
        Self { child: self.child.clone(), ..*self }
    }
}

impl<G: Game> Node<G> {
    /// With one visit.
    pub(super) fn new(
        context: &Context<G>,
        evaluation: Arc<Evaluation<G>>,
        sign: f32,
        pattern: Option<Arc<Mutex<Bias>>>,
        memory: &Arc<AtomicUsize>,
    ) -> Self {
        let Context { game, anchor, .. } = *context;
        let state = State {
            stats: Stats::default(),
            edges: Vec::new(),
            own_utility: game.utility(&evaluation.value, anchor),
            own_weight: game.weight(&evaluation, anchor),
            own_visits: 1,
            anchor,
            bias: Bias::default(),
        };
        let node = Self { evaluation, sign, state: state.into(), pattern, memory: memory.clone() };
        memory.fetch_add(node.bytes(), Ordering::Relaxed);
        node.recompute(&mut node.peek(), context);
        node
    }

    /// Marks a node in which the game is over.
    pub(super) fn proven(self) -> Self {
        let result = self.evaluation.value.win_loss.round() as i8;
        self.peek().stats.proof = G::PROVES.then_some(Proof { result, plies: 0 });
        self
    }

    /// With its edge in a parent, its entries in the tables, and the slack of those.
    fn bytes(&self) -> usize {
        size_of::<Self>() + 2 * size_of::<Edge<G>>() + self.evaluation.bytes() + 160
    }

    /// A reused node's utilities are brought to the new root's anchor only when it is next met.
    pub(super) fn lock(&self, context: &Context<G>) -> MutexGuard<'_, State<G>> {
        let (mut state, game, anchor) = (self.peek(), context.game, context.anchor);
        let old = std::mem::replace(&mut state.anchor, anchor);
        if old != anchor {
            let change = |value: &Value| game.utility(value, anchor) - game.utility(value, old);
            let State { stats, edges, .. } = &mut *state;
            for stats in edges.iter_mut().map(|edge| &mut edge.stats).chain([stats]) {
                stats.shift(change(&stats.value));
            }
            state.own_utility = game.utility(&self.evaluation.value, anchor);
        }
        state
    }

    pub(super) fn peek(&self) -> MutexGuard<'_, State<G>> {
        lock(&self.state)
    }

    /// So many visits go no further.
    pub(super) fn stay(&self, state: &mut State<G>, context: &Context<G>, visits: u32) {
        state.own_visits += visits;
        self.recompute(state, context);
    }

    pub(super) fn recompute(&self, state: &mut State<G>, context: &Context<G>) -> Stats {
        thread_local!(static SHARES: RefCell<Vec<Share>> = const { RefCell::new(Vec::new()) });
        let visited =
            || state.edges.iter().zip(&self.evaluation.priors).filter(|it| it.0.visits > 0);
        let (mut sum, mut full_weight) = (Stats::default(), 0.0);
        SHARES.with_borrow_mut(|shares| {
            shares.clear();
            shares.extend(visited().map(|(edge, &prior)| {
                full_weight += edge.weight;
                Share { prior, utility: self.sign * edge.stats.utility, weight: edge.weight }
            }));
            reweigh(shares, context.params);
            for ((edge, _), share) in visited().zip(shares) {
                sum.add(&edge.stats, share.weight);
                sum.visits += edge.visits;
            }
        });
        sum.value.plies_left += sum.weight;

        let utility = state.own_utility + self.correction(state, &sum, full_weight, context.params);
        let own = Stats::of(self.evaluation.value, utility, state.own_weight, state.own_visits);
        sum.add(&own, own.weight);
        sum.visits += own.visits;
        sum.divide();
        if G::PROVES
            && let Some(proof) = self.proof(state)
        {
            let value = proof.value();
            let utility = context.game.utility(&value, context.anchor);
            sum = Stats {
                value,
                utility,
                utility_squared: utility * utility,
                proof: Some(proof),
                ..sum
            };
        }
        state.stats = sum;
        sum
    }

    /// Tells its pattern how wrong its own evaluation was, and learns how wrong they all were.
    fn correction(
        &self,
        state: &mut State<G>,
        children: &Stats,
        weight: f32,
        params: &Params,
    ) -> f32 {
        let Some(pattern) = &self.pattern else { return 0.0 };
        let mut own = Bias::default();
        if weight > 0.0 {
            own.weight = weight.powf(params.bias_weight_exponent).into();
            own.error =
                own.weight * f64::from(children.utility / children.weight - state.own_utility);
        }
        let (old, mut all) = (std::mem::replace(&mut state.bias, own), lock(pattern));
        all.error += own.error - old.error;
        all.weight += own.weight - old.weight;
        if all.weight > 1e-3 { params.bias * (all.error / all.weight) as f32 } else { 0.0 }
    }

    /// One winning move proves a node, and otherwise it takes all of them.
    fn proof(&self, state: &State<G>) -> Option<Proof> {
        let proofs = || state.edges.iter().filter_map(|edge| edge.stats.proof);
        let Some(best) = proofs().max_by_key(|proof| proof.rank(self.sign)) else {
            return state.stats.proof;
        };
        (best.rank(self.sign) > 0 || proofs().count() == self.evaluation.moves.len())
            .then_some(Proof { plies: best.plies.saturating_add(1), ..best })
    }

    /// The best line from here, of at most `length` moves.
    pub fn variation(&self, length: usize) -> Vec<Step<G::Move>> {
        let mut steps = Vec::new();
        let mut next = self.best_child();
        while let Some((step, child)) = next.filter(|_| steps.len() < length) {
            steps.push(step);
            next = child.best_child();
        }
        steps
    }

    fn best_child(&self) -> Option<(Step<G::Move>, Arc<Self>)> {
        let state = self.peek();
        let merit = |edge: &Edge<G>| {
            let rank = edge.stats.proof.map_or(0, |proof| proof.rank(self.sign));
            // Among equals, a better utility decides.
            (rank, (edge.weight + 0.25 * (self.sign * edge.stats.utility + 4.0)).to_bits())
        };
        let visited = state.edges.iter().zip(&self.evaluation.moves).filter(|it| it.0.visits > 0);
        let (edge, &chosen) = visited.rev().max_by_key(|(edge, _)| merit(edge))?;
        Some((
            Step { chosen, visits: edge.stats.visits, edge_visits: edge.visits },
            edge.child.clone()?,
        ))
    }

    /// Gives `take` the evaluations below this node, with shares that add up to 1. Heavy lines
    /// count by the square of their weight, and the lightest are stood in for by their first node.
    pub fn average(&self, take: &mut impl FnMut(&G::Extra, f32)) {
        let least = 0.5 / (self.peek().stats.visits as f32).powf(0.75);
        self.spread(1.0, least, take);
    }

    fn spread(&self, share: f32, least: f32, take: &mut impl FnMut(&G::Extra, f32)) {
        let state = self.peek();
        let edges = state.edges.iter().filter(|_| share >= least);
        let children: Vec<_> =
            edges.filter_map(|it| Some((it.child.clone()?, it.weight))).collect();
        let own_weight = state.own_weight;
        drop(state);
        let weight: f32 = children.iter().map(|(_, weight)| weight).sum();
        let squares: f32 = children.iter().map(|(_, weight)| weight * weight).sum();
        let theirs = share * weight / (weight + own_weight);
        take(&self.evaluation.extra, share - theirs);
        for (child, weight) in children {
            child.spread(theirs * weight * weight / squares, least, take);
        }
    }
}

impl<G: Game> Drop for Node<G> {
    fn drop(&mut self) {
        self.memory.fetch_sub(self.bytes(), Ordering::Relaxed);
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        if let Some(mut all) = self.pattern.as_deref().map(lock) {
            all.error -= FORGOTTEN * state.bias.error;
            all.weight -= FORGOTTEN * state.bias.weight;
        }
        // A loop, since a line may be deeper than the stack.
        let mut edges = std::mem::take(&mut state.edges);
        while let Some(edge) = edges.pop() {
            if let Some(child) = edge.child.and_then(Arc::into_inner) {
                edges.append(&mut child.peek().edges);
            }
        }
    }
}
