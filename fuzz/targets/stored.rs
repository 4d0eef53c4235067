//! What is read back from disk: snapshots, checkpoints, the live sequencer's state, journals and files of settings.
//!
//! The first byte chooses among them. Checksums are put right first, so that the code behind them is reached.

#![no_main]

use std::fs;
use std::path::Path;
use std::sync::LazyLock;
use std::task::{Poll, Waker};
use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use tappet_engine::checkpoint::Store;
use tappet_engine::sequencer::LiveSequencer;
use tappet_engine::{Options, Snapshot};
use tappet_fuzz::harness::{Setup, Task, compile};
use tappet_fuzz::running::{assert_same, stepped};
use tappet_fuzz::{inputs, script, seeds, watchdog};
use tappet_service::journal as service_journal;
use xxhash_rust::xxh3::xxh3_64;

// It is private to its crate.
#[path = "../../group/src/journal.rs"]
#[allow(dead_code)]
mod group_journal;

const SNAPSHOT: u8 = 0;
const CHECKPOINT: u8 = 1;
const SEQUENCER: u8 = 2;
const SERVICE_JOURNAL: u8 = 3;
const GROUP_JOURNAL: u8 = 4;
const SETTINGS: u8 = 5;

const EVENTS: &str = "0 key-a 1, 0 key-b 2, 1 limit 7 1, 1 key-a 3, 2 a-key-that-is-not-inline 4, 4 key-a 6, 4 key-b 5, \
                      4 a-key-that-is-not-inline 9, 4 key-c 1, 8 key-a 2, 9 limit 1 1, 16 key-d 1";
const LIVE: &str = "input a: { time: time, k: text, l: list<int> } late 2s early 5s\ninput b: { n: int? }\n\
                    output x = a\noutput y = b";
const OWNER: group_journal::Owner = [[1; 32], [2; 32]];

static KEEPING: LazyLock<Task> = LazyLock::new(|| {
    script::task(str::from_utf8(&seeds::file("tests/tests/promise/fixtures/version-1.flow")).unwrap(), EVENTS)
});
static WAITING: LazyLock<Task> = LazyLock::new(|| Task::new(compile(LIVE, 9).unwrap(), Vec::new()));

fuzz_target!(init: seeds::plant("stored", first_inputs()), |data: &[u8]| {
    watchdog::reset();
    match data {
        [SNAPSHOT, bytes @ ..] => _ = resume(bytes),
        [CHECKPOINT, bytes @ ..] => in_folder(|folder| load_checkpoint(folder, bytes)),
        [SEQUENCER, bytes @ ..] => _ = restore_sequencer(bytes),
        [SERVICE_JOURNAL, bytes @ ..] => in_folder(|folder| reopen_service_journal(folder, bytes)),
        [GROUP_JOURNAL, bytes @ ..] => in_folder(|folder| reopen_group_journal(folder, bytes)),
        [SETTINGS, bytes @ ..] => in_folder(|folder| read_settings(folder, bytes)),
        _ => {}
    }
});

fn first_inputs() -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let (mut journal, _) = group_journal::Journal::open(folder.path(), OWNER).unwrap();
    journal.append(&["a".into(), "bc".into()]).and_then(|()| journal.append(&["d".into()])).unwrap();
    let fixtures = [
        (SNAPSHOT, "tests/tests/promise/fixtures/version-1.snapshot"),
        (CHECKPOINT, "cli/tests/state/version-1/checkpoint"),
        (CHECKPOINT, "cli/tests/live/version-1/checkpoint"),
        (SERVICE_JOURNAL, "service/tests/version-1/clients/own/feeds/totals/outputs-00000000000000000001"),
        (SETTINGS, "cli/tests/trust/version-1/group.toml"),
        (SETTINGS, "cluster/fixtures/version-1.toml"),
    ];
    let mut inputs = Vec::from(fixtures.map(|(tag, path)| seeds::tagged(&[tag], seeds::file(path))));
    inputs.push(seeds::tagged(&[GROUP_JOURNAL], fs::read(folder.path().join("journal")).unwrap()));
    for seed in 0..4 {
        let mut sequencer = LiveSequencer::new(&WAITING.ir().inputs, &Options::default());
        feed(&mut sequencer, seed);
        inputs.push(seeds::tagged(&[SEQUENCER], sequencer.save()));
    }
    inputs
}

fn in_folder<T>(work: impl FnOnce(&Path) -> T) {
    work(tempfile::tempdir().unwrap().path());
}

/// With the checksum of `bytes[from..][..length]` as its second word.
fn sealed(bytes: &[u8], from: usize, length: Option<usize>) -> Option<Vec<u8>> {
    let body = bytes.get(from..)?;
    let checksum = xxh3_64(body.get(..length.unwrap_or(body.len()))?);
    Some([&bytes[..8], &checksum.to_le_bytes(), &bytes[16..]].concat())
}

/// Both engines refuse it, or both go on from it alike.
fn resume(bytes: &[u8]) -> Option<()> {
    let snapshot = Snapshot::accept(sealed(bytes, 16, None)?).ok()?;
    assert_eq!(Snapshot::from_bytes(&snapshot.to_bytes()).unwrap().step(), snapshot.step());
    let mut native = stepped(&KEEPING, Some(&snapshot));
    if native.error.as_ref().is_some_and(|error| !error.starts_with("cannot use the snapshot")) {
        return None;
    }
    let interpreted = KEEPING.run_part(Setup::REFERENCE, Some(snapshot), None).0;
    if interpreted.error.is_none() || native.error.is_none() {
        native.pending_timers = interpreted.pending_timers;
        assert_same(&interpreted, &native, "after the snapshot");
    }
    Some(())
}

/// One that is not used is reported.
fn load_checkpoint(folder: &Path, bytes: &[u8]) -> Option<()> {
    let length = usize::from_le_bytes(*bytes.get(16..)?.first_chunk()?);
    let sealed = sealed(bytes, 24, Some(length));
    fs::write(folder.join("checkpoint-00000001"), sealed.as_deref().unwrap_or(bytes)).unwrap();
    let mut has_warned = false;
    let loaded = Store::open(folder).unwrap().load(|_| has_warned = true).ok()?;
    assert_eq!(loaded.is_none(), has_warned);
    loaded.map(|checkpoint| drop((checkpoint.report(), checkpoint.positions())))
}

/// Pushes a few records to each input.
fn feed(sequencer: &mut LiveSequencer, seed: u64) {
    let program = WAITING.ir();
    let sources = inputs::sources(program, &inputs::records(program, seed, 12, &[]), false, 3);
    for (lane, mut source) in ["a", "b"].into_iter().zip(sources) {
        sequencer.open(lane, source.inputs(), Duration::from_millis(200)).unwrap();
        while let Poll::Ready(Ok(Some(block))) = source.poll(Waker::noop()) {
            sequencer.push(lane, block, inputs::START);
        }
    }
    while sequencer.next_batch().is_some() {}
}

/// One that is restored can be saved again.
fn restore_sequencer(bytes: &[u8]) -> Option<()> {
    let restore = |bytes: &[u8]| LiveSequencer::restore(&WAITING.ir().inputs, &Options::default(), bytes);
    let mut sequencer = restore(&sealed(bytes, 16, None)?).ok()?;
    while sequencer.next_batch().is_some() {}
    assert_eq!(restore(&sequencer.save()).unwrap().last(), sequencer.last());
    Some(())
}

/// All that it is said to hold can be read, and so can what is added.
fn reopen_service_journal(folder: &Path, bytes: &[u8]) -> Option<()> {
    fs::write(folder.join("journal-00000000000000000001"), bytes).unwrap();
    let mut journal = service_journal::Journal::open(folder).ok()?;
    let last = journal.append(&[b"next"]).unwrap();
    journal.sync().unwrap();
    let entries = service_journal::Reader::open(folder, 1..=last).unwrap();
    assert_eq!(entries.map(Result::unwrap).last(), Some((last, b"next".to_vec())));
    Some(())
}

fn reopen_group_journal(folder: &Path, bytes: &[u8]) -> Option<()> {
    fs::write(folder.join("journal"), bytes).unwrap();
    let (mut journal, mut records) = group_journal::Journal::open(folder, OWNER).ok()?;
    journal.append(&["next".into()]).unwrap();
    records.push("next".into());
    drop(journal);
    assert_eq!(group_journal::Journal::open(folder, OWNER).unwrap().1, records);
    Some(())
}

/// As a group file and as a cluster file. An error names the file.
fn read_settings(folder: &Path, bytes: &[u8]) {
    let path = folder.join("settings.toml");
    fs::write(&path, bytes).unwrap();
    // The key is one that is not there, so that the file cannot name another to be opened.
    let cluster = tappet_cluster::file::Cluster::read_with_key(&path, Some(&folder.join("settings.key")));
    for error in [tappet_group::file::GroupFile::read(&path).err(), cluster.err()].into_iter().flatten() {
        assert!(error.contains("settings."), "{error}");
    }
}
