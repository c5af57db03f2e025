//! The oldest systems that an artifact must run on.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, android};

/// A version of glibc or macOS, written `2.28` or `11`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

impl Version {
    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }
}

impl FromStr for Version {
    type Err = Error;

    /// A third number, as in `10.15.7`, is accepted and dropped: that only lowers a minimum.
    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers: Result<Vec<u32>, _> = text.trim().split('.').map(str::parse).collect();
        match numbers.as_deref() {
            Ok(&[major]) => Ok(Self::new(major, 0)),
            Ok(&[major, minor] | &[major, minor, _]) => Ok(Self::new(major, minor)),
            _ => Err(Error::BadVersion(text.to_owned())),
        }
    }
}

impl TryFrom<String> for Version {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

impl Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// One minimum for each family. A plan reads the one of its target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MinimumOs {
    pub api_level: u32,
    pub glibc: Version,
    pub macos: Version,
}

impl Default for MinimumOs {
    fn default() -> Self {
        Self { api_level: 21, glibc: Version::new(2, 28), macos: Version::new(11, 0) }
    }
}

impl MinimumOs {
    /// The oldest macOS that Rust's standard library runs on.
    pub const OLDEST_MACOS: Version = Version::new(10, 12);

    pub const OLDEST_GLIBC: Version = Version::new(2, 17);

    const GLIBC: RangeInclusive<Version> = Self::OLDEST_GLIBC..=Version::new(2, 44);

    /// The stated minimums, and the usual ones for the rest. See [`Self::check`].
    pub fn new(
        api_level: Option<u32>,
        glibc: Option<Version>,
        macos: Option<Version>,
    ) -> Result<Self, Error> {
        let usual = Self::default();
        let (glibc, macos) = (glibc.unwrap_or(usual.glibc), macos.unwrap_or(usual.macos));
        Self { api_level: api_level.unwrap_or(usual.api_level), glibc, macos }.check()
    }

    /// Refuses a minimum that Rust's standard library cannot run on, or that is no real release.
    pub fn check(self) -> Result<Self, Error> {
        within("API level", self.api_level, android::API_LEVELS)?;
        within("glibc", self.glibc, Self::GLIBC)?;
        // Apple went from 10.15 to 11, and from 15 to 26.
        let releases = match self.macos.major {
            ..=10 => Self::OLDEST_MACOS..=Version::new(10, 15),
            11..=25 => Version::new(11, 0)..=Version::new(15, 7),
            _ => Version::new(26, 0)..=Version::new(27, 7),
        };
        within("macOS", self.macos, releases)?;
        Ok(self)
    }
}

fn within<T: Display + PartialOrd>(
    what: &'static str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Error> {
    if range.contains(&value) {
        return Ok(());
    }
    let (lowest, highest) = (range.start().to_string(), range.end().to_string());
    Err(Error::OutOfRange { what, value: value.to_string(), lowest, highest })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_parse_and_order_by_number() {
        assert!("2.9".parse::<Version>().unwrap() < "2.28".parse().unwrap());
        assert_eq!("11".parse(), Ok(Version::new(11, 0)));
        assert_eq!("10.15.7".parse(), Ok(Version::new(10, 15)));
        for bad in ["", "2.", "two", "1.2.3.4", "-2.28"] {
            assert_eq!(bad.parse::<Version>(), Err(Error::BadVersion(bad.to_owned())));
        }
    }

    #[test]
    fn minimums_outside_the_known_systems_are_refused() {
        let usual = MinimumOs::default();
        assert_eq!(usual.check(), Ok(usual));
        let message = MinimumOs { api_level: 19, ..usual }.check().unwrap_err().to_string();
        assert!(message.contains("API level 19") && message.contains("from 21"));
        for glibc in ["2.12", "2.99", "3"].map(|it| it.parse().unwrap()) {
            assert!(MinimumOs { glibc, ..usual }.check().is_err(), "{glibc}");
        }
        for (text, exists) in [("10.9", false), ("10.16", false), ("16", false), ("99", false)]
            .into_iter()
            .chain([("10.12", true), ("15.4", true), ("26", true)])
        {
            let macos = text.parse().unwrap();
            assert_eq!(MinimumOs { macos, ..usual }.check().is_ok(), exists, "{macos}");
        }
    }
}
