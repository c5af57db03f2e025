//! What users send: a saved report, or what `clinfo`, a program or a build printed.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clforge_devices::Device;
use clforge_devices::clinfo::{self, ListedDevice, ListedPlatform, Listing};
use clforge_probe::report::{
    Check, Loader, Outcome, Paste, Report, SeenDevice, SeenPlatform, Session, Stage, Test, VERSION,
};
use serde::Deserialize;
use serde_json::Value;

use super::messages::{self, Weight};
use crate::support::console::printable;

/// `clinfo` prints about 20 KB for a device.
const LARGEST_MIB: u64 = 8;
const KEY: &str = "\"clforge_report\"";

/// The report in `file`, where `-` is standard input.
pub fn read_report(file: &Path) -> Result<Report> {
    let report = parse(&read_text(file)?);
    let report = report.with_context(|| format!("cannot use {}", file.display()))?;
    Ok(serde_json::from_value(plain(serde_json::to_value(report)?))?)
}

/// A stranger wrote it, and a terminal will show it.
fn plain(value: Value) -> Value {
    match value {
        Value::String(text) => printable(&text).into(),
        Value::Array(items) => items.into_iter().map(plain).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, it)| (printable(&key), plain(it))).collect()
        }
        other => other,
    }
}

/// The devices of what [`read_report`] reads, or of the output of `doctor --json`.
pub fn read_devices(file: &Path) -> Result<Vec<Device>> {
    #[derive(Deserialize)]
    struct Printed {
        devices: Vec<Device>,
    }
    let text = read_text(file)?;
    if let Ok(Printed { devices }) = serde_json::from_str(&text) {
        return Ok(devices);
    }
    let report = parse(&text).with_context(|| format!("cannot use {}", file.display()))?;
    Ok(report.devices().into_iter().map(|(_, seen)| seen.device.clone()).collect())
}

fn read_text(file: &Path) -> Result<String> {
    let (name, mut bytes) = (file.display(), Vec::new());
    let mut read = |from: &mut dyn Read| from.take((LARGEST_MIB << 20) + 1).read_to_end(&mut bytes);
    let length = match file.to_str() {
        Some("-") => read(&mut io::stdin()),
        _ => File::open(file).and_then(|mut file| read(&mut file)),
    };
    let length = length.with_context(|| format!("cannot read {name}"))? as u64;
    ensure!(length <= LARGEST_MIB << 20, "{name} is over {LARGEST_MIB} MiB, which no report is");
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn parse(text: &str) -> Result<Report> {
    if text.contains(KEY) {
        return parse_saved(text);
    }
    ensure!(
        !(text.contains("\"schema\"") && text.contains("\"findings\"")),
        "it is the output of --json, which holds conclusions; `doctor --save FILE` writes the facts"
    );
    let lines: Vec<_> = clinfo::lines(text).map(|line| spaced(&line)).collect();
    let meant = lines.iter().filter_map(|line| Some((line, messages::meaning(line, &[])?.weight)));
    let meant: Vec<_> = meant.collect();
    let listing = Listing::parse(text).ok();
    if listing.is_none() && meant.iter().all(|(_, weight)| *weight == Weight::Vague) {
        let last = meant.last().map(|(line, _)| format!(": `{}`", printable(line)));
        bail!(
            "it is neither a clforge report nor clinfo's output, and has no error line that \
             doctor knows{}",
            last.unwrap_or_default()
        );
    }
    // A device's own failure is shown with the device.
    let devices = listing.iter().flat_map(|it| &it.platforms).flat_map(|it| &it.devices);
    let logs = devices.filter_map(|listed| listed.build_failure.as_deref());
    let shown: Vec<_> = logs.flat_map(str::lines).map(spaced).collect();
    let is_shown =
        |line: &str| shown.iter().any(|it| line == it || it.starts_with('<') && line.ends_with(it));
    let complaints = meant.into_iter().map(|(line, _)| line.clone()).filter(|it| !is_shown(it));
    let paste = Paste {
        incomplete: !listing.as_ref().is_some_and(is_complete),
        has_second_run: listing.as_ref().is_some_and(|listing| listing.has_second_run),
        complaints: complaints.collect(),
    };
    Ok(Report {
        clforge_report: VERSION,
        system: messages::origin(&lines),
        loaders: Vec::from_iter(listing.map(loader)),
        paste: Some(paste),
        ..Report::default()
    })
}

/// With single spaces, and the quote marks that a forum or an editor replaced.
fn spaced(line: &str) -> String {
    Vec::from_iter(line.split_whitespace())
        .join(" ")
        .replace(['“', '”'], "\"")
        .replace(['‘', '’'], "'")
}

/// Reads only the report, since a bug tracker's text may surround it.
pub(super) fn parse_saved(text: &str) -> Result<Report> {
    let key = text.find(KEY).context("it is no report")?;
    let unindented = text[..key].rfind("\n{").map(|line| line + 1);
    let text = &text[unindented.or_else(|| text[..key].find('{')).unwrap_or(key)..];
    let damaged = "it is a report that was damaged or cut short";
    let value = Value::deserialize(&mut serde_json::Deserializer::from_str(text));
    let value = value.context(damaged)?;
    let version = value["clforge_report"].as_u64().context(damaged)?;
    ensure!(
        version == u64::from(VERSION),
        "it is a report of version {version}, and this clforge reads version {VERSION}: upgrade it"
    );
    serde_json::from_value(value).context(damaged)
}

fn is_whole(listed: &ListedPlatform) -> bool {
    listed.device_count == Some(listed.devices.len())
}

fn is_complete(listing: &Listing) -> bool {
    listing.platform_count == Some(listing.platforms.len())
        && listing.platforms.iter().all(is_whole)
        && listing.devices().all(|device| device.local_mem_bytes.is_some())
}

fn loader(listing: Listing) -> Loader {
    // A platform whose devices were cut off must not pass for one that has none.
    let known = listing.platforms.into_iter().filter(|it| is_whole(it) || !it.devices.is_empty());
    let platform = |listed: ListedPlatform| SeenPlatform {
        platform: listed.platform,
        error: None,
        devices: listed.devices.into_iter().map(device).collect(),
    };
    let session = Session {
        listed: listing.platform_count.is_some(),
        platforms: known.map(platform).collect(),
        ..Session::default()
    };
    let path = listing.loader.unwrap_or_else(|| "clinfo's loader".to_owned());
    Loader { path, session, ..Loader::default() }
}

fn device(listed: ListedDevice) -> SeenDevice {
    let failed = |message: String| {
        // Its last line names the step, and any before that are the compiler's log.
        let stage = match message.rsplit_once('\n') {
            None if message.contains("create context") => Stage::Context,
            None if message.contains("create kernel") => Stage::Kernel,
            _ => Stage::Build,
        };
        let code = message.lines().last().and_then(messages::code).map(|code| code.0);
        Check { test: Test::Fp32, outcome: Outcome::Failed { stage, code, message } }
    };
    let checks = listed.build_failure.map(failed).into_iter().collect();
    SeenDevice { device: listed.device, checks, ..SeenDevice::default() }
}
