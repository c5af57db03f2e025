use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::builder::{Kind, Purpose, Test};
use crate::deploy::{Conditions, Payload, Source, Stage, Subject, testing};
use crate::report::{Executions, Output};
use crate::support::progress;

/// The options of `cargo test` that are not the test programs'.
const CARGO_FLAGS: &str = "--lib --bins --examples --tests --benches --all-targets --workspace \
    --all --all-features --no-default-features --release -r --locked --frozen --offline";
const CARGO_OPTIONS: &str = "--package -p --exclude --features -F --bin --example --test --bench \
    --profile --target-dir --manifest-path --config --jobs -j";
/// The options of a configure step that may have their value in the next word.
const CONFIGURE_OPTIONS: [&str; 6] = ["-D", "-U", "-C", "--preset", "--buildtype", "-j"];

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge test --on adb
  clforge test --target linux-arm64 -- --lib parser --nocapture
  clforge test --like mali-g72 -- -p solver -- --include-ignored
  clforge test --on adb -- -DBUILD_TESTING=ON gemm")]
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
    /// The build's options, then parts of the names of the tests to run, and after a further `--`
    /// the test programs' options
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

pub fn run(mut args: Args, output: Output) -> Result<ExitCode> {
    let [arguments, filters, test_args] =
        match crate::project::is_cargo(args.source.build.manifest_path.as_deref()) {
            true => {
                let (cargo, tests) = divide(&args.arguments);
                [cargo, Vec::new(), tests]
            }
            false => divide_for_configure(&args.arguments),
        };
    args.source.build.arguments = arguments;
    let subject = Subject::open(&args.source, None)?;
    let (pairs, options) = (subject.pairs(&args.conditions)?, subject.options()?);
    let mut executions = Executions::new(output, args.conditions.deadline());
    executions.on_each(pairs, |executions, target, machine| {
        let mut built = subject.build_for(target, Purpose::Test)?;
        ensure!(
            !built.tests.is_empty(),
            "the project has no test program for {target}: `test` runs those of a Cargo.toml, of \
             CTest and of Meson"
        );
        // Each test stands after those that prepare it.
        let mut wanted = Vec::new();
        for test in built.tests.iter().rev() {
            if filters.iter().any(|it| test.name.contains(it)) || wanted.contains(&test.name) {
                wanted.extend(test.after.iter().chain([&test.name]).cloned());
            }
        }
        built.tests.retain(|test| filters.is_empty() || wanted.contains(&test.name));
        ensure!(!built.tests.is_empty(), "no test has `{}` in its name", filters.join("` or `"));
        // As under cargo and CTest, a test that can see its folder runs there.
        let stays = machine.shares_files() && args.push.is_empty();
        let is_here = stays && machine.is_local() && machine.is_native(target);
        let judged = executions.judged();
        built.tests.retain(|test| {
            testing::obstacle(test, machine, is_here).map(|why| executions.skip(why)).is_none()
        });
        for tests in built.tests.chunk_by(|a, b| a.package_folder == b.package_folder) {
            let mut payload = Payload::new(target);
            let own = subject.packages().iter().find(|it| it.folder == tests[0].package_folder);
            own.into_iter().try_for_each(|package| payload.add_settings(package))?;
            args.push.iter().try_for_each(|path| payload.add_pushed(path).map(drop))?;
            let shared =
                built.artifacts.iter().filter(|it| it.kind == Kind::Cdylib).map(|it| &it.path);
            let mut libraries = shared.chain(built.artifacts.iter().flat_map(|it| &it.libraries));
            libraries.try_for_each(|library| payload.add_library(library))?;
            let is_built = |test: &&Test| !test.command.is_empty();
            tests.iter().filter(is_built).try_for_each(|test| payload.add_test(test, stays))?;
            let like = args.like.as_deref();
            let stage =
                Stage::set(
                    machine,
                    &payload,
                    &args.conditions,
                    like,
                    &options,
                    |_| Ok(Vec::new()),
                )?;
            for test in tests {
                let absent = test.needs.iter().find(|it| !test.folder.join(it).exists());
                if let Some(what) =
                    absent.map(String::as_str).or(test.command.is_empty().then_some("its program"))
                {
                    executions.fail(format!(
                        "`{}` did not run: the build did not make {what}",
                        test.name
                    ));
                    continue;
                }
                progress::status(
                    "Running",
                    format_args!("{} for {target} on {machine}", test.name),
                );
                executions.test(&stage, &stage.test(test, stays).args(&test_args), test)?;
            }
        }
        ensure!(executions.judged() > judged, "every test was skipped on {machine}");
        progress::status(
            "Ran",
            format_args!("{} tests for {target} on {machine}", executions.judged() - judged),
        );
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

/// The build's arguments, the filters, and the test programs' arguments.
fn divide_for_configure(arguments: &[String]) -> [Vec<String>; 3] {
    let ([mut build, mut filters], mut words) = ([vec![], vec![]], arguments.iter().cloned());
    while let Some(word) = words.next().filter(|word| word != "--") {
        let value = CONFIGURE_OPTIONS.contains(&&*word).then(|| words.next()).flatten();
        let list =
            if word.starts_with('-') || word.contains('=') { &mut build } else { &mut filters };
        list.extend([word].into_iter().chain(value));
    }
    [build, filters, words.collect()]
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
