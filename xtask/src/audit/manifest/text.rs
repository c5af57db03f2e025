//! A manifest as XML text.

use anyhow::{Result, ensure};
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::Element;
use crate::binary::printable;

pub fn elements(data: &[u8]) -> Result<Vec<Element>> {
    let text = decode(data);
    let mut reader = Reader::from_str(text.trim_start_matches('\u{feff}'));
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

/// Every value that matters is ASCII, so any encoding but UTF-16 can be read as UTF-8.
fn decode(data: &[u8]) -> String {
    let unit = match data {
        [0xff, 0xfe, ..] | [b'<', 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, b'<', ..] => u16::from_be_bytes,
        _ => return String::from_utf8_lossy(data).into_owned(),
    };
    String::from_utf16_lossy(&data.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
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
