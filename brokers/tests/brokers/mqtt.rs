use tappet_brokers::Scheme::Mqtt;

use crate::*;

#[test]
fn what_was_not_acknowledged_comes_again() {
    let broker = broker!(Mqtt);
    let address = broker.address("t/+", "");
    let mut inlet = Inlet::open(&address, None).unwrap();
    broker.publish("t/a", 0, events(0..100));
    assert_eq!(take(&mut inlet, 100), events(0..100));
    acknowledge(&mut inlet);
    let stored = inlet.position().clone();
    assert!(reach(&mut inlet, Progress::CaughtUp).is_empty());
    broker.publish("t/b", 0, events(100..200));
    take(&mut inlet, 100);
    assert_eq!(inlet.receive(Duration::from_millis(300)).unwrap().partitions[0].progress, Progress::Backlog);
    drop(inlet);

    broker.publish("t/a", 0, events(200..300));
    broker.restart();
    assert_eq!(take(&mut Inlet::open(&address, Some(&stored)).unwrap(), 200), events(100..300));
}

#[test]
fn both_ends_wait_out_an_outage() {
    let broker = broker!(Mqtt);
    let mut inlet = Inlet::open(&broker.address("t", ""), None).unwrap();
    let mut outlet = outlet(&broker.address("t", "id-field=id"), None);
    let health = outlet.health();
    outlet.connect().unwrap();
    broker.stop();
    reach(&mut inlet, Progress::Disconnected);
    std::thread::scope(|threads| {
        threads.spawn(|| send(&mut outlet, 0..2_000));
        until(|| !health.is_connected());
        broker.resume();
    });
    let expected: Vec<String> = (0..2_000).map(|n| format!(r#"{{"n":{n},"id":"w-{n}"}}"#)).collect();
    assert_eq!(take(&mut inlet, 2_000), expected);
    assert_eq!(broker.read("t"), expected);
}

#[test]
fn a_lost_session_is_an_error() {
    let (broker, another) = (broker!(Mqtt), broker!(Mqtt));
    let stored = [(); 2].map(|()| Inlet::open(&broker.address("t", ""), None).unwrap().position().clone());
    assert_fails(Inlet::open(&another.address("t", ""), Some(&stored[0])), "has not kept the session");
    Inlet::open(&another.address("t", "gaps=skip"), Some(&stored[1])).unwrap();
}

#[test]
fn a_retained_message_comes_once_and_may_be_large() {
    let broker = broker!(Mqtt);
    let large = "x".repeat(2 << 20);
    outlet(&broker.address("t", "retain=true"), None).send(0, large.as_bytes()).unwrap();
    let mut inlet = Inlet::open(&broker.address("t", ""), None).unwrap();
    assert!(take(&mut inlet, 1) == [large]);
    acknowledge(&mut inlet);
    let stored = inlet.position().clone();
    drop(inlet);
    let mut inlet = Inlet::open(&broker.address("t", ""), Some(&stored)).unwrap();
    broker.publish("t", 0, ["next"]);
    assert!(take(&mut inlet, 1) == ["next"]);
}

#[test]
fn a_clean_stop_amid_a_backlog_repeats_nothing() {
    let broker = broker!(Mqtt);
    let address = broker.address("t", "");
    let (mut stored, mut texts) = (Inlet::open(&address, None).unwrap().position().clone(), Vec::new());
    for round in 0..30 {
        broker.publish("t", 0, events(100 * round..100 * (round + 1)));
        let mut inlet = Inlet::open(&address, Some(&stored)).unwrap();
        texts.extend(take(&mut inlet, 1));
        acknowledge(&mut inlet);
        stored = inlet.position().clone();
    }
    assert_eq!(texts, events(0..texts.len() as u64));
}
