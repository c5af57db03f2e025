//! A player of Go, with the utilities and the manners that KataGo's networks were made for.

mod clock;
mod findings;
mod game;
mod manners;
mod root;
mod settings;
mod utility;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use clock::Clock;
pub use findings::Findings;
pub use game::{Evaluation, Go, Restriction, ask, spec};
pub use manners::{Mood, fixed_handicap};
pub use settings::{Settings, UNLIMITED};

use crate::games::Colour;
use crate::games::go::{Game, Line, Move, View};
use crate::search::{Cache, Limits, Tree};
use crate::{Cancel, Error, Evaluator};

pub struct Player {
    pub network: Evaluator,
    /// A human-SL network beside it.
    pub human: Option<Evaluator>,
    tree: Tree<Go>,
}

/// What to search.
#[derive(Clone)]
pub struct Question {
    pub game: Game,
    pub settings: Arc<Settings>,
    pub restrictions: Vec<Restriction>,
    /// White's, in doublings of search.
    pub advantage: f32,
    /// How many of the opponent's last moves were passes.
    pub passes: usize,
}

impl Question {
    /// The end of `line`, with `colour` to move.
    pub fn new(line: &Line, colour: Colour, settings: Arc<Settings>) -> Self {
        let theirs = line.moves().iter().rev().step_by(2);
        Self {
            passes: theirs.take_while(|&&made| made == (!colour, Move::PASS)).count(),
            advantage: settings.advantage * settings.advantaged.unwrap_or(colour).sign(),
            game: line.now().with_turn(colour),
            restrictions: Vec::new(),
            settings,
        }
    }
}

/// Limits as KataGo's settings give them, from now.
pub fn limits(visits: u64, playouts: u64, seconds: f32) -> Limits {
    let deadline =
        Duration::try_from_secs_f32(seconds).ok().and_then(|it| Instant::now().checked_add(it));
    Limits { visits: Some(visits), playouts: Some(playouts), deadline }
}

impl Player {
    /// The cache gets a quarter of the memory, or less if that holds more than `cached` evaluations.
    pub fn new(
        network: &Evaluator,
        human: Option<&Evaluator>,
        cached: Option<usize>,
    ) -> Result<Self, Error> {
        /// What an evaluation of a full-sized board takes at most.
        const BYTES: usize = 2800;
        human.into_iter().chain([network]).try_for_each(|it| spec(it).map(drop))?;
        let all = network.search_bytes();
        let cache = (all / 4).min(cached.unwrap_or(usize::MAX).saturating_mul(BYTES));
        let tree = Tree::new(Cache::new(cache), all - cache);
        Ok(Self { network: network.clone(), human: human.cloned(), tree })
    }

    /// Another, for searches at the same time. They share the cache and the memory.
    pub fn sibling(&self) -> Self {
        Self { network: self.network.clone(), human: self.human.clone(), tree: self.tree.sibling() }
    }

    pub fn forget_tree(&mut self) {
        self.tree.release();
    }

    pub fn forget_all(&mut self) {
        self.tree.clear();
        self.tree.cache().clear();
    }

    /// Searches, with what earlier searches found. `report` is called `every` so often. It is an
    /// [`Error::Cancelled`] only if the network has not even seen the root.
    pub fn search(
        &mut self,
        question: Question,
        limits: Limits,
        cancel: &Cancel,
        every: Option<Duration>,
        mut report: impl FnMut(Findings),
    ) -> Result<Findings, Error> {
        let Question { game, settings, restrictions, advantage, passes } = question;
        let go = Arc::new(Go::new(&self.network, settings.clone(), game, advantage, restrictions)?);
        let (view, width) =
            (go.view(&go.root), self.network.width(Some(settings.in_flight as usize)));
        let whole = match settings.root_symmetries {
            1 => self.tree.cache().evaluate(&go, &go.root, cancel)?,
            _ => Arc::new(go.averaged(&self.network, view, cancel)?),
        };
        let human =
            self.human.as_ref().filter(|it| settings.profile.is_some() || !it.model().is_human());
        let human = human.map(|human| go.averaged(human, View { optimism: 0.0, ..view }, cancel));
        let human = human.transpose()?.map(Arc::new);
        go.start(&mut self.tree, &whole, passes);

        let findings =
            |tree: &Tree<Go>| Findings::new(tree, go.clone(), whole.clone(), human.clone());
        let mut reported = Instant::now();
        self.tree.run(&go, limits, width, cancel, |tree| {
            if every.is_some_and(|every| reported.elapsed() >= every) {
                report(findings(tree));
                reported = Instant::now();
            }
            true
        })?;
        Ok(findings(&self.tree))
    }
}
