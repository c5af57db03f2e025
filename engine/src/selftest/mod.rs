//! Checks that show, one step at a time, that the engine works on this machine.

mod kernels;
mod networks;
mod playing;

use std::process::Command;
use std::time::Duration;

use serde::Serialize;

use crate::backend::opencl::Device;
use crate::formats::embedded;
use crate::select::{self, Settings};
use crate::tuning::Tuner;
use crate::{BackendKind, Error, Model, Options};

/// What a check saw, or why it failed.
type Verdict = Result<String, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Check {
    /// The weights are decoded bit for bit
    ModelLoad,
    /// The CPU backend gives KataGo's recorded answer
    Cpu,
    /// The search plays Go on the CPU backend
    Play,
    /// A driver loads, and lists a device
    OpenclLoad,
    /// Every kernel builds
    KernelBuild,
    /// Every kernel computes what the plain CPU path does
    KnownAnswer,
    /// A short tuning run finds results, and stores them
    Tuning,
    /// The stored results work on odd boards and batch sizes
    Replay,
    /// The whole network computes what the CPU does
    Network,
}

impl Check {
    pub fn runs_kernels(self) -> bool {
        matches!(self, Self::KnownAnswer | Self::Tuning | Self::Replay | Self::Network)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Pass,
    Fail,
    /// It needs a device, and there is none.
    Skip,
}

pub struct Selftest<'a> {
    /// `None` is the embedded network.
    pub model: Option<Model>,
    /// What the digest of `model` is on a machine that is known to read it properly.
    pub digest: Option<u64>,
    pub options: Options,
    pub worker: Option<&'a dyn Fn() -> Command>,
    /// The device that the checks so far have run on.
    pub device: Option<Device>,
}

impl Selftest<'_> {
    pub fn run(&mut self, check: Check) -> (Status, String) {
        let verdict = match check {
            Check::ModelLoad => self.model_load(),
            Check::Cpu => networks::katago_answer(&self.on(BackendKind::Cpu)),
            Check::Play => playing::play(&self.on(BackendKind::Cpu)),
            _ => match self.find_device() {
                Ok(Some(found)) => self.on_device(check, found),
                Ok(None) => return (Status::Skip, self.why_no_device()),
                Err(error) => Err(error),
            },
        };
        verdict.map_or_else(|error| (Status::Fail, error.to_string()), |seen| (Status::Pass, seen))
    }

    fn on(&self, backend: BackendKind) -> Options {
        let precision = self.options.precision.filter(|_| backend == BackendKind::OpenCl);
        Options { backend: Some(backend), precision, ..self.options.clone() }
    }

    /// `None` if there is no device at all. A driver that hangs, or a wrong `--device`, fails.
    fn find_device(&mut self) -> Result<Option<(Device, Settings)>, Error> {
        let settings = Settings::new(&self.options)?;
        match select::devices(self.options.device.as_deref(), &settings) {
            Ok(devices) => self.device = devices.into_iter().next(),
            Err(failure) if failure.is_absence() => self.device = None,
            Err(failure) => return Err(failure.into()),
        }
        Ok(self.device.clone().map(|device| (device, settings)))
    }

    fn why_no_device(&self) -> String {
        Device::ranked(None).err().map_or(String::new(), |failure| failure.text)
    }

    fn on_device(&self, check: Check, (device, settings): (Device, Settings)) -> Verdict {
        let (model, options) = (self.model()?, self.on(BackendKind::OpenCl));
        match check {
            Check::KernelBuild => kernels::build(device, &options, &settings),
            Check::KnownAnswer => kernels::known_answer(device, &options, &settings),
            Check::Tuning => self.tuning(&model, &options),
            Check::Replay => networks::replay(model.network(), &options, device, settings),
            Check::Network => {
                let seen = networks::against_cpu(model.network(), &options, device, settings)?;
                let recorded = self.model.is_none().then(|| networks::katago_answer(&options));
                Ok([seen].into_iter().chain(recorded.transpose()?).collect::<Vec<_>>().join("; "))
            }
            _ => Ok(format!("{} ({})", device.name(), device.key().driver)),
        }
    }

    fn model(&self) -> Result<Model, Error> {
        self.model.clone().map_or_else(|| Model::from_bytes(embedded::NETWORK), Ok)
    }

    fn model_load(&self) -> Verdict {
        let model = self.model()?;
        let (name, digest) = (model.name(), model.network().digest);
        match self.digest.or(self.model.is_none().then_some(embedded::DIGEST)) {
            Some(expected) if expected != digest => Err(Error::Model(format!(
                "{name} was decoded to other bits here: digest {digest:016x}, not {expected:016x}"
            ))),
            Some(_) => Ok(format!("{name} has the expected digest {digest:016x}")),
            None => Ok(format!("{name} has the digest {digest:016x}")),
        }
    }

    fn tuning(&self, model: &Model, options: &Options) -> Verdict {
        let tuner = Tuner {
            budget: Some(Duration::from_secs(5)),
            is_limit: false,
            batches: vec![3],
            most_candidates: 3,
            worker: self.worker,
            options,
        };
        let tuned = tuner.run(model.network(), &mut |_, _| true)?;
        if let Some(failure) = tuned.failure() {
            return Err(Error::Tuning(failure));
        }
        let measured: usize = tuned.tasks.iter().map(|task| task.measured).sum();
        let fallen: usize = tuned.tasks.iter().map(|task| task.rejected.total()).sum();
        let seen =
            format!("{measured} candidates measured in {}, {fallen} ruled out", tuned.precision);
        Ok([seen].into_iter().chain(tuned.warnings).collect::<Vec<_>>().join("; "))
    }
}
