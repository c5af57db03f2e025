//! The Android NDK, found where cargo-ndk and Gradle look.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clforge_targets::{Family, Target, Toolchain};

use super::gradle::{self, Gradle};
use super::{Fact, Host};
use crate::support::files::read_text;

const NDK_VARIABLES: [&str; 4] =
    ["ANDROID_NDK_HOME", "ANDROID_NDK_ROOT", "ANDROID_NDK_PATH", "NDK_HOME"];
const SDK_VARIABLES: [&str; 3] = ["ANDROID_HOME", "ANDROID_SDK_ROOT", "ANDROID_SDK_HOME"];
/// The first release with the unwinder that Rust's standard library links to.
const OLDEST_RELEASE: u32 = 23;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ndk {
    pub root: PathBuf,
    pub version: String,
    prebuilt: PathBuf,
}

/// `folder` is the project's, which may lie in a Gradle project. It is an error if a
/// setting names something that is no usable NDK: building without one would hide the mistake.
pub fn find(host: &Host, folder: &Path) -> Result<Fact<Ndk>> {
    let mut fact = Fact::new("NDK");
    let gradle = Gradle::around(folder);
    let from_file = |(path, file): (PathBuf, PathBuf)| (path, file.display().to_string());
    let from_variable = |name: &str| Some((host.path(name)?, name.to_owned()));

    let variables = NDK_VARIABLES.into_iter().filter_map(from_variable);
    let mut named = variables.chain(gradle.ndk_path.map(from_file));
    if let Some((path, source)) = named.next() {
        for (other, its_source) in named.filter(|(other, _)| *other != path) {
            fact.reject(other.display(), format!("{source} comes before {its_source}"));
        }
        let newest = versions_in(&path).into_iter().next();
        let ndk = Ndk::open(host, newest.as_ref().unwrap_or(&path)).with_context(|| {
            format!("{source} names {}, which is no usable NDK", path.display())
        })?;
        return Ok(fact.found(ndk, source));
    }

    let usual = match host.os {
        Family::Linux | Family::Android => host.path("HOME").map(|home| home.join("Android/Sdk")),
        Family::Macos => host.path("HOME").map(|home| home.join("Library/Android/sdk")),
        Family::Windows => host.path("LOCALAPPDATA").map(|data| data.join("Android").join("Sdk")),
    };
    let sdks = (gradle.sdk.map(from_file).into_iter())
        .chain(SDK_VARIABLES.into_iter().filter_map(from_variable))
        .chain(usual.map(|sdk| (sdk, "Android Studio's usual folder".to_owned())));
    for (sdk, source) in sdks {
        let mut candidates: Vec<_> =
            versions_in(&sdk.join("ndk")).into_iter().map(|it| (it, source.clone())).collect();
        candidates.extend(Some((sdk.join("ndk-bundle"), source)).filter(|it| it.0.is_dir()));
        if candidates.is_empty() {
            fact.reject(sdk.display(), "it has no NDK");
        } else if let Some((version, file)) = &gradle.ndk_version {
            let source = format!("ndkVersion in {}", file.display());
            let ndk = Ndk::open(host, &sdk.join("ndk").join(version)).with_context(|| {
                format!(
                    "{source} names {version}, which {} lacks: run `sdkmanager --install \
                     'ndk;{version}'`, or name another NDK in ANDROID_NDK_HOME",
                    sdk.display()
                )
            })?;
            return Ok(fact.found(ndk, source));
        }
        for (root, source) in candidates {
            match Ndk::open(host, &root) {
                Ok(ndk) => return Ok(fact.found(ndk, source)),
                Err(reason) => fact.reject(root.display(), reason),
            }
        }
    }
    Ok(fact)
}

/// The children of `folder` that are named by a version, the highest first.
fn versions_in(folder: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut versions: Vec<_> =
        children.filter_map(|it| Some((numbers(it.file_name().to_str()?)?, it.path()))).collect();
    versions.sort();
    versions.into_iter().rev().map(|(_, path)| path).collect()
}

fn numbers(version: &str) -> Option<Vec<u32>> {
    version.split('-').next()?.split('.').map(|number| number.parse().ok()).collect()
}

impl Ndk {
    pub fn open(host: &Host, root: &Path) -> Result<Self> {
        ensure!(root.is_dir(), "there is no such folder");
        let version = read_text(&root.join("source.properties"))
            .ok()
            .and_then(|text| gradle::property(&text, "Pkg.Revision"))
            .context("it has no source.properties with a Pkg.Revision")?;
        let release = numbers(&version).with_context(|| format!("`{version}` is no version"))?[0];
        ensure!(release >= OLDEST_RELEASE, "it is r{release}, and Rust needs r{OLDEST_RELEASE}");
        let system = match host.os {
            Family::Linux | Family::Android => "linux",
            Family::Macos => "darwin",
            Family::Windows => "windows",
        };
        // Google's folders say x86_64 even on Apple silicon. Others have ported the NDK to ARM.
        let all = root.join("toolchains").join("llvm").join("prebuilt");
        let prebuilt = [std::env::consts::ARCH, "x86_64"]
            .map(|arch| all.join(format!("{system}-{arch}")))
            .into_iter()
            .find(|folder| folder.join("bin").join(host.executable("clang")).is_file())
            .with_context(|| format!("it has no clang for {system} in {}", all.display()))?;
        Ok(Self { root: root.to_owned(), version, prebuilt })
    }

    /// Where it keeps one of LLVM's programs.
    pub fn program(&self, host: &Host, name: &str) -> PathBuf {
        self.prebuilt.join("bin").join(host.executable(name))
    }

    /// The API levels that it can build `target` for, the lowest first.
    pub fn levels(&self, target: &Target) -> Vec<u32> {
        let folders = versions_in(&self.libraries(target));
        folders.iter().rev().filter_map(|level| level.file_name()?.to_str()?.parse().ok()).collect()
    }

    pub fn toolchain(&self, target: &Target, api_level: u32) -> Result<Toolchain> {
        let levels = self.levels(target);
        ensure!(
            levels.contains(&api_level),
            "NDK {} has no API level {api_level} for {target}: choose --platform from {}",
            self.version,
            levels.iter().map(u32::to_string).collect::<Vec<_>>().join(", ")
        );
        let arch = target.library_folder.as_deref().and_then(|folder| folder.split('-').next());
        let name = format!("libclang_rt.builtins-{}-android.a", arch.unwrap_or_default());
        let builtins = ["lib", "lib64"]
            .into_iter()
            .flat_map(|lib| versions_in(&self.prebuilt.join(lib).join("clang")))
            .map(|clang| clang.join("lib").join("linux").join(&name))
            .find(|file| file.is_file());
        Ok(Toolchain::Ndk { prebuilt: self.prebuilt.clone(), builtins })
    }

    /// The folder that holds `libc++_shared.so`, and a folder for each API level.
    pub fn libraries(&self, target: &Target) -> PathBuf {
        let folder = target.library_folder.as_deref().unwrap_or_default();
        self.prebuilt.join("sysroot").join("usr").join("lib").join(folder)
    }
}

#[cfg(test)]
mod tests {
    use clforge_testkit::write;

    use super::*;

    fn lay_out(root: &Path, version: &str, clang: &str) {
        write(root.join("source.properties"), format!("Pkg.Revision = {version}\r\n"));
        write(root.join("toolchains/llvm/prebuilt").join(clang), "");
    }

    fn version(host: &Host, folder: &Path) -> Option<String> {
        find(host, folder).unwrap().value.map(|ndk| ndk.version)
    }

    #[test]
    fn each_host_has_its_usual_sdk_and_its_own_tools() {
        let table = [
            (Family::Linux, "HOME", "Android/Sdk", "linux-x86_64/bin/clang"),
            (Family::Macos, "HOME", "Library/Android/sdk", "darwin-x86_64/bin/clang"),
            (Family::Windows, "LOCALAPPDATA", "Android/Sdk", "windows-x86_64/bin/clang.exe"),
        ];
        for (owner, _, sdk, clang) in table {
            let home = tempfile::tempdir().unwrap();
            for version in ["9.9.9", "26.10.1", "26.9.1"] {
                lay_out(&home.path().join(sdk).join("ndk").join(version), version, clang);
            }
            for (os, variable, ..) in table {
                let found = version(&Host::with(os, &[(variable, home.path())]), home.path());
                assert_eq!(found.as_deref(), (os == owner).then_some("26.10.1"), "{os:?}");
            }
        }
    }

    #[test]
    fn variables_come_before_gradle_and_gradle_before_the_newest() {
        let scratch = tempfile::tempdir().unwrap();
        let (sdk, project) = (scratch.path().join("sdk"), scratch.path().join("app project"));
        for version in ["25.0.0", "26.0.0", "27.0.0", "28.0.0-beta1"] {
            lay_out(&sdk.join("ndk").join(version), version, "linux-x86_64/bin/clang");
        }
        let bare = Host::with(Family::Linux, &[]);
        let found = |host| version(host, &project.join("rust"));
        assert_eq!(found(&bare), None);
        write(project.join("local.properties"), "\u{feff}sdk.dir=../sdk\r\n");
        assert_eq!(found(&bare).unwrap(), "28.0.0-beta1");
        write(project.join("app/build.gradle"), "ndkVersion '24.0.0'");
        assert!(find(&bare, &project).unwrap_err().to_string().contains("'ndk;24.0.0'"));
        write(project.join("app/build.gradle"), "ndkVersion '27.0.0'");
        assert_eq!(found(&bare).unwrap(), "27.0.0");
        write(project.join("local.properties"), "ndk.dir=../sdk/ndk/26.0.0");
        assert_eq!(found(&bare).unwrap(), "26.0.0");
        let told = Host::with(Family::Linux, &[("NDK_HOME", &sdk.join("ndk/25.0.0"))]);
        assert_eq!(found(&told).unwrap(), "25.0.0");
        assert!(
            find(&told, &project).unwrap().rejected[0].reason.contains("NDK_HOME comes before")
        );
    }

    #[test]
    fn an_old_ndk_is_passed_over_unless_it_was_asked_for() {
        let sdk = tempfile::tempdir().unwrap();
        let old = sdk.path().join("ndk-bundle");
        lay_out(&old, "21.4.7", "linux-x86_64/bin/clang");
        let search = |name, path| find(&Host::with(Family::Linux, &[(name, path)]), sdk.path());
        let fact = search("ANDROID_HOME", sdk.path()).unwrap();
        assert!(fact.value.is_none() && fact.rejected[0].reason.contains("r21"));
        let error = format!("{:#}", search("ANDROID_NDK_HOME", &old).unwrap_err());
        assert!(error.contains("ANDROID_NDK_HOME names") && error.contains("needs r23"), "{error}");
    }
}
