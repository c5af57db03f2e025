//! What a record says about its board, rules and komi.

use std::borrow::Cow;

use super::RecordOptions;
use super::syntax::Property;
use crate::Error;
use crate::games::go::{Game, Point, Points, Rules, is_komi};
use crate::graph::Size;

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

pub struct Header<'a>(pub &'a [Property<'a>]);

impl Header<'_> {
    /// The empty board that the record is played on.
    pub fn game(&self, options: &RecordOptions, warnings: &mut Vec<String>) -> Result<Game, Error> {
        if let Some(kind) = self.text("GM").filter(|kind| kind != "1") {
            return Err(Error::Position(format!("GM[{kind}] is not a game of Go, which is GM[1]")));
        }
        let rules = options.rules.unwrap_or_else(|| self.rules(warnings));
        let komi = options.komi.unwrap_or_else(|| self.komi(rules, warnings));
        Game::new(self.size()?, rules, komi)
    }

    /// The first value of a property, unless it is empty, cut to a length that a message can quote.
    pub fn text(&self, name: &str) -> Option<Cow<'_, str>> {
        let value = self.values(name).next()?;
        (!value.is_empty()).then(|| String::from_utf8_lossy(&value[..value.len().min(256)]))
    }

    /// The star points of a handicap that Fox states without its stones, as KataGo fills them in.
    pub fn fox_handicap(&self, stones: usize, size: Size) -> Option<Points> {
        // Fox's older records claim to be GNU Go's, and have an empty name.
        let is_nameless = self.values("GN").any(<[u8]>::is_empty);
        let is_fox = |it: &[u8]| it.starts_with(b"foxwq") || (it == b"GNU Go:3.8" && is_nameless);
        if !self.values("AP").any(is_fox) || size != Size::square(19) || stones > 9 {
            return None;
        }
        let mut stars = [(3, 15), (15, 3), (3, 3), (15, 15), (3, 9), (15, 9), (9, 3), (9, 15)];
        if self.text("DT").is_some_and(|date| &*date < "2018") {
            stars[4..].reverse();
        }
        let centre = (stones > 4 && stones % 2 == 1).then_some((9, 9));
        let around = stars.into_iter().take(stones - usize::from(centre.is_some()));
        Some(around.chain(centre).map(|(x, y)| Point::at(x, y)).collect())
    }

    fn values(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        self.0.iter().filter(move |property| property.name == name).map(|property| property.value)
    }

    fn size(&self) -> Result<Size, Error> {
        let Some(text) = self.text("SZ") else { return Ok(Size::square(19)) };
        let (width, height) = text.split_once([':', 'x']).unwrap_or((&text, &text));
        match (width.trim().parse(), height.trim().parse()) {
            (Ok(width), Ok(height)) => Ok(Size { width, height }),
            _ => Err(Error::Position(format!("SZ[{text}] is not a board size"))),
        }
    }

    fn rules(&self, warnings: &mut Vec<String>) -> Rules {
        let Some(text) = self.text("RU") else { return Rules::default() };
        text.parse().unwrap_or_else(|_| {
            // As in `AGA (Area)` or `Japanese 1989`.
            let mut words = text.split(|letter: char| !letter.is_alphabetic());
            let rules: Rules = words.find_map(|word| word.parse().ok()).unwrap_or_default();
            warnings.push(format!("RU[{text}] names no known rules: using {rules}"));
            rules
        })
    }

    fn komi(&self, rules: Rules, warnings: &mut Vec<String>) -> f32 {
        let Some(text) = self.text("KM") else { return rules.usual_komi() };
        let written = text.replace(',', ".").parse().unwrap_or(f32::NAN);
        let from_fox = self.values("AP").any(|name| name.starts_with(b"foxwq"));
        let (komi, remark) = match FOX_KOMI.iter().find(|(hundredths, _)| *hundredths == written) {
            Some(&(_, komi)) if from_fox => return komi,
            Some(&(_, komi)) => (komi, "looks like Fox's hundredths"),
            None if from_fox && written.abs() >= 50.0 => {
                (rules.usual_komi(), "is unclear from Fox")
            }
            None if is_komi(written) => return written,
            None if written.abs() < 5.0 && is_komi(written * 2.0) => {
                (written * 2.0, "counts stones, each worth two points")
            }
            None => (rules.usual_komi(), "is not a komi in whole or half points"),
        };
        warnings.push(format!("KM[{text}] {remark}: using komi {komi}"));
        komi
    }
}
