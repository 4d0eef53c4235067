//! What is stored: files of the first format still open, and nothing altered passes.

use bytes::Bytes;

use super::scenario::{Cheat, Scenario};
use super::toy::{Kind, Toys};
use super::world::{World, secret};
use crate::{Certificate, Consumer, Group, Identity, Now, Party, Proof, Replica, ReplicaFault, Settings, Stage, wire};

const CERTIFICATE: &[u8] = include_bytes!("../../fixtures/certificate-1");
const PROOF: &[u8] = include_bytes!("../../fixtures/proof-1");
const REPLICA: &[u8] = include_bytes!("../../fixtures/replica-1");
const CONSUMER: &[u8] = include_bytes!("../../fixtures/consumer-1");

fn world() -> World {
    let (replica_faults, producer_faults) = (vec![(3, ReplicaFault::Lie)], vec![(2, Cheat::Split)]);
    World::new(Scenario {
        real_signatures: true,
        replica_faults,
        producer_faults,
        events_each: 6,
        ..Scenario::plain(1, Kind::Tumbling)
    })
}

fn replica(identity: &Identity, records: Vec<Vec<u8>>) -> Result<Replica, String> {
    Replica::new(identity.clone(), Box::new(Toys(None)), records.into_iter().map(Bytes::from))
        .map_err(|error| error.to_string())
}

#[test]
#[ignore = "it is run once for each new format"]
#[expect(clippy::disallowed_methods, reason = "it makes the fixtures")]
fn write_fixtures() {
    let mut world = world();
    world.run();
    let write = |name, bytes: &[u8]| std::fs::write(format!("fixtures/{name}-{}", wire::FORMAT), bytes).unwrap();
    let accepted = world.witness.accepted.values().find(|accepted| accepted.stage == Stage::Acknowledged).unwrap();
    write("certificate", &accepted.certificate().to_bytes());
    write("proof", &world.witness.proofs[0].to_bytes());
    let records: Vec<&[u8]> = world.disks[&Party::Replica(1)].iter().map(|record| &record[..]).collect();
    write("replica", &wire::encode(&records));
    write("consumer", world.disks[&Party::Consumer(0)].last().unwrap());
}

#[test]
fn a_certificate_verifies_offline_and_no_byte_of_it_can_change() {
    let group = world().group;
    let verify = |bytes: &[u8]| Certificate::from_bytes(bytes)?.verify(&group);
    verify(CERTIFICATE).unwrap();
    for at in 0..CERTIFICATE.len() {
        let mut altered = CERTIFICATE.to_vec();
        altered[at] ^= 1;
        assert!(verify(&altered).is_err() && verify(&CERTIFICATE[..at]).is_err(), "byte {at}");
    }
    let mut padded = Certificate::from_bytes(CERTIFICATE).unwrap();
    padded.attestations[2] = padded.attestations[0].clone();
    assert!(padded.verify(&group).unwrap_err().to_string().contains("3 different replicas"));
}

#[test]
fn a_proof_convicts_offline_and_no_byte_of_it_can_change() {
    let group = world().group;
    let verify = |bytes: &[u8]| Proof::from_bytes(bytes)?.verify(&group);
    assert_eq!(verify(PROOF), Ok(Party::Replica(3)));
    for at in 0..PROOF.len() {
        let mut altered = PROOF.to_vec();
        altered[at] ^= 1;
        assert!(verify(&altered).is_err(), "byte {at}");
    }
}

#[test]
fn records_open_for_their_owner_only() {
    let (identities, records) = (world().identities, wire::decode::<Vec<Vec<u8>>>(REPLICA).unwrap());
    let mut restored = replica(&identities[&Party::Replica(1)], records.clone()).unwrap();
    _ = restored.poll(Now { elapsed: std::time::Duration::ZERO, clock: 0 });
    let compacted = restored.records();
    assert!(restored.counters().blocks > 3 && compacted.len() < records.len() / 4);
    let again = replica(&identities[&Party::Replica(1)], compacted.iter().map(|record| record.to_vec()).collect());
    assert_eq!(again.unwrap().records(), compacted);
    assert_eq!(replica(&identities[&Party::Replica(2)], records).err().unwrap(), "the records are those of replica 1");

    let consumer =
        |index| Consumer::new(identities[&Party::Consumer(index)].clone(), 0, Some(Bytes::from_static(CONSUMER)));
    let mut restarted = consumer(0).unwrap();
    restarted.watch(super::world::rule()).unwrap();
    let notices = restarted.poll(Now { elapsed: std::time::Duration::ZERO, clock: 0 }).notices;
    assert!(matches!(notices[..], [crate::ConsumerNotice::Settled { until: super::script::END.., .. }]));
    assert_eq!(consumer(1).err().unwrap().to_string(), "the record is that of consumer 0");
}

#[test]
fn a_later_format_is_named_as_such() {
    let later = |bytes: &[u8]| [&bytes[..4], &[2], &bytes[5..]].concat();
    let (identities, records) = (world().identities, wire::decode::<Vec<Vec<u8>>>(REPLICA).unwrap());
    let errors = [
        Certificate::from_bytes(&later(CERTIFICATE)).unwrap_err().to_string(),
        Proof::from_bytes(&later(PROOF)).unwrap_err().to_string(),
        replica(&identities[&Party::Replica(1)], vec![later(&records[0])]).err().unwrap(),
        Consumer::new(identities[&Party::Consumer(0)].clone(), 0, Some(later(CONSUMER).into()))
            .err()
            .unwrap()
            .to_string(),
    ];
    assert!(errors.iter().all(|error| error.contains("format 2, from a later release")), "{errors:?}");
}

#[test]
fn a_group_is_checked_and_keeps_its_name_when_clients_are_added() {
    let keys =
        |kind: fn(u16) -> Party, indexes: &[u16]| indexes.iter().map(|index| secret(kind(*index)).public()).collect();
    let group = |replicas, producers| {
        Group::new(
            keys(Party::Replica, replicas),
            keys(Party::Producer, producers),
            keys(Party::Consumer, &[0]),
            Settings::default(),
        )
    };
    let certificate = Certificate::from_bytes(CERTIFICATE).unwrap();
    certificate.verify(&group(&[0, 1, 2, 3], &[0, 1, 2, 3, 4]).unwrap()).unwrap();
    assert!(certificate.verify(&group(&[0, 1, 2, 4], &[0]).unwrap()).is_err());
    assert!(group(&[0, 1, 2], &[0]).unwrap_err().to_string().contains("3f+1"));
    assert_eq!(group(&[0, 1, 2, 1], &[0]).unwrap_err().to_string(), "replica 1 and replica 3 have the same key");
}
