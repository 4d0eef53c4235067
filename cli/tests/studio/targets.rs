//! Deploying to each kind of target, loading it, and ending all that was started.

use std::fs;
use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use crate::support::{PATIENCE, Scratch, until};
use crate::{PROGRAM, Page, TRADES, source, studio};

pub fn children(pid: u32) -> Vec<u32> {
    let pids = fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|&child| status(child).is_some_and(|(_, parent)| parent == pid)).collect()
}

/// Whether a process runs, and its parent.
fn status(pid: u32) -> Option<(bool, u32)> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    Some((fields.next()? != "Z", fields.next()?.parse().ok()?))
}

fn runs(pid: u32) -> bool {
    status(pid).is_some_and(|(runs, _)| runs)
}

#[track_caller]
fn deploy(page: &Page, text: &str) {
    let deployment = page.call("POST", "/studio/deployment", &source(text)).ok();
    page.call("PUT", "/service/v1/programs/p", &deployment).ok();
}

fn feed(page: &Page, name: &str) -> Vec<Value> {
    let reply = page.get(&format!("/service/v1/programs/p/{name}?from=start&follow=false"));
    assert_eq!(reply.status, 200, "{reply:?}");
    reply.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn start_load(page: &Page, text: &str, samples: Value) {
    page.call("PUT", "/studio/load", &json!({ "source": source(text), "samples": samples, "rate": 200 })).ok();
}

fn wait_for_turns(page: &Page, more: u64) {
    let turns = || page.get("/studio/target").ok()["load"]["turns"].as_u64().unwrap();
    let wanted = turns() + more;
    until(|| turns() >= wanted);
}

/// Requires that each symbol's total has risen by its price each time: nothing lost, and nothing twice.
#[track_caller]
fn check_totals(page: &Page) -> usize {
    let outputs = feed(page, "outputs");
    for (index, output) in outputs.iter().enumerate() {
        assert_eq!(output["total"], [3, 4][index % 2] * (index / 2 + 1), "{output}");
    }
    assert_eq!(feed(page, "rejects"), [Value::Null; 0]);
    outputs.len()
}

#[test]
fn the_embedded_service_runs_a_sample_in_a_loop() {
    let scratch = Scratch::empty().with("trades.csv", TRADES);
    let (mut process, page) = studio(&scratch, "");
    assert_eq!(
        page.get("/studio/target").ok(),
        json!({ "kind": "embedded", "remote": null, "nodes": [], "load": null })
    );
    assert_eq!(fs::read_dir(scratch.path("tmp")).unwrap().count(), 0, "nothing starts until it is needed");
    deploy(&page, PROGRAM);
    page.call("PATCH", "/studio/load", &json!({ "rate": 5 })).refuses(409, "no load");
    start_load(&page, PROGRAM, json!([{ "path": "trades.csv" }]));
    assert_eq!(page.call("PATCH", "/studio/load", &json!({ "rate": 400 })).ok()["load"]["rate"], 400);
    page.call("PATCH", "/studio/load", &json!({ "rate": 0 })).refuses(400, "a rate is");
    wait_for_turns(&page, 10);
    assert_eq!(page.send("DELETE", "/studio/load", "").ok()["load"], Value::Null);
    until(|| check_totals(&page) >= 20);
    page.send("POST", "/studio/nodes/node1/kill", "").refuses(409, "not a cluster");
    page.call("PUT", "/studio/target", &json!({ "kind": "remote" })).refuses(400, "`--server URL`");
    page.get("/service/v1/programs/missing").refuses(404, "missing");
    page.get("/service/v1/%2e%2e/health").refuses(400, "`..`");
    page.get("/studio/group").refuses(404, "`--group FILE`");
    process.signal(libc::SIGTERM);
    process.end().exits(0);
    assert_eq!(fs::read_dir(scratch.path("tmp")).unwrap().count(), 0);
}

#[test]
fn a_load_is_written_as_each_input_reads_it() {
    let program = r#"event Visit { time: time from "ts" as unix_ms, city: text from "place.city", due: time as "%d/%m/%Y %H:%M:%S%.f" }
        input cities: { city: text, country: text }
        input visits: Visit zone "Asia/Tokyo"
        input logins: { time: time, user: text } late 2s matching '^(?<time>\d+-\d+-\d+ [\d:]+) login (?<user>\w+)'
        output seen = visits | lookup(cities, .city, .city) | map({ .found.country, wait: (.due - .time + 1ms) // 1m })
        output users = logins"#;
    let scratch = Scratch::empty()
        .with("cities.csv", "city,country\nOslo,Norway\n")
        .with("auth.log", "2024-01-01 00:00:00 login ada\nnoise\n");
    scratch.write("visits.jsonl", r#"{"ts":1704067200000,"place":{"city":"Oslo"},"due":"01/01/2024 09:05:00"}"#);
    let (_process, page) = studio(&scratch, "");
    deploy(&page, program);
    let samples = [("cities.csv", "cities"), ("visits.jsonl", "visits"), ("auth.log", "logins")];
    start_load(&page, program, samples.iter().map(|(path, input)| json!({ "path": path, "input": input })).collect());
    let with = |field: &str, value: Value| {
        feed(&page, "outputs").into_iter().filter(|it| it[field] == value).collect::<Vec<_>>()
    };
    until(|| with("user", json!("ada")).len() > 3 && with("country", json!("Norway")).len() > 3);
    assert!(
        with("country", json!("Norway"))
            .iter()
            .all(|visit| visit["wait"] == 5 && visit["time"].as_str().unwrap() > "2025")
    );
    // On a machine that stalls, a post can be late.
    assert_eq!(feed(&page, "rejects").into_iter().find(|reject| reject["kind"] != "late"), None);
    let wrong = json!({ "source": source(PROGRAM), "samples": [{ "path": "auth.log", "input": "nope" }], "rate": 1 });
    page.call("PUT", "/studio/load", &wrong).refuses(400, "no input `nope`");
}

#[test]
fn a_local_cluster_outlives_a_node_but_not_the_studio() {
    let scratch = Scratch::empty().with("trades.csv", TRADES);
    let (mut process, page) = studio(&scratch, "");
    page.call("PUT", "/studio/target", &json!({ "kind": "cluster", "nodes": 99 })).refuses(400, "from 2 to");
    let target = page.call("PUT", "/studio/target", &json!({ "kind": "cluster", "nodes": 3 })).ok();
    let pid = target["nodes"][1]["pid"].as_u64().unwrap() as u32;
    deploy(&page, PROGRAM);
    start_load(&page, PROGRAM, json!([{ "path": "trades.csv" }]));
    until(|| check_totals(&page) > 0);
    assert_eq!(children(pid).len(), 1, "the program runs on the nodes");
    assert_eq!(
        page.send("POST", "/studio/nodes/node2/kill", "").ok()["nodes"][1],
        json!({ "name": "node2", "up": false, "pid": null })
    );
    assert!(!runs(pid));
    let before = check_totals(&page);
    until(|| check_totals(&page) > before + 20);
    assert_eq!(page.send("POST", "/studio/nodes/node2/start", "").ok()["nodes"][1]["up"], true);
    page.send("POST", "/studio/nodes/node9/kill", "").refuses(404, "no node `node9`");

    let nodes = children(process.child.id());
    let started: Vec<_> = nodes.iter().flat_map(|&node| children(node)).chain(nodes.clone()).collect();
    assert_eq!(nodes.len(), 3);
    process.kill();
    until(|| !started.iter().any(|&pid| runs(pid)));
}

#[test]
fn leaving_the_cluster_stops_it() {
    let scratch = Scratch::empty();
    let (process, page) = studio(&scratch, "");
    page.call("PUT", "/studio/target", &json!({ "kind": "cluster", "nodes": 2 })).ok();
    deploy(&page, PROGRAM);
    assert_eq!(page.call("PUT", "/studio/target", &json!({ "kind": "embedded" })).ok()["nodes"], json!([]));
    assert_eq!(children(process.child.id()), [0; 0]);
    assert_eq!(page.get("/service/v1/programs").ok()["programs"], json!([]));
}

#[test]
fn a_remote_service_gets_its_own_token_and_no_load() {
    let scratch = Scratch::empty().with("trades.csv", TRADES);
    scratch.write("token", scratch.tappet("token add ada --tokens tokens.json").exits(0).out);
    let mut service = scratch.serve("--tokens tokens.json");
    let (_process, page) = studio(&scratch, &format!("--server {} --token-file token", service.url));
    assert_eq!(page.get("/studio/target").ok()["remote"], service.url);
    deploy(&page, PROGRAM);
    page.send("POST", "/service/v1/streams/trades/events", TRADES).ok();
    assert_eq!(service.tappet("watch p --from-start --limit 2 --token-file token").exits(0).out.lines().count(), 2);
    let load = json!({ "source": source(PROGRAM), "samples": [{ "path": "trades.csv" }], "rate": 1 });
    page.call("PUT", "/studio/load", &load).refuses(409, "remote");
    let (_other, stranger) = studio(&scratch, &format!("--server {}", service.url));
    stranger.get("/service/v1/programs").refuses(403, "`--token-file`");
    service.stop();
    page.get("/service/v1/programs").refuses(503, &service.url);
}

#[test]
fn a_feed_is_passed_on_as_it_comes_and_does_not_hold_up_the_stop() {
    let scratch = Scratch::empty();
    let (mut process, page) = studio(&scratch, "");
    deploy(&page, PROGRAM);
    let agent = ureq::Agent::config_builder().proxy(None).timeout_global(Some(PATIENCE)).build().new_agent();
    let request = agent.get(format!("{}/service/v1/programs/p/outputs?from=start", page.url));
    let answer = request.header("authorization", format!("Bearer {}", page.token)).call().unwrap();
    assert!(answer.headers()["content-type"].to_str().unwrap().starts_with("text/event-stream"));
    let mut lines = BufReader::new(answer.into_body().into_reader()).lines();
    page.send("POST", "/service/v1/streams/trades/events", TRADES).ok();
    assert!(lines.any(|line| line.unwrap().contains(r#""symbol":"XYZ","total":4"#)));
    process.signal(libc::SIGTERM);
    process.end().exits(0);
}

#[test]
fn a_groups_votes_are_shown_for_each_replica() {
    let scratch = Scratch::new("input sales: { time: time, n: int }\noutput large = sales | filter(.n > 1)\n");
    scratch.tappet("trust init --setting clock=replay --setting retention=1h").exits(0);
    let mut replicas = [1, 2, 3, 4].map(|number| scratch.start(&format!("trust replica --name replica{number}")));
    let (_process, page) = studio(&scratch, "--group group.toml");
    assert_eq!(page.get("/studio/session").ok()["group"], true);
    let holds = |is_so: &dyn Fn(usize, &Value) -> bool| {
        let group = page.get("/studio/group").ok();
        (0..4).all(|index| is_so(index, &group["replicas"][index]))
    };
    until(|| holds(&|_, replica| replica["up"] == true && replica["votes"] == 0));
    scratch.tappet("trust deploy p.flow --timeout 2m").exits(0);
    let _consumer = scratch.start("trust consume p");
    scratch.piped("trust produce p.flow --last --timeout 2m", "time,n\n2024-01-01T00:00:00Z,2\n").exits(0);
    until(|| holds(&|_, replica| replica["votes"].as_u64() > Some(0) && replica["synchronisations"].is_u64()));
    replicas[2].kill();
    until(|| holds(&|index, replica| replica["up"] == (index != 2)));
}
