//! What the operator sets up and looks at: TLS, sources, metrics, the log, and stopping.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::Value;

use crate::support::service::free_port;
use crate::support::{PATIENCE, until};
use crate::{hour, sales, shop};

#[test]
fn with_tls_the_clients_trust_only_the_given_authority() {
    let scratch = shop(10);
    for name in ["own", "other"] {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        scratch.write(&format!("{name}.pem"), made.cert.pem());
        scratch.write(&format!("{name}.key"), made.signing_key.serialize_pem());
    }
    scratch.tappet("serve --state state --tls-cert own.pem --tls-key other.key").exits(2).says("cannot use own.pem");
    scratch.tappet("serve --state state --tls-cert own.key --tls-key own.key").exits(2).says("holds no certificate");
    let mut params = rcgen::CertificateParams::new(["127.0.0.1".to_owned()]).unwrap();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    let key = rcgen::KeyPair::from_pem(&scratch.read("own.key")).unwrap();
    scratch.write("authority.pem", params.self_signed(&key).unwrap().pem());
    let service = scratch.serve("--tls-cert authority.pem --tls-key own.key");
    service.tappet("program list --ca authority.pem").exits(1).says("CA:FALSE");
    drop(service);

    let service = scratch.serve("--tls-cert own.pem --tls-key own.key");
    assert!(service.url.starts_with("https://"));
    // A handshake that never comes holds up no other.
    let _silent = service.socket("");
    service.tappet("deploy p.flow --ca own.pem").exits(0);
    service.tappet("send in.jsonl --to sales --ca own.pem").exits(0);
    service.tappet("watch p --from-start --limit 10 --ca own.pem").exits(0).prints(&scratch.expected("in.jsonl"));
    service.tappet("send in.jsonl --to sales --ca other.pem").exits(1).says("certificate");
    service.tappet("program list").exits(1).says("TLS");
    scratch
        .tappet(&format!("program list --server {}", service.url.replace("https", "http")))
        .exits(1)
        .says("https://");
}

#[test]
fn sigterm_ends_followers_in_good_order_and_loses_nothing() {
    let scratch = shop(40);
    let mut service = scratch.deployed("--log-format json");
    let mut watcher = service.start("watch p --from-start --limit 40");
    let follower = service.http().events("/v1/programs/p/rejects", &[]);
    let _idle = service.socket("");
    service.piped("send --to sales", &sales(0..20)).exits(0);
    watcher.until(|watcher| !watcher.out().is_empty());
    let log = service.stop().exits(0).err;
    assert!(follower.last().unwrap().starts_with("event: end\ndata: {\"error\":{\"code\":\"stopping\""));
    let log: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(log.last().unwrap()["message"], "stopped");
    assert!(log.iter().all(|line| line["level"] == "INFO"), "{log:?}");

    service.restart();
    service.piped("send --to sales", &sales(20..40)).exits(0);
    watcher.end().exits(0).prints(&scratch.expected("in.jsonl"));
}

#[test]
fn metrics_and_the_status_count_what_happened() {
    let scratch = shop(0);
    let service = scratch.deployed("");
    let http = service.http();
    http.post(&[], &(sales(0..30) + "{broken\n")).is(200);
    let program = "{client=\"local\",program=\"p\"";
    let counts = [
        (format!("tappet_events_total{program}}}"), 30.0),
        (format!("tappet_outputs_total{program}}}"), 30.0),
        (format!("tappet_rejects_total{program},kind=\"malformed\"}}"), 1.0),
        (format!("tappet_keys{program}}}"), 7.0),
        (format!("tappet_stage_keys{program},stage=\"totals.sliding\"}}"), 7.0),
        ("tappet_posts_total{client=\"local\",stream=\"sales\"}".to_owned(), 1.0),
        ("tappet_http_responses_total{client=\"local\",code=\"201\"}".to_owned(), 1.0),
        ("tappet_lag_bytes".to_owned(), 0.0),
    ];
    for (sample, value) in counts {
        until(|| http.metric(&sample) == Some(value));
    }
    assert!(http.metric("tappet_state_bytes") > Some(0.0));
    // Latencies and hot keys are of the last few seconds.
    let mut next = 30;
    until(|| {
        http.post(&[], &sales(next..next + 70)).is(200);
        next += 70;
        let status = http.get("/v1/status?program=p").is(200).json();
        let mut stages = status["programs"][0]["stages"].as_array().unwrap().iter();
        stages.any(|stage| stage["hot_keys"][0]["key"].is_string())
            && http.metric("tappet_stage_latency_seconds").is_some()
            && http.metric("tappet_latency_seconds") > Some(0.0)
    });

    assert!(http.get("/metrics").text.ends_with("# EOF\n"));
}

#[test]
fn sockets_are_bound_to_a_client_s_stream_and_output() {
    let scratch = shop(5);
    scratch.token("ann");
    let (source, sink) = (free_port(), TcpListener::bind("127.0.0.1:0").unwrap());
    let sink_address = sink.local_addr().unwrap();
    let service = scratch.serve(&format!(
        "--tokens tokens.json --input ann/sales=tcp://127.0.0.1:{source} --output ann/p:totals=tcp://{sink_address}"
    ));
    service.tappet("deploy p.flow --token-file ann").exits(0);
    TcpStream::connect(("127.0.0.1", source)).unwrap().write_all(sales(0..5).as_bytes()).unwrap();
    service.start("watch p --from-start --limit 5 --token-file ann").end().exits(0);
    let (socket, _) = sink.accept().unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let lines: String = BufReader::new(socket).lines().take(5).map(|line| line.unwrap() + "\n").collect();
    assert_eq!(lines, scratch.expected("in.jsonl"));
    assert!(lines.contains(&hour(4)));
    let status = service.http_as(scratch.read("ann").trim()).get("/v1/status").json();
    assert_eq!(status["connectors"].as_array().unwrap().len(), 2);
}

#[test]
fn deploy_waits_for_a_service_that_is_starting() {
    let scratch = shop(0);
    let mut service = scratch.serve("");
    service.stop().exits(0);
    let mut deploy = service.start("deploy p.flow --retry-for 2m");
    deploy.until(|deploy| deploy.err().contains("trying again"));
    service.restart();
    deploy.end().exits(0).prints("created `p`\n");
}

#[test]
fn a_wrong_set_up_is_refused_before_any_state_is_made() {
    let scratch = shop(0);
    scratch.token("ann");
    let cases = [
        ("--listen 0.0.0.0:0", "needs `--tokens`"),
        ("--listen 7700", "HOST:PORT"),
        ("--tokens p.flow", "not a file of tokens"),
        ("--tokens absent.json", "cannot read the tokens"),
        ("--input nats://me:hidden@127.0.0.1/a?b=c", "STREAM=ADDRESS"),
        ("--input sales=ftp://me:hidden@127.0.0.1", "`--input sales=…`"),
        ("--input ann/sales=tcp://127.0.0.1:0", "the only client is `local`"),
        ("--tokens tokens.json --input sales=tcp://127.0.0.1:0", "`CLIENT/sales`"),
        ("--max-body 1G", "at most 256M"),
    ];
    for (flags, words) in cases {
        let ran = scratch.start(&format!("serve --state state {flags}")).end().exits(2).says(words);
        assert!(!ran.err.contains("hidden") && !scratch.path("state").exists(), "{ran:?}");
    }
    let service = scratch.serve("");
    scratch.start(&service.line).end().exits(1).says("cannot listen on");
}
