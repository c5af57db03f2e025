//! Pure rules: what will not build or launch, and what will be slow.

use regex_lite::Regex;

use super::compiler::{Built, Outcome};
use super::gpus::{Family, Gpu, Maker};
use super::listing::Figures;
use super::mesa::UNLINKED;
use super::programs::Program;
use super::report::errors;
use crate::support::console::printable;
use crate::support::finding::Finding;

const FAILS: &str = "does not build";
const LOW_OCCUPANCY: f64 = 0.25;
const LESS_LOCAL: &str = "Use a smaller tile, and choose it by CL_DEVICE_LOCAL_MEM_SIZE.";
const SMALLER_TILE: &str = "Keep fewer values alive: a smaller tile for each work-item, narrower \
                            vectors, or less unrolling.";

/// The most work-items that a group of this kernel can have, by its compiler and by the vendor.
pub fn group_limit(gpu: &Gpu, figures: &Figures) -> u64 {
    let published = gpu.published().and_then(|device| device.max_work_group_size);
    // AMD's driver reports 256, and launches what a kernel requires up to 1024.
    let limit = if gpu.family == Family::Radeon { Some(1024) } else { published };
    figures.max_work_group_size.min(limit.unwrap_or(u64::MAX))
}

pub fn occupancy(gpu: &Gpu, figures: &Figures) -> Option<f64> {
    (figures.waves > 0).then(|| (figures.waves as f64 / gpu.most_waves as f64).min(1.0))
}

/// Findings, of which those that say the same of several builds are one.
#[derive(Default)]
pub struct Noted(Vec<(Finding, Vec<&'static str>)>);

impl Noted {
    pub fn findings(self) -> Vec<Finding> {
        let with_gpus = |(finding, gpus): (Finding, Vec<_>)| Finding {
            summary: format!("{} for {}", finding.summary, gpus.join(", ")),
            ..finding
        };
        let mut findings = Vec::from_iter(self.0.into_iter().map(with_gpus));
        findings.sort_by_key(|finding| finding.severity);
        findings
    }

    pub fn judge(&mut self, program: &Program, gpu: &Gpu, maker: Maker, outcome: &Outcome) {
        let found = match outcome {
            Outcome::Built(built) => of_built(program, gpu, built),
            _ => vec![of_failure(program, outcome)],
        };
        let options = Vec::from_iter(program.options.split_whitespace()).join(" ");
        let with = if options.is_empty() { options } else { format!(" [{options}]") };
        for mut finding in found {
            finding.summary = printable(&finding.summary);
            let said = finding.evidence.join("\n");
            let (first, rest) = said.split_once('\n').unwrap_or((&said, ""));
            let is_same =
                |(it, _): &(Finding, _)| (it.id, &it.summary) == (finding.id, &finding.summary);
            let at = self.0.iter().position(is_same).unwrap_or(self.0.len());
            // The source is quoted once.
            let rest = if at == self.0.len() { rest } else { "" };
            let fact = format!("{} ({}): {first}{with}\n{rest}", gpu.name, maker.name());
            if at == self.0.len() {
                self.0.push((Finding { evidence: Vec::new(), ..finding }, Vec::new()));
            }
            let (finding, gpus) = &mut self.0[at];
            finding.evidence.push(printable(fact.trim_end()));
            gpus.extend((!gpus.contains(&gpu.name)).then_some(gpu.name));
        }
    }
}

fn of_failure(program: &Program, outcome: &Outcome) -> Finding {
    let (name, complaint) = (&program.label, outcome.complaint().unwrap_or_default());
    let log = match outcome {
        Outcome::Refused(log) | Outcome::Crashed(log) => log.as_str(),
        _ => "",
    };
    // The first error, with the line that clang quotes and its marker.
    let rest = log.lines().skip_while(|line| **line != complaint).skip(1);
    let quoted = rest.take_while(|line| line.starts_with(' ')).take(2);
    let shown = Vec::from_iter([complaint.as_str()].into_iter().chain(quoted)).join("\n");
    let place = errors(log).first().map_or(name.clone(), |it| format!("{}:{}", it.source, it.line));
    let has = |pattern: &str, text: &str| Regex::new(pattern).expect("is valid").is_match(text);
    let is_assembly = has(r"(\b|_)(asm|constraint)(\b|_)|InlineAsm|inline assembly", &shown);
    let is_ptx =
        || has(r#""[^"\n]*(mma\.|\.reg |\.sync|%%laneid|\w\.[busf](16|32|64) )"#, &program.text);
    let finding = match outcome {
        Outcome::Late(_) => {
            Finding::error("compiler-timeout", format!("{name} takes too long to compile"))
                .fix("Unroll less, or raise --timeout. A phone's compiler is slower still.")
        }
        _ if is_assembly && is_ptx() => Finding::error(
            "nvidia-assembly",
            format!("{place} has NVIDIA's inline assembly (PTX), and {FAILS}"),
        )
        .fix(
            "Build it only where CL_DEVICE_VENDOR_ID is 0x10de. Do not try it and see: \
                      some drivers abort.",
        ),
        Outcome::Crashed(_) => {
            let summary = format!("{name} crashes the compiler");
            return Finding::error("compiler-crash", summary)
                .evidence(log)
                .fix("Leave out parts until it builds, and write the last one in another way.");
        }
        _ if log.contains(UNLINKED) => {
            Finding::warning("not-compiled", format!("{name} needs a function that Mesa lacks"))
                .fix(
                    "The fault is in Mesa's library, and says nothing of the vendor's driver. \
                      `native_sin`, `native_cos` and `native_tan` get round it.",
                )
        }
        _ if shown.contains("__builtin_amdgcn") => Finding::error(
            "amd-builtin",
            format!("{place} uses one of AMD's builtins, and {FAILS}"),
        )
        .fix("Build it only with ROCm, for the GPUs that have it, and keep a plain path."),
        _ if has(r"local memory .*exceed", &complaint) => {
            Finding::error("local-memory-exceeded", format!("{place} has too much local memory"))
                .fix(LESS_LOCAL)
        }
        _ => match program.excuse {
            Some(excuse) => {
                Finding::warning("not-compiled", format!("{name} was not compiled")).fix(excuse)
            }
            None => Finding::error("build-error", format!("{place} {FAILS}"))
                .fix("Correct the source or the options. --json has the compiler's whole log."),
        },
    };
    finding.evidence(shown)
}

fn of_built(program: &Program, gpu: &Gpu, built: &Built) -> Vec<Finding> {
    let published = gpu.published().and_then(|device| device.local_mem_bytes);
    let local_limit = built.local_mem_limit.min(published.unwrap_or(u64::MAX));
    let of = |figures| of_kernel(&program.label, gpu, figures, local_limit);
    let mut found = Vec::from_iter(built.kernels.iter().flat_map(|it| of(&it.figures)));
    if built.has_fma_replaced {
        let summary = format!("{} calls fma, which is done in software", program.label);
        let finding = Finding::warning("software-fma", summary)
            .evidence("the figures are those with `mad` in its place")
            .fix("Write `mad(a, b, c)` or `a * b + c`, unless one rounding is needed.");
        found.push(finding);
    }
    found
}

fn of_kernel(program: &str, gpu: &Gpu, it: &Figures, local_limit: u64) -> Vec<Finding> {
    let (name, mut found) = (format!("`{}` in {program}", it.name), Vec::new());
    let Figures { registers, spills, scratch_bytes, local_mem_bytes, .. } = *it;
    let limit = group_limit(gpu, it);
    if let Some([x, y, z]) = it.required_work_group_size
        && x.saturating_mul(y).saturating_mul(z) > limit
    {
        let finding =
            Finding::error("work-group-too-large", format!("{name} requires too large a group"))
                .evidence(format!(
                    "it requires groups of {x}x{y}x{z}, and can have {limit} work-items"
                ))
                .fix("Require a smaller group, or choose it by CL_KERNEL_WORK_GROUP_SIZE.");
        found.push(finding);
    }
    if local_mem_bytes > local_limit {
        let finding =
            Finding::error("local-memory-exceeded", format!("{name} has too much local memory"))
                .evidence(format!("{local_mem_bytes} bytes, where {local_limit} are the most"));
        found.push(finding.fix(LESS_LOCAL));
    } else if local_mem_bytes > 0 && gpu.family == Family::Mali {
        let finding = Finding::info("local-memory-on-mali", format!("{name} uses local memory"))
            .evidence(format!("{local_mem_bytes} bytes, which Mali keeps in ordinary memory"))
            .fix("If it only stages global data, read that directly, and drop the barriers.");
        found.push(finding);
    }
    let in_loop =
        it.code.inner_loop.as_ref().filter(|it| it.scratch > 0).map_or(String::new(), |it| {
            format!(", with {} of its inner loop's {} instructions", it.scratch, it.instructions)
        });
    // A wave's own registers spill into vector registers, which costs no memory.
    if it.amd.as_ref().map_or(spills, |amd| amd.vgpr_spills) > 0 {
        let finding = Finding::warning("spills", format!("{name} runs out of registers"))
            .evidence(format!("{spills} spills, in {scratch_bytes} bytes of scratch{in_loop}"));
        found.push(finding.fix(SMALLER_TILE));
    } else if scratch_bytes > 0 {
        let finding = Finding::warning("scratch", format!("{name} keeps private data in memory"))
            .evidence(format!("{scratch_bytes} bytes for each work-item{in_loop}"))
            .fix(
                "Index private arrays only by constants, after unrolling, and take no pointer to \
                  a private variable, as `vload_half` on one does.",
            );
        found.push(finding);
    } else if let Some(share) = occupancy(gpu, it).filter(|share| *share <= LOW_OCCUPANCY) {
        let finding = Finding::info("low-occupancy", format!("{name} leaves few waves to hide latency"))
            .evidence(format!(
                "{:.0}% of the waves, with {registers} registers and {local_mem_bytes} bytes of local memory",
                100.0 * share
            ));
        found.push(finding.fix(format!("{SMALLER_TILE} Or use less local memory.")));
    }
    found
}
