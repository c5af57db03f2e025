//! Buffers on the device, and host memory that it can reach without a further copy.

use std::ptr::{self, null, null_mut};
use std::slice;
use std::sync::Arc;

use bytemuck::Pod;

use crate::ffi::{self, c_void};
use crate::object::{Owned, call, create, enqueue};
use crate::{Context, Error, Event, Queue, Result};

/// Bytes on the device. Clones share them.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub(crate) object: Arc<Owned<ffi::_cl_mem>>,
    pub(crate) size: usize,
    pub(crate) context: Context,
}

impl Context {
    /// A buffer of `size` bytes, with unspecified contents.
    pub fn buffer(&self, size: usize) -> Result<Buffer> {
        // SAFETY: no host memory is passed.
        unsafe { self.allocate(0, size, null()) }
    }

    /// A buffer that starts as a copy of `values`.
    pub fn buffer_from<T: Pod>(&self, values: &[T]) -> Result<Buffer> {
        // SAFETY: the driver copies the slice before it returns.
        unsafe {
            self.allocate(ffi::CL_MEM_COPY_HOST_PTR, size_of_val(values), values.as_ptr().cast())
        }
    }

    unsafe fn allocate(&self, flags: u32, size: usize, host: *const c_void) -> Result<Buffer> {
        let (library, flags) = (self.library(), (ffi::CL_MEM_READ_WRITE | flags).into());
        // SAFETY: the caller passes as much memory as `flags` and `size` call for.
        let raw =
            unsafe { create!(library, clCreateBuffer(self.raw(), flags, size, host.cast_mut())) }?;
        Ok(Buffer { object: Arc::new(Owned { library, raw }), size, context: self.clone() })
    }
}

impl Buffer {
    /// In bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The handle, for other libraries. It stays this value's own.
    pub fn as_raw(&self) -> ffi::cl_mem {
        self.object.raw
    }

    /// Its handle, for a use in `context` that touches `size` bytes from `offset`.
    pub(crate) fn raw(&self, context: &Context, offset: usize, size: usize) -> Result<ffi::cl_mem> {
        context.require_same(&self.context)?;
        if offset.checked_add(size).is_none_or(|end| end > self.size) {
            return Err(Error::Invalid("the transfer reaches past the end of the buffer"));
        }
        Ok(self.object.raw)
    }
}

/// Page-locked host memory. Transfers from and to it run at full speed and do not block.
#[derive(Debug)]
pub struct Pinned<T> {
    values: *mut T,
    len: usize,
    /// The last transfer. The queue runs in order, so no earlier one can outlast it.
    pending: Option<Event>,
    backing: Buffer,
    queue: Queue,
}

// SAFETY: the mapping belongs to this value alone, like the contents of a `Vec`.
unsafe impl<T: Send> Send for Pinned<T> {}

impl Queue {
    /// Room for `len` values, all zero, whose transfers go through this queue.
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        let context = self.context();
        let size = len.checked_mul(size_of::<T>()).ok_or(Error::Invalid("the size overflows"))?;
        // SAFETY: no host memory is passed.
        let backing = unsafe { context.allocate(ffi::CL_MEM_ALLOC_HOST_PTR, size, null()) }?;
        let (raw, flags) = (backing.object.raw, (ffi::CL_MAP_READ | ffi::CL_MAP_WRITE).into());
        // SAFETY: the call blocks, and maps exactly the buffer.
        let mapped = unsafe {
            create!(
                context.library(),
                clEnqueueMapBuffer(self.as_raw(), raw, 1, flags, 0, size, 0, null(), null_mut())
            )
        }?;
        let values = mapped.cast::<T>();
        let pinned = Pinned { values, len, pending: None, backing, queue: self.clone() };
        if !values.is_aligned() {
            return Err(Error::Invalid("the driver mapped memory that is not aligned"));
        }
        // SAFETY: `len` values were just mapped for writing.
        unsafe { ptr::write_bytes(values, 0, len) };
        Ok(pinned)
    }
}

impl<T: Pod> Pinned<T> {
    /// The values, once every transfer that was started has ended.
    pub fn values(&mut self) -> Result<&mut [T]> {
        if let Some(event) = self.pending.take() {
            event.wait()?;
        }
        // SAFETY: the memory is mapped, aligned and initialised, and no transfer is using it.
        Ok(unsafe { slice::from_raw_parts_mut(self.values, self.len) })
    }

    /// Starts to copy the first `count` values to the start of `to`.
    pub fn upload(&mut self, to: &Buffer, count: usize) -> Result<()> {
        let (to, size) = self.transfer(to, count)?;
        let (queue, from) = (&self.queue, self.values.cast());
        // SAFETY: both sides have `size` bytes, and `pending` guards the host's until the end.
        self.pending = Some(queue.event(|event| unsafe {
            enqueue!(queue, event, clEnqueueWriteBuffer(to, 0, 0, size, from))
        })?);
        Ok(())
    }

    /// Starts to copy `count` values from the start of `from`.
    pub fn download(&mut self, from: &Buffer, count: usize) -> Result<()> {
        let (from, size) = self.transfer(from, count)?;
        let (queue, to) = (&self.queue, self.values.cast());
        // SAFETY: both sides have `size` bytes, and `pending` guards the host's until the end.
        self.pending = Some(queue.event(|event| unsafe {
            enqueue!(queue, event, clEnqueueReadBuffer(from, 0, 0, size, to))
        })?);
        Ok(())
    }

    fn transfer(&self, buffer: &Buffer, count: usize) -> Result<(ffi::cl_mem, usize)> {
        if count > self.len {
            return Err(Error::Invalid("the transfer reaches past the end of the pinned memory"));
        }
        let size = count * size_of::<T>();
        Ok((buffer.raw(self.queue.context(), 0, size)?, size))
    }
}

impl<T> Drop for Pinned<T> {
    fn drop(&mut self) {
        let (queue, raw) = (&self.queue, self.backing.object.raw);
        // SAFETY: this is the mapping's own pointer, and the queue ends pending transfers first.
        let _ = unsafe {
            enqueue!(queue, null_mut(), clEnqueueUnmapMemObject(raw, self.values.cast()))
        };
        let _ = queue.finish();
    }
}
