use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;

use clforge_engine::Model;

use super::{ClfError, array, attempt, c_string, free, or_null, text};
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
