//! How a position is shown to a network, and how its answer is read.

use super::game::MOVES_SEEN;
use super::profile::Profile;
use super::symmetry::Symmetry;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct View {
    pub symmetry: Symmetry,
    /// How many of the last moves it sees.
    pub history: usize,
    /// Hides that a pass would end the game, so that it is not played on an unfinished board.
    pub hides_end: bool,
    /// Hides it only where the player would not win.
    pub hides_losing_end: bool,
    /// How many doublings of search the player to move is taken to be ahead by.
    pub advantage: f32,
    /// From 0 for the plain policy, to 1 for that of games which went better than expected.
    pub optimism: f32,
    pub policy_temperature: f32,
    /// Whom a human-SL network imitates.
    pub profile: Option<Profile>,
}

impl Default for View {
    fn default() -> Self {
        Self {
            symmetry: Symmetry::default(),
            history: MOVES_SEEN,
            hides_end: false,
            hides_losing_end: false,
            advantage: 0.0,
            optimism: 0.0,
            policy_temperature: 1.0,
            profile: None,
        }
    }
}
