//! Which relocations an ELF file asks for.

use anyhow::{Context, Result, anyhow};
use object::read::elf::{FileHeader, Rel, Rela};
use object::{Bytes, Endianness, elf};

use super::elf::Image;
use super::{Binary, Kind, Mark};

pub struct Relocation {
    kind: u32,
    /// An index of the dynamic symbols, or 0.
    pub symbol: u32,
}

/// The types that bionic applies on one machine.
struct Types {
    machine: &'static str,
    plain: &'static [u32],
    indirect: u32,
    copy: u32,
    /// The first is the initial-exec model's.
    tls: &'static [u32],
}

#[rustfmt::skip]
const BIONIC: [Types; 4] = [
    Types { machine: "arm", plain: &[0, 2, 21, 22, 23], indirect: 160, copy: 20, tls: &[19, 17, 18] },
    Types { machine: "arm64", plain: &[0, 257, 1025, 1026, 1027], indirect: 1032, copy: 1024, tls: &[1030, 1028, 1029, 1031] },
    Types { machine: "x86", plain: &[0, 1, 2, 6, 7, 8], indirect: 42, copy: 5, tls: &[14, 35, 36] },
    Types { machine: "x86_64", plain: &[0, 1, 2, 6, 7, 8, 10], indirect: 37, copy: 5, tls: &[18, 16, 17, 36] },
];

impl<Elf: FileHeader<Endian = Endianness>> Image<'_, Elf> {
    /// Those of every table but RELR, which has one type and no symbols. A run counts once.
    pub fn relocations(&self) -> Result<Vec<Relocation>> {
        let endian = self.endian;
        let mut infos: Vec<u64> = Vec::new();
        let plt_has_addends = self.value(elf::DT_PLTREL) == Some(elf::DT_RELA.0 as u64);
        for (tag, size, has_addends) in [
            (elf::DT_REL, elf::DT_RELSZ, false),
            (elf::DT_RELA, elf::DT_RELASZ, true),
            (elf::DT_JMPREL, elf::DT_PLTRELSZ, plt_has_addends),
        ] {
            let size = usize::try_from(self.value(size).unwrap_or(0))?;
            if has_addends {
                let entries = self.array::<Elf::Rela>(tag, size / size_of::<Elf::Rela>())?;
                infos.extend(entries.iter().map(|entry| entry.r_info(endian, false).into()));
            } else {
                let entries = self.array::<Elf::Rel>(tag, size / size_of::<Elf::Rel>())?;
                infos.extend(entries.iter().map(|entry| entry.r_info(endian).into()));
            }
        }
        for tag in [elf::DT_ANDROID_REL, elf::DT_ANDROID_RELA] {
            if let Some(table) = self.table(tag)? {
                let packed = table.strip_prefix(b"APS2").context("its relocations are not APS2")?;
                unpack(Bytes(packed), &mut infos)
                    .map_err(|()| anyhow!("its packed relocations are cut short"))?;
            }
        }
        infos.dedup();
        let shift = if Elf::is_type_64_sized() { 32 } else { 8 };
        let split = |info: u64| Relocation {
            kind: (info & ((1 << shift) - 1)) as u32,
            symbol: (info >> shift) as u32,
        };
        Ok(infos.into_iter().map(split).collect())
    }
}

/// Android's packed form is groups of numbers. A group's flags say which fields its members share.
fn unpack(mut bytes: Bytes<'_>, infos: &mut Vec<u64>) -> Result<(), ()> {
    let mut read = |present: bool| present.then(|| bytes.read_sleb128()).transpose();
    let mut left = read(true)?.ok_or(())?;
    read(true)?;
    while left > 0 {
        let size = read(true)?.filter(|size| *size > 0).ok_or(())?;
        let flags = read(true)?.ok_or(())?;
        let [same_info, same_step, same_addend, has_addend] =
            [1, 2, 4, 8].map(|it| flags & it != 0);
        read(same_step)?;
        infos.extend(read(same_info)?.map(i64::cast_unsigned));
        read(has_addend && same_addend)?;
        let own_addend = has_addend && !same_addend;
        if !same_step || !same_info || own_addend {
            for _ in 0..size {
                read(!same_step)?;
                infos.extend(read(!same_info)?.map(i64::cast_unsigned));
                read(own_addend)?;
            }
        }
        left -= size;
    }
    Ok(())
}

/// The symbols whose values a program copies out of a library. It defines only the room for them.
pub fn copied(binary: &Binary, relocations: &[Relocation]) -> Vec<usize> {
    let copy = BIONIC.iter().find(|types| types.machine == binary.machine).map(|it| it.copy);
    relocations.iter().filter(|it| Some(it.kind) == copy).map(|it| it.symbol as usize).collect()
}

/// `is_own` says whether the file itself defines the symbol of an index.
pub fn mark(binary: &mut Binary, relocations: &[Relocation], is_own: impl Fn(u32) -> bool) {
    let Some(types) = BIONIC.iter().find(|types| types.machine == binary.machine) else { return };
    for &Relocation { kind, symbol } in relocations {
        if types.tls.contains(&kind) {
            binary.mark(Mark::ElfTls, "");
            if kind == types.tls[0] && binary.kind == Kind::Library && is_own(symbol) {
                binary.mark(Mark::InitialExecTls, "it uses the initial-exec TLS model");
            } else if (types.machine, kind) == ("x86_64", 36) {
                binary.mark(Mark::X86TlsDescriptors, "");
            }
        } else if kind == types.indirect {
            binary.mark(Mark::Ifunc, "");
        } else if kind == types.copy {
            binary.mark(Mark::ForeignRelocation, "it has a COPY relocation");
        } else if !types.plain.contains(&kind) {
            binary.mark(Mark::ForeignRelocation, format!("it has a relocation of type {kind}"));
        }
    }
}
