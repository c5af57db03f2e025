//! The headers of Android's C library.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::workshop::announce;
use crate::support::cache::Cache;
use crate::support::download::{Download, Network, Pin};
use crate::support::variables::{self, AOSP_MIRROR, BIONIC};
use crate::toolchain::discover::{Fact, Host};

/// Of March 2025, as the table of symbols is.
const COMMIT: &str = "731631f300090436d7f5df80d50b6275c8c60a93";
pub const ENTRY: &str = "android/bionic-731631f";
const PIN: Pin = Pin::Contents {
    sha256: "fc69d5341643ac24be2fe175d8ca7f0857ee7550d2ec19bf39c279f209013c4e",
    under: &["include", "kernel", "NOTICE"],
};

/// The `libc` folder of the user's own copy.
pub fn named(host: &Host) -> Result<Fact<PathBuf>> {
    let fact = Fact::new("bionic's headers");
    let Some(folder) = host.path(BIONIC) else { return Ok(fact) };
    for file in ["libc/include/stdio.h", "libc/kernel/uapi/linux/types.h"] {
        ensure!(
            folder.join(file).is_file(),
            "{BIONIC} names {}, which has no {file}: name a copy of AOSP's bionic, or unset it",
            folder.display()
        );
    }
    Ok(fact.found(folder.join("libc"), BIONIC))
}

pub fn downloaded(fact: Fact<PathBuf>, cache: &Cache) -> Fact<PathBuf> {
    fact.found(cache.path(ENTRY), "AOSP, when C first needs them")
}

pub fn download(cache: &Cache, offline: bool) -> Result<()> {
    let archive = Download {
        what: "bionic's headers".to_owned(),
        server: variables::text(AOSP_MIRROR)
            .unwrap_or("https://android.googlesource.com".to_owned()),
        mirror: AOSP_MIRROR,
        path: format!("platform/bionic/+archive/{COMMIT}/libc.tar.gz"),
        pin: PIN,
        bytes: None,
    };
    let fill = |folder: &Path| {
        if !offline {
            announce("Fetching", "bionic's headers from AOSP");
        }
        archive.unpack(cache, folder, &Network { offline, ..Network::default() })
    };
    cache.get_or_fill(ENTRY, fill).map(drop).with_context(|| {
        format!(
            "C and C++ for Android need bionic's headers. {BIONIC} can name a folder with \
             AOSP's libc/include and libc/kernel, since they could not be fetched"
        )
    })
}
