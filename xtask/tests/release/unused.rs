//! What could have no effect is refused, with what to write.

use crate::fixture::Crate;

#[test]
fn settings_that_could_have_no_effect_are_refused() {
    let library = "\n[lib]\ncrate-type = ['cdylib']\npath = 'src/main.rs'";
    for (settings, advice) in [
        ("dist.targets = []".to_owned(), "name a target"),
        ("dist.targets = ['android']".to_owned(), "leaves out the default targets"),
        ("dist.files = ['hidden']".to_owned(), "only hidden ones"),
        ("smoke.files = ['hidden/*']".to_owned(), "only hidden"),
        ("android.group = 'a.b'".to_owned(), "add `crate-type"),
        (format!("android.group = 'a b'{library}"), "cannot be a Maven group"),
        (format!("android.group = 'a'\ndist.targets = ['host']{library}"), "add \"android\""),
    ] {
        let project = Crate::tiny("1.0.0", &settings);
        project.write("hidden/.env", "");
        project.dist(&[]).exits(1).says(advice);
    }
    let project = Crate::tiny("1.0.0", "dist.files = ['LICENSE']");
    std::fs::rename(project.folder.join("src/main.rs"), project.folder.join("src/lib.rs")).unwrap();
    project.dist(&[]).exits(1).says("has `dist` settings, but no program");
}

#[test]
fn flags_that_could_have_no_effect_are_refused() {
    let project =
        Crate::tiny("1.0.0", "dist.targets = ['host']\n[lib]\ncrate-type = ['staticlib']");
    std::fs::rename(project.folder.join("src/main.rs"), project.folder.join("src/lib.rs")).unwrap();
    for (arguments, status, advice) in [
        ("--target host,macos", 1, "leaves out macos"),
        ("--platform 29", 2, "--target android"),
        ("--sign=", 2, "--sign has no command"),
        ("--sign true", 1, "no program or shared library to sign"),
        ("--on local", 1, "remove that --on"),
        ("--except tiny", 2, "--require"),
        ("--require run --except tny", 2, "this release has tiny"),
        ("--sign true --merge part", 2, "--sign"),
        ("--platform 29 --merge part", 2, "give --platform to the `dist` of each part"),
    ] {
        project.dist(&Vec::from_iter(arguments.split(' '))).exits(status).says(advice);
    }
    project.dist(&["--require", "run", "--except", "tiny"]).success();
}
