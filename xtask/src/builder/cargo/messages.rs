//! Reading artifacts out of cargo's JSON messages.

use std::path::{Path, PathBuf};

use cargo_metadata::{CrateType, TargetKind};

use crate::builder::{Artifact, Built, Kind};

/// The deliverable files of one message.
pub fn artifacts(message: &cargo_metadata::Artifact, built: &Built) -> Vec<Artifact> {
    if message.target.is_kind(TargetKind::CustomBuild) {
        return Vec::new();
    }
    let has = |crate_type| message.target.crate_types.contains(&crate_type);
    let kind = |file: &Path| match file.extension().and_then(|it| it.to_str()) {
        _ if message.executable.as_ref().is_some_and(|it| it == file) => {
            Some(if message.profile.test { Kind::Test } else { Kind::Bin })
        }
        // cargo leaves a library there when it was built only for a program's sake.
        _ if file.parent().is_some_and(|folder| folder.ends_with("deps")) => None,
        Some("so" | "dylib" | "dll") if has(CrateType::CDyLib) => Some(Kind::Cdylib),
        // A DLL's import library is `name.dll.lib` or `libname.dll.a`.
        Some("a" | "lib") if file.with_extension("").extension().is_some() => None,
        Some("a" | "lib") if has(CrateType::StaticLib) => Some(Kind::Staticlib),
        _ => None,
    };
    let artifact = |path: PathBuf| {
        let package =
            (package_name(&message.package_id.repr), message.manifest_path.parent()?.into());
        Some(built.artifact(kind(&path)?, path, &message.target.name, package))
    };
    let files = message.filenames.iter().map(PathBuf::from);
    // What was built for the host on the way lies outside the triple's folder.
    files
        .filter(|file| file.iter().any(|part| part == &*built.plan.target.triple))
        .filter_map(artifact)
        .collect()
}

/// An id ends in `#name@version`, or in `name#version` where the folder has the package's name.
fn package_name(id: &str) -> &str {
    let (url, fragment) = id.rsplit_once('#').unwrap_or((id, ""));
    let folder = url.rsplit('/').next().unwrap_or(url);
    fragment.split_once('@').map_or(folder, |(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_of_package_id_give_the_name() {
        assert_eq!(package_name("path+file:///a%20b/engine#my-engine@0.1.0"), "my-engine");
        assert_eq!(package_name("path+file:///a%20b/engine#0.1.0"), "engine");
    }
}
