//! Shared libraries that only a linker reads: names, with no code behind them.

use object::write::elf::{FileHeader, SectionHeader, Sym, Verdef, Writer};
use object::{Endianness, Object, ObjectSection, ObjectSymbol, elf};

use crate::{Arch, Family, Target};

/// The room that each symbol gets. Linkers take symbols at one address for aliases.
const SLOT: u64 = 16;

pub(crate) struct Export<'a> {
    pub name: &'a str,
    pub is_data: bool,
    pub version: Option<&'a str>,
}

/// The `libOpenCL.so` to link against, for an ELF target.
///
/// Its symbols have no versions, since vendors' libraries have none and ICD loaders accept that.
/// `None` for a host whose architecture is not known.
pub fn opencl_stub(target: &Target, functions: &[&str]) -> Option<Vec<u8>> {
    let soname = if target.family == Family::Android { "libOpenCL.so" } else { "libOpenCL.so.1" };
    let export = |name| Export { name, is_data: false, version: None };
    shared_library(target.arch, soname, &functions.iter().copied().map(export).collect::<Vec<_>>())
}

pub(crate) fn shared_library(arch: Arch, soname: &str, exports: &[Export]) -> Option<Vec<u8>> {
    let (e_machine, e_flags) = match arch {
        Arch::Arm => (elf::EM_ARM, elf::EF_ARM_EABI_VER5),
        Arch::Arm64 => (elf::EM_AARCH64, Default::default()),
        Arch::X86_64 => (elf::EM_X86_64, Default::default()),
        Arch::Other => return None,
    };
    let os_abi = elf::ELFOSABI_NONE;
    let header =
        FileHeader { os_abi, abi_version: 0, e_type: elf::ET_DYN, e_machine, e_entry: 0, e_flags };
    Some(write(&header, arch.is_64_bit(), soname, exports).expect("the tables are small"))
}

/// Writes `fields` over each `chosen` global symbol that an ELF `object` defines, from `st_other` on.
pub(crate) fn edit_definitions(
    object: &mut [u8],
    chosen: impl Fn(&str) -> bool,
    fields: &[u8],
) -> Option<()> {
    let file = object::File::parse(&*object).ok()?;
    let table = file.section_by_name(".symtab")?.file_range()?.0 as usize;
    let (size, other) = if file.is_64() { (24, 5) } else { (16, 13) };
    let defined = file.symbols().filter(|it| it.is_global() && !it.is_undefined());
    let edited = defined.filter(|it| it.name().is_ok_and(&chosen));
    for at in edited.map(|it| table + it.index().0 * size + other).collect::<Vec<_>>() {
        object[at..][..fields.len()].copy_from_slice(fields);
    }
    Some(())
}

fn write(
    header: &FileHeader,
    is_64: bool,
    soname: &str,
    exports: &[Export],
) -> object::write::Result<Vec<u8>> {
    // The first version is the file's own name, and stands for "no version".
    let mut versions = vec![soname];
    for version in exports.iter().filter_map(|export| export.version) {
        if !versions.contains(&version) {
            versions.push(version);
        }
    }
    let text_size = SLOT * exports.len() as u64;
    let mut bytes = Vec::new();
    let mut writer = Writer::new(Endianness::Little, is_64, &mut bytes);

    let text_name = writer.add_section_name(b".text");
    let mut add = |name| writer.add_dynamic_string(str::as_bytes(name));
    let version_ids: Vec<_> = versions.iter().copied().map(&mut add).collect();
    let name_ids: Vec<_> = exports.iter().map(|export| add(export.name)).collect();
    let text_index = writer.reserve_section_index();
    writer.reserve_dynsym_section_index();
    writer.reserve_dynstr_section_index();
    writer.reserve_gnu_versym_section_index();
    writer.reserve_gnu_verdef_section_index();
    writer.reserve_dynamic_section_index();
    writer.reserve_shstrtab_section_index();
    writer.reserve_null_dynamic_symbol_index();
    for _ in exports {
        writer.reserve_dynamic_symbol_index();
    }
    writer.reserve_file_header();
    let text = writer.reserve(text_size, SLOT);
    let dynsym = writer.reserve_dynsym();
    let dynstr = writer.reserve_dynstr()?;
    let versym = writer.reserve_gnu_versym();
    let verdef = writer.reserve_gnu_verdef(versions.len() as u16, versions.len());
    let dynamic = writer.reserve_dynamic(2);
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    writer.write_file_header(header)?;
    writer.pad_until(text + text_size);
    writer.write_null_dynamic_symbol();
    for ((export, id), slot) in exports.iter().zip(name_ids).zip(0..) {
        let kind = if export.is_data { elf::STT_OBJECT } else { elf::STT_FUNC };
        writer.write_dynamic_symbol(&Sym {
            section: Some(text_index.0),
            st_name: writer.dynamic_string_offset(Some(id)),
            st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, kind),
            st_other: Default::default(),
            st_shndx: Default::default(),
            st_value: text + SLOT * slot,
            st_size: SLOT,
        });
    }
    writer.write_dynstr();
    writer.write_null_gnu_versym();
    for export in exports {
        let position = versions.iter().position(|version| Some(*version) == export.version);
        writer.write_gnu_versym(elf::VersionIndex(position.unwrap_or(0) as u16 + 1).into());
    }
    writer.write_align_gnu_verdef();
    for ((version, id), index) in versions.iter().zip(&version_ids).zip(1..) {
        writer.write_gnu_verdef(&Verdef {
            version: elf::VER_DEF_CURRENT,
            flags: if index == 1 { elf::VER_FLG_BASE } else { Default::default() },
            index: elf::VersionIndex(index),
            aux_count: 1,
            name: writer.dynamic_string_offset(Some(*id)),
            hash: elf::hash(version.as_bytes()),
        });
    }
    writer.write_align_dynamic();
    writer.write_dynamic_string(elf::DT_SONAME, version_ids[0])?;
    writer.write_dynamic(elf::DT_NULL, 0)?;
    writer.write_shstrtab();

    writer.write_null_section_header();
    writer.write_section_header(&SectionHeader {
        sh_name: writer.section_name_offset(Some(text_name)),
        sh_type: elf::SHT_PROGBITS,
        sh_flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR,
        sh_addr: text,
        sh_offset: text,
        sh_size: text_size,
        sh_link: 0,
        sh_info: 0,
        sh_addralign: SLOT,
        sh_entsize: 0,
    });
    writer.write_dynsym_section_header(dynsym, 1);
    writer.write_dynstr_section_header(dynstr);
    writer.write_gnu_versym_section_header(versym);
    writer.write_gnu_verdef_section_header(verdef);
    writer.write_dynamic_section_header(dynamic);
    writer.write_shstrtab_section_header();
    Ok(bytes)
}
