//! Is this a file for that machine at all?

use clforge_targets::{Arch, Target};

use super::{Subject, error_if, list, platform, system_of};
use crate::audit::Expectations;
use crate::binary::{Binary, Format, Kind, Libc};
use crate::support::finding::Finding;

pub fn describe(binary: &Binary) -> String {
    format!("{}-bit {}", if binary.is_64_bit { 64 } else { 32 }, binary.machine)
}

pub fn architecture(subject: &Subject) -> Option<Finding> {
    let Subject { binary, expected, .. } = subject;
    let targets = &expected.targets;
    let evidence = match subject.abi {
        Some(abi) if abi.machine != binary.machine => {
            format!("a folder named {} is for {} code", abi.name, abi.machine)
        }
        _ if targets.is_empty() || targets.iter().any(|one| one.arch == binary.arch) => {
            return None;
        }
        _ => list(targets.iter().map(|one| format!("{one} runs {} code", one.arch.name()))),
    };
    let predicate = format!("is {} code, for another machine", describe(binary));
    let finding = subject.error("wrong-architecture", predicate);
    Some(finding.evidence(evidence).fix(
        "Build it for this ABI. A phone keeps 32-bit libraries in lib and 64-bit ones in lib64.",
    ))
}

pub fn missing_targets(binaries: &[&Binary], expected: &Expectations) -> Vec<Finding> {
    let missing = |target: &&&Target| !binaries.iter().any(|binary| binary.runs_on(target));
    let found = |it: &&Binary| {
        it.system().map_or_else(|| describe(it), |system| format!("{} for {system}", describe(it)))
    };
    let finding = |target: &&Target| {
        Finding::error("missing-architecture", format!("there is no code for {target}"))
            .evidence(format!("found: {}", list(binaries.iter().map(found))))
            .fix(format!("clforge build --target {target}"))
    };
    expected.targets.iter().filter(missing).map(finding).collect()
}

pub fn system(subject: &Subject) -> Option<Finding> {
    let (binary, wanted) = (subject.binary, subject.system?);
    let own = binary.system();
    let predicate = match own {
        Some(own) if own != wanted => format!("is for {own}, not for {wanted}"),
        None if matches!(wanted, Libc::Apple | Libc::Windows) => {
            format!("is an ELF file, not one for {wanted}")
        }
        // One process cannot hold two C libraries.
        Some(Libc::Glibc) if binary.needs("libc.so") || binary.needs("liblog.so") => {
            "needs both glibc and Android's libraries".to_owned()
        }
        _ => {
            let other = |library: &Binary| library.system().filter(|its| Some(*its) != own);
            own?;
            subject.dependencies.iter().find_map(|dependency| {
                let its = other(dependency.found.as_ref()?)?;
                Some(format!("is for {wanted}, and needs {}, which is for {its}", dependency.name))
            })?
        }
    };
    let mut finding = subject.error("wrong-system", predicate);
    finding.evidence.extend(binary.interpreter.iter().map(|path| format!("interpreter: {path}")));
    if !binary.needed.is_empty() {
        finding
            .evidence
            .push(format!("needs: {}", list(binary.needed.iter().map(|one| &one.name))));
    }
    Some(finding.fix(
        "Build all of it with one system's compiler. On a phone, that is the NDK's or Termux's:\n\
         a program built in a Linux distribution under proot cannot load the phone's driver.",
    ))
}

pub fn interpreter(subject: &Subject) -> Option<Finding> {
    let (binary, system) = (subject.binary, subject.system?);
    let found = binary.interpreter.as_deref().filter(|_| !subject.expected.is_for_host())?;
    let fits = |target: &&Target| target.arch == binary.arch && system_of(target) == Some(system);
    let usual = Target::all().iter().find(fits)?.interpreter.as_deref()?;
    // Sanitizers and early boot have linkers of their own.
    let is_variant = system == Libc::Android
        && platform::is_installed(found)
        && found.contains("/linker")
        && found.ends_with("64") == binary.is_64_bit;
    (found != usual && found.strip_prefix("/usr") != Some(usual) && !is_variant).then(|| {
        subject
            .error("wrong-interpreter", "asks for a loader that users lack")
            .evidence(format!("its interpreter is {found}, and {system} has {usual}"))
            .fix(format!("Link with -Wl,--dynamic-linker={usual}"))
    })
}

pub fn link_stub(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    let is_linked_elf = binary.format == Format::Elf && binary.kind != Kind::Objects;
    (is_linked_elf && binary.load_alignment.is_none()).then(|| {
        subject
            .error("link-stub", "is only for a linker to read")
            .evidence("it has symbols, and no segment that a loader could map")
            .fix("Link against it, and do not ship it.")
    })
}

pub fn signature(subject: &Subject) -> Option<Finding> {
    let binary = subject.binary;
    let is_arm = binary.arch == Arch::Arm64;
    let matters = is_arm || !subject.expected.is_for_host();
    (binary.format == Format::MachO && binary.kind != Kind::Objects && !binary.signed && matters)
        .then(|| {
            subject
                .finding("unsigned", error_if(is_arm), "has no code signature")
                .evidence("macOS kills unsigned arm64 code, and a signed app refuses any unsigned library")
                .fix("Link with -Wl,-adhoc_codesign, or run `codesign --sign -` on it.")
        })
}
