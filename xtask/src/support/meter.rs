//! Signs of life during a long step: one line that changes on a terminal, and a few in a log.

use std::io::{IsTerminal, stderr};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{HumanDuration, ProgressBar};

use crate::support::progress;

const ON_TERMINAL: Duration = Duration::from_millis(200);
const IN_LOG: Duration = Duration::from_secs(15);

/// Does `work`, and meanwhile shows what `state` says and how long it has taken.
pub fn during<T>(state: impl Fn() -> String + Send, work: impl FnOnce() -> T) -> T {
    let (working, done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let line = stderr().is_terminal().then(ProgressBar::new_spinner);
            let (start, pause) = (Instant::now(), line.as_ref().map_or(IN_LOG, |_| ON_TERMINAL));
            while done.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                let text = format!("{} ({:#})", state(), HumanDuration(start.elapsed()));
                match &line {
                    Some(line) => line.set_message(text),
                    None => progress::status("", text),
                }
            }
            line.inspect(ProgressBar::finish_and_clear);
        });
        let _working = working;
        work()
    })
}
