//! The facts about one machine. This is also the format that `clforge doctor --save` writes.
//!
//! Within a version, fields are only added, and a missing field takes its default.

mod session;
mod system;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
pub use session::*;
pub use system::*;

/// The version that [`Report::clforge_report`] holds.
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    /// The version of the format. Its name tells a report from other JSON.
    pub clforge_report: u32,
    pub system: System,
    /// The variables that steer loaders and drivers, and no others.
    pub environment: BTreeMap<String, String>,
    /// The one that programs get comes first.
    pub loaders: Vec<Loader>,
    /// The folder of `.icd` files that is in force.
    pub vendors: Option<Vendors>,
    /// Every driver library, once, however many entries name it.
    pub drivers: Vec<Driver>,
    /// Drivers that work alone, and died when they were loaded into one process.
    pub clashes: Vec<Clash>,
    pub linux: Option<Linux>,
    pub android: Option<Android>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub windows: Option<Windows>,
    pub program: Option<Program>,
    /// Set when all that is known is pasted text. What `clinfo` printed stands as the one loader.
    pub paste: Option<Paste>,
}

impl Report {
    /// Each driver's session, then each loader's.
    pub fn sessions(&self) -> impl Iterator<Item = (Option<&Driver>, &Session)> {
        let alone = self.drivers.iter().map(|driver| (Some(driver), &driver.session));
        alone.chain(self.loaders.iter().map(|loader| (None, &loader.session)))
    }

    /// Every device, with the driver that showed it alone. One that a later session shows again
    /// is left out, and two equal cards of one session are both kept.
    pub fn devices(&self) -> Vec<(Option<&Driver>, &SeenDevice)> {
        let mut all: Vec<(_, &SeenDevice)> = Vec::new();
        for (driver, session) in self.sessions() {
            let is_new = |seen: &&SeenDevice| !all.iter().any(|(_, known)| known.is_same(seen));
            let new: Vec<_> = session.devices().filter(is_new).collect();
            all.extend(new.into_iter().map(|seen| (driver, seen)));
        }
        all
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Paste {
    /// Whether it lacks platforms, devices or limits that the whole output had.
    pub incomplete: bool,
    /// Whether it goes on with another run, which was not read.
    pub has_second_run: bool,
    /// The lines that tell of a failure.
    pub complaints: Vec<String>,
}

/// A library that programs open as "OpenCL".
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Loader {
    pub path: String,
    /// The bare names that lead the dynamic linker to it.
    pub names: Vec<String>,
    pub kind: LoaderKind,
    /// Whether it takes drivers from `OCL_ICD_FILENAMES`.
    pub reads_filenames: bool,
    /// The vendors folder that was built into it, if that is not the usual one.
    pub own_vendors: Option<String>,
    /// What a program sees through it.
    pub session: Session,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LoaderKind {
    OclIcd,
    Khronos,
    /// Apple's framework, a vendor's library, or a loader that `OCL_ICD_VENDORS` cannot steer.
    #[default]
    Other,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Vendors {
    pub path: String,
    /// The variable that chose it in place of the usual folder.
    pub variable: Option<String>,
    pub exists: bool,
    /// The files of the usual folder that the variable hides.
    pub hidden: Vec<String>,
    /// The `.icd` files that name no library at all.
    pub blank: Vec<Entry>,
}

/// What tells a loader about a driver.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    /// The path of an `.icd` file, a key of Windows's registry, or the name of a variable.
    pub source: String,
    pub flaws: Vec<Flaw>,
}

impl Entry {
    pub fn is_file(&self) -> bool {
        !self.source.starts_with("OCL_ICD_") && !self.source.starts_with(r"HKLM\")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Flaw {
    Empty,
    Unreadable,
    /// It is not a line of text: most often the library itself, under the wrong name.
    NotText,
    CarriageReturn,
    ByteOrderMark,
    Whitespace,
    /// Only ocl-icd stops at the first line.
    ExtraLines,
    /// Its name ends in `.icd` in another case.
    Extension,
    /// Its value in the registry is not a DWORD of 0.
    Disabled,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Driver {
    /// The name or path by which it is opened.
    pub library: String,
    /// The file that this leads to, past any links.
    pub path: Option<String>,
    /// On Android, every file name that leads to it.
    pub names: Vec<String>,
    /// Empty for a library that is installed and not registered, and for Android's.
    pub entries: Vec<Entry>,
    pub binary: Option<Binary>,
    /// What it needs and the dynamic linker cannot find.
    pub missing: Vec<Missing>,
    /// For ROCm, the file of each of its parts.
    pub parts: Vec<String>,
    /// Files of its name in folders that the dynamic linker does not search.
    pub elsewhere: Vec<String>,
    /// What it does with no other driver in the process.
    pub session: Session,
}

/// What kind of process can load a file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Binary {
    /// As Rust names it: `aarch64`, `arm`, `x86_64`.
    pub arch: String,
    pub bits: u8,
    pub libc: Option<Libc>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Libc {
    Glibc,
    Musl,
    Bionic,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Missing {
    pub name: String,
    pub needed_by: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Clash {
    /// The [`Driver::library`] of each.
    pub libraries: Vec<String>,
    pub death: Death,
}

/// How one program would meet OpenCL.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Program {
    /// The file that runs in the end.
    pub path: String,
    /// The scripts that lead to it.
    pub wrappers: Vec<String>,
    /// The variables of interest that the command or those scripts set.
    pub environment: BTreeMap<String, String>,
    /// The steps on the way that only running them would settle, such as `line 3 of start.sh`.
    pub unfollowed: Vec<String>,
    pub sandbox: Option<Sandbox>,
    /// Whether it is an AppImage, of which nothing more was read.
    pub appimage: bool,
    pub binary: Option<Binary>,
    /// The names under which it links or opens OpenCL.
    pub opens: Vec<String>,
    /// Its `RPATH` or `RUNPATH`.
    pub search_path: Vec<String>,
    /// Its own copies of libraries that drivers need too.
    pub bundled: Vec<String>,
    pub missing: Vec<Missing>,
    /// The OpenCL functions that it imports and its loader lacks.
    pub missing_functions: Vec<String>,
    pub loader: Option<Loader>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sandbox {
    Flatpak { app: String },
    Snap { name: String },
}
