//! One thread's part of a search: down to a batch of leaves, and up again with their values.
//!
//! A batch's playouts go down and come up together, so that a node that many of them pass is locked
//! and summed once. Otherwise the root's lock would set the pace on a large GPU.

use std::mem::take;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::node::{Context, Node};
use super::select::choose;
use super::tree::Tree;
use super::{Evaluation, Game, Stats};
use crate::{Cancel, Error};

/// An edge that some of the batch's playouts took, or the root. Siblings lie together, after
/// their parent.
struct Branch<G: Game> {
    parent: Option<usize>,
    edge: usize,
    depth: usize,
    /// `None` until its first evaluation has come back.
    node: Option<Arc<Node<G>>>,
    stats: Stats,
    /// Playouts that its parent is yet to be told of.
    finished: u32,
    withdrawn: u32,
}

struct Leaf {
    branch: usize,
    key: u64,
    cache_key: u64,
}

pub(super) struct Worker<'a, G: Game> {
    tree: &'a Tree<G>,
    context: Context<'a, G>,
    random: Rng,
    branches: Vec<Branch<G>>,
    leaves: Vec<Leaf>,
    positions: Vec<G::Position>,
    /// A branch for each playout that met a leaf that is being evaluated.
    collisions: Vec<usize>,
}

impl<'a, G: Game> Worker<'a, G> {
    pub fn new(tree: &'a Tree<G>, context: Context<'a, G>) -> Self {
        let (random, branches, leaves, positions, collisions) = Default::default();
        Self { tree, context, random, branches, leaves, positions, collisions }
    }

    /// Evaluates up to `size` leaves, within the playouts that the tree has left. Tells whether any
    /// playout was finished.
    pub fn batch(&mut self, size: usize, cancel: &Cancel) -> Result<bool, Error> {
        let (counts, mut done) = (&self.tree.counts, 0);
        self.branches.clear();
        // A collision keeps its virtual loss for a while, which turns the next playouts elsewhere.
        while self.leaves.len() < size && self.collisions.len() < size && done < 4 * size + 16 {
            let (wanted, start) = ((size - self.leaves.len()) as u64, self.branches.len());
            let reserve = |left: u64| (left > 0).then(|| left.saturating_sub(wanted));
            let Ok(left) = counts.left.fetch_update(Relaxed, Relaxed, reserve) else { break };
            self.descend(left.min(wanted) as u32);
            done += self.back_up(start);
        }
        self.collisions.drain(..).for_each(|branch| self.branches[branch].withdrawn += 1);
        self.back_up(0);
        let (leaves, positions) = (take(&mut self.leaves), take(&mut self.positions));
        if leaves.is_empty() {
            return Ok(done > 0);
        }
        let evaluations = self.context.game.evaluate(&positions, cancel).inspect_err(|_| {
            leaves.iter().for_each(|leaf| self.branches[leaf.branch].withdrawn += 1);
            self.back_up(0);
        })?;
        counts.evaluations.fetch_add(leaves.len() as u64, Relaxed);
        for ((leaf, position), evaluation) in leaves.iter().zip(&positions).zip(evaluations) {
            self.expand(leaf, position, self.tree.cache.insert(leaf.cache_key, evaluation));
        }
        Ok(self.back_up(0) > 0)
    }

    /// Sends `count` playouts down from the root.
    fn descend(&mut self, count: u32) {
        let root = self.tree.rooted();
        // With each branch go the visits that its edge has had or will have, and its playouts.
        let mut open = vec![(self.branch(None, 0, Some(root.node.clone())), u32::MAX, count)];
        while let Some((at, credited, count)) = open.pop() {
            let Some(node) = self.branches[at].node.clone() else {
                let first = u32::from(credited == 0);
                self.collisions.extend((first..count).map(|_| at));
                if first == 1 {
                    self.reach(at);
                }
                continue;
            };
            let (mut state, is_root) = (node.lock(&self.context), self.branches[at].depth == 0);
            // A child that other parents have searched has news for this one already.
            let with_news = state.stats.visits.saturating_sub(credited).min(count);
            let going = if is_root || state.stats.proof.is_none() { count - with_news } else { 0 };
            let moves = if is_root { &root.moves[..] } else { &[] };
            let mut ended = count;
            for (index, taken) in
                choose(&self.context, &node, &mut state, moves, going, &mut self.random)
            {
                let edge = &state.edges[index];
                let credited = edge.visits + edge.in_flight - taken;
                open.push((self.branch(Some(at), index, edge.child.clone()), credited, taken));
                ended -= taken;
            }
            if ended > with_news {
                node.stay(&mut state, &self.context, ended - with_news);
            }
            self.finish(at, state.stats, ended);
        }
    }

    fn branch(&mut self, parent: Option<usize>, edge: usize, node: Option<Arc<Node<G>>>) -> usize {
        let depth = parent.map_or(0, |parent| self.branches[parent].depth + 1);
        let (stats, finished, withdrawn) = Default::default();
        self.branches.push(Branch { parent, edge, depth, node, stats, finished, withdrawn });
        self.branches.len() - 1
    }

    /// Finds out what lies at the end of a new edge. Only now are the moves played.
    fn reach(&mut self, branch: usize) {
        let (tree, game) = (self.tree, self.context.game);
        let (mut moves, mut at) = (Vec::new(), &self.branches[branch]);
        while let Some(parent) = at.parent.map(|parent| &self.branches[parent]) {
            moves.extend(parent.node.iter().map(|node| node.evaluation.moves[at.edge]));
            at = parent;
        }
        let mut position = tree.rooted().position.clone();
        moves.into_iter().rev().for_each(|chosen| game.play(&mut position, chosen));

        let key = Tree::key(game, &position);
        let ended = |evaluation| {
            let new = || tree.node(&self.context, &position, Arc::new(evaluation), None).proven();
            tree.tables.nodes.get_or_insert(key, new)
        };
        if let Some(node) = tree.tables.nodes.get(key).or_else(|| game.end(&position).map(ended)) {
            return self.arrive(branch, node);
        }
        let leaf = Leaf { branch, key, cache_key: game.cache_key(&position) };
        match tree.cache.get(leaf.cache_key) {
            Some(evaluation) => self.expand(&leaf, &position, evaluation),
            None => {
                self.leaves.push(leaf);
                self.positions.push(position);
            }
        }
    }

    fn expand(&mut self, leaf: &Leaf, position: &G::Position, evaluation: Arc<Evaluation<G>>) {
        let (tree, Context { game, params, .. }) = (self.tree, &self.context);
        let evaluation = game.restrict(position, &evaluation).map_or(evaluation, Arc::new);
        let pattern = (params.bias > 0.0).then(|| game.pattern(position)).flatten();
        let pattern = pattern.map(|key| tree.tables.patterns.get_or_insert(key, Default::default));
        let new = || tree.node(&self.context, position, evaluation, pattern);
        self.arrive(leaf.branch, tree.tables.nodes.get_or_insert(leaf.key, new));
    }

    fn arrive(&mut self, branch: usize, node: Arc<Node<G>>) {
        let stats = node.lock(&self.context).stats;
        self.branches[branch].node = Some(node);
        self.finish(branch, stats, 1);
    }

    /// So many playouts end at `branch`.
    fn finish(&mut self, branch: usize, stats: Stats, count: u32) {
        let (branch, counts) = (&mut self.branches[branch], &self.tree.counts);
        if count > 0 {
            (branch.stats, branch.finished) = (stats, branch.finished + count);
            counts.depths.fetch_add(branch.depth as u64 * u64::from(count), Relaxed);
            counts.deepest.fetch_max(branch.depth, Relaxed);
        }
    }

    /// Tells each node of what has happened below it, in the branches from `start` on. Gives the
    /// playouts that were finished.
    fn back_up(&mut self, start: usize) -> usize {
        let (counts, mut end, mut done) = (&self.tree.counts, self.branches.len(), 0);
        while end > start {
            let parent = self.branches[end - 1].parent;
            let siblings =
                self.branches[start..end].iter().rev().take_while(|it| it.parent == parent);
            let first = end - siblings.count();
            let (earlier, siblings) = self.branches[..end].split_at_mut(first);
            end = first;
            let finished: u32 = siblings.iter().map(|it| it.finished).sum();
            let withdrawn: u32 = siblings.iter().map(|it| it.withdrawn).sum();
            match parent.map(|parent| &mut earlier[parent]) {
                _ if finished + withdrawn == 0 => {}
                Some(parent) => {
                    let node = parent.node.as_ref().expect("only a node has branches");
                    let mut state = node.lock(&self.context);
                    for child in &*siblings {
                        let edge = &mut state.edges[child.edge];
                        edge.in_flight -= child.finished + child.withdrawn;
                        if let Some(node) = child.node.as_ref().filter(|_| child.finished > 0) {
                            edge.visit(node, child.stats, child.finished);
                        }
                    }
                    if finished > 0 {
                        parent.stats = node.recompute(&mut state, &self.context);
                    }
                    parent.finished += finished;
                    parent.withdrawn += withdrawn;
                }
                None => {
                    counts.playouts.fetch_add(finished.into(), Relaxed);
                    counts.left.fetch_add(withdrawn.into(), Relaxed);
                    done += finished as usize;
                }
            }
            siblings.iter_mut().for_each(|it| (it.finished, it.withdrawn) = (0, 0));
        }
        done
    }
}
