//! Finding by key what something else keeps alive.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use crate::support::lock;

const SHARDS: usize = 64;

type Shard<T> = Mutex<HashMap<u64, Weak<T>>>;

pub struct Table<T>(Box<[Shard<T>]>);

impl<T> Table<T> {
    pub fn new() -> Self {
        Self((0..SHARDS).map(|_| Mutex::default()).collect())
    }

    pub fn get(&self, key: u64) -> Option<Arc<T>> {
        lock(&self.0[key as usize % SHARDS]).get(&key)?.upgrade()
    }

    pub fn get_or_insert(&self, key: u64, make: impl FnOnce() -> T) -> Arc<T> {
        let mut shard = lock(&self.0[key as usize % SHARDS]);
        let slot = shard.entry(key).or_default();
        slot.upgrade().unwrap_or_else(|| {
            let new = Arc::new(make());
            *slot = Arc::downgrade(&new);
            new
        })
    }

    /// Forgets what is no longer alive.
    pub fn sweep(&self) {
        for shard in &self.0 {
            let mut shard = lock(shard);
            shard.retain(|_, it| it.strong_count() > 0);
            let room = 2 * shard.len();
            shard.shrink_to(room);
        }
    }
}
