//! The error lines that people paste, and the signs of the system that printed them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use clforge_opencl::{Code, Function, ffi};
use clforge_probe::report::System;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Table {
    system: Vec<Origin>,
    pub message: Vec<Message>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Origin {
    name: String,
    os: String,
    family: Option<String>,
    words: Vec<String>,
}

/// `messages.toml` explains the fields.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Message {
    words: Vec<String>,
    on: Option<String>,
    pub id: String,
    #[serde(default)]
    pub weight: Weight,
    pub summary: String,
    pub fix: String,
    #[serde(default)]
    pub fix_on: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Weight {
    #[default]
    Error,
    Loss,
    Info,
    Vague,
}

pub static TABLE: LazyLock<Table> =
    LazyLock::new(|| toml::from_str(include_str!("messages.toml")).expect("a test reads it"));

/// What `line` means in a paste of which all of `tags` are true.
pub fn meaning(line: &str, tags: &[&str]) -> Option<&'static Message> {
    let mark = |name: &str| {
        let bare = name.trim_start_matches("__imp_").trim_start_matches('_');
        if is_function(bare) { format!("{name}[function]") } else { name.to_owned() }
    };
    let words = line.split_inclusive(|c| !is_in_name(c)).map(|word| {
        let name = word.trim_end_matches(|c| !is_in_name(c));
        mark(name) + &word[name.len()..]
    });
    let code = code(line).and_then(Code::name).map(|name| format!(" [code {name}]"));
    let text = format!("^{}", String::from_iter(words.chain(code))).to_lowercase();
    let applies = |message: &&Message| message.on.as_deref().is_none_or(|on| tags.contains(&on));
    TABLE.message.iter().filter(applies).find(|message| has(&text, &message.words))
}

/// The system that `lines` came from, as far as they show it.
pub fn origin(lines: &[String]) -> System {
    let lines: Vec<_> = lines.iter().map(|line| format!("^{line}").to_lowercase()).collect();
    let found = TABLE.system.iter().find(|it| lines.iter().any(|line| has(line, &it.words)));
    found.map_or_else(System::default, |origin| System {
        os: origin.os.clone(),
        name: Some(origin.name.clone()),
        family: Vec::from_iter(origin.family.clone()),
        ..System::default()
    })
}

/// The OpenCL error that `line` names. A bare number counts only in a line about OpenCL.
pub fn code(line: &str) -> Option<Code> {
    let words = || line.split(|c| !is_in_name(c));
    let names = words().filter(|word| word.contains('_'));
    let mut named =
        names.filter_map(|it| Code::from_name(&format!("CL_{}", it.trim_start_matches("CL_"))));
    let lower = line.to_lowercase();
    let is_error = lower.contains("err") || lower.contains("fail");
    let is_opencls = words().any(is_function)
        || lower.contains(" : error -")
        || is_error && lower.contains("opencl");
    let numbers = line.split([' ', '(', ')', '=', ':', ',', '>', '[', ']']);
    let mut numbers =
        numbers.filter_map(|it| it.trim_end_matches(['.', '!']).parse().ok()).map(Code);
    let counts = |it: &Code| is_opencls || is_error && it.0 == ffi::CL_PLATFORM_NOT_FOUND_KHR;
    let is_failure = |code: &Code| code.0 < 0 && code.name().is_some();
    named.find(is_failure).or_else(|| numbers.find(|code| is_failure(code) && counts(code)))
}

fn is_function(name: &str) -> bool {
    name.starts_with("cl") && Function::find(name).is_some()
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

fn has(text: &str, patterns: &[String]) -> bool {
    patterns.iter().any(|pattern| {
        pattern.split('*').try_fold(text, |rest, part| Some(rest.split_once(part)?.1)).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::doctor::Page;

    #[test]
    fn each_message_has_a_page_and_words_that_can_match() {
        for message in &TABLE.message {
            assert!(Page::find(&message.id).is_ok(), "{} has no page", message.id);
            assert!(message.words.iter().all(|it| *it == it.to_lowercase()), "{}", message.id);
        }
    }
}
