//! The release's bill of materials, in CycloneDX 1.5. It has no time and no random serial number.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use cargo_metadata::{Metadata, Package};
use serde::Deserialize;
use serde_json::{Value, json};

use super::notices;
use crate::builder::cargo::dependencies::{self, Graph, Id};

pub const FILE: &str = "sbom.cdx.json";

/// Both maps are keyed by `bom-ref`.
#[derive(Default)]
pub struct Sbom {
    components: BTreeMap<String, Value>,
    uses: BTreeMap<String, BTreeSet<String>>,
}

#[derive(Deserialize)]
struct Lock {
    package: Vec<Locked>,
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    version: String,
    checksum: Option<String>,
}

impl Sbom {
    /// Adds the crates of `graph`. `rustc` is the version of the standard library beneath them.
    pub fn add(&mut self, graph: &Graph, metadata: &Metadata, rustc: &str) -> Result<()> {
        let lock = metadata.workspace_root.join("Cargo.lock");
        let text = fs::read_to_string(&lock).with_context(|| format!("cannot read {lock}"))?;
        let lock: Lock = toml::from_str(&text)?;
        let std = format!("rust-std@{rustc}");
        let licence = json!([{ "expression": "MIT OR Apache-2.0" }]);
        self.components.insert(
            std.clone(),
            json!({ "type": "library", "bom-ref": std, "name": "rust-std", "version": rustc, "licenses": licence }),
        );
        for (package, (id, uses)) in dependencies::packages(graph, metadata)?.into_iter().zip(graph)
        {
            let locked = lock.package.iter().find(|it| (&it.name, &it.version) == (&id.0, &id.1));
            let checksum = locked.and_then(|it| it.checksum.as_deref());
            let is_ours = metadata.workspace_members.contains(&package.id);
            self.components.insert(purl(id), component(package, is_ours, checksum));
            let all = self.uses.entry(purl(id)).or_default();
            all.extend(uses.iter().map(purl).chain(is_ours.then(|| std.clone())));
        }
        Ok(())
    }

    /// Adds what [`Self::write`] left in another release's `folder`.
    pub fn add_from(&mut self, folder: &Path) -> Result<()> {
        let document: Value = serde_json::from_slice(&fs::read(folder.join(FILE))?)?;
        for component in Vec::<Value>::deserialize(&document["components"])? {
            self.components.insert(String::deserialize(&component["bom-ref"])?, component);
        }
        for entry in Vec::<Value>::deserialize(&document["dependencies"])? {
            let all = self.uses.entry(String::deserialize(&entry["ref"])?).or_default();
            all.extend(Vec::<String>::deserialize(&entry["dependsOn"])?);
        }
        Ok(())
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let uses = |name| json!({ "ref": name, "dependsOn": self.uses.get(name).unwrap_or(&BTreeSet::new()) });
        let tool = json!({ "type": "application", "name": "clforge", "version": env!("CARGO_PKG_VERSION") });
        let document = json!({
            "bomFormat": "CycloneDX",
            "specVersion": "1.5",
            "version": 1,
            "metadata": { "tools": { "components": [tool] } },
            "components": self.components.values().collect::<Vec<_>>(),
            "dependencies": self.components.keys().map(uses).collect::<Vec<_>>(),
        });
        crate::support::files::replace(&folder.join(FILE), format!("{document:#}\n"))
    }
}

fn purl((name, version): &Id) -> String {
    format!("pkg:cargo/{name}@{}", version.replace('+', "%2B"))
}

fn component(package: &Package, is_ours: bool, checksum: Option<&str>) -> Value {
    let purl = purl(&dependencies::id(package));
    let is_program = is_ours && package.targets.iter().any(|target| target.is_bin());
    let mut component = json!({
        "type": if is_program { "application" } else { "library" },
        "bom-ref": purl,
        "purl": purl,
        "name": package.name,
        "version": package.version,
    });
    if let Some(expression) = notices::expression(package) {
        component["licenses"] = json!([{ "expression": expression }]);
    }
    if let Some(checksum) = checksum {
        component["hashes"] = json!([{ "alg": "SHA-256", "content": checksum }]);
    }
    component
}
