//! SGF's syntax: from bytes to the properties along a game's main line.
//!
//! Stray text is passed over, unless it may be what is left of a move. Nothing recurses, because
//! some editors open a new variation at every move.

use super::scanner::{Encoding, Scanner, is_remnant, opens_a_property};

/// Nodes and kept values in one game.
const MAX_ITEMS: usize = 1_000_000;

/// The properties that place stones or say how they count. None holds free text.
const STRICT: [&str; 10] = ["B", "W", "AB", "AW", "AE", "PL", "SZ", "KM", "HA", "GM"];
/// Text that says how to read those. The other properties are skipped.
const TEXT: [&str; 7] = ["RU", "AP", "DT", "GN", "RE", "PC", "SO"];

/// One value of a property.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Property<'a> {
    /// The same for the properties of one node.
    pub node: usize,
    pub name: &'static str,
    pub value: &'a [u8],
}

pub struct Line<'a> {
    pub properties: Vec<Property<'a>>,
    pub more_games: bool,
    /// The first slip that was read past.
    pub warning: Option<String>,
}

/// The main line of the game with this index: each node's first child.
///
/// The wrong encoding either ends a comment early, which leaves stray text, or runs past its end
/// and swallows a property. So the right reading finds the most values, and then no slip.
pub fn main_line(text: &[u8], game: usize) -> Result<Line<'_>, String> {
    let read = |encoding| {
        let mut scanner = Scanner::new(text, encoding);
        let line = scanner.nth_game(game)?;
        Ok(((scanner.values, line.warning.is_none()), line))
    };
    let mut best = read(Encoding::AsciiSafe);
    let is_ambiguous = text.windows(2).any(|pair| matches!(pair, [0x81..=0xff, b'\\' | b']']));
    if is_ambiguous && str::from_utf8(text).is_err() {
        for other in [Encoding::Chinese, Encoding::ShiftJis].into_iter().flat_map(read) {
            if !best.as_ref().is_ok_and(|(merit, _)| *merit >= other.0) {
                best = Ok(other);
            }
        }
    }
    best.map(|(_, line)| line)
}

impl<'a> Scanner<'a> {
    fn nth_game(&mut self, wanted: usize) -> Result<Line<'a>, String> {
        let mut found = 0;
        loop {
            let (lost_before, values) = (self.find_game(), self.values);
            if self.peek().is_none() {
                return Err(match found {
                    0 => "it is not an SGF record: no game starts with \"(;\"".to_owned(),
                    _ => format!("there is no game {}: it holds {found}", wanted.saturating_add(1)),
                });
            }
            let properties = self.game()?;
            let slip = self.slip.take();
            if self.values == values && slip.is_some() {
                // A wink in a mail, such as `(;-)`.
                continue;
            }
            if found == wanted {
                let has_root = properties.first().is_some_and(|first| first.name.len() > 1);
                if let Some(at) = lost_before.filter(|_| !has_root).or(self.find_game()) {
                    let cause = "a move lies outside the game: \"(\" and \")\" do not pair up";
                    self.at = at;
                    return Err(self.fault(cause));
                }
                let more_games = self.peek().is_some();
                let warning = slip.map(|(at, what)| {
                    self.at = at;
                    self.fault(what)
                });
                return Ok(Line { properties, more_games, warning });
            }
            found += 1;
        }
    }

    /// Moves to the next game or the end, past such things as mail headers, and gives the place of
    /// any move on the way. Some servers omit a game's first `;`.
    fn find_game(&mut self) -> Option<usize> {
        let (start, mut lost) = (self.at, None);
        while let Some(byte) = self.peek() {
            let here = self.at;
            self.at += 1;
            if byte == b'[' && opens_a_property(&self.text[start..here]) {
                lost.get_or_insert(here);
            } else if byte == b'(' {
                self.peek();
                if let [b';', ..] | [b'A'..=b'Z', b'A'..=b'Z', b'[', ..] = self.text[self.at..] {
                    self.at = here;
                    break;
                }
            }
        }
        lost
    }

    fn game(&mut self) -> Result<Vec<Property<'a>>, String> {
        let (mut kept, mut node) = (Vec::new(), 0);
        // For each `(` that is open, how many values came before it.
        let mut open = Vec::new();
        // Once the main line has ended, how many of its `(` are still open.
        let mut ended = None;
        loop {
            if node + kept.len() + open.len() > MAX_ITEMS {
                return Err(format!("a game may have at most {MAX_ITEMS} nodes, moves and stones"));
            }
            match self.peek().ok_or("it is cut short: a \"(\" is never closed")? {
                b'(' => open.push(self.values),
                b')' => {
                    if open.pop() != Some(self.values) {
                        ended = Some(open.len().min(ended.unwrap_or(usize::MAX)));
                    }
                    if open.is_empty() {
                        self.at += 1;
                        return Ok(kept);
                    }
                }
                b';' => node += 1,
                b'[' => return Err(self.fault("a value in brackets has no property's name")),
                b']' => return Err(self.fault("a \"]\" closes nothing: a move may be damaged")),
                letter if letter.is_ascii_alphabetic() => {
                    let before = kept.len();
                    self.property(node, &mut kept)?;
                    if let Some(depth) = ended
                        && kept.drain(before..).any(|property| property.name.len() == 1)
                        && open.len() <= depth
                    {
                        let cause = "a move follows a variation, so the main line is unclear";
                        return Err(self.fault(cause));
                    }
                    continue;
                }
                _ => self.pass_over(),
            }
            self.at += 1;
        }
    }

    fn property(&mut self, node: usize, kept: &mut Vec<Property<'a>>) -> Result<(), String> {
        let word = self.word();
        if self.peek() != Some(b'[') {
            if is_remnant(word) {
                let cause = match self.peek() {
                    Some(_) => "a property has no value in brackets",
                    None => "it is cut short",
                };
                return Err(self.fault(cause));
            }
            self.pass_over();
        }
        // Before version 4, only a name's capitals counted: `AddBlack` is `AB`.
        let capitals = || word.iter().copied().filter(|byte| !byte.is_ascii_lowercase());
        let name = STRICT.into_iter().chain(TEXT).find(|name| match capitals().next() {
            Some(_) => capitals().eq(name.bytes()),
            None => word.eq_ignore_ascii_case(name.as_bytes()),
        });
        while self.peek() == Some(b'[') && kept.len() <= MAX_ITEMS {
            let value = self.value(name.is_none_or(|name| TEXT.contains(&name)))?;
            kept.extend(name.map(|name| Property { node, name, value }));
        }
        Ok(())
    }

    fn pass_over(&mut self) {
        self.slip.get_or_insert((self.at, "text that is not SGF is passed over"));
    }
}
