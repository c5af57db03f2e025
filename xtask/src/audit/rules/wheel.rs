//! Holding a Python wheel to its platform tags, by which pip decides where to install it.

use clforge_targets::Version;

use super::{archive, list};
use crate::audit::Expectations;
use crate::audit::source::{Container, Content, Source};
use crate::binary::{Binary, Format, Libc};
use crate::support::finding::Finding;

/// What manylinux lets a wheel take from the machine, beyond what any program may.
const MANYLINUX: &str = "libnsl.so.1 libXext.so.6 libXrender.so.1 libICE.so.6 libSM.so.6 \
    libglib-2.0.so.0 libgobject-2.0.so.0 libgthread-2.0.so.0 libexpat.so.1";

/// What one tag promises.
struct Platform<'a> {
    /// `None` for any Linux.
    system: Option<Libc>,
    minimum: Option<Version>,
    machines: Vec<&'a str>,
}

impl<'a> Platform<'a> {
    fn parse(tag: &'a str) -> Option<Self> {
        let (family, rest) = if tag == "win32" { ("win", "i686") } else { tag.split_once('_')? };
        let versioned = |system| {
            let (major, rest) = rest.split_once('_')?;
            let (minor, arch) = rest.split_once('_')?;
            Some((Some(system), Some(Version::new(major.parse().ok()?, minor.parse().ok()?)), arch))
        };
        let glibc = |minor| (Some(Libc::Glibc), Some(Version::new(2, minor)), rest);
        let (system, minimum, arch) = match family {
            "linux" => (None, None, rest),
            "win" => (Some(Libc::Windows), None, rest),
            "manylinux1" => glibc(5),
            "manylinux2010" => glibc(12),
            "manylinux2014" => glibc(17),
            "manylinux" => versioned(Libc::Glibc)?,
            "musllinux" => versioned(Libc::Musl)?,
            "macosx" => versioned(Libc::Apple)?,
            "android" => {
                let (level, abi) = rest.split_once('_')?;
                (Some(Libc::Android), Some(Version::new(level.parse().ok()?, 0)), abi)
            }
            _ => return None,
        };
        let machines = match arch {
            "universal2" => vec!["x86_64", "arm64"],
            "amd64" | "intel" | "universal" => vec!["x86_64"],
            "aarch64" | "arm64_v8a" => vec!["arm64"],
            "armv6l" | "armv7l" | "armeabi_v7a" => vec!["arm"],
            "i686" | "i386" => vec!["x86"],
            // ELF's own numbers, by which machines that have no target are known.
            "ppc64" | "ppc64le" => vec!["machine 21"],
            "s390x" => vec!["machine 22"],
            "loongarch64" => vec!["machine 258"],
            other => vec![other],
        };
        Some(Self { system, minimum, machines })
    }

    fn runs(&self, slices: &[&Binary]) -> bool {
        let fits = |binary: &Binary| match (self.system, binary.system()) {
            (Some(Libc::Apple), _) => binary.format == Format::MachO,
            (Some(Libc::Windows), _) => binary.format == Format::Pe,
            (None, own) => !matches!(own, Some(Libc::Apple | Libc::Android | Libc::Windows)),
            (wanted, own) => own.is_none() || own == wanted,
        };
        self.machines.iter().all(|one| slices.iter().any(|it| it.machine == *one && fits(it)))
    }
}

/// Also lowers the minimums in `expected` to those of the tags.
pub fn check(tags: &[String], wheel: &Source, expected: &mut Expectations) -> Vec<Finding> {
    let platforms: Vec<_> = tags.iter().filter_map(|tag| Platform::parse(tag)).collect();
    let minimum = |system| {
        platforms
            .iter()
            .filter(|one| one.system == Some(system))
            .filter_map(|one| one.minimum)
            .min()
    };
    let mut findings = Vec::new();
    let mut android = expected.api_level.map(|level| Version::new(level, 0));
    for (name, stated, meant) in [
        ("glibc", minimum(Libc::Glibc), &mut expected.glibc),
        ("macOS", minimum(Libc::Apple), &mut expected.macos),
        ("API level", minimum(Libc::Android), &mut android),
    ] {
        let Some(stated) = stated else { continue };
        match *meant {
            Some(meant) if meant < stated => findings.push(archive::minimum_mismatch(
                format!("{name} {stated}"),
                meant.to_string(),
                format!("Build and tag the wheel for {name} {meant}: pip refuses it there."),
            )),
            _ => *meant = Some(stated),
        }
    }
    expected.api_level = android.map(|level| level.major);
    // An extension is loaded by Python, which has these.
    if platforms.iter().any(|it| it.system == Some(Libc::Windows)) {
        let code = wheel.entries.values().flat_map(|it| it.binaries());
        let needed = code.flat_map(|it| &it.0.needed).map(|it| it.name.clone());
        let is_pythons = |name: &String| {
            ["python3", "vcruntime140"].iter().any(|it| name.to_lowercase().starts_with(it))
        };
        expected.system_libraries.extend(needed.filter(is_pythons));
    }
    expected.system_libraries.extend(MANYLINUX.split_whitespace().map(str::to_owned));
    findings.extend(tags.iter().filter_map(|tag| misfits(tag, wheel)).chain(links(wheel)));
    findings
}

fn misfits(tag: &str, wheel: &Source) -> Option<Finding> {
    let platform = Platform::parse(tag);
    let misfits = wheel.entries.iter().filter(|(name, entry)| {
        let code = match &entry.content {
            Content::Package(inner) if matches!(inner.container, Container::AppImage) => {
                inner.entries.get("(launcher)").map_or(&[][..], |launcher| launcher.binaries())
            }
            _ => entry.binaries(),
        };
        let slices = code.iter().map(|(binary, _)| binary);
        let slices: Vec<_> =
            slices.filter(|it| archive::not_loaded(name, it, false).is_none()).collect();
        !slices.is_empty() && !platform.as_ref().is_some_and(|platform| platform.runs(&slices))
    });
    let names = list(misfits.map(|(name, _)| name));
    (!names.is_empty()).then(|| {
        let summary = format!("the tag {tag} has pip install the wheel where its code cannot run");
        Finding::error("wheel-mismatch", summary)
            .evidence(format!("not for every such machine: {names}"))
            .fix("Make one wheel for each platform, and let auditwheel or delocate tag it.")
    })
}

fn links(wheel: &Source) -> Option<Finding> {
    let links = wheel.entries.iter().filter(|(name, entry)| {
        matches!(entry.content, Content::Link(_))
            && wheel.follow(name).is_some_and(|target| !target.binaries().is_empty())
    });
    let names = list(links.map(|(name, _)| name));
    (!names.is_empty()).then(|| {
        Finding::error("wheel-mismatch", format!("pip turns {names} into text"))
            .evidence("a wheel cannot hold symbolic links")
            .fix("Store each library under the name that it is needed by.")
    })
}
