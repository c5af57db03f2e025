//! The players whom a human-SL network imitates, and the inputs that describe them.

use std::f64::consts::TAU;
use std::fmt;
use std::str::FromStr;

use crate::Error;
use crate::formats::GoSpec;
use crate::games::Colour;

/// `rank_5k`, `preaz_2d_1k` (Black's rank, then White's) or `proyear_1950`, as KataGo names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Profile {
    /// Ranks count from 1 for 9 dan to 29 for 20 kyu. Games are of 2020, or of 2016, before
    /// programs changed the openings.
    Amateurs {
        ranks: [u8; 2],
        is_modern: bool,
    },
    Professionals {
        year: u16,
    },
}

mod input {
    /// The player to move's, and then the other's.
    pub const IS_HUMAN: usize = 0;
    pub const RANKS: [usize; 2] = [6, 40];
    pub const IS_UNRATED: usize = 74;
    pub const UNKNOWN_CLOCK: usize = 75;
    pub const BYO_YOMI: usize = 79;
    /// Main time, a period's time, periods and stones.
    pub const CLOCK: usize = 82;
    pub const AREA: usize = 86;
    pub const DATE: usize = 87;
    pub const KGS: usize = 153;
    pub const GOGOD: usize = 156;
    pub const GO4GO: usize = 157;
}

impl Profile {
    pub(super) fn inputs(self, to_move: Colour, points: usize) -> [f32; GoSpec::PROFILE_FEATURES] {
        let mut inputs = [0.0; GoSpec::PROFILE_FEATURES];
        let (ranks, days, [main, period, periods], flags) = match self {
            Self::Amateurs { ranks, is_modern } => {
                inputs[input::IS_UNRATED] = 0.5;
                let days = if is_modern { days(2020, 3) } else { days(2016, 9) };
                (ranks, days, [1200.0, 30.0, 5.0], [input::BYO_YOMI, input::KGS])
            }
            Self::Professionals { year } => {
                let source = if year <= 2020 { input::GOGOD } else { input::GO4GO };
                ([1, 1], days(year.into(), 6), [0.0_f32; 3], [input::UNKNOWN_CLOCK, source])
            }
        };
        for flag in [input::IS_HUMAN, input::IS_HUMAN + 1].into_iter().chain(flags) {
            inputs[flag] = 1.0;
        }
        for (start, colour) in input::RANKS.into_iter().zip([to_move, !to_move]) {
            inputs[start..][..ranks[colour as usize].into()].fill(1.0);
        }
        inputs[input::CLOCK..][..4].copy_from_slice(&[
            0.4 * ((main + 60.0).ln() - 6.5),
            0.3 * ((period + 1.0).ln() - 3.0),
            0.5 * ((periods + 2.0).ln() - 1.5),
            0.25 * (2_f32.ln() - 1.5),
        ]);
        inputs[input::AREA] = 0.5 * (points as f32 / 361.0).ln();
        // Waves whose periods run from a week to 80,000 weeks.
        for (wave, pair) in inputs[input::DATE..][..64].chunks_mut(2).enumerate() {
            let angle = TAU * f64::from(days) / (7.0 * 80_000_f64.powf(wave as f64 / 31.0));
            pair.copy_from_slice(&[angle.cos() as f32, angle.sin() as f32]);
        }
        inputs
    }
}

/// From 1970 to the first day of a month from March on.
fn days(year: i32, month: i32) -> i32 {
    365 * year + year / 4 - year / 100 + year / 400 + (153 * (month - 3) + 2) / 5 - 719_468
}

impl FromStr for Profile {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let rank = |text: &str| match text.split_at_checked(text.len().checked_sub(1)?)? {
            (dan, "d") => dan.parse().ok().filter(|it| (1..=9).contains(it)).map(|it: u8| 10 - it),
            (kyu, "k") => kyu.parse().ok().filter(|it| (1..=20).contains(it)).map(|it: u8| 9 + it),
            _ => None,
        };
        let profile = name.split_once('_').and_then(|(kind, rest)| match kind {
            "proyear" => {
                let year = rest.parse().ok().filter(|year| (1800..=2023).contains(year))?;
                Some(Self::Professionals { year })
            }
            "rank" | "preaz" => {
                let (black, white) = rest.split_once('_').unwrap_or((rest, rest));
                Some(Self::Amateurs {
                    ranks: [rank(black)?, rank(white)?],
                    is_modern: kind == "rank",
                })
            }
            _ => None,
        });
        profile.ok_or_else(|| {
            Error::Position(format!(
                "there is no human profile {name:?}: name one like rank_5k or preaz_1d (20k to 9d), \
                 rank_2k_1d (Black, White) or proyear_1950 (1800 to 2023)"
            ))
        })
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Professionals { year } => write!(f, "proyear_{year}"),
            Self::Amateurs { ranks, is_modern } => {
                f.write_str(if is_modern { "rank" } else { "preaz" })?;
                ranks[..if ranks[0] == ranks[1] { 1 } else { 2 }].iter().try_for_each(|rank| {
                    match rank {
                        ..10 => write!(f, "_{}d", 10 - rank),
                        _ => write!(f, "_{}k", rank - 9),
                    }
                })
            }
        }
    }
}
