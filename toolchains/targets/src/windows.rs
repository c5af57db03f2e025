//! What the Windows target takes for granted, and a DLL that needs no compiler.

use object::pe;
use object::write::pe::{NtHeaders, Writer};

/// The oldest Windows that Rust's standard library runs on, and the first with the Universal CRT.
pub const OLDEST: &str = "Windows 10";

/// A DLL for x86-64 with no code, whose one export `function` leads to `other`, as in `dll.Name`.
pub fn forwarding_dll(function: &str, other: &str) -> Vec<u8> {
    // The export directory, then its three tables of one entry, then the two texts.
    const TABLES: u32 = 40;
    const TEXTS: u32 = TABLES + 12;
    let texts = format!("{function}\0{other}\0");
    let mut bytes = Vec::new();
    let mut writer = Writer::new(true, 4096, 512, &mut bytes);
    writer.reserve_dos_header();
    writer.reserve_nt_headers(pe::IMAGE_NUMBEROF_DIRECTORY_ENTRIES);
    writer.reserve_section_headers(1);
    let section = writer.reserve_edata_section(TEXTS + texts.len() as u32);
    let (tables, name) = (section.virtual_address + TABLES, section.virtual_address + TEXTS);
    let directory = [0, 0, 0, name, 1, 1, 1, tables, tables + 4, tables + 8];
    let entries = [name + function.len() as u32 + 1, name, 0];
    let numbers = directory.into_iter().chain(entries).flat_map(u32::to_le_bytes);
    writer.write_empty_dos_header().expect("it was reserved");
    writer.write_nt_headers(NtHeaders {
        machine: pe::IMAGE_FILE_MACHINE_AMD64,
        time_date_stamp: 0,
        characteristics: pe::IMAGE_FILE_EXECUTABLE_IMAGE
            | pe::IMAGE_FILE_LARGE_ADDRESS_AWARE
            | pe::IMAGE_FILE_DLL,
        major_linker_version: 0,
        minor_linker_version: 0,
        address_of_entry_point: 0,
        image_base: 0x1_8000_0000,
        major_operating_system_version: 6,
        minor_operating_system_version: 0,
        major_image_version: 0,
        minor_image_version: 0,
        major_subsystem_version: 6,
        minor_subsystem_version: 0,
        subsystem: pe::IMAGE_SUBSYSTEM_WINDOWS_CUI,
        dll_characteristics: pe::IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE
            | pe::IMAGE_DLLCHARACTERISTICS_NX_COMPAT,
        size_of_stack_reserve: 0,
        size_of_stack_commit: 0,
        size_of_heap_reserve: 0,
        size_of_heap_commit: 0,
    });
    writer.write_section_headers();
    writer.write_section(section.file_offset, &Vec::from_iter(numbers.chain(texts.bytes())));
    bytes
}

#[cfg(test)]
mod tests {
    use object::read::pe::{ExportTarget, PeFile64};

    #[test]
    fn the_export_leads_to_the_other_library() {
        let bytes = super::forwarding_dll("Mine", "other.Theirs");
        let table = PeFile64::parse(&*bytes).unwrap().export_table().unwrap().unwrap();
        let [export] = &table.exports().unwrap()[..] else { panic!("not one export") };
        assert_eq!(export.name, Some(&b"Mine"[..]));
        assert!(matches!(export.target, ExportTarget::ForwardByName(b"other", b"Theirs")));
    }
}
