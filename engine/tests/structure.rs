//! The engine is laid out as its docs say.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use clforge_engine::internals::environment::DOCUMENTED;
use clforge_testkit::{upward_imports, workspace};

#[test]
fn no_module_imports_one_above_it() {
    assert_eq!(upward_imports("engine"), BTreeMap::new());
}

#[test]
fn the_manual_lists_each_variable() {
    let manual = fs::read_to_string(workspace().join("docs/engine.md")).unwrap();
    let rows = manual.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    let listed: BTreeSet<_> = rows.filter(|name| name.starts_with("CLFORGE_")).collect();
    assert_eq!(listed, DOCUMENTED.iter().map(|variable| variable.0).collect());
}

#[test]
fn only_the_list_names_a_variable() {
    for file in walkdir::WalkDir::new(workspace().join("engine/src")) {
        let file = file.unwrap().into_path();
        if file.extension().is_some_and(|it| it == "rs") && !file.ends_with("environment.rs") {
            let code = fs::read_to_string(&file).unwrap();
            let reads = ["\"CLFORGE_", "env::var(", "env::var_os("].map(|it| code.contains(it));
            assert_eq!(reads, [false; 3], "{}", file.display());
        }
    }
}
