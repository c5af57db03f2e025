//! What `--device` means, in both programs.

use std::fmt::{self, Display};
use std::str::FromStr;

use clforge_devices::{Device, DeviceType};

use crate::{Error, Result};

/// An index, `gpu`, `cpu`, or a part of a device's or platform's name in any case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selector(String);

impl Selector {
    /// The indices of the devices that it means, of which there is at least one.
    ///
    /// A number that is no device's index is a part of a name, as in `--device 650`.
    pub fn matches(&self, devices: &[Device]) -> Result<Vec<usize>> {
        let wanted = self.0.to_lowercase();
        let those = |test: &dyn Fn(&Device) -> bool| -> Vec<usize> {
            (0..devices.len()).filter(|index| test(&devices[*index])).collect()
        };
        let named = |name: &str| name.to_lowercase().contains(&wanted);
        let found = match (&*wanted, wanted.parse::<usize>()) {
            ("gpu", _) => those(&Device::is_gpu),
            ("cpu", _) => those(&|device| device.device_type == Some(DeviceType::Cpu)),
            (_, Ok(index)) if index < devices.len() => vec![index],
            // A mistyped index must not pick whichever name has that digit in it.
            (_, Ok(..100)) => Vec::new(),
            _ => match those(&|device| named(&device.name) || named(&device.model())) {
                found if found.is_empty() => those(&|device| named(&device.platform.name)),
                found => found,
            },
        };
        if found.is_empty() {
            let available = devices.iter().map(Device::model).collect();
            return Err(Error::NoMatch { wanted: self.0.clone(), available });
        }
        Ok(found)
    }

    /// The index of the first device that it means.
    pub fn select(&self, devices: &[Device]) -> Result<usize> {
        Ok(self.matches(devices)?[0])
    }
}

impl FromStr for Selector {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim() {
            "" => Err(Error::Invalid("a device is an index, a part of a name, `gpu` or `cpu`")),
            text => Ok(Self(text.to_owned())),
        }
    }
}

impl Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use clforge_devices::Profile;

    use super::*;

    fn matches(text: &str) -> Result<Vec<usize>> {
        let devices = ["apple-intel-cpu", "mali-g72", "adreno-650"]
            .map(|id| Profile::find(id).unwrap().device.clone());
        text.parse::<Selector>()?.matches(&devices)
    }

    #[test]
    fn each_form_picks_its_devices() {
        for (text, indices) in [
            ("2", &[2][..]),
            ("GPU", &[1, 2]),
            ("cpu", &[0]),
            (" mali ", &[1]),
            ("650", &[2]),
            ("snapdragon", &[2]),
        ] {
            assert_eq!(matches(text).unwrap(), indices, "{text}");
        }
    }

    #[test]
    fn a_miss_lists_the_choices() {
        for text in ["7", "radeon"] {
            let message = matches(text).unwrap_err().to_string();
            assert!(message.contains(text) && message.contains("1: Mali-G72"), "{message}");
        }
        assert!(matches(" ").is_err());
    }
}
