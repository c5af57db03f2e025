//! The rules of Go, as far as KataGo's networks tell them apart.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// A set of Go rules. The default is Tromp-Taylor.
///
/// It parses from a name (`japanese`, `korean`, `chinese`, `chinese-ogs`, `aga`, `aga-button`,
/// `new-zealand`, `tromp-taylor`, `ing`, `stone-scoring`, `ancient-territory`), whatever its case
/// and punctuation, or from either of KataGo's rule strings.
///
/// ```
/// use clforge_engine::Rules;
///
/// let japanese: Rules = "Japanese".parse()?;
/// assert_eq!(japanese, "koSIMPLEscoreTERRITORYtaxSEKIsui0".parse()?);
/// assert_eq!(japanese, r#"{"ko":"SIMPLE","scoring":"TERRITORY","suicide":false}"#.parse()?);
/// assert_eq!(japanese.usual_komi(), 6.5);
/// # Ok::<(), clforge_engine::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rules {
    pub(super) ko: Ko,
    pub(super) scoring: Scoring,
    pub(super) tax: Tax,
    /// Whether a chain of several stones may kill itself. A single stone never may.
    pub(super) suicide: bool,
    /// Whether the first pass earns half a point.
    pub(super) button: bool,
    pub(super) compensation: Compensation,
    /// Whether players may pass without first capturing dead stones.
    pub(super) friendly_pass: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ko {
    Simple,
    Positional,
    Situational,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scoring {
    Area,
    Territory,
}

/// Which groups' eyes do not count as points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tax {
    None,
    Seki,
    All,
}

/// The points that White gets for Black's handicap stones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Compensation {
    None,
    EachStone,
    AllButOne,
}

/// No network was trained on Spight's rule, and KataGo plays situational superko in its place.
const KO: [(&str, Ko); 4] = [
    ("SIMPLE", Ko::Simple),
    ("POSITIONAL", Ko::Positional),
    ("SITUATIONAL", Ko::Situational),
    ("SPIGHT", Ko::Situational),
];
const SCORING: [(&str, Scoring); 2] = [("AREA", Scoring::Area), ("TERRITORY", Scoring::Territory)];
const TAX: [(&str, Tax); 3] = [("NONE", Tax::None), ("SEKI", Tax::Seki), ("ALL", Tax::All)];
/// `N-1` comes before its prefix `N`.
const COMPENSATION: [(&str, Compensation); 3] =
    [("0", Compensation::None), ("N-1", Compensation::AllButOne), ("N", Compensation::EachStone)];
const FLAG: [(&str, bool); 4] = [("0", false), ("1", true), ("FALSE", false), ("TRUE", true)];

const TROMP_TAYLOR: Rules = Rules {
    ko: Ko::Positional,
    scoring: Scoring::Area,
    tax: Tax::None,
    suicide: true,
    button: false,
    compensation: Compensation::None,
    friendly_pass: false,
};
const ING: Rules = Rules { friendly_pass: true, ..TROMP_TAYLOR };
const NEW_ZEALAND: Rules = Rules { ko: Ko::Situational, ..ING };
const AGA: Rules = Rules { suicide: false, compensation: Compensation::AllButOne, ..NEW_ZEALAND };
const CHINESE: Rules = Rules { ko: Ko::Simple, compensation: Compensation::EachStone, ..AGA };
const JAPANESE: Rules = Rules {
    ko: Ko::Simple,
    scoring: Scoring::Territory,
    tax: Tax::Seki,
    suicide: false,
    ..TROMP_TAYLOR
};

/// Each set's own name comes first.
const NAMED: [(&[&str], Rules); 10] = [
    (&["tromp-taylor"], TROMP_TAYLOR),
    (&["japanese", "korean", "japan", "korea", "jp", "jpn", "kr", "日本"], JAPANESE),
    (&["chinese", "china", "cn", "chinese-pair-go", "中国"], CHINESE),
    (&["chinese-ogs", "chinese-kgs"], Rules { ko: Ko::Positional, ..CHINESE }),
    (&["aga", "bga", "french"], AGA),
    (&["aga-button"], Rules { button: true, ..AGA }),
    (&["new-zealand", "nz"], NEW_ZEALAND),
    (&["ing", "goe", "应氏", "應氏"], ING),
    (
        &["stone-scoring", "ancient-area"],
        Rules { tax: Tax::All, compensation: Compensation::None, ..CHINESE },
    ),
    (&["ancient-territory"], Rules { tax: Tax::All, ..JAPANESE }),
];

impl Rules {
    /// The komi of an even game, which one that states none is given.
    pub fn usual_komi(&self) -> f32 {
        match self.scoring {
            Scoring::Territory => 6.5,
            Scoring::Area if self.button || *self == NEW_ZEALAND => 7.0,
            Scoring::Area => 7.5,
        }
    }

    pub(crate) fn counts_area(&self) -> bool {
        self.scoring == Scoring::Area
    }

    pub(crate) fn is_ing(&self) -> bool {
        *self == ING
    }

    fn named(name: &str) -> Option<Self> {
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let name = letters(name);
        let name = ["rules", "rule", "规则"].iter().fold(&*name, |n, end| n.trim_end_matches(end));
        let is_it = |names: &[&str]| names.iter().any(|known| letters(known) == name);
        NAMED.iter().find(|(names, _)| is_it(names)).map(|&(_, rules)| rules)
    }

    /// KataGo's compact and JSON forms are both keys followed by values, once the punctuation is
    /// gone. What they leave out is as in Tromp-Taylor, but territory scoring implies a seki tax
    /// and has no button.
    fn spelt_out(text: &str) -> Option<Self> {
        let text = text.to_uppercase().replace(|c: char| c != '-' && !c.is_alphanumeric(), "");
        let (mut rules, mut tax, mut rest) = (TROMP_TAYLOR, None, text.as_str());
        loop {
            let rest = &mut rest;
            if key(rest, &["KO"]) {
                rules.ko = value(rest, &KO)?;
            } else if key(rest, &["SCORE", "SCORING"]) {
                rules.scoring = value(rest, &SCORING)?;
            } else if key(rest, &["TAX"]) {
                tax = Some(value(rest, &TAX)?);
            } else if key(rest, &["SUICIDE", "SUI"]) {
                rules.suicide = value(rest, &FLAG)?;
            } else if key(rest, &["HASBUTTON", "BUTTON"]) {
                rules.button = value(rest, &FLAG)?;
            } else if key(rest, &["WHITEHANDICAPBONUS", "WHB"]) {
                rules.compensation = value(rest, &COMPENSATION)?;
            } else if key(rest, &["FRIENDLYPASSOK", "FPOK"]) {
                rules.friendly_pass = value(rest, &FLAG)?;
            } else {
                return None;
            }
            if rest.is_empty() {
                let is_area = rules.scoring == Scoring::Area;
                let tax = tax.unwrap_or(if is_area { Tax::None } else { Tax::Seki });
                return Some(Self { tax, button: rules.button && is_area, ..rules });
            }
        }
    }
}

fn key(text: &mut &str, spellings: &[&str]) -> bool {
    let rest = spellings.iter().find_map(|spelling| text.strip_prefix(spelling));
    rest.inspect(|rest| *text = rest).is_some()
}

fn value<T: Copy>(text: &mut &str, table: &[(&str, T)]) -> Option<T> {
    table.iter().find(|(spelling, _)| key(text, &[spelling])).map(|&(_, value)| value)
}

fn spelling<T: PartialEq>(value: T, table: &[(&'static str, T)]) -> &'static str {
    table.iter().find(|(_, known)| *known == value).map_or("", |(spelling, _)| spelling)
}

impl Default for Rules {
    fn default() -> Self {
        TROMP_TAYLOR
    }
}

impl FromStr for Rules {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::named(text).or_else(|| Self::spelt_out(text)).ok_or_else(|| {
            let names = NAMED.map(|(names, _)| names[0]).join(", ");
            Error::Position(format!(
                "unknown rules {text:?}: name one of {names}, or spell them out as KataGo does, \
                 like koSIMPLEscoreAREAtaxNONEsui0"
            ))
        })
    }
}

/// The name of the set if it has one, or else KataGo's compact form. Both parse again.
impl fmt::Display for Rules {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((names, _)) = NAMED.iter().find(|(_, rules)| rules == self) {
            return f.write_str(names[0]);
        }
        f.write_str(&self.compact())
    }
}

impl Rules {
    fn compact(&self) -> String {
        format!(
            "ko{}score{}tax{}sui{}button{}whb{}fpok{}",
            spelling(self.ko, &KO),
            spelling(self.scoring, &SCORING),
            spelling(self.tax, &TAX),
            spelling(self.suicide, &FLAG),
            spelling(self.button, &FLAG),
            spelling(self.compensation, &COMPENSATION),
            spelling(self.friendly_pass, &FLAG),
        )
    }

    /// With one of KataGo's rules changed, such as `ko` to `SIMPLE`.
    pub(crate) fn with(&self, rule: &str, value: &str) -> Option<Self> {
        Self::spelt_out(&format!("{}{rule}{value}", self.compact())).filter(|_| !rule.is_empty())
    }

    /// As KataGo's `kata-get-rules` gives them.
    pub(crate) fn to_json(self) -> serde_json::Value {
        serde_json::json!({
            "friendlyPassOk": self.friendly_pass,
            "hasButton": self.button,
            "ko": spelling(self.ko, &KO),
            "scoring": spelling(self.scoring, &SCORING),
            "suicide": self.suicide,
            "tax": spelling(self.tax, &TAX),
            "whiteHandicapBonus": spelling(self.compensation, &COMPENSATION),
        })
    }

    /// Whether dead stones are agreed on, and need not be captured.
    pub(crate) fn is_friendly(&self) -> bool {
        self.friendly_pass || !self.counts_area()
    }

    /// A named set half of the time, and else any combination that KataGo plays.
    pub(crate) fn random(random: &mut fastrand::Rng) -> Self {
        fn pick<K, T: Copy>(random: &mut fastrand::Rng, table: &[(K, T)]) -> T {
            table[random.u32(..table.len() as u32) as usize].1
        }
        if random.bool() {
            return pick(random, &NAMED);
        }
        let scoring = pick(random, &SCORING);
        Self {
            ko: pick(random, &KO),
            scoring,
            tax: pick(random, &TAX),
            suicide: random.bool(),
            button: scoring == Scoring::Area && random.bool(),
            compensation: pick(random, &COMPENSATION),
            friendly_pass: random.bool(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_set_parses_from_how_it_prints() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let rules = Rules::random(&mut random);
            assert_eq!(rules.to_string().parse::<Rules>().unwrap(), rules);
        }
    }

    #[test]
    fn names_survive_odd_spelling() {
        for (text, rules) in [
            (" JAPANESE ", JAPANESE),
            ("Japanese rules", JAPANESE),
            ("New Zealand", NEW_ZEALAND),
            ("tromp_taylor", TROMP_TAYLOR),
            ("Chinese, Pair Go", CHINESE),
            ("中国规则", CHINESE),
            ("GOE", ING),
        ] {
            assert_eq!(text.parse::<Rules>().unwrap(), rules, "{text}");
        }
        for text in ["", "rules", "koSIMPL", "koSIMPLEx", "{}", "martian"] {
            assert!(text.parse::<Rules>().is_err(), "{text}");
        }
    }
}
