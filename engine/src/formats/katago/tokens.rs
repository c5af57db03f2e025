//! The words, numbers and weight blocks of a KataGo file.
//!
//! The file is words separated by white space. A block of weights is either more such words, or
//! `@BIN@` and little-endian floats that start at any offset.

use std::io::{BufRead, ErrorKind, Read};
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::formats::packaging::Stream;
use crate::formats::weights::Tally;
use crate::formats::{Cause, limits};

/// The longest word, and the longest run of white space.
const LONGEST: usize = 4096;

pub struct Tokens<'a> {
    stream: Stream<'a>,
    word: Vec<u8>,
    /// The layer being read, for errors.
    layer: String,
    pub tally: Tally,
    /// Whether a block of weights was binary.
    pub binary: bool,
    carriage_returns: bool,
    /// Whether the file ended in the last word, which may then be part of another.
    ended: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(stream: Stream<'a>) -> Self {
        let (layer, tally) = ("header".to_owned(), Tally::default());
        let (binary, carriage_returns, ended) = (false, false, false);
        Self { stream, word: Vec::new(), layer, tally, binary, carriage_returns, ended }
    }

    pub fn layer(&self) -> &str {
        &self.layer
    }

    pub fn damaged(&self, problem: impl AsRef<str>) -> Cause {
        Cause::Damaged(format!("layer {}: {}", self.layer, problem.as_ref()))
    }

    /// Explains an error by a cause that shows up in many ways.
    pub fn diagnose(&self, cause: Cause) -> Cause {
        match cause {
            Cause::Damaged(_) | Cause::Unsupported(_) if self.ended => self.cut_short(),
            Cause::Damaged(problem) if self.binary && self.carriage_returns => {
                Cause::Damaged(format!(
                    "{problem}; it has CRLF line ends, so a transfer as text probably spoiled its \
                     binary weights"
                ))
            }
            cause => cause,
        }
    }

    fn cut_short(&self) -> Cause {
        Cause::cut_short(&format!("it ends in layer {}", self.layer))
    }

    /// Skips white space, and returns the byte after it.
    fn peek(&mut self) -> Result<Option<u8>, Cause> {
        for _ in 0..LONGEST {
            match self.stream.fill_buf()?.first() {
                Some(&byte) if byte.is_ascii_whitespace() => {
                    self.carriage_returns |= byte == b'\r';
                    self.stream.consume(1);
                }
                other => return Ok(other.copied()),
            }
        }
        Err(self.damaged("endless white space, as in a decompression bomb"))
    }

    fn advance(&mut self) -> Result<(), Cause> {
        self.peek()?.ok_or_else(|| self.cut_short())?;
        self.word.clear();
        while self.word.len() <= LONGEST {
            let bytes = self.stream.fill_buf()?;
            let end = bytes.iter().position(u8::is_ascii_whitespace);
            let length = end.unwrap_or(bytes.len());
            self.word.extend_from_slice(&bytes[..length]);
            self.stream.consume(length);
            self.ended = end.is_none() && length == 0;
            if end.is_some() || self.ended {
                return Ok(());
            }
        }
        Err(self.damaged("an endless word, as in an unfinished download or a decompression bomb"))
    }

    /// The last word, made safe to print.
    fn shown(&self) -> String {
        self.word[..self.word.len().min(96)].escape_ascii().to_string()
    }

    /// The error for a last word that is not `expected`.
    pub fn unexpected(&self, expected: &str) -> Cause {
        self.damaged(format!("expected {expected}, found `{}`", self.shown()))
    }

    pub fn word(&mut self) -> Result<String, Cause> {
        self.advance()?;
        Ok(self.shown())
    }

    /// Reads the name that opens a layer.
    pub fn name(&mut self) -> Result<(), Cause> {
        self.layer = self.word()?;
        Ok(())
    }

    /// Parses a whole word, in no locale.
    pub fn number<T: FromStr>(&mut self, what: &str) -> Result<T, Cause> {
        self.advance()?;
        let word = str::from_utf8(&self.word).unwrap_or_default();
        match word.parse() {
            Ok(number) => Ok(number),
            Err(_) if word.contains(',') && word.replacen(',', ".", 1).parse::<f32>().is_ok() => {
                Err(self.damaged(format!(
                    "`{}` has a decimal comma: export the network again in the C locale",
                    self.shown()
                )))
            }
            Err(_) => Err(self.unexpected(what)),
        }
    }

    pub fn integer(&mut self, what: &str, range: RangeInclusive<usize>) -> Result<usize, Cause> {
        let value: i128 = self.number(what)?;
        let (least, most) = (*range.start(), *range.end());
        match usize::try_from(value) {
            Ok(value) if range.contains(&value) => Ok(value),
            _ if least == most => Err(self.damaged(format!("{what} is {value}, not {least}"))),
            _ => Err(self.damaged(format!(
                "absurd dimension: {what} is {value}, and the limits are {least} to {most}"
            ))),
        }
    }

    /// A number of channels, which must be `expected` if the layers before decide it.
    pub fn channels(&mut self, expected: Option<usize>) -> Result<usize, Cause> {
        let channels = self.integer("a channel count", 1..=3 * limits::CHANNELS)?;
        match expected {
            Some(expected) if expected != channels => {
                Err(self.damaged(format!("wrong dimension: {channels} channels, not {expected}")))
            }
            None if channels > limits::CHANNELS => Err(self.damaged(format!(
                "absurd dimension: {channels} channels, and the limit is {}",
                limits::CHANNELS
            ))),
            _ => Ok(channels),
        }
    }

    pub fn flag(&mut self) -> Result<bool, Cause> {
        Ok(self.integer("a flag", 0..=1)? == 1)
    }

    pub fn positive(&mut self, what: &str) -> Result<f64, Cause> {
        let value: f64 = self.number(what)?;
        if value as f32 > 0.0 && (value as f32).is_finite() {
            return Ok(value);
        }
        Err(self.damaged(format!("{what} is {value}, not a finite positive number")))
    }

    /// Fields that the format keeps for later use.
    pub fn reserved(&mut self, count: usize) -> Result<(), Cause> {
        for _ in 0..count {
            if self.number::<i64>("an option")? != 0 {
                let option = format!("an option of a newer KataGo, in layer {}, is", self.layer);
                return Err(Cause::Unsupported(option));
            }
        }
        Ok(())
    }

    pub fn floats(&mut self, dimensions: &[usize]) -> Result<Vec<f32>, Cause> {
        let first = self.tally.count == 0;
        let mut floats = self.tally.reserve(&self.layer, dimensions)?;
        let count = dimensions.iter().product();
        if self.peek()? == Some(b'@') {
            self.binary = true;
            self.binary_floats(&mut floats, count)?;
            let wild = floats.iter().take(SAMPLE).any(|x| x.is_nan() || x.abs() > 1e12);
            if (first || wild) && look_byte_swapped(&floats) {
                return Err(self.damaged(
                    "the weights are byte-swapped (big-endian): use the network as published",
                ));
            }
        } else {
            for _ in 0..count {
                floats.push(self.number("a weight")?);
            }
        }
        self.tally.record(&self.layer, &floats)?;
        Ok(floats)
    }

    fn binary_floats(&mut self, floats: &mut Vec<f32>, count: usize) -> Result<(), Cause> {
        if self.bytes()? != *b"@BIN@" {
            return Err(self.damaged("expected `@BIN@`"));
        }
        while floats.len() < count {
            let (words, _) = self.stream.fill_buf()?.as_chunks();
            let taken = words.len().min(count - floats.len());
            floats.extend(words[..taken].iter().map(|&word| f32::from_le_bytes(word)));
            self.stream.consume(4 * taken);
            if taken == 0 {
                floats.push(f32::from_le_bytes(self.bytes()?));
            }
        }
        Ok(())
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], Cause> {
        let mut bytes = [0; N];
        match self.stream.read_exact(&mut bytes) {
            Ok(()) => Ok(bytes),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(self.cut_short()),
            Err(error) => Err(error.into()),
        }
    }

    /// Reads to the end, which is where gzip's checksum is verified.
    pub fn finish(&mut self) -> Result<(), Cause> {
        const PADDING: u64 = 1 << 20;
        let mut rest = Vec::new();
        self.stream.by_ref().take(PADDING).read_to_end(&mut rest)?;
        // DOS ended its text with 0x1a.
        let blank = |&byte: &u8| byte.is_ascii_whitespace() || byte == 0 || byte == 0x1a;
        if rest.len() as u64 == PADDING {
            Err(self.damaged("the file goes on and on after it, like a decompression bomb"))
        } else if !rest.iter().all(blank) {
            Err(self.damaged("more data follows the network's last layer"))
        } else {
            Ok(())
        }
    }
}

const SAMPLE: usize = 4096;

/// Swapping puts the low bits of the mantissa into the exponent, so only a fifth of the values
/// keep a size that a trained weight could have.
fn look_byte_swapped(floats: &[f32]) -> bool {
    let sample = &floats[..floats.len().min(SAMPLE)];
    let plausible = |order: fn(u32) -> u32| {
        let sizes = sample.iter().map(|x| f32::from_bits(order(x.to_bits())).abs());
        sizes.filter(|size| (1e-10..1e5).contains(size)).count()
    };
    plausible(u32::swap_bytes) > 2 * plausible(|bits| bits) + 8
}
