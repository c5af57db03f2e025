//! What a call of the compiler or the archiver becomes under a plan.

use crate::plan::flag;
use crate::{Error, Family, Plan, Route, android, zig};

/// Flags that stop a compiler before it links.
const STOPS_EARLY: [&str; 7] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--version"];
const CXX_LIBRARIES: [&str; 5] = ["-lc++", "-lc++_shared", "-lc++_static", "-lc++abi", "-lstdc++"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Cc,
    Cxx,
    Ar,
    Ranlib,
}

impl Plan {
    /// The real program of `tool` with its leading arguments, and the arguments to give it.
    pub fn invoke(&self, tool: Tool, given: &[String]) -> Result<(&[String], Vec<String>), Error> {
        let asks_linker = matches!(given, [word] if word == "-Wl,--version" || word == "-Wl,-v");
        Ok(match tool {
            // zig would answer under a name of its own, which most releases of Meson refuse.
            Tool::Cc | Tool::Cxx if asks_linker && self.route == Route::Zig => {
                (&self.cc[..1], vec!["ld.lld".to_owned(), "--version".to_owned()])
            }
            // Meson tells lld for Macs from lld for ELF by its file name, which only `-v` shows.
            Tool::Cc | Tool::Cxx if given == ["-Wl,-v"] && self.macos.is_some() => {
                (&self.cc, self.compiler_arguments(&["-v".to_owned(), given[0].clone()])?)
            }
            Tool::Cc => (&self.cc, self.compiler_arguments(given)?),
            Tool::Cxx => (&self.cxx, self.compiler_arguments(given)?),
            Tool::Ar => (&self.ar, given.to_vec()),
            Tool::Ranlib => {
                let files = given.iter().filter(|word| !word.starts_with('-')).cloned();
                (&self.ar, std::iter::once("s".to_owned()).chain(files).collect())
            }
        })
    }

    /// What this plan cannot build, and how to get a toolchain that can.
    pub fn limits(&self) -> Option<&'static str> {
        match self.route {
            Route::AndroidStubs => Some(
                "without an NDK, clforge builds Rust and freestanding C for Android, but not C that \
                 includes libc's headers, nor C++, and links no system library but libc, libm, \
                 libdl and liblog. For those, install an NDK with\n  \
                 sdkmanager --install 'ndk;27.3.13750724'\n\
                 or from https://developer.android.com/ndk/downloads, and set ANDROID_NDK_HOME to it",
            ),
            Route::MacosStubs => Some(
                "without Apple's SDK, clforge builds Rust and C for macOS, but not C++, and links no \
                 framework but OpenCL. For those, build on a Mac, or set SDKROOT to a MacOSX.sdk",
            ),
            _ => None,
        }
    }

    fn compiler_arguments(&self, given: &[String]) -> Result<Vec<String>, Error> {
        // MSVC would not understand the flags.
        if self.target.family == Family::Windows {
            return Ok(given.to_vec());
        }
        let has = |wanted: &str| given.iter().any(|word| word == wanted);
        let has_input = given.iter().any(|it| !it.starts_with('-') || it.starts_with("-Wl,"));
        let links = has_input && !STOPS_EARLY.into_iter().any(has) && !has("-r");
        let mut arguments = self.compile_flags.clone();
        if self.route == Route::Zig {
            // A call in which zig sees no source goes to clang as it is, which knows no glibc minimum.
            if has("-") && !given.iter().any(|word| word.starts_with("-x")) {
                arguments.extend(["-x".to_owned(), "c".to_owned()]);
            } else if !has_input && !has("-") {
                arguments = vec![format!("--target={}", self.target.compiler_target)];
            }
        }
        if links {
            if let Some(limits) = self.limits().filter(|_| CXX_LIBRARIES.into_iter().any(has)) {
                return Err(Error::NoCxxLibrary { target: self.target.name.clone(), limits });
            }
            arguments.extend(self.link_flags.iter().cloned());
            let output = given.iter().skip_while(|word| *word != "-o").nth(1);
            if let Some(output) = output.filter(|_| has("-shared") || has("-dynamiclib")) {
                arguments.extend(self.library_name_flag(output, given));
            }
            if let (Route::AndroidStubs, Some(sysroot)) = (self.route, &self.sysroot) {
                let start =
                    if has("-shared") { android::LIBRARY_START } else { android::PROGRAM_START };
                arguments.push(flag("", &sysroot.join("lib").join(start)));
            }
        }
        arguments.extend(self.filter(given));
        if links {
            arguments.extend(self.link_libraries.iter().cloned());
        }
        // Last among the system folders, so that a project's own copy of the headers wins.
        arguments.extend(self.opencl_include_flags());
        Ok(arguments)
    }

    /// What names the shared library `file`, unless `given` does. Left alone, it would have no
    /// SONAME, or its build path for an install name.
    pub fn library_name_flag(&self, file: &str, given: &[String]) -> Option<String> {
        let names = |word: &String| word.contains("-soname") || word.contains("-install_name");
        let (stem, extension) = file.rsplit(['/', '\\']).next()?.rsplit_once('.')?;
        // cargo builds some libraries under a hash, which it drops when it copies them out.
        let is_hash = |text: &str| text.len() == 16 && text.chars().all(|c| c.is_ascii_hexdigit());
        let stem = stem.rsplit_once('-').filter(|(_, end)| is_hash(end)).map_or(stem, |it| it.0);
        match self.target.family {
            _ if given.iter().any(names) || stem.contains(',') => None,
            Family::Android | Family::Linux => Some(format!("-Wl,-soname,{stem}.{extension}")),
            Family::Macos => Some(format!("-Wl,-install_name,@rpath/{stem}.{extension}")),
            Family::Windows => None,
        }
    }

    /// What makes `#include <CL/cl.h>` work.
    pub fn opencl_include_flags(&self) -> Vec<String> {
        let folder = self.opencl.include_dir.iter();
        folder.flat_map(|folder| ["-idirafter".to_owned(), flag("", folder)]).collect()
    }

    fn filter(&self, given: &[String]) -> Vec<String> {
        if self.route == Route::Host {
            return given.to_vec();
        }
        let mut kept = Vec::new();
        let mut words = given.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                // The caller's spelling of the target lacks the minimum, and would override the plan's.
                "-target" | "-arch" => drop(words.next()),
                _ if word.starts_with("--target=") || word.starts_with("-mmacosx-version-min=") => {
                }
                // bionic has these inside libc, and the plan links what libgcc would give.
                "-lpthread" | "-lrt" | "-lutil" | "-lresolv" | "-lgcc"
                    if self.api_level.is_some() => {}
                _ if self.route == Route::Zig => kept.extend(zig::translate(self, word, given)),
                _ => kept.push(word.to_owned()),
            }
        }
        kept
    }
}
