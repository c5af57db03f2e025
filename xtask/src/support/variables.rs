//! The toolkit's own environment variables, and those that it shares with cargo, cargo-ndk and adb.
//!
//! A test holds `docs/settings.md` to this list. A twin is another program, with a list of its own.

use std::env;
use std::ffi::OsString;

pub const ANDROID_ROOT: &str = "CLFORGE_ANDROID_ROOT";
pub const ANDROID_SERIAL: &str = "ANDROID_SERIAL";
pub const CACHE: &str = "CLFORGE_CACHE";
pub const CACHE_LIMIT: &str = "CLFORGE_CACHE_LIMIT";
pub const COMPILER_ADDITIONS: &str = "CLFORGE_COMPILER_ADDITIONS";
pub const DEVICE: &str = "CLFORGE_DEVICE";
pub const FORWARDER: &str = "CLFORGE_FORWARDER";
pub const GLIBC: &str = "CLFORGE_GLIBC";
pub const LINK_LIBCXX_SHARED: &str = "CARGO_NDK_LINK_LIBCXX_SHARED";
pub const MACOS_MIN: &str = "MACOSX_DEPLOYMENT_TARGET";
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
