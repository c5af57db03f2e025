//! Building with CMake, which tells what it builds through its file API.

mod ctest;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use clforge_targets::Target;
use serde_json::Value;

use super::gather::Output;
use super::tree::{self, Tree, list, read_json, text};
use super::{Builder, Built, Distribution, Job, Kind, Purpose, mirror};
use crate::project::settings::About;
use crate::project::{licences, source_files};
use crate::support::paths::without_parents;
use crate::support::{files, process};
use crate::toolchain::{Prepared, export, wrapper};

/// The first that takes its build type from the environment.
const OLDEST: &str = "3.22";
const ASKED: &str = r"(?i)cmake_minimum_required\s*\(\s*VERSION\s+(\d+\.\d+)";
const WRITES_SOURCES: &str = r#"(?im)^\s*(configure_file\s*\(\s*\S+|file\s*\(\s*(WRITE|APPEND|DOWNLOAD\s+\S+))\s+"?\$\{\w*(SOURCE|LIST)_DIR\}"#;
const OWN_OPTIONS: [&str; 7] = [
    "-G",
    "-B",
    "-S",
    "--toolchain",
    "-DCMAKE_TOOLCHAIN_FILE",
    "-DCMAKE_C_COMPILER=",
    "-DCMAKE_CXX_COMPILER=",
];

pub struct CMake;

/// What the configure step found.
struct Model {
    cmake: Command,
    cache: BTreeMap<String, String>,
    outputs: Vec<Output>,
}

impl Builder for CMake {
    fn command(&self, job: &Job, target: &Target) -> Vec<String> {
        let source = job.project.root.display().to_string();
        let own = ["cmake", "-G", "Ninja", "-S", &source].map(str::to_owned);
        [own.into(), tree::arguments(job, &job.project.packages[0], target)].concat()
    }

    fn build(&self, job: &Job, prepared: &Prepared, built: &mut Built) -> Result<()> {
        let mut tree = Tree::open(job, prepared, &job.project.packages[0])?;
        let model = configure(&mut tree)?;
        let shares = tree.sharing(&model.outputs)?;
        let is_debug =
            model.value("CMAKE_BUILD_TYPE").is_some_and(|it| it.eq_ignore_ascii_case("debug"));
        let mut ninja = ninja(&tree)?;
        tree.relocate(&mut ninja, is_debug, shares)?;
        tree.run(ninja.args(tree.jobs()))?;
        let program = Path::new(model.cmake.get_program());
        match ctest::list(&program.with_file_name("ctest"), &tree, model.value("CMAKE_BUILD_TYPE"))
        {
            Ok(tests) => built.tests = tests,
            Err(error) if job.request.purpose == Purpose::Test => return Err(error),
            // Some projects list their tests by running them, which a cross build cannot.
            Err(_) => {}
        }
        let prefix = model.value("CMAKE_INSTALL_PREFIX").unwrap_or_default();
        let mut install = Command::new(program);
        install.arg("--install").arg(&tree.build);
        built.compile_commands = Some(tree.build.join("compile_commands.json"));
        tree.gather(model.about(), &model.outputs, Some((install, &prefix)), built)
    }

    fn distributions(&self, job: &Job) -> Result<Vec<Distribution>> {
        Distribution::single(job, |target| {
            let prepared = job.plan(target)?;
            Ok(configure(&mut Tree::open(job, &prepared, &job.project.packages[0])?)?.about())
        })
    }
}

/// Each value here is a default, which a preset or a `-D` replaces.
fn with_defaults(mut command: Command, tree: &Tree) -> Command {
    command.envs(export::variables(tree.prepared)).env("CMAKE_EXPORT_COMPILE_COMMANDS", "ON");
    // The second lets CMake 4 read the projects that name a version before 3.5.
    for (name, value) in [("CMAKE_BUILD_TYPE", "Release"), ("CMAKE_POLICY_VERSION_MINIMUM", "3.5")]
    {
        command.env(name, std::env::var_os(name).unwrap_or(value.into()));
    }
    command
}

fn ninja(tree: &Tree) -> Result<Command> {
    let mut ninja = with_defaults(tree.tool("ninja", "0", &[])?, tree);
    ninja.current_dir(&tree.build);
    Ok(ninja)
}

/// A project that writes into its sources is built from a copy of them.
fn configure(tree: &mut Tree) -> Result<Model> {
    let writes = regex_lite::Regex::new(WRITES_SOURCES)?;
    let is_script = |file: &&PathBuf| {
        file.ends_with("CMakeLists.txt") || file.extension().is_some_and(|it| it == "cmake")
    };
    let says_so = |file: &PathBuf| files::read_text(file).is_ok_and(|text| writes.is_match(&text));
    let mark = tree.folder.join("writes-sources");
    if !mark.exists() && !source_files(&tree.source).iter().filter(is_script).any(says_so) {
        let model = describe(tree)?;
        if model.outputs.iter().all(|it| it.path.starts_with(&tree.folder)) {
            return Ok(model);
        }
        fs::write(mark, "")?;
    }
    tree.source = mirror::update(tree, false)?;
    let model = describe(tree)?;
    if let Some(Output { path, .. }) =
        model.outputs.iter().find(|it| !it.path.starts_with(&tree.folder))
    {
        bail!(
            "every target would be built into {}: choose a folder below CMAKE_BINARY_DIR",
            path.display()
        );
    }
    Ok(model)
}

fn describe(tree: &Tree) -> Result<Model> {
    let oldest = tree::oldest_tool(&tree.source.join("CMakeLists.txt"), ASKED, OLDEST)?;
    let mut cmake = with_defaults(tree.tool("cmake", &oldest, &["ninja"])?, tree);
    let hook = tree.folder.join("hook.cmake");
    files::update(&hook, include_bytes!("hook.cmake"), None)?;
    cmake.args(["-G", "Ninja", "-S"]).arg(&tree.source).arg("-B").arg(&tree.build);
    cmake.arg(format!("-DCMAKE_PROJECT_INCLUDE_BEFORE={}", hook.display()));
    // This lets a build run the generators that it makes, where this machine can.
    let (target, host) = (&tree.prepared.plan.target, Target::host());
    if cfg!(unix) && !target.is_host() && (target.family, target.arch) == (host.family, host.arch) {
        cmake.arg(format!("-DCMAKE_CROSSCOMPILING_EMULATOR:STRING={}", ctest::AS_IT_IS));
    }
    let given = tree.arguments(&OWN_OPTIONS)?;
    cmake.args(&given);
    let api = tree.build.join(".cmake/api/v1");
    // A preset or a script may read any file or variable.
    let is_opaque = given.iter().any(|it| it.starts_with("--preset") || it.starts_with("-C"));
    let changed = tree.has_changed(&cmake, &[])?.or(is_opaque.then(String::new));
    if let Some(stamp) = &changed {
        // An option that is no longer given must not live on. The objects stay.
        let _ = fs::remove_file(tree.build.join("CMakeCache.txt"));
        fs::create_dir_all(api.join("query"))?;
        for query in ["codemodel-v2", "cache-v2"] {
            fs::write(api.join("query").join(query), "")?;
        }
        tree.configure(&mut cmake)?;
        tree.remember(stamp)?;
    } else if !process::spawn(ninja(tree)?.arg("build.ninja").stdout(Stdio::null()))?
        .wait()?
        .success()
    {
        tree.configure(&mut cmake)?;
    }

    let reply = api.join("reply");
    let read = |named: &Value| read_json(&reply.join(text(&named["jsonFile"])));
    let indexes = fs::read_dir(&reply)?.flatten().map(|entry| entry.file_name());
    let index = indexes.filter(|name| name.as_encoded_bytes().starts_with(b"index-")).max();
    let index = read_json(&reply.join(index.context("CMake described no project")?))?;
    let entries = read(&index["reply"]["cache-v2"])?;
    let cache = list(&entries["entries"]).map(|it| (text(&it["name"]), text(&it["value"])));
    let mut model = Model { cmake, cache: cache.collect(), outputs: Vec::new() };
    let toolchain = model.value("CMAKE_TOOLCHAIN_FILE").unwrap_or_default();
    ensure!(
        tree.prepared.plan.target.is_host() || wrapper::is_own_toolchain_file(&toolchain),
        "a preset or the project sets the toolchain file {toolchain}: leave that to clforge"
    );
    for named in list(&read(&index["reply"]["codemodel-v2"])?["configurations"][0]["targets"]) {
        let target = read(named)?;
        let kind = match &*text(&target["type"]) {
            "EXECUTABLE" => Kind::Bin,
            "SHARED_LIBRARY" | "MODULE_LIBRARY" => Kind::Cdylib,
            "STATIC_LIBRARY" => Kind::Staticlib,
            _ => continue,
        };
        let path = PathBuf::from(text(&target["artifacts"][0]["path"]));
        let source = PathBuf::from(text(&target["paths"]["source"]));
        let mut folders =
            source.ancestors().filter(|it| it.file_name().is_some() && source.is_relative());
        let has_licence = |it: &Path| {
            licences::within(&tree.source.join(it), false).is_ok_and(|it| !it.is_empty())
        };
        model.outputs.push(Output {
            kind,
            is_installed: !target["install"].is_null(),
            is_borrowed: path.starts_with("_deps") || folders.any(has_licence),
            path: without_parents(&tree.build.join(path)),
        });
    }
    Ok(model)
}

impl Model {
    fn value(&self, name: &str) -> Option<String> {
        self.cache.get(name).filter(|value| !value.is_empty()).cloned()
    }

    fn about(&self) -> About {
        About {
            name: self.value("CMAKE_PROJECT_NAME").filter(|name| name != "Project"),
            version: self.value("CLFORGE_VERSION").or(self.value("CMAKE_PROJECT_VERSION")),
            license: self.value("CMAKE_PROJECT_SPDX_LICENSE"),
            description: self.value("CMAKE_PROJECT_DESCRIPTION"),
            homepage: self.value("CMAKE_PROJECT_HOMEPAGE_URL"),
            ..About::default()
        }
    }
}
