//! What an ELF file's headers, segments and dynamic tags ask of a loader.

use std::ops::Range;

use clforge_targets::android::PAGE_SIZE;
use clforge_targets::{Arch, Version};
use object::read::elf::{FileHeader, Note, ProgramHeader, SectionHeader};
use object::{Endianness, elf};

use super::elf::Image;
use super::{Binary, Kind, Mark};

impl<Elf: FileHeader<Endian = Endianness>> Image<'_, Elf> {
    pub fn mark_layout(&self, header: &Elf, binary: &mut Binary) {
        // No loader is given a file of debug information, whose segments are empty.
        let is_hollow = |it: &Elf::ProgramHeader| it.file_range(self.endian).1 == 0;
        if self.of_type(elf::PT_DYNAMIC).any(is_hollow) {
            return binary.mark(Mark::OnlySymbols, "its segments are empty");
        }
        self.mark_tls(binary);
        self.mark_pages(binary);
        if binary.kind == Kind::Library {
            self.mark_library(header, binary);
        } else if binary.interpreter.is_none() {
            return;
        }
        if header.e_version(self.endian) != 1 {
            binary.mark(Mark::Malformed, "its ELF version is not 1");
        }
        let abi = header.e_ident().os_abi;
        if ![elf::ELFOSABI_SYSV, elf::ELFOSABI_GNU].contains(&abi) {
            binary.mark(Mark::OtherKernel, format!("its header has OS ABI {}", abi.0));
        }
        self.mark_tags(binary);
    }

    fn of_type(&self, kind: elf::ProgramType) -> impl Iterator<Item = &Elf::ProgramHeader> {
        self.segments.iter().filter(move |segment| segment.p_type(self.endian) == kind)
    }

    fn span(&self, segment: &Elf::ProgramHeader) -> Range<u64> {
        let start: u64 = segment.p_vaddr(self.endian).into();
        start..start.saturating_add(segment.p_memsz(self.endian).into())
    }

    fn allows(&self, segment: &Elf::ProgramHeader, access: elf::ProgramFlags) -> bool {
        segment.p_flags(self.endian).0 & access.0 != 0
    }

    fn mark_tls(&self, binary: &mut Binary) {
        let Some(segment) = self.of_type(elf::PT_TLS).next() else { return };
        let (span, alignment) = (self.span(segment), segment.p_align(self.endian).into().max(1));
        if !alignment.is_power_of_two() {
            return binary.mark(Mark::Malformed, "its TLS alignment is not a power of two");
        }
        if binary.kind != Kind::Executable {
            return;
        }
        // A static program lays out its own, and the NDK's start files add an empty segment.
        if binary.interpreter.is_some() && !span.is_empty() {
            binary.mark(Mark::ElfTls, "");
        }
        // The linker counts on two words after the thread pointer, and bionic has eight.
        let word = if binary.is_64_bit { 8 } else { 4 };
        let place = |after: u64| after + (span.start.wrapping_sub(after) & (alignment - 1));
        if matches!(binary.arch, Arch::Arm | Arch::Arm64) && place(2 * word) != place(8 * word) {
            let seen = format!("its TLS segment is aligned to {alignment} bytes, not {}", 8 * word);
            binary.mark(Mark::UnderalignedTls, seen);
        }
    }

    fn mark_pages(&self, binary: &mut Binary) {
        let page_end = |at: u64| at.checked_next_multiple_of(PAGE_SIZE).unwrap_or(u64::MAX);
        let loads: Vec<_> =
            self.of_type(elf::PT_LOAD).filter(|it| !self.span(it).is_empty()).collect();
        if let Some(end) = self.of_type(elf::PT_GNU_RELRO).last().map(|it| self.span(it).end) {
            let loses = |load: &&Elf::ProgramHeader| {
                let span = self.span(load);
                (self.allows(load, elf::PF_W) || self.allows(load, elf::PF_X))
                    && span.start.max(end) < span.end.min(page_end(end))
            };
            if loads.iter().any(loses) {
                let seen = format!(
                    "its RELRO segment ends at {end:#x}, and what follows in that page would be \
                     made read-only"
                );
                binary.mark(Mark::SharedPage, seen);
            }
        }
        for pair in loads.windows(2) {
            let (first, second) = (self.span(pair[0]), self.span(pair[1]));
            let loses = |access| self.allows(pair[0], access) && !self.allows(pair[1], access);
            if (first.end..page_end(first.end)).contains(&second.start)
                && (loses(elf::PF_W) || loses(elf::PF_X))
            {
                let seen = format!("two segments share the page at {:#x}", second.start);
                binary.mark(Mark::SharedPage, seen);
            }
        }
    }

    fn mark_library(&self, header: &Elf, binary: &mut Binary) {
        let is_both =
            |it: &Elf::ProgramHeader| self.allows(it, elf::PF_W) && self.allows(it, elf::PF_X);
        if self.of_type(elf::PT_LOAD).any(is_both) {
            binary.mark(Mark::WritableCode, "a segment is both writable and executable");
        }
        match self.of_type(elf::PT_GNU_STACK).next() {
            Some(stack) if self.allows(stack, elf::PF_X) => {
                binary.mark(Mark::ExecutableStack, "its GNU_STACK header is executable");
            }
            None if binary.machine.starts_with("x86") => {
                binary.mark(Mark::ExecutableStack, "on x86, having no GNU_STACK header means that");
            }
            _ => {}
        }
        if let Err(seen) = self.check_sections(header) {
            binary.mark(Mark::BadSectionHeaders, seen);
        }
    }

    fn check_sections(&self, header: &Elf) -> Result<(), &'static str> {
        let Self { endian, data, .. } = *self;
        let sections = header.section_headers(endian, data);
        let sections = sections.map_err(|_| "its section headers have a wrong size or offset")?;
        if sections.is_empty() || header.e_shnum(endian) == 0 {
            return Err("it has no section headers");
        }
        if header.e_shstrndx(endian).0 == 0 {
            return Err("its e_shstrndx is 0");
        }
        let dynamic = sections.iter().find(|section| section.sh_type(endian) == elf::SHT_DYNAMIC);
        let dynamic = dynamic.ok_or("it has no .dynamic section header")?;
        let segment = self.of_type(elf::PT_DYNAMIC).last().map(|it| it.file_range(endian));
        if dynamic.file_range(endian) != segment {
            return Err("its .dynamic section and its DYNAMIC segment differ");
        }
        let strings = sections.get(dynamic.sh_link(endian) as usize);
        strings
            .filter(|it| it.sh_type(endian) == elf::SHT_STRTAB && it.data(endian, data).is_ok())
            .map(drop)
            .ok_or("its .dynamic section is linked to no string table")
    }

    fn mark_tags(&self, binary: &mut Binary) {
        let has = |tags: &[elf::DynamicTag]| tags.iter().any(|tag| self.value(*tag).is_some());
        for (tags, name) in [
            (&[elf::DT_STRTAB][..], "DT_STRTAB"),
            (&[elf::DT_SYMTAB], "DT_SYMTAB"),
            (&[elf::DT_HASH, elf::DT_GNU_HASH], "DT_HASH or DT_GNU_HASH"),
        ] {
            if !has(tags) {
                binary.mark(Mark::Malformed, format!("it has no {name}"));
            }
        }
        for (tag, size, name) in [
            (elf::DT_SYMENT, size_of::<Elf::Sym>(), "DT_SYMENT"),
            (elf::DT_RELENT, size_of::<Elf::Rel>(), "DT_RELENT"),
            (elf::DT_RELAENT, size_of::<Elf::Rela>(), "DT_RELAENT"),
            (elf::DT_RELRENT, size_of::<Elf::Relr>(), "DT_RELRENT"),
        ] {
            if self.value(tag).is_some_and(|stated| stated != size as u64) {
                binary.mark(Mark::Malformed, format!("its {name} is not {size}"));
            }
        }
        let filter = self.table(elf::DT_GNU_HASH).ok().flatten().and_then(|it| it.get(8..12));
        if filter.is_some_and(|words| words.iter().map(|it| it.count_ones()).sum::<u32>() > 1) {
            binary.mark(Mark::Malformed, "the size of its GNU hash filter is not a power of two");
        }
        for (tags, mark, name) in [
            (&[elf::DT_RELR][..], Mark::Relr, "DT_RELR"),
            (&[elf::DT_ANDROID_RELR], Mark::AndroidRelr, "DT_ANDROID_RELR"),
            (&[elf::DT_ANDROID_REL, elf::DT_ANDROID_RELA], Mark::PackedRelocations, "APS2 tables"),
        ] {
            if has(tags) {
                binary.mark(mark, format!("it has {name}"));
            }
        }
        let (foreign, name) = match binary.is_64_bit {
            true => ([elf::DT_REL, elf::DT_ANDROID_REL], "REL in place of RELA"),
            false => ([elf::DT_RELA, elf::DT_ANDROID_RELA], "RELA in place of REL"),
        };
        if has(&foreign) || self.value(elf::DT_PLTREL) == Some(foreign[0].0 as u64) {
            binary.mark(Mark::ForeignRelocation, format!("it has {name}"));
        }
    }
}

pub fn read_note<Elf: FileHeader<Endian = Endianness>>(
    note: &Note<'_, Elf>,
    endian: Endianness,
    binary: &mut Binary,
) {
    let words = note.desc().as_chunks().0.iter().take(3).map(|word| u32::from_le_bytes(*word));
    match (note.name(), note.n_type(endian).0, &words.collect::<Vec<_>>()[..]) {
        (b"Android", 1, &[level, ..]) => binary.android_api = Some(level),
        (b"GNU", 1, &[0, major, minor]) => binary.kernel = Some(Version::new(major, minor)),
        (b"GNU", 1, &[system, _, _]) => {
            binary.mark(Mark::OtherKernel, format!("its ABI note names system {system}"));
        }
        _ => {}
    }
    for property in note.gnu_properties(endian).into_iter().flatten().map_while(Result::ok) {
        if binary.arch == Arch::X86_64
            && property.pr_type() == elf::GNU_PROPERTY_X86_ISA_1_NEEDED
            && let Ok(levels @ 2..) = property.data_u32(endian)
        {
            binary.mark(Mark::IsaLevel, format!("x86-64-v{}", levels.ilog2() + 1));
        }
    }
}
