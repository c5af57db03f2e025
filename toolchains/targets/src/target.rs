//! The targets, and the names that select them.

use std::fmt::{self, Display};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::Error;

const HOST: &str = "host";

static TARGETS: LazyLock<Vec<Target>> = LazyLock::new(|| {
    let files = include!(concat!(env!("OUT_DIR"), "/targets.rs"));
    let described: [Target; _] =
        files.map(|text| toml::from_str(text).expect("a test parses each target file"));
    let host = Target::describe_host(env!("CLFORGE_HOST_TRIPLE")).beside(&described);
    std::iter::once(host).chain(described).collect()
});

/// The operating system of a target or a machine. Targets of one family are built the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    Android,
    Linux,
    Macos,
    Windows,
}

impl Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Android => "Android",
            Self::Linux => "Linux",
            Self::Macos => "macOS",
            Self::Windows => "Windows",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    Arm,
    Arm64,
    X86_64,
    /// A host that no target file describes.
    #[default]
    Other,
}

impl Arch {
    /// From a name of `uname -m`, of Rust or of an Android ABI.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "aarch64" | "arm64" | "arm64-v8a" => Some(Self::Arm64),
            "arm" | "armv7" | "armv7l" | "armv8l" | "armeabi-v7a" => Some(Self::Arm),
            "x86_64" | "amd64" => Some(Self::X86_64),
            _ => None,
        }
    }

    pub fn is_64_bit(self) -> bool {
        match self {
            Self::Arm => false,
            Self::Arm64 | Self::X86_64 => true,
            Self::Other => cfg!(target_pointer_width = "64"),
        }
    }

    /// The name that Apple's tools use, and clforge's messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::Arm => "arm",
            Self::Arm64 => "arm64",
            Self::X86_64 => "x86_64",
            Self::Other => std::env::consts::ARCH,
        }
    }
}

/// One file of `targets/`, or the host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Target {
    pub name: String,
    pub summary: String,
    /// Rust's triple.
    pub triple: String,
    pub family: Family,
    pub arch: Arch,
    /// Android's name for the ABI, which is also its folder in `jniLibs`.
    pub abi: Option<String>,
    /// Further names, besides the ABI and the triple.
    #[serde(default)]
    pub aliases: Vec<String>,
    /// Names that select this target together with others.
    #[serde(default)]
    pub groups: Vec<String>,
    /// The C compiler's triple, to which the oldest system version is appended.
    pub compiler_target: String,
    /// The folder under `usr/lib` in the NDK's sysroot.
    pub library_folder: Option<String>,
    /// The program interpreter of an ELF executable. Not stated for the host.
    pub interpreter: Option<String>,
    /// Whether OpenCL comes from a ROCm prefix. A triple never selects such a target.
    #[serde(default)]
    pub rocm: bool,
}

impl Target {
    /// The host, then the others by name.
    pub fn all() -> &'static [Self] {
        &TARGETS
    }

    /// The machine that this program runs on, built for with its own tools, except on Windows.
    pub fn host() -> &'static Self {
        &TARGETS[0]
    }

    pub fn is_host(&self) -> bool {
        self.name == HOST
    }

    /// The one target that `name` means.
    pub fn find(name: &str) -> Result<&'static Self, Error> {
        match Self::select(&[name])?[..] {
            [target] => Ok(target),
            ref several => Err(Error::SeveralTargets {
                name: name.to_owned(),
                members: join(several.iter().map(|target| &target.name)),
            }),
        }
    }

    /// The targets that names, aliases, groups and `all` mean, each once, in the order given.
    pub fn select(names: &[impl AsRef<str>]) -> Result<Vec<&'static Self>, Error> {
        let mut selected = Vec::new();
        for name in names.iter().map(AsRef::as_ref) {
            let matches: Vec<_> = TARGETS.iter().filter(|target| target.answers_to(name)).collect();
            if matches.is_empty() {
                return Err(Error::UnknownTarget { name: name.to_owned(), known: known_names() });
            }
            for target in matches {
                if !selected.contains(&target) {
                    selected.push(target);
                }
            }
        }
        Ok(selected)
    }

    fn answers_to(&self, name: &str) -> bool {
        name == "all"
            || self.name == name
            || self.abi.iter().chain(&self.aliases).chain(&self.groups).any(|other| other == name)
            || (self.triple == name && !self.rocm && !self.is_host())
    }

    /// Windows has no tools of its own, so it is built for as from any other machine.
    fn beside(self, others: &[Self]) -> Self {
        match others.iter().find(|it| it.family == Family::Windows && it.family == self.family) {
            Some(same) => {
                let summary = format!("this machine, as {same}");
                Self { name: self.name, summary, aliases: Vec::new(), ..same.clone() }
            }
            None => self,
        }
    }

    fn describe_host(triple: &str) -> Self {
        use std::env::consts::{ARCH, OS};
        Self {
            name: HOST.to_owned(),
            summary: "this machine, with its own tools".to_owned(),
            triple: triple.to_owned(),
            family: match OS {
                "android" => Family::Android,
                "macos" => Family::Macos,
                "windows" => Family::Windows,
                _ => Family::Linux,
            },
            arch: Arch::from_name(ARCH).unwrap_or_default(),
            abi: None,
            aliases: Vec::new(),
            groups: Vec::new(),
            compiler_target: triple.to_owned(),
            library_folder: None,
            interpreter: None,
            rocm: false,
        }
    }
}

impl Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

fn known_names() -> String {
    let mut names = Vec::new();
    for name in TARGETS.iter().flat_map(|target| target.groups.iter().chain([&target.name])) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    join(names) + " and all"
}

fn join<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(String::as_str).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select(names: &[&str]) -> String {
        join(Target::select(names).unwrap().iter().map(|target| &target.name))
    }

    #[test]
    fn names_aliases_and_groups_select_their_targets() {
        assert_eq!(select(&["android"]), "android-arm64, android-armv7");
        assert_eq!(select(&["armeabi-v7a", "android"]), "android-armv7, android-arm64");
        assert_eq!(select(&["x86_64"]), "android-x86_64");
        assert_eq!(select(&["x86_64-unknown-linux-gnu"]), "linux-x86_64");
        assert_eq!(select(&["macos", "host"]), "macos-arm64, macos-x86_64, host");
        assert_eq!(Target::select(&["all"]).unwrap().len(), Target::all().len());
    }

    #[test]
    fn no_name_but_a_group_means_two_targets() {
        for target in &Target::all()[1..] {
            for name in target.aliases.iter().chain(&target.abi).chain([&target.name]) {
                assert_eq!(Target::find(name), Ok(target));
            }
            assert!(!Target::find(&target.triple).unwrap().rocm);
        }
        assert!(matches!(Target::find("macos"), Err(Error::SeveralTargets { .. })));
    }

    #[test]
    fn a_windows_host_is_the_windows_target_under_its_own_name() {
        let host =
            Target { family: Family::Windows, ..Target::describe_host("x86_64-pc-windows-msvc") };
        let host = host.beside(&Target::all()[1..]);
        assert!(host.is_host() && !host.answers_to("windows"));
        assert_eq!(host.triple, Target::find("windows").unwrap().triple);
    }

    #[test]
    fn an_unknown_name_lists_the_known_ones() {
        let message = Target::find("andriod").unwrap_err().to_string();
        assert!(message.contains("`andriod`") && message.contains("android, android-arm64"));
    }
}
