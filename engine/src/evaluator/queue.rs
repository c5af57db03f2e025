//! Joining many callers' positions into batches.
//!
//! It has no thread. A caller that finds the device idle runs a batch for all who wait, so a lone
//! caller pays nothing, and while one batch runs the next one gathers.

use std::collections::{HashMap, VecDeque};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Condvar, Mutex, PoisonError};

use crate::support::lock;
use crate::{Cancel, Error};

pub struct Queue<I, O> {
    state: Mutex<State<I, O>>,
    changed: Condvar,
}

struct State<I, O> {
    waiting: VecDeque<(u64, Vec<I>)>,
    answered: HashMap<u64, Result<Vec<O>, Error>>,
    is_busy: bool,
    tickets: u64,
}

impl<I, O> Queue<I, O> {
    pub fn new() -> Self {
        let (waiting, answered, is_busy, tickets) = Default::default();
        Self {
            state: State { waiting, answered, is_busy, tickets }.into(),
            changed: Condvar::new(),
        }
    }

    /// The answers to `inputs`, from this caller's `run` or another's. Callers are served in turn,
    /// and joined up to `most` inputs. One that is cancelled leaves when the running batch ends.
    pub fn submit(
        &self,
        inputs: Vec<I>,
        most: usize,
        cancel: &Cancel,
        run: impl Fn(&[I]) -> Result<Vec<O>, Error>,
    ) -> Result<Vec<O>, Error> {
        let mut state = lock(&self.state);
        state.tickets += 1;
        let ticket = state.tickets;
        state.waiting.push_back((ticket, inputs));
        loop {
            if let Some(answers) = state.answered.remove(&ticket) {
                return answers;
            }
            if cancel.is_set()
                && let Some(at) = state.waiting.iter().position(|it| it.0 == ticket)
            {
                state.waiting.remove(at);
                return Err(Error::Cancelled);
            }
            if state.is_busy {
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let (mut batch, mut parts) = (Vec::new(), Vec::new());
            while state
                .waiting
                .front()
                .is_some_and(|next| parts.is_empty() || batch.len() + next.1.len() <= most)
            {
                let Some((ticket, inputs)) = state.waiting.pop_front() else { break };
                parts.push((ticket, inputs.len()));
                batch.extend(inputs);
            }
            state.is_busy = true;
            drop(state);

            let (outcome, panicked) = match panic::catch_unwind(AssertUnwindSafe(|| run(&batch))) {
                Ok(outcome) => (outcome, None),
                Err(cause) => {
                    (Err(Error::Device("an evaluation panicked".to_owned())), Some(cause))
                }
            };
            let mut answers = outcome.map(Vec::into_iter);
            state = lock(&self.state);
            for (ticket, count) in parts {
                let part = answers.as_mut().map(|all| all.take(count).collect());
                state.answered.insert(ticket, part.map_err(|error| error.clone()));
            }
            state.is_busy = false;
            drop(state);
            self.changed.notify_all();
            drop(batch);
            if let Some(cause) = panicked {
                panic::resume_unwind(cause);
            }
            state = lock(&self.state);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn callers_that_wait_share_a_batch_and_a_cancelled_one_leaves() {
        let (queue, sizes, cancel) = (&Queue::new(), &Mutex::new(Vec::new()), &Cancel::new());
        let run = |batch: &[u32]| {
            while batch == [0] && lock(&queue.state).waiting.len() < 4 {
                thread::yield_now();
            }
            cancel.set();
            lock(sizes).push(batch.len());
            Ok(batch.iter().map(|input| 10 * input).collect())
        };
        let ask = |inputs: Vec<u32>, cancel: &Cancel| queue.submit(inputs, 6, cancel, run);
        thread::scope(|scope| {
            scope.spawn(|| assert_eq!(ask(vec![0], &Cancel::new()), Ok(vec![0])));
            while !lock(&queue.state).is_busy {
                thread::yield_now();
            }
            for n in 1..4 {
                scope.spawn(move || {
                    assert_eq!(ask(vec![n, 7], &Cancel::new()), Ok(vec![10 * n, 70]))
                });
            }
            while lock(&queue.state).waiting.len() < 3 {
                thread::yield_now();
            }
            assert_eq!(ask(vec![9; 5], cancel), Err(Error::Cancelled));
        });
        assert_eq!(*lock(sizes), [1, 6]);
    }
}
