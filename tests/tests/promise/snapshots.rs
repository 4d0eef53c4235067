//! Stored snapshots stay readable, and damaged ones do no harm.

use tappet::internal::Snapshot;
use xxhash_rust::xxh3::xxh3_64;

use crate::harness::{Setup, Task, Trace};
use crate::random::Random;
use crate::script::{SETUPS, task};

const PROGRAM: &str = include_str!("fixtures/version-1.flow");
/// Never write this again: it stands for the snapshots that users have. A new format adds a file.
const STORED: &[u8] = include_bytes!("fixtures/version-1.snapshot");
const EVENTS: &str = "0 key-a 1, 0 key-b 2, 1 limit 7 1, 1 key-a 3, 2 a-key-that-is-not-inline 4, 4 key-a 6, 4 key-b 5, \
                      4 a-key-that-is-not-inline 9, 4 key-c 1, 8 key-a 2, 9 limit 1 1, 16 key-d 1";
/// The entries that the stored snapshot covers.
const ENTRIES: u64 = 9;
const HEADER_BYTES: usize = 16;

fn resume(task: &Task, bytes: &[u8], setup: Setup) -> Trace {
    match Snapshot::from_bytes(bytes) {
        Ok(snapshot) => task.run_part(setup, Some(snapshot), None).0,
        Err(error) => Trace { error: Some(error.to_string()), ..Trace::default() },
    }
}

/// The stored snapshot with a change that the checksum does not give away.
fn forged(change: impl FnOnce(&mut [u8])) -> Vec<u8> {
    let mut bytes = STORED.to_vec();
    change(&mut bytes[HEADER_BYTES..]);
    let checksum = xxh3_64(&bytes[HEADER_BYTES..]).to_le_bytes();
    bytes[HEADER_BYTES - checksum.len()..HEADER_BYTES].copy_from_slice(&checksum);
    bytes
}

#[track_caller]
fn assert_refused(task: &Task, bytes: &[u8], cause: &str) {
    for setup in SETUPS {
        let trace = resume(task, bytes, setup);
        let error = trace.error.unwrap_or_default();
        assert!(error.starts_with("cannot use the snapshot") && error.contains(cause), "{setup:?}: {error}");
        assert_eq!(trace.sinks.concat(), "");
    }
}

#[test]
fn both_engines_resume_a_snapshot_of_format_version_1() {
    let task = task(PROGRAM, EVENTS);
    let (whole, before) = (task.run(Setup::REFERENCE), task.run_part(Setup::REFERENCE, None, Some(ENTRIES)).0);
    for setup in SETUPS {
        let after = resume(&task, STORED, setup);
        assert_eq!(after.error, None);
        assert_eq!(after.sinks[0], include_str!("fixtures/version-1.txt"), "{setup:?}");
        assert_eq!(before.sinks[0].clone() + &after.sinks[0], whole.sinks[0]);
        assert_eq!(after.pending_timers, whole.pending_timers);
    }
}

#[test]
fn a_snapshot_that_is_cut_short_or_has_a_wrong_bit_is_refused() {
    for at in 0..STORED.len() {
        let mut flipped = STORED.to_vec();
        flipped[at] ^= 1 << (at % 8);
        assert!(Snapshot::from_bytes(&flipped).is_err() && Snapshot::from_bytes(&STORED[..at]).is_err(), "byte {at}");
    }
}

#[test]
fn a_snapshot_of_another_program_is_refused() {
    for (from, to, cause) in [
        ("var half = 0.0", "var half = 0.0\nvar more = 0", "variables have changed"),
        ("Seen", "Known", "states or timers have changed"),
        ("output kept", "output renamed", "no state for `renamed.Keep`"),
    ] {
        assert_refused(&task(&PROGRAM.replace(from, to), EVENTS), STORED, cause);
    }
}

#[test]
fn a_snapshot_that_holds_a_key_twice_is_refused() {
    for other in [b"key-b", b"key-c"] {
        let twice = forged(|body| {
            while let Some(at) = body.windows(other.len()).position(|window| window == other) {
                body[at..][..other.len()].copy_from_slice(b"key-a");
            }
        });
        assert_refused(&task(PROGRAM, EVENTS), &twice, "twice");
    }
}

#[test]
fn both_engines_refuse_a_forged_snapshot_or_both_resume_it_alike() {
    let (task, random) = (task(PROGRAM, EVENTS), Random::new(1, "damage"));
    let (mut refused, mut resumed) = (0, 0);
    for _ in 0..1500 {
        let (at, byte) = (random.below(STORED.len() - HEADER_BYTES), random.pick(&[0, 1, 2, 0x7f, 0x80, 0xff]));
        let bytes = forged(|body| body[at] = byte);
        let [interpreted, native] = [Setup::REFERENCE, Setup::NATIVE].map(|setup| resume(&task, &bytes, setup));
        if interpreted.error.is_some() && native.error.is_some() {
            refused += 1;
        } else {
            assert_eq!(interpreted.difference(&native), None, "with {byte} at {at}");
            resumed += 1;
        }
    }
    assert!(refused > 100 && resumed > 100, "{refused} were refused and {resumed} resumed");
}
