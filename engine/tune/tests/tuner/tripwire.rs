//! Which ends of a process trip a wire.

#![allow(unsafe_code)]

use std::path::Path;
use std::process::{self, Command};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, hint, thread};

use clforge_tune::Tripwire;

const DAY: Duration = Duration::from_secs(86_400);
const END: &str = "CLFORGE_TEST_END";

fn raise(signal: i32) {
    // SAFETY: it has no conditions.
    unsafe { libc::raise(signal) };
}

fn overflow(depth: u64) -> u64 {
    if hint::black_box(depth) == u64::MAX { 0 } else { hint::black_box(overflow(depth + 1)) + 1 }
}

fn end_in_a_step(end: &str) {
    extern "C" fn mend(_: i32) {}
    let handler = mend as *const () as usize;
    if end == "mended fault" {
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(libc::SIGSEGV, handler) };
        drop(Tripwire::set(Path::new("wire")));
        // SAFETY: as above.
        assert_eq!(unsafe { libc::signal(libc::SIGSEGV, handler) }, handler);
    }
    let (end, (ready, wait)) = (end.to_owned(), mpsc::channel());
    let hangs = end == "hang";
    let driver = thread::spawn(move || {
        let _wire = Tripwire::set(Path::new("wire"));
        match &*end {
            "abort" => process::abort(),
            "illegal" => raise(libc::SIGILL),
            "overflow" => _ = overflow(0),
            "driver's exit" => process::exit(0),
            "mended fault" => raise(libc::SIGSEGV),
            "TERM" => raise(libc::SIGTERM),
            "KILL" => raise(libc::SIGKILL),
            _ => {}
        }
        ready.send(()).unwrap();
        thread::sleep(DAY);
    });
    wait.recv().unwrap();
    if hangs {
        Tripwire::trip_on(&driver);
    }
    process::exit(0);
}

#[test]
fn a_crash_or_a_hang_trips_it_and_being_killed_does_not() {
    if let Ok(end) = env::var(END) {
        return end_in_a_step(&end);
    }
    let tripping = ["abort", "illegal", "overflow", "driver's exit", "hang"];
    for end in tripping.into_iter().chain(["TERM", "KILL", "host's exit", "mended fault"]) {
        let folder = tempfile::tempdir().unwrap();
        let mut child = Command::new(env::current_exe().unwrap());
        child.args(["--exact", thread::current().name().unwrap()]).env(END, end);
        assert_ne!(child.current_dir(&folder).output().unwrap().status.code(), Some(101), "{end}");
        let wire = folder.path().join("wire");
        assert_eq!(Tripwire::is_tripped(&wire, DAY), tripping.contains(&end), "{end}");
        assert!(!Tripwire::is_tripped(&wire, Duration::ZERO));
    }
}

#[test]
fn a_note_of_version_1_proves_nothing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "clforge-tripwire 1\nbuilding").unwrap();
    assert!(!Tripwire::is_tripped(file.path(), DAY));
}
