//! Choosing each family's toolchain from what is installed and what can be provisioned.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clforge_targets::{Compiler, Family, MinimumOs, Target, Toolchain};

use super::{Options, wrapper};
use crate::toolchain::discover::ndk::Ndk;
use crate::toolchain::discover::{Fact, Host, Os, compilers, macos_sdk, ndk};
use crate::toolchain::provision;
use crate::toolchain::provision::rust::RustFor;
use crate::toolchain::provision::{Supply, android_sysroot};

/// Where in the cache zig keeps the runtimes that it compiles.
pub const ZIG_CACHE: &str = "zig";

pub struct Chooser<'a> {
    pub supply: &'a mut Supply,
    pub facts: &'a mut Vec<Fact<String>>,
    pub host: Host,
    pub rust: Option<&'a RustFor>,
    pub target: &'a Target,
    pub options: &'a Options,
}

impl Chooser<'_> {
    pub fn choose(mut self, minimums: &mut MinimumOs) -> Result<(Toolchain, Option<Ndk>)> {
        let toolchain = match self.target.family {
            _ if self.target.is_host() => compilers::native(wrapper::is_wrapper),
            Family::Android => return self.android(&mut minimums.api_level),
            Family::Macos => self.macos()?,
            Family::Linux | Family::Windows => {
                let (program, library) = self.zig()?;
                Toolchain::Zig { program, library, cache: self.supply.cache.path(ZIG_CACHE) }
            }
        };
        Ok((toolchain, None))
    }

    fn android(mut self, api_level: &mut u32) -> Result<(Toolchain, Option<Ndk>)> {
        let folder = self.options.project.clone().map_or_else(std::env::current_dir, Ok)?;
        let found = ndk::find(&self.host, &folder)?;
        let describe = |ndk: &Ndk| format!("{} in {}", ndk.version, ndk.root.display());
        if let Some(ndk) = self.keep(found, describe) {
            if self.options.platform.is_none() {
                // Later NDKs drop the oldest levels.
                *api_level = ndk.levels(self.target).first().map_or(0, |it| *it).max(*api_level);
            }
            return Ok((ndk.toolchain(self.target, *api_level)?, Some(ndk)));
        }
        let rust = self.rust.context(
            "there is no NDK, and the sysroot that stands in for it is made from parts of Rust: \
             install Rust, or set ANDROID_NDK_HOME",
        )?;
        // lld needs no index in an archive of ELF objects, but Apple's `ar` drops such members.
        let compiler = self.clang(self.host.os == Os::Linux)?;
        let sysroot =
            android_sysroot::get(self.supply, &rust.rust, &compiler, self.target, *api_level)?;
        let builtins = rust.builtins(&self.target.triple);
        Ok((Toolchain::AndroidStubs { compiler, sysroot, lld: self.lld()?, builtins }, None))
    }

    fn macos(&mut self) -> Result<Toolchain> {
        let generated = self.supply.cache.path(provision::macos_sdk::FOLDER);
        let found = macos_sdk::find(&self.host, &generated)?;
        let on_mac = self.host.os == Os::Macos;
        if let Some(sdk) = self.keep(found, |sdk| sdk.display().to_string()) {
            let lld = (!on_mac).then(|| self.lld()).transpose()?;
            let stubs = (!on_mac).then(|| provision::macos_sdk::readable_stubs(self.supply, &sdk));
            let stubs = stubs.transpose()?.flatten();
            return Ok(Toolchain::MacosSdk { compiler: self.clang(on_mac)?, sdk, stubs, lld });
        }
        let (program, library) = self.zig()?;
        let sdk = provision::macos_sdk::get(self.supply, self.target, &library)?;
        let compiler = Compiler::Zig { program, library };
        Ok(Toolchain::MacosStubs { compiler, sdk, lld: self.lld()? })
    }

    /// The machine's clang, or else the one inside zig, which other targets need anyway.
    fn clang(&mut self, any_archiver: bool) -> Result<Compiler> {
        let describe = |compiler: &Compiler| match compiler {
            Compiler::Clang { program, .. } | Compiler::Zig { program, .. } => {
                program.display().to_string()
            }
        };
        match self.keep(compilers::clang(&self.host, any_archiver), describe) {
            Some(clang) => Ok(clang),
            None => self.zig().map(|(program, library)| Compiler::Zig { program, library }),
        }
    }

    fn zig(&mut self) -> Result<(PathBuf, PathBuf)> {
        let mut found = compilers::zig(&self.host);
        if found.value.is_none() {
            let root = self.supply.conda("zig's C compiler", "zig-0.15", &["zig=0.15"])?;
            let program = root.join("bin").join(self.host.executable("zig"));
            found = found.found((program, root.join("lib").join("zig")), "conda-forge");
        }
        Ok(self.keep(found, |(program, _)| program.display().to_string()).unwrap_or_default())
    }

    fn lld(&mut self) -> Result<PathBuf> {
        let mut found = compilers::lld(&self.host, self.rust.map(|it| &it.rust));
        if found.value.is_none() {
            found =
                found.found(self.supply.conda("lld", "lld", &["lld"])?.join("bin"), "conda-forge");
        }
        let folder = self.keep(found, |folder| folder.display().to_string()).unwrap_or_default();
        match self.rust.filter(|it| folder.starts_with(&it.rust.sysroot)) {
            Some(it) if self.host.os == Os::Macos => {
                provision::lld::with_libraries(self.supply, &folder, &it.rust.sysroot.join("lib"))
            }
            _ => Ok(folder),
        }
    }

    fn keep<T>(&mut self, fact: Fact<T>, describe: impl FnOnce(&T) -> String) -> Option<T> {
        self.facts.push(fact.described(describe));
        fact.value
    }
}
