//! An app bundle's protocol buffers: the manifest as `aapt2` writes it, and bundletool's settings.

use anyhow::Result;
use prost::Message;

use super::Element;
use crate::binary::printable;

#[derive(Message)]
struct Node {
    #[prost(message, optional, tag = "1")]
    element: Option<Tag>,
}

#[derive(Message)]
struct Tag {
    #[prost(bytes, tag = "3")]
    name: Vec<u8>,
    #[prost(message, repeated, tag = "4")]
    attributes: Vec<Attribute>,
    #[prost(message, repeated, tag = "5")]
    children: Vec<Node>,
}

#[derive(Message)]
struct Attribute {
    #[prost(bytes, tag = "2")]
    name: Vec<u8>,
    #[prost(bytes, tag = "3")]
    text: Vec<u8>,
    #[prost(message, optional, tag = "6")]
    compiled: Option<Item>,
}

#[derive(Message)]
struct Item {
    #[prost(message, optional, tag = "7")]
    primitive: Option<Primitive>,
}

#[derive(Message)]
struct Primitive {
    #[prost(int32, optional, tag = "6")]
    number: Option<i32>,
    #[prost(bool, optional, tag = "8")]
    flag: Option<bool>,
}

pub(super) fn elements(data: &[u8]) -> Result<Vec<Element>> {
    let (mut elements, mut pending) = (Vec::new(), vec![(0, Node::decode(data)?)]);
    while let Some((depth, node)) = pending.pop() {
        let Some(tag) = node.element else { continue };
        let attributes = tag.attributes.iter().map(|it| (printable(&it.name), value(it))).collect();
        elements.push(Element { depth, name: printable(&tag.name), attributes });
        pending.extend(tag.children.into_iter().rev().map(|child| (depth + 1, child)));
    }
    Ok(elements)
}

/// What a tool has added to a manifest has a compiled value and no text.
fn value(attribute: &Attribute) -> String {
    match attribute.compiled.as_ref().and_then(|item| item.primitive.as_ref()) {
        Some(Primitive { number: Some(number), .. }) => number.to_string(),
        Some(Primitive { flag: Some(flag), .. }) => flag.to_string(),
        _ => printable(&attribute.text),
    }
}

#[derive(Message)]
struct BundleConfig {
    #[prost(message, optional, tag = "2")]
    optimizations: Option<Optimizations>,
}

#[derive(Message)]
struct Optimizations {
    #[prost(message, optional, tag = "2")]
    libraries: Option<Uncompressed>,
}

/// How the APKs that are made from a bundle hold its libraries.
#[derive(Message)]
pub struct Uncompressed {
    #[prost(bool, tag = "1")]
    pub enabled: bool,
    #[prost(int32, tag = "2")]
    alignment: i32,
}

impl Uncompressed {
    /// From `BundleConfig.pb`, if it says.
    pub fn parse(data: &[u8]) -> Result<Option<Self>> {
        Ok(BundleConfig::decode(data)?.optimizations.and_then(|all| all.libraries))
    }

    /// 1 stands for 4 KiB, 2 for 16 KiB and 3 for 64 KiB.
    pub fn suits_large_pages(&self) -> bool {
        self.alignment >= 2
    }
}
