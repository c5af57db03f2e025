//! A clang that compiles OpenCL C for AMD GPUs, with device libraries that it can read.

use std::fmt::{self, Display};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::programs::Source;
use crate::support::cache::Cache;
use crate::support::{cache, process};
use crate::toolchain::discover::{Fact, Host};

const DEADLINE: Duration = Duration::from_secs(600);
/// It calls into the device libraries, whose bitcode an older clang cannot read.
const TRIAL: &str = "kernel void trial(global float *x) { x[get_global_id(0)] = exp(x[0]); }";
const ROCM_COMPILERS: [&str; 3] = ["lib/llvm/bin/clang", "llvm/bin/clang", "bin/amdclang"];
const ROCM_LIBRARIES: [&str; 3] =
    ["amdgcn/bitcode", "lib/llvm/amdgcn/bitcode", "lib/llvm/lib/clang/*/lib/amdgcn/bitcode"];
const SYSTEM_LIBRARIES: [&str; 5] = [
    "usr/lib/*/amdgcn/bitcode",
    "usr/lib*/amdgcn/bitcode",
    "usr/lib/clang/*/amdgcn/bitcode",
    "usr/lib/llvm-*/lib/clang/*/amdgcn/bitcode",
    "usr/lib64/rocm/llvm/lib/clang/*/amdgcn/bitcode",
];

pub struct Compiler {
    program: PathBuf,
    libraries: PathBuf,
    version: String,
}

impl Compiler {
    pub fn find(rocm: Option<&Path>, host: &Host, root: &Path) -> Fact<Self> {
        let mut fact = Fact::new("compiler for AMD GPUs");
        let mut folders = Vec::from_iter(host.path("DEVICE_LIB_PATH"));
        folders.extend(rocm.into_iter().flat_map(|prefix| matching(prefix, &ROCM_LIBRARIES)));
        folders.extend(matching(root, &SYSTEM_LIBRARIES));
        folders.retain(|folder| folder.join("opencl.bc").is_file());
        if folders.is_empty() {
            fact.reject("every clang", "ROCm's device libraries are not installed");
        }
        let names = (14..=30).rev().map(|release| format!("clang-{release}"));
        let on_path = names.chain(["clang".to_owned()]).filter_map(|name| host.program(&name));
        let own = rocm.into_iter().flat_map(|prefix| matching(prefix, &ROCM_COMPILERS));
        for program in own.chain(on_path) {
            for libraries in &folders {
                match Self::tried(&program, libraries) {
                    Ok(compiler) => return fact.found(compiler, libraries.display()),
                    Err(error) => fact.reject(program.display(), format_args!("{error:#}")),
                }
            }
        }
        fact
    }

    fn tried(program: &Path, libraries: &Path) -> Result<Self> {
        let version = process::read(Command::new(program).arg("--version"), DEADLINE)?;
        let version = version.lines().next().unwrap_or_default().to_owned();
        let compiler = Self { program: program.into(), libraries: libraries.into(), version };
        for gpu in super::GPUS {
            output(compiler.command(gpu).args(["-S", "-"]), TRIAL)?;
        }
        Ok(compiler)
    }

    pub fn assembly(&self, source: &Source, gpu: &str) -> Result<String> {
        let name = source.program.name();
        self.cached(source, gpu).with_context(|| format!("{name} does not compile for {gpu}"))
    }

    fn cached(&self, Source { folder, program, .. }: &Source, gpu: &str) -> Result<String> {
        let options = shlex::split(&program.options).context("`options` has an unclosed quote")?;
        // A driver takes no option that loads or writes a file, and neither does this.
        let is_opencl = |word: &&String| {
            ["-D", "-U", "-I", "-cl-", "-O"].iter().any(|start| word.starts_with(start))
                || ["-w", "-Werror", "-g"].contains(&word.as_str())
                || !word.starts_with(['-', '@'])
        };
        if let Some(word) = options.iter().find(|word| !is_opencl(word)) {
            bail!("`{word}` is not an option of clBuildProgram");
        }
        let Some((last, earlier)) = program.files.split_last() else { bail!("`files` is empty") };
        let command = |action: &str| {
            let mut command = self.command(gpu);
            command.current_dir(folder).args(&options).arg(action);
            for file in earlier {
                command.arg("-include").arg(Path::new(".").join(file));
            }
            command.arg(Path::new(".").join(last));
            command
        };
        // Preprocessed, it holds whatever the files include.
        let text = output(&mut command("-E"), "")?;
        let key = cache::key(format!("{self} {gpu} {options:?} {text}"));
        let entry = Cache::open()?.get_or_fill(&format!("gfx/{key}"), |entry| {
            Ok(fs::write(entry.join("listing.s"), output(&mut command("-S"), "")?)?)
        })?;
        Ok(fs::read_to_string(entry.join("listing.s"))?)
    }

    fn command(&self, gpu: &str) -> Command {
        let mut command = Command::new(&self.program);
        command.args(["-x", "cl", "-cl-std=CL1.2", "--target=amdgcn-amd-amdhsa", "-O3", "-o", "-"]);
        command.arg(format!("-mcpu={gpu}"));
        command.arg(format!("--rocm-device-lib-path={}", self.libraries.display()));
        command
    }
}

impl Display for Compiler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.version, self.program.display())
    }
}

/// What clang prints, or its first complaint.
fn output(command: &mut Command, input: &str) -> Result<String> {
    let ran = process::capture(command, input.as_bytes(), DEADLINE)?;
    let complaint = ran.stderr.lines().find(|line| line.contains("error"));
    ensure!(ran.end.success(), "{}", complaint.map_or(format!("clang {}", ran.end), str::to_owned));
    Ok(ran.stdout)
}

fn matching(folder: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    let start = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()));
    let expand = |pattern: &&str| glob::glob(&start.join(pattern).to_string_lossy()).ok();
    patterns.iter().filter_map(expand).flatten().flatten().collect()
}
