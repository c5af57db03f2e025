//! An evaluation for a program, under the keys that KataGo's `kata-raw-nn` and lc0 use.

use std::collections::BTreeMap;

use clforge_engine::{ChessEvaluation, Colour, Evaluation, GoEvaluation};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::Answer;

/// What KataGo prints for an output that a network lacks.
const ABSENT: f32 = -1.0;

impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("moves", &self.moves)?;
        map.serialize_entry(
            "to_move",
            if self.to_move == Colour::Black { "black" } else { "white" },
        )?;
        match &self.evaluation {
            Evaluation::Go(evaluation) => go(&mut map, evaluation)?,
            Evaluation::Chess(evaluation) => chess(&mut map, evaluation)?,
            _ => {}
        }
        map.end()
    }
}

fn go<M: SerializeMap>(map: &mut M, evaluation: &GoEvaluation) -> Result<(), M::Error> {
    map.serialize_entry("width", &evaluation.width)?;
    map.serialize_entry("height", &evaluation.height)?;
    for (key, value) in [
        ("whiteWin", evaluation.white_win),
        ("whiteLoss", evaluation.white_loss),
        ("noResult", evaluation.no_result),
        ("whiteLead", evaluation.white_lead),
        ("whiteScoreSelfplay", evaluation.white_score),
        ("whiteScoreSelfplaySq", evaluation.white_score_squared),
        ("varTimeLeft", evaluation.variance_time.unwrap_or(ABSENT)),
        ("shorttermWinlossError", evaluation.shortterm_winloss_error.unwrap_or(ABSENT)),
        ("shorttermScoreError", evaluation.shortterm_score_error.unwrap_or(ABSENT)),
        ("policyPass", evaluation.policy_pass),
    ] {
        map.serialize_entry(key, &value)?;
    }
    map.serialize_entry("policy", &evaluation.policy)?;
    map.serialize_entry("whiteOwnership", &evaluation.white_ownership)
}

fn chess<M: SerializeMap>(map: &mut M, evaluation: &ChessEvaluation) -> Result<(), M::Error> {
    map.serialize_entry("q", &evaluation.q)?;
    map.serialize_entry("d", &evaluation.d)?;
    map.serialize_entry("m", &evaluation.plies_left)?;
    let policy: BTreeMap<_, _> = evaluation.policy.iter().map(|(name, p)| (name, p)).collect();
    map.serialize_entry("policy", &policy)
}
