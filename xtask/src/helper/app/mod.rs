//! The two files in C that run a job in an app, compiled with a target's own compiler.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use clforge_targets::Target;

use crate::support::cache::{self, Cache};
use crate::support::process;
use crate::toolchain::{self, Options};

pub const ACTIVITY: &str = "libclforge_activity.so";
pub const ZYGOTE: &str = "clforge-zygote";

/// Each file, its source and its own flags.
const FILES: [(&str, &str, &[&str]); 2] = [
    (ACTIVITY, include_str!("activity.c"), &["-shared", "-Wl,-z,global"]),
    (ZYGOTE, include_str!("zygote.c"), &[]),
];
const FLAGS: [&str; 5] = ["-O1", "-fPIC", "-fno-builtin", "-funwind-tables", "-ldl"];
const DEADLINE: Duration = Duration::from_secs(600);

/// Gives the folder that holds both.
pub fn compile(target: &Target, options: &Options) -> Result<PathBuf> {
    let cc = toolchain::plan(target, options)?.tools.cc;
    let key = cache::key(format!("{} {FLAGS:?} {FILES:?}", cc.display()));
    Cache::open()?.get_or_fill(&format!("companions/app-{}-{key}", target.name), |folder| {
        FILES.iter().try_for_each(|(file, source, flags)| {
            fs::write(folder.join("source.c"), source)?;
            let mut command = Command::new(&cc);
            command.args(["source.c", "-o", file]).args(*flags).args(FLAGS).current_dir(folder);
            process::read(&mut command, DEADLINE).map(drop)
        })
    })
}
