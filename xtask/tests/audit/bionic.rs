//! What Android's loader refuses. Android 9's own gives its verdict on the same files.

use std::path::PathBuf;

use crate::workshop::{Workshop, calls, defines, patch};
use crate::{finds, passes};

const TLS: &str = "__thread long n = 1; long use(void) { return ++n; }";
const POINTERS: &str = "static int a; int *list[] = { &a, &a, &a };";
const REFUSED: &str = "error refused-by-loader";
const TOO_NEW: &str = "error api-level-too-new";

/// Libraries that Android 9 refuses: the file, the finding, its evidence, and the loader's words.
fn refused(shop: &Workshop) -> Vec<(PathBuf, &'static str, &'static str, &'static str)> {
    let source = calls("malloc");
    let with = |name, source: &str, flags| shop.library(name, source, flags);
    let edited = |name, from: &[u64], to: &[u64]| {
        let bytes = |words: &[u64]| Vec::from_iter(words.iter().flat_map(|it| it.to_le_bytes()));
        patch(with(name, &source, ""), &bytes(from), &bytes(to))
    };
    let bare = with("libbare.so", &source, "");
    shop.tool("llvm-objcopy-15", "--strip-sections libbare.so");
    let writable = "__asm__(\".section .wx, \\\"awx\\\"\\nnop\");";
    let text = "__asm__(\".text\\n.p2align 3\\n.quad malloc\");";
    let packed = "-Wl,--pack-dyn-relocs=android";
    let (jump_slot, dt_syment) = (1 << 32 | 1026, 11);
    vec![
        (
            with("libtls.so", TLS, "-fno-emulated-tls"),
            TOO_NEW,
            "ELF TLS (from 29)",
            "unsupported ELF TLS",
        ),
        (
            with("libboth.so", TLS, "-fno-emulated-tls -Wl,--pack-dyn-relocs=android"),
            TOO_NEW,
            "ELF TLS",
            "unsupported ELF TLS",
        ),
        (bare, REFUSED, "no section headers", "e_shentsize"),
        (with("libwx.so", writable, ""), REFUSED, "writable and executable", "load segments"),
        (
            with("libtext.so", text, "-Wl,-z,notext"),
            "error position-dependent",
            "text",
            "text relocations",
        ),
        (edited("libtype.so", &[jump_slot], &[1 << 32 | 300]), REFUSED, "type 300", "reloc"),
        (
            edited("libsize.so", &[dt_syment, 24], &[dt_syment, 16]),
            REFUSED,
            "DT_SYMENT",
            "DT_SYMENT",
        ),
        (
            with("libopen.so", "extern int gone; int *at = &gone;", packed),
            "error unresolved-import",
            "gone",
            "cannot locate",
        ),
    ]
}

#[test]
#[ignore = "needs clang and lld"]
fn each_refusal_is_an_error_with_its_cause() {
    let shop = Workshop::arm64();
    for (file, finding, evidence, _) in refused(&shop) {
        finds(&file, "--platform 28", finding).says(evidence);
    }
    let fixed = shop.library("libie.so", TLS, "-fno-emulated-tls -ftls-model=initial-exec");
    finds(&fixed, "--platform 29", REFUSED).says("initial-exec");
    shop.library("libpath.so", &defines("help"), "-Wl,-soname,/usr/lib/libpath.so");
    finds(&shop.library("libuser.so", &calls("help"), "libpath.so"), "", "error build-path");
}

#[test]
#[ignore = "needs clang and lld"]
fn each_feature_of_the_loader_has_its_first_level() {
    let ifunc = "static void a(void) {} static void *pick(void) { return a; }
        void f(void) __attribute__((ifunc(\"pick\")));";
    let tls =
        format!("{TLS} void __tls_get_addr(void) {{}} void __aeabi_unwind_cpp_pr0(void) {{}}");
    for triple in ["aarch64-linux-android", "armv7a-linux-androideabi", "x86_64-linux-android"] {
        let shop = Workshop::android(triple);
        for (source, flags, since) in [
            (POINTERS, "-Wl,--pack-dyn-relocs=android", 23),
            (ifunc, "", 23),
            (POINTERS, "-Wl,--pack-dyn-relocs=relr,--use-android-relr-tags", 28),
            (&tls, "-fno-emulated-tls", 29),
            (POINTERS, "-Wl,--pack-dyn-relocs=relr", 30),
        ] {
            let file = shop.library("lib.so", source, flags);
            finds(&file, &format!("--platform {}", since - 1), TOO_NEW);
            let ran = passes(&file, &format!("--platform {since}"));
            assert_eq!(ran.json()["binaries"][0]["api_level"], since, "{triple} {flags}");
        }
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn an_arm_programs_thread_local_variables_leave_room_for_bionics() {
    for (triple, least) in [("aarch64-linux-android", 64), ("armv7a-linux-androideabi", 32)] {
        let shop = Workshop::android(triple);
        let aligned = |to| {
            let source = format!("_Alignas({to}) __thread long n = 1; void use(void) {{}}");
            shop.program("program", &source, "-fno-emulated-tls")
        };
        finds(&aligned(least / 2), "--platform 29", REFUSED).says(&format!("not {least}"));
        passes(&aligned(least), "--platform 29");
        finds(&aligned(least), "--platform 28", TOO_NEW);
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn relro_must_not_share_a_16_kib_page_with_data() {
    let shop = Workshop::arm64();
    let source = "static int a; int *const fixed[] = { &a }; int data[3000] = { 1 };";
    let ending_on = |page: u32| {
        let script = format!(
            "PHDRS {{ text PT_LOAD FILEHDR PHDRS; data PT_LOAD; dyn PT_DYNAMIC; ro 0x6474e552; }}
             SECTIONS {{ . = SIZEOF_HEADERS; .dynsym : {{}} :text .text : {{}} :text . = 0x4e00;
               .dynamic : {{}} :data :ro :dyn
               .data.rel.ro : {{ *(.data.rel.ro*) . = ALIGN({page}); }} :data :ro
               .data : {{}} :data .bss : {{}} :data }}"
        );
        clforge_testkit::write(shop.path("old.ld"), script);
        shop.library("lib.so", source, "-Wl,-T,old.ld")
    };
    finds(&ending_on(4096), "", "error page-alignment").says("RELRO").says("common-page-size");
    passes(&ending_on(16384), "");
    // lld starts the data on a page of its own.
    passes(&shop.library("lib.so", source, "-Wl,-z,common-page-size=4096"), "");
}

#[test]
#[ignore = "needs clang and lld"]
fn another_library_turns_no_rule_off() {
    let shop = Workshop::arm64();
    shop.stand_in("libandroid.so", "AConfiguration_new ATrace_isEnabled", "");
    let with = |functions, flags| shop.library("lib.so", &calls(functions), flags);
    finds(&with("AConfiguration_new", "-landroid"), "", "info partly-checked").says("AConfig");
    finds(&with("__cxa_pure_virtual", "-landroid"), "", "error unresolved-import")
        .says("c++_shared");
    finds(&with("AConfiguration_new", ""), "", "error unresolved-import");
    let ran = with("ATrace_isEnabled", "-landroid");
    finds(&ran, "--platform 22", "error api-level-too-new, info partly-checked");
    shop.opencl("");
    finds(
        &with("gone clGetPlatformIDs", "-lOpenCL"),
        "",
        "error unresolved-import, warning opencl-linked",
    );
    shop.stand_in("libaway.so", "help", "");
    finds(
        &with("help getrandom", "-laway"),
        "--platform 21",
        "error library-not-shipped, warning api-level-too-new",
    )
    .says("not checked: help");
    // The libraries of a library count too.
    shop.library("libfar.so", &defines("help"), "");
    shop.library("libnear.so", "", "libfar.so");
    passes(&with("help", "libnear.so"), "");
}

#[test]
#[ignore = "needs clang and lld"]
fn a_symbols_version_may_be_newer_than_the_symbol() {
    let shop = Workshop::android("armv7a-linux-androideabi");
    let library = || shop.library("lib.so", &calls("__aeabi_memcpy"), "");
    shop.stand_in("libc.so", "__aeabi_memcpy", "");
    passes(&library(), "--platform 23");
    clforge_testkit::write(shop.path("versions"), "LIBC_N { __aeabi_memcpy; };");
    shop.stand_in("libc.so", "__aeabi_memcpy", "-Wl,--version-script=versions");
    finds(&library(), "--platform 23", TOO_NEW).says("(from 24)");
    passes(&library(), "--platform 24");
}

#[test]
#[ignore = "needs clang and lld"]
fn a_search_path_is_read_from_level_24() {
    let shop = Workshop::arm64();
    shop.library("lib/libown.so", &defines("help"), "");
    let flags = "-Llib -lown -Wl,-rpath,$ORIGIN/../lib";
    let program = shop.program("bin/program", &calls("help"), flags);
    passes(&program, "--platform 24");
    finds(&program, "--platform 23", "error library-not-shipped").says("RUNPATH");
}

mod with_android_root {
    use std::process::Command;

    use clforge_testkit::{android_root, run, tool};

    use super::*;

    #[test]
    #[ignore = "needs clang, lld, qemu and an Android system root"]
    fn android_9_agrees() {
        let (shop, root) = (Workshop::arm64(), android_root());
        shop.stand_in("libdl.so", "dlopen dlerror", "");
        let source = "void *dlopen(const char *, int); char *dlerror(void);
            void use(void) {
                if (dlopen(\"./libtried.so\", 2)) _exit(0);
                char *why = dlerror(); write(1, why, strlen(why)); _exit(1);
            }";
        let opener = shop.program(
            "opener",
            source,
            "-ldl -Wl,--unresolved-symbols=ignore-all -Wl,-z,undefs",
        );
        let open = |file: &PathBuf| {
            std::fs::copy(file, shop.path("libtried.so")).unwrap();
            let mut qemu = Command::new(tool("qemu-aarch64"));
            run(qemu.arg("-L").arg(&root).arg(&opener).current_dir(shop.path("")))
        };
        for flags in ["", "-Wl,--pack-dyn-relocs=android+relr,--use-android-relr-tags"] {
            let good = shop.library("libgood.so", &(calls("malloc") + POINTERS), flags);
            passes(&good, "--platform 28");
            open(&good).success();
        }
        for (file, _, _, words) in refused(&shop) {
            open(&file).exits(1).says(words);
        }
    }
}
