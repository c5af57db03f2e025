//! Reading a cargo workspace.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use cargo_metadata::{Metadata, MetadataCommand};

use super::settings::{About, Settings};
use super::{CargoArgs, Gives, Package, Project, SETTINGS_FILE, System};
use crate::support::files;
use crate::support::paths::Real;

#[derive(Clone, Debug)]
pub struct Workspace {
    pub target_dir: PathBuf,
    /// The `-p` arguments that select the packages, where cargo would not by itself.
    pub selection: Vec<String>,
    /// The packages marked `dist.only`, unless the user chose packages.
    pub only_released: Vec<Package>,
    pub members: Vec<cargo_metadata::Package>,
}

pub fn read(manifest: PathBuf, args: CargoArgs) -> Result<Project> {
    let metadata = cargo_metadata(&manifest, args)?;
    let root = metadata.workspace_root.clone().into_std_path_buf();
    let at_root = manifest.parent().map(Path::real).transpose()?;
    refuse_misplaced(&metadata)?;
    let (selected, selection) = select(&metadata, args, at_root == Some(root.real()?));
    let target_dir = match args.value("--target-dir") {
        Some(folder) => std::path::absolute(folder)?,
        None => metadata.target_directory.clone().into(),
    };
    let read = |package| read_package(package, &metadata);
    let packages = selected.into_iter().map(read).collect::<Result<_>>()?;
    let only = metadata.packages.iter().filter(|it| !selection.is_empty() && is_only_released(it));
    let only_released = only.map(read).collect::<Result<_>>()?;
    let workspace = Workspace { target_dir, selection, only_released, members: metadata.packages };
    Ok(Project { root, manifest, packages, system: System::Cargo(workspace) })
}

fn is_only_released(package: &cargo_metadata::Package) -> bool {
    package.metadata["clforge"]["dist"]["only"] == true
}

fn cargo_metadata(manifest: &Path, args: CargoArgs) -> Result<Metadata> {
    let config = args.values("--config").into_iter().map(|value| format!("--config={value}"));
    let mut command = MetadataCommand::new();
    command.manifest_path(manifest).no_deps().other_options(config.collect::<Vec<_>>());
    command.exec().map_err(|error| match error {
        cargo_metadata::Error::CargoMetadata { stderr } => {
            anyhow!("cargo cannot read {}:\n{}", manifest.display(), stderr.trim_end())
        }
        other => anyhow!("cannot run cargo, which rustup installs: {other}"),
    })
}

/// Settings that a cargo project would never read are an error.
fn refuse_misplaced(metadata: &Metadata) -> Result<()> {
    let advice = "move the settings under [package.metadata.clforge] in the package's Cargo.toml";
    let root = metadata.workspace_root.join("Cargo.toml");
    let packages = metadata.workspace_packages();
    let tables = packages.iter().map(|it| (&it.manifest_path, "package", &it.metadata));
    for (manifest, owner, table) in
        tables.chain([(&root, "workspace", &metadata.workspace_metadata)])
    {
        let beside = manifest.with_file_name(SETTINGS_FILE);
        ensure!(!beside.exists(), "{beside} is not read beside a Cargo.toml: {advice}");
        let is_meant = |key: &&String| strsim::osa_distance(&key.to_lowercase(), "clforge") <= 1;
        let mut keys = table.as_object().into_iter().flat_map(|it| it.keys()).filter(is_meant);
        if let Some(key) = keys.find(|key| owner != "package" || *key != "clforge") {
            bail!("[{owner}.metadata.{key}] in {manifest} is not read: {advice}");
        }
        let whole: serde_json::Value = toml::from_str(&files::read_text(manifest.as_ref())?)?;
        for place in ["/clforge", "/metadata/clforge", "/package/clforge", "/workspace/clforge"] {
            let name = place[1..].replace('/', ".");
            ensure!(whole.pointer(place).is_none(), "[{name}] in {manifest} is not read: {advice}");
        }
    }
    Ok(())
}

/// The packages that the build is about, and the arguments that tell cargo so.
fn select<'a>(
    metadata: &'a Metadata,
    args: CargoArgs,
    at_root: bool,
) -> (Vec<&'a cargo_metadata::Package>, Vec<String>) {
    let named_in = |specs: &[&str], package: &cargo_metadata::Package| {
        let mut names = specs.iter().map(|spec| spec.split('@').next().unwrap_or(spec));
        names.any(|name| glob::Pattern::new(name).is_ok_and(|it| it.matches(&package.name)))
    };
    let mut members = metadata.workspace_packages();
    if args.whole_workspace() {
        members.retain(|package| !named_in(&args.values("--exclude"), package));
        return (members, Vec::new());
    }
    if !args.packages().is_empty() {
        members.retain(|package| named_in(&args.packages(), package));
        return (members, Vec::new());
    }
    members.retain(|it| at_root && it.metadata.get("clforge").is_some() && !is_only_released(it));
    if members.is_empty() {
        return (metadata.workspace_default_packages(), Vec::new());
    }
    let selection = members.iter().map(|package| format!("--package={}", package.id)).collect();
    (members, selection)
}

fn read_package(package: &cargo_metadata::Package, metadata: &Metadata) -> Result<Package> {
    let manifest = &package.manifest_path;
    let settings = package.metadata.get("clforge").map(parse).transpose();
    let settings = settings
        .with_context(|| format!("cannot read [package.metadata.clforge] in {manifest}"))?;
    let mut settings = Settings { project: about(package), ..settings.unwrap_or_default() };
    let mentioned = |it: &&cargo_metadata::Target| settings.smoke.mentions(&it.name);
    let others = metadata.packages.iter().flat_map(|member| &member.targets);
    let others = others.filter(|it| it.is_bin() || it.is_example()).filter(mentioned);
    let has_commands = settings.smoke.commands().next().is_some();
    let own = package.targets.iter().filter(|it| it.is_bin() && has_commands);
    let programs: Vec<_> = own.chain(others).map(|target| target.name.clone()).collect();
    settings.smoke.programs.extend(programs);
    let has = |kind: fn(&_) -> bool| package.targets.iter().any(kind);
    Ok(Package {
        name: package.name.to_string(),
        folder: manifest.parent().unwrap_or(manifest).into(),
        settings,
        gives: Gives {
            program: has(|it| it.is_bin()),
            shared_library: has(|it| it.is_cdylib()),
            library: has(|it| it.is_cdylib() || it.is_staticlib()),
        },
    })
}

fn parse(table: &serde_json::Value) -> Result<Settings> {
    let settings = Settings::parse(table)?;
    ensure!(settings.project.is_default(), "`project` is not read: [package] has the same keys");
    let build = &settings.build;
    ensure!(
        build.system.is_none() && build.source.is_none(),
        "cargo builds a crate: remove `build.system` and `build.source`"
    );
    ensure!(
        build.command.is_some() || build.is_default(),
        "`build` is read only with a `build.command`: cargo's arguments go after `--`"
    );
    Ok(settings)
}

pub fn about(package: &cargo_metadata::Package) -> About {
    // Old crates write `/` for `OR`.
    let spdx = |terms: &String| terms.split('/').map(str::trim).collect::<Vec<_>>().join(" OR ");
    About {
        name: Some(package.name.to_string()),
        version: Some(package.version.to_string()),
        license: package.license.as_ref().map(spdx),
        description: package.description.clone(),
        homepage: package.homepage.clone(),
        repository: package.repository.clone(),
        authors: package.authors.clone(),
    }
}
