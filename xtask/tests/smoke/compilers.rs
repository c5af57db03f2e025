//! `clforge kernels`. The quick tests use the machine's clang, and the slow ones fetch compilers.

use std::fs;
use std::process::Command;

use clforge_testkit::{Ran, run};
use serde_json::Value;

use crate::drivers::project;
use crate::{Project, assert_detail, only_run, statuses};

const KERNEL: &str = include_str!("kernel.c");
const TABLE: &str = "kernel void table(global int *x) {
    int kept[SIZE];
    for (int i = 0; i < SIZE; i++) kept[i] = x[i];
    x[0] = kept[x[1]];
}";

fn on_pocl(project: &Project, arguments: &str) -> Command {
    let mut command = project.clforge(&Vec::from_iter(arguments.split(' ')));
    command.env("OCL_ICD_VENDORS", "libpocl.so.2").env_remove("OCL_ICD_FILENAMES");
    command
}

fn kernels(project: &Project, arguments: &str) -> Ran {
    let usual = "kernels --json --offline --for gfx1030";
    run(&mut on_pocl(project, &format!("{usual} {arguments}")))
}

fn column(report: &Value, list: &str, key: &str) -> Vec<Value> {
    report[list].as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[test]
fn what_cannot_work_is_refused_before_anything_is_fetched() {
    let project = Project::empty();
    project.write("a.cl", "");
    project.write("saved.json", r#"{"schema": 2}"#);
    for (arguments, status, reason) in [
        ("--for mali-g99 a.cl", 2, "mali-g710"),
        ("--for mali-g72", 2, "name files or a program"),
        ("--for mali-g72 --compiler rocm a.cl", 2, "ROCm has no compiler for mali-g72"),
        ("--for mali-g72 a.cl --options=-fplugin=x", 2, "not an option of clBuildProgram"),
        ("--for mali-g72 a.cl --like mali-g72", 2, "--like"),
        ("--for mali-g72 absent.cl", 1, "absent.cl"),
        ("--for mali-g72 a.cl --baseline saved.json", 1, "its schema is 2"),
        ("--for adreno-750 a.cl", 1, "--offline forbids a download"),
    ] {
        let ran = run(&mut on_pocl(&project, &format!("kernels --json --offline {arguments}")));
        assert!(ran.exits(status).says(reason).json()["error"].is_string());
    }
}

#[test]
#[ignore = "needs clang and ROCm's device libraries"]
fn files_are_compiled_once_and_held_to_a_baseline() {
    let project = Project::empty();
    project.write("table.cl", &format!("#include \"size.h\"\n{TABLE}"));
    let with_size = |size: &str, more: &str| {
        project.write("size.h", &format!("#define SIZE {size}"));
        kernels(&project, &format!("table.cl {more}"))
    };
    let small = with_size("2", "--assembly=out").success().says("Compiling");
    let row = &small.json()["kernels"][0];
    assert!(row["gpu"] == "gfx1030" && row["name"] == "table" && row["scratch_bytes"] == 0);
    assert!(fs::read_to_string(row["assembly"].as_str().unwrap()).unwrap().contains("s_endpgm"));
    project.write("saved.json", &format!("\u{feff}{}", small.stdout.replace('\n', "\r\n")));
    assert!(!with_size("2", "--baseline=saved.json").success().stderr.contains("Compiling"));

    let worse = with_size("400", "--baseline=saved.json").exits(1).json();
    assert_eq!(column(&worse, "findings", "id"), ["regression", "scratch"]);
    project.write("large.json", &worse.to_string());
    with_size("400", "--baseline=large.json").success();
    project.write("other.json", &small.stdout.replace("gfx1030", "gfx942"));
    let other = with_size("2", "--baseline=other.json").exits(1).json();
    assert_eq!(column(&other, "findings", "id"), ["baseline-unmatched"]);

    let error = &with_size("unknown", "-v").exits(1).json()["failures"][0]["errors"][0];
    assert!(error["source"] == "table.cl" && error["line"] == 3, "{error}");
}

#[test]
#[ignore = "needs clang and ROCm's device libraries"]
fn a_kernel_of_the_baseline_cannot_slip_out_of_it() {
    let project = Project::new("");
    let sound = "kernel void same(global int *x) { *x = 1; }";
    project.write("a.cl", sound);
    project.write("b.cl", &format!("{sound} kernel void own() {{}}"));
    project.write("saved.json", &kernels(&project, "-v").success().stdout);
    // Nothing lists it, and its only kernel has a namesake.
    project.write("a.cl", "kernel void same(");
    kernels(&project, "-v").success().says("not-compiled");
    kernels(&project, "--baseline=saved.json").exits(1).says("a.cl on gfx1030 (ROCm) no longer");
    project.write("a.cl", sound);
    project.write("b.cl", sound);
    kernels(&project, "--baseline=saved.json").exits(1).says("`own` in b.cl on gfx1030 (ROCm) is");
}

#[test]
#[ignore = "needs clang and ROCm's device libraries"]
fn a_row_of_the_baseline_answers_for_one_kernel_of_its_name() {
    let project = Project::empty();
    project.write("table.cl", TABLE);
    let listing = |entries: &[(&str, u32)], more: &str| {
        let entry = |&(first, size): &(&str, u32)| {
            let options = if first == "given.h" { format!("-DSIZE={size}") } else { String::new() };
            project.write(first, &format!("#ifndef SIZE\n#define SIZE {size}\n#endif"));
            format!("{{ files = ['{first}', 'table.cl'], options = '{options}' }},")
        };
        let all = String::from_iter(entries.iter().map(entry));
        project.write("clforge.toml", &format!("schema = 1\nkernels = [{all}]"));
        kernels(&project, more)
    };
    for [small, large] in [["given.h"; 2], ["small.h", "large.h"]] {
        let saved = listing(&[(small, 2), (large, 200)], "--assembly=out").success();
        let files = column(&saved.json(), "kernels", "assembly");
        assert_ne!(files[0], files[1]);
        project.write("saved.json", &saved.stdout);
        let held = |entries| listing(entries, "--baseline=saved.json");
        let (turned, grown, fewer) =
            ([(large, 200), (small, 2)], [(small, 100), (large, 200)], [(large, 200)]);
        let more = [(small, 2), (large, 200), ("new.h", 100)];
        held(&turned).success();
        held(&grown).exits(1).says("bytes of scratch 0 ->");
        held(&fewer).exits(1).says("is gone");
        held(&more).exits(1).says("it is new");
    }
}

#[test]
#[ignore = "needs clang and ROCm's device libraries"]
fn a_header_is_sought_beside_its_file_then_by_the_options_and_then_here() {
    let project = Project::empty();
    // YAML reads this name as true.
    let source =
        "#include \"size.h\"\nkernel __attribute__((reqd_work_group_size(SIZE, 1, 1))) void y() {}";
    project.write("own/a.cl", source);
    for (size, header) in (1..).zip(["size.h", "given/size.h", "own/size.h"]) {
        project.write(header, &format!("#define SIZE {size}"));
        let row = &kernels(&project, "own/a.cl --options=-Igiven").success().json()["kernels"][0];
        assert!(row["name"] == "y" && row["required_work_group_size"][0] == size, "{row}");
    }
}

#[test]
#[ignore = "needs PoCL, clang and ROCm's device libraries"]
fn a_processs_headers_are_those_that_it_built_with() {
    let source = KERNEL.replace(r#"&device, "","#, r#"&device, "-I made","#);
    let source = source.replace("\"kernel void", "\"#include <a.h>\\nkernel void");
    let project = project(&source, r#"run = "./app""#);
    let script = r##"mkdir -p deep/made; ln -sfn deep/made made
        printf '#include "../b.h"\n#include "%s/c.h"' "$PWD" >made/a.h
        for name in $NAMES; do
            echo 'kernel void NAME() {}' >c.h; echo "#define NAME $name" >deep/b.h; ./app cpu || exit
        done
        [ "$NAMES" = kept ] || rm -r deep c.h"##;
    project.script("builds", script);
    let built = |names: &str, more: &str| {
        let arguments = format!("kernels --json --offline --for gfx1030 {more} -- ./builds");
        run(on_pocl(&project, &arguments).env("NAMES", names))
    };
    let names = |ran: &Ran| column(&ran.json(), "kernels", "name");
    assert_eq!(names(&built("kept", "-v").success()), ["kept", "square"]);
    let both = built("first second", "-v").success();
    assert_eq!(names(&both), ["first", "square", "second", "square"]);

    // A process may build fewer variants of a kernel, but not none.
    project.write("saved.json", &both.stdout.replace("\"second\"", "\"first\""));
    built("first", "--baseline=saved.json").success().says("baseline-unmatched");
    built("other", "--baseline=saved.json").exits(1).says("is gone");
}

#[test]
#[ignore = "needs clang and ROCm's device libraries"]
fn what_would_not_link_does_not_build() {
    let project = Project::empty();
    let uses = "kernel void uses(global float *x) { *x = called(table[(int)*x]); printf(\"a\"); }";
    let (function, table) = ("float called(float x)", "constant float table[4]");
    let defined = [
        format!("__attribute__((noinline)) {function} {{ return x * x; }}"),
        format!("{table} = {{1, 2, 3, 5}};"),
    ];
    project.write("whole.cl", &format!("{} {uses}", defined.concat()));
    project.write("call.cl", &format!("{function}; {} {uses}", defined[1]));
    project.write("read.cl", &format!("{} extern {table}; {uses}", defined[0]));
    let report = kernels(&project, "whole.cl call.cl read.cl").exits(1).json();
    assert_eq!(column(&report, "kernels", "program"), ["whole.cl"]);
    let logs = ["called", "table"].map(|name| format!("error: undefined symbol: {name}"));
    assert_eq!(column(&report, "failures", "log"), logs);
}

#[test]
#[ignore = "needs clang and ROCm's device libraries"]
fn the_loop_of_a_function_that_is_not_inlined_counts_for_its_kernel() {
    let project = Project::empty();
    project.write(
        "a.cl",
        "__attribute__((noinline)) float sum(global float *x, int n) {
        float all = 0;
        for (int i = 0; i < n; i++) all += x[i];
        return all; }
        kernel void calls(global float *x, int n) { *x = sum(x, n); }",
    );
    let row = &kernels(&project, "a.cl").success().json()["kernels"][0];
    assert!(row["inner_loop"]["arithmetic"].as_u64() > Some(0), "{row}");
}

/// It keeps its binary, as programs do that want to start quickly.
fn caching() -> String {
    let load = r#"static unsigned char binary[1 << 22], *bytes = binary;
        FILE *kept = fopen("kept", "a+");
        size_t size = fread(binary, 1, sizeof binary, kept);
        cl_program program = size ? clCreateProgramWithBinary(context, 1, &device, &size,
            (const unsigned char **)&bytes, NULL, NULL) : NULL;
        if (!program) program ="#;
    let save = r#"if (!size) {
            clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL);
            clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL);
            fwrite(binary, 1, size, kept);
            if (!clCreateProgramWithBinary(context, 1, &device, &size,
                (const unsigned char **)&bytes, NULL, NULL)) return 1;
        }
        cl_kernel kernel ="#;
    let source = KERNEL.replace("cl_program program =", load).replace("cl_kernel kernel =", save);
    source.replace(r#"&device, "","#, r#"&device, "-DGIVEN=1","#)
}

#[test]
#[ignore = "needs PoCL, clang and ROCm's device libraries"]
fn a_process_runs_on_and_what_it_builds_is_compiled_with_its_options() {
    let project = project(&caching(), r#"run = "./app""#);
    for arguments in ["-- ./app cpu", "--like mali-g72 -- ./app cpu"] {
        let report = kernels(&project, arguments).success().says("\"square\", \"status\"").json();
        assert_eq!(column(&report, "kernels", "name"), ["square"]);
        assert_eq!(column(&report, "kernels", "options"), ["-DGIVEN=1"]);
        assert!(fs::metadata(project.path("kept")).unwrap().len() > 0);
    }
    project.script("fails", "./app; ./app; exit 3");
    let report = kernels(&project, "-- ./fails").exits(1).json();
    assert_eq!(column(&report, "findings", "id"), ["program-failed"]);
    assert_eq!(column(&report, "kernels", "name"), ["square"]);

    project.script("waits", "sleep 600 & echo $! >child; wait");
    kernels(&project, "--stop-after 2 -- ./waits").exits(1).says("no-kernels");
    let child = fs::read_to_string(project.path("child")).unwrap();
    let name = format!("/proc/{}/cmdline", child.trim());
    crate::eventually(|| fs::read(&name).unwrap_or_default().is_empty());
    project.assert_tidy();
}

#[test]
#[ignore = "needs PoCL, clang and ROCm's device libraries"]
fn smoke_uses_the_compiler_of_its_twin_where_that_is_at_hand() {
    let check = r#"run = "./app", opencl = true"#;
    let smoke =
        |project: &Project, more: &str| run(&mut on_pocl(project, &format!("smoke --json {more}")));
    let sound = project(KERNEL, check);
    let used = only_run(&smoke(&sound, "--like=gfx1030").success());
    assert_eq!(statuses(&used), "audit:pass kernel:pass compiler:pass");
    assert!(used["evidence"]["compiler"].as_str().unwrap().contains("clang"));
    assert_detail(&used, "compiler", "1 of 1 programs built");
    for arguments in ["--like=mali-g72", "--like=gfx1030 --no-compiler"] {
        let unused = only_run(&smoke(&sound, arguments).success());
        assert!(
            statuses(&unused).ends_with("kernel:pass") && unused["evidence"]["compiler"].is_null()
        );
    }

    // A build that the driver refused was only a try. One that it took must compile.
    let tries = r#"const char *bad = "bad";
        clBuildProgram(clCreateProgramWithSource(context, 1, &bad, 0, 0), 1, &device, "", 0, 0);
        cl_program program ="#;
    smoke(&project(&KERNEL.replace("cl_program program =", tries), check), "--like=gfx1030")
        .success();
    let picky =
        KERNEL.replace("\"kernel void", "\"#ifdef __AMDGCN__\\n#error no\\n#endif\\nkernel void");
    let failed = only_run(&smoke(&project(&picky, check), "--like=gfx1030").exits(1));
    assert_eq!(statuses(&failed), "audit:pass kernel:pass compiler:fail");
    assert_detail(&failed, "compiler", ":2 does not build for gfx1030");
    assert!(failed["caveats"].to_string().contains("1 of 1 programs did not build"));
}

mod slow {
    use super::*;

    /// More values are alive at once than any of these GPUs has registers.
    fn crowded() -> String {
        let loads = (0..300).map(|n| format!("float v{n} = x[get_local_id(0)];"));
        let stores = (0..300).map(|n| format!("x[get_local_id(0)] = v{n};"));
        let body: String = loads.chain(stores).collect();
        format!("kernel void crowded(volatile global float *x) {{ {body} }}")
    }

    fn fetching(project: &Project, arguments: &str) -> Ran {
        let mut command = on_pocl(project, &format!("kernels --json {arguments}"));
        run(command.env("CLFORGE_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/gpu-compilers")))
    }

    #[test]
    #[ignore = "needs Debian's archive and gpgv"]
    fn every_gpus_compiler_tells_an_array_in_memory_from_one_in_registers() {
        let project = Project::empty();
        project.write("large.cl", &TABLE.replace("SIZE", "400"));
        project.write("small.cl", "kernel void small(global float *x) { *x = fma(*x, *x, x[1]); }");
        let rows_of = |gpus: &str| {
            let report = fetching(&project, &format!("{gpus} large.cl small.cl")).success().json();
            report["kernels"].as_array().unwrap().clone()
        };
        let mut rows = rows_of("--for all");
        assert_eq!(rows.len(), 2 * 11);
        rows.extend(rows_of("--for gfx1010,gfx1030,gfx1100,gfx1201 --compiler mesa"));
        assert_eq!(rows.iter().filter(|row| row["compiler"] == "mesa").count(), 2 * 9);
        for row in rows {
            let [registers, scratch] =
                ["registers", "scratch_bytes"].map(|it| row[it].as_u64().unwrap());
            assert!(registers > 0 && row["spills"] == 0 && row["occupancy"].is_number(), "{row}");
            assert!(if row["name"] == "table" { scratch >= 1600 } else { scratch == 0 }, "{row}");
        }
    }

    #[test]
    #[ignore = "needs Debian's archive and gpgv"]
    fn mesa_reports_a_kernel_with_no_arguments_and_takes_the_nearest_header() {
        let project = Project::empty();
        project.write("own/a.cl", "#include \"a.h\"\nkernel void one(global int *x) { *x = 1; }");
        project
            .write("own/a.h", "kernel void hello() { printf(\"hi\"); } kernel void idle(void) {}");
        project.write("a.h", "#error it is not this one");
        let ran = fetching(&project, "--for adreno-750,mali-g710,gfx1100 --compiler mesa own/a.cl");
        let names = ["hello", "idle", "one"].map(|name| [name; 3]).concat();
        assert_eq!(column(&ran.success().json(), "kernels", "name"), names);
    }

    #[test]
    #[ignore = "needs Debian's archive and gpgv"]
    fn spills_errors_and_a_compiler_that_dies_or_hangs_each_cost_one_program() {
        let project = Project::empty();
        project.write("crowded.cl", &crowded());
        project.write(
            "wide.cl",
            "kernel void wide(global int *x) { local int l[30000];
            l[x[0]] = 1; barrier(CLK_LOCAL_MEM_FENCE); x[0] = l[x[1]]; }",
        );
        project.write(
            "ptx.cl",
            "kernel void lane(global int *x) {
            asm(\"mov.u32 %0, %%laneid;\" : \"=r\"(x[0])); }",
        );
        let gpus = "--for adreno-750,mali-g710,gfx1100 --compiler mesa";
        let report =
            fetching(&project, &format!("{gpus} wide.cl ptx.cl crowded.cl")).exits(1).json();
        let summaries = column(&report, "findings", "summary");
        for start in [
            "ptx.cl:2 has NVIDIA's inline assembly (PTX), and does not build",
            "`crowded` in crowded.cl runs out of registers",
        ] {
            let whole = format!("{start} for adreno-750, mali-g710, gfx1100");
            assert!(summaries.contains(&whole.into()), "{summaries:#?}");
        }
        assert!(summaries.contains(&"wide.cl has too much local memory for gfx1100".into()));

        let doubled =
            (0..40).map(|n| format!("#define M{} M{n} M{n}\n", n + 1)).collect::<String>();
        project.write("endless.cl", &format!("#define M0\n{doubled}M40"));
        for compiler in ["rocm", "mesa"] {
            let arguments = format!("--for gfx1100 --compiler {compiler} --timeout 2 endless.cl");
            let late = fetching(&project, &arguments).exits(1).json();
            assert_eq!(column(&late, "findings", "id"), ["compiler-timeout"]);
            assert_eq!(column(&late, "failures", "compiler"), [compiler]);
        }
    }

    #[test]
    #[ignore = "needs Debian's archive and gpgv"]
    fn matrix_instructions_are_found_in_rocms_code() {
        let project = Project::empty();
        project.write(
            "matrix.cl",
            "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
            #ifdef __gfx1100__
            kernel void product(global half16 *a, global float8 *c) {
                *c = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a[0], a[1], *c); }
            #else
            kernel void product(global half4 *a, global float4 *c) {
                *c = __builtin_amdgcn_mfma_f32_16x16x16f16(a[0], a[1], *c, 0, 0, 0); }
            #endif",
        );
        let report = fetching(&project, "--for gfx1100,gfx90a matrix.cl").success().json();
        assert_eq!(column(&report, "kernels", "matrix_instructions"), [1, 1]);
        let report = fetching(&project, "--for gfx1100 --compiler mesa matrix.cl").exits(1).json();
        assert_eq!(column(&report, "findings", "id"), ["amd-builtin"]);
    }
}
