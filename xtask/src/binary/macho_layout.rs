//! What dyld and the kernel check in a Mach-O file's load commands.
//!
//! dyld spares a file many checks if it was linked with an SDK older than the check.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::Result;
use clforge_targets::{Arch, Version};
use object::read::macho::{LoadCommandVariant, MachHeader, MachOFile, Section, Segment};
use object::{Endianness, U32, macho};

use super::{Binary, Kind, Mark, printable};

/// The commands that a loader must understand, and does: `LC_REQ_DYLD` with one of these.
const KNOWN_REQUIRED: [u32; 9] = [0x18, 0x1c, 0x1f, 0x22, 0x23, 0x28, 0x33, 0x34, 0x35];

/// A segment, its protection, and the first SDK from which a library and a program must have it.
const PROTECTIONS: [(&str, u32, &str, [Version; 2]); 4] = [
    ("__TEXT", 5, "r-x", [Version::new(10, 15); 2]),
    ("__LINKEDIT", 1, "r--", [Version::new(10, 11), Version::new(26, 0)]),
    ("__DATA", 3, "rw-", [Version::new(26, 0); 2]),
    ("__DATA_CONST", 3, "rw-", [Version::new(26, 0); 2]),
];

struct Region {
    name: String,
    memory: Range<u64>,
    file: Range<u64>,
}

/// A part of `__LINKEDIT`, with the alignment that it needs.
type Table = (&'static str, Range<u64>, u64);

struct Layout<'a> {
    binary: &'a mut Binary,
    sdk: Version,
    commands: Vec<macho::LoadCommandType>,
    regions: Vec<Region>,
    tables: Vec<Table>,
}

pub fn mark<Mach: MachHeader<Endian = Endianness>>(
    file: &MachOFile<'_, Mach>,
    sdk: Version,
    binary: &mut Binary,
) -> Result<()> {
    let (header, endian) = (file.macho_header(), file.endian());
    let (word, symbol) = (size_of::<Mach::Word>() as u64, size_of::<Mach::Nlist>() as u64);
    let mut layout =
        Layout { binary, sdk, commands: Vec::new(), regions: Vec::new(), tables: Vec::new() };
    let get = |field: U32<Endianness>| u64::from(field.get(endian));
    let mut counts = (None, None);
    for command in file.macho_load_commands()? {
        let command = command?;
        let kind = command.cmd();
        layout.commands.push(kind);
        layout.require(u64::from(command.cmdsize()) % word == 0, "a load command has an odd size");
        if kind.0 >> 31 == 1 && !KNOWN_REQUIRED.contains(&(kind.0 & !(1 << 31))) {
            layout.require(false, format!("it requires the unknown load command {:#x}", kind.0));
        }
        if let Some((segment, sections)) = Mach::Segment::from_command(command)? {
            layout.segment(segment, segment.sections(endian, sections)?, endian);
        }
        let mut table = |name, start, size: u64, alignment| {
            layout
                .tables
                .extend((size > 0).then(|| (name, get(start)..get(start) + size, alignment)));
        };
        match command.variant()? {
            LoadCommandVariant::Symtab(it) => {
                table("symbol table", it.symoff, get(it.nsyms) * symbol, word);
                table("string table", it.stroff, get(it.strsize), word);
                counts.0 = Some(get(it.nsyms));
            }
            LoadCommandVariant::Dysymtab(it) => {
                table("indirect symbol table", it.indirectsymoff, get(it.nindirectsyms) * 4, 4);
                let in_order = get(it.ilocalsym) == 0
                    && get(it.iextdefsym) == get(it.nlocalsym)
                    && get(it.iundefsym) == get(it.iextdefsym) + get(it.nextdefsym);
                layout.require(in_order, "its groups of symbols are out of order");
                counts.1 = Some(get(it.iundefsym) + get(it.nundefsym));
            }
            LoadCommandVariant::DyldInfo(it) => {
                table("rebase table", it.rebase_off, get(it.rebase_size), word);
                table("bind table", it.bind_off, get(it.bind_size), word);
                table("weak bind table", it.weak_bind_off, get(it.weak_bind_size), word);
                table("lazy bind table", it.lazy_bind_off, get(it.lazy_bind_size), word);
                table("export trie", it.export_off, get(it.export_size), word);
            }
            LoadCommandVariant::LinkeditData(it) => {
                let name = match kind {
                    macho::LC_CODE_SIGNATURE => "code signature",
                    macho::LC_DYLD_CHAINED_FIXUPS => "table of chained fixups",
                    macho::LC_DYLD_EXPORTS_TRIE => "export trie",
                    macho::LC_FUNCTION_STARTS => "table of function starts",
                    macho::LC_DATA_IN_CODE => "table of data in code",
                    macho::LC_SEGMENT_SPLIT_INFO => "split information",
                    _ => continue,
                };
                table(name, it.dataoff, get(it.datasize), word);
            }
            _ => {}
        }
    }
    layout.require(counts.1.is_none() || counts.0 == counts.1, "its counts of symbols differ");
    layout.check_regions(size_of::<Mach>() as u64 + u64::from(header.sizeofcmds(endian)));
    layout.check_tables();
    let is_pie = header.flags(endian).0 & macho::MH_PIE.0 != 0;
    layout.check_commands(header.filetype(endian) == macho::MH_DYLIB, is_pie);
    Ok(())
}

impl Layout<'_> {
    fn require(&mut self, holds: bool, or_else: impl Into<String>) {
        if !holds {
            self.binary.mark(Mark::Malformed, or_else);
        }
    }

    fn is_before(&self, [library, program]: [Version; 2]) -> bool {
        self.sdk < if self.binary.kind == Kind::Executable { program } else { library }
    }

    fn segment<S: Segment<Endian = Endianness>>(
        &mut self,
        segment: &S,
        sections: &[S::Section],
        endian: Endianness,
    ) {
        let span = |start: u64, size: u64| start..start.saturating_add(size);
        let name = printable(segment.name());
        let ((offset, length), size) = (segment.file_range(endian), segment.vmsize(endian).into());
        let memory = span(segment.vmaddr(endian).into(), size);
        let protection = segment.initprot(endian).0;
        // Go keeps its debug information in a segment that is never mapped.
        if size == 0 && protection == 0 {
            return;
        }
        self.require(length <= size, format!("its {name} is larger in the file than in memory"));
        let page = if self.binary.arch == Arch::Arm64 { 16384 } else { 4096 };
        let is_aligned = memory.start % page == 0 && (length == 0 || offset % page == 0);
        self.require(is_aligned, format!("its {name} does not start on a page of {page} bytes"));
        if let Some((_, wanted, text, since)) = PROTECTIONS.iter().find(|row| row.0 == name) {
            let holds = protection == *wanted || self.is_before(*since);
            self.require(holds, format!("its {name} is not {text}"));
        }
        if name == "__DATA_CONST" && self.sdk >= Version::new(15, 4) {
            let is_flagged = segment.flags(endian).0 & macho::SG_READ_ONLY.0 != 0;
            self.require(is_flagged, "its __DATA_CONST lacks SG_READ_ONLY");
        }
        for section in sections {
            let own = span(section.addr(endian).into(), section.size(endian).into());
            let fits = own.end <= memory.end || self.sdk < Version::new(11, 0);
            self.require(own.start >= memory.start && fits, format!("a section leaves its {name}"));
        }
        self.regions.push(Region { name, memory, file: span(offset, length) });
    }

    fn region(&self, name: &str) -> Option<&Region> {
        self.regions.iter().find(|region| region.name == name)
    }

    fn check_regions(&mut self, headers: u64) {
        let text = self.region("__TEXT").map(|text| &text.file);
        let holds = text.is_some_and(|text| text.start == 0 && text.end >= headers);
        self.require(holds, "no __TEXT segment holds its load commands");
        if self.binary.kind == Kind::Executable && self.binary.is_64_bit {
            let least = if self.binary.arch == Arch::Arm64 { 1 << 32 } else { 4096 };
            let holds = self
                .regions
                .iter()
                .any(|it| it.memory.start == 0 && it.memory.end >= least && it.file.is_empty());
            self.require(holds, format!("it has no __PAGEZERO of {least:#x} bytes"));
        }
        let any_order = self.is_before([Version::new(10, 15), Version::new(26, 0)]);
        let memory = self.regions.iter().map(|region| region.memory.clone()).collect();
        let file = self.regions.iter().map(|region| region.file.clone()).collect();
        for mut spans in [memory, file] as [Vec<Range<u64>>; 2] {
            spans.retain(|span| !span.is_empty());
            let holds = any_order || spans.is_sorted_by_key(|span| span.start);
            self.require(holds, "its segments are out of order");
            spans.sort_by_key(|span| span.start);
            self.require(spans.is_sorted_by(|a, b| a.end <= b.start), "its segments overlap");
        }
        let names = BTreeSet::from_iter(self.regions.iter().map(|region| &region.name));
        let holds = names.len() == self.regions.len() || self.sdk < Version::new(26, 0);
        self.require(holds, "two segments have one name");
    }

    fn check_tables(&mut self) {
        let Some(mut rest) = self.region("__LINKEDIT").map(|region| region.file.clone()) else {
            return self.require(false, "it has no __LINKEDIT segment");
        };
        let mut tables = std::mem::take(&mut self.tables);
        tables.sort_by_key(|(_, span, _)| span.start);
        for (name, span, alignment) in tables {
            let fits = rest.start <= span.start && span.end <= rest.end;
            self.require(fits, format!("its {name} overlaps another, or leaves __LINKEDIT"));
            if span.start % alignment != 0 && self.sdk >= Version::new(10, 14) {
                let seen =
                    format!("its {name} is at {:#x}, no multiple of {alignment}", span.start);
                self.binary.mark(Mark::MisalignedTable, seen);
            }
            rest.start = span.end;
        }
    }

    fn check_commands(&mut self, is_dylib: bool, is_pie: bool) {
        let commands = std::mem::take(&mut self.commands);
        let count = |kind| commands.iter().filter(|it| **it == kind).count();
        let names = count(macho::LC_ID_DYLIB);
        self.require(names == usize::from(is_dylib), format!("it has {names} LC_ID_DYLIB"));
        let uuids = count(macho::LC_UUID);
        let is_spared = self.is_before([Version::new(12, 0), Version::new(26, 0)]);
        self.require(uuids == 1 || uuids == 0 && is_spared, format!("it has {uuids} LC_UUID"));
        if count(macho::LC_DYLD_CHAINED_FIXUPS) > 0 {
            self.binary.mark(Mark::ChainedFixups, "it has chained fixups");
            self.require(count(macho::LC_DYLD_INFO_ONLY) == 0, "it has two kinds of fixups");
        }
        if count(macho::LC_REEXPORT_DYLIB) > 0 {
            self.binary.mark(Mark::Reexports, "");
        }
        let is_static = self.binary.kind == Kind::Executable && self.binary.interpreter.is_none();
        if self.binary.kind == Kind::Executable {
            let entries = count(macho::LC_MAIN) + count(macho::LC_UNIXTHREAD);
            self.require(entries == 1, format!("it has {entries} entry points"));
            if self.binary.arch == Arch::Arm64 && (is_static || !is_pie) {
                let seen = if is_static { "it has no LC_LOAD_DYLINKER" } else { "it lacks MH_PIE" };
                self.binary.mark(Mark::FixedProgram, seen);
            }
        }
        let holds = !self.binary.needed.is_empty() || is_static || self.sdk < Version::new(15, 4);
        self.require(holds, "it links no library, not even libSystem");

        let libraries = self.binary.needed.iter().map(|needed| ("LC_LOAD_DYLIB", &needed.name));
        let mut named = libraries.chain(self.binary.run_paths.iter().map(|it| ("LC_RPATH", it)));
        let mut seen = BTreeSet::new();
        let twice = named.find(|entry| !seen.insert(*entry));
        if let Some((command, name)) = twice.filter(|_| self.sdk >= Version::new(11, 0)) {
            self.binary.mark(Mark::RepeatedCommand, format!("it has a duplicate {command} {name}"));
        }
    }
}
