//! `selftest`: whether the engine works on this machine, one step at a time.

use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::ValueEnum;
use clforge_engine::Model;
use clforge_engine::internals::backend::opencl::Device;
use clforge_engine::internals::selftest::{Check, Selftest, Status};
use serde::Serialize;

use crate::options::DeviceArgs;
use crate::output::{self, Output, Report};

/// Check the engine on this machine, with no download
#[derive(clap::Args)]
#[command(after_help = "With no OpenCL device, the checks that need one are skipped.

Examples:
  clforge-engine selftest
  clforge-engine selftest network --model b10c128.bin.gz --device gpu")]
pub struct Args {
    /// What to check [default: everything]
    #[arg(value_enum, value_name = "CHECK")]
    checks: Vec<Check>,
    /// A network to check in place of the embedded one
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// The digest that `model-load` prints for this network on another machine
    #[arg(long, value_name = "HEX", value_parser = |hex: &str| u64::from_str_radix(hex, 16))]
    digest: Option<u64>,
    /// The exit status when a check is skipped and none fails
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip_status: u8,
    /// Let a driver's death be this process's, for a caller that watches how it ends
    #[arg(id = "watched", long, hide = true)]
    _watched: bool,
    #[command(flatten)]
    device: DeviceArgs,
}

#[derive(Serialize)]
struct Checked {
    name: String,
    status: Status,
    detail: String,
}

#[derive(Serialize)]
struct Checks {
    device: Option<String>,
    /// `gpu` or `cpu`, if kernels ran and were right.
    driver: Option<&'static str>,
    checks: Vec<Checked>,
}

impl Report for Checks {
    fn failure(&self) -> Option<String> {
        let failed = self.checks.iter().find(|check| check.status == Status::Fail)?;
        Some(format!("{} failed: {}", failed.name, failed.detail))
    }
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let options = args.device.options();
    let mut selftest = Selftest {
        model: args.model.map(Model::load).transpose()?,
        digest: args.digest,
        options: options.clone(),
        worker: Some(&crate::tune::worker(&options)),
        device: None,
    };
    let wanted = if args.checks.is_empty() { Check::value_variants() } else { &args.checks };
    let (mut checks, mut kernels_ran) = (Vec::new(), false);
    for &check in wanted {
        let name = check.to_possible_value().map_or(String::new(), |name| name.get_name().into());
        if wanted.len() > 1 {
            output::note(format_args!("checking {name}"));
        }
        let (status, detail) = selftest.run(check);
        kernels_ran |= status == Status::Pass && check.runs_kernels();
        checks.push(Checked { name, status, detail });
    }
    let skipped = checks.iter().any(|check| check.status == Status::Skip);
    let device = selftest.device.as_ref();
    // Oclgrind claims every type, and interprets kernels on the CPU.
    let is_gpu = |one: &Device| one.description.is_gpu() && !one.name().starts_with("Oclgrind");
    let kind = device.map(|one| if is_gpu(one) { "gpu" } else { "cpu" });
    let (device, driver) = (device.map(|one| one.name()), kind.filter(|_| kernels_ran));
    let status = output.report(&Checks { device, driver, checks })?;
    Ok(if skipped && status == ExitCode::SUCCESS { args.skip_status.into() } else { status })
}

impl fmt::Display for Checks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.checks.iter().try_for_each(|Checked { name, status, detail }| {
            let status = match status {
                Status::Pass => "pass",
                Status::Fail => "FAIL",
                Status::Skip => "skip",
            };
            writeln!(f, "{status}  {name:<12}  {detail}")
        })
    }
}
