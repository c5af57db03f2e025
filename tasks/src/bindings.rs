use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use clforge::internal::{Output, Report, progress};
use serde::Serialize;
use xshell::{Shell, cmd};

const GENERATOR: &str = "tasks/bindgen/Cargo.toml";
const GENERATED: &str = "toolchains/opencl/src/ffi";

#[derive(clap::Args)]
#[command(
    after_help = "It needs libclang and rustfmt.\n\nExample:\n  cargo xtask bindings --check"
)]
pub struct Args {
    /// Change nothing, and fail if the committed files differ from what bindgen writes
    #[arg(long)]
    check: bool,
    /// The folder that holds Khronos's CL/cl.h
    #[arg(long, value_name = "DIR", default_value = "/usr/include")]
    headers: PathBuf,
}

#[derive(Serialize)]
struct Outcome {
    /// The files that differed.
    stale: Vec<PathBuf>,
    written: bool,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let here = env::current_dir()?;
    let checkout = here.ancestors().find(|folder| folder.join(GENERATOR).is_file());
    let checkout = checkout.context("`bindings` works only inside a checkout of clforge")?;
    let fresh = tempfile::tempdir()?;
    generate(checkout, &args.headers, fresh.path())?;
    let mut stale = Vec::new();
    for entry in fs::read_dir(fresh.path())? {
        let entry = entry?;
        let (new, path) =
            (fs::read_to_string(entry.path())?, checkout.join(GENERATED).join(entry.file_name()));
        // By lines, since git may have changed their ends.
        if !fs::read_to_string(&path).is_ok_and(|old| old.lines().eq(new.lines())) {
            if !args.check {
                fs::write(&path, new)
                    .with_context(|| format!("cannot write {}", path.display()))?;
            }
            stale.push(path);
        }
    }
    stale.sort();
    output.report(&Outcome { written: !args.check && !stale.is_empty(), stale })
}

fn generate(checkout: &Path, headers: &Path, out: &Path) -> Result<()> {
    ensure!(
        headers.join("CL/cl.h").is_file(),
        "{} has no CL/cl.h: install Khronos's headers (opencl-c-headers on Debian), or pass --headers",
        headers.display()
    );
    progress::status("Generating", format_args!("bindings from {}", headers.join("CL").display()));
    let (shell, manifest) = (Shell::new()?, checkout.join(GENERATOR).canonicalize()?);
    let generator = cmd!(shell, "cargo run --quiet --manifest-path {manifest} -- {headers} {out}");
    generator.quiet().run().context("bindgen failed; is libclang installed?")
}

impl Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.stale.is_empty() {
            return writeln!(f, "The bindings are up to date.");
        }
        let state = if self.written { "rewritten" } else { "out of date" };
        self.stale.iter().try_for_each(|path| writeln!(f, "{state}: {}", path.display()))
    }
}

impl Report for Outcome {
    fn failure(&self) -> Option<String> {
        (!self.written && !self.stale.is_empty())
            .then(|| "the bindings have drifted: run `cargo xtask bindings`".to_owned())
    }
}
