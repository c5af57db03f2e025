//! A protocol's lines on standard input and output: directly, or relayed by the supervisor.
//!
//! The supervisor keeps each line until the child has finished with it, and the lines that restore
//! the child's state. So it can start another child, and the client notices only a pause.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufRead, Read, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::{iter, thread};

use clforge_engine::internals::environment::SUPERVISED;
use clforge_engine::internals::protocols::{Input, Keep, Message, Output};
use clforge_tune::Process;

use crate::output;
use crate::supervisor::{Attempt, finished_in};

/// Marks the child's own output: drivers print to the same stream.
const MARK: &str = "clforge-engine-message ";
/// Tells the child that the client's input has ended, as opposed to the supervisor.
const CLOSE: &str = "close";
/// The rest of a longer line is dropped.
const LONGEST_LINE: u64 = 4 << 20;

static FIRST_LINE: OnceLock<String> = OnceLock::new();

/// The first line of the input that is not blank. It is still there to be answered.
pub fn first_line() -> Option<&'static str> {
    let line = lines().find(|line| !line.trim().is_empty())?;
    Some(FIRST_LINE.get_or_init(|| line))
}

fn lines() -> impl Iterator<Item = String> {
    let next = || {
        let (mut line, mut stdin) = (Vec::new(), io::stdin().lock());
        (&mut stdin)
            .take(LONGEST_LINE)
            .read_until(b'\n', &mut line)
            .ok()
            .filter(|&read| read > 0)?;
        if line.len() as u64 == LONGEST_LINE && !line.ends_with(b"\n") {
            stdin.skip_until(b'\n').ok()?;
        }
        Some(String::from_utf8_lossy(&line).trim_start_matches('\u{feff}').trim_end().to_owned())
    };
    FIRST_LINE.get().cloned().into_iter().chain(iter::from_fn(next))
}

/// With nobody left to answer, there is nothing left to do.
fn print(text: &str) {
    let mut stdout = io::stdout().lock();
    if stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).is_err() {
        std::process::exit(0);
    }
}

/// The protocol's side. Lines gather from now on, also while a network loads.
pub fn listen() -> Input {
    let is_relayed = SUPERVISED.value().is_some();
    let input = Input::new(Output::new(move |message| match &message.log {
        // At one go, since Lizzie reads both streams as one.
        Some(line) => _ = io::stderr().write_all(format!("{line}\n").as_bytes()),
        None if is_relayed => {
            print(&format!("{MARK}{}\n", serde_json::to_string(&message).unwrap_or_default()))
        }
        None => print(&message.text),
    }));
    let theirs = input.clone();
    thread::spawn(move || {
        for (line, count) in lines().zip(1..) {
            let (number, text) = line.split_once(' ').unwrap_or((&line, ""));
            match number.parse() {
                _ if !is_relayed => theirs.send(count, &line),
                Ok(number) => theirs.send(number, text),
                Err(_) => theirs.close(),
            }
        }
        if is_relayed { theirs.shut_down() } else { theirs.close() }
    });
    input
}

/// The supervisor's side.
#[derive(Clone, Default)]
pub struct Relay(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    kept: Vec<Keep>,
    /// Each with the numbers of what has been printed once for it.
    unfinished: BTreeMap<u64, (String, BTreeSet<u64>)>,
    is_closed: bool,
    child: Option<ChildStdin>,
}

/// A write fails only when the child is gone, and the next one gets the line.
fn tell(child: &mut Option<ChildStdin>, line: String) {
    let _ = child.as_mut().map(|child| child.write_all((line + "\n").as_bytes()));
}

impl Relay {
    pub fn start() -> Self {
        let relay = Self::default();
        let theirs = relay.clone();
        thread::spawn(move || {
            for (line, number) in lines().zip(1..) {
                let mut state = theirs.state();
                tell(&mut state.child, format!("{number} {line}"));
                state.unfinished.insert(number, (line, BTreeSet::new()));
            }
            let mut state = theirs.state();
            state.is_closed = true;
            tell(&mut state.child, CLOSE.to_owned());
        });
        relay
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a child, brings it up to date, and passes its answers on until it ends.
    pub fn attempt(&self, command: &mut Command) -> io::Result<Attempt> {
        let mut process = Process::start(command.stdin(Stdio::piped()), Some)?;
        {
            let State { kept, unfinished, is_closed, child } = &mut *self.state();
            *child = process.input.take();
            kept.iter().for_each(|keep| tell(child, format!("0 {}", keep.line)));
            unfinished
                .iter()
                .for_each(|(number, (line, _))| tell(child, format!("{number} {line}")));
            is_closed.then(|| tell(child, CLOSE.to_owned()));
        }
        let mut finished = None;
        while finished.is_none()
            && let Some(line) = process.line()
        {
            finished = finished_in(&line);
            match line.split_once(MARK).map(|(_, message)| serde_json::from_str(message)) {
                Some(message) => message.into_iter().for_each(|message| self.pass_on(message)),
                None if finished.is_none() && !line.is_empty() => {
                    output::note(format_args!("the driver says: {line}"))
                }
                None => {}
            }
        }
        Ok(Attempt::of(process, finished, Vec::new()))
    }

    fn pass_on(&self, Message { text, request, once, finished, .. }: Message) {
        let mut state = self.state();
        let printed = state.unfinished.get_mut(&request).map(|(_, printed)| printed);
        let is_new = once.zip(printed).is_none_or(|(once, printed)| printed.insert(once));
        if let Some(kept) = finished {
            state.unfinished.remove(&request);
            for keep in kept {
                if keep.replaces {
                    state.kept.retain(|old| old.subject != keep.subject);
                }
                state.kept.push(keep);
            }
        }
        drop(state);
        if is_new {
            print(&text);
        }
    }
}
