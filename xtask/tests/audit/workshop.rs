//! Linking small binaries for any system, against stand-ins for that system's libraries.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use clforge_testkit::{run, tool, write};
use tempfile::TempDir;

const C_LIBRARY: &str = "malloc getrandom dlopen setlocale";
const OPENCL: &str = "clGetPlatformIDs clCreateCommandQueue clCreateCommandQueueWithProperties \
    clCreateBufferWithProperties";

pub struct Workshop {
    folder: TempDir,
    /// What a correct build for the system passes. Later flags override them.
    flags: String,
}

impl Workshop {
    pub fn android(triple: &str) -> Self {
        let flags = "-Wl,-z,max-page-size=16384 -Wl,--hash-style=both";
        let shop = Self::new(format!("--target={triple}21 {flags}"));
        shop.stand_in("libc.so", C_LIBRARY, "");
        shop
    }

    pub fn arm64() -> Self {
        Self::android("aarch64-linux-android")
    }

    pub fn linux(arch: &str) -> Self {
        let shop = Self::new(format!("--target={arch}-linux-gnu"));
        let versions = "GLIBC_2.17 { malloc; setlocale; getrandom; }; GLIBC_2.34 { dlopen; };";
        write(shop.path("versions"), versions);
        shop.stand_in("libc.so", C_LIBRARY, "-Wl,-soname,libc.so.6 -Wl,--version-script=versions");
        shop
    }

    pub fn macos(arch: &str) -> Self {
        let shop = Self::new(format!("--target={arch}-apple-macos11 -mlinker-version=609"));
        let source = defines(C_LIBRARY)
            + "void bind(void) __asm__(\"dyld_stub_binder\"); void bind(void) {}";
        shop.link("sdk/libc.dylib", &source, "-shared -install_name /usr/lib/libSystem.B.dylib");
        shop
    }

    pub fn windows(arch: &str) -> Self {
        Self::new(format!("--target={arch}-w64-windows-gnu"))
    }

    fn new(flags: String) -> Self {
        Self { folder: tempfile::Builder::new().prefix("a b").tempdir().unwrap(), flags }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A library to link against, which is not shipped.
    pub fn stand_in(&self, name: &str, functions: &str, flags: &str) -> PathBuf {
        let own_name = if self.is_apple() { String::new() } else { format!("-Wl,-soname,{name}") };
        self.link(
            &format!("sdk/{name}"),
            &defines(functions),
            &format!("-shared {own_name} {flags}"),
        )
    }

    pub fn opencl(&self, flags: &str) -> PathBuf {
        self.stand_in(
            if self.is_apple() { "libOpenCL.dylib" } else { "libOpenCL.so" },
            OPENCL,
            flags,
        )
    }

    pub fn library(&self, name: &str, source: &str, flags: &str) -> PathBuf {
        let file = Path::new(name).file_name().unwrap().display();
        let own_name = match self.is_apple() {
            true => format!("-Wl,-install_name,@rpath/{file} -Wl,-adhoc_codesign"),
            false => format!("-Wl,-soname,{file}"),
        };
        self.link(name, source, &format!("-shared -lc {own_name} {flags}"))
    }

    pub fn program(&self, name: &str, source: &str, flags: &str) -> PathBuf {
        let entry = if self.is_apple() { "_use" } else { "use" };
        self.link(name, source, &format!("-lc -Wl,-e,{entry} {flags}"))
    }

    pub fn link(&self, name: &str, source: &str, flags: &str) -> PathBuf {
        write(self.path("source.c"), source);
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let flags =
            format!("-w -fPIC -fno-builtin -nostdlib -fuse-ld=lld -Lsdk {} {flags}", self.flags);
        self.tool("clang-15", &format!("source.c -o {name} {flags}"));
        self.path(name)
    }

    pub fn tool(&self, program: &str, arguments: &str) {
        let mut command = Command::new(tool(program));
        run(command.args(arguments.split_whitespace()).current_dir(&self.folder)).success();
    }

    fn is_apple(&self) -> bool {
        self.flags.contains("apple")
    }
}

pub fn defines(functions: &str) -> String {
    functions.split_whitespace().map(|name| format!("void {name}(void) {{}}\n")).collect()
}

/// The source of a function `use` that calls these.
pub fn calls(functions: &str) -> String {
    let call = |name| format!("void {name}(void); {name}(); ");
    format!("void use(void) {{ {} }}\n", functions.split_whitespace().map(call).collect::<String>())
}

/// Source that holds these strings, and calls `malloc`.
pub fn holds(strings: &[&str]) -> String {
    let list = strings.iter().map(|text| format!("{text:?},")).collect::<String>();
    format!("const char *strings[] = {{ {list} }};\n{}", calls("malloc"))
}

/// Overwrites the first `from` in a file.
pub fn patch(file: PathBuf, from: &[u8], to: &[u8]) -> PathBuf {
    let mut bytes = fs::read(&file).unwrap();
    let at = bytes.windows(from.len()).position(|window| window == from).unwrap();
    bytes[at..at + to.len()].copy_from_slice(to);
    write(file, bytes)
}
