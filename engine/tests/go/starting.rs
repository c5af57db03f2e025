//! KataGo's command line and configurations, and a start with neither.

use std::process::Command;

use clforge_testkit::{provisioned, run, workspace, write};
use serde_json::json;

use crate::{Client, ENGINE, NETWORK, engine, query};

#[test]
fn configurations_are_read_as_people_save_them_and_overridden() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("more.cfg"), "lagBuffer = 2\nmaxVisits = 7\n");
    let text = "\u{feff}rules = japanese # why\r\n@include more.cfg\r\n\r\nmaxVisits=8\r\n\
                maxTime = 3\r\nkoRule = POSITIONAL\r\nlogDir = \"a#b\"\r\nantiMirror = false";
    let config = write(folder.path().join("my settings.cfg"), text);
    let mut gtp = Client::start(engine("gtp", NETWORK, "maxTime=4").arg("-config").arg(config));
    let values =
        ["lagBuffer", "maxVisits", "maxTime"].map(|it| gtp.ask(&format!("kata-get-param {it}")));
    assert_eq!(values, ["2.0", "8", "4.0"]);
    let rules = gtp.ask("kata-get-rules");
    assert!(rules.contains("POSITIONAL") && rules.contains("TERRITORY"), "{rules}");
    assert!(gtp.log().contains("not supported: logDir\n"), "{}", gtp.log());
}

#[test]
fn a_bad_setting_or_file_is_refused_with_its_cause() {
    run(&mut engine("gtp", NETWORK, "maxVisits=many")).exits(1).says("maxVisits is \"many\"");
    run(&mut engine("analysis", NETWORK, "maxVisits")).exits(1).says("is not name=value");
    run(engine("gtp", NETWORK, "").args(["-config", "absent.cfg"])).exits(1).says("absent.cfg");
    run(engine("gtp", NETWORK, "").args(["-config", NETWORK])).exits(1).says("is not name = value");
}

#[test]
fn with_no_arguments_the_first_line_chooses_and_the_network_beside_it_plays() {
    let folder = tempfile::tempdir().unwrap();
    // A child copies it, lest a fork hold it open.
    run(Command::new("cp").arg(ENGINE).arg(folder.path().join("engine"))).success();
    let mut command = Command::new(folder.path().join("engine"));
    command.env("CLFORGE_ENGINE_CACHE", folder.path());
    run(Command::new(command.get_program()).arg("gtp")).exits(1).says("katagotraining.org");
    std::fs::copy(NETWORK, folder.path().join("net.bin.gz")).unwrap();
    assert_eq!(Client::start(&mut command).ask("protocol_version"), "2");
    assert_eq!(Client::start(&mut command).send(query(json!({}))).json()["rootInfo"]["visits"], 20);
}

#[test]
#[ignore = "needs KataGo's package"]
fn each_of_katagos_stock_configurations_starts_it() {
    let folder = tempfile::tempdir().unwrap();
    let files = walkdir::WalkDir::new(provisioned("katago")).into_iter().map(|it| it.unwrap());
    let mut verbs = Vec::new();
    for file in files.filter(|it| it.file_name().to_string_lossy().ends_with("_example.cfg")) {
        let name = file.file_name().to_string_lossy();
        let Some(verb) = ["gtp", "analysis"].into_iter().find(|it| name.starts_with(it)) else {
            continue;
        };
        let mut command = engine(verb, NETWORK, "");
        command
            .arg("-config")
            .arg(file.path())
            .arg("-human-model")
            .arg(crate::human_network(folder.path()));
        let log = run(&mut command).success().says("ready").stderr;
        assert!(!log.to_lowercase().contains("error"), "{name}: {log}");
        verbs.push(verb);
    }
    assert!(verbs.contains(&"gtp") && verbs.contains(&"analysis"));
}

#[test]
fn the_manual_has_each_setting_and_command() {
    let manual = std::fs::read_to_string(workspace().join("docs/go.md")).unwrap();
    let mut gtp = Client::gtp("");
    for name in
        format!("{} {}", gtp.ask("kata-list-params"), gtp.ask("list_commands")).split_whitespace()
    {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}
