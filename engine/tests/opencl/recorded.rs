//! OpenCL against what KataGo and lc0 were recorded to answer.

mod with_data {
    use clforge_testkit::{data, provisioned, run};

    use crate::{engine, reference};

    const B6C96: &str = "g170-b6c96-s175395328-d26788732.bin.gz";
    const B10C128: &str = "g170e-b10c128-s1141046784-d204142634.bin.gz";
    const OTHERS: [&str; 3] = [
        "b7c96h3tfrs-test5-cnorm.bin.gz",
        "b7c96h6kv3qk32v16tflrs-fson-bnh.bin.gz",
        "maia-1500.pb.gz",
    ];

    /// Checks every `stride`th case on the `default` or the `tuned` kernels.
    fn agrees(network: &str, kernels: &str, precision: &str, stride: usize) {
        let model = if network.contains('/') {
            provisioned(network)
        } else {
            data(&format!("nets/{network}"))
        };
        let cache = tempfile::tempdir().unwrap();
        if kernels == "tuned" {
            let mut tune =
                engine(cache.path(), &["tune", "--seconds", "6", "--precision", precision]);
            run(tune.arg("--model").arg(&model)).success();
        }
        let cache = cache.path().to_str().unwrap();
        let options = ["--backend", "opencl", "--precision", precision, "--cache-dir", cache];
        for answer in reference::check(&model, &options, stride) {
            assert_eq!(answer["kernels"], format!("{kernels} {precision}"));
        }
    }

    #[test]
    #[ignore = "needs the reference material and an OpenCL driver"]
    fn a_sample_before_and_after_tuning() {
        agrees(B10C128, "default", "fp32", 12);
        agrees(B6C96, "tuned", "fp32", 12);
    }

    #[test]
    #[ignore = "needs the reference material and an OpenCL driver"]
    fn a_sample_of_the_transformers_and_of_chess() {
        OTHERS.iter().for_each(|network| agrees(network, "default", "fp32", 18));
    }

    mod slow {
        use super::*;

        #[test]
        #[ignore = "needs the reference material and an OpenCL driver"]
        fn every_case_before_and_after_tuning() {
            for network in [B6C96, B10C128] {
                agrees(network, "default", "fp32", 1);
                agrees(network, "tuned", "fp32", 1);
            }
        }

        #[test]
        #[ignore = "needs the reference material and an OpenCL driver"]
        fn every_case_of_the_transformers_and_of_chess() {
            OTHERS.iter().for_each(|network| agrees(network, "default", "fp32", 1));
        }

        #[test]
        #[ignore = "needs the large networks, the reference material and an OpenCL driver"]
        fn a_sample_of_the_large_networks() {
            agrees("katrain/katrain/models/b10c384h6nbttflrs.bin.gz", "default", "fp32", 7);
            agrees(
                "katago/var/katago/weights/kata1-b28c512nbt-s8209287936-d4596492266.bin.gz",
                "default",
                "fp32",
                7,
            );
        }

        #[test]
        #[ignore = "needs the reference material and an OpenCL driver"]
        fn a_sample_in_fp16() {
            [B6C96, OTHERS[1], OTHERS[2]]
                .iter()
                .for_each(|network| agrees(network, "default", "fp16", 12));
        }
    }
}
