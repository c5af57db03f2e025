//! One line of a paste: what surrounds it is removed, and its label is recognised.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    PlatformCount,
    PlatformName,
    PlatformVendor,
    PlatformVersion,
    PlatformProfile,
    DeviceCount,
    /// The section that names platforms and devices again, and describes none.
    NullPlatform,
    LoaderVendor,
    LoaderVersion,
    Device(Field),
    /// Known to be clinfo's, and of no use here. It may start like a label that is.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Name,
    Type,
    Vendor,
    VendorId,
    Version,
    CVersion,
    DriverVersion,
    Profile,
    Board,
    Topology,
    ComputeUnits,
    Clock,
    WorkGroup,
    WorkItems,
    WorkItem(usize),
    KernelMultiple,
    LocalSize,
    LocalType,
    GlobalSize,
    MaxAlloc,
    ConstantSize,
    Images,
    Half,
    Extensions,
}

/// Each key's labels: in the usual form, with `--raw`, and in AMD's program.
const LABELS: &[(Key, &[&str])] = &[
    (Key::PlatformCount, &["Number of platforms", "#PLATFORMS"]),
    (Key::PlatformName, &["Platform Name", "CL_PLATFORM_NAME"]),
    (Key::PlatformVendor, &["Platform Vendor", "CL_PLATFORM_VENDOR"]),
    (Key::PlatformVersion, &["Platform Version", "CL_PLATFORM_VERSION"]),
    (Key::PlatformProfile, &["Platform Profile", "CL_PLATFORM_PROFILE"]),
    (Key::DeviceCount, &["Number of devices", "#DEVICES"]),
    (Key::NullPlatform, &["NULL platform behavior", "clCreateContextFromType(NULL,"]),
    (Key::LoaderVendor, &["ICD loader Vendor", "CL_ICDL_VENDOR"]),
    (Key::LoaderVersion, &["ICD loader Version", "CL_ICDL_VERSION"]),
    (Key::Other, &["Device Extensions with Version", "Platform Extensions"]),
    (Key::Device(Field::Name), &["Device Name", "CL_DEVICE_NAME"]),
    (Key::Device(Field::Type), &["Device Type", "CL_DEVICE_TYPE"]),
    (Key::Device(Field::Vendor), &["Device Vendor", "CL_DEVICE_VENDOR"]),
    (Key::Device(Field::VendorId), &["Device Vendor ID", "CL_DEVICE_VENDOR_ID"]),
    (Key::Device(Field::Version), &["Device Version", "CL_DEVICE_VERSION"]),
    (
        Key::Device(Field::CVersion),
        &["Device OpenCL C Version", "CL_DEVICE_OPENCL_C_VERSION", "Device OpenCL C version"],
    ),
    (Key::Device(Field::DriverVersion), &["Driver Version", "CL_DRIVER_VERSION"]),
    (Key::Device(Field::Profile), &["Device Profile", "CL_DEVICE_PROFILE"]),
    (Key::Device(Field::Board), &["Device Board Name (AMD)", "CL_DEVICE_BOARD_NAME_AMD"]),
    (
        Key::Device(Field::Topology),
        &[
            "Device Topology (AMD)",
            "Device Topology (NV)",
            "Device PCI bus info (KHR)",
            "CL_DEVICE_TOPOLOGY_AMD",
            "CL_DEVICE_PCI_BUS_INFO_KHR",
            "Device Topology",
        ],
    ),
    (Key::Device(Field::ComputeUnits), &["Max compute units", "CL_DEVICE_MAX_COMPUTE_UNITS"]),
    (Key::Device(Field::Clock), &["Max clock frequency", "CL_DEVICE_MAX_CLOCK_FREQUENCY"]),
    (Key::Other, &["Max work group size (AMD)"]),
    (Key::Device(Field::WorkGroup), &["Max work group size", "CL_DEVICE_MAX_WORK_GROUP_SIZE"]),
    (Key::Device(Field::WorkItems), &["Max work item sizes", "CL_DEVICE_MAX_WORK_ITEM_SIZES"]),
    (Key::Device(Field::WorkItem(0)), &["Max work item size[0]", "Max work items[0]"]),
    (Key::Device(Field::WorkItem(1)), &["Max work item size[1]", "Max work items[1]"]),
    (Key::Device(Field::WorkItem(2)), &["Max work item size[2]", "Max work items[2]"]),
    (Key::Other, &["Preferred work group size multiple (device)"]),
    (
        Key::Device(Field::KernelMultiple),
        &[
            "Preferred work group size multiple",
            "Preferred work group size multiple (kernel)",
            "CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE",
        ],
    ),
    (Key::Other, &["Local memory size per CU (AMD)"]),
    (Key::Device(Field::LocalSize), &["Local memory size", "CL_DEVICE_LOCAL_MEM_SIZE"]),
    (Key::Device(Field::LocalType), &["Local memory type", "CL_DEVICE_LOCAL_MEM_TYPE"]),
    (Key::Device(Field::GlobalSize), &["Global memory size", "CL_DEVICE_GLOBAL_MEM_SIZE"]),
    (Key::Device(Field::MaxAlloc), &["Max memory allocation", "CL_DEVICE_MAX_MEM_ALLOC_SIZE"]),
    (
        Key::Device(Field::ConstantSize),
        &["Max constant buffer size", "CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE", "Constant buffer size"],
    ),
    (Key::Device(Field::Images), &["Image support", "CL_DEVICE_IMAGE_SUPPORT"]),
    (Key::Device(Field::Half), &["Half-precision Floating-point support"]),
    (Key::Device(Field::Extensions), &["Device Extensions", "CL_DEVICE_EXTENSIONS"]),
];

/// Labels of AMD's program that other tools print too, such as `rocminfo` in the same paste.
/// They count only inside one of its devices.
const AMD_LABELS: &[(Field, &str)] = &[
    (Field::Name, "Name:"),
    (Field::Vendor, "Vendor:"),
    (Field::VendorId, "Vendor ID:"),
    (Field::Version, "Version:"),
    (Field::DriverVersion, "Driver version:"),
    (Field::Profile, "Profile:"),
    (Field::Board, "Board name:"),
    (Field::Extensions, "Extensions:"),
];

/// What forums, mail and HTML put around or in place of the text.
const MARKUP: &[(&str, &str)] = &[
    ("```", " "),
    ("<pre>", " "),
    ("</pre>", " "),
    ("<code>", " "),
    ("</code>", " "),
    ("<br>", " "),
    ("[code]", " "),
    ("[/code]", " "),
    ("[CODE]", " "),
    ("[/CODE]", " "),
    ("&nbsp;", " "),
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("\\_", "_"),
    ("\u{a0}", " "),
    ("\u{feff}", ""),
    ("\u{200b}", ""),
];

/// `line` without colours, markup, quote marks and the `[POCL/0]` of `--raw`.
pub fn clean(line: &str) -> String {
    let mut parts = line.split("\u{1b}[");
    let mut line = parts.next().unwrap_or_default().to_owned();
    line.extend(
        parts.filter_map(|part| Some(part.split_once(|c: char| c.is_ascii_alphabetic())?.1)),
    );
    for (markup, text) in MARKUP {
        line = line.replace(markup, text);
    }
    let line = line.trim_start_matches(|c: char| c.is_whitespace() || ">|`".contains(c));
    let tagged = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let line = tagged
        .filter(|(tag, _)| tag.contains('/') && !tag.contains([' ', '@']))
        .map_or(line, |(_, rest)| rest);
    line.trim().trim_end_matches('`').to_owned()
}

/// The key and the value of a cleaned line. The longest label wins.
pub fn recognise(line: &str) -> Option<(Key, &str)> {
    let labels = LABELS.iter().flat_map(|(key, labels)| labels.iter().map(|label| (*key, label)));
    labels
        .filter_map(|(key, label)| Some((key, after(line, label)?)))
        .min_by_key(|(_, value)| value.len())
}

pub fn recognise_amd(line: &str) -> Option<(Field, &str)> {
    AMD_LABELS.iter().find_map(|(field, label)| Some((*field, after(line, label)?)))
}

/// A line of `clinfo --list`, such as `+-- Device #0: name`.
pub fn recognise_list(line: &str) -> Option<(Key, &str)> {
    let (label, name) = line.trim_start_matches(['+', '-', ' ', '├', '└', '─']).split_once(':')?;
    let (label, index) = label.split_once(" #")?;
    index.parse::<u32>().ok()?;
    match label {
        "Platform" => Some((Key::PlatformName, name.trim())),
        "Device" => Some((Key::Device(Field::Name), name.trim())),
        _ => None,
    }
}

/// What follows `label` in `line`, however its words are spaced.
fn after<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let mut rest = line;
    for word in label.split(' ') {
        rest = rest.trim_start().strip_prefix(word)?;
    }
    let ends = rest.is_empty() || rest.starts_with(|c: char| c.is_whitespace() || c == ':');
    ends.then(|| rest.strip_prefix(':').unwrap_or(rest).trim())
}
