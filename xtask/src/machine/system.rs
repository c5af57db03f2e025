//! What a machine is, and so which programs it runs.

use std::collections::HashMap;
use std::env::consts;
use std::fmt::{self, Display};

use clforge_targets::{Arch, Family, Target};

/// In a root that imitates Android's C library with glibc, relative to it.
pub const SHIM_MARKER: &str = "system/etc/clforge-shim";

/// One `key=value` line for each fact. Any of these programs may be missing.
pub const QUESTIONS: &str = r#"exec 2>/dev/null
echo "kernel=$(uname -s)"
echo "cpu=$(uname -m)"
echo "glibc=$(getconf GNU_LIBC_VERSION)"
echo "abis=$(getprop ro.product.cpu.abilist)"
echo "api=$(getprop ro.build.version.sdk)"
echo "virtual=$(getprop ro.kernel.qemu)$(getprop ro.boot.qemu)"
echo "apple=$(sysctl -n hw.optional.arm64)"
[ -e /Library/Apple/usr/libexec/oah/libRosettaRuntime ] && echo rosetta=1
[ -e /system/etc/clforge-shim ] && echo shim=1
[ -w /data/local/tmp ] && echo shell=1
echo "cache=${XDG_CACHE_HOME:-${HOME:-/tmp}/.cache}""#;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct System {
    pub os: Family,
    /// The instruction sets that it runs, its favourite first.
    pub cpus: Vec<Arch>,
    /// Android's API level, where the machine says.
    pub api_level: Option<u32>,
    /// Android's C library is only imitated here, over glibc.
    pub shim: bool,
    /// The real processor. `None` when the whole machine is emulated.
    pub(super) hardware: Option<Arch>,
    /// The folder that clforge may use there.
    pub(super) home: String,
}

impl System {
    pub(super) fn emulated(os: Family, cpus: Vec<Arch>, shim: bool) -> Self {
        Self { os, cpus, api_level: None, shim, hardware: None, home: String::new() }
    }

    pub(super) fn local() -> Self {
        let (os, hardware) = (Target::host().family, Arch::from_name(consts::ARCH));
        let mut cpus = Vec::from_iter(hardware);
        let rosetta = "/Library/Apple/usr/libexec/oah/libRosettaRuntime";
        if hardware == Some(Arch::Arm64) && std::path::Path::new(rosetta).exists() {
            cpus.push(Arch::X86_64);
        }
        Self { hardware, ..Self::emulated(os, cpus, false) }
    }

    /// Reads what [`QUESTIONS`] printed.
    pub(super) fn from_answers(text: &str, over_adb: bool) -> Option<Self> {
        let answers: HashMap<_, _> = text.lines().filter_map(|line| line.split_once('=')).collect();
        let answer = |key| answers.get(key).map_or("", |value| value.trim());
        let phone = !answer("abis").is_empty();
        // A distribution under proot sees the phone's properties, and runs glibc's programs.
        let os = match answer("kernel") {
            _ if phone && (over_adb || answer("glibc").is_empty()) => Family::Android,
            "Linux" => Family::Linux,
            "Darwin" => Family::Macos,
            _ => return None,
        };
        let kernel_cpu =
            if answer("apple") == "1" { Some(Arch::Arm64) } else { Arch::from_name(answer("cpu")) };
        let cpus: Vec<_> = if os == Family::Android {
            answer("abis").split(',').filter_map(Arch::from_name).collect()
        } else {
            kernel_cpu
                .into_iter()
                .chain((answer("rosetta") == "1").then_some(Arch::X86_64))
                .collect()
        };
        let favourite = *cpus.first()?;
        // Android 5 has no uname.
        let hardware = if answer("cpu").is_empty() { Some(favourite) } else { kernel_cpu };
        Some(Self {
            os,
            cpus,
            api_level: answer("api").parse().ok(),
            shim: answer("shim") == "1",
            hardware: hardware.filter(|_| !answer("virtual").contains('1')),
            home: match answer("shell") {
                "1" if over_adb => "/data/local/tmp/clforge".to_owned(),
                _ => format!("{}/clforge/delivered", answer("cache")),
            },
        })
    }

    /// Whether code for `cpu` runs on a real processor of its kind.
    pub fn is_native(&self, cpu: Arch) -> bool {
        let is_alike = |real| (real == Arch::X86_64) == (cpu == Arch::X86_64);
        !self.shim && self.hardware.is_some_and(is_alike)
    }

    pub(super) fn runs(&self, target: &Target) -> bool {
        self.os == target.family && self.cpus.contains(&target.arch)
    }

    /// The target that it runs best.
    pub(super) fn target(&self) -> Option<&'static Target> {
        let fits = |it: &&Target| it.family == self.os && Some(&it.arch) == self.cpus.first();
        Target::all().iter().filter(fits).find(|it| !it.is_host() && !it.rocm)
    }
}

impl Display for System {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = |cpu: &Arch| if *cpu == Arch::Arm { "armv7" } else { cpu.name() };
        write!(f, "{} on {}", self.os, Vec::from_iter(self.cpus.iter().map(name)).join(" and "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn system(answers: &str, over_adb: bool) -> System {
        System::from_answers(&answers.replace(' ', "\r\n"), over_adb).unwrap()
    }

    #[test]
    fn a_phone_runs_its_own_abis_natively() {
        let abis = "abis=arm64-v8a,armeabi-v7a,armeabi";
        let phone = system(&format!("kernel=Linux cpu=aarch64 {abis} api=34 shell=1"), true);
        assert_eq!((phone.os, &*phone.cpus), (Family::Android, &[Arch::Arm64, Arch::Arm][..]));
        assert_eq!((phone.api_level, &*phone.home), (Some(34), "/data/local/tmp/clforge"));
        assert!(phone.is_native(Arch::Arm));
        assert!(system("kernel= cpu= abis=armeabi-v7a api=21", true).is_native(Arch::Arm));
    }

    #[test]
    fn emulators_and_translators_are_not_native() {
        assert!(!system("cpu=x86_64 abis=x86_64 virtual=1", true).is_native(Arch::X86_64));
        let chromebook = system("cpu=x86_64 abis=x86_64,arm64-v8a", true);
        assert!(chromebook.is_native(Arch::X86_64) && !chromebook.is_native(Arch::Arm64));
        let mac = system("kernel=Darwin cpu=x86_64 apple=1 rosetta=1", false);
        assert_eq!(mac.cpus, [Arch::Arm64, Arch::X86_64]);
        assert!(mac.is_native(Arch::Arm64) && !mac.is_native(Arch::X86_64));
    }

    #[test]
    fn termux_is_android_and_proot_is_linux() {
        let termux = system("kernel=Linux cpu=aarch64 abis=arm64-v8a cache=/home/.cache", false);
        assert_eq!(termux.os, Family::Android);
        assert_eq!(termux.home, "/home/.cache/clforge/delivered");
        let proot = system("kernel=Linux cpu=aarch64 abis=arm64-v8a glibc=2.36", false);
        assert_eq!(proot.os, Family::Linux);
    }

    #[test]
    fn an_unknown_system_is_not_guessed_at() {
        assert_eq!(System::from_answers("kernel=FreeBSD\ncpu=amd64", false), None);
        assert_eq!(System::from_answers("kernel=Linux\ncpu=riscv64", false), None);
    }
}
