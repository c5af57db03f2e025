//! The archive, against the layouts that Android's and Prefab's documents give.

use std::io::Read;
use std::process::Command;

use clforge_testkit::{run, tool, write as save};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;
use crate::project::settings::Android;

struct Crate {
    folder: TempDir,
    name: &'static str,
    settings: Android,
    libraries: Vec<(&'static Target, PathBuf)>,
}

impl Crate {
    fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
        let mut new =
            Self { folder, name: "my-solver", settings: Android::default(), libraries: vec![] };
        for target in Target::select(&["android", "android-x86_64"]).unwrap() {
            new.link(target, "libsolver.so", "-Wl,-z,max-page-size=16384");
        }
        new
    }

    fn link(&mut self, target: &'static Target, name: &str, flags: &str) {
        let source = r#"const char *names[] = { "clGetPlatformIDs", "libOpenCL.so" };"#;
        let source = save(self.folder.path().join(&target.name).join("solver.c"), source);
        let mut clang = Command::new(tool("clang-15"));
        clang.arg(format!("--target={}21", target.compiler_target)).arg(&source);
        clang.args(["-shared", "-nostdlib", "-fuse-ld=lld", "-Wl,--hash-style=both", flags]);
        run(clang.arg(format!("-Wl,-soname,{name}")).arg("-o").arg(source.with_file_name(name)))
            .success();
        self.libraries.push((target, source.with_file_name(name)));
    }

    fn write(&self) -> Result<Vec<PathBuf>> {
        let folder = self.folder.path().to_owned();
        let project = crate::project::settings::About {
            description: Some("Solves a < b & \"c\"</description>\u{1}".into()),
            license: Some("MIT OR Apache-2.0".into()),
            homepage: Some("https://example.com".into()),
            repository: Some("https://example.com/solver".into()),
            authors: vec!["The solver's authors <all@example.com>".into()],
            ..Default::default()
        };
        let settings = crate::project::Settings {
            android: self.settings.clone(),
            project,
            ..Default::default()
        };
        let input = Input {
            package: &Package {
                name: self.name.to_owned(),
                folder: folder.clone(),
                settings,
                ..Default::default()
            },
            version: "1.2.3-beta.1",
            sources: &Sources::new(&folder, &folder.join("target"), &folder.join("out")),
            api_level: 24,
            libraries: &self.libraries,
            headers: &[(
                "solver/solver.h".to_owned(),
                save(folder.join("solver.h"), "int solve();"),
            )],
            notices: &[("LICENSE".to_owned(), b"terms".into())],
            offline: true,
        };
        write(&input, &folder)
    }

    fn entries(&self) -> Entries {
        unzip(&fs::read(&self.write().unwrap()[0]).unwrap())
    }

    fn refusal(&self) -> String {
        format!("{:#}", self.write().unwrap_err())
    }
}

fn unzip(bytes: &[u8]) -> Entries {
    let mut zip = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
    let count = zip.len();
    let entry = |index| {
        let (mut file, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
        assert_eq!(file.last_modified(), Some(DateTime::default()));
        file.read_to_end(&mut bytes).unwrap();
        (String::from_utf8(file.name_raw().into()).unwrap(), bytes)
    };
    (0..count).map(entry).collect()
}

#[test]
#[ignore = "needs clang and lld"]
fn each_abi_is_there_for_java_and_for_prefab() {
    let solver = Crate::new();
    let entries = solver.entries();
    let document = |name: &str| serde_json::from_slice::<Value>(&entries[name]).unwrap();
    assert_eq!(
        document("prefab/prefab.json"),
        json!({"schema_version": 2, "name": "my-solver", "version": "1.2.3", "dependencies": []})
    );
    let module = "prefab/modules/solver";
    let expected = json!({"export_libraries": [], "library_name": "libsolver"});
    assert_eq!(document(&format!("{module}/module.json")), expected);
    assert_eq!(entries[&format!("{module}/include/solver/solver.h")], b"int solve();");
    for (abi, (_, file)) in ["arm64-v8a", "armeabi-v7a", "x86_64"].iter().zip(&solver.libraries) {
        let (folder, code) = (format!("{module}/libs/android.{abi}"), fs::read(file).unwrap());
        let expected = json!({"abi": abi, "api": 24, "ndk": 27, "stl": "none", "static": false});
        assert_eq!(document(&format!("{folder}/abi.json")), expected);
        assert_eq!(entries[&format!("{folder}/libsolver.so")], code);
        assert_eq!(entries[&format!("jni/{abi}/libsolver.so")], code);
    }
    assert!(entries["R.txt"].is_empty() && entries["META-INF/LICENSE"] == b"terms");
    assert_eq!(
        Vec::from_iter(unzip(&entries["classes.jar"]).keys()),
        ["META-INF/local.my_solver/LICENSE"]
    );
}

#[test]
#[ignore = "needs clang, lld and aapt2"]
fn androids_packager_accepts_the_manifest_with_every_driver_optional() {
    let solver = Crate { name: "native", ..Crate::new() };
    save(
        solver.folder.path().join("AndroidManifest.xml"),
        &solver.entries()["AndroidManifest.xml"],
    );
    let aapt = |arguments: &str| {
        run(Command::new(tool("aapt2")).args(arguments.split(' ')).current_dir(&solver.folder))
            .success()
    };
    let framework = "/usr/share/android-framework-res/framework-res.apk";
    // Debian's aapt2 is older than the element, though its attributes are those of any other.
    let linked = aapt(&format!(
        "link --warn-manifest-validation --manifest AndroidManifest.xml -I {framework} -o app.apk"
    ));
    assert!(
        linked
            .stderr
            .lines()
            .all(|line| line.contains("<uses-native-library> found in <manifest><application>"))
    );
    aapt("dump badging app.apk").says("name='local.native_'").says("dkVersion:'24'");
    let tree = aapt("dump xmltree --file AndroidManifest.xml app.apk").stdout;
    let declared: Vec<_> = tree.split("E: uses-native-library").skip(1).collect();
    let mut names = clforge_opencl::System::Android32.candidates();
    names.retain(|name| !name.contains('/'));
    assert_eq!(declared.len(), names.len());
    for (element, name) in declared.iter().zip(names) {
        assert!(element.contains(&format!("name(0x01010003)=\"{name}\"")), "{tree}");
        assert!(element.contains("required(0x0101028e)=false"), "{tree}");
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn the_pom_has_the_coordinates_and_keeps_text_as_text() {
    let mut solver = Crate::new();
    (solver.settings.group, solver.settings.artifact) =
        (Some("org.example".into()), Some("solve".into()));
    let files = solver.write().unwrap();
    assert!(
        files[0].ends_with("solve-1.2.3-beta.1.aar")
            && files[1].ends_with("solve-1.2.3-beta.1.pom")
    );
    let pom = fs::read_to_string(&files[1]).unwrap();
    for expected in [
        "<groupId>org.example</groupId>\n  <artifactId>solve</artifactId>",
        "<version>1.2.3-beta.1</version>\n  <packaging>aar</packaging>",
        "<description>Solves a &lt; b &amp; &quot;c&quot;&lt;/description&gt; </description>",
        "<license><name>MIT OR Apache-2.0</name></license>",
        "<url>https://example.com</url>",
        "<developers>\n    <developer><name>The solver&apos;s authors</name></developer>",
        "<scm>\n    <connection>scm:git:https://example.com/solver</connection>",
        "<url>https://example.com/solver</url>\n  </scm>",
    ] {
        assert!(pom.contains(expected), "{pom}");
    }
}

#[test]
#[ignore = "needs clang, lld and a JDK"]
fn classes_are_compiled_kept_and_the_same_from_any_folder() {
    let with_java = || {
        let mut solver = Crate::new();
        solver.settings.java = vec!["java".to_owned()];
        let source = "package a; public class Solver { class Inner {} String name = \"é\"; }";
        save(solver.folder.path().join("java/a/Solver.java"), source);
        save(solver.folder.path().join("java/a/._Solver.java"), "What a Mac leaves on FAT.");
        solver
    };
    let (one, mut other) = (with_java(), with_java());
    other.libraries.reverse();
    let bytes = |solver: &Crate| fs::read(&solver.write().unwrap()[0]).unwrap();
    let archive = bytes(&one);
    assert!(archive == bytes(&other));
    let entries = unzip(&archive);
    assert_eq!(unzip(&entries["classes.jar"])["a/Solver.class"][6..8], [0, 52], "Java 8");
    let inner = &unzip(&entries["classes.jar"])["a/Solver$Inner.class"];
    assert!(String::from_utf8_lossy(inner).contains("MethodParameters"));
    assert_eq!(
        entries["proguard.txt"],
        b"-keep class a.Solver$Inner { *; }\n-keep class a.Solver { *; }\n"
    );

    save(one.folder.path().join("java/a/Broken.java"), "class Broken {");
    assert!(one.refusal().contains("Broken.java:1"));
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(one.folder.path(), other.folder.path().join("java/b")).unwrap();
        assert!(other.refusal().contains("link out of the project"));
    }
}

#[test]
#[ignore = "needs clang and lld"]
fn what_would_break_an_app_is_refused_and_nothing_is_written() {
    let arm64 = Target::find("android-arm64").unwrap();
    let changed = |change: &dyn Fn(&mut Crate)| {
        let mut solver = Crate::new();
        change(&mut solver);
        let refusal = solver.refusal();
        assert!(!solver.folder.path().join("my-solver-1.2.3-beta.1.aar").exists());
        refusal
    };
    assert!(
        changed(&|it| it.link(arm64, "libOpenCL.so", "-w")).contains("each phone's own driver")
    );
    assert!(
        changed(&|it| it.link(arm64, "libold.so", "-Wl,-z,max-page-size=4096")).contains("16 KiB")
    );
    assert!(changed(&|it| it.libraries.clear()).contains("cdylib"));
    assert!(changed(&|it| it.settings.artifact = Some("../up".into())).contains("Maven artifact"));
    assert!(changed(&|it| it.settings.namespace = Some("a.b\"/>".into())).contains("Java package"));
    assert!(changed(&|it| it.settings.java = vec!["absent".into()]).contains("no Java source"));
}

#[test]
#[ignore = "needs clang, lld, a JDK, ProGuard, and the engine's library, which `cargo test --workspace` builds"]
fn the_engines_classes_run_the_sample_on_a_jvm_after_shrinking() {
    let (checkout, mut engine) = (clforge_testkit::workspace(), Crate::new());
    let project = crate::project::Project::load(Some(&checkout.join("engine/ffi")), &[]).unwrap();
    let ffi = &project.packages[0];
    let absolute = |path: &String| ffi.folder.join(path).display().to_string();
    engine.settings = ffi.settings.android.clone();
    engine.settings.java = engine.settings.java.iter().map(absolute).collect();
    engine.settings.keep_rules = engine.settings.keep_rules.as_ref().map(absolute);
    let entries = engine.entries();

    let folder = engine.folder.path();
    save(folder.join("classes.jar"), &entries["classes.jar"]);
    let main = r#"package clforge.sample;
        import java.io.*;
        class Main { public static void main(String[] args) throws IOException {
            Analysis.Assets assets = name -> new FileInputStream(new File(args[0], name));
            try (Game game = new Game(assets, new File("cache"), new clforge.Engine.Cancel())) {
                game.play("E5");
                game.answer(600, analysis -> analysis.candidates.isEmpty());
                System.err.print(game.state() + " " + game.board()[4].charAt(4));
                game.undo();
                System.err.print(game.board()[4].charAt(4));
            }
            System.out.print(new Analysis(assets, new File("cache"), "cpu").whiteWin);
        } }"#;
    let sample = checkout.join("samples/android/src/main/java/clforge/sample");
    let mut javac = Command::new(tool("javac"));
    javac
        .args(["--release", "8", "-cp", "classes.jar", "-d", "app"])
        .args(["Analysis.java", "Game.java"].map(|name| sample.join(name)))
        .args([save(folder.join("Main.java"), main)]);
    run(javac.current_dir(folder)).success();
    let assets = checkout.join("engine/src/formats/embedded");
    let libraries = std::env::current_exe().unwrap().with_file_name("");
    let run_shrunk = |rules: &[u8]| {
        // Debian's ProGuard cannot read the JDK's own classes, which verifying needs.
        let app = "-injars app -injars classes.jar -outjars shrunk.jar -forceprocessing \
            -dontwarn -dontnote -dontoptimize -dontpreverify \
            -keep class clforge.sample.** { *; }\n";
        save(folder.join("rules"), [app.as_bytes(), rules].concat());
        run(Command::new(tool("proguard")).arg("@rules").current_dir(folder)).success();
        let mut java = Command::new(tool("java"));
        java.arg(format!("-Djava.library.path={}", libraries.display())).current_dir(folder);
        run(java.args(["-Xverify:none", "-cp", "shrunk.jar", "clforge.sample.Main"]).arg(&assets))
    };
    run_shrunk(b"").exits(1).says("UnsatisfiedLinkError");
    let ran = run_shrunk(&entries["proguard.txt"]).success().says("Black to move X.");
    let katago: Value =
        serde_json::from_slice(&fs::read(assets.join("katago.json")).unwrap()).unwrap();
    let difference = ran.stdout.parse::<f64>().unwrap() - katago["whiteWin"].as_f64().unwrap();
    assert!(difference.abs() < 1e-4, "{difference}");
}
