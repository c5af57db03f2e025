use std::ffi::c_char;
use std::mem::MaybeUninit;

use clforge_engine::Session;

use super::evaluator::ClfEvaluator;
use super::{ClfError, ClfText, attempt, free, required, text};
use crate::handles;

/// An engine that is talked to in lines of text, on threads of its own.
pub struct ClfSession(Session);

/// `protocol` is "gtp", "analysis" or "uci". `human` is a human-SL network and `config` the text of
/// one of KataGo's configurations; both may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_session_new(
    protocol: *const c_char,
    evaluator: Option<&ClfEvaluator>,
    human: Option<&ClfEvaluator>,
    config: *const c_char,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> Option<Box<ClfSession>> {
    // SAFETY: the header's contract for text.
    let (protocol, config) = unsafe {
        (text(protocol, "protocol"), if config.is_null() { Ok("") } else { text(config, "config") })
    };
    attempt(error, || {
        let (protocol, human) = (handles::protocol(protocol?)?, human.map(|it| &it.evaluator));
        let network = &required(evaluator, "evaluator")?.evaluator;
        Ok(Box::new(ClfSession(Session::start(protocol, network, human, config?)?)))
    })
}

/// Gives it one line or several, and returns at once.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clf_session_send(
    session: Option<&ClfSession>,
    lines: *const c_char,
    error: Option<&mut MaybeUninit<Box<ClfError>>>,
) -> bool {
    // SAFETY: the header's contract for text.
    let lines = unsafe { text(lines, "lines") };
    let send = || {
        required(session, "session")?.0.send(lines?);
        Ok(())
    };
    attempt(error, send).is_some()
}

/// Its next line, without the line's end. NULL if it has ended, or after `seconds` unless that is
/// negative.
#[unsafe(no_mangle)]
pub extern "C" fn clf_session_receive(
    session: Option<&ClfSession>,
    seconds: f64,
) -> Option<Box<ClfText>> {
    session?.0.receive(handles::patience(seconds)).as_deref().map(ClfText::new)
}

/// Whether it has quit or been stopped, and its last line has been received.
#[unsafe(no_mangle)]
pub extern "C" fn clf_session_has_ended(session: Option<&ClfSession>) -> bool {
    session.is_none_or(|session| session.0.has_ended())
}

/// The lines that a program would have written to standard error since the last call, or NULL.
#[unsafe(no_mangle)]
pub extern "C" fn clf_session_take_log(session: Option<&ClfSession>) -> Option<Box<ClfText>> {
    let lines = session?.0.take_log();
    (!lines.is_empty()).then(|| ClfText::new(&lines.join("\n")))
}

/// Ends it as soon as it can, which wakes any thread in clf_session_receive.
#[unsafe(no_mangle)]
pub extern "C" fn clf_session_stop(session: Option<&ClfSession>) {
    session.inspect(|session| session.0.stop());
}

/// Stops its searches, and waits for them.
#[unsafe(no_mangle)]
pub extern "C" fn clf_session_free(session: Option<Box<ClfSession>>) {
    free(session);
}
