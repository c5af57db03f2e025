//! What only some builds need: bionic's headers, zlib, the C++ library and MinGW's runtime.
//!
//! A plan only names their places. Each is supplied when a build first needs it, by the plan's
//! compiler if nothing knew sooner.

mod bionic;
mod libcxx;
pub mod mingw;
mod workshop;
mod zlib;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use clforge_targets::{MinimumOs, OpenCl, Plan, Route, Tool, Toolchain, cxx};
use serde::{Deserialize, Serialize};

use self::workshop::Workshop;
use super::discover::{Fact, Host};
use super::provision::{Supply, android_sysroot};
use crate::project::source_files;
use crate::support::cache::{self, Cache};
use crate::support::files::{read_text, replace};
use crate::support::progress;
use crate::support::variables::{self, AOSP_MIRROR, CRATES_MIRROR, OFFLINE};

/// After a download has failed, the compilers do not each try it again within this time.
const PAUSE: Duration = Duration::from_secs(60);
const C_LIBRARIES: [&str; 9] = ["atomic", "c", "dl", "log", "m", "OpenCL", "pthread", "rt", "z"];
/// Part of each entry's key. It rises when what is built changes.
const REVISION: u32 = 1;
/// The source that decides what a compiler does, to tell one clforge's from another's.
pub const RULES: [&str; 6] = [
    include_str!("mingw.rs"),
    include_str!("libcxx.rs"),
    include_str!("zlib.rs"),
    include_str!("workshop.rs"),
    include_str!("bionic.rs"),
    include_str!("mod.rs"),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Runtimes {
    cache: Cache,
    /// Builds them, for the oldest system, so that one build serves every minimum.
    oldest: Plan,
    sources: PathBuf,
    bionic: Option<PathBuf>,
    /// Whether bionic's headers are needed, and the user has named none.
    downloads_bionic: bool,
    key: String,
}

impl Runtimes {
    /// Adds their places to `plan`. `None` for a toolchain that has its own.
    pub fn add_to(
        plan: &mut Plan,
        toolchain: &Toolchain,
        supply: &mut Supply,
        facts: &mut Vec<Fact<String>>,
    ) -> Result<Option<Self>> {
        let (target, mut toolchain) = (plan.target.clone(), toolchain.clone());
        let minimums = MinimumOs { glibc: MinimumOs::OLDEST_GLIBC, ..MinimumOs::default() };
        let sources = match &mut toolchain {
            Toolchain::AndroidStubs { zig, sysroot, .. } => {
                *sysroot = android_sysroot::get(supply, zig, &target, minimums.api_level)?;
                zig.library.clone()
            }
            Toolchain::MacosStubs { zig, .. }
            | Toolchain::Mingw { zig, .. }
            | Toolchain::Zig { zig, .. } => zig.library.clone(),
            _ => return Ok(None),
        };
        let mut oldest = Plan::new(&target, minimums, &toolchain, OpenCl::default());
        let (cache, mut bionic, mut downloads_bionic) = (supply.cache.clone(), None, false);
        if plan.api_level.is_some() {
            let named = bionic::named(&Host::current())?;
            downloads_bionic = named.value.is_none();
            let found = if downloads_bionic { bionic::downloaded(named, &cache) } else { named };
            facts.push(found.displayed());
            bionic = found.value;
            for libc in bionic.iter() {
                plan.use_bionic(libc);
                oldest.use_bionic(libc);
            }
        }
        // Another zig may take the place of this one.
        let version = fs::read(sources.join("libcxx/include/__config")).map(cache::key).ok();
        let flags = (&oldest.compile_flags, oldest.cxx_header_flags(&sources));
        let key = cache::key(format!("{REVISION} {version:?} {:?} {flags:?}", oldest.cc));
        let runtimes =
            Self { cache, oldest, sources: sources.clone(), bionic, downloads_bionic, key };
        let folder = runtimes.cache.path(&runtimes.entry("libc++"));
        plan.cxx_library = Some(cxx::Library { sources, folder });
        plan.prefixes.push(runtimes.cache.path(&runtimes.entry("zlib")));
        Ok(Some(runtimes))
    }

    /// The flag that gives bionic's headers one name, wherever they lie.
    pub fn bionic_map(&self) -> Option<String> {
        self.bionic.as_ref().map(|it| format!("-ffile-prefix-map={}=/bionic", it.display()))
    }

    /// Supplies what the C or C++ project in `folder` will need, while its progress can be seen.
    /// What fails is left for the compiler to report, if the project does need it.
    pub fn prepare(&self, folder: Option<&Path>, offline: bool) {
        let supplied = self.headers(offline).and_then(|()| self.mingw(&[])).and_then(|()| {
            let _ = self.zlib(offline);
            let files = folder.map(source_files).unwrap_or_default();
            if files.iter().any(|it| uses_cxx_library(it)) { self.cxx(offline) } else { Ok(()) }
        });
        supplied.unwrap_or_else(|error| progress::detail(format_args!("{error:#}")));
    }

    /// Supplies what one call of the compiler needs, and adds to its `words` how to do without.
    /// Gives the reason for what is missing, with a word that the compiler would complain with.
    pub fn serve(
        &self,
        plan: &Plan,
        tool: Tool,
        words: &mut Vec<String>,
    ) -> Result<Vec<(&'static str, anyhow::Error)>> {
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        let is_source = |word: &String| {
            word == "-"
                || word.ends_with(".c")
                || word.ends_with(".S")
                || cxx::is_source(word.as_ref())
        };
        let compiles = words.iter().any(is_source) || Plan::precompiles(words);
        let offline = variables::text(OFFLINE).is_some_and(|it| it == "true" || it == "1");
        let mut missing = Vec::new();
        if compiles && !has("-ffreestanding") || has("-lz") {
            let fetch = || self.patiently(bionic::ENTRY, || self.headers(offline));
            if let Some(Err(error)) = self.downloads_bionic.then(fetch) {
                let signs = ["file not found", "library -lz", "declare main() as extern"];
                missing.extend(signs.map(|sign| (sign, anyhow!("{error:#}"))));
                // clang's own headers then ask for none of libc's.
                words.splice(..0, ["-ffreestanding", "-fbuiltin"].map(str::to_owned));
            } else if let Err(error) = self.patiently(&self.entry("zlib"), || self.zlib(offline)) {
                let signs = ["zlib.h'", "library -lz", "for -lz", "library 'z'"];
                missing.extend(signs.map(|sign| (sign, anyhow!("{error:#}"))));
            }
        }
        if Plan::links(words) {
            self.mingw(words)?;
        }
        if Plan::links(words) && plan.links_cxx(tool, words) {
            // CMake links with the C++ compiler even in a project that has only C.
            match !plan.links_cxx(Tool::Cc, words)
                && !compiles
                && takes_plain_code(words, &self.sources)
            {
                true => words.push("-nostdlib++".to_owned()),
                false => self.cxx(offline)?,
            }
        }
        Ok(missing)
    }

    fn headers(&self, offline: bool) -> Result<()> {
        if self.downloads_bionic { bionic::download(&self.cache, offline) } else { Ok(()) }
    }

    /// MinGW's runtime, and each library of Windows that `words` name.
    fn mingw(&self, words: &[String]) -> Result<()> {
        let Self { oldest: plan, sources, .. } = self;
        if plan.route != Route::Mingw {
            return Ok(());
        }
        let fill = |folder: &Path| mingw::build(plan, sources, folder);
        let sysroot = self.cache.get_or_fill(&mingw::entry(sources), fill);
        let sysroot = sysroot.context("cannot build MinGW-w64's runtime")?;
        let mut names = words.iter().filter_map(|word| word.strip_prefix("-l"));
        names.try_for_each(|name| mingw::add_import_library(plan, sources, &sysroot, name))
    }

    fn zlib(&self, offline: bool) -> Result<()> {
        self.build("zlib", |workshop| zlib::build(workshop, &zlib::source(&self.cache, offline)?))
    }

    fn cxx(&self, offline: bool) -> Result<()> {
        self.headers(offline)?;
        self.build("libc++", |workshop| libcxx::build(workshop, &self.sources))
    }

    fn build(&self, name: &str, build: impl FnOnce(&Workshop) -> Result<()>) -> Result<()> {
        let what = format!("{name} for {}", self.oldest.target);
        let fill = |folder: &Path| build(&Workshop::new(&what, &self.cache, &self.oldest, folder)?);
        let filled = self.cache.get_or_fill(&self.entry(name), fill);
        filled.map(drop).with_context(|| format!("cannot build {what}"))
    }

    fn entry(&self, name: &str) -> String {
        let own = if name == "zlib" { zlib::REVISION } else { "" };
        format!("runtimes/{name}-{}-{}{own}", self.oldest.target.compiler_target, self.key)
    }

    /// Has `supply` fill `entry`, unless it has just failed to.
    fn patiently(&self, entry: &str, supply: impl FnOnce() -> Result<()>) -> Result<()> {
        // A build that was given a mirror, or let online, has reason to try again.
        let ways = [AOSP_MIRROR, CRATES_MIRROR, OFFLINE].map(variables::get);
        let memo = self.cache.path(&format!("{entry}-{}.failed", cache::key(format!("{ways:?}"))));
        let age =
            fs::metadata(&memo).and_then(|it| it.modified()).ok().and_then(|it| it.elapsed().ok());
        if age.is_some_and(|it| it < PAUSE) && self.cache.get(entry).is_none() {
            return Err(anyhow!(fs::read_to_string(memo)?));
        }
        supply().inspect_err(|error| drop(replace(&memo, format!("{error:#}"))))
    }
}

/// Whether nothing that a link takes in calls the C++ library.
fn takes_plain_code(words: &[String], sources: &Path) -> bool {
    let output = words.iter().position(|word| word == "-o").map(|at| at + 1);
    let is_plain = |word: &String| match word.strip_prefix("-l") {
        Some(library) => {
            C_LIBRARIES.contains(&library)
                || library == "uuid"
                || mingw::definitions(sources, library).is_some()
        }
        None if word.starts_with("-Wl,--out-implib") => true,
        None if word.starts_with('-') => !word.contains(".a") && !word.contains(",-l"),
        None if word.ends_with(".tbd") || !Path::new(word).is_file() => true,
        None => fs::read(word).is_ok_and(|bytes| cxx::is_plain(&bytes)),
    };
    words.iter().enumerate().all(|(at, word)| Some(at) == output || is_plain(word))
}

/// Whether `file` is C++ that includes a header such as `<vector>`.
fn uses_cxx_library(file: &Path) -> bool {
    let include = || regex_lite::Regex::new(r"#\s*include\s*<[a-z_]+>").expect("is valid");
    cxx::is_source(file) && read_text(file).is_ok_and(|text| include().is_match(&text))
}
