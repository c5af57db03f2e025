//! What GTP and the analysis protocol share: starting a player, and its settings and moves.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Output, Setup};
use crate::games::Colour;
use crate::games::go::{Game, Line, Move, Point, Points};
use crate::graph::Size;
use crate::players::go::{Player, Settings, spec};
use crate::{Error, Evaluator, Precision};

/// Clients judge by it which commands there are.
pub const VERSION: &str = concat!("1.17.2+clforge-", env!("CARGO_PKG_VERSION"));

/// Settings of KataGo's that only shape its own insides or its log's detail, and that do nothing here.
const IDLE: [&str; 4] = [
    "nnMutexPoolSizePowerOfTwo",
    "nodeTableShardsPowerOfTwo",
    "mutexPoolSize",
    "numNNServerThreadsPerModel",
];

/// Names each setting that is not supported, once.
pub struct Unsupported {
    pub output: Output,
    named: BTreeSet<String>,
}

impl Unsupported {
    pub fn name(&mut self, names: impl IntoIterator<Item = String>) {
        let new = Vec::from_iter(names.into_iter().filter(|name| self.named.insert(name.clone())));
        if !new.is_empty() {
            self.output.log(format!(
                "going on without these settings, which are not supported: {}",
                new.join(", ")
            ));
        }
    }
}

/// A player as `setup` has it. `settings` holds the defaults, and gets what the configuration changes.
pub fn start(
    setup: Setup,
    settings: &mut Settings,
    output: &Output,
) -> Result<(Player, Unsupported), Error> {
    let Setup { network, human, mut config, .. } = setup;
    let network =
        network.ok_or_else(|| Error::Model("Go needs one of KataGo's networks".into()))?;
    let cached = config.take("nnCacheSizePowerOfTwo", "a whole number")?;
    let cached = cached.map(|power: i32| {
        power.try_into().map_or(0, |it| 1_usize.checked_shl(it).unwrap_or(usize::MAX))
    });
    config
        .take("nnMaxBatchSize", "a whole number")?
        .into_iter()
        .for_each(|it| network.limit_batches(it));
    let player = Player::new(&network, human.as_ref(), cached)?;

    let (mut rest, mut lacking) = (config.into_rest(), Vec::new());
    rest.retain(|(name, _)| !IDLE.contains(&&**name));
    rest.sort_by_key(|(name, _)| name != "playoutDoublingAdvantage");
    for (name, value) in rest {
        if !settings.set(&name, &value).map_err(Error::Setting)? {
            lacking.push(name);
        }
    }
    let mut unsupported = Unsupported { output: output.clone(), named: BTreeSet::new() };
    unsupported.name(lacking);
    if settings.profile.is_some() && !networks(&player).any(|it| it.model().is_human()) {
        output.log("humanSLProfile needs a human-SL network: give one with -human-model");
    }
    Ok((player, unsupported))
}

fn networks(player: &Player) -> impl Iterator<Item = &Evaluator> {
    [&player.network].into_iter().chain(&player.human)
}

/// Tells what the devices have to say.
pub fn pass_on_notes(player: &Player, output: &Output) {
    networks(player).flat_map(Evaluator::take_notes).for_each(|note| output.log(note));
}

pub fn models(player: &Player) -> Value {
    let describe = |network: &Evaluator| {
        json!({
            "name": network.model().name(),
            "internalName": network.model().name(),
            "maxBatchSize": network.longest_batch(),
            "usesHumanSLProfile": network.model().is_human(),
            "version": spec(network).map_or(0, |spec| spec.version),
            "usingFP16": (network.precision() == Precision::Fp16).to_string(),
        })
    };
    networks(player).map(describe).collect()
}

/// A setting's value in JSON, as a configuration would write it.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn colour(name: &str) -> Option<Colour> {
    Colour::from_name(name).filter(|_| name.starts_with(char::is_alphabetic))
}

/// As GTP writes it, or as `(x,y)` from the top left.
pub fn vertex(name: &str, size: Size) -> Option<Move> {
    let Some((x, y)) = name.strip_prefix('(').and_then(|it| it.strip_suffix(')')?.split_once(','))
    else {
        return Move::from_name(name, size);
    };
    let (x, y) = (x.trim().parse().ok()?, y.trim().parse().ok()?);
    (x < size.width && y < size.height).then(|| Point::at(x, y).into())
}

/// Plays a client's move. One that only some rules forbid is taken, since the client is the referee.
pub fn play(line: &mut Line, colour: Colour, chosen: Move) -> Result<(), String> {
    match chosen.point().and_then(|point| line.now().foul(colour, point)) {
        Some(foul) if !foul.depends_on_rules() => return Err(foul.to_string()),
        _ => line.play(colour, chosen),
    }
    Ok(())
}

/// `empty` with these stones. With no `to_move`, White answers a handicap, and else Black begins.
pub fn set_up(
    mut empty: Game,
    stones: &[(Colour, Move)],
    to_move: Option<Colour>,
) -> Result<Line, String> {
    let mut sides = [Points::default(); 2];
    for &(colour, stone) in stones {
        let is_free = |&point: &Point| !(sides[0] | sides[1]).contains(point);
        let refuse = || format!("{} is no point, or is named twice", stone.name(empty.size()));
        let point = stone.point().filter(is_free).ok_or_else(refuse)?;
        sides[colour as usize].insert(point);
    }
    let usual =
        if sides[0].len() > 1 && sides[1].is_empty() { Colour::White } else { Colour::Black };
    empty.set_up(sides, to_move.unwrap_or(usual)).map_err(|error| error.to_string())?;
    Ok(Line::new(empty))
}
