//! Ticks, downtime and recordings.

use std::thread::sleep;
use std::time::Duration;

use tappet::internal::connectors::{Location, Recording};
use tappet_service::{Client, Deployment, Feed, Post, Start, block_on};

use crate::support::*;

/// Its events are stamped as they arrive.
fn pings(span: &str) -> Deployment {
    let source = format!(
        "event Ping {{ host: text }}\ninput pings: Ping live\noutput quiet = pings | by .host | silence({span})"
    );
    Deployment { source, record: true, ..Deployment::default() }
}

fn ping(client: &Client, host: &str) {
    client.offer("pings", &format!("{{\"host\":\"{host}\"}}"), None).unwrap();
}

fn wait_for_output(client: &Client, after: u64) {
    block_on(client.follow("job", Feed::Outputs, None, Start::After(after)).unwrap().next()).unwrap();
}

#[test]
fn a_timeout_fires_on_a_quiet_stream_and_a_replay_or_the_recording_repeats_it() {
    let (mut served, deployment) = (Served::new(), pings("200ms"));
    let client = served.client();
    client.deploy("job", &deployment).unwrap();
    for (after, host) in (0..).zip(["a", "b"]) {
        ping(&client, host);
        wait_for_output(&client, after);
    }
    let outputs = client.outputs("job");
    assert_eq!(outputs.lines().count(), 2);
    for next in [Served::crash, Served::restart] {
        let client = next(&mut served);
        assert_eq!(client.outputs("job"), outputs);
        let location =
            Location::Bytes { name: "recording".to_owned(), bytes: client.text("job", Feed::Recording).into() };
        let specs = |program: &tappet::internal::ir::Program| program.inputs.iter().map(|it| it.spec.clone()).collect();
        assert_eq!(
            run_source(&deployment.source, |it| Box::new(Recording::open(location, specs(it)).unwrap())),
            outputs
        );
    }
}

#[test]
fn a_client_with_no_timer_pending_writes_nothing_while_idle() {
    let served = Served::new();
    let client = served.client();
    client.put("totals", TOTALS);
    let position = client.send(&trades(0..10));
    until(|| client.status_of("totals").keys > 0 && client.status_of("totals").events_per_second == 0.0);
    assert_eq!(client.position(), position);
}

#[test]
fn downtime_is_not_silence() {
    let mut served = Served::new();
    let mut deployment = pings("1h");
    deployment.source = deployment.source.replace("host: text", "time: time, host: text");
    served.client().deploy("timed", &deployment).unwrap();
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap();
    let sent = now();
    served.client().offer("pings", &format!("{{\"time\":{},\"host\":\"a\"}}", sent.as_millis()), None).unwrap();
    served.stop();
    let stopped = now();
    sleep(Duration::from_millis(1500));
    let downtime = now() - stopped;
    served.open().unwrap();

    // Were the downtime counted, the clock would be only its usual second behind the wall clock.
    let clock = || tappet::internal::events::time::parse_time(&served.client().status_of("timed").now?);
    let beyond = |clock: i64| Duration::from_nanos(clock as u64).checked_sub(sent).filter(|it| !it.is_zero());
    until(|| clock().and_then(beyond).is_some());
    let gained = clock().and_then(beyond).unwrap();
    assert!(gained + downtime + Duration::from_millis(990) < now() - sent, "{gained:?}");
}

#[test]
fn events_held_for_their_order_outlast_a_restart() {
    let mut served = Served::new();
    let source = format!("{}{ALL}", TRADES.replace("trades: Trade", "trades: Trade late 1h"));
    served.client().deploy("all", &Deployment { source, ..Deployment::default() }).unwrap();
    served.client().send(&trades(5..10));
    served.restart().send(&trades(0..5));
    let client = served.crash();
    client.send(&trade(3_600_009, "last", 1));
    until(|| client.outputs("all").len() >= trades(0..10).len());
    assert_eq!((client.outputs("all"), client.status_of("all").held_events), (trades(0..10), 1));
}

#[test]
fn times_without_a_year_go_on_from_those_before_a_restart() {
    let mut served = Served::new();
    let source =
        "event Line { time: time as \"%b %d %H:%M:%S\" }\ninput log: Line year 2017\noutput all = log".to_owned();
    served.client().deploy("all", &Deployment { source, ..Deployment::default() }).unwrap();
    served.client().offer("log", r#"{"time":"Dec 31 23:59:59"}"#, None).unwrap();
    let client = served.restart();
    client.offer("log", r#"{"time":"Jan 01 00:00:01"}"#, None).unwrap();
    assert_eq!(client.outputs("all"), "{\"time\":\"2017-12-31T23:59:59Z\"}\n{\"time\":\"2018-01-01T00:00:01Z\"}\n");
}

#[test]
fn a_gap_after_a_post_with_more_to_follow_is_not_silence_until_the_sender_is_given_up_on() {
    let mut served = Served::with(|config| config.sender_patience = Duration::from_secs(3600));
    served.client().deploy("job", &pings("1ms")).unwrap();
    let post = Post { stream: "pings".to_owned(), bytes: r#"{"host":"a"}"#.into(), more: true, ..Post::default() };
    block_on(served.client().post(post).unwrap().durable()).unwrap();
    let mut other = pings("300ms");
    other.source = other.source.replace("pings", "beats");
    served.client().deploy("other", &other).unwrap();

    // The other program's timeouts show that time is passing.
    for (after, next) in (0..).zip([Served::crash, Served::restart]) {
        let client = next(&mut served);
        client.offer("beats", r#"{"host":"b"}"#, None).unwrap();
        block_on(client.follow("other", Feed::Outputs, None, Start::After(after)).unwrap().next()).unwrap();
        assert_eq!(client.outputs("job"), "");
    }
    served.config.sender_patience = Duration::from_millis(50);
    wait_for_output(&served.restart(), 0);
}

#[test]
fn an_event_that_another_stream_has_passed_runs_and_is_counted() {
    let served = Served::new();
    let client = served.client();
    client.put("job", "input others: Trade\noutput all = merge(trades, others)");
    client.send(&trades(5..7));
    until(|| client.outputs("job") == trades(5..7));
    client.offer("others", &trades(0..3), None).unwrap();
    until(|| client.outputs("job").lines().count() == 5);
    assert_eq!((client.outputs("job"), client.status_of("job").overtaken_events), (trades(5..7) + &trades(0..3), 3));
}
