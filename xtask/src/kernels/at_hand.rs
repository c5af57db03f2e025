//! What other verbs do with the compilers that a machine has already. They fetch none.

use std::fmt::{self, Display};
use std::time::Duration;

use anyhow::{Result, bail};
use serde::Serialize;

use super::compiler::{Compiler, DEADLINE};
use super::debian::Fetch;
use super::gpus::Gpu;
use super::programs::Program;
use super::report::{Failure, Kernel, Report, tables};
use super::rocm::{Clang, radeons};
use crate::project::Project;
use crate::support::cache::Cache;
use crate::support::progress;
use crate::toolchain::opencl::Choice;

pub const LIMIT: Duration = Duration::from_secs(DEADLINE as u64);

/// The compiler for the GPU of a twin's profile: for a Radeon, ROCm's.
pub fn for_profile(profile: &str) -> Option<Compiler> {
    let gpu = Gpu::find(profile)?;
    let chosen = Compiler::choose(&[gpu], None, None, Fetch::Never);
    chosen.inspect_err(|error| progress::detail(format_args!("{error:#}"))).ok()?.pop()
}

/// The part of `build --target linux-rocm`.
#[derive(Debug, Default, Serialize)]
pub struct ForRocm {
    pub compiler: Option<String>,
    pub kernels: Vec<Kernel>,
    /// What was not compiled, and why.
    pub skipped: Vec<String>,
}

/// A program that the project lists must compile. One that was only found may lack its options.
pub fn for_rocm(project: &Project, choice: &Choice) -> Result<ForRocm> {
    let programs = Program::of(project)?;
    if programs.is_empty() {
        return Ok(ForRocm::default());
    }
    let fetched = || Clang::debians(&Cache::open().ok()?, Fetch::Never).ok();
    let Some(clang) = Clang::installed(choice.rocm.as_deref())?.or_else(fetched) else {
        let reason = "every kernel: that takes clang and ROCm's device libraries, \
                      which `clforge kernels --for gfx1030` fetches";
        return Ok(ForRocm { skipped: vec![reason.to_owned()], ..ForRocm::default() });
    };
    let compilers = Vec::from_iter(clang.gpus.iter().map(|gpu| Compiler::of_clang(&clang, gpu)));
    let Report { kernels, mut failures, .. } = Report::compile(&compilers, &programs, LIMIT)?;
    let mut skipped = Vec::new();
    failures.dedup_by(|one, other| {
        (&one.build.program, one.excuse) == (&other.build.program, other.excuse)
    });
    for Failure { build, complaint, excuse, .. } in failures {
        let failure = format!("{} does not compile for {}: {complaint}", build.program, build.gpu);
        let Some(excuse) = excuse else { bail!(failure) };
        skipped.push(format!("{failure}\n{excuse}"));
    }
    let unknown = radeons().into_iter().filter(|gpu| !clang.gpus.contains(gpu));
    if let names @ [_, ..] = &Vec::from_iter(unknown.map(|gpu| gpu.name))[..] {
        let names = names.join(", ");
        skipped.push(format!("{names}: this clang is too old, and `clforge kernels` fetches one"));
    }
    Ok(ForRocm { compiler: Some(clang.version), kernels, skipped })
}

impl Display for ForRocm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        tables(&self.kernels, f)?;
        if let Some(compiler) = self.compiler.as_ref().filter(|_| !self.kernels.is_empty()) {
            writeln!(f, "Compiled by {compiler}, and not run.")?;
        }
        self.skipped.iter().try_for_each(|it| writeln!(f, "Not compiled for AMD GPUs: {it}"))
    }
}
