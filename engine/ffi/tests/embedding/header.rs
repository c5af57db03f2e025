//! `include/clfengine.h` is what cbindgen makes of the source.

use std::process::Command;
use std::{env, fs};

use clforge_testkit::{run, tool};

use crate::source;

#[test]
fn the_header_has_not_drifted() {
    let config = cbindgen::Config::from_file(source("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(source("src/lib.rs"));
    let mut generated = Vec::new();
    builder.generate().unwrap().write(&mut generated);

    let header = source("include/clfengine.h");
    if env::var_os("UPDATE_HEADER").is_some() {
        fs::write(&header, &generated).unwrap();
    }
    assert!(fs::read(&header).unwrap() == generated, "run this test with UPDATE_HEADER=1");
}

#[test]
#[ignore = "needs clang"]
fn it_compiles_as_c99_and_as_cpp() {
    for language in [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]] {
        let mut clang = Command::new(tool("clang"));
        clang.args(language).args(["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror"]);
        run(clang.arg(source("include/clfengine.h"))).success();
    }
}
