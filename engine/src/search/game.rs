//! What the search asks of a game.

use crate::games::Colour;
use crate::{Cancel, Error};

/// The rules, the network and the player's tastes.
pub trait Game: Sized + Sync + 'static {
    /// Cloned for each playout.
    type Position: Clone + Send + Sync;
    type Move: Copy + Eq + Send + Sync;
    /// Whatever else the network says, which the search only keeps.
    type Extra: Clone + Send + Sync;

    /// Whether who wins is all that counts, so that the end of a game proves the moves before it.
    const PROVES: bool = false;

    fn to_move(&self, position: &Self::Position) -> Colour;

    /// A number that grows with each move.
    fn ply(&self, position: &Self::Position) -> usize;

    /// Plays a move that [`Self::evaluate`] gave for a position with the same [`Self::key`].
    fn play(&self, position: &mut Self::Position, chosen: Self::Move);

    /// Positions with the same key and ply share a node.
    fn key(&self, position: &Self::Position) -> u64;

    /// Positions with the same key share an evaluation, among all the trees of a [`super::Cache`].
    fn cache_key(&self, position: &Self::Position) -> u64;

    /// The exact value, with no moves, if the game is over. The root is never asked.
    fn end(&self, position: &Self::Position) -> Option<Evaluation<Self>>;

    /// The network's answers. It may give up with [`Error::Cancelled`] once `cancel` is set.
    fn evaluate(
        &self,
        positions: &[Self::Position],
        cancel: &Cancel,
    ) -> Result<Vec<Evaluation<Self>>, Error>;

    /// What White maximises, within [`super::Params::utility_radius`]. `anchor` is [`Root::anchor`].
    ///
    /// [`Root::anchor`]: super::Root::anchor
    fn utility(&self, value: &Value, _anchor: f32) -> f32 {
        value.win_loss
    }

    /// How much an evaluation counts in the averages above it.
    fn weight(&self, _evaluation: &Evaluation<Self>, _anchor: f32) -> f32 {
        1.0
    }

    /// Added to a visited child's utility when the next visit is placed, such as for a shorter win.
    fn preference(&self, _parent: &Value, _child: &Value) -> f32 {
        0.0
    }

    /// Positions of one pattern are taken to be misjudged alike: see [`super::Params::bias`].
    fn pattern(&self, _position: &Self::Position) -> Option<u64> {
        None
    }

    /// The evaluation as it counts below the root, if that differs: without the moves that may not
    /// be searched here, or with a value that the rules give away.
    fn restrict(
        &self,
        _position: &Self::Position,
        _evaluation: &Evaluation<Self>,
    ) -> Option<Evaluation<Self>> {
        None
    }
}

/// What is expected of a game, for White. A game leaves at zero what it does not have.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Value {
    /// The probability of a win, less that of a loss.
    pub win_loss: f32,
    /// The probability of a draw or a void game.
    pub draw: f32,
    pub score: f32,
    pub score_squared: f32,
    /// The points that would make the game even.
    pub lead: f32,
    /// A parent has one more than its children.
    pub plies_left: f32,
}

impl Value {
    pub fn add(&mut self, other: &Self, weight: f32) {
        self.win_loss += weight * other.win_loss;
        self.draw += weight * other.draw;
        self.score += weight * other.score;
        self.score_squared += weight * other.score_squared;
        self.lead += weight * other.lead;
        self.plies_left += weight * other.plies_left;
    }

    pub fn score_deviation(&self) -> f32 {
        (self.score_squared - self.score * self.score).max(0.0).sqrt()
    }

    /// The same game, were the score higher by `points`.
    pub fn shifted(&self, points: f32) -> Self {
        let score_squared = self.score_squared + points * (2.0 * self.score + points);
        Self { score: self.score + points, score_squared, ..*self }
    }
}

/// What the network, or the end of the game, makes of a position.
pub struct Evaluation<G: Game> {
    /// The likeliest first.
    pub moves: Box<[G::Move]>,
    pub priors: Box<[f32]>,
    pub value: Value,
    pub extra: G::Extra,
}

impl<G: Game> Evaluation<G> {
    /// `policy` may be in any order.
    pub fn new(mut policy: Vec<(G::Move, f32)>, value: Value, extra: G::Extra) -> Self {
        policy.sort_unstable_by_key(|(_, prior)| std::cmp::Reverse(prior.to_bits()));
        let (moves, priors): (Vec<_>, Vec<_>) = policy.into_iter().unzip();
        Self { moves: moves.into(), priors: priors.into(), value, extra }
    }

    pub fn policy(&self) -> impl Iterator<Item = (G::Move, f32)> {
        self.moves.iter().copied().zip(self.priors.iter().copied())
    }

    /// With other moves or priors.
    pub fn with_policy(&self, policy: impl IntoIterator<Item = (G::Move, f32)>) -> Self {
        Self::new(policy.into_iter().collect(), self.value, self.extra.clone())
    }

    /// Its memory, with the allocator's.
    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.moves) + size_of_val(&*self.priors) + 64
    }
}
