use std::fmt::{self, Display};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clforge_targets::{Family, MinimumOs, Target, Version};
use serde::Serialize;

use crate::audit::{Batch, Expectations, Of, Summary};
use crate::binary::{Kind, Libc};
use crate::report::{Output, Report};
use crate::support::console::{BOLD, GOOD, Table, Usage};
use crate::support::finding;
use crate::support::finding::Severity;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge audit app-release.apk
  clforge audit --platform 24 app/src/main/jniLibs
  clforge audit --target linux-x86_64 --glibc 2.17 --opencl 1.2 build/solver")]
pub struct Args {
    /// ELF, Mach-O or PE files, folders, tar and zip files, AppImages, wheels, APKs, AARs or AABs
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// What the files must be for [default: what each says of itself]
    #[arg(short, long, value_name = "TARGET", value_delimiter = ',')]
    target: Vec<String>,
    /// The oldest Android API level [default: the manifest's minSdk, else the file's own note]
    #[arg(short = 'P', long, value_name = "API")]
    platform: Option<u32>,
    /// The oldest glibc [default: 2.28, as a warning unless --target is given]
    #[arg(long, value_name = "VERSION")]
    glibc: Option<Version>,
    /// The oldest macOS [default: 11.0, as a warning unless --target is given]
    #[arg(long, value_name = "VERSION")]
    macos_min: Option<Version>,
    /// The oldest OpenCL that users' drivers have [default: 1.2 on Android, as a warning]
    #[arg(long, value_name = "VERSION", value_parser = ["1.0", "1.1", "1.2", "2.0", "2.1", "2.2", "3.0"])]
    opencl: Option<String>,
    /// A folder of libraries that are installed with the files
    #[arg(short = 'L', long = "library-dir", value_name = "DIR")]
    library_dirs: Vec<PathBuf>,
    /// Pass although files of this name or path, such as '*.wasm', could not be examined
    #[arg(long, value_name = "PATTERN")]
    allow_unexamined: Vec<glob::Pattern>,
    /// Exit with 1 on a warning too
    #[arg(long)]
    deny_warnings: bool,
}

impl Args {
    fn expectations(&self) -> Result<Expectations> {
        let usage = |error: clforge_targets::Error| Usage(error.to_string());
        let targets = Target::select(&self.target).map_err(usage)?;
        let usual = MinimumOs::default();
        MinimumOs::new(self.platform, self.glibc, self.macos_min).map_err(usage)?;
        if let Some(folder) = self.library_dirs.iter().find(|folder| !folder.is_dir()) {
            bail!(Usage(format!("--library-dir: {} is not a folder", folder.display())));
        }
        let wants = |family| targets.iter().any(|target| target.family == family);
        for (flag, system) in self.minimum_flags().filter(|_| !targets.is_empty()) {
            // The host's own system is the only one that its files must load on.
            if !targets.iter().any(|it| it.family == system.family() && !it.is_host()) {
                let names = self.target.join(",");
                let fix = format!("leave it out, or add a target for {system} by its name");
                bail!(Usage(format!("{flag} has no effect on --target {names}: {fix}")));
            }
        }
        let opencl = self.opencl.as_ref().map(|version| format!("OpenCL {version}"));
        Ok(Expectations {
            api_level: self.platform,
            glibc: self.glibc.or(wants(Family::Linux).then_some(usual.glibc)),
            macos: self.macos_min.or(wants(Family::Macos).then_some(usual.macos)),
            opencl: opencl.as_deref().and_then(clforge_devices::Version::find),
            library_folders: self.library_dirs.clone(),
            allowed_unexamined: self.allow_unexamined.clone(),
            targets,
            ..Expectations::default()
        })
    }

    /// The minimums that were given, each with what it applies to.
    fn minimum_flags(&self) -> impl Iterator<Item = (&'static str, Libc)> {
        let flags = [
            self.platform.map(|_| ("--platform", Libc::Android)),
            self.glibc.map(|_| ("--glibc", Libc::Glibc)),
            self.macos_min.map(|_| ("--macos-min", Libc::Apple)),
        ];
        flags.into_iter().flatten()
    }

    /// A pass must not seem to vouch for a flag that no file was held to.
    fn check_effect(&self, report: &Batch) -> Result<(), Usage> {
        for (flag, system) in self.minimum_flags() {
            // An ELF file that names no C library loads on any Linux or Android.
            let applies = |one: &Of<Summary>| match one.item.system {
                Some(own) => own == system,
                None => system != Libc::Apple,
            };
            if !report.binaries.iter().any(applies) {
                return Err(Usage(format!(
                    "{flag} has no effect, since no file is for {system}: leave it out, or say \
                     with --target what the files must be for"
                )));
            }
        }
        let is_used = |pattern| report.unexamined.iter().any(|one| one.item.matches(pattern));
        match self.allow_unexamined.iter().find(|pattern| !is_used(pattern)) {
            Some(pattern) => Err(Usage(format!(
                "--allow-unexamined '{pattern}' matches no file that went unexamined: leave it out"
            ))),
            None => Ok(()),
        }
    }
}

#[derive(Serialize)]
struct Audited {
    #[serde(flatten)]
    batch: Batch,
    #[serde(skip)]
    deny_warnings: bool,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let batch = Batch::of(&args.files, &args.expectations()?)?;
    let report = Audited { batch, deny_warnings: args.deny_warnings };
    if report.failure().is_none() {
        args.check_effect(&report.batch)?;
    }
    output.report(&report)
}

impl Report for Audited {
    fn failure(&self) -> Option<String> {
        let findings = || self.batch.findings.iter().map(|finding| &finding.item);
        let warned = findings().any(|finding| finding.severity == Severity::Warning);
        finding::failure(findings())
            .or((warned && self.deny_warnings).then(|| "warnings are denied".to_owned()))
    }
}

impl Display for Audited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Batch { files, binaries, findings, .. } = &self.batch;
        for (index, file) in files.iter().enumerate() {
            writeln!(f, "{}{BOLD}{file}{BOLD:#}", if index == 0 { "" } else { "\n" })?;
            let mut table = Table::default();
            for Of { item: binary, .. } in binaries.iter().filter(|one| one.file == *file) {
                let kind = match binary.kind {
                    Kind::Executable => "program",
                    Kind::Library => "library",
                    Kind::Objects => "objects",
                };
                table.row(&[&"", &binary.name, &kind, &binary.machine, &requirements(binary)]);
            }
            write!(f, "{table}")?;
            let mut findings = findings.iter().filter(|one| one.file == *file).peekable();
            if findings.peek().is_none() {
                writeln!(f, "  {GOOD}no findings{GOOD:#}")?;
            }
            findings.try_for_each(|finding| write!(f, "\n{}", finding.item))?;
        }
        Ok(())
    }
}

fn requirements(binary: &Summary) -> String {
    let minimum = (binary.api_level.map(|level| format!("Android API level {level}")))
        .or(binary.glibc.map(|version| format!("glibc {version}")))
        .or(binary.macos.map(|version| format!("macOS {version}")))
        .or(binary.system.map(|system| system.to_string()));
    let opencl = binary.opencl.as_ref().map(|version| format!("OpenCL {version}"));
    minimum.into_iter().chain(opencl).collect::<Vec<_>>().join(", ")
}
