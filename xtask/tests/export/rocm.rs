//! `linux-rocm`, with a laid-out ROCm that holds a real ICD loader, and with AMD's real compiler.

use std::fs;
use std::path::Path;
use std::process::Command;

use clforge_testkit::{Ran, run, write};
use serde_json::Value;

use crate::{clforge, project, scratch};

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs OpenCL's headers, a loader and a driver, and provisions a compiler"]
fn a_program_is_built_from_one_prefix_and_loads_its_loader() {
    let folder = scratch();
    let rocm = folder.path().join("rocm-5.1.3");
    let loader = fs::read("/usr/lib/x86_64-linux-gnu/libOpenCL.so.1").unwrap();
    let loader = write(rocm.join("opencl/lib/libOpenCL.so.1"), loader);
    let header = "#define NULL 0\n#define CL_SUCCESS 0\ntypedef unsigned cl_uint;\n\
                  int clGetPlatformIDs(cl_uint, void *, cl_uint *);\n\
                  __attribute__((used)) static const char from[] = \"the header of ROCm 5.1\";";
    write(rocm.join("opencl/include/CL/cl.h"), header);
    let ran = run(clforge("env --json --target linux-rocm").env("ROCM_PATH", &rocm)).success();
    let tools = ran.says("using ROCm 5.1.3").json()["tools"].take();

    let program = folder.path().join("program");
    let mut compile = Command::new(tools["cc"].as_str().unwrap());
    compile.args(["main.c", "count.c", "-lOpenCL", "-o"]).arg(&program).current_dir(project());
    run(&mut compile).success();
    assert!(String::from_utf8_lossy(&fs::read(&program).unwrap()).contains("header of ROCm 5.1"));
    run(Command::new(&program).env("LD_DEBUG", "libs"))
        .success()
        .says(&format!("calling init: {}", loader.display()));
}

const STAGED: &str = "kernel void staged(global float *x) {
    local float tile[SIZE];
    tile[get_local_id(0)] = exp(x[get_global_id(0)]);
    barrier(CLK_LOCAL_MEM_FENCE);
    x[get_global_id(0)] = tile[SIZE - 1 - get_local_id(0)];
}";

/// More values are alive at once than it may have registers.
const CROWDED: &str =
    "__attribute__((amdgpu_num_vgpr(24))) kernel void crowded(volatile global float *x) {
    float kept[80];
    _Pragma(\"unroll\") for (int i = 0; i < 80; i++) kept[i] = x[get_global_id(0)];
    _Pragma(\"unroll\") for (int i = 0; i < 80; i++) x[get_global_id(0)] = kept[i];
}";

fn build(folder: &Path, metadata: &str) -> Ran {
    let package = "[package]\nname = 'kernels'\nedition = '2024'\n[workspace]";
    write(folder.join("Cargo.toml"), format!("{package}\n[package.metadata.clforge]\n{metadata}"));
    write(folder.join("src/lib.rs"), "");
    let mut command = clforge("build --json --target linux-rocm");
    run(command.current_dir(folder).env("CARGO_TARGET_DIR", folder.join("target")))
}

fn column(report: &Value, key: &str) -> Vec<Value> {
    report["kernels"].as_array().unwrap().iter().map(|kernel| kernel[key].clone()).collect()
}

#[test]
#[ignore = "needs clang and ROCm's device libraries"]
fn kernels_are_reported_with_registers_spills_and_local_memory() {
    let folder = scratch();
    let folder = folder.path();
    write(folder.join("src/staged.cl"), format!("\u{feff}{}", STAGED.replace('\n', "\r\n")));
    write(folder.join("src/crowded.cl"), CROWDED);
    let found = build(folder, "").success().json()["kernels"].take();
    assert_eq!(column(&found, "gpu"), ["gfx1010", "gfx1030", "gfx90a"]);
    assert!(column(&found, "vgpr_spills").iter().all(|count| count.as_u64() > Some(0)), "{found}");
    assert!(found["skipped"][0].as_str().unwrap().contains("undeclared identifier 'SIZE'"));

    let listed = "kernels = [{ files = ['size.h', 'src/staged.cl'], options = '-D ROWS=8' }]";
    for columns in [8, 16] {
        write(folder.join("size.h"), format!("#define SIZE (ROWS * {columns})"));
        let report = build(folder, listed).success().json()["kernels"].take();
        assert_eq!(column(&report, "local_mem_bytes"), [4 * 8 * columns; 3]);
        assert_eq!(column(&report, "vgpr_spills"), [0; 3]);
        assert!(column(&report, "vgprs").iter().all(|it| (1..24).contains(&it.as_u64().unwrap())));
    }
    build(folder, &listed.replace("-D ROWS=8", "")).exits(1).says("does not compile for gfx1010");
    build(folder, &listed.replace("-D ROWS=8", "-MF x")).exits(1).says("not an option of");
}

#[test]
#[ignore = "needs clang and ROCm's device libraries"]
fn the_engine_lists_each_of_its_portable_kernels() {
    let engine = clforge_testkit::workspace().join("engine");
    let manifest: toml::Table =
        fs::read_to_string(engine.join("Cargo.toml")).unwrap().parse().unwrap();
    let listed = manifest["package"]["metadata"]["clforge"]["kernels"].to_string();
    let (folder, mut defined) = (scratch(), 0);
    for file in glob::glob(engine.join("kernels/*.cl").to_str().unwrap()).unwrap().flatten() {
        let text = fs::read_to_string(&file).unwrap();
        defined += text.matches("\nKERNEL ").count();
        write(folder.path().join(file.strip_prefix(&engine).unwrap()), text);
    }
    let report =
        build(folder.path(), &format!("kernels = {listed}")).success().json()["kernels"].take();
    assert!(defined > 0 && column(&report, "name").len() == 3 * defined, "{report}");
}
