//! What stands in for Apple's SDK: libSystem's headers and symbols, as zig carries them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clforge_targets::{Arch, Target, macos};

use super::{Supply, copy_tree};
use crate::cache;

/// The cache's folder of generated SDKs.
pub const FOLDER: &str = "macos";

/// `zig` is zig's `lib` folder.
pub fn get(supply: &mut Supply, target: &Target, zig: &Path) -> Result<PathBuf> {
    let listing = zig.join("libc/darwin/libSystem.tbd");
    let size = fs::metadata(&listing).map(|file| file.len()).ok();
    let key = cache::key(format!("{} {zig:?} {size:?}", env!("CARGO_PKG_VERSION")));
    supply.generated(&format!("an SDK for {target}"), &format!("{FOLDER}/{target}-{key}"), |sdk| {
        let listing = fs::read_to_string(&listing)
            .with_context(|| format!("cannot read {}: update zig", listing.display()))?;
        fs::create_dir_all(sdk.join("usr/lib"))?;
        for (name, text) in macos::system_stubs(target.arch, &listing) {
            fs::write(sdk.join("usr/lib").join(name), text)?;
        }
        // zig's versions differ in which of these they have.
        let arch = if target.arch == Arch::Arm64 { "aarch64" } else { target.arch.name() };
        let folders = ["any-darwin-any", "any-macos-any", &format!("{arch}-macos-none")];
        let folders = folders.map(|name| zig.join("libc/include").join(name));
        let mut present = folders.iter().filter(|folder| folder.is_dir());
        present.try_for_each(|folder| copy_tree(folder, &sdk.join("usr/include")))
    })
}
