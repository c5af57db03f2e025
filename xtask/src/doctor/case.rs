//! A report, with the questions that many rules ask of it.

use clforge_opencl::Code;
use clforge_probe::report::{
    Death, Driver, End, Libc, Outcome, Report, SeenDevice, Stage, Test, VENDORS_KEY,
};

use super::packages::Distribution;
pub use crate::binary::file_name;
use crate::support::finding::Severity;
use crate::support::process;

pub struct Case<'a> {
    pub report: &'a Report,
    /// As a sentence names it.
    pub machine: &'a str,
    pub distribution: Distribution,
    pub devices: Vec<Subject<'a>>,
}

#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub seen: &'a SeenDevice,
    pub driver: Option<&'a Driver>,
    /// Whether a program can get to it: through a loader, or by opening a phone's library.
    pub is_reachable: bool,
}

impl Subject<'_> {
    /// A device of a paste was never tested, and counts as working.
    pub fn works(&self) -> bool {
        let mut fp32 = self.seen.checks.iter().filter(|check| check.test == Test::Fp32);
        fp32.all(|check| check.outcome == Outcome::Passed)
    }
}

impl<'a> Case<'a> {
    pub fn new(report: &'a Report, machine: &'a str) -> Self {
        let subject = |(driver, seen): (Option<&'a Driver>, &'a SeenDevice)| {
            let open = report.sessions().filter(|(driver, _)| driver.is_none_or(is_phones));
            let mut listed = open.flat_map(|(_, session)| session.devices());
            let is_reachable = listed.any(|it| it.is_same(seen));
            Subject { seen, driver, is_reachable }
        };
        let devices = report.devices().into_iter().map(subject).collect();
        Self { report, machine, distribution: Distribution::of(report), devices }
    }

    /// The devices that a program can compute on.
    pub fn usable(&self) -> impl Iterator<Item = &'a SeenDevice> {
        self.devices.iter().filter(|it| it.is_reachable && it.works()).map(|it| it.seen)
    }

    pub fn has_device(&self) -> bool {
        self.usable().next().is_some()
    }

    pub fn has_gpu(&self) -> bool {
        self.usable().any(|seen| seen.device.is_gpu())
    }

    /// For a driver that is out of action: an error if no other leaves a device.
    pub fn loss(&self) -> Severity {
        if self.has_device() { Severity::Warning } else { Severity::Error }
    }

    /// For what may be idle on purpose: of no concern while some GPU works.
    pub fn idleness(&self) -> Severity {
        if self.has_gpu() { Severity::Info } else { self.loss() }
    }

    pub fn variable(&self, name: &str) -> Option<&'a str> {
        self.report.environment.get(name).map(String::as_str)
    }

    /// `sudo` and a space, except under Termux, where the user owns every file.
    pub fn sudo(&self) -> &'static str {
        if self.report.system.process.libc == Some(Libc::Bionic) { "" } else { "sudo " }
    }

    /// The command that makes `file` an entry for `library`.
    pub fn register(&self, library: &str, file: &str) -> String {
        format!("echo {} | {}tee {}", path(library), self.sudo(), path(file))
    }

    /// The same for a new file of the vendors folder, which may not exist yet.
    pub fn register_anew(&self, library: &str) -> String {
        let vendors = self.report.vendors.as_ref().filter(|vendors| vendors.variable.is_none());
        let folder = vendors.map_or("/etc/OpenCL/vendors", |vendors| &vendors.path);
        let name = file_name(library).trim_start_matches("lib").split(['.', '-']).next();
        let file = format!("{folder}/{}.icd", name.unwrap_or_default());
        format!("{}mkdir -p {}\n{}", self.sudo(), path(folder), self.register(library, &file))
    }

    /// The commands that take `driver` out of use and lose nothing, each after a line break.
    pub fn disable(&self, driver: &Driver) -> String {
        let commands = driver.entries.iter().map(|entry| match &entry.source {
            file if entry.is_file() => format!("\n{}", self.set_aside(file)),
            key if key == VENDORS_KEY => format!("\n{}", switch(driver, false)),
            key if key.starts_with(r"HKLM\") => "\n# disable its GPU in Device Manager".to_owned(),
            variable if self.report.windows.is_some() => {
                let name = process::powershell_string(&format!("Env:{variable}"));
                format!("\n# in PowerShell\nRemove-Item -LiteralPath {name}")
            }
            variable => format!("\nunset {}", process::quote(variable)),
        });
        commands.collect()
    }

    /// Whether `driver` can be taken out of use, and another then still gives a device that works.
    /// One that has a GPU is spare only beside another GPU.
    pub fn is_spare(&self, driver: &Driver) -> bool {
        let has_gpu = driver.session.devices().any(|seen| seen.device.is_gpu());
        let stands_in = |it: &Subject| {
            let is_other =
                |other: &Driver| other.library != driver.library && !other.entries.is_empty();
            it.driver.is_some_and(is_other) && it.works() && (it.seen.device.is_gpu() || !has_gpu)
        };
        !driver.entries.is_empty() && self.devices.iter().any(stands_in)
    }

    /// How to learn what the facts at hand do not show.
    pub fn examine(&self) -> &'static str {
        let system = &self.report.system;
        if self.report.paste.is_none() {
            "If that is not it, send the facts with a bug report:\nclforge doctor --save report.json"
        } else if system.os == "android" && self.distribution != Distribution::Termux {
            "To learn more, attach the phone and run:\nclforge doctor --on adb"
        } else {
            "To learn more, run this on that machine:\nclforge doctor"
        }
    }

    pub fn set_aside(&self, file: &str) -> String {
        if self.report.windows.is_some() {
            let [from, to] = [file, &format!("{file}.disabled")].map(process::powershell_string);
            return format!("{AS_ADMINISTRATOR}\nMove-Item -LiteralPath {from} {to}");
        }
        format!("{}mv {} {}", self.sudo(), path(file), path(&format!("{file}.disabled")))
    }
}

/// Whether it came with a phone, so that it is opened directly and cannot be changed.
pub fn is_phones(driver: &Driver) -> bool {
    !driver.names.is_empty()
}

/// cmd has no quoting in which every name stays text.
const AS_ADMINISTRATOR: &str = "# in PowerShell, as an administrator";

/// The command that switches `driver` on or off in Windows's registry.
pub fn switch(driver: &Driver, on: bool) -> String {
    let library = process::powershell_string(&driver.library);
    let value = u8::from(!on);
    format!("{AS_ADMINISTRATOR}\nreg add {VENDORS_KEY} /v {library} /t REG_DWORD /d {value} /f")
}

/// A driver as its user knows it: by the files that name it.
pub fn label(driver: &Driver) -> String {
    let sources: Vec<_> = driver.entries.iter().map(|entry| &*entry.source).collect();
    match &sources[..] {
        [] => driver.library.clone(),
        _ => format!("{} (named by {})", driver.library, sources.join(", ")),
    }
}

/// A path as one word of a command. A saved report's `~` still stands for the home folder.
pub fn path(path: &str) -> String {
    match path.strip_prefix("~/") {
        Some(rest) => format!("~/{}", process::quote(rest)),
        None => process::quote(path),
    }
}

pub fn names<'a>(devices: impl IntoIterator<Item = &'a SeenDevice>) -> String {
    let names: Vec<_> = devices.into_iter().map(|seen| seen.device.model()).collect();
    if names.is_empty() { "no device".to_owned() } else { names.join(", ") }
}

/// Such as `crashed with SIGSEGV in clBuildProgram`.
pub fn describe(death: &Death) -> String {
    let end = match death.end {
        End::Exit(code) => process::End::Exited(code).to_string(),
        End::Signal(signal) => process::End::Signalled(signal).to_string(),
        End::Timeout(seconds) => format!("hung for {seconds} s"),
        End::Unknown => "ended".to_owned(),
    };
    format!("{end} {}", during(death.stage))
}

pub fn during(stage: Stage) -> &'static str {
    match stage {
        Stage::Start => "before any driver was loaded",
        Stage::Load => "while being loaded",
        Stage::Platforms => "in clGetPlatformIDs",
        Stage::Devices => "while listing devices",
        Stage::Context => "while creating a context",
        Stage::Build => "in clBuildProgram",
        Stage::Kernel => "in clCreateKernel",
        Stage::Launch => "while running a kernel",
        Stage::Release => "while releasing its objects",
        Stage::Exit => "as the process exited",
    }
}

/// Evidence of the error that `function` gave, if it gave one.
pub fn returned(function: &str, code: Option<i32>) -> Option<String> {
    code.map(|code| format!("{function} returned {}", Code(code)))
}
