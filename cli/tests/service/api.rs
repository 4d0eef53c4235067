//! The HTTP API, as another program uses it.

use serde_json::json;

use crate::http::{DESCRIPTION, rest_of};
use crate::{TOTALS, hour, sales, shop};

#[test]
fn every_described_operation_succeeds_and_no_other_method_is_routed() {
    let scratch = shop(0);
    let service = scratch.serve("");
    let http = service.http();
    let program = json!({ "source": TOTALS, "record": true }).to_string();
    let mut operations = 0;
    for (pattern, described) in DESCRIPTION["paths"].as_object().unwrap() {
        let path = pattern.replace("{name}", "p").replace("{stream}", "sales");
        let query = match path.rsplit('/').next().unwrap() {
            "outputs" | "rejects" | "recording" => "?follow=false",
            "state" => "?key=s0",
            _ => "",
        };
        for method in ["GET", "PUT", "POST", "PATCH", "DELETE"] {
            if http.get("/v1/programs/p").status == 404 {
                http.call("PUT /v1/programs/p", &[], &program).is(201);
                http.post(&[], &sales(0..3)).is(200);
            }
            let body = match method {
                "PUT" => program.clone(),
                "POST" => sales(3..6),
                _ => String::new(),
            };
            let reply = http.call(&format!("{method} {path}{query}"), &[], &body);
            if described.get(method.to_lowercase()).is_some() {
                assert!(reply.status < 300, "{method} {path}: {reply:?}");
                operations += 1;
            } else {
                reply.refuses(405, "method_not_allowed", "method");
            }
        }
    }
    assert_eq!(operations, 14);
    assert_eq!(http.get("/openapi.json").json(), *DESCRIPTION);
    http.get("/v2/programs").refuses(404, "not_found", "/openapi.json");
}

#[test]
fn a_post_with_the_same_key_counts_once_also_after_a_crash() {
    let scratch = shop(4);
    let mut service = scratch.deployed("");
    let key = [("Idempotency-Key", "first")];
    let first = service.http().post(&key, &sales(0..2)).is(200).json();
    assert_eq!(first["duplicate"], false);
    service.restart();
    let http = service.http();
    assert_eq!(http.post(&key, &sales(0..2)).json(), json!({ "position": first["position"], "duplicate": true }));
    http.post(&key, &sales(2..4)).refuses(409, "conflict", "key");
    http.post(&[("Idempotency-Key", "second")], &sales(2..4)).is(200);
    assert_eq!(service.outputs("p"), scratch.expected("in.jsonl"));
}

#[test]
fn events_come_in_each_stated_format() {
    let scratch = shop(6);
    let service = scratch.deployed("");
    let bodies = [
        ("application/x-ndjson", sales(0..1)),
        ("application/json; charset=UTF-8", format!("[{}]", sales(1..2))),
        ("application/json", sales(2..3).replace(',', ",\n")),
        ("text/csv", format!("shop,time,amount\r\ns3,{},9\r\n", hour(3))),
        ("text/tab-separated-values", format!("time\tshop\tamount\n{}\ts4\t16", hour(4))),
        ("application/x-www-form-urlencoded", sales(5..6)),
    ];
    for (media, body) in bodies {
        service.http().post(&[("Content-Type", media)], &body).is(200);
    }
    assert_eq!(service.outputs("p"), scratch.expected("in.jsonl"));
}

#[test]
fn events_have_ids_by_which_a_follower_goes_on() {
    let scratch = shop(5);
    let service = scratch.deployed("");
    let (http, expected) = (service.http(), scratch.expected("in.jsonl"));
    let expected: Vec<_> = expected.lines().zip(1..).map(|(line, id)| format!("id: {id}\ndata: {line}")).collect();
    http.post(&[], &sales(0..3)).is(200);
    assert_eq!(http.get("/v1/programs/p/outputs?follow=false&after=1").text.lines().count(), 2);
    let follow = |query, headers| http.events(&format!("/v1/programs/p/outputs{query}"), headers);
    let followers = [
        (follow("", &[]), 3),
        (follow("?from=start", &[]), 0),
        (follow("?after=1", &[]), 1),
        (follow("?after=1", &[("Last-Event-ID", "2")]), 2),
    ];
    http.post(&[], &sales(3..5)).is(200);
    let mut rests = Vec::new();
    for (mut events, after) in followers {
        assert_eq!(events.next().unwrap(), format!("id: {after}"));
        let mut events = events.filter(|event| event.contains("data:"));
        assert_eq!(events.by_ref().take(5 - after).collect::<Vec<_>>(), expected[after..]);
        rests.push(events);
    }
    http.call("DELETE /v1/programs/p", &[], "").is(204);
    for mut events in rests {
        assert!(events.next().unwrap().starts_with("event: end\ndata: {\"error\":{\"code\":\"not_found\""));
        assert_eq!(events.next(), None);
    }
}

#[test]
fn a_wrong_request_is_told_what_is_wrong_and_changes_nothing() {
    let scratch = shop(0);
    let service = scratch.deployed("");
    let (http, program) = (service.http(), json!({ "source": TOTALS }).to_string());
    http.call("PUT /v1/programs/p?dryrun=true", &[], &program).refuses(400, "invalid", "dry_run");
    http.call("PUT /v1/programs/p", &[], TOTALS).refuses(400, "invalid", "must be JSON");
    http.call("PUT /v1/programs/p", &[], r#"{"source":"","param":{}}"#).refuses(400, "invalid", "`params`");
    for name in ["..%2Fp", ".p", "%FF", &"p".repeat(65)] {
        http.deploy(name, TOTALS).refuses(400, "invalid", "name");
    }
    http.deploy("p", &TOTALS.replace(".amount", ".amont")).refuses(422, "compile", "did you mean `amount`");
    http.call("POST /v1/streams/sale/events", &[], &sales(0..1)).refuses(404, "not_found", "sale");
    for header in
        [("Content-Type", "image/png"), ("Content-Type", "text/csv; charset=gbk"), ("Content-Encoding", "gzip")]
    {
        http.post(&[header], &sales(0..1)).refuses(415, "unsupported_media_type", "");
    }
    http.post(&[("Idempotency-Key", &"k".repeat(256))], &sales(0..1)).refuses(400, "invalid", "255");
    http.call("GET /v1/programs/p/outputs", &[("Last-Event-ID", "x")], "").refuses(400, "invalid", "Last-Event-ID");
    http.get("/v1/programs/p/outputs?after=9").refuses(400, "invalid", "");
    http.get("/v1/programs/p/outputs?output=total").refuses(404, "not_found", "total");
    http.get("/v1/programs/q/rejects").refuses(404, "not_found", "no program");
    http.get("/v1/status?program=q").refuses(404, "not_found", "`q`");
    assert_eq!(http.get("/v1/programs").json()["programs"].as_array().unwrap().len(), 1);
    assert_eq!(http.get("/v1/programs/p").json()["version"], 1);
    assert_eq!(service.outputs("p"), "");
}

#[test]
fn a_program_uses_only_the_files_that_came_with_it() {
    let scratch = shop(0).with("kept.flow", "fn double(x: int) -> int { return 2 * x }\n");
    let service = scratch.serve("");
    for path in ["kept.flow", scratch.path("kept.flow").to_str().unwrap()] {
        service.http().deploy("p", &format!("use \"{path}\"\n{TOTALS}")).refuses(422, "compile", "did not come with");
    }
}

#[test]
fn a_web_page_cannot_drive_a_service_that_has_no_tokens() {
    let scratch = shop(0);
    let service = scratch.deployed("");
    let http = service.http();
    let foreign = [("Origin", "http://shop.example"), ("Origin", "null"), ("Origin", "http://127.0.0.1:1")];
    for header in foreign.into_iter().chain([("Sec-Fetch-Site", "cross-site"), ("Sec-Fetch-Site", "same-site")]) {
        http.post(&[header], &sales(0..1)).refuses(403, "forbidden", "another origin");
        http.call("GET /v1/programs", &[header], "").refuses(403, "forbidden", "another origin");
    }
    for (host, status) in [("shop.example", 403), ("localhost.example", 403), ("localhost:1", 200), ("[::1]", 200)] {
        let head =
            format!("GET /v1/programs HTTP/1.1\r\nHost: {host}\r\nOrigin: http://{host}\r\nConnection: close\r\n\r\n");
        assert!(rest_of(service.socket(&head)).starts_with(&format!("HTTP/1.1 {status}")), "{host}");
    }
    assert_eq!(service.outputs("p"), "");
    http.post(&[("Origin", &service.url)], &sales(0..1)).is(200);
}

#[test]
fn a_refusal_that_leaves_the_body_unread_says_that_the_connection_ends() {
    let scratch = shop(0);
    let service = scratch.serve("");
    let head = "PUT /v1/programs/p?wrong=1 HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n";
    let answer = rest_of(service.socket(head));
    assert!(answer.starts_with("HTTP/1.1 400") && answer.contains("connection: close"), "{answer}");
}
