//! Recent evaluations, which any number of trees may share.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use super::{Evaluation, Game};
use crate::support::lock;
use crate::{Cancel, Error};

const SHARDS: usize = 64;
/// What an entry takes in the map and the queue.
const ENTRY_BYTES: usize = 48;

/// Holds a number of bytes, and drops the oldest evaluations first.
pub struct Cache<G: Game> {
    shards: Box<[Mutex<Shard<G>>]>,
    shard_bytes: usize,
}

struct Shard<G: Game> {
    entries: HashMap<u64, Arc<Evaluation<G>>>,
    order: VecDeque<u64>,
    bytes: usize,
}

impl<G: Game> Shard<G> {
    fn new() -> Self {
        Self { entries: HashMap::new(), order: VecDeque::new(), bytes: 0 }
    }
}

impl<G: Game> Cache<G> {
    pub fn new(bytes: usize) -> Arc<Self> {
        let shards = (0..SHARDS).map(|_| Mutex::new(Shard::new())).collect();
        Arc::new(Self { shards, shard_bytes: bytes / SHARDS })
    }

    pub fn clear(&self) {
        self.shards.iter().for_each(|shard| *lock(shard) = Shard::new());
    }

    /// One position's evaluation, from here or from the network.
    pub fn evaluate(
        &self,
        game: &G,
        position: &G::Position,
        cancel: &Cancel,
    ) -> Result<Arc<Evaluation<G>>, Error> {
        let key = game.cache_key(position);
        if let Some(known) = self.get(key) {
            return Ok(known);
        }
        Ok(self.insert(key, game.evaluate(std::slice::from_ref(position), cancel)?.remove(0)))
    }

    pub(super) fn get(&self, key: u64) -> Option<Arc<Evaluation<G>>> {
        lock(&self.shards[key as usize % SHARDS]).entries.get(&key).cloned()
    }

    pub(super) fn insert(&self, key: u64, evaluation: Evaluation<G>) -> Arc<Evaluation<G>> {
        let evaluation = Arc::new(evaluation);
        let shard = &mut *lock(&self.shards[key as usize % SHARDS]);
        shard.entries.entry(key).or_insert_with(|| {
            shard.order.push_back(key);
            shard.bytes += evaluation.bytes() + ENTRY_BYTES;
            evaluation.clone()
        });
        while shard.bytes > self.shard_bytes {
            let oldest = shard.order.pop_front().and_then(|key| shard.entries.remove(&key));
            shard.bytes -= oldest.map_or(shard.bytes, |oldest| oldest.bytes() + ENTRY_BYTES);
        }
        evaluation
    }
}
