//! A search's result, in the terms of Go.

use std::sync::Arc;

use fastrand::Rng;

use super::game::{Evaluation, Go};
use super::root::SETTLED;
use crate::games::Colour;
use crate::games::go::{Move, Point, Points};
use crate::search::{Line, Node, Progress, Report, Tree, draw_by_temperature};

pub struct Findings {
    pub go: Arc<Go>,
    /// Its claims are those that a move is drawn by.
    pub report: Report<Go>,
    pub progress: Progress,
    /// The network's word on the root, with every legal move; and the human-SL network's.
    pub whole: Arc<Evaluation>,
    pub human: Option<Arc<Evaluation>>,
}

impl Findings {
    pub(super) fn new(
        tree: &Tree<Go>,
        go: Arc<Go>,
        whole: Arc<Evaluation>,
        human: Option<Arc<Evaluation>>,
    ) -> Self {
        let mut findings =
            Self { report: tree.report(&go), progress: tree.progress(), go, whole, human };
        let shuns_pass = findings.has_dame_to_fill();
        if shuns_pass {
            findings.report = tree.report_without(&findings.go, Some(Move::PASS));
        }
        let (settings, lines) = (&findings.go.settings, &mut findings.report.lines);
        let cap = lines.first().map_or(0.0, |best| best.claim / 64.0);
        for line in lines.iter_mut().filter(|line| line.claim > 0.0) {
            let is_pruned = line.claim < settings.least_claim.min(cap);
            line.claim = if is_pruned {
                0.0
            } else {
                (line.claim - settings.claim_deduction.min(cap)).max(0.0)
            };
        }
        findings.imitate(shuns_pass);
        findings
    }

    /// Whether, under territory scoring, some move that is no throw-in costs nothing against a pass.
    fn has_dame_to_fill(&self) -> bool {
        let (game, lines) = (&self.go.root, &self.report.lines);
        let pass = lines.iter().find(|line| line.chosen == Move::PASS);
        let Some((pass_weight, (pass, _))) =
            pass.and_then(|it| Some((it.weight, it.child.as_ref()?)))
        else {
            return false;
        };
        let sign = game.to_move.sign();
        let ours =
            |point: Point| sign * self.whole.extra.owner(Move::from(point).index(game.size()));
        let is_as_good = |line: &Line<Go>| {
            let (Some(point), Some((stats, _))) = (line.chosen.point(), &line.child) else {
                return false;
            };
            let mut near =
                point.neighbours().into_iter().filter(|&it| game.board().points.contains(it));
            (ours(point) >= -SETTLED || near.any(|next| ours(next) > SETTLED))
                && (line.visits > 500 || line.weight > 2.0 * pass_weight.sqrt())
                && sign * (stats.utility - pass.utility) > -0.1
                && sign * (stats.value.score - pass.value.score) > -0.5
                && sign * (stats.value.lead - pass.value.lead) > -0.5
        };
        self.go.settings.fills_dame
            && !game.rules.counts_area()
            && !game.is_in_cleanup()
            && lines.iter().any(is_as_good)
    }

    /// Moves the claims towards the human policy, less what that loses in utility.
    fn imitate(&mut self, shuns_pass: bool) {
        let (settings, lines) = (&self.go.settings, &mut self.report.lines);
        let Some(human) = self.human.as_ref().filter(|_| settings.human_share > 0.0) else {
            return;
        };
        let known = Vec::from_iter(lines.iter().filter(|it| it.visits > 0).map(|it| it.utility));
        let mean = known.iter().sum::<f32>() / known.len().max(1) as f32;
        let best = known.iter().copied().fold(mean, f32::max);
        // A pass that is left to the search keeps its claim, and the other moves share the rest.
        let is_fixed = |line: &Line<Go>| {
            line.chosen == Move::PASS && (shuns_pass || settings.human_never_passes)
        };
        let odds = |line: &Line<Go>| {
            let loss = best - if line.visits > 0 { line.utility } else { mean };
            prior(human, line.chosen) * (-loss / settings.human_tolerance.max(1e-9)).exp()
        };
        let sum = |part: &dyn Fn(&Line<Go>) -> f32| {
            lines.iter().filter(|it| !is_fixed(it)).map(part).sum::<f32>()
        };
        let (claims, all_odds) = (sum(&|line| line.claim), sum(&odds));
        for line in lines.iter_mut().filter(|line| all_odds > 0.0 && !is_fixed(line)) {
            line.claim += settings.human_share * (claims * odds(line) / all_odds - line.claim);
        }
        lines.sort_by(|one, other| other.claim.total_cmp(&one.claim));
    }

    pub fn human_prior(&self, chosen: Move) -> Option<f32> {
        self.human.as_ref().map(|human| prior(human, chosen))
    }

    /// A move by the claims, with the temperature of this stage of the game.
    pub fn draw(&self, random: &mut Rng) -> Move {
        let (settings, lines) = (&self.go.settings, &self.report.lines);
        let temperature = self.go.by_stage(settings.early_temperature, settings.temperature);
        let claims = Vec::from_iter(lines.iter().map(|line| line.claim));
        let drawn = draw_by_temperature(&claims, temperature, settings.temperature_below, random);
        lines.get(drawn).map_or(Move::PASS, |line| line.chosen)
    }

    /// White's mean ownership of each point over the search below `node`, and its deviation.
    pub fn ownership(&self, node: &Node<Go>) -> [Vec<f32>; 2] {
        let [mut means, mut squares] = [(); 2].map(|()| vec![0.0; self.go.root.size().points()]);
        node.average(&mut |extra, share| {
            for ((mean, square), owner) in means.iter_mut().zip(&mut squares).zip(extra.ownership())
            {
                *mean += share * owner;
                *square += share * owner * owner;
            }
        });
        squares
            .iter_mut()
            .zip(&means)
            .for_each(|(it, mean)| *it = (*it - mean * mean).max(0.0).sqrt());
        [means, squares]
    }

    /// The chains that the search expects their owner to lose.
    pub fn dead_stones(&self) -> Points {
        let (game, [ownership, _]) = (&self.go.root, self.ownership(&self.report.root));
        let chains = Colour::BOTH
            .map(|colour| game.board().stones(colour).regions().map(move |it| (colour, it)));
        let dead = chains.into_iter().flatten().filter(|(colour, chain)| {
            let owned = || {
                chain
                    .iter()
                    .map(|stone| colour.sign() * ownership[Move::from(stone).index(game.size())])
            };
            owned().sum::<f32>() <= 0.2 * chain.len() as f32 || owned().any(|owned| owned <= -0.6)
        });
        dead.fold(Points::default(), |all, (_, chain)| all | chain)
    }
}

fn prior(evaluation: &Evaluation, chosen: Move) -> f32 {
    evaluation.policy().find(|(it, _)| *it == chosen).map_or(0.0, |(_, prior)| prior)
}
