//! What a twin reports, and what it refuses.

use std::ptr::{null, null_mut};

use clforge_devices::Profile;
use clforge_opencl::{Arg, Error, Library, Result, ffi};

use crate::{Program, context, evaluate};

const IDLE: &str = "kernel void idle(global float *to) {}";

fn outcome<T>(result: Result<T>) -> &'static str {
    result.err().map_or("ok", |error| error.code().unwrap().name().unwrap())
}

#[test]
#[ignore = "needs PoCL"]
fn every_profile_is_reported_as_published() {
    let program = Program::new(|| {
        let profile = &Profile::find(&std::env::var("CLFORGE_TWIN").unwrap()).unwrap().device;
        let [device] = &Library::find()?.devices()?[..] else { panic!("not one device") };
        let seen = device.describe();
        assert_eq!((&seen.name, &seen.platform.name), (&profile.name, &profile.platform.name));
        macro_rules! same_where_known {
            ($($field:ident),*) => {$(
                assert!(seen.$field.is_some());
                assert!(profile.$field.is_none() || seen.$field == profile.$field, "{seen:?}");
            )*};
        }
        same_where_known!(device_type, version, opencl_c_version, driver_version, compute_units);
        same_where_known!(max_work_group_size, max_work_item_sizes, max_alloc_bytes);
        same_where_known!(local_mem_bytes, local_mem_type, image_support);
        assert_eq!(seen.fp16, Some(false), "PoCL has no fp16 to offer");
        Ok(())
    });
    for profile in Profile::all() {
        program.run(&profile.id, "").success().says("done");
    }
}

#[test]
#[ignore = "needs PoCL"]
fn launches_fail_with_the_errors_of_the_specification() {
    let program = Program::new(|| {
        let context = context()?;
        let (queue, buffer) = (context.queue()?, context.buffer(4)?);
        let mut kernel = context.build(IDLE, "")?.kernel("idle")?;
        kernel.set_args(&[Arg::Buffer(&buffer)])?;
        println!("limit {};", kernel.limits()?.max_work_group_size);
        for local in [[128, 1], [32, 16], [2, 2], [3, 1]] {
            println!("{local:?} {}", outcome(queue.launch(&kernel, &[128, 16], Some(&local))));
        }
        queue.finish()
    });
    let ran = program.run("mali-g72", "").says("limit 384;").says("[128, 1] ok").says("[2, 2] ok");
    ran.says("[32, 16] CL_INVALID_WORK_GROUP_SIZE").says("[3, 1] CL_INVALID_WORK_GROUP_SIZE");
    let ran = program.run("apple-intel-cpu", "").says("[128, 1] ok");
    ran.says("[2, 2] CL_INVALID_WORK_ITEM_SIZE");
    let ran = program.run("mali-g72", "kernel-limit=64").says("limit 64;").says("[2, 2] ok");
    ran.says("[128, 1] CL_INVALID_WORK_GROUP_SIZE");
    program.run("real", "kernel-limit=64,code=-5").says("[128, 1] CL_OUT_OF_RESOURCES");
}

#[test]
#[ignore = "needs PoCL"]
fn a_group_that_the_driver_chooses_is_within_the_limit() {
    let program = Program::new(|| {
        let source =
            "kernel void size(global float *to) { to[get_global_id(0)] = get_local_size(0); }";
        let context = context()?;
        let [size, ..] = evaluate(&context, &mut context.build(source, "")?.kernel("size")?, 4096)?;
        println!("group {size};");
        Ok(())
    });
    program.run("mali-t860", "").says("group 256;");
}

#[test]
#[ignore = "needs PoCL"]
fn memory_limits_hold_to_the_byte() {
    let program = Program::new(|| {
        let source = "kernel void share(global float *to, local float *more) {
            local float fixed[FLOATS];
            fixed[get_local_id(0)] = more[0] = 1;
            barrier(CLK_LOCAL_MEM_FENCE);
            to[0] = fixed[(int)to[0]] + more[0];
        }";
        let context = context()?;
        let largest = context.device().describe().max_alloc_bytes.unwrap() as usize;
        println!("buffer {}", outcome(context.buffer(largest + 1)));
        let (queue, buffer) = (context.queue()?, context.buffer_from(&[0.0_f32])?);
        let mut kernel = context.build(source, "-DFLOATS=4096")?.kernel("share")?;
        for more in [16384, 16385] {
            kernel.set_args(&[Arg::Buffer(&buffer), Arg::Local(more)])?;
            println!("{more} {}", outcome(queue.launch(&kernel, &[1], Some(&[1]))));
        }
        println!("kernel {}", outcome(context.build(source, "-DFLOATS=8256")?.kernel("share")));
        queue.finish()
    });
    let ran = program.run("mali-g72", "").says("buffer CL_INVALID_BUFFER_SIZE").says("kernel ok");
    ran.says("16384 ok").says("16385 CL_OUT_OF_RESOURCES");
    program.run("apple-m1", "").says("kernel CL_INVALID_KERNEL").says("newComputePipelineState");
}

#[test]
#[ignore = "needs PoCL"]
#[allow(unsafe_code)]
fn the_type_images_and_newer_functions_follow_the_profile() {
    let program = Program::new(|| {
        let (library, mut code) = (Library::find()?, 0);
        let (api, device) = (library.api(), library.devices()?[0]);
        let properties = [ffi::CL_CONTEXT_PLATFORM as isize, device.platform().id() as isize, 0];
        let from_type = api.clCreateContextFromType.as_ref().map_err(|_| Error::Missing("it"))?;
        let create_queue = api.clCreateCommandQueueWithProperties.as_ref().unwrap();
        let create_image = api.clCreateImage2D.as_ref().unwrap();
        // SAFETY: each list ends with 0, and the handles are live.
        unsafe {
            let mut of_type = |kind: u32| {
                let context =
                    from_type(properties.as_ptr(), kind.into(), None, null_mut(), &mut code);
                println!("type {kind}: {code};");
                context
            };
            of_type(ffi::CL_DEVICE_TYPE_CPU);
            let context = of_type(ffi::CL_DEVICE_TYPE_GPU);
            create_queue(context, device.id(), null(), &mut code);
            println!("queue: {code};");
            let format = ffi::cl_image_format {
                image_channel_order: ffi::CL_RGBA,
                image_channel_data_type: ffi::CL_FLOAT,
            };
            create_image(context, 0, &format, 2, 2, 0, null_mut(), &mut code);
            println!("image: {code};");
        }
        Ok(())
    });
    let old = r#"{"type": "gpu", "image_support": false, "platform": {"version": "OpenCL 1.2"}}"#;
    let ran = program.run(old, "").says("type 2: -1;").says("type 4: 0;");
    ran.says("queue: -59;").says("image: -59;");
    program.run("mali-g710", "").says("queue: 0;").says("image: 0;");
}
