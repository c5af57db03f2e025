//! What people ship is opened, and what cannot be is named.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use clforge_testkit::write;
use zip::write::SimpleFileOptions;

use crate::packages::zip;
use crate::workshop::{Workshop, calls, defines};
use crate::{audit, finds, passes};

/// Makes the folder `app`, with a program that reaches its library through a link.
pub fn release(shop: &Workshop, functions: &str) {
    shop.library("app/usr/lib/libown.so.1.0", &defines("own"), "-Wl,-soname,libown.so.1");
    let flags = "app/usr/lib/libown.so.1.0 -Wl,-rpath,$ORIGIN/../lib";
    shop.program("app/usr/bin/app", &calls(&format!("own {functions}")), flags);
    // They are there already when a test builds a second time.
    let _ = symlink("libown.so.1.0", shop.path("app/usr/lib/libown.so.1"));
    let _ = symlink("usr/bin/app", shop.path("app/AppRun"));
}

fn launcher(shop: &Workshop) -> Vec<u8> {
    let mut bytes = fs::read(shop.link("launcher", "void _start(void) {}", "-static")).unwrap();
    bytes[8..11].copy_from_slice(b"AI\x02");
    bytes
}

pub fn appimage(shop: &Workshop, method: &str) -> PathBuf {
    let options = format!("-quiet -noappend -b 4096 -processors 1 -comp {method}");
    shop.tool("mksquashfs", &format!("app image -all-root -all-time 0 -mkfs-time 0 {options}"));
    let image = fs::read(shop.path("image")).unwrap();
    write(shop.path(&format!("{method}.AppImage")), [launcher(shop), image].concat())
}

pub fn program_mode() -> SimpleFileOptions {
    SimpleFileOptions::default().unix_permissions(0o755)
}

/// The folder `app`, packed in each way.
pub fn every_container(shop: &Workshop) -> Vec<PathBuf> {
    let tar = |name: &str| {
        let same_bytes = "--sort=name --mtime=@0 --owner=0 --group=0";
        shop.tool("tar", &format!("--create --auto-compress {same_bytes} --file {name} ./app"));
        shop.path(name)
    };
    let read = |name| fs::read(shop.path(name)).unwrap();
    let (program, library) = (read("app/usr/bin/app"), read("app/usr/lib/libown.so.1"));
    let entries = [("bin/app", &program[..]), ("lib/libown.so.1", &library)];
    let mut all = Vec::from(["a.tar", "a.tgz", "a.tar.bz2", "a.tar.xz", "a.tar.zst"].map(tar));
    all.extend(["gzip", "xz", "zstd"].map(|method| appimage(shop, method)));
    all.push(zip(&shop.path("a.zip"), &entries, program_mode()));
    all.push(zip(&shop.path("nested.zip"), &[("a.tgz", &read("a.tgz"))], program_mode()));
    all
}

#[test]
#[ignore = "needs clang, lld, mksquashfs, xz, zstd and bzip2"]
fn a_fault_is_found_however_it_is_packed() {
    let shop = Workshop::linux("x86_64");
    release(&shop, "malloc dlopen");
    fs::create_dir(shop.path("all")).unwrap();
    let containers = every_container(&shop);
    for container in &containers {
        passes(container, "--target linux-x86_64 --glibc 2.34");
        finds(container, "--glibc 2.17", "error glibc-too-new").says("bin/app needs glibc 2.34");
        fs::copy(container, shop.path("all").join(container.file_name().unwrap())).unwrap();
    }
    let ran = finds(&shop.path("all"), "--glibc 2.17", "error glibc-too-new");
    assert_eq!(ran.json()["findings"].as_array().unwrap().len(), containers.len());
    ran.says("nested.zip/a.tgz/app/usr/bin/app");
}

#[test]
#[ignore = "needs clang, lld and mksquashfs"]
fn a_cut_or_stripped_appimage_is_broken() {
    let shop = Workshop::linux("x86_64");
    release(&shop, "malloc");
    let whole = fs::read(appimage(&shop, "gzip")).unwrap();
    let end = launcher(&shop).len();
    shop.tool("llvm-strip-15", "gzip.AppImage -o stripped.AppImage");
    let cuts = [end, end + 200].map(|at| write(shop.path(&format!("{at}")), &whole[..at]));
    for broken in cuts.into_iter().chain([shop.path("stripped.AppImage")]) {
        finds(&broken, "", "error unreadable-file").says("broken AppImage");
    }
    finds(&appimage(&shop, "lzo"), "", "error not-examined").says("LZO");
    fs::remove_file(shop.path("app/AppRun")).unwrap();
    finds(&appimage(&shop, "gzip"), "", "error unreadable-file").says("no AppRun");

    // A script sets the library path, so the program needs none of its own.
    shop.program("app/usr/bin/app", &calls("own"), "app/usr/lib/libown.so.1.0");
    write(shop.path("app/AppRun"), "#!/bin/sh\n");
    shop.tool("chmod", "+x app/AppRun");
    passes(&appimage(&shop, "gzip"), "");
}

#[test]
#[ignore = "needs clang and lld"]
fn an_archive_keeps_links_and_permissions() {
    let shop = Workshop::linux("x86_64");
    release(&shop, "malloc");
    let tar = |options: &str| {
        shop.tool("tar", &format!("--create --file a.tar {options} app"));
        shop.path("a.tar")
    };
    finds(&tar("--mode=a-x"), "", "error not-executable").says("app/usr/bin/app");
    finds(&tar("--exclude=*.1.0"), "", "error library-not-shipped, error not-examined")
        .says("a link to libown.so.1.0");
    let library = shop.path("app/usr/lib/libown.so.1");
    fs::remove_file(&library).unwrap();
    fs::hard_link(shop.path("app/usr/lib/libown.so.1.0"), shop.path("app/first.so")).unwrap();
    fs::hard_link(shop.path("app/first.so"), library).unwrap();
    passes(&tar("--sort=name"), "");

    symlink("usr", shop.path("app/inside")).unwrap();
    passes(&shop.path("app"), "");
    symlink("../sdk", shop.path("app/outside")).unwrap();
    finds(&shop.path("app"), "", "error not-examined").says("outside");
}

#[test]
#[ignore = "needs clang and lld"]
fn what_cannot_be_judged_is_named_and_is_no_pass() {
    let shop = Workshop::linux("x86_64");
    let good = fs::read(shop.program("good", &calls("malloc"), "")).unwrap();
    let made = |name, flags| fs::read(shop.link(name, &calls("malloc"), flags)).unwrap();
    made("elf.o", "-c");
    made("bitcode.o", "-c -flto");
    shop.tool("llvm-ar-15", "rcs mixed.a elf.o bitcode.o");
    let samples = [
        ("app", b"\0asm\x01\0\0\0".to_vec()),
        ("app.msi", vec![7; 600]),
        ("app.deb", b"!<arch>\ndebian-binary   ".to_vec()),
        ("app.dmg", vec![7; 600]),
        ("app.sh", b"#!/bin/sh\nexit\n\x1f\x8b\x08\0".to_vec()),
        ("mixed.a", fs::read(shop.path("mixed.a")).unwrap()),
    ];
    for (index, (name, bytes)) in samples.iter().enumerate() {
        let folder = write(shop.path(&format!("{index}/{name}")), bytes).with_file_name("");
        write(folder.join("good"), &good);
        let archive = zip(&shop.path("a.zip"), &[("good", &good), (name, bytes)], program_mode());
        for file in [folder, archive] {
            let ran = finds(&file, "", "error not-examined");
            assert_eq!(ran.json()["unexamined"][0]["name"], *name);
            finds(&file, &format!("--allow-unexamined {name}"), "info not-examined").says(name);
        }
    }
    let text = audit(&shop.path("3"), "--allow-unexamined *.dmg").success().stdout;
    assert!(text.contains("app.dmg") && !text.contains("no findings"), "{text}");
    let lone = shop.path("3/app.dmg");
    finds(&lone, "--allow-unexamined *", "error nothing-examined, info not-examined");
    for flag in ["--allow-unexamined *.dll", "--platform 24", "--macos-min 12"] {
        audit(&shop.path("good"), flag).exits(2).says("leave it out");
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn a_wheel_is_held_to_its_tags() {
    let (linux, mac) = (Workshop::linux("x86_64"), Workshop::macos("x86_64"));
    let elf = fs::read(linux.library("own.so", &calls("dlopen"), "")).unwrap();
    let macho = fs::read(mac.library("own.so", &calls("malloc"), "")).unwrap();
    let wheel = |tag: &str, code: &[u8]| {
        let path = linux.path(&format!("own-1.0-cp312-abi3-{tag}.whl"));
        zip(&path, &[("own/own.so", code)], SimpleFileOptions::default())
    };
    passes(&wheel("manylinux_2_34_x86_64", &elf), "");
    passes(&wheel("macosx_11_0_x86_64", &macho), "");
    finds(
        &wheel("manylinux_2_34_x86_64", &elf),
        "--glibc 2.31",
        "error minimum-mismatch, error glibc-too-new",
    );
    let both = wheel("manylinux2014_x86_64.manylinux_2_34_x86_64", &elf);
    finds(&both, "--glibc 2.36", "error glibc-too-new").says("newer than 2.17");
    finds(&wheel("macosx_10_15_x86_64", &macho), "", "error macos-too-new");
    finds(&wheel("macosx_11_0_universal2", &macho), "", "error wheel-mismatch");
    for tag in ["manylinux_2_34_aarch64", "musllinux_1_2_x86_64", "win_amd64", "any"] {
        finds(&wheel(tag, &elf), "--glibc 2.34", "error wheel-mismatch");
    }
    let entries =
        [("own.so", &elf[..]), ("own-1.dist-info/WHEEL", b"Tag: py3-none-manylinux1_x86_64\r\n")];
    finds(&zip(&linux.path("own.whl"), &entries, program_mode()), "", "error glibc-too-new");
}

#[test]
#[ignore = "needs clang and lld"]
fn detached_symbols_are_not_held_to_a_loaders_rules() {
    let shop = Workshop::arm64();
    shop.library("libapp.so", &calls("malloc"), "");
    fs::create_dir_all(shop.path("debug/.build-id/ab")).unwrap();
    shop.tool("llvm-objcopy-15", "--only-keep-debug libapp.so debug/.build-id/ab/cd.debug");
    passes(&shop.path("debug"), "");
}
