//! What stands in for Apple's SDK: libSystem's headers and symbols, as zig carries them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clforge_targets::{Arch, Target, macos};
use walkdir::WalkDir;

use super::{Supply, copy_tree};
use crate::support::cache;

/// The cache's folder of generated SDKs.
pub const FOLDER: &str = "macos";

/// `zig` is zig's `lib` folder.
pub fn get(supply: &mut Supply, target: &Target, zig: &Path) -> Result<PathBuf> {
    let listing = zig.join("libc/darwin/libSystem.tbd");
    // Another zig has another listing, also where it takes the place of this one.
    let sum = fs::read(&listing).map(cache::key).ok();
    let key = cache::key(format!("{} {zig:?} {sum:?}", macos::RULES));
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
        present.try_for_each(|folder| copy_tree(folder, &sdk.join("usr/include")))?;
        // They would hide those of the zlib that is linked.
        drop(["zlib.h", "zconf.h"].map(|it| fs::remove_file(sdk.join("usr/include").join(it))));
        Ok(())
    })
}

/// A copy of the link stubs of Apple's `sdk`, if lld cannot read them as they are.
pub fn readable_stubs(supply: &mut Supply, sdk: &Path) -> Result<Option<PathBuf>> {
    let listing = fs::read_to_string(sdk.join("usr/lib/libSystem.tbd"))?;
    if macos::without_variants(&listing) == listing {
        return Ok(None);
    }
    let key = cache::key(format!("{} {sdk:?} {listing}", macos::RULES));
    let copy = |folder: &Path| {
        let files = ["usr/lib", "System/Library"].map(|it| WalkDir::new(sdk.join(it)));
        for file in files.into_iter().flat_map(|it| it.follow_links(true)).flatten() {
            let to = folder.join(file.path().strip_prefix(sdk)?);
            let bytes = match file.path().extension().and_then(|it| it.to_str()) {
                Some("tbd") => macos::without_variants(&fs::read_to_string(file.path())?).into(),
                Some("a" | "o") => fs::read(file.path())?,
                _ => continue,
            };
            fs::create_dir_all(to.parent().unwrap_or(folder))?;
            fs::write(to, bytes)?;
        }
        Ok(())
    };
    supply.generated("link stubs that lld can read", &format!("{FOLDER}/sdk-{key}"), copy).map(Some)
}
