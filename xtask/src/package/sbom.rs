//! The release's bill of materials, in CycloneDX 1.5. It has no time and no random serial number.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::builder::Component;

pub const FILE: &str = crate::project::outputs::SBOM;

/// Both maps are keyed by `bom-ref`.
#[derive(Default)]
pub struct Sbom {
    components: BTreeMap<String, Value>,
    uses: BTreeMap<String, BTreeSet<String>>,
}

impl Sbom {
    pub fn add(&mut self, Component { id, about, sha256, uses, is_program, .. }: &Component) {
        let mut component = json!({
            "type": if *is_program { "application" } else { "library" },
            "bom-ref": id,
            "purl": id.starts_with("pkg:").then_some(id),
            "name": about.name,
            "version": about.version,
            "licenses": about.license.as_ref().map(|it| json!([{ "expression": it }])),
            "hashes": sha256.as_ref().map(|it| json!([{ "alg": "SHA-256", "content": it }])),
        });
        component.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
        self.components.insert(id.clone(), component);
        self.uses.entry(id.clone()).or_default().extend(uses.iter().cloned());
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
