//! Real positions with the CPU's answers, and how near to those a device must come.

use std::sync::Arc;

use clforge_tune::Reason;

use crate::backend::cpu::Cpu;
use crate::backend::opencl::{Failure, Result, compare};
use crate::backend::{Backend, Batch, Logits, Sample};
use crate::formats::{Network, Spec};
use crate::games::{self, Evaluation, Position};
use crate::graph::Graph;
use crate::{Error, Precision};

/// The arithmetic that the CPU may spend on more positions than two.
const AFFORDABLE_FLOPS: u64 = 10_000_000_000;

#[derive(Debug)]
pub struct Reference {
    pub graph: Arc<Graph>,
    pub samples: Vec<Sample>,
    spec: Spec,
    expected: Vec<(Position, Logits)>,
}

impl Reference {
    pub fn usual(network: &Network, fp16: bool, threads: Option<usize>) -> Result<Self> {
        Self::new(network, Self::usual_positions(network, fp16), threads)
    }

    /// The positions of the check at each start. Rounding to fp16 hits some harder than others.
    pub fn usual_positions(network: &Network, fp16: bool) -> Vec<Position> {
        let (board, most) = (network.graph.board, if fp16 { 8 } else { 2 });
        let count = (AFFORDABLE_FLOPS / network.graph.flops(board).max(1)).clamp(2, most);
        games::positions(&network.spec, board, count as usize, 1)
    }

    pub fn new(
        network: &Network,
        positions: Vec<Position>,
        threads: Option<usize>,
    ) -> Result<Self> {
        Self::by(Cpu::new(network.graph.clone(), threads).map_err(wrong)?, network, positions)
    }

    /// With the answers of `cpu`.
    pub fn by(mut cpu: Cpu, network: &Network, positions: Vec<Position>) -> Result<Self> {
        let (graph, spec) = (network.graph.clone(), network.spec.clone());
        let samples = positions.iter().map(|position| Ok(games::encode(position, &spec)?.0));
        let samples = samples.collect::<std::result::Result<Vec<_>, Error>>().map_err(wrong)?;
        let answers = cpu.run(Batch(&samples)).map_err(wrong)?;
        Ok(Self { graph, samples, spec, expected: positions.into_iter().zip(answers).collect() })
    }

    /// Judges the answers that `cpu` gives for all the samples.
    pub fn check_all(&self, cpu: &mut Cpu) -> Result<()> {
        let answers = cpu.run(Batch(&self.samples)).map_err(wrong)?;
        let mut answers = answers.iter().enumerate();
        answers.try_for_each(|(index, answer)| self.check(index, answer, cpu.precision()).map(drop))
    }

    /// Judges the answer for sample `index`, both raw and as a caller would read it. Gives the
    /// largest error as a share of what is allowed.
    pub fn check(&self, index: usize, answer: &Logits, precision: Precision) -> Result<f32> {
        let (position, expected) = &self.expected[index];
        let raw = compare(answer, expected, precision)?;
        let (_, decoder) = games::encode(position, &self.spec).map_err(wrong)?;
        let values = |logits| decoder.decode(logits).map(|it| promised(&it)).map_err(wrong);
        let mut pairs = values(answer)?.into_iter().zip(values(expected)?);
        pairs.try_fold(raw, |worst, ((kind, actual), (_, expected))| {
            let allowed = kind.tolerance(precision);
            match (actual - expected).abs() / allowed {
                share if share <= 1.0 => Ok(worst.max(share)),
                _ => Err(wrong(format!(
                    "{} is {actual}, not within {allowed} of {expected}",
                    kind.name
                ))),
            }
        })
    }
}

/// A kind of value, with the tolerances that `docs/engine.md` gives it.
#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    fp32: f32,
    fp16: f32,
}

impl Kind {
    pub const POLICY: Self = Self { name: "a move's probability", fp32: 0.001, fp16: 0.02 };
    pub const VALUE: Self = Self { name: "an outcome's probability", fp32: 0.001, fp16: 0.02 };
    pub const OWNERSHIP: Self = Self { name: "a point's ownership", fp32: 0.002, fp16: 0.04 };
    pub const SCORE: Self = Self { name: "the lead or the score", fp32: 0.05, fp16: 0.5 };

    pub fn tolerance(self, precision: Precision) -> f32 {
        if precision == Precision::Fp16 { self.fp16 } else { self.fp32 }
    }
}

fn promised(evaluation: &Evaluation) -> Vec<(Kind, f32)> {
    let groups = match evaluation {
        Evaluation::Go(go) => vec![
            (Kind::POLICY, go.policy.iter().flatten().copied().chain([go.policy_pass]).collect()),
            (Kind::VALUE, vec![go.white_win, go.white_loss, go.no_result]),
            (Kind::OWNERSHIP, go.white_ownership.clone()),
            (Kind::SCORE, vec![go.white_lead, go.white_score]),
        ],
        Evaluation::Chess(chess) => vec![
            (Kind::POLICY, chess.policy.iter().map(|(_, probability)| *probability).collect()),
            (Kind::VALUE, vec![chess.q, chess.d]),
        ],
    };
    groups.into_iter().flat_map(|(kind, all)| all.into_iter().map(move |it| (kind, it))).collect()
}

fn wrong(why: impl ToString) -> Failure {
    Failure::new(Reason::WrongAnswer, why.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::{self, GoSpec, embedded};

    #[test]
    fn a_lead_is_held_to_half_a_point_however_large_its_neighbours_are() {
        let network = formats::read("embedded", embedded::NETWORK).unwrap();
        let Spec::Go(spec) = &network.spec else { panic!("it plays Go") };
        let mut reference = Reference::usual(&network, false, Some(1)).unwrap();
        // Raw values are allowed more beside a large one. No game is void.
        reference.expected[0].1[GoSpec::SCORE][3] = 12.0;
        reference.expected[0].1[GoSpec::VALUE][2] = -30.0;
        for (points, passes) in [(0.45, true), (0.55, false), (-0.55, false)] {
            let mut answer = reference.expected[0].1.clone();
            answer[GoSpec::SCORE][2] += (points / spec.multipliers.lead) as f32;
            assert!(compare(&answer, &reference.expected[0].1, Precision::Fp16).is_ok());
            assert_eq!(reference.check(0, &answer, Precision::Fp16).is_ok(), passes, "{points}");
        }
    }
}
