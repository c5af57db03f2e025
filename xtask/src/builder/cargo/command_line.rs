//! Accepting the command lines that cargo and cargo-ndk have made a habit.

use std::ffi::OsString;

use crate::support::console::Usage;

/// cargo-ndk's options, which stand before the verb there.
const NDK_OPTIONS: &str = "-t --target -P --platform -o --output-dir --manifest-path";
const NDK_SWITCHES: &str = "--link-builtins --link-libcxx-shared -v --verbose --json";
const NDK_VERBS: &str = "build test";
/// cargo's options that need no `--` before them.
const CARGO_OPTIONS: &str = "-p --package -F --features --profile --bin --example --test --bench \
    --exclude --target-dir -j --jobs --config --color -Z";
const CARGO_SWITCHES: &str = "-r --release --all-features --no-default-features --lib --bins \
    --examples --tests --benches --all-targets --workspace --all --locked --frozen -q --quiet -vv \
    --timings --keep-going --ignore-rust-version";

/// Turns `-t x86_64 build --release` into `build -t x86_64 -- --release`.
pub fn normalize(mut arguments: Vec<OsString>) -> Result<Vec<OsString>, Usage> {
    let mut verb = 1;
    while let Some(width @ 1..) = arguments.get(verb).map(|it| width(it, NDK_OPTIONS, NDK_SWITCHES))
    {
        verb += width;
    }
    let is_ndks = arguments.iter().take(verb).any(|word| width(word, NDK_OPTIONS, "") > 0);
    if is_ndks && arguments.get(verb).is_some_and(|word| word == "--") {
        arguments.remove(verb);
    }
    match arguments.get(verb).map(|word| word.to_string_lossy()) {
        Some(word) if NDK_VERBS.split(' ').any(|verb| word == verb) => {}
        Some(word) if is_ndks && !word.starts_with('-') => {
            return Err(Usage(format!(
                "options may stand before `build` and `test`, but not before `{word}`. Put a verb \
                 of clforge first, or run one of cargo's after\n  \
                 eval \"$(clforge env --target TARGET)\""
            )));
        }
        _ => return Ok(arguments),
    }
    arguments[1..=verb].rotate_right(1);
    if arguments[1] != "build" {
        return Ok(arguments);
    }
    let (mut own, mut cargos) = (Vec::new(), Vec::new());
    let mut words = arguments.into_iter();
    while let Some(word) = words.next().filter(|word| word != "--") {
        let (list, width) = match width(&word, CARGO_OPTIONS, CARGO_SWITCHES) {
            0 => (&mut own, width(&word, NDK_OPTIONS, "").max(1)),
            width => (&mut cargos, width),
        };
        list.push(word);
        list.extend(words.by_ref().take(width - 1));
    }
    Ok(own.into_iter().chain(["--".into()]).chain(cargos).chain(words).collect())
}

/// How many words the option that begins with `word` takes up, or 0 if it is none of these.
fn width(word: &OsString, options: &str, switches: &str) -> usize {
    let word = word.to_string_lossy();
    let with_value = |option: &str| match word.strip_prefix(option)? {
        "" => Some(2),
        rest => (rest.starts_with('=') || !option.starts_with("--")).then_some(1),
    };
    let is_switch = switches.split_whitespace().any(|switch| switch == word);
    options.split_whitespace().find_map(with_value).unwrap_or(is_switch.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargo_ndks_lines_become_clforges_and_others_stay() {
        for (given, expected) in [
            ("-t arm64-v8a -o build build --release", "build -t arm64-v8a -o build -- --release"),
            ("build -pa -F x,y -P24 --json -- -vv", "build -P24 --json -- -pa -F x,y -vv"),
            (
                "build --profile=dev --platform=24 --typo",
                "build --platform=24 --typo -- --profile=dev",
            ),
            ("-t x86_64 test -p a", "test -t x86_64 -p a"),
            ("-v run -- build -p a", "-v run -- build -p a"),
            ("-t x86_64 -- build --tests -vv", "build -t x86_64 -- --tests -vv"),
            ("-t", "-t"),
        ] {
            let words = format!("clforge {given}").split(' ').map(OsString::from).collect();
            assert_eq!(normalize(words).unwrap()[1..].join(" ".as_ref()), expected);
        }
    }
}
