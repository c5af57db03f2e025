//! Running cargo under a plan.

use std::io::BufReader;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use cargo_metadata::Message;

use super::{Artifact, Kind, Prepared, Request, messages};
use crate::process;
use crate::project::{CargoArgs, Project};

pub fn run(request: &Request, project: &Project, prepared: &Prepared) -> Result<Vec<Artifact>> {
    let workspace = project.workspace.as_ref().context("there is no Cargo.toml to build")?;
    let target = &prepared.plan.target;
    let folder = request.target_dir.as_ref().unwrap_or(&workspace.target_dir).join("clforge");
    let mut command = Command::new("cargo");
    command.args(if request.tests { &["test", "--no-run"][..] } else { &["build"] });
    command.args(["--message-format=json-render-diagnostics", "--target", &target.triple]);
    command.arg("--manifest-path").arg(&workspace.manifest).arg("--target-dir").arg(&folder);
    command.args(CargoArgs(&request.cargo_args).profile().is_none().then_some("--release"));
    command.args(&workspace.selection).args(&request.cargo_args).stdout(Stdio::piped());
    let mut child = process::spawn(&mut command)?;
    let mut artifacts = Vec::new();
    for message in Message::parse_stream(BufReader::new(child.stdout.take().expect("piped"))) {
        if let Message::CompilerArtifact(message) = message? {
            artifacts.extend(messages::artifacts(&message, &target.name, &folder));
        }
    }
    ensure!(child.wait()?.success(), "cargo could not build for {target}");
    artifacts.retain(|artifact| !request.tests || artifact.kind == Kind::Test);
    Ok(artifacts)
}
