//! How one target is compiled and linked.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Arch, Family, MinimumOs, Target, Version, android, cxx, windows};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Zig {
    pub program: PathBuf,
    /// Its `lib` folder, which holds headers and the sources of its runtimes.
    pub library: PathBuf,
}

/// A C compiler that can produce code for any target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Compiler {
    Clang { program: PathBuf, ar: PathBuf },
    Zig(Zig),
}

/// What was found, or will be provisioned, for a target.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Toolchain {
    /// The machine's own C compiler, C++ compiler and archiver, each as a command.
    Host {
        cc: Vec<String>,
        cxx: Vec<String>,
        ar: Vec<String>,
    },
    /// `prebuilt` is the NDK's `toolchains/llvm/prebuilt/<host>`, and `builtins` clang's runtime.
    Ndk {
        prebuilt: PathBuf,
        builtins: Option<PathBuf>,
    },
    /// `lld` is the folder with `ld.lld`.
    AndroidStubs {
        zig: Zig,
        sysroot: PathBuf,
        lld: PathBuf,
    },
    /// With no `lld`, Apple's linker is used. `stubs` takes the SDK's place when linking.
    MacosSdk {
        compiler: Compiler,
        sdk: PathBuf,
        stubs: Option<PathBuf>,
        lld: Option<PathBuf>,
    },
    MacosStubs {
        zig: Zig,
        sdk: PathBuf,
        lld: PathBuf,
    },
    /// `sysroot` has MinGW-w64's start files and libraries, once a link has needed them.
    Mingw {
        zig: Zig,
        sysroot: PathBuf,
        lld: PathBuf,
    },
    /// `cache` is where zig keeps the runtime that it compiles for each target.
    Zig {
        zig: Zig,
        cache: PathBuf,
    },
}

/// Which kind of [`Toolchain`] a plan came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Route {
    Host,
    Ndk,
    /// A generated sysroot: bionic, liblog, zlib and libc++.
    AndroidStubs,
    MacosSdk,
    /// Generated `.tbd` files: no framework but OpenCL.
    MacosStubs,
    Mingw,
    Zig,
}

impl Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Host => "native tools",
            Self::Ndk => "NDK",
            Self::AndroidStubs => "generated sysroot",
            Self::MacosSdk => "Apple's SDK",
            Self::MacosStubs => "generated SDK",
            Self::Mingw => "MinGW-w64",
            Self::Zig => "zig",
        })
    }
}

/// Where a target's OpenCL is, for compiling and linking.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenCl {
    /// The folder that holds `CL/cl.h`.
    pub include_dir: Option<PathBuf>,
    /// What `-lOpenCL` resolves to: a loader, the link stub or the forwarding library. Its folder
    /// is searched first.
    pub library: Option<PathBuf>,
    /// A folder with a stand-in for `OpenCL.framework`, searched before the SDK.
    pub framework_dir: Option<PathBuf>,
    /// Folders for the artifact's RUNPATH.
    pub runpath: Vec<String>,
    /// Whether `library` is the static forwarding library.
    pub forwarder: bool,
    /// Whether `library` is a real loader, which may need a newer C library than the minimum.
    pub loader: bool,
}

/// The commands and flags for one target. clforge's wrappers apply it to each call they get.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Plan {
    pub target: Target,
    pub route: Route,
    /// Set for Android targets.
    pub api_level: Option<u32>,
    /// Set for Linux targets.
    pub glibc: Option<Version>,
    /// Set for macOS targets.
    pub macos: Option<Version>,
    /// The real tools, each a program and its leading arguments. `cc` also links.
    pub cc: Vec<String>,
    pub cxx: Vec<String>,
    pub ar: Vec<String>,
    pub sysroot: Option<PathBuf>,
    /// What selects the target, for every call of the compiler.
    pub compile_flags: Vec<String>,
    /// What makes a libclang, which is not the plan's compiler, see the target's headers.
    pub bindgen_flags: Vec<String>,
    /// Before the caller's arguments, in a call that links.
    pub link_flags: Vec<String>,
    /// After them.
    pub link_libraries: Vec<String>,
    /// Variables for the real compiler.
    pub environment: Vec<(String, String)>,
    /// Set where zig compiles: the folder with its headers and the source of its runtime.
    pub zig_library: Option<PathBuf>,
    pub opencl: OpenCl,
    /// Set where the toolchain has no C++ library of its own.
    pub cxx_library: Option<cxx::Library>,
    /// Other libraries, each folder with `include`, `lib` and `lib/pkgconfig`. The first wins.
    pub prefixes: Vec<PathBuf>,
}

impl Plan {
    pub fn new(
        target: &Target,
        minimums: MinimumOs,
        toolchain: &Toolchain,
        opencl: OpenCl,
    ) -> Self {
        let is = |family| target.family == family && !target.is_host();
        // Apple silicon first ran macOS 11.
        let first_macos = Version::new(if target.arch == Arch::Arm64 { 11 } else { 0 }, 0);
        let mut plan = Self {
            target: target.clone(),
            route: Route::Host,
            api_level: is(Family::Android).then_some(minimums.api_level),
            glibc: is(Family::Linux).then_some(minimums.glibc),
            macos: is(Family::Macos).then_some(minimums.macos.max(first_macos)),
            cc: Vec::new(),
            cxx: Vec::new(),
            ar: Vec::new(),
            sysroot: None,
            compile_flags: Vec::new(),
            bindgen_flags: Vec::new(),
            link_flags: Vec::new(),
            link_libraries: Vec::new(),
            environment: Vec::new(),
            zig_library: None,
            opencl,
            cxx_library: None,
            prefixes: Vec::new(),
        };
        plan.use_toolchain(toolchain);
        plan.link_flags.extend(plan.opencl_link_flags());
        plan.bindgen_flags.extend(plan.opencl_include_flags());
        plan
    }

    /// clang's name for the target, with the API level or the macOS version.
    pub fn clang_target(&self) -> String {
        let minimum =
            self.api_level.map(|level| level.to_string()).or(self.macos.map(String::from));
        format!("{}{}", self.target.compiler_target, minimum.unwrap_or_default())
    }

    /// The oldest system that the artifacts run on, in words.
    pub fn minimum_os(&self) -> Option<String> {
        let api_level = self.api_level.map(|level| format!("API level {level}"));
        let glibc = self.glibc.map(|version| format!("glibc {version}"));
        let windows = (self.route == Route::Mingw).then(|| windows::OLDEST.to_owned());
        api_level.or(glibc).or(self.macos.map(|version| format!("macOS {version}"))).or(windows)
    }

    /// What makes the linker find this plan's OpenCL first, and the loader its RUNPATH.
    pub fn opencl_link_flags(&self) -> Vec<String> {
        let OpenCl { library, framework_dir, runpath, .. } = &self.opencl;
        let folder = library.as_deref().and_then(Path::parent);
        let mut flags: Vec<_> = folder.map(|folder| flag("-L", folder)).into_iter().collect();
        flags.extend(framework_dir.iter().map(|folder| flag("-F", folder)));
        flags.extend(runpath.iter().map(|folder| format!("-Wl,-rpath,{folder}")));
        if self.opencl.loader && self.glibc.is_some() {
            flags.push("-Wl,--allow-shlib-undefined".to_owned());
        }
        flags
    }

    /// Gives Android's generated sysroot the headers in bionic's `libc` folder.
    pub fn use_bionic(&mut self, libc: &Path) {
        let kernel = if self.target.arch == Arch::X86_64 { "x86" } else { self.target.arch.name() };
        let own = format!("kernel/uapi/asm-{kernel}");
        let folders =
            ["include", &own, "kernel/uapi", "kernel/android/uapi", "kernel/android/scsi"];
        let all = folders.map(|it| libc.join(it)).into_iter();
        let all = all.chain(self.sysroot.iter().map(|it| it.join("include")));
        self.select_headers(all.map(|folder| flag("-idirafter", &folder)).collect());
    }

    fn use_toolchain(&mut self, toolchain: &Toolchain) {
        match toolchain {
            Toolchain::Host { cc, cxx, ar } => {
                (self.cc, self.cxx, self.ar) = (cc.clone(), cxx.clone(), ar.clone());
                if self.target.family == Family::Linux {
                    self.link_flags.push("-Wl,--build-id=sha1".to_owned());
                }
            }
            Toolchain::Ndk { prebuilt, builtins } => {
                let tool = |name: &str| {
                    prebuilt.join("bin").join(name).with_extension(std::env::consts::EXE_EXTENSION)
                };
                self.use_clang(&Compiler::Clang { program: tool("clang"), ar: tool("llvm-ar") });
                self.cxx = vec![flag("", &tool("clang++"))];
                self.use_android(Route::Ndk, &prebuilt.join("sysroot"));
                // rustc leaves it out, and C may call into it.
                self.link_libraries.extend(builtins.iter().flat_map(|file| linker_input(file)));
            }
            Toolchain::AndroidStubs { zig, sysroot, lld } => {
                self.use_clang(&Compiler::Zig(zig.clone()));
                self.use_android(Route::AndroidStubs, sysroot);
                self.use_lld(lld);
                // Left alone, clang reads the host's /usr/include.
                self.select_headers(words("-nostdlibinc"));
                // Native TLS gives wrong values before Android 10, and outline atomics need the
                // NDK's runtime.
                self.compile_flags.extend(words("-femulated-tls -fPIC"));
                if self.target.arch == Arch::Arm64 {
                    self.compile_flags.push("-mno-outline-atomics".to_owned());
                }
                self.link_flags.extend(["-nostdlib".to_owned(), flag("-L", &sysroot.join("lib"))]);
                self.link_flags
                    .extend(words("-Wl,--no-undefined -Wl,--no-rosegment -Wl,--gc-sections"));
                self.link_libraries = words("-lclforge_rt -lunwind -lc -ldl");
            }
            Toolchain::MacosSdk { compiler, sdk, stubs, lld } => {
                self.use_macos(Route::MacosSdk, compiler, sdk, lld.as_deref());
                // clang gives this one to the linker, and still takes headers from `-isysroot`.
                self.link_flags.extend(stubs.iter().map(|stubs| flag("--sysroot=", stubs)));
            }
            Toolchain::MacosStubs { zig, sdk, lld } => {
                self.use_macos(Route::MacosStubs, &Compiler::Zig(zig.clone()), sdk, Some(lld));
                self.link_flags.push("-nostdlib++".to_owned());
            }
            Toolchain::Mingw { zig, sysroot, lld } => {
                (self.route, self.sysroot) = (Route::Mingw, Some(sysroot.clone()));
                self.use_clang(&Compiler::Zig(zig.clone()));
                self.use_lld(lld);
                let headers = zig.library.join("libc").join("include").join("any-windows-any");
                self.select_headers(vec!["-nostdlibinc".to_owned(), flag("-idirafter", &headers)]);
                // Windows's own printf takes a `long double` for a `double`, and prints nonsense.
                self.compile_flags.push("-D__USE_MINGW_ANSI_STDIO=1".to_owned());
                self.link_flags.push(flag("--sysroot=", sysroot));
                self.link_flags.extend(words("-nostdlib++ --rtlib=libgcc -static-libgcc"));
                self.link_flags.extend(words("-Wl,--no-insert-timestamp -Wl,--gc-sections"));
            }
            Toolchain::Zig { zig: Zig { program, library }, cache } => {
                self.route = Route::Zig;
                // `zig c++` would build a C++ library that shared libraries cannot share.
                [self.cc, self.cxx, self.ar] = ["cc", "cc", "ar"].map(|verb| zig(program, verb));
                let minimum = self.glibc.map(|version| format!(".{version}")).unwrap_or_default();
                let target = format!("--target={}{minimum}", self.target.compiler_target);
                // zig would add a sanitizer to unoptimised code, whose runtime rustc leaves out,
                // and take the assertions out of optimised code.
                self.compile_flags = words(&format!("{target} -fno-sanitize=undefined -UNDEBUG"));
                self.link_flags.push("-Wl,--build-id=sha1".to_owned());
                self.use_glibc_headers(&library.join("libc").join("include"));
                self.zig_library = Some(library.clone());
                self.environment = vec![
                    // Left to itself, zig would name that folder with every link resolved.
                    ("ZIG_LIB_DIR".to_owned(), flag("", library)),
                    ("ZIG_GLOBAL_CACHE_DIR".to_owned(), flag("", cache)),
                ];
            }
        }
    }

    /// zig picks these folders by itself. Its versions differ in which of them exist.
    fn use_glibc_headers(&mut self, headers: &Path) {
        let own = &self.target.compiler_target;
        let family = if self.target.arch == Arch::X86_64 { "x86" } else { "aarch64" };
        let minor = self.glibc.map_or(0, |version| version.minor);
        self.bindgen_flags =
            words(&format!("--target={own} -nostdlibinc -D__GLIBC_MINOR__={minor}"));
        let folders =
            format!("{own} {family}-linux-gnu generic-glibc {family}-linux-any any-linux-any");
        for folder in folders.split(' ') {
            self.bindgen_flags.extend(["-idirafter".to_owned(), flag("", &headers.join(folder))]);
        }
    }

    fn select_headers(&mut self, flags: Vec<String>) {
        self.bindgen_flags.extend_from_slice(&flags);
        self.compile_flags.extend(flags);
    }

    fn use_clang(&mut self, compiler: &Compiler) {
        self.select_headers(vec![format!("--target={}", self.clang_target())]);
        // One set of flags serves calls that only compile, only link or only assemble.
        self.compile_flags.push("-Qunused-arguments".to_owned());
        match compiler {
            Compiler::Clang { program, ar } => {
                (self.cc, self.ar) = (vec![flag("", program)], vec![flag("", ar)]);
            }
            Compiler::Zig(Zig { program, library }) => {
                (self.cc, self.ar) = (zig(program, "clang"), zig(program, "ar"));
                // zig keeps clang's own headers in <library>/include, as a resource folder does.
                self.compile_flags.push(flag("-resource-dir=", library));
                self.zig_library = Some(library.clone());
            }
        }
        self.cxx = [&self.cc[..], &["--driver-mode=g++".to_owned()]].concat();
    }

    fn use_lld(&mut self, folder: &Path) {
        self.link_flags.extend(["-fuse-ld=lld".to_owned(), flag("-B", folder)]);
    }

    fn use_android(&mut self, route: Route, sysroot: &Path) {
        (self.route, self.sysroot) = (route, Some(sysroot.to_owned()));
        self.select_headers(vec![flag("--sysroot=", sysroot), "-DANDROID".to_owned()]);
        // Android reads only the older kind of hash table before API level 23.
        self.link_flags.extend(words("-Wl,--hash-style=both -Wl,--build-id=sha1"));
        if self.target.arch.is_64_bit() {
            let size = android::PAGE_SIZE;
            self.link_flags.push(format!("-Wl,-z,max-page-size={size},-z,common-page-size={size}"));
        }
    }

    fn use_macos(&mut self, route: Route, compiler: &Compiler, sdk: &Path, lld: Option<&Path>) {
        (self.route, self.sysroot) = (route, Some(sdk.to_owned()));
        self.use_clang(compiler);
        self.select_headers(vec!["-isysroot".to_owned(), flag("", sdk)]);
        if let Some(lld) = lld {
            self.use_lld(lld);
        }
        // Only arm64 is signed unasked. The padding lets a packager change install names.
        self.link_flags.extend(words("-Wl,-adhoc_codesign -Wl,-headerpad_max_install_names"));
    }
}

pub(crate) fn flag(prefix: &str, path: &Path) -> String {
    format!("{prefix}{}", path.display())
}

pub(crate) fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

/// Named plainly, the file would be compiled if the caller's arguments end under a `-x c`.
fn linker_input(file: &Path) -> [String; 2] {
    ["-Xlinker".to_owned(), flag("", file)]
}

fn zig(program: &Path, verb: &str) -> Vec<String> {
    vec![flag("", program), verb.to_owned()]
}
