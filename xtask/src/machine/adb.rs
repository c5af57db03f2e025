//! Finding adb, and choosing among the devices that it lists.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::link::{ANSWER, Link};
use super::{On, Unreachable};
use crate::support::{process, variables};

#[derive(Debug, PartialEq, Eq)]
struct Listed {
    serial: String,
    state: String,
}

/// The serial of every attached device, in whatever state. There is at least one.
pub fn serials() -> Result<Vec<String>> {
    let listed = list(&program()?)?;
    if listed.is_empty() {
        return Err(no_device().into());
    }
    Ok(listed.into_iter().map(|device| device.serial).collect())
}

/// The device `serial`, or else the one that `ANDROID_SERIAL` names, or else the only one.
pub fn connect(serial: Option<&str>) -> Result<(On, Link)> {
    let adb = program()?;
    let preferred = variables::text(variables::ANDROID_SERIAL);
    let serial = choose(&list(&adb)?, serial.or(preferred.as_deref()))?.to_owned();
    Ok((On::Adb(Some(serial.clone())), Link::Adb { adb, serial }))
}

fn program() -> Result<PathBuf, Unreachable> {
    let sdks = ["ANDROID_HOME", "ANDROID_SDK_ROOT"].into_iter().filter_map(env::var_os);
    let studio = ["Android/Sdk", "Library/Android/sdk", "AppData/Local/Android/Sdk"];
    let studio = studio.into_iter().filter_map(|folder| Some(std::env::home_dir()?.join(folder)));
    let in_sdks = sdks.map(PathBuf::from).chain(studio).map(|sdk| sdk.join("platform-tools/adb"));
    let mut candidates = std::iter::once(PathBuf::from("adb")).chain(in_sdks);
    candidates.find_map(|candidate| which::which(candidate).ok()).ok_or_else(|| {
        Unreachable::new(
            "adb-missing",
            "adb is neither on PATH nor in an Android SDK",
            "Install Android's platform tools, or set ANDROID_HOME. On Debian and Ubuntu:\n\
             sudo apt install adb",
        )
    })
}

fn list(adb: &Path) -> Result<Vec<Listed>> {
    Ok(parse(&process::read(Command::new(adb).arg("devices"), ANSWER)?))
}

fn parse(listing: &str) -> Vec<Listed> {
    let rows = listing.lines().filter_map(|line| line.trim_end().split_once('\t'));
    rows.map(|(serial, state)| Listed { serial: serial.into(), state: state.into() }).collect()
}

fn choose<'a>(listed: &'a [Listed], wanted: Option<&str>) -> Result<&'a str, Unreachable> {
    let options: String = listed.iter().map(|one| format!("\n--on adb:{}", one.serial)).collect();
    let Listed { serial, state } = match (wanted, listed) {
        (None, []) => return Err(no_device()),
        (Some(wanted), []) => {
            let summary = format!("no device is attached, so {wanted} is not");
            return Err(Unreachable { summary, ..no_device() });
        }
        (None, [only]) => only,
        (None, several) => {
            let summary = format!("several devices are attached ({})", several.len());
            let fix = format!("Choose one:{options}");
            return Err(Unreachable::new("adb-several-devices", summary, fix));
        }
        (Some(wanted), _) => listed.iter().find(|one| one.serial == wanted).ok_or_else(|| {
            let summary = format!("no device has the serial {wanted}");
            Unreachable::new("adb-no-device", summary, format!("These are attached:{options}"))
        })?,
    };
    let (id, fix) = match state.as_str() {
        "device" => return Ok(serial),
        "unauthorized" | "authorizing" => (
            "adb-unauthorized",
            "Unlock it and accept \"Allow USB debugging\". If it does not ask, revoke the USB \
             debugging authorisations in its developer options and plug it in again.",
        ),
        state if state.starts_with("no permissions") => (
            "adb-no-permission",
            "This user may not open its USB node. On Debian and Ubuntu, run these and log in \
             again:\nsudo apt install android-sdk-platform-tools-common\n\
             sudo usermod -aG plugdev \"$USER\"",
        ),
        _ => (
            "adb-offline",
            "Let it finish booting Android, then plug it in again or run:\nadb reconnect offline",
        ),
    };
    Err(Unreachable::new(id, format!("device {serial} is not ready: {state}"), fix))
}

fn no_device() -> Unreachable {
    Unreachable::new(
        "adb-no-device",
        "no device is attached",
        "Turn on USB debugging in the phone's developer options, and plug it in with a cable \
         that carries data. It should then appear in:\nadb devices",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_state_has_its_own_answer() {
        let cases = [
            ("", None, Err("adb-no-device")),
            ("", Some("A"), Err("adb-no-device")),
            ("A\tdevice\r\n", None, Ok("A")),
            ("A\tdevice\n", Some("B"), Err("adb-no-device")),
            ("A\tdevice\nB\tdevice\n", None, Err("adb-several-devices")),
            ("A\toffline\nB (2)._tcp\tdevice\n", Some("B (2)._tcp"), Ok("B (2)._tcp")),
            ("A\tunauthorized\n", None, Err("adb-unauthorized")),
            ("A\toffline\n", Some("A"), Err("adb-offline")),
            ("A\trecovery\n", None, Err("adb-offline")),
            ("A\tno permissions (missing udev rules?)\n", None, Err("adb-no-permission")),
        ];
        for (rows, wanted, expected) in cases {
            let listed = parse(&format!("* daemon started *\nList of devices attached\n{rows}\n"));
            assert_eq!(choose(&listed, wanted).map_err(|why| why.id), expected, "{rows}");
        }
    }
}
