//! The objects behind the handles of both languages. Each may be shared between threads.

use std::ffi::CStr;
use std::io::{self, Read};
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

use clforge_engine::{
    BackendKind, Cancel, Evaluation, Evaluator, GameKind, Limits, Model, Options, Player, Position,
    Precision, Protocol, Record, RecordOptions, Rules,
};

use crate::failure::{Failure, Result};

/// A value that callers change through a shared handle.
#[derive(Default)]
pub struct Shared<T>(Mutex<T>);

impl<T: Clone> Shared<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// A copy, so that a long evaluation does not hold the lock.
    pub fn snapshot(&self) -> T {
        self.lock().clone()
    }
}

/// A player, which does one thing at a time.
pub struct Searcher(Mutex<Player>);

impl Searcher {
    pub fn new(network: &Evaluator, human: Option<&Evaluator>) -> Result<Self> {
        Ok(Self(Player::new(network, human)?.into()))
    }

    /// It does not wait, since a search may have no end, and its own watcher may be the caller.
    pub fn take(&self) -> Result<MutexGuard<'_, Player>> {
        self.0.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Failure::argument("the player is busy: cancel its search"),
            TryLockError::Poisoned(_) => Failure::internal("an earlier search panicked"),
        })
    }

    /// The result, and then the dead stones.
    pub fn count(&self, position: &Position, cancel: &Cancel) -> Result<Vec<String>> {
        let (outcome, dead) = self.take()?.count(position, cancel)?;
        Ok([outcome.to_string()].into_iter().chain(dead).collect())
    }
}

/// A stream that a function reads.
pub struct Source<F>(pub F);

impl<F: FnMut(&mut [u8]) -> io::Result<usize>> Read for Source<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() { Ok(0) } else { self.0(buffer) }
    }
}

/// 0 is no limit.
pub fn limits(visits: i64, seconds: f64) -> Result<Limits> {
    let (Ok(count), Ok(time)) = (u64::try_from(visits), Duration::try_from_secs_f64(seconds))
    else {
        return Err(Failure::argument(format!(
            "a search cannot take {visits} visits and {seconds} seconds"
        )));
    };
    let mut limits = Limits::default();
    (limits.visits, limits.time) = ((count > 0).then_some(count), (seconds > 0.0).then_some(time));
    Ok(limits)
}

/// A negative time has no end.
pub fn patience(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok()
}

pub fn protocol(name: &str) -> Result<Protocol> {
    match name {
        "gtp" => Ok(Protocol::Gtp),
        "analysis" => Ok(Protocol::Analysis),
        "uci" => Ok(Protocol::Uci),
        _ => Err(Failure::argument(format!("a protocol is gtp, analysis or uci, not {name:?}"))),
    }
}

/// Sets the option that the command line calls `--name`.
pub fn set_option(options: &mut Options, name: &str, value: &str) -> Result<()> {
    let refuse = |choices| Err(Failure::argument(format!("{name} is {choices}, not {value:?}")));
    let given = Some(value).filter(|value| !["auto", ""].contains(value));
    match (name, given) {
        ("backend", None) => options.backend = None,
        ("backend", Some("cpu")) => options.backend = Some(BackendKind::Cpu),
        ("backend", Some("opencl")) => options.backend = Some(BackendKind::OpenCl),
        ("backend", _) => return refuse("auto, cpu or opencl"),
        ("precision", None) => options.precision = None,
        ("precision", Some("fp32")) => options.precision = Some(Precision::Fp32),
        ("precision", Some("fp16")) => options.precision = Some(Precision::Fp16),
        ("precision", _) => return refuse("auto, fp32 or fp16"),
        ("threads", _) => match given.map(str::parse).transpose() {
            Ok(threads) => options.threads = threads,
            Err(_) => return refuse("auto or a number from 1"),
        },
        ("memory", _) => match given.map(str::parse::<usize>).transpose() {
            Ok(mib) => options.memory = mib.map(|mib| mib.saturating_mul(1 << 20)),
            Err(_) => return refuse("auto or a number of MiB"),
        },
        ("device", _) => options.device = given.map(Into::into),
        ("cache-dir", _) => options.cache_dir = (!value.is_empty()).then(|| value.into()),
        _ => {
            return Err(Failure::argument(format!(
                "there is no option {name:?}: there are backend, device, precision, threads, \
                 memory and cache-dir"
            )));
        }
    }
    Ok(())
}

/// With 0 `seconds` the engine chooses.
pub fn tune(
    model: &Model,
    options: &Options,
    seconds: f64,
    progress: impl FnMut(f32, &str) -> bool,
) -> Result<()> {
    let budget = Duration::try_from_secs_f64(seconds)
        .map_err(|_| Failure::argument(format!("tuning cannot take {seconds} seconds")))?;
    clforge_engine::tune(model, options, (!budget.is_zero()).then_some(budget), progress)?;
    Ok(())
}

pub fn game(model: &Model) -> &'static CStr {
    if model.game() == GameKind::Go { c"go" } else { c"chess" }
}

pub fn go_position(width: i32, height: i32, rules: &str, komi: f32) -> Result<Position> {
    let (Ok(columns), Ok(rows)) = (width.try_into(), height.try_into()) else {
        return Err(Failure::argument(format!("a board cannot be {width}x{height}")));
    };
    Ok(Position::go(columns, rows, rules.parse::<Rules>()?, komi)?)
}

/// The position after `moves` moves of a record, or with a negative number after all of them.
pub fn sgf_position(
    sgf: &[u8],
    moves: i32,
    game: i32,
    rules: Option<&str>,
    komi: Option<f32>,
) -> Result<Position> {
    let refuse = |_| Failure::argument(format!("games are counted from 0, so none is {game}"));
    let mut options = RecordOptions::default();
    options.game = game.try_into().map_err(refuse)?;
    options.rules = rules.map(str::parse).transpose()?;
    options.komi = komi;
    let record = Record::parse(sgf, &options)?;
    Ok(record.position(moves.try_into().unwrap_or(record.moves()))?)
}

pub fn set_symmetry(position: &mut Position, symmetry: i32) -> Result<()> {
    let refuse = |_| Failure::argument(format!("a symmetry is 0 to 7, not {symmetry}"));
    Ok(position.set_symmetry(symmetry.try_into().map_err(refuse)?)?)
}

/// The single numbers of an evaluation, under the keys that `eval --json` gives them.
pub fn values(evaluation: &Evaluation) -> Vec<(&'static str, f32)> {
    let all = match evaluation {
        Evaluation::Go(go) => vec![
            ("whiteWin", Some(go.white_win)),
            ("whiteLoss", Some(go.white_loss)),
            ("noResult", Some(go.no_result)),
            ("whiteLead", Some(go.white_lead)),
            ("whiteScoreSelfplay", Some(go.white_score)),
            ("whiteScoreSelfplaySq", Some(go.white_score_squared)),
            ("varTimeLeft", go.variance_time),
            ("shorttermWinlossError", go.shortterm_winloss_error),
            ("shorttermScoreError", go.shortterm_score_error),
            ("policyPass", Some(go.policy_pass)),
        ],
        Evaluation::Chess(chess) => {
            vec![("q", Some(chess.q)), ("d", Some(chess.d)), ("m", chess.plies_left)]
        }
        _ => Vec::new(),
    };
    all.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

/// The policy for each point of a Go board, with -1 where a move is illegal.
pub fn board_policy(evaluation: &Evaluation) -> Vec<f32> {
    match evaluation {
        Evaluation::Go(go) => go.policy.iter().map(|entry| entry.unwrap_or(-1.0)).collect(),
        _ => Vec::new(),
    }
}

pub fn ownership(evaluation: &Evaluation) -> &[f32] {
    match evaluation {
        Evaluation::Go(go) => &go.white_ownership,
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auto_undoes_an_option_and_a_refusal_leaves_it() {
        let mut options = Options::default();
        set_option(&mut options, "threads", "3").unwrap();
        let refusal = set_option(&mut options, "threads", "0").unwrap_err();
        assert_eq!(refusal.message, r#"threads is auto or a number from 1, not "0""#);
        assert_eq!(options.threads.map(usize::from), Some(3));
        set_option(&mut options, "threads", "auto").unwrap();
        assert_eq!(options.threads, None);
    }

    #[test]
    fn a_cache_folder_may_be_called_auto() {
        let mut options = Options::default();
        set_option(&mut options, "cache-dir", "auto").unwrap();
        assert_eq!(options.cache_dir, Some("auto".into()));
    }
}
