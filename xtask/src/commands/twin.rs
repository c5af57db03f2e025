use std::ffi::OsString;
use std::fmt::{self, Display};
use std::process::{Command, ExitCode};

#[cfg(unix)]
use anyhow::Context;
use anyhow::Result;
use clforge_devices::Profile;
use clforge_opencl::Selector;
use serde::Serialize;

use crate::deploy::twin;
use crate::deploy::twin::{Request, Twin};
use crate::report::{Output, Report};
use crate::support::console::Table;
use crate::support::{process, variables};

const AFTER_HELP: &str = "\
A twin shows limits and known defects, never speed or the vendor's compiler.

Faults:
  ACTION:STAGE[=N|N+|Nn][,KEY=VALUE]...   in the Nth call, from it on, or in every Nth
    ACTION  crash abort hang exit fail wrong garbage nan
    STAGE   load devices context buffer build kernel launch finish read release unload
    KEY     code log match kernel above once
  kernel-limit=N[,code=ERROR]   spoil-fp16[=storage|arithmetic]   driver-version=TEXT

Examples:
  clforge twin mali-g72 -- clinfo
  clforge twin users-clinfo.txt --fault crash:build=3 -- ./my-tuner";

#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// A profile's id, a saved doctor report, pasted clinfo output, or `real` to imitate nothing
    #[arg(required_unless_present_any = ["list", "survey"])]
    profile: Option<String>,
    /// List the built-in profiles
    #[arg(long, conflicts_with_all = ["profile", "program", "device", "wrap", "fault"])]
    list: bool,
    /// Which of a file's devices: an index, part of a name, gpu or cpu [default: its first GPU]
    #[arg(long)]
    device: Option<Selector>,
    /// The real driver: a library, an .icd file, or an installed device [env: CLFORGE_TWIN_DRIVER]
    #[arg(long, value_name = "DRIVER")]
    wrap: Option<String>,
    /// A defect to inject; may be repeated [env: CLFORGE_TWIN_FAULTS]
    #[arg(long)]
    fault: Vec<String>,
    /// Download nothing if the twin has to be built
    #[arg(long, env = variables::OFFLINE, value_parser = clap::builder::FalseyValueParser::new())]
    offline: bool,
    #[arg(long, hide = true)]
    survey: Option<String>,
    /// The program and its arguments
    #[arg(last = true, required_unless_present_any = ["list", "survey"])]
    program: Vec<OsString>,
}

pub fn run(args: Args, output: Output) -> Result<ExitCode> {
    if let Some(library) = args.survey {
        return twin::survey(&library).map(|()| ExitCode::SUCCESS);
    }
    let (Some(profile), [program, arguments @ ..]) = (args.profile, &args.program[..]) else {
        return output.report(&Profiles { profiles: Profile::all() });
    };
    let faults = (!args.fault.is_empty()).then(|| args.fault.join(";"));
    let request = Request {
        profile,
        device: args.device,
        wrap: args.wrap,
        faults,
        offline: args.offline,
        variables: Vec::new(),
    };
    let twin = twin::environment(&request)?;
    twin.announce();
    let mut command = Command::new(program);
    command.args(arguments).envs(twin.variables.iter().cloned());
    // The program takes this process's place, so signals and its status need no relaying.
    #[cfg(unix)]
    if !output.is_json() {
        let error = std::os::unix::process::CommandExt::exec(&mut command);
        return Err(error).with_context(|| format!("cannot start `{}`", program.display()));
    }
    let end = process::run(command.stdout(std::io::stderr()))?;
    let failure = (!end.success()).then(|| format!("`{}` {end}", program.display()));
    output.report(&Ran { twin, failure })?;
    Ok(end.exit_code())
}

#[derive(Serialize)]
struct Ran {
    twin: Twin,
    #[serde(skip)]
    failure: Option<String>,
}

impl Display for Ran {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.twin)
    }
}

impl Report for Ran {
    fn failure(&self) -> Option<String> {
        self.failure.clone()
    }
}

#[derive(Serialize)]
struct Profiles {
    profiles: &'static [Profile],
}

impl Display for Profiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut table =
            Table::with_header(&["profile", "group", "per dimension", "local", "fp16", "device"]);
        let known = |value: Option<String>| value.unwrap_or_else(|| "?".to_owned());
        for Profile { id, device, .. } in self.profiles {
            table.row(&[
                id,
                &known(device.max_work_group_size.map(|size| size.to_string())),
                &known(device.max_work_item_sizes.map(|[x, y, z]| format!("{x}x{y}x{z}"))),
                &known(device.local_mem_bytes.map(|bytes| format!("{} KiB", bytes / 1024))),
                &known(device.fp16.map(|fp16| if fp16 { "yes" } else { "no" }.to_owned())),
                &device.model(),
            ]);
        }
        writeln!(f, "{table}? is not published: a twin shows the real driver's value.")
    }
}

impl Report for Profiles {}
