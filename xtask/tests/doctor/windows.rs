//! Reports of Windows machines, as the probe would write them.

use clforge_testkit::write;
use serde_json::{Value, json};

use crate::world::{Said, clforge};

const ADAPTER: &str = r"HKLM\SYSTEM\CurrentControlSet\Control\Class\{4d36e968}\0000";
const VENDORS: &str = r"HKLM\SOFTWARE\Khronos\OpenCL\Vendors";
const LIBRARY: &str = r"C:\Program Files\NVIDIA\nvopencl64.dll";
const CUDA: &str = "NVIDIA CUDA";
const LAYER: &str = "OpenCLOn12";

/// In which each of `platforms` offers the one card.
fn session(platforms: &[&str]) -> Value {
    let platform = |name: &&str| {
        let device = json!({"name": "GeForce", "type": "gpu", "platform": {"name": name}});
        let checks = json!([{"test": "fp32", "outcome": "passed"}]);
        json!({"platform": {"name": name}, "devices": [{"device": device, "checks": checks}]})
    };
    json!({"listed": true, "platforms": Vec::from_iter(platforms.iter().map(platform))})
}

fn driver(source: &str, flaws: &[&str]) -> Value {
    let entries = json!([{"source": source, "flaws": flaws}]);
    json!({"library": LIBRARY, "path": LIBRARY, "entries": entries, "session": session(&[CUDA])})
}

fn gone(source: &str) -> Value {
    let session = json!({"load_error": "The specified module could not be found."});
    json!({"library": r"C:\gone.dll", "entries": [{"source": source}], "session": session})
}

/// `loaded` are the platforms that the loader shows.
fn doctor(hardware_id: &str, drivers: &[Value], loaded: &[&str]) -> Said {
    let report = json!({
        "clforge_report": 1,
        "system": {"os": "windows", "process": {"arch": "x86_64", "bits": 64}},
        "windows": {"adapters": [{"key": ADAPTER, "name": "The Card", "hardware_id": hardware_id}]},
        "drivers": drivers,
        "loaders": [{"path": "OpenCL.dll", "session": session(loaded)}],
    });
    let folder = tempfile::tempdir().unwrap();
    let file = write(folder.path().join("report.json"), report.to_string());
    Said::of(clforge().args(["doctor", "--json", "--from"]).arg(file))
}

fn geforce(drivers: &[Value], loaded: &[&str]) -> Said {
    doctor(r"PCI\VEN_10DE&DEV_2684", drivers, loaded)
}

#[test]
fn a_sound_machine_has_no_complaint_even_with_a_removed_card_in_its_registry() {
    geforce(&[driver(ADAPTER, &[]), gone(&ADAPTER.replace("0000", "0001"))], &[CUDA]).only(&[]);
}

#[test]
fn a_display_driver_without_opencl_is_named() {
    let lacking = ["adapter-without-opencl", "no-driver"];
    geforce(&[], &[])
        .only(&lacking)
        .finds("error[adapter-without-opencl]", &["NVIDIA", "OpenCLDriverName"]);
    geforce(&[gone(ADAPTER)], &[])
        .only(&lacking)
        .finds("error[adapter-without-opencl]", &["gone.dll"]);
    doctor(r"PCI\CC_0300", &[], &[]).only(&lacking);
}

#[test]
fn microsofts_layer_matters_where_a_program_would_get_it() {
    let own = [driver(ADAPTER, &[])];
    geforce(&own, &[CUDA, LAYER]).only(&[]).finds("info[opencl-on-12]", &["Remove-AppxPackage"]);
    geforce(&own, &[LAYER, CUDA]).finds("warning[opencl-on-12]", &["first platform"]);
    geforce(&[], &[LAYER]).only(&["adapter-without-opencl", "opencl-on-12"]);
}

#[test]
fn the_registry_is_mended_with_its_own_commands() {
    let on = format!("reg add {VENDORS} /v '{LIBRARY}' /t REG_DWORD /d 0 /f");
    doctor("", &[driver(VENDORS, &["disabled"])], &[])
        .finds("error[icd-disabled]", &[&on, "in PowerShell"]);
    geforce(&[driver(ADAPTER, &[])], &[]).only(&["icd-ignored"]);
    let off = format!(r"reg add {VENDORS} /v 'C:\gone.dll' /t REG_DWORD /d 1 /f");
    geforce(&[driver(ADAPTER, &[]), gone(VENDORS)], &[CUDA])
        .finds("warning[driver-removed]", &[&off]);
    let mut odd = gone(VENDORS);
    odd["library"] = r"C:\it's $(a) `b` %C%.dll".into();
    geforce(&[driver(ADAPTER, &[]), odd], &[CUDA])
        .finds("warning[driver-removed]", &[r"/v 'C:\it''s $(a) `b` %C%.dll' /t", "in PowerShell"]);
}
