//! The clinfo reader, on three forms of one imagined machine and on what people do to them.

use std::process::Command;

use clforge_devices::clinfo::Listing;
use clforge_devices::{Device, Profile};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

const USUAL: &str = include_str!("fixtures/usual.txt");
const RAW: &str = include_str!("fixtures/raw.txt");
const AMD: &str = include_str!("fixtures/amd.txt");

fn parse(text: &str) -> Listing {
    Listing::parse(text).unwrap_or_else(|error| panic!("{error}:\n{text}"))
}

fn devices(text: &str) -> Vec<Device> {
    parse(text).devices().cloned().collect()
}

fn radeon() -> Device {
    let mut device: Device = serde_json::from_value(json!({
        "name": "gfx1102",
        "platform": {
            "name": "AMD Accelerated Parallel Processing",
            "vendor": "Advanced Micro Devices, Inc.",
            "version": "OpenCL 2.1 AMD-APP (3602.0)",
            "profile": "FULL_PROFILE",
        },
        "type": "gpu",
        "vendor_name": "Advanced Micro Devices, Inc.",
        "vendor_id": 0x1002,
        "version": "OpenCL 2.0",
        "opencl_c_version": "OpenCL C 2.0",
        "driver_version": "3602.0 (HSA1.1,LC)",
        "profile": "FULL_PROFILE",
        "board_name": "AMD Radeon RX 7600",
        "pci_address": "0000:c3:00.0",
        "compute_units": 16,
        "clock_mhz": 2250,
        "max_work_group_size": 256,
        "max_work_item_sizes": [1024, 1024, 1024],
        "local_mem_bytes": 65536,
        "local_mem_type": "local",
        "global_mem_bytes": 8_573_157_376_u64,
        "max_alloc_bytes": 7_287_183_768_u64,
        "max_constant_bytes": 7_287_183_768_u64,
        "image_support": true,
    }))
    .unwrap();
    device.set_extensions("cl_khr_fp64 cl_khr_fp16 cl_khr_subgroups cl_amd_media_ops");
    device
}

#[test]
fn the_three_forms_give_the_same_device() {
    for form in [USUAL, RAW, AMD] {
        assert_eq!(devices(form)[0], radeon(), "{form}");
    }
}

#[test]
fn platforms_keep_their_own_devices_and_the_closing_section_adds_none() {
    let listing = parse(USUAL);
    let counts = listing.platforms.iter().map(|listed| (listed.device_count, listed.devices.len()));
    assert_eq!(Vec::from_iter(counts), [(Some(1), 1), (Some(0), 0), (Some(1), 1)]);
    assert_eq!(listing.loader.as_deref(), Some("OCL Icd free software 2.3.2"));
    let clover = &listing.platforms[2].devices[0];
    assert_eq!((clover.device.max_alloc_bytes, clover.device.fp16), (None, Some(false)));
    assert_eq!(clover.device.extensions.as_ref().unwrap().len(), 2);
    assert!(clover.build_failure.as_ref().unwrap().contains("gfx1102-amdgcn-mesa-mesa3d.bc"));
}

#[test]
fn what_forums_and_terminals_do_to_a_paste_changes_nothing() {
    let each_line = |text: &str, change: &dyn Fn(&str) -> String| {
        text.lines().map(|line| change(line) + "\n").collect::<String>()
    };
    let rocminfo = "Agent 2\n  Name:    gfx90c\n  Vendor Name:    AMD\n  Device Type:    GPU\n";
    for form in [USUAL, RAW, AMD] {
        for pasted in [
            form.replace('\n', "\r\n"),
            form.replace('\n', "\r"),
            form.replace('\n', "\n\n"),
            form.replace("  ", "\u{a0} "),
            form.replace("  ", "&nbsp; "),
            form.replace('_', "\\_"),
            form.replace("cl_khr_fp16 ", "cl_khr_f\np16\n"),
            each_line(form, &|line| line.split_whitespace().collect::<Vec<_>>().join(" ")),
            each_line(form, &|line| format!("> > {line}  ")),
            each_line(form, &|line| format!("\u{1b}[01;32m{line}\u{1b}[0m")),
            format!("\u{feff}{form}"),
            format!("It fails:\n```console\nme@box:~$ clinfo\n{form}me@box:~$ \n```\nAny idea?"),
            format!("[code]{}[/code]", form.trim_end()),
            format!("`{}`", form.trim_end()),
            format!("{rocminfo}{form}{rocminfo}"),
            format!("Platform #0: rusticl\n `-- Device #0: other\n$ clinfo\n{form}"),
        ] {
            assert_eq!(devices(&pasted), devices(form), "{pasted}");
        }
    }
}

/// Whether all that `part` says is also said by `whole`.
fn agrees(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(key, value)| match (key.as_str(), value) {
            ("name", Value::String(name)) => whole[key].as_str().unwrap().starts_with(name),
            _ => agrees(value, &whole[key]),
        }),
        _ => part == whole,
    }
}

#[test]
fn a_paste_cut_at_any_byte_never_gives_a_wrong_value() {
    let json = |device: &Device| serde_json::to_value(device).unwrap();
    for form in [USUAL, RAW, AMD] {
        let whole = devices(form);
        let ends = (0..form.len()).filter(|end| !form[..*end].ends_with("  "));
        for (end, listing) in ends.filter_map(|end| Some((end, Listing::parse(&form[..end]).ok()?)))
        {
            assert!(listing.devices().count() <= whole.len());
            for (part, whole) in listing.devices().zip(&whole) {
                assert!(agrees(&json(part), &json(whole)), "{part:?} from\n{}", &form[..end]);
            }
        }
    }
}

#[test]
fn a_paste_without_its_head_keeps_the_limits() {
    let device = &devices(&USUAL[USUAL.find("  Max compute units").unwrap()..])[0];
    assert_eq!((&*device.name, device.max_work_group_size), ("", Some(256)));
}

#[test]
fn a_shortened_list_of_extensions_denies_nothing() {
    let device = &devices(&RAW.replace("cl_khr_fp16 cl_khr_subgroups", "..."))[0];
    assert_eq!((device.fp16, &device.extensions), (None, &None));
}

#[test]
fn the_short_list_and_the_failures_are_read() {
    let list =
        parse("Platform #0: rusticl\nPlatform #1: Apple\n +-- Device #0: A\n `-- Device #1: B");
    assert_eq!(list.platforms[0].device_count, Some(0));
    assert_eq!(Vec::from_iter(list.devices().map(|device| &*device.name)), ["A", "B"]);
    for none in ["Number of platforms 0", "$ clinfo\nERROR: clGetPlatformIDs(-1001)\n"] {
        assert_eq!(parse(none).platform_count, Some(0));
    }
    let header = &AMD[..AMD.find("Number of devices").unwrap()];
    let empty = parse(&format!("{header}ERROR: clGetDeviceIDs(-1)\n"));
    assert_eq!((empty.platforms.len(), empty.platforms[0].device_count), (1, Some(0)));
    let twice = parse(&format!("{RAW}{USUAL}"));
    assert!(twice.has_second_run && twice.devices().count() == 1);
}

#[test]
fn other_text_is_refused() {
    for text in [
        "",
        "Number of platforms is what I want to know.\n",
        "Device Name is shown in the settings.\n",
        "Agent 1\n  Name:    gfx1030\n  Device Type:    GPU\n  Max Clock Freq. (MHz):   2400\n",
        "Driver Version: 580.1   CUDA Version: 13.0\n  Device Name:   H100\n",
        "Segmentation fault (core dumped)\n",
    ] {
        assert!(Listing::parse(text).is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn shuffled_and_damaged_lines_never_panic_or_invent_a_device(
        picks in prop::collection::vec((any::<prop::sample::Index>(), "\\PC{0,3}"), 0..40),
    ) {
        let lines: Vec<_> = [USUAL, RAW, AMD].iter().flat_map(|form| form.lines()).collect();
        let text: String =
            picks.iter().map(|(index, junk)| format!("{}{junk}\n", index.get(&lines))).collect();
        if let Ok(listing) = Listing::parse(&text) {
            prop_assert!(listing.devices().count() <= picks.len());
        }
    }
}

#[test]
#[ignore = "needs clinfo and PoCL"]
fn both_forms_of_the_real_program_agree() {
    let listed = |flags: &[&str]| {
        devices(&clforge_testkit::run(Command::new("clinfo").args(flags)).success().stdout)
    };
    let (usual, raw) = (listed(&[]), listed(&["--raw"]));
    assert!(usual[0].local_mem_bytes.is_some() && usual[0].extensions.is_some());
    // PoCL derives the size of memory from what is free, and reads the current clock.
    let steady = |device: &Device| {
        let mut device = device.clone();
        (device.global_mem_bytes, device.max_alloc_bytes, device.clock_mhz) = (None, None, None);
        device
    };
    assert_eq!(steady(&usual[0]), steady(&raw[0]));
}

mod with_data {
    use super::*;

    fn read(name: &str) -> String {
        std::fs::read_to_string(clforge_testkit::data(&format!("field/{name}"))).unwrap()
    }

    type Limits<'a> = (&'a str, Option<u64>, Option<[u64; 3]>, Option<u64>, Option<bool>);

    fn limits(device: &Device) -> Limits<'_> {
        let Device { max_work_group_size: group, max_work_item_sizes: items, .. } = *device;
        (&device.name, group, items, device.local_mem_bytes, device.fp16)
    }

    #[test]
    #[ignore = "needs the reference material"]
    fn pastes_from_the_field_read_correctly() {
        let mali = devices(&read("clinfo/mali-g72-pasted.txt"));
        assert_eq!(
            Vec::from_iter(mali.iter().map(limits)),
            [limits(&Profile::find("mali-g72").unwrap().device)]
        );
        let two = devices(&read("clinfo/h200-and-pocl.txt"));
        let cpu = "cpu-skylake-avx512-Intel(R) Xeon(R) Processor";
        assert_eq!(
            Vec::from_iter(two.iter().map(limits)),
            [
                (cpu, Some(4096), Some([4096; 3]), Some(2 << 20), Some(false)),
                ("NVIDIA H200", Some(1024), Some([1024, 1024, 64]), Some(48 << 10), Some(false)),
            ]
        );
        let cut = devices(&read("clinfo/gfx1030-first-20-lines.txt"));
        assert_eq!(Vec::from_iter(cut.iter().map(limits)), [("gfx1030", None, None, None, None)]);
        let empty = parse(&read("clinfo/rocm-no-devices.txt"));
        assert_eq!((empty.platforms.len(), empty.platforms[0].device_count), (1, Some(0)));
    }

    #[test]
    #[ignore = "needs the reference material"]
    fn the_profiles_hold_the_published_figures() {
        let published: Value = serde_json::from_str(&read("devices.json")).unwrap();
        let published = published["devices"].as_array().unwrap();
        assert_eq!(published.len(), Profile::all().len());
        for figures in published {
            let profile = Profile::find(figures["id"].as_str().unwrap()).unwrap();
            let device = serde_json::to_value(&profile.device).unwrap();
            assert_eq!(device["name"], figures["device_name"]);
            for key in [
                "driver_version",
                "max_work_group_size",
                "max_work_item_sizes",
                "local_mem_bytes",
                "max_alloc_bytes",
                "compute_units",
                "fp16",
            ] {
                assert_eq!(device[key], figures[key], "{key} of {}", profile.id);
            }
        }
    }
}
