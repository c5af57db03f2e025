//! CTest's list of tests, with the properties that decide whether one passes.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::builder::Test;
use crate::builder::tree::{self, Tree, text};
use crate::support::process;

/// The emulator for programs that need none.
pub const AS_IT_IS: &str = "/usr/bin/env";

/// Each comes after those that it depends on, as a test does on its fixtures.
pub fn list(ctest: &Path, tree: &Tree, build_type: Option<String>) -> Result<Vec<Test>> {
    let mut command = Command::new(ctest);
    command.arg("--show-only=json-v1").current_dir(&tree.build);
    command.args(build_type.iter().flat_map(|it| ["-C", it]));
    let listed: Value =
        serde_json::from_str(&process::read(&mut command, Duration::from_secs(600))?)?;
    let mut waiting: Vec<_> = tree::list(&listed["tests"]).map(test).collect();
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |test: &Test| waiting.iter().all(|other| !test.after.contains(&other.name));
        ordered.push(waiting.remove(waiting.iter().position(is_ready).unwrap_or(0)));
    }
    Ok(ordered)
}

fn test(listed: &Value) -> Test {
    let property = |name: &str| {
        let found = tree::list(&listed["properties"]).find(|it| it["name"] == name);
        found.map_or(&Value::Null, |it| &it["value"])
    };
    let texts = |name| tree::list(property(name)).map(text).collect::<Vec<_>>();
    let assigned =
        |line: &String| line.split_once('=').map(|(name, value)| (name.into(), value.into()));
    let mut variables: Vec<(String, String)> =
        texts("ENVIRONMENT").iter().filter_map(assigned).collect();
    for (name, change) in texts("ENVIRONMENT_MODIFICATION").iter().filter_map(assigned) {
        let old = variables.iter().rfind(|it| it.0 == name).map(|it| it.1.clone());
        let old = old.or(std::env::var(&name).ok()).unwrap_or_default();
        let (operation, new) = change.split_once(':').unwrap_or_default();
        let gap = match operation.split('_').next() {
            Some("path") if !old.is_empty() => {
                if cfg!(windows) {
                    ";"
                } else {
                    ":"
                }
            }
            Some("cmake") if !old.is_empty() => ";",
            _ => "",
        };
        variables.push((
            name,
            match operation.rsplit('_').next() {
                Some("append") => [&old, gap, new].concat(),
                Some("prepend") => [new, gap, &old].concat(),
                _ => new.to_owned(),
            },
        ));
    }
    let mut command: Vec<_> = tree::list(&listed["command"]).map(text).collect();
    if command.len() > 1 && command[0] == AS_IT_IS && Path::new(&command[1]).is_absolute() {
        command.remove(0);
    }
    Test {
        name: text(&listed["name"]),
        command,
        needs: texts("REQUIRED_FILES"),
        folder: text(property("WORKING_DIRECTORY")).into(),
        variables,
        timeout: property("TIMEOUT").as_f64().and_then(|it| Duration::try_from_secs_f64(it).ok()),
        after: texts("DEPENDS"),
        is_disabled: *property("DISABLED") == true,
        must_fail: *property("WILL_FAIL") == true,
        skips_with: property("SKIP_RETURN_CODE").as_i64(),
        passes_on: texts("PASS_REGULAR_EXPRESSION"),
        fails_on: texts("FAIL_REGULAR_EXPRESSION"),
        skips_on: texts("SKIP_REGULAR_EXPRESSION"),
        ..Test::default()
    }
}
