//! A manifest as XML text.

use anyhow::{Result, ensure};
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::Element;
use crate::binary::printable;

pub fn elements(data: &[u8]) -> Result<Vec<Element>> {
    let (text, ..) = encoding_rs::UTF_8.decode(data);
    let mut reader = Reader::from_str(&text);
    let (mut elements, mut depth) = (Vec::new(), 0_usize);
    loop {
        match reader.read_event()? {
            Event::Start(tag) => {
                elements.push(element(&tag, depth)?);
                depth += 1;
            }
            Event::Empty(tag) => elements.push(element(&tag, depth)?),
            Event::End(_) => depth = depth.saturating_sub(1),
            Event::Eof => break,
            _ => {}
        }
    }
    ensure!(depth == 0, "it ends inside an element");
    Ok(elements)
}

fn element(tag: &BytesStart, depth: usize) -> Result<Element> {
    let mut attributes = Vec::new();
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute?;
        if attribute.key.prefix().is_some() {
            let name = printable(attribute.key.local_name().as_ref().as_bytes());
            attributes.push((name, printable(attribute.value.as_bytes())));
        }
    }
    Ok(Element { depth, name: printable(tag.name().as_ref().as_bytes()), attributes })
}
