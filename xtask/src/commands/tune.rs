use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};

use crate::machine;
use crate::progress;
use crate::report::{Output, Usage};
use crate::smoke::{self, Conditions, Executions, Source, Stage, Subject};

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
    #[arg(long, value_name = "FILE", conflicts_with_all = ["manifest_path", "package"])]
    archive: Option<PathBuf>,
    /// Further arguments for the tuner
    #[arg(last = true, value_name = "TUNER ARGS")]
    arguments: Vec<String>,
}

pub fn run(mut args: Args, output: Output) -> Result<ExitCode> {
    args.source.cargo_args.extend(args.package.iter().map(|name| format!("--package={name}")));
    let subject = Subject::open(&args.source, args.archive.as_deref())?;
    let tune = subject.settings().tune.context(
        "the project names no tuner. Add this to the `smoke` table of its clforge settings:\n\
         tune = { run = \"PROGRAM --model {model} --write {output}\" }",
    )?;
    ensure!(tune.run.mentions("output"), "the command of `smoke.tune` has no {{output}} to write");
    match (&args.model, tune.run.mentions("model")) {
        (Some(model), true) => smoke::check_model(model)?,
        (None, true) => bail!(Usage("--model FILE is required".to_owned())),
        (Some(_), false) => bail!(Usage("the project's tuner takes no --model".to_owned())),
        (None, false) => {}
    }
    let named = tune.output.as_deref().map_or("tuning".into(), |it| smoke::last_part(it.as_ref()));
    let out = std::path::absolute(match &args.out {
        Some(folder) if folder.is_dir() => folder.join(named),
        file => file.clone().unwrap_or(named.into()),
    })?;
    let [model, result] = [args.model.as_ref(), Some(&out)].map(|it| it?.canonicalize().ok());
    if model.is_some() && model == result {
        bail!(Usage("the result would overwrite the model: give another --out".to_owned()));
    }
    let folder = out.parent().unwrap_or(&out);
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;

    let ([targets, usual], options) = (subject.targets()?, subject.options()?);
    let pairs = machine::pair(&args.conditions.on, &targets, &usual)?;
    let mut executions = Executions::new(output, args.conditions.deadline());
    executions.on_each(pairs, |executions, target, machine| {
        let mut payload = subject.build(target)?.payload;
        let model = args.model.as_ref().map(|model| (model, smoke::model_name(model)));
        model.iter().try_for_each(|(model, name)| payload.add_file(model, name))?;
        let mut stage = Stage::set(machine, &payload, &args.conditions, None, &options)?;
        model.iter().for_each(|(_, name)| stage.define("model", stage.workspace.path(name)));
        stage.define("output", stage.workspace.path(RESULT));
        // So that a run which was cut off goes on where it stopped.
        stage.define("cache", stage.workspace.lasting_folder()?);
        progress::status("Tuning", format_args!("{target} on {machine}"));
        let job = stage.command(&tune.run).args(&args.arguments);
        if !executions.run(&stage, &job, &tune.run.program)?.success() {
            return Ok(());
        }
        executions.pull(&stage, RESULT, &out)
    })?;
    let status = executions.finish()?;
    Ok(if status == ExitCode::SUCCESS { status } else { ExitCode::FAILURE })
}
