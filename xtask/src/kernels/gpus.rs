//! The GPUs that can be compiled for.

use anyhow::{Result, bail};
use clforge_devices::{Device, Profile};
use serde::{Deserialize, Serialize};

use crate::support::console::Usage;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Adreno,
    Mali,
    Radeon,
}

/// Whose compiler it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Maker {
    Rocm,
    Mesa,
}

impl Maker {
    pub fn name(self) -> &'static str {
        match self {
            Self::Rocm => "ROCm",
            Self::Mesa => "Mesa",
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Gpu {
    pub name: &'static str,
    pub family: Family,
    /// What Mesa's stand-in kernel driver calls it, and a part of the name that the device then has.
    pub mesa: Option<(&'static str, &'static str)>,
    /// The waves that a kernel with few registers keeps in flight, in its compiler's unit.
    pub most_waves: u64,
}

const fn gpu(
    name: &'static str,
    family: Family,
    mesa: Option<(&'static str, &'static str)>,
    most_waves: u64,
) -> Gpu {
    Gpu { name, family, mesa, most_waves }
}

pub static GPUS: [Gpu; 11] = [
    gpu("adreno-740", Family::Adreno, Some(("740", "740")), 16),
    gpu("adreno-750", Family::Adreno, Some(("750", "750")), 16),
    gpu("mali-g57", Family::Mali, Some(("9093", "G57")), 2),
    gpu("mali-g72", Family::Mali, Some(("6221", "G72")), 1),
    // The G610 is the G710 with fewer cores.
    gpu("mali-g710", Family::Mali, Some(("a867", "G610")), 2),
    gpu("gfx1010", Family::Radeon, Some(("navi10", "navi10")), 20),
    gpu("gfx1030", Family::Radeon, Some(("navi21", "navi21")), 16),
    gpu("gfx1100", Family::Radeon, Some(("navi31", "navi31")), 16),
    gpu("gfx1201", Family::Radeon, Some(("gfx1201", "gfx1201")), 16),
    gpu("gfx90a", Family::Radeon, None, 8),
    gpu("gfx942", Family::Radeon, None, 8),
];

impl Gpu {
    pub fn find(name: &str) -> Option<&'static Self> {
        GPUS.iter().find(|gpu| gpu.name.eq_ignore_ascii_case(name))
    }

    /// In the order of `names`, each once.
    pub fn select(names: &[String]) -> Result<Vec<&'static Self>> {
        let mut chosen = Vec::new();
        for name in names {
            let named = match Self::find(name) {
                Some(gpu) => std::slice::from_ref(gpu),
                None if name == "all" => &GPUS,
                None => {
                    let known = Vec::from_iter(GPUS.iter().map(|gpu| gpu.name)).join(", ");
                    bail!(Usage(format!("no compiler is known for `{name}`: give {known} or all")));
                }
            };
            chosen.extend(Vec::from_iter(named.iter().filter(|gpu| !chosen.contains(gpu))));
        }
        Ok(chosen)
    }

    pub fn makers(&self) -> impl Iterator<Item = Maker> + use<> {
        let rocm = (self.family == Family::Radeon).then_some(Maker::Rocm);
        rocm.into_iter().chain(self.mesa.map(|_| Maker::Mesa))
    }

    /// What its vendor's driver reports, where that is published.
    pub fn published(&self) -> Option<&'static Device> {
        Profile::find(self.name).ok().map(|profile| &profile.device)
    }
}
