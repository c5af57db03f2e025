//! Telling what a build or a release left among the sources.

use std::path::Path;

/// The two files that every release's folder has.
pub const MANIFEST: &str = "manifest.json";
pub const SBOM: &str = "sbom.cdx.json";
/// The extension of the folder in which a release is put together.
pub const STAGING: &str = "clforge";

/// Whether `path` is the folder of a build or a release, or what CMake leaves when it builds in
/// the sources.
pub fn is_output(path: &Path) -> bool {
    let has = |name: &str| path.join(name).exists();
    let is_marked = || {
        ["CACHEDIR.TAG", "meson-private"].into_iter().any(has)
            || has("CMakeCache.txt") && !has("CMakeLists.txt")
            || has(MANIFEST) && has(SBOM)
            || path.extension().is_some_and(|it| it == STAGING)
    };
    ["CMakeCache.txt", "CMakeFiles"].iter().any(|it| path.ends_with(it))
        || path.is_dir() && is_marked()
}
