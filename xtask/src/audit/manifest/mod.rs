//! The parts of an Android manifest that decide whether an app installs and its native code loads.

mod compiled;
pub mod proto;
mod text;

use anyhow::{Result, ensure};

#[derive(Debug, PartialEq, Eq)]
pub struct Manifest {
    pub form: Form,
    /// `None` for a preview's code name, a reference to a resource, and a library that states none.
    pub min_sdk: Option<u32>,
    /// As `min_sdk`. Always `None` for a library, since it is the app's that counts.
    pub target_sdk: Option<u32>,
    /// Without extraction, libraries are mapped straight from the APK.
    pub extracts_libraries: Option<bool>,
    pub native_libraries: Vec<NativeLibrary>,
    /// Whether it only adds to a base APK, whose manifest then counts.
    pub is_split: bool,
    pub debuggable: bool,
    pub test_only: bool,
    pub has_code: bool,
    /// Components that have an intent filter and do not say whether they are exported.
    pub undecided_components: Vec<String>,
    /// The files that native activities load.
    pub activity_libraries: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Compiled by `aapt`.
    Apk,
    /// Text.
    Aar,
    /// A protocol buffer.
    Aab,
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
    /// That of an APK or an AAR.
    pub fn parse(data: &[u8]) -> Result<Self> {
        match data.starts_with(&compiled::MAGIC) {
            true => Self::new(Form::Apk, &compiled::elements(data)?),
            false => Self::new(Form::Aar, &text::elements(data)?),
        }
    }

    pub fn parse_proto(data: &[u8]) -> Result<Self> {
        Self::new(Form::Aab, &proto::elements(data)?)
    }

    /// A target that is not known is taken to be recent, as stores demand.
    pub fn targets(&self, level: u32) -> bool {
        self.target_sdk.is_none_or(|target| target >= level)
    }

    fn new(form: Form, elements: &[Element]) -> Result<Self> {
        let root = elements.first().map(|element| element.name.as_str());
        ensure!(root == Some("manifest"), "it has no <manifest> element");
        // Android ignores an element that stands in the wrong place.
        let top = |name| children(elements).find(|tree| tree[0].name == name).unwrap_or_default();
        let (sdk, application) = (top("uses-sdk"), top("application"));
        let flag = |name| application.first()?.get(name)?.parse::<bool>().ok();
        let level = |name| sdk.first()?.get(name);
        let is_app = form != Form::Aar;
        let min_sdk = level("minSdkVersion").or(is_app.then_some("1"));
        let target_sdk = level("targetSdkVersion").or(min_sdk).filter(|_| is_app);
        let mut manifest = Self {
            form,
            min_sdk: min_sdk.and_then(|level| level.parse().ok()),
            target_sdk: target_sdk.and_then(|level| level.parse().ok()),
            extracts_libraries: flag("extractNativeLibs"),
            native_libraries: Vec::new(),
            is_split: elements[0].get("split").is_some_and(|name| !name.is_empty()),
            debuggable: flag("debuggable") == Some(true),
            test_only: flag("testOnly") == Some(true),
            has_code: flag("hasCode") != Some(false),
            undecided_components: Vec::new(),
            activity_libraries: Vec::new(),
        };
        children(application).for_each(|tree| manifest.add(tree));
        Ok(manifest)
    }

    /// Takes note of a child of `<application>`.
    fn add(&mut self, tree: &[Element]) {
        let (element, inner) = (&tree[0], || children(tree).map(|child| &child[0]));
        let name = element.get("name").unwrap_or_default().to_owned();
        let library = inner().find(|child| child.get("name") == Some("android.app.lib_name"));
        let usual = (name == "android.app.NativeActivity").then_some("main");
        let library = library.and_then(|child| child.get("value")).or(usual);
        let library = library.filter(|library| !library.is_empty() && !library.starts_with('@'));
        self.activity_libraries.extend(library.map(|library| format!("lib{library}.so")));
        match element.name.as_str() {
            "uses-native-library" => {
                let required = element.get("required") != Some("false");
                self.native_libraries.push(NativeLibrary { name, required });
            }
            "activity" | "activity-alias" | "service" | "receiver"
                if element.get("exported").is_none()
                    && inner().any(|child| child.name == "intent-filter") =>
            {
                self.undecided_components.push(name);
            }
            _ => {}
        }
    }
}

/// The children of the first element of `tree`, each followed by all that is inside it.
fn children(tree: &[Element]) -> impl Iterator<Item = &[Element]> {
    let inside = tree.get(1..).unwrap_or_default();
    inside.chunk_by(move |_, next| next.depth > tree[0].depth + 1)
}
