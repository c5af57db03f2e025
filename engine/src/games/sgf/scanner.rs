//! SGF's smallest parts: white space, names and values, with the slips that writers make in them.
//!
//! It works on bytes, because records come in many encodings, often not the one that they declare,
//! and every property that matters here is ASCII.

/// Which bytes begin a character of two bytes, whose second may look like `\` or `]`.
#[derive(Clone, Copy)]
pub enum Encoding {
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

#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub text: &'a [u8],
    pub at: usize,
    encoding: Encoding,
    /// How many values it has passed.
    pub values: usize,
    /// The place and kind of the first slip that it has read past.
    pub slip: Option<(usize, &'static str)>,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8], encoding: Encoding) -> Self {
        Self { text, at: 0, encoding, values: 0, slip: None }
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            self.at += match self.text[self.at..] {
                [] => return None,
                // `>` quotes a line in a mail.
                [b' ' | b'\t'..=b'\r' | b'>', ..] => 1,
                // A no-break space from a web page, or a line end still escaped for JSON.
                [0xc2, 0xa0, ..] | [b'\\', b'r' | b'n', ..] => 2,
                [byte, ..] => return Some(byte),
            };
        }
    }

    pub fn word(&mut self) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let word = &rest[..rest.iter().take_while(|byte| byte.is_ascii_alphanumeric()).count()];
        self.at += word.len();
        word
    }

    /// The value whose `[` is next. Only free text can hold a `]` that its writer did not escape.
    pub fn value(&mut self, is_text: bool) -> Result<&'a [u8], String> {
        let (start, mut end, mut escaped) = (self.at + 1, self.at + 1, false);
        let mut open = None;
        while let Some(&byte) = self.text.get(end) {
            if byte == b']' && !escaped {
                if is_text && (Self { at: end + 1, ..*self }).is_inside_text(open.is_some()) {
                    self.slip.get_or_insert((end, "a \"]\" with no \"\\\" is taken as text"));
                } else if open.is_some_and(|open| opens_a_property(&self.text[start..open])) {
                    return Err(
                        self.fault("a value runs into a move or set-up: a \"]\" is missing")
                    );
                } else {
                    self.at = end + 1;
                    self.values += 1;
                    return Ok(self.text[start..end].trim_ascii());
                }
            }
            match byte {
                b'[' if !escaped => open = Some(end),
                b']' => open = None,
                _ => {}
            }
            escaped = byte == b'\\' && !escaped;
            end += 1 + usize::from(self.encoding.leads(byte));
        }
        Err(self.fault("it is cut short: a \"[\" is never closed"))
    }

    /// Whether what follows a `]` is more of the same text. `is_paired` says that a `[` in the text
    /// waits for this `]`, as in `name [2k]: hello`.
    fn is_inside_text(mut self, is_paired: bool) -> bool {
        let mut ends_node = false;
        while let Some(mark @ (b';' | b'(' | b')')) = self.peek() {
            ends_node |= mark != b'(';
            self.at += 1;
        }
        let word = self.word();
        match self.text[self.at..].iter().find(|byte| matches!(byte, b'[' | b']')) {
            Some(b']') if is_remnant(word) && matches!(self.peek(), Some(b']' | b'.')) => false,
            Some(b']') => is_paired || !ends_node,
            Some(_) if is_paired => {
                let is_name = word.first().is_none_or(u8::is_ascii_uppercase);
                !is_name || self.peek() != Some(b'[')
            }
            _ => false,
        }
    }

    pub fn fault(&self, what: &str) -> String {
        let line = 1 + self.text[..self.at].iter().filter(|&&byte| byte == b'\n').count();
        format!("line {line}: {what}")
    }
}

/// Whether a `[` after `text` would open a move, or something else that the board depends on.
pub fn opens_a_property(text: &[u8]) -> bool {
    match text {
        [.., b'A', b'B' | b'W' | b'E'] | [.., b'S', b'Z'] | [.., b'K', b'M'] => true,
        [before @ .., b'B' | b'W'] => before.trim_ascii_end().ends_with(b";"),
        _ => false,
    }
}

/// Whether a word is such a property without its `[`, as in `Bqd` or `SZ9`.
pub fn is_remnant(word: &[u8]) -> bool {
    matches!(word, [b'B' | b'W'] | [b'B' | b'W', b'a'..=b't', b'a'..=b't'])
        || word.get(..2).is_some_and(opens_a_property)
}
