//! Choosing each family's toolchain from what is installed and what can be provisioned.

use std::path::PathBuf;

use anyhow::Result;
use clforge_targets::{Compiler, Family, MinimumOs, Target, Toolchain, Zig};

use super::runtimes::mingw;
use super::{Options, wrapper};
use crate::toolchain::discover::ndk::Ndk;
use crate::toolchain::discover::{Fact, Host, Rust, compilers, macos_sdk};
use crate::toolchain::provision;
use crate::toolchain::provision::{Supply, android_sysroot};

/// Where in the cache zig keeps the runtimes that it compiles.
pub const ZIG_CACHE: &str = "zig";

pub struct Chooser<'a> {
    pub supply: &'a mut Supply,
    pub facts: &'a mut Vec<Fact<String>>,
    pub host: Host,
    /// Lends its linker.
    pub rust: Option<&'a Rust>,
    pub target: &'a Target,
    pub options: &'a Options,
}

impl Chooser<'_> {
    pub fn choose(mut self, minimums: &mut MinimumOs) -> Result<(Toolchain, Option<Ndk>)> {
        let toolchain = match self.target.family {
            Family::Windows => {
                let zig = self.zig()?;
                let sysroot = self.supply.cache.path(&mingw::entry(&zig.library));
                Toolchain::Mingw { zig, sysroot, lld: self.lld()? }
            }
            _ if self.target.is_host() => compilers::native(wrapper::is_wrapper),
            Family::Android => return self.android(&mut minimums.api_level),
            Family::Macos => self.macos()?,
            Family::Linux => {
                Toolchain::Zig { zig: self.zig()?, cache: self.supply.cache.path(ZIG_CACHE) }
            }
        };
        Ok((toolchain, None))
    }

    fn android(mut self, api_level: &mut u32) -> Result<(Toolchain, Option<Ndk>)> {
        let folder = self.options.project.clone().map_or_else(std::env::current_dir, Ok)?;
        let found = provision::ndk::find(&self.host, &folder, &self.supply.cache)?;
        let describe = |ndk: &Ndk| format!("{} in {}", ndk.version, ndk.root.display());
        if let Some(ndk) = self.keep(found, describe) {
            if self.options.platform.is_none() {
                // Later NDKs drop the oldest levels.
                *api_level = ndk.levels(self.target).first().map_or(0, |it| *it).max(*api_level);
            }
            return Ok((ndk.toolchain(self.target, *api_level)?, Some(ndk)));
        }
        let zig = self.zig()?;
        let sysroot = android_sysroot::get(self.supply, &zig, self.target, *api_level)?;
        Ok((Toolchain::AndroidStubs { zig, sysroot, lld: self.lld()? }, None))
    }

    fn macos(&mut self) -> Result<Toolchain> {
        let generated = self.supply.cache.path(provision::macos_sdk::FOLDER);
        let found = macos_sdk::find(&self.host, &generated)?;
        let on_mac = self.host.os == Family::Macos;
        if let Some(sdk) = self.keep(found, |sdk| sdk.display().to_string()) {
            let lld = (!on_mac).then(|| self.lld()).transpose()?;
            let stubs = (!on_mac).then(|| provision::macos_sdk::readable_stubs(self.supply, &sdk));
            let stubs = stubs.transpose()?.flatten();
            return Ok(Toolchain::MacosSdk { compiler: self.clang(on_mac)?, sdk, stubs, lld });
        }
        let zig = self.zig()?;
        let sdk = provision::macos_sdk::get(self.supply, self.target, &zig.library)?;
        Ok(Toolchain::MacosStubs { zig, sdk, lld: self.lld()? })
    }

    /// The machine's clang, or else the one inside zig, which other targets need anyway.
    fn clang(&mut self, any_archiver: bool) -> Result<Compiler> {
        let describe = |compiler: &Compiler| match compiler {
            Compiler::Clang { program, .. } | Compiler::Zig(Zig { program, .. }) => {
                program.display().to_string()
            }
        };
        match self.keep(compilers::clang(&self.host, any_archiver), describe) {
            Some(clang) => Ok(clang),
            None => self.zig().map(Compiler::Zig),
        }
    }

    fn zig(&mut self) -> Result<Zig> {
        let mut found = compilers::zig(&self.host);
        if found.value.is_none() {
            let root = self.supply.conda("zig's C compiler", "zig-0.15", &["zig=0.15.2"])?;
            let program = compilers::condas_zig(&self.host, &root.join("bin"));
            found =
                found.found(Zig { program, library: root.join("lib").join("zig") }, "conda-forge");
        }
        Ok(self.keep(found, |zig| zig.program.display().to_string()).unwrap_or_default())
    }

    fn lld(&mut self) -> Result<PathBuf> {
        let mut found = compilers::lld(&self.host, self.rust);
        if found.value.is_none() {
            found = found.found(
                self.supply.conda("lld", "lld-20", &["lld=20.1.8"])?.join("bin"),
                "conda-forge",
            );
        }
        let folder = self.keep(found, |folder| folder.display().to_string()).unwrap_or_default();
        match self.rust.filter(|it| folder.starts_with(&it.sysroot)) {
            Some(it) if self.host.os == Family::Macos => {
                provision::lld::with_libraries(self.supply, &folder, &it.sysroot.join("lib"))
            }
            _ => Ok(folder),
        }
    }

    fn keep<T>(&mut self, fact: Fact<T>, describe: impl FnOnce(&T) -> String) -> Option<T> {
        self.facts.push(fact.described(describe));
        fact.value
    }
}
