use clforge_engine::Cancel;

use super::free;

/// A wish that a load or a search should stop.
pub struct ClfCancel(Cancel);

/// NULL stands for one that is never set.
pub(super) fn given(cancel: Option<&ClfCancel>) -> Cancel {
    cancel.map(|cancel| cancel.0.clone()).unwrap_or_default()
}

/// One that is not set.
#[unsafe(no_mangle)]
pub extern "C" fn clf_cancel_new() -> Box<ClfCancel> {
    Box::new(ClfCancel(Cancel::new()))
}

/// Sets it for good, from any thread.
#[unsafe(no_mangle)]
pub extern "C" fn clf_cancel_set(cancel: Option<&ClfCancel>) {
    given(cancel).set();
}

#[unsafe(no_mangle)]
pub extern "C" fn clf_cancel_free(cancel: Option<Box<ClfCancel>>) {
    free(cancel);
}
