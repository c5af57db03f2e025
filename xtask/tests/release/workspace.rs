//! A workspace as they commonly are: two programs, a library with an example, and a build tool.

use std::path::Path;

use clforge_testkit::{Ran, run, write};
use tempfile::TempDir;

use crate::fixture::each;

const MAIN: &str = "fn main() {}";

fn initialised() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| write(folder.path().join(name), text);
    file("Cargo.toml", "[workspace]\nresolver = '2'\nmembers = ['app', 'base', 'tool', 'xtask']");
    let app = "dependencies.base.path = '../base'\nfeatures.gpu = []";
    for (name, version, more) in [
        ("app", "1.0.0", app),
        ("base", "0.3.0", ""),
        ("tool", "1.0.0", ""),
        ("xtask", "0.0.0", ""),
    ] {
        let package =
            format!("[package]\nname = '{name}'\nversion = '{version}'\nedition = '2021'");
        file(&format!("{name}/Cargo.toml"), &format!("{more}\n{package}\n"));
    }
    file("app/src/main.rs", r#"fn main() { assert!(cfg!(feature = "gpu")) }"#);
    file("base/src/lib.rs", "");
    for name in ["base/examples/demo.rs", "tool/src/main.rs", "xtask/src/main.rs"] {
        file(name, MAIN);
    }
    run(crate::clforge().current_dir(&folder).arg("init")).success();
    folder
}

fn dist(folder: &Path, arguments: &str) -> Ran {
    let mut command = crate::clforge();
    command.current_dir(folder).env_remove("CARGO_TARGET_DIR");
    run(command.args(["dist", "--json"]).args(arguments.split(' ')))
}

#[test]
fn each_product_gets_the_tag_and_the_arguments_that_concern_it() {
    let folder = initialised();
    for (arguments, products) in [
        ("--tag v1.0.0 -- --features gpu", "app-1.0.0 tool-1.0.0"),
        ("--tag app-v1.0.0 -- -Fgpu", "app-1.0.0"),
        ("--tag tool/1.0.0 -- -F app/gpu", "tool-1.0.0"),
        ("-- --bin tool --example demo", "base-0.3.0 tool-1.0.0"),
    ] {
        let report = dist(folder.path(), arguments).success().json();
        let files = each(&report["artifacts"], "path").into_iter();
        let names = files.filter_map(|it| it.rsplit('/').next()?.strip_suffix("-host.tar.gz"));
        assert_eq!(Vec::from_iter(names).join(" "), products, "{arguments}");
    }
    dist(folder.path(), "--tag v0.3.0").exits(1).says("app has version 1.0.0");
    dist(folder.path(), "-- --features typo").exits(1).says("typo");
    dist(folder.path(), "-- -p typo").exits(1).says("select no package");
    dist(folder.path(), "-- -p base").exits(1).says("nothing to release");
}
