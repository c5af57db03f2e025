//! The manual: its walk-throughs work as they are written, and its links lead somewhere.

use std::fs;
use std::path::Path;

use clforge_testkit::{run, workspace, write};
use regex_lite::{Regex, escape};

/// Writes each block that follows "Write `FILE`:", and runs each `$` line of a console block.
/// Every other line there must be printed, where `…` stands for any text.
fn follow(page: &str) {
    let page = fs::read_to_string(workspace().join("docs").join(page)).unwrap();
    let block = Regex::new(r"(?s)(?:Write `([^`]+)`:\n\n)?```(\w+)\n(.*?)```").unwrap();
    let (folder, mut commands) = (tempfile::tempdir().unwrap(), 0);
    let words = |text: &str| Vec::from_iter(text.split(' ').filter(|it| !it.is_empty())).join(" ");
    for found in block.captures_iter(&page) {
        if let Some(file) = found.get(1) {
            write(folder.path().join(file.as_str()), &found[3]);
            continue;
        }
        assert_eq!(&found[2], "console", "nothing tests this block:\n{}", &found[3]);
        for step in found[3].split("$ clforge ").skip(1) {
            let (arguments, shown) = step.split_once('\n').unwrap();
            let mut command = crate::clforge();
            command.args(shlex::split(arguments).unwrap()).current_dir(&folder);
            // Optimising the dependencies would take minutes, and show nothing more.
            command.env_remove("CARGO_TARGET_DIR").env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0");
            let printed = words(&run(&mut command).success().stdout);
            for line in shown.lines() {
                let pattern = Regex::new(&escape(&words(line)).replace('…', ".*")).unwrap();
                assert!(pattern.is_match(&printed), "`{arguments}` lacks `{line}`:\n{printed}");
            }
            commands += 1;
        }
    }
    assert!(commands >= 4, "only {commands} commands were found");
}

#[test]
#[ignore = "needs PoCL, clang, zig and crates.io"]
fn the_walk_through_for_rust_works() {
    follow("first-release-rust.md");
}

#[test]
#[ignore = "needs PoCL, CMake, Ninja and zig"]
fn the_walk_through_for_cmake_works() {
    follow("first-release-cmake.md");
}

/// As GitHub makes them from a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        title.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), "")
    };
    fs::read_to_string(page).unwrap().lines().filter(|it| it.starts_with('#')).map(anchor).collect()
}

#[test]
fn each_link_leads_somewhere_and_the_readme_leads_to_each_page() {
    let readme = fs::read_to_string(workspace().join("README.md")).unwrap();
    let mut pages = Vec::from(["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(String::from));
    for file in fs::read_dir(workspace().join("docs")).unwrap() {
        let name = format!("docs/{}", file.unwrap().file_name().display());
        if name.ends_with(".md") {
            assert!(readme.contains(&format!("({name})")), "README.md lacks {name}");
            pages.push(name);
        }
    }
    let link = Regex::new(r"\]\(([^):#]*)#?([^):]*)\)").unwrap();
    for page in pages.iter().map(|name| workspace().join(name)) {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let (whole, [file, anchor]) = found.extract();
            let to = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let exists =
                to.exists() && (anchor.is_empty() || anchors(&to).contains(&anchor.into()));
            assert!(exists, "{}: {whole}", page.display());
        }
    }
}
