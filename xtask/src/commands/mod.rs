//! One thin file for each verb.

mod audit;
mod build;
mod clean;
mod completions;
mod dist;
mod doctor;
mod env;
mod init;
mod kernels;
mod ndk;
mod probe;
mod run;
mod smoke;
mod targets;
mod test;
mod tune;
mod twin;

use std::process::ExitCode;

use crate::report::Output;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// List the targets and whether each is ready to build
    Targets(targets::Args),
    /// Build a project for one or more targets, and check what comes out
    Build(build::Args),
    /// Print a target's toolchain settings for another build system
    Env(env::Args),
    /// Check programs, libraries, APKs and AARs for what breaks on users' devices
    Audit(audit::Args),
    /// Say why OpenCL does not work on a machine, and how to fix it
    Doctor(doctor::Args),
    /// Build, deliver and check a project on each target
    Smoke(smoke::Args),
    /// Run a program on a machine, with the libraries that it needs
    Run(run::Args),
    /// Run a project's own tests on a machine
    Test(test::Args),
    /// Tune on a machine, and bring the tuning file back
    Tune(tune::Args),
    /// Run a program on an imitation of another OpenCL device
    Twin(twin::Args),
    /// Put kernels through the compilers of Adreno, Mali and Radeon GPUs
    Kernels(kernels::Args),
    /// Make a release: archives, an Android library, checksums and evidence
    Dist(dist::Args),
    /// Give a project the alias, the metadata section and a workflow
    Init(init::Args),
    /// Print the Android NDK's folder, and fetch the NDK if none is installed
    Ndk(ndk::Args),
    /// Empty the cache: toolchains, helpers and projects' saved state
    Clean(clean::Args),
    /// Print completions for a shell
    Completions(completions::Args),
    #[command(hide = true)]
    Probe(probe::Args),
}

impl Verb {
    pub fn run(self, output: Output) -> anyhow::Result<ExitCode> {
        match self {
            Self::Targets(args) => targets::run(args, output),
            Self::Build(args) => build::run(args, output),
            Self::Env(args) => env::run(args, output),
            Self::Audit(args) => audit::run(args, output),
            Self::Doctor(args) => doctor::run(args, output),
            Self::Smoke(args) => smoke::run(args, output),
            Self::Run(args) => run::run(args, output),
            Self::Test(args) => test::run(args, output),
            Self::Tune(args) => tune::run(args, output),
            Self::Twin(args) => twin::run(args, output),
            Self::Kernels(args) => kernels::run(args, output),
            Self::Dist(args) => dist::run(args, output),
            Self::Init(args) => init::run(args, output),
            Self::Ndk(args) => ndk::run(args, output),
            Self::Clean(args) => clean::run(args, output),
            Self::Completions(args) => completions::run(args, output),
            Self::Probe(args) => probe::run(args, output),
        }
    }
}
