//! What the text inside a binary gives away: driver names, kernel source and build options.

use std::sync::LazyLock;

use clforge_opencl::System;
use regex_lite::Regex;

use crate::binary::printable;

/// The bare names under which phones offer OpenCL to apps, the usual one first.
pub fn driver_names() -> impl Iterator<Item = &'static str> {
    static CANDIDATES: LazyLock<Vec<String>> = LazyLock::new(|| System::Android64.candidates());
    CANDIDATES.iter().map(String::as_str).filter(|name| !name.contains('/'))
}

/// The loader's name on desktop Linux, which no phone has.
pub const DESKTOP_LOADER: &str = "libOpenCL.so.1";

const PTX: [&str; 6] =
    ["wmma.load", "wmma.mma", "mma.sync", "ldmatrix.sync", "shfl.sync", "cp.async"];

#[derive(Debug, Default)]
pub struct Strings {
    /// The drivers that it may open at run time.
    pub driver_names: Vec<&'static str>,
    /// Whether the only OpenCL library that it names is [`DESKTOP_LOADER`].
    pub desktop_loader_only: bool,
    /// An NVIDIA instruction in the source of a kernel, in a file that never names NVIDIA.
    pub unguarded_ptx: Option<&'static str>,
    /// A `-D` option whose value has a decimal comma.
    pub comma_option: Option<String>,
    /// A `-D` option whose value `printf` writes as the locale says.
    pub formatted_option: Option<String>,
}

impl Strings {
    pub fn scan(data: &[u8]) -> Self {
        // A list such as `-DSIZES=3,4` is legal, so only what cannot be one counts.
        static COMMA: LazyLock<Regex> = LazyLock::new(|| option(r"-?(\d+,\d+f|\d+,0\d+)"));
        static FORMATTED: LazyLock<Regex> = LazyLock::new(|| option(r"%\d*(\.[1-9]\d*)?l?[efg]f?"));

        let has = |text: &str| positions(data, text).next().is_some();
        let mut found = Self::default();
        if has("clGetPlatformIDs") {
            found.driver_names = driver_names().filter(|name| has(name)).collect();
            let is_desktops = |at: usize| data[at..].starts_with(DESKTOP_LOADER.as_bytes());
            found.desktop_loader_only = has(DESKTOP_LOADER)
                && found.driver_names.iter().all(|name| positions(data, name).all(is_desktops));
        }
        if !has("clBuildProgram") {
            return found;
        }
        if !has("NVIDIA") && !has("cl_nv_") {
            found.unguarded_ptx = PTX.into_iter().find(|name| is_inline_assembly(data, name));
        }
        for start in positions(data, "-D") {
            let rest = &data[start..data.len().min(start + 96)];
            if !rest.contains(&b'=') {
                continue;
            }
            let text = printable(rest);
            let matched = |pattern: &Regex| Some(pattern.captures(&text)?[1].to_owned());
            found.comma_option = found.comma_option.or_else(|| matched(&COMMA));
            found.formatted_option = found.formatted_option.or_else(|| matched(&FORMATTED));
        }
        found
    }
}

fn option(value: &str) -> Regex {
    Regex::new(&format!(r"^(-D ?[A-Za-z_]\w*={value})([^\w,]|$)")).expect("a valid pattern")
}

/// Whether `instruction` follows closely on `asm`. CUDA's own PTX modules have no such keyword.
fn is_inline_assembly(data: &[u8], instruction: &str) -> bool {
    positions(data, instruction)
        .any(|at| positions(&data[at.saturating_sub(64)..at], "asm").next().is_some())
}

fn positions(data: &[u8], text: &str) -> impl Iterator<Item = usize> {
    memchr::memmem::find_iter(data, text)
}
