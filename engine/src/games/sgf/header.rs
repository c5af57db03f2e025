//! What a record says about its board, rules and komi.

use std::borrow::Cow;

use super::RecordOptions;
use super::steps::{self, Setup};
use super::syntax::Property;
use crate::Error;
use crate::games::go::{Game, Point, Points, Rules};
use crate::graph::Size;

pub struct Header<'a>(pub &'a [Property<'a>]);

impl Header<'_> {
    /// The empty board that the record is played on.
    pub fn game(&self, options: &RecordOptions, warnings: &mut Vec<String>) -> Result<Game, Error> {
        if let Some(kind) = self.text("GM").filter(|kind| kind != "1") {
            return Err(Error::Position(format!("GM[{kind}] is not a game of Go, which is GM[1]")));
        }
        let rules = options.rules.unwrap_or_else(|| self.rules(options.usual_rules, warnings));
        let size = self.size()?;
        Game::new(size, rules, options.komi.map_or_else(|| self.komi(rules, warnings), Ok)?)
    }

    /// The first of [`Self::texts`].
    pub fn text(&self, name: &str) -> Option<Cow<'_, str>> {
        self.texts(name).next()
    }

    /// The values of a property that are not empty, cut to a length that a message can quote.
    pub fn texts(&self, name: &str) -> impl Iterator<Item = Cow<'_, str>> {
        let values = self.values(name).filter(|value| !value.is_empty());
        values.map(|value| String::from_utf8_lossy(&value[..value.len().min(256)]))
    }

    pub fn is_from_fox(&self) -> bool {
        // Fox's older records claim to be GNU Go's, and have an empty name.
        let is_nameless = self.values("GN").any(<[u8]>::is_empty);
        self.values("AP").any(|it| it.starts_with(b"foxwq") || (it == b"GNU Go:3.8" && is_nameless))
    }

    pub fn is_from_tygem(&self) -> bool {
        let mut sources = ["AP", "PC", "SO"].into_iter().flat_map(|name| self.texts(name));
        sources.any(|source| source.to_lowercase().contains("tygem") || source.contains("타이젬"))
    }

    /// Whether `HA` says so, or Black alone starts with stones. `HA[1]` is a game with no komi.
    pub fn is_handicap_game(&self) -> bool {
        let start = self.0.split(|it| matches!(it.name, "B" | "W")).next().unwrap_or_default();
        let start = self.size().and_then(|size| steps::read(start, size));
        self.text("HA").is_some_and(|stones| matches!(stones.parse(), Ok(1_u32..)))
            || start.is_ok_and(|steps| steps[0].setup.as_deref().is_some_and(Setup::is_handicap))
    }

    /// The star points of a handicap that Fox states without its stones, as KataGo fills them in.
    pub fn fox_handicap(&self, stones: usize, size: Size) -> Option<Points> {
        if !self.is_from_fox() || size != Size::square(19) || stones > 9 {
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

    fn rules(&self, usual: Rules, warnings: &mut Vec<String>) -> Rules {
        let Some(text) = self.text("RU") else {
            warnings.push(format!("the record states no rules: using {usual}"));
            return usual;
        };
        text.parse().unwrap_or_else(|_| {
            // As in `AGA (Area)` or `Japanese 1989`.
            let mut words = text.split(|letter: char| !letter.is_alphabetic());
            let rules: Rules = words.find_map(|word| word.parse().ok()).unwrap_or(usual);
            warnings.push(format!("RU[{text}] names no known rules: using {rules}"));
            rules
        })
    }
}
