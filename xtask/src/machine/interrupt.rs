//! Clearing workspaces away, also when the user interrupts.

use std::collections::BTreeMap;
use std::fs;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

use super::link::Link;
use crate::support::process::{all_at_once, quote};
use crate::support::progress;

/// In a workspace while a job runs: the operands with which `kill` ends it.
pub const RUNNING: &str = ".running";
/// In a workspace: a script that ends those children of a job which [`RUNNING`] does not lead to.
pub const STRAYS: &str = ".clforge-strays";
/// In a workspace: a script that takes back what was done outside it.
pub const UNDO: &str = ".clforge-undo";
/// A machine that has hung or gone must not hold up the others for long.
const PATIENCE: Duration = Duration::from_secs(15);

/// By folder: its machine, and the warning for when its [`UNDO`] is not known to have worked.
type Open = BTreeMap<String, (Link, Option<String>)>;

static OPEN: Mutex<Open> = Mutex::new(BTreeMap::new());

fn open() -> MutexGuard<'static, Open> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has `folder` cleared away if this process is interrupted.
pub fn watch(link: &Link, folder: &str) {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        // Under `nohup` a child survives this. The handler would undo that for all of them.
        if Link::Local.read("kill -HUP $$").is_ok() {
            return;
        }
        let installed = ctrlc::set_handler(|| {
            // The lock is held to the end, so that no other thread opens a workspace.
            let open = open();
            all_at_once(open.iter(), |(folder, (link, left))| remove(link, folder, left.as_ref()));
            std::process::exit(130);
        });
        if let Err(error) = installed {
            progress::detail(format_args!("an interruption will leave files behind: {error}"));
        }
    });
    open().insert(folder.to_owned(), (link.clone(), None));
}

pub fn warn_unless_undone(folder: &str, warning: String) {
    open().entry(folder.to_owned()).and_modify(|(_, left)| *left = Some(warning));
}

/// Ends the job that runs in `folder`, with its children.
pub fn stop(link: &Link, folder: &str) {
    // A machine that does not answer has its job's failure reported already.
    let _ = link.shell(&stop_script(folder), PATIENCE);
}

/// Ends whatever runs in `folder`, and removes it.
pub fn clear(link: &Link, folder: &str) {
    let left = open().get(folder).and_then(|(_, left)| left.clone());
    remove(link, folder, left.as_ref());
    open().remove(folder);
}

fn remove(link: &Link, folder: &str, left: Option<&String>) {
    let removed = if cfg!(windows) && matches!(link, Link::Local) {
        fs::remove_dir_all(folder).is_ok()
    } else {
        let (stop, undo) = (stop_script(folder), quote(&format!("{folder}/{UNDO}")));
        let script = format!(
            "{stop}; [ ! -f {undo} ] || sh {undo}; undone=$?; rm -rf {} && [ $undone = 0 ]",
            quote(folder)
        );
        link.shell(&script, PATIENCE).is_ok_and(|ran| ran.end.success())
    };
    if !removed {
        progress::detail(format_args!("could not clear {folder} away"));
        left.into_iter().for_each(progress::warning);
    }
}

/// A job that reads the terminal has no process group of its own, so its children are looked up.
fn stop_script(folder: &str) -> String {
    let [running, strays] = [RUNNING, STRAYS].map(|name| quote(&format!("{folder}/{name}")));
    format!(
        "end() {{ case $1 in -*) ;; *) kill -STOP $1 && for c in $(pgrep -P $1); do end $c; done;; \
         esac; kill -9 $1; }}\n\
         for p in $(cat {running} 2>/dev/null); do end $p 2>/dev/null; done\n\
         [ ! -f {strays} ] || sh {strays} 2>/dev/null; rm -f {running}"
    )
}
