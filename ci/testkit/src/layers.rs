//! Holds a crate to the layers that `docs/architecture.md` states.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use walkdir::WalkDir;

/// Each import among the top-level modules of the crate in `folder` that points up, as
/// `lower -> higher`, with a file that has it. Modules named `tests` may import anything.
///
/// The layers are the first column of the table under the heading that names `folder/`, from the
/// lowest to the highest. That table must name every module, and nothing else.
pub fn upward_imports(folder: &str) -> BTreeMap<String, String> {
    let manual = fs::read_to_string(crate::workspace().join("docs/architecture.md")).unwrap();
    upward(&stated(&manual, folder), &crate::workspace().join(folder).join("src"))
}

fn stated(manual: &str, folder: &str) -> Vec<String> {
    let is_heading = |line: &&str| line.starts_with('#') && line.contains(&format!("`{folder}/`"));
    let section = manual.lines().skip_while(|line| !is_heading(line));
    let table = section.skip_while(|it| !it.starts_with('|')).take_while(|it| it.starts_with('|'));
    let cells = table.filter_map(|row| row.split('|').nth(1));
    let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    names.map(|name| name.trim_end_matches('/').to_owned()).collect()
}

fn upward(layers: &[String], source: &Path) -> BTreeMap<String, String> {
    let root = tokens(&source.join("lib.rs"));
    let (mut modules, mut found) = (BTreeSet::new(), BTreeMap::new());
    for file in WalkDir::new(source).sort_by_file_name() {
        let file = file.unwrap().into_path();
        let path = file.strip_prefix(source).unwrap().with_extension("");
        let parts = path.iter().map(|part| part.to_str().unwrap());
        let parts: Vec<_> = parts.filter(|part| *part != "mod").collect();
        if file.extension().is_none_or(|it| it != "rs")
            || ["lib", "main", "bin"].contains(&parts[0])
            || parts.contains(&"tests")
        {
            continue;
        }
        modules.insert(parts[0].to_owned());
        let rank = |module: &str| layers.iter().position(|layer| layer == module);
        for name in from_root(&tokens(&file), parts.len()) {
            // What the root itself defines counts as part of the highest layer.
            let module = rank(&name).or_else(|| rank(&exporter(&root, &name)?));
            let module = module.unwrap_or(layers.len().saturating_sub(1));
            if rank(parts[0]).is_some_and(|own| own < module) {
                let edge = format!("{} -> {}", parts[0], layers[module]);
                found.entry(edge).or_insert_with(|| file.display().to_string());
            }
        }
    }
    let stated = BTreeSet::from_iter(layers.iter().cloned());
    assert_eq!(stated, modules, "docs/architecture.md and {} differ", source.display());
    found
}

fn tokens(file: &Path) -> Vec<TokenTree> {
    fs::read_to_string(file).unwrap().parse::<TokenStream>().unwrap().into_iter().collect()
}

fn is(token: Option<&TokenTree>, text: &str) -> bool {
    token.is_some_and(|it| !matches!(it, TokenTree::Group(_)) && it.to_string() == text)
}

/// The names that code `depth` modules deep takes from the root, by `crate` or by `super`.
fn from_root(tokens: &[TokenTree], depth: usize) -> Vec<String> {
    let mut names = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let before = |count| at.checked_sub(count).map(|at| &tokens[at]);
        if let TokenTree::Group(group) = token {
            let is_module = group.delimiter() == Delimiter::Brace && is(before(2), "mod");
            if !(is_module && is(before(1), "tests")) {
                let inner = Vec::from_iter(group.stream());
                names.extend(from_root(&inner, depth + usize::from(is_module)));
            }
        }
        let step = |count: usize, word| is(before(3 * count), word) && is(before(1), ":");
        if step(1, "crate") || (1..=depth).all(|count| step(count, "super")) {
            match token {
                TokenTree::Group(list) => {
                    let list = Vec::from_iter(list.stream());
                    let firsts = list.split(|it| is(Some(it), ",")).filter_map(<[_]>::first);
                    names.extend(firsts.map(ToString::to_string));
                }
                name => names.push(name.to_string()),
            }
        }
    }
    names
}

/// The module from which the root takes `name` with a `use`.
fn exporter(root: &[TokenTree], name: &str) -> Option<String> {
    root.split(|token| is(Some(token), ";")).find_map(|item| {
        let path = item.iter().skip_while(|token| !is(Some(token), "use")).skip(1);
        let path = TokenStream::from_iter(path.cloned()).to_string();
        let words = path.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
        let mut words = words.filter(|word| !["", "crate", "self"].contains(word));
        let module = words.next()?;
        words.any(|word| word == name).then(|| module.to_owned())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANUAL: &str =
        "### `x/`\n\nText.\n\n| Module | Job |\n|---|---|\n| `low/` | `a` |\n| `mid`, `top/` | |\n";

    fn edges(low: &str) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in [
            ("lib.rs", "mod low; pub use mid::{Thing, Other}; struct Root;"),
            ("low/inner.rs", low),
            ("mid.rs", "use super::low;"),
            ("top/mod.rs", "use crate::{low, mid::Thing, Root};"),
        ] {
            crate::write(folder.path().join(name), text);
        }
        upward(&stated(MANUAL, "x"), folder.path()).into_keys().collect()
    }

    #[test]
    fn every_spelling_of_an_upward_import_is_seen() {
        for text in [
            "use crate::mid::Thing;",
            "use crate::{low::{self, top}, mid};",
            "use crate::Other;",
            "fn f() { println!(\"{}\", crate::mid::X) }",
            "use super::super::mid;",
            "mod deep { use super::super::super::mid; }",
        ] {
            assert_eq!(edges(text), ["low -> mid"], "{text}");
        }
        assert_eq!(edges("use crate::Root;"), ["low -> top"]);
    }

    #[test]
    fn comments_tests_and_a_module_of_the_same_name_are_no_imports() {
        let text = "/// crate::mid\npub(crate) use super::mid; mod tests { use crate::top; }";
        assert_eq!(edges(text), [""; 0]);
    }

    #[test]
    #[should_panic(expected = "differ")]
    fn a_module_that_the_manual_lacks_is_refused() {
        upward(&stated(MANUAL, "x"), &crate::workspace().join("ci/testkit/src"));
    }
}
