//! `tappet::trust`, with a group whose replicas are threads.

use std::time::Duration;

use serde_json::{Value as Json, json};
use tappet::Compiler;
use tappet::trust::{Group, GroupOptions, Notice, Rule};

use crate::at;

const HOT: &str = r#"
    input readings: { time: time as unix_s, celsius: int }
    input limits: { name: text, limit: int }
    output hot = lookup(readings, limits, "most", .name) | filter(.celsius > .found.limit) | map({ .celsius })
"#;

#[test]
fn a_rule_and_its_outside_state_change_from_the_times_given() {
    let folder = tempfile::tempdir().unwrap();
    let options = GroupOptions::new().producer("boiler").consumer("control").setting("clock", "replay");
    let group = Group::create(folder.path().join("group.toml"), &options).unwrap();
    let _replicas: Vec<_> = group.replicas().map(|name| group.start_replica(name).unwrap()).collect();

    let mut rule = Rule::compile_text(&Compiler::new(), "hot.flow", HOT).unwrap();
    let limit = |limit: i64| json!({ "name": "most", "limit": limit });
    assert!(rule.add_state("readings", &limit(0)).unwrap_err().to_string().contains("producers send it"));
    let mut consumer = group.consumer("control").unwrap();
    rule.add_state("limits", &limit(90)).unwrap();
    consumer.deploy("hot", &rule, at(100)).unwrap();
    rule.clear_state();
    consumer.set_state("hot", &rule, at(200)).unwrap();
    rule.add_state("limits", &limit(50)).unwrap();
    consumer.set_state("hot", &rule, at(300)).unwrap();
    consumer.remove("hot", at(400)).unwrap();
    consumer.deploy("hot", &rule, at(500)).unwrap();

    let mut producer = group.producer("boiler", &rule).unwrap();
    for (time, celsius) in [(110, 70), (120, 91), (210, 92), (310, 71), (410, 93), (510, 72)] {
        producer.send("readings", &json!({ "time": time, "celsius": celsius })).unwrap();
    }
    producer.mark(at(600)).unwrap();
    producer.flush().unwrap();

    let mut next = || match consumer.receive(Duration::from_secs(120)).unwrap() {
        Some(Notice::Alert(alert)) => alert.events::<Json>("hot").unwrap()[0]["celsius"].as_i64().unwrap(),
        other => panic!("{other:?}"),
    };
    let mut alerts = [next(), next(), next()];
    alerts.sort_unstable();
    assert_eq!(alerts, [71, 72, 91]);
}
