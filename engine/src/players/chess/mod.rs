//! A player of chess, with the constants that lc0's networks are played with.

mod clock;
mod findings;
mod game;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use clock::Clock;
use cozy_chess::Move;
pub use findings::{Findings, Line, Outlook};

use self::game::Chess;
use super::hash;
use crate::games::chess::Game;
use crate::search::{Cache, Limits, Params, Root, Tree};
use crate::{Cancel, Error, Evaluator};

/// How often a search shows what it has found, if its batches are that quick.
const GLANCE: Duration = Duration::from_millis(10);

#[derive(Clone, Debug)]
pub struct Settings {
    /// As in [`Params`].
    pub cpuct: f32,
    pub cpuct_log: f32,
    pub cpuct_base: f32,
    pub fpu_reduction: f32,
    /// What the policy's logits are divided by.
    pub policy_temperature: f32,
    /// The most positions that wait for the network at once. 0 suits them to the device.
    pub in_flight: u32,
}

impl Default for Settings {
    /// Those of lc0 0.32.
    fn default() -> Self {
        Self {
            cpuct: 1.745,
            cpuct_log: 3.894,
            cpuct_base: 38739.0,
            fpu_reduction: 0.33,
            policy_temperature: 1.359,
            in_flight: 0,
        }
    }
}

pub struct Player {
    pub settings: Settings,
    chess: Chess,
    tree: Tree<Chess>,
}

impl Player {
    pub fn new(network: &Evaluator) -> Result<Self, Error> {
        Self::with_memory(network, network.search_bytes())
    }

    /// The cache gets a quarter of `bytes`, and the tree the rest.
    pub fn with_memory(network: &Evaluator, bytes: usize) -> Result<Self, Error> {
        let tree = Tree::new(Cache::new(bytes / 4), bytes - bytes / 4);
        Ok(Self { settings: Settings::default(), chess: Chess::new(network)?, tree })
    }

    pub fn network(&self) -> &Evaluator {
        &self.chess.network
    }

    pub fn forget_all(&mut self) {
        self.tree.clear();
        self.tree.cache().clear();
    }

    /// Searches every move, as [`Self::search_among`] does some.
    pub fn search(
        &mut self,
        game: &Game,
        limits: Limits,
        cancel: &Cancel,
        watch: impl FnMut(&Findings) -> bool,
    ) -> Result<Findings, Error> {
        self.search_among(game, &game.legal_moves(), limits, cancel, watch)
    }

    /// Searches the legal moves that are `allowed`, with what earlier searches found, until a limit,
    /// until every move is proven or the memory is full, or until `watch` returns false. It is an
    /// [`Error::Cancelled`] only if the network has not even seen the root.
    pub fn search_among(
        &mut self,
        game: &Game,
        allowed: &[Move],
        limits: Limits,
        cancel: &Cancel,
        mut watch: impl FnMut(&Findings) -> bool,
    ) -> Result<Findings, Error> {
        let Settings { cpuct, cpuct_log, cpuct_base, fpu_reduction, .. } = self.settings;
        self.chess.policy_temperature = self.settings.policy_temperature;
        let chess = &self.chess;
        let whole = self.tree.cache().evaluate(chess, game, cancel)?;
        let evaluation = whole.with_policy(whole.policy().filter(|it| allowed.contains(&it.0)));
        if evaluation.moves.is_empty() {
            return Err(Error::Position("the game is over: there is no move to search".to_owned()));
        }
        let root_fpu_reduction = fpu_reduction;
        let params = Params {
            cpuct,
            cpuct_log,
            cpuct_base,
            fpu_reduction,
            root_fpu_reduction,
            ..Params::default()
        };
        // Visits that a restriction forced on a move would outweigh a better one later.
        let restriction = (evaluation.moves.len() < whole.moves.len()).then_some(allowed);
        let identity = hash((chess.policy_temperature.to_bits(), restriction));
        self.tree.start(
            chess,
            &params,
            Root { identity, ..Root::new(game.clone(), Arc::new(evaluation)) },
        );

        let width =
            chess.network.width(Some(self.settings.in_flight as usize).filter(|&most| most > 0));
        let mut shown = None::<Instant>;
        self.tree.run(chess, limits, width, cancel, |tree| {
            if shown.is_some_and(|shown| shown.elapsed() < GLANCE) {
                return true;
            }
            shown = Some(Instant::now());
            let findings = Findings::new(tree, chess, game);
            watch(&findings) && findings.lines.iter().any(|line| line.outlook.proof.is_none())
        })?;
        Ok(Findings::new(&self.tree, chess, game))
    }
}
