//! What a game needs to know to feed a network and to read its outputs.

#[derive(Clone, Debug, PartialEq)]
pub enum Spec {
    Go(GoSpec),
    Chess(ChessSpec),
}

/// A KataGo network. Every supported version takes the features that KataGo calls V7.
///
/// The constants index [`Logits`](crate::graph::Logits). Everything is from the point of view of
/// the player to move, before any softmax, softplus, tanh or multiplier.
#[derive(Clone, Debug, PartialEq)]
pub struct GoSpec {
    /// The model version, 8 to 17.
    pub version: u32,
    /// 1, 2 or 4: the policy, then the optimistic policy, then two action values.
    pub policy_channels: usize,
    /// Whether the pass-alive features must be computed as if suicide were legal.
    pub pass_alive_with_suicide: bool,
    /// Whether it imitates people. Its global features are then followed by those of a profile.
    pub is_human: bool,
    pub multipliers: Multipliers,
}

impl GoSpec {
    pub const SPATIAL_FEATURES: usize = 22;
    pub const GLOBAL_FEATURES: usize = 19;
    pub const PROFILE_FEATURES: usize = 192;

    /// `[y][x][policy channel]`
    pub const POLICY: usize = 0;
    /// `[policy channel]`
    pub const PASS: usize = 1;
    /// Win, loss, no result.
    pub const VALUE: usize = 2;
    /// Score mean, score deviation, lead, variance time; from version 9, also the short-term
    /// errors of the value and of the score.
    pub const SCORE: usize = 3;
    /// `[y][x]`
    pub const OWNERSHIP: usize = 4;
}

/// The scales of the [`GoSpec::SCORE`] outputs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Multipliers {
    pub score_mean: f64,
    pub score_stdev: f64,
    pub lead: f64,
    pub variance_time: f64,
    pub shortterm_value_error: f64,
    pub shortterm_score_error: f64,
}

/// An lc0 network. Its input is 8x8 with 112 channels, where point `y * 8 + x` is bit `y * 8 + x`
/// of lc0's plane (a1 first), and it has no global features.
#[derive(Clone, Debug, PartialEq)]
pub struct ChessSpec {
    /// lc0's number for the encoding of the planes: 1 (classical), 2, 3, 4, 5, 132 or 133.
    pub input_format: u32,
    pub policy: ChessPolicy,
    /// Whether [`Self::VALUE`] has three logits.
    pub wdl: bool,
}

/// The kinds of lc0's policy head, each with its own order of moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChessPolicy {
    Dense,
    Convolutional,
    Attention,
}

impl ChessSpec {
    pub const PLANES: usize = 112;

    /// Logits, which [`Self::logit`] reads.
    pub const POLICY: usize = 0;
    /// The logits of win, draw and loss, or else one value that is already in -1..1.
    pub const VALUE: usize = 1;
    /// The plies that are left. Only some networks have this output.
    pub const MOVES_LEFT: usize = 2;

    /// The logit of a move in the output [`Self::POLICY`], or `None` if no piece moves like that.
    ///
    /// Squares are `rank * 8 + file` as the network sees them: the player to move goes up the
    /// board. Castling is the king taking its own rook. `promotion` is `b'q'`, `b'r'`, `b'b'` or
    /// `b'n'`.
    pub fn logit(&self, policy: &[f32], squares: [usize; 2], promotion: Option<u8>) -> Option<f32> {
        super::lc0::moves::logit(self.policy, policy, squares, promotion)
    }

    /// The number from 0 to 1857 by which lc0 knows such a move.
    pub fn move_index(squares: [usize; 2], promotion: Option<u8>) -> Option<usize> {
        super::lc0::moves::index(squares, promotion)
    }
}
