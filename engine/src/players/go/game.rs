//! Go, as the search sees it.

use std::sync::Arc;

use super::Settings;
use super::utility::{expected_worth, slope};
use crate::formats::{GoSpec, Spec};
use crate::games::go::{self, End, Game, MAX_SIDE, MOVES_SEEN, Move, Point, Symmetry, View};
use crate::games::{Colour, refuse_overflow};
use crate::players::hash;
use crate::search::{self, Value};
use crate::support::mix;
use crate::{Cancel, Error, Evaluator, GoEvaluation};

pub type Evaluation = search::Evaluation<Go>;

/// The scale of the static part of the score's utility, in sides of the board.
const STATIC_SCALE: f32 = 2.0;
/// A pass keeps at most this much of the policy, so that some other move is looked at.
const LIKELIEST_PASS: f32 = 0.95;

/// One search's network, settings and root.
pub struct Go {
    network: Evaluator,
    spec: GoSpec,
    pub settings: Arc<Settings>,
    pub root: Game,
    white_advantage: f32,
    restrictions: Vec<Restriction>,
    /// The root of the board's area, which scores are measured in.
    pub side: f32,
    /// Stands for what evaluations depend on, beyond the position and its depth.
    context: u64,
}

/// Moves that one player may not make near the root.
#[derive(Clone, Debug, Hash)]
pub struct Restriction {
    pub colour: Colour,
    pub moves: Vec<Move>,
    /// Whether they are the only moves that may be made.
    pub is_exclusive: bool,
    /// It holds for this many plies.
    pub depth: usize,
}

#[derive(Clone)]
pub struct Extra {
    /// White's, in 127ths.
    ownership: [i8; MAX_SIDE * MAX_SIDE],
    /// How far the network expects win minus loss, and the score, to move soon.
    pub errors: Option<[f32; 2]>,
    pub variance_time: Option<f32>,
}

impl Extra {
    /// White's, row by row. It goes on past the end of a small board.
    pub fn ownership(&self) -> impl Iterator<Item = f32> {
        self.ownership.iter().map(|&owner| f32::from(owner) / 127.0)
    }

    pub fn owner(&self, index: usize) -> f32 {
        f32::from(self.ownership[index]) / 127.0
    }

    fn new(
        ownership: impl Iterator<Item = f32>,
        errors: Option<[f32; 2]>,
        variance_time: Option<f32>,
    ) -> Self {
        let mut extra = Self { ownership: [0; _], errors, variance_time };
        (extra.ownership.iter_mut().zip(ownership))
            .for_each(|(to, owner)| *to = (127.0 * owner + 0.5_f32.copysign(owner)) as i8);
        extra
    }
}

pub fn spec(network: &Evaluator) -> Result<&GoSpec, Error> {
    match network.spec() {
        Spec::Go(spec) => Ok(spec),
        Spec::Chess(_) => {
            Err(Error::Model("this is a chess network: Go needs one of KataGo's".into()))
        }
    }
}

/// What `network` says of each game, seen through its view.
pub fn ask(
    network: &Evaluator,
    shown: &[(&Game, View)],
    cancel: &Cancel,
) -> Result<Vec<GoEvaluation>, Error> {
    let spec = spec(network)?;
    if spec.is_human && shown.iter().any(|(_, view)| view.profile.is_none()) {
        return Err(Error::Position(
            "a human-SL network needs humanSLProfile, such as rank_5k".into(),
        ));
    }
    let (samples, legal): (_, Vec<_>) =
        shown.iter().map(|(game, view)| go::encode(game, view, spec)).unzip();
    let answers = network.run(samples, cancel)?.into_iter().zip(legal).zip(shown);
    let decoded = answers.map(|((logits, legal), (game, view))| {
        refuse_overflow(&logits).map(|()| GoEvaluation::decode(game, view, legal, spec, &logits))
    });
    decoded.collect()
}

impl Go {
    pub fn new(
        network: &Evaluator,
        settings: Arc<Settings>,
        mut root: Game,
        white_advantage: f32,
        restrictions: Vec<Restriction>,
    ) -> Result<Self, Error> {
        // Whatever the players will do, only the clean-up shows what two passes are worth.
        root.house_rules.cleanup = true;
        let (size, spec) = (root.size(), spec(network)?.clone());
        // Black's advantage of none is -0, which must not count as another.
        let numbers = [white_advantage + 0.0, settings.policy_temperature].map(f32::to_bits);
        let profile = settings.profile.filter(|_| spec.is_human);
        let context = hash((
            size.width,
            size.height,
            root.rules,
            numbers,
            profile,
            settings.hides_losing_end,
        ));
        let (network, side) = (network.clone(), (size.points() as f32).sqrt());
        Ok(Self { network, spec, settings, root, white_advantage, restrictions, side, context })
    }

    /// What must be the same for an earlier search to be of use.
    pub fn identity(&self) -> u64 {
        let it = &*self.settings;
        let utility = [
            it.win_utility,
            it.static_utility,
            it.dynamic_utility,
            it.dynamic_scale,
            it.void_utility,
        ];
        let others =
            [it.uncertainty_scale, it.uncertainty_exponent, it.most_weight, it.optimism, it.bias];
        let flags =
            [it.weighs_uncertainty, it.forgets_before_root, it.forgets_all, it.passes_warily];
        // These depend on how far a node is from the root.
        let is_rooted = !self.restrictions.is_empty()
            || (self.root.pass_ends_phase() && self.root.is_last_phase());
        let rooted =
            is_rooted.then(|| (self.root.key(), self.root.moves_played, &self.restrictions));
        hash((self.context, [utility, others].map(|all| all.map(f32::to_bits)), flags, rooted))
    }

    pub fn is_restricted(&self) -> bool {
        !self.restrictions.is_empty()
    }

    pub fn allows(&self, game: &Game, chosen: Move) -> bool {
        // Several lists of allowed moves add up.
        let lists = |kind| self.restrictions_on(game).filter(move |it| it.is_exclusive == kind);
        let has = |list: &Restriction| list.moves.contains(&chosen);
        !lists(false).any(has) && (lists(true).next().is_none() || lists(true).any(has))
    }

    fn restrictions_on(&self, game: &Game) -> impl Iterator<Item = &Restriction> {
        self.restrictions
            .iter()
            .filter(move |it| it.colour == game.to_move && self.depth(game) < it.depth)
    }

    fn depth(&self, game: &Game) -> usize {
        game.moves_played - self.root.moves_played
    }

    /// With no symmetry.
    pub fn view(&self, game: &Game) -> View {
        let (settings, depth) = (&self.settings, self.depth(game));
        let optimism = if depth == 0 {
            settings.root_optimism.min(settings.optimism)
        } else {
            settings.optimism
        };
        View {
            symmetry: Symmetry::default(),
            history: match (settings.forgets_all, settings.forgets_before_root) {
                (true, _) => 0,
                (_, true) => depth,
                _ => MOVES_SEEN,
            },
            hides_end: settings.passes_warily && depth == 0 && game.pass_ends_phase(),
            hides_losing_end: settings.hides_losing_end,
            advantage: game.to_move.sign() * self.white_advantage,
            optimism: if self.spec.policy_channels > 1 { optimism } else { 0.0 },
            policy_temperature: settings.policy_temperature,
            profile: settings.profile,
        }
    }

    /// The mean of what `network` says of the root, under so many symmetries.
    pub fn averaged(
        &self,
        network: &Evaluator,
        view: View,
        cancel: &Cancel,
    ) -> Result<Evaluation, Error> {
        let mut symmetries: Vec<_> = (0..Symmetry::COUNT).filter_map(Symmetry::new).collect();
        if self.settings.turns_the_board {
            fastrand::shuffle(&mut symmetries);
        }
        symmetries.truncate(self.settings.root_symmetries as usize);
        let shown = Vec::from_iter(
            symmetries.iter().map(|&symmetry| (&self.root, View { symmetry, ..view })),
        );
        let all = ask(network, &shown, cancel)?;
        let mean = |part: &dyn Fn(&GoEvaluation) -> f32| {
            all.iter().map(part).sum::<f32>() / all.len() as f32
        };
        let mut sum = all[0].clone();
        for at in 0..sum.policy.len() {
            sum.policy[at] = sum.policy[at].map(|_| mean(&|it| it.policy[at].unwrap_or(0.0)));
            sum.white_ownership[at] = mean(&|it| it.white_ownership[at]);
        }
        sum.policy_pass = mean(&|it| it.policy_pass);
        let mut evaluation = self.evaluation(&sum);
        evaluation.value = Value::default();
        all.iter().for_each(|one| evaluation.value.add(&value(one), 1.0 / all.len() as f32));
        Ok(evaluation)
    }

    fn evaluation(&self, answer: &GoEvaluation) -> Evaluation {
        let points = Point::all(self.root.size()).zip(&answer.policy);
        let mut policy = Vec::with_capacity(answer.policy.len() + 1);
        policy.extend(points.filter_map(|(point, prior)| Some((Move::from(point), (*prior)?))));
        let mut pass = answer.policy_pass;
        if self.settings.hides_losing_end && pass > LIKELIEST_PASS && !policy.is_empty() {
            policy.iter_mut().for_each(|(_, prior)| *prior += 1e-20);
            let scale = (1.0 - LIKELIEST_PASS) / policy.iter().map(|(_, prior)| prior).sum::<f32>();
            policy.iter_mut().for_each(|(_, prior)| *prior *= scale);
            pass = LIKELIEST_PASS;
        }
        policy.push((Move::PASS, pass));
        let errors =
            answer.shortterm_winloss_error.zip(answer.shortterm_score_error).map(Into::into);
        let extra =
            Extra::new(answer.white_ownership.iter().copied(), errors, answer.variance_time);
        Evaluation::new(policy, value(answer), extra)
    }

    /// The weight, the centre and the scale of each part of the score's utility.
    fn score_terms(&self, anchor: f32) -> [(f32, f32, f32); 2] {
        let Settings { static_utility, dynamic_utility, dynamic_scale, .. } = *self.settings;
        [
            (static_utility, 0.0, STATIC_SCALE * self.side),
            (dynamic_utility, anchor, dynamic_scale * self.side),
        ]
    }
}

impl search::Game for Go {
    type Position = Game;
    type Move = Move;
    type Extra = Extra;

    fn to_move(&self, game: &Game) -> Colour {
        game.to_move
    }

    fn ply(&self, game: &Game) -> usize {
        game.moves_played
    }

    fn play(&self, game: &mut Game, chosen: Move) {
        game.play(game.to_move, chosen.point());
    }

    fn key(&self, game: &Game) -> u64 {
        game.key()
    }

    /// As in KataGo, the last moves are left out: they change the answer little, and would cost most hits.
    fn cache_key(&self, game: &Game) -> u64 {
        let View { history, hides_end, optimism, .. } = self.view(game);
        let view = u64::from(optimism.to_bits()) << 2
            | u64::from(history == 0) << 1
            | u64::from(hides_end);
        mix(mix(game.situation(), self.context), view)
    }

    fn end(&self, game: &Game) -> Option<Evaluation> {
        let errors = (self.spec.version >= 10).then_some([0.0; 2]);
        if game.end? == End::Void {
            let value = Value { draw: 1.0, ..Value::default() };
            return Some(Evaluation::new(
                Vec::new(),
                value,
                Extra::new([].into_iter(), errors, None),
            ));
        }
        // Players would then agree on the dead stones, which the network judges better than a count.
        let is_friendly =
            game.rules.counts_area() && game.rules.is_friendly() && game.passes_in_a_row() == 2;
        if is_friendly || (self.settings.passes_warily && self.depth(game) == 1) {
            return None;
        }
        let go::Count { area: [black, white], lead } = game.count();
        let win_loss = f32::from(i8::from(lead > 0.0) - i8::from(lead < 0.0));
        let value =
            Value { win_loss, score: lead, score_squared: lead * lead, lead, ..Value::default() };
        let owner =
            |point| f32::from(i8::from(white.contains(point)) - i8::from(black.contains(point)));
        Some(Evaluation::new(
            Vec::new(),
            value,
            Extra::new(Point::all(game.size()).map(owner), errors, None),
        ))
    }

    fn evaluate(&self, games: &[Game], cancel: &Cancel) -> Result<Vec<Evaluation>, Error> {
        let turns = if self.settings.turns_the_board { Symmetry::COUNT } else { 1 };
        let symmetry = || Symmetry::new(fastrand::u8(..turns)).unwrap_or_default();
        let shown = Vec::from_iter(
            games.iter().map(|game| (game, View { symmetry: symmetry(), ..self.view(game) })),
        );
        Ok(ask(&self.network, &shown, cancel)?
            .iter()
            .map(|answer| self.evaluation(answer))
            .collect())
    }

    fn utility(&self, value: &Value, anchor: f32) -> f32 {
        let deviation = value.score_deviation();
        let worth = |(weight, centre, scale): (f32, f32, f32)| {
            weight * expected_worth((value.score - centre) / scale, deviation / scale)
        };
        self.settings.win_utility * value.win_loss
            + self.settings.void_utility * value.draw
            + self.score_terms(anchor).map(worth).iter().sum::<f32>()
    }

    /// An evaluation counts for less where the network expects to change its mind.
    fn weight(&self, evaluation: &Evaluation, anchor: f32) -> f32 {
        let settings = &self.settings;
        let errors = evaluation
            .extra
            .errors
            .filter(|_| settings.weighs_uncertainty && self.spec.version >= 10);
        let Some([win_error, score_error]) = errors else { return 1.0 };
        let slopes = self.score_terms(anchor).map(|(weight, centre, scale)| {
            weight * slope((evaluation.value.score - centre) / scale) / scale
        });
        let error = settings.win_utility * win_error + slopes.iter().sum::<f32>() * score_error;
        1.0 / (error.powf(settings.uncertainty_exponent) / settings.uncertainty_scale
            + 1.0 / settings.most_weight)
    }

    fn pattern(&self, game: &Game) -> Option<u64> {
        game.last_pattern()
    }

    fn restrict(&self, game: &Game, evaluation: &Evaluation) -> Option<Evaluation> {
        self.restrictions_on(game).next()?;
        Some(
            evaluation
                .with_policy(evaluation.policy().filter(|&(chosen, _)| self.allows(game, chosen))),
        )
    }
}

fn value(answer: &GoEvaluation) -> Value {
    Value {
        win_loss: answer.white_win - answer.white_loss,
        draw: answer.no_result,
        score: answer.white_score,
        score_squared: answer.white_score_squared,
        lead: answer.white_lead,
        plies_left: 0.0,
    }
}
