//! Refusing a flag that the rest of the command line leaves with nothing to do.

use anyhow::{Result, bail};
use clap::ArgMatches;
use clap::parser::ValueSource;

use crate::output::Usage;

/// A variable is meant for many commands, so only what was typed for this one counts.
pub fn refuse(matches: &ArgMatches) -> Result<()> {
    let Some((verb, args)) = matches.subcommand() else { return Ok(()) };
    let values = |flag| args.try_get_raw(flag).ok().flatten().into_iter().flatten();
    let typed = |flag| {
        values(flag).any(|value| value != "auto" && !value.is_empty())
            && args.value_source(flag) == Some(ValueSource::CommandLine)
    };
    let on_cpu = values("backend").any(|backend| backend == "cpu");
    let only = |idle: &[&str]| {
        verb == "selftest"
            && typed("checks")
            && values("checks").all(|it| idle.iter().any(|idle| it == *idle))
    };
    let no_digest =
        verb == "selftest" && typed("checks") && values("checks").all(|it| it != "model-load");
    let no_opencl =
        "`--backend cpu` uses no OpenCL device: leave it out, or write --backend opencl";
    let import = "`--import` stores every device's results: leave it out";
    let rules = [
        ("device", on_cpu, no_opencl),
        ("precision", on_cpu && values("precision").any(|it| it == "fp16"), no_opencl),
        ("cache_dir", on_cpu, no_opencl),
        ("portable", on_cpu, no_opencl),
        ("untuned", on_cpu, no_opencl),
        ("gemm", on_cpu, no_opencl),
        ("device", typed("import"), import),
        ("precision", typed("import"), import),
        (
            "json",
            ["gtp", "analysis", "uci"].contains(&verb),
            "a protocol has its own format: leave it out",
        ),
        ("digest", no_digest, "only `model-load` compares it: add that check"),
        (
            "model",
            only(&["cpu", "play", "opencl-load", "kernel-build", "known-answer"]),
            "none of these checks takes a network: add `model-load` or `network`",
        ),
        (
            "device",
            only(&["model-load", "cpu", "play"]),
            "none of these checks uses a device: add `network`",
        ),
        (
            "precision",
            only(&["model-load", "cpu", "play", "opencl-load"]),
            "none of these checks builds a kernel: add `network`",
        ),
    ];
    match rules.into_iter().find(|&(flag, is_idle, _)| is_idle && typed(flag)) {
        Some((flag, _, why)) => {
            bail!(Usage(format!("--{} has no effect, since {why}", flag.replace('_', "-"))))
        }
        None => Ok(()),
    }
}
