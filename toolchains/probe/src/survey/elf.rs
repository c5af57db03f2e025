//! What the dynamic linker reads of an ELF file. Only those parts are read, since a driver and
//! its compiler can be hundreds of megabytes.

use std::fs::File;
use std::path::Path;

use object::read::elf::{Dyn, FileHeader, ProgramHeader, Sym};
use object::{Endianness, FileKind, Object, ObjectSection, ReadCache, ReadRef, elf};

use crate::report::{Binary, Libc};

#[derive(Clone, Debug, Default)]
pub struct Elf {
    pub binary: Binary,
    pub needed: Vec<String>,
    /// Searched before `LD_LIBRARY_PATH`, and for all that this file brings in.
    pub rpath: Vec<String>,
    /// Searched after it, and only for this file's own needs.
    pub runpath: Vec<String>,
}

/// The OpenCL functions that a file imports and exports.
#[derive(Debug, Default)]
pub struct Functions {
    pub imported: Vec<String>,
    pub exported: Vec<String>,
}

type Header32 = elf::FileHeader32<Endianness>;
type Header64 = elf::FileHeader64<Endianness>;

impl Elf {
    pub fn read(path: &Path) -> Option<Self> {
        let data = ReadCache::new(path.is_file().then(|| File::open(path).ok())??);
        let origin = super::text(super::real(path).parent()?);
        match FileKind::parse(&data).ok()? {
            FileKind::Elf32 => parse::<Header32>(&data, &origin),
            FileKind::Elf64 => parse::<Header64>(&data, &origin),
            _ => None,
        }
    }

    pub fn suits(&self, process: &Binary) -> bool {
        self.binary.arch == process.arch && self.binary.bits == process.bits
    }
}

impl Functions {
    pub fn of(bytes: &[u8]) -> Self {
        functions::<Header64>(bytes).or_else(|| functions::<Header32>(bytes)).unwrap_or_default()
    }
}

/// A file's machine code.
pub fn code(bytes: &[u8]) -> Option<Vec<u8>> {
    Some(object::File::parse(bytes).ok()?.section_by_name(".text")?.data().ok()?.to_vec())
}

fn parse<H: FileHeader<Endian = Endianness>>(data: &ReadCache<File>, origin: &str) -> Option<Elf> {
    let header = H::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let segments = header.program_headers(endian, data).ok()?;
    let interpreter = segments.iter().find_map(|segment| segment.interpreter(endian, data).ok()?);
    let dynamic = segments.iter().find_map(|segment| segment.dynamic(endian, data).ok()?);
    let values = |tag| {
        let entries = dynamic.unwrap_or_default().iter();
        entries
            .filter(move |entry| entry.d_tag(endian) == tag)
            .map(|entry| entry.d_val(endian).into())
    };
    let table = values(elf::DT_STRTAB).next().and_then(|address: u64| {
        segments.iter().filter(|segment| segment.p_type(endian) == elf::PT_LOAD).find_map(
            |segment| {
                let (start, size) = segment.file_range(endian);
                let within = address.checked_sub(segment.p_vaddr(endian).into())?;
                start.checked_add(within).filter(|_| within < size)
            },
        )
    });
    let strings = |tag| -> Vec<String> {
        let string = |offset: u64| {
            let range = table?.checked_add(offset)?..data.len().ok()?;
            Some(String::from_utf8_lossy(data.read_bytes_at_until(range, 0).ok()?).into_owned())
        };
        values(tag).filter_map(string).collect()
    };
    let folders = |tag| -> Vec<String> {
        let list = strings(tag).join(":").replace("${ORIGIN}", origin).replace("$ORIGIN", origin);
        list.split(':').filter(|folder| !folder.is_empty()).map(str::to_owned).collect()
    };
    let (needed, runpath) = (strings(elf::DT_NEEDED), folders(elf::DT_RUNPATH));
    let arch = match header.e_machine(endian) {
        elf::EM_X86_64 => "x86_64",
        elf::EM_386 => "x86",
        elf::EM_AARCH64 => "aarch64",
        elf::EM_ARM => "arm",
        elf::EM_RISCV => "riscv64",
        elf::EM_PPC64 => "powerpc64",
        elf::EM_LOONGARCH => "loongarch64",
        elf::EM_S390 => "s390x",
        _ => "unknown",
    };
    let libc = libc(&String::from_utf8_lossy(interpreter.unwrap_or_default()), &needed);
    Some(Elf {
        binary: Binary {
            arch: arch.to_owned(),
            bits: if header.is_class_64() { 64 } else { 32 },
            libc,
        },
        rpath: if runpath.is_empty() { folders(elf::DT_RPATH) } else { Vec::new() },
        needed,
        runpath,
    })
}

fn libc(interpreter: &str, needed: &[String]) -> Option<Libc> {
    let needs = |start: &str| needed.iter().any(|name| name.starts_with(start));
    if interpreter.contains("ld-musl") || needs("libc.musl") {
        Some(Libc::Musl)
    } else if interpreter.contains("/ld-linux") || needs("libc.so.6") {
        Some(Libc::Glibc)
    } else {
        (interpreter.contains("/bin/linker") || needs("libc.so")).then_some(Libc::Bionic)
    }
}

fn functions<H: FileHeader<Endian = Endianness>>(data: &[u8]) -> Option<Functions> {
    let header = H::parse(data).ok()?;
    let endian = header.endian().ok()?;
    let symbols =
        header.sections(endian, data).ok()?.symbols(endian, data, elf::SHT_DYNSYM).ok()?;
    let mut functions = Functions::default();
    for symbol in symbols.iter() {
        let name = String::from_utf8_lossy(symbols.symbol_name(endian, symbol).unwrap_or_default());
        if clforge_opencl::Function::find(&name).is_none() {
            continue;
        }
        if !symbol.is_undefined(endian) {
            functions.exported.push(name.into_owned());
        } else if !symbol.is_weak() {
            functions.imported.push(name.into_owned());
        }
    }
    Some(functions)
}
