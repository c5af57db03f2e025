//! The reports that a check prints: JSON objects among whatever else is on its standard output.

use serde::Deserialize;
use serde_json::{Deserializer, Map, Value};

use super::outcome::Driver;
use super::row::Status;
use crate::support::console::printable;
use crate::support::process::Captured;

const KEYS: [&str; 5] = ["checks", "driver", "device", "error", "schema"];
const QUOTES: [char; 2] = ['"', '\''];

/// The real driver on which kernels ran, and its device's name.
pub type Kernels = (Driver, Option<String>);

#[derive(Debug, Deserialize)]
pub struct SaidCheck {
    pub name: String,
    pub status: Status,
    pub detail: Option<String>,
}

#[derive(Deserialize)]
struct Report {
    checks: Option<Vec<SaidCheck>>,
    driver: Option<Driver>,
    device: Option<String>,
}

/// All of a command's reports as one.
#[derive(Debug, Default)]
pub struct Said {
    /// `None` if no report has the key.
    pub checks: Option<Vec<SaidCheck>>,
    /// The weakest that any report names.
    pub kernels: Option<Kernels>,
    pub error: Option<String>,
}

impl Said {
    /// The error says why the output cannot be believed.
    pub fn read(ran: &Captured) -> Result<Self, String> {
        ran.whole().map_err(|error| error.to_string())?;
        let (mut said, mut rest) = (Self::default(), &*ran.stdout);
        let mut from = 0;
        while let Some(at) = rest[from..].find('{').map(|at| from + at) {
            let mut objects = Deserializer::from_str(&rest[at..]).into_iter::<Map<_, _>>();
            match objects.next().expect("has a brace") {
                Ok(object) => {
                    let (text, after) = rest[at..].split_at(objects.byte_offset());
                    refuse_pieces(&rest[..at])?;
                    said.add(&object, text).map_err(malformed)?;
                    (rest, from) = (after, 0);
                }
                Err(error) => {
                    let before = rest[..at].trim_end_matches([' ', '\t', '\r', '\u{feff}']);
                    let starts_line = before.is_empty() || before.ends_with('\n');
                    if starts_line && (error.is_eof() || opens_report(&rest[at + 1..])) {
                        return Err(malformed(error));
                    }
                    from = at + 1;
                }
            }
        }
        refuse_pieces(rest)?;
        let coloured = ran.stdout.contains('\x1b').then(|| printable(&ran.stdout));
        let mut streams = [&ran.stdout, &ran.stderr].into_iter().chain(&coloured);
        if !said.has(Status::Fail) && streams.any(|stream| mentions_failure(stream)) {
            return Err("it prints a failed `status` outside a report on standard output".into());
        }
        Ok(said)
    }

    pub fn has(&self, status: Status) -> bool {
        self.checks.iter().flatten().any(|check| check.status == status)
    }

    /// An object with other keys may be a line of a log, where ours mean something else.
    fn add(&mut self, object: &Map<String, Value>, text: &str) -> serde_json::Result<()> {
        let is_pure = object.keys().all(|key| KEYS.contains(&&**key));
        let driver = object.get("driver");
        let is_report = object.contains_key("checks")
            || driver.is_some_and(|it| is_pure || Driver::deserialize(it).is_ok());
        // A log tells of errors that the program went on to overcome.
        if is_report || !["level", "severity"].iter().any(|key| object.contains_key(*key)) {
            let error = object.get("error").filter(|it| is_complaint(it));
            let text = |it: &Value| it.as_str().map_or_else(|| it.to_string(), str::to_owned);
            self.error = self.error.take().or(error.map(text));
        }
        if is_report {
            // From the text, where a key that is given twice still shows.
            let Report { checks, driver, device } = serde_json::from_str(text)?;
            checks.into_iter().for_each(|new| self.checks.get_or_insert_default().extend(new));
            let named = self.kernels.take().into_iter().chain(driver.map(|it| (it, device)));
            self.kernels = named.min_by_key(|(driver, _)| *driver);
        }
        Ok(())
    }
}

/// A number is a distance from the right answer, unless it is one of OpenCL's negative codes.
fn is_complaint(error: &Value) -> bool {
    match error {
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => items.iter().any(is_complaint),
        Value::Object(fields) => fields.values().any(is_complaint),
        _ => *error == true || error.as_i64().is_some_and(i64::is_negative),
    }
}

fn malformed(why: impl std::fmt::Display) -> String {
    format!("its report is malformed or cut: {why}")
}

/// Whether the text after a brace begins with one of a report's keys, or breaks off inside one.
fn opens_report(text: &str) -> bool {
    let Some(text) = text.trim_start().strip_prefix('"') else { return false };
    let (key, after) = text.split_at(text.find(['"', '\r', '\n']).unwrap_or(text.len()));
    KEYS.iter().any(|it| if after.starts_with('"') { *it == key } else { it.starts_with(key) })
}

/// Refuses text that is no JSON object and holds a part of a report.
fn refuse_pieces(text: &str) -> Result<(), String> {
    let is_driver = |value| ["cpu", "gpu", "none"].iter().any(|it| starts_with_word(value, it));
    if values(text, "checks").any(|value| value.is_empty() || value.starts_with(['[', '{']))
        || values(text, "driver").any(is_driver)
    {
        return Err(malformed("it is not one JSON object"));
    }
    Ok(())
}

fn mentions_failure(text: &str) -> bool {
    values(text, "status").any(|value| starts_with_word(value, "fail"))
}

fn starts_with_word(value: &str, word: &str) -> bool {
    let start = value.strip_prefix(QUOTES).and_then(|value| value.get(..word.len()));
    start.is_some_and(|start| start.eq_ignore_ascii_case(word))
}

/// What follows each `"key":` in `text`, as JSON or Python writes it.
fn values<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    text.match_indices(key).filter_map(move |(at, _)| {
        text[..at].strip_suffix(QUOTES)?;
        let after = text[at + key.len()..].strip_prefix(QUOTES)?;
        Some(after.trim_start().strip_prefix(':')?.trim_start())
    })
}
