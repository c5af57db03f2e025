//! Reading what compilers print: each kernel's figures and its assembly.

pub mod adreno;
pub mod amd;
mod flow;
pub mod mali;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use self::flow::Code;

/// What one kernel takes on one GPU.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    pub name: String,
    /// Of 32 bits, for each work-item.
    pub registers: u64,
    pub spills: u64,
    /// Private memory for each work-item: spills, and arrays that stay out of registers.
    pub scratch_bytes: u64,
    /// For each work-group, without what `__local` arguments add.
    pub local_mem_bytes: u64,
    pub max_work_group_size: u64,
    pub required_work_group_size: Option<[u64; 3]>,
    pub waves: u64,
    #[serde(flatten)]
    pub amd: Option<amd::Registers>,
    #[serde(flatten)]
    pub code: Code,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub figures: Figures,
    pub assembly: String,
}

/// The number that stands before the last `label` of `text`, as in `24 full`.
fn before(text: &str, label: &str) -> Result<u64> {
    let start = text.rsplit_once(label).map(|(start, _)| start);
    let digits = start.and_then(|it| it.rsplit(|letter: char| !letter.is_ascii_digit()).next());
    digits.and_then(|it| it.parse().ok()).with_context(|| format!("it states no `N{label}`"))
}

/// The number that follows the first `label` of `text`, as in `VGPRS: 12`.
pub fn after(text: &str, label: &str) -> Result<u64> {
    let word = text.split_once(label).and_then(|(_, rest)| rest.split_whitespace().next());
    word.and_then(|it| it.parse().ok()).with_context(|| format!("it states no `{}`", label.trim()))
}

/// The kernel whose intermediate form Mesa printed in `text`. One with no arguments has no wrapper.
fn entry_point(text: &str) -> Option<&str> {
    let (before, _) = text.split_once(" (entrypoint)")?;
    let name = before.rsplit_once("decl_function ")?.1.split_whitespace().next()?;
    Some(name.strip_prefix("__wrapped_").unwrap_or(name))
}

/// `text`, cut after each line that has `mark`. What follows the last is dropped.
fn ending_with<'a>(mut text: &'a str, mark: &'a str) -> impl Iterator<Item = &'a str> {
    std::iter::from_fn(move || {
        let at = memchr::memmem::find(text.as_bytes(), mark.as_bytes())? + mark.len();
        let end = text[at..].find('\n').map_or(text.len(), |length| at + length + 1);
        let (part, rest) = text.split_at(end);
        text = rest;
        Some(part)
    })
}
