//! KataGo's configuration files: lines of `name = value`.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::str::FromStr;

use crate::Error;

const MOST_BYTES: u64 = 1 << 20;
const DEEPEST_INCLUDE: usize = 8;

/// Settings by name. Each reader takes its own, and what is left is not supported.
#[derive(Clone, Debug, Default)]
pub struct Config(Vec<(String, String)>);

impl Config {
    /// Adds the settings in a file. Later ones replace earlier ones.
    pub fn read(&mut self, path: &Path) -> Result<(), Error> {
        self.include(path, 0)
    }

    /// The same, from a file's text.
    pub fn parse(&mut self, text: &str) -> Result<(), Error> {
        self.lines(text, None).map_err(Error::Setting)
    }

    /// As `-override-config` has them: `name=value,name=value`. An empty value restores the default.
    pub fn override_with(&mut self, text: &str) -> Result<(), Error> {
        for pair in text.split(',').filter(|pair| !pair.trim().is_empty()) {
            let refuse = || Error::Setting(format!("the override {pair:?} is not name=value"));
            let (name, value) = pair.split_once('=').ok_or_else(refuse)?;
            self.set(name, value);
        }
        Ok(())
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.0.retain(|(known, _)| known != name.trim());
        if !value.trim().is_empty() {
            self.0.push((name.trim().to_owned(), value.trim().to_owned()));
        }
    }

    pub fn take<T: FromStr>(&mut self, name: &str, kind: &str) -> Result<Option<T>, Error> {
        let Some(at) = self.0.iter().position(|(known, _)| known == name) else { return Ok(None) };
        let (_, text) = self.0.remove(at);
        text.parse()
            .map(Some)
            .map_err(|_| Error::Setting(format!("{name} is {text:?}: it must be {kind}")))
    }

    pub fn into_rest(self) -> Vec<(String, String)> {
        self.0
    }

    fn include(&mut self, path: &Path, depth: usize) -> Result<(), Error> {
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
        match read {
            Err(error) => Err(format!("cannot read it: {error}")),
            Ok(length) if length as u64 > MOST_BYTES => {
                Err("a configuration has at most 1 MiB".into())
            }
            Ok(_) => self.lines(&encoding_rs::UTF_8.decode(&bytes).0, Some((path, depth))),
        }
        .map_err(|why| Error::Setting(format!("{}: {why}", path.display())))
    }

    fn lines(&mut self, text: &str, file: Option<(&Path, usize)>) -> Result<(), String> {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        for (line, number) in text.split(['\n', '\r']).map(str::trim).zip(1..) {
            let bare = line.split('#').next().unwrap_or_default().trim();
            if let Some(name) = bare.strip_prefix("@include") {
                let Some((path, depth @ ..DEEPEST_INCLUDE)) = file else {
                    return Err(format!(
                        "line {number}: only files include others, {DEEPEST_INCLUDE} deep at most"
                    ));
                };
                let name = name.trim_matches([' ', '\t', '=', '"', '\'']);
                self.include(&path.with_file_name("").join(name), depth + 1)
                    .map_err(|it| it.to_string())?;
            } else if let Some((name, value)) = bare.split_once('=') {
                // Between quotes, `#` starts no comment.
                let quoted = line[name.len() + 1..]
                    .trim()
                    .strip_prefix('"')
                    .and_then(|it| it.split_once('"'));
                self.set(name, quoted.map_or(value, |(value, _)| value));
            } else if !bare.is_empty() {
                let start: String = bare.chars().take(60).collect();
                return Err(format!("line {number} is not name = value: {start:?}"));
            }
        }
        Ok(())
    }
}
