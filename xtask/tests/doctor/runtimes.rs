//! Real runtimes, compared with Debian's `clinfo`.

use std::ffi::OsStr;
use std::process::Command;

use clforge_testkit::{provisioned, run, tool};
use serde_json::{Value, json};

use crate::world::{POCL, Said, World, clforge};

/// This machine with only `libraries` registered. `start` gives the command for a program.
fn compare(libraries: &[&OsStr], start: impl Fn(&OsStr) -> Command) -> Said {
    let world = World::empty();
    for (index, library) in libraries.iter().enumerate() {
        world.icd(&index.to_string(), library);
    }
    let start = |program: &OsStr| {
        let mut command = start(program);
        command.env("OCL_ICD_VENDORS", world.path("etc/OpenCL/vendors"));
        command.env_remove("OCL_ICD_FILENAMES");
        command
    };
    let arguments = ["doctor", "--json", "--target", "host", "--timeout", "300"];
    let said = Said::of(start(clforge().get_program()).args(arguments));
    let raw = run(start(tool("clinfo").as_os_str()).arg("--raw")).success().stdout;
    // Read here by the simplest means, so that no fault of the toolkit's parser can hide.
    let theirs = |key: &str| {
        let values = raw.lines().filter_map(|line| line.split_once(&format!(" {key} ")));
        let mut values: Vec<_> = values.map(|(_, value)| value.trim().to_owned()).collect();
        values.sort();
        values
    };
    for (ours, key) in [
        ("name", "CL_DEVICE_NAME"),
        ("max_work_group_size", "CL_DEVICE_MAX_WORK_GROUP_SIZE"),
        ("max_work_item_sizes", "CL_DEVICE_MAX_WORK_ITEM_SIZES"),
        ("local_mem_bytes", "CL_DEVICE_LOCAL_MEM_SIZE"),
        ("max_constant_bytes", "CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE"),
        ("compute_units", "CL_DEVICE_MAX_COMPUTE_UNITS"),
    ] {
        let plain = |value: &Value| match value {
            Value::String(text) => text.trim().to_owned(),
            other => other.to_string().trim_matches(['[', ']']).replace(',', " "),
        };
        let mut ours: Vec<_> = said.devices(ours).iter().map(plain).collect();
        ours.sort();
        assert_eq!(ours, theirs(key), "{key}");
    }
    said
}

#[test]
#[ignore = "needs PoCL and clinfo"]
fn pocl_works_with_clinfos_limits() {
    assert_eq!(compare(&[POCL.as_ref()], |it| Command::new(it)).devices("status"), ["works"]);
}

#[test]
#[ignore = "needs Intel's CPU runtime and clinfo"]
fn intels_runtime_passes_in_fp16_too() {
    let library = provisioned("intel-opencl/lib/intel-ocl-cpu/libintelocl.so");
    let checks = compare(&[library.as_ref()], |it| Command::new(it)).devices("checks");
    let passed = ["fp32", "fp16-storage", "fp16-arithmetic"];
    assert_eq!(checks, [json!(passed.map(|test| json!({"name": test, "status": "pass"})))]);
}

mod slow {
    use super::*;
    use crate::world::libraries;

    #[test]
    #[ignore = "needs Mesa, which ci/setup/doctor unpacks"]
    fn mesas_platforms_are_empty_until_they_are_turned_on() {
        let folder = provisioned(&format!("mesa{}", libraries()));
        let drivers = ["libRusticlOpenCL.so.1", "libMesaOpenCL.so.1"].map(|it| folder.join(it));
        let with = |variables: &[(&str, &str)]| {
            compare(&drivers.each_ref().map(AsRef::as_ref), |program| {
                let mut command = Command::new(program);
                command.env("GALLIUM_PIPE_SEARCH_DIR", folder.join("gallium-pipe"));
                command.env("LD_LIBRARY_PATH", &folder).envs(variables.iter().copied());
                command
            })
        };
        with(&[])
            .finds("error[rusticl-disabled]", &["RUSTICL_ENABLE"])
            .finds("error[platform-empty]", &["Clover"]);
        let said = with(&[("RUSTICL_ENABLE", "llvmpipe"), ("LP_CL", "1")]);
        assert_eq!(said.finds("warning[clover]", &["llvmpipe"]).devices("name").len(), 2);
    }

    #[test]
    #[ignore = "needs ROCm 5.7, which ci/setup/doctor unpacks, and no AMD GPU"]
    fn rocm_without_its_device_file() {
        let folder = provisioned(&format!("rocm{}", libraries()));
        let said = compare(&[folder.join("libamdocl64.so").as_ref()], |program| {
            let mut command = Command::new(folder.join("ld-linux-x86-64.so.2"));
            command.arg("--library-path").arg(&folder).arg(program);
            command
        });
        let worst = &said.json["findings"][0];
        assert!(["kfd-missing", "container-nodes"].iter().any(|id| worst["id"] == *id), "{worst}");
        assert!(worst["summary"].to_string().contains("/dev/kfd"), "{worst}");
    }

    #[test]
    #[ignore = "needs Intel's CPU runtime"]
    fn the_benchmark_gives_every_rate() {
        let world = World::linux();
        world.icd("intel", provisioned("intel-opencl/lib/intel-ocl-cpu/libintelocl.so"));
        let bench = world.doctor_with(&["--bench"]).only(&["no-gpu"]).devices("bench").remove(0);
        let rates = bench.as_object().unwrap();
        assert!(rates.len() == 6 && rates.values().all(|it| it.as_f64().unwrap() > 0.0), "{bench}");
    }
}
