//! What a project's kernels cost on AMD GPUs, as AMD's compiler states it. No GPU is needed.

mod assembly;
mod compiler;
mod programs;

use std::fmt::{self, Display};

use anyhow::Result;
use serde::Serialize;

use self::assembly::Resources;
use self::compiler::Compiler;
use crate::project::Project;
use crate::support::console::{Table, WARN};
use crate::support::{process, progress};
use crate::toolchain::discover::Host;
use crate::toolchain::opencl::{Choice, rocm};

/// RDNA 1, RDNA 2 and CDNA 2.
const GPUS: [&str; 3] = ["gfx1010", "gfx1030", "gfx90a"];

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub compiler: Option<String>,
    pub kernels: Vec<Kernel>,
    /// What was not compiled, and why.
    pub skipped: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Kernel {
    pub gpu: &'static str,
    pub file: String,
    pub options: String,
    #[serde(flatten)]
    pub resources: Resources,
}

/// A program that the project lists must compile. One that was only found may lack its options.
pub fn report(project: &Project, choice: &Choice) -> Result<Report> {
    let mut report = Report::default();
    let programs: Vec<_> = project.packages.iter().flat_map(programs::of).collect();
    if programs.is_empty() {
        return Ok(report);
    }
    let (host, root) = (Host::current(), std::path::Path::new("/"));
    let rocm = rocm::find(choice.rocm.as_deref(), &host, root)?.value;
    let search = Compiler::find(rocm.as_ref().map(|rocm| &*rocm.prefix), &host, root);
    search.described(ToString::to_string).lines().iter().for_each(progress::detail);
    let Some(compiler) = search.value else {
        let reason = "every kernel: that takes clang and ROCm's device libraries \
                      (ROCm's rocm-llvm, or Debian's clang-15, with rocm-device-libs)";
        return Ok(Report { skipped: vec![reason.to_owned()], ..report });
    };
    progress::status("Compiling", format_args!("kernels for {}", GPUS.join(", ")));
    report.compiler = Some(compiler.to_string());
    for source in &programs {
        match compile(&compiler, source) {
            Ok(kernels) => report.kernels.extend(kernels),
            Err(error) if source.is_listed => return Err(error),
            Err(error) => report.skipped.push(format!(
                "{error:#}\nIf it needs options or other files, list it under `kernels` in \
                 [package.metadata.clforge]"
            )),
        }
    }
    Ok(report)
}

fn compile(compiler: &Compiler, source: &programs::Source) -> Result<Vec<Kernel>> {
    let for_gpu = |gpu: &'static str| {
        let kernels = assembly::kernels(&compiler.assembly(source, gpu)?)?;
        let (file, options) = (source.program.name(), &source.program.options);
        let kernel =
            |resources| Kernel { gpu, file: file.into(), options: options.into(), resources };
        Ok(kernels.into_iter().map(kernel).collect::<Vec<_>>())
    };
    let compiled = Result::<Vec<_>>::from_iter(process::all_at_once(GPUS, for_gpu));
    let mut kernels = compiled?.concat();
    kernels.sort_by(|one, other| one.resources.name.cmp(&other.resources.name));
    Ok(kernels)
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::with_header(&[
            "kernel",
            "gpu",
            "VGPRs",
            "SGPRs",
            "spills",
            "scratch",
            "local memory",
        ]);
        for Kernel { gpu, resources: it, .. } in &self.kernels {
            let spills = match it.vgpr_spills + it.sgpr_spills {
                0 => "0".to_owned(),
                count => format!("{WARN}{count}{WARN:#}"),
            };
            let [scratch, local] = [it.scratch_bytes, it.local_mem_bytes].map(|n| format!("{n} B"));
            table.row(&[&it.name, gpu, &it.vgprs, &it.sgprs, &spills, &scratch, &local]);
        }
        if let Some(compiler) = self.compiler.as_ref().filter(|_| !self.kernels.is_empty()) {
            writeln!(f, "{table}Compiled by {compiler}, and not run.")?;
        }
        self.skipped
            .iter()
            .try_for_each(|reason| writeln!(f, "Not compiled for AMD GPUs: {reason}"))
    }
}
