//! Linux from the PCI bus upward: GPUs, their kernel drivers, their device files and ROCm's trees.

use std::path::Path;
use std::{env, fs};

use super::{Root, field, file_name, read, read_bytes, real, text};
use crate::report::{KfdGpu, Linux, Node, PciGpu, Rocm};

const SECURE_BOOT: &str =
    "/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c";
/// Words of the kernel's messages that explain a missing GPU.
const COMPLAINTS: [&str; 5] = [
    "PCI rejects atomics",
    "not supported in kfd",
    "Loading of unsigned module is rejected",
    "Loading of module with unavailable key is rejected",
    "NVRM: API mismatch",
];

pub fn survey(root: &Root) -> Linux {
    let kernel = root.read("/proc/sys/kernel/osrelease").unwrap_or_default();
    let gpus: Vec<_> =
        root.list("/sys/bus/pci/devices").iter().filter_map(|path| pci_gpu(path)).collect();
    let named = |folder: &str, start: &'static str| {
        root.list(folder).into_iter().filter(move |path| file_name(path).starts_with(start))
    };
    let render_nodes =
        named("/dev/dri", "renderD").map(|path| format!("/dev/dri/{}", file_name(&path)));
    let nodes = ["/dev/kfd", "/dev/dxg", "/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/mali0"]
        .map(str::to_owned);
    let selected = real(&root.path("/opt/rocm"));
    let rocm = |tree: std::path::PathBuf| Rocm {
        prefix: text(&real(&tree)),
        version: read(&tree.join(".info/version")),
        selected: real(&tree) == selected,
    };
    let is_built = |module: &Path| {
        let built =
            |link: &std::path::PathBuf| file_name(link).starts_with(&format!("kernel-{kernel}-"));
        super::list(module).iter().any(built)
    };
    let modules = named("/var/lib/dkms", "amdgpu").chain(named("/var/lib/dkms", "nvidia"));
    Linux {
        container: container(root),
        wsl: kernel.to_lowercase().contains("microsoft"),
        secure_boot: read_bytes(&root.path(SECURE_BOOT), 8).map(|value| value.get(4) == Some(&1)),
        render_drivers: named("/sys/class/drm", "renderD")
            .filter_map(|node| bound_driver(&node.join("device")))
            .collect(),
        kfd_gpus: root
            .list("/sys/class/kfd/kfd/topology/nodes")
            .iter()
            .filter_map(|node| kfd_gpu(node))
            .collect(),
        nodes: nodes.into_iter().chain(render_nodes).filter_map(|path| node(root, path)).collect(),
        dkms_unbuilt: modules
            .filter(|module| !is_built(module))
            .map(|module| file_name(&module))
            .collect(),
        kernel_log: if gpus.is_empty() { Vec::new() } else { kernel_log(root) },
        rocm: named("/opt", "rocm")
            .filter(|tree| tree.is_dir() && !tree.is_symlink())
            .map(rocm)
            .collect(),
        nvidia_module: root.read("/sys/module/nvidia/version"),
        gpus,
    }
}

fn container(root: &Root) -> Option<String> {
    let markers = [
        ("/.flatpak-info", "flatpak"),
        ("/run/.containerenv", "podman"),
        ("/.singularity.d", "apptainer"),
        ("/.dockerenv", "docker"),
        ("/var/run/secrets/kubernetes.io", "kubernetes"),
    ];
    let marked =
        markers.iter().find(|(path, _)| root.has(path)).map(|(_, name)| (*name).to_owned());
    let declared = || root.read("/run/systemd/container").filter(|name| name != "wsl");
    marked.or_else(declared).or_else(|| env::var("container").ok().filter(|_| root.is_real()))
}

fn bound_driver(device: &Path) -> Option<String> {
    fs::read_link(device.join("driver")).ok().map(|driver| file_name(&driver))
}

fn pci_gpu(device: &Path) -> Option<PciGpu> {
    let number = |name| u32::from_str_radix(read(&device.join(name))?.strip_prefix("0x")?, 16).ok();
    let (class, vendor_id) = (number("class")? >> 16, number("vendor")?);
    // AMD's Instinct cards are "processing accelerators", and the others display controllers.
    (class == 0x03 || (class, vendor_id) == (0x12, 0x1002)).then(|| PciGpu {
        address: file_name(device),
        vendor_id,
        device_id: number("device").unwrap_or_default(),
        driver: bound_driver(device),
    })
}

fn kfd_gpu(node: &Path) -> Option<KfdGpu> {
    let properties = read(&node.join("properties"))?;
    let number = |key| field(&properties, key, ' ')?.parse::<u32>().ok();
    let gfx_target_version = number("gfx_target_version").filter(|version| *version > 0);
    let address = number("location_id").map(|place| {
        let (domain, bus, slot) = (number("domain").unwrap_or(0), place >> 8, place & 0xff);
        format!("{domain:04x}:{bus:02x}:{:02x}.{}", slot >> 3, slot & 7)
    });
    let is_gpu =
        gfx_target_version.is_some() || number("simd_count").is_some_and(|count| count > 0);
    is_gpu.then_some(KfdGpu { node: file_name(node).parse().ok()?, address, gfx_target_version })
}

fn kernel_log(root: &Root) -> Vec<String> {
    let log = root.ask("dmesg", &[]).or_else(|| root.read("/var/log/dmesg")).unwrap_or_default();
    let complaints = log.lines().filter(|line| COMPLAINTS.iter().any(|words| line.contains(words)));
    complaints.take(8).map(str::to_owned).collect()
}

#[cfg(unix)]
fn node(root: &Root, path: String) -> Option<Node> {
    use std::os::unix::fs::MetadataExt;

    let metadata = fs::metadata(root.path(&path)).ok()?;
    let (mode, gid) = (metadata.mode() & 0o777, metadata.gid());
    let status = root.read("/proc/self/status").unwrap_or_default();
    let numbers = |key| -> Vec<u32> {
        let words = field(&status, key, ':').unwrap_or_default().split_whitespace();
        words.filter_map(|word| word.parse().ok()).collect()
    };
    let uid = numbers("Uid").first().copied();
    let in_group = numbers("Gid").contains(&gid) || numbers("Groups").contains(&gid);
    // Both files have a name in their first column and its number in their third.
    let row = |file, id: u32| -> Option<Vec<String>> {
        let table = root.read(file)?;
        let mut rows = table.lines().map(|line| Vec::from_iter(line.split(':').map(str::to_owned)));
        rows.find(|row| row.len() > 3 && row[2] == id.to_string())
    };
    let (user, group) = (uid.and_then(|uid| row("/etc/passwd", uid)), row("/etc/group", gid));
    let accessible = if root.is_real() {
        // Only the kernel knows of access lists, and of what a container may open.
        let opened = fs::OpenOptions::new().read(true).write(true).open(&path);
        !opened.is_err_and(|error| error.kind() == std::io::ErrorKind::PermissionDenied)
    } else {
        let shift = if uid == Some(metadata.uid()) { 6 } else { 3 * u32::from(in_group) };
        uid == Some(0) || (mode >> shift) & 6 == 6
    };
    let overflow = root.read("/proc/sys/kernel/overflowgid").and_then(|gid| gid.parse().ok());
    let lists = |(user, group): (&Vec<String>, &Vec<String>)| {
        group[3].split(',').any(|member| member == user[0])
    };
    Some(Node {
        path,
        accessible,
        mode,
        gid,
        in_group,
        listed_in_group: user.as_ref().zip(group.as_ref()).is_some_and(lists),
        group: group.map(|row| row[0].clone()),
        unmapped: gid == overflow.unwrap_or(65534),
    })
}

#[cfg(not(unix))]
fn node(_: &Root, _: String) -> Option<Node> {
    None
}
