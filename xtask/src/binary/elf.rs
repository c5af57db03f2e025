//! ELF, read through its program headers wherever it has them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clforge_targets::Arch;
use object::read::elf::{Dyn, FileHeader, GnuHashTable, HashTable, ProgramHeader, Sym};
use object::{Endianness, Pod, ReadRef, StringTable, U16, elf};

use super::{Binary, Format, Import, Kind, Mark, Names, Needed, elf_layout, relocations};

/// A version index has 15 bits, so no file can need more versions than this.
const MAX_VERSIONS: usize = 0x7fff;

pub fn parse<Elf: FileHeader<Endian = Endianness>>(
    data: &[u8],
    names: &mut Names,
) -> Result<Binary> {
    let header = Elf::parse(data)?;
    let endian = header.endian()?;
    let kind = match header.e_type(endian) {
        elf::ET_REL => Kind::Objects,
        elf::ET_EXEC => Kind::Executable,
        elf::ET_DYN => Kind::Library,
        other => bail!("ELF type {} is neither a program, a library nor an object", other.0),
    };
    let (arch, machine) = machine(header.e_machine(endian), header.is_type_64());
    let mut binary = Binary::new(Format::Elf, kind, arch, machine, header.is_type_64());
    if kind == Kind::Objects {
        return Ok(binary);
    }
    binary.is_fixed = kind == Kind::Executable;
    let segments = header.program_headers(endian, data)?;
    if segments.is_empty() {
        return read_stub(header, data, &mut binary, names).map(|()| binary);
    }
    let mut image = Image::<Elf> { endian, data, segments, dynamic: &[] };
    for segment in segments {
        image.read_segment(segment, &mut binary, names)?;
    }
    ensure!(binary.load_alignment.is_some(), "it has no loadable segment");
    if !image.dynamic.is_empty() {
        image.read_dynamic(&mut binary, names)?;
    }
    // Old linkers do not flag a PIE, and libc.so.6 has an interpreter as well as a SONAME.
    if binary.interpreter.is_some() && binary.name.is_none() {
        binary.kind = Kind::Executable;
    }
    if !image.dynamic.is_empty() {
        image.read_symbols(&mut binary, names)?;
    }
    image.mark_layout(header, &mut binary);
    Ok(binary)
}

/// A library that is meant only for a linker has sections and no segments.
fn read_stub<Elf: FileHeader<Endian = Endianness>>(
    header: &Elf,
    data: &[u8],
    binary: &mut Binary,
    names: &mut Names,
) -> Result<()> {
    let endian = header.endian()?;
    let sections = header.sections(endian, data)?;
    let symbols = sections.symbols(endian, data, elf::SHT_DYNSYM)?;
    ensure!(!symbols.is_empty(), "it has no loadable segment");
    for symbol in symbols.iter().filter(|it| !it.is_local() && !it.is_undefined(endian)) {
        binary.exports.insert(names.text(symbol.name(endian, symbols.strings())?)?);
    }
    let entries = sections.dynamic(endian, data)?.map_or(&[][..], |(entries, _)| entries);
    if let Some(entry) = entries.iter().find(|entry| entry.tag(endian) == elf::DT_SONAME) {
        binary.name = Some(names.text(string_at(symbols.strings(), entry.val(endian))?)?);
    }
    Ok(())
}

fn machine(machine: elf::Machine, is_64_bit: bool) -> (Arch, String) {
    let known = |arch: Arch| (arch, arch.name().to_owned());
    let other = |name: &str| (Arch::Other, name.to_owned());
    match (machine, is_64_bit) {
        (elf::EM_ARM, false) => known(Arch::Arm),
        (elf::EM_AARCH64, true) => known(Arch::Arm64),
        (elf::EM_X86_64, true) => known(Arch::X86_64),
        (elf::EM_386, false) => other("x86"),
        (elf::EM_RISCV, true) => other("riscv64"),
        (elf::EM_HEXAGON, _) => other("hexagon"),
        (elf::EM_AMDGPU, _) => other("amdgpu"),
        _ => other(&format!("machine {}", machine.0)),
    }
}

pub struct Image<'data, Elf: FileHeader> {
    pub endian: Endianness,
    pub data: &'data [u8],
    pub segments: &'data [Elf::ProgramHeader],
    dynamic: &'data [Elf::Dyn],
}

impl<'data, Elf: FileHeader<Endian = Endianness>> Image<'data, Elf> {
    fn read_segment(
        &mut self,
        segment: &Elf::ProgramHeader,
        binary: &mut Binary,
        names: &mut Names,
    ) -> Result<()> {
        let Self { endian, data, .. } = *self;
        if segment.p_type(endian) == elf::PT_LOAD {
            ensure!(segment.data(endian, data).is_ok(), "it ends in the middle of a segment");
            // Whatever a segment claims, its offset and address must agree modulo the page size.
            let skew = segment.p_vaddr(endian).into() ^ segment.p_offset(endian).into();
            let congruent = 1 << skew.trailing_zeros().min(63);
            let alignment = segment.p_align(endian).into().min(congruent);
            binary.load_alignment = binary.load_alignment.into_iter().chain([alignment]).min();
        }
        // In a file of debug information, segments keep their headers and lose their contents.
        if segment.file_range(endian).1 == 0 {
            return Ok(());
        }
        if let Some(interpreter) = segment.interpreter(endian, data)? {
            binary.interpreter = Some(names.text(interpreter)?);
        }
        if let Some(entries) = segment.dynamic(endian, data)? {
            let end = entries.iter().position(|entry| entry.tag(endian) == elf::DT_NULL);
            self.dynamic = &entries[..end.unwrap_or(entries.len())];
        }
        // No loader refuses a file for a malformed note.
        for note in segment.notes(endian, data).into_iter().flatten().flatten().flatten() {
            elf_layout::read_note(&note, endian, binary);
        }
        Ok(())
    }

    fn read_dynamic(&self, binary: &mut Binary, names: &mut Names) -> Result<()> {
        let strings = self.strings()?;
        let mut string = |offset| names.text(string_at(strings, offset)?);
        for offset in self.values(elf::DT_NEEDED) {
            binary.needed.push(Needed { name: string(offset)?, weak: false });
        }
        binary.name = self.value(elf::DT_SONAME).map(&mut string).transpose()?;
        let runpath = self.value(elf::DT_RUNPATH);
        if let Some(offset) = runpath.or(self.value(elf::DT_RPATH)) {
            let list = string(offset)?;
            if !list.is_empty() {
                binary.run_paths = list.split(':').map(str::to_owned).collect();
            }
            binary.legacy_rpath = runpath.is_none();
        }
        let has = |tag, flag| self.value(tag).is_some_and(|flags| flags & flag != 0);
        if has(elf::DT_FLAGS_1, elf::DF_1_PIE.0) {
            binary.kind = Kind::Executable;
        }
        binary.text_relocations =
            self.value(elf::DT_TEXTREL).is_some() || has(elf::DT_FLAGS, elf::DF_TEXTREL.0);
        binary.gnu_hash_only =
            self.value(elf::DT_GNU_HASH).is_some() && self.value(elf::DT_HASH).is_none();
        Ok(())
    }

    fn read_symbols(&self, binary: &mut Binary, names: &mut Names) -> Result<()> {
        let (endian, strings, relocations) = (self.endian, self.strings()?, self.relocations()?);
        let used = BTreeSet::from_iter(relocations.iter().map(|it| it.symbol as usize));
        // GNU ld leaves the hash table blank when nothing is exported.
        let count = self.hashed_symbols()?.max(used.last().map_or(0, |last| last + 1));
        let versions = self.read_versions(binary, names)?;
        self.read_defined_versions(binary, names)?;
        let indices: &[U16<Endianness>] = self.array(elf::DT_VERSYM, count)?;
        let symbols = self.array::<Elf::Sym>(elf::DT_SYMTAB, count)?;
        let is_defined =
            |at: u32| symbols.get(at as usize).is_some_and(|it| !it.is_undefined(endian));
        // A static program applies its own.
        if binary.kind == Kind::Library || binary.interpreter.is_some() {
            relocations::mark(binary, &relocations, |at| at == 0 || is_defined(at));
        }
        let copied = BTreeSet::from_iter(relocations::copied(binary, &relocations));
        for (index, symbol) in symbols.iter().enumerate() {
            if symbol.is_local() {
                continue;
            }
            let name = names.text(symbol.name(endian, strings)?)?;
            if symbol.is_undefined(endian) || copied.contains(&index) {
                let needed = indices.get(index).and_then(|at| versions.get(&at.get(endian)));
                let version = needed.map(|(version, _)| names.text(version)).transpose()?;
                let library = needed.map(|(_, library)| names.text(library)).transpose()?;
                // A loader looks up only what a relocation names.
                let weak = symbol.is_weak() || !used.contains(&index);
                binary.imports.push(Import { name, version, library, weak });
            } else {
                if symbol.st_type() == elf::STT_GNU_IFUNC {
                    binary.mark(Mark::Ifunc, "");
                }
                binary.exports.insert(name);
            }
        }
        Ok(())
    }

    /// Each needed version and its library, by the index that symbols use.
    fn read_versions(&self, binary: &mut Binary, names: &mut Names) -> Result<Versions<'data>> {
        let (endian, strings) = (self.endian, self.strings()?);
        let mut versions = BTreeMap::new();
        let Some(table) = self.table(elf::DT_VERNEED)? else { return Ok(versions) };
        let cut = |()| anyhow!("its table of versions is cut short");
        let mut offset = 0;
        for _ in 0..self.value(elf::DT_VERNEEDNUM).unwrap_or(0) {
            let need: &elf::Verneed<Endianness> = table.read_at(offset).map_err(cut)?;
            let library = need.file(endian, strings)?;
            let name = names.text(library)?;
            if !binary.needed.iter().any(|needed| super::file_name(&needed.name) == name)
                && !binary.needs(&name)
            {
                binary
                    .mark(Mark::Malformed, format!("it needs versions of {name}, and not {name}"));
            }
            let mut at = offset + u64::from(need.vn_aux.get(endian));
            for _ in 0..need.vn_cnt.get(endian) {
                let entry: &elf::Vernaux<Endianness> = table.read_at(at).map_err(cut)?;
                let version = entry.name(endian, strings)?;
                versions.insert(entry.vna_other.get(endian).0, (version, library));
                let text = names.text(version)?;
                if entry.vna_flags.get(endian).0 & elf::VER_FLG_WEAK.0 == 0 {
                    binary.needed_versions.push((text, names.text(library)?));
                }
                ensure!(binary.needed_versions.len() <= MAX_VERSIONS, "its versions never end");
                at += u64::from(entry.vna_next.get(endian));
            }
            match need.vn_next.get(endian) {
                0 => break,
                step => offset += u64::from(step),
            }
        }
        Ok(versions)
    }

    fn read_defined_versions(&self, binary: &mut Binary, names: &mut Names) -> Result<()> {
        let Some(table) = self.table(elf::DT_VERDEF)? else { return Ok(()) };
        let cut = |()| anyhow!("its table of versions is cut short");
        let (endian, strings, mut offset) = (self.endian, self.strings()?, 0);
        loop {
            let entry: &elf::Verdef<Endianness> = table.read_at(offset).map_err(cut)?;
            let at = offset + u64::from(entry.vd_aux.get(endian));
            let first: &elf::Verdaux<Endianness> = table.read_at(at).map_err(cut)?;
            binary.defined_versions.insert(names.text(first.name(endian, strings)?)?);
            match entry.vd_next.get(endian) {
                0 => return Ok(()),
                step => offset += u64::from(step),
            }
        }
    }

    /// Nothing states how many symbols there are but the section headers and the older hash table.
    fn hashed_symbols(&self) -> Result<usize> {
        let endian = self.endian;
        if let Some(table) = self.table(elf::DT_HASH)? {
            return Ok(HashTable::<Elf>::parse(endian, table)?.symbol_table_length() as usize);
        }
        let Some(table) = self.table(elf::DT_GNU_HASH)? else { return Ok(0) };
        let hash = GnuHashTable::<Elf>::parse(endian, table)?;
        Ok(hash.symbol_table_length(endian).unwrap_or(hash.symbol_base()) as usize)
    }

    fn values(&self, tag: elf::DynamicTag) -> impl Iterator<Item = u64> {
        let tagged = self.dynamic.iter().filter(move |entry| entry.tag(self.endian) == tag);
        tagged.map(|entry| entry.val(self.endian))
    }

    pub fn value(&self, tag: elf::DynamicTag) -> Option<u64> {
        self.values(tag).next()
    }

    /// From the address that `tag` holds to the end of its segment.
    pub fn table(&self, tag: elf::DynamicTag) -> Result<Option<&'data [u8]>> {
        let Some(address) = self.value(tag) else { return Ok(None) };
        let within = |segment: &Elf::ProgramHeader| {
            let offset = address.checked_sub(segment.p_vaddr(self.endian).into())?;
            let rest = segment.data(self.endian, self.data).ok()?.get(offset.try_into().ok()?..)?;
            (segment.p_type(self.endian) == elf::PT_LOAD && !rest.is_empty()).then_some(rest)
        };
        self.segments.iter().find_map(within).map(Some).context("a table lies outside the file")
    }

    pub fn array<T: Pod>(&self, tag: elf::DynamicTag, count: usize) -> Result<&'data [T]> {
        if count == 0 {
            return Ok(&[]);
        }
        let Some(table) = self.table(tag)? else { return Ok(&[]) };
        table.read_slice_at(0, count).map_err(|()| anyhow!("a table is cut short"))
    }

    fn strings(&self) -> Result<StringTable<'data>> {
        Ok(StringTable::new(self.table(elf::DT_STRTAB)?.unwrap_or_default()))
    }
}

type Versions<'data> = BTreeMap<u16, (&'data [u8], &'data [u8])>;

fn string_at(strings: StringTable<'_>, offset: u64) -> Result<&[u8]> {
    let found = u32::try_from(offset).ok().and_then(|offset| strings.get(offset).ok());
    found.context("a name lies outside the file")
}
