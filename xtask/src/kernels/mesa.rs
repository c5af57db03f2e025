//! Mesa's Rusticl, which compiles for real GPUs over a stand-in kernel driver. Nothing executes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::compiler::{Built, Outcome};
use super::debian::{self, Arch, Fetch, Mirror, Recipe, Root};
use super::gpus::{Family, Gpu};
use super::listing::{self, Figures, Listing};
use super::programs::Program;
use super::rocm::matching;
use crate::support::cache::{self, Cache};
use crate::support::files;
use crate::support::process::{self, Captured, End};

const BUILDER: &str = include_str!("builder.c");
const PACKAGES: [&str; 5] =
    ["mesa-opencl-icd", "mesa-drm-shim", "tcc", "libc6-dev", "opencl-c-headers"];
const DRIVER: &str = "libRusticlOpenCL.so.1";
/// Where the driver reads libclc, and a path of that length which starts in the current folder.
const LIBCLC: [&str; 2] = ["/usr/lib/clc/", "usr/lib//clc/"];
/// The first start translates all of libclc.
const START: Duration = Duration::from_secs(600);
const SIGALRM: i32 = 14;
/// What Mesa says when libclc lacks a part of its software `fma`, as that of LLVM 22 does.
pub const UNLINKED: &str = "nir_shader not fully linked";

#[derive(Clone)]
pub struct Mesa {
    root: Root,
    /// The words before a program of the root.
    launcher: Vec<PathBuf>,
    builder: PathBuf,
    /// Where clang's own headers are.
    headers: PathBuf,
}

impl Mesa {
    /// Debian builds Mali's driver only for ARM.
    pub fn arch(family: Family) -> Result<Arch> {
        if family == Family::Mali { Ok(Arch::Arm64) } else { Arch::host() }
    }

    pub fn get(arch: Arch, cache: &Cache, fetch: Fetch) -> Result<Self> {
        let mut launcher = Vec::new();
        if arch != Arch::host()? {
            // The default CPU has pointer authentication, which is slow to emulate.
            launcher.extend([emulator(cache, fetch)?, "-cpu".into(), "cortex-a72".into()]);
        }
        let packages = |_: &_| Ok(PACKAGES.map(str::to_owned).to_vec());
        let recipe =
            Recipe { name: "mesa", arch, packages, keeps: debian::is_code, finish: relocate };
        let root = recipe.get(cache, &Mirror::current(), fetch)?;
        launcher.extend(root.launcher());
        let headers = matching(&root.folder, &["usr/lib/llvm-*/lib/clang/*/include"]).pop();
        let headers = headers.context("Mesa came without clang's headers")?;
        let mut mesa = Self { root, launcher, builder: PathBuf::new(), headers };
        let key = cache::key(format!("{:?} {BUILDER}", mesa.root));
        let folder =
            cache.get_or_fill(&format!("kernels/builder-{key}"), |it| mesa.make_builder(it))?;
        mesa.builder = folder.join("builder");
        Ok(mesa)
    }

    pub fn version(&self) -> String {
        let [mesa, clang] = ["mesa-opencl-icd", "libclang-cpp"].map(|it| self.root.version(it));
        format!("Mesa {mesa} with clang {clang} from Debian")
    }

    /// How many programs one child builds. Only Adreno's is quick to start.
    pub fn batch(gpu: &Gpu) -> usize {
        if gpu.family == Family::Adreno { 1 } else { 16 }
    }

    fn command(&self) -> Command {
        let mut command = Command::new(&self.launcher[0]);
        command.args(&self.launcher[1..]).env_clear().current_dir(&self.root.folder);
        command
    }

    /// With the root's own C compiler, so that no cross compiler is needed.
    fn make_builder(&self, folder: &Path) -> Result<()> {
        fs::write(folder.join("builder.c"), BUILDER)?;
        let (triple, mut tcc) = (self.root.arch.triple(), self.command());
        tcc.args(["usr/bin/tcc", "-w", "-nostdinc", "-nostdlib", "-Iusr/include"]);
        tcc.args([format!("-Iusr/include/{triple}"), format!("-Iusr/lib/{triple}/tcc/include")]);
        tcc.arg(format!("-Lusr/lib/{triple}"));
        tcc.arg("-o").args([folder.join("builder"), folder.join("builder.c")]);
        let parts = ["crt1.o", "libOpenCL.so.1", "libc.so.6"];
        process::read(tcc.args(parts.map(|it| self.root.libraries().join(it))), START).map(drop)
    }

    pub fn build(&self, gpu: &Gpu, programs: &[&Program], limit: Duration) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        // A program that ends the child costs only itself.
        while outcomes.len() < programs.len() {
            outcomes.extend(self.run(gpu, &programs[outcomes.len()..], limit)?);
        }
        for (outcome, program) in outcomes.iter_mut().zip(programs) {
            if matches!(outcome, Outcome::Refused(log) if log.contains(UNLINKED)) {
                let options = format!("{} -Dfma=mad", program.options);
                let again = self.run(gpu, &[&Program { options, ..(*program).clone() }], limit)?;
                if let Some(Outcome::Built(built)) = again.into_iter().next() {
                    *outcome = Outcome::Built(Built { has_fma_replaced: true, ..built });
                }
            }
        }
        Ok(outcomes)
    }

    /// The builder with no jobs yet. It works in `folder`, and starts from Mesa's cache in `start`.
    fn builder(&self, gpu: &Gpu, folder: &Path, start: &Path, limit: Duration) -> Result<Command> {
        let (id, device) = gpu.mesa.context("Mesa has no stand-in for it")?;
        let (driver, shim, variable, settings): (_, _, _, &[_]) = match gpu.family {
            Family::Adreno => (
                "freedreno",
                "freedreno",
                "FD_GPU_ID",
                &[("IR3_SHADER_DEBUG", "cs"), ("FD_MESA_DEBUG", "serialc")],
            ),
            Family::Mali => (
                "panfrost",
                "panfrost",
                "PAN_GPU_ID",
                &[("BIFROST_MESA_DEBUG", "shaders,shaderdb")],
            ),
            Family::Radeon => {
                ("radeonsi", "amdgpu", "AMDGPU_GPU_ID", &[("AMD_DEBUG", "cs,nir,asm,stats")])
            }
        };
        let link = folder.join("mesa_shader_cache");
        files::link(start, &link)?;
        let mut command = self.command();
        command.envs(settings.iter().copied()).envs([("RUSTICL_ENABLE", driver), (variable, id)]);
        command.env("OCL_ICD_VENDORS", self.root.libraries().join(DRIVER));
        command.env("MESA_SHADER_CACHE_DIR", folder);
        command.args(["--preload", &format!("lib{shim}_noop_drm_shim.so")]).arg(&self.builder);
        command.args([device, &limit.as_secs().to_string()]).arg(link);
        Ok(command)
    }

    /// A cache of Mesa's that holds libclc for `gpu`, which saves seconds at each start.
    fn warm_start(&self, gpu: &Gpu) -> Result<PathBuf> {
        let key = cache::key(format!("{} {}", self.builder.display(), gpu.name));
        Cache::open()?.get_or_fill(&format!("kernels/start-{key}"), |start| {
            // This driver uses no cache while it prints its code.
            if gpu.family == Family::Radeon {
                return Ok(());
            }
            let scratch = tempfile::tempdir_in(start)?;
            let mut command = self.builder(gpu, scratch.path(), start, START)?;
            started(gpu, &process::capture(&mut command, &[], START)?).map(drop)
        })
    }

    /// The outcomes of the first programs, of at least one.
    fn run(&self, gpu: &Gpu, programs: &[&Program], limit: Duration) -> Result<Vec<Outcome>> {
        let scratch = tempfile::tempdir()?;
        let folder = std::path::absolute(scratch.path())?;
        let mut command = self.builder(gpu, &folder, &self.warm_start(gpu)?, limit)?;
        let job = |index: usize| folder.join(index.to_string());
        let mut texts = Vec::new();
        for (index, program) in programs.iter().enumerate() {
            let (text, options) = for_rusticl(program, &self.headers, &job(index))?;
            fs::write(job(index).with_extension("cl"), &text)?;
            command.arg(job(index)).arg(options).arg(&program.folders[0]);
            texts.push(text);
        }
        let ran = process::capture(&mut command, &[], START + limit * programs.len() as u32)?;
        let local_mem_limit = started(gpu, &ran)?;
        let mut outcomes = Vec::new();
        for (index, program) in programs.iter().enumerate() {
            let read = |part| fs::read(job(index).with_extension(part)).unwrap_or_default();
            let [out, log, end] =
                ["out", "log", "end"].map(|it| String::from_utf8_lossy(&read(it)).into_owned());
            outcomes.push(match end.lines().last().and_then(|it| it.strip_prefix("done ")) {
                Some("0") => match kernels(gpu.family, &out, &end) {
                    Ok(kernels) => {
                        Outcome::Built(Built { kernels, local_mem_limit, has_fma_replaced: false })
                    }
                    // Radeon's driver does not name code that it has seen in an earlier program.
                    Err(_) if index > 0 => self.run(gpu, &[program], limit)?.remove(0),
                    Err(error) => Outcome::unreadable(&error),
                },
                Some(code) if log.trim().is_empty() => {
                    Outcome::Refused(format!("clBuildProgram gave the error {code}"))
                }
                Some(_) => Outcome::Refused(relined(&log, &texts[index])),
                None => {
                    outcomes.push(ended(ran.end, &out, limit, local_mem_limit));
                    break;
                }
            });
        }
        Ok(outcomes)
    }
}

/// The text and the options that give Rusticl the words of `program`. It has no way to quote a `"`,
/// so such a macro goes into the text, and such a folder is reached by a link beside `job`.
pub fn for_rusticl(program: &Program, headers: &Path, job: &Path) -> Result<(String, String)> {
    let (mut macros, mut words) = (String::new(), Vec::new());
    for word in program.words()? {
        match word.strip_prefix("-D") {
            Some(definition) if word.contains('"') => {
                macros += &format!("#define {}\n", definition.replacen('=', " ", 1));
            }
            _ => words.push(word),
        }
    }
    let folders = program.folders.iter().map(PathBuf::as_path).chain([headers]);
    for (index, folder) in folders.enumerate() {
        let link = job.with_extension(format!("include-{index}"));
        let is_plain = folder.to_str().is_some_and(|it| !it.contains('"'));
        if !is_plain {
            files::link(folder, &link)?;
        }
        words.push(format!("-I{}", if is_plain { folder } else { &link }.display()));
    }
    let quoted = |word: String| if word.contains(' ') { format!("\"{word}\"") } else { word };
    Ok((macros + &program.text, Vec::from_iter(words.into_iter().map(quoted)).join(" ")))
}

/// The local memory of the device that the builder found.
fn started(gpu: &Gpu, ran: &Captured) -> Result<u64> {
    let failed =
        || format!("Mesa did not start for {}: it {}\n{}", gpu.name, ran.end, tail(&ran.stderr));
    listing::after(&ran.stdout, "\nlocal memory:").ok().with_context(failed)
}

/// Mesa's messages count the lines of the whole text. This gives them what `#line` says.
pub fn relined(log: &str, text: &str) -> String {
    let marks = text.lines().enumerate().filter_map(|(at, line)| {
        let (number, name) = line.strip_prefix("#line ")?.split_once(" \"")?;
        let name = name.trim_end().strip_suffix('"')?.replace("\\\"", "\"").replace("\\\\", "\\");
        Some((at + 2, number.parse::<usize>().ok()?, name))
    });
    let marks = Vec::from_iter(marks);
    let place = regex_lite::Regex::new(r"(?m)(^|from )input\.cl:(\d+):").expect("is valid");
    let moved = |found: &regex_lite::Captures| {
        let line = found[2].parse().unwrap_or(0);
        match marks.iter().rfind(|(first, ..)| *first <= line) {
            Some((first, number, name)) => {
                format!("{}{name}:{}:", &found[1], number.saturating_add(line - first))
            }
            None => found[0].to_owned(),
        }
    };
    place.replace_all(log, moved).into_owned()
}

fn ended(end: End, output: &str, limit: Duration, local_mem_limit: u64) -> Outcome {
    let last = output.rfind("shared_size:").map_or("", |at| &output[at..]);
    match listing::after(last, "shared_size:") {
        // Radeon's driver aborts at this.
        Ok(bytes) if bytes > local_mem_limit => Outcome::Refused(format!(
            "error: local memory ({bytes}) exceeds limit ({local_mem_limit})"
        )),
        _ if matches!(end, End::Signalled(SIGALRM) | End::TimedOut(_)) => Outcome::Late(limit),
        _ => Outcome::Crashed(format!("it {end}\n{}", tail(output))),
    }
}

fn tail(text: &str) -> String {
    let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
    lines[lines.len().saturating_sub(4)..].join("\n")
}

/// Joins what the compiler printed with what OpenCL says of each kernel.
pub fn kernels(family: Family, output: &str, described: &str) -> Result<Vec<Listing>> {
    let rows = described.lines().filter_map(|line| line.strip_prefix("kernel ")?.split_once(' '));
    let (names, numbers): (Vec<_>, Vec<_>) = rows.unzip();
    let forms = match family {
        Family::Adreno => listing::adreno::read(output),
        Family::Mali => listing::mali::read(output),
        Family::Radeon => listing::amd::read_mesa(output, &names),
    }?;
    let kernel = |(name, numbers): (&str, &str)| {
        let numbers = Result::<Vec<u64>, _>::from_iter(numbers.split(' ').map(str::parse))?;
        let [scratch_bytes, local_mem_bytes, max_work_group_size, x, y, z] = numbers[..] else {
            bail!("it does not describe `{name}`");
        };
        // There is a second form for launches with no offset. OpenCL's figures cover the worse.
        let own = forms.iter().filter(|it| it.figures.name == name);
        let worse = own.max_by_key(|it| (it.figures.spills, it.figures.registers));
        let Listing { figures, assembly } =
            worse.with_context(|| format!("it has no listing of `{name}`"))?.clone();
        let figures = Figures {
            scratch_bytes,
            local_mem_bytes,
            max_work_group_size,
            required_work_group_size: (x > 0).then_some([x, y, z]),
            ..figures
        };
        Ok(Listing { figures, assembly })
    };
    names.into_iter().zip(numbers).map(kernel).collect()
}

/// Lets the driver run from any folder, where it would else need that folder as its root.
fn relocate(root: &Root) -> Result<()> {
    let (driver, [old, new]) = (root.libraries().join(DRIVER), LIBCLC);
    let mut bytes = fs::read(&driver).with_context(|| format!("Mesa has no {DRIVER}"))?;
    let places = Vec::from_iter(memchr::memmem::find_iter(&bytes, old));
    ensure!(!places.is_empty(), "this Mesa does not read libclc from {old}");
    places.iter().for_each(|&at| bytes[at..at + new.len()].copy_from_slice(new.as_bytes()));
    Ok(fs::write(driver, bytes)?)
}

fn emulator(cache: &Cache, fetch: Fetch) -> Result<PathBuf> {
    const PROGRAM: &str = "usr/bin/qemu-aarch64";
    if let Ok(installed) = which::which("qemu-aarch64").or(which::which("qemu-aarch64-static")) {
        return Ok(installed);
    }
    let recipe = Recipe {
        name: "qemu",
        arch: Arch::host()?,
        packages: |_| Ok(vec!["qemu-user".to_owned()]),
        keeps: |path| path == Path::new(PROGRAM),
        finish: |_| Ok(()),
    };
    Ok(recipe.get(cache, &Mirror::current(), fetch)?.folder.join(PROGRAM))
}
