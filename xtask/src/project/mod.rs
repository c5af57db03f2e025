//! The user's project: its packages, and what they tell clforge.

mod cargo_args;
pub mod files;
pub mod placeholders;
pub mod settings;
mod sources;

use std::env;
use std::fmt::Debug;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use cargo_args::CargoArgs;
use cargo_metadata::{Metadata, MetadataCommand};
use clforge_targets::Target;
pub use settings::{SCHEMA, Settings};
pub use sources::source_files;

pub const SETTINGS_FILE: &str = "clforge.toml";

#[derive(Clone, Debug)]
pub struct Package {
    pub name: String,
    /// Where its manifest is. Paths in `settings` are relative to this.
    pub folder: PathBuf,
    pub settings: Settings,
}

/// What only a cargo project has.
#[derive(Clone, Debug)]
pub struct Workspace {
    pub root: PathBuf,
    pub manifest: PathBuf,
    pub target_dir: PathBuf,
    /// The `-p` arguments that select the packages, where cargo would not by itself.
    pub selection: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Project {
    /// The selected packages. A `clforge.toml` is one package, named after its folder.
    pub packages: Vec<Package>,
    pub workspace: Option<Workspace>,
}

impl Project {
    /// The project at `path`, which is a `Cargo.toml`, a `clforge.toml` or the folder of one, or
    /// else the one around the current folder. A `clforge.toml` needs no cargo.
    pub fn load(path: Option<&Path>, cargo_args: &[String]) -> Result<Self> {
        Self::find(path, cargo_args)?.context(
            "no Cargo.toml or clforge.toml in this folder or above it: \
             change to a project, or give --manifest-path",
        )
    }

    /// As [`Self::load`], for verbs that also work outside any project.
    pub fn find(path: Option<&Path>, cargo_args: &[String]) -> Result<Option<Self>> {
        let args = CargoArgs(cargo_args);
        let manifest = match path.or(args.value("--manifest-path").map(Path::new)) {
            Some(path) if path.is_file() => Some(std::path::absolute(path)?),
            Some(path) => Some(manifest_in(&std::path::absolute(path)?).with_context(|| {
                format!("{} is neither a manifest nor a folder with one", path.display())
            })?),
            None => env::current_dir()?.ancestors().find_map(manifest_in),
        };
        let load = |manifest: PathBuf| match manifest.ends_with("Cargo.toml") {
            true => Self::from_cargo(manifest, args),
            false => Self::from_settings_file(&manifest),
        };
        manifest.map(load).transpose()
    }

    /// The value that the packages give for `key`. One build serves them all, so they must agree.
    pub fn default<T: PartialEq + Debug>(
        &self,
        key: &str,
        read: impl Fn(&Settings) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut given = self.packages.iter().filter_map(|it| Some((&it.name, read(&it.settings)?)));
        let Some((first, value)) = given.next() else { return Ok(None) };
        if let Some((second, _)) = given.find(|(_, other)| *other != value) {
            bail!(
                "packages `{first}` and `{second}` set `{key}` differently: \
                 give it on the command line, or build one with `-- -p {first}`"
            );
        }
        Ok(Some(value))
    }

    /// The targets that the packages name, or else the group `otherwise`.
    pub fn targets(&self, otherwise: &str) -> Result<Vec<&'static Target>> {
        let names = self.default("targets", |it| it.targets.clone())?.filter(|it| !it.is_empty());
        Ok(Target::select(&names.unwrap_or_else(|| vec![otherwise.to_owned()]))?)
    }

    fn from_settings_file(file: &Path) -> Result<Self> {
        let settings =
            read_settings(file).with_context(|| format!("cannot read {}", file.display()))?;
        for (key, is_set) in [
            ("dist", !settings.dist.is_default()),
            ("android", !settings.android.is_default()),
            ("kernels", settings.kernels.is_some()),
        ] {
            ensure!(
                !is_set,
                "`{key}` in {} is read only from a Cargo.toml: remove it",
                file.display()
            );
        }
        let folder = file.parent().unwrap_or(file).to_owned();
        let name = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { packages: vec![Package { name, folder, settings }], workspace: None })
    }

    fn from_cargo(manifest: PathBuf, args: CargoArgs) -> Result<Self> {
        let metadata = cargo_metadata(&manifest, args)?;
        let root = metadata.workspace_root.clone().into_std_path_buf();
        let at_root = manifest.parent().map(Path::canonicalize).transpose()?;
        refuse_misplaced(&metadata)?;
        let (selected, selection) = select(&metadata, args, at_root == Some(root.canonicalize()?));
        let target_dir = match args.value("--target-dir") {
            Some(folder) => std::path::absolute(folder)?,
            None => metadata.target_directory.clone().into(),
        };
        let packages =
            selected.into_iter().map(|it| read_package(it, &metadata)).collect::<Result<_>>()?;
        Ok(Self { packages, workspace: Some(Workspace { root, manifest, target_dir, selection }) })
    }
}

fn manifest_in(folder: &Path) -> Option<PathBuf> {
    ["Cargo.toml", SETTINGS_FILE].map(|name| folder.join(name)).into_iter().find(|it| it.is_file())
}

fn read_settings(file: &Path) -> Result<Settings> {
    Settings::parse(&toml::from_str(&crate::support::files::read_text(file)?)?)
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
        let whole: serde_json::Value =
            toml::from_str(&crate::support::files::read_text(manifest.as_ref())?)?;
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
    let is_built = |settings: &serde_json::Value| settings["dist"]["only"] != true;
    members.retain(|package| at_root && package.metadata.get("clforge").is_some_and(is_built));
    if members.is_empty() {
        return (metadata.workspace_default_packages(), Vec::new());
    }
    let selection = members.iter().map(|package| format!("--package={}", package.id)).collect();
    (members, selection)
}

fn read_package(package: &cargo_metadata::Package, metadata: &Metadata) -> Result<Package> {
    let manifest = &package.manifest_path;
    let settings = package.metadata.get("clforge").map(Settings::parse).transpose();
    let settings = settings
        .with_context(|| format!("cannot read [package.metadata.clforge] in {manifest}"))?;
    let mut settings = settings.unwrap_or_default();
    settings.smoke.add_programs(package, &metadata.workspace_packages());
    Ok(Package {
        name: package.name.to_string(),
        folder: manifest.parent().unwrap_or(manifest).into(),
        settings,
    })
}
