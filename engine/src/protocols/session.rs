//! A protocol inside the caller's process, for an app that may not start a program.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::{Input, Output, Protocol, Setup, open};
use crate::support::lock;
use crate::{Error, Evaluator};

/// The log keeps this many lines that nobody has taken.
const LONGEST_LOG: usize = 1000;

/// An engine that is talked to in lines of text. Dropping it stops its searches, and waits for them.
///
/// ```no_run
/// use clforge_engine::{Evaluator, Model, Options, Protocol, Session};
///
/// let network = Evaluator::new(&Model::load("b10c128.bin.gz")?, &Options::default())?;
/// let session = Session::start(Protocol::Gtp, &network, None, "maxVisits = 100")?;
/// session.send("genmove black");
/// println!("{:?}", session.receive(None));
/// # Ok::<(), clforge_engine::Error>(())
/// ```
pub struct Session {
    input: Input,
    sent: AtomicU64,
    said: Arc<(Mutex<Said>, Condvar)>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Said {
    lines: VecDeque<String>,
    log: VecDeque<String>,
    has_ended: bool,
}

impl Session {
    /// `human` is a human-SL network, and `config` the text of one of KataGo's configurations.
    pub fn start(
        protocol: Protocol,
        network: &Evaluator,
        human: Option<&Evaluator>,
        config: &str,
    ) -> Result<Self, Error> {
        let mut setup =
            Setup { network: Some(network.clone()), human: human.cloned(), ..Setup::default() };
        setup.config.parse(config)?;
        let said = Arc::<(Mutex<Said>, Condvar)>::default();
        let (heard, ended) = (said.clone(), Ended(said.clone()));
        let input = Input::new(Output::new(move |message| {
            let mut said = lock(&heard.0);
            said.lines.extend(message.text.lines().map(str::to_owned));
            said.log.extend(message.log);
            if said.log.len() > LONGEST_LOG {
                said.log.pop_front();
            }
            heard.1.notify_all();
        }));
        let serve = open(protocol, setup, input.clone())?;
        let thread = thread::Builder::new().name("clforge-session".to_owned()).spawn(move || {
            let _ended = ended;
            serve();
        });
        let thread = Some(thread.map_err(|error| Error::Device(format!("no thread: {error}")))?);
        Ok(Self { input, sent: 0.into(), said, thread })
    }

    /// Gives it one line or several, and returns at once.
    pub fn send(&self, text: &str) {
        for line in text.strip_suffix('\n').unwrap_or(text).split('\n') {
            self.input.send(self.sent.fetch_add(1, Ordering::Relaxed) + 1, line);
        }
    }

    /// Its next line, without the line's end. `None` if it has ended, or after `patience`.
    pub fn receive(&self, patience: Option<Duration>) -> Option<String> {
        let (said, is_silent) =
            (lock(&self.said.0), |said: &mut Said| said.lines.is_empty() && !said.has_ended);
        let waited =
            self.said.1.wait_timeout_while(said, patience.unwrap_or(Duration::MAX), is_silent);
        waited.unwrap_or_else(PoisonError::into_inner).0.lines.pop_front()
    }

    /// Whether it has quit, and its last line has been received.
    pub fn has_ended(&self) -> bool {
        let said = lock(&self.said.0);
        said.has_ended && said.lines.is_empty()
    }

    /// What a program would have written to standard error, since this was last called.
    pub fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.said.0).log).into()
    }

    /// Ends it as soon as it can. That wakes any thread that waits in [`Self::receive`].
    pub fn stop(&self) {
        self.input.shut_down();
    }
}

/// Tells the readers that the thread has ended, in whatever way.
struct Ended(Arc<(Mutex<Said>, Condvar)>);

impl Drop for Ended {
    fn drop(&mut self) {
        lock(&self.0.0).has_ended = true;
        self.0.1.notify_all();
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.stop();
        drop(self.thread.take().map(JoinHandle::join));
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}
