//! What `setoption` sets. The names are lc0's, where it has the same thing.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::network::Source;
use super::score::SCORE_TYPES;
use crate::players::chess::Settings;

pub struct Choices {
    pub source: Source,
    pub search: Settings,
    pub multi_pv: u32,
    pub overhead_millis: u32,
    pub smart_pruning: f32,
    pub temperature: f32,
    pub temperature_moves: u32,
    pub score_type: &'static str,
    pub chess960: bool,
    pub shows_chances: bool,
    pub shows_moves_left: bool,
    pub shows_rows: bool,
    pub shows_rows_live: bool,
    /// It tells a GUI that `go ponder` is understood, and changes nothing.
    ponder: bool,
}

enum Field<'a> {
    Check(&'a mut bool),
    Spin(&'a mut u32, RangeInclusive<u32>),
    /// UCI has no such type, so it passes for a string.
    Real(&'a mut f32, RangeInclusive<f32>),
    Combo(&'a mut &'static str, &'static [&'static str]),
    Text(&'a mut String),
}

impl Choices {
    pub fn new(source: Source) -> Self {
        Self {
            source,
            search: Settings::default(),
            multi_pv: 1,
            overhead_millis: 200,
            smart_pruning: 1.33,
            temperature: 0.0,
            temperature_moves: 0,
            score_type: SCORE_TYPES[0],
            chess960: false,
            shows_chances: false,
            shows_moves_left: false,
            shows_rows: false,
            shows_rows_live: false,
            ponder: false,
        }
    }

    fn fields(&mut self) -> Vec<(&'static str, Field<'_>)> {
        use Field::{Check, Combo, Real, Spin, Text};
        let Self { source, search, .. } = self;
        vec![
            ("WeightsFile", Text(&mut source.file)),
            ("Backend", Combo(&mut source.backend, &["auto", "cpu", "opencl"])),
            ("Device", Text(&mut source.device)),
            ("Precision", Combo(&mut source.precision, &["auto", "fp32", "fp16"])),
            ("Threads", Spin(&mut source.threads, 0..=256)),
            ("Hash", Spin(&mut source.mebibytes, 1..=1 << 20)),
            ("MinibatchSize", Spin(&mut search.in_flight, 0..=1024)),
            ("Ponder", Check(&mut self.ponder)),
            ("MoveOverheadMs", Spin(&mut self.overhead_millis, 0..=100_000)),
            ("SmartPruningFactor", Real(&mut self.smart_pruning, 0.0..=10.0)),
            ("MultiPV", Spin(&mut self.multi_pv, 1..=500)),
            ("ScoreType", Combo(&mut self.score_type, SCORE_TYPES)),
            ("UCI_Chess960", Check(&mut self.chess960)),
            ("UCI_ShowWDL", Check(&mut self.shows_chances)),
            ("UCI_ShowMovesLeft", Check(&mut self.shows_moves_left)),
            ("VerboseMoveStats", Check(&mut self.shows_rows)),
            ("LogLiveStats", Check(&mut self.shows_rows_live)),
            ("Temperature", Real(&mut self.temperature, 0.0..=100.0)),
            ("TempDecayMoves", Spin(&mut self.temperature_moves, 0..=640)),
            ("CPuct", Real(&mut search.cpuct, 0.0..=100.0)),
            ("CPuctBase", Real(&mut search.cpuct_base, 1.0..=1e9)),
            ("CPuctFactor", Real(&mut search.cpuct_log, 0.0..=1000.0)),
            ("FpuValue", Real(&mut search.fpu_reduction, -100.0..=100.0)),
            ("PolicyTemperature", Real(&mut search.policy_temperature, 0.1..=10.0)),
        ]
    }

    /// The lines of the reply to `uci`, in which the present values are the defaults.
    pub fn describe(&mut self) -> String {
        let line = |(name, field)| {
            let (kind, value) = match field {
                Field::Check(value) => ("check", value.to_string()),
                Field::Spin(value, range) => {
                    ("spin", format!("{value} min {} max {}", range.start(), range.end()))
                }
                Field::Real(value, _) => ("string", value.to_string()),
                Field::Combo(value, all) => ("combo", format!("{value} var {}", all.join(" var "))),
                Field::Text(value) if value.is_empty() => ("string", EMPTY.to_owned()),
                Field::Text(value) => ("string", value.clone()),
            };
            format!("option name {name} type {kind} default {value}\n")
        };
        self.fields().into_iter().map(line).collect()
    }

    pub fn set(&mut self, name: &str, text: &str) -> Result<(), String> {
        let known = self.fields().into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        let (name, field) = known.ok_or_else(|| format!("the option {name} is not supported"))?;
        let refuse = |wanted: String| format!("{name} must be {wanted}, not {text:?}");
        match field {
            Field::Check(value) => {
                *value = text.to_lowercase().parse().map_err(|_| refuse("true or false".into()))?;
            }
            Field::Spin(value, range) => *value = within(text, "a whole", range).map_err(refuse)?,
            // Some GUIs write numbers as the user's language does.
            Field::Real(value, range) => {
                *value = within(&text.replace(',', "."), "a", range).map_err(refuse)?;
            }
            Field::Combo(value, all) => {
                let found = all.iter().find(|it| it.eq_ignore_ascii_case(text));
                *value = found.ok_or_else(|| refuse(format!("one of {}", all.join(", "))))?;
            }
            Field::Text(value) if [EMPTY, "<autodiscover>"].contains(&text) => value.clear(),
            // Windows copies a path with quotes around it.
            Field::Text(value) => *value = text.trim_matches('"').to_owned(),
        }
        Ok(())
    }

    /// It falls to nothing over the first `TempDecayMoves` moves.
    pub fn temperature_at(&self, move_number: u32) -> f32 {
        match self.temperature_moves {
            0 => self.temperature,
            moves => {
                self.temperature * (moves + 1).saturating_sub(move_number) as f32 / moves as f32
            }
        }
    }
}

/// How UCI writes an empty string.
const EMPTY: &str = "<empty>";

fn within<T: FromStr + PartialOrd + Display>(
    text: &str,
    kind: &str,
    range: RangeInclusive<T>,
) -> Result<T, String> {
    let wanted = || format!("{kind} number from {} to {}", range.start(), range.end());
    text.parse().ok().filter(|value| range.contains(value)).ok_or_else(wanted)
}
