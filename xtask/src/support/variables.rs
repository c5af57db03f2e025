//! The toolkit's own environment variables, and those that it shares with cargo, cargo-ndk and adb.
//!
//! A test holds `docs/settings.md` to this list. A twin is another program, with a list of its own.

use std::env;
use std::ffi::OsString;

pub const ANDROID_ROOT: &str = "CLFORGE_ANDROID_ROOT";
pub const ANDROID_SERIAL: &str = "ANDROID_SERIAL";
pub const AOSP_MIRROR: &str = "CLFORGE_AOSP_MIRROR";
pub const BIONIC: &str = "CLFORGE_BIONIC";
pub const CACHE: &str = "CLFORGE_CACHE";
pub const CACHE_LIMIT: &str = "CLFORGE_CACHE_LIMIT";
pub const COMPILER_ADDITIONS: &str = "CLFORGE_COMPILER_ADDITIONS";
pub const CRATES_MIRROR: &str = "CLFORGE_CRATES_MIRROR";
pub const CONDA_MIRROR: &str = "CLFORGE_CONDA_MIRROR";
pub const DEBIAN_KEYRING: &str = "CLFORGE_DEBIAN_KEYRING";
pub const DEBIAN_MIRROR: &str = "CLFORGE_DEBIAN_MIRROR";
pub const DEVICE: &str = "CLFORGE_DEVICE";
pub const FORWARDER: &str = "CLFORGE_FORWARDER";
pub const GLIBC: &str = "CLFORGE_GLIBC";
pub const LINK_LIBCXX_SHARED: &str = "CARGO_NDK_LINK_LIBCXX_SHARED";
pub const MACOS_MIN: &str = "MACOSX_DEPLOYMENT_TARGET";
pub const NDK_MIRROR: &str = "CLFORGE_NDK_MIRROR";
pub const OFFLINE: &str = "CARGO_NET_OFFLINE";
pub const OPENCL_SDK: &str = "CLFORGE_OPENCL_SDK";
pub const OUTPUT_DIR: &str = "CARGO_NDK_OUTPUT_PATH";
pub const PLATFORM: &str = "CARGO_NDK_PLATFORM";
pub const RUSTC_SETTINGS: &str = "CLFORGE_RUSTC_SETTINGS";
pub const SIGN: &str = "CLFORGE_SIGN";
pub const SIGNED_TARGET: &str = "CLFORGE_TARGET";
pub const TARGET: &str = "CARGO_NDK_TARGET";

/// An empty one counts as unset.
pub fn get(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

pub fn text(name: &str) -> Option<String> {
    get(name).map(|value| value.to_string_lossy().into_owned())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;

    use clforge_testkit::workspace;
    use regex_lite::Regex;

    fn names(pattern: &str, file: &str) -> BTreeSet<String> {
        let text = fs::read_to_string(workspace().join(file)).unwrap();
        Regex::new(pattern).unwrap().captures_iter(&text).map(|it| it[1].to_owned()).collect()
    }

    #[test]
    fn the_manual_has_each_variable_of_the_lists_and_the_code_no_other() {
        let lists = [
            "xtask/src/support/variables.rs",
            "toolchains/twin/src/settings.rs",
            "toolchains/opencl/src/candidates.rs",
        ];
        let listed = lists.iter().flat_map(|file| names(r#"&str = "([A-Z_]+)";"#, file));
        let manual = names(r"`([A-Z]+_[A-Z_]+)`", "docs/settings.md");
        assert_eq!(BTreeSet::from_iter(listed), manual);
        for file in walkdir::WalkDir::new(workspace().join("xtask/src")) {
            let file = file.unwrap().into_path();
            if file.is_file() && !file.ends_with(lists[0]) {
                let own =
                    names(r#"(?:= |var\(|var_os\(|env\()"(CLFORGE_\w+)""#, file.to_str().unwrap());
                assert_eq!(own, BTreeSet::new(), "{} is not the list", file.display());
            }
        }
    }
}
