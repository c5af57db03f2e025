use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, path};

use anyhow::{Result, bail, ensure};
use clforge_targets::Target;

use crate::binary::Binary;
use crate::deploy::{Conditions, Payload, Stage};
use crate::machine;
use crate::machine::{Machine, Place};
use crate::report::{Executions, Output};
use crate::support::console::Usage;
use crate::support::paths::{last_part, name_of};
use crate::support::variables;
use crate::toolchain::Options;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge run --on adb --push net.bin.gz -- ./engine bench --model net.bin.gz
  clforge run --on ssh:board --pull trace.json -- build/solver --trace trace.json
  clforge run --like mali-g72 -- clinfo")]
pub struct Args {
    #[command(flatten)]
    conditions: Conditions,
    /// Run on a twin: a profile, a doctor report or clinfo's output
    #[arg(long, value_name = "PROFILE")]
    like: Option<String>,
    /// A file or folder to put in the program's working folder; may be repeated
    #[arg(long, value_name = "FILE")]
    push: Vec<PathBuf>,
    /// A file to bring back from that folder, to the same path in this one; may be repeated
    #[arg(long, value_name = "FILE", value_parser = inside)]
    pull: Vec<String>,
    /// A further folder in which to look for the libraries that the program needs
    #[arg(short = 'L', long = "library-dir", value_name = "DIR")]
    library_dirs: Vec<PathBuf>,
    /// Download nothing if a twin has to be built
    #[arg(long, env = variables::OFFLINE, value_parser = clap::builder::FalseyValueParser::new())]
    offline: bool,
    /// A file here, or else a program on the machine's PATH, and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    program: Vec<String>,
}

fn inside(path: &str) -> Result<String, &'static str> {
    let name = name_of(path.as_ref()).filter(|name| !name.is_empty());
    name.ok_or("expected a relative path inside the program's working folder")
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let word = &args.program[0];
    let file = Some(Path::new(word)).filter(|file| file.is_file());
    let is_relative_path = word.contains('/') && !word.starts_with('/');
    let is_pushed =
        args.push.iter().any(|path| word.trim_start_matches("./").starts_with(&last_part(path)));
    ensure!(file.is_some() || !is_relative_path || is_pushed, "there is no program {word}");
    for folder in &args.library_dirs {
        ensure!(folder.is_dir(), "`-L {}` names no folder", folder.display());
        if file.is_none() {
            bail!(Usage(format!(
                "-L serves a program that is a file here: give the path of {word}"
            )));
        }
    }
    let mut executions = Executions::new(output, args.conditions.deadline());
    let pairs = pairs(&args.conditions, &file.map(targets_of).unwrap_or_default())?;
    executions.on_each(pairs, |executions, target, machine| {
        run_on(&args, file, target, machine, executions)
    })?;
    executions.finish()
}

/// The targets that can run `file`. A script, like a file for any other system, has none.
fn targets_of(file: &Path) -> Vec<&'static Target> {
    let binaries = Binary::read(file).unwrap_or_default();
    let mut targets: Vec<_> = Target::all()[1..].iter().filter(|it| !it.rocm).collect();
    targets.retain(|target| binaries.iter().any(|binary| binary.runs_on(target)));
    targets
}

/// One pair for each machine, or just the best one, whichever of `targets` that takes.
fn pairs(
    conditions: &Conditions,
    targets: &[&'static Target],
) -> Result<Vec<(Option<&'static Target>, Place)>> {
    let mut pairs = machine::pair(&conditions.on, targets, &[Target::host()])?;
    let rank = |place: &Place| match place {
        Place::Ready(machine) => u8::from(!machine.is_local()),
        _ => 2,
    };
    let machine = |place: &Place| place.name().filter(|_| !conditions.on.is_empty());
    pairs.sort_by_key(|(_, place)| (machine(place), rank(place)));
    pairs.dedup_by_key(|(_, place)| machine(place));
    Ok(pairs)
}

fn run_on(
    args: &Args,
    file: Option<&Path>,
    target: &'static Target,
    machine: &Machine,
    executions: &mut Executions,
) -> Result<()> {
    let stays = machine.shares_files() && args.push.is_empty() && args.pull.is_empty();
    let (mut word, mut arguments) = (args.program[0].clone(), args.program[1..].to_vec());
    let mut payload = Payload::new(target);
    payload.library_dirs.clone_from(&args.library_dirs);
    match file {
        Some(file) if stays => {
            payload.add_libraries_of(file);
            word = path::absolute(file)?.to_string_lossy().into_owned();
        }
        Some(file) => payload.add_program(file, &word)?,
        None => {}
    }
    for path in &args.push {
        let name = payload.add_pushed(path)?;
        arguments.iter_mut().for_each(|argument| rename(argument, path, &name));
    }
    let options = Options { offline: args.offline, ..Options::default() };
    let stage =
        Stage::set(machine, &payload, &args.conditions, args.like.as_deref(), &options, |_| {
            Ok(Vec::new())
        })?;
    let profile = args.like.as_ref().map(PathBuf::from);
    let destination =
        |name: &String| executions.destination(&stage, "--pull", name.as_ref(), &profile);
    let files = args.pull.iter().map(destination).collect::<Result<Vec<_>>>()?;
    let job = stage.job(&word).args(arguments);
    let job = if stays { job.in_folder(env::current_dir()?.to_string_lossy()) } else { job };
    executions.run(&stage, &job, &args.program[0])?;
    let pull = |(name, file): (&String, _)| executions.pull(&stage, name, file);
    // One file that is missing must not cost the others.
    args.pull.iter().zip(files).map(pull).fold(Ok(()), Result::and)
}

/// Makes an argument that names the pushed `path`, also after an `=`, name its copy.
fn rename(argument: &mut String, path: &Path, name: &str) {
    if path == Path::new(name) {
        return;
    }
    let starts = [Some(0), argument.find('=').map(|at| at + 1)];
    let renamed = starts.into_iter().flatten().find_map(|start| {
        let rest = Path::new(&argument[start..]).strip_prefix(path).ok()?.to_str()?;
        let slash = if rest.is_empty() { "" } else { "/" };
        Some(format!("{}{name}{slash}{rest}", &argument[..start]))
    });
    *argument = renamed.unwrap_or_else(|| argument.clone());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_pushed_path_is_renamed() {
        for (argument, expected) in [
            ("/nets/big", "big"),
            ("--model=/nets/big", "--model=big"),
            ("/nets/big/a.gz", "big/a.gz"),
            ("/nets/bigger", "/nets/bigger"),
            ("see /nets/big", "see /nets/big"),
            ("", ""),
        ] {
            let mut argument = argument.to_owned();
            rename(&mut argument, Path::new("/nets/big"), "big");
            assert_eq!(argument, expected);
        }
    }
}
