//! Taking off what wraps a network, and telling from its first bytes what is inside.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read};
use std::rc::Rc;

use flate2::bufread::GzDecoder;

use super::{Cause, limits};

pub type Stream<'a> = BufReader<Box<dyn Read + 'a>>;

pub enum Content {
    KataGo,
    Lc0,
}

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The network's own bytes, as a stream that fails once it has grown beyond the limits.
pub fn unwrap<'a>(source: impl Read + 'a) -> Result<(Content, Stream<'a>), Cause> {
    let packed = Rc::new(Cell::new(0));
    let mut source: Box<dyn Read + 'a> = Box::new(Counted { source, count: packed.clone() });
    for _ in 0..=limits::PACKINGS {
        let mut head = Vec::new();
        source.by_ref().take(1024).read_to_end(&mut head)?;
        if head.starts_with(BYTE_ORDER_MARK) {
            head.drain(..BYTE_ORDER_MARK.len());
        }
        let stream: Stream<'a> =
            BufReader::with_capacity(1 << 18, Box::new(Cursor::new(head.clone()).chain(source)));
        if !head.starts_with(b"\x1f\x8b") {
            return Ok((recognise(&head)?, stream));
        }
        let inner = Box::new(Gunzip(Some(GzDecoder::new(stream))));
        source = Box::new(Bounded { source: inner, packed: packed.clone(), unpacked: 0 });
    }
    Err(Cause::TooLarge(format!(
        "it is gzipped more than {} times over, like a decompression bomb",
        limits::PACKINGS
    )))
}

fn recognise(head: &[u8]) -> Result<Content, Cause> {
    const ARCHIVES: [(usize, &[u8], &str); 6] = [
        (0, b"PK\x03\x04", "a zip archive (or a PyTorch checkpoint, which must be exported)"),
        (0, b"\xfd7zXZ\0", "an xz archive"),
        (0, b"\x28\xb5\x2f\xfd", "a Zstandard archive"),
        (0, b"7z\xbc\xaf", "a 7z archive"),
        (4, b"1AY&SY", "a bzip2 archive"),
        (257, b"ustar", "a tar archive"),
    ];
    // Field 1 of lc0's message is a 32-bit magic number.
    if head.starts_with(b"\x0d\xc0\x01\0\0") {
        return Ok(Content::Lc0);
    }
    let text = String::from_utf8_lossy(head).trim_start().to_lowercase();
    let words: Vec<&str> = text.split_ascii_whitespace().take(3).collect();
    let integer = |word: &str| word.parse::<i64>().is_ok();
    let holds = |at: usize, magic| head.get(at..).is_some_and(|rest| rest.starts_with(magic));
    let what = match words[..] {
        [] => "the file is empty".to_owned(),
        _ if text.starts_with('<') => {
            "this is an HTML page or XML, not a network: the download saved a web page".to_owned()
        }
        _ if text.starts_with("version https://git-lfs") => {
            "this is a Git LFS pointer, not a network: run `git lfs pull`".to_owned()
        }
        _ if holds(0, b"\xff\xfe") || holds(0, b"\xfe\xff") => {
            "this is UTF-16 text: use the network's file as it was published".to_owned()
        }
        _ if text.starts_with("(;") => "this is an SGF game record, not a network".to_owned(),
        ["1" | "2" | "3", weight, _] if !integer(weight) && weight.parse::<f32>().is_ok() => {
            return Err(Cause::Unsupported("Leela Zero and lc0 text weights are".to_owned()));
        }
        [_, version, ..] if integer(version) => return Ok(Content::KataGo),
        _ => match ARCHIVES.iter().find(|&&(at, magic, _)| holds(at, magic)) {
            Some((.., archive)) => format!("this is {archive}, not a network: unpack it first"),
            None if head.iter().all(|&byte| byte == 0) && head.len() > 16 => {
                "it starts with nothing but zeros: an unfinished download or a decompression bomb"
                    .to_owned()
            }
            None if head.len() < 100 => "too short for a network: cut short, or not one".to_owned(),
            None => "this is neither a KataGo nor an lc0 network".to_owned(),
        },
    };
    Err(Cause::NotANetwork(what))
}

struct Counted<R> {
    source: R,
    count: Rc<Cell<u64>>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = loop {
            match self.source.read(buffer) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                // Wrapped, so that no layer above takes it for damage of its own.
                result => break result.map_err(|error| io::Error::other(Cause::Io(error)))?,
            }
        };
        self.count.set(self.count.get() + read as u64);
        Ok(read)
    }
}

struct Bounded<'a> {
    source: Box<dyn Read + 'a>,
    /// What has been taken from the file itself.
    packed: Rc<Cell<u64>>,
    unpacked: u64,
}

impl Read for Bounded<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.source.read(buffer)?;
        self.unpacked += read as u64;
        let excess = if self.unpacked > limits::UNPACKED_BYTES {
            format!("it unpacks to more than the limit of {} GiB", limits::UNPACKED_BYTES >> 30)
        } else if self.unpacked > limits::BOMB_BYTES.max(self.packed.get() * limits::BOMB_RATIO) {
            format!(
                "a decompression bomb: it unpacks to over {} times its size",
                limits::BOMB_RATIO
            )
        } else {
            return Ok(read);
        };
        Err(io::Error::other(Cause::TooLarge(excess)))
    }
}

/// Like `gzip -d`, it joins members and ignores padding after the last.
struct Gunzip<'a>(Option<GzDecoder<Stream<'a>>>);

impl Read for Gunzip<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let read = member.read(buffer).map_err(|error| {
                io::Error::other(match Cause::from(error) {
                    Cause::Io(error) if error.kind() == ErrorKind::UnexpectedEof => {
                        Cause::cut_short("its gzip stream does not end")
                    }
                    Cause::Io(error) if error.kind() == ErrorKind::InvalidInput => {
                        Cause::Damaged(format!("its gzip stream is corrupt ({error})"))
                    }
                    cause => cause,
                })
            })?;
            if read > 0 || buffer.is_empty() {
                return Ok(read);
            }
            let more = member.get_mut().fill_buf()?.first() == Some(&0x1f);
            self.0 = self.0.take().filter(|_| more).map(|done| GzDecoder::new(done.into_inner()));
        }
        Ok(0)
    }
}
