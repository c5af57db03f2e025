//! Version 4 of squashfs, the file system of an AppImage. All its numbers are little-endian.

use std::collections::{HashMap, HashSet};
use std::io::Read;

use anyhow::{Context, Result, bail, ensure};

use super::format::Method;
use super::limits::{self, Budget};
use super::{Content, Entries, Entry, tarball};
use crate::binary::printable;

const METADATA_BLOCK: u64 = 8192;
const NO_FRAGMENT: u64 = 0xffff_ffff;
const MAX_PATH: usize = 4096;

struct Image<'a> {
    data: &'a [u8],
    budget: Budget<'a>,
    /// `None` for zlib.
    method: Option<Method>,
    block_size: u64,
    inodes: u64,
    listings: u64,
    fragments: u64,
    /// Metadata blocks by where they start, each with where the next one does.
    metadata: HashMap<u64, (Vec<u8>, u64)>,
    /// The last block of files' tails that was unpacked, with its index.
    fragment: (u64, Vec<u8>),
}

/// A position in a table: where a metadata block starts, and an offset into it once unpacked.
struct Place(u64, usize);

/// `None` if it is compressed in a way that is not read.
pub fn read<'a>(data: &'a [u8], budget: Budget<'a>) -> Result<Option<Entries>> {
    let field = |at, width| slice(data, at, width).map(number);
    ensure!(field(28, 2)? == 4, "it is not of version 4");
    ensure!(field(40, 8)? <= data.len() as u64, "it is cut short");
    let method = match field(20, 2)? {
        1 => None,
        4 => Some(Method::Xz),
        6 => Some(Method::Zstd),
        _ => return Ok(None),
    };
    let mut image = Image {
        data,
        budget,
        method,
        block_size: field(12, 4)?,
        inodes: field(64, 8)?,
        listings: field(72, 8)?,
        fragments: field(80, 8)?,
        metadata: HashMap::new(),
        fragment: (NO_FRAGMENT, Vec::new()),
    };
    ensure!((4096..=1 << 20).contains(&image.block_size), "its block size is impossible");
    let (mut entries, mut seen) = (Entries::new(), HashSet::new());
    let mut pending = vec![(String::new(), field(32, 8)?)];
    while let Some((name, inode)) = pending.pop() {
        seen.insert(inode);
        let entry = image.inode(&name, inode, &mut pending)?;
        entries.insert(name, entry);
    }
    // A table that is stored unpacked has no checksum, so a file could go missing unseen.
    ensure!(seen.len() as u64 == field(4, 4)?, "it lacks some of the files that it counts");
    Ok(Some(entries))
}

impl Image<'_> {
    /// A folder adds what it holds to `pending`.
    fn inode(&mut self, name: &str, inode: u64, pending: &mut Vec<(String, u64)>) -> Result<Entry> {
        let at = &mut Place(self.inodes.saturating_add(inode >> 16), (inode & 0xffff) as usize);
        let [kind, mode, _, _] = self.numbers(at, [2, 2, 4, 8])?;
        let content = match kind {
            1 | 8 => {
                let (block, size, offset) = if kind == 1 {
                    let [block, _, size, offset] = self.numbers(at, [4, 4, 2, 2])?;
                    (block, size, offset)
                } else {
                    let [_, size, block, _, offset] = self.numbers(at, [4, 4, 4, 6, 2])?;
                    (block, size, offset)
                };
                let listing = Place(self.listings.saturating_add(block), offset as usize);
                self.list(name, listing, size.saturating_sub(3), pending)?;
                Ok(Content::Data)
            }
            2 | 9 => {
                let file = if kind == 2 {
                    self.numbers(at, [4; 4])?
                } else {
                    let [start, size, _, _, fragment, offset, _] =
                        self.numbers(at, [8, 8, 8, 4, 4, 4, 4])?;
                    [start, fragment, offset, size]
                };
                let bytes = self.file(at, file).with_context(|| format!("{name} is damaged"))?;
                super::content(name, &mut &bytes[..], self.budget)
            }
            3 | 10 => {
                let [_, length] = self.numbers(at, [4, 4])?;
                Ok(Content::Link(printable(&self.bytes(at, length)?)))
            }
            4..=7 | 11..=14 => Ok(Content::Data),
            _ => bail!("{name} is of no known kind"),
        };
        Ok(Entry::new(content, Some(mode as u32)))
    }

    fn list(
        &mut self,
        folder: &str,
        mut at: Place,
        size: u64,
        pending: &mut Vec<(String, u64)>,
    ) -> Result<()> {
        ensure!(folder.len() <= MAX_PATH, "its folders hold each other");
        let mut read = 0;
        while read < size {
            let [last, block, _] = self.numbers(&mut at, [4; 3])?;
            read += 12;
            for _ in 0..=last {
                let [offset, _, length] = self.numbers(&mut at, [2, 4, 2])?;
                let name = printable(&self.bytes(&mut at, length + 1)?);
                self.budget.admit(0)?;
                self.budget.spend(folder.len() as u64 + length)?;
                let path = if folder.is_empty() { name } else { format!("{folder}/{name}") };
                pending.push((path, block << 16 | offset));
                read += 9 + length;
            }
        }
        Ok(())
    }

    /// The lengths of its blocks follow at `at`.
    fn file(&mut self, at: &mut Place, file: [u64; 4]) -> Result<Vec<u8>> {
        let [mut start, fragment, offset, size] = file;
        limits::fits_in_memory(size)?;
        self.budget.spend(size)?;
        let tail = if fragment == NO_FRAGMENT { 0 } else { size % self.block_size };
        let mut bytes = Vec::new();
        for index in 1..=(size - tail).div_ceil(self.block_size) {
            match self.numbers(at, [4])? {
                [0] => bytes.resize(size.min(index * self.block_size) as usize, 0),
                [length] => {
                    bytes.extend(self.data_block(start, length)?);
                    start += length & 0xff_ffff;
                }
            }
        }
        if tail > 0 {
            if self.fragment.0 != fragment {
                let index = slice(self.data, self.fragments.saturating_add(fragment / 512 * 8), 8)?;
                let row = &mut Place(number(index), (fragment % 512 * 16) as usize);
                let [start, length] = self.numbers(row, [8, 4])?;
                self.fragment = (fragment, self.data_block(start, length)?);
            }
            bytes.extend(slice(&self.fragment.1, offset, tail)?);
        }
        ensure!(bytes.len() as u64 == size, "it is not of the size that it states");
        Ok(bytes)
    }

    fn data_block(&self, start: u64, length: u64) -> Result<Vec<u8>> {
        self.block(start, length & 0xff_ffff, length >> 24 != 0, self.block_size)
    }

    fn block(&self, start: u64, length: u64, is_stored: bool, limit: u64) -> Result<Vec<u8>> {
        let (mut packed, mut bytes) = (slice(self.data, start, length)?, Vec::new());
        let reader: Box<dyn Read> = match self.method {
            _ if is_stored => Box::new(packed),
            None => Box::new(flate2::bufread::ZlibDecoder::new(packed)),
            Some(method) => tarball::decoder(method, &mut packed),
        };
        reader.take(limit + 1).read_to_end(&mut bytes)?;
        ensure!((1..=limit).contains(&(bytes.len() as u64)), "a block has an impossible size");
        Ok(bytes)
    }

    fn bytes(&mut self, at: &mut Place, length: u64) -> Result<Vec<u8>> {
        ensure!(length <= MAX_PATH as u64, "a name is too long");
        let mut bytes = Vec::new();
        while bytes.len() < length as usize {
            if !self.metadata.contains_key(&at.0) {
                self.budget.spend(METADATA_BLOCK)?;
                let header = number(slice(self.data, at.0, 2)?);
                let (start, length) = (at.0 + 2, header & 0x7fff);
                let block = self.block(start, length, header >> 15 != 0, METADATA_BLOCK)?;
                self.metadata.insert(at.0, (block, start + length));
            }
            let (block, next) = &self.metadata[&at.0];
            let rest = block.get(at.1..).context("a table refers to what it lacks")?;
            let count = rest.len().min(length as usize - bytes.len());
            bytes.extend(&rest[..count]);
            *at = if count == rest.len() { Place(*next, 0) } else { Place(at.0, at.1 + count) };
        }
        Ok(bytes)
    }

    fn numbers<const N: usize>(&mut self, at: &mut Place, widths: [u64; N]) -> Result<[u64; N]> {
        let mut numbers = widths;
        for value in &mut numbers {
            *value = number(&self.bytes(at, *value)?);
        }
        Ok(numbers)
    }
}

fn slice(data: &[u8], start: u64, length: u64) -> Result<&[u8]> {
    let rest = data.get(usize::try_from(start)?..).unwrap_or_default();
    rest.get(..usize::try_from(length)?).context("it is cut short")
}

fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}
