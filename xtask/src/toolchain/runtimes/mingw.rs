//! MinGW-w64's start files and libraries, under the names that clang and lld know them by.
//!
//! zig compiles them, and is not left to link with them. It would compile them again for each way
//! of optimising, find no `libNAME.dll.a`, and export them from every DLL that has no `dllexport`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use clforge_targets::{Plan, Tool};
use walkdir::WalkDir;

use super::workshop::announce;
use crate::support::paths::last_part;
use crate::support::{cache, files, meter, process};

const DEADLINE: Duration = Duration::from_secs(3600);
const LINK: &str = "cc --target=x86_64-windows-gnu -O2 -s empty.c -lunwind";
/// zig's files, each with MinGW's name for it. lld exports nothing from those.
const RENAMED: [(&str, &str); 4] = [
    ("crt2.obj", "crt2.o"),
    ("dllcrt2.obj", "dllcrt2.o"),
    ("compiler_rt.lib", "libgcc.a"),
    ("unwind.lib", "libunwind.a"),
];
/// What MinGW keeps apart, and is all in `libmingw32.a` here.
const JOINED: &str = "dxguid gcc_eh m mingwex moldname msvcrt pthread ssp ssp_nonshared strmiids ucrt uuid winpthread";

/// Libraries that are no one DLL's, with the DLLs that they import from.
const UNIONS: [(&str, &str); 5] = [
    (
        "runtimeobject",
        "api-ms-win-core-winrt-l1-1-0 api-ms-win-core-winrt-error-l1-1-1 api-ms-win-core-winrt-string-l1-1-0",
    ),
    ("synchronization", "api-ms-win-core-synch-l1-2-0"),
    ("vfw32", "avicap32 avifil32 msvfw32"),
    ("mfuuid", ""),
    ("wbemuuid", ""),
];

/// The cache's entry, for zig's `lib` folder `sources`.
pub fn entry(sources: &Path) -> String {
    let version = fs::read(sources.join("libc/include/any-windows-any/_mingw.h")).map(cache::key);
    let key = cache::key(format!("{sources:?} {:?} {LINK} {RENAMED:?} {JOINED}", version.ok()));
    format!("runtimes/mingw-{key}")
}

/// Makes `folder` a sysroot from what zig leaves in its cache when it links.
pub fn build(plan: &Plan, sources: &Path, folder: &Path) -> Result<()> {
    announce("Compiling", "MinGW-w64's runtime, once");
    let (scratch, lib) = (tempfile::tempdir_in(folder)?, folder.join("lib"));
    fs::create_dir(&lib)?;
    fs::write(scratch.path().join("empty.c"), "int main(void) { return 0; }\n")?;
    let zigs_cache = scratch.path().join("cache");
    for output in ["-o empty.exe", "-shared -o empty.dll"] {
        let mut zig = Command::new(&plan.cc[0]);
        zig.args(LINK.split(' ')).args(output.split(' ')).current_dir(&scratch);
        zig.env("ZIG_LIB_DIR", sources);
        zig.envs(["ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"].map(|it| (it, &zigs_cache)));
        meter::during(|| "MinGW-w64's runtime".to_owned(), || run(&mut zig))?;
    }
    let made = WalkDir::new(zigs_cache.join("o")).into_iter().flatten();
    let mut made: BTreeMap<_, _> = made.map(|it| (last_part(it.path()), it.into_path())).collect();
    let mut take = |name: &str| made.remove(name).with_context(|| format!("zig made no {name}"));
    for (zigs, name) in RENAMED {
        fs::rename(take(zigs)?, lib.join(name))?;
    }
    // The C library's imports come before `libgcc.a`, which has a plain memcpy and the like.
    let mut parts = vec![take("libmingw32.lib")?];
    for (name, file) in made {
        match name.strip_suffix(".lib") {
            Some(dll) if !dll.starts_with("api-") && definition(sources, dll).is_some() => {
                fs::rename(file, lib.join(format!("lib{dll}.a")))?;
            }
            Some(_) => parts.push(file),
            None => {}
        }
    }
    run(tool(plan, Tool::Ar, "qcsL libmingw32.a").args(parts).current_dir(&lib))?;
    for name in JOINED.split(' ') {
        fs::write(lib.join(format!("lib{name}.a")), "!<arch>\n")?;
    }
    for name in ["crtbegin.o", "crtend.o"] {
        run(tool(plan, Tool::Cc, "-c -x c - -o").arg(lib.join(name)))?;
    }
    Ok(())
}

/// The lists of exports that `-lNAME` stands for, if it is a library of Windows.
pub fn definitions(sources: &Path, name: &str) -> Option<Vec<PathBuf>> {
    let union = UNIONS.iter().find(|it| it.0.eq_ignore_ascii_case(name));
    union.map_or(name, |it| it.1).split_whitespace().map(|it| definition(sources, it)).collect()
}

fn definition(sources: &Path, name: &str) -> Option<PathBuf> {
    let name = name.to_lowercase();
    let places = [format!("lib64/{name}.def"), format!("lib-common/{name}.def")];
    let places = places.into_iter().chain([format!("lib-common/{name}.def.in")]);
    places.map(|it| sources.join("libc/mingw").join(it)).find(|it| it.is_file())
}

/// Gives `sysroot` what `-lNAME` takes, if that is a library of Windows. There are too many of
/// them to make them all.
pub fn add_import_library(plan: &Plan, sources: &Path, sysroot: &Path, name: &str) -> Result<()> {
    let file = sysroot.join("lib").join(format!("lib{name}.a"));
    let Some(lists) = definitions(sources, name).filter(|_| !file.exists()) else { return Ok(()) };
    let scratch = tempfile::tempdir()?;
    let mut join = tool(plan, Tool::Ar, "qcsL joined.a");
    for (index, list) in lists.iter().enumerate() {
        let mut preprocess = tool(plan, Tool::Cc, "-E -P -w -x c -I");
        let text = run(preprocess.arg(sources.join("libc/mingw/def-include")).arg(list))?;
        // Only 32-bit code has the size of its arguments in a function's name.
        let text = regex_lite::Regex::new(r"(?m)^(\w+)@\d+")?.replace_all(&text, "$1");
        fs::write(scratch.path().join(index.to_string()), import_library(plan, &text)?)?;
        join.arg(index.to_string());
    }
    run(join.current_dir(&scratch))?;
    files::replace(&file, fs::read(scratch.path().join("joined.a"))?)
}

/// The import library for the DLL that the text of a `.def` file describes.
pub fn import_library(plan: &Plan, definition: &str) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("it.def"), definition)?;
    let mut zig = Command::new(&plan.cc[0]);
    run(zig.args("dlltool -m i386:x86-64 -d it.def -l it.lib".split(' ')).current_dir(&scratch))?;
    Ok(fs::read(scratch.path().join("it.lib"))?)
}

fn tool(plan: &Plan, tool: Tool, words: &str) -> Command {
    let (program, arguments) =
        plan.invoke(tool, &Vec::from_iter(words.split(' ').map(str::to_owned)));
    let mut command = Command::new(&program[0]);
    command.args(&program[1..]).args(arguments);
    command
}

fn run(command: &mut Command) -> Result<String> {
    // These would bring the host's headers in.
    process::read(command.env_remove("CPATH").env_remove("C_INCLUDE_PATH"), DEADLINE)
}
