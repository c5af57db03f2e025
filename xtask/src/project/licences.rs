//! Which of a folder's files are its licence.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::repository;
use crate::support::files::read_text;
use crate::support::paths::last_part;

const STARTS: [&str; 6] = ["license", "licence", "unlicense", "copying", "copyright", "notice"];
/// What else the name of a licence is made of, beside numbers.
const WORDS: &str = "s v txt md markdown rst adoc htm html spdx mit apache bsd clause gpl lgpl agpl \
    gplv lgplv lesser lib zlib mpl isc cc unicode llvm boost runtime third party thirdparty";

/// Those of the nearest folder that has any, from `folder` up to the top of its repository. With no
/// repository, only the next folder up is tried, unless that is the user's home.
pub fn around(folder: &Path) -> Result<Vec<PathBuf>> {
    let parent = folder.parent().filter(|it| Some(*it) != std::env::home_dir().as_deref());
    let top = repository(folder).or(parent).unwrap_or(folder);
    let mut found =
        folder.ancestors().take_while(|it| it.starts_with(top)).map(|it| within(it, false));
    found.find(|files| !files.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))
}

/// `is_published` tells that the folder came from a registry or a repository, and is nobody's desk.
pub fn within(folder: &Path, is_published: bool) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_file() && is_licence(&path, is_published) {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}

/// Beside a licence may lie `license.key`, `license_token` or `LICENSE.bak`. So a name with an
/// unknown word counts only with a text's extension or none, and with a licence's disclaimer.
pub fn is_licence(file: &Path, is_published: bool) -> bool {
    let name = last_part(file).to_lowercase();
    let Some(rest) = STARTS.iter().find_map(|start| name.strip_prefix(start)) else { return false };
    let is_known = |text: &str| {
        let mut words = text.split(|it: char| it.is_ascii_digit() || "-_. ".contains(it));
        words.all(|word| word.is_empty() || WORDS.split(' ').any(|it| it == word))
    };
    let disclaims = || read_text(file).is_ok_and(|text| text.to_lowercase().contains("warrant"));
    let is_text =
        !rest.ends_with('~') && rest.rsplit_once('.').is_none_or(|(_, end)| is_known(end));
    is_published || is_known(rest) || is_text && disclaims()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_text_of_a_licence_is_taken_from_a_working_folder() {
        let folder = tempfile::tempdir().unwrap();
        let taken = |name, text| {
            super::is_licence(&clforge_testkit::write(folder.path().join(name), text), false)
        };
        let texts =
            "LICENSE license.md LICENSE-APACHE-2.0 COPYING.LESSER LICENSE.Apache NOTICES.txt";
        assert!(texts.split(' ').all(|name| taken(name, "")));
        let others = "license.key LICENSE_KEY.txt license.pem license_server.py LICENSE.bak NOTICE~ \
            license_token license_secret.txt LICENSE.PEM LICENSE.LIC";
        assert!(!others.split(' ').any(|name| taken(name, "s3cret")));
        assert!(
            taken("LICENSE-half.txt", "WITHOUT WARRANTY")
                && !taken("LICENSE.BAK", "WITHOUT WARRANTY")
        );
    }
}
