//! Counts calls, and fires the faults that are due.

use std::fs::File;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::thread;

use clforge_opencl::ffi::*;

use super::say;
use crate::fault::{Action, Damage, Fault, Stage};

/// What a fault's conditions are tested against.
#[derive(Default)]
pub struct Facts<'a> {
    /// A program's source and options.
    pub text: &'a str,
    pub kernel: &'a str,
    /// Bytes or work-items.
    pub size: u64,
}

/// The call is to fail.
#[derive(Clone)]
pub struct Refusal {
    pub code: cl_int,
    pub log: String,
}

impl From<Refusal> for cl_int {
    fn from(refusal: Refusal) -> Self {
        refusal.code
    }
}

struct Armed {
    fault: Fault,
    calls: AtomicU64,
    announced: AtomicBool,
}

pub struct Injector(Vec<Armed>);

impl Injector {
    pub fn new(faults: &[Fault]) -> Self {
        let arm = |fault: &Fault| Armed {
            fault: fault.clone(),
            calls: 0.into(),
            announced: false.into(),
        };
        Self(faults.iter().map(arm).collect())
    }

    /// Returns only if the process is to go on, with any damage to do to the values.
    pub fn enter(&self, stage: Stage, facts: &Facts<'_>) -> Result<Option<Damage>, Refusal> {
        // Every fault counts the call before any acts, so that none shifts another's numbers.
        let due: Vec<&Armed> = self.0.iter().filter(|armed| armed.is_due(stage, facts)).collect();
        due.iter().try_fold(None, |damage, armed| Ok(armed.fire()?.or(damage)))
    }
}

impl Armed {
    fn is_due(&self, stage: Stage, facts: &Facts<'_>) -> bool {
        let fault = &self.fault;
        fault.stage == stage
            && fault.matching.as_ref().is_none_or(|text| facts.text.contains(text))
            && fault.kernel.as_ref().is_none_or(|name| facts.kernel.contains(name))
            && fault.above.is_none_or(|size| facts.size > size)
            && fault.when.includes(self.calls.fetch_add(1, Ordering::Relaxed) + 1)
            && fault.once.as_ref().is_none_or(|marker| match File::create_new(marker) {
                Ok(_) => true,
                Err(_) if marker.exists() => false,
                Err(error) => {
                    say(format_args!("clforge twin: cannot create {}: {error}", marker.display()));
                    true
                }
            })
    }

    fn fire(&self) -> Result<Option<Damage>, Refusal> {
        let fault = &self.fault;
        let goes_to_build_log = (fault.action, fault.stage) == (Action::Fail, Stage::Build);
        if !self.announced.swap(true, Ordering::Relaxed) {
            say(format_args!("clforge twin: injecting {}", fault.text));
            fault.log.iter().filter(|_| !goes_to_build_log).for_each(say);
        }
        match fault.action {
            Action::Spoil(damage) => Ok(Some(damage)),
            Action::Fail => Err(Refusal {
                code: fault.code.unwrap_or(usual_error(fault.stage)),
                log: fault.log.clone().unwrap_or_default(),
            }),
            Action::Crash => die(libc::SIGSEGV),
            Action::Abort => die(libc::SIGABRT),
            // SAFETY: it ends the process. Exit handlers could wait for the driver that is in use.
            Action::Exit => unsafe { libc::_exit(fault.code.unwrap_or(1)) },
            Action::Hang => loop {
                thread::park();
            },
        }
    }
}

/// Ends the process by `signal`. Like a real fault, it comes again after each handler that steps
/// aside: the driver's LLVM, the program's and Rust's runtime's.
pub fn die(signal: libc::c_int) -> ! {
    // SAFETY: no call touches memory.
    unsafe {
        (0..3).for_each(|_| _ = libc::raise(signal));
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    std::process::abort()
}

fn usual_error(stage: Stage) -> cl_int {
    match stage {
        Stage::Load => CL_PLATFORM_NOT_FOUND_KHR,
        Stage::Devices => CL_DEVICE_NOT_FOUND,
        Stage::Context => CL_DEVICE_NOT_AVAILABLE,
        Stage::Buffer => CL_MEM_OBJECT_ALLOCATION_FAILURE,
        Stage::Build => CL_BUILD_PROGRAM_FAILURE,
        Stage::Kernel => CL_INVALID_KERNEL,
        _ => CL_OUT_OF_RESOURCES,
    }
}

/// Changes what was read so that it is far off as `float`, as `half` and as integers.
pub fn spoil(bytes: &mut [u8], damage: Damage) {
    let count = if damage == Damage::EveryValue { usize::MAX } else { 1 };
    for value in bytes.chunks_mut(4).take(count) {
        match <&mut [u8; 4]>::try_from(&mut *value) {
            _ if damage == Damage::Nan => value.fill(0xff),
            Ok(word) => {
                let right = f32::from_ne_bytes(*word);
                let wrong = if right.is_finite() { -right - right.signum() } else { 1.0 };
                *word = wrong.to_ne_bytes();
            }
            Err(_) => value.iter_mut().for_each(|byte| *byte ^= 0xc0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_survives_being_spoilt() {
        for right in [0.0, -0.0, 1e-30, 1.0, -1.0, 0.5, 65504.0, f32::MAX, f32::NAN] {
            let mut values = [right; 2];
            spoil(bytemuck::cast_slice_mut(&mut values), Damage::OneValue);
            assert!(values[0].is_finite() && (right.is_nan() || (values[0] - right).abs() >= 1.0));
            assert_eq!(values[1].to_bits(), right.to_bits());
            spoil(bytemuck::cast_slice_mut(&mut values), Damage::Nan);
            assert!(values[0].is_nan());
        }
    }
}
