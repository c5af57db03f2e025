//! CLBlast as a peer. It is a library, so a child of this program calls it.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clforge::internal::process;
use clforge_opencl::{Library, Selector};
use serde::{Deserialize, Serialize};

use super::DEADLINE;
use super::sgemm::ClBlast;

#[derive(Serialize, Deserialize)]
struct Job {
    library: PathBuf,
    device: String,
    shapes: Vec<[usize; 3]>,
    each: Duration,
}

/// The seconds that one GEMM of each shape takes, in all.
pub fn time(library: &Path, device: &str, shapes: &[[usize; 3]], seconds: f64) -> Result<f64> {
    let each = Duration::try_from_secs_f64(seconds / 2.0 / shapes.len() as f64)?;
    let job = Job { library: library.into(), device: device.into(), shapes: shapes.into(), each };
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["bench", "--clblast-child"]);
    let ran = process::capture(&mut command, &serde_json::to_vec(&job)?, DEADLINE)?;
    ensure!(ran.end.success(), "timing CLBlast {}\n{}", ran.end, ran.stderr.trim_end());
    Ok(ran.stdout.lines().last().unwrap_or_default().parse()?)
}

/// The child's side of [`time`].
pub fn serve() -> Result<()> {
    let job: Job = serde_json::from_reader(io::stdin())?;
    let devices = Library::find()?.devices()?;
    let described: Vec<_> = devices.iter().map(|device| device.describe()).collect();
    let device = &devices[job.device.parse::<Selector>()?.select(&described)?];
    let peer = ClBlast::open(&job.library, device)
        .with_context(|| format!("cannot use {}", job.library.display()))?;
    let seconds = job.shapes.iter().map(|shape| peer.time(*shape, job.each));
    println!("{}", seconds.sum::<Result<f64, _>>()?);
    Ok(())
}
