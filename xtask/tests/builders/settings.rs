//! Finding a project, and what its `clforge.toml` says.

use std::fs;

use clforge_testkit::{run, write};

use crate::{CMAKE, MAKE, MESON, Project};

#[test]
#[ignore = "needs CMake"]
fn the_closest_argument_wins_and_a_preset_counts() {
    let project = Project::new(CMAKE);
    let preset = r#"{ "version": 3, "configurePresets": [{ "name": "five", "generator": "Unix Makefiles",
        "binaryDir": "${sourceDir}/build", "cacheVariables": { "FACTOR": "5", "CMAKE_BUILD_TYPE": "Debug" } }] }"#;
    write(project.folder.join("CMakePresets.json"), preset);
    assert_eq!(
        project.says("-- --preset five"),
        format!("{}/main.c multiplies by 5\n", project.folder.display())
    );
    write(project.folder.join("CMakePresets.json"), preset.replace("\"5\"", "\"6\""));
    assert!(project.says("-- --preset five").ends_with("by 6\n"));
    assert!(!project.folder.join("build").exists());

    let settings = "build.args = ['-DFACTOR=3']\nbuild.target.android.args = ['-DFACTOR=9']\n";
    project.settings(settings);
    assert_eq!(project.says(""), "./main.c multiplies by 3\n");
    project.settings(&format!("{settings}build.target.host.args = ['-DFACTOR=4']"));
    assert!(project.says("").ends_with("by 4\n"));
    assert!(project.says("-- -DFACTOR=8").ends_with("by 8\n"));
}

#[test]
#[ignore = "needs CMake and Git"]
fn sources_may_lie_below_their_licence_and_their_settings() {
    let project = Project::new(CMAKE);
    let top = project.folder.parent().unwrap();
    fs::rename(project.folder.join("LICENSE"), top.join("LICENSE")).unwrap();
    let manifest = fs::read_to_string(project.folder.join(CMAKE)).unwrap();
    write(project.folder.join(CMAKE), manifest.replace("VERSION 1.2.3 ", ""));
    write(top.join("clforge.toml"), "project.name = 'twice'\nbuild.source = 'doubler'");
    let script = "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm a && git tag v4.5";
    run(std::process::Command::new("sh").args(["-c", script]).current_dir(top)).success();
    run(project.clforge("dist").current_dir(project.folder.join("core"))).success();
    let listed = run(std::process::Command::new("tar")
        .arg("-tf")
        .arg(top.join("dist/twice-4.5-host.tar.gz")));
    assert!(listed.success().stdout.contains("twice-4.5-host/LICENSE\n"));
}

#[test]
fn a_makefile_gets_the_lines_to_write() {
    let project = Project::new(MAKE);
    fs::remove_file(project.folder.join("clforge.toml")).unwrap();
    for verb in ["build", "dist", "test", "smoke", "build --manifest-path Makefile"] {
        project
            .run(verb)
            .exits(1)
            .says("clforge.toml")
            .says("[build]\ncommand = \"make\"\noutputs = [");
    }
    project.run("init").success();
    project.run("build --dry-run").success().says("run: make");
    let workflow =
        fs::read_to_string(project.folder.join(".github/workflows/clforge.yml")).unwrap();
    assert!(workflow.contains("clforge dist") && !workflow.contains("rust-cache"));
}

#[test]
fn what_could_have_no_effect_is_refused() {
    let project = Project::new(MESON);
    for (settings, message) in [
        ("build.outputs = ['a']", "need a `build.command`"),
        ("build.command = 'make'", "name what it makes"),
        ("build = { command = 'make', outputs = ['a'], system = 'meson' }", "keep one"),
        ("build.target.andriod.args = []", "in `build.target`"),
        ("build.args = ['-DA={targte}']", "write {target}"),
        ("smoke.build = 'make {folder}'", "in `build`: {folder} has no value"),
        ("build.source = 'absent'", "is no folder"),
        ("build = { system = 'none', args = ['a'] }", "no build takes"),
        ("build.args = []\nsmoke.build = 'make'", "move `smoke.build`"),
    ] {
        project.settings(settings);
        project.run("build --dry-run").exits(1).says(message);
    }
}

#[test]
#[ignore = "needs CMake"]
fn another_toolchain_is_never_taken_in_silence() {
    let project = Project::new(CMAKE);
    project.run("build -- -DCMAKE_C_COMPILER=gcc").exits(2).says("CC and CXX choose");
    let preset = r#"{ "version": 3, "configurePresets": [{ "name": "p", "cacheVariables": { "CMAKE_C_COMPILER": "gcc" } }] }"#;
    write(project.folder.join("CMakePresets.json"), preset);
    project.run("build -- --preset p").success().says("takes the place of gcc");
}
