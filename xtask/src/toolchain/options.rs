//! The choices that shape a plan, shared by every verb that builds.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clforge_targets::{Arch, Family, MinimumOs, Target, Version};

use crate::project::Project;
use crate::support::console::Usage;
use crate::support::variables;

#[derive(clap::Args, Clone, Debug, Default)]
#[group(id = "build-options")]
pub struct Options {
    /// The oldest Android API level to run on [default: 21, or the NDK's lowest]
    #[arg(short = 'P', long, value_name = "API", env = variables::PLATFORM)]
    pub platform: Option<u32>,
    /// The oldest glibc to run on, for the Linux targets [default: 2.28]
    #[arg(long, value_name = "VERSION", env = variables::GLIBC)]
    pub glibc: Option<Version>,
    /// The oldest macOS to run on [default: 11.0]
    #[arg(long, value_name = "VERSION", env = variables::MACOS_MIN)]
    pub macos_min: Option<Version>,
    /// Link a static library that finds the driver at run time, in place of -lOpenCL
    #[arg(long, env = variables::FORWARDER, value_name = "BOOL", hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    pub forwarder: Option<bool>,
    #[command(flatten)]
    pub opencl: crate::toolchain::opencl::Choice,
    /// Download nothing: name the command that installs what is missing
    #[arg(long, env = variables::OFFLINE, value_parser = clap::builder::FalseyValueParser::new())]
    pub offline: bool,
    /// Link libc++_shared.so into the Android artifacts
    #[arg(long, env = variables::LINK_LIBCXX_SHARED)]
    #[arg(value_parser = clap::builder::FalseyValueParser::new())]
    pub link_libcxx_shared: bool,
    /// Provision Khronos's headers if the machine has none.
    #[arg(skip)]
    pub opencl_headers: bool,
    /// The project has no Rust, so its plan must need none.
    #[arg(skip)]
    pub without_rust: bool,
    /// The folder around which Gradle's settings are looked for. Without one, the current folder.
    #[arg(skip)]
    pub project: Option<PathBuf>,
    /// Where the project's C and C++ are, which `build.source` may put elsewhere.
    #[arg(skip)]
    pub sources: Option<PathBuf>,
    /// What each package lists from conda-forge, with its folder.
    #[arg(skip)]
    pub conda_forge: Vec<(Vec<String>, PathBuf)>,
}

/// A variable that is set for other tools must not stop clforge. An empty one counts as unset, and
/// a macOS that is too old for Rust is raised, as rustc raises it.
pub fn forgive_variable(option: clap::Arg) -> clap::Arg {
    let Some(name) = option.get_env() else { return option };
    let too_old = |value: &str| value.parse().is_ok_and(|it: Version| it < MinimumOs::OLDEST_MACOS);
    match std::env::var(name) {
        Ok(value) if value.is_empty() => option.env(None),
        Ok(value) if name == variables::MACOS_MIN && too_old(&value) => {
            option.env(None).default_value(&*MinimumOs::OLDEST_MACOS.to_string().leak())
        }
        _ => option,
    }
}

impl Options {
    /// The flags that state an oldest system, which an audit and a probe take too.
    pub const MINIMUMS: [&str; 3] = ["--platform", "--glibc", "--macos-min"];

    /// What the variables say, for a verb that has none of these flags.
    pub fn from_environment() -> Result<Self> {
        let command = <Self as clap::Args>::augment_args(clap::Command::new("clforge"));
        let matches = command.mut_args(forgive_variable).try_get_matches_from(["clforge"]);
        let matches = matches.map_err(|error| {
            let text = error.to_string();
            let reason = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
            Usage(format!("in a variable: {reason}"))
        })?;
        Ok(clap::FromArgMatches::from_arg_matches(&matches)?)
    }

    /// These options, with what neither a flag nor a variable gave taken from the project.
    pub fn or_defaults(&self, project: &Project) -> Result<Self> {
        fn or<T>(given: Option<T>, default: Result<Option<T>>) -> Result<Option<T>> {
            if given.is_some() { Ok(given) } else { default }
        }
        let headers = project.packages.iter().any(|it| {
            it.settings
                .opencl_headers
                .unwrap_or_else(|| crate::toolchain::opencl::is_included_by(&it.folder))
        });
        let listing = project.packages.iter().filter(|it| !it.settings.conda_forge.is_empty());
        let folder = project.packages.first().map(|it| it.folder.clone());
        Ok(Self {
            conda_forge: listing
                .map(|it| (it.settings.conda_forge.clone(), it.folder.clone()))
                .collect(),
            platform: or(self.platform, project.default("platform", |it| it.platform))?,
            glibc: or(self.glibc, project.default("glibc", |it| it.glibc))?,
            macos_min: or(self.macos_min, project.default("macos-min", |it| it.macos_min))?,
            forwarder: or(self.forwarder, project.default("forwarder", |it| it.forwarder))?,
            opencl_headers: self.opencl_headers || headers,
            project: self.project.clone().or(folder.clone()),
            sources: if project.target_dir().is_some() {
                folder
            } else {
                Some(project.root.clone())
            },
            ..self.clone()
        })
    }

    /// With the defaults of the project around the current folder, if there is one.
    pub fn or_defaults_here(&self) -> Result<Self> {
        Project::find(None, &[])?.map_or_else(|| Ok(self.clone()), |it| self.or_defaults(&it))
    }

    /// The flags that shape a build and are on the command line. A variable may be set for other
    /// builds, and is no mistake.
    pub fn given(&self) -> impl Iterator<Item = &'static str> {
        fn differs<T: PartialEq>(given: &Option<T>, set: &Option<T>) -> bool {
            given.is_some() && given != set
        }
        let set = Self::from_environment().unwrap_or_default();
        let flags = [
            ("--platform", differs(&self.platform, &set.platform)),
            ("--glibc", differs(&self.glibc, &set.glibc)),
            ("--macos-min", differs(&self.macos_min, &set.macos_min)),
            ("--forwarder", differs(&self.forwarder, &set.forwarder)),
            ("--opencl-sdk", differs(&self.opencl.opencl_sdk, &set.opencl.opencl_sdk)),
            ("--rocm", self.opencl.rocm.is_some()),
            ("--link-libcxx-shared", self.link_libcxx_shared && !set.link_libcxx_shared),
        ];
        flags.into_iter().filter_map(|(flag, is_given)| is_given.then_some(flag))
    }

    /// Refuses a flag that none of `targets` has a use for.
    pub fn must_apply(&self, targets: &[&Target]) -> Result<()> {
        let given = Vec::from_iter(self.given());
        for flag in &given {
            let example = match *flag {
                "--platform" | "--link-libcxx-shared" => "android",
                "--glibc" => "linux-x86_64",
                "--macos-min" => "macos",
                _ => continue,
            };
            let family = Target::select(&[example])?[0].family;
            if !targets.iter().any(|it| it.family == family && !it.is_host()) {
                let advice = format!("add a target such as `--target {example}`, or leave it out");
                bail!(Usage(format!("{flag} has no effect on these targets: {advice}")));
            }
        }
        let is_intel = |it: &&Target| it.family == Family::Macos && it.arch == Arch::X86_64;
        let is_early = |it: Version| it.major < 11 && given.contains(&"--macos-min");
        if self.macos_min.is_some_and(is_early) && !targets.iter().any(is_intel) {
            bail!(Usage("Apple silicon first ran macOS 11: write `--macos-min 11`".to_owned()));
        }
        Ok(())
    }

    pub fn minimums(&self) -> Result<MinimumOs> {
        let minimums = MinimumOs::new(self.platform, self.glibc, self.macos_min);
        Ok(minimums.map_err(|error| Usage(error.to_string()))?)
    }
}
