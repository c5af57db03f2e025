//! What real projects do, each in a project of a few lines.

use std::fs;
use std::process::Command;

use clforge_testkit::{run, write};

use crate::{CMAKE, MAKE, MESON, Project, files, pairs};

const PRINTS: &str = "#include <stdio.h>\nint main(void) { printf(\"%d\", V); }";

impl Project {
    /// One with `text` in place of the fixture's build file, and a program that prints `V`.
    pub fn with(system: &'static str, text: &str) -> Self {
        let project = Self::new(system);
        let start = match system {
            CMAKE => {
                "cmake_minimum_required(VERSION 3.16)\nproject(doubler VERSION 1.2.3 LANGUAGES C)\n"
            }
            MESON => {
                "# license: 'GPL-3.0'\nproject('doubler', 'c', version: '1.2.3', license: 'MIT')\n"
            }
            _ => "",
        };
        write(project.folder.join(system), format!("{start}{text}\n"));
        write(project.folder.join("main.c"), PRINTS);
        project
    }

    pub fn released(&self, program: &str) -> String {
        self.run("dist").success();
        run(Command::new(self.unpack("host").join(program)).current_dir(&self.folder))
            .success()
            .stdout
    }
}

#[test]
#[ignore = "needs CMake"]
fn an_installed_program_finds_its_own_library_from_any_depth_and_never_the_current_folders() {
    let project = Project::with(
        CMAKE,
        "add_library(v SHARED v.c)
        add_executable(app main.c)
        target_link_libraries(app v)
        install(TARGETS v)
        install(TARGETS app DESTINATION libexec/deep)
        install(PROGRAMS $<TARGET_FILE:app> DESTINATION bin RENAME other)",
    );
    write(project.folder.join("main.c"), format!("int v(void);\n#define V v()\n{PRINTS}"));
    write(project.folder.join("v.c"), "int v(void) { return 1; }");
    clforge_testkit::compile_c(
        project.folder.join("libv.so"),
        "int v(void) { return 666; }",
        &["-shared"],
    );
    assert_eq!(project.released("libexec/deep/app"), "1");
    let other = project.unpack("host").join("bin/other");
    assert_eq!(run(Command::new(other).current_dir(&project.folder)).success().stdout, "1");
    assert!(
        String::from_utf8_lossy(&files(&project.folder)["dist/manifest.json"])
            .contains("bin/other")
    );
}

#[test]
#[ignore = "needs CMake"]
fn a_project_that_writes_into_its_sources_is_built_from_a_copy() {
    for habit in [
        "set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_SOURCE_DIR}/bin)",
        "configure_file(LICENSE ${CMAKE_SOURCE_DIR}/made.h)",
    ] {
        let project = Project::with(
            CMAKE,
            &format!("{habit}\nadd_compile_definitions(V=1)\nadd_executable(app main.c)"),
        );
        let before = files(&project.folder);
        assert_eq!(project.says(""), "1");
        assert_eq!(files(&project.folder), before);
        let built = project.run("build --json").json();
        let database =
            fs::read_to_string(built["targets"][0]["compile_commands"].as_str().unwrap());
        assert!(database.unwrap().contains("a client/doubler/main.c"));
    }
}

#[test]
#[ignore = "needs CMake"]
fn a_release_has_the_tested_program_its_kernels_todays_defaults_and_no_rule_of_a_dependency() {
    let text = |value| {
        format!(
            "set(V {value} CACHE STRING \"\")
        add_compile_definitions(V=${{V}})
        add_subdirectory(third_party/same)
        add_executable(app main.c)
        configure_file(LICENSE kernels/k.cl COPYONLY)
        enable_testing()
        add_test(NAME a COMMAND app)"
        )
    };
    let project = Project::with(CMAKE, &text(1));
    write(
        project.folder.join("third_party/same/CMakeLists.txt"),
        "add_library(same ../../main.c)\ninstall(TARGETS same)",
    );
    assert_eq!(project.released("bin/app"), "1");
    let manifest = fs::read_to_string(project.folder.join(CMAKE)).unwrap();
    write(project.folder.join(CMAKE), manifest.replace(&text(1), &text(2)));
    assert_eq!(project.released("bin/app"), "2");
    let names = files(&project.unpack("host")).into_keys().filter(|it| it.contains('/'));
    assert_eq!(names.collect::<Vec<_>>(), ["bin/app", "bin/kernels/k.cl"]);
}

#[test]
#[ignore = "needs CMake, and may provision a compiler"]
fn a_generator_runs_where_this_machine_can_run_it_and_a_filter_keeps_fixtures() {
    let project = Project::with(
        CMAKE,
        "add_compile_definitions(V=1)
        add_executable(app main.c)
        add_custom_target(generated ALL COMMAND app)
        enable_testing()
        add_test(NAME use COMMAND app CONFIGURATIONS Release)
        add_test(NAME prepare COMMAND app)
        add_test(NAME other COMMAND app)
        set_tests_properties(prepare PROPERTIES FIXTURES_SETUP f)
        set_tests_properties(use PROPERTIES FIXTURES_REQUIRED f)
        set_tests_properties(other PROPERTIES REQUIRED_FILES absent)",
    );
    let target = format!("--target linux-{}", std::env::consts::ARCH.replace("aarch64", "arm64"));
    let ran = project.run(&format!("test --json {target} -- use")).success().json();
    assert_eq!(pairs(&ran["runs"], "program", "status"), "prepare:pass use:pass");
    project.run(&format!("test {target}")).exits(1).says("`other` did not run");
}

#[test]
#[ignore = "needs Meson"]
fn mesons_tests_keep_their_own_expectations_and_the_default_set_up() {
    let project = Project::with(
        MESON,
        "executable('app', 'main.c', c_args: '-DV=1')
        sh = find_program('sh')
        add_test_setup('s', is_default: true, env: ['A=1'], exclude_suites: ['slow'])
        test('same', sh, args: ['-c', 'exit 1'], suite: 'a')
        test('same', sh, args: ['-c', 'exit 1'], suite: 'b', should_fail: true)
        test('set', sh, args: ['-c', 'test $A = 1'])
        test('long', sh, args: ['-c', 'exit 1'], suite: 'slow')",
    );
    let ran = project.run("test --json").exits(1).json();
    assert_eq!(pairs(&ran["runs"], "program", "status"), "same:fail same:pass set:pass");
    project.run("dist").success();
    assert!(
        !String::from_utf8_lossy(&files(&project.folder)["dist/sbom.cdx.json"]).contains("GPL")
    );
}

#[test]
#[ignore = "needs make"]
fn makes_copy_keeps_times_and_empty_folders_and_no_stale_output() {
    let rules = "doubler: main.c v.h\n\t$(CC) -include v.h -include w.h main.c -o obj/a && cp obj/a $@\n\
        v.h: t.txt\n\techo \"#define V $$(cat t.txt) + W\" >$@";
    let project = Project::with(MAKE, rules);
    write(
        project.folder.join("clforge.toml"),
        "project.version = '1.2.3'\nbuild = { command = 'make', outputs = ['doubler'] }",
    );
    fs::create_dir(project.folder.join("obj")).unwrap();
    let stale = fs::File::open(write(project.folder.join("v.h"), "#define V 0")).unwrap();
    stale.set_modified(std::time::UNIX_EPOCH + std::time::Duration::from_secs(1 << 30)).unwrap();
    write(project.folder.join("t.txt"), "1");
    write(project.folder.join("w.h"), "#define W 0");
    assert_eq!(project.says(""), "1");
    // No rule names this header.
    write(project.folder.join("w.h"), "#define W 10");
    assert_eq!(project.released("bin/doubler"), "11");
    write(project.folder.join(MAKE), rules.replace("doubler", "renamed"));
    project.run("build").exits(1).says("made nothing that matches");
    write(
        project.folder.join("clforge.toml"),
        "build = { command = ['sh', '-c', 'make'], outputs = ['a'] }",
    );
    project.run("build -- V=2").exits(1).says("would drop `V=2`");
}

#[test]
#[ignore = "needs make and zig"]
fn make_precompiles_a_header_however_it_asks() {
    let rules = "doubler:\n\techo '#define V $(V)' | tee v.h.c >v.h && $(CC) $(HOW) -o v.pch\n\
        \t$(CC) -include-pch v.pch main.c -o $@\n\
        \techo 'int v(void) { return 0; }' >v.c && $(CC) -shared v.c -o libv.so";
    let cmakes = "-Xclang -emit-pch -x c-header -MD -MT v.pch -MF v.d -c v.h.c";
    let ways =
        ["v.h", "v.h", "-c v.h", "-xc-header v.h", "-c -x c-header -MMD -MF v.d v.h", cmakes];
    // The first two differ only in their folders.
    for (how, value) in ways.into_iter().zip([1, 1, 2, 3, 4, 5]) {
        let project = Project::with(MAKE, &format!("HOW = {how}\nV = {value}\n{rules}"));
        assert_eq!(project.says("-t linux-x86_64"), value.to_string(), "{how}");
    }
}
