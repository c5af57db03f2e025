//! The Git repository from which a workflow installs clforge.

use std::collections::BTreeMap;
use std::path::Path;
use std::str::FromStr;

use serde::Deserialize;

const SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];

/// `URL` or `URL#REVISION`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Source {
    pub url: String,
    /// Empty for the newest commit of the default branch.
    pub revision: String,
}

/// Cargo's `.crates.toml`: the programs of each `NAME VERSION (SOURCE)`.
#[derive(Deserialize)]
struct Installed {
    v1: BTreeMap<String, Vec<String>>,
}

impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (url, revision) = text.trim().split_once('#').unwrap_or((text.trim(), ""));
        let parts = url.split_once("://");
        let is_whole = |(scheme, rest): &(&str, &str)| SCHEMES.contains(scheme) && !rest.is_empty();
        if parts.filter(is_whole).is_none() || url.contains([' ', '?']) {
            return Err("write https://HOST/PATH or ssh://git@HOST/PATH, and to pin a commit or \
                a tag, add #REVISION"
                .to_owned());
        }
        if without_credentials(url) != url {
            return Err("the workflow is committed: leave the user and password out".to_owned());
        }
        Ok(Self { url: url.to_owned(), revision: revision.to_owned() })
    }
}

impl Source {
    /// The very commit from which `cargo install --git` built `program`, if other machines can
    /// reach it.
    pub fn of_installed(program: &Path) -> Option<Self> {
        let record = std::fs::read_to_string(program.parent()?.with_file_name(".crates.toml"));
        let Installed { v1 } = toml::from_str(&record.ok()?).ok()?;
        let name = program.file_name()?.to_str()?;
        let (id, _) = v1.iter().find(|(_, programs)| programs.iter().any(|it| it == name))?;
        let (url, revision) = id.split_once(" (git+")?.1.strip_suffix(')')?.split_once('#')?;
        let url = without_credentials(url.split('?').next()?);
        (!url.starts_with("file:")).then(|| Self { url, revision: revision.to_owned() })
    }
}

/// Over ssh, `git@` is part of the address.
fn without_credentials(url: &str) -> String {
    let secret = regex_lite::Regex::new(r"^(https?://)[^/]*@|^(\w+://)[^/:]*:[^/]*@");
    secret.expect("valid").replace(url, "$1$2").into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_git_address_that_others_can_reach_is_taken_from_the_record() {
        for (source, url) in [
            ("git+https://example.com/x?branch=b#12ab", Some("https://example.com/x")),
            ("git+https://me:token@example.com/x#12ab", Some("https://example.com/x")),
            ("git+ssh://git@example.com:22/x#12ab", Some("ssh://git@example.com:22/x")),
            ("git+file:///home/me/x#12ab", None),
            ("path+file:///home/me/x", None),
            ("registry+https://example.com/index", None),
        ] {
            let root = tempfile::tempdir().unwrap();
            let other = "'a 1.0.0 (git+https://example.com/a#1)' = ['a']";
            let record = format!("[v1]\n{other}\n'clforge 0.1.0 ({source})' = ['clforge']");
            clforge_testkit::write(root.path().join(".crates.toml"), record);
            let expected = url.map(|url| Source { url: url.into(), revision: "12ab".into() });
            assert_eq!(Source::of_installed(&root.path().join("bin/clforge")), expected);
        }
    }

    #[test]
    fn what_cargo_could_not_fetch_or_nobody_should_see_is_refused() {
        for text in ["", "../x", "git@example.com:x", "https://", "https://token@example.com/x"] {
            assert!(text.parse::<Source>().is_err(), "{text}");
        }
    }
}
