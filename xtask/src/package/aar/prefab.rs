//! The Prefab package, by which an app's own C and C++ link to the libraries.

use std::fs;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::names::Names;
use super::{Entries, Input, Library};

const CXX_LIBRARY: &str = "libc++_shared.so";
/// Prefab demands an NDK release, and reads it only to choose among several builds for one ABI.
const NDK: u32 = 27;

pub fn entries(input: &Input, names: &Names, libraries: &[Library]) -> Result<Entries> {
    let document = |value: Value| format!("{value:#}\n").into_bytes();
    // CMake takes no pre-release or build suffix.
    let numbers = input.version.split(|it: char| it != '.' && !it.is_ascii_digit()).next();
    let numbers = numbers.unwrap_or_default().split('.').filter(|it| !it.is_empty());
    let version = Some(numbers.take(4).collect::<Vec<_>>().join(".")).filter(|it| !it.is_empty());
    let package = json!({"schema_version": 2, "name": names.artifact, "version": version, "dependencies": []});
    let mut entries = Entries::from([("prefab/prefab.json".to_owned(), document(package))]);
    for library in libraries.iter().filter(|library| library.file_name != CXX_LIBRARY) {
        let Library { abi, file_name, bytes, binary } = library;
        let stem = file_name.strip_suffix(".so").unwrap_or(file_name);
        let folder = format!("prefab/modules/{}", stem.strip_prefix("lib").unwrap_or(stem));
        let mut add = |name: &str, bytes| entries.insert(format!("{folder}/{name}"), bytes);
        add("module.json", document(json!({"export_libraries": [], "library_name": stem})));
        for (name, path) in input.headers {
            let text = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            add(&format!("include/{name}"), text);
        }
        let stl = if binary.needs(CXX_LIBRARY) { "c++_shared" } else { "none" };
        let build =
            json!({"abi": abi, "api": input.api_level, "ndk": NDK, "stl": stl, "static": false});
        add(&format!("libs/android.{abi}/abi.json"), document(build));
        add(&format!("libs/android.{abi}/{file_name}"), bytes.clone());
    }
    Ok(entries)
}
