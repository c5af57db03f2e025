//! The checks of whole networks.

use serde::Deserialize;

use super::Verdict;
use crate::backend::opencl::Device;
use crate::backend::{Backend, Batch};
use crate::formats::{Network, embedded};
use crate::graph::Size;
use crate::select::{self, Kind, Reference, Selected, Settings, Tuning};
use crate::{Error, Evaluation, Evaluator, Model, Options, Position, games};

/// The part of KataGo's answer that is compared.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recorded {
    policy: Vec<Option<f32>>,
    white_win: f32,
    white_lead: f32,
    white_ownership: Vec<f32>,
}

/// The embedded network on the embedded game, from the SGF to the probabilities.
pub fn katago_answer(options: &Options) -> Verdict {
    let evaluator = Evaluator::new(&Model::from_bytes(embedded::NETWORK)?, options)?;
    let answers = evaluator.evaluate(&[Position::from_sgf(embedded::GAME.as_bytes())?])?;
    let wrong = |what: &str| Error::Device(format!("the {what} differs from KataGo's"));
    let [Evaluation::Go(ours)] = &answers[..] else { return Err(wrong("game")) };
    let theirs: Recorded = serde_json::from_str(embedded::KATAGO_ANSWER).expect("it is embedded");

    let legal =
        |policy: &[Option<f32>]| policy.iter().map(|p| p.unwrap_or(-1.0)).collect::<Vec<_>>();
    for (what, ours, theirs, kind) in [
        ("policy", legal(&ours.policy), legal(&theirs.policy), Kind::POLICY),
        ("value", vec![ours.white_win], vec![theirs.white_win], Kind::VALUE),
        ("lead", vec![ours.white_lead], vec![theirs.white_lead], Kind::SCORE),
        ("ownership", ours.white_ownership.clone(), theirs.white_ownership, Kind::OWNERSHIP),
    ] {
        let allowed = kind.tolerance(evaluator.precision());
        let near = ours.iter().zip(&theirs).all(|(ours, theirs)| (ours - theirs).abs() <= allowed);
        if !near || ours.len() != theirs.len() {
            return Err(wrong(what));
        }
    }
    Ok("the embedded network gives KataGo's recorded answer".to_owned())
}

/// The network as an untuned engine runs it.
pub fn against_cpu(
    network: &Network,
    options: &Options,
    device: Device,
    settings: Settings,
) -> Verdict {
    let settings = Settings { tuning: Tuning::None, ..settings };
    let mut selected = select::select_among(network, options, settings, Ok(vec![device]))?;
    let seen = agree(network, &mut selected, &[network.graph.board; 2], &[2])?;
    Ok([seen].into_iter().chain(selected.take_notes()).collect::<Vec<_>>().join("; "))
}

/// The stored results, which must hold up to the end: any fall to other kernels fails.
pub fn replay(network: &Network, options: &Options, device: Device, settings: Settings) -> Verdict {
    let settings = Settings { race: false, ..settings };
    let mut selected = select::select_among(network, options, settings, Ok(vec![device]))?;
    let full = network.graph.board;
    let boards = match network.graph.has_fixed_board() {
        true => [full; 3],
        false => [Size { width: 7, height: 13 }, Size { width: 3, height: 2 }, full],
    };
    let seen = agree(network, &mut selected, &boards, &[1, 2, 3, 7, 17])?;
    if selected.status().uses("tuned") {
        return Ok(seen);
    }
    let notes = selected.take_notes().join("; ");
    let nothing = "the cache has no results for this device and network: tune first";
    Err(Error::Tuning(if notes.is_empty() { nothing.to_owned() } else { notes }))
}

/// Evaluates batches that take their positions from `boards` in turn.
fn agree(
    network: &Network,
    selected: &mut Selected,
    boards: &[Size],
    batches: &[usize],
) -> Verdict {
    let position = |(&board, seed)| games::positions(&network.spec, board, 1, seed);
    let positions = boards.iter().zip(7..).flat_map(position).collect();
    let reference = Reference::new(network, positions, None)?;
    let mut worst = 0.0_f32;
    for &count in batches {
        let batch: Vec<_> = reference.samples.iter().cycle().take(count).cloned().collect();
        for (answer, index) in selected.run(Batch(&batch))?.iter().zip((0..boards.len()).cycle()) {
            worst = worst.max(reference.check(index, answer, selected.status().precision)?);
        }
    }
    if selected.status().recomputed > 0 {
        return Err(Error::Device(selected.take_notes().join("; ")));
    }
    Ok(format!(
        "{} agrees with the CPU on the {} kernels, at {:.1}% of the allowed error",
        network.name,
        selected.status().kernels.as_deref().unwrap_or_default(),
        worst * 100.0
    ))
}
