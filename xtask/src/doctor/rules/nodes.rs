//! The device files through which a runtime reaches a GPU.

use clforge_probe::report::{Linux, Node};

use crate::doctor::case::Case;
use crate::support::finding::{Finding, Severity};
use crate::support::process::quote;

pub const KFD: &str = "/dev/kfd";
/// Any render node.
pub const RENDER: &str = "/dev/dri/renderD";

pub fn find<'a>(linux: &'a Linux, start: &str) -> Option<&'a Node> {
    linux.nodes.iter().find(|node| node.path.starts_with(start))
}

/// Why the files whose paths begin with `start` cannot be opened.
pub fn check(case: &Case, linux: &Linux, start: &str, severity: Severity) -> Option<Finding> {
    if find(linux, start).is_none() {
        return absent(linux, start, severity);
    }
    let node = linux.nodes.iter().find(|node| node.path.starts_with(start) && !node.accessible)?;
    Some(denied(case, linux, node, severity))
}

fn absent(linux: &Linux, start: &str, severity: Severity) -> Option<Finding> {
    let is_nvidias = start.contains("nvidia");
    if let Some(container) = &linux.container {
        let options = match (container.as_str(), is_nvidias) {
            ("flatpak", _) => "--device=all",
            ("kubernetes", true) => "resources.limits: { nvidia.com/gpu: 1 }",
            ("kubernetes", false) => "resources.limits: { amd.com/gpu: 1 }",
            ("apptainer", true) => "--nv",
            ("apptainer", false) => "--rocm",
            ("podman", true) => "--device nvidia.com/gpu=all",
            (_, true) => "--gpus all",
            _ if start == RENDER => "--device /dev/dri",
            _ => "--device /dev/kfd --device /dev/dri",
        };
        let node = if start == RENDER { "/dev/dri" } else { start };
        let summary = format!("this {container} container was not given {node}");
        let finding = Finding::new("container-nodes", severity, summary);
        return Some(finding.fix(format!("Start it with:\n{options}")));
    }
    let (id, fix) = match start {
        KFD => (
            "kfd-missing",
            "ROCm needs an AMD GPU, and a kernel built with CONFIG_HSA_AMD. With both:\n\
             sudo modprobe amdgpu",
        ),
        _ if is_nvidias => ("nvidia-nodes", "Create it:\nsudo nvidia-modprobe -c 0 -u"),
        _ => return None,
    };
    Some(Finding::new(id, severity, format!("{start} does not exist")).fix(fix))
}

fn denied(case: &Case, linux: &Linux, node: &Node, severity: Severity) -> Finding {
    let Node { path, mode, gid, .. } = node;
    let group = node.group.clone().unwrap_or_else(|| gid.to_string());
    let group_may = mode & 0o060 == 0o060 && *gid != 0;
    let (id, fix) = match linux.container.as_deref() {
        Some("podman") if !node.in_group => {
            ("container-nodes", "Start it with:\n--group-add keep-groups".to_owned())
        }
        Some(_) if node.unmapped || !node.in_group => (
            "container-nodes",
            format!(
                "Start it with the host's group:\n--group-add \"$(stat -c %g {})\"",
                quote(path)
            ),
        ),
        Some(_) => ("container-nodes", format!("Start it with:\n--device {}", quote(path))),
        None if group_may && node.listed_in_group && !node.in_group => (
            "device-permission",
            format!("The user has joined it: log in again, or run:\nnewgrp {}", quote(&group)),
        ),
        None if group_may => (
            "device-permission",
            format!("Join it, then log in again:\nsudo usermod -aG {} \"$USER\"", quote(&group)),
        ),
        None => {
            let name = path.rsplit('/').next().unwrap_or_default();
            let rule = format!("KERNEL==\"{name}\", GROUP=\"render\", MODE=\"0660\"");
            let write = case.register(&rule, "/etc/udev/rules.d/70-gpu.rules");
            let fix = format!(
                "Give it to the group render, join that, and log in again:\n{write}\n\
                 sudo udevadm control --reload && sudo udevadm trigger\n\
                 sudo usermod -aG render \"$USER\""
            );
            ("device-permission", fix)
        }
    };
    let membership = if node.in_group { "has" } else { "lacks" };
    Finding::new(id, severity, format!("this user may not open {path}"))
        .evidence(format!(
            "its mode is {mode:03o}, and this process {membership} its group, {group}"
        ))
        .facts(node.unmapped.then_some("that group has no number inside this container"))
        .fix(fix)
}
