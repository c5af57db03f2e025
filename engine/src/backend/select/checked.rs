//! A session none of whose kernels is trusted before its answer has been compared with another's.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use crate::Precision;
use crate::backend::cpu::Cpu;
use crate::backend::opencl::{Choices, Gpu, Result, Session, Tile, Variant, compare};
use crate::backend::{Backend, Batch, Error, Logits, Sample};
use crate::formats::Network;
use crate::graph::Graph;

/// Batches between two repeats of the opening check, for a device that goes bad as it warms up.
const RECHECK_EVERY: u32 = 500;

/// Real positions, with the CPU's answers.
#[derive(Debug)]
pub struct Reference {
    pub graph: Arc<Graph>,
    cases: Vec<(Sample, Logits)>,
}

impl Reference {
    pub fn new(network: &Network, threads: Option<usize>) -> std::result::Result<Self, Error> {
        let graph = network.graph.clone();
        let samples = crate::games::samples(&network.spec, graph.board, 2, 1);
        let answers = Cpu::new(graph.clone(), threads)?.run(Batch(&samples))?;
        Ok(Self { graph, cases: samples.into_iter().zip(answers).collect() })
    }
}

pub struct Checked {
    pub session: Session,
    pub precision: Precision,
    reference: Arc<Reference>,
    trusted: HashSet<(Vec<Tile>, Vec<Variant>, bool)>,
    runs: u32,
}

impl Checked {
    /// Fails unless the device computes what the CPU did, through the whole network.
    pub fn open(gpu: Rc<Gpu>, reference: Arc<Reference>, choices: Choices) -> Result<Self> {
        let precision = choices.precision;
        let session = Session::new(gpu, reference.graph.clone(), choices)?;
        let mut checked = Self { session, precision, reference, trusted: HashSet::new(), runs: 0 };
        let outcome = checked.check_reference();
        checked.session.settle_binaries(outcome.is_ok());
        outcome?;
        let lone = std::slice::from_ref(&checked.reference.cases[0].0);
        checked.trusted.insert(checked.session.code_of(Batch(lone))?);
        Ok(checked)
    }

    fn check_reference(&mut self) -> Result<()> {
        self.reference.cases.iter().try_for_each(|(sample, expected)| {
            let answer = self.session.run_as(sample, self.reference.graph.board)?;
            compare(&answer, expected, self.precision).map(drop)
        })
    }

    /// Whether `batch` may make the driver compile or run something for the first time.
    pub fn is_new(&self, batch: Batch) -> bool {
        !self.session.passes(batch).all(|pass| self.session.has_met(pass))
    }

    /// Another batch size can get other kernels. Their first answers are compared with those of
    /// the kernels that passed the opening check, which costs far less than the CPU would.
    pub fn run(&mut self, batch: Batch) -> Result<Vec<Logits>> {
        let (mut suspects, mut start) = (Vec::new(), 0);
        for pass in self.session.passes(batch) {
            if !self.session.has_met(pass) && self.trusted.insert(self.session.code_of(pass)?) {
                let smallest = (0..pass.0.len()).min_by_key(|&at| pass.0[at].size.points());
                suspects.extend([start + smallest.unwrap_or(0), start + pass.0.len() - 1]);
            }
            start += pass.0.len();
        }
        suspects.dedup();
        let answers = self.session.run(batch)?;
        if !suspects.is_empty() {
            let outcome = suspects.into_iter().try_for_each(|index| {
                let expected = self.session.run_as(&batch.0[index], self.reference.graph.board)?;
                compare(&answers[index], &expected, self.precision).map(drop)
            });
            self.session.settle_binaries(outcome.is_ok());
            outcome?;
        }
        self.runs = (self.runs + 1) % RECHECK_EVERY;
        if self.runs == 0 {
            self.check_reference()?;
        }
        Ok(answers)
    }
}
