use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::OnceLock;

use clforge_engine::Evaluation;

use super::{c_string, free, or_null, text};
use crate::handles;

/// What a network makes of a position.
pub struct ClfEvaluation {
    evaluation: Evaluation,
    // Naming and sorting the moves takes longer than a GPU takes to evaluate them.
    moves: OnceLock<Vec<(CString, f32)>>,
    policy: OnceLock<Vec<f32>>,
}

impl ClfEvaluation {
    pub(super) fn new(evaluation: Evaluation) -> Box<Self> {
        Box::new(Self { evaluation, moves: OnceLock::new(), policy: OnceLock::new() })
    }

    fn moves(&self) -> &[(CString, f32)] {
        let named = |(name, probability): (String, f32)| (c_string(&name), probability);
        self.moves.get_or_init(|| self.evaluation.best_moves().into_iter().map(named).collect())
    }

    fn policy(&self) -> &[f32] {
        self.policy.get_or_init(|| handles::board_policy(&self.evaluation))
    }
}

/// One number by name, or NaN if this network has none of that name.
///
/// - Go, always White's: "whiteWin", "whiteLoss", "noResult", "whiteLead", "whiteScoreSelfplay",
///   "whiteScoreSelfplaySq", "varTimeLeft", "shorttermWinlossError", "shorttermScoreError"; and
///   "policyPass".
/// - Chess, for the side to move: "q" (win minus loss), "d" (draw), "m" (plies left).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_evaluation_value(
    evaluation: Option<&ClfEvaluation>,
    name: *const c_char,
) -> f32 {
    // SAFETY: the header's contract for text.
    let name = unsafe { text(name, "name") }.unwrap_or_default();
    let values = evaluation.map(|it| handles::values(&it.evaluation)).unwrap_or_default();
    values.iter().find(|(key, _)| *key == name).map_or(f32::NAN, |(_, value)| *value)
}

/// The legal move of this `rank`, 0 being the likeliest, or NULL past the last. Its probability
/// goes to `*probability` unless that is NULL.
#[unsafe(no_mangle)]
pub extern "C" fn clf_evaluation_move(
    evaluation: Option<&ClfEvaluation>,
    rank: usize,
    probability: Option<&mut MaybeUninit<f32>>,
) -> *const c_char {
    let entry = evaluation.and_then(|evaluation| evaluation.moves().get(rank));
    if let (Some((_, value)), Some(slot)) = (entry, probability) {
        slot.write(*value);
    }
    or_null(entry.map(|(name, _)| name))
}

/// The probability of a move on each point of a Go board, row by row from the top left, with -1
/// where it is illegal. Their number goes to `*count` unless that is NULL. NULL for chess.
#[unsafe(no_mangle)]
pub extern "C" fn clf_evaluation_policy(
    evaluation: Option<&ClfEvaluation>,
    count: Option<&mut MaybeUninit<usize>>,
) -> *const f32 {
    floats(evaluation.map_or(&[], ClfEvaluation::policy), count)
}

/// Who will own each point, from -1 (Black) to 1 (White), laid out as the policy is.
#[unsafe(no_mangle)]
pub extern "C" fn clf_evaluation_ownership(
    evaluation: Option<&ClfEvaluation>,
    count: Option<&mut MaybeUninit<usize>>,
) -> *const f32 {
    floats(evaluation.map_or(&[], |it| handles::ownership(&it.evaluation)), count)
}

#[unsafe(no_mangle)]
pub extern "C" fn clf_evaluation_free(evaluation: Option<Box<ClfEvaluation>>) {
    free(evaluation);
}

fn floats(values: &[f32], count: Option<&mut MaybeUninit<usize>>) -> *const f32 {
    if let Some(slot) = count {
        slot.write(values.len());
    }
    values.first().map_or(ptr::null(), |_| values.as_ptr())
}
