//! Networks as the KataGo project published them.

use clforge_testkit::provisioned;

use crate::engine;

#[test]
#[ignore = "needs KataGo"]
fn text_networks_load_or_are_refused_by_version() {
    let inspect = |name: &str| {
        let models = provisioned("katago/etc/conda/test-files/katago/0/cpp/tests/models");
        engine("inspect", &models.join(name), &[])
    };
    let [text, binary] = ["txt", "bin"].map(|kind| {
        inspect(&format!("g170-b6c96-s175395328-d26788732.{kind}.gz")).success().json()
    });
    assert_eq!(text["digest"], binary["digest"]);
    for old in ["g103-b6c96-s103408384-d26419149", "run4-s67105280-d24430742-b6c96"] {
        inspect(&format!("{old}.txt.gz")).exits(1).says("older than versions 8 to 17");
    }
}

mod slow {
    mod with_data {
        use clforge_testkit::provisioned;

        fn agrees(model: &str) {
            let answers = crate::reference::check(&provisioned(model), &["--backend", "cpu"], 1);
            println!("{} cases agree", answers.len());
            assert!(answers.iter().all(|answer| answer["backend"] == "cpu"));
        }

        #[test]
        #[ignore = "needs KataGo and the reference material"]
        fn b28c512nbt() {
            agrees("katago/var/katago/weights/kata1-b28c512nbt-s8209287936-d4596492266.bin.gz");
        }

        #[test]
        #[ignore = "needs KaTrain's network and the reference material"]
        fn b10c384_transformer() {
            agrees("katrain/katrain/models/b10c384h6nbttflrs.bin.gz");
        }
    }
}
