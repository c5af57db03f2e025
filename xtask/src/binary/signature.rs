//! The hashes in a Mach-O code signature. Who signed them is not looked at.

use std::ops::Range;

use anyhow::{Result, ensure};
use object::read::macho::CodeDirectory;
use object::{BigEndian, Endianness, macho};
use sha2::{Digest, Sha256};

pub struct Signature {
    /// Whether no certificate vouches for the hashes, so that anyone may write them again.
    pub is_ad_hoc: bool,
    /// Each page of the file, and where the file has its SHA-256. Empty with any other hash.
    pub pages: Vec<(Range<usize>, usize)>,
}

impl Signature {
    /// An error says why the signature does not fit the slice `data`.
    pub fn verify(
        command: &macho::LinkeditDataCommand<Endianness>,
        endian: Endianness,
        data: &[u8],
    ) -> Result<Self> {
        let start = command.dataoff.get(endian) as usize;
        let blobs = command.code_signature(endian, data)?.blobs().collect::<Result<Vec<_>, _>>()?;
        let mut directories = Vec::new();
        for blob in &blobs {
            directories.extend(blob.code_directory()?.map(|it| (it, blob.offset() as usize)));
        }
        ensure!(!directories.is_empty(), "its signature has no code directory");
        let is_known = |it: &CodeDirectory| it.header().hash_type == macho::CS_HASHTYPE_SHA256;
        let Some((directory, offset)) = directories.iter().find(|(it, _)| is_known(it)) else {
            return Ok(Self { is_ad_hoc: false, pages: Vec::new() });
        };
        let (header, limit) = (directory.header(), directory.code_limit());
        ensure!(limit == start as u64, "its signature covers {limit} bytes of {start}");
        let size = match header.page_size {
            shift @ 1..31 => 1 << shift,
            _ => start.max(1),
        };
        let count = header.n_code_slots.get(BigEndian);
        ensure!(count as usize == start.div_ceil(size), "its signature has {count} page hashes");
        let hashes = start + offset + header.hash_offset.get(BigEndian) as usize;
        let mut pages = Vec::new();
        for (index, at) in (0..count).zip((0..start).step_by(size)) {
            let page = at..start.min(at + size);
            let holds = directory.code_hash(index)? == &Sha256::digest(&data[page.clone()])[..];
            ensure!(holds, "the page at {at:#x} differs from its hash in the signature");
            pages.push((page, hashes + index as usize * Sha256::output_size()));
        }
        for slot in [macho::CSSLOT_ENTITLEMENTS, macho::CSSLOT_DER_ENTITLEMENTS] {
            if let Some(blob) = blobs.iter().find(|blob| blob.slot() == slot) {
                let holds = directory.special_hash(slot)? == &Sha256::digest(blob.data())[..];
                ensure!(holds, "its entitlements differ from their hash in the signature");
            }
        }
        Ok(Self { is_ad_hoc: header.flags.get(BigEndian).0 & macho::CS_ADHOC.0 != 0, pages })
    }
}
