//! The text stubs that stand in for Apple's SDK, and universal files.

use std::collections::BTreeSet;

use object::macho;

use crate::Arch;

/// The source that decides what the stubs hold, to tell one clforge's from another's.
pub const RULES: &str = include_str!("macos.rs");
const OPENCL: &str = "/System/Library/Frameworks/OpenCL.framework/Versions/A/OpenCL";
/// Apple silicon's page size, as a power of two. A slice is mapped straight from the file.
const SLICE_ALIGNMENT: u32 = 14;

const EXTENSIONS: &str = include_str!("../runtime/apple_cl_ext.h");
/// What `<OpenCL/...>` names on a Mac, made from Khronos's headers in `<CL/...>`.
pub const OPENCL_HEADERS: [(&str, &str); 6] = [
    ("cl.h", include_str!("../runtime/apple_cl.h")),
    ("cl_ext.h", EXTENSIONS),
    ("cl_gl.h", "#include <OpenCL/cl.h>\n#include <CL/cl_gl.h>\n"),
    ("cl_gl_ext.h", "#include <OpenCL/cl_gl.h>\n"),
    ("cl_platform.h", "#include <OpenCL/cl.h>\n"),
    ("opencl.h", "#include <OpenCL/cl_gl.h>\n#include <OpenCL/cl_ext.h>\n"),
];

/// A `.tbd` file for OpenCL.framework. It also serves as `libOpenCL.tbd`.
pub fn opencl_stub(arch: Arch, functions: &[&str]) -> String {
    let words = EXTENSIONS.split(char::is_whitespace);
    let apples =
        words.filter_map(|it| Some(it.split_once('(')?.0)).filter(|it| it.ends_with("APPLE"));
    text_stub(arch, OPENCL, functions.iter().copied().chain(apples).map(|name| format!("_{name}")))
}

/// The `.tbd` files of `usr/lib`, by name, with the symbols that `listing` has for `arch`.
///
/// `listing` is a libSystem stub in Apple's format, such as zig carries. It is not used as it is,
/// since a linker refuses the whole file for one architecture that it does not know.
pub fn system_stubs(arch: Arch, listing: &str) -> Vec<(String, String)> {
    let system = text_stub(arch, "/usr/lib/libSystem.B.dylib", listed_symbols(arch, listing));
    let iconv = ["_iconv", "_iconv_open", "_iconv_close"].map(str::to_owned);
    let same_library = ["System", "c", "m", "dl", "pthread"];
    let mut stubs = same_library.map(|name| (format!("lib{name}.tbd"), system.clone())).to_vec();
    stubs.push(("libiconv.tbd".to_owned(), text_stub(arch, "/usr/lib/libiconv.2.dylib", iconv)));
    stubs
}

/// One of Apple's `.tbd` files as lld can read it: it refuses a file that names a variant of arm64e.
pub fn without_variants(stub: &str) -> String {
    stub.replace("arm64e.x1", "arm64e")
}

fn listed_symbols(arch: Arch, listing: &str) -> BTreeSet<String> {
    // Apple silicon has one libSystem, and newer SDKs list it under its own name alone.
    let wanted = [format!("{}-macos", arch.name()), format!("{}e-macos", arch.name())];
    let mut symbols = BTreeSet::new();
    let mut applies = false;
    for (before, list) in listing.split(']').filter_map(|chunk| chunk.rsplit_once('[')) {
        let mut items = list.split(',').map(|item| item.trim().trim_matches('\''));
        match before.split_whitespace().last() {
            Some("targets:") => applies = items.any(|it| wanted.iter().any(|one| one == it)),
            Some("symbols:" | "weak-symbols:") if applies => {
                // A name in `$ld$` is an instruction to Apple's linker.
                symbols.extend(items.filter(|name| !name.starts_with("$ld$")).map(str::to_owned));
            }
            _ => {}
        }
    }
    symbols
}

fn text_stub(arch: Arch, install_name: &str, symbols: impl IntoIterator<Item = String>) -> String {
    let targets = format!("targets: [ {}-macos ]", arch.name());
    let symbols: Vec<_> = symbols.into_iter().map(|name| format!("'{name}'")).collect();
    let symbols = symbols.join(",\n      ");
    format!(
        "--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: '{install_name}'\n\
         exports:\n  - {targets}\n    symbols: [\n      {symbols} ]\n...\n"
    )
}

/// One file that holds a program or library for each architecture, as `lipo -create` makes it.
/// `None` if the slices pass the format's 4 GiB, or one is for no Mac.
pub fn universal(slices: &[(Arch, Vec<u8>)]) -> Option<Vec<u8>> {
    let mut header = vec![macho::FAT_MAGIC, u32::try_from(slices.len()).ok()?];
    let mut file = vec![0; 1 << SLICE_ALIGNMENT];
    for (arch, bytes) in slices {
        let (cpu, subtype) = match arch {
            Arch::Arm64 => (macho::CPU_TYPE_ARM64.0, macho::CPU_SUBTYPE_ARM64_ALL.0),
            Arch::X86_64 => (macho::CPU_TYPE_X86_64.0, macho::CPU_SUBTYPE_X86_64_ALL.0),
            Arch::Arm | Arch::Other => return None,
        };
        file.resize(file.len().next_multiple_of(1 << SLICE_ALIGNMENT), 0);
        let (offset, size) = (file.len().try_into().ok()?, bytes.len().try_into().ok()?);
        header.extend([cpu, subtype, offset, size, SLICE_ALIGNMENT]);
        file.extend_from_slice(bytes);
    }
    let header: Vec<u8> = header.into_iter().flat_map(u32::to_be_bytes).collect();
    file.get_mut(..header.len())?.copy_from_slice(&header);
    Some(file)
}

#[cfg(test)]
mod tests {
    use object::read::macho::{FatArch, MachOFatFile32};

    use super::*;

    #[test]
    fn each_architecture_gets_its_own_symbols() {
        let listing = "exports:\n  - targets: [ x86_64-macos,\n arm64-macos, arm64e.x1-macos ]\n\
            symbols: [ _open, '$ld$hide$os10.4$_x' ]\n objc-classes: [ OS_object ]\n\
            - targets: [ x86_64-macos ]\n symbols: [ '_stat$INODE64' ]\n weak-symbols: [ _w ]";
        let listed = |arch| Vec::from_iter(listed_symbols(arch, listing));
        assert_eq!(listed(Arch::Arm64), ["_open"]);
        assert_eq!(listed(Arch::X86_64), ["_open", "_stat$INODE64", "_w"]);
        let newer = listing.replace("arm64-macos", "arm64e-macos");
        assert_eq!(Vec::from_iter(listed_symbols(Arch::Arm64, &newer)), ["_open"]);
    }

    #[test]
    fn a_universal_file_gives_its_slices_back_on_page_boundaries() {
        let slices = [(Arch::Arm64, vec![1; 20_000]), (Arch::X86_64, vec![2; 3])];
        let file = universal(&slices).unwrap();
        let read = MachOFatFile32::parse(&*file).unwrap().arches();
        let machines = [object::Architecture::Aarch64, object::Architecture::X86_64];
        assert_eq!(read.iter().map(FatArch::architecture).collect::<Vec<_>>(), machines);
        for (slice, (_, bytes)) in read.iter().zip(&slices) {
            assert_eq!((slice.data(&*file).unwrap(), slice.offset() % 16384), (&bytes[..], 0));
        }
    }
}
