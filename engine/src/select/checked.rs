//! A session none of whose kernels is trusted before its answer has been compared with another's.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use clforge_tune::{Reason, fingerprint, sample};

use super::Reference;
use crate::Precision;
use crate::backend::opencl::{
    Choices, Class, Failure, Gpu, Result, Session, Tile, Variant, compare,
};
use crate::backend::{Batch, Logits, Sample};
use crate::graph::Size;

/// Batches between two repeats of the opening check, for a device that goes bad as it warms up.
const RECHECK_EVERY: u32 = 500;
/// Kernels are given up when this many different positions have had no finite answer, if those
/// are also more than a tenth of all.
pub const MANY_OVERFLOWS: usize = 8;
/// A large GPU that takes less than this many seconds for one position is timed on a batch.
const IDLE: f64 = 0.01;
const BUSY_BATCH: usize = 32;

pub struct Checked {
    pub session: Session,
    pub precision: Precision,
    reference: Arc<Reference>,
    trusted: HashSet<(Vec<Tile>, Vec<Variant>, bool)>,
    runs: u32,
    /// Whether an answer has arrived damaged since the last repeat of the opening check.
    was_damaged: bool,
    positions: usize,
    /// Fingerprints of the positions that had no finite answer.
    overflows: HashSet<String>,
}

pub fn is_finite(answer: &Logits) -> bool {
    answer.iter().all(|output| output.iter().fold(true, |all, value| all & value.is_finite()))
}

impl Checked {
    /// Fails unless the device computes what the CPU did, through the whole network.
    pub fn open(gpu: Rc<Gpu>, reference: Arc<Reference>, choices: Choices) -> Result<Self> {
        let precision = choices.precision;
        let session = Session::new(gpu, reference.graph.clone(), choices)?;
        let (trusted, overflows, runs, positions, was_damaged) = Default::default();
        let mut checked = Self {
            session,
            precision,
            reference,
            trusted,
            runs,
            was_damaged,
            positions,
            overflows,
        };
        let outcome = checked.check_reference(checked.lone());
        checked.settle(outcome)?;
        let lone = Batch(&checked.reference.samples[..1]);
        checked.trusted.insert(checked.session.code_of(lone)?);
        Ok(checked)
    }

    /// The pass that the opening check covers.
    fn lone(&self) -> (usize, Size) {
        (1, self.reference.graph.board)
    }

    /// Checks the kernels that a `pass` of this count and canvas gets.
    fn check_reference(&mut self, pass: (usize, Size)) -> Result<()> {
        self.reference.samples.iter().enumerate().try_for_each(|(index, sample)| {
            let answer = self.session.run_as(sample, pass)?;
            self.reference.check(index, &answer, self.precision).map(drop)
        })
    }

    fn settle(&self, outcome: Result<()>) -> Result<()> {
        if !outcome.as_ref().is_err_and(|failure| failure.reason == Reason::Interrupted) {
            self.session.settle_binaries(outcome.is_ok());
        }
        outcome
    }

    /// The seconds that one position takes on a device of this class that has enough to do.
    pub fn seconds(&mut self, class: Class) -> Result<f64> {
        let longest = self.session.longest_pass(self.reference.graph.board);
        let mut time = |count: usize| -> Result<f64> {
            let batch = vec![self.reference.samples[0].clone(); count];
            self.session.load(Batch(&batch))?;
            let least = sample(None, || self.session.time(Batch(&batch), 1))?;
            Ok(least / count as f64)
        };
        let seconds = match time(1)? {
            alone if class == Class::Desktop && alone < IDLE => time(BUSY_BATCH.min(longest)),
            alone => Ok(alone),
        };
        // The batch's kernels have been timed, and not checked.
        self.session.forget_plans();
        seconds
    }

    /// Whether `batch` may make the driver compile or run something for the first time.
    pub fn is_new(&self, batch: Batch) -> bool {
        !self.session.passes(batch).all(|pass| self.session.has_met(pass))
    }

    /// An answer that is not finite is returned as it is, if the kernels still pass their check:
    /// the fault is then the position's.
    pub fn run(&mut self, batch: Batch) -> Result<Vec<Logits>> {
        let (mut new, mut suspects, mut start) = (Vec::new(), Vec::new(), 0);
        for pass in self.session.passes(batch) {
            if !self.session.has_met(pass) && self.trusted.insert(self.session.code_of(pass)?) {
                let smallest = (0..pass.0.len()).min_by_key(|&at| pass.0[at].size.points());
                suspects.extend([start + smallest.unwrap_or(0), start + pass.0.len() - 1]);
                new.push((pass.0.len(), pass.canvas()));
            }
            start += pass.0.len();
        }
        suspects.dedup();
        let answers = match self.session.run(batch) {
            Err(Failure { reason: Reason::WrongAnswer, .. }) if !self.was_damaged => {
                self.was_damaged = true;
                self.check_reference(self.lone())?;
                self.session.run(batch)?
            }
            answers => answers?,
        };
        self.weigh_overflows(batch, &answers)?;
        if !new.is_empty() {
            let suspects = suspects.into_iter().map(|index| (&batch.0[index], &answers[index]));
            let outcome = self.check_new(&new, suspects);
            self.settle(outcome)?;
        }
        self.runs = (self.runs + 1) % RECHECK_EVERY;
        if self.runs == 0 {
            self.was_damaged = false;
            self.check_reference(self.lone())?;
        }
        Ok(answers)
    }

    /// Another batch size can get other kernels. They take the opening check, and some of their
    /// first answers are compared with those of the kernels that passed it.
    fn check_new<'a>(
        &mut self,
        passes: &[(usize, Size)],
        suspects: impl Iterator<Item = (&'a Sample, &'a Logits)>,
    ) -> Result<()> {
        passes.iter().try_for_each(|&pass| self.check_reference(pass))?;
        for (sample, answer) in suspects.filter(|(_, answer)| is_finite(answer)) {
            match self.session.run_as(sample, self.lone())? {
                expected if is_finite(&expected) => _ = compare(answer, &expected, self.precision)?,
                _ => self.session.scrub()?,
            }
        }
        Ok(())
    }

    fn weigh_overflows(&mut self, batch: Batch, answers: &[Logits]) -> Result<()> {
        self.positions = self.positions.saturating_add(answers.len());
        if answers.iter().all(is_finite) {
            return Ok(());
        }
        for (sample, _) in batch.0.iter().zip(answers).filter(|(_, answer)| !is_finite(answer)) {
            let spatial = sample.spatial.floats();
            let inputs = spatial.iter().chain(&sample.global);
            self.overflows.insert(fingerprint(inputs.map(|value| value.to_le_bytes())));
        }
        let count = self.overflows.len();
        if count >= MANY_OVERFLOWS {
            if count > self.positions / 10 {
                let text = format!("{count} of {} answers were not finite", self.positions);
                return Err(Failure::new(Reason::WrongAnswer, text));
            }
            (self.overflows, self.positions) = Default::default();
        }
        // What is left in the tensors would spoil the next answers.
        self.session.scrub()?;
        self.check_reference(self.lone())
    }
}
