//! Every portable kernel on Oclgrind, a simulated device that reports races and stray accesses.

use std::path::Path;
use std::process::Command;

use clforge_testkit::{run, tool};

use crate::engine;

fn under_oclgrind(mut command: Command) -> Command {
    let prefix = tool("oclgrind").canonicalize().unwrap().ancestors().nth(2).map(Path::to_owned);
    command.env("CLFORGE_OPENCL_LIBRARY", prefix.unwrap().join("lib/oclgrind/liboclgrind-rt.so"));
    command.envs(
        ["DATA_RACES", "UNIFORM_WRITES", "CHECK_API"]
            .map(|check| (format!("OCLGRIND_{check}"), "1")),
    );
    command.env("OCLGRIND_MAX_ERRORS", "5").env("CLFORGE_DRIVER_DEADLINE", "3600");
    command
}

/// What Oclgrind reports, with `options` for its compiler.
fn findings(precision: &str, options: &str) -> String {
    let cache = tempfile::tempdir().unwrap();
    let selftest =
        engine(cache.path(), &["selftest", "known-answer", "--json", "--precision", precision]);
    // Oclgrind 21.10 lacks the intrinsic that LLVM leaves where it inlines `restrict` parameters.
    let ran =
        run(under_oclgrind(selftest)
            .env("OCLGRIND_BUILD_OPTIONS", format!("-Drestrict= {options}")));
    assert_eq!(ran.json()["device"], "Oclgrind Simulator");
    ran.stderr
}

#[test]
#[ignore = "needs Oclgrind"]
fn it_finds_no_race_and_no_stray_access() {
    assert_eq!(findings("fp32", ""), "");
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs Oclgrind"]
    fn nor_in_fp16() {
        assert_eq!(findings("fp16", ""), "");
    }

    #[test]
    #[ignore = "needs Oclgrind"]
    fn it_would_find_a_missing_barrier() {
        assert!(findings("fp32", "-Dbarrier=mem_fence").contains("data race"));
    }
}
