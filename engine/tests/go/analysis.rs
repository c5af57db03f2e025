//! KataGo's analysis protocol.

use serde_json::{Value, json};

use crate::{Client, query};

fn moves(result: &Value) -> Vec<&str> {
    result["moveInfos"].as_array().unwrap().iter().map(|it| it["move"].as_str().unwrap()).collect()
}

#[test]
fn waiting_queries_go_by_priority_and_terminate_ends_running_and_waiting_ones() {
    let mut engine = Client::analysis("numAnalysisThreads=1");
    let long = json!({ "id": "long", "maxVisits": 10_000_000, "reportDuringSearchEvery": 0.01 });
    assert_eq!(engine.send(query(long)).json()["isDuringSearch"], true);
    engine.send(query(json!({ "id": "low", "priority": -1_000_000 })));
    engine
        .send(query(json!({ "id": "each", "analyzeTurns": [0, 1, 2], "priorities": [1, -5, 9] })));
    engine.send(query(json!({ "id": "never" })));
    for id in ["never", "long"] {
        engine.send(json!({ "id": "t", "action": "terminate", "terminateId": id }));
    }
    let all = std::iter::repeat_with(|| engine.json());
    let results = Vec::from_iter(all.filter(|it| it["isDuringSearch"] == false).take(6));
    let order =
        results.iter().map(|it| format!("{}{}", it["id"].as_str().unwrap(), it["turnNumber"]));
    assert_eq!(Vec::from_iter(order), ["never2", "long2", "each2", "each0", "each1", "low2"]);
    assert!(results[0]["noResults"] == true && !moves(&results[1]).is_empty());
}

#[test]
fn many_queries_in_flight_each_get_their_visits_once() {
    let mut engine = Client::analysis("numAnalysisThreads=12,numSearchThreads=8,nnMaxBatchSize=96");
    for visits in 1..=60 {
        engine.send(query(json!({ "id": visits.to_string(), "maxVisits": visits })));
    }
    let mut visits = Vec::from_iter((0..60).map(|_| engine.json()).map(|result| {
        assert_eq!(result["id"], result["rootInfo"]["visits"].to_string());
        result["rootInfo"]["visits"].as_u64().unwrap()
    }));
    visits.sort_unstable();
    assert_eq!(visits, Vec::from_iter(1..=60));
}

#[test]
fn a_query_with_no_time_still_gets_a_move() {
    let hurried = query(json!({ "overrideSettings": { "maxTime": 0 } }));
    assert!(!moves(&Client::analysis("").send(hurried).json()).is_empty());
}

#[test]
fn moves_are_allowed_and_avoided_to_a_depth() {
    let mut engine = Client::analysis("");
    let only = |player, moves| json!({ "player": player, "moves": moves, "untilDepth": 2 });
    let allowed = json!([only("B", ["A1", "J9"]), only("W", ["B2", "B2"])]);
    let result = engine.send(query(json!({ "allowMoves": allowed, "maxVisits": 60 }))).json();
    assert!(moves(&result).iter().all(|it| ["A1", "J9"].contains(it)), "{result}");
    assert_eq!(result["moveInfos"][0]["pv"][1], "B2");

    let usual = engine.send(query(json!({}))).json();
    let avoid = json!([{ "player": "B", "moves": moves(&usual), "untilDepth": 1 }]);
    let others = engine.send(query(json!({ "avoidMoves": avoid }))).json();
    assert!(
        !moves(&others).is_empty() && moves(&others).iter().all(|it| !moves(&usual).contains(it))
    );
}

#[test]
fn values_turn_with_the_side_that_they_are_reported_for() {
    let mut engine = Client::analysis("nnRandomize=false");
    let [black, white] = ["BLACK", "WHITE"].map(|side| {
        let more = json!({
            "maxVisits": 1, "includeOwnership": true,
            "overrideSettings": { "reportAnalysisWinratesAs": side },
        });
        engine.send(query(more)).json()
    });
    for (path, sum) in
        [("/rootInfo/winrate", 1.0), ("/rootInfo/scoreLead", 0.0), ("/ownership/7", 0.0)]
    {
        let [black, white] = [&black, &white].map(|it| it.pointer(path).unwrap().as_f64().unwrap());
        assert!(black != white && (black + white - sum).abs() < 1e-5, "{path}");
    }
}

#[test]
fn a_bad_query_names_its_field_and_the_next_is_answered() {
    let mut engine = Client::analysis("");
    for line in ["{", "[1]", "{\"id\":3}"] {
        assert!(engine.send(line).json()["error"].is_string());
    }
    for (field, value) in [
        ("boardXSize", json!(20)),
        ("rules", json!("ours")),
        ("komi", json!(6.3)),
        ("moves", json!([["B", "Z1"]])),
        ("initialStones", json!([["B", "A1"], ["W", "A1"]])),
        ("analyzeTurns", json!([3])),
        ("priorities", json!([1, 2])),
        ("maxVisits", json!(0)),
        ("includePolicy", json!("yes")),
        ("avoidMoves", json!([{ "player": "B" }])),
        ("overrideSettings", json!({ "maxTime": "long" })),
        ("action", json!("dance")),
    ] {
        let reply = engine.send(query(json!({ field: value }))).json();
        assert!(
            reply["error"].is_string() && reply["field"] == field && reply["id"] == "q",
            "{reply}"
        );
    }
    assert_eq!(engine.send(query(json!({ "colour": 1 }))).json()["field"], "colour");
    assert_eq!(engine.json()["rootInfo"]["visits"], 20);
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn trees_that_take_turns_on_the_threads_stay_within_the_memory() {
    let mut command = crate::engine("analysis", crate::NETWORK, "");
    let mut engine = Client::start(command.arg("--memory=36"));
    for komi in 0..8 {
        let more = json!({ "komi": komi, "maxVisits": 1e9, "boardXSize": 5, "boardYSize": 5, "moves": [] });
        assert!(engine.send(query(more)).json()["rootInfo"]["visits"].as_u64().unwrap() >= 500);
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", engine.child.id())).unwrap();
    let peak = crate::after(&Vec::from_iter(status.split_whitespace()), "VmHWM:")[0].parse::<u32>();
    assert!(peak.unwrap() < 36 << 10, "{status}");
}

#[test]
fn what_waits_at_the_end_of_the_input_is_answered() {
    let mut engine = Client::analysis("numAnalysisThreads=1");
    engine.send(query(json!({ "analyzeTurns": [0, 1, 2] }))).child.stdin.take();
    assert_eq!(engine.lines.by_ref().count(), 3);
}
