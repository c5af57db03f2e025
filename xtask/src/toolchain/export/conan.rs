//! A plan as a Conan 2 profile.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clforge_targets::{Arch, Family, Plan, Route};

use super::{heading, included_toolchain, slashed};
use crate::support::{files, process};
use crate::toolchain::{Prepared, Tools};

pub fn profile(Prepared { plan, tools, .. }: &Prepared) -> Result<String> {
    let (target, minimum) = (&plan.target, plan.minimum_os().unwrap_or_default());
    let mut lines = vec![format!("# {}", heading(plan))];
    let mut add = |text: &str| lines.push(text.to_owned());
    add("# conan install . --profile:host FILE --build missing\n\n[settings]");
    add(match target.family {
        Family::Android => "os=Android",
        Family::Linux => "os=Linux",
        Family::Macos => "os=Macos",
        Family::Windows => {
            anyhow::bail!("there is no Conan profile for Windows: use --format cmake")
        }
    });
    plan.api_level.inspect(|level| add(&format!("os.api_level={level}")));
    plan.macos.inspect(|version| add(&format!("os.version={version}")));
    add(match target.arch {
        Arch::Arm => "arch=armv7",
        Arch::Arm64 => "arch=armv8",
        Arch::X86_64 => "arch=x86_64",
        Arch::Other => anyhow::bail!("for this machine, use `conan profile detect`"),
    });
    let named = tools.compiler_version().unwrap_or_default();
    let (compiler, major) = compiler(&named).context("the C compiler does not tell its version")?;
    let library = match (target.family, plan.route) {
        (Family::Android, _) => "c++_static",
        (Family::Linux, Route::Host) => "libstdc++11",
        _ => "libc++",
    };
    add(&format!("compiler={compiler}\ncompiler.version={major}\ncompiler.libcxx={library}"));
    add("compiler.cppstd=gnu17\nbuild_type=Release\n\n[conf]");

    let (cc, cxx) = (spelled(&tools.cc)?, spelled(&tools.cxx)?);
    add(&format!("tools.build:compiler_executables={{\"c\": \"{cc}\", \"cpp\": \"{cxx}\"}}"));
    if !target.is_host() {
        // Conan has no setting for glibc, and would take binaries that need a newer one.
        add(&format!("user.clforge:toolchain={}, {minimum}", plan.route));
        add("tools.info.package_id:confs=[\"user.clforge:toolchain\"]");
    }
    if plan.api_level.is_some() {
        add(&format!("tools.android:ndk_path={}", spelled(&as_ndk(plan, tools)?)?));
    } else {
        let file = spelled(&included_toolchain(tools, "included.cmake")?)?;
        add(&format!("tools.cmake.cmaketoolchain:user_toolchain=[\"{file}\"]"));
    }
    if let Some(sdk) = plan.sysroot.as_ref().filter(|_| plan.macos.is_some()) {
        add(&format!("tools.apple:sdk_path={}", spelled(sdk)?));
    }
    let (ar, ranlib) = (spelled(&tools.ar)?, spelled(&tools.ranlib)?);
    add(&format!("\n[buildenv]\nCC={cc}\nCXX={cxx}\nAR={ar}\nRANLIB={ranlib}\n"));
    Ok(lines.join("\n"))
}

/// Conan's name for the compiler whose `--version` begins with `line`, and its major version.
fn compiler(line: &str) -> Option<(&'static str, &str)> {
    let (name, version) = match line.split_once("clang version ") {
        Some(("Apple ", rest)) => ("apple-clang", rest),
        Some((_, rest)) => ("clang", rest),
        None => ("gcc", line.split_once(") ")?.1),
    };
    Some((name, version.split_once('.')?.0))
}

/// Conan takes Android's tools only from an NDK: this is a folder with the plan's in those places.
fn as_ndk(plan: &Plan, tools: &Tools) -> Result<PathBuf> {
    included_toolchain(tools, "ndk/build/cmake/android.toolchain.cmake")?;
    let root = tools.cc.with_file_name("ndk");
    let host = std::env::consts::OS.replace("macos", "darwin");
    let bin = root.join(format!("toolchains/llvm/prebuilt/{host}-x86_64/bin"));
    let clang = format!("{}-clang", plan.clang_target());
    let names = [&clang, &format!("{clang}++"), "llvm-ar", "llvm-ranlib"];
    for (name, tool) in names.into_iter().zip([&tools.cc, &tools.cxx, &tools.ar, &tools.ranlib]) {
        let (name, script) = match cfg!(windows) {
            true => (format!("{name}.cmd"), format!("@\"{}\" %*\r\n", tool.display())),
            false => (
                name.to_owned(),
                format!("#!/bin/sh\nexec {} \"$@\"\n", process::quote(&slashed(tool))),
            ),
        };
        files::update(&bin.join(name), script.as_bytes(), Some(tool))?;
    }
    Ok(root)
}

/// A profile is a template, holds Python, and ends in shell and CMake scripts, all without escapes.
fn spelled(path: &Path) -> Result<String> {
    let text = slashed(path);
    ensure!(
        !text.contains(|it: char| it.is_control() || "{#$=\"'`\\;".contains(it)),
        "Conan cannot spell the path {text:?}: move the cache with CLFORGE_CACHE"
    );
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn compilers_are_told_apart_by_their_first_line() {
        let table = [
            ("cc (Debian 12.2.0-14+deb12u1) 12.2.0", "gcc", "12"),
            ("cc (GCC) 14.2.1 20240912 (Red Hat 14.2.1-3)", "gcc", "14"),
            ("Android (13691557, based on r522817d) clang version 18.0.4", "clang", "18"),
            ("Apple clang version 15.0.0 (clang-1500.3.9.4)", "apple-clang", "15"),
        ];
        for (line, name, major) in table {
            assert_eq!(compiler(line), Some((name, major)));
        }
        assert_eq!(compiler(""), None);
    }

    #[test]
    fn a_path_that_conan_would_run_is_refused() {
        for path in ["/a/{{ 1 }}", "/a/$(id)", "/a\nb", "/a\"b"] {
            assert!(spelled(path.as_ref()).is_err(), "{path}");
        }
        assert_eq!(spelled("/a b/é".as_ref()).unwrap(), "/a b/é");
    }
}
