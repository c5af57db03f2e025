//! Every check of `selftest`, within each device's limits.

use clforge_testkit::run;

use crate::twin::Twin;

fn passes_every_check(twin: &Twin, options: &[&str]) {
    let mut details = Vec::new();
    // The second process has only the cache of the first.
    for (checks, count) in [(&["selftest"][..], 9), (&["selftest", "replay"], 1)] {
        let document = run(twin.engine(checks).args(options).arg("--json")).success().json();
        let checks = document["checks"].as_array().unwrap();
        assert_eq!(checks.len(), count);
        for check in checks {
            assert_eq!(check["status"], "pass", "{}: {check}", twin.profile);
            details.push(check["detail"].to_string());
        }
    }
    // On a healthy device, nothing may pass by falling back.
    let details = details.join("\n");
    assert!(!details.contains("not using"), "{}: {details}", twin.profile);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_29_every_check_passes_where_groups_have_one_dimension() {
    passes_every_check(&Twin::new("apple-intel-cpu", ""), &[]);
}

#[test]
#[ignore = "needs PoCL"]
fn fault_02_no_check_hands_ptx_to_mali() {
    passes_every_check(&Twin::new("mali-g710", ""), &[]);
}

mod slow {
    use clforge_devices::Profile;

    use super::*;

    #[test]
    #[ignore = "needs PoCL"]
    fn fault_40_every_check_passes_and_the_tuning_replay_under_every_profile() {
        for profile in Profile::all() {
            passes_every_check(&Twin::new(&profile.id, ""), &[]);
        }
    }

    #[test]
    #[ignore = "needs Intel's CPU runtime"]
    fn every_check_passes_with_arithmetic_in_fp16() {
        let mut twin = Twin::new("mali-g72", "");
        twin.half_math = true;
        passes_every_check(&twin, &[]);
    }

    mod with_data {
        use clforge_testkit::data;

        use super::*;

        #[test]
        #[ignore = "needs PoCL and the reference material"]
        fn every_check_passes_with_a_real_network() {
            let model = data("nets/g170-b6c96-s175395328-d26788732.bin.gz");
            for profile in ["mali-g710", "mali-g72", "apple-intel-cpu"] {
                passes_every_check(&Twin::new(profile, ""), &["--model", model.to_str().unwrap()]);
            }
        }
    }
}
