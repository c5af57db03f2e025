//! A command's arguments.

use std::str::FromStr;

use crate::games::Colour;
use crate::games::go::Move;
use crate::graph::Size;
use crate::protocols::go::{colour, vertex};

pub struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(text.trim())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the next word only if `read` makes something of it.
    pub fn next_if<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let (word, rest) = self.0.split_once(' ').unwrap_or((self.0, ""));
        Some(word)
            .filter(|word| !word.is_empty())
            .and_then(read)
            .inspect(|_| self.0 = rest.trim_start())
    }

    /// `what` says what it should have been.
    pub fn read<T>(
        &mut self,
        what: &str,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<T, String> {
        self.next_if(read).ok_or_else(|| match self.0.split(' ').next().unwrap_or_default() {
            "" => format!("syntax error: {what} is missing"),
            word => format!(
                "syntax error: {:?} is not {what}",
                String::from_iter(word.chars().take(40))
            ),
        })
    }

    pub fn next(&mut self, what: &str) -> Result<&'a str, String> {
        self.read(what, Some)
    }

    pub fn parse<T: FromStr>(&mut self, what: &str) -> Result<T, String> {
        self.read(what, |word| word.parse().ok())
    }

    pub fn seconds(&mut self) -> Result<f32, String> {
        self.read("a number of seconds", |word| {
            word.parse().ok().filter(|it| (0.0..1e20).contains(it))
        })
    }

    pub fn colour(&mut self) -> Result<Colour, String> {
        self.read("a colour", colour)
    }

    pub fn vertex(&mut self, size: Size) -> Result<Move, String> {
        self.read("a vertex of this board", |word| vertex(word, size))
    }

    pub fn rest(&mut self) -> String {
        std::mem::take(&mut self.0).to_owned()
    }

    pub fn end(&mut self) -> Result<(), String> {
        if self.is_empty() { Ok(()) } else { self.read("wanted here", |_| None) }
    }
}
