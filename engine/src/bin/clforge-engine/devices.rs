//! `devices`: what `--device` can name, and what the engine makes of each.

use std::fmt;
use std::process::ExitCode;

use anyhow::Result;
use clforge_engine::internals::backend::opencl::{Class, Device};
use clforge_engine::internals::select::{self, Settings};
use clforge_engine::{Options, Precision};
use serde::Serialize;

use crate::output::{Output, Report};

/// List the OpenCL devices, numbered as `--device` takes them
#[derive(clap::Args)]
#[command(after_help = "Example:\n  clforge-engine devices --json")]
pub struct Args {}

#[derive(Serialize)]
struct Listed {
    index: usize,
    /// Whether `--backend opencl` takes it when no device is named.
    best: bool,
    /// What it is tried in first.
    precision: Precision,
    tensor_cores: bool,
    #[serde(flatten)]
    description: clforge_devices::Device,
    #[serde(skip)]
    class: Class,
}

#[derive(Serialize)]
struct Devices {
    devices: Vec<Listed>,
    /// Why there is none.
    reason: Option<String>,
}

impl Report for Devices {}

pub fn run(_args: Args, output: Output) -> Result<ExitCode> {
    let (ranked, reason) = match select::devices(None, &Settings::new(&Options::default())?) {
        Ok(ranked) => (ranked, None),
        Err(failure) if failure.is_absence() => (Vec::new(), Some(failure.text)),
        Err(failure) => return Err(failure.into()),
    };
    let list = |(rank, device): (usize, Device)| Listed {
        index: device.index,
        best: rank == 0,
        precision: device.precisions(None)[0],
        tensor_cores: device.has_tensor_cores(),
        class: device.class(),
        description: device.description,
    };
    let mut devices: Vec<_> = ranked.into_iter().enumerate().map(list).collect();
    devices.sort_by_key(|device| device.index);
    output.report(&Devices { devices, reason })
}

impl fmt::Display for Devices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn known(value: Option<impl ToString>) -> String {
            value.map_or("?".to_owned(), |value| value.to_string())
        }
        for Listed { index, best, precision, tensor_cores, description, class } in &self.devices {
            writeln!(f, "{index}: {}{}", description.model(), if *best { " (best)" } else { "" })?;
            let (kind, driver) = (description.device_type, description.driver_version.as_ref());
            writeln!(
                f,
                "   {} on {}, driver {}",
                known(kind),
                description.platform.name,
                known(driver)
            )?;
            writeln!(
                f,
                "   {} compute units, work-groups of up to {}, {} KiB of local memory",
                known(description.compute_units),
                known(description.max_work_group_size),
                known(description.local_mem_bytes.map(|bytes| bytes >> 10)),
            )?;
            let how = match class {
                Class::Cpu => ", only when asked for: the CPU backend is faster",
                _ if *tensor_cores => " on tensor cores",
                _ => "",
            };
            writeln!(f, "   computes in {precision}{how}")?;
        }
        self.reason.iter().try_for_each(|why| writeln!(f, "{why}\nThe CPU backend needs none."))
    }
}
