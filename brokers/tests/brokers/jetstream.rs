use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use tappet_brokers::Kind;
use tappet_brokers::Scheme::Nats;
use tappet_brokers::testing::{Broker, free_port};

use crate::*;

fn sharer(address: &Address) -> Outlet {
    Outlet::open(address, Writer { id: "pair".to_owned(), memo: None, shared: true }, &Stop::default()).unwrap()
}

#[test]
fn two_readers_see_the_same_ticks_and_times() {
    let broker = broker!(Nats);
    let mut inlets = [(); 2].map(|()| Inlet::open(&broker.address("t.*", ""), None).unwrap());
    let mut seen = [Vec::new(), Vec::new()];
    for round in 0..4 {
        broker.publish("t.a", 0, events(round..round + 1));
        inlets[round as usize % 2].publish_tick().unwrap();
        for (inlet, seen) in inlets.iter_mut().zip(&mut seen) {
            receive_until(inlet, |batch, texts| {
                seen.extend(
                    batch.partitions[0].messages.iter().map(|message| (message.offset, message.kind, message.time)),
                );
                texts.len() == 2
            });
        }
    }
    assert_eq!(seen[0], seen[1]);
    assert_eq!(seen[0].iter().map(|(_, kind, _)| *kind).collect::<Vec<_>>(), [Kind::Data, Kind::Tick].repeat(4));
    assert!(seen[0].iter().all(|(.., time)| time.unwrap() > 1_700_000_000_000_000_000));
}

#[test]
fn two_writers_leave_one_sequence_amid_other_traffic_and_a_restart() {
    let broker = broker!(Nats);
    let (address, finished) = (broker.address("t.out", ""), AtomicBool::new(false));
    let mut noise = outlet(&broker.address("t.in", ""), None);
    send(&mut noise, 0..1);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            for number in (1..).take_while(|_| !finished.load(Ordering::Relaxed)) {
                send(&mut noise, number..number + 1);
                std::thread::sleep(Duration::from_millis(5));
            }
        });
        let writers = [40, 250].map(|step| {
            let (mut outlet, broker) = (sharer(&address), &broker);
            send(&mut outlet, 0..1);
            move || {
                for first in (0..3_000).step_by(step) {
                    send(&mut outlet, first..first + step as u64);
                    if step == 250 && first == 1_000 {
                        broker.restart();
                    }
                }
            }
        });
        let outcomes = writers.map(|write| threads.spawn(write)).map(|writer| writer.join());
        finished.store(true, Ordering::Relaxed);
        assert!(outcomes.iter().all(Result::is_ok));
    });
    assert_eq!(broker.read("t.out"), events(0..3_000));

    // One that starts again with no state finds its place behind a stranger's message.
    broker.publish("t.out", 0, ["a stranger's"]);
    send(&mut sharer(&address), 0..3_010);
    assert_eq!(
        broker.read("t.out"),
        [events(0..3_000), vec!["a stranger's".to_owned()], events(3_000..3_010)].concat()
    );
}

#[test]
fn other_subjects_may_expire_behind_a_quiet_one() {
    let broker = broker!(Nats);
    let address = broker.address("t.quiet", "");
    let mut inlet = Inlet::open(&address, None).unwrap();
    broker.publish("t.busy", 0, events(0..100));
    receive_until(&mut inlet, |batch, _| String::from_utf8_lossy(batch.position.as_bytes()).contains("[100,"));
    broker.jetstream("STREAM.PURGE.t", json!({}));
    broker.publish("t.quiet", 0, events(0..1));
    assert_eq!(take(&mut Inlet::open(&address, Some(inlet.position())).unwrap(), 1), events(0..1));
    assert_eq!(take(&mut inlet, 1), events(0..1));
}

#[test]
fn retention_that_overtakes_a_reader_is_an_error() {
    let broker = broker!(Nats);
    // More than an inlet reads ahead.
    broker.publish("t", 0, vec![vec![b'x'; 500_000]; 60]);
    let mut inlet = Inlet::open(&broker.address("t", ""), None).unwrap();
    broker.jetstream("STREAM.PURGE.t", json!({ "keep": 1 }));
    assert!(failure(&mut inlet).to_string().contains("to 59 before they were read"));
}

#[test]
fn a_stream_that_was_made_anew_is_an_error() {
    let broker = broker!(Nats);
    broker.publish("t", 0, events(0..10));
    let mut inlet = Inlet::open(&broker.address("t", "until=end"), None).unwrap();
    take(&mut inlet, 10);
    broker.jetstream("STREAM.DELETE.t", json!(null));
    broker.create("t", 1);
    for _shorter_then_longer in 0..2 {
        broker.publish("t", 0, events(0..7));
        assert_fails(Inlet::open(&broker.address("t", ""), Some(inlet.position())), "lost or replaced");
    }
    broker.jetstream("STREAM.CREATE.jobs", json!({ "name": "jobs", "retention": "workqueue" }));
    assert_fails(Inlet::open(&broker.address("jobs", ""), None), "needs `limits` retention");
}

#[test]
fn a_full_stream_is_waited_for() {
    let broker = broker!(Nats);
    let config = |most| json!({ "name": "small", "max_msgs": most, "discard": "new", "duplicate_window": 100_000_000 });
    broker.jetstream("STREAM.CREATE.small", config(10));
    let mut outlet = outlet(&broker.address("small", ""), None);
    let health = outlet.health();
    std::thread::scope(|threads| {
        threads.spawn(|| send(&mut outlet, 0..30));
        until(|| health.problem().is_some_and(|problem| problem.contains("maximum messages")));
        broker.jetstream("STREAM.UPDATE.small", config(100));
    });
    assert_eq!(broker.read("small"), events(0..30));
}

#[test]
fn a_cluster_may_lose_the_streams_leader() {
    let ports = [(); 3].map(|()| free_port());
    let routes = ports.map(|port| format!("\"nats://127.0.0.1:{port}\"")).join(", ");
    let start = |(index, port)| {
        let settings =
            format!("server_name: n{index}\ncluster {{ name: c, listen: 127.0.0.1:{port}, routes: [{routes}] }}");
        Broker::configured(Nats, CACHE, &settings, "")
    };
    let Some(nodes) = ports.into_iter().enumerate().map(start).collect::<Option<Vec<_>>>() else { return };
    let config = json!({ "name": "t", "subjects": ["t.*"], "num_replicas": 3 });
    until(|| nodes[0].try_jetstream("STREAM.CREATE.t", config.clone()).is_ok());
    let hosts: Vec<String> = nodes.iter().map(|node| node.url("").replace("nats://", "").replace('/', "")).collect();
    let address = |subject: &str| format!("nats://{}/{subject}", hosts.join(",")).parse::<Address>().unwrap();

    let mut inlets =
        ["t.pair", "t.sole"].map(|subject| Inlet::open_patiently(&address(subject), None, &Stop::default()).unwrap());
    let outlets = [sharer(&address("t.pair")), sharer(&address("t.pair")), outlet(&address("t.sole"), None)];
    let begun = std::sync::Barrier::new(4);
    std::thread::scope(|threads| {
        for mut outlet in outlets {
            let begun = &begun;
            threads.spawn(move || {
                send(&mut outlet, 0..100);
                begun.wait();
                (1..20).for_each(|step| send(&mut outlet, 100 * step..100 * (step + 1)));
            });
        }
        let leader = nodes[0].jetstream("STREAM.INFO.t", json!({}))["cluster"]["leader"].clone();
        begun.wait();
        nodes[leader.as_str().unwrap()[1..].parse::<usize>().unwrap()].stop();
    });
    for inlet in &mut inlets {
        assert_eq!(take(inlet, 2_000), events(0..2_000));
        assert!(reach(inlet, Progress::CaughtUp).is_empty());
    }
}
