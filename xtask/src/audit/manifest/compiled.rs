//! A manifest as `aapt` compiles it: a sequence of chunks, each with a type and a length.

use anyhow::{Context, Result, ensure};

use super::Element;
use crate::binary::printable;

pub const MAGIC: [u8; 4] = [3, 0, 8, 0];

const STRING_POOL: usize = 0x001;
const START_ELEMENT: usize = 0x102;
const END_ELEMENT: usize = 0x103;
const RESOURCE_MAP: usize = 0x180;
const POOL_IS_UTF8: usize = 0x100;
const ATTRIBUTE_SIZE: usize = 20;
/// Longer strings are cut, which bounds the work. No name that matters comes near it.
const MAX_STRING: usize = 127;

/// Android knows attributes by these numbers, and shrinkers drop their names.
const ATTRIBUTES: [(usize, &str); 10] = [
    (0x0101_0003, "name"),
    (0x0101_000c, "hasCode"),
    (0x0101_000f, "debuggable"),
    (0x0101_0010, "exported"),
    (0x0101_0024, "value"),
    (0x0101_020c, "minSdkVersion"),
    (0x0101_0270, "targetSdkVersion"),
    (0x0101_0272, "testOnly"),
    (0x0101_028e, "required"),
    (0x0101_04ea, "extractNativeLibs"),
];

/// Little-endian fields, read with bounds checks.
#[derive(Clone, Copy, Default)]
struct Bytes<'a>(&'a [u8]);

impl<'a> Bytes<'a> {
    fn from(self, offset: usize) -> Result<Self> {
        self.0.get(offset..).map(Self).context("it is cut short")
    }

    fn first(self, length: usize) -> Result<&'a [u8]> {
        self.0.get(..length).context("it is cut short")
    }

    fn number(self, offset: usize, width: usize) -> Result<usize> {
        let bytes = self.from(offset)?.first(width)?;
        Ok(bytes.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    }

    /// What follows the header of a chunk.
    fn body(self) -> Result<Self> {
        self.from(self.number(2, 2)?)
    }
}

pub fn elements(data: &[u8]) -> Result<Vec<Element>> {
    let mut rest = Bytes(Bytes(data).first(Bytes(data).number(4, 4)?)?).body()?;
    let (mut pool, mut resources) = (Bytes::default(), Bytes::default());
    let (mut elements, mut depth) = (Vec::new(), 0_usize);
    while !rest.0.is_empty() {
        let length = rest.number(4, 4)?;
        ensure!(length >= 8, "a chunk is shorter than its header");
        let chunk = Bytes(rest.first(length)?);
        match chunk.number(0, 2)? {
            STRING_POOL => pool = chunk,
            RESOURCE_MAP => resources = chunk.body()?,
            START_ELEMENT => {
                elements.push(element(chunk.body()?, depth, pool, resources)?);
                depth += 1;
            }
            END_ELEMENT => depth = depth.saturating_sub(1),
            _ => {}
        }
        rest = rest.from(length)?;
    }
    Ok(elements)
}

fn element(body: Bytes, depth: usize, pool: Bytes, resources: Bytes) -> Result<Element> {
    let (start, stride, count) = (body.number(8, 2)?, body.number(10, 2)?, body.number(12, 2)?);
    ensure!(count == 0 || stride >= ATTRIBUTE_SIZE, "its attributes overlap");
    let mut attributes = Vec::new();
    for index in 0..count {
        let attribute = body.from(start)?.from(index * stride)?;
        let key = attribute.number(4, 4)?;
        let resource = resources.number(key.saturating_mul(4), 4).ok();
        let name = match ATTRIBUTES.iter().find(|(id, _)| Some(*id) == resource) {
            Some((_, name)) => name,
            None if depth == 0 && string(pool, key)? == "split" => "split",
            None => continue,
        };
        let value = match (attribute.number(15, 1)?, attribute.number(16, 4)?) {
            (0x03, index) => string(pool, index)?,
            (0x10 | 0x11, number) => number.to_string(),
            (0x12, flag) => (flag != 0).to_string(),
            // A reference, which only the app's resource table resolves.
            _ => "@".to_owned(),
        };
        attributes.push((name.to_owned(), value));
    }
    Ok(Element { depth, name: string(pool, body.number(4, 4)?)?, attributes })
}

fn string(pool: Bytes, index: usize) -> Result<String> {
    ensure!(index < pool.number(8, 4)?, "it refers to a string that it lacks");
    let offset = pool.body()?.number(index.saturating_mul(4), 4)?;
    let entry = pool.from(pool.number(20, 4)?)?.from(offset)?;
    if pool.number(16, 4)? & POOL_IS_UTF8 != 0 {
        // The length in characters comes first, then that in bytes.
        let (length, text) = length(length(entry, 1)?.1, 1)?;
        return Ok(printable(text.first(length)?));
    }
    let (length, text) = length(entry, 2)?;
    let units = text.first(length * 2)?.as_chunks().0.iter().copied().map(u16::from_le_bytes);
    Ok(printable(String::from_utf16_lossy(&units.collect::<Vec<_>>()).as_bytes()))
}

/// A length of one unit, or of two when the top bit is set, and what follows it.
fn length(entry: Bytes<'_>, unit: usize) -> Result<(usize, Bytes<'_>)> {
    let first = entry.number(0, unit)?;
    let is_long = first >> (unit * 8 - 1) != 0;
    Ok((first.min(MAX_STRING), entry.from(if is_long { 2 * unit } else { unit })?))
}
