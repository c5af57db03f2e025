//! Nothing that only this machine or an earlier build has may enter a release, or let it pass.

use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime};

use clforge_testkit::{compile_c, run, write};

use crate::{CMAKE, MAKE, Project, files};

const FOR_MAKE: &str = "project.version = '1.2.3'\nbuild = { command = 'make', outputs = ['app'] }";

#[test]
#[ignore = "needs CMake"]
fn a_release_has_nothing_of_an_earlier_build() {
    let project = Project::with(
        CMAKE,
        "add_executable(app main.c)
        target_compile_options(app PRIVATE -include ${CMAKE_SOURCE_DIR}/v.h)
        file(COPY kernels DESTINATION .)
        if(PRO)
            configure_file(LICENSE kernels/pro.cl COPYONLY)
        endif()",
    );
    write(project.folder.join("kernels/kept.cl"), "");
    let private = write(project.folder.join("kernels/private.cl"), "");
    let header = write(project.folder.join("v.h"), "#define V 1");
    let kernels = || {
        let top = project.unpack("host");
        let names = files(&top.join("bin/kernels")).into_keys().collect::<Vec<_>>().join(" ");
        fs::remove_dir_all(top).unwrap();
        names
    };
    project.run("dist -- -DPRO=ON").success();
    assert_eq!(kernels(), "kept.cl private.cl pro.cl");
    project.run("dist").success();
    assert_eq!(kernels(), "kept.cl private.cl");
    assert!(!project.run("dist").success().stderr.contains("Building C object"));

    fs::remove_file(private).unwrap();
    let backup = fs::File::open(write(header, "#define V 2")).unwrap();
    backup.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    assert_eq!(project.released("bin/app"), "2");
    assert_eq!(kernels(), "kept.cl");
}

#[test]
#[ignore = "needs make"]
fn an_object_in_a_linked_folder_is_built_again() {
    let project = Project::with(MAKE, "app: common/main.o\n\t$(CC) $^ -o $@\nCFLAGS = -DV=1");
    write(project.folder.join("clforge.toml"), FOR_MAKE);
    let common = project.folder.with_file_name("common");
    write(common.join("main.c"), fs::read(project.folder.join("main.c")).unwrap());
    std::os::unix::fs::symlink("../common", project.folder.join("common")).unwrap();
    run(Command::new("make").arg("CFLAGS=-DV=2").current_dir(&project.folder)).success();
    let before = files(&common);
    assert_eq!(project.released("bin/app"), "1");
    assert_eq!(files(&common), before);
}

#[test]
#[ignore = "needs CMake"]
fn a_program_may_not_name_its_sources_or_its_build() {
    for folder in ["SOURCE", "BINARY"] {
        let project = Project::with(
            CMAKE,
            &format!(
                r#"add_executable(app main.c)
                target_compile_definitions(app PRIVATE K="${{CMAKE_{folder}_DIR}}/kernels")"#
            ),
        );
        write(project.folder.join("main.c"), "#include <stdio.h>\nint main(void) { puts(K); }");
        project.run("dist").exits(1).says("/kernels, which only this machine has");
        project.settings("dist.allow-build-paths = true");
        project.run("dist").success();
    }
}

#[test]
#[ignore = "needs make"]
fn a_release_for_the_host_needs_no_library_of_a_private_folder() {
    let vendor = tempfile::tempdir().unwrap();
    compile_c(vendor.path().join("libv.so"), "int v(void) { return 0; }", &["-shared"]);
    let folder = vendor.path().display();
    let rule = format!("app: main.c\n\t$(CC) $^ -o $@ -L{folder} -lv -Wl,-rpath,{folder}");
    let project = Project::with(MAKE, &rule);
    write(project.folder.join("clforge.toml"), FOR_MAKE);
    write(project.folder.join("main.c"), "int v(void);\nint main(void) { return v(); }");
    project.run("smoke").success();
    project.run("dist").exits(1).says("needs libv.so, which is not shipped");
}

#[test]
#[ignore = "needs CMake"]
fn a_launcher_that_cannot_be_parsed_has_not_started() {
    let project = Project::with(
        CMAKE,
        "add_compile_definitions(V=1)
        add_executable(real main.c)
        install(TARGETS real DESTINATION libexec)
        install(PROGRAMS app DESTINATION bin)",
    );
    write(project.folder.join("app"), "#!/bin/sh\nif then\n");
    project.run("dist").exits(1).says("not fit to release");
    write(project.folder.join("app"), "#!/bin/sh\nexec \"${0%/*}/../libexec/real\"\n");
    project.run("dist --require run").success();
}
