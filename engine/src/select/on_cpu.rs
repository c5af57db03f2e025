//! The CPU backend, in fp16 where the processor has that and the network's answers pass in it.

use super::checked::{MANY_OVERFLOWS, is_finite};
use super::{Reference, Status};
use crate::Precision;
use crate::backend::cpu::Cpu;
use crate::backend::{Backend, Batch, Error, Logits, opencl};
use crate::formats::Network;

pub struct OnCpu {
    pub cpu: Cpu,
    /// Since they were last weighed.
    positions: usize,
    overflows: usize,
}

impl OnCpu {
    /// `cpu` is in fp32. `notes` gets the reason if fp16 is tried and not taken.
    pub fn new(
        cpu: Cpu,
        network: &Network,
        wanted: Option<Precision>,
        notes: &mut Vec<String>,
    ) -> Self {
        let halved = cpu.in_fp16().filter(|_| wanted.is_none());
        Self::either(cpu, halved, network, notes)
    }

    fn either(cpu: Cpu, halved: Option<Cpu>, network: &Network, notes: &mut Vec<String>) -> Self {
        let cpu = match halved.map(|halved| checked(halved, network)) {
            Some(Ok(halved)) => halved,
            Some(Err(failure)) => {
                notes.push(format!("{}: not using fp16: {failure}", cpu.device()));
                cpu
            }
            None => cpu,
        };
        Self { cpu, positions: 0, overflows: 0 }
    }

    /// A position that overflows fp16 is computed again in fp32. If many do, fp16 is given up.
    pub fn run(
        &mut self,
        batch: Batch,
        status: &mut Status,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Logits>, Error> {
        let mut answers = self.cpu.run(batch)?;
        if self.cpu.precision() == Precision::Fp32 {
            return Ok(answers);
        }
        self.positions = self.positions.saturating_add(answers.len());
        for (sample, answer) in batch.0.iter().zip(&mut answers).filter(|(_, it)| !is_finite(it)) {
            if status.recomputed == 0 {
                notes.push(format!(
                    "{}: a position has no finite answer in fp16; such positions are computed in fp32",
                    status.device
                ));
            }
            *answer = self.cpu.in_fp32().run(Batch(std::slice::from_ref(sample)))?.concat();
            (self.overflows, status.recomputed) = (self.overflows + 1, status.recomputed + 1);
        }
        if self.overflows >= MANY_OVERFLOWS {
            let Self { overflows, positions, .. } = *self;
            if overflows > positions / 10 {
                notes.push(format!(
                    "{}: not using fp16: {overflows} of {positions} answers were not finite",
                    status.device
                ));
                (self.cpu, status.precision) = (self.cpu.in_fp32(), Precision::Fp32);
            }
            (self.overflows, self.positions) = (0, 0);
        }
        Ok(answers)
    }
}

fn checked(mut halved: Cpu, network: &Network) -> opencl::Result<Cpu> {
    let mut exact = halved.in_fp32();
    exact.kept_bytes = 0;
    let reference = Reference::by(exact, network, Reference::usual_positions(network, true))?;
    reference.check_all(&mut halved)?;
    Ok(halved)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::formats::{self, embedded};
    use crate::graph::{Op, Size};
    use crate::{BackendKind, Options, games};

    /// The embedded network on a small board, in real fp16 or else emulated, and the notes.
    fn open(change: impl Fn(&mut Op)) -> (Network, OnCpu, Vec<String>) {
        let mut network = formats::read("embedded", embedded::NETWORK).unwrap();
        let graph = Arc::make_mut(&mut network.graph);
        graph.board = Size::square(7);
        graph.ops.iter_mut().for_each(change);
        let (cpu, mut notes) = (Cpu::new(network.graph.clone(), Some(1)).unwrap(), Vec::new());
        let halved = Some(cpu.in_any_fp16());
        let on_cpu = OnCpu::either(cpu, halved, &network, &mut notes);
        (network, on_cpu, notes)
    }

    #[test]
    fn fp16_that_misses_the_tolerances_is_not_taken() {
        let (_, on_cpu, notes) = open(|op| match op {
            Op::Conv(conv) if conv.size > 1 => conv.weights.iter_mut().for_each(|it| *it *= 300.0),
            _ => {}
        });
        assert_eq!(on_cpu.cpu.precision(), Precision::Fp32);
        assert!(notes.concat().contains("not using fp16: value"), "{notes:?}");
    }

    #[test]
    fn an_overflow_is_computed_in_fp32_and_many_end_fp16() {
        let (network, mut on_cpu, mut notes) = open(|_| {});
        assert_eq!((on_cpu.cpu.precision(), notes.len()), (Precision::Fp16, 0));
        let options = Options { backend: Some(BackendKind::Cpu), ..Options::default() };
        let status = super::super::select(&network, &options).unwrap().status().clone();
        let mut status = Status { precision: Precision::Fp16, ..status };
        let mut samples = games::samples(&network.spec, network.graph.board, 2, 5);
        samples[0].global.fill(1e7);
        let exact = on_cpu.cpu.in_fp32().run(Batch(&samples)).unwrap();
        assert!(is_finite(&exact[0]));

        for count in 1..=MANY_OVERFLOWS {
            assert_eq!((status.precision, notes.len()), (Precision::Fp16, usize::from(count > 1)));
            let answers = on_cpu.run(Batch(&samples), &mut status, &mut notes).unwrap();
            assert!(answers[0] == exact[0] && answers[1] != exact[1]);
            opencl::compare(&answers[1], &exact[1], Precision::Fp16).unwrap();
            assert_eq!(status.recomputed, count);
        }
        assert_eq!(status.precision, Precision::Fp32);
        assert!(notes[1].ends_with("8 of 16 answers were not finite"), "{notes:?}");
        assert!(on_cpu.run(Batch(&samples), &mut status, &mut notes).unwrap() == exact);
    }
}
