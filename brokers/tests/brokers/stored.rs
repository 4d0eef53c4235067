//! Positions and memos as the first release stored them, which every later one must read.

use tappet_brokers::Position;
use tappet_brokers::Scheme::{Kafka, Mqtt, Nats};

use crate::*;

const KAFKA_POSITION: &str = include_str!("../../fixtures/position-kafka-1.json");
const NATS_POSITION: &str = include_str!("../../fixtures/position-nats-1.json");
const MQTT_POSITION: &str = include_str!("../../fixtures/position-mqtt-1.json");
const MEMO: &str = include_str!("../../fixtures/memo-1.json");

#[test]
fn positions_of_version_1_are_read() {
    for (scheme, stored) in [(Kafka, KAFKA_POSITION), (Nats, NATS_POSITION), (Mqtt, MQTT_POSITION)] {
        let broker = broker!(scheme);
        let open = |text: &str| Inlet::open(&broker.address("t", ""), Some(&Position::from_bytes(text.as_bytes())));
        broker.publish("t", 0, events(0..3));
        if scheme == Mqtt {
            Inlet::open(&broker.address("t", "client=tappet00000000000000ff"), None).unwrap();
        }
        broker.publish("t", 0, events(3..5));
        assert_eq!(take(&mut open(stored).unwrap(), 2), events(3..5));
        assert_fails(open(r#"{"version":2}"#), "has format 2, and this release reads up to 1");
        assert_fails(open(&stored[..20]), "is damaged");
    }
}

#[test]
fn a_memo_of_version_1_is_read() {
    let (broker, file) = (broker!(Kafka), tempfile::NamedTempFile::new().unwrap());
    let open = |id: &str, text: &str| {
        std::fs::write(&file, text).unwrap();
        let writer = Writer { id: id.to_owned(), memo: Some(file.path().to_owned()), shared: false };
        Outlet::open(&broker.address("t", "settle=1ms"), writer, &Stop::default())
    };
    send(&mut open("w", MEMO).unwrap(), 0..5);
    assert_eq!(broker.read("t"), events(3..5));
    assert_eq!(open("another", MEMO).unwrap().resume_from(), 0);
    assert_fails(open("w", r#"{"version":2}"#), "has format 2");
    assert_fails(open("w", ""), "is damaged");
}
