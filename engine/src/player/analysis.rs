//! What a search has found, in the same terms for both games.

use crate::games::go::Move;
use crate::players::{chess, go};
use crate::search::Value;

/// What a search has found so far. Its values are for the side to move.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Analysis {
    /// The move to play, as [`crate::Position::play`] takes it. At the end of a search in Go, it
    /// follows the settings' temperature and the customs of passing, so it may not be the best.
    pub chosen: String,
    /// Whether the engine would sooner resign, which it does only in Go.
    pub resigns: bool,
    /// With those that were kept from earlier searches.
    pub visits: u32,
    /// From 0 to 1. A draw counts half.
    pub win_rate: f32,
    /// In points; `None` in chess.
    pub lead: Option<f32>,
    /// The moves that were visited, the best first.
    pub candidates: Vec<Candidate>,
    /// Who will own each point, row by row from the top left, from -1 (Black) to 1 (White). Empty
    /// in chess.
    pub ownership: Vec<f32>,
}

/// A move that a search has visited. Its values are for the side that would make it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Candidate {
    /// The move, and the best play after it.
    pub variation: Vec<String>,
    /// How many of the search's visits it got.
    pub visits: u32,
    /// Its probability by the network alone.
    pub prior: f32,
    /// As in [`Analysis`].
    pub win_rate: f32,
    /// As in [`Analysis`].
    pub lead: Option<f32>,
}

fn win_rate(win_loss: f32) -> f32 {
    (0.5 + 0.5 * win_loss).clamp(0.0, 1.0)
}

impl Analysis {
    pub(super) fn of_go(findings: &go::Findings) -> Self {
        let (game, report) = (&findings.go.root, &findings.report);
        let (sign, length) = (game.to_move.sign(), findings.go.settings.variation_length as usize);
        let values = |it: &Value| (win_rate(sign * it.win_loss), Some(sign * it.lead));
        let candidates = report.lines.iter().filter_map(|line| {
            let (stats, node) = line.child.as_ref()?;
            let rest = node.variation(length).into_iter().map(|step| step.chosen);
            let variation = [line.chosen].into_iter().chain(rest).map(|it| it.name(game.size()));
            let ((win_rate, lead), variation) = (values(&stats.value), variation.collect());
            Some(Candidate { variation, visits: line.visits, prior: line.prior, win_rate, lead })
        });
        let ((win_rate, lead), [ownership, _]) =
            (values(&report.stats.value), findings.ownership(&report.root));
        Self {
            chosen: report.lines.first().map_or(Move::PASS, |it| it.chosen).name(game.size()),
            resigns: false,
            visits: report.stats.visits,
            win_rate,
            lead,
            candidates: candidates.collect(),
            ownership,
        }
    }

    pub(super) fn of_chess(findings: &chess::Findings) -> Self {
        let candidate = |line: &chess::Line| Candidate {
            variation: findings.game.names(&line.variation),
            visits: line.visits,
            prior: line.prior,
            win_rate: win_rate(line.outlook.win_loss),
            lead: None,
        };
        Self {
            chosen: findings.game.name(findings.lines[0].chosen),
            resigns: false,
            visits: findings.visits,
            win_rate: win_rate(findings.outlook.win_loss),
            lead: None,
            candidates: findings.lines.iter().filter(|it| it.visits > 0).map(candidate).collect(),
            ownership: Vec::new(),
        }
    }
}
