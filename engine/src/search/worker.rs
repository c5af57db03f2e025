//! One thread's part of a search: down to a batch of leaves, and up again with their values.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::node::{Context, Edge, Node};
use super::select::choose;
use super::tree::Tree;
use super::{Evaluation, Game, Stats};
use crate::{Cancel, Error};

/// Each node on the way down, with the edge that was taken from it.
type Path<G> = Vec<(Arc<Node<G>>, usize)>;

enum Playout<G: Game> {
    /// It needed no network, and is backed up.
    Done,
    Leaf(Leaf<G>, G::Position),
    /// It met a leaf that is being evaluated.
    Collision(Path<G>),
}

struct Leaf<G: Game> {
    path: Path<G>,
    key: u64,
    cache_key: u64,
}

pub(super) struct Worker<'a, G: Game> {
    pub tree: &'a Tree<G>,
    pub context: Context<'a, G>,
    pub random: Rng,
}

impl<G: Game> Worker<'_, G> {
    /// Evaluates up to `size` leaves, within the playouts that the tree has left. Tells whether any
    /// playout was finished.
    pub fn batch(&mut self, size: usize, cancel: &Cancel) -> Result<bool, Error> {
        let counts = &self.tree.counts;
        let (mut leaves, mut positions, mut collisions) = (Vec::new(), Vec::new(), Vec::new());
        let mut done = 0;
        // A collision keeps its virtual loss for a while, which turns the next playouts elsewhere.
        while leaves.len() < size && collisions.len() < size && done < 4 * size + 16 {
            if counts.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err() {
                break;
            }
            match self.descend() {
                Playout::Done => done += 1,
                Playout::Collision(path) => collisions.push(path),
                Playout::Leaf(leaf, position) => {
                    leaves.push(leaf);
                    positions.push(position);
                }
            }
        }
        collisions.into_iter().for_each(|path| self.withdraw(path));
        if leaves.is_empty() {
            return Ok(done > 0);
        }
        let evaluations = match self.context.game.evaluate(&positions, cancel) {
            Ok(evaluations) => evaluations,
            Err(error) => {
                leaves.into_iter().for_each(|leaf| self.withdraw(leaf.path));
                return Err(error);
            }
        };
        counts.evaluations.fetch_add(leaves.len() as u64, Relaxed);
        for ((leaf, position), evaluation) in leaves.into_iter().zip(&positions).zip(evaluations) {
            let evaluation = self.tree.cache.insert(leaf.cache_key, evaluation);
            self.expand(leaf, position, evaluation);
        }
        Ok(true)
    }

    fn descend(&mut self) -> Playout<G> {
        let (context, root) = (&self.context, self.tree.rooted());
        let (mut path, mut node) = (Path::with_capacity(32), root.node.clone());
        // The visits that the edge to `node` has had or will have.
        let mut credited = u32::MAX;
        loop {
            let mut state = node.lock(context);
            let moves = if path.is_empty() { &root.moves[..] } else { &[] };
            // A child that other parents have searched has news for this one already.
            let has_news = state.stats.visits > credited;
            let is_open = !has_news && (path.is_empty() || state.stats.proof.is_none());
            let chosen = is_open.then(|| choose(context, &node, &state, moves, &mut self.random));
            let Some(index) = chosen.flatten() else {
                let stats = if has_news { state.stats } else { node.stay(&mut state, context) };
                drop(state);
                self.back_up(path, node, stats);
                return Playout::Done;
            };
            if index == state.edges.len() {
                // Most nodes never have a second edge.
                state.edges.reserve_exact(usize::from(index < 2));
                state.edges.push(Edge::new());
            }
            let edge = &mut state.edges[index];
            credited = edge.visits + edge.in_flight;
            edge.in_flight += 1;
            let child = edge.child.clone();
            drop(state);
            path.push((node, index));
            match child {
                Some(child) => node = child,
                None if credited > 0 => return Playout::Collision(path),
                None => return self.reach(path),
            }
        }
    }

    /// Finds out what lies at the end of a new edge. Only now are the moves played.
    fn reach(&self, path: Path<G>) -> Playout<G> {
        let (tree, game) = (self.tree, self.context.game);
        let mut position = tree.rooted().position.clone();
        for (node, index) in &path {
            game.play(&mut position, node.evaluation.moves[*index]);
        }
        let key = Tree::key(game, &position);
        let ended = |evaluation| {
            let new = || tree.node(&self.context, &position, Arc::new(evaluation), None).proven();
            tree.tables.nodes.get_or_insert(key, new)
        };
        if let Some(node) = tree.tables.nodes.get(key).or_else(|| game.end(&position).map(ended)) {
            let stats = node.lock(&self.context).stats;
            self.back_up(path, node, stats);
            return Playout::Done;
        }
        let leaf = Leaf { path, key, cache_key: game.cache_key(&position) };
        let Some(evaluation) = tree.cache.get(leaf.cache_key) else {
            return Playout::Leaf(leaf, position);
        };
        self.expand(leaf, &position, evaluation);
        Playout::Done
    }

    fn expand(&self, leaf: Leaf<G>, position: &G::Position, evaluation: Arc<Evaluation<G>>) {
        let (tree, Context { game, params, .. }) = (self.tree, &self.context);
        let evaluation = game.restrict(position, &evaluation).map_or(evaluation, Arc::new);
        let pattern = (params.bias > 0.0).then(|| game.pattern(position)).flatten();
        let pattern = pattern.map(|key| tree.tables.patterns.get_or_insert(key, Default::default));
        let new = || tree.node(&self.context, position, evaluation, pattern);
        let node = tree.tables.nodes.get_or_insert(leaf.key, new);
        let stats = node.lock(&self.context).stats;
        self.back_up(leaf.path, node, stats);
    }

    fn back_up(&self, path: Path<G>, mut child: Arc<Node<G>>, mut stats: Stats) {
        let counts = &self.tree.counts;
        counts.playouts.fetch_add(1, Relaxed);
        counts.depths.fetch_add(path.len() as u64, Relaxed);
        counts.deepest.fetch_max(path.len(), Relaxed);
        for (node, index) in path.into_iter().rev() {
            stats = node.visit(&self.context, index, &child, stats);
            child = node;
        }
    }

    fn withdraw(&self, path: Path<G>) {
        path.iter().for_each(|(node, index)| node.peek().edges[*index].in_flight -= 1);
        self.tree.counts.left.fetch_add(1, Relaxed);
    }
}
