//! The values of a device's lines, in each form's spelling.

use super::line::Field;
use crate::{Device, DeviceType, LocalMemType};

/// Stores `value` unless the field is already known. A value that is not understood, such as
/// clinfo's `<... error -30>`, leaves it unknown.
pub fn store(device: &mut Device, field: Field, value: &str) {
    fn keep<T>(slot: &mut Option<T>, value: Option<T>) {
        *slot = slot.take().or(value);
    }
    let small = || number(value).and_then(|number| u32::try_from(number).ok());
    match field {
        Field::Name if device.name.is_empty() => device.name = text(value).unwrap_or_default(),
        Field::Type => keep(&mut device.device_type, device_type(value)),
        Field::Vendor => keep(&mut device.vendor_name, text(value)),
        Field::VendorId => keep(&mut device.vendor_id, hexadecimal(value)),
        Field::Version => keep(&mut device.version, text(value)),
        Field::CVersion => keep(&mut device.opencl_c_version, text(value)),
        Field::DriverVersion => keep(&mut device.driver_version, text(value)),
        Field::Profile => keep(&mut device.profile, text(value)),
        Field::Board => keep(&mut device.board_name, text(value)),
        Field::Topology => keep(&mut device.pci_address, pci_address(value)),
        Field::ComputeUnits => keep(&mut device.compute_units, small()),
        Field::Clock => keep(&mut device.clock_mhz, small()),
        Field::WorkGroup => keep(&mut device.max_work_group_size, number(value)),
        Field::WorkItems => keep(&mut device.max_work_item_sizes, sizes(value)),
        Field::LocalSize => keep(&mut device.local_mem_bytes, number(value)),
        Field::LocalType => keep(&mut device.local_mem_type, local_type(value)),
        Field::GlobalSize => keep(&mut device.global_mem_bytes, number(value)),
        Field::MaxAlloc => keep(&mut device.max_alloc_bytes, number(value)),
        Field::ConstantSize => keep(&mut device.max_constant_bytes, number(value)),
        Field::Images => keep(&mut device.image_support, flag(value)),
        Field::Half if value.starts_with('(') => {
            keep(&mut device.fp16, Some(value.contains("cl_khr_fp16")));
        }
        Field::Extensions if device.extensions.is_none() && value.starts_with("cl") => {
            // People shorten this line, and then it does not say what the device lacks.
            if !value.contains(['.', '…', '[']) {
                let claimed_earlier = device.fp16 == Some(true);
                device.set_extensions(value);
                device.fp16 = device.fp16.map(|listed| listed || claimed_earlier);
            } else if value.split_whitespace().any(|name| name == "cl_khr_fp16") {
                device.fp16 = Some(true);
            }
        }
        _ => {}
    }
}

pub fn text(value: &str) -> Option<String> {
    (!value.is_empty() && !value.starts_with('<') && value != "(n/a)").then(|| value.to_owned())
}

/// The number in `32768 (32KiB)` or `5MHz`, but not in `32 KiB` or `1.5`, which clinfo never prints.
pub fn number(value: &str) -> Option<u64> {
    let (digits, rest) =
        value.split_at(value.find(|c: char| !c.is_ascii_digit()).unwrap_or(value.len()));
    let rest = rest.trim_start();
    let plain = rest.is_empty() || rest.starts_with('(') || rest.eq_ignore_ascii_case("MHz");
    digits.parse().ok().filter(|_| plain)
}

fn sizes(value: &str) -> Option<[u64; 3]> {
    let mut sizes = value.split(['x', '×', ' ', '\t']).filter(|size| !size.is_empty()).map(number);
    Some([sizes.next()??, sizes.next()??, sizes.next()??])
}

fn hexadecimal(value: &str) -> Option<u32> {
    let digits = value.strip_prefix("0x").or_else(|| value.strip_suffix('h'))?;
    u32::from_str_radix(digits, 16).ok()
}

fn flag(value: &str) -> Option<bool> {
    match value {
        "Yes" | "CL_TRUE" => Some(true),
        "No" | "CL_FALSE" => Some(false),
        _ => None,
    }
}

fn device_type(value: &str) -> Option<DeviceType> {
    let value = value.to_uppercase();
    let all = [DeviceType::Gpu, DeviceType::Cpu, DeviceType::Accelerator, DeviceType::Custom];
    all.into_iter().find(|kind| value.contains(&kind.to_string().to_uppercase()))
}

fn local_type(value: &str) -> Option<LocalMemType> {
    match value {
        "Local" | "CL_LOCAL" | "Scratchpad" => Some(LocalMemType::Local),
        "Global" | "CL_GLOBAL" => Some(LocalMemType::Global),
        _ => None,
    }
}

/// From `PCI-E, 0000:03:00.0`, the same without its domain, or AMD's `PCI[ B#3, D#0, F#0 ]`.
fn pci_address(value: &str) -> Option<String> {
    if let Some(rest) = value.strip_prefix("PCI[") {
        // The bus is printed as a signed byte.
        let mut parts = rest.split('#').skip(1).map(|part| {
            part.split([',', ' ']).next()?.parse::<i32>().ok().map(|number| number & 0xff)
        });
        let (bus, device, function) = (parts.next()??, parts.next()??, parts.next()??);
        return Some(format!("0000:{bus:02x}:{device:02x}.{function:x}"));
    }
    let address = value.strip_prefix("PCI-E,")?.trim();
    match address.len() {
        7 => Some(format!("0000:{address}")),
        12 => Some(address.to_owned()),
        _ => None,
    }
}
