//! The pages that `--explain` prints, embedded from the files beside this one.

use std::fmt::{self, Display};

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use crate::support::console::{BOLD, Usage};

/// Of a line of text, without its indent.
const WIDTH: usize = 94;

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Page {
    title: String,
    /// The findings that lead here.
    #[serde(default)]
    ids: Vec<String>,
    /// Its numbers in `docs/faults.md`.
    #[serde(default)]
    faults: Vec<u32>,
    symptom: String,
    cause: String,
    fix: String,
}

impl Page {
    fn all() -> Vec<Self> {
        #[derive(Deserialize)]
        struct File {
            page: Vec<Page>,
        }
        let text = concat!(
            include_str!("android.toml"),
            include_str!("desktop.toml"),
            include_str!("general.toml"),
            include_str!("kernels.toml"),
            include_str!("windows.toml")
        );
        toml::from_str::<File>(text).expect("a test reads it").page
    }

    /// By a finding's id or a fault's number.
    pub fn find(wanted: &str) -> Result<Self> {
        let (id, mut pages) = (wanted.trim().to_lowercase(), Self::all());
        let number = id.parse().ok();
        let is_it = |page: &Self| {
            page.ids.contains(&id) || number.is_some_and(|n| page.faults.contains(&n))
        };
        if let Some(index) = pages.iter().position(is_it) {
            return Ok(pages.swap_remove(index));
        }
        let mut ids: Vec<_> = pages.into_iter().flat_map(|page| page.ids).collect();
        ids.sort();
        bail!(Usage(format!(
            "no page is named `{wanted}`. Give a fault's number, or one of:\n{}",
            wrap(&ids.join(" ")).trim_end()
        )))
    }
}

impl Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{BOLD}{}{BOLD:#}", self.title)?;
        let faults = self.faults.iter().map(|number| format!("fault {number}"));
        write!(f, "{}", wrap(&Vec::from_iter(self.ids.iter().cloned().chain(faults)).join(", ")))?;
        let parts = [("Symptom", &self.symptom), ("Cause", &self.cause), ("Fix", &self.fix)];
        parts
            .iter()
            .try_for_each(|(name, text)| write!(f, "\n{BOLD}{name}{BOLD:#}\n{}", wrap(text)))
    }
}

/// `text` as indented lines.
fn wrap(text: &str) -> String {
    lines(text, WIDTH).iter().flat_map(|line| ["  ", line, "\n"]).collect()
}

/// `text`, broken between words.
pub(super) fn lines(text: &str, width: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < width) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.to_owned()),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use std::fs;

    use regex_lite::Regex;

    use super::*;

    #[test]
    fn each_fault_and_each_id_has_one_page() {
        let pages = Page::all();
        let mut faults: Vec<_> = pages.iter().flat_map(|page| page.faults.clone()).collect();
        faults.sort_unstable();
        assert_eq!(faults, Vec::from_iter(1..=49));
        for id in pages.iter().flat_map(|page| &page.ids) {
            assert_eq!(pages.iter().filter(|page| page.ids.contains(id)).count(), 1, "{id}");
        }
    }

    #[test]
    fn whatever_a_rule_reports_has_a_page() {
        // An id is the first argument of a finding, or the first of a tuple that makes one.
        let id = Regex::new(
            r#"(?:Finding::\w+|Unreachable::new|[ {] ?)\(\s*"([a-z0-9]+(?:-[a-z0-9]+)+)",\s"#,
        );
        let (id, mut count) = (id.unwrap(), 0);
        for folder in ["doctor/rules", "doctor", "audit/rules", "machine"] {
            let folder = clforge_testkit::workspace().join("xtask/src").join(folder);
            for file in
                glob::glob(&format!("{}/*.rs", glob::Pattern::escape(folder.to_str().unwrap())))
                    .unwrap()
            {
                let source = fs::read_to_string(file.unwrap()).unwrap();
                let code = source.split("#[cfg(test)]").next().unwrap();
                for found in id.captures_iter(code) {
                    assert!(Page::find(&found[1]).is_ok(), "{} has no page", &found[1]);
                    count += 1;
                }
            }
        }
        assert!(count > 50, "only {count} ids were recognised");
    }
}
