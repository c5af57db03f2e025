//! Building with Meson, which tells what it builds through its introspection files.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use clforge_targets::Target;
use serde_json::Value;

use super::gather::Output;
use super::tree::{self, Tree, list, read_json, text};
use super::{Builder, Built, Distribution, Job, Kind, Purpose, Test, mirror};
use crate::project::settings::About;
use crate::support::{files, process};
use crate::toolchain::{Prepared, export};

/// The first with a target for what the tests need.
const OLDEST: &str = "0.63";
const ASKED: &str = r"meson_version\s*:\s*'>=?\s*(\d+\.\d+)";
const HELPERS: [&str; 2] = ["ninja", "pkg-config"];
/// Introspection leaves out which tests must fail, and the default set-up for them.
const ABOUT_TESTS: &str = "import json, pickle; from mesonbuild import build; b = build.load('.'); \
    s = b.test_setups.get(b.test_setup_default_name); \
    tests = pickle.load(open('meson-private/meson_test_setup.dat', 'rb')); \
    print(json.dumps({'env': s and s.env.get_env({}), 'excluded': s and s.exclude_suites, \
    'must_fail': [getattr(t, 'should_fail', False) or getattr(t, 'expected_fail', False) for t in tests]}))";

pub struct Meson;

impl Builder for Meson {
    fn command(&self, job: &Job, target: &Target) -> Vec<String> {
        let own = ["meson", "setup"].map(str::to_owned);
        [own.into(), tree::arguments(job, &job.project.packages[0], target)].concat()
    }

    fn build(&self, job: &Job, prepared: &Prepared, built: &mut Built) -> Result<()> {
        let mut tree = Tree::open(job, prepared, &job.project.packages[0])?;
        let about = configure(&mut tree)?;
        let options = info(&tree, "buildoptions")?;
        let option =
            |name: &str| list(&options).find(|it| it["name"] == name).map(|it| text(&it["value"]));
        let outputs: Vec<_> = list(&info(&tree, "targets")?).filter_map(output).collect();
        let shares = tree.sharing(&outputs)?;
        let mut ninja = tree.tool("ninja", "0", &HELPERS)?;
        tree.relocate(&mut ninja, option("buildtype").is_some_and(|it| it == "debug"), shares)?;
        let is_test = job.request.purpose == Purpose::Test;
        ninja.current_dir(&tree.build).args(tree.jobs()).arg("all");
        tree.run(ninja.args(is_test.then_some("meson-test-prereq")))?;
        let mut more = Value::Null;
        if is_test {
            let mut python = meson(&tree)?;
            python.current_dir(&tree.build).args(["runpython", "-c", ABOUT_TESTS]);
            more = serde_json::from_str(&process::read(&mut python, Duration::from_secs(600))?)?;
        }
        built.tests =
            list(&info(&tree, "tests")?).enumerate().map(|it| test(it, &tree, &more)).collect();
        built.compile_commands = Some(tree.build.join("compile_commands.json"));
        let mut install = meson(&tree)?;
        install.args(["install", "--no-rebuild", "-C"]).arg(&tree.build);
        tree.gather(about, &outputs, Some((install, &option("prefix").unwrap_or_default())), built)
    }

    fn distributions(&self, job: &Job) -> Result<Vec<Distribution>> {
        Distribution::single(job, |target| {
            configure(&mut Tree::open(job, &job.plan(target)?, &job.project.packages[0])?)
        })
    }
}

fn meson(tree: &Tree) -> Result<Command> {
    tree.tool(
        "meson",
        &tree::oldest_tool(&tree.source.join("meson.build"), ASKED, OLDEST)?,
        &HELPERS,
    )
}

fn info(tree: &Tree, name: &str) -> Result<Value> {
    read_json(&tree.build.join(format!("meson-info/intro-{name}.json")))
}

fn configure(tree: &mut Tree) -> Result<About> {
    // Meson unpacks its wraps into that folder.
    if tree.source.join("subprojects").is_dir() {
        tree.source = mirror::update(tree, false)?;
    }
    let machine = tree.folder.join("machine.ini");
    files::update(&machine, export::meson_machine_file(tree.prepared)?.as_bytes(), None)?;
    let given = tree.arguments(&["--backend", "-Dbackend=", "--wipe", "--reconfigure"])?;
    let mut setup = meson(tree)?;
    let is_host = tree.prepared.plan.target.is_host();
    setup.args(["setup", if is_host { "--native-file" } else { "--cross-file" }]).arg(&machine);
    let offline = tree.job.options.offline.then_some(("wrap.mode", "--wrap-mode=nodownload"));
    let defaults =
        [("buildtype|optimization|debug", "--buildtype=release"), ("libdir", "--libdir=lib")];
    for (names, default) in defaults.into_iter().chain(offline) {
        let named = regex_lite::Regex::new(&format!("^(--|-D)?({names})(=|$)"))?;
        setup.args((!given.iter().any(|word| named.is_match(word))).then_some(default));
    }
    setup.args(given).args([&tree.build, &tree.source]);
    let mut refresh = tree.tool("ninja", "0", &HELPERS)?;
    refresh.current_dir(&tree.build).arg("build.ninja").stdout(Stdio::null());
    let changed = tree.has_changed(&setup, &[machine])?;
    if changed.is_some() || !process::spawn(&mut refresh)?.wait()?.success() {
        // An option that is no longer given must not live on. The objects stay.
        let _ = fs::remove_dir_all(tree.build.join("meson-private"));
        tree.configure(&mut setup)?;
        changed.iter().try_for_each(|stamp| tree.remember(stamp))?;
    }
    let project = info(tree, "projectinfo")?;
    // Introspection has the licence only in the latest releases.
    let declared =
        String::from_utf8_lossy(&fs::read(tree.source.join("meson.build"))?).into_owned();
    let terms = regex_lite::Regex::new(r"(?m)^[^#\n]*\blicense\s*:\s*(\[[^\]]*\]|'[^']*')")?
        .captures(&declared);
    let terms =
        terms.map(|it| it[1].split('\'').skip(1).step_by(2).collect::<Vec<_>>().join(" AND "));
    Ok(About {
        name: Some(text(&project["descriptive_name"])),
        version: Some(text(&project["version"])).filter(|it| it != "undefined"),
        license: terms,
        ..About::default()
    })
}

fn output(target: &Value) -> Option<Output> {
    let kind = match target["type"].as_str()? {
        "executable" => Kind::Bin,
        "shared library" | "shared module" => Kind::Cdylib,
        "static library" => Kind::Staticlib,
        _ => return None,
    };
    let is_installed = target["installed"] == true;
    // A generator that was built for this machine is no artifact of another.
    let mut sources = list(&target["target_sources"]);
    let is_for_build = sources.any(|it| {
        it["compiler"][0].as_str().is_some_and(|cc| cc != "unknown" && !cc.contains("clforge-c"))
    });
    let is_borrowed = !target["subproject"].is_null() || target["build_by_default"] == false;
    let path = text(&target["filename"][0]).into();
    (!is_for_build || is_installed).then_some(Output { path, kind, is_installed, is_borrowed })
}

fn test((index, listed): (usize, &Value), tree: &Tree, more: &Value) -> Test {
    let is_excluded = |suite: String| {
        list(&more["excluded"])
            .map(text)
            .any(|it| suite == it || suite.split(':').any(|part| part == it))
    };
    let variables =
        [&more["env"], &listed["env"]].into_iter().filter_map(Value::as_object).flatten();
    // The libraries travel with the test.
    let variables = variables.filter(|(name, _)| !name.ends_with("LD_LIBRARY_PATH"));
    Test {
        command: list(&listed["cmd"]).map(text).collect(),
        folder: listed["workdir"].as_str().map_or(tree.build.clone(), PathBuf::from),
        variables: variables.map(|(name, value)| (name.clone(), text(value))).collect(),
        timeout: listed["timeout"].as_u64().map(Duration::from_secs),
        is_disabled: list(&listed["suite"]).map(text).any(is_excluded),
        must_fail: more["must_fail"][index] == true,
        skips_with: Some(77),
        errs_with: Some(99),
        is_tap: listed["protocol"] == "tap",
        name: text(&listed["name"]),
        ..Test::default()
    }
}
