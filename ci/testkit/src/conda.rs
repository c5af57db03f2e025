//! A channel of conda's, made of a test's own packages.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::{run, write};

/// A name, the packages that it depends on, and the paths and contents of its files.
pub type Package<'a, Bytes> = (&'a str, &'a [&'a str], &'a [(&'a str, Bytes)]);

/// Writes `packages`, each of version 1.0 and for any platform, and their index into `folder`.
/// In their files, `/placeholder` stands for where they are unpacked.
pub fn channel(folder: &Path, packages: &[Package<impl AsRef<[u8]>>]) {
    let mut index = json!({"info": {"subdir": "noarch"}, "packages": {}});
    for (name, depends, files) in packages {
        let (tree, mut paths) = (folder.join("trees").join(name), Vec::new());
        for (path, bytes) in *files {
            let bytes = bytes.as_ref();
            write(tree.join(path), bytes);
            let mut listed =
                json!({"_path": path, "path_type": "hardlink", "size_in_bytes": bytes.len()});
            if str::from_utf8(bytes).is_ok_and(|it| it.contains("/placeholder")) {
                listed["file_mode"] = "text".into();
                listed["prefix_placeholder"] = "/placeholder".into();
            }
            paths.push(listed);
        }
        let mut record = json!({
            "name": name, "version": "1.0", "build": "0", "build_number": 0, "depends": depends,
            "license": "Zlib", "subdir": "noarch", "noarch": "generic",
        });
        write(tree.join("info/index.json"), record.to_string());
        write(
            tree.join("info/paths.json"),
            json!({"paths": paths, "paths_version": 1}).to_string(),
        );
        write(tree.join("info/licenses/COPYING"), format!("The terms of {name}."));
        let file = format!("{name}-1.0-0.tar.bz2");
        let packed = write(folder.join("noarch").join(&file), "");
        run(Command::new("sh").args(["-c", "tar -cjf \"$0\" *"]).arg(&packed).current_dir(tree))
            .success();
        record["sha256"] = run(Command::new("sha256sum").arg(&packed)).stdout[..64].into();
        record["size"] = fs::metadata(packed).unwrap().len().into();
        index["packages"][file] = record;
    }
    write(folder.join("noarch/repodata.json"), index.to_string());
}
