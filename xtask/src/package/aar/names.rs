//! What Maven and Android call the library.

use anyhow::{Result, ensure};

use crate::project::Package;

/// No part of a Java package's name may be one of these.
const RESERVED: &str = "abstract assert boolean break byte case catch char class const continue \
    default do double else enum extends false final finally float for goto if implements import \
    instanceof int interface long native new null package private protected public return short \
    static strictfp super switch synchronized this throw throws transient true try void volatile \
    while";

pub struct Names {
    pub group: String,
    pub artifact: String,
    pub namespace: String,
}

impl Names {
    pub fn new(package: &Package, version: &str) -> Result<Self> {
        let settings = &package.settings.android;
        let group = settings.group.clone().unwrap_or("local".to_owned());
        let artifact = settings.artifact.as_ref().unwrap_or(&package.name).clone();
        for (key, name) in [("group", &*group), ("artifact", &artifact), ("version", version)] {
            let is_allowed = |it: char| it.is_ascii_alphanumeric() || "._-+".contains(it);
            ensure!(
                name.starts_with(|it: char| it != '.') && name.chars().all(is_allowed),
                "`{name}` cannot be a Maven {key}: use ASCII letters, digits, `.`, `_` and `-`"
            );
        }
        let derived = || {
            let whole = format!("{group}.{artifact}");
            whole.split('.').map(identifier).collect::<Vec<_>>().join(".")
        };
        let namespace = settings.namespace.clone().unwrap_or_else(derived);
        ensure!(
            namespace.contains('.') && namespace.split('.').all(|part| identifier(part) == part),
            "the namespace `{namespace}` is not a Java package such as `com.example.solver`"
        );
        Ok(Self { group, artifact, namespace })
    }
}

/// The nearest name to `text` that both Java and Android's packager accept.
fn identifier(text: &str) -> String {
    let name = text.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    if RESERVED.split(' ').any(|word| word == name) {
        format!("{name}_")
    } else if name.starts_with(|letter: char| letter.is_ascii_alphabetic()) {
        name
    } else {
        format!("lib{name}")
    }
}
