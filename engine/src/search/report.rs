//! What a search has found, and which move that makes the best.

use std::sync::Arc;

use fastrand::Rng;

use super::node::{Edge, Node};
use super::select::Puct;
use super::{Game, Stats, Tree};

pub struct Report<G: Game> {
    pub stats: Stats,
    pub root: Arc<Node<G>>,
    /// Every move of the root, the best first.
    pub lines: Vec<Line<G>>,
}

/// A move of the root. Its own utilities are for the player who would make it.
pub struct Line<G: Game> {
    pub chosen: G::Move,
    pub prior: f32,
    /// Those that came through this move. The child may have more.
    pub visits: u32,
    pub weight: f32,
    /// The position after it, if that was visited.
    pub child: Option<(Stats, Arc<Node<G>>)>,
    /// With the root's bonus and the game's preference, or else what is assumed of an unvisited move.
    pub utility: f32,
    /// What PUCT adds to that.
    pub exploration: f32,
    /// How far below `utility` its lower confidence bound lies.
    pub radius: f32,
    /// Its claim to be played, on the scale of weights. While no move has a visit, it is the prior.
    pub claim: f32,
}

impl<G: Game> Line<G> {
    pub fn lower_bound(&self) -> f32 {
        self.utility - self.radius
    }
}

impl<G: Game> Tree<G> {
    pub fn report(&self, game: &G) -> Report<G> {
        self.report_without(game, None)
    }

    /// As if the move `shunned` had no claim.
    pub fn report_without(&self, game: &G, shunned: Option<G::Move>) -> Report<G> {
        let (context, root) = (self.context(game), self.rooted());
        let (params, state, unvisited) = (context.params, root.node.peek(), Edge::new());
        let puct = Puct::new(&context, &root.node, &state, true);
        let edges = state.edges.iter().chain(std::iter::repeat(&unvisited));
        let policy = root.node.evaluation.policy().zip(&root.moves);
        let lines = policy.zip(edges).map(|(((chosen, prior), known), edge)| {
            let error = match edge.visits {
                0 => 2.0 * params.utility_radius,
                visits => {
                    let share = visits as f32 / edge.stats.visits as f32;
                    edge.stats.standard_error(share, params.utility_radius)
                }
            };
            Line {
                chosen,
                prior,
                visits: edge.visits,
                weight: edge.weight,
                child: edge.child.clone().map(|child| (edge.stats, child)),
                utility: puct.utility(edge, known.bonus),
                exploration: puct.exploration * prior / (1.0 + edge.weight),
                radius: error * params.lcb_deviations,
                claim: if shunned == Some(chosen) { 0.0 } else { edge.weight },
            }
        });
        let (mut lines, stats, exploration) =
            (Vec::from_iter(lines), state.stats, puct.exploration);
        drop(state);

        if lines.iter().all(|line| line.claim == 0.0) {
            let open = lines.iter_mut().filter(|line| shunned != Some(line.chosen));
            open.for_each(|line| line.claim = line.prior);
        } else {
            let heaviest = heaviest(&lines);
            if params.hindsight {
                with_hindsight(&mut lines, heaviest, exploration);
            }
            let least = params.lcb_least_weight * lines[heaviest].claim;
            favour_best_bound(&mut lines, least);
        }
        let rank = |line: &Line<G>| {
            let proof = line.child.as_ref().and_then(|(stats, _)| stats.proof);
            let utility = if line.visits > 0 && !params.hindsight { line.utility } else { 0.0 };
            (
                proof.map_or(0, |it| it.rank(root.node.sign)),
                line.claim,
                line.visits,
                utility,
                line.prior,
            )
        };
        lines.sort_by(|one, other| {
            let (one, other) = (rank(one), rank(other));
            (other.0.cmp(&one.0).then(other.1.total_cmp(&one.1)).then(other.2.cmp(&one.2)))
                .then(other.3.total_cmp(&one.3).then(other.4.total_cmp(&one.4)))
        });
        Report { stats, root: root.node.clone(), lines }
    }
}

/// The last visit is discounted and the prior counts a little, lest one heavy evaluation decide.
fn heaviest<G: Game>(lines: &[Line<G>]) -> usize {
    let merit = |line: &Line<G>| line.claim * (1.0 - 1.0 / line.visits as f32) + 2.0 * line.prior;
    let claimants = lines.iter().enumerate().filter(|(_, line)| line.claim > 0.0);
    claimants.max_by(|one, other| merit(one.1).total_cmp(&merit(other.1))).map_or(0, |it| it.0)
}

/// Leaves each move the weight at which it would be as urgent as the heaviest.
fn with_hindsight<G: Game>(lines: &mut [Line<G>], heaviest: usize, exploration: f32) {
    let urgency = lines[heaviest].utility + lines[heaviest].exploration;
    for (_, line) in lines.iter_mut().enumerate().filter(|(index, _)| *index != heaviest) {
        if urgency > line.utility {
            let deserved = exploration * line.prior / (urgency - line.utility) - 1.0;
            line.claim = line.claim.min(deserved.max(0.0));
        }
        line.claim = line.claim.ceil();
    }
}

/// Raises the claim of the move with the best lower bound above each other's, by the factor of
/// visits which that one would need to catch up.
fn favour_best_bound<G: Game>(lines: &mut [Line<G>], least_claim: f32) {
    let eligible =
        lines.iter().enumerate().filter(|(_, it)| it.claim > 0.0 && it.claim >= least_claim);
    let bounds = eligible.map(|(index, line)| (index, line.lower_bound()));
    let Some((best, bound)) = bounds.max_by(|one, other| one.1.total_cmp(&other.1)) else { return };
    let claims = lines.iter().filter(|line| line.lower_bound() <= bound).map(|line| {
        let lead = bound - line.lower_bound();
        line.claim * ((line.radius + lead) / (line.radius + 0.2 * lead)).powi(2)
    });
    lines[best].claim = claims.fold(0.0, f32::max);
}

/// An index, drawn in proportion to `claims` to the power of 1 over `temperature`. Shares above
/// `only_below` keep their proportions.
pub fn draw_by_temperature(
    claims: &[f32],
    temperature: f32,
    only_below: f32,
    random: &mut Rng,
) -> usize {
    let most = claims.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
    let knee = (only_below * claims.iter().sum::<f32>()).clamp(f32::MIN_POSITIVE, most);
    let odds = |claim: f32| match claim / knee {
        ratio if ratio >= 1.0 => claim / most,
        ratio => ratio.powf(1.0 / temperature.max(1e-4)) * knee / most,
    };
    let mut left = random.f32() * claims.iter().map(|&claim| odds(claim)).sum::<f32>();
    let drawn = claims.iter().position(|&claim| {
        left -= odds(claim);
        left < 0.0
    });
    drawn.or_else(|| claims.iter().position(|&claim| claim == most)).unwrap_or(0)
}
