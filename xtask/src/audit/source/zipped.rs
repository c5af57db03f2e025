//! Zip files, and what is made of them: APKs, AARs, app bundles, wheels and JARs.

use std::io::{Read, Seek, SeekFrom};

use anyhow::{Context, Result, ensure};
use zip::{CompressionMethod, ZipArchive};

use super::format::has_ending;
use super::limits::{Budget, drain};
use super::{App, Container, Content, Entries, Entry, Source, member_name};
use crate::audit::manifest::Manifest;
use crate::audit::manifest::proto::Uncompressed;
use crate::binary::{file_name, printable};

const MAX_METADATA: u64 = 16 << 20;

pub fn read(name: &str, file: impl Read + Seek, budget: Budget) -> Result<Content> {
    let (budget, mut entries) = (budget.inside()?, Entries::new());
    let mut zip = ZipArchive::new(file).context("it is damaged")?;
    ensure!(!zip.has_duplicate_names(), "it is damaged: two of its members have the same name");
    let mut sizes = (0..zip.len()).filter_map(|index| Some(zip.by_index_data(index).ok()?.size()));
    budget.admit(sizes.try_fold(0, u64::checked_add).unwrap_or(u64::MAX))?;
    for index in 0..zip.len() {
        budget.admit(0)?;
        let raw = zip.by_index_raw(index).context("it is damaged")?;
        let (name, mode) = (member_name(raw.name_raw()), raw.unix_mode());
        let (method, encrypted) = (raw.compression(), raw.encrypted());
        let stored_at = raw.data_start().filter(|_| method == CompressionMethod::Stored);
        let is_folder = raw.is_dir() && raw.size() == 0;
        drop(raw);
        let content = match method {
            _ if is_folder => continue,
            _ if encrypted => Ok(Content::Unsupported("encrypted")),
            CompressionMethod::Stored | CompressionMethod::Deflated => {
                member(&mut zip, index, &name, budget)
            }
            _ => Ok(Content::Unsupported("compressed by another method than deflate")),
        };
        entries.insert(name, Entry { stored_at, ..Entry::new(content, mode.or(Some(0))) });
    }
    budget.admit(0)?;
    let container = container(name, zip, &entries)?;
    Ok(Content::Package(Source { container, entries }))
}

fn member(
    zip: &mut ZipArchive<impl Read + Seek>,
    index: usize,
    name: &str,
    budget: Budget,
) -> Result<Content> {
    let file = zip.by_index(index)?;
    let (size, is_link) = (file.size(), file.is_symlink());
    let mut reader = budget.meter(file).take(size.saturating_add(1));
    let content = match is_link {
        true => Content::Link(printable(&small(&mut reader)?)),
        false => super::content(name, &mut reader, budget)?,
    };
    drain(&mut reader).context("it is damaged")?;
    ensure!(reader.limit() == 1, "it is damaged: it is not of the size that it states");
    Ok(content)
}

fn small(reader: &mut dyn Read) -> Result<Vec<u8>> {
    let mut data = Vec::new();
    reader.take(MAX_METADATA + 1).read_to_end(&mut data)?;
    ensure!(data.len() as u64 <= MAX_METADATA, "it has more than {} MiB", MAX_METADATA >> 20);
    Ok(data)
}

/// Parses the member `name`, if there is one.
fn metadata<T>(
    zip: &mut ZipArchive<impl Read + Seek>,
    name: &str,
    parse: impl Fn(&[u8]) -> Result<T>,
) -> Result<Option<T>> {
    let Some(index) = zip.index_for_name(name) else { return Ok(None) };
    let mut read = || parse(&small(&mut zip.by_index(index)?)?);
    read().map(Some).with_context(|| format!("{name} is damaged"))
}

fn container(
    name: &str,
    mut zip: ZipArchive<impl Read + Seek>,
    entries: &Entries,
) -> Result<Container> {
    let is_named_unsigned = file_name(name).to_lowercase().contains("unsigned");
    let app = |manifest, schemes, uncompressed| {
        Ok(Container::Android(App { manifest, schemes, is_named_unsigned, uncompressed }))
    };
    let base = "base/manifest/AndroidManifest.xml";
    if let Some(manifest) = metadata(&mut zip, base, Manifest::parse_proto)? {
        let uncompressed = metadata(&mut zip, "BundleConfig.pb", Uncompressed::parse)?.flatten();
        return app(manifest, Vec::new(), uncompressed);
    }
    if let Some(manifest) = metadata(&mut zip, "AndroidManifest.xml", Manifest::parse)? {
        let is_signature =
            |it: &String| it.starts_with("META-INF/") && has_ending(it, "rsa dsa ec");
        let mut schemes = Vec::from_iter(entries.keys().any(is_signature).then_some(1));
        let directory = zip.central_directory_start();
        schemes.extend(signing_block(&mut zip.into_inner(), directory).unwrap_or_default());
        return app(manifest, schemes, None);
    }
    ensure!(!has_ending(name, "apk aab aar"), "it has no AndroidManifest.xml in its place");
    // An installer goes by the name. One that has lost its tags still has them inside.
    let (stem, wheel) = (file_name(name).strip_suffix(".whl"), ".dist-info/WHEEL");
    if let Some(stem) = stem.filter(|stem| stem.split('-').count() >= 5) {
        return Ok(Container::Wheel(platforms(stem).collect()));
    }
    if let Some(path) = entries.keys().find(|it| it.ends_with(wheel) && it.split('/').count() == 2)
    {
        let text = metadata(&mut zip, path, |data| Ok(String::from_utf8_lossy(data).into_owned()))?;
        let tags = text.iter().flat_map(|text| text.lines()).filter(|it| it.starts_with("Tag:"));
        return Ok(Container::Wheel(tags.flat_map(platforms).collect()));
    }
    Ok(if has_ending(name, "jar") { Container::Jar } else { Container::Archive })
}

/// The last part of a wheel's name or tag.
fn platforms(tag: &str) -> impl Iterator<Item = String> {
    tag.trim().rsplit('-').take(1).flat_map(|all| all.split('.')).map(|it| printable(it.as_bytes()))
}

/// The schemes in the block that lies just before an APK's central directory.
fn signing_block(file: &mut (impl Read + Seek), directory: u64) -> Option<Vec<u8>> {
    let mut before = |length: u64| {
        let mut bytes = vec![0; usize::try_from(length).ok().filter(|_| length <= MAX_METADATA)?];
        file.seek(SeekFrom::Start(directory.checked_sub(length)?)).ok()?;
        file.read_exact(&mut bytes).ok().map(|()| bytes)
    };
    let footer = before(24)?;
    let length = footer.strip_suffix(b"APK Sig Block 42")?.try_into().ok()?;
    let block = before(u64::from_le_bytes(length))?;
    let (mut pairs, mut schemes) = (block.get(..block.len().checked_sub(24)?)?, Vec::new());
    while let Some((length, rest)) = pairs.split_first_chunk() {
        let (pair, rest) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        match u32::from_le_bytes(*pair.first_chunk()?) {
            0x7109_871a => schemes.push(2),
            0xf053_68c0 => schemes.push(3),
            _ => {}
        }
        pairs = rest;
    }
    Some(schemes)
}
