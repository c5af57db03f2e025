//! What Android's system libraries export, and the files that stand in for the NDK's sysroot.

mod symbols;

use std::collections::HashSet;
use std::ops::RangeInclusive;

pub use symbols::{Symbol, symbols};

use crate::Arch;
use crate::stub::{self, Export};

/// From the first level with 64-bit ABIs to the newest that the symbol table knows.
pub const API_LEVELS: RangeInclusive<u32> = 21..=37;

/// The page size that a 64-bit library must be aligned for.
pub const PAGE_SIZE: u64 = 16384;

/// The platform's libraries that the NDK has stubs of, besides bionic's own.
pub(crate) const NDK_LIBRARIES: [&str; 19] = [
    "aaudio",
    "amidi",
    "android",
    "binder_ndk",
    "camera2ndk",
    "EGL",
    "GLESv1_CM",
    "GLESv2",
    "GLESv3",
    "icu",
    "jnigraphics",
    "mediandk",
    "nativehelper",
    "nativewindow",
    "neuralnetworks",
    "OpenMAXAL",
    "OpenSLES",
    "sync",
    "vulkan",
];

/// The first object of a program. [`START_SOURCE`] with `PROGRAM` defined.
pub const PROGRAM_START: &str = "start_program.o";
/// The first object of a shared library.
pub const LIBRARY_START: &str = "start_library.o";
pub const START_SOURCE: &str = include_str!("../../runtime/start.c");
/// The source of thread-local variables for C, in `libclforge_rt.a`.
pub const EMULATED_TLS_SOURCE: &str = include_str!("../../runtime/emulated_tls.c");
/// What LLVM's libunwind needs of bionic's headers. It stands in for each of [`UNWINDER_HEADERS`].
pub const UNWINDER_DECLARATIONS: &str = include_str!("../../runtime/unwinder_declarations.h");
pub const UNWINDER_HEADERS: &str = "assert.h dlfcn.h elf.h errno.h inttypes.h link.h pthread.h \
    signal.h stdio.h stdlib.h string.h sys/auxv.h sys/syscall.h unistd.h";

/// Goes before `<sys/types.h>`, also the NDK's.
pub const BYTE_ORDER_HEADER: &str = include_str!("../../runtime/byte_order.h");
pub const LOG_HEADER: &str = include_str!("../../runtime/android_log.h");

/// Everything that the generated files are made from, to tell one clforge's from another's.
pub const INPUTS: [&str; 6] = [
    symbols::TABLE,
    LOG_HEADER,
    START_SOURCE,
    EMULATED_TLS_SOURCE,
    UNWINDER_DECLARATIONS,
    UNWINDER_HEADERS,
];

/// The name and contents of each system library's link stub, with what `api_level` has.
pub fn system_stubs(arch: Arch, api_level: u32) -> Vec<(String, Vec<u8>)> {
    let stub = |library| {
        let exports: Vec<_> = symbols(arch)
            .filter(|symbol| symbol.library == library && symbol.since <= api_level)
            // The unwinder is linked in at every level, as the NDK does it. Half of it must not
            // come from libc.
            .filter(|it| !it.name.starts_with("_Unwind_") && !it.name.starts_with("__aeabi_unwind"))
            .map(|it| Export {
                name: it.name,
                is_data: it.is_data,
                version: it.version_at(api_level),
            })
            .collect();
        let soname = format!("{library}.so");
        stub::shared_library(arch, &soname, &exports).map(|bytes| (soname, bytes))
    };
    ["libc", "libm", "libdl", "liblog"].into_iter().filter_map(stub).collect()
}

/// zig's compiler routines come in one `object` with its own `memcpy`, `sin` and the like, which
/// would take the place of bionic's. This makes imports of those.
pub fn defer_to_bionic(arch: Arch, object: &mut [u8]) -> Option<()> {
    let names = symbols(arch).map(|it| it.name).filter(|name| !name.starts_with("__aeabi"));
    let names: HashSet<_> = names.collect();
    // The visibility and the section.
    stub::edit_definitions(object, |name| names.contains(name), &[0; 3])
}

#[cfg(test)]
mod tests {
    use object::{Object, ObjectSymbol};

    use super::*;

    fn libc_has(arch: Arch, api_level: u32, name: &str) -> bool {
        let (_, bytes) = system_stubs(arch, api_level).remove(0);
        let file = object::File::parse(&*bytes).unwrap();
        assert_eq!(file.is_64(), arch.is_64_bit());
        file.dynamic_symbols().any(|symbol| symbol.name() == Ok(name))
    }

    #[test]
    fn a_stub_has_only_what_its_level_has() {
        for arch in [Arch::Arm, Arch::Arm64, Arch::X86_64] {
            assert!(libc_has(arch, 21, "malloc") && libc_has(arch, 28, "getrandom"));
            assert!(!libc_has(arch, 27, "getrandom") && !libc_has(arch, 35, "_Unwind_Resume"));
        }
    }
}
