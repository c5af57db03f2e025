//! What the Gradle project around a folder says of its SDK and NDK.

use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::support::files::read_text;

const SCRIPTS: [&str; 4] =
    ["app/build.gradle.kts", "app/build.gradle", "build.gradle.kts", "build.gradle"];

/// A value, and the file that gave it.
pub type Setting<T> = Option<(T, PathBuf)>;

#[derive(Default)]
pub struct Gradle {
    pub ndk_path: Setting<PathBuf>,
    pub ndk_version: Setting<String>,
    pub sdk: Setting<PathBuf>,
}

impl Gradle {
    /// The nearest file wins.
    pub fn around(folder: &Path) -> Self {
        let mut gradle = Self::default();
        for folder in folder.ancestors() {
            for file in SCRIPTS.map(|name| folder.join(name)) {
                let Ok(script) = read_text(&file) else { continue };
                let path = assigned(&script, "ndkPath").map(|path| file.with_file_name(path));
                fill(&mut gradle.ndk_path, path, &file);
                fill(&mut gradle.ndk_version, assigned(&script, "ndkVersion"), &file);
            }
            let file = folder.join("local.properties");
            let Ok(properties) = read_text(&file) else { continue };
            let path = |key| property(&properties, key).map(|path| folder.join(path));
            fill(&mut gradle.ndk_path, path("ndk.dir"), &file);
            fill(&mut gradle.sdk, path("sdk.dir"), &file);
        }
        gradle
    }
}

fn fill<T>(setting: &mut Setting<T>, value: Option<T>, file: &Path) {
    if setting.is_none() {
        *setting = value.map(|value| (value, file.to_owned()));
    }
}

/// Only a plain string is understood: anything else needs Gradle to evaluate it.
fn assigned(script: &str, name: &str) -> Option<String> {
    let pattern = format!(r#"(?m)^[^/\n]*\b{name}\s*[=(]?\s*["']([^"'$\n]+)["']"#);
    Some(Regex::new(&pattern).ok()?.captures(script)?[1].replace(r"\\", r"\"))
}

/// A value of a Java properties file.
pub fn property(text: &str, key: &str) -> Option<String> {
    let value = text.lines().rev().find_map(|line| {
        line.trim_start().strip_prefix(key)?.trim_start().strip_prefix(['=', ':'])
    })?;
    let mut letters = value.trim().chars();
    let mut units = Vec::new();
    while let Some(letter) = letters.next() {
        match if letter == '\\' { (true, letters.next()?) } else { (false, letter) } {
            (true, 'u') => {
                let digits: String = letters.by_ref().take(4).collect();
                units.push(u16::from_str_radix(&digits, 16).ok()?);
            }
            (_, letter) => units.extend_from_slice(letter.encode_utf16(&mut [0; 2])),
        }
    }
    String::from_utf16(&units).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn properties_are_read_as_android_studio_writes_them() {
        for (text, expected) in [
            (r"sdk.dir=C\:\\Users\\Zo\u00eb\\Sdk", Some(r"C:\Users\Zoë\Sdk")),
            ("# sdk.dir=/old\n  sdk.dir : /My Sdk \n", Some("/My Sdk")),
            ("sdk.dir=/first\nsdk.dir=/second", Some("/second")),
            ("sdk.directory=/other\nsdk.dir=", None),
        ] {
            assert_eq!(property(text, "sdk.dir").as_deref(), expected, "{text}");
        }
    }

    #[test]
    fn both_languages_of_build_script_give_the_version() {
        for (script, expected) in [
            ("android {\n  ndkVersion '26.1.1'\n}", Some("26.1.1")),
            ("android { ndkVersion = \"27.3.2\" }", Some("27.3.2")),
            ("// ndkVersion = \"25.0.0\"\nndkVersion = flutter.ndkVersion", None),
            ("ndkVersion \"$ndk\"", None),
        ] {
            assert_eq!(assigned(script, "ndkVersion").as_deref(), expected, "{script}");
        }
    }
}
