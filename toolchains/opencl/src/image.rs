//! Images that lie over buffers.

use std::ptr::null_mut;
use std::sync::Arc;

use crate::object::{Owned, create};
use crate::{Buffer, Result, ffi};

/// A buffer's bytes as an `image1d_buffer_t` that kernels read. Clones share it.
#[derive(Clone, Debug)]
pub struct Image {
    /// It has no size, so it takes no transfer.
    pub(crate) object: Buffer,
    _over: Buffer,
}

impl Buffer {
    /// With four values in each pixel, of 16 bits if `half` and else of 32.
    pub fn image(&self, half: bool) -> Result<Image> {
        let (kind, pixel) = if half { (ffi::CL_HALF_FLOAT, 8) } else { (ffi::CL_FLOAT, 16) };
        let format = ffi::cl_image_format {
            image_channel_order: ffi::CL_RGBA,
            image_channel_data_type: kind,
        };
        // SAFETY: it holds only numbers and a raw pointer.
        let mut shape: ffi::cl_image_desc = unsafe { std::mem::zeroed() };
        shape.image_type = ffi::CL_MEM_OBJECT_IMAGE1D_BUFFER;
        shape.image_width = self.size / pixel;
        shape.__bindgen_anon_1.buffer = self.as_raw();
        let (context, flags) = (self.context.clone(), ffi::CL_MEM_READ_ONLY.into());
        let library = context.library();
        // SAFETY: the image ends within the buffer, and no host memory is passed.
        let raw = unsafe {
            create!(library, clCreateImage(context.raw(), flags, &format, &shape, null_mut()))
        }?;
        let object = Self { object: Arc::new(Owned { library, raw }), size: 0, context };
        Ok(Image { object, _over: self.clone() })
    }
}
