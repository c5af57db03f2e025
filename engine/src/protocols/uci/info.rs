//! The `info` lines of a search.

use std::fmt::Write;
use std::time::Duration;

use cozy_chess::Move;

use super::options::Choices;
use super::score::{chances, score};
use crate::games::chess::{Game, move_index};
use crate::players::chess::{Findings, Outlook};

/// This search has no depth that all its lines reach. So that the number never falls and `go depth`
/// always ends, a ply stands for a doubling of the visits.
pub fn depth(visits: u32) -> u32 {
    visits.max(1).ilog2() + 1
}

pub fn visits_for(depth: u64) -> u64 {
    1 << (depth.clamp(1, 63) - 1)
}

/// `moves`, played from `game`.
pub fn names(game: &Game, moves: &[Move], chess960: bool) -> Vec<String> {
    if chess960 { moves.iter().map(Move::to_string).collect() } else { game.names(moves) }
}

/// A line for each of the best moves, visited or not, all at one depth.
pub fn lines(findings: &Findings, choices: &Choices, elapsed: Duration, playouts: u64) -> String {
    let Findings { game, visits, progress, .. } = findings;
    let depth = depth(*visits);
    let common = format!(
        "time {} nodes {visits} nps {:.0} hashfull {}",
        elapsed.as_millis(),
        playouts as f64 / elapsed.as_secs_f64().max(1e-3),
        (findings.fullness * 1000.0).min(1000.0) as u32,
    );
    let mut text = String::new();
    for (number, line) in (1..=choices.multi_pv).zip(&findings.lines) {
        let longest = progress.greatest_depth.max(line.variation.len());
        let score = score(&line.outlook, choices.score_type);
        let _ =
            write!(text, "info depth {depth} seldepth {longest} multipv {number} score {score}");
        if choices.shows_chances {
            let _ = write!(text, " wdl {}", chances(&line.outlook));
        }
        if let Some(plies) = line.outlook.plies_left.filter(|_| choices.shows_moves_left) {
            let _ = write!(text, " movesleft {:.0}", plies / 2.0);
        }
        let variation = names(game, &line.variation, choices.chess960).join(" ");
        let _ = writeln!(text, " {common} pv {variation}");
    }
    text
}

/// The rows of lc0's `VerboseMoveStats`: each move, the best last, and then the root. In these
/// castling is always the king taking its rook.
pub fn rows(findings: &Findings) -> String {
    let head = |name: &str, number: usize, visits: u32, prior: f32| {
        format!(
            "info string {name:<5} ({number:<4}) N: {visits:>7} (+ 0) (P: {:5.2}%)",
            100.0 * prior
        )
    };
    let values = |it: &Outlook, depth: f32| {
        let plies = it.plies_left.map_or(0.0, |plies| plies - depth);
        format!("(WL: {0:8.5}) (D: {1:5.3}) (M: {plies:4.1}) (Q: {0:8.5})", it.win_loss, it.draw)
    };
    let end = |it: &Outlook| if it.proof.is_some() { " (T)" } else { "" };
    let mut text = String::new();
    for line in findings.lines.iter().rev() {
        let number = move_index(&findings.game, line.chosen);
        let (middle, first_sight) = match line.first_sight {
            Some(value) => (values(&line.outlook, 1.0), format!("{value:7.4}")),
            None => {
                let unknown = "(WL:  -.-----) (D: -.---) (M:  -.-)";
                (format!("{unknown} (Q: {:8.5})", line.utility), " -.----".to_owned())
            }
        };
        let _ = writeln!(
            text,
            "{} {middle} (U: {:.5}) (S: {:8.5}) (V: {first_sight}){}",
            head(&line.chosen.to_string(), number, line.visits, line.prior),
            line.exploration,
            line.utility + line.exploration,
            end(&line.outlook),
        );
    }
    let Findings { visits, outlook, first_sight, lines, .. } = findings;
    let visited = lines.iter().filter(|line| line.visits > 0).fold(0.0, |sum, it| sum + it.prior);
    let head = head("node", lines.len(), *visits, visited);
    let _ =
        writeln!(text, "{head} {} (V: {first_sight:7.4}){}", values(outlook, 0.0), end(outlook));
    text
}
