//! Chess as the search sees it.

use cozy_chess::Move;

use crate::formats::{ChessSpec, Spec};
use crate::games::chess::{self, Ending, Game};
use crate::games::{Colour, refuse_overflow};
use crate::search::{self, Value};
use crate::support::mix;
use crate::{Cancel, Error, Evaluator};

type Evaluation = search::Evaluation<Chess>;

// How lc0 values a shorter win. Its networks were trained with these.
/// It plays no part until a win is this much likelier than a loss, or the other way round.
const DECIDED: f32 = 0.8;
/// The utility of a ply, and the most that plies can add up to.
const PLY: f32 = 0.0027;
const MOST_FOR_PLIES: f32 = 0.0345;
/// How the effect bends on its way from nothing at [`DECIDED`] to all of it at certainty.
const BEND: f32 = 0.6521;

const DRAW: Value = Value { draw: 1.0, ..win_for(0.0, 0.0) };

const fn win_for(sign: f32, plies_left: f32) -> Value {
    Value { win_loss: sign, draw: 0.0, score: 0.0, score_squared: 0.0, lead: 0.0, plies_left }
}

pub struct Chess {
    pub network: Evaluator,
    pub policy_temperature: f32,
    pub predicts_length: bool,
    spec: ChessSpec,
}

impl Chess {
    pub fn new(network: &Evaluator) -> Result<Self, Error> {
        let Spec::Chess(spec) = network.spec().clone() else {
            let name = network.model().name();
            return Err(Error::Model(format!(
                "{name} plays Go, and chess needs one of lc0's networks"
            )));
        };
        let predicts_length = network.model().network().graph.outputs.len() > ChessSpec::MOVES_LEFT;
        Ok(Self { network: network.clone(), policy_temperature: 1.0, predicts_length, spec })
    }
}

pub fn to_move(game: &Game) -> Colour {
    if game.white_to_move() { Colour::White } else { Colour::Black }
}

impl search::Game for Chess {
    type Position = Game;
    type Move = Move;
    type Extra = ();

    const PROVES: bool = true;

    fn to_move(&self, game: &Game) -> Colour {
        to_move(game)
    }

    fn ply(&self, game: &Game) -> usize {
        game.moves_played()
    }

    fn play(&self, game: &mut Game, chosen: Move) {
        game.play(chosen);
    }

    /// Lines meet only where the same repetitions lie ahead of them, so that a draw or a proof that
    /// one of them found holds for the other. They share evaluations more freely.
    fn key(&self, game: &Game) -> u64 {
        game.hash_with_past()
    }

    fn cache_key(&self, game: &Game) -> u64 {
        mix(game.hash_as_seen(), self.policy_temperature.to_bits().into())
    }

    fn end(&self, game: &Game) -> Option<Evaluation> {
        let value = match game.ending()? {
            Ending::Checkmate => win_for(-to_move(game).sign(), 0.0),
            _ => DRAW,
        };
        Some(Evaluation::new(Vec::new(), value, ()))
    }

    fn evaluate(&self, games: &[Game], cancel: &Cancel) -> Result<Vec<Evaluation>, Error> {
        let samples = games.iter().map(|game| chess::encode(game, &self.spec)).collect();
        let evaluation = |(game, logits): (&Game, _)| {
            refuse_overflow(&logits)?;
            let (win_loss, draw, plies_left) = chess::value(game, &self.spec, &logits);
            let value = win_for(win_loss * to_move(game).sign(), plies_left.unwrap_or(0.0));
            let policy = chess::policy(game, &self.spec, &logits, self.policy_temperature);
            Ok(Evaluation::new(policy, Value { draw, ..value }, ()))
        };
        games.iter().zip(self.network.run(samples, cancel)?).map(evaluation).collect()
    }

    fn preference(&self, parent: &Value, child: &Value) -> f32 {
        if !self.predicts_length || parent.win_loss.abs() <= DECIDED {
            return 0.0;
        }
        let saved =
            (PLY * (parent.plies_left - child.plies_left)).clamp(-MOST_FOR_PLIES, MOST_FOR_PLIES);
        let certainty = ((child.win_loss.abs() - DECIDED) / (1.0 - DECIDED)).max(0.0);
        child.win_loss.signum() * saved * certainty * (1.0 + BEND * (1.0 - certainty))
    }

    /// A mate in one needs no search. A position that is back on the board starts out as a draw,
    /// which the moves after it may still correct: only its third time is one for certain.
    fn restrict(&self, game: &Game, evaluation: &Evaluation) -> Option<Evaluation> {
        if let Some(&mate) = evaluation.moves.iter().find(|&&chosen| game.mates(chosen)) {
            return Some(Evaluation::new(
                vec![(mate, 1.0)],
                win_for(to_move(game).sign(), 1.0),
                (),
            ));
        }
        game.is_repetition().then(|| Evaluation::new(evaluation.policy().collect(), DRAW, ()))
    }
}
