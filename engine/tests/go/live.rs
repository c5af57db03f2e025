//! The protocols beside a live KataGo, and before a referee.

use std::collections::BTreeSet;
use std::process::Command;

use clforge_testkit::{provisioned, run, tool, workspace};
use serde_json::{Value, json};

use crate::compare::disagreement;
use crate::{Client, ENGINE, NETWORK, engine, human_network, katago, peer, query};

/// Ours, and KataGo's.
fn both(verb: &str, settings: &str) -> [Client; 2] {
    let folder = tempfile::tempdir().unwrap();
    [engine, peer].map(|program| {
        let mut command = program(verb, NETWORK, settings);
        let mut client =
            Client::start(command.arg("-human-model").arg(human_network(folder.path())));
        // Once it answers, it has read the file.
        match verb {
            "gtp" => drop(client.ask("name")),
            _ => drop(client.send(json!({ "id": "v", "action": "query_version" })).json()),
        }
        client
    })
}

#[test]
#[ignore = "needs KataGo"]
fn a_human_network_answers_as_in_katago_for_each_kind_of_profile() {
    let mut both = both("gtp", "humanSLProfile=rank_1d,defaultBoardSize=9");
    let profiles = "rank_20k rank_9d preaz_5k rank_2k_3d preaz_1d_15k proyear_1800 proyear_2021";
    let mut policies = BTreeSet::new();
    for (profile, step) in profiles.split(' ').zip(1..) {
        let [ours, theirs] = both.each_mut().map(|it| {
            it.ask(&format!(
                "play {} D{step};kata-set-param humanSLProfile {profile}",
                ["w", "b"][step % 2]
            ));
            katago::parse(&it.ask(&format!("kata-raw-human-nn {step}")))
        });
        assert_eq!(disagreement(&ours, &theirs), None, "{profile}");
        let other =
            both[0].ask(&format!("kata-set-param humanSLProfile rank_8k;kata-raw-human-nn {step}"));
        assert!(disagreement(&katago::parse(&other), &theirs).is_some(), "the profile counts");
        policies.insert(ours["policy"].to_string());
    }
    assert_eq!(policies.len(), 7);
}

/// The path of each value, with an array's first item for all of them.
fn paths(value: &Value) -> BTreeSet<String> {
    match value {
        Value::Object(fields) => (fields.iter())
            .flat_map(|(key, it)| paths(it).into_iter().map(move |rest| format!("/{key}{rest}")))
            .collect(),
        Value::Array(items) => {
            paths(&items[0]).into_iter().map(|rest| format!("/0{rest}")).collect()
        }
        _ => [String::new()].into(),
    }
}

#[test]
#[ignore = "needs KataGo"]
fn a_result_has_katagos_keys_and_before_any_search_its_values() {
    let mut both = both("analysis", "numAnalysisThreads=1,nnMaxBatchSize=8,nnRandomize=false");
    let mut ask = |visits: u32, settings: &Value| {
        let more = json!({
            "maxVisits": visits, "includeOwnership": true, "includeOwnershipStdev": true,
            "includeMovesOwnership": true, "includePolicy": true, "includePVVisits": true,
            "overrideSettings": settings,
        });
        both.each_mut().map(|it| it.send(query(more.clone())).json())
    };
    let [ours, theirs] = ask(30, &json!({ "humanSLProfile": "rank_3k" }));
    assert_eq!(Vec::from_iter(paths(&theirs).difference(&paths(&ours))), [""; 0]);

    for mut settings in [
        json!({}),
        json!({ "ignorePreRootHistory": false, "reportAnalysisWinratesAs": "WHITE" }),
        json!({ "playoutDoublingAdvantage": 2, "playoutDoublingAdvantagePla": "WHITE" }),
    ] {
        settings["humanSLProfile"] = "preaz_2d".into();
        let [ours, theirs] = ask(1, &settings);
        let keys =
            "winrate scoreLead scoreSelfplay scoreStdev utility weight rawStWrError humanWinrate";
        let lists = (0..81)
            .flat_map(|at| ["policy", "humanPolicy", "ownership"].map(|it| format!("/{it}/{at}")));
        for path in keys.split(' ').map(|key| format!("/rootInfo/{key}")).chain(lists) {
            let [ours, theirs] =
                [&ours, &theirs].map(|it| it.pointer(&path).unwrap().as_f64().unwrap());
            // A tree keeps ownership in 127ths.
            let allowed = if path.contains("olicy") { 0.001 } else { 0.005 };
            assert!((ours - theirs).abs() < allowed, "{settings} {path}: {ours}, not {theirs}");
        }
    }
}

#[test]
#[ignore = "needs KataGo and sgfmill"]
fn it_plays_katago_to_the_end_by_the_clock() {
    let matches = workspace().join("tasks/matches");
    let flags = format!("gtp -model '{NETWORK}' -config '{}/go.cfg'", matches.display());
    let mut python = Command::new(tool("python3"));
    python.env("PYTHONPATH", provisioned("sgfmill")).arg("-B").arg(matches.join("gtp.py"));
    python.arg(format!("'{ENGINE}' {flags} --backend cpu -override-config maxVisits=50"));
    python
        .arg(format!("'{}' {flags} -override-config maxVisits=10", katago::installed().display()));
    assert_eq!(run(python.args(["--size=5", "--clock=60"])).success().json()["games"], 2);
}
