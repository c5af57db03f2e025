//! Seeing a crash from inside the process that it ends.
//!
//! A killed process runs none of its own code, and a crashing one does: a signal handler, or an
//! `atexit` function. So only a crash leaves a note. The handlers are in place only while a
//! [`Watch`] lives, and pass each signal on to the handler that the host had.

use std::ffi::{CString, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicUsize};
use std::sync::{Mutex, Once, OnceLock, PoisonError};
use std::{iter, mem, ptr};

use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP, siginfo_t};

use crate::tripwire::NOTE;

/// The signals that a process brings on itself. Any other comes from a person or the system.
pub const SIGNALS: [c_int; 7] = [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS];
/// Where a handler runs when the thread's own stack has overflowed.
const SPARE_STACK: usize = 256 << 10;

/// A file to write on a crash. The list only grows, so a handler can walk it without a lock.
struct Note {
    path: CString,
    /// The thread that watches for it, or 0.
    thread: AtomicUsize,
    next: OnceLock<Box<Note>>,
}

static NOTES: OnceLock<Box<Note>> = OnceLock::new();
/// For each signal, the action to put back, while ours may still be reached.
static REPLACED: Mutex<[Option<libc::sigaction>; 7]> = Mutex::new([None; 7]);
/// The handlers and flags of those actions, for our handler to read.
static HOSTS: [(AtomicUsize, AtomicI32); 7] =
    [const { (AtomicUsize::new(0), AtomicI32::new(0)) }; 7];

fn notes() -> impl Iterator<Item = &'static Note> {
    iter::successors(NOTES.get(), |note| note.next.get()).map(|note| &**note)
}

fn watched() -> impl Iterator<Item = &'static Note> {
    notes().filter(|note| note.thread.load(SeqCst) != 0)
}

impl Note {
    fn write(&self) {
        // SAFETY: the path and the text are valid, and a signal handler may make these calls.
        unsafe {
            let flags = libc::O_WRONLY | libc::O_CREAT | libc::O_TRUNC | libc::O_CLOEXEC;
            let file = libc::open(self.path.as_ptr(), flags, 0o644);
            if file >= 0 {
                libc::write(file, NOTE.as_ptr().cast(), NOTE.len());
                libc::close(file);
            }
        }
    }

    fn erase(&self) {
        // SAFETY: as above.
        unsafe { libc::unlink(self.path.as_ptr()) };
    }
}

/// While it lives, a crash writes a note. It belongs to the thread that made it.
pub struct Watch {
    note: &'static Note,
    /// The thread's signal stack, if it had none.
    stack: Option<Vec<u8>>,
    _thread: std::marker::PhantomData<*const ()>,
}

impl Watch {
    pub fn start(path: &Path) -> Option<Self> {
        static AT_EXIT: Once = Once::new();
        // SAFETY: the C library forgets the function if this library is unloaded.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(on_exit) });
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        let mut replaced = REPLACED.lock().unwrap_or_else(PoisonError::into_inner);
        let free = notes().find(|note| note.path == path && note.thread.load(SeqCst) == 0);
        let note = free.unwrap_or_else(|| {
            let end = notes().last().map_or(&NOTES, |last| &last.next);
            end.get_or_init(|| Box::new(Note { path, thread: 0.into(), next: OnceLock::new() }))
        });
        note.thread.store(this_thread(), SeqCst);
        for ((signal, replaced), host) in SIGNALS.into_iter().zip(&mut *replaced).zip(&HOSTS) {
            // A handler that was put over ours passes signals down to it: twice would be a loop.
            if replaced.is_none() {
                let old = *replaced.insert(action(signal, None));
                host.0.store(old.sa_sigaction, SeqCst);
                host.1.store(old.sa_flags, SeqCst);
                let mut new = old;
                new.sa_sigaction = ours();
                new.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
                action(signal, Some(&new));
            }
        }
        Some(Self { note, stack: spare_stack(), _thread: std::marker::PhantomData })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        let mut replaced = REPLACED.lock().unwrap_or_else(PoisonError::into_inner);
        self.note.thread.store(0, SeqCst);
        for (signal, replaced) in SIGNALS.into_iter().zip(&mut *replaced) {
            if watched().next().is_none() && action(signal, None).sa_sigaction == ours() {
                action(signal, replaced.take().as_ref());
            }
        }
        if let Some(stack) = &mut self.stack {
            // SAFETY: the structures are plain data, and the thread lets go before the memory does.
            unsafe {
                let mut now: libc::stack_t = mem::zeroed();
                libc::sigaltstack(ptr::null(), &mut now);
                if now.ss_sp == stack.as_mut_ptr().cast() {
                    now.ss_flags = libc::SS_DISABLE;
                    libc::sigaltstack(&now, ptr::null_mut());
                } else {
                    // Whoever replaced it may put it back.
                    mem::forget(mem::take(stack));
                }
            }
        }
    }
}

/// Writes the notes that `thread` watches for.
pub fn blame(thread: usize) {
    notes().filter(|note| note.thread.load(SeqCst) == thread).for_each(Note::write);
}

fn this_thread() -> usize {
    // SAFETY: it has no conditions.
    unsafe { libc::pthread_self() as usize }
}

fn ours() -> usize {
    on_signal as *const () as usize
}

/// Gives the action for `signal`, and then sets `new`.
fn action(signal: c_int, new: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: the structure is plain data, and `new` holds our handler or one that was in place.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaction(signal, new.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

fn spare_stack() -> Option<Vec<u8>> {
    // SAFETY: the structure is plain data, and `Watch` keeps the memory while the thread uses it.
    unsafe {
        let mut stack: libc::stack_t = mem::zeroed();
        libc::sigaltstack(ptr::null(), &mut stack);
        (stack.ss_flags & libc::SS_DISABLE != 0).then(|| {
            let mut memory = vec![0_u8; SPARE_STACK];
            (stack.ss_sp, stack.ss_size) = (memory.as_mut_ptr().cast(), SPARE_STACK);
            stack.ss_flags = 0;
            libc::sigaltstack(&stack, ptr::null_mut());
            memory
        })
    }
}

/// An `exit` on a watching thread is the driver's. On any other it is the host's own wish.
extern "C" fn on_exit() {
    blame(this_thread());
}

extern "C" fn on_signal(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    type Plain = extern "C" fn(c_int);
    type WithInfo = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);
    let Some(index) = SIGNALS.iter().position(|&known| known == signal) else { return };
    let (host, flags) = (HOSTS[index].0.load(SeqCst), HOSTS[index].1.load(SeqCst));
    watched().for_each(Note::write);
    // SAFETY: the host's handler has the type that its flags say, and gets what we were given.
    unsafe {
        if host == libc::SIG_DFL || host == libc::SIG_IGN {
            libc::signal(signal, host);
            libc::raise(signal);
        } else if flags & libc::SA_SIGINFO == 0 {
            mem::transmute::<usize, Plain>(host)(signal);
        } else {
            mem::transmute::<usize, WithInfo>(host)(signal, info, context);
        }
    }
    // A handler that gives up steps aside before it returns. One that stays has mended the fault,
    // as a Java machine does all day.
    if signal != SIGABRT && action(signal, None).sa_sigaction == ours() {
        watched().for_each(Note::erase);
    }
}
