//! Whether a package's own sources need the headers.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::project::source_files;

const EXTENSIONS: [&str; 8] = ["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "m"];
const SIGNS: [&str; 5] = ["<CL/", "\"CL/", "<OpenCL/", "\"OpenCL/", "find_package(OpenCL"];
/// Khronos's C++ bindings, which systems package apart from the C headers.
pub const BINDINGS: [&str; 2] = ["opencl.hpp", "cl2.hpp"];
/// How far into a file an include is looked for.
const HEAD: u64 = 256 << 10;

/// Whether the package in `folder` has a build script, and a source that includes OpenCL's headers.
pub fn is_included_by(folder: &Path) -> bool {
    folder.join("build.rs").is_file() && source_files(folder).iter().any(|it| mentions(it, &SIGNS))
}

/// Whether a source in `folder` includes the C++ bindings, of which the project has no copy.
pub fn wants_bindings(folder: &Path) -> bool {
    let files = source_files(folder);
    !files.iter().any(|file| BINDINGS.iter().any(|name| file.ends_with(name)))
        && files.iter().any(|file| mentions(file, &["CL/opencl.hpp", "CL/cl2.hpp"]))
}

fn mentions(path: &Path, signs: &[&str]) -> bool {
    let is_source = path.extension().is_some_and(|it| EXTENSIONS.iter().any(|one| it == *one));
    let mut head = Vec::new();
    (is_source || path.ends_with("build.rs") || path.ends_with("CMakeLists.txt"))
        && File::open(path).and_then(|file| file.take(HEAD).read_to_end(&mut head)).is_ok()
        && signs.iter().any(|sign| memchr::memmem::find(&head, sign.as_bytes()).is_some())
}

#[cfg(test)]
mod tests {
    use clforge_testkit::write;

    #[test]
    fn the_bindings_are_wanted_where_they_are_included_and_not_carried() {
        let project = tempfile::tempdir().unwrap();
        let wants = |name: &str, text: &str| {
            write(project.path().join(name), text);
            super::wants_bindings(project.path())
        };
        assert!(!wants("a.cpp", "#include <CL/cl.h>"));
        assert!(wants("src/b.h", "#include <CL/opencl.hpp>"));
        assert!(!wants("third_party/opencl.hpp", ""));
    }
}
