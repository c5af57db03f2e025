//! Every answer recorded from KataGo and lc0, on each device's default kernels.

mod slow {
    mod with_data {
        use std::fs::File;
        use std::path::Path;
        use std::process::Output;

        use clforge_devices::Profile;
        use clforge_testkit::{data, provisioned, write};

        use crate::cases::compare::disagreement;
        use crate::twin::Twin;
        use crate::{cases, katago};

        /// Over GTP, so that one process takes them all. Gives their number.
        fn go_agrees(twin: &Twin, model: &Path, options: &[&str]) -> usize {
            let (cases, folder) = (cases::recorded(model), tempfile::tempdir().unwrap());
            let script = String::from_iter(cases.iter().map(|case| {
                let (game, moves) =
                    (case["game"].as_str().unwrap(), case["moves"].as_u64().unwrap());
                format!("loadsgf {game} {}\nkata-raw-nn {} 0\n", moves + 1, case["symmetry"])
            }));
            let mut gtp = twin.engine(&["gtp", "-override-config", "nnMaxBatchSize=1", "--model"]);
            gtp.arg(model).args(options).current_dir(data("reference/games"));
            let script = File::open(write(folder.path().join("script"), script)).unwrap();
            let Output { status, stdout, stderr } = gtp.stdin(script).output().unwrap();
            let [stdout, stderr] = [stdout, stderr].map(|it| String::from_utf8(it).unwrap());
            let place = format!("{}, {}: {stderr}", twin.profile, model.display());
            // Any step down from the default kernels adds a note to the one that names the device.
            assert!(status.success() && stderr.matches("note:").count() == 1, "{place}");

            let replies = Vec::from_iter(stdout.split("= symmetry ").skip(1));
            assert_eq!(replies.len(), cases.len(), "{place}");
            for (reply, case) in replies.iter().zip(&cases) {
                let mut answer = katago::parse(&format!("symmetry {reply}"));
                answer["precision"] = twin.precision.into();
                let (game, moves) = (&case["game"], &case["moves"]);
                assert_eq!(
                    disagreement(&answer, &case["expected"]),
                    None,
                    "{place}, {game}, {moves}"
                );
            }
            cases.len()
        }

        fn agree_under_every_profile(precision: &'static str) {
            let small = [
                "g170-b6c96-s175395328-d26788732",
                "g170e-b10c128-s1141046784-d204142634",
                "b7c96h3tfrs-test5-cnorm",
                "b7c96h6kv3qk32v16tflrs-fson-bnh",
            ];
            let large = [
                "katrain/katrain/models/b10c384h6nbttflrs.bin.gz",
                "katago/var/katago/weights/kata1-b28c512nbt-s8209287936-d4596492266.bin.gz",
            ];
            let small = small.map(|network| data(&format!("nets/{network}.bin.gz")));
            let models = [&small[..], &large.map(provisioned)].concat();
            let options = ["--backend", "opencl", "--precision", precision];
            for Profile { id, .. } in Profile::all() {
                let mut twin = Twin::new(id, "");
                twin.precision = precision;
                let go: usize = models.iter().map(|model| go_agrees(&twin, model, &options)).sum();
                let maia = data("nets/maia-1500.pb.gz");
                let chess = cases::check(&|| twin.engine(&[]), &maia, &options, 1);
                assert_eq!((go, chess.len()), (161, 24));
                assert!(
                    chess.iter().all(|it| it["kernels"] == format!("default {precision}")),
                    "{id}"
                );
                println!("{id} agrees in {precision}");
            }
        }

        #[test]
        #[ignore = "needs PoCL, the large networks and the reference material"]
        fn they_agree_under_every_profile_in_fp16() {
            agree_under_every_profile("fp16");
        }

        #[test]
        #[ignore = "needs PoCL, the large networks and the reference material"]
        fn they_agree_under_every_profile_in_fp32() {
            agree_under_every_profile("fp32");
        }
    }
}
