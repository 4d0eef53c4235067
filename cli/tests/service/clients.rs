//! Several clients on one service, each with its token.

use crate::support::{Ran, Scratch, until};
use crate::{TOTALS, assert_same, sales, shop};

const TOKENS: &str = "--tokens tokens.json";

impl Scratch {
    /// Makes a token, and also keeps it in a file with the client's name.
    pub fn token(&self, client: &str) -> String {
        let token = self.tappet(&format!("token add {TOKENS} {client}")).exits(0).out;
        self.write(client, &token);
        token.trim().to_owned()
    }
}

#[test]
fn a_client_sees_and_changes_only_what_is_its_own() {
    let scratch = shop(20);
    let [ann, bob, monitor] = ["ann", "bob", "--metrics"].map(|client| scratch.token(client));
    let service = scratch.serve(TOKENS);
    let [ann, bob, monitor] = [ann, bob, monitor].map(|token| service.http_as(&token));
    ann.deploy("private", TOTALS).is(201);
    ann.post(&[("Idempotency-Key", "same")], &sales(0..20)).is(200);

    for route in ["", "/outputs", "/rejects", "/recording", "/state?key=s0"] {
        bob.get(&format!("/v1/programs/private{route}")).refuses(404, "not_found", "");
    }
    bob.call("DELETE /v1/programs/private", &[], "").is(404);
    bob.post(&[], &sales(20..21)).is(404);
    for page in ["/v1/programs", "/v1/status", "/metrics", "/health"].map(|target| bob.get(target).is(200).text) {
        assert!(!["private", "\"ann\"", "sales", "process_"].iter().any(|word| page.contains(word)), "{page}");
    }
    bob.deploy("private", TOTALS).is(201);
    assert_eq!(bob.post(&[("Idempotency-Key", "same")], &sales(30..31)).is(200).json()["duplicate"], false);
    assert_eq!(service.outputs("private --token-file ann"), scratch.expected("in.jsonl"));
    assert_eq!(service.outputs("private --token-file bob").lines().count(), 1);

    let events = |client| monitor.metric(&format!("tappet_events_total{{client=\"{client}\",program=\"private\"}}"));
    until(|| [events("ann"), events("bob")] == [Some(20.0), Some(1.0)]);
    monitor.get("/v1/programs").refuses(403, "forbidden", "/metrics");
    for target in ["/metrics", "/v1/status", "/v1/programs/private/outputs"] {
        service.http().get(target).refuses(401, "unauthorized", "needs a token");
        service.http_as("tappet_guess").get(target).refuses(401, "unauthorized", "unknown");
    }
    service.http().get("/ready").is(200);
    service.tappet("program list").exits(1).says("TAPPET_TOKEN");
}

#[test]
fn tokens_are_added_and_revoked_while_it_runs_and_are_written_nowhere() {
    let scratch = shop(1);
    let first = scratch.token("ann");
    let mut service = scratch.serve(&format!("{TOKENS} --log-level debug"));
    let mut deploy = scratch.command("deploy p.flow");
    Ran::of(deploy.envs([("TAPPET_TOKEN", &first), ("TAPPET_SERVER", &service.url)])).exits(0);
    let mut watcher = service.start("watch p --token-file ann");
    until(|| service.http_as(&first).metric("tappet_followers") == Some(1.0));

    let second = scratch.token("ann");
    let listed = scratch.tappet(&format!("token list {TOKENS}")).exits(0).out;
    assert_eq!(listed.matches("client ann").count(), 2);
    scratch.tappet(&format!("token revoke {} {TOKENS}", listed.split(' ').next().unwrap())).exits(0);
    service.http_as(&first).get("/v1/programs").refuses(401, "unauthorized", "revoked");
    service.http_as(&second).post(&[], &sales(0..1)).is(200);
    watcher.end().exits(1).prints("").says("revoked");

    let stored = scratch.read("tokens.json");
    scratch.write("tokens.json", &stored[..stored.len() / 2]);
    service.http_as(&second).get("/v1/programs").refuses(503, "unavailable", "cannot read its tokens");
    scratch.write("tokens.json", &stored);
    service.http_as(&second).get("/v1/programs").is(200);
    let log = service.stop().exits(0).says("answered").says("every token is refused").err;
    for token in [first, second] {
        assert!(![&log, &stored, &listed].iter().any(|text| text.contains(&token[7..])));
    }
}

#[test]
fn a_runaway_program_and_a_stalled_reader_stop_nobody_else() {
    let runaway = "event Sale { time: time, amount: int }\ninput sales: Sale\n\
        machine Spin(sale: Sale) {\n  var x = 0\n  on sale {\n\
        for i in range(900000) { x = (x * x + i) % (i + 7) }\n    emit { x }\n  }\n}\n\
        output never = sales | Spin()\n";
    let wordy = "event Sale { time: time, shop: text }\ninput sales: Sale\noutput all = sales | filter(true)\n";
    let scratch = shop(500).with("runaway.flow", runaway).with("wordy.flow", wordy);
    let [ann, bob, _] = ["ann", "bob", "cat"].map(|client| scratch.token(client));
    // Its work outlasts the test, so whatever is answered here is answered while it runs.
    let service = scratch.serve(&format!("{TOKENS} --max-batch-time 1h --request-timeout 1m"));

    service.tappet("deploy wordy.flow --token-file bob").exits(0);
    let head =
        format!("GET /v1/programs/wordy/outputs?from=start HTTP/1.1\r\nHost: h\r\nAuthorization: Bearer {bob}\r\n\r\n");
    let _stalled = service.socket(&head);
    // More than the sockets' buffers hold.
    let long = sales(0..200).replace(":\"s", &format!(":\"{}", "s".repeat(60_000)));
    service.http_as(&bob).post(&[], &long).is(200);
    assert_eq!(service.outputs("wordy --token-file bob").lines().count(), 200);

    service.tappet("deploy runaway.flow --token-file ann").exits(0);
    service.http_as(&ann).post(&[], &sales(0..20_000)).is(200);
    service.tappet("deploy p.flow --token-file cat").exits(0);
    service.tappet("send in.jsonl --to sales --token-file cat").exits(0);
    assert_same(&service.outputs("p --token-file cat"), &scratch.expected("in.jsonl"));
    service.http().get("/health").is(200);
    let status = service.http_as(&ann).get("/v1/status").is(200).json();
    assert!(status["lag_entries"].as_u64() > Some(0) && status["programs"][0]["failure"].is_null(), "{status}");
    drop(service);

    let service = scratch.serve(&format!("{TOKENS} --max-batch-time 250ms"));
    until(|| service.tappet("program list --token-file ann").out.contains("halted: "));
    assert_eq!(service.http_as(&ann).metric("tappet_program_up"), Some(0.0));
    service.tappet("watch runaway --no-follow --token-file ann").exits(0).says("has been halted");
    service.start("watch runaway --token-file ann").until(|watcher| watcher.err().contains("has been halted"));
    service.tappet("deploy p.flow --name runaway --reset --token-file ann").exits(0);
    service.piped("send --to sales --token-file ann", &sales(20_000..20_002)).exits(0);
    assert_eq!(service.outputs("runaway --token-file ann").lines().count(), 2);
}
