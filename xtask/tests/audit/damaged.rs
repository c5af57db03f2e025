//! A damaged file gets a message, never a panic, and never a pass that it would not have had whole.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::Command;

use clforge_testkit::{run, write};
use zip::write::SimpleFileOptions;

use crate::archives::{appimage, every_container, release};
use crate::packages::{compiled, manifest, zip};
use crate::workshop::{Workshop, calls};
use crate::{audit, finds};

#[test]
fn what_is_no_binary_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let zipped = |name, entry, bytes: &[u8]| {
        zip(&path(name), &[(entry, bytes)], SimpleFileOptions::default())
    };
    for (file, message) in [
        (path("absent"), "No such file"),
        (write(path("empty"), ""), "is empty"),
        (write(path("script"), "#!/bin/sh\n"), "is none of them"),
        (write(path("Main.class"), b"\xca\xfe\xba\xbe\0\0\0\x34"), "is none of them"),
        (write(path("short"), b"\x7fELF\x02\x01\x01"), "damaged"),
        (write(path("cut.apk"), b"PK\x03\x04"), "damaged"),
        (zipped("texts.apk", "a", b"a"), "no AndroidManifest.xml"),
        (write(path("page.tar.gz"), "<html>404</html>"), "not what its name says"),
        (zipped("open.aar", "AndroidManifest.xml", b"<manifest><application>"), "ends inside"),
        (write(path("bomb.gz"), gzip(&vec![0; 1 << 20]).repeat(4000)), "zip bomb"),
        (write(path("deep"), (0..7).fold(vec![0], |bytes, _| gzip(&bytes))), "6 times over"),
        ("/dev/null".into(), "not a regular file"),
    ] {
        finds(&file, "", "error unreadable-file").says(message);
    }
    for file in [write(path("texts/a"), "a").with_file_name(""), zipped("texts.zip", "a", b"a")] {
        finds(&file, "", "error nothing-examined");
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Cut short, or with a few bytes changed, most often among the headers.
fn damage(bytes: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    if random.u8(..8) == 0 {
        bytes.truncate(random.usize(..bytes.len()));
        return bytes;
    }
    let used: Vec<_> = (0..bytes.len()).filter(|at| bytes[*at] != 0).collect();
    for _ in 0..random.usize(1..6) {
        let at = (used[random.usize(..used.len())] + random.usize(..8)).min(bytes.len() - 1);
        bytes[at] = [0, 0x7f, 0x80, 0xff, random.u8(..)][random.usize(..5)];
    }
    bytes
}

#[test]
#[ignore = "needs clang, lld and aapt"]
fn damage_of_any_kind_ends_in_a_report() {
    let (phone, mac, source) = (Workshop::arm64(), Workshop::macos("arm64"), calls("malloc"));
    phone.link("use.o", &source, "-c");
    phone.tool("llvm-ar-15", "rcs lib.a use.o");
    let program = mac.program("program", &source, "");
    mac.tool("llvm-lipo-15", "-create program -output fat");
    let linux = Workshop::linux("x86_64");
    let library = phone.library("lib.so", &source, "");
    let files =
        [library, phone.path("lib.a"), program, mac.path("fat"), linux.program("it", &source, "")];
    let mut originals = Vec::from(files.map(|file| fs::read(file).unwrap()));
    let manifest = compiled(&phone, &manifest(35, ">"));
    let apk = |name: &str, manifest: &[u8], code: &[u8]| {
        let entries = [("AndroidManifest.xml", manifest), ("lib/arm64-v8a/lib.so", code)];
        zip(&phone.path(name), &entries, SimpleFileOptions::default())
    };
    originals.push(fs::read(apk("whole.apk", &manifest, &originals[0])).unwrap());

    let (mut random, mut damaged) = (fastrand::Rng::with_seed(3), Vec::new());
    for round in 0..200 {
        for (index, bytes) in originals.iter().enumerate() {
            damaged
                .push(write(phone.path(&format!("{round}-{index}")), damage(bytes, &mut random)));
        }
        damaged.push(apk(&format!("{round}.apk"), &damage(&manifest, &mut random), &originals[0]));
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_clforge"));
    let document = run(command.args(["audit", "--json"]).args(&damaged)).exits(1).json();
    assert_eq!(document["files"].as_array().unwrap().len(), damaged.len());
    let findings = document["findings"].as_array().unwrap();
    let refused = findings.iter().filter(|finding| finding["id"] == "unreadable-file").count();
    assert!((damaged.len() / 10..damaged.len()).contains(&refused), "{refused} were refused");
}

#[test]
#[ignore = "needs clang, lld, mksquashfs, xz, zstd and bzip2"]
fn no_damage_to_a_container_hides_the_fault_in_it() {
    let shop = Workshop::linux("x86_64");
    release(&shop, "malloc dlopen");
    let (mut random, mut folders) = (fastrand::Rng::with_seed(13), Vec::new());
    for container in every_container(&shop) {
        let (bytes, name) = (fs::read(&container).unwrap(), container.file_name().unwrap());
        // These have no checksum of their contents, so a changed byte just makes another program.
        let only_cut = name == "a.tar" || name == "zstd.AppImage";
        for round in 0..40 {
            let folder = shop.path(&format!("{round}-{}", name.display()));
            let cut = bytes[..random.usize(..bytes.len() / 512 + 1) * 512].to_vec();
            write(folder.join(name), if only_cut { cut } else { damage(&bytes, &mut random) });
            // With a sound file beside it, a container that was passed over would mean a pass.
            fs::copy(shop.path("app/usr/lib/libown.so.1.0"), folder.join("libown.so.1")).unwrap();
            folders.push(folder);
        }
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_clforge"));
    let document = run(command.args(["audit", "--json", "--glibc", "2.17"]).args(&folders)).json();
    let findings = document["findings"].as_array().unwrap();
    for folder in folders.iter().map(|folder| folder.to_str().unwrap()) {
        let fails = findings.iter().any(|it| it["file"] == folder && it["severity"] == "error");
        assert!(fails, "{folder} passes");
    }
}

/// Its blocks have no checksum, so some damage just makes other files, which may well be sound.
#[test]
#[ignore = "needs clang, lld and squashfs-tools"]
fn a_damaged_zstd_appimage_passes_only_if_what_unsquashfs_makes_of_it_does() {
    let shop = Workshop::linux("x86_64");
    release(&shop, "malloc dlopen");
    let whole = fs::read(appimage(&shop, "zstd")).unwrap();
    let image = fs::read(shop.path("image")).unwrap();
    let (launcher, mut random) = (&whole[..whole.len() - image.len()], fastrand::Rng::with_seed(7));
    let passes = |file: &Path| audit(file, "--glibc 2.17").code == Some(0);
    assert!(!passes(&shop.path("zstd.AppImage")) && !passes(&shop.path("app")));
    for round in 0..100 {
        let damaged = damage(&image, &mut random);
        if passes(&write(shop.path("damaged.AppImage"), [launcher, &damaged].concat())) {
            write(shop.path("damaged"), damaged);
            shop.tool("unsquashfs", &format!("-quiet -dest {round} damaged"));
            assert!(passes(&shop.path(&round.to_string())), "round {round}");
        }
    }
}
