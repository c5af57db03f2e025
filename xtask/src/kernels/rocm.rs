//! A clang that compiles OpenCL C for AMD GPUs, with ROCm's device libraries.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::compiler::{Built, Outcome};
use super::debian::{self, Arch, Fetch, Index, Mirror, Recipe};
use super::gpus::{Family, GPUS, Gpu};
use super::listing;
use super::programs::Program;
use crate::support::cache::Cache;
use crate::support::process::{self, End};
use crate::support::progress;
use crate::toolchain::discover::{Fact, Host};
use crate::toolchain::opencl::rocm;

const TRIAL_DEADLINE: Duration = Duration::from_secs(60);
const LOCAL_MEM_LIMIT: u64 = 64 << 10;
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

#[derive(Clone)]
pub struct Clang {
    /// The program, and the words that it always takes.
    words: Vec<PathBuf>,
    libraries: PathBuf,
    pub version: String,
    pub gpus: Vec<&'static Gpu>,
}

pub fn radeons() -> Vec<&'static Gpu> {
    GPUS.iter().filter(|gpu| gpu.family == Family::Radeon).collect()
}

impl Clang {
    /// The machine's own, which may be too old for some GPUs. `rocm` is the value of `--rocm`.
    pub fn installed(rocm: Option<&str>) -> Result<Option<Self>> {
        let (host, root) = (Host::current(), Path::new("/"));
        let rocm = rocm::find(rocm, &host, root)?.value;
        let search = Self::find(rocm.as_ref().map(|rocm| &*rocm.prefix), &host, root);
        search.described(|it| it.version.clone()).lines().iter().for_each(progress::detail);
        Ok(search.value)
    }

    fn find(rocm: Option<&Path>, host: &Host, root: &Path) -> Fact<Self> {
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
        let version = process::read(Command::new(program).arg("--version"), TRIAL_DEADLINE)?;
        let version = format!("{} ({})", version.lines().next().unwrap_or(""), program.display());
        let (words, libraries) = (vec![program.to_owned()], libraries.to_owned());
        let clang = Self { words, libraries, version, gpus: Vec::new() };
        let trial =
            Program { text: TRIAL.to_owned(), folders: vec![".".into()], ..Program::default() };
        let (mut gpus, mut complaint) = (Vec::new(), String::new());
        let build = |gpu| (gpu, clang.build(gpu, &trial, TRIAL_DEADLINE));
        for (gpu, outcome) in process::all_at_once(radeons(), build) {
            match outcome?.complaint() {
                None => gpus.push(gpu),
                Some(said) => complaint = said,
            }
        }
        ensure!(!gpus.is_empty(), complaint);
        Ok(Self { gpus, ..clang })
    }

    pub fn debians(cache: &Cache, fetch: Fetch) -> Result<Self> {
        const PACKAGES: [&str; 2] = ["clang-", "rocm-device-libs-"];
        let packages = |index: &Index| {
            let release = index.newest(&PACKAGES)?;
            Ok(PACKAGES.map(|start| format!("{start}{release}")).to_vec())
        };
        let (arch, keeps) = (Arch::host()?, debian::is_code);
        let recipe = Recipe { name: "clang", arch, packages, keeps, finish: |_| Ok(()) };
        let root = recipe.get(cache, &Mirror::current(), fetch)?;
        let find = |patterns: &[&str]| {
            let found = matching(&root.folder, patterns).pop();
            found.with_context(|| format!("{} has no {}", root.folder.display(), patterns[0]))
        };
        let mut words = root.launcher();
        words.push(find(&["usr/lib/llvm-*/bin/clang"])?);
        // Started through a loader, it would take that for itself.
        words.extend(
            ["-no-canonical-prefixes", "-fintegrated-cc1", "-resource-dir"].map(Into::into),
        );
        words.push(find(&["usr/lib/llvm-*/lib/clang/*/include"])?.with_file_name(""));
        let [clang, libraries] = PACKAGES.map(|start| root.version(start));
        let version = format!("clang {clang} with ROCm's device libraries {libraries} from Debian");
        Ok(Self { words, libraries: find(&SYSTEM_LIBRARIES)?, version, gpus: radeons() })
    }

    /// Differs for other device libraries, and after an upgrade of these.
    pub fn libraries_stamp(&self) -> String {
        let file = self.libraries.join("opencl.bc");
        let stamp = file.metadata().ok().map(|it| (it.len(), it.modified().ok()));
        format!("{} {stamp:?}", file.display())
    }

    pub fn build(&self, gpu: &Gpu, program: &Program, limit: Duration) -> Result<Outcome> {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).current_dir(&program.folders[0]);
        command.args(["-x", "cl", "-cl-std=CL1.2", "--target=amdgcn-amd-amdhsa", "-O3", "-S"]);
        // As ROCm's driver adds. A function with one caller is then inlined, however large.
        command.args(["-mllvm", "-amdgpu-internalize-symbols"]);
        command.args(["-D__OPENCL_VERSION__=200", "-D__IMAGE_SUPPORT__=1"]);
        command.args([&format!("-mcpu={}", gpu.name), "-fno-crash-diagnostics"]);
        command.arg(format!("--rocm-device-lib-path={}", self.libraries.display()));
        command.args(program.words().unwrap_or_default());
        for folder in &program.folders {
            command.arg("-I").arg(folder);
        }
        let ran = process::capture(command.args(["-o", "-", "-"]), program.text.as_bytes(), limit)?;
        ran.whole()?;
        Ok(match ran.end {
            End::Exited(0) => {
                // The driver would go on to link it.
                if let Some(name) = listing::amd::undefined(&ran.stdout) {
                    return Ok(Outcome::Refused(format!("error: undefined symbol: {name}")));
                }
                let (local_mem_limit, has_fma_replaced) = (LOCAL_MEM_LIMIT, false);
                match listing::amd::read_clang(&ran.stdout) {
                    Ok(kernels) => {
                        Outcome::Built(Built { kernels, local_mem_limit, has_fma_replaced })
                    }
                    Err(error) => Outcome::unreadable(&error),
                }
            }
            End::TimedOut(limit) => Outcome::Late(limit),
            End::Exited(1) if !ran.stderr.contains("Stack dump") => Outcome::Refused(ran.stderr),
            end => {
                let said = ran.stderr.lines().find(|line| line.contains("error"));
                Outcome::Crashed(format!("it {end}\n{}", said.unwrap_or_default()))
            }
        })
    }
}

pub fn matching(folder: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    let start = PathBuf::from(glob::Pattern::escape(&folder.to_string_lossy()));
    let expand = |pattern: &&str| glob::glob(&start.join(pattern).to_string_lossy()).ok();
    patterns.iter().filter_map(expand).flatten().flatten().collect()
}
