//! Writes a manifest in the compiled form that Android reads.

use super::little_endian;

const ANDROID: &str = "http://schemas.android.com/apk/res/android";
const NONE: u32 = u32::MAX;

/// Android knows its attributes by these numbers, and seeks them in this order.
const ATTRIBUTES: [(u32, &str); 13] = [
    (0x0101_0001, "label"),
    (0x0101_0003, "name"),
    (0x0101_000f, "debuggable"),
    (0x0101_0010, "exported"),
    (0x0101_0024, "value"),
    (0x0101_020c, "minSdkVersion"),
    (0x0101_021b, "versionCode"),
    (0x0101_0270, "targetSdkVersion"),
    (0x0101_0280, "allowBackup"),
    (0x0101_028e, "required"),
    (0x0101_04ea, "extractNativeLibs"),
    (0x0101_0569, "showWhenLocked"),
    (0x0101_056a, "turnScreenOn"),
];

const STRING_POOL: u16 = 0x001;
const DOCUMENT: u16 = 0x003;
const START_NAMESPACE: u16 = 0x100;
const END_NAMESPACE: u16 = 0x101;
const START_ELEMENT: u16 = 0x102;
const END_ELEMENT: u16 = 0x103;
const RESOURCE_MAP: u16 = 0x180;

#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// Of fewer than 32,768 characters.
    Text(&'a str),
    Number(u32),
    Flag(bool),
}

pub struct Writer {
    /// Starts with the names of [`ATTRIBUTES`], whose numbers go by position.
    strings: Vec<String>,
    nodes: Vec<u8>,
}

impl Writer {
    pub fn new() -> Self {
        let strings = ATTRIBUTES.map(|(_, name)| name.to_owned()).into();
        let mut writer = Self { strings, nodes: Vec::new() };
        writer.namespace(START_NAMESPACE);
        writer
    }

    /// An attribute that is not Android's has no namespace.
    pub fn element(
        &mut self,
        name: &str,
        attributes: &[(&str, Value)],
        children: impl FnOnce(&mut Self),
    ) {
        let mut encoded = Vec::from_iter(attributes.iter().map(|it| self.attribute(it.0, it.1)));
        encoded.sort_by_key(|[_, name, ..]| *name);
        let name = self.string(name);
        // Where the attributes start and the size of each, which are both 20, and their number.
        let layout = [NONE, name, 20 | 20 << 16, attributes.len() as u32, 0];
        self.node(START_ELEMENT, &[&layout[..], encoded.as_flattened()].concat());
        children(self);
        self.node(END_ELEMENT, &[NONE, name]);
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.namespace(END_NAMESPACE);
        let (mut offsets, mut text) = (Vec::new(), Vec::new());
        for string in &self.strings {
            offsets.push(text.len() as u32);
            let units = Vec::from_iter(string.encode_utf16());
            let entry = [&[units.len() as u16], &units[..], &[0]].concat();
            text.extend(entry.into_iter().flat_map(u16::to_le_bytes));
        }
        text.resize(text.len().next_multiple_of(4), 0);
        // The strings' number, no styles, no flags, and where the text starts.
        let count = offsets.len() as u32;
        let header = [count, 0, 0, 28 + 4 * count, 0];
        let pool = chunk(STRING_POOL, &header, &[little_endian(&offsets), text].concat());
        let numbers =
            chunk(RESOURCE_MAP, &[], &little_endian(&ATTRIBUTES.map(|(number, _)| number)));
        chunk(DOCUMENT, &[], &[pool, numbers, self.nodes].concat())
    }

    fn attribute(&mut self, name: &str, value: Value) -> [u32; 5] {
        let (kind, data) = match value {
            Value::Text(text) => (0x03, self.string(text)),
            Value::Number(number) => (0x10, number),
            Value::Flag(flag) => (0x12, if flag { u32::MAX } else { 0 }),
        };
        let name = self.string(name);
        let namespace =
            if (name as usize) < ATTRIBUTES.len() { self.string(ANDROID) } else { NONE };
        let as_written = if let Value::Text(_) = value { data } else { NONE };
        [namespace, name, as_written, 8 | kind << 24, data]
    }

    fn namespace(&mut self, kind: u16) {
        let body = ["android", ANDROID].map(|text| self.string(text));
        self.node(kind, &body);
    }

    /// Each has a line's number, and no comment.
    fn node(&mut self, kind: u16, body: &[u32]) {
        self.nodes.extend(chunk(kind, &[1, NONE], &little_endian(body)));
    }

    fn string(&mut self, text: &str) -> u32 {
        let known = self.strings.iter().position(|it| it == text);
        known.unwrap_or_else(|| {
            self.strings.push(text.to_owned());
            self.strings.len() - 1
        }) as u32
    }
}

fn chunk(kind: u16, header: &[u32], body: &[u8]) -> Vec<u8> {
    let header_size = 8 + 4 * header.len() as u32;
    let start = [u32::from(kind) | header_size << 16, header_size + body.len() as u32];
    [&little_endian(&start), &little_endian(header), body].concat()
}
