//! The libraries that a project lists from conda-forge, unpacked for one target.
//!
//! micromamba only chooses them. Installing would write the cache's path into the binaries, which
//! are shipped, and would break their signatures for macOS.

mod lock;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clforge_targets::{Arch, Family, Plan};
use regex_lite::Regex;
use serde::Deserialize;
use walkdir::WalkDir;

use self::lock::Lock;
use super::Supply;
use super::conda::{Conda, Package, Platform};
use crate::support::paths::Real;
use crate::support::{cache, progress};

/// Part of each prefix's key. It rises when unpacking changes.
const LAYOUT: u32 = 1;
/// Holds each package's `info` folder, under its name.
const ABOUT: &str = "about";

#[derive(Clone, Debug)]
pub struct Libraries {
    /// Holds their `include` and `lib`.
    pub prefix: PathBuf,
    pub packages: Vec<Package>,
}

/// A package's `info/paths.json`.
#[derive(Deserialize)]
struct Listing {
    paths: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "_path")]
    path: PathBuf,
    file_mode: Option<String>,
    /// Stands in the file for the folder that it is unpacked to.
    prefix_placeholder: Option<String>,
}

/// Gives `plan` what each of a project's packages lists.
pub fn add(
    supply: &mut Supply,
    plan: &mut Plan,
    lists: &[(Vec<String>, PathBuf)],
    notes: &mut Vec<String>,
) -> Result<Vec<Libraries>> {
    if lists.is_empty() {
        return Ok(Vec::new());
    }
    let Some(platform) = platform(plan) else {
        notes.push(
            "the packages of `conda-forge` serve only Linux and macOS. For Android, build them with \
             `clforge env --format conan` or `--format vcpkg`"
                .to_owned(),
        );
        return Ok(Vec::new());
    };
    let all = lists.iter().map(|(wanted, folder)| get(supply, plan, &platform, wanted, folder));
    let all = all.collect::<Result<Vec<_>>>()?;
    plan.prefixes.splice(..0, all.iter().map(|it| it.prefix.clone()));
    // Before the host's own headers, as the libraries are.
    let headers = all.iter().map(|it| format!("-isystem{}", it.prefix.join("include").display()));
    plan.compile_flags.extend(headers.clone());
    plan.bindgen_flags.extend(headers);
    // They lie beside what was built, and in a release's `lib`.
    plan.link_flags.extend(plan.target.family.run_path());
    Ok(all)
}

/// conda's platform for `plan`, if conda-forge has one.
fn platform(plan: &Plan) -> Option<Platform> {
    let name = match (plan.target.family, plan.target.arch) {
        (Family::Linux, Arch::X86_64) => "linux-64",
        (Family::Linux, Arch::Arm64) => "linux-aarch64",
        (Family::Macos, Arch::X86_64) => "osx-64",
        (Family::Macos, Arch::Arm64) => "osx-arm64",
        _ => return None,
    };
    let minimum = plan.glibc.map(|it| ("GLIBC", it)).or(plan.macos.map(|it| ("OSX", it)));
    Some(Platform { name, minimum: minimum.map(|(system, it)| (system, it.to_string())) })
}

/// The builds of `wanted` that the lock file in `project` names. It is written if it names none.
fn get(
    supply: &mut Supply,
    plan: &Plan,
    platform: &Platform,
    wanted: &[String],
    project: &Path,
) -> Result<Libraries> {
    let system = plan.minimum_os().map(|it| format!(", {it}")).unwrap_or_default();
    let (system, file) = (platform.name.to_owned() + &system, project.join(lock::FILE));
    let mut packages = Lock::read(&file)?.packages(&system, wanted).map(<[_]>::to_vec);
    let entry = |packages: &Option<Vec<Package>>| {
        format!("libraries/{}-{}", platform.name, cache::key(format!("{LAYOUT} {packages:?}")))
    };
    let what = format!("{} from conda-forge", wanted.join(", "));
    let by_hand = format!("clforge env --target {}", plan.target);
    if supply.cache.get(&entry(&packages)).is_none() && supply.lacks(&what, Some(by_hand)) {
        let conda = Conda::open(&supply.cache)?;
        if packages.is_none() {
            let chosen = conda.solve(wanted, Some(platform));
            let chosen = chosen.with_context(|| format!("cannot get {what} for {system}"))?;
            Lock::add(&file, &system, wanted, &chosen)?;
            progress::status("Wrote", file.display());
            packages = Some(chosen);
        }
        let fill = |prefix: &Path| unpack(&conda, packages.as_deref().unwrap_or_default(), prefix);
        let filled = supply.cache.get_or_fill(&entry(&packages), fill);
        filled.with_context(|| format!("cannot fetch {what}"))?;
    }
    let prefix = supply.cache.path(&entry(&packages));
    Ok(Libraries { prefix, packages: packages.unwrap_or_default() })
}

fn unpack(conda: &Conda, packages: &[Package], prefix: &Path) -> Result<()> {
    conda.fetch(packages)?;
    fs::create_dir(prefix.join(ABOUT))?;
    for package in packages {
        conda.unpack(package, prefix)?;
        let about = prefix.join(ABOUT).join(&package.name);
        fs::rename(prefix.join("info"), &about)?;
        for listed in listing(&about)? {
            let is_text = listed.file_mode.as_deref() == Some("text");
            let file = prefix.join(&listed.path);
            let is_inside = || anyhow::Ok(file.real()?.starts_with(prefix.real()?));
            if let Some(placeholder) = listed.prefix_placeholder.filter(|_| is_text)
                && is_inside()?
            {
                let text = relocated(&fs::read(&file)?, &placeholder, &listed.path, prefix);
                // It may be read-only.
                fs::remove_file(&file)?;
                fs::write(file, text)?;
            }
        }
    }
    Ok(())
}

fn listing(about: &Path) -> Result<Vec<Listed>> {
    let file = about.join("paths.json");
    let read = || anyhow::Ok(serde_json::from_slice::<Listing>(&fs::read(&file)?)?.paths);
    read().with_context(|| format!("cannot read {}", file.display()))
}

/// Build systems' files find the prefix from their own place, so its path needs no quoting.
fn relocated(text: &[u8], placeholder: &str, file: &Path, prefix: &Path) -> Vec<u8> {
    let up = "/..".repeat(file.components().count() - 1);
    let mut text = String::from_utf8_lossy(text).replace(placeholder, "\0");
    let place = match file.extension().and_then(|it| it.to_str()) {
        Some("pc") => {
            // The plan's linker knows the folder. Told of it, Meson would put it in each RUNPATH.
            let flags = r"-(L|Wl,-rpath(-link)?[,=])(\$\{(shared)?libdir\}|(\$\{\w*prefix\}|\x00)/lib)/?(\s|$)";
            text = Regex::new(flags).expect("is valid").replace_all(&text, "$6").into_owned();
            format!("${{pcfiledir}}{up}")
        }
        Some("cmake") => format!("${{CMAKE_CURRENT_LIST_DIR}}{up}"),
        _ => prefix.display().to_string(),
    };
    text.replace('\0', &place).into_bytes()
}

impl Libraries {
    /// By their paths in the prefix.
    pub fn files(&self, package: &Package) -> Result<Vec<PathBuf>> {
        let listed = listing(&self.prefix.join(ABOUT).join(&package.name))?;
        Ok(listed.into_iter().map(|it| it.path).collect())
    }

    /// The files in which `package` gives its licence and its notices.
    pub fn licence_files(&self, package: &Package) -> Vec<PathBuf> {
        let about = self.prefix.join(ABOUT).join(&package.name);
        // Packages from before 2019 have the one file.
        let places = ["licenses", "LICENSE.txt"].map(|it| WalkDir::new(about.join(it)));
        let files = places.into_iter().flat_map(|it| it.sort_by_file_name()).flatten();
        files.filter(|it| it.file_type().is_file()).map(|it| it.into_path()).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_package_file_names_neither_its_place_nor_its_library_folder() {
        let given = "prefix=/old\nLibs: -L${libdir} -Wl,-rpath,/old/lib -L${libdir}/sub -la\n";
        let text =
            super::relocated(given.as_bytes(), "/old", "lib/p/a.pc".as_ref(), "/a b".as_ref());
        assert_eq!(text, b"prefix=${pcfiledir}/../..\nLibs:   -L${libdir}/sub -la\n");
    }
}
