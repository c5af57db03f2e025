//! What Android's installer refuses or leaves behind, and which programs an app may start.

use std::fs::{self, File};
use std::io::Read;

use clforge_testkit::write;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive};

use crate::packages::{V2, code, compiled, manifest, packed, packed_with, signed, zip};
use crate::workshop::{Workshop, calls, holds};
use crate::{finds, passes};

const LIBRARY: &str = "lib/arm64-v8a/libapp.so";
const MAPPED: &str = r#"android:extractNativeLibs="false">"#;

fn program(shop: &Workshop) -> Vec<u8> {
    fs::read(shop.program("program", &calls("malloc"), "")).unwrap()
}

fn aligned() -> SimpleFileOptions {
    SimpleFileOptions::default().compression_method(CompressionMethod::Stored).with_alignment(16384)
}

#[test]
#[ignore = "needs clang, lld and aapt"]
fn an_app_starts_only_a_program_that_was_extracted() {
    let shop = Workshop::arm64();
    let program = program(&shop);
    let apk = |target, application, name, bytes: &[u8]| {
        let manifest = compiled(&shop, &manifest(target, application));
        packed_with(&shop, &manifest, &[(name, bytes)], aligned())
    };
    passes(&apk(28, ">", "assets/tool", &program), "");
    passes(&apk(34, ">", LIBRARY, &program), "");
    let zipped = zip(&shop.path("tools.zip"), &[("tool", &program)], aligned());
    for (application, name, bytes) in [
        (">", "assets/tool", &program),
        (">", "res/raw/tool", &program),
        (">", "assets/tools.zip", &fs::read(zipped).unwrap()),
        (MAPPED, LIBRARY, &program),
    ] {
        finds(&apk(29, application, name, bytes), "", "error program-cannot-start").says(name);
    }
    let aar = packed(&shop, manifest(34, ">").as_bytes(), &[("jni/arm64-v8a/libapp.so", &program)]);
    finds(&aar, "", "warning program-cannot-start");
    let foreign = code(&Workshop::linux("aarch64"), &calls("malloc"), "");
    let found = "error nothing-examined, warning not-for-the-loader";
    finds(&apk(34, ">", "assets/libapp.so", &foreign), "", found);
}

#[test]
#[ignore = "needs clang, lld and aapt"]
fn the_installer_takes_only_some_names() {
    let shop = Workshop::arm64();
    let library = code(&shop, &calls("malloc"), "");
    let [usual, debuggable, mapped] = [">", r#"android:debuggable="true">"#, MAPPED]
        .map(|application| compiled(&shop, &manifest(34, application)));
    let apk = |manifest, name| packed_with(&shop, manifest, &[(name, &library)], aligned());
    for name in [
        "lib/arm64-v8a/libapp.so.1",
        "lib/arm64-v8a/app.so",
        "lib/arm64-v8a/lib app.so",
        "lib/arm64-v8a/plugins/libapp.so",
        "lib/aarch64/libapp.so",
        "lib/libapp.so",
        "jniLibs/arm64-v8a/libapp.so",
    ] {
        finds(&apk(&usual, name), "", "error never-installed");
    }
    passes(&apk(&debuggable, "lib/arm64-v8a/app.so"), "");
    passes(&apk(&mapped, "lib/arm64-v8a/libapp.so.1"), "");
    passes(&apk(&usual, "assets/lib/arm64-v8a/app.so"), "");
}

#[test]
#[ignore = "needs clang, lld and aapt"]
fn the_installer_reads_the_signature_and_the_manifest() {
    let shop = Workshop::arm64();
    let library = code(&shop, &calls("malloc"), "");
    let apk = |text: &str, names: &str, schemes: &[u32]| {
        let manifest = compiled(&shop, text);
        let mut entries = vec![("AndroidManifest.xml", &manifest[..]), (LIBRARY, &library)];
        entries.extend(names.split_whitespace().map(|name| (name, &b"text"[..])));
        signed(zip(&shop.path("app.apk"), &entries, SimpleFileOptions::default()), schemes)
    };
    let (dex, jar) = ("classes.dex", "classes.dex META-INF/CERT.RSA");
    let (old, new) = (manifest(29, ">"), manifest(30, ">"));
    let early = new.replace("24", "23");
    let activity = |attributes, inside| format!("><activity {attributes}>{inside}</activity>");
    let filter = r#"<intent-filter><action android:name="a.GO"/></intent-filter>"#;
    let undecided = activity(r#"android:name=".A""#, filter);
    let decided = activity(r#"android:name=".A" android:exported="true""#, filter);
    let (table, v2) = ("classes.dex resources.arsc", &[V2][..]);
    for (text, names, schemes, why) in [
        (&new, jar, &[][..], "JAR signature is not enough"),
        (&early, dex, v2, "below 24"),
        (&new, dex, &[0xf053_68c0], "below 28"),
        (&new, table, v2, "resources.arsc"),
        (&new, "", v2, "classes.dex"),
        (&manifest(23, ">"), dex, v2, "targets SDK 23"),
        (&manifest(30, r#"android:testOnly="true">"#), dex, v2, "testOnly"),
        (&manifest(31, &undecided), dex, v2, "exported"),
    ] {
        finds(&apk(text, names, schemes), "", "error install-refused").says(why);
    }
    let native = r#"android:name="android.app.NativeActivity""#;
    let named = r#"<meta-data android:name="android.app.lib_name" android:value="app"/>"#;
    for (text, names, schemes) in [
        (&old, jar, &[][..]),
        (&early, jar, v2),
        (&old, table, v2),
        (&manifest(30, r#"android:hasCode="false">"#), "", v2),
        (&manifest(30, &undecided), dex, v2),
        (&manifest(31, &decided), dex, v2),
        (&manifest(31, &activity(native, named)), dex, v2),
    ] {
        passes(&apk(text, names, schemes), "");
    }
    finds(&apk(&new, "", &[]), "", "warning apk-unsigned");
    let unsigned = apk(&new, dex, &[]);
    finds(&unsigned, "", "error install-refused").says("it has no signature");
    let draft = write(shop.path("app-release-unsigned.apk"), fs::read(unsigned).unwrap());
    finds(&draft, "", "warning apk-unsigned");
    let nameless = apk(&manifest(31, &activity(native, "")), dex, v2);
    finds(&nameless, "", "error library-not-shipped").says("libmain.so");
}

#[test]
#[ignore = "needs clang, lld and aapt"]
fn a_split_apk_is_judged_by_its_base() {
    let shop = Workshop::arm64();
    let opens = code(&shop, &holds(&["clGetPlatformIDs", "libOpenCL.so"]), "");
    let save = |name, text: &str, files: &[(&str, &[u8])]| {
        write(shop.path(name), fs::read(packed(&shop, &compiled(&shop, text), files)).unwrap())
    };
    let text = manifest(34, ">").replace("package=", r#"split="config.arm64_v8a" package="#);
    finds(&save("set/split.apk", &text, &[(LIBRARY, &opens)]), "", "error not-examined");
    save("set/base.apk", &manifest(30, ">"), &[]);
    passes(&shop.path("set"), "");
    save("set/base.apk", &manifest(34, MAPPED), &[]);
    finds(&shop.path("set"), "", "error native-library-undeclared, error apk-alignment");
}

#[test]
#[ignore = "needs clang, lld and aapt"]
fn an_app_bundle_is_judged_by_its_manifest_and_settings() {
    let shop = Workshop::arm64();
    let bundle = |target, settings: &[u8], name: &str, code: &[u8]| {
        write(shop.path("AndroidManifest.xml"), manifest(target, ">"));
        let framework = "/usr/share/android-framework-res/framework-res.apk";
        let link = "link --proto-format --manifest AndroidManifest.xml -o proto.apk -I";
        shop.tool("aapt2", &format!("{link} {framework}"));
        let mut linked = ZipArchive::new(File::open(shop.path("proto.apk")).unwrap()).unwrap();
        let mut manifest = Vec::new();
        linked.by_name("AndroidManifest.xml").unwrap().read_to_end(&mut manifest).unwrap();
        let entries = [
            ("base/manifest/AndroidManifest.xml", &manifest[..]),
            ("BundleConfig.pb", settings),
            (&format!("base/{name}"), code),
        ];
        zip(&shop.path("app.aab"), &entries, SimpleFileOptions::default())
    };
    let stored = |enabled, alignment| [0x12, 6, 0x12, 4, 0x08, enabled, 0x10, alignment];
    let (extracted, small, large) = (stored(0, 0), stored(1, 1), stored(1, 2));
    let opens = code(&shop, &holds(&["clGetPlatformIDs", "libOpenCL.so"]), "");
    passes(&bundle(30, &large, LIBRARY, &opens), "");
    finds(&bundle(31, &large, LIBRARY, &opens), "", "error native-library-undeclared");
    finds(&bundle(30, &small, LIBRARY, &opens), "", "error apk-alignment");
    let newer = code(&shop, &calls("getrandom"), "");
    finds(&bundle(30, &large, LIBRARY, &newer), "", "error api-level-too-new");
    let program = program(&shop);
    passes(&bundle(34, &extracted, LIBRARY, &program), "");
    finds(&bundle(34, &large, LIBRARY, &program), "", "error program-cannot-start");
    finds(&bundle(34, &extracted, "assets/tool", &program), "", "error program-cannot-start");
}
