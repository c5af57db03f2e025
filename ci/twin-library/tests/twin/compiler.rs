//! Inline PTX and fp16.

use crate::{Program, context, evaluate};

#[test]
#[ignore = "needs PoCL"]
fn ptx_is_refused_unless_the_preprocessor_drops_it() {
    let program = Program::new(|| {
        let source = r#"kernel void lane(global int *to) { // asm("in a comment")
            #ifdef PTX
                asm volatile("mov.u32 %0, %%laneid;" : "=r"(to[0]));
            #endif
        }"#;
        context()?.build(source, "")?;
        println!("portable");
        context()?.build(source, "-DPTX").map(drop)
    });
    let message = "couldn't allocate output register for constraint 'r'";
    let mali = program.run("mali-g710", "").says("portable").says(message);
    assert_eq!(mali.code, None, "{mali:?}");
    for profile in ["adreno-650", "gfx1030", "geforce-gt-330m"] {
        let ran = program.run(profile, "").success().says("portable");
        ran.says("CL_BUILD_PROGRAM_FAILURE").says(message);
    }
    let nvidia = program.run(r#"{"platform": {"name": "NVIDIA CUDA"}}"#, "").success();
    assert!(!nvidia.stdout.contains(message), "{nvidia:?}");
}

#[test]
#[ignore = "needs Intel's CPU runtime"]
fn fp16_is_offered_hidden_or_spoilt_on_a_driver_that_has_it() {
    let program = Program::new(|| {
        let source = "
            #ifdef ARITHMETIC
            #pragma OPENCL EXTENSION cl_khr_fp16 : enable
            #endif
            kernel void three(global float *to) {
                float value = 3;
            #if defined(STORAGE)
                ushort bits = 0x4200;
                value = vload_half(0, (half *)&bits);
            #elif defined(ARITHMETIC)
                value = (half)1 + (half)2;
            #elif defined(MACRO) && !defined(cl_khr_fp16)
                value = 0;
            #endif
                to[get_global_id(0)] = value;
            }";
        let context = context()?;
        println!("fp16 {:?}", context.device().describe().fp16);
        for kind in ["FLOAT", "MACRO", "STORAGE", "ARITHMETIC"] {
            let mut kernel = context.build(source, &format!("-D{kind}"))?.kernel("three")?;
            println!("{kind} {}", evaluate(&context, &mut kernel, 4)? == [3.0; 4]);
        }
        Ok(())
    });
    let ran = program.run_with_fp16("mali-g72", "").says("fp16 Some(true)");
    ran.says("MACRO true").says("STORAGE true").says("ARITHMETIC true");
    let ran = program.run_with_fp16("apple-m1", "").says("fp16 Some(false)").says("MACRO false");
    ran.says("STORAGE true").says("does not support the extension cl_khr_fp16");
    for (fault, storage, arithmetic) in [
        ("spoil-fp16", false, false),
        ("spoil-fp16=storage", false, true),
        ("spoil-fp16=arithmetic", true, false),
    ] {
        let ran = program.run_with_fp16("mali-g72", fault).says("FLOAT true");
        ran.says(&format!("STORAGE {storage}")).says(&format!("ARITHMETIC {arithmetic}"));
    }
}
