use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use clforge_testkit::write;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use crate::workshop::{Workshop, calls, holds};
use crate::{finds, passes};

pub const V2: u32 = 0x7109_871a;
const DECLARED: &str =
    r#"<uses-native-library android:name="libOpenCL.so" android:required="false"/>"#;

pub fn manifest(target_sdk: u32, application: &str) -> String {
    format!(
        r#"<manifest xmlns:android="http://schemas.android.com/apk/res/android" package="a.b">
  <uses-sdk android:minSdkVersion="24" android:targetSdkVersion="{target_sdk}"/>
  <application {application}</application>
</manifest>"#
    )
}

/// As Android's own packager compiles it.
pub fn compiled(shop: &Workshop, manifest: &str) -> Vec<u8> {
    write(shop.path("AndroidManifest.xml"), manifest);
    let framework = "/usr/share/android-framework-res/framework-res.apk";
    shop.tool("aapt", &format!("package -f -M AndroidManifest.xml -I {framework} -F base.apk"));
    let mut apk = ZipArchive::new(File::open(shop.path("base.apk")).unwrap()).unwrap();
    let mut bytes = Vec::new();
    apk.by_name("AndroidManifest.xml").unwrap().read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn zip(path: &Path, entries: &[(&str, &[u8])], options: SimpleFileOptions) -> PathBuf {
    let mut zip = ZipWriter::new(File::create(path).unwrap());
    for (name, bytes) in entries {
        zip.start_file(name, options).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap();
    path.to_owned()
}

/// Puts an empty signature of each scheme where `apksigner` puts a real one.
pub fn signed(path: PathBuf, schemes: &[u32]) -> PathBuf {
    let mut bytes = fs::read(&path).unwrap();
    let pairs =
        schemes.iter().flat_map(|id| [&4_u64.to_le_bytes()[..], &id.to_le_bytes()].concat());
    let size = (schemes.len() as u64 * 12 + 24).to_le_bytes();
    let block = [&size[..], &Vec::from_iter(pairs), &size, b"APK Sig Block 42"].concat();
    let field = bytes.len() - 6..bytes.len() - 2;
    let directory = u32::from_le_bytes(bytes[field.clone()].try_into().unwrap());
    bytes[field].copy_from_slice(&(directory + block.len() as u32).to_le_bytes());
    bytes.splice(directory as usize..directory as usize, block);
    write(path, bytes)
}

pub fn packed_with(
    shop: &Workshop,
    manifest: &[u8],
    files: &[(&str, &[u8])],
    options: SimpleFileOptions,
) -> PathBuf {
    let entries = [files, &[("AndroidManifest.xml", manifest), ("classes.dex", b"dex\n")]].concat();
    signed(zip(&shop.path("package"), &entries, options), &[V2])
}

pub fn packed(shop: &Workshop, manifest: &[u8], files: &[(&str, &[u8])]) -> PathBuf {
    packed_with(shop, manifest, files, SimpleFileOptions::default())
}

pub fn code(shop: &Workshop, source: &str, flags: &str) -> Vec<u8> {
    fs::read(shop.library("libapp.so", source, flags)).unwrap()
}

#[test]
#[ignore = "needs clang, lld and aapt"]
fn fault_06_uses_native_library_is_missing() {
    let shop = Workshop::arm64();
    let opens = code(&shop, &holds(&["clGetPlatformIDs", "libOpenCL.so"]), "");
    let apk = |target_sdk, inside: &str, code: &[u8]| {
        let manifest = compiled(&shop, &manifest(target_sdk, &format!(">{inside}")));
        packed(&shop, &manifest, &[("lib/arm64-v8a/libapp.so", code)])
    };
    finds(&apk(31, "", &opens), "", "error native-library-undeclared").says("targets SDK 31");
    passes(&apk(30, "", &opens), "");
    passes(&apk(31, DECLARED, &opens), "");
    passes(&apk(31, "", &code(&shop, &calls("malloc"), "")), "");
    let required = DECLARED.replace(r#"android:required="false""#, "");
    finds(&apk(31, &required, &opens), "", "warning native-library-required");
    let codeless = |target_sdk| {
        let manifest = manifest(target_sdk, &format!(r#"android:hasCode="false">{DECLARED}"#));
        packed(&shop, &compiled(&shop, &manifest), &[("lib/arm64-v8a/libapp.so", &opens)])
    };
    finds(&codeless(31), "", "warning native-library-ignored");
    passes(&codeless(30), "");
    let tries_two = code(&shop, &holds(&["clGetPlatformIDs", "libOpenCL.so", "libPVROCL.so"]), "");
    finds(&apk(35, DECLARED, &tries_two), "", "warning native-library-undeclared")
        .says("libPVROCL.so");
}

#[test]
#[ignore = "needs clang and lld"]
fn an_aars_manifest_is_read_however_it_was_saved() {
    let shop = Workshop::arm64();
    let opens = code(&shop, &holds(&["clGetPlatformIDs", "libOpenCL.so"]), "");
    let aar = |manifest: &[u8]| packed(&shop, manifest, &[("jni/arm64-v8a/libapp.so", &opens)]);
    let good = manifest(30, &format!("><!-- é -->{DECLARED}"));
    let utf16 = format!("\u{feff}{good}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = good.chars().map(|letter| letter as u8).collect();
    let texts = [
        format!("\u{feff}{}", good.replace('\n', "\r\n")),
        good.replace('"', "'"),
        good.replace("android:", "a:").replace("xmlns:android", "xmlns:a"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        passes(&aar(&bytes), "");
    }
    // Android ignores the element outside <application>, and an AAR's own target SDK.
    let outside = manifest(30, ">").replace("</manifest>", &format!("{DECLARED}</manifest>"));
    for bad in [outside, manifest(30, &format!("><!-- {DECLARED} -->"))] {
        finds(&aar(bad.as_bytes()), "", "error native-library-undeclared");
    }
}

#[test]
#[ignore = "needs clang, lld and aapt"]
fn mapped_libraries_lie_on_page_boundaries() {
    let shop = Workshop::arm64();
    let manifest = compiled(&shop, &manifest(35, r#"android:extractNativeLibs="false">"#));
    let code = code(&shop, &calls("malloc"), "");
    let entries = [("lib/arm64-v8a/libapp.so", &code[..])];
    let apk = |options| packed_with(&shop, &manifest, &entries, options);
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    passes(&apk(stored.with_alignment(16384)), "");
    finds(&apk(stored.with_alignment(4096)), "", "error apk-alignment");
    finds(&apk(SimpleFileOptions::default()), "", "error apk-alignment").says("compressed");
}

#[test]
#[ignore = "needs clang, lld and aapt"]
fn a_packages_libraries_are_judged_by_its_manifest_and_folders() {
    let (shop, source) = (Workshop::arm64(), calls("malloc"));
    let manifest = compiled(&shop, &manifest(35, ">"));
    let apk = |libraries: &[(&str, &[u8])]| packed(&shop, &manifest, libraries);
    let good = code(&shop, &source, "");
    let narrow = code(&Workshop::android("armv7a-linux-androideabi"), &source, "");
    let (arm64, armv7) = ("lib/arm64-v8a/libapp.so", "lib/armeabi-v7a/libapp.so");
    passes(&apk(&[(arm64, &good), (armv7, &narrow)]), "--target android");
    finds(&apk(&[(armv7, &narrow)]), "", "warning no-64-bit-abi");
    let more = [(arm64, &good[..]), (armv7, &narrow), ("lib/arm64-v8a/libmore.so", &good)];
    finds(&apk(&more), "", "warning abi-incomplete");
    finds(&apk(&[(arm64, &narrow)]), "", "error wrong-architecture");
    finds(&apk(&[(arm64, &code(&shop, &calls("getrandom"), ""))]), "", "error api-level-too-new");
    finds(&apk(&[(arm64, b"version https://git-lfs")]), "", "error unreadable-file");
    let stub = fs::read(shop.opencl("")).unwrap();
    finds(&apk(&[("lib/arm64-v8a/libOpenCL.so", &stub)]), "", "error opencl-shipped");
    finds(&apk(&[]), "", "error nothing-examined");
    passes(&apk(&[(arm64, &good)]), "--platform 24");
    for level in ["21", "28"] {
        finds(&apk(&[(arm64, &good)]), &format!("--platform {level}"), "error minimum-mismatch");
    }
}

#[test]
#[ignore = "needs clang, lld and aapt"]
fn a_vendors_library_is_declared_and_not_shipped() {
    let shop = Workshop::arm64();
    let apk = |library: &str, declaration: &str| {
        shop.stand_in(&format!("lib{library}.so"), "dsp", "");
        let code = code(&shop, &calls("dsp"), &format!("-l{library}"));
        let element = declaration.replace("OpenCL", library);
        let manifest = compiled(&shop, &manifest(34, &format!(">{element}")));
        packed(&shop, &manifest, &[("lib/arm64-v8a/libapp.so", &code)])
    };
    finds(&apk("cdsprpc", DECLARED), "", "info vendor-library-linked, info partly-checked");
    finds(&apk("npu", &DECLARED.replace("false", "true")), "", "info partly-checked").says("dsp");
    finds(&apk("cdsprpc", ""), "", "error native-library-undeclared, info partly-checked");
    finds(&apk("npu", ""), "", "error library-not-shipped");
    finds(&apk("cutils", DECLARED), "", "error library-not-shipped");
}
