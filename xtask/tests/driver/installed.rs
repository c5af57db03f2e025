//! The toolkit as users install it, with the checkout gone.

mod slow {
    use std::path::{Path, PathBuf};
    use std::process::Command;
    use std::sync::Mutex;
    use std::{env, fs, iter};

    use cargo_metadata::MetadataCommand;
    use clforge_testkit::{Ran, run, workspace, write};

    const MANIFEST: &str = r#"
        [package]
        name = "platforms"
        edition = "2021"

        [dependencies]
        ocl-core = "=0.11.5"

        [workspace]
    "#;
    const PROGRAM: &str = r#"
        fn main() {
            match ocl_core::get_platform_ids() {
                Ok(platforms) => println!("{} platforms", platforms.len()),
                Err(error) => println!("no driver: {error}"),
            }
        }
    "#;
    /// A name that no other folder in cargo's git cache has.
    const CHECKOUT: &str = "clforge-install-test";

    /// Both tests build in the same folders, so that dependencies are compiled once.
    static TURN: Mutex<()> = Mutex::new(());

    fn kept(name: &str) -> PathBuf {
        Path::new(crate::SCRATCH).join("installed").join(name)
    }

    fn command(program: &str, folder: &Path, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.current_dir(folder).args(arguments);
        command
    }

    /// A repository of the working tree's files.
    fn copy_checkout(folder: &Path) -> PathBuf {
        let checkout = folder.join(CHECKOUT);
        let listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard"];
        let files = run(&mut command("git", &workspace(), &listing)).success().stdout;
        for file in files.split('\0').filter(|file| workspace().join(file).is_file()) {
            write(checkout.join(file), fs::read(workspace().join(file)).unwrap());
        }
        let commit = "-c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
                      commit --quiet --message test";
        for words in ["init --quiet", "add --all", commit] {
            run(command("git", &checkout, &[]).args(words.split_whitespace())).success();
        }
        checkout
    }

    fn install(folder: &Path) -> Command {
        let mut command = command("cargo", folder, &["install", "--debug", "--root", "."]);
        // The workspace has compiled the same dependencies already.
        command.env("CARGO_BUILD_BUILD_DIR", Path::new(crate::SCRATCH).parent().unwrap());
        command.env("CARGO_TARGET_DIR", kept("toolkit")).env("CARGO_INCREMENTAL", "0");
        command.env("CARGO_PROFILE_DEV_DEBUG", "false");
        command
    }

    #[test]
    #[ignore = "needs PoCL, clinfo and the registries"]
    fn from_a_git_url() {
        let _turn = TURN.lock();
        let folder = tempfile::tempdir().unwrap();
        let checkout = copy_checkout(folder.path());
        let url = format!("file://{}", checkout.display());
        let installed = run(install(folder.path()).args(["--locked", "--git", &url, "clforge"]));
        fs::remove_dir_all(checkout).unwrap();
        let home = env::var_os("CARGO_HOME").map(PathBuf::from);
        let home = home.unwrap_or_else(|| env::home_dir().unwrap().join(".cargo"));
        for copy in glob::glob(&format!("{}/git/*/{CHECKOUT}-*", home.display())).unwrap() {
            fs::remove_dir_all(copy.unwrap()).unwrap();
        }
        installed.success();
        works_alone(folder.path());
    }

    #[test]
    #[ignore = "needs PoCL, clinfo and the registries"]
    fn from_its_packages() {
        let _turn = TURN.lock();
        let folder = tempfile::tempdir().unwrap();
        let checkout = copy_checkout(folder.path());
        let members = MetadataCommand::new().current_dir(&checkout).no_deps().exec().unwrap();
        let published = members.packages.iter().filter(|package| package.publish.is_none());
        let mut libraries: Vec<String> = published.map(|it| it.name.to_string()).collect();
        libraries.retain(|name| name != "clforge");
        let names = || libraries.iter().map(String::as_str).chain(["clforge"]);
        let mut package = command("cargo", &checkout, &["package", "--no-verify"]);
        run(package.args(["--target-dir", "out"]).args(names().flat_map(|it| ["-p", it])))
            .success();

        let unpacked = folder.path().join("unpacked");
        let source = |name: &str| unpacked.join(format!("{name}-{}", env!("CARGO_PKG_VERSION")));
        for name in names() {
            let file = source(name).with_added_extension("crate");
            let file = fs::File::open(checkout.join("out/package").join(file.file_name().unwrap()));
            let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(file.unwrap()));
            archive.set_preserve_mtime(false);
            archive.unpack(&unpacked).unwrap();
        }
        fs::remove_dir_all(checkout).unwrap();
        let patch =
            |name: &String| format!("--config=patch.crates-io.{name}.path={:?}", source(name));
        let mut install = install(folder.path());
        run(install.args(libraries.iter().map(patch)).arg("--path").arg(source("clforge")))
            .success();
        fs::remove_dir_all(unpacked).unwrap();
        works_alone(folder.path());
    }

    fn works_alone(root: &Path) {
        let project = root.join("a new crate");
        write(project.join("Cargo.toml"), MANIFEST);
        write(project.join("src/main.rs"), PROGRAM);
        let path = env::var_os("PATH").unwrap();
        let path = env::join_paths(iter::once(root.join("bin")).chain(env::split_paths(&path)));
        let path = path.unwrap();
        let shell = |line: &str| -> Ran {
            let mut command = command("sh", &project, &["-c", line]);
            run(command.env("PATH", &path).env("CARGO_TARGET_DIR", kept("project"))).success()
        };
        let programs = |built: Ran| -> Vec<(String, String)> {
            let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
            let artifacts = built.json()["artifacts"].as_array().unwrap().clone();
            artifacts.iter().map(|it| (text(&it["target"]), text(&it["path"]))).collect()
        };
        let imports_opencl = |path: &str| {
            let bytes = fs::read(path).unwrap();
            let file = object::File::parse(&*bytes).unwrap();
            let mut symbols = object::Object::dynamic_symbols(&file);
            symbols.any(|symbol| object::ObjectSymbol::name(&symbol) == Ok("clGetPlatformIDs"))
        };

        let all = "--target android --target macos --target host --json -- --profile dev";
        let built = programs(shell(&format!("clforge build {all}")));
        let mut targets: Vec<&str> = built.iter().map(|(target, _)| &**target).collect();
        targets.sort_unstable();
        let expected = "android-arm64 android-armv7 host macos macos-arm64 macos-x86_64";
        assert_eq!(targets.join(" "), expected);
        let of = |built: &[(String, String)], name: &str| {
            built.iter().find(|(target, _)| target == name).unwrap().1.clone()
        };
        assert!(imports_opencl(&of(&built, "android-arm64")));
        run(&mut Command::new(of(&built, "host"))).success().says(" platforms");

        let built = programs(shell(&format!("cargo clforge build --forwarder {all}")));
        for target in ["android-arm64", "android-armv7", "host"] {
            assert!(!imports_opencl(&of(&built, target)), "{target}");
        }
        let host = of(&built, "host");
        run(&mut Command::new(&host)).success().says(" platforms");
        run(Command::new(&host).env("CLFORGE_OPENCL_LIBRARY", "absent"))
            .success()
            .says("no driver");

        assert!(shell("clforge doctor --json").json()["devices"][0]["name"].is_string());
        // With a cache of its own, it has to build the twin from the source that it carries.
        let twin = "CLFORGE_CACHE=cache clforge twin mali-g72 -- clinfo --list";
        shell(twin).says("Preparing the twin").says("Mali-G72");
        assert!(!shell(twin).says("Mali-G72").stderr.contains("Preparing"));
    }
}
