//! The smallest app: native libraries, one of which Android's own NativeActivity starts.

mod dex;
mod signature;
mod xml;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Cursor, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipWriter};

use self::xml::Value::{Flag, Number, Text};
use crate::binary::MAX_SIZE;

pub const ACTIVITY_CLASS: &str = "android.app.NativeActivity";
/// Android 7 began to take a signature of scheme 2 alone, and to give an app a namespace.
pub const OLDEST_LEVEL: u32 = 24;

pub struct Apk<'a> {
    pub package: &'a str,
    pub min_sdk: u32,
    pub target_sdk: u32,
    /// The vendor's libraries that it declares, none of them as required.
    pub native_libraries: &'a [String],
    pub abi: &'a str,
    /// By their file names in the app.
    pub libraries: &'a BTreeMap<String, PathBuf>,
    /// The one among them that the activity loads.
    pub activity: &'a str,
}

impl Apk<'_> {
    /// Signed with a key that is made for it, and forgotten.
    pub fn bytes(&self) -> Result<Vec<u8>> {
        let sizes = self.libraries.values().filter_map(|file| Some(file.metadata().ok()?.len()));
        ensure!(sizes.sum::<u64>() < MAX_SIZE, "an app holds less than {} GiB", MAX_SIZE >> 30);
        let options = SimpleFileOptions::default()
            .compression_method(CompressionMethod::Stored)
            .last_modified_time(DateTime::default());
        let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, bytes) in
            [("AndroidManifest.xml", self.manifest()), ("classes.dex", dex::empty())]
        {
            zip.start_file(name, options.with_alignment(4))?;
            zip.write_all(&bytes)?;
        }
        let paged = options.with_alignment(clforge_targets::android::PAGE_SIZE as u16);
        for (name, file) in self.libraries {
            zip.start_file(format!("lib/{}/{name}", self.abi), paged)?;
            File::open(file)
                .and_then(|mut file| io::copy(&mut file, &mut zip))
                .with_context(|| format!("cannot read {}", file.display()))?;
        }
        Ok(signature::sign(zip.finish()?.into_inner()))
    }

    fn manifest(&self) -> Vec<u8> {
        let (yes, no) = (Flag(true), Flag(false));
        let levels = [
            ("minSdkVersion", Number(self.min_sdk)),
            ("targetSdkVersion", Number(self.target_sdk)),
        ];
        // `run-as` reaches only a debuggable app's files.
        let application = [
            ("label", Text("clforge")),
            ("debuggable", yes),
            ("allowBackup", no),
            ("extractNativeLibs", yes),
        ];
        // An app that is out of sight is slowed, frozen or denied the GPU.
        let activity = [
            ("name", Text(ACTIVITY_CLASS)),
            ("exported", yes),
            ("showWhenLocked", yes),
            ("turnScreenOn", yes),
        ];
        let stem = self.activity.trim_start_matches("lib").trim_end_matches(".so");
        let library = [("name", Text("android.app.lib_name")), ("value", Text(stem))];
        let mut xml = xml::Writer::new();
        xml.element(
            "manifest",
            &[("versionCode", Number(1)), ("package", Text(self.package))],
            |xml| {
                xml.element("uses-sdk", &levels, |_| ());
                xml.element("application", &application, |xml| {
                    for name in self.native_libraries {
                        let declared = [("name", Text(name)), ("required", no)];
                        xml.element("uses-native-library", &declared, |_| ());
                    }
                    xml.element("activity", &activity, |xml| {
                        xml.element("meta-data", &library, |_| ())
                    });
                });
            },
        );
        xml.finish()
    }
}

fn little_endian(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}
