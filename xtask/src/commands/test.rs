use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::deploy::{Conditions, Payload, Source, Stage, Subject};
use crate::report::{Executions, Output};
use crate::support::progress;

/// The options of `cargo test` that are not the test programs'.
const CARGO_FLAGS: &str = "--lib --bins --examples --tests --benches --all-targets --workspace \
    --all --all-features --no-default-features --release -r --locked --frozen --offline";
const CARGO_OPTIONS: &str = "--package -p --exclude --features -F --bin --example --test --bench \
    --profile --target-dir --manifest-path --config --jobs -j";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge test --on adb
  clforge test --target linux-arm64 -- --lib parser --nocapture
  clforge test --like mali-g72 -- -p solver -- --include-ignored")]
pub struct Args {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    conditions: Conditions,
    /// Run on a twin: a profile, a doctor report or clinfo's output
    #[arg(long, value_name = "PROFILE")]
    like: Option<String>,
    /// A file or folder to put in the tests' working folder; may be repeated
    #[arg(long, value_name = "FILE")]
    push: Vec<PathBuf>,
    /// Arguments as for `cargo test`: cargo's options, filters, and the test programs' options
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

pub fn run(mut args: Args, output: Output) -> Result<ExitCode> {
    let (cargo_args, test_args) = divide(&args.arguments);
    args.source.cargo_args = cargo_args;
    let subject = Subject::open(&args.source, None)?;
    let (pairs, options) = (subject.pairs(&args.conditions)?, subject.options()?);
    let mut executions = Executions::new(output, args.conditions.deadline());
    executions.on_each(pairs, |executions, target, machine| {
        let mut tests = subject.cargo(target, true)?;
        ensure!(!tests.is_empty(), "cargo built no test program for {target}");
        tests.sort_by(|a, b| (&a.package, &a.path).cmp(&(&b.package, &b.path)));
        for test in tests {
            // As under cargo, a test that can see its package runs there.
            let stays = machine.shares_files() && args.push.is_empty();
            let (path, mut payload) = (test.path.to_string_lossy(), Payload::new(target));
            let own = subject.packages().iter().find(|package| package.name == test.package);
            own.into_iter().try_for_each(|package| payload.add_settings(package))?;
            args.push.iter().try_for_each(|path| payload.add_pushed(path).map(drop))?;
            if stays {
                payload.add_libraries_of(&test.path);
            } else {
                payload.add_program(&test.path, &path)?;
            }
            let stage = Stage::set(
                machine,
                &payload,
                &args.conditions,
                args.like.as_deref(),
                &options,
                |_| Ok(Vec::new()),
            )?;
            let package = test.package_folder.to_string_lossy();
            let folder = if stays { &package } else { stage.workspace.folder() };
            let job = stage.job(&path).args(&test_args).in_folder(folder);
            let job = job.env("CARGO_MANIFEST_DIR", folder).env("CARGO_PKG_NAME", &test.package);
            progress::status("Running", format_args!("{} for {target} on {machine}", test.name));
            executions.run(&stage, &job, &test.name)?;
        }
        Ok(())
    })?;
    executions.finish()
}

/// Cargo's arguments, and the test programs'. After a further `--`, all are the programs'.
fn divide(arguments: &[String]) -> (Vec<String>, Vec<String>) {
    let (mut cargo, mut tests, mut words) = (Vec::new(), Vec::new(), arguments.iter().cloned());
    while let Some(word) = words.next().filter(|word| word != "--") {
        let is_among = |list: &str, name: &str| list.split(' ').any(|known| known == name);
        let short = word.get(..2).filter(|_| !word.starts_with("--"));
        let name = short.or(word.split('=').next()).unwrap_or_default();
        if is_among(CARGO_OPTIONS, &word) {
            cargo.extend([word].into_iter().chain(words.next()));
        } else if is_among(CARGO_FLAGS, &word) || is_among(CARGO_OPTIONS, name) {
            cargo.push(word);
        } else if word != "--no-fail-fast" {
            tests.push(word);
        }
    }
    tests.extend(words);
    (cargo, tests)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_argument_goes_to_its_owner() {
        for (given, cargo, tests) in [
            ("--lib parse --nocapture", "--lib", "parse --nocapture"),
            ("-p a -Fgpu --test=t --test-threads 1", "-p a -Fgpu --test=t", "--test-threads 1"),
            ("--release --no-fail-fast a -- --lib --", "--release", "a --lib --"),
        ] {
            let (ours, theirs) = divide(&given.split(' ').map(str::to_owned).collect::<Vec<_>>());
            assert_eq!((&*ours.join(" "), &*theirs.join(" ")), (cargo, tests));
        }
    }
}
