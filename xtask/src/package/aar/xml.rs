//! The manifest and the POM.

use super::Input;
use super::names::Names;
use crate::audit;

const DECLARATION: &str = r#"<?xml version="1.0" encoding="utf-8"?>"#;

/// No driver is required, so an app still installs on a phone that has none.
pub fn manifest(names: &Names, api_level: u32) -> String {
    let declare = |name| {
        format!("    <uses-native-library android:name=\"{name}\" android:required=\"false\" />\n")
    };
    let (namespace, drivers) =
        (&names.namespace, String::from_iter(audit::driver_names().map(declare)));
    format!(
        r#"{DECLARATION}
<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="{namespace}">
  <uses-sdk android:minSdkVersion="{api_level}" />
  <application>
{drivers}  </application>
</manifest>
"#
    )
}

pub fn pom(input: &Input, Names { group, artifact, .. }: &Names) -> String {
    let about = &input.package.settings.project;
    let fields = [
        ("modelVersion", Some("4.0.0")),
        ("groupId", Some(group)),
        ("artifactId", Some(artifact)),
        ("version", Some(input.version)),
        ("packaging", Some("aar")),
        ("name", Some(artifact)),
        ("description", about.description.as_deref()),
        ("url", about.homepage.as_deref().or(about.repository.as_deref())),
    ];
    let line = |(tag, text): (&str, Option<&str>)| Some(format!("  {}\n", element(tag, text?)));
    let mut body: String = fields.into_iter().filter_map(line).collect();
    if let Some(name) = about.license.as_ref().map(|license| element("name", license)) {
        body += &format!("  <licenses>\n    <license>{name}</license>\n  </licenses>\n");
    }
    // Central asks for no address, so none is published.
    let name = |author: &String| element("name", author.split('<').next().unwrap_or_default());
    let developer = |author| format!("    <developer>{}</developer>\n", name(author));
    if !about.authors.is_empty() {
        let developers: String = about.authors.iter().map(developer).collect();
        body += &format!("  <developers>\n{developers}  </developers>\n");
    }
    if let Some(url) = &about.repository {
        let git = format!("scm:git:{url}");
        let fields = [("connection", &*git), ("developerConnection", &git), ("url", url)];
        let lines = fields.map(|(tag, text)| format!("    {}\n", element(tag, text)));
        body += &format!("  <scm>\n{}  </scm>\n", lines.concat());
    }
    format!(
        "{DECLARATION}\n<project xmlns=\"http://maven.apache.org/POM/4.0.0\">\n{body}</project>\n"
    )
}

/// The keys of the package without which Maven Central refuses its POM.
pub fn lacking_for_central(input: &Input) -> Vec<&'static str> {
    let about = &input.package.settings.project;
    let keys = [
        ("`description`", about.description.is_none()),
        ("`license`", about.license.is_none()),
        ("`repository`", about.repository.is_none()),
        ("`authors`", about.authors.is_empty()),
    ];
    keys.into_iter().filter(|(_, is_lacking)| *is_lacking).map(|(key, _)| key).collect()
}

fn element(tag: &str, text: &str) -> String {
    // XML has no way to write these, even escaped.
    let is_illegal = |it: char| it < ' ' && it != '\n' || matches!(it, '\u{fffe}' | '\u{ffff}');
    format!("<{tag}>{}</{tag}>", quick_xml::escape::escape(text.trim().replace(is_illegal, " ")))
}
