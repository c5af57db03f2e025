//! An in-order command queue, and the events of its commands.

use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Duration;

use bytemuck::Pod;

use crate::ffi::{self, cl_event};
use crate::object::{Owned, call, create, enqueue, value};
use crate::{Buffer, Context, Error, Kernel, Result};

/// Commands run in the order in which they are given. Clones share one queue.
#[derive(Clone, Debug)]
pub struct Queue {
    object: Arc<Owned<ffi::_cl_command_queue>>,
    context: Context,
}

impl Context {
    pub fn queue(&self) -> Result<Queue> {
        self.queue_with(0)
    }

    /// A queue whose events know their [`Event::duration`]. That slows some drivers a little.
    pub fn profiling_queue(&self) -> Result<Queue> {
        self.queue_with(ffi::CL_QUEUE_PROFILING_ENABLE)
    }

    fn queue_with(&self, properties: u32) -> Result<Queue> {
        let (library, device) = (self.library(), self.device().id());
        // SAFETY: the device is the context's own.
        let raw = unsafe {
            create!(library, clCreateCommandQueue(self.raw(), device, properties.into()))
        }?;
        Ok(Queue { object: Arc::new(Owned { library, raw }), context: self.clone() })
    }
}

impl Queue {
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Copies `values` to the byte `offset` of `buffer`, and waits until the driver has taken them.
    pub fn write<T: Pod>(&self, buffer: &Buffer, offset: usize, values: &[T]) -> Result<()> {
        let (size, from) = (size_of_val(values), values.as_ptr().cast());
        let to = buffer.raw(&self.context, offset, size)?;
        if size == 0 {
            return Ok(());
        }
        // SAFETY: both sides have `size` bytes, and the call blocks.
        unsafe { enqueue!(self, null_mut(), clEnqueueWriteBuffer(to, 1, offset, size, from)) }
    }

    /// Waits for the earlier commands, and fills `values` from the byte `offset` of `buffer`.
    pub fn read<T: Pod>(&self, buffer: &Buffer, offset: usize, values: &mut [T]) -> Result<()> {
        let (size, to) = (size_of_val(values), values.as_mut_ptr().cast());
        let from = buffer.raw(&self.context, offset, size)?;
        if size == 0 {
            return self.finish();
        }
        // SAFETY: both sides have `size` bytes, any bytes make a `T`, and the call blocks.
        unsafe { enqueue!(self, null_mut(), clEnqueueReadBuffer(from, 1, offset, size, to)) }
    }

    /// Starts to set all of `buffer`, whose size must be a multiple of `T`'s, to `value`.
    pub fn fill<T: Pod>(&self, buffer: &Buffer, value: T) -> Result<()> {
        let (size, pattern, step) = (buffer.size(), (&raw const value).cast(), size_of::<T>());
        let to = buffer.raw(&self.context, 0, size)?;
        // SAFETY: the driver copies the pattern before it returns.
        unsafe { enqueue!(self, null_mut(), clEnqueueFillBuffer(to, pattern, step, 0, size)) }
    }

    /// Starts `kernel` on `global` work-items, in groups of `local` or of the driver's choice.
    pub fn launch(&self, kernel: &Kernel, global: &[usize], local: Option<&[usize]>) -> Result<()> {
        self.enqueue(kernel, global, local, null_mut())
    }

    /// As [`Self::launch`], with an event to wait for or to time.
    pub fn launch_with_event(
        &self,
        kernel: &Kernel,
        global: &[usize],
        local: Option<&[usize]>,
    ) -> Result<Event> {
        self.event(|event| self.enqueue(kernel, global, local, event))
    }

    /// Sends the commands to the device without waiting for them.
    pub fn flush(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { call!(self.object.library, clFlush(self.as_raw())) }
    }

    /// Waits for every command.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { call!(self.object.library, clFinish(self.as_raw())) }
    }

    fn enqueue(
        &self,
        kernel: &Kernel,
        global: &[usize],
        local: Option<&[usize]>,
        event: *mut cl_event,
    ) -> Result<()> {
        self.context.require_same(kernel.context())?;
        if !(1..=3).contains(&global.len())
            || local.is_some_and(|local| local.len() != global.len())
        {
            return Err(Error::Invalid("work sizes need 1 to 3 dimensions, as many in each"));
        }
        let (kernel, rank) = (kernel.raw(), global.len() as u32);
        let (global, local) = (global.as_ptr(), local.map_or(null(), <[usize]>::as_ptr));
        // SAFETY: the sizes have `rank` entries, and the kernel keeps its buffers alive.
        unsafe {
            enqueue!(self, event, clEnqueueNDRangeKernel(kernel, rank, null(), global, local))
        }
    }

    pub(crate) fn event(&self, command: impl FnOnce(*mut cl_event) -> Result<()>) -> Result<Event> {
        let mut raw = null_mut();
        command(&mut raw)?;
        Ok(Event { object: Owned { library: self.object.library, raw }, _queue: self.clone() })
    }

    /// The handle, for other libraries. It stays this value's own.
    pub fn as_raw(&self) -> ffi::cl_command_queue {
        self.object.raw
    }
}

#[derive(Debug)]
pub struct Event {
    object: Owned<ffi::_cl_event>,
    /// Some drivers do not survive an event that outlives its queue.
    _queue: Queue,
}

impl Event {
    pub fn wait(&self) -> Result<()> {
        // SAFETY: there is one event.
        unsafe { call!(self.object.library, clWaitForEvents(1, &self.object.raw)) }
    }

    /// Waits for the command, and tells how long it ran. It needs a [`Context::profiling_queue`].
    pub fn duration(&self) -> Result<Duration> {
        self.between(ffi::CL_PROFILING_COMMAND_START, ffi::CL_PROFILING_COMMAND_END)
    }

    /// As [`Self::duration`], for the time from giving the command until it started.
    pub fn latency(&self) -> Result<Duration> {
        self.between(ffi::CL_PROFILING_COMMAND_QUEUED, ffi::CL_PROFILING_COMMAND_START)
    }

    fn between(&self, from: u32, to: u32) -> Result<Duration> {
        self.wait()?;
        let Owned { library, raw } = &self.object;
        let time = |name| {
            // SAFETY: `value` passes room for as many bytes as it states.
            value::<u64>(|room, to, size| unsafe {
                call!(library, clGetEventProfilingInfo(*raw, name, room, to, size))
            })
        };
        Ok(Duration::from_nanos(time(to)?.saturating_sub(time(from)?)))
    }
}
