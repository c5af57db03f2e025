//! The drift check of the committed bindings.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use clforge_testkit::{Ran, run, workspace, write};

const GENERATED: &str = "toolchains/opencl/src/ffi";

fn bindings(folder: &Path, arguments: &[&str]) -> Ran {
    run(crate::tasks().current_dir(folder).arg("bindings").args(arguments))
}

#[test]
#[ignore = "needs libclang and the OpenCL headers"]
fn the_committed_bindings_have_not_drifted() {
    bindings(&workspace(), &["--check"]).success().says("up to date");
}

#[test]
#[ignore = "needs libclang and the OpenCL headers"]
fn an_edited_file_is_found_and_written_again() {
    let checkout = tempfile::tempdir().unwrap();
    let committed = |name| fs::read_to_string(workspace().join(GENERATED).join(name)).unwrap();
    let copy = |name| checkout.path().join(GENERATED).join(name);
    let edited = committed("lists.rs").replace("[3, 1, 0]", "[4, 1, 0]");
    write(copy("lists.rs"), &edited);
    write(copy("bindings.rs"), committed("bindings.rs").replace('\n', "\r\n"));
    let generator = "tasks";
    symlink(workspace().join(generator), checkout.path().join(generator)).unwrap();

    let checked = bindings(checkout.path(), &["--check", "--json"]).exits(1).json();
    assert_eq!(checked["stale"], serde_json::json!([copy("lists.rs")]));
    assert_eq!(fs::read_to_string(copy("lists.rs")).unwrap(), edited);
    bindings(checkout.path(), &[]).success().says("rewritten");
    assert_eq!(fs::read_to_string(copy("lists.rs")).unwrap(), committed("lists.rs"));
}

#[test]
fn it_says_what_it_lacks() {
    let empty = tempfile::tempdir().unwrap();
    bindings(empty.path(), &[]).exits(1).says("only inside a checkout");
    let headers = ["--headers", empty.path().to_str().unwrap()];
    bindings(&workspace(), &headers).exits(1).says("has no CL/cl.h");
}
