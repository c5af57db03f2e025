//! Which of a machine's libraries Android lets an app open.

use anyhow::Result;
use clforge_probe::public_libraries;
use clforge_targets::Target;

use crate::audit::{android_libraries, driver_names};
use crate::machine::Workspace;
use crate::project::settings::AppSettings;
use crate::support::process::quote;

pub const VENDOR_LIST: &str = "/vendor/etc/public.libraries.txt";
/// From this level of both the phone and the app, a vendor's library must be declared too.
const DECLARATIONS_SINCE: u32 = 31;

pub struct Namespace {
    pub system: Vec<String>,
    pub vendor: Vec<String>,
    /// Why none of the machine's OpenCL libraries is among those, if it has any.
    pub hidden: Option<String>,
}

impl Namespace {
    pub fn read(workspace: &Workspace, target: &Target, settings: &AppSettings) -> Result<Self> {
        let machine = workspace.machine();
        let root = machine.root().map(|it| quote(&it.to_string_lossy())).unwrap_or_default();
        let (bits, lib) = if target.arch.is_64_bit() { (64, "lib64") } else { (32, "lib") };
        let names = Vec::from_iter(driver_names()).join(" ");
        let answers = workspace.read(&format!(
            "exec 2>/dev/null; cat {root}/system/etc/public.libraries.txt; echo; echo @\n\
             cat {root}{VENDOR_LIST} || cat {root}/system{VENDOR_LIST}; echo; echo @\n\
             for name in {names}; do for part in vendor system/vendor odm system; do\n\
             ls {root}/$part/{lib}/$name >&2 || ls {root}/$part/{lib}/egl/$name >&2 || continue\n\
             echo $name; break; done; done; echo; echo @\n\
             sed -n s/^ro.build.version.sdk=//p {root}/system/build.prop; true"
        ))?;
        let mut parts = answers.split("\n@\n");
        let [system, vendor, drivers, level] =
            std::array::from_fn(|_| public_libraries(parts.next().unwrap_or_default(), bits));
        let level = machine.system().api_level.or(level.first().and_then(|it| it.parse().ok()));
        Ok(Self::new(system, vendor, &drivers, level, settings))
    }

    /// A machine of an unknown `level` is taken to be recent.
    fn new(
        mut system: Vec<String>,
        mut vendor: Vec<String>,
        drivers: &[String],
        level: Option<u32>,
        settings: &AppSettings,
    ) -> Self {
        if system.is_empty() {
            system = android_libraries().map(str::to_owned).collect();
        }
        let listed = Vec::from_iter(drivers.iter().filter(|it| vendor.contains(it)).cloned());
        let target = settings.target_sdk();
        if target.min(level.unwrap_or(target)) >= DECLARATIONS_SINCE {
            let declared = super::declared(settings);
            vendor.retain(|name| declared.contains(name));
        }
        let is_open = drivers.iter().any(|it| system.contains(it) || vendor.contains(it));
        let hidden = (!drivers.is_empty() && !is_open).then(|| match &listed[..] {
            [] => format!("{VENDOR_LIST} lacks {}", drivers.join(" and ")),
            [name, ..] => format!(
                "the app targets SDK {target}, and `smoke.app.native-libraries` does not declare {name}"
            ),
        });
        let hidden =
            hidden.map(|why| format!("the machine's driver is hidden from the app: {why}"));
        Self { system, vendor, hidden }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_driver_must_be_public_and_from_android_12_declared() {
        let names = |text: &str| Vec::from_iter(text.split_whitespace().map(str::to_owned));
        for (public, drivers, level, manifest, why) in [
            ("libOpenCL.so", "libOpenCL.so libmali.so", Some(34), "", None),
            ("", "", Some(34), "", None),
            ("libother.so", "libOpenCL.so", Some(28), "", Some("lacks libOpenCL.so")),
            (
                "libmali.so",
                "libmali.so",
                Some(31),
                "native-libraries = []",
                Some("declare libmali"),
            ),
            ("libmali.so", "libmali.so", None, "native-libraries = []", Some("declare libmali")),
            ("libmali.so", "libmali.so", Some(30), "native-libraries = []", None),
            ("libmali.so", "libmali.so", Some(34), "native-libraries = []\ntarget-sdk = 30", None),
        ] {
            let settings = toml::from_str(manifest).unwrap();
            let seen = Namespace::new(Vec::new(), names(public), &names(drivers), level, &settings);
            assert_eq!(seen.hidden.is_some(), why.is_some(), "{level:?} {manifest}");
            assert!(seen.hidden.unwrap_or_default().contains(why.unwrap_or_default()));
            assert!(seen.system.contains(&"liblog.so".to_owned()));
        }
    }
}
