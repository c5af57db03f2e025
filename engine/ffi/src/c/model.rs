use std::ffi::{CString, c_char, c_int, c_void};
use std::io::{self, Read};
use std::mem::MaybeUninit;

use clforge_engine::Model;

use super::cancel::{ClfCancel, given};
use super::{ClfError, array, attempt, c_string, free, or_null, required, text};
use crate::failure::Failure;
use crate::handles;

/// A KataGo or lc0 network whose every weight has been checked.
pub struct ClfModel {
    pub(super) model: Model,
    name: CString,
}

impl ClfModel {
    fn new(model: Model) -> Box<Self> {
        Box::new(Self { name: c_string(model.name()), model })
    }
}

/// Loads the network in a file. Its format and compression are recognised by content.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_model_load(
    path: *const c_char,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfModel>> {
    // SAFETY: the header's contract for text.
    attempt(error, || Ok(ClfModel::new(Model::load(unsafe { text(path, "path") }?)?)))
}

/// Loads a network from the bytes of its file, such as an APK's asset. They are not kept.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_model_from_bytes(
    bytes: *const c_void,
    size: usize,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfModel>> {
    attempt(error, || {
        // SAFETY: the caller gives `size` bytes.
        let bytes = unsafe { array(bytes.cast(), size, "bytes") }?;
        Ok(ClfModel::new(Model::from_bytes(bytes)?))
    })
}

/// Puts up to `size` bytes into `buffer`, and returns how many: 0 at the end, and a negative number
/// on failure. It must not throw or jump out.
pub type ClfRead =
    Option<unsafe extern "C" fn(context: *mut c_void, buffer: *mut c_void, size: usize) -> i64>;

/// Loads a network as it streams in, such as from AAsset_read, and never holds its whole file.
/// `read` is called on this thread, with `context`. `cancel` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_model_read(
    read: ClfRead,
    context: *mut c_void,
    cancel: Option<&ClfCancel>,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfModel>> {
    attempt(error, || {
        let read = required(read, "read")?;
        let source = handles::Source(|buffer: &mut [u8]| {
            // SAFETY: the caller's function takes the caller's context, and the buffer has this size.
            let count = unsafe { read(context, buffer.as_mut_ptr().cast(), buffer.len()) };
            let count = usize::try_from(count).ok().filter(|&count| count <= buffer.len());
            count.ok_or_else(|| io::Error::other("`read` failed"))
        });
        Ok(ClfModel::new(Model::read("network", source, &given(cancel))?))
    })
}

/// Loads a network from `length` bytes at `offset` of an open file, as AAsset_openFileDescriptor
/// gives them. A negative `length` is all the rest. A negative `offset` reads on from where the
/// descriptor stands, as a pipe needs. It stays open, and `cancel` may be NULL. Not on Windows.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_model_from_descriptor(
    descriptor: c_int,
    offset: i64,
    length: i64,
    cancel: Option<&ClfCancel>,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfModel>> {
    attempt(error, || {
        // SAFETY: the caller keeps it open during the call.
        let source = unsafe { reader(descriptor, offset.try_into().ok()) }
            .map_err(|why| Failure::argument(format!("descriptor {descriptor}: {why}")))?;
        let source = source.take(length.try_into().unwrap_or(u64::MAX));
        Ok(ClfModel::new(Model::read("network", source, &given(cancel))?))
    })
}

/// With an `offset` it leaves the descriptor's own alone: all of an APK's assets share that.
///
/// # Safety
/// Nothing closes `descriptor` during the call.
#[cfg(unix)]
unsafe fn reader(descriptor: c_int, mut offset: Option<u64>) -> io::Result<impl Read> {
    use std::os::fd::BorrowedFd;
    use std::os::unix::fs::FileExt;

    if descriptor < 0 {
        return Err(io::Error::other("it is not open"));
    }
    // SAFETY: it is not -1, and the caller promises the rest.
    let own = unsafe { BorrowedFd::borrow_raw(descriptor) }.try_clone_to_owned()?;
    let mut file = std::fs::File::from(own);
    Ok(handles::Source(move |buffer: &mut [u8]| match &mut offset {
        Some(at) => file.read_at(buffer, *at).inspect(|&count| *at += count as u64),
        None => file.read(buffer),
    }))
}

#[cfg(not(unix))]
unsafe fn reader(_: c_int, _: Option<u64>) -> io::Result<io::Empty> {
    Err(io::Error::other("this system has none: use clf_model_read"))
}

/// The name that the network gives itself, or else that of its file.
#[unsafe(no_mangle)]
pub extern "C" fn clf_model_name(model: Option<&ClfModel>) -> *const c_char {
    or_null(model.map(|model| &model.name))
}

/// "go" or "chess".
#[unsafe(no_mangle)]
pub extern "C" fn clf_model_game(model: Option<&ClfModel>) -> *const c_char {
    model.map_or(or_null(None), |model| handles::game(&model.model).as_ptr())
}

#[unsafe(no_mangle)]
pub extern "C" fn clf_model_free(model: Option<Box<ClfModel>>) {
    free(model);
}
