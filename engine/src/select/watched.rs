//! A thread for a driver, which the caller can walk away from when the driver hangs.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use clforge_tune::{Reason, Tripwire};

use crate::backend::opencl::{Failure, Pulse, Result};

/// Compilers recurse deeply, and expect the stack of a main thread.
const STACK: usize = 16 << 20;
/// How long the thread looks for the next request before it sleeps. Waking a thread takes about
/// as long as a small network does on a large GPU.
const SPIN: Duration = Duration::from_micros(50);

/// How long a call that is in the driver may go on once its time is up.
const GRACE: Duration = Duration::from_secs(10);

type Request<T> = Box<dyn FnOnce(&mut T) + Send>;

/// A `T` that lives on a thread of its own.
pub struct Watched<T> {
    /// `None` once the thread has been given up.
    requests: Option<Sender<Request<T>>>,
    /// Closes when `T` has been dropped.
    ended: Receiver<()>,
    thread: JoinHandle<()>,
    pub pulse: Pulse,
    deadline: Duration,
}

impl<T: 'static> Watched<T> {
    /// `deadline` is how long the pulse that `make` is given may stand still during a call.
    pub fn start(
        deadline: Duration,
        make: impl FnOnce(Pulse) -> T + Send + 'static,
    ) -> Result<Self> {
        let (requests, queue) = mpsc::channel::<Request<T>>();
        let (alive, ended) = mpsc::channel();
        let pulse = Pulse::default();
        let theirs = pulse.clone();
        let serve = move || {
            let _alive = alive;
            let mut value = make(theirs);
            while let Some(request) = spin(&queue).or_else(|| queue.recv().ok()) {
                request(&mut value);
            }
        };
        let thread = thread::Builder::new().name("clforge-opencl".to_owned()).stack_size(STACK);
        let thread = thread
            .spawn(serve)
            .map_err(|error| Failure::new(Reason::Unsupported, error.to_string()))?;
        Ok(Self { requests: Some(requests), ended, thread, pulse, deadline })
    }

    /// Runs `call` on the thread. After one failure every call fails.
    pub fn call<R: Send + 'static>(
        &mut self,
        call: impl FnOnce(&mut T) -> R + Send + 'static,
    ) -> Result<R> {
        let gone = || Failure::new(Reason::Crashed, "the driver's thread has ended");
        let requests = self.requests.take().ok_or_else(gone)?;
        let (reply, replies) = mpsc::channel();
        let request = move |value: &mut T| drop(reply.send(call(value)));
        requests.send(Box::new(request)).map_err(|_| gone())?;
        let answer = self.wait(&replies)?.ok_or_else(gone)?;
        self.requests = Some(requests);
        Ok(answer)
    }
}

impl<T> Watched<T> {
    /// `None` if the thread has ended.
    fn wait<R>(&self, replies: &Receiver<R>) -> Result<Option<R>> {
        // Silence is counted in short waits, so a phone that sleeps meanwhile loses only one.
        let wait = (self.deadline / 8).min(Duration::from_secs(1));
        let (mut seen, mut silent) = (self.pulse.count(), Duration::ZERO);
        while silent < self.deadline {
            match replies.recv_timeout(wait) {
                Err(RecvTimeoutError::Timeout) => {
                    let count = self.pulse.count();
                    silent = if count == seen { silent + wait } else { Duration::ZERO };
                    seen = count;
                }
                other => return Ok(other.ok()),
            }
            if silent >= GRACE {
                self.pulse.in_time(Instant::now() - GRACE)?;
            }
        }
        Tripwire::trip_on(&self.thread);
        let text = format!("the driver hung: no answer in {:?}", self.deadline);
        Err(Failure::new(Reason::Hung, text))
    }
}

fn spin<R>(messages: &Receiver<R>) -> Option<R> {
    let started = Instant::now();
    std::iter::repeat_with(|| messages.try_recv().ok())
        .take_while(|message| message.is_some() || started.elapsed() < SPIN)
        .flatten()
        .next()
}

impl<T> Drop for Watched<T> {
    /// Waits until the driver's objects are released. That must not race with the end of the
    /// process, when the driver's own destructors run.
    fn drop(&mut self) {
        if self.requests.take().is_some() {
            let _ = self.wait(&self.ended);
        }
    }
}
