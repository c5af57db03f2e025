//! The engine's C example as an Android program, linked with the libraries that `build` makes.

#[path = "../../../engine/ffi/tests/embedding/example.rs"]
mod example;

use std::fs;
use std::path::Path;
use std::process::Command;

use clforge_testkit::{run, workspace, write};

use crate::engine::{clforge, qemu};

/// What the example takes from libc's headers. bionic's own may not be at hand, and their `stderr`
/// is a variable that the shim lacks.
const STDIO: &str = r#"
typedef struct FILE FILE;
FILE *fopen(const char *, const char *), *fdopen(int, const char *);
__SIZE_TYPE__ fread(void *, __SIZE_TYPE__, __SIZE_TYPE__, FILE *);
int fclose(FILE *), printf(const char *, ...), fprintf(FILE *, const char *, ...);
void perror(const char *);
#define stderr fdopen(2, "w")
"#;

fn answers_as_katago(target: &str, root: &Path) {
    let built = run(&mut clforge(&["build", "--json", "--target", target])).success().json();
    let exported = run(&mut clforge(&["env", "--format=sh", "--target", target])).success();
    let ffi = workspace().join("engine/ffi");

    for kind in ["cdylib", "staticlib"] {
        let artifact = built["artifacts"].as_array().unwrap().iter().find(|it| it["kind"] == kind);
        let library = Path::new(artifact.unwrap()["path"].as_str().unwrap());
        let folder = tempfile::tempdir().unwrap();
        fs::copy(library, folder.path().join(library.file_name().unwrap())).unwrap();
        write(folder.path().join("stdio.h"), STDIO);
        write(folder.path().join("env.sh"), &exported.stdout);

        let script = r#". ./env.sh && "$CC" "$@" -I. -L. -lclfengine -lm -o evaluate"#;
        let mut cc = Command::new("sh");
        cc.args(["-c", script, "sh", "-Wl,--gc-sections", "-I"])
            .args(["include", "examples/evaluate.c"].map(|it| ffi.join(it)));
        run(cc.current_dir(&folder)).success();

        let mut evaluate = clforge(&["run", &qemu(root), "--", "./evaluate"]);
        let ran =
            run(evaluate.args(example::inputs()).args(["precision", "fp32"]).current_dir(&folder))
                .success();
        // qemu has no GPU, so the library has to fall back by itself.
        example::assert_answers_as_katago(&ran.says("backend cpu"));
    }
}

#[test]
#[ignore = "needs qemu and the shim"]
fn arm64_over_the_shim() {
    answers_as_katago("android-arm64", &clforge_rigs::shim_root());
}

mod with_android_root {
    #[test]
    #[ignore = "needs qemu and an Android root"]
    fn both_arm_abis_on_real_bionic() {
        for target in ["android-arm64", "android-armv7"] {
            super::answers_as_katago(target, &clforge_testkit::android_root());
        }
    }
}
