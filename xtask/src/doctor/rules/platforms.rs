//! Platforms that have no device, or that are listed twice.

use clforge_devices::{Device, Vendor};
use clforge_opencl::ffi::CL_INVALID_VALUE;
use clforge_probe::report::{Driver, SeenPlatform, VENDORS_KEY};

use super::{drivers, gpus, idle, nodes};
use crate::doctor::case::{Case, label, returned};
use crate::support::finding::Finding;

/// Rusticl's name for what serves each kernel driver.
const GALLIUM: [(&str, &str); 9] = [
    ("amdgpu", "radeonsi"),
    ("radeon", "radeonsi"),
    ("i915", "iris"),
    ("xe", "iris"),
    ("nouveau", "nouveau"),
    ("panfrost", "panfrost"),
    ("panthor", "panfrost"),
    ("asahi", "asahi"),
    ("msm", "freedreno"),
];

pub fn findings(case: &Case) -> Vec<Finding> {
    let empty = empty(case).into_iter().filter_map(|(driver, seen)| explain(case, driver, seen));
    empty.chain(repeated(case)).collect()
}

pub fn vendor(seen: &SeenPlatform) -> Vendor {
    let mut device = Device::default();
    device.platform = seen.platform.clone();
    device.vendor()
}

/// Each platform with no device, once.
pub fn empty<'a>(case: &Case<'a>) -> Vec<(Option<&'a Driver>, &'a SeenPlatform)> {
    let mut empty: Vec<(_, &SeenPlatform)> = Vec::new();
    for (driver, session) in case.report.sessions() {
        for seen in session.platforms.iter().filter(|seen| seen.devices.is_empty()) {
            if empty.iter().all(|(_, known)| known.platform != seen.platform) {
                empty.push((driver, seen));
            }
        }
    }
    empty
}

fn explain(case: &Case, driver: Option<&Driver>, seen: &SeenPlatform) -> Option<Finding> {
    let (name, vendor) = (&seen.platform.name, vendor(seen));
    let has_own_finding = driver.is_some_and(|driver| drivers::trouble(case, driver).is_some());
    if has_own_finding || gpus::explains(case, vendor) {
        return None;
    }
    let virtual_mac = &case.report.system.virtual_mac;
    let finding = if name.eq_ignore_ascii_case("rusticl") {
        rusticl(case)
    } else if vendor == Vendor::Apple
        && (virtual_mac.is_some() || seen.error == Some(CL_INVALID_VALUE))
    {
        Finding::new("virtual-mac", case.loss(), "this virtual Mac has no OpenCL device")
            .facts(virtual_mac.iter().map(|model| format!("its model is {model}")))
            .fix("Run OpenCL on a real Mac, or on an Intel runner, whose CPU is a device.")
    } else {
        let summary = format!("the platform {name} has no device");
        idle::explain(case, vendor, Finding::new("platform-empty", case.idleness(), summary))
    };
    let source = driver.map(|driver| format!("it comes from {}", label(driver)));
    let output = driver.map(|driver| &driver.session.output);
    Some(finding.facts(source).facts(returned("clGetDeviceIDs", seen.error)).facts(output))
}

fn rusticl(case: &Case) -> Finding {
    let kernel = case.report.linux.iter().flat_map(|linux| {
        linux.render_drivers.iter().chain(linux.gpus.iter().filter_map(|gpu| gpu.driver.as_ref()))
    });
    let gallium = |name: &String| GALLIUM.iter().find(|(kernel, _)| kernel == name).map(|it| it.1);
    let mut wanted: Vec<_> = kernel.filter_map(gallium).collect();
    wanted.sort_unstable();
    wanted.dedup();
    let (advice, wanted) = match (&wanted[..], &case.report.linux) {
        ([], None) => ("Name the GPU's Mesa driver", vec!["radeonsi", "iris"]),
        ([], _) => ("No GPU here has a Mesa driver. For the CPU", vec!["llvmpipe"]),
        _ => ("Turn on the GPU's driver", wanted),
    };
    let enabled = case.variable("RUSTICL_ENABLE");
    let is_on = |name: &&str| enabled.is_some_and(|list| list.split(',').any(|it| it == *name));
    let on_gpu = case.report.linux.as_ref().filter(|_| wanted != ["llvmpipe"]);
    let closed_node = |linux| nodes::check(case, linux, nodes::RENDER, case.idleness());
    let fix = if !wanted.iter().all(is_on) {
        format!("{advice}:\nexport RUSTICL_ENABLE={}", wanted.join(","))
    } else if let Some(node) = on_gpu.and_then(closed_node) {
        format!("RUSTICL_ENABLE is right already, but {}. {}", node.summary, node.fix)
    } else {
        "RUSTICL_ENABLE is right already. Install the libclc that this Mesa was built with. If it \
         is there, update Mesa: this version may not serve that driver."
            .to_owned()
    };
    let state = match enabled {
        Some(value) => Some(format!("RUSTICL_ENABLE={value} turns on no driver that has one")),
        None => case.report.paste.is_none().then(|| "RUSTICL_ENABLE is not set".to_owned()),
    };
    let finding = Finding::new("rusticl-disabled", case.idleness(), "Mesa's Rusticl has no device");
    finding.facts(state).fix(fix)
}

/// Where no two files name one library: in a paste, or with two copies of a driver.
fn repeated(case: &Case) -> Option<Finding> {
    if case.report.drivers.iter().any(|driver| driver.entries.len() > 1) {
        return None;
    }
    let platforms = &case.report.loaders.first()?.session.platforms;
    let is_repeat = |one: &SeenPlatform, other: &SeenPlatform| {
        one.devices.iter().any(|seen| other.devices.iter().any(|again| again.is_same(seen)))
    };
    let mut numbered = platforms.iter().enumerate();
    let (_, seen) =
        numbered.find(|(index, one)| platforms[..*index].iter().any(|it| is_repeat(one, it)))?;
    let offers = |driver: &&Driver| driver.session.platforms.iter().any(|it| is_repeat(seen, it));
    let summary = format!("the platform {} is listed more than once", seen.platform.name);
    let finding = Finding::warning("icd-duplicate", summary)
        .facts(case.report.drivers.iter().filter(offers).map(label));
    Some(finding.fix(match &*case.report.system.os {
        "windows" => format!("Keep one entry for it. This shows them:\nreg query {VENDORS_KEY}"),
        _ => "Keep one .icd file for it. This shows them:\ngrep . /etc/OpenCL/vendors/*".to_owned(),
    }))
}
