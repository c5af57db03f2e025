//! Apple's SDK for macOS.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail};
use clforge_targets::Family;

use super::{Fact, Host};
use crate::support::process;

/// `generated` is the folder of clforge's own stand-ins, which `env` puts into `SDKROOT`.
pub fn find(host: &Host, generated: &Path) -> Result<Fact> {
    let mut fact = Fact::new("macOS SDK");
    if let Some(sdk) = host.path("SDKROOT") {
        let is_for_macos = sdk.join("System/Library/Frameworks/OpenCL.framework").is_dir();
        if sdk.starts_with(generated) {
            fact.reject(sdk.display(), "clforge generated it");
        } else if is_for_macos && sdk.join("usr/lib/libSystem.tbd").is_file() {
            return Ok(fact.found(sdk, "SDKROOT"));
        } else if host.os == Family::Macos {
            // Xcode sets it to the SDK of whichever system it is building for.
            fact.reject(sdk.display(), "it is not an SDK for macOS");
        } else {
            bail!(
                "SDKROOT names {}, which lacks usr/lib/libSystem.tbd or OpenCL.framework: \
                 set it to a MacOSX.sdk, or unset it",
                sdk.display()
            );
        }
    }
    let Some(xcrun) = host.program("xcrun").filter(|_| host.os == Family::Macos) else {
        return Ok(fact);
    };
    let mut command = Command::new(xcrun);
    command.args(["--sdk", "macosx", "--show-sdk-path"]).env_remove("SDKROOT");
    match process::read(&mut command, Duration::from_secs(120)) {
        Ok(sdk) => Ok(fact.found(PathBuf::from(sdk), "xcrun")),
        Err(error) => bail!("{error}\nInstall Apple's tools with\n  xcode-select --install"),
    }
}

#[cfg(all(test, unix))]
mod tests {
    use clforge_testkit::{fake_program, write};

    use super::*;

    #[test]
    fn each_host_takes_the_sdk_that_suits_it() {
        let scratch = tempfile::tempdir().unwrap();
        let [real, phone, generated, unset] =
            ["MacOSX.sdk", "iPhoneOS.sdk", "cache", ""].map(|name| match name {
                "" => PathBuf::new(),
                name => scratch.path().join(name),
            });
        for sdk in [&real, &phone, &generated] {
            write(sdk.join("usr/lib/libSystem.tbd"), "");
        }
        write(real.join("System/Library/Frameworks/OpenCL.framework/OpenCL.tbd"), "");
        fake_program(scratch.path().join("xcrun"), "echo /Xcode/$2.sdk");
        let xcode = PathBuf::from("/Xcode/macosx.sdk");
        for (os, variable, expected) in [
            (Family::Linux, &real, Some(Some(&real))),
            (Family::Linux, &unset, Some(None)),
            (Family::Linux, &generated, Some(None)),
            (Family::Windows, &phone, None),
            (Family::Macos, &real, Some(Some(&real))),
            (Family::Macos, &phone, Some(Some(&xcode))),
            (Family::Macos, &unset, Some(Some(&xcode))),
        ] {
            let host = Host::with(os, &[("SDKROOT", variable), ("PATH", scratch.path())]);
            let found = find(&host, &generated).ok().map(|fact| fact.value);
            assert_eq!(found.as_ref().map(Option::as_ref), expected, "{os:?} {variable:?}");
        }
    }
}
