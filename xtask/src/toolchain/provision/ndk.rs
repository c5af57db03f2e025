//! Google's NDK, for a project that needs more of Android than the generated sysroot has.

use std::env::consts::{ARCH, OS};
use std::path::Path;

use anyhow::{Context, Result, bail};
use clforge_targets::Family;

use crate::support::cache::Cache;
use crate::support::download::{Download, Network, Pin};
use crate::support::{progress, variables};
use crate::toolchain::discover::ndk::{self, Ndk};
use crate::toolchain::discover::{Fact, Host};

pub const LICENCE: &str = "https://developer.android.com/studio/terms";
const RELEASE: &str = "r27d";

/// An installed NDK, or else the one that [`fetch`] left in the cache.
pub fn find(host: &Host, project: &Path, cache: &Cache) -> Result<Fact<Ndk>> {
    let installed = ndk::find(host, project)?;
    let Some(entry) = cache.get(&entry()).filter(|_| installed.value.is_none()) else {
        return Ok(installed);
    };
    let fetched =
        Ndk::open(host, &entry.join(format!("android-ndk-{RELEASE}"))).with_context(|| {
            format!("the NDK in {} is damaged: remove that folder", entry.display())
        })?;
    Ok(installed.found(fetched, "`clforge ndk`"))
}

/// The sizes and sums are those in Google's `repository2-3.xml`, which gives no other kind.
pub fn archive(host: &Host) -> Result<Download> {
    let (system, bytes, sha1) = match host.os {
        Family::Linux if ARCH == "x86_64" => {
            ("linux", 663_956_036, "22105e410cf29afcf163760cc95522b9fb981121")
        }
        Family::Macos => ("darwin", 839_006_233, "2970926d705988f79baa9b04c51b4f7914dd8c56"),
        Family::Windows => ("windows", 781_506_724, "56607cbccd3642d4a1991f6bb3114a00f884f426"),
        _ => bail!("Google has no NDK that runs on {OS} on {ARCH}"),
    };
    Ok(Download {
        what: format!("Android NDK {RELEASE}"),
        server: variables::text(variables::NDK_MIRROR)
            .unwrap_or("https://dl.google.com/android/repository".to_owned()),
        mirror: variables::NDK_MIRROR,
        path: format!("android-ndk-{RELEASE}-{system}.zip"),
        pin: Pin::Sha1(sha1),
        bytes: Some(bytes),
    })
}

/// For after the user has accepted [`LICENCE`].
pub fn fetch(cache: &Cache, archive: &Download, offline: bool) -> Result<()> {
    progress::status("Fetching", &archive.what);
    let network = Network { offline, ..Network::default() };
    let filled = cache.get_or_fill(&entry(), |folder| archive.unpack(cache, folder, &network));
    filled.map(drop).with_context(|| format!("cannot fetch {}", archive.what))
}

fn entry() -> String {
    format!("ndk/{RELEASE}")
}

#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests {
    use std::io::{Cursor, Write};

    use clforge_testkit::server::{Reply, Server};
    use clforge_testkit::write;
    use sha1::Digest;

    use super::*;
    use crate::support::cache::hex;

    const CLANG: &str = "toolchains/llvm/prebuilt/linux-x86_64/bin/clang";

    #[test]
    #[ignore = "needs curl"]
    fn a_fetched_ndk_is_used_until_one_is_installed() {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let options = zip::write::SimpleFileOptions::default();
        zip.add_symlink(format!("android-ndk-r27d/{CLANG}"), "clang-18", options).unwrap();
        for name in ["source.properties".to_owned(), format!("{CLANG}-18")] {
            zip.start_file(format!("android-ndk-r27d/{name}"), options).unwrap();
            zip.write_all(b"Pkg.Revision = 27.3.13750724\n").unwrap();
        }
        let zip = zip.finish().unwrap().into_inner();
        let pin = Pin::Sha1(hex(sha1::Sha1::digest(&zip)).leak());
        let server = Server::start(move |_| Reply::File(zip.clone()));

        let home = tempfile::tempdir().unwrap();
        let host = Host::with(Family::Linux, &[("HOME", home.path())]);
        let cache = Cache::at(home.path().join("cache"));
        let version = || find(&host, home.path(), &cache).unwrap().value.map(|it| it.version);
        assert_eq!(version(), None);
        let served = Download { server: server.url.clone(), pin, ..archive(&host).unwrap() };
        fetch(&cache, &served, false).unwrap();
        assert_eq!(server.requests()[0].path, "/android-ndk-r27d-linux.zip");
        assert_eq!(version().unwrap(), "27.3.13750724");

        let installed = home.path().join("Android/Sdk/ndk/25.2.1");
        write(installed.join("source.properties"), "Pkg.Revision = 25.2.1");
        write(installed.join(CLANG), "");
        assert_eq!(version().unwrap(), "25.2.1");
    }
}
