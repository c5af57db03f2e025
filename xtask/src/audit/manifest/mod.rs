//! The parts of an Android manifest that decide whether native code loads.

mod compiled;
mod text;

use anyhow::{Result, ensure};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    /// Whether it is in the binary form of an APK, not the text of an AAR.
    pub compiled: bool,
    /// `None` also for a preview's code name, and for a reference to a resource.
    pub min_sdk: Option<u32>,
    pub target_sdk: Option<u32>,
    /// With `extractNativeLibs="false"`, libraries are mapped straight from the APK.
    pub maps_libraries: bool,
    pub native_libraries: Vec<NativeLibrary>,
}

/// A `uses-native-library` element.
#[derive(Debug, PartialEq, Eq)]
pub struct NativeLibrary {
    pub name: String,
    pub required: bool,
}

/// An element in either form, with its attributes of the `android` namespace.
struct Element {
    depth: usize,
    name: String,
    attributes: Vec<(String, String)>,
}

impl Element {
    fn get(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.trim())
    }
}

impl Manifest {
    pub fn parse(data: &[u8]) -> Result<Self> {
        let compiled = data.starts_with(&compiled::MAGIC);
        let elements = if compiled { compiled::elements(data) } else { text::elements(data) }?;
        let root = elements.first().map(|element| element.name.as_str());
        ensure!(root == Some("manifest"), "it has no <manifest> element");
        let mut manifest = Self { compiled, ..Self::default() };
        let mut parent = "";
        for element in &elements {
            let level = |name| element.get(name).and_then(|value| value.parse().ok());
            match (element.depth, element.name.as_str()) {
                (1, "uses-sdk") => {
                    manifest.min_sdk = level("minSdkVersion");
                    manifest.target_sdk = level("targetSdkVersion");
                }
                (1, "application") => {
                    manifest.maps_libraries = element.get("extractNativeLibs") == Some("false");
                }
                // Android ignores the element anywhere else.
                (2, "uses-native-library") if parent == "application" => {
                    manifest.native_libraries.push(NativeLibrary {
                        name: element.get("name").unwrap_or_default().to_owned(),
                        required: element.get("required") != Some("false"),
                    });
                }
                _ => {}
            }
            if element.depth == 1 {
                parent = &element.name;
            }
        }
        Ok(manifest)
    }
}
