//! The network, which is loaded when it is first needed, and again when an option changes it.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use crate::players::chess::Player;
use crate::protocols::{Output, Setup, find_network};
use crate::{BackendKind, Error, Evaluator, GameKind, Model, Options, Position, Precision};

/// The options that say which network runs where. `auto`, 0 and an empty text leave the choice to
/// the command line, and then to the engine.
#[derive(Clone, PartialEq)]
pub struct Source {
    pub file: String,
    pub backend: &'static str,
    pub device: String,
    pub precision: &'static str,
    pub threads: u32,
    /// For the tree and the cache.
    pub mebibytes: u32,
}

impl Source {
    /// By their names in lower case.
    pub fn options(&self) -> [(&'static str, String); 6] {
        [
            ("weightsfile", self.file.clone()),
            ("backend", self.backend.into()),
            ("device", self.device.clone()),
            ("precision", self.precision.into()),
            ("threads", self.threads.to_string()),
            ("hash", self.mebibytes.to_string()),
        ]
    }
}

pub struct Loaded {
    setup: Setup,
    /// What stands until an option is set.
    pub first: Source,
    current: Option<(Source, Player)>,
    is_warm: bool,
}

impl Loaded {
    pub fn new(setup: Setup) -> Result<Self, Error> {
        let usual = || setup.options.memory_shares(0).map_or(0, |[_, search]| search);
        let bytes = setup.network.as_ref().map_or_else(usual, Evaluator::search_bytes);
        let (file, device, threads) = Default::default();
        let mebibytes = (bytes >> 20).clamp(1, 1 << 20) as u32;
        let first = Source { file, backend: "auto", device, precision: "auto", threads, mebibytes };
        let player = setup.network.as_ref().map(Player::new).transpose()?;
        Ok(Self {
            current: player.map(|player| (first.clone(), player)),
            first,
            setup,
            is_warm: false,
        })
    }

    pub fn player(&mut self) -> Option<&mut Player> {
        self.current.as_mut().map(|(_, player)| player)
    }

    /// If that fails, the network that there was plays on, and `wanted` is set back to it.
    pub fn follow(&mut self, wanted: &mut Source, log: &Output) -> Result<(), Error> {
        if self.current.as_ref().is_some_and(|(source, _)| source == wanted) {
            return Ok(());
        }
        let player = self.network(wanted, log).and_then(|network| match wanted.mebibytes {
            same if same == self.first.mebibytes => Player::new(&network),
            other => Player::with_memory(&network, (other as usize).saturating_mul(1 << 20)),
        });
        match player {
            Ok(player) => (self.current, self.is_warm) = (Some((wanted.clone(), player)), false),
            Err(error) => {
                self.current.iter().for_each(|(source, _)| wanted.clone_from(source));
                return Err(error);
            }
        }
        Ok(())
    }

    pub fn warm_up(&mut self) {
        if let (Some((_, player)), Ok(start), false) =
            (&self.current, Position::from_fen("startpos"), self.is_warm)
        {
            player.network().warm_up(&start);
            self.is_warm = true;
        }
    }

    fn network(&self, wanted: &Source, log: &Output) -> Result<Evaluator, Error> {
        let model = match &self.current {
            Some((source, player)) if source.file == wanted.file => {
                if *source == (Source { mebibytes: source.mebibytes, ..wanted.clone() }) {
                    return Ok(player.network().clone());
                }
                player.network().model().clone()
            }
            _ => self.model(&wanted.file)?,
        };
        let network = Evaluator::new(&model, &self.options(wanted))?;
        network.fallback().iter().for_each(|why| log.log(format!("using the CPU backend: {why}")));
        log.log(format!("{} on {}, in {}", model.name(), network.device(), network.precision()));
        Ok(network)
    }

    fn model(&self, file: &str) -> Result<Model, Error> {
        let named = (!file.is_empty()).then(|| PathBuf::from(file));
        match (named.or_else(|| self.setup.model.clone()), &self.setup.network) {
            (Some(file), _) => Model::load(file),
            (None, Some(network)) => Ok(network.model().clone()),
            (None, None) => Model::load(find_network(GameKind::Chess)?),
        }
    }

    fn options(&self, wanted: &Source) -> Options {
        let mut options = self.setup.options.clone();
        let mut backends = [BackendKind::Cpu, BackendKind::OpenCl].into_iter();
        let mut precisions = [Precision::Fp32, Precision::Fp16].into_iter();
        options.backend = backends.find(|it| it.to_string() == wanted.backend).or(options.backend);
        options.precision =
            precisions.find(|it| it.to_string() == wanted.precision).or(options.precision);
        options.device = Some(wanted.device.clone()).filter(|it| !it.is_empty()).or(options.device);
        options.threads = NonZeroUsize::new(wanted.threads as usize).or(options.threads);
        options
    }
}
