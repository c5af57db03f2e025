//! The komi of a record, from `KM` as servers and federations write it.

use super::header::Header;
use crate::Error;
use crate::games::go::{Rules, is_komi};

/// Fox writes komi in hundredths, of a point or (under Chinese counting) of a stone.
const FOX_KOMI: [(f32, f32); 8] = [
    (275.0, 5.5),
    (325.0, 6.5),
    (350.0, 7.0),
    (375.0, 7.5),
    (550.0, 5.5),
    (650.0, 6.5),
    (700.0, 7.0),
    (750.0, 7.5),
];

/// What White gets in a handicap game: the win, in place of a draw.
const HANDICAP_KOMI: f32 = 0.5;

impl Header<'_> {
    /// Whenever the komi is not the number that stands in the record, a warning says why.
    pub fn komi(&self, rules: Rules, warnings: &mut Vec<String>) -> Result<f32, Error> {
        let unclear = |cause| Error::Position(format!("{cause}: correct KM, or set the komi"));
        let Some(text) = self.text("KM") else {
            let (komi, kind) = self.customary_komi(rules);
            warnings.push(format!("the record states no komi: using {komi}, as in {kind}"));
            return Ok(komi);
        };
        let written = number(&text).ok_or_else(|| unclear(format!("KM[{text}] is no number")))?;
        if let Some(other) = self.texts("KM").find(|other| number(other) != Some(written)) {
            return Err(unclear(format!("KM[{text}] and KM[{other}] disagree")));
        }
        let (komi, remark) =
            self.points(written, rules).map_err(|cause| unclear(format!("KM[{text}] {cause}")))?;
        warnings.extend(remark.map(|remark| format!("KM[{text}] {remark}: using komi {komi}")));
        Ok(komi)
    }

    fn points(&self, written: f32, rules: Rules) -> Result<(f32, Option<&str>), &str> {
        let hundredths = FOX_KOMI.iter().find(|(fox, _)| *fox == written.abs());
        let (komi, remark) = match hundredths {
            Some((_, komi)) => (komi.copysign(written), "is in hundredths, as Fox writes it"),
            None if written == 0.0 => return self.zero(rules),
            None if self.is_from_fox() && written.abs() >= 25.0 => {
                if rules.counts_area() || !is_komi(written / 100.0) {
                    return Err("from Fox may be hundredths of a point or of a stone");
                }
                (written / 100.0, "is in hundredths, as Fox writes it")
            }
            None if [55.0, 65.0, 75.0].contains(&written) => {
                if !self.is_from_tygem() {
                    return Err("may be points, or tenths of a point as Tygem writes them");
                }
                (written / 10.0, "is in tenths, as Tygem writes it")
            }
            None if written == 8.0 && rules.is_ing() => {
                (7.5, "under Ing's rules leaves a tie to Black")
            }
            None if is_komi(written) => return Ok((written, None)),
            None if written.abs() < 5.0 && is_komi(written * 2.0) => {
                (written * 2.0, "counts stones, each worth two points")
            }
            None => return Err("is not a komi in whole or half points"),
        };
        Ok((komi, Some(remark)))
    }

    /// Fox writes `KM[0]` for an even game too. Under territory scoring, the result has half a point
    /// exactly when the komi has.
    fn zero(&self, rules: Rules) -> Result<(f32, Option<&str>), &str> {
        let margin = self.text("RE").filter(|_| !rules.counts_area());
        let half = margin.and_then(|text| Some(number(text.split_once('+')?.1)?.fract() == 0.5));
        match (self.is_from_fox(), half) {
            (true, Some(false)) => Ok((0.0, Some("from Fox fits the result's whole points"))),
            (true, None) if self.is_handicap_game() => {
                Ok((0.0, Some("from Fox is taken as written in a handicap game")))
            }
            (true, _) => {
                Ok((self.customary_komi(rules).0, Some("is Fox's word for the usual komi")))
            }
            (false, Some(true)) if self.is_handicap_game() => {
                Ok((HANDICAP_KOMI, Some("lacks the half point that the result has")))
            }
            (false, Some(true)) => Err("contradicts the half point in the result, RE"),
            (false, _) => Ok((0.0, None)),
        }
    }

    fn customary_komi(&self, rules: Rules) -> (f32, String) {
        if self.is_handicap_game() {
            (HANDICAP_KOMI, "a handicap game".to_owned())
        } else {
            (rules.usual_komi(), format!("an even game under {rules} rules"))
        }
    }
}

/// A number as people write it: `6,5`, `6½`, `6目半`, `7.5 points`. Stones come back as points.
fn number(text: &str) -> Option<f32> {
    const STONES: [&str; 3] = ["子", "stones", "zi"];
    const POINTS: [&str; 9] = ["目", "点", "點", "집", "贴", "貼", "points", "pts", "moku"];
    const SPELLINGS: [(&[&str], &str); 5] = [
        (&[",", "．"], "."),
        (&["−"], "-"),
        (&[" 1/2", "又1/2", "½", "半", "반"], ".5"),
        (&[" 1/4", "又1/4", "¼"], ".25"),
        (&[" 3/4", "又3/4", "¾"], ".75"),
    ];
    let mut text = text.to_lowercase();
    let unit = if STONES.iter().any(|unit| text.contains(unit)) { 2.0 } else { 1.0 };
    let spellings = [(&STONES[..], ""), (&POINTS[..], "")].into_iter().chain(SPELLINGS);
    for (spellings, plain) in spellings {
        text = spellings.iter().fold(text, |text, spelling| text.replace(spelling, plain));
    }
    text.trim().parse::<f32>().ok().filter(|number| number.is_finite()).map(|number| number * unit)
}
