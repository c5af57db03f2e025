//! KataGo as a peer, with its CUDA, OpenCL or Eigen backend.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clforge::internal::{cache, progress};
use regex_lite::Regex;

use super::engine::{Backend, Engine};
use super::talk::Talk;

/// `kata-benchmark` searches this many positions.
const POSITIONS: f64 = 10.0;
/// A search fills its batches only once its tree has grown, so none is shorter than this many.
const MIN_BATCHES: u32 = 12;

pub struct KataGo {
    pub program: PathBuf,
    /// Its home: tuning files, and how long each took to make.
    pub home: PathBuf,
    /// Further settings, as KataGo's `-override-config` takes them.
    pub overrides: Option<String>,
}

/// A KataGo that has loaded its network.
pub struct Running {
    pub gtp: Talk,
    pub name: String,
    pub first_answer_seconds: f64,
    /// How long the start took in which KataGo tuned for this network, and whether it was this one.
    pub tuning: Option<(f64, bool)>,
    batch: u32,
    rate: Option<f64>,
}

pub struct Sample {
    pub rate: f64,
    pub mean_batch: f64,
}

impl KataGo {
    /// Starts KataGo with the backend, threads and precision of `like`.
    pub fn start(&self, like: &Engine, model: &Path, batch: u32) -> Result<Running> {
        let running = self.launch(like, model, batch, "")?;
        if !like.portable {
            return Ok(running);
        }
        let tuned = tuning_file(&running.gtp.log()).context("KataGo named no tuning file")?;
        drop(running);
        let copy = self.home.join("no-tensor-cores.txt");
        fs::write(&copy, without_tensor_cores(&fs::read_to_string(self.home.join(tuned))?))?;
        let running = self.launch(like, model, batch, "openclTunerFile = no-tensor-cores.txt\n")?;
        let off = running.gtp.log().contains("FP16TensorCores false");
        ensure!(off, "KataGo did not turn its tensor cores off");
        Ok(running)
    }

    /// With `more` lines in its configuration.
    pub fn launch(&self, like: &Engine, model: &Path, batch: u32, more: &str) -> Result<Running> {
        fs::create_dir_all(&self.home)?;
        let config = tempfile::NamedTempFile::new()?;
        fs::write(&config, config_text(like, batch) + more)?;
        let mut command = Command::new(&self.program);
        // The configuration has no quoting, so the paths in it are relative to this folder.
        command.current_dir(&self.home).args(["gtp", "-model"]).arg(model);
        command.arg("-config").arg(config.path());
        command.args(self.overrides.iter().flat_map(|settings| ["-override-config", settings]));
        progress::detail(
            "KataGo's OpenCL build tunes at its first start with a network, which takes minutes",
        );
        let start = Instant::now();
        let mut gtp = Talk::start(&mut command)?;
        gtp.ask("kata-raw-nn 0")?;
        let first_answer_seconds = start.elapsed().as_secs_f64();
        let log = gtp.log();
        let builds: &[_] = match like.backend {
            Backend::Opencl => &[("CUDA", "Cuda backend"), ("OpenCL", "OpenCL backend")],
            Backend::Cpu => &[("Eigen", "Eigen (CPU) backend")],
        };
        let (build, _) = builds.iter().find(|(_, mark)| log.contains(mark)).with_context(|| {
            let wanted = Vec::from_iter(builds.iter().map(|build| build.0)).join(" or ");
            format!("{} is not KataGo's {wanted} build", self.program.display())
        })?;
        let version = gtp.ask("version")?;
        let name = format!("KataGo {}, {build}", version.split('+').next().unwrap_or_default());
        let tuning = self.tuning_time(&log, first_answer_seconds)?;
        Ok(Running { gtp, name, first_answer_seconds, tuning, batch, rate: None })
    }

    fn tuning_time(&self, log: &str, seconds: f64) -> Result<Option<(f64, bool)>> {
        let Some(file) = tuning_file(log) else { return Ok(None) };
        let name = cache::key(file.file_name().unwrap_or_default().as_encoded_bytes());
        let record = self.home.join(format!("first-start-v1-{name}.txt"));
        if log.contains("Done tuning") {
            fs::write(record, seconds.to_string())?;
            return Ok(Some((seconds, true)));
        }
        let stored = fs::read_to_string(record).ok().and_then(|text| text.trim().parse().ok());
        Ok(stored.map(|seconds| (seconds, false)))
    }
}

impl Running {
    /// A benchmark of about `seconds`, or longer where the batches need it.
    pub fn sample(&mut self, seconds: f64) -> Result<Sample> {
        let wanted = self.rate.map_or(0.0, |rate| rate * seconds / POSITIONS) as u32;
        let least = if self.batch == 1 { 2 } else { MIN_BATCHES * self.batch };
        let answer = self.gtp.ask(&format!("kata-benchmark {}", wanted.max(least)))?;
        let figure = |name: &str| {
            let after = answer.rsplit_once(&format!("{name} = "))?.1;
            after.split_whitespace().next()?.parse().ok()
        };
        let (rate, mean_batch) = figure("nnEvals/s")
            .zip(figure("avgBatchSize"))
            .with_context(|| format!("KataGo's benchmark gave no rate: {answer}"))?;
        // The first run at a small batch is too short to count: it only sizes the others.
        if self.rate.replace(rate).is_none() && f64::from(least) * POSITIONS < rate * seconds / 2.0
        {
            return self.sample(seconds);
        }
        Ok(Sample { rate, mean_batch })
    }

    /// The GPU that it uses.
    pub fn device(&self) -> Option<String> {
        let cuda = capture("Found GPU (.*?) memory", &self.gtp.log());
        cuda.or(capture(
            r"Using OpenCL Device \d+: (.*?) \([^()]*(?:\(R\)[^()]*)?\) OpenCL",
            &self.gtp.log(),
        ))
    }

    /// The 16-bit paths that its tuner chose, in its own words.
    pub fn arithmetic(&self) -> String {
        let log = self.gtp.log();
        if log.contains("useFP16 = true") {
            return "fp16".to_owned();
        }
        let on = |name: &&str| log.contains(&format!("FP16{name} true"));
        let chosen: Vec<_> = ["Storage", "Compute", "TensorCores"].into_iter().filter(on).collect();
        if chosen.is_empty() { "fp32".to_owned() } else { format!("fp16 {}", chosen.join("+")) }
    }
}

fn config_text(like: &Engine, batch: u32) -> String {
    // With twice as many searching threads, one batch is gathered while another is computed.
    let threads = match like.backend {
        Backend::Opencl if batch > 1 => 2 * batch,
        Backend::Opencl => 1,
        Backend::Cpu => batch.max(like.threads),
    };
    let fp16 = match &*like.precision {
        "fp32" => "false",
        "fp16" => "true",
        _ => "auto",
    };
    format!(
        "rules = tromp-taylor\nlogAllGTPCommunication = false\nlogSearchInfo = true\n\
         logToStderr = true\nhomeDataDir = .\nnumSearchThreads = {threads}\n\
         nnMaxBatchSize = {batch}\nnumEigenThreadsPerModel = {}\nuseFP16 = {fp16}\n\
         allowResignation = false\nresignThreshold = -1\nponderingEnabled = false\n",
        like.threads,
    )
}

fn capture(pattern: &str, log: &str) -> Option<String> {
    Some(Regex::new(pattern).expect("valid").captures(log)?[1].trim().to_owned())
}

/// Relative to KataGo's home.
fn tuning_file(log: &str) -> Option<PathBuf> {
    capture(r"(?:Loaded tuning parameters from:|Done tuning, saved results to) (.*)", log)
        .map(PathBuf::from)
}

/// A tuning file has each value on the line below its `#name`.
fn without_tensor_cores(tuning: &str) -> String {
    let flags = Regex::new(r"(#(?:can|should)UseFP16TensorCores\w*\s+)1").expect("valid");
    flags.replace_all(tuning, "${1}0").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tensor_core_flags_are_cleared() {
        let file = |flag| {
            format!(
                "#canUseFP16Storage\n1\n#canUseFP16TensorCores\n{flag}\n\
                 #shouldUseFP16TensorCoresFor1x1\n{flag}\n#xGemm\n1\n"
            )
        };
        assert_eq!(without_tensor_cores(&file(1)), file(0));
    }
}
