//! What Kafka and JetStream both promise.

use std::fs;

use tappet_brokers::{Inlet, Outlet, Progress, Scheme, Stop, Writer};

use crate::*;

macro_rules! for_both {
    ($($test:ident),* $(,)?) => {
        mod on_kafka { $(#[test] fn $test() { super::$test(tappet_brokers::Scheme::Kafka) })* }
        mod on_nats { $(#[test] fn $test() { super::$test(tappet_brokers::Scheme::Nats) })* }
    };
}

for_both!(
    reading_resumes_after_a_position,
    a_backlog_and_an_outage_are_not_silence,
    what_retention_removed_is_an_error,
    a_missing_topic_is_named,
    a_replay_after_a_crash_repeats_nothing,
    an_output_waits_out_an_outage,
    a_message_that_is_too_large_is_an_error,
);

fn reading_resumes_after_a_position(scheme: Scheme) {
    let broker = broker!(scheme);
    let ending = broker.address("t", "until=end");
    assert!(receive_until(&mut Inlet::open(&ending, None).unwrap(), |batch, _| batch.ended).is_empty());

    broker.publish("t", 0, events(0..100));
    let mut first = Inlet::open(&ending, None).unwrap();
    let latest = Inlet::open(&broker.address("t", "start=latest"), None).unwrap().position().clone();
    broker.publish("t", 0, events(100..150));
    assert_eq!(receive_until(&mut first, |batch, _| batch.ended), events(0..100));
    for position in [first.position(), &latest] {
        let mut again = Inlet::open(&ending, Some(position)).unwrap();
        assert_eq!(receive_until(&mut again, |batch, _| batch.ended), events(100..150));
    }
    broker.create("other", 1);
    assert_fails(Inlet::open(&broker.address("other", ""), Some(&latest)), "belongs to another source");
}

fn a_backlog_and_an_outage_are_not_silence(scheme: Scheme) {
    let broker = broker!(scheme);
    broker.publish("t", 0, events(0..20_000));
    let mut inlet = Inlet::open(&broker.address("t", ""), None).unwrap();
    assert_eq!(reach(&mut inlet, Progress::CaughtUp), events(0..20_000));

    broker.stop();
    assert!(reach(&mut inlet, Progress::Disconnected).is_empty());
    until(|| !inlet.health().is_connected());
    broker.resume();
    broker.publish("t", 0, events(20_000..20_100));
    assert_eq!(take(&mut inlet, 100), events(20_000..20_100));
    assert!(reach(&mut inlet, Progress::CaughtUp).is_empty());
    until(|| inlet.health().is_connected());
    assert!(inlet.health().outages() >= 1);
}

fn what_retention_removed_is_an_error(scheme: Scheme) {
    let broker = broker!(scheme);
    broker.publish("t", 0, events(0..10));
    let mut inlet = Inlet::open(&broker.address("t", "until=end"), None).unwrap();
    take(&mut inlet, 10);
    // Kafka's mock deletes whole batches.
    broker.publish("t", 0, events(10..20));
    broker.publish("t", 0, events(20..30));
    match scheme {
        Scheme::Kafka => broker.kafka().delete_before("t", 0, 20),
        _ => drop(broker.jetstream("STREAM.PURGE.t", serde_json::json!({ "keep": 10 }))),
    }
    let error = assert_fails(Inlet::open(&broker.address("t", ""), Some(inlet.position())), "before they were read");
    assert!(!error.is_transient());
    let mut lenient = Inlet::open(&broker.address("t", "gaps=skip"), Some(inlet.position())).unwrap();
    assert_eq!(take(&mut lenient, 10), events(20..30));
}

fn a_missing_topic_is_named(scheme: Scheme) {
    let broker = broker!(scheme);
    let words = if scheme == Scheme::Kafka { "does not exist" } else { "no stream stores this subject" };
    if scheme == Scheme::Kafka {
        broker.kafka().deny("missing");
    }
    let address = broker.address("missing", "");
    assert_fails(Inlet::open_patiently(&address, None, &Stop::default()), words);
    assert_fails(try_send(&mut outlet(&address, None), 0..1), &format!("{address}: "));
}

fn a_replay_after_a_crash_repeats_nothing(scheme: Scheme) {
    let broker = broker!(scheme);
    let address = broker.address("t", if scheme == Scheme::Kafka { "settle=10ms" } else { "" });
    let folder = tempfile::tempdir().unwrap();
    let memo = folder.path().join("memo");
    let mut expected = Vec::new();
    // Each life replays from the start, gets less far or further than the last, and leaves a memo that knows nothing
    // of it, or only of its first message.
    let mut reached = 0;
    for (life, end) in [300, 100, 700, 700, 2_500].into_iter().enumerate() {
        let mut outlet = outlet(&address, Some(&memo));
        outlet.connect().unwrap();
        if life == 2 {
            send(&mut outlet, 0..1);
            outlet.close().unwrap();
            outlet = crate::outlet(&address, Some(&memo));
            assert_eq!(outlet.resume_from(), 1);
        }
        let stale = fs::read(&memo).unwrap();
        send(&mut outlet, 0..end);
        drop(outlet);
        fs::write(&memo, stale).unwrap();
        broker.publish("t", 0, ["a stranger's"]);
        expected.extend(events(reached..end).into_iter().chain(["a stranger's".to_owned()]));
        reached = reached.max(end);
        // JetStream forgets ids meanwhile.
        std::thread::sleep(Duration::from_millis(150));
    }
    assert_eq!(broker.read("t"), expected);
}

fn an_output_waits_out_an_outage(scheme: Scheme) {
    let broker = broker!(scheme);
    let (address, stop) = (broker.address("t", ""), Stop::default());
    let mut outlet = Outlet::open(&address, Writer { id: "w".to_owned(), memo: None, shared: false }, &stop).unwrap();
    let health = outlet.health();
    send(&mut outlet, 0..10);
    broker.stop();
    std::thread::scope(|threads| {
        threads.spawn(|| send(&mut outlet, 10..3_000));
        until(|| !health.is_connected());
        broker.resume();
    });
    assert!(health.is_connected());
    assert_eq!(broker.read("t"), events(0..3_000));

    broker.stop();
    std::thread::scope(|threads| {
        threads.spawn(|| assert!(try_send(&mut outlet, 3_000..3_001).unwrap_err().is_stopped()));
        until(|| !health.is_connected());
        stop.stop();
    });
}

fn a_message_that_is_too_large_is_an_error(scheme: Scheme) {
    let broker = broker!(scheme);
    let mut outlet = outlet(&broker.address("t", ""), None);
    send(&mut outlet, 0..1);
    assert!(!outlet.send(1, &vec![b'x'; 2 << 20]).unwrap_err().is_transient());
}
