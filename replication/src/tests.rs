//! Tests of the parts that need no simulator.

use std::sync::Arc;
use std::time::Duration;

use crate::message::{Beat, Body, Bundle, CopyReport, Fetch, Piece, Report};
use crate::placement::{Placed, Placement, Role};
use crate::simulator::random::Random;
use crate::spread::spread;
use crate::*;

/// One of each kind, with every number as long as it can be.
fn bodies() -> Vec<Body> {
    let (slice, node, most) = (SliceId { stage: u16::MAX, index: u16::MAX }, NodeId(1023), u64::MAX);
    let bytes = Bytes::from_static(b"payload");
    let chunk = |to| Chunk { to, edge: u32::MAX, bytes: bytes.clone() };
    let chunks = vec![chunk(Target::Slice(slice)), chunk(Target::Stage(3)), chunk(Target::Driver)];
    let copy = CopyId { slice, since: most };
    let copy = CopyReport { copy, mode: Mode::Passive, acknowledged: most, processed: most, buffered_bytes: most };
    let placed = Placed { slice, node, incarnation: most, since: most, after: most, role: Role::Heir };
    vec![
        Body::Bundle(Bundle { from: slice, batch: most, header: bytes.clone(), covers: [slice; 40].into(), chunks }),
        Body::Part { last: true, bytes: bytes.clone() },
        Body::Beat(Beat { epoch: most, hears_driver: true, costs: [(slice, most); 40].into() }),
        Body::Report(Report {
            incarnation: most,
            load_millionths: most,
            retained_bytes: most,
            hears: vec![node; 40],
            copies: vec![copy; 3],
        }),
        Body::Stable(most),
        Body::Placement(Arc::new(Placement { epoch: most, resumed: true, copies: vec![placed; 3] })),
        Body::Fetch(Fetch { transfer: most, slice, batch: most, exact: true }),
        Body::Piece(Piece { transfer: most, batch: most, remaining_bytes: most, bytes }),
        Body::Got,
        Body::Refused { transfer: most },
        Body::Cancel { transfer: most },
        Body::End,
    ]
}

fn encode(body: &Body) -> Vec<u8> {
    let mut bytes = Vec::new();
    Message { run: 7, body: body.clone() }.encode(&mut bytes);
    bytes
}

#[test]
fn messages_survive_their_encoding_within_the_size_that_was_reckoned() {
    for body in bodies() {
        let bytes = encode(&body);
        assert!(bytes.len() <= body.payload_bytes() + message::FIELDS_BYTES_MAX, "{body:?}");
        assert_eq!(Message::decode(bytes.into()), Ok(Message { run: 7, body }));
    }
}

#[test]
fn an_empty_bundle_is_small() {
    let slice = SliceId { stage: 1, index: 2 };
    let bundle = Bundle { from: slice, batch: 300, header: Bytes::new(), covers: [slice].into(), chunks: Vec::new() };
    assert_eq!(encode(&Body::Bundle(bundle)), [7, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 0xac, 2, 0, 1, 1, 2, 0]);
}

#[test]
fn malformed_messages_are_errors() {
    let error = |tail: &[u8]| Message::decode([&[0; 8], tail].concat().into()).unwrap_err().to_string();
    assert_eq!(error(&[99]), "a message is malformed at byte 9: a tag is unknown");
    assert!(error(&[8, 0]).ends_with("bytes follow its end"));
    assert!(error(&[1, 2, 0]).ends_with("a number is too large"));
    assert!(error(&[4, 255, 255, 255, 255, 255, 255, 255, 255, 255, 2]).ends_with("a number is too large"));
    assert!(error(&[1, 1, 255, 255, 255, 255, 15]).ends_with("a length passes its end"));
    for bytes in bodies().iter().map(encode) {
        for length in 0..bytes.len() {
            assert!(Message::decode(bytes[..length].to_vec().into()).is_err());
        }
    }
}

#[test]
fn damaged_messages_are_errors_or_other_messages() {
    let mut random = Random(1);
    let mut errors = 0;
    for original in bodies().iter().map(encode) {
        for _ in 0..300 {
            let mut bytes = original.clone();
            for _ in 0..3 {
                bytes[random.below(original.len())] = random.next() as u8;
            }
            match Message::decode(bytes.into()) {
                Ok(message) => assert_eq!(Message::decode(encode(&message.body).into()).unwrap().body, message.body),
                Err(_) => errors += 1,
            }
        }
    }
    assert!(errors > 1000);
}

fn shape(slices: &[u16]) -> Shape {
    Shape::new(slices.iter().map(|&slices| Stage { slices, inputs: Vec::new() })).unwrap()
}

#[test]
fn wrong_shapes_are_refused() {
    let error = |stages: &[(u16, &[u16])]| {
        let stages = stages.iter().map(|&(slices, inputs)| Stage { slices, inputs: inputs.to_vec() });
        Shape::new(stages).unwrap_err().to_string()
    };
    assert_eq!(error(&[(0, &[])]), "stage 1 has no slices");
    assert_eq!(error(&[(1, &[]), (1, &[2])]), "stage 2 reads stage 2, which does not come before it");
    assert_eq!(error(&[(40_000, &[]), (40_000, &[])]), "a job may have at most 65535 slices in all its stages");
}

#[test]
fn a_driver_without_nodes_gives_up() {
    let config = Config::new(1, shape(&[1]));
    let give_up = config.limits.give_up;
    let mut driver = Driver::new(config, &[NodeId(0)], None, Duration::ZERO);
    while driver.wake_at() < give_up {
        driver.handle(driver.wake_at(), DriverInput::Tick);
        assert!(driver.poll_action().is_none() && !driver.has_room());
    }
    driver.handle(driver.wake_at(), DriverInput::Tick);
    assert!(matches!(driver.poll_action(), Some(DriverAction::Lost(Loss::NoNodes))));
}

#[test]
fn every_stage_stays_even_as_nodes_come_and_go() {
    let mut random = Random(2);
    for _ in 0..100 {
        let shape = shape(&[0; 3].map(|_| random.within(1..=16) as u16));
        let replicas = random.within(1..=4) as usize;
        let mut homes = vec![Vec::new(); shape.len()];
        for _ in 0..5 {
            let nodes: Vec<_> = (0..9).filter(|_| !random.one_in(3)).map(NodeId).collect();
            spread(&mut homes, &shape, &nodes, replicas);
            for home in &homes[1..] {
                assert_eq!(home.len(), replicas.min(nodes.len()));
                assert_eq!(nodes.iter().filter(|node| home.contains(node)).count(), home.len());
            }
            for (stage, first) in (1..=3).flat_map(|stage| [(stage, 1), (stage, replicas)]) {
                let held = || homes[shape.positions(stage)].iter().flat_map(|home| home.iter().take(first));
                let counts = || nodes.iter().map(|node| held().filter(|&other| other == node).count());
                assert!(counts().max() <= counts().min().map(|least| least + 1), "{homes:?}");
            }
        }
    }
}

#[test]
fn a_new_node_takes_only_its_share() {
    let shape = shape(&[12, 12]);
    let mut homes = vec![Vec::new(); shape.len()];
    spread(&mut homes, &shape, &[0, 1, 2].map(NodeId), 2);
    let before = homes.clone();
    spread(&mut homes, &shape, &[0, 1, 2, 3].map(NodeId), 2);
    let moved = homes.iter().zip(&before).flat_map(|(new, old)| new.iter().filter(|node| !old.contains(node)));
    assert!(moved.eq(&[NodeId(3); 12]));
}
