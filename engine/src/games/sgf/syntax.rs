//! SGF's syntax: from bytes to the properties along a game's longest line.
//!
//! It works on bytes, because records come in many encodings, often not the one that they declare,
//! and every property that matters here is ASCII. It does not recurse, because some editors open a
//! new variation at every move.

/// Nodes and kept values in one game, all of its variations counted.
const MAX_ITEMS: usize = 1_000_000;

/// The properties that bear on a position. The others are skipped.
const KEPT: [&str; 14] =
    ["DT", "GN", "B", "W", "AB", "AW", "AE", "PL", "SZ", "KM", "RU", "HA", "GM", "AP"];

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
}

/// Which bytes begin a character of two bytes, whose second may look like `\` or `]`.
#[derive(Clone, Copy)]
enum Encoding {
    /// UTF-8, Latin-1 and EUC, and whatever a writer escaped byte by byte.
    AsciiSafe,
    /// GBK, GB 18030 and Big5.
    Chinese,
    ShiftJis,
}

impl Encoding {
    fn leads(self, byte: u8) -> bool {
        match self {
            Self::AsciiSafe => false,
            Self::Chinese => matches!(byte, 0x81..=0xfe),
            Self::ShiftJis => matches!(byte, 0x81..=0x9f | 0xe0..=0xfc),
        }
    }
}

/// The longest line of the game with this index; of equally long ones, the first.
///
/// The wrong encoding either ends a comment early, which breaks the syntax, or runs past its end
/// and swallows a property. So the reading that finds the most values is the right one.
pub fn longest_line(text: &[u8], game: usize) -> Result<Line<'_>, String> {
    let read = |encoding| Scanner { text, at: 0, encoding, values: 0 }.nth_game(game);
    let mut best = read(Encoding::AsciiSafe);
    let is_ambiguous = text.windows(2).any(|pair| matches!(pair, [0x81..=0xff, b'\\' | b']']));
    if is_ambiguous && (best.is_err() || str::from_utf8(text).is_err()) {
        for other in [Encoding::Chinese, Encoding::ShiftJis].into_iter().flat_map(read) {
            if !best.as_ref().is_ok_and(|(values, _)| *values >= other.0) {
                best = Ok(other);
            }
        }
    }
    best.map(|(_, line)| line)
}

#[derive(Clone, Copy)]
struct Node {
    parent: usize,
    depth: usize,
}

/// One game. Node 0 stands above its root.
struct Tree<'a> {
    nodes: Vec<Node>,
    properties: Vec<Property<'a>>,
    deepest: usize,
}

impl<'a> Tree<'a> {
    fn add_node(&mut self, parent: usize) -> usize {
        let (node, depth) = (self.nodes.len(), self.nodes[parent].depth + 1);
        self.nodes.push(Node { parent, depth });
        if depth > self.nodes[self.deepest].depth {
            self.deepest = node;
        }
        node
    }

    fn longest_line(mut self) -> Vec<Property<'a>> {
        let (mut on_line, mut node) = (vec![false; self.nodes.len()], self.deepest);
        while node != 0 {
            on_line[node] = true;
            node = self.nodes[node].parent;
        }
        self.properties.retain(|property| on_line[property.node]);
        self.properties
    }
}

struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
    encoding: Encoding,
    /// How many values it has passed, kept or not.
    values: usize,
}

impl<'a> Scanner<'a> {
    fn nth_game(mut self, wanted: usize) -> Result<(usize, Line<'a>), String> {
        let mut found = 0;
        while self.find_game() {
            let tree = self.game()?;
            if found == wanted {
                let line = Line { properties: tree.longest_line(), more_games: self.find_game() };
                return Ok((self.values, line));
            }
            found += 1;
        }
        Err(match found {
            0 => "it is not an SGF record: no game starts with \"(;\"".to_owned(),
            _ => format!("there is no game {}: it holds {found}", wanted.saturating_add(1)),
        })
    }

    /// Moves to the next game, past such things as mail headers. Some servers omit its first `;`.
    fn find_game(&mut self) -> bool {
        while let Some(offset) = self.text[self.at..].iter().position(|&byte| byte == b'(') {
            let opening = self.at + offset;
            self.at = opening + 1;
            self.peek();
            if let [b';', ..] | [b'A'..=b'Z', b'A'..=b'Z', b'[', ..] = self.text[self.at..] {
                self.at = opening;
                return true;
            }
        }
        false
    }

    fn game(&mut self) -> Result<Tree<'a>, String> {
        let nodes = vec![Node { parent: 0, depth: 0 }];
        let mut tree = Tree { nodes, properties: Vec::new(), deepest: 0 };
        let (mut branch_points, mut node, mut in_node) = (Vec::new(), 0, false);
        loop {
            if tree.nodes.len() + tree.properties.len() + branch_points.len() > MAX_ITEMS {
                return Err(format!("a game may have at most {MAX_ITEMS} nodes, moves and stones"));
            }
            match self.peek().ok_or("it is cut short: a \"(\" is never closed")? {
                b'(' => {
                    branch_points.push(node);
                    in_node = false;
                }
                b')' => {
                    (node, in_node) = (branch_points.pop().unwrap_or(0), false);
                    if branch_points.is_empty() {
                        self.at += 1;
                        return Ok(tree);
                    }
                }
                b';' => (node, in_node) = (tree.add_node(node), true),
                letter if letter.is_ascii_alphabetic() => {
                    if !in_node {
                        (node, in_node) = (tree.add_node(node), true);
                    }
                    self.property(node, &mut tree.properties)?;
                    continue;
                }
                other => return Err(self.fault(&format!("unexpected '{}'", other.escape_ascii()))),
            }
            self.at += 1;
        }
    }

    fn property(&mut self, node: usize, kept: &mut Vec<Property<'a>>) -> Result<(), String> {
        let rest = &self.text[self.at..];
        let word = &rest[..rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count()];
        self.at += word.len();
        // Before version 4, only a name's capitals counted: `AddBlack` is `AB`.
        let capitals = || word.iter().copied().filter(|byte| !byte.is_ascii_lowercase());
        let name = KEPT.into_iter().find(|name| match capitals().next() {
            Some(_) => capitals().eq(name.bytes()),
            None => word.eq_ignore_ascii_case(name.as_bytes()),
        });
        match self.peek() {
            Some(b'[') | None => {}
            Some(_) => return Err(self.fault("a property has no value in brackets")),
        }
        while self.peek() == Some(b'[') && kept.len() <= MAX_ITEMS {
            let value = self.value()?.trim_ascii();
            kept.extend(name.map(|name| Property { node, name, value }));
        }
        Ok(())
    }

    fn value(&mut self) -> Result<&'a [u8], String> {
        let (start, mut end, mut escaped) = (self.at + 1, self.at + 1, false);
        while let Some(&byte) = self.text.get(end) {
            if byte == b']' && !escaped {
                self.at = end + 1;
                self.values += 1;
                return Ok(&self.text[start..end]);
            }
            escaped = byte == b'\\' && !escaped;
            end += 1 + usize::from(self.encoding.leads(byte));
        }
        Err(self.fault("it is cut short: a \"[\" is never closed"))
    }

    /// The next byte that is not white space.
    fn peek(&mut self) -> Option<u8> {
        loop {
            self.at += match self.text[self.at..] {
                [] => return None,
                [b' ' | b'\t'..=b'\r', ..] => 1,
                // A no-break space from a web page, or a line end still escaped for JSON.
                [0xc2, 0xa0, ..] | [b'\\', b'r' | b'n', ..] => 2,
                [byte, ..] => return Some(byte),
            };
        }
    }

    fn fault(&self, what: &str) -> String {
        let line = 1 + self.text[..self.at].iter().filter(|&&byte| byte == b'\n').count();
        format!("line {line}: {what}")
    }
}
