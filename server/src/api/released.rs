//! The routes and metrics that releases have promised. Lines may be added to the two lists, and never removed.

use std::collections::BTreeSet;

use serde_json::Value;
use tappet_service::{
    ClientStatus, ConnectorStatus, NodeStatus, Percentiles, ProgramStatus, StageStatus, StreamStatus,
};

use super::DESCRIPTION;
use super::account::Usage;
use super::metrics::Samples;

#[track_caller]
fn assert_listed(released: &str, present: &BTreeSet<String>) {
    let released: BTreeSet<_> = released.lines().map(str::to_owned).collect();
    let lines =
        |one: &BTreeSet<String>, other| one.difference(other).map(|line| format!("{line}\n")).collect::<String>();
    let (gone, new) = (lines(&released, present), lines(present, &released));
    assert!(gone.is_empty(), "users rely on these:\n{gone}");
    assert!(new.is_empty(), "add these to the list:\n{new}");
}

fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn elements(array: &Value) -> impl Iterator<Item = &Value> {
    array.as_array().into_iter().flatten()
}

fn add_fields(path: &str, schema: &Value, lines: &mut BTreeSet<String>) {
    lines.extend(elements(&schema["enum"]).map(|value| format!("{path} = {value}")));
    for (name, field) in members(&schema["properties"]) {
        lines.insert(format!("{path}.{name}"));
        add_fields(&format!("{path}.{name}"), field.get("items").unwrap_or(field), lines);
    }
}

/// The tests of the binary hold the service to the description.
#[test]
fn every_released_route_parameter_and_field_is_described() {
    let (description, mut lines): (Value, _) = (serde_json::from_str(DESCRIPTION).unwrap(), BTreeSet::new());
    for (path, methods) in members(&description["paths"]) {
        for (method, operation) in members(methods) {
            let route = format!("{} {path}", method.to_uppercase());
            for given in elements(&operation["parameters"]) {
                let parameter = given["$ref"].as_str().map_or(given, |place| description.pointer(&place[1..]).unwrap());
                if parameter["in"] != "path" {
                    lines.insert(format!("{route} takes {}", parameter["name"].as_str().unwrap()));
                }
            }
            lines.insert(route);
        }
    }
    members(&description["components"]["schemas"]).for_each(|(name, schema)| add_fields(name, schema, &mut lines));
    assert_listed(include_str!("../../fixtures/released-api.txt"), &lines);
}

#[test]
#[cfg(target_os = "linux")]
fn every_released_metric_is_served_with_its_labels() {
    let latency = Some(Percentiles::default());
    let (stages, nodes) = (vec![StageStatus { latency, ..StageStatus::default() }], vec![NodeStatus::default()]);
    let status = ClientStatus {
        streams: vec![StreamStatus::default()],
        programs: vec![ProgramStatus { latency, stages, nodes, ..ProgramStatus::default() }],
        connectors: vec![ConnectorStatus { lag: Some(0), ..ConnectorStatus::default() }],
        ..ClientStatus::default()
    };
    let mut samples = Samples::default();
    samples.client(&status, Some(Usage { connections: 0, followers: 0, responses: [(200, 1)].into() }));
    samples.process(0);
    let without_values = |line: &str| line.rsplit_once(' ').unwrap().0.split('"').step_by(2).collect::<String>();
    let page = samples.page();
    let lines = page.lines().filter(|line| !line.starts_with('#')).map(|line| without_values(line).replace('=', ""));
    let lines: BTreeSet<_> = lines.map(|line| line.replace("{}", "")).collect();
    assert_listed(include_str!("../../fixtures/released-metrics.txt"), &lines);

    let manual = include_str!("../../../docs/operations.md");
    for name in lines.iter().filter_map(|line| line.split('{').next()) {
        assert!(manual.contains(&format!("`{name}`")), "the manual lacks {name}");
    }
}
