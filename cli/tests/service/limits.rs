//! Each limit, and what a caller is told on reaching it.

use std::io::Read;
use std::net::Shutdown;

use crate::http::rest_of;
use crate::support::until;
use crate::{TOTALS, assert_same, sales, shop};

const POST: &str = "POST /v1/streams/sales/events HTTP/1.1\r\nHost: localhost\r\n";

#[test]
fn a_body_that_is_too_large_is_refused_whole() {
    let scratch = shop(100);
    let service = scratch.deployed("--max-body 2K");
    // The client is still writing when it is refused.
    service.http().post(&[], &sales(0..1).repeat(200_000)).refuses(413, "too_large", "2048 bytes");
    let body = sales(0..100);
    let chunked =
        format!("{POST}Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n{:x}\r\n{body}\r\n0\r\n\r\n", body.len());
    assert!(rest_of(service.socket(&chunked)).starts_with("HTTP/1.1 413"));
    service.tappet("send in.jsonl --to sales").exits(1).says("--batch-bytes");
    assert_eq!(service.outputs("p"), "");
    service.tappet("send in.jsonl --to sales --batch-bytes 2K").exits(0);
    assert_eq!(service.outputs("p"), scratch.expected("in.jsonl"));
}

#[test]
fn a_client_that_is_too_fast_is_told_how_long_to_wait_and_others_are_not() {
    let scratch = shop(0);
    let [ann, bob] = ["ann", "bob"].map(|client| scratch.token(client));
    let service = scratch.serve("--tokens tokens.json --max-request-rate 5 --max-byte-rate 1K");
    let [ann, bob] = [ann, bob].map(|token| service.http_as(&token));
    ann.deploy("p", TOTALS).is(201);
    ann.post(&[], &sales(0..5_000)).is(200);
    let wait = ann.post(&[], &sales(5_000..5_001)).refuses(429, "rate_limited", "1024 bytes a second").retry_after;
    assert!((100..300).contains(&wait.unwrap().parse().unwrap()));
    let refused = (0..1_000).map(|_| ann.get("/v1/programs")).find(|reply| reply.status != 200).unwrap();
    assert_eq!(refused.refuses(429, "rate_limited", "5 requests a second").retry_after.unwrap(), "1");
    bob.deploy("p", TOTALS).is(201);
}

#[test]
fn send_waits_out_a_rate_limit() {
    let scratch = shop(100);
    let service = scratch.deployed("--max-byte-rate 3K");
    service.tappet("send in.jsonl --to sales --batch-bytes 1K").exits(0);
    assert_eq!(service.outputs("p"), scratch.expected("in.jsonl"));
}

#[test]
fn followers_and_connections_are_counted_and_their_places_come_back() {
    let scratch = shop(0);
    let service = scratch.deployed("--max-followers 1");
    let follower = service.http().events("/v1/programs/p/outputs", &[]);
    service.http().get("/v1/programs/p/rejects").refuses(429, "rate_limited", "1 followers");
    drop(follower);
    until(|| service.http().get("/v1/programs/p/rejects?follow=false").status == 200);
    drop(service);

    for (flag, status, words) in [("max-client-connections", 429, "a client"), ("max-connections", 503, "the server")] {
        let service = scratch.serve(&format!("--{flag} 1"));
        let follower = service.http().events("/v1/programs/p/outputs", &[]);
        let refusal = service.http().get("/v1/programs").is(status);
        assert!(refusal.text.contains(words) && refusal.retry_after.is_some(), "{refusal:?}");
        drop(follower);
        until(|| service.http().get("/v1/programs").status == 200);
    }
}

#[test]
fn stalled_requests_and_readers_are_dropped_and_nothing_of_them_is_taken() {
    let scratch = shop(0)
        .with("all.flow", "event S { time: time, shop: text }\ninput sales: S\noutput all = sales | filter(true)\n");
    let mut service = scratch.serve("");
    service.tappet("deploy all.flow --name p").exits(0);
    // More than the sockets' buffers hold.
    service.http().post(&[], &sales(0..200).replace(":\"s", &format!(":\"{}", "s".repeat(60_000)))).is(200);
    let outputs = service.outputs("p");
    let patient = service.line.clone();
    service.line += " --request-timeout 300ms";
    service.restart();

    // On a busy machine the test itself can stall, and then has to try again.
    let ask = |text: &str| {
        let (mut socket, mut start) = (service.socket(text), [0; 12]);
        socket.read_exact(&mut start).ok().map(|()| (String::from_utf8_lossy(&start).into_owned(), socket))
    };
    assert!(ask("").is_none() && ask(POST).is_none());
    let half_body = format!("{POST}Content-Length: 1000\r\n\r\n{}", sales(300..301));
    until(|| {
        ask(&half_body).is_some_and(|(start, rest)| start.ends_with("408") && rest_of(rest).contains("too slowly"))
    });
    let mut reader = None;
    until(|| {
        reader = ask("GET /v1/programs/p/outputs?from=start HTTP/1.1\r\nHost: localhost\r\n\r\n");
        reader.as_ref().is_some_and(|(start, _)| start.ends_with("200"))
    });
    let metrics = || ask("GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n").map(|(_, rest)| rest_of(rest));
    until(|| metrics().is_some_and(|page| page.contains("tappet_followers{client=\"local\"} 0")));

    service.line = patient;
    service.restart();
    let cut = service.socket(&half_body);
    cut.shutdown(Shutdown::Write).unwrap();
    assert!(!rest_of(cut).starts_with("HTTP/1.1 200"));
    assert_same(&service.outputs("p"), &outputs);
}

#[test]
fn a_follower_whose_place_is_no_longer_kept_is_told_so() {
    let scratch = shop(20_000);
    let service = scratch.deployed("--max-feed 64K --max-programs 1 --checkpoint-every 10ms");
    service.tappet("deploy p.flow --name second").exits(1).says("1 programs");
    service.tappet("send in.jsonl --to sales --batch-bytes 32K").exits(0);
    let http = service.http();
    until(|| http.get("/v1/programs/p/outputs?after=0&follow=false").status == 410);
    assert!(http.get("/v1/programs/p/outputs?after=0").json()["error"]["first"].as_u64() > Some(1));
    service.tappet("watch p --after 0").exits(1).says("no longer kept");
    service.tappet("watch p --from-start --limit 1").exits(0).says("lines before id");
}
