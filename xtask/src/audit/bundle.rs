//! Judging the binaries that lie together in a package or a folder, and the packages among them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::manifest::{Form, Manifest};
use super::rules::{self, Abi, Subject, archive, install, package, wheel};
use super::source::{App, Container, Content, Entry, Source, may_name_code};
use super::{Audit, Expectations, Summary, Unexamined};
use crate::binary::{Binary, Format, Kind, Libc, Mark, file_name};
use crate::support::finding::Finding;
use crate::support::paths::Real;

/// Stands for the folder at which an AppImage is mounted.
const APPDIR: &str = "/$APPDIR/";
/// Where an `AppRun` that is a program of its own has the loader look.
const APPDIR_LIBRARIES: [&str; 5] =
    ["usr/lib", "usr/lib64", "usr/lib/x86_64-linux-gnu", "usr/lib/aarch64-linux-gnu", "lib"];

#[derive(Default)]
struct Gathered<'a> {
    binaries: Vec<Summary>,
    machines: Vec<&'a Binary>,
    unexamined: Vec<Unexamined>,
    findings: Vec<Finding>,
    /// The files on disk that the binaries load.
    loaded: Vec<PathBuf>,
}

/// One package or folder, with what is expected of the code in it.
struct Bundle<'a> {
    source: &'a Source,
    /// Its path inside the outermost one, with a slash.
    prefix: String,
    expected: Expectations,
    /// That of the Android package that it is, or that it lies in.
    manifest: Option<&'a Manifest>,
}

/// Also gives the files on disk that what was checked would load.
pub fn check(source: &Source, expected: &Expectations) -> (Audit, Vec<PathBuf>) {
    let mut all = Gathered::default();
    Bundle::new(source, String::new(), expected, None).check(&mut all);
    let is_misplaced = |it: &Finding| ["wrong-architecture", "wrong-system"].contains(&it.id);
    if !all.machines.is_empty() && !all.findings.iter().any(is_misplaced) {
        all.findings.extend(rules::missing_targets(&all.machines, expected));
    }
    (Audit::new(all.binaries, all.unexamined, all.findings, expected), all.loaded)
}

impl<'a> Bundle<'a> {
    /// `outer` is the manifest of the package around it or, for a split APK, that of its base.
    fn new(
        source: &'a Source,
        prefix: String,
        expected: &Expectations,
        outer: Option<&'a Manifest>,
    ) -> Self {
        let manifest = match &source.container {
            Container::Android(app) if app.manifest.is_split => outer.or(Some(&app.manifest)),
            Container::Android(app) => Some(&app.manifest),
            _ => outer,
        };
        Self { source, prefix, expected: expected.clone(), manifest }
    }

    fn check(mut self, all: &mut Gathered<'a>) {
        let source = self.source;
        let mut findings = match (&source.container, self.manifest) {
            (Container::Android(app), Some(manifest)) => self.check_app(app, manifest, all),
            (Container::Wheel(tags), _) => wheel::check(tags, source, &mut self.expected),
            (Container::AppImage, _) => {
                if !matches!(source.entries["AppRun"].content, Content::Link(_))
                    || source.follow("AppRun").is_some_and(|it| it.binaries().is_empty())
                {
                    let folders = APPDIR_LIBRARIES.map(|folder| Path::new(APPDIR).join(folder));
                    self.expected.library_folders.extend(folders);
                }
                Vec::new()
            }
            _ => Vec::new(),
        };
        if self.manifest.is_none() && !matches!(source.container, Container::Jar) {
            findings.extend(archive::execute_bits(&source.entries));
        }
        let mut libraries: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
        for (name, entry) in &source.entries {
            // A store keeps these debugging symbols, and sends them to no phone.
            if self.form() == Some(Form::Aab) && name.starts_with("BUNDLE-METADATA/") {
                continue;
            }
            self.check_entry(name, entry, all);
            for abi in entry.binaries().iter().filter_map(|it| self.abi_folder(name, &it.0)) {
                let key = (folder(folder(name)), abi.name);
                libraries.entry(key).or_default().insert(file_name(name));
            }
        }
        // A split APK is meant to have one ABI.
        let wants_both = self.app().is_some_and(|app| !app.manifest.is_split);
        findings.extend(package::check_abis(&libraries, wants_both));
        for mut finding in findings {
            if let Some(package) = self.prefix.strip_suffix('/') {
                finding.summary = format!("{package}: {}", finding.summary);
            }
            all.findings.push(finding);
        }
    }

    fn check_app(&mut self, app: &App, manifest: &Manifest, all: &mut Gathered) -> Vec<Finding> {
        if manifest.is_split {
            let name = format!("{}AndroidManifest.xml", self.prefix);
            let what = "the manifest of a split APK, whose base APK is not in the same folder";
            all.unexamined.push(Unexamined::unsupported(name, what));
            return Vec::new();
        }
        let mut findings = package::check(app, manifest, &self.source.entries, &mut self.expected);
        findings.extend(install::check(app, manifest, &self.source.entries));
        findings
    }

    fn check_entry(&self, name: &str, entry: &'a Entry, all: &mut Gathered<'a>) {
        let path = format!("{}{name}", self.prefix);
        match &entry.content {
            Content::Code { rest, .. } => {
                self.check_code(name, entry, all);
                all.unexamined.extend(rest.map(|what| Unexamined::unsupported(path, what)));
            }
            Content::Package(inner) => {
                let outer = self.base_of(name, inner).or(self.manifest);
                let mut expected = self.expected.clone();
                expected.library_folders.retain(|folder| !folder.starts_with(APPDIR));
                Bundle::new(inner, path + "/", &expected, outer).check(all);
            }
            Content::Link(target) if may_name_code(name) && !self.holds(name) => {
                let what = format!("a link to {target}, which is not there");
                all.unexamined.push(Unexamined::unsupported(path, &what));
            }
            Content::Link(_) | Content::Data => {}
            Content::Unsupported(what) => all.unexamined.push(Unexamined::unsupported(path, what)),
            Content::Unreadable(error) => all.unexamined.push(Unexamined::unreadable(path, error)),
        }
    }

    fn check_code(&self, name: &str, entry: &'a Entry, all: &mut Gathered<'a>) {
        for (binary, strings) in entry.binaries() {
            let label = match entry.binaries().len() {
                1 => format!("{}{name}", self.prefix),
                _ => format!("{}{name} ({})", self.prefix, binary.machine),
            };
            let abi = self.abi_folder(name, binary);
            let is_installed = self.form().and_then(|form| install::native_path(form, name));
            let asset_of = self.manifest.filter(|_| is_installed.is_none());
            let stuck = asset_of.and_then(|manifest| install::asset(&label, binary, manifest));
            let not_loaded = archive::not_loaded(&label, binary, asset_of.is_some())
                .filter(|_| !matches!(self.source.container, Container::File(_)));
            if not_loaded.is_some() {
                all.findings.extend(stuck.or(not_loaded));
                continue;
            }
            all.findings.extend(stuck);
            let mut expected = self.expected.clone();
            expected.before_packaging |= asset_of.is_some();
            let origin = self.origin(name, binary);
            let shipped = |path: &str| match binary.format {
                Format::Pe => self.shipped(&origin, &self.respelled(&origin, path)),
                _ => self.shipped(&origin, path),
            };
            let subject = Subject::new(&label, binary, strings, abi, &expected, &shipped);
            all.binaries.push(Summary::new(&subject));
            let folder = self.source.root().map(|root| root.join(&origin)).unwrap_or_default();
            let paths = subject
                .loaded_paths()
                .filter(|it| !it.contains(APPDIR))
                .map(|it| folder.join(self.respelled(&origin, it)));
            all.loaded.extend(paths.filter(|path| path.is_absolute()));
            if !is_detached_symbols(name, binary) {
                all.findings.extend(rules::check(&subject));
                all.machines.push(binary);
            }
        }
    }

    fn app(&self) -> Option<&'a App> {
        self.source.app()
    }

    fn form(&self) -> Option<Form> {
        self.app().map(|app| app.manifest.form)
    }

    /// The manifest of the whole APK beside the split one at `name`.
    fn base_of(&self, name: &str, split: &Source) -> Option<&'a Manifest> {
        split.app().filter(|app| app.manifest.is_split)?;
        let beside = self.source.entries.iter().filter(|(other, _)| folder(other) == folder(name));
        let mut apps = beside.filter_map(|(_, entry)| match &entry.content {
            Content::Package(source) => source.app().map(|app| &app.manifest),
            _ => None,
        });
        apps.find(|manifest| manifest.form == Form::Apk && !manifest.is_split)
    }

    /// Whether the link `name` leads to a file or a folder of this package.
    fn holds(&self, name: &str) -> bool {
        self.source.resolve(name).is_some_and(|path| {
            let inside = format!("{path}/");
            let next = self.source.entries.range(inside.clone()..).next();
            path.is_empty()
                || self.source.entries.contains_key(&path)
                || next.is_some_and(|(name, _)| name.starts_with(&inside))
        })
    }

    /// The ABI that the folder of an entry promises.
    fn abi_folder(&self, name: &str, binary: &Binary) -> Option<&'static Abi> {
        let path = match &self.source.container {
            Container::Android(app) => {
                return Abi::named(folder(install::native_path(app.manifest.form, name)?));
            }
            Container::File(root) | Container::Folder(root) => root.join(name),
            _ => PathBuf::from(name),
        };
        let mut folders = path.iter().rev().skip(1).map(|part| part.to_str().unwrap_or_default());
        let abi = Abi::named(folders.next()?)?;
        // Other systems also have folders named `x86_64`.
        let is_meant = abi.name.starts_with("arm")
            || folders.next() == Some("jniLibs")
            || binary.system() == Some(Libc::Android);
        is_meant.then_some(abi)
    }

    /// The folder that `$ORIGIN` means. A program that is started through a link keeps its own.
    fn origin(&self, name: &str, binary: &Binary) -> String {
        let real = match &self.source.container {
            Container::Folder(root) if binary.kind == Kind::Executable => {
                root.join(name).real().ok()
            }
            _ => None,
        };
        real.as_deref().and_then(|it| it.parent()?.to_str()).unwrap_or(folder(name)).to_owned()
    }

    /// `path` as the DLL that it means is spelled, since Windows ignores the case.
    fn respelled(&self, origin: &str, path: &str) -> String {
        let (start, file) = path.split_at(path.rfind(['/', '\\']).map_or(0, |at| at + 1));
        let is_it =
            |name: &str| name.eq_ignore_ascii_case(file) && file.to_lowercase().ends_with(".dll");
        let found = match self.source.root().map(|root| root.join(origin).join(start)) {
            Some(place) => (place.read_dir().into_iter().flatten().flatten())
                .map(|it| it.file_name().display().to_string())
                .find(|it| is_it(it)),
            None => (self.source.entries.keys().filter(|it| folder(it) == origin))
                .map(|it| file_name(it).to_owned())
                .find(|it| is_it(it)),
        };
        found.map_or(path.to_owned(), |name| format!("{start}{name}"))
    }

    /// The code of the file at `path`, which is absolute or relative to the entry's `folder`.
    fn shipped(&self, folder: &str, path: &str) -> Option<Vec<Binary>> {
        let inside = |path: &str| {
            let code = self.source.follow(path)?.binaries().iter();
            Some(Vec::from_iter(code.map(|(binary, _)| binary.clone())))
        };
        let code = match (&self.source.container, path.replace('\\', "/").split_once(APPDIR)) {
            (_, Some((_, path))) => inside(path),
            _ if Path::new(path).is_absolute() => Binary::read(Path::new(path)).ok(),
            (Container::File(root) | Container::Folder(root), _) => {
                Binary::read(&root.join(folder).join(path)).ok()
            }
            // Every module of an app bundle is installed with the base.
            _ => inside(&format!("{folder}/{path}")).or_else(|| {
                let (_, rest) =
                    folder.split_once('/').filter(|_| self.form() == Some(Form::Aab))?;
                inside(&format!("base/{rest}/{path}"))
            }),
        };
        code.filter(|code| !code.is_empty() && code.iter().all(|one| one.kind != Kind::Objects))
    }
}

/// What `objcopy --only-keep-debug` leaves, filed where a debugger looks. Nothing loads it.
fn is_detached_symbols(name: &str, binary: &Binary) -> bool {
    let is_filed = [".debug", ".dbg", ".sym"].iter().any(|it| name.ends_with(it))
        || name.contains(".debug/")
        || name.contains("lib/debug/");
    is_filed && binary.marks.contains_key(&Mark::OnlySymbols)
        || name.contains(".build-id/") && name.ends_with(".debug") && binary.needed.is_empty()
}

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
