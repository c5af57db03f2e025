//! Whatever a driver does, tuning ends with kernels that work, or the engine falls back to the CPU
//! and says why. Each test also evaluates a game under its fault, and checks every number.

use std::fs;

use clforge_testkit::{Ran, run};
use serde_json::{Value, json};

use crate::twin::{Twin, crash_on_first_candidate};

const PHONE: &str = "mali-g72";

fn fallen(tuned: &Ran, reason: &str) -> u64 {
    let tasks = tuned.json()["tasks"].as_array().unwrap().clone();
    tasks.iter().filter_map(|task| task["rejected"][reason].as_u64()).sum()
}

/// Candidates fall for `reason`, others win, and the engine then runs on those.
#[track_caller]
fn tunes_past(twin: &Twin, reason: &str) -> Ran {
    let tuned = twin.tune().success();
    assert!(fallen(&tuned, reason) > 0, "{}: no {reason} in {}", twin.faults, tuned.stdout);
    twin.eval_on("tuned");
    tuned
}

/// The device is of no use: both verbs say so, and the CPU gives the answers.
#[track_caller]
fn falls_back(twin: &Twin, why: &str) {
    let tuned = run(&mut twin.engine(&["tune", "--seconds=0", "--json"])).exits(1);
    assert!(tuned.json()["error"].is_string());
    let ran = twin.eval().says("injecting");
    let document = ran.json();
    assert_eq!(document["backend"], "cpu", "{}", twin.faults);
    let said = document["fallback"].as_str().unwrap();
    assert!(said.contains(why) && ran.stderr.contains(said), "{}: {said}", twin.faults);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_13_a_compiler_that_crashes_on_one_candidate_costs_only_that_one() {
    let twin = crash_on_first_candidate(PHONE);
    tunes_past(&twin, "crashed").says("SIGSEGV");
    let again = twin.tune().success();
    assert!(fallen(&again, "barred") > 0, "{}", again.stdout);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_14_a_kernels_own_limit_is_obeyed() {
    tunes_past(&Twin::new(PHONE, "kernel-limit=16,code=CL_OUT_OF_RESOURCES"), "kernel_limit");
}

#[test]
#[ignore = "needs PoCL"]
fn fault_15_a_watchdog_that_ends_the_process_does_not_end_tuning() {
    tunes_past(&Twin::new(PHONE, "exit:finish=3,ONCE"), "crashed");
}

#[test]
#[ignore = "needs PoCL"]
fn fault_17_a_device_that_is_always_wrong_is_left_for_the_cpu() {
    falls_back(&Twin::new("powervr-g6230", "wrong:read"), "changed on their way");
}

#[test]
#[ignore = "needs PoCL"]
fn fault_28_a_value_that_is_wrong_now_and_then_is_never_returned() {
    for every in [2, 3] {
        let twin = Twin::new(PHONE, &format!("wrong:read={every}n"));
        twin.eval().says("injecting");
    }
}

#[test]
#[ignore = "needs PoCL"]
fn fault_31_a_kernel_that_is_refused_after_its_build_is_passed_over() {
    let twin = Twin::new("apple-m1", "fail:kernel,kernel=gemm,ONCE");
    tunes_past(&twin, "build_failed").says("CL_INVALID_KERNEL");
}

#[test]
#[ignore = "needs PoCL"]
fn fault_32_an_abort_at_release_loses_no_work() {
    let twin = Twin::new(PHONE, "abort:release");
    twin.tune().success();
    twin.eval_on("tuned");
    // A check is there to find such a driver, since an app would meet it.
    run(&mut twin.engine(&["selftest", "kernel-build"])).exits(1).says("SIGABRT");
}

#[test]
#[ignore = "needs PoCL"]
fn fault_38_spoilt_fp16_gives_way_to_fp32() {
    let twin = Twin::new(PHONE, "spoil-fp16");
    twin.eval_on("default fp32").says("not using the default fp16 kernels");
    tunes_past(&twin, "wrong_answer");
    twin.eval_on("tuned fp32");
}

#[test]
#[ignore = "needs PoCL"]
fn the_precisions_are_timed_once_and_only_when_the_choice_is_open() {
    let mut twin = Twin::new(PHONE, "");
    let verdicts = |twin: &Twin| {
        let folder = fs::read_dir(twin.cache().join("programs")).unwrap().next().unwrap().unwrap();
        let files = fs::read_dir(folder.path()).unwrap().map(|it| fs::read(it.unwrap().path()));
        let texts = files.filter_map(|file| String::from_utf8(file.unwrap()).ok());
        let verdicts = texts.filter_map(|text| Some(text.split_once("\nfp")?.1.to_owned()));
        verdicts.collect::<Vec<_>>()
    };
    twin.precision = "fp16";
    twin.eval_on("default fp16");
    assert!(verdicts(&twin).is_empty());
    twin.precision = "auto";
    for _ in 0..2 {
        let used = twin.eval_on("default").json()["precision"].as_str().unwrap().replace("fp", "");
        assert_eq!(verdicts(&twin), [used]);
    }
}

#[test]
#[ignore = "needs PoCL"]
fn one_damaged_answer_is_computed_again_on_the_same_kernels() {
    // The opening check in fp32 takes two reads.
    let mut twin = Twin::new(PHONE, "nan:read=3");
    twin.precision = "fp32";
    twin.eval_on("default fp32").says("injecting");
}

#[test]
#[ignore = "needs PoCL"]
fn fault_39_after_a_driver_update_results_are_checked_once() {
    let mut twin = Twin::new(PHONE, "");
    twin.precision = "fp16";
    twin.tune().success();
    twin.faults = "driver-version=r2".into();
    twin.eval_on("tuned").says("still give right answers");
    assert!(!twin.eval_on("tuned").stderr.contains("still give"));
    (twin.faults, twin.precision) = ("driver-version=r3;spoil-fp16".into(), "auto");
    twin.eval_on("default fp32").says("failed, and are dropped");
    assert!(!twin.eval_on("default fp32").stderr.contains("dropped"));
}

#[test]
#[ignore = "needs PoCL"]
fn fault_42_a_candidate_that_hangs_is_given_up() {
    let mut twin = Twin::new(PHONE, "hang:build=1,ONCE");
    twin.deadline = 20;
    tunes_past(&twin, "hung");
}

#[test]
#[ignore = "needs PoCL"]
fn with_no_candidate_left_it_counts_the_reasons_and_the_engine_still_runs() {
    let mut twin = Twin::new(PHONE, "kernel-limit=1");
    let tuned = run(&mut twin.engine(&["tune", "--seconds=0"])).exits(1).says("no candidate works");
    tuned
        .says("1 over the kernel's own work-group limit")
        .says("over the local memory")
        .says("cannot use this device");
    assert_eq!(twin.eval().says("may have 1 work-items").json()["backend"], "cpu");
    twin.backend = "opencl";
    twin.eval_on("default");
}

#[test]
#[ignore = "needs PoCL"]
fn tuning_brings_back_a_phone_that_takes_none_of_the_default_tiles() {
    let mut twin = Twin::new(PHONE, "");
    twin.precision = "fp32";
    twin.tune().success();
    twin.faults = "kernel-limit=8".into();
    let file = twin.cache().join("tuning-v1.json");
    let mut stored: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    for (items, kernels) in [(8, json!("tuned fp32")), (1, json!(null))] {
        for winner in stored["records"][0]["winners"].as_object_mut().unwrap().values_mut() {
            winner["config"] = json!({
                "GM": items, "GN": 1, "TM": 4, "TN": 1, "VW": 4, "HALF": 0, "HALF_MATH": 0, "WINOGRAD": 0
            });
        }
        fs::write(&file, stored.to_string()).unwrap();
        assert_eq!(twin.eval().json()["kernels"], kernels);
    }
}

#[test]
#[ignore = "needs PoCL"]
fn a_phones_cpu_comes_before_one_work_item_at_a_time() {
    // Its default tiles, and no others, have 4 rows for each work-item.
    for (action, why, forced) in [("fail", "gemm_direct", "default"), ("crash", "crashed", "safe")]
    {
        let mut twin = Twin::new(PHONE, &format!("{action}:build,match=#define TM 4"));
        twin.precision = "fp32";
        let open = twin.eval().json();
        assert!(open["backend"] == "cpu" && open["fallback"].to_string().contains(why), "{action}");
        twin.backend = "opencl";
        twin.eval_on(forced).says(if action == "fail" { "a slower one runs" } else { "crashed" });
    }
}

#[test]
#[ignore = "needs PoCL"]
fn a_driver_that_always_crashes_is_left_for_the_cpu() {
    falls_back(&Twin::new(PHONE, "crash:launch"), "crashed");
}

/// Every action of the twin, at every stage.
mod slow {
    use super::*;

    const IN_A_CANDIDATE: [&str; 7] =
        ["context", "buffer", "build", "kernel", "launch", "finish", "read"];

    fn stages() -> impl Iterator<Item = &'static str> {
        ["load", "devices"].into_iter().chain(IN_A_CANDIDATE)
    }

    fn each_death_once(action: &str) {
        for stage in IN_A_CANDIDATE {
            tunes_past(&Twin::new(PHONE, &format!("{action}:{stage},ONCE")), "crashed");
        }
    }

    #[test]
    #[ignore = "needs PoCL"]
    fn one_crash_costs_one_candidate() {
        each_death_once("crash");
    }

    #[test]
    #[ignore = "needs PoCL"]
    fn one_exit_costs_one_candidate() {
        each_death_once("exit");
        tunes_past(&Twin::new(PHONE, "exit:launch=5,code=0,ONCE"), "crashed");
    }

    #[test]
    #[ignore = "needs PoCL"]
    fn one_error_or_wrong_value_costs_one_candidate() {
        for (fault, reason) in [
            ("fail:buffer", "launch_failed"),
            ("fail:build,code=CL_OUT_OF_HOST_MEMORY", "build_failed"),
            ("fail:launch=2", "launch_failed"),
            ("fail:finish", "launch_failed"),
            ("fail:read", "launch_failed"),
            ("wrong:read", "wrong_answer"),
            ("garbage:launch", "wrong_answer"),
            ("nan:launch", "wrong_answer"),
        ] {
            tunes_past(&Twin::new(PHONE, &format!("{fault},ONCE")), reason);
        }
    }

    #[test]
    #[ignore = "needs PoCL"]
    fn a_hung_launch_costs_one_candidate() {
        let mut twin = Twin::new(PHONE, "hang:launch=3,ONCE");
        twin.deadline = 20;
        tunes_past(&twin, "hung");
    }

    #[test]
    #[ignore = "needs PoCL"]
    fn a_death_that_always_comes_leads_to_the_cpu() {
        for stage in stages() {
            for action in ["crash:STAGE", "abort:STAGE", "exit:STAGE", "exit:STAGE,code=0"] {
                falls_back(&Twin::new(PHONE, &action.replace("STAGE", stage)), "ended the process");
            }
        }
    }

    #[test]
    #[ignore = "needs PoCL"]
    fn a_hang_that_always_comes_leads_to_the_cpu() {
        std::thread::scope(|scope| {
            for stage in stages() {
                let mut twin = Twin::new(PHONE, &format!("hang:{stage}"));
                twin.deadline = 10;
                scope.spawn(move || falls_back(&twin, "hung"));
            }
        });
    }

    #[test]
    #[ignore = "needs PoCL"]
    fn an_error_or_wrong_value_that_always_comes_leads_to_the_cpu() {
        for stage in IN_A_CANDIDATE {
            falls_back(&Twin::new(PHONE, &format!("fail:{stage}")), "failed with CL_");
        }
        falls_back(&Twin::new(PHONE, "fail:load"), "no platform");
        falls_back(&Twin::new(PHONE, "fail:devices"), "no device");
        for fault in ["garbage:read", "nan:read", "wrong:launch"] {
            falls_back(&Twin::new(PHONE, fault), "changed on their way");
        }
    }

    #[test]
    #[ignore = "needs PoCL"]
    fn a_fault_in_the_middle_of_an_evaluation_gives_no_wrong_number() {
        for fault in ["crash:build=3", "exit:launch=100", "fail:launch=100+", "nan:read=3+"] {
            Twin::new(PHONE, fault).eval().says("injecting");
        }
    }

    #[test]
    #[ignore = "needs PoCL"]
    fn a_bad_end_loses_no_work() {
        for fault in ["exit:release", "hang:release", "abort:unload", "hang:unload"] {
            let mut twin = Twin::new(PHONE, fault);
            twin.deadline = 20;
            twin.tune().success();
            let evaluated = twin.eval_on("tuned");
            assert!(fault.ends_with("release") || evaluated.stderr.contains("injecting"));
        }
    }

    #[test]
    #[ignore = "needs Intel's CPU runtime"]
    fn spoilt_fp16_arithmetic_leaves_fp16_storage() {
        let mut twin = Twin::new(PHONE, "spoil-fp16=arithmetic");
        (twin.half_math, twin.precision) = (true, "fp16");
        twin.eval_on("storage-only fp16");
        twin.tune().success();
        twin.eval_on("storage-only fp16");
    }
}
