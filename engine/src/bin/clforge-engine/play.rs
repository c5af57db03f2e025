//! `gtp`, `analysis` and `uci`: the protocols, on standard input and output.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::{self, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clforge_engine::internals::protocols::{self, Config, Setup, find_network};
use clforge_engine::{Evaluator, GameKind, Model, Options, Precision, Protocol};

use crate::conversation;
use crate::options::BackendArgs;
use crate::output::Usage;

/// KataGo writes these with one dash.
const KATAGO_FLAGS: &[&str] = &[
    "-model",
    "-human-model",
    "-config",
    "-override-config",
    "-analysis-threads",
    "-quit-without-waiting",
    "-help",
    "-visits",
    "-numpositions",
    "-sgf",
    "-boardsize",
    "-tune",
    "-fixed-batch-size",
    "-half-batch-size",
    "-time",
];

#[derive(clap::Args)]
pub struct GoArgs {
    /// A KataGo network [default: the newest beside this program]
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// A human-SL network, whose rank `humanSLProfile` sets
    #[arg(long, value_name = "FILE")]
    human_model: Option<PathBuf>,
    /// One of KataGo's configuration files; may be repeated
    #[arg(long, value_name = "FILE")]
    config: Vec<PathBuf>,
    /// Settings in place of the files'; may be repeated
    #[arg(long, value_name = "NAME=VALUE,...")]
    override_config: Vec<String>,
    #[command(flatten)]
    machine: MachineArgs,
}

#[derive(clap::Args)]
pub struct AnalysisArgs {
    #[command(flatten)]
    go: GoArgs,
    /// How many positions are searched at once [default: 8]
    #[arg(long, value_name = "N")]
    analysis_threads: Option<u16>,
    /// Stop the searches when standard input ends, and do not finish them
    #[arg(long)]
    quit_without_waiting: bool,
}

#[derive(clap::Args)]
pub struct UciArgs {
    /// An lc0 network, unless `WeightsFile` names one [default: the newest beside this program]
    #[arg(long, short_alias = 'w', alias = "weights", value_name = "FILE")]
    model: Option<PathBuf>,
    #[command(flatten)]
    machine: MachineArgs,
}

#[derive(clap::Args)]
struct MachineArgs {
    #[command(flatten)]
    backend: BackendArgs,
    /// The memory for the network, the search and its cache [default: 4096 for the last two]
    #[arg(long, value_name = "MIB")]
    memory: Option<u32>,
}

impl MachineArgs {
    fn options(&self) -> Options {
        let mut options = self.backend.options();
        options.memory = self.memory.map(|mib| (mib as usize).saturating_mul(1 << 20));
        options
    }
}

/// The command line as clap takes it. With none and no terminal, as when a GUI starts the program,
/// the first line chooses the protocol.
pub fn arguments() -> Vec<OsString> {
    let mut words = Vec::from_iter(std::env::args_os());
    if words.len() == 1 && !io::stdin().is_terminal() {
        words.extend(conversation::first_line().map(|line| match line.split_whitespace().next() {
            Some("uci" | "isready" | "setoption" | "ucinewgame" | "position" | "go" | "xboard") => {
                "uci".into()
            }
            Some(word) if word.starts_with('{') => "analysis".into(),
            _ => "gtp".into(),
        }));
    }
    if words.get(1).is_some_and(|verb| verb == "gtp" || verb == "analysis" || verb == "benchmark") {
        // Ours, with two dashes, are those that compute.
        if words[1] == "benchmark" {
            words
                .iter_mut()
                .filter(|word| *word == "-threads")
                .for_each(|word| *word = "-t".into());
        }
        for word in words.iter_mut().filter(|word| KATAGO_FLAGS.iter().any(|&flag| **word == flag))
        {
            *word = format!("-{}", word.display()).into();
        }
    }
    words
}

pub fn gtp(args: GoArgs) -> Result<ExitCode> {
    go(Protocol::Gtp, args, |_| {})
}

pub fn analysis(args: AnalysisArgs) -> Result<ExitCode> {
    go(Protocol::Analysis, args.go, |config| {
        args.analysis_threads
            .iter()
            .for_each(|count| config.set("numAnalysisThreads", &count.to_string()));
        if args.quit_without_waiting {
            config.set("quitWithoutWaiting", "true");
        }
    })
}

pub fn uci(args: UciArgs) -> Result<ExitCode> {
    let setup = Setup { options: args.machine.options(), model: args.model, ..Setup::default() };
    protocols::open(Protocol::Uci, setup, conversation::listen())?();
    Ok(ExitCode::SUCCESS)
}

fn go(protocol: Protocol, args: GoArgs, amend: impl FnOnce(&mut Config)) -> Result<ExitCode> {
    let input = conversation::listen();
    let (network, human, config) = args.open(amend, &|line| input.output().log(line))?;
    let setup = Setup { network: Some(network), human, config, ..Setup::default() };
    protocols::open(protocol, setup, input)?();
    Ok(ExitCode::SUCCESS)
}

impl GoArgs {
    /// The network, the human-SL one, and the settings that are not about the machine.
    pub fn open(
        &self,
        amend: impl FnOnce(&mut Config),
        log: &dyn Fn(String),
    ) -> Result<(Evaluator, Option<Evaluator>, Config)> {
        let mut config = Config::default();
        self.config.iter().try_for_each(|file| config.read(file))?;
        self.override_config.iter().try_for_each(|text| config.override_with(text))?;
        amend(&mut config);
        let options = configured(&self.machine, &mut config)?;

        let open = |file: PathBuf| -> Result<Evaluator> {
            let model = Model::load(&file)?;
            if model.game() != GameKind::Go {
                bail!(Usage(format!("{} is a chess network: start `uci` with it", file.display())));
            }
            let network = Evaluator::new(&model, &options)?;
            network.fallback().iter().for_each(|why| log(format!("using the CPU backend: {why}")));
            log(format!("{} on {}, in {}", model.name(), network.device(), network.precision()));
            Ok(network)
        };
        let network = open(self.model.clone().map_or_else(|| find_network(GameKind::Go), Ok)?)?;
        Ok((network, self.human_model.clone().map(open).transpose()?, config))
    }
}

/// The options, with what the configuration says of the machine where no flag does.
fn configured(machine: &MachineArgs, config: &mut Config) -> Result<Options> {
    let mut options = machine.options();
    options.threads =
        options.threads.or(config.take("numEigenThreadsPerModel", "a whole number from 1")?);
    for name in [
        "openclDeviceToUse",
        "openclGpuToUse",
        "openclDeviceToUseThread0",
        "deviceToUse",
        "gpuToUse",
    ] {
        let index = config.take::<i32>(name, "a device's number")?.filter(|index| *index >= 0);
        options.device = options.device.or(index.map(|index| index.to_string()));
    }
    for name in ["openclUseFP16", "useFP16"] {
        let refused =
            config.take::<String>(name, "text")?.is_some_and(|it| it.eq_ignore_ascii_case("false"));
        options.precision = options.precision.or(refused.then_some(Precision::Fp32));
    }
    if let Some(home) = config
        .take::<PathBuf>("homeDataDir", "a folder")?
        .filter(|_| !machine.backend.names_a_cache())
    {
        // What `tune` has found in the usual cache is worth more than a tidy home.
        let is_tuned = options
            .cache_dir
            .as_deref()
            .is_some_and(|cache| clforge_tune::Store::new(cache).path().exists());
        if !is_tuned {
            options.cache_dir = Some(path::absolute(home.join("clforge"))?);
        }
    }
    Ok(options)
}
