//! The threads of a CPU backend, which end with it.

use std::thread::{self, JoinHandle};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::cores;
use crate::backend::Error;

pub struct Threads {
    pool: Option<ThreadPool>,
    handles: Vec<JoinHandle<()>>,
}

impl Threads {
    /// The most that are started. Idle threads search each other's queues, so thousands would stall.
    pub const MOST: usize = 256;

    /// How many compute if the caller leaves it open: one for each core that is not a little one.
    pub fn usual() -> usize {
        usual(&cores::big())
    }

    pub fn start(count: usize) -> Result<Self, Error> {
        Self::on(Some(count), cores::big())
    }

    /// They stay on the `big` cores, unless they are more. The caller's thread does the work of one
    /// that may run anywhere.
    pub(super) fn on(count: Option<usize>, big: Vec<usize>) -> Result<Self, Error> {
        let count = count.unwrap_or_else(|| usual(&big)).clamp(1, Self::MOST);
        let big = if count <= big.len() { big } else { Vec::new() };
        let mut threads = Self { pool: None, handles: Vec::new() };
        if count > 1 || !big.is_empty() {
            let pool = ThreadPoolBuilder::new().num_threads(count);
            let pool = pool.start_handler(move |_| cores::pin(&big)).spawn_handler(|worker| {
                let thread = thread::Builder::new().name("clforge-cpu".to_owned());
                threads.handles.push(thread.spawn(|| worker.run())?);
                Ok(())
            });
            let failed = |error| Error(format!("cannot start {count} threads: {error}"));
            threads.pool = Some(pool.build().map_err(failed)?);
        }
        Ok(threads)
    }

    pub fn count(&self) -> usize {
        self.handles.len().max(1)
    }

    /// Runs `work` for all the items at once. Parallel iterators inside it use these threads.
    pub fn each<T: Send, R: Send>(
        &self,
        items: &mut [T],
        work: impl Fn(&mut T) -> R + Sync,
    ) -> Vec<R> {
        use rayon::prelude::*;
        match &self.pool {
            Some(pool) => {
                pool.install(|| items.par_iter_mut().with_max_len(1).map(&work).collect())
            }
            None => items.iter_mut().map(work).collect(),
        }
    }
}

fn usual(big: &[usize]) -> usize {
    let all = thread::available_parallelism().map_or(1, usize::from);
    if big.is_empty() { all } else { all.min(big.len()) }
}

impl Drop for Threads {
    /// Waits for them, since a library may be unloaded next.
    fn drop(&mut self) {
        let Some(pool) = self.pool.take() else { return };
        drop(pool);
        self.handles.drain(..).for_each(|handle| drop(handle.join()));
        // Rayon's queues keep a record of each thread, which a leak checker reports until someone
        // sweeps them. Sweeping registers the thread that does it, so the caller's is spared.
        let sweeper = thread::Builder::new().spawn(|| crossbeam_epoch::pin().flush());
        drop(sweeper.map(JoinHandle::join));
    }
}
