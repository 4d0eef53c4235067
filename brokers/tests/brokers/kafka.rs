use std::collections::BTreeMap;

use rdkafka::types::RDKafkaApiKey::{Fetch, Produce};
use rdkafka::types::RDKafkaRespErr::*;
use tappet_brokers::Progress::{Backlog, CaughtUp};
use tappet_brokers::Scheme::Kafka;

use crate::*;

#[test]
fn each_partition_has_its_own_progress_and_can_be_paused() {
    let broker = broker!(Kafka, 3);
    broker.publish("t", 0, events(0..50));
    broker.publish("t", 1, events(50..80));
    let mut inlet = Inlet::open(&broker.address("t", ""), None).unwrap();
    assert_eq!(inlet.partitions(), 3);
    inlet.pause(1, true).unwrap();
    let first = receive_until(&mut inlet, |batch, _| {
        assert_ne!(batch.partitions[1].progress, CaughtUp);
        let standing: Vec<_> = batch.partitions.iter().map(|partition| (partition.progress, partition.lag)).collect();
        standing == [(CaughtUp, Some(0)), (Backlog, Some(30)), (CaughtUp, Some(0))]
    });
    assert_eq!(first, events(0..50));

    inlet.pause(0, true).unwrap();
    broker.publish("t", 0, events(80..90));
    inlet.pause(1, false).unwrap();
    assert_eq!(take(&mut inlet, 30), events(50..80));
    inlet.pause(0, false).unwrap();
    assert_eq!(take(&mut inlet, 10), events(80..90));
}

#[test]
fn retention_that_overtakes_a_reader_is_an_error() {
    let broker = broker!(Kafka);
    let mut inlets = ["", "gaps=skip"].map(|options| Inlet::open(&broker.address("t", options), None).unwrap());
    inlets.iter_mut().for_each(|inlet| inlet.pause(0, true).unwrap());
    broker.publish("t", 0, events(0..10));
    broker.publish("t", 0, events(10..20));
    broker.kafka().delete_before("t", 0, 10);
    inlets.iter_mut().for_each(|inlet| inlet.pause(0, false).unwrap());
    assert!(failure(&mut inlets[0]).to_string().contains("partition 0 dropped offsets 0 to 9"));
    assert_eq!(take(&mut inlets[1], 10), events(10..20));
}

#[test]
fn a_group_is_told_only_what_was_acknowledged() {
    let broker = broker!(Kafka);
    let address = broker.address("t", "group=g");
    broker.publish("t", 0, events(0..10));
    let mut inlet = Inlet::open(&address, None).unwrap();
    take(&mut inlet, 10);
    acknowledge(&mut inlet);
    let acknowledged = inlet.position().clone();
    broker.publish("t", 0, events(10..20));
    take(&mut inlet, 10);
    until(|| inlet.receive(WAIT).is_ok() && *Inlet::open(&address, None).unwrap().position() == acknowledged);
    drop(inlet);
    assert_eq!(take(&mut Inlet::open(&address, None).unwrap(), 10), events(10..20));
}

#[test]
fn keyed_outputs_keep_their_partition_and_order_through_retries_and_a_replay() {
    let broker = broker!(Kafka, 4);
    let address = broker.address("t", "key-field=user&settle=10ms&compression=zstd");
    let folder = tempfile::tempdir().unwrap();
    let memo = folder.path().join("memo");
    for end in [400, 1_000] {
        let mut outlet = outlet(&address, Some(&memo));
        outlet.connect().unwrap();
        let stale = std::fs::read(&memo).unwrap();
        broker.kafka().fail(Produce, &[RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION; 2]);
        for number in 0..end {
            outlet.send(number, format!(r#"{{"user":"u{}","n":{number}}}"#, number % 20).as_bytes()).unwrap();
        }
        outlet.close().unwrap();
        std::fs::write(&memo, stale).unwrap();
    }
    let mut places = BTreeMap::<String, Vec<(usize, u64)>>::new();
    receive_until(&mut Inlet::open(&broker.address("t", "until=end"), None).unwrap(), |batch, _| {
        for (index, partition) in batch.partitions.iter().enumerate() {
            for message in partition.messages.iter() {
                let event: serde_json::Value = serde_json::from_slice(message.payload).unwrap();
                places.entry(event["user"].to_string()).or_default().push((index, event["n"].as_u64().unwrap()));
            }
        }
        batch.ended
    });
    assert_eq!(places.len(), 20);
    for of_user in places.values() {
        let (partition, first) = of_user[0];
        assert_eq!(*of_user, (0..50).map(|step| (partition, first + 20 * step)).collect::<Vec<_>>());
    }
    assert!(places.values().any(|of_user| of_user[0].0 != 0));
    assert_fails(try_send(&mut outlet(&address, None), 0..1), "`key-field`");
}

#[test]
fn a_message_that_is_too_large_is_named() {
    let broker = broker!(Kafka);
    let mut outlet = outlet(&broker.address("t", ""), None);
    outlet.send(7, &vec![b'x'; 1_000_001]).unwrap();
    assert_fails(outlet.flush(), "message 7, of 1000001 bytes, is too large");
}

#[test]
fn a_producer_that_fails_is_replaced_and_a_refusal_is_an_error() {
    let broker = broker!(Kafka);
    let mut outlet = outlet(&broker.address("t", "settle=10ms"), None);
    send(&mut outlet, 0..10);
    broker.kafka().fail(Produce, &[RD_KAFKA_RESP_ERR_NO_ERROR, RD_KAFKA_RESP_ERR_OUT_OF_ORDER_SEQUENCE_NUMBER]);
    send(&mut outlet, 10..15_000);
    assert!(outlet.health().outages() >= 1);
    assert_eq!(broker.read("t"), events(0..15_000));

    broker.kafka().fail(Produce, &[RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE; 20]);
    assert_fails(try_send(&mut outlet, 15_000..15_010), "a message was refused");
    broker.kafka().fail(Fetch, &[RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED; 20]);
    assert!(failure(&mut Inlet::open(&broker.address("t", ""), None).unwrap()).to_string().contains("uthorization"));
}
