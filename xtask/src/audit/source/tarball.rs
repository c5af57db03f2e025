//! Tar files, and the compressed streams that wrap them.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

use super::format::{Method, has_ending};
use super::limits::{Budget, drain};
use super::{Container, Content, Entries, Entry, Source, member_name};
use crate::binary::printable;

/// In KiB. `xz -9` needs a quarter of it.
const MAX_XZ_MEMORY: u32 = 256 << 10;

pub fn read(reader: &mut dyn Read, budget: Budget) -> Result<Content> {
    let (budget, mut archive, mut entries) =
        (budget.inside()?, tar::Archive::new(reader), Entries::new());
    for member in archive.entries()? {
        let mut member = member.context("it is damaged")?;
        let (name, kind) = (member_name(&member.path_bytes()), member.header().entry_type());
        budget.admit(member.size())?;
        // Its holes come from no stream that is metered.
        budget.spend(if kind.is_gnu_sparse() { member.size() } else { 0 })?;
        let target = member.link_name_bytes().map(|it| printable(&it)).unwrap_or_default();
        let content = match kind {
            tar::EntryType::Symlink => Ok(Content::Link(target)),
            tar::EntryType::Link if member_name(target.as_bytes()) == name => continue,
            tar::EntryType::Link => {
                Ok(Content::Link("../".repeat(name.matches('/').count()) + &target))
            }
            tar::EntryType::Directory => Ok(Content::Data),
            _ if name.contains("GNUSparseFile.") => Ok(Content::Unsupported("a sparse member")),
            _ => super::content(&name, &mut member, budget),
        };
        entries.insert(name, Entry::new(content, member.header().mode().ok()));
    }
    // Two empty blocks end it, and the first has been read. A cut between members shows only here.
    let mut end = Vec::new();
    let rest = archive.into_inner();
    rest.take(16 << 20).read_to_end(&mut end).context("it is damaged")?;
    ensure!(end.len() >= 512, "it is damaged: it is cut short");
    let is_over = end.iter().all(|byte| *byte == 0) && drain(rest)? == 0;
    ensure!(is_over, "it is damaged: there is more after its end");
    Ok(Content::Package(Source { container: Container::Archive, entries }))
}

/// What a compressed file holds.
pub fn unpack(name: &str, method: Method, file: &mut dyn Read, budget: Budget) -> Result<Content> {
    let inner = match name.rsplit_once('.') {
        Some((stem, _)) if has_ending(name, "gz bz2 xz zst") => stem.to_owned(),
        Some((stem, _)) if has_ending(name, "tgz tbz2 txz") => format!("{stem}.tar"),
        _ => name.to_owned(),
    };
    let mut reader = budget.meter(decoder(method, file));
    let content = super::content(&inner, &mut reader, budget.inside()?)?;
    // Damage to its start could make code look like data.
    drain(&mut reader).context("it is damaged")?;
    Ok(content)
}

pub fn decoder<'a>(method: Method, reader: &'a mut dyn Read) -> Box<dyn Read + 'a> {
    let reader = BufReader::new(reader);
    match method {
        Method::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(reader)),
        Method::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(reader)),
        Method::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(reader, true, MAX_XZ_MEMORY)),
        Method::Zstd => Box::new(Zstd { reader, frame: FrameDecoder::new(), in_frame: false }),
    }
}

/// The library's own reader stops after one frame, and compares no checksum.
struct Zstd<R> {
    reader: R,
    frame: FrameDecoder,
    in_frame: bool,
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Self { reader, frame, in_frame } = self;
        loop {
            if !*in_frame {
                if reader.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                match frame.reset(&mut *reader) {
                    Ok(()) => *in_frame = true,
                    Err(FrameDecoderError::ReadFrameHeaderError(
                        ReadFrameHeaderError::SkipFrame { length, .. },
                    )) => drop(drain(&mut reader.take(length.into()))?),
                    Err(error) => return Err(io::Error::other(error)),
                }
            } else if frame.can_collect() > 0 {
                return frame.read(buffer);
            } else if !frame.is_finished() {
                let one = BlockDecodingStrategy::UptoBlocks(1);
                frame.decode_blocks(&mut *reader, one).map_err(io::Error::other)?;
            } else {
                let stated = frame.get_checksum_from_data();
                if stated.is_some() && stated != frame.get_calculated_checksum() {
                    return Err(io::Error::other("its checksum is wrong"));
                }
                *in_frame = false;
            }
        }
    }
}
