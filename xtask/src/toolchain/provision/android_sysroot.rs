//! What stands in for the NDK's sysroot: link stubs, start objects, and a runtime that is
//! compiled from the sources that zig carries.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use clforge_targets::{MinimumOs, OpenCl, Plan, Target, Tool, Toolchain, Zig, android};

use super::{Supply, copy_tree};
use crate::support::{cache, files, process};

const DEADLINE: Duration = Duration::from_secs(1800);
const UNWINDER_FILES: [&str; 6] = [
    "libunwind.cpp",
    "Unwind-EHABI.cpp",
    "UnwindLevel1.c",
    "UnwindLevel1-gcc-ext.c",
    "UnwindRegistersRestore.S",
    "UnwindRegistersSave.S",
];
const FLAGS: &str = "-O2 -DNDEBUG -ffreestanding -fbuiltin -fvisibility=hidden -ffunction-sections -fdata-sections \
    -funwind-tables -fno-stack-protector";
const UNWINDER_FLAGS: &str = "-w -fno-strict-aliasing -D_LIBUNWIND_IS_NATIVE_ONLY \
    -D_LIBUNWIND_HIDE_SYMBOLS -D_LIBUNWIND_USE_DLADDR=0 -Iheaders";
const CXX_FLAGS: &str = "-std=c++17 -nostdinc++ -fno-exceptions -fno-rtti";

/// With builtins, `__aeabi_memmove`'s call of `memmove` would become a call of itself.
const BUILTINS_FLAGS: &str = "build-obj -OReleaseFast -fPIC -fstrip -fno-compiler-rt -fno-builtin \
    -ffunction-sections -fdata-sections --cache-dir . --global-cache-dir . -femit-bin=builtins.o";

pub fn get(supply: &mut Supply, zig: &Zig, target: &Target, api_level: u32) -> Result<PathBuf> {
    let recipe = (android::INPUTS, FLAGS, UNWINDER_FLAGS, CXX_FLAGS, BUILTINS_FLAGS, zig);
    let key = cache::key(format!("{recipe:?}"));
    let entry = format!("android/{target}-{api_level}-{key}");
    if let Some(sysroot) = supply.cache.get(&entry) {
        return Ok(sysroot);
    }
    // This part is the same at every level, and takes far longer than the rest.
    let runtime = supply.generated(
        &format!("an unwinder and compiler routines for {target}"),
        &format!("android/{target}-runtime-{key}"),
        |folder| Workshop::new(zig, target, *android::API_LEVELS.start(), folder)?.runtime(zig),
    )?;
    supply.generated(
        &format!("a sysroot for {target} at API level {api_level}"),
        &entry,
        |folder| {
            copy_tree(&runtime.join("lib"), &folder.join("lib"))?;
            for (name, bytes) in android::system_stubs(target.arch, api_level) {
                fs::write(folder.join("lib").join(name), bytes)?;
            }
            files::replace(&folder.join("include/android/log.h"), android::LOG_HEADER)?;
            Workshop::new(zig, target, api_level, folder)?.start_objects(api_level)
        },
    )
}

/// A folder of headers that go before bionic's.
pub fn amendments(supply: &mut Supply) -> Result<PathBuf> {
    let entry = format!("android/headers-{}", cache::key(android::BYTE_ORDER_HEADER));
    supply.generated("an addition to bionic's headers", &entry, |folder| {
        files::replace(&folder.join("sys/types.h"), android::BYTE_ORDER_HEADER)
    })
}

/// Compiles in a scratch folder by relative names, so that no path ends up in an object.
struct Workshop {
    plan: Plan,
    scratch: tempfile::TempDir,
}

impl Workshop {
    fn new(zig: &Zig, target: &Target, api_level: u32, folder: &Path) -> Result<Self> {
        // Nothing is linked here.
        let (zig, sysroot, lld) = (zig.clone(), folder.to_owned(), PathBuf::new());
        let toolchain = Toolchain::AndroidStubs { zig, sysroot, lld };
        let minimums = MinimumOs { api_level, ..MinimumOs::default() };
        fs::create_dir_all(folder.join("lib"))?;
        let plan = Plan::new(target, minimums, &toolchain, OpenCl::default());
        Ok(Self { plan, scratch: tempfile::tempdir_in(folder)? })
    }

    fn runtime(&self, zig: &Zig) -> Result<()> {
        let (scratch, unwinder) = (self.scratch.path(), zig.library.join("libunwind"));
        copy_tree(&unwinder.join("src"), scratch)?;
        copy_tree(&unwinder.join("include"), &scratch.join("headers"))?;
        fs::create_dir_all(scratch.join("headers/sys"))?;
        for header in android::UNWINDER_HEADERS.split_whitespace() {
            fs::write(scratch.join("headers").join(header), android::UNWINDER_DECLARATIONS)?;
        }
        for file in UNWINDER_FILES {
            let language = if file.ends_with(".cpp") { CXX_FLAGS } else { "-fexceptions" };
            self.run(
                Tool::Cc,
                &format!("{FLAGS} {UNWINDER_FLAGS} {language} -c {file} -o {file}.o"),
            )?;
        }
        self.run(Tool::Ar, &format!("crs ../lib/libunwind.a {}.o", UNWINDER_FILES.join(".o ")))?;
        fs::write(scratch.join("emulated_tls.c"), android::EMULATED_TLS_SOURCE)?;
        self.run(Tool::Cc, &format!("{FLAGS} -c emulated_tls.c"))?;

        let target = &self.plan.target;
        let mut command = Command::new(&zig.program);
        command.args(BUILTINS_FLAGS.split_whitespace()).arg(zig.library.join("compiler_rt.zig"));
        command.arg("-target").args(&target.library_folder).current_dir(scratch);
        process::read(&mut command, DEADLINE)?;
        let mut builtins = fs::read(scratch.join("builtins.o"))?;
        android::defer_to_bionic(target.arch, &mut builtins).context("zig wrote no ELF object")?;
        fs::write(scratch.join("builtins.o"), builtins)?;
        self.run(Tool::Ar, "crs ../lib/libclforge_rt.a emulated_tls.o builtins.o")
    }

    fn start_objects(&self, api_level: u32) -> Result<()> {
        fs::write(self.scratch.path().join("start.c"), android::START_SOURCE)?;
        let compile = format!("{FLAGS} -DAPI_LEVEL={api_level} -c start.c");
        self.run(Tool::Cc, &format!("{compile} -DPROGRAM -o ../lib/{}", android::PROGRAM_START))?;
        self.run(Tool::Cc, &format!("{compile} -o ../lib/{}", android::LIBRARY_START))
    }

    fn run(&self, tool: Tool, words: &str) -> Result<()> {
        let words: Vec<_> = words.split_whitespace().map(str::to_owned).collect();
        let (program, arguments) = self.plan.invoke(tool, &words);
        let mut command = Command::new(&program[0]);
        command.args(&program[1..]).args(arguments).current_dir(self.scratch.path());
        // These would bring the host's headers back.
        for variable in clforge_targets::HEADER_VARIABLES {
            command.env_remove(variable);
        }
        process::read(&mut command, DEADLINE).map(drop)
    }
}
