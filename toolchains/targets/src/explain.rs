//! What to do about a call of the compiler that failed, told from its own words.

use crate::{Plan, Route, android};

/// Where the NDK keeps the headers of the platform's other libraries.
const NDK_HEADERS: &str =
    "aaudio/ amidi/ android/ camera/ EGL/ GLES jni.h media/ OMXAL/ SLES/ vulkan/";
const GET_NDK: &str = "is part of Android's platform, of which clforge has libc, libm, libdl, liblog, \
    zlib and the C++ library. The NDK has the rest: `clforge ndk` fetches it, or ANDROID_NDK_HOME names yours";
const GET_SDK: &str = "is part of Apple's SDK, of whose frameworks clforge has only OpenCL. Build on a \
    Mac, or set SDKROOT to a copy of MacOSX.sdk, which `xcrun --show-sdk-path` finds on a Mac";
const ONLY_SHARED: &str = "the system's libraries and OpenCL are only shared ones, and a static \
    program could load no driver: link them without -static and -Bstatic. For the C++ library \
    alone there is -static-libstdc++";
/// The namespaces by which a symbol shows the C++ library that it was compiled for.
const OTHER_CXX: [&str; 4] = ["std::__cxx11", "[abi:cxx11]", "__gnu_cxx::", "@GLIBCXX_"];

impl Plan {
    /// One note for each cause that `complaints`, the compiler's standard error, shows.
    pub fn explain(&self, complaints: &str) -> Vec<String> {
        let mut notes = Vec::new();
        for note in complaints.lines().filter_map(|line| self.cause(line)) {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        notes
    }

    fn cause(&self, line: &str) -> Option<String> {
        let after = |starts: &[&str]| {
            let rest = starts.iter().find_map(|start| Some(line.split_once(start)?.1))?;
            Some(rest.split('\'').next().unwrap_or(rest).trim())
        };
        let (lacks_ndk, lacks_sdk) =
            (self.route == Route::AndroidStubs, self.route == Route::MacosStubs);
        if let Some(symbol) =
            after(&["undefined symbol: ", "undefined reference to `", "undefined reference: "])
        {
            return self.missing_symbol(symbol);
        }
        if let Some(name) = after(&["framework not found for -framework "]) {
            return lacks_sdk.then(|| format!("{name}.framework {GET_SDK}"));
        }
        if line.contains("target requires dynamic linking") {
            return Some(ONLY_SHARED.to_owned());
        }
        let libraries = ["find library -l", "library not found for -l", "system library '"];
        if let Some(name) = after(&libraries) {
            // The plan has these, so only a static link misses them. On a Mac that asks for crt0.o.
            let is_shared = match name {
                "c" | "m" | "dl" | "log" => self.api_level.is_some(),
                "OpenCL" => self.opencl.library.is_some(),
                _ => name == "crt0.o" && self.macos.is_some(),
            };
            return Some(match lacks_ndk && android::NDK_LIBRARIES.contains(&name) {
                _ if is_shared => ONLY_SHARED.to_owned(),
                true => format!("lib{name} {GET_NDK}"),
                false => self.missing_library(&format!("lib{name}")),
            });
        }
        let header = after(&["fatal error: '"]).filter(|_| line.contains("file not found"))?;
        // A framework's main header has its name, and its others lie in the same folder.
        let folder = header.split_once('/').map_or("", |it| it.0);
        let is_framework = folder.starts_with(char::is_uppercase) && header.ends_with(".h");
        Some(match folder {
            "CL" | "OpenCL" if self.opencl.include_dir.is_none() => format!(
                "{header} is one of OpenCL's headers: set `opencl-headers = true` in clforge's \
                 settings, or name a copy with --opencl-sdk"
            ),
            "CL" => format!(
                "the OpenCL headers that were found lack {header}: --opencl-sdk names others"
            ),
            "OpenCL" if lacks_sdk => {
                format!("{header} is only in Apple's SDK: set SDKROOT to a MacOSX.sdk")
            }
            _ if lacks_ndk && NDK_HEADERS.split(' ').any(|it| header.starts_with(it)) => {
                format!("{header} {GET_NDK}")
            }
            _ if lacks_sdk && is_framework => format!("{folder}.framework {GET_SDK}"),
            _ => {
                format!("if {header} is another library's: {}", self.missing_library("copy of it"))
            }
        })
    }

    /// What to do about whichever library a configure step did not find.
    pub fn unfound_libraries(&self) -> Vec<String> {
        let platforms = match self.route {
            Route::AndroidStubs => Some(format!("a library such as libandroid or EGL {GET_NDK}")),
            Route::MacosStubs => Some(format!("a framework such as Accelerate {GET_SDK}")),
            _ => None,
        };
        let other = format!("if a library was not found: {}", self.missing_library("copy of it"));
        [other].into_iter().chain(platforms).collect()
    }

    /// What to do about a library, called `name`, that a build looked for in vain.
    fn missing_library(&self, name: &str) -> String {
        let packaged = match self.api_level {
            Some(_) => "Get it with Conan or vcpkg (`clforge env --format conan`)",
            None if self.route == Route::Mingw => "Take a DLL of it with a C interface",
            None => "List its package under `conda-forge` in clforge's settings",
        };
        format!(
            "there is no {name} for {}, and this machine's own would not run there. {packaged}, \
             or build it for that target and name its folder with CMAKE_PREFIX_PATH, or -I and -L",
            self.target
        )
    }

    fn missing_symbol(&self, symbol: &str) -> Option<String> {
        let name = if self.macos.is_some() { symbol.trim_start_matches('_') } else { symbol };
        if name.strip_prefix("cl").is_some_and(|rest| rest.starts_with(char::is_uppercase)) {
            return Some(
                "a function of OpenCL is missing: link -lOpenCL, or for an extension's function \
                 ask clGetExtensionFunctionAddressForPlatform"
                    .to_owned(),
            );
        }
        if let Some(level) = self.api_level
            && let Some(known) = android::symbols(self.target.arch).find(|it| it.name == name)
        {
            let (since, library) = (known.since, &known.library["lib".len()..]);
            return Some(match since > level {
                true => format!(
                    "{name} came to Android with API level {since}: give --platform {since}, \
                     or look it up with dlsym"
                ),
                false => format!("{name} is in lib{library}: link -l{library}"),
            });
        }
        let foreign = if self.api_level.is_some() { "std::__1::" } else { "std::__ndk1::" };
        // gcc marks a function that returns a string, so the name need not show the runtime.
        let is_ours = name.contains("::");
        let is_cxx = ["std::", "operator ", "vtable for __cxx", "cxa_", "__cxa_", "__gxx_", "gxx_"];
        if name.starts_with("std::__throw_")
            || OTHER_CXX.iter().chain([&foreign]).any(|it| name.contains(it))
        {
            Some(format!("a library was built for another C++ runtime: {}", self.rebuild()))
        } else if is_cxx.iter().any(|start| name.starts_with(start)) {
            Some("the C++ runtime is not linked: link with the C++ compiler".to_owned())
        } else {
            is_ours.then(|| {
                format!(
                    "if a library has that function, it was built for another C++ runtime: {}",
                    self.rebuild()
                )
            })
        }
    }

    fn rebuild(&self) -> String {
        format!(
            "{} uses LLVM's libc++, and gcc's libstdc++ does not mix with it. Use the library's C \
             interface, or build it with this toolchain, by hand or with Conan or vcpkg (`clforge env`)",
            self.target
        )
    }
}
