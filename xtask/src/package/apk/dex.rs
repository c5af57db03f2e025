//! A `classes.dex` with one empty class. Android gives an app that has no code a class loader which
//! knows nothing of its `uses-native-library` elements (see `LoadedApk`), and so hides every driver.

use sha1::{Digest, Sha1};

use super::little_endian;

/// The class and its parent, in sorted order.
const NAMES: [&str; 2] = ["Lclforge/Empty;", "Ljava/lang/Object;"];
/// Where each table starts, after the header.
const STRINGS: u32 = 0x70;
const TYPES: u32 = STRINGS + 8;
const CLASS: u32 = TYPES + 8;
const TEXT: u32 = CLASS + 32;

pub fn empty() -> Vec<u8> {
    let [own, parent] = NAMES.map(|name| [&[name.len() as u8], name.as_bytes(), &[0]].concat());
    let strings = [TEXT, TEXT + own.len() as u32];
    let mut text = [own, parent].concat();
    text.resize(text.len().next_multiple_of(4), 0);
    // Its type, public, its parent's type, no interfaces, no source file, and no members.
    let class = [0, 1, 1, 0, u32::MAX, 0, 0, 0];
    let map_at = TEXT + text.len() as u32;
    // Each section's kind, number of items and place.
    let sections = [
        [0, 1, 0],
        [1, 2, STRINGS],
        [2, 2, TYPES],
        [6, 1, CLASS],
        [0x2002, 2, TEXT],
        [0x1000, 1, map_at],
    ];
    let map = little_endian(&[&[sections.len() as u32], sections.as_flattened()].concat());
    let size = map_at + map.len() as u32;
    let header = [size, STRINGS, 0x1234_5678, 0, 0, map_at];
    // Of strings, types, prototypes, fields, methods, classes and data.
    let extents =
        [[2, STRINGS], [2, TYPES], [0, 0], [0, 0], [0, 0], [1, CLASS], [size - TEXT, TEXT]];
    let tables = [&header[..], extents.as_flattened(), &strings, &[0, 1], &class].concat();
    let body = [little_endian(&tables), text, map].concat();
    let signed = [&Sha1::digest(&body)[..], &body].concat();
    [&b"dex\n035\0"[..], &adler32(&signed).to_le_bytes(), &signed].concat()
}

fn adler32(bytes: &[u8]) -> u32 {
    let (low, high) = bytes.iter().fold((1, 0), |(low, high), &byte| {
        let low = (low + u32::from(byte)) % 65521;
        (low, (high + low) % 65521)
    });
    high << 16 | low
}
