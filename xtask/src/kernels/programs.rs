//! Which OpenCL C a package has.

use std::fs;
use std::path::{Path, PathBuf};

use crate::project::settings::Program;
use crate::project::{Package, source_files};

pub struct Source {
    pub folder: PathBuf,
    pub program: Program,
    pub is_listed: bool,
}

/// What it lists, or else each `.cl` file that may define a kernel.
pub fn of(package: &Package) -> Vec<Source> {
    let (listed, folder) = (&package.settings.kernels, &package.folder);
    let source = |program| Source { folder: folder.clone(), program, is_listed: listed.is_some() };
    listed.clone().unwrap_or_else(|| found_in(folder)).into_iter().map(source).collect()
}

fn found_in(folder: &Path) -> Vec<Program> {
    let has_kernel = |text: Vec<u8>| memchr::memmem::find(&text, b"kernel").is_some();
    let program = |path: PathBuf| {
        path.extension().filter(|it| *it == "cl" && fs::read(&path).is_ok_and(has_kernel))?;
        let file = path.strip_prefix(folder).ok()?.display().to_string();
        Some(Program { files: vec![file], options: String::new() })
    };
    source_files(folder).into_iter().filter_map(program).collect()
}
