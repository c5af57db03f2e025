//! One spelling for a folder that other programs are told about.

use std::path::{Component, Path, PathBuf};

/// The absolute `path` with each `..` resolved as the system does it, and its other links kept.
///
/// zig would drop the name before a `..`: that is another folder after a link, and never the
/// spelling that it was told to replace.
pub fn without_parents(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        if part != Component::ParentDir {
            plain.push(part);
            continue;
        }
        if plain.is_symlink() {
            plain = plain.canonicalize().unwrap_or(plain);
        }
        plain.pop();
    }
    plain
}

#[cfg(all(test, unix))]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_parent_is_that_of_the_real_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        fs::create_dir_all(root.join("far/deep")).unwrap();
        symlink("far/deep", root.join("link")).unwrap();
        for (given, plain) in [
            ("far/deep/../../new", "new"),
            ("link/../new", "far/new"),
            ("far/../link/new", "link/new"),
            ("absent/../new", "new"),
        ] {
            assert_eq!(without_parents(&root.join(given)), root.join(plain));
        }
        assert_eq!(without_parents(Path::new("/../new")), Path::new("/new"));
    }
}
