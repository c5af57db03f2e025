//! Compiling a package's Java, and keeping it from an app's shrinker.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clforge_targets::Version;

use super::{Entries, Input};
use crate::project::source_files;
use crate::support::process;
use crate::toolchain::discover::Host;
use crate::toolchain::provision::conda;

const DEADLINE: Duration = Duration::from_secs(600);
/// Every Android plugin reads Java 8's class files. Without `-parameters`, javac 21 and later list
/// the parameters of an enum's or an inner class's constructor with no names, which crashes the
/// D8 of older plugins.
const FLAGS: &str =
    "--release 8 -Xlint:-options -encoding UTF-8 -proc:none -g:source,lines -parameters";

/// The class files, by their paths in the jar.
pub fn compile(input: &Input) -> Result<Entries> {
    let mut sources = Vec::new();
    for folder in &input.package.settings.android.java {
        let none = || format!("`android.java`: {folder} gives no Java source");
        let mut files = input.sources.tree(&input.package.folder, folder, "").with_context(none)?;
        files.retain(|(name, _)| name.ends_with(".java"));
        ensure!(!files.is_empty(), none());
        sources.extend(
            files.into_iter().map(|(name, _)| input.package.folder.join(folder).join(name)),
        );
    }
    if sources.is_empty() {
        return Ok(Entries::new());
    }
    let (host, classes) = (Host::current(), tempfile::tempdir()?);
    let mut command = Command::new(javac(&host, input.offline)?);
    command.args(FLAGS.split(' ')).arg("-d").arg(classes.path());
    // Stated even when there is none, so that the user's CLASSPATH stays out.
    command.arg("-classpath").arg(android_classes(&host).unwrap_or(classes.path().into()));
    process::read(command.args(sources), DEADLINE).context(
        "cannot compile the Java classes (those that import android.* need ANDROID_HOME)",
    )?;
    let entry = |file: PathBuf| {
        let name = file.strip_prefix(&classes)?.display().to_string();
        Ok((name.replace(std::path::MAIN_SEPARATOR, "/"), fs::read(&file)?))
    };
    source_files(classes.path()).into_iter().map(entry).collect()
}

/// Native code finds classes and members by name, where no shrinker can see it.
pub fn keep_rules(Input { package, sources, .. }: &Input, classes: &Entries) -> Result<Vec<u8>> {
    if let Some(file) = package.settings.android.keep_rules.as_ref() {
        let path = sources.named(&package.folder, file).context("in `android.keep-rules`")?;
        return fs::read(&path).with_context(|| format!("cannot read {}", path.display()));
    }
    let names = classes.keys().filter_map(|path| path.strip_suffix(".class"));
    let keep = |name: &str| format!("-keep class {} {{ *; }}\n", name.replace('/', "."));
    Ok(names.map(keep).collect::<String>().into())
}

fn javac(host: &Host, offline: bool) -> Result<PathBuf> {
    let name = host.executable("javac");
    let in_home = host.path("JAVA_HOME").map(|home| home.join("bin").join(&name));
    // Java 8 lacks `--release`, and a Mac with no JDK has a javac that only says so.
    let works = |program: &PathBuf| {
        process::read(Command::new(program).args(["--release", "8", "-version"]), DEADLINE).is_ok()
    };
    if let Some(program) = in_home.into_iter().chain(host.program("javac")).find(works) {
        return Ok(program);
    }
    let jdk = conda::Environment::new("openjdk", &["openjdk=17"])?;
    let missing = "the Java classes need a JDK, 9 or later: set JAVA_HOME, or run";
    ensure!(!offline || jdk.is_installed(), "{missing}\n  {}", jdk.command());
    jdk.install()?;
    Ok(jdk.root().join("lib/jvm/bin").join(name))
}

/// The `android.jar` of the newest platform, whose folder is such as `android-35` or `android-36.1`.
fn android_classes(host: &Host) -> Option<PathBuf> {
    let sdk = host.path("ANDROID_HOME").or_else(|| host.path("ANDROID_SDK_ROOT"))?;
    let platforms = fs::read_dir(sdk.join("platforms")).ok()?.flatten().filter_map(|platform| {
        let level: Version =
            platform.file_name().to_str()?.strip_prefix("android-")?.parse().ok()?;
        Some((level, platform.path().join("android.jar"))).filter(|(_, jar)| jar.is_file())
    });
    platforms.max().map(|(_, jar)| jar)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_platform_may_have_a_minor_version() {
        let sdk = tempfile::tempdir().unwrap();
        let host = Host::with(clforge_targets::Family::Linux, &[("ANDROID_HOME", sdk.path())]);
        for level in ["9", "36", "36.1", "37.0"] {
            let jar = sdk.path().join(format!("platforms/android-{level}/android.jar"));
            assert_eq!(Some(clforge_testkit::write(jar, "")), android_classes(&host));
        }
    }
}
