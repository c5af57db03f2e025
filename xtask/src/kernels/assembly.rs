//! The figures in the metadata that ends an AMDGPU assembly listing.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Resources {
    pub name: String,
    pub vgprs: u64,
    pub sgprs: u64,
    pub vgpr_spills: u64,
    pub sgpr_spills: u64,
    /// Private memory for each work-item: spills, and arrays that stay out of registers.
    pub scratch_bytes: u64,
    /// For each work-group, without what `__local` arguments add.
    pub local_mem_bytes: u64,
}

/// The metadata is YAML in LLVM's fixed layout, where a kernel's own keys stand in column 4.
pub fn kernels(listing: &str) -> Result<Vec<Resources>> {
    let lines = listing.lines().skip_while(|line| !line.starts_with("amdhsa.kernels:")).skip(1);
    let mut kernels: Vec<BTreeMap<&str, &str>> = Vec::new();
    for line in lines.take_while(|line| line.starts_with(' ')) {
        if line.starts_with("  - ") {
            kernels.push(BTreeMap::new());
        }
        let entry = line.get(4..).and_then(|rest| rest.strip_prefix('.')?.split_once(':'));
        if let (Some((key, value)), Some(kernel)) = (entry, kernels.last_mut()) {
            kernel.insert(key, value.trim().trim_matches('\''));
        }
    }
    kernels.iter().map(resources).collect()
}

fn resources(entries: &BTreeMap<&str, &str>) -> Result<Resources> {
    let get = |key| entries.get(key).with_context(|| format!("clang's listing has no .{key}"));
    let number = |key| get(key)?.parse().with_context(|| format!("clang's .{key} is no number"));
    Ok(Resources {
        name: (*get("name")?).to_owned(),
        vgprs: number("vgpr_count")?,
        sgprs: number("sgpr_count")?,
        vgpr_spills: number("vgpr_spill_count")?,
        sgpr_spills: number("sgpr_spill_count")?,
        scratch_bytes: number("private_segment_fixed_size")?,
        local_mem_bytes: number("group_segment_fixed_size")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const LISTING: &str = "\ts_endpgm\n---\namdhsa.kernels:
  - .group_segment_fixed_size: 256
    .name:           'y'
    .args:
      - .name:           argument
        .name:           another
    .private_segment_fixed_size: 12
    .sgpr_count:     8
    .sgpr_spill_count: 1
    .vgpr_count:     6
    .vgpr_spill_count: 2
amdhsa.version:
  - 1
";

    #[test]
    fn a_kernels_own_keys_are_read_and_none_is_guessed() {
        let [it] = &kernels(LISTING).unwrap()[..] else { panic!("not one kernel") };
        assert_eq!(
            (&*it.name, it.vgprs, it.sgprs, it.vgpr_spills, it.sgpr_spills),
            ("y", 6, 8, 2, 1)
        );
        assert_eq!((it.scratch_bytes, it.local_mem_bytes), (12, 256));
        assert!(kernels(&LISTING.replace("vgpr_count", "other")).is_err());
        assert_eq!(kernels("\t.text\n").unwrap(), []);
    }
}
