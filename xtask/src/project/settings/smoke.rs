//! The `smoke` table of `[package.metadata.clforge]` and of `clforge.toml`.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

/// Paths are relative to the folder of the file that holds the settings.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Smoke {
    /// Files, folders and patterns that the commands need. They keep their relative paths.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<String>,
    /// The names of the project's own programs, for which none of the machine's may stand in.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub programs: BTreeSet<String>,
    /// Further folders in which to look for the libraries that the programs need.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub library_dirs: Vec<String>,
    /// Variables for every command.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Run in this order, each as a new process, all in one folder.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tune: Option<Tune>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<super::AppSettings>,
}

impl Smoke {
    /// The settings of several packages as one table, for programs that are already built.
    pub fn joined<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        all.into_iter().cloned().fold(Self::default(), |mut joined, one| {
            joined.files.extend(one.files);
            joined.programs.extend(one.programs);
            joined.env.extend(one.env);
            joined.checks.extend(one.checks);
            Self { tune: joined.tune.or(one.tune), app: joined.app.or(one.app), ..joined }
        })
    }

    /// Those of the checks, and the tuner's.
    pub fn commands(&self) -> impl Iterator<Item = &Words> {
        self.checks.iter().map(|check| &check.run).chain(self.tune.iter().map(|tune| &tune.run))
    }

    pub fn takes_model(&self) -> bool {
        self.checks.iter().any(|check| check.run.mentions("model"))
            || self.env.values().any(|value| value.contains("{model}"))
    }

    /// Whether a command names `program`, even within a line for a shell.
    pub fn mentions(&self, program: &str) -> bool {
        let words = self.commands().flat_map(|it| it.arguments.iter().chain([&it.program]));
        words.flat_map(|word| word.split([' ', '/', ';'])).any(|word| word == program)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Check {
    pub name: String,
    pub run: Words,
    /// Whether it passes only if kernels ran, and so needs a device.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub opencl: bool,
    /// Whether it must print what the host's build prints.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub same_as_host: bool,
    /// In seconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<NonZeroU32>,
    /// Whether it passes once the program has started, even to refuse its arguments.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_starts: bool,
}

impl Check {
    /// For a program whose package lists no checks.
    pub fn start(program: &str) -> Self {
        Self {
            name: format!("start {program}"),
            run: Words { program: program.to_owned(), arguments: vec!["--help".to_owned()] },
            opencl: false,
            same_as_host: false,
            timeout: NonZeroU32::new(60),
            only_starts: true,
        }
    }

    /// For a library in the run's folder, which an app is to load.
    pub fn load(library: &str) -> Self {
        let name = format!("load {}", library.rsplit('/').next().unwrap_or(library));
        let run = Words { program: library.to_owned(), arguments: Vec::new() };
        Self { name, run, only_starts: false, ..Self::start(library) }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Tune {
    /// Tunes for `{model}` and writes `{output}`.
    pub run: Words,
    /// The name that the result gets unless the user chooses one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

/// A program and its arguments. No shell ever sees them.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "Written", into = "Vec<String>")]
pub struct Words {
    pub program: String,
    pub arguments: Vec<String>,
}

impl Words {
    /// Whether an argument has the placeholder `{name}`.
    pub fn mentions(&self, name: &str) -> bool {
        self.arguments.iter().any(|word| word.contains(&format!("{{{name}}}")))
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a command, as a string or as a list of strings")]
enum Written {
    Line(String),
    List(Vec<String>),
}

impl TryFrom<Written> for Words {
    type Error = String;

    fn try_from(written: Written) -> Result<Self, String> {
        let mut words = match written {
            Written::List(words) => words.into_iter(),
            Written::Line(line) => {
                let words = shlex::split(&line).ok_or(format!("`{line}` has an unclosed quote"))?;
                // A word that was quoted differs from the text that gave it.
                let is_bare = |word: &&String| line.split_whitespace().any(|text| text == *word);
                if let Some(word) = words.iter().filter(is_bare).find(|it| is_operator(it)) {
                    return Err(format!(
                        "no shell reads the `{word}` in `{line}`: write [\"sh\", \"-c\", {line:?}], \
                         or put the word in quotes"
                    ));
                }
                words.into_iter()
            }
        };
        let program = words.next().filter(|program| !program.is_empty());
        Ok(Self { program: program.ok_or("the command is empty")?, arguments: words.collect() })
    }
}

/// Whether a shell would take `word` to join two commands or to redirect one.
fn is_operator(word: &str) -> bool {
    ["&&", "||", "|", "&", "<"].contains(&word)
        || word.ends_with(';')
        || word.trim_start_matches(['1', '2', '&']).starts_with('>')
}

impl From<Words> for Vec<String> {
    fn from(words: Words) -> Self {
        std::iter::once(words.program).chain(words.arguments).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_a_line_or_a_list_and_survives_being_written() {
        let text = r#"checks = [
            { name = "line", run = "app --say 'a && b' ';'" },
            { name = "list", run = ["app", "--say", "a && b", ";"], timeout = 5 },
        ]"#;
        let settings: Smoke = toml::from_str(text).unwrap();
        assert_eq!(settings.checks[0].run, settings.checks[1].run);
        assert_eq!(toml::from_str(&toml::to_string(&settings).unwrap()), Ok(settings));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, message) in [
            ("check = []", "unknown field `check`"),
            (r#"checks = [{ name = "a", run = "" }]"#, "the command is empty"),
            (r#"checks = [{ name = "a", run = "a 'b" }]"#, "unclosed quote"),
            (r#"checks = [{ name = "a", run = "a && b" }]"#, "no shell reads the `&&`"),
            (r#"checks = [{ name = "a", run = "a 2>&1 | b" }]"#, "no shell reads the `2>&1`"),
            (r#"checks = [{ name = "a", run = 1 }]"#, "a list of strings"),
            (r#"checks = [{ name = "a" }]"#, "missing field `run`"),
            ("app.target-sdk = 23", "a level from 24"),
            (r#"app.native-libraries = ["/vendor/lib/libOpenCL.so"]"#, "is no name such as"),
        ] {
            let error = toml::from_str::<Smoke>(text).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
