//! Whether a package's own sources need the headers.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::project::source_files;

const EXTENSIONS: [&str; 8] = ["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "m"];
const SIGNS: [&str; 5] = ["<CL/", "\"CL/", "<OpenCL/", "\"OpenCL/", "find_package(OpenCL"];
/// How far into a file an include is looked for.
const HEAD: u64 = 256 << 10;

/// Whether the package in `folder` has a build script, and a source that includes OpenCL's headers.
pub fn is_included_by(folder: &Path) -> bool {
    folder.join("build.rs").is_file() && source_files(folder).iter().any(|it| mentions_headers(it))
}

fn mentions_headers(path: &Path) -> bool {
    let is_source = path.extension().is_some_and(|it| EXTENSIONS.iter().any(|one| it == *one));
    let mut head = Vec::new();
    (is_source || path.ends_with("build.rs") || path.ends_with("CMakeLists.txt"))
        && File::open(path).and_then(|file| file.take(HEAD).read_to_end(&mut head)).is_ok()
        && SIGNS.iter().any(|sign| memchr::memmem::find(&head, sign.as_bytes()).is_some())
}
