//! The lines that go into a protocol, and what comes out of it.
//!
//! Besides text, a protocol tells which lines it has finished with, and which would bring a new
//! process to the same state. So a supervisor can replace a process that a driver has killed.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Cancel;
use crate::support::lock;

/// What a protocol says at one go.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Message {
    /// For the client: whole lines, each with its end.
    pub text: String,
    /// For a person: one line, with none.
    pub log: Option<String>,
    /// The number of the line that it answers.
    pub request: u64,
    /// The client needs only the first of this request's messages with the same number here.
    pub once: Option<u64>,
    /// With the last message of a request: what a new process must be told.
    pub finished: Option<Vec<Keep>>,
}

/// A line that restores some state.
#[derive(Debug, Serialize, Deserialize)]
pub struct Keep {
    pub line: String,
    /// It makes the earlier lines of this subject needless.
    pub replaces: bool,
    pub subject: String,
}

impl Keep {
    /// The last word on `subject`.
    pub fn latest(subject: &str, line: impl Into<String>) -> Self {
        Self { line: line.into(), replaces: true, subject: subject.to_owned() }
    }

    /// One more step in `subject`.
    pub fn further(subject: &str, line: impl Into<String>) -> Self {
        Self { replaces: false, ..Self::latest(subject, line) }
    }
}

/// Where a protocol's messages go, from any thread.
#[derive(Clone)]
pub struct Output(Arc<dyn Fn(Message) + Send + Sync>);

impl Output {
    pub fn new(take: impl Fn(Message) + Send + Sync + 'static) -> Self {
        Self(Arc::new(take))
    }

    /// GUIs read the log too, and some take a line for a failure or a reply by a word in it.
    pub fn log(&self, line: impl AsRef<str>) {
        let mut line = line.as_ref().replace('\n', " ").replace(" -> ", " to ");
        while let Some(at) = line.to_ascii_lowercase().find("error") {
            line.replace_range(at..at + "error".len(), "fault");
        }
        self.announce(format!("note: {line}"));
    }

    /// A line of the log that GUIs wait for, word for word.
    pub fn announce(&self, line: impl Into<String>) {
        self.0(Message { log: Some(line.into()), ..Message::default() });
    }
}

/// One line from the client. Dropping it finishes it.
pub struct Request {
    pub text: String,
    /// 0 for a line that restores state, whose replies go nowhere.
    number: u64,
    output: Output,
    last: Option<Message>,
}

impl Request {
    pub fn print(&self, text: String) {
        self.send(Message { text, ..Message::default() });
    }

    /// Prints what the client must not get twice, should a new process take the request over.
    pub fn print_once(&self, number: u64, text: String) {
        self.send(Message { text, once: Some(number), ..Message::default() });
    }

    /// Prints the last text, and notes the change of state, at one go.
    pub fn finish(mut self, text: String, keep: Vec<Keep>) {
        self.last = Some(Message { text, finished: Some(keep), ..Message::default() });
    }

    fn send(&self, message: Message) {
        if self.number != 0 {
            self.output.0(Message { request: self.number, ..message });
        }
    }
}

impl Drop for Request {
    fn drop(&mut self) {
        let silent = Message { finished: Some(Vec::new()), ..Message::default() };
        let last = self.last.take().unwrap_or(silent);
        self.send(last);
    }
}

/// The client's lines. Clones share them: one side sends, and the protocol takes.
#[derive(Clone)]
pub struct Input(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    arrived: Condvar,
    output: Output,
    shutdown: Cancel,
}

#[derive(Default)]
struct State {
    lines: VecDeque<(u64, String)>,
    is_closed: bool,
    interrupt: Option<Cancel>,
}

impl Input {
    pub fn new(output: Output) -> Self {
        let (state, arrived, shutdown) = Default::default();
        Self(Arc::new(Shared { state, arrived, output, shutdown }))
    }

    pub fn output(&self) -> &Output {
        &self.0.output
    }

    /// Adds a line, with a number from 1 that no other has, or with 0 if it only restores state.
    pub fn send(&self, number: u64, line: &str) {
        let line = line.trim_start_matches('\u{feff}').trim().to_owned();
        self.change(|state| state.lines.push_back((number, line)));
    }

    /// No more lines will come. Those that have are still answered.
    pub fn close(&self) {
        self.change(|state| state.is_closed = true);
    }

    /// Ends the protocol as soon as it can, with nothing more answered.
    pub fn shut_down(&self) {
        self.0.shutdown.set();
        self.change(|state| (state.is_closed, state.lines) = (true, VecDeque::new()));
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.0.state);
        change(&mut state);
        state.interrupt.take().iter().for_each(Cancel::set);
        self.0.arrived.notify_all();
    }

    /// Waits for a line. `None` once there will be no more.
    pub fn next(&self) -> Option<Request> {
        self.wait();
        self.try_next()
    }

    pub fn try_next(&self) -> Option<Request> {
        let (number, text) = lock(&self.0.state).lines.pop_front()?;
        Some(Request { text, number, output: self.0.output.clone(), last: None })
    }

    /// Waits until a line is there to take, or none will come.
    pub fn wait(&self) {
        let is_idle = |state: &mut State| state.lines.is_empty() && !state.is_closed;
        drop(
            self.0
                .arrived
                .wait_while(lock(&self.0.state), is_idle)
                .unwrap_or_else(PoisonError::into_inner),
        );
    }

    /// [`Self::wait`], for so long.
    pub fn wait_at_most(&self, patience: Duration) {
        let is_idle = |state: &mut State| state.lines.is_empty() && !state.is_closed;
        drop(self.0.arrived.wait_timeout_while(lock(&self.0.state), patience, is_idle));
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.0.state).is_closed
    }

    /// For work that the next line, or the end of the input, should stop. There is one at a time.
    pub fn interrupt(&self) -> Cancel {
        let (mut state, cancel) = (lock(&self.0.state), self.until_shutdown());
        if state.is_closed || !state.lines.is_empty() {
            cancel.set();
        }
        state.interrupt.insert(cancel).clone()
    }

    /// For all other work.
    pub fn until_shutdown(&self) -> Cancel {
        self.0.shutdown.child()
    }
}
