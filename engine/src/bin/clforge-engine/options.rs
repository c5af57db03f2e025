//! The options that several verbs share.

use std::env;
use std::num::NonZeroUsize;
use std::path::{self, PathBuf};

use clap::ValueEnum;
use clforge_engine::internals::environment::{CACHE, DEVICE, ENGINE_CACHE, USER_CACHE, Variable};
use clforge_engine::{BackendKind, Options, Precision};

#[derive(clap::Args)]
pub struct ModelArgs {
    /// A KataGo or lc0 network, recognised by its content
    #[arg(long, value_name = "FILE")]
    pub model: PathBuf,
}

/// For verbs that always use OpenCL.
#[derive(clap::Args)]
pub struct DeviceArgs {
    /// Which OpenCL device: an index, part of a name, `gpu` or `cpu`
    #[arg(long, env = DEVICE.0)]
    device: Option<String>,
    /// How wide the numbers are; `auto` takes fp16 where it is faster and passes its check
    #[arg(long, value_enum, default_value_t = PrecisionArg::Auto)]
    precision: PrecisionArg,
    /// Where tuning results and compiled kernels are kept [default: `engine` in clforge's cache]
    #[arg(long, value_name = "DIR", env = ENGINE_CACHE.0)]
    cache_dir: Option<PathBuf>,
    /// Leave out the kernels that were written for one vendor
    #[arg(long, hide = true)]
    portable: bool,
    /// Pass over the tuning results
    #[arg(long, hide = true)]
    untuned: bool,
}

/// For verbs that run on either backend.
#[derive(clap::Args)]
pub struct BackendArgs {
    /// What computes; `auto` prefers a GPU that passes its check, and falls back to the CPU
    #[arg(long, value_enum, default_value_t = BackendArg::Auto)]
    backend: BackendArg,
    #[command(flatten)]
    device: DeviceArgs,
    /// How many CPU threads compute [default: one for each core, except ARM's little ones]
    #[arg(long, value_name = "N", value_parser = threads)]
    threads: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum BackendArg {
    Auto,
    Cpu,
    Opencl,
}

#[derive(Clone, Copy, ValueEnum)]
enum PrecisionArg {
    Auto,
    Fp32,
    Fp16,
}

impl DeviceArgs {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.backend = Some(BackendKind::OpenCl);
        options.device = self.device.clone().filter(|device| !device.is_empty());
        options.precision = match self.precision {
            PrecisionArg::Auto => None,
            PrecisionArg::Fp32 => Some(Precision::Fp32),
            PrecisionArg::Fp16 => Some(Precision::Fp16),
        };
        (options.portable, options.untuned) = (self.portable, self.untuned);
        let folder = self.cache_dir.clone().or_else(default_cache_dir);
        options.cache_dir = folder.and_then(|folder| path::absolute(folder).ok());
        options
    }
}

impl BackendArgs {
    pub fn names_a_cache(&self) -> bool {
        self.device.cache_dir.is_some()
    }

    pub fn options(&self) -> Options {
        let mut options = self.device.options();
        options.backend = match self.backend {
            BackendArg::Auto => None,
            BackendArg::Cpu => Some(BackendKind::Cpu),
            BackendArg::Opencl => Some(BackendKind::OpenCl),
        };
        options.threads = self.threads;
        options
    }
}

fn threads(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "it is not a whole number from 1")
}

fn default_cache_dir() -> Option<PathBuf> {
    let toolkit = folder_in(CACHE).or_else(|| Some(user_cache_dir()?.join("clforge")))?;
    Some(toolkit.join("engine"))
}

fn user_cache_dir() -> Option<PathBuf> {
    if cfg!(target_os = "android") {
        // A shell's home there is `/`, which is read-only.
        Some(env::temp_dir())
    } else if cfg!(windows) {
        folder_in(USER_CACHE)
    } else if cfg!(target_os = "macos") {
        Some(env::home_dir()?.join("Library/Caches"))
    } else {
        folder_in(USER_CACHE).or_else(|| Some(env::home_dir()?.join(".cache")))
    }
}

fn folder_in(variable: Variable) -> Option<PathBuf> {
    variable.value().map(PathBuf::from)
}
