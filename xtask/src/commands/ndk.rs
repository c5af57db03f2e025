use std::fmt::{self, Display};
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bytesize::ByteSize;
use serde::Serialize;

use crate::report::{Output, Report};
use crate::support::cache::Cache;
use crate::support::download::Download;
use crate::support::{progress, variables};
use crate::toolchain::discover::Host;
use crate::toolchain::provision::ndk;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  clforge ndk
  export ANDROID_NDK_HOME=\"$(clforge ndk --accept-licence)\"")]
pub struct Args {
    /// Accept Google's licence without being asked
    #[arg(long, alias = "accept-license")]
    accept_licence: bool,
    /// Download nothing: name the command that does
    #[arg(long, env = variables::OFFLINE, value_parser = clap::builder::FalseyValueParser::new())]
    offline: bool,
}

#[derive(Serialize)]
struct Found {
    path: PathBuf,
    version: String,
    source: String,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let (host, here) = (Host::current(), std::env::current_dir()?);
    let cache = Cache::open()?;
    if ndk::find(&host, &here, &cache)?.value.is_none() {
        let archive = ndk::archive(&host)?;
        if !args.accept_licence {
            ask(&archive)?;
        }
        ndk::fetch(&cache, &archive, args.offline)?;
    }
    let found = ndk::find(&host, &here, &cache)?;
    let (ndk, source) = found.value.zip(found.source).context("the NDK left the cache")?;
    progress::status("Found", format_args!("NDK {} (from {source})", ndk.version));
    output.report(&Found { path: ndk.root, version: ndk.version, source })
}

fn ask(archive: &Download) -> Result<()> {
    let size = ByteSize(archive.bytes.unwrap_or_default());
    let terms = format!(
        "{} ({size}) is Google's, under the Android SDK's licence: {}",
        archive.what,
        ndk::LICENCE
    );
    ensure!(io::stdin().is_terminal(), "{terms}\nTo accept it, add --accept-licence");
    progress::verbatim(format_args!("{terms}\nDo you accept it? [y/N] "));
    let answer = io::stdin().lines().next().transpose()?.unwrap_or_default().to_lowercase();
    ensure!(matches!(answer.trim(), "y" | "yes"), "the licence was not accepted");
    Ok(())
}

impl Report for Found {}

impl Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.path.display())
    }
}
