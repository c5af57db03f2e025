//! Times the SGEMM of a CLBlast library that the user supplies.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use clforge_opencl::ffi::{cl_command_queue, cl_event, cl_mem};
use clforge_opencl::{Context, Device, Queue};

const NOT_CLBLAST: &str = "it is not a CLBlast library";
const ROW_MAJOR: c_int = 101;
const NOT_TRANSPOSED: c_int = 111;

#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    c_int, c_int, c_int, usize, usize, usize,
    f32, cl_mem, usize, usize, cl_mem, usize, usize,
    f32, cl_mem, usize, usize,
    *mut cl_command_queue, *mut cl_event,
) -> c_int;

pub struct ClBlast {
    sgemm: Sgemm,
    queue: Queue,
}

impl ClBlast {
    pub fn open(library: &Path, device: &Device) -> Result<Self> {
        // SAFETY: the user chose this library. It stays loaded, since it caches OpenCL programs.
        let library = unsafe { libloading::Library::new(library) }.context(NOT_CLBLAST)?;
        let library = ManuallyDrop::new(library);
        // SAFETY: `Sgemm` is the signature in CLBlast's C header.
        let sgemm = *unsafe { library.get::<Sgemm>("CLBlastSgemm") }.context(NOT_CLBLAST)?;
        Ok(Self { sgemm, queue: Context::new(device)?.queue()? })
    }

    /// The seconds that one row-major GEMM of `m` by `k` and `k` by `n` takes, with its data on
    /// the device, as the mean of a run that lasts at least `duration`.
    pub fn time(&self, [m, n, k]: [usize; 3], duration: Duration) -> Result<f64> {
        let context = self.queue.context();
        // Small whole numbers, so that the product is exact in any order of summation.
        let pattern = |count| (0..count).map(|index| (index % 7) as f32 - 3.0).collect::<Vec<_>>();
        let (left, right) = (pattern(m * k), pattern(k * n));
        let (a, b) = (context.buffer_from(&left)?, context.buffer_from(&right)?);
        let c = context.buffer_from(&vec![0f32; m * n])?;
        let run = |count: u32| {
            let start = Instant::now();
            for _ in 0..count {
                let mut queue = self.queue.as_raw();
                #[rustfmt::skip]
                // SAFETY: the buffers hold matrices of these shapes, and outlive the wait below.
                let status = unsafe { (self.sgemm)(
                    ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, m, n, k,
                    1.0, a.as_raw(), 0, k, b.as_raw(), 0, n,
                    0.0, c.as_raw(), 0, n,
                    &mut queue, ptr::null_mut(),
                ) };
                ensure!(status == 0, "CLBlastSgemm returned {status}");
            }
            self.queue.finish()?;
            Ok(start.elapsed())
        };
        run(1)?; // compiles
        let mut first_row = vec![0f32; n];
        self.queue.read(&c, 0, &mut first_row)?;
        let expected = (0..n).map(|j| (0..k).map(|i| left[i] * right[i * n + j]).sum::<f32>());
        ensure!(expected.eq(first_row), "CLBlastSgemm gave a wrong result");
        let mut count = 1;
        loop {
            match run(count)? {
                elapsed if elapsed >= duration => {
                    return Ok(elapsed.as_secs_f64() / f64::from(count));
                }
                _ => count *= 2,
            }
        }
    }
}
