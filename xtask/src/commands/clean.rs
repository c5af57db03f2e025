use std::fmt::{self, Display};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use serde::Serialize;

use crate::report::{Output, Report};
use crate::support::cache::{Cache, Entry};
use crate::support::console::Table;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  clforge clean --dry-run\n  clforge clean --unused-for 30")]
pub struct Args {
    /// Keep what was used within this many days
    #[arg(long, value_name = "DAYS", default_value_t = 0)]
    unused_for: u32,
    /// List what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Serialize)]
struct Cleaned {
    entries: Vec<Entry>,
    bytes: u64,
    removed: bool,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    let mut entries = Cache::open()?.entries();
    entries.retain(|entry| entry.unused_for >= Duration::from_secs(24 * 3600) * args.unused_for);
    if !args.dry_run {
        entries.iter().try_for_each(Entry::remove)?;
    }
    let bytes = entries.iter().map(|entry| entry.bytes).sum();
    output.report(&Cleaned { entries, bytes, removed: !args.dry_run })
}

impl Report for Cleaned {}

impl Display for Cleaned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table = Table::default();
        self.entries.iter().for_each(|it| table.row(&[&ByteSize(it.bytes), &it.path.display()]));
        let verb = if self.removed { "Removed" } else { "Would remove" };
        writeln!(f, "{table}{verb} {}.", ByteSize(self.bytes))
    }
}
