//! The search, as an app calls it.

mod analysis;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use analysis::{Analysis, Candidate};

use crate::games::State;
use crate::players::{chess, go};
use crate::{Cancel, Error, Evaluator, GameKind, Outcome, Position, search};

/// How often a search shows what it has found.
const GLANCE: Duration = Duration::from_millis(100);

/// When a search ends. With neither, it runs until it is stopped or its memory is full.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Limits {
    /// With those that are kept from earlier searches.
    pub visits: Option<u64>,
    /// From the start of the search.
    pub time: Option<Duration>,
}

impl Limits {
    /// Only that of visits.
    pub fn visits(visits: u64) -> Self {
        Self { visits: Some(visits), time: None }
    }

    /// Only that of time.
    pub fn time(time: Duration) -> Self {
        Self { visits: None, time: Some(time) }
    }
}

/// Searches positions of its network's game, and keeps what it finds for the next ones. To ponder,
/// search while the opponent thinks. [`crate::Options::memory`] bounds what it takes.
///
/// ```no_run
/// use clforge_engine::{Cancel, Evaluator, Limits, Model, Options, Player, Position};
///
/// let network = Evaluator::new(&Model::load("b10c128.bin.gz")?, &Options::default())?;
/// let (mut player, cancel) = (Player::new(&network, None)?, Cancel::new());
/// let mut position = Position::go(9, 9, "japanese".parse()?, 6.5)?;
/// while position.outcome().is_none() {
///     let analysis = player.search(&position, Limits::visits(200), &cancel, |_| true)?;
///     position.play(&analysis.chosen)?;
/// }
/// println!("{}", player.count(&position, &cancel)?.0);
/// # Ok::<(), clforge_engine::Error>(())
/// ```
pub struct Player(Kind);

enum Kind {
    Go(Box<GoPlayer>),
    Chess(Box<chess::Player>),
}

struct GoPlayer {
    player: go::Player,
    settings: go::Settings,
    mood: go::Mood,
    /// The moves before the last position that was searched.
    moves_played: usize,
}

impl Player {
    /// `human` is a human-SL network for Go, whose rank the setting `humanSLProfile` names.
    pub fn new(network: &Evaluator, human: Option<&Evaluator>) -> Result<Self, Error> {
        if network.model().game() == GameKind::Chess && human.is_none() {
            return Ok(Self(Kind::Chess(chess::Player::new(network)?.into())));
        }
        let (settings, mood, moves_played) = Default::default();
        let player = go::Player::new(network, human, None)?;
        Ok(Self(Kind::Go(GoPlayer { player, settings, mood, moves_played }.into())))
    }

    /// Changes how it plays Go, by the names in KataGo's configurations, such as
    /// `playoutDoublingAdvantage`. A position brings its own rules, and a search its own limits.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let Kind::Go(go) = &mut self.0 else {
            return Err(Error::Setting("chess has its options only in a UCI session".into()));
        };
        let is_elsewhere = ["maxVisits", "maxPlayouts", "maxTime", "rules"].contains(&name);
        match !is_elsewhere && go.settings.set(name, value).map_err(Error::Setting)? {
            true => Ok(()),
            false => Err(Error::Setting(format!("a player has no setting {name}"))),
        }
    }

    /// Searches until a limit, until `cancel` is set, or until `watch` returns false, and gives
    /// what it has then. `watch` is called on this thread, ten times a second at most.
    ///
    /// It is an [`Error::Cancelled`] only if the network has not even seen the position.
    pub fn search(
        &mut self,
        position: &Position,
        limits: Limits,
        cancel: &Cancel,
        mut watch: impl FnMut(&Analysis) -> bool,
    ) -> Result<Analysis, Error> {
        let deadline = limits.time.and_then(|time| Instant::now().checked_add(time));
        let limits = search::Limits { visits: limits.visits, playouts: None, deadline };
        match (&mut self.0, &position.0) {
            (Kind::Go(go), State::Go(line, view)) => {
                let profile = view.profile.or(go.settings.profile);
                let settings = Arc::new(go::Settings { profile, ..go.settings.clone() });
                let (question, halt) =
                    (go::Question::new(line, position.to_move(), settings), cancel.child());
                let findings = go.player.search(question, limits, &halt, Some(GLANCE), |it| {
                    if !watch(&Analysis::of_go(&it)) {
                        halt.set();
                    }
                })?;
                // What has gone before says nothing of a game that was taken back or begun anew.
                if position.moves_played() <= go.moves_played {
                    go.mood = go::Mood::default();
                }
                go.moves_played = position.moves_played();
                let decided = go.mood.decide(&findings, &mut fastrand::Rng::new());
                let best = Analysis::of_go(&findings);
                Ok(match decided {
                    Some(chosen) => Analysis { chosen: chosen.name(line.now().size()), ..best },
                    None => Analysis { resigns: true, ..best },
                })
            }
            (Kind::Chess(player), State::Chess(game)) => {
                let mut shown = Instant::now();
                let findings = player.search(game, limits, cancel, |findings| {
                    if shown.elapsed() < GLANCE {
                        return true;
                    }
                    shown = Instant::now();
                    watch(&Analysis::of_chess(findings))
                })?;
                Ok(Analysis::of_chess(&findings))
            }
            _ => Err(Error::Position("the position is not of the network's game".into())),
        }
    }

    /// Counts a game of Go as players would, without the stones that a short search finds dead, and
    /// gives those too. For a game that is not finished it is an estimate.
    pub fn count(
        &mut self,
        position: &Position,
        cancel: &Cancel,
    ) -> Result<(Outcome, Vec<String>), Error> {
        let (Kind::Go(go), State::Go(line, _)) = (&mut self.0, &position.0) else {
            return Err(Error::Position("counting needs a position and a network of Go".into()));
        };
        let (dead, lead) = go.player.judge(line, &go.settings, cancel)?;
        if cancel.is_set() {
            return Err(Error::Cancelled);
        }
        Ok((Outcome::of_lead(lead), dead.iter().map(|it| it.name(line.now().size())).collect()))
    }
}

impl fmt::Debug for Player {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Player").finish_non_exhaustive()
    }
}
