use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use crate::deploy::{Conditions, Source, Stage, Subject};
use crate::machine::Workspace;
use crate::report::{Executions, Output};
use crate::smoke;
use crate::support::console::Usage;
use crate::support::{files, progress};

/// What the tuner writes in the run's folder.
const RESULT: &str = "tuning.out";

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge tune --on adb --model b10c128.bin.gz
  clforge tune --on ssh:board --model b10c128.bin.gz --out board.json -- --seconds 60")]
pub struct Args {
    /// The network to tune for
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Where to put the result; with several machines, each one's name is added [default: the
    /// project's choice, in the current folder]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    conditions: Conditions,
    #[command(flatten)]
    source: Source,
    /// The package whose tuner runs
    #[arg(short, long, value_name = "NAME")]
    package: Option<String>,
    /// Take the tuner from a release archive, and build nothing
    #[arg(long, value_name = "FILE", conflicts_with_all = ["manifest_path", "build_dir", "package"])]
    archive: Option<PathBuf>,
    /// Further arguments for the tuner
    #[arg(last = true, value_name = "TUNER ARGS")]
    arguments: Vec<String>,
}

pub fn run(mut args: Args, output: Output) -> Result<ExitCode> {
    if args.package.is_some()
        && !crate::project::is_cargo(args.source.build.manifest_path.as_deref())
    {
        bail!(Usage("--package is for cargo, and this project has no Cargo.toml".to_owned()));
    }
    args.source.build.arguments.extend(args.package.iter().map(|name| format!("--package={name}")));
    let subject = Subject::open(&args.source, args.archive.as_deref())?;
    let mut tuned = subject.packages().iter().filter(|it| it.settings.smoke.tune.is_some());
    if let (Some(first), Some(second)) = (tuned.next(), tuned.next()) {
        let (first, second) = (&first.name, &second.name);
        bail!(Usage(format!(
            "`{first}` and `{second}` each name a tuner: choose with `-p {first}`"
        )));
    }
    let tune = subject.settings().tune.context(
        "the project names no tuner. Add this to the `smoke` table of its clforge settings:\n\
         tune = { run = \"PROGRAM --model {model} --write {output}\" }",
    )?;
    let variables = subject.settings().env;
    let takes = |name: &str| {
        tune.run.mentions(name) || variables.values().any(|it| it.contains(&format!("{{{name}}}")))
    };
    ensure!(takes("output"), "the command of `smoke.tune` has no {{output}} to write");
    match (&args.model, takes("model")) {
        (Some(model), true) => smoke::check_model(model)?,
        (None, true) => bail!(Usage("--model FILE is required".to_owned())),
        (Some(_), false) => bail!(Usage("the project's tuner takes no --model".to_owned())),
        (None, false) => {}
    }
    let named = tune.output.as_deref().unwrap_or("tuning");
    ensure!(
        crate::support::paths::last_part(named.as_ref()) == named && !named.is_empty(),
        "`{named}` of `smoke.tune.output` is no file's name: give its folder with --out"
    );
    let out = std::path::absolute(match &args.out {
        Some(folder) if folder.is_dir() || folder.to_string_lossy().ends_with('/') => {
            folder.join(named)
        }
        file => file.clone().unwrap_or(named.into()),
    })?;
    let inputs: Vec<_> = subject.inputs().into_iter().chain(args.model.clone()).collect();
    files::refuse_inputs("--out", &out, &inputs)?;
    let folder = out.parent().unwrap_or(&out);
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;

    let (pairs, options) = (subject.pairs(&args.conditions)?, subject.options()?);
    let mut executions = Executions::new(output, args.conditions.deadline());
    executions.on_each(pairs, |executions, target, machine| {
        let mut payload = subject.build(target)?.payload;
        let model = args.model.as_ref().map(|model| (model, smoke::model_name(model)));
        model.iter().try_for_each(|(model, name)| payload.add_file(model, name))?;
        payload.check_command(&tune.run)?;
        let values = |there: &Workspace| {
            // The cache lasts, so that a run which was cut off goes on where it stopped.
            let own = [
                ("output", there.path(RESULT)),
                ("cache", there.lasting_folder(subject.identity())?),
            ];
            Ok(model.iter().map(|(_, name)| ("model", there.path(name))).chain(own).collect())
        };
        let stage = Stage::set(machine, &payload, &args.conditions, None, &options, values)?;
        let out = executions.destination(&stage, "--out", &out, &inputs)?;
        progress::status("Tuning", format_args!("{target} on {machine}"));
        let job = stage.command(&tune.run).args(&args.arguments);
        if !executions.run(&stage, &job, &tune.run.program)?.success() {
            return Ok(());
        }
        ensure!(
            stage.workspace.has_content(RESULT)?,
            "the tuner wrote nothing to {{output}} on {machine}"
        );
        executions.pull(&stage, RESULT, out)
    })?;
    let status = executions.finish()?;
    Ok(if status == ExitCode::SUCCESS { status } else { ExitCode::FAILURE })
}
