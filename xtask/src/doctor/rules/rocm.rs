//! ROCm's own traps: cards that it skips, overrides, and mixed versions.

use clforge_devices::Vendor;
use clforge_probe::report::{Driver, KfdGpu, Linux, PciGpu};

use super::nodes::{self, KFD};
use crate::doctor::case::{Case, file_name, label, path};
use crate::doctor::packages::Package;
use crate::support::finding::{Finding, Severity};

const OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// Major, minor and stepping.
type Gfx = [u32; 3];

pub fn findings(case: &Case) -> Vec<Finding> {
    let Some(linux) = &case.report.linux else { return Vec::new() };
    let overrides = linux.kfd_gpus.iter().filter_map(|gpu| overridden(case, linux, gpu));
    overrides.chain(case.report.drivers.iter().filter_map(|it| mixed(linux, it))).collect()
}

fn gfx(gpu: &KfdGpu) -> Option<Gfx> {
    gpu.gfx_target_version.map(|number| [number / 10000, number / 100 % 100, number % 100])
}

fn name([major, minor, stepping]: Gfx) -> String {
    format!("gfx{major}{minor:x}{stepping:x}")
}

fn node_of<'a>(linux: &'a Linux, gpu: &PciGpu) -> Option<&'a KfdGpu> {
    linux.kfd_gpus.iter().find(|node| node.address.as_ref().is_none_or(|it| *it == gpu.address))
}

fn rusticl(case: &Case) -> String {
    format!("{}\nexport RUSTICL_ENABLE=radeonsi", case.distribution.install(Package::Rusticl))
}

/// A card that amdgpu drives, and that the kernel does not offer to ROCm.
pub fn skipped(case: &Case, linux: &Linux, gpu: &PciGpu, severity: Severity) -> Option<Finding> {
    let has_kfd = nodes::find(linux, KFD).is_some() || !linux.kernel_log.is_empty();
    // A container's topology shows only the cards that it was given.
    if node_of(linux, gpu).is_some() || !has_kfd || linux.container.is_some() {
        return None;
    }
    let summary = format!("the kernel does not offer the GPU at {} to ROCm", gpu.address);
    let guess = "the usual cause is a slot without PCIe atomics: see `sudo dmesg | grep kfd`";
    let finding = Finding::new("kfd-skipped", severity, summary)
        .facts(&linux.kernel_log)
        .facts(linux.kernel_log.is_empty().then_some(guess));
    Some(
        finding.fix(format!("Use a slot that is wired to the CPU, or Rusticl:\n{}", rusticl(case))),
    )
}

/// A card that the kernel offers, and that a sound runtime does not list.
pub fn unsupported(
    case: &Case,
    linux: &Linux,
    gpu: &PciGpu,
    severity: Severity,
) -> Option<Finding> {
    let node = node_of(linux, gpu)?;
    if overridden(case, linux, node).is_some_and(|finding| finding.severity == Severity::Error) {
        return None;
    }
    let target = gfx(node);
    let version = linux.rocm.iter().find(|tree| tree.selected).and_then(|it| it.version.as_ref());
    let is_5 = version.is_none_or(|version| version.starts_with(['4', '5']));
    let fix = match target {
        Some([8, ..]) if is_5 && case.variable("ROC_ENABLE_PRE_VEGA").is_none() => format!(
            "ROCm 4.5 to 5.x can be told to take it:\nexport ROC_ENABLE_PRE_VEGA=1\n\
             With any later one, use Rusticl:\n{}",
            rusticl(case)
        ),
        Some([..9, ..]) => format!("ROCm has dropped it. Use Rusticl:\n{}", rusticl(case)),
        _ => format!("Install a ROCm that is newer than the GPU, or Rusticl:\n{}", rusticl(case)),
    };
    let target = target.map_or_else(|| format!("the GPU of node {}", node.node), name);
    let finding = Finding::new("gfx-unsupported", severity, format!("ROCm does not list {target}"));
    Some(finding.facts(version.map(|version| format!("ROCm is version {version}"))).fix(fix))
}

fn overridden(case: &Case, linux: &Linux, gpu: &KfdGpu) -> Option<Finding> {
    let own = format!("{OVERRIDE}_{}", gpu.node);
    let variable = if case.variable(&own).is_some() { &own } else { OVERRIDE };
    let value = case.variable(variable)?;
    let numbers: Result<Vec<u32>, _> = value.split('.').map(str::parse).collect();
    let wanted = numbers.ok().and_then(|numbers| Gfx::try_from(numbers).ok());
    let unset = format!("Remove it from your shell's profile, and:\nunset {variable}");
    let Some(wanted) = wanted else {
        let summary = format!("{variable}=\"{value}\" is not a version such as 10.3.0");
        let finding = Finding::error("gfx-override", summary);
        return Some(finding.evidence("ROCm then finds no GPU at all").fix(unset));
    };
    let real = gfx(gpu).filter(|real| *real != wanted)?;
    let (severity, effect) = match (real[0] == wanted[0], real[1] == wanted[1]) {
        (false, _) => (Severity::Error, "that is another instruction set, so kernels will fault"),
        (true, false) => (Severity::Warning, "that is another generation, so kernels may fault"),
        (true, true) => {
            (Severity::Info, "they are close kin, but OpenCL seldom needs the override")
        }
    };
    let is_meant = |other: &&KfdGpu| gfx(other).is_some_and(|it| it[..2] == wanted[..2]);
    let meant = linux.kfd_gpus.iter().filter(|other| other.node != gpu.node).find(is_meant);
    let fix = match meant.filter(|_| variable == OVERRIDE) {
        Some(meant) => format!(
            "{unset}\nFrom ROCm 6.2, one GPU can have its own:\nexport {OVERRIDE}_{}={value}",
            meant.node
        ),
        None => unset,
    };
    let summary = format!("{variable}={value} passes {} off as {}", name(real), name(wanted));
    Some(Finding::new("gfx-override", severity, summary).evidence(effect).fix(fix))
}

fn mixed(linux: &Linux, driver: &Driver) -> Option<Finding> {
    let tree_of = |file: &String| {
        linux.rocm.iter().position(|tree| file.starts_with(&format!("{}/", tree.prefix)))
    };
    let trees: Vec<_> = driver.parts.iter().map(tree_of).collect();
    let (own, selected) = (*trees.first()?, linux.rocm.iter().position(|tree| tree.selected));
    let summary = if trees.iter().any(|tree| *tree != own) {
        format!("the parts of {} come from different ROCm installs", label(driver))
    } else if own.zip(selected).is_some_and(|(own, selected)| own != selected) {
        format!("{} is not from the ROCm that /opt/rocm selects", label(driver))
    } else {
        return None;
    };
    let works = driver.session.devices().any(|seen| seen.device.vendor() == Vendor::Amd);
    let severity = if works { Severity::Warning } else { Severity::Error };
    let tree = &linux.rocm[selected.or_else(|| trees.iter().find_map(|tree| *tree))?];
    let folder = path(&format!("{}/lib", tree.prefix));
    let parts = driver.parts.iter().map(|file| format!("{} is {file}", file_name(file)));
    Some(Finding::new("rocm-mixed", severity, summary).facts(parts).fix(format!(
        "Have the dynamic linker take them all from one, and keep the others off LD_LIBRARY_PATH:\n\
         echo {folder} | sudo tee /etc/ld.so.conf.d/00-rocm.conf && sudo ldconfig"
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernels_numbers_give_llvms_names() {
        for (number, expected) in [(80003, "gfx803"), (90010, "gfx90a"), (100306, "gfx1036")] {
            let gpu = KfdGpu { gfx_target_version: Some(number), ..KfdGpu::default() };
            assert_eq!(gfx(&gpu).map(name).as_deref(), Some(expected));
        }
    }
}
