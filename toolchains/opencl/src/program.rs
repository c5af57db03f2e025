//! Programs and their kernels.

use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::Arc;

use crate::ffi::{self, c_void};
use crate::object::{Owned, call, create, room, text, value};
use crate::{Buffer, Context, Error, Image, Result};

/// A program that has been built for its context's device. Clones share it.
#[derive(Clone, Debug)]
pub struct Program {
    object: Arc<Owned<ffi::_cl_program>>,
    context: Context,
}

impl Context {
    /// Compiles OpenCL C. A refusal is [`Error::Build`], with the compiler's log.
    pub fn build(&self, source: &str, options: &str) -> Result<Program> {
        let source = c_string(source)?;
        // SAFETY: there is one string, and it ends with a NUL.
        let raw = unsafe {
            create!(
                self.library(),
                clCreateProgramWithSource(self.raw(), 1, &mut source.as_ptr(), null())
            )
        }?;
        self.finish_build(raw, options)
    }

    /// Loads what [`Program::binary`] gave for this device and driver. Drivers trust these bytes,
    /// so check a stored copy against a hash first.
    pub fn build_binary(&self, binary: &[u8], options: &str) -> Result<Program> {
        let (device, size, mut start) = (self.device().id(), binary.len(), binary.as_ptr());
        // SAFETY: there is one device, and one binary with its length.
        let raw = unsafe {
            create!(
                self.library(),
                clCreateProgramWithBinary(self.raw(), 1, &device, &size, &mut start, null_mut())
            )
        }?;
        self.finish_build(raw, options)
    }

    fn finish_build(&self, raw: ffi::cl_program, options: &str) -> Result<Program> {
        let (library, device) = (self.library(), self.device().id());
        let program = Program { object: Arc::new(Owned { library, raw }), context: self.clone() };
        let options = c_string(options)?;
        // SAFETY: there is one device, and with no callback the call blocks.
        let built = unsafe {
            call!(library, clBuildProgram(raw, 1, &device, options.as_ptr(), None, null_mut()))
        };
        match built {
            Err(Error::Call { code, .. }) => Err(Error::Build { code, log: program.log() }),
            built => built.map(|()| program),
        }
    }
}

impl Program {
    /// What the compiler said, if anything.
    pub fn log(&self) -> String {
        let (Owned { library, raw }, device) = (&*self.object, self.context.device().id());
        let name = ffi::CL_PROGRAM_BUILD_LOG;
        // SAFETY: `text` passes room for as many bytes as it states.
        let log = text(|room, to, size| unsafe {
            call!(library, clGetProgramBuildInfo(*raw, device, name, room, to, size))
        });
        log.unwrap_or_default().trim().to_owned()
    }

    /// The compiled form. It is empty where the driver has none to give.
    pub fn binary(&self) -> Result<Vec<u8>> {
        let Owned { library, raw } = &*self.object;
        // SAFETY: each use passes room for the one device's entry, which has room for its binary.
        let query = |name, room, to| unsafe {
            call!(library, clGetProgramInfo(*raw, name, room, to, null_mut()))
        };
        let mut binary = room(value(|room, to, _| query(ffi::CL_PROGRAM_BINARY_SIZES, room, to))?)?;
        if !binary.is_empty() {
            let mut start = binary.as_mut_ptr();
            query(ffi::CL_PROGRAM_BINARIES, size_of_val(&start), (&raw mut start).cast())?;
        }
        Ok(binary)
    }

    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let (library, name) = (self.object.library, c_string(name)?);
        // SAFETY: the name ends with a NUL.
        let raw = unsafe { create!(library, clCreateKernel(self.object.raw, name.as_ptr())) }?;
        Ok(Kernel { object: Owned { library, raw }, buffers: Vec::new(), program: self.clone() })
    }
}

/// An argument of a kernel.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Arg<'a> {
    Buffer(&'a Buffer),
    Image(&'a Image),
    /// A `local` pointer to this many bytes.
    Local(usize),
    I32(i32),
    U32(u32),
    F32(f32),
}

/// What one compiled kernel allows and needs, which can be tighter than its device's limits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelLimits {
    pub max_work_group_size: u64,
    /// With the `local` arguments that have been set.
    pub local_mem_bytes: u64,
    /// The width of a warp or wavefront. 1 where the driver does not say.
    pub preferred_multiple: u64,
}

#[derive(Debug)]
pub struct Kernel {
    object: Owned<ffi::_cl_kernel>,
    /// By argument. OpenCL does not keep a buffer alive for being one.
    buffers: Vec<Option<Buffer>>,
    program: Program,
}

impl Kernel {
    /// Sets the arguments from the first on. They stay set, over any number of launches.
    pub fn set_args(&mut self, args: &[Arg<'_>]) -> Result<()> {
        (0..).zip(args).try_for_each(|(index, arg)| self.set_arg(index, *arg))
    }

    pub fn set_arg(&mut self, index: u32, arg: Arg<'_>) -> Result<()> {
        let buffer = match arg {
            Arg::Buffer(buffer) | Arg::Image(Image { object: buffer, .. }) => Some(buffer),
            _ => None,
        };
        let memory = buffer.map_or(Ok(null_mut()), |buffer| buffer.raw(self.context(), 0, 0))?;
        let (size, value): (usize, *const c_void) = match &arg {
            Arg::Buffer(_) | Arg::Image(_) => (size_of_val(&memory), (&raw const memory).cast()),
            Arg::Local(size) => (*size, null()),
            Arg::I32(value) => (4, (&raw const *value).cast()),
            Arg::U32(value) => (4, (&raw const *value).cast()),
            Arg::F32(value) => (4, (&raw const *value).cast()),
        };
        // SAFETY: `value` has `size` bytes or is null, and `&mut self` keeps other threads out.
        unsafe { call!(self.object.library, clSetKernelArg(self.raw(), index, size, value)) }?;
        let index = index as usize;
        self.buffers.resize(self.buffers.len().max(index + 1), None);
        self.buffers[index] = buffer.cloned();
        Ok(())
    }

    pub fn limits(&self) -> Result<KernelLimits> {
        let (library, device) = (self.object.library, self.context().device().id());
        let query = |name| {
            // SAFETY: `value` passes room for as many bytes as it states.
            move |room, to, size| unsafe {
                call!(library, clGetKernelWorkGroupInfo(self.raw(), device, name, room, to, size))
            }
        };
        let multiple = value::<usize>(query(ffi::CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE));
        Ok(KernelLimits {
            max_work_group_size: value::<usize>(query(ffi::CL_KERNEL_WORK_GROUP_SIZE))? as u64,
            local_mem_bytes: value(query(ffi::CL_KERNEL_LOCAL_MEM_SIZE))?,
            preferred_multiple: multiple.unwrap_or(1) as u64,
        })
    }

    pub(crate) fn raw(&self) -> ffi::cl_kernel {
        self.object.raw
    }

    pub(crate) fn context(&self) -> &Context {
        &self.program.context
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::Invalid("text for the driver holds a NUL byte"))
}
