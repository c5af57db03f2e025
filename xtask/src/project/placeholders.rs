//! Words in braces: what they stand for, and where they may stand.

use anyhow::{Context, Result, bail};

use super::settings::{Smoke, Words};

/// Those that are known earlier come first.
const ALL: [&str; 6] = ["target", "triple", "folder", "cache", "model", "output"];
pub const BEFORE_A_RUN: &[&str] = ALL.split_at(2).0;
const IN_A_CHECK: &[&str] = ALL.split_at(5).0;

/// `text` with each `{name}` of `values` replaced. Other braces, and the values, stay as they are.
pub fn expand(text: &str, values: &[(&str, String)]) -> String {
    let mut pieces = text.split('{');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |expanded, piece| {
        let known = values.iter().find_map(|(name, value)| {
            Some(value.clone() + piece.strip_prefix(name)?.strip_prefix('}')?)
        });
        expanded + &known.unwrap_or_else(|| format!("{{{piece}"))
    })
}

impl Smoke {
    /// Refuses a placeholder that is mistyped, or that stands where it has no value.
    pub fn check_placeholders(&self) -> Result<()> {
        let within = |key: &str, text: &str, allowed: &[&str]| {
            check(text, allowed).with_context(|| format!("in `smoke.{key}`"))
        };
        let command = |key: &str, words: &Words, allowed: &[&str]| {
            within(key, &words.program, BEFORE_A_RUN)?;
            words.arguments.iter().try_for_each(|word| within(key, word, allowed))
        };
        self.files.iter().try_for_each(|text| within("files", text, BEFORE_A_RUN))?;
        self.library_dirs.iter().try_for_each(|text| within("library-dirs", text, BEFORE_A_RUN))?;
        self.env.values().try_for_each(|text| within("env", text, &ALL))?;
        self.checks.iter().try_for_each(|check| command("checks", &check.run, IN_A_CHECK))?;
        self.tune.iter().try_for_each(|tune| {
            command("tune.run", &tune.run, &ALL)?;
            tune.output.iter().try_for_each(|name| within("tune.output", name, &[]))
        })
    }
}

/// Refuses each placeholder but those that are `allowed`, and whatever comes close to one.
pub fn check(text: &str, allowed: &[&str]) -> Result<()> {
    for (at, _) in text.match_indices('{') {
        let rest = &text[at + 1..];
        let (inside, after) = rest.split_at(rest.find(['{', '}']).unwrap_or(rest.len()));
        let is_closed = after.starts_with('}');
        if is_closed && allowed.contains(&inside) {
            continue;
        }
        if is_closed && ALL.contains(&inside) {
            let allowed: Vec<_> = allowed.iter().map(|name| format!("{{{name}}}")).collect();
            let allowed = if allowed.is_empty() { "none".to_owned() } else { allowed.join(", ") };
            bail!(
                "{{{inside}}} has no value in `{text}`: remove it (placeholders there: {allowed})"
            );
        }
        // `${MODEL}` is a shell's.
        if let Some(meant) = resembled(inside).filter(|_| !text[..at].ends_with('$')) {
            bail!(
                "`{{{inside}{}` is no placeholder: write {{{meant}}}, or if the program needs \
                 that very text, move it into a script",
                if is_closed { "}" } else { "" }
            );
        }
    }
    Ok(())
}

/// The placeholder that `inside` misses by its case, by spaces, by one letter or by a second word.
fn resembled(inside: &str) -> Option<&'static str> {
    let name = inside.trim().to_lowercase();
    let is_name = name.chars().all(|it| it.is_alphanumeric() || "_-".contains(it));
    let is_near = |known: &&str| {
        strsim::osa_distance(&name, known) <= 1 || name.split(['_', '-']).any(|it| it == *known)
    };
    ALL.into_iter().filter(|_| is_name).find(is_near).or((name == "out").then_some("output"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_placeholders_are_replaced_and_only_once() {
        let values = [("model", "{cache}".to_owned()), ("cache", "/c".to_owned())];
        let expanded = expand("{{model}} ${HOME} {cache}/x {print} {", &values);
        assert_eq!(expanded, "{{cache}} ${HOME} /c/x {print} {");
    }

    #[test]
    fn a_near_miss_is_refused_and_other_braces_pass() {
        for text in ["{modle}", "{Model}", "{ model }", "{models}", "{model_path}", "-m={model"] {
            assert!(check(text, &ALL).unwrap_err().to_string().contains("write {model}"), "{text}");
        }
        for text in ["{}", "{print $1}", "${MODEL}", r#"{"model": 1}"#, "{a,b}", "{", "{{model}}"] {
            check(text, &ALL).unwrap();
        }
    }

    #[test]
    fn a_placeholder_is_refused_where_it_has_no_value() {
        for (text, message) in [
            ("files = ['{model}']", "`smoke.files`: {model} has no value"),
            ("library-dirs = ['{tripel}']", "write {triple}"),
            ("env = { A = '{cahce}' }", "write {cache}"),
            ("checks = [{ name = 'a', run = 'a {output}' }]", "{output} has no value"),
            ("checks = [{ name = 'a', run = '{model}' }]", "{model} has no value"),
            ("tune = { run = 'a {output}', output = '{target}.json' }", "there: none"),
        ] {
            let error = toml::from_str::<Smoke>(text).unwrap().check_placeholders().unwrap_err();
            assert!(format!("{error:#}").contains(message), "{error:#}");
        }
    }
}
