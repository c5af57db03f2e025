//! Which moves the root searches, and how it leans among them.

use std::sync::Arc;

use super::game::{Evaluation, Go};
use crate::games::Colour;
use crate::games::go::{Game, Move, Point, Points, Symmetry};
use crate::search::{Root, Tree};

/// A point whose ownership is beyond this is settled.
pub const SETTLED: f32 = 0.95;

impl Go {
    /// `passes` is how many of the opponent's last moves were passes.
    pub fn start(&self, tree: &mut Tree<Self>, whole: &Evaluation, passes: usize) {
        let (game, settings, identity) = (&self.root, &self.settings, self.identity());
        let (safe, symmetries) = (game.pass_alive_area(), self.symmetries());
        // Against someone who only passes, there is an end to filling in what is safe anyway.
        let is_useless = |point| {
            settings.prunes_useless_moves && passes >= 4 && (safe[0] | safe[1]).contains(point)
        };
        let is_twin = |point: Point| {
            let order = |point: Point| (!point.x(), point.y());
            symmetries.iter().any(|it| order(it.apply(point, game.size())) < order(point))
        };
        let is_searched = |chosen: Move| {
            self.allows(game, chosen)
                && chosen.point().is_none_or(|it| !is_useless(it) && !is_twin(it))
        };

        let early = Some(settings.early_root_temperature).filter(|&it| it > 0.0);
        let temperature =
            self.by_stage(early.unwrap_or(settings.root_temperature), settings.root_temperature);
        let heat = |prior: f32| (prior / whole.priors[0]).powf(1.0 / temperature);
        let total: f32 = whole.priors.iter().copied().map(heat).sum();
        let policy = whole
            .policy()
            .filter(|it| is_searched(it.0))
            .map(|(it, prior)| (it, heat(prior) / total));
        let evaluation = Arc::new(whole.with_policy(policy));

        let bonus = |&chosen| {
            (
                chosen,
                -game.to_move.sign() * settings.ending_bonus * waste(game, whole, safe, chosen),
            )
        };
        let bonuses =
            evaluation.moves.iter().map(bonus).filter(|(_, points)| *points != 0.0).collect();
        let expected = tree.known(self, game, identity).map_or(whole.value, |it| it.value).score;
        let reach = settings.dynamic_scale * self.side;
        let anchor = expected - (settings.centre_zero_weight * expected).clamp(-reach, reach);
        let root = Root { position: game.clone(), evaluation, bonuses, anchor, identity };
        tree.start(self, &settings.params(), root);
    }

    /// Those that leave the root as it is, if only one of the moves that they join is searched.
    pub fn symmetries(&self) -> Vec<Symmetry> {
        let (game, size) = (&self.root, self.root.size());
        let prunes = self.settings.prunes_symmetries
            && !self.is_restricted()
            && !game.is_in_cleanup()
            && game.legal_and_banned().1.is_empty();
        let keeps = |symmetry: &Symmetry| {
            let stones = Colour::BOTH.map(|colour| game.board().stones(colour));
            stones
                .iter()
                .all(|all| all.iter().all(|stone| all.contains(symmetry.apply(stone, size))))
        };
        Symmetry::all(size).skip(1).filter(|_| prunes).filter(keeps).collect()
    }

    /// From `early` towards `late`, as the game goes on.
    pub fn by_stage(&self, early: f32, late: f32) -> f32 {
        let halflives =
            self.root.moves_played as f32 / self.settings.temperature_halflife * 19.0 / self.side;
        late + (early - late) * 0.5_f32.powf(halflives)
    }
}

/// How far a move is bad manners at the end, from 0 to 1: a stone where the owner is settled, or a
/// pass while the neutral points are open.
fn waste(game: &Game, whole: &Evaluation, safe: [Points; 2], chosen: Move) -> f32 {
    let (board, us) = (game.board(), game.to_move);
    let Some(point) = chosen.point() else {
        return match game.is_last_phase() {
            true => 0.5 * f32::from(game.button_untaken),
            false => 2.0 / 3.0,
        };
    };
    let ours = us.sign() * whole.extra.owner(chosen.index(game.size()));
    let beside = |test: &dyn Fn(Point) -> bool| point.neighbours().into_iter().any(test);
    let is_needed = if ours < 0.0 {
        game.is_last_phase() && beside(&|next| board.chains.in_atari(next, !us))
    } else {
        let joins_unsafe_chains = !safe[us as usize].contains(point)
            && board.chains.heads_beside(point, us).count() > 1
            && board.chains.heads_beside(point, us).any(|head| !(safe[0] | safe[1]).contains(head));
        joins_unsafe_chains || beside(&|next| board.chains.has(next, !us))
    };
    if is_needed || board.ko.is_some() {
        0.0
    } else {
        (ours.abs() - SETTLED).max(0.0) / (1.0 - SETTLED)
    }
}
