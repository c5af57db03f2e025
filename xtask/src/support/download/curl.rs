//! Transfers, by the system's curl: it knows the machine's proxies and certificates, and a TLS
//! library of our own could not be cross-built without each platform's SDK.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::without_secrets;
use crate::support::process::{self, End};

/// A transfer that stalls is ended by curl long before this.
const DEADLINE: Duration = Duration::from_secs(12 * 3600);
const ATTEMPTS: usize = 4;
/// curl's statuses for a connection that broke or stalled.
const BROKEN: [i32; 5] = [18, 28, 55, 56, 92];
/// Its statuses for a server that cannot send the rest of a file.
const CANNOT_CONTINUE: [i32; 2] = [33, 36];

pub fn length(file: &Path) -> u64 {
    fs::metadata(file).map_or(0, |it| it.len())
}

/// How servers are reached, beyond what curl's own variables say.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Network {
    pub offline: bool,
    pub proxy: Option<String>,
    /// A file of the authorities to trust.
    pub certificates: Option<String>,
    pub trusts_all: bool,
}

impl Network {
    /// Writes what is at `url` to `file`. If it `continues`, what is there already is kept.
    pub fn get(&self, url: &str, file: &Path, mut continues: bool) -> Result<()> {
        // On standard input, since an address may hold a password and arguments are public.
        let (proxy, cacert) = (self.proxy.as_deref(), self.certificates.as_deref());
        let settings = [("url", Some(url)), ("proxy", proxy), ("cacert", cacert)];
        let line = |(name, value): (_, Option<&str>)| Some(format!("{name} = {:?}\n", value?));
        let settings: String = settings.into_iter().filter_map(line).collect();
        let mut attempt = 0;
        loop {
            attempt += 1;
            let mut curl = Command::new("curl");
            curl.args(["--fail", "--location", "--globoff", "--silent", "--show-error"]);
            curl.args(["--connect-timeout", "30", "--speed-time", "60", "--netrc-optional"]);
            curl.args(self.trusts_all.then_some("--insecure")).args(["--config", "-"]);
            curl.args(continues.then_some(["--continue-at", "-"]).into_iter().flatten());
            let before = length(file);
            let ran =
                process::capture(curl.arg("--output").arg(file), settings.as_bytes(), DEADLINE)
                    .context("clforge downloads with curl: install it")?;
            // Some releases of curl take a part that is too long for a failure of the server.
            let is_too_long = ran.stderr.contains("error: 416");
            match ran.end {
                End::Exited(0) => return Ok(()),
                End::Exited(code)
                    if continues && (CANNOT_CONTINUE.contains(&code) || is_too_long) =>
                {
                    continues = false;
                }
                End::Exited(code)
                    if BROKEN.contains(&code) && length(file) != before && attempt < ATTEMPTS => {}
                end if ran.stderr.is_empty() => bail!("curl {end}"),
                _ => bail!("{}", without_secrets(ran.stderr.lines().next().unwrap_or_default())),
            }
        }
    }
}
