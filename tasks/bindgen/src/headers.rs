//! Runs bindgen over the Khronos headers so that the result is the same on every host.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use bindgen::{Builder, Formatter, RustEdition, RustTarget};
use tempfile::TempDir;

/// All that the headers take from libc. bindgen maps these names to Rust's portable types.
const LIBC: &str = "
#pragma once
typedef __SIZE_TYPE__ size_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __INT8_TYPE__ int8_t;
typedef __INT16_TYPE__ int16_t;
typedef __INT32_TYPE__ int32_t;
typedef __INT64_TYPE__ int64_t;
typedef __UINT8_TYPE__ uint8_t;
typedef __UINT16_TYPE__ uint16_t;
typedef __UINT32_TYPE__ uint32_t;
typedef __UINT64_TYPE__ uint64_t;
";

/// The constants from outside `cl.h` that are wanted. The rest belong to vendors' extensions.
const EXTENSION_CONSTANTS: &str = "CL_PLATFORM_NOT_FOUND_KHR|CL_PLATFORM_ICD_SUFFIX_KHR|\
    CL_DEVICE_HALF_FP_CONFIG|CL_DEVICE_BOARD_NAME_AMD|CL_DEVICE_PCI_BUS_INFO_KHR|\
    CL_DEVICE_TOPOLOGY_AMD|CL_DEVICE_COMPUTE_CAPABILITY_M.*_NV";

pub struct Headers {
    include: PathBuf,
    libc: TempDir,
}

impl Headers {
    pub fn new(include: &Path) -> Result<Self> {
        let header = include.join("CL/cl_icd.h");
        ensure!(header.is_file(), "{} is missing", header.display());
        let libc = tempfile::tempdir()?;
        fs::write(libc.path().join("stdint.h"), LIBC)?;
        fs::write(libc.path().join("stddef.h"), "#include <stdint.h>\n")?;
        Ok(Self { include: include.to_owned(), libc })
    }

    /// The functions that a program for this version of OpenCL sees, as tokens on one line.
    pub fn declarations(&self, version: (u8, u8)) -> Result<String> {
        let builder = self.builder(version, "cl_ext.h").allowlist_function("cl.*");
        Ok(builder.generate()?.to_string())
    }

    /// The table of functions that every installable driver has, as tokens on one line.
    pub fn dispatch_table(&self) -> Result<String> {
        let builder = self.builder((3, 0), "cl_icd.h").allowlist_type("_cl_icd_dispatch");
        let builder = builder.allowlist_recursively(false);
        Ok(builder.generate()?.to_string())
    }

    /// Types, constants, and a struct that loads `functions` at run time.
    pub fn dynamic_bindings(&self, functions: &[&str]) -> Result<String> {
        let bindings = self
            .builder((3, 0), "cl_ext.h")
            .allowlist_function(functions.join("|"))
            .allowlist_file(r".*[/\\]cl\.h")
            .allowlist_var(EXTENSION_CONSTANTS)
            .dynamic_library_name("Api")
            .wrap_unsafe_ops(true)
            .generate()?
            .to_string();
        // `Api` ends with a method for each function, which panics if the library lacks it. Callers
        // take the field instead, whose type makes them handle that.
        let (fields, _) =
            bindings.split_once("pub unsafe fn cl").context("bindgen wrote no methods")?;
        // The two differ only on 32-bit Windows, where OpenCL uses stdcall.
        Ok(fields.replace("extern \"C\"", "extern \"system\"") + "}\n")
    }

    fn builder(&self, (major, minor): (u8, u8), header: &str) -> Builder {
        let mut source = format!("#define CL_TARGET_OPENCL_VERSION {major}{minor}0\n");
        source += "#define CL_USE_DEPRECATED_OPENCL_1_0_APIS\n";
        for header in ["cl.h", "cl_gl.h", "cl_egl.h", header] {
            source += &format!("#include <CL/{header}>\n");
        }
        Builder::default()
            .header_contents("opencl.h", &source)
            .detect_include_paths(false)
            // On x86 the headers would bring in the SSE intrinsics.
            .clang_args(["--target=aarch64-unknown-linux-gnu", "-nostdinc", "-w"])
            .clang_args([self.libc.path(), &self.include].map(|at| format!("-I{}", at.display())))
            .rust_target(RustTarget::stable(85, 0).expect("a released version"))
            .rust_edition(RustEdition::Edition2024)
            .formatter(Formatter::None)
            .use_core()
            .layout_tests(false)
            .generate_comments(false)
            .disable_header_comment()
    }
}
