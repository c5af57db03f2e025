//! How much is unpacked from one file on disk.

use std::cell::Cell;
use std::io::{self, Read};

use anyhow::{Result, ensure};

use crate::binary::MAX_SIZE;

/// Code shrinks to about a third. What shrank by this much is a zip bomb.
const MAX_RATIO: u64 = 200;
const ALWAYS_ALLOWED: u64 = 256 << 20;
const MAX_UNPACKED: u64 = 16 << 30;
const MAX_DEPTH: usize = 6;
/// What an empty member counts as, which bounds their number.
const MEMBER_COST: u64 = 1024;

/// The bytes that may still be unpacked, and `None` once more were asked for.
pub struct Room(Cell<Option<u64>>);

impl Room {
    pub fn for_file(size: u64) -> Self {
        Self(Cell::new(Some(size.saturating_mul(MAX_RATIO).clamp(ALWAYS_ALLOWED, MAX_UNPACKED))))
    }

    pub fn budget(&self) -> Budget<'_> {
        Budget { room: self, depth: 0 }
    }
}

#[derive(Clone, Copy)]
pub struct Budget<'a> {
    room: &'a Room,
    depth: usize,
}

impl<'a> Budget<'a> {
    /// For what lies inside an archive or a compressed stream.
    pub fn inside(self) -> Result<Self> {
        ensure!(self.depth < MAX_DEPTH, "it is packed more than {MAX_DEPTH} times over");
        Ok(Self { depth: self.depth + 1, ..self })
    }

    /// Refuses at once a member whose stated size will not fit.
    pub fn admit(self, size: u64) -> io::Result<()> {
        let fits = self.room.0.get().is_some_and(|room| size <= room);
        self.spend(if fits { MEMBER_COST } else { u64::MAX })
    }

    pub fn spend(self, bytes: u64) -> io::Result<()> {
        self.room.0.set(self.room.0.get().and_then(|room| room.checked_sub(bytes)));
        self.room.0.get().map(drop).ok_or_else(|| {
            io::Error::other(format!(
                "it unpacks to over {MAX_RATIO} times its size, like a zip bomb, or to over {} GiB",
                MAX_UNPACKED >> 30
            ))
        })
    }

    pub fn meter(self, reader: impl Read + 'a) -> impl Read + 'a {
        Metered(reader, self)
    }
}

struct Metered<'a, R>(R, Budget<'a>);

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.spend(count as u64).map(|()| count)
    }
}

pub fn fits_in_memory(size: u64) -> Result<()> {
    ensure!(size <= MAX_SIZE, "it is larger than {} GiB", MAX_SIZE >> 30);
    Ok(())
}

pub fn whole(reader: &mut dyn Read) -> Result<Vec<u8>> {
    let mut data = Vec::new();
    reader.take(MAX_SIZE + 1).read_to_end(&mut data)?;
    fits_in_memory(data.len() as u64).map(|()| data)
}

/// Reads to the end, where checksums are verified.
pub fn drain(reader: &mut dyn Read) -> io::Result<u64> {
    io::copy(reader, &mut io::sink())
}
