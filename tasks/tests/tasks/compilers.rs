//! The engine's default kernels, through the real compilers of the GPUs that get them.

mod slow {
    mod with_data {
        use std::collections::BTreeSet;

        use clforge_devices::Profile;
        use clforge_engine::internals::backend::opencl::{
            Choices, Device, Kernels, default_variants,
        };
        use clforge_engine::{Model, Precision};
        use clforge_testkit::{data, provisioned, run, write};
        use serde_json::Value;

        use crate::tasks;

        /// What `clforge kernels` says of every program that the device of `profile` gets, with
        /// `change` made to it, for these networks and for batches of any length.
        fn compiled(
            profile: &str,
            change: impl Fn(&mut clforge_devices::Device),
            options: &[&str],
        ) -> Vec<Value> {
            let mut description = Profile::find(profile).unwrap().device.clone();
            description.set_extensions("cl_khr_fp16 cl_amd_media_ops");
            change(&mut description);
            let (device, mut sources) = (Device::imagined(description), BTreeSet::new());
            for network in [
                data("nets/g170-b6c96-s175395328-d26788732.bin.gz"),
                data("nets/g170e-b10c128-s1141046784-d204142634.bin.gz"),
                provisioned("katrain/katrain/models/b10c384h6nbttflrs.bin.gz"),
                provisioned(
                    "katago/var/katago/weights/kata1-b28c512nbt-s8209287936-d4596492266.bin.gz",
                ),
            ] {
                let model = Model::load(network).unwrap();
                for precision in [Precision::Fp16, Precision::Fp32] {
                    let choices = Choices::best(&device, precision, Kernels::All);
                    let batches = [1, 2, 4, 8, 16, 32, 64, 128, 256];
                    let variants =
                        default_variants(&device, &model.network().graph, &choices, &batches);
                    sources.extend(variants.unwrap().iter().map(|it| it.source()));
                }
            }
            let folder = tempfile::tempdir().unwrap();
            let files = (0..)
                .zip(&sources)
                .map(|(at, it)| write(folder.path().join(format!("{at}.cl")), it));
            let mut command = tasks();
            command
                .args(["kernels", "--json", "--options=-cl-mad-enable"])
                .args(options)
                .args(files);
            let report = run(&mut command).success().json();
            let rows = report["kernels"].as_array().unwrap().clone();
            let mut crowded = Vec::new();
            for row in &rows {
                let source = std::fs::read_to_string(row["file"].as_str().unwrap()).unwrap();
                let macros = source.lines().map_while(|line| line.strip_prefix("#define "));
                let line = format!(
                    "{} {} {}: {} registers, {} spills, {} B of scratch, {} of the loop",
                    row["gpu"],
                    row["name"],
                    Vec::from_iter(macros).join(", "),
                    row["registers"],
                    row["spills"],
                    row["scratch_bytes"],
                    row["inner_loop"]["arithmetic_share"]
                );
                println!("{line}");
                crowded.extend((row["spills"] != 0 || row["scratch_bytes"] != 0).then_some(line));
            }
            assert_eq!(rows.len(), sources.len(), "{}", report["findings"]);
            assert!(crowded.is_empty(), "{}", crowded.join("\n"));
            rows
        }

        fn matrix_instructions(rows: &[Value], kernel: &str) -> Option<u64> {
            let own = rows.iter().filter(|row| row["name"] == kernel);
            own.map(|row| row["matrix_instructions"].as_u64().unwrap()).min()
        }

        #[test]
        #[ignore = "needs the large networks, the reference material and Debian's compilers"]
        fn none_spills_on_a_phone() {
            let adreno = compiled("adreno-750", |_| {}, &["--for=adreno-750"]);
            assert!(adreno.iter().any(|row| row["name"] == "gemm_image"));
            compiled("mali-g72", |_| {}, &["--for=mali-g72"]);
            compiled("mali-g710", |_| {}, &["--for=mali-g710"]);
        }

        #[test]
        #[ignore = "needs the large networks, the reference material and Debian's compilers"]
        fn none_spills_under_rocm_and_the_matrix_units_are_used() {
            for (chip, kernel) in [
                ("gfx1030", "gemm_dot2"),
                ("gfx1100", "gemm_wmma11"),
                ("gfx1201", "gemm_wmma12"),
                ("gfx90a", "gemm_mfma"),
            ] {
                let options = ["--compiler=rocm", "--for", chip];
                let rows = compiled("gfx1030", |device| device.name = chip.to_owned(), &options);
                let least = matrix_instructions(&rows, kernel).unwrap();
                assert_eq!(least > 0, chip != "gfx1030", "{chip}");
            }
        }

        #[test]
        #[ignore = "needs the large networks, the reference material and Debian's compilers"]
        fn none_spills_on_a_radeon_under_mesa() {
            for chip in ["gfx1030", "gfx1100"] {
                let options = ["--compiler=mesa", "--for", chip];
                compiled("gfx1030", |device| device.platform.name = "rusticl".to_owned(), &options);
            }
        }
    }
}
