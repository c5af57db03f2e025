//! A search from one root to the next.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::node::{Bias, Context, Node};
use super::select::RootMove;
use super::table::Table;
use super::worker::Worker;
use super::{Cache, Evaluation, Game, Params, Stats};
use crate::evaluator::Width;
use crate::support::{lock, mix, return_freed_memory};
use crate::{Cancel, Error};

/// Visits are counted in 32 bits.
const MOST_VISITS: u64 = 1 << 31;
/// A larger tree is freed on a thread of its own, and not on the player's clock.
const QUICKLY_FREED: usize = 8 << 20;
/// At most one in this many of a search's visits is in flight, since those are placed blindly.
const VISITS_FOR_EACH_IN_FLIGHT: u64 = 8;

/// Where a search starts.
pub struct Root<G: Game> {
    pub position: G::Position,
    /// With only the moves that are to be searched. [`Cache::evaluate`] gives the whole one.
    pub evaluation: Arc<Evaluation<G>>,
    /// Points that count for White after these moves, when the root weighs them.
    pub bonuses: Vec<(G::Move, f32)>,
    /// Passed to [`Game::utility`], such as the score that is now expected.
    pub anchor: f32,
    /// What earlier roots found is kept only if this is the same. It stands for whatever the
    /// game's answers depend on, beyond the position.
    pub identity: u64,
}

impl<G: Game> Root<G> {
    pub fn new(position: G::Position, evaluation: Arc<Evaluation<G>>) -> Self {
        Self { position, evaluation, bonuses: Vec::new(), anchor: 0.0, identity: 0 }
    }
}

/// When a search ends. The default is never.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// Of the root, with those that it had before.
    pub visits: Option<u64>,
    /// New visits.
    pub playouts: Option<u64>,
    /// No batch starts that is expected to end after it, once some move has a visit.
    pub deadline: Option<Instant>,
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// One of its [`Limits`].
    Limit,
    /// The tree has used its memory. It can still be read, and a later root frees some of it.
    Full,
    /// By the caller.
    Stopped,
}

/// What the search of one root has done.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub playouts: u64,
    /// Those that the network answered.
    pub evaluations: u64,
    pub mean_depth: f32,
    pub greatest_depth: usize,
    pub bytes: usize,
}

#[derive(Default)]
pub(super) struct Counts {
    /// The playouts that may still start.
    pub left: AtomicU64,
    pub playouts: AtomicU64,
    pub evaluations: AtomicU64,
    pub depths: AtomicU64,
    pub deepest: AtomicUsize,
}

pub(super) struct Tables<G: Game> {
    pub nodes: Table<Node<G>>,
    pub patterns: Table<Mutex<Bias>>,
}

pub(super) struct Rooted<G: Game> {
    pub position: G::Position,
    /// In no table, since its moves may be restricted.
    pub node: Arc<Node<G>>,
    pub moves: Vec<RootMove>,
    pub params: Params,
    pub anchor: f32,
    key: u64,
    identity: u64,
}

pub struct Tree<G: Game> {
    pub(super) cache: Arc<Cache<G>>,
    pub(super) tables: Arc<Tables<G>>,
    pub(super) counts: Counts,
    root: Option<Rooted<G>>,
    memory: Arc<AtomicUsize>,
    most_bytes: usize,
    /// The visits that a root gets even when the memory is used up.
    sure_visits: u64,
    freeing: Option<JoinHandle<()>>,
}

impl<G: Game> Tree<G> {
    /// It stops growing at `most_bytes`.
    pub fn new(cache: Arc<Cache<G>>, most_bytes: usize) -> Self {
        let (tables, counts, memory) = (Tables::new(), Counts::default(), Arc::default());
        Self {
            cache,
            tables,
            counts,
            root: None,
            memory,
            most_bytes,
            sure_visits: 2,
            freeing: None,
        }
    }

    /// Another tree, with the same cache and the same bytes to share. Whatever the others take, it
    /// can do a small search.
    pub fn sibling(&self) -> Self {
        let mut sibling = Self::new(self.cache.clone(), self.most_bytes);
        (sibling.memory, sibling.sure_visits) = (self.memory.clone(), 500);
        sibling
    }

    pub fn most_bytes(&self) -> usize {
        self.most_bytes
    }

    pub fn cache(&self) -> &Arc<Cache<G>> {
        &self.cache
    }

    /// Forgets everything but the cache.
    pub fn clear(&mut self) {
        let old = self.root.take().map(|old| old.node);
        self.free(old);
        self.tables = Tables::new();
    }

    /// As [`Self::clear`], for a tree whose siblings may need the memory next.
    pub fn release(&mut self) {
        let was_large = self.memory.load(Relaxed) >= QUICKLY_FREED.min(self.most_bytes / 8);
        self.clear();
        if was_large {
            self.wait_until_freed();
            return_freed_memory();
        }
    }

    /// What earlier searches know of `position`, if [`Root::identity`] is this.
    pub fn known(&self, game: &G, position: &G::Position, identity: u64) -> Option<Stats> {
        Some(self.find(Self::key(game, position), identity)?.peek().stats)
    }

    fn find(&self, key: u64, identity: u64) -> Option<Arc<Node<G>>> {
        let old = self.root.as_ref().filter(|old| old.identity == identity)?;
        if old.key == key { Some(old.node.clone()) } else { self.tables.nodes.get(key) }
    }

    /// Moves to a new root, with whatever is known below it. The rest is freed.
    pub fn start(&mut self, game: &G, params: &Params, root: Root<G>) {
        let Root { position, evaluation, bonuses, anchor, identity } = root;
        let (key, context) = (Self::key(game, &position), Context { game, params, anchor });
        // A node's edges are those of its first moves, so the moves that have some go first.
        let (mut policy, mut edges) = (Vec::from_iter(evaluation.policy()), Vec::new());
        match self.find(key, identity) {
            None => self.clear(),
            Some(old) => {
                let state = old.lock(&context);
                for at in 0..policy.len() {
                    let mut known = old.evaluation.moves.iter().zip(&state.edges);
                    let edge = known.find(|(it, edge)| **it == policy[at].0 && edge.visits > 0);
                    if let Some((_, edge)) = edge {
                        policy[edges.len()..=at].rotate_right(1);
                        edges.push(edge.clone());
                    }
                }
            }
        }
        let moves = policy.iter().map(|&(chosen, prior)| RootMove {
            reach: prior.powf(1.0 / (4.0 * params.wide_root + 1.0)),
            bonus: bonuses.iter().find(|(it, _)| *it == chosen).map_or(0.0, |(_, bonus)| *bonus),
        });
        let evaluation = Evaluation {
            moves: policy.iter().map(|it| it.0).collect(),
            priors: policy.iter().map(|it| it.1).collect(),
            value: evaluation.value,
            extra: evaluation.extra.clone(),
        };
        let node = Arc::new(self.node(&context, &position, Arc::new(evaluation), None));
        let mut state = node.peek();
        state.edges = edges;
        node.recompute(&mut state, &context);
        drop(state);

        let (moves, params) = (moves.collect(), params.clone());
        let old =
            self.root.replace(Rooted { position, node, moves, params, anchor, key, identity });
        self.free(old.map(|old| old.node));
        self.counts = Counts::default();
    }

    /// Searches the root until a limit, or until `cancel` is set or `watch` returns false. `watch`
    /// is called on this thread after each of its batches, and may take a [`Self::report`].
    /// `width` is told before each batch how many playouts may be in flight, as is [`crate::Evaluator::width`].
    ///
    /// # Panics
    /// If there is no root.
    pub fn run(
        &mut self,
        game: &G,
        limits: Limits,
        width: impl Fn(usize) -> Width + Sync,
        cancel: &Cancel,
        mut watch: impl FnMut(&Self) -> bool,
    ) -> Result<End, Error> {
        if self.memory.load(Relaxed) > self.most_bytes / 2 {
            self.wait_until_freed();
        }
        let had = u64::from(self.stats().visits);
        let left = limits.visits.unwrap_or(u64::MAX).min(MOST_VISITS).saturating_sub(had);
        let left = left.min(limits.playouts.unwrap_or(u64::MAX));
        self.counts.left = left.into();
        let (tree, goal) = (&*self, had + left);
        // A young tree cannot place many playouts well, however many are to come.
        let width = || {
            let most =
                (goal / VISITS_FOR_EACH_IN_FLIGHT).clamp(1, 4 + u64::from(tree.stats().visits));
            let Width { threads, batch } = width(most as usize);
            let threads = threads.clamp(1, most as usize);
            Width { threads, batch: batch.clamp(1, most as usize / threads) }
        };

        let (halt, ending) = (cancel.child(), Mutex::new(None));
        let work = |number: usize, watch: &mut dyn FnMut(&Self) -> bool| {
            let mut worker = Worker::new(tree, tree.context(game));
            let mut last_batch = Duration::ZERO;
            let end = loop {
                let (started, visits) = (Instant::now(), u64::from(tree.stats().visits));
                if halt.is_set() {
                    break Ok(End::Stopped);
                } else if tree.memory.load(Relaxed) > tree.most_bytes && visits >= tree.sure_visits
                {
                    break Ok(End::Full);
                } else if visits >= goal
                    || visits > 1 && limits.deadline.is_some_and(|it| started + last_batch >= it)
                {
                    break Ok(End::Limit);
                }
                let Width { threads, batch } = width();
                let size = if number < threads { batch } else { 0 };
                match worker.batch(size, &halt) {
                    Ok(true) => last_batch = started.elapsed(),
                    Ok(false) => thread::sleep(Duration::from_micros(100)),
                    Err(Error::Cancelled) => break Ok(End::Stopped),
                    Err(error) => break Err(error),
                }
                if !watch(tree) {
                    break Ok(End::Stopped);
                }
            };
            lock(&ending).get_or_insert(end);
            halt.set();
        };
        thread::scope(|scope| {
            // Should a thread panic, the others must not wait for its playouts.
            let _halt = halt.on_drop();
            let mut started = 1;
            work(0, &mut |tree| {
                while started < width().threads {
                    let (work, halt, number) = (&work, &halt, started);
                    let thread = thread::Builder::new().name("clforge-search".to_owned());
                    let _ = thread.spawn_scoped(scope, move || {
                        let _halt = halt.on_drop();
                        work(number, &mut |_| true);
                    });
                    started += 1;
                }
                watch(tree)
            });
        });
        lock(&ending).take().unwrap_or(Ok(End::Stopped))
    }

    /// The root's.
    pub fn stats(&self) -> Stats {
        self.rooted().node.peek().stats
    }

    pub fn progress(&self) -> Progress {
        let Counts { playouts, evaluations, depths, deepest, .. } = &self.counts;
        let playouts = playouts.load(Relaxed);
        Progress {
            playouts,
            evaluations: evaluations.load(Relaxed),
            mean_depth: depths.load(Relaxed) as f32 / playouts.max(1) as f32,
            greatest_depth: deepest.load(Relaxed),
            bytes: self.memory.load(Relaxed),
        }
    }

    pub(super) fn rooted(&self) -> &Rooted<G> {
        self.root.as_ref().expect("a tree is started before it is used")
    }

    pub(super) fn context<'a>(&'a self, game: &'a G) -> Context<'a, G> {
        Context { game, params: &self.rooted().params, anchor: self.rooted().anchor }
    }

    pub(super) fn key(game: &G, position: &G::Position) -> u64 {
        mix(game.key(position), game.ply(position) as u64)
    }

    pub(super) fn node(
        &self,
        context: &Context<G>,
        position: &G::Position,
        evaluation: Arc<Evaluation<G>>,
        pattern: Option<Arc<Mutex<Bias>>>,
    ) -> Node<G> {
        let sign = context.game.to_move(position).sign();
        Node::new(context, evaluation, sign, pattern, &self.memory)
    }

    fn free(&mut self, old: Option<Arc<Node<G>>>) {
        let Some(old) = old else { return };
        let (tables, earlier) = (self.tables.clone(), self.freeing.take());
        let free = move || {
            drop((earlier.map(JoinHandle::join), old));
            tables.nodes.sweep();
            tables.patterns.sweep();
        };
        if self.memory.load(Relaxed) < QUICKLY_FREED {
            free();
        } else {
            self.freeing = thread::Builder::new().spawn(free).ok();
        }
    }

    fn wait_until_freed(&mut self) {
        drop(self.freeing.take().map(JoinHandle::join));
    }
}

impl<G: Game> Drop for Tree<G> {
    /// A library may be unloaded next.
    fn drop(&mut self) {
        self.wait_until_freed();
    }
}

impl<G: Game> Tables<G> {
    fn new() -> Arc<Self> {
        Arc::new(Self { nodes: Table::new(), patterns: Table::new() })
    }
}
