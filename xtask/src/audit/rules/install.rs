//! What Android's installer refuses or leaves behind, and which programs an app may start.

use clforge_targets::android::PAGE_SIZE;

use super::{Abi, error_if, list};
use crate::audit::manifest::{Form, Manifest};
use crate::audit::source::{App, Entries, Entry, is_library_name};
use crate::binary::{Binary, Format, Kind, file_name};
use crate::support::finding::Finding;

/// From this target SDK, an app cannot execute a file that it can write.
const NO_EXEC_SINCE: u32 = 29;
/// Android 15 installs nothing that targets less.
const LOWEST_TARGET: u32 = 24;
const SIGN: &str = "Sign it with `apksigner sign`, after `zipalign` and every other change.";

/// What follows `lib/` in the path of a file that is meant to be installed as native code.
pub fn native_path(form: Form, name: &str) -> Option<&str> {
    match form {
        Form::Apk => name.strip_prefix("lib/"),
        Form::Aar => name.strip_prefix("jni/"),
        Form::Aab => name.split_once('/')?.1.strip_prefix("lib/"),
    }
}

/// `manifest` is the app's own, or that of its base if it is a split APK.
pub fn check(app: &App, manifest: &Manifest, entries: &Entries) -> Vec<Finding> {
    let extracts = match (&app.uncompressed, manifest.form) {
        (Some(uncompressed), _) => Some(!uncompressed.enabled),
        (None, Form::Apk) => manifest.extracts_libraries.or(Some(true)),
        (None, _) => manifest.extracts_libraries,
    };
    let mut findings = Vec::new();
    for (name, entry) in entries {
        findings.extend(left_behind(name, entry, manifest, extracts));
        if native_path(manifest.form, name).is_some() {
            findings.extend(unextracted_program(name, entry, extracts));
            if manifest.form == Form::Apk && extracts == Some(false) {
                findings.extend(placement(name, entry));
            }
        }
    }
    findings.extend(bundle_alignment(app, entries));
    if manifest.form == Form::Apk {
        findings.extend(signature(app, manifest, entries));
        findings.extend(resources(manifest, entries));
    }
    if !app.manifest.is_split {
        findings.extend(refusals(app, entries));
    }
    findings
}

/// A binary that lies outside `lib/`, and that the app must therefore copy out itself.
pub fn asset(name: &str, binary: &Binary, manifest: &Manifest) -> Option<Finding> {
    let is_program = binary.kind == Kind::Executable
        && binary.format == Format::Elf
        && matches!(&*binary.machine, "arm" | "arm64" | "x86" | "x86_64" | "riscv64");
    (is_program && manifest.targets(NO_EXEC_SINCE)).then(|| {
        cannot_start(name, true)
            .evidence(format!(
                "an app that targets SDK {NO_EXEC_SINCE} or later cannot execute a file that it has copied out"
            ))
            .fix(
                "Ship it as jniLibs/ABI/libNAME.so, set packaging.jniLibs.useLegacyPackaging = true,\n\
                 and start it from nativeLibraryDir.",
            )
    })
}

fn cannot_start(name: &str, certain: bool) -> Finding {
    let summary = format!("{name} is a program that the app cannot start");
    Finding::new("program-cannot-start", error_if(certain), summary)
}

fn unextracted_program(name: &str, entry: &Entry, extracts: Option<bool>) -> Option<Finding> {
    let is_program = entry.binaries().iter().any(|(binary, _)| binary.kind == Kind::Executable);
    (is_program && extracts != Some(true)).then(|| {
        cannot_start(name, extracts.is_some())
            .evidence(match extracts {
                Some(_) => "libraries stay inside the APK and are never extracted",
                None => "unless the app asks for extraction, libraries stay inside the APK",
            })
            .fix("Set packaging.jniLibs.useLegacyPackaging = true, which is extractNativeLibs=\"true\".")
    })
}

fn left_behind(
    name: &str,
    entry: &Entry,
    manifest: &Manifest,
    extracts: Option<bool>,
) -> Option<Finding> {
    entry.binaries().first()?;
    let evidence = match native_path(manifest.form, name).map(|path| path.rsplit_once('/')) {
        None => {
            let mut parts = name.rsplit('/').skip(1);
            Abi::named(parts.next()?)?;
            let is_meant = matches!(parts.next()?, "lib" | "libs" | "jni" | "jniLibs");
            // The app copies its assets out itself, and the Gradle plugin links Prefab's files.
            let is_own = parts.any(|part| matches!(part, "assets" | "res" | "prefab"));
            (is_meant && !is_own)
                .then_some("native code belongs in lib/ABI, or an AAR's jni/ABI")?
        }
        Some(Some(("mips" | "mips64", _))) => return None,
        Some(Some((abi, file))) if Abi::named(abi).is_some() => {
            let is_safe = |c: char| c.is_ascii_alphanumeric() || "+,-.=_".contains(c);
            let is_usual = file.starts_with("lib") && file.ends_with(".so");
            // The loader itself finds a library of any name inside an APK.
            let is_mapped = manifest.form == Form::Apk && extracts == Some(false);
            if is_mapped || file.chars().all(is_safe) && (is_usual || manifest.debuggable) {
                return None;
            }
            "the installer extracts only lib*.so, in ASCII letters, digits and +,-.=_"
        }
        Some(_) => "it does not lie directly in a folder that is named after an ABI",
    };
    let finding = Finding::error("never-installed", format!("{name} is never installed"));
    Some(finding.evidence(evidence).fix("Ship it as jniLibs/ABI/libNAME.so, with that SONAME."))
}

/// Libraries that are mapped straight from the APK must lie in it as they would in memory.
fn placement(name: &str, entry: &Entry) -> Option<Finding> {
    let page = match entry.binaries().first() {
        Some((binary, _)) if binary.is_64_bit => PAGE_SIZE,
        None if !is_library_name(name) => return None,
        _ => 4096,
    };
    let evidence = match entry.stored_at {
        None => "it is compressed".to_owned(),
        Some(offset) if offset % page == 0 => return None,
        Some(offset) => format!("it starts at byte {offset}, which is no multiple of {page}"),
    };
    let summary = format!("{name} cannot be mapped from the APK");
    let finding = Finding::error("apk-alignment", summary).evidence(evidence);
    Some(finding.evidence("the manifest has extractNativeLibs=\"false\"").fix(
        "Store libraries uncompressed and run `zipalign -P 16 4`, as the Android Gradle plugin\n\
         does from 8.5.1.",
    ))
}

fn bundle_alignment(app: &App, entries: &Entries) -> Option<Finding> {
    app.uncompressed.as_ref().filter(|it| it.enabled && !it.suits_large_pages())?;
    let mut native = entries.iter().filter(|(name, _)| native_path(Form::Aab, name).is_some());
    native.find(|(_, entry)| entry.binaries().iter().any(|(binary, _)| binary.is_64_bit))?;
    let summary = "the APKs made from it do not install on a phone with 16 KiB pages";
    Some(
        Finding::error("apk-alignment", summary)
            .evidence("BundleConfig.pb has libraries stored uncompressed, and aligned to 4 KiB")
            .fix("Build it with the Android Gradle plugin 8.5.1 or later."),
    )
}

fn refused(why: impl AsRef<str>, fix: &str) -> Finding {
    let summary = format!("Android refuses to install it: {}", why.as_ref());
    Finding::error("install-refused", summary).fix(fix)
}

fn signature(app: &App, manifest: &Manifest, entries: &Entries) -> Option<Finding> {
    let has = |scheme| app.schemes.contains(&scheme);
    let installs_before = |level| manifest.min_sdk.is_some_and(|min| min < level);
    // A build leaves an APK so, for later steps to add the code and to sign.
    let is_draft =
        app.is_named_unsigned || app.manifest.has_code && !entries.contains_key("classes.dex");
    let why = if app.schemes.is_empty() && is_draft {
        let summary = "it has no signature yet, and installs only once it has one";
        return Some(Finding::warning("apk-unsigned", summary).fix(SIGN));
    } else if app.schemes.is_empty() {
        "it has no signature"
    } else if !has(2) && !has(3) && manifest.targets(30) {
        "from target SDK 30, a JAR signature is not enough"
    } else if !has(1) && installs_before(24) {
        "its minSdk is below 24, where only a JAR signature counts, and it has none"
    } else if !has(1) && !has(2) && installs_before(28) {
        "its minSdk is below 28, where a signature of scheme 3 does not count, and it has no other"
    } else {
        return None;
    };
    Some(refused(why, SIGN))
}

fn resources(manifest: &Manifest, entries: &Entries) -> Option<Finding> {
    let table = entries.get("resources.arsc").filter(|_| manifest.targets(30))?;
    table.stored_at.is_none_or(|offset| offset % 4 != 0).then(|| {
        refused(
            "from target SDK 30, resources.arsc must be uncompressed and aligned to 4 bytes",
            "Store it uncompressed, and run `zipalign -P 16 4` before signing.",
        )
    })
}

fn refusals(app: &App, entries: &Entries) -> Vec<Finding> {
    let (manifest, mut findings) = (&app.manifest, Vec::new());
    if manifest.targets(31) && !manifest.undecided_components.is_empty() {
        let names = list(&manifest.undecided_components);
        findings.push(refused(
            format!("from target SDK 31, {names} must say whether it is exported"),
            "Give android:exported to each component that has an intent filter.",
        ));
    }
    if manifest.form == Form::Aar {
        return findings;
    }
    if let Some(level) = manifest.target_sdk.filter(|level| *level < LOWEST_TARGET) {
        let why = format!("it targets SDK {level}, and Android 15 demands {LOWEST_TARGET}");
        findings.push(refused(why, "Raise targetSdk."));
    }
    if manifest.test_only {
        let fix = "Build it with Gradle's assemble or bundle task, not with an IDE's Run button.";
        findings.push(refused("it is marked testOnly, which only `adb install -t` takes", fix));
    }
    // Until it is signed, a later step may add the code.
    if !app.schemes.is_empty() && manifest.has_code && !entries.contains_key("classes.dex") {
        let fix = "Add it, or give <application> android:hasCode=\"false\".";
        findings.push(refused("it has no classes.dex", fix));
    }
    let native = || entries.keys().filter(|name| native_path(manifest.form, name).is_some());
    // A base APK leaves its libraries to its splits.
    for library in manifest.activity_libraries.iter().filter(|_| native().next().is_some()) {
        if native().all(|name| file_name(name) != library) {
            let summary = format!("a native activity loads {library}, which is not in the package");
            let finding = Finding::error("library-not-shipped", summary);
            findings.push(finding.fix("Set android.app.lib_name to its name without lib and .so."));
        }
    }
    findings
}
