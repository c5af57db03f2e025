//! What a search has found, for the side to move.

use cozy_chess::Move;
use fastrand::Rng;

use super::game::{Chess, to_move};
use crate::games::chess::Game;
use crate::search::{Progress, Proof, Tree, Value, draw_by_temperature};

const LONGEST_VARIATION: usize = 100;

pub struct Findings {
    pub game: Game,
    pub visits: u32,
    pub outlook: Outlook,
    /// The network's own probability of a win, less that of a loss.
    pub first_sight: f32,
    /// Every move that was to be searched, the best first.
    pub lines: Vec<Line>,
    pub progress: Progress,
    /// The part of its memory that the tree has used.
    pub fullness: f32,
}

pub struct Line {
    pub chosen: Move,
    pub prior: f32,
    pub visits: u32,
    /// That of the root, for a move with no visit.
    pub outlook: Outlook,
    /// [`Findings::first_sight`] of the position after it, if that was visited.
    pub first_sight: Option<f32>,
    /// The two terms of PUCT.
    pub utility: f32,
    pub exploration: f32,
    /// It begins with `chosen`.
    pub variation: Vec<Move>,
}

/// What the side to move at the root can expect. Plies count from the root.
#[derive(Clone, Copy, Debug)]
pub struct Outlook {
    pub win_loss: f32,
    pub draw: f32,
    /// From a network that predicts them.
    pub plies_left: Option<f32>,
    /// Its result is 1 for a win.
    pub proof: Option<Proof>,
}

impl Outlook {
    /// The probabilities of a win, a draw and a loss.
    pub fn chances(&self) -> [f32; 3] {
        let [win, loss] = [1.0, -1.0].map(|sign| (1.0 - self.draw + sign * self.win_loss) / 2.0);
        [win, self.draw, loss].map(|chance| chance.clamp(0.0, 1.0))
    }

    /// The moves until a proven mate: negative for the side that is mated.
    pub fn mate(&self) -> Option<i32> {
        let Proof { result, plies } = self.proof.filter(|proof| proof.result != 0)?;
        Some(i32::from(result) * i32::from(plies.div_ceil(2)))
    }
}

impl Findings {
    pub(super) fn new(tree: &Tree<Chess>, chess: &Chess, game: &Game) -> Self {
        let (report, sign) = (tree.report(chess), to_move(game).sign());
        let outlook = |value: Value, proof: Option<Proof>, depth: u16| Outlook {
            win_loss: sign * value.win_loss,
            draw: value.draw,
            plies_left: chess.predicts_length.then_some(value.plies_left + f32::from(depth)),
            proof: proof.map(|Proof { result, plies }| Proof {
                result: result * sign as i8,
                plies: plies.saturating_add(depth),
            }),
        };
        let whole = outlook(report.stats.value, report.stats.proof, 0);
        let lines = report.lines.iter().map(|line| {
            let child = line.child.as_ref();
            let rest = child.iter().flat_map(|(_, node)| node.variation(LONGEST_VARIATION));
            Line {
                chosen: line.chosen,
                prior: line.prior,
                visits: line.visits,
                outlook: child.map_or(Outlook { proof: None, ..whole }, |(stats, _)| {
                    outlook(stats.value, stats.proof, 1)
                }),
                first_sight: child.map(|(_, node)| sign * node.evaluation.value.win_loss),
                utility: line.utility,
                exploration: line.exploration,
                variation: [line.chosen].into_iter().chain(rest.map(|step| step.chosen)).collect(),
            }
        });
        Self {
            game: game.clone(),
            visits: report.stats.visits,
            outlook: whole,
            first_sight: sign * report.root.evaluation.value.win_loss,
            lines: lines.collect(),
            progress: tree.progress(),
            fullness: tree.progress().bytes as f32 / tree.most_bytes() as f32,
        }
    }

    /// The best line, or with a `temperature` one that is drawn by its visits. Chance never passes
    /// up a proven mate, nor walks into one.
    pub fn choose(&self, temperature: f32, random: &mut Rng) -> &Line {
        let open = self.lines.iter().take_while(|line| line.outlook.mate().is_none());
        let claim = |line: &Line| if self.visits > 1 { line.visits as f32 } else { line.prior };
        let claims = Vec::from_iter(open.map(claim));
        match temperature > 0.0 {
            true => &self.lines[draw_by_temperature(&claims, temperature, 1.0, random)],
            false => &self.lines[0],
        }
    }

    /// Whether the best move would stay the best, whichever got so many more visits.
    pub fn is_settled(&self, visits_to_come: f32) -> bool {
        let is_lost = |line: &&Line| line.outlook.mate().is_some_and(|moves| moves < 0);
        let rival = self.lines[1..].iter().find(|line| !is_lost(line));
        self.outlook.proof.is_some()
            || rival.is_none_or(|rival| {
                self.lines[0].visits as f32 > rival.visits as f32 + visits_to_come
            })
    }
}
