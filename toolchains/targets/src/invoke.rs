//! What a call of the compiler or the archiver becomes under a plan.

use std::collections::HashSet;
use std::env;
use std::ffi::{OsStr, OsString};

use crate::plan::flag;
use crate::{Family, Plan, Route, android, cxx, zig};

/// Flags that stop a compiler before it links.
const STOPS_EARLY: [&str; 7] = ["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "--version"];
/// Where a Linux machine keeps its own C library. Projects name these out of habit.
const HOSTS_FOLDERS: [&str; 5] = ["usr/include", "usr/lib", "usr/lib64", "lib", "lib64"];
const FOLDER_FLAGS: [&str; 9] = [
    "-I",
    "-isystem",
    "-idirafter",
    "-iquote",
    "-cxx-isystem",
    "--include-directory",
    "-L",
    "--library-directory",
    "--library-path",
];
/// The variables in which compilers find more folders of headers.
pub const HEADER_VARIABLES: [&str; 5] =
    ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "OBJC_INCLUDE_PATH", "OBJCPLUS_INCLUDE_PATH"];
const HEADERS: [&str; 4] = [".h", ".hh", ".hpp", ".hxx"];
const CODE: [&str; 10] = [".c", ".cc", ".cpp", ".cxx", ".C", ".S", ".s", ".o", ".obj", ".a"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Cc,
    Cxx,
    Ar,
    Ranlib,
}

impl Family {
    /// The flags with which a file finds the libraries beside it, and those in an archive's `lib`.
    pub fn run_path(self) -> Vec<String> {
        let own = match self {
            Self::Windows => return Vec::new(),
            Self::Macos => "@loader_path",
            Self::Android | Self::Linux => "$ORIGIN",
        };
        vec![format!("-Wl,-rpath,{own}"), format!("-Wl,-rpath,{own}/../lib")]
    }
}

impl Plan {
    /// The real program of `tool` with its leading arguments, and the arguments to give it.
    pub fn invoke(&self, tool: Tool, given: &[String]) -> (&[String], Vec<String>) {
        let asks = |flag: &str| {
            given.iter().any(|it| it == flag) && given.iter().all(|it| it.starts_with('-'))
        };
        let asks_linker = asks("-Wl,--version") || asks("-Wl,-v");
        match tool {
            // zig would answer under a name of its own, which most releases of Meson refuse.
            Tool::Cc | Tool::Cxx if asks_linker && self.route == Route::Zig => {
                (&self.cc[..1], vec!["ld.lld".to_owned(), "--version".to_owned()])
            }
            // Meson tells lld for Macs from lld for ELF by its file name, which only `-v` shows.
            Tool::Cc | Tool::Cxx if asks("-Wl,-v") && self.macos.is_some() => {
                (&self.cc, self.compiler_arguments(Tool::Cc, &["-v", "-Wl,-v"].map(str::to_owned)))
            }
            Tool::Cc => (&self.cc, self.compiler_arguments(tool, given)),
            Tool::Cxx => (&self.cxx, self.compiler_arguments(tool, given)),
            // Meson asks for thin archives, which zig cannot link.
            Tool::Ar if self.route == Route::Zig => {
                let mut words = Vec::from_iter(given.iter().filter(|it| *it != "--thin").cloned());
                let modes =
                    words.first_mut().filter(|it| !it.starts_with('@') && !it.starts_with("--"));
                modes.into_iter().for_each(|it| it.retain(|letter| letter != 'T'));
                (&self.ar, words)
            }
            Tool::Ar => (&self.ar, given.to_vec()),
            Tool::Ranlib => {
                let files = given.iter().filter(|word| !word.starts_with('-')).cloned();
                (&self.ar, std::iter::once("s".to_owned()).chain(files).collect())
            }
        }
    }

    /// Whether a compiler that is `given` these arguments links.
    pub fn links(given: &[String]) -> bool {
        let stops = |word: &String| STOPS_EARLY.contains(&&**word) || word == "-r";
        has_input(given) && !given.iter().any(stops) && !Self::precompiles(given)
    }

    /// Whether a compiler that is `given` these arguments precompiles a header.
    pub fn precompiles(given: &[String]) -> bool {
        let takes = |ends: &[&str]| given.iter().any(|word| is_file(word, ends, given));
        given.iter().any(|word| word.ends_with("c-header") || word.ends_with("c++-header"))
            || takes(&HEADERS) && !takes(&CODE)
    }

    /// The search path `given`, such as `CPATH`'s, without this machine's own folders.
    /// `None` if it stays as it is.
    pub fn confined(&self, given: &OsStr) -> Option<OsString> {
        let (dropped, kept): (Vec<_>, Vec<_>) =
            env::split_paths(given).partition(|it| it.to_str().is_some_and(is_hosts));
        env::join_paths(kept).ok().filter(|_| self.route != Route::Host && !dropped.is_empty())
    }

    fn compiler_arguments(&self, tool: Tool, given: &[String]) -> Vec<String> {
        let has = |wanted: &str| given.iter().any(|word| word == wanted);
        let (has_input, links) = (has_input(given), Self::links(given));
        let mut arguments = self.compile_flags.clone();
        if self.route == Route::Zig {
            // A call in which zig sees no source goes to clang as it is, which knows no glibc minimum.
            if has("-") && !given.iter().any(|word| word.starts_with("-x")) {
                arguments
                    .extend(["-x", if tool == Tool::Cxx { "c++" } else { "c" }].map(str::to_owned));
            } else if !has_input {
                arguments = vec![format!("--target={}", self.target.compiler_target)];
            }
        }
        if links {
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
        arguments.extend(self.filter(tool, given));
        if has_input {
            arguments.extend(self.cxx_flags(tool, given, links));
        }
        if links {
            arguments.extend(self.prefixes.iter().map(|it| flag("-L", &it.join("lib"))));
            arguments
                .extend(self.link_libraries.iter().filter(|it| !self.is_cxx_flag(it)).cloned());
            // clang would go on to start dsymutil, which only Apple's tools have.
            arguments.extend((self.route == Route::MacosStubs).then(|| "-g0".to_owned()));
        }
        // dyld refuses a file that names a folder twice.
        let mut named = HashSet::new();
        arguments.retain(|it| !it.starts_with("-Wl,-rpath,") || named.insert(it.clone()));
        // Last among the system folders, so that a project's own copy of the headers wins.
        arguments.extend(self.opencl_include_flags());
        arguments.extend(self.prefixes.iter().map(|it| flag("-idirafter", &it.join("include"))));
        arguments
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

    /// The real compiler's `answer` to `-print-search-dirs`, with the folders that a link searches.
    /// Meson looks for some libraries there, without linking.
    pub fn search_folders(&self, answer: &str) -> String {
        const START: &str = "libraries: =";
        let separator = if cfg!(windows) { ";" } else { ":" };
        let named = self.link_flags.iter().filter_map(|it| it.strip_prefix("-L"));
        let mut folders: Vec<_> = named.map(str::to_owned).collect();
        folders.extend(self.prefixes.iter().map(|it| flag("", &it.join("lib"))));
        let (before, rest) = answer.split_once(START).unwrap_or((answer, ""));
        let (usual, after) = rest.split_once('\n').unwrap_or((rest, ""));
        // zig would list this machine's.
        folders.extend((self.route != Route::Zig && !usual.is_empty()).then(|| usual.to_owned()));
        format!("{before}{START}{}\n{after}", folders.join(separator))
    }

    /// What makes `#include <CL/cl.h>` work.
    pub fn opencl_include_flags(&self) -> Vec<String> {
        let folder = self.opencl.include_dir.iter();
        folder.flat_map(|folder| ["-idirafter".to_owned(), flag("", folder)]).collect()
    }

    fn filter(&self, tool: Tool, given: &[String]) -> Vec<String> {
        if self.route == Route::Host {
            return given.iter().filter(|word| *word != cxx::SHARE).cloned().collect();
        }
        let mut kept = Vec::new();
        // CMake tells clang itself, with -emit-pch.
        let differs = |it: &String| it == "-emit-pch" || it != "-c" && STOPS_EARLY.contains(&&**it);
        let zig_precompiles =
            self.route == Route::Zig && Self::precompiles(given) && !given.iter().any(differs);
        let own = without_hosts_folders(&Vec::from_iter(given.iter().map(String::as_str)));
        let mut words = own.iter().map(String::as_str);
        while let Some(word) = words.next() {
            match word {
                // The caller's spelling of the target lacks the minimum, and would override the plan's.
                "-target" | "-arch" => drop(words.next()),
                _ if word.starts_with("--target=") || word.starts_with("-mmacosx-version-min=") => {
                }
                // A release must run on other processors than this machine's.
                "-march=native" | "-mcpu=native" | "-mtune=native" => {}
                // The C library has these, and the plan links what gcc's runtime would give.
                "-lpthread" | "-lrt" | "-lutil" | "-lresolv" | "-lgcc"
                    if self.api_level.is_some() => {}
                "-lgcc_s" if self.route == Route::Mingw => kept.push("-lunwind".to_owned()),
                "-latomic" if self.route != Route::Ndk => {}
                _ if self.is_cxx_flag(word) => {}
                // A C++ compiler takes C's files for C++, and `zig cc` is none.
                _ if self.route == Route::Zig
                    && tool == Tool::Cxx
                    && is_file(word, &[".c"], given) =>
                {
                    kept.extend(["-x", "c++", word, "-x", "none"].map(str::to_owned));
                }
                // zig would hand a precompiled header to the linker, and name it in its own way.
                "-c" if zig_precompiles => {}
                _ if zig_precompiles && is_file(word, &HEADERS, given) => {
                    let is_c = tool == Tool::Cc && word.ends_with(".h");
                    let language = if is_c { "c-header" } else { "c++-header" };
                    kept.extend(["-x", language, word].map(str::to_owned));
                    if !given.iter().any(|it| it.starts_with("-o")) {
                        kept.extend(["-o".to_owned(), format!("{word}.gch")]);
                    }
                }
                _ if self.route == Route::Zig => kept.extend(zig::translate(self, word, given)),
                _ => kept.push(word.to_owned()),
            }
        }
        kept
    }
}

fn has_input(given: &[String]) -> bool {
    given.iter().any(|it| !it.starts_with('-') || it.starts_with("-Wl,") || it == "-")
}

/// Whether `word` is an input that has one of these `ends`, and no `-x` overrides that.
fn is_file(word: &str, ends: &[&str], given: &[String]) -> bool {
    let takes_a_file = |flag: &str| {
        matches!(flag, "-o" | "-MT" | "-MQ" | "-MF" | "-include" | "-imacros" | "-Xclang")
    };
    ends.iter().any(|end| word.ends_with(end))
        && !word.starts_with('-')
        && !given.windows(2).any(|pair| pair[1] == word && takes_a_file(&pair[0]))
        && !given.iter().any(|it| it.starts_with("-x"))
}

fn without_hosts_folders(words: &[&str]) -> Vec<String> {
    let (mut words, mut kept) = (words.iter().copied().peekable(), Vec::new());
    while let Some(word) = words.next() {
        // After a short flag, `=` stands for the target's sysroot.
        let names_hosts = |flag: &&str| match word.strip_prefix(flag) {
            Some("") => words.next_if(|it| is_hosts(it)).is_some(),
            Some(rest) if flag.starts_with("--") => rest.strip_prefix('=').is_some_and(is_hosts),
            rest => rest.is_some_and(is_hosts),
        };
        if let Some((to @ ("-Wl" | "-Wp"), list)) = word.split_once(',') {
            let list = without_hosts_folders(&Vec::from_iter(list.split(',')));
            kept.extend((!list.is_empty()).then(|| format!("{to},{}", list.join(","))));
        } else if FOLDER_FLAGS.iter().any(names_hosts) {
            kept.pop_if(|it| matches!(&**it, "-Xlinker" | "-Xpreprocessor" | "-Xclang"));
        } else {
            kept.push(word.to_owned());
        }
    }
    kept
}

fn is_hosts(folder: &str) -> bool {
    let mut parts = Vec::new();
    for part in folder.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    // A multiarch folder.
    parts.pop_if(|last| last.contains("-linux-gnu"));
    folder.starts_with('/') && HOSTS_FOLDERS.contains(&&*parts.join("/"))
}
