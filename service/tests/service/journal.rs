//! Every way in which a journal's files can be left.

use std::fs;
use std::path::Path;

use tappet_service::Error;
use tappet_service::journal::{self, Journal, Reader};
use tempfile::TempDir;

use crate::support::*;

const HEADER_BYTES: usize = 24;
/// With its frame.
const ENTRY_BYTES: usize = 32 + 8;

fn entry(position: u64) -> Vec<u8> {
    noise(2, position).to_le_bytes().to_vec()
}

/// It syncs after each group.
fn written(groups: &[u64], segment_bytes: u64) -> TempDir {
    let folder = TempDir::new().unwrap();
    let mut journal = Journal::open(folder.path()).unwrap().with_segment_bytes(segment_bytes);
    for &count in groups {
        for _ in 0..count {
            let bytes = entry(journal.last() + 1);
            journal.append(&[&bytes[..3], &bytes[3..]]).unwrap();
        }
        journal.sync().unwrap();
    }
    folder
}

/// How many entries it recovers, after which it must go on as if nothing had happened.
fn recovered(folder: &Path) -> Result<u64, Error> {
    let mut journal = Journal::open(folder)?;
    let last = journal.last();
    journal.append(&[&entry(last + 1)])?;
    journal.sync()?;
    let read = Reader::open(folder, 1..=Journal::open(folder)?.last())?.collect::<Result<Vec<_>, _>>()?;
    assert_eq!(read, Vec::from_iter((1..=last + 1).map(|position| (position, entry(position)))));
    Ok(last)
}

fn recovered_after(whole: &TempDir, change: impl FnOnce(&mut Vec<u8>)) -> Result<u64, Error> {
    let copy = TempDir::new().unwrap();
    copy_folder(whole.path(), copy.path());
    edit(files(copy.path(), "journal-").last().unwrap(), change);
    recovered(copy.path())
}

#[test]
fn a_file_cut_at_any_byte_keeps_its_whole_entries() {
    let whole = written(&[1, 2], u64::MAX);
    for length in HEADER_BYTES..=HEADER_BYTES + 3 * ENTRY_BYTES {
        let expected = (length - HEADER_BYTES) / ENTRY_BYTES;
        assert_eq!(recovered_after(&whole, |bytes| bytes.truncate(length)).unwrap(), expected as u64, "{length}");
    }
}

#[test]
fn zeros_or_old_entries_after_the_end_are_dropped() {
    let whole = written(&[2, 1], u64::MAX);
    assert_eq!(recovered_after(&whole, |bytes| bytes.extend([0; 4096])).unwrap(), 3);
    assert_eq!(recovered_after(&whole, |bytes| bytes.extend_from_within(HEADER_BYTES..)).unwrap(), 3);
    let other = fs::read(&files(written(&[1; 6], u64::MAX).path(), "journal-")[0]).unwrap();
    assert_eq!(recovered_after(&whole, |bytes| bytes.extend(&other[bytes.len()..])).unwrap(), 3);
}

#[test]
fn a_wrong_byte_is_a_torn_end_in_the_last_group_and_an_error_before_it() {
    let whole = written(&[2, 2], u64::MAX);
    for at in 0..HEADER_BYTES + 4 * ENTRY_BYTES {
        let outcome = recovered_after(&whole, |bytes| bytes[at] ^= 0x10);
        match at.checked_sub(HEADER_BYTES).map(|at| at / ENTRY_BYTES) {
            Some(before @ 2..) => assert_eq!(outcome.unwrap(), before as u64),
            Some(before) => assert_says(refusal(outcome), &format!("entry {} had been stored", before + 1)),
            None => assert_says(refusal(outcome), "journal-00000000000000000001"),
        }
    }
}

#[test]
fn a_later_version_is_refused() {
    let outcome = recovered_after(&written(&[1], u64::MAX), |bytes| bytes[4] = 2);
    assert_says(refusal(outcome), "has format version 2, which this release cannot read");
}

#[test]
fn trimming_removes_only_files_that_are_covered() {
    let folder = written(&[10], (HEADER_BYTES + 3 * ENTRY_BYTES) as u64);
    let first_after = |covered| journal::trim(folder.path(), covered).and_then(|()| journal::first(folder.path()));
    assert_eq!([2, 3, 8, 99].map(|covered| first_after(covered).unwrap()), [1, 4, 7, 10]);
    assert_eq!(Journal::open(folder.path()).unwrap().last(), 10);
    assert_eq!(Vec::from_iter(Reader::open(folder.path(), 10..=10).unwrap().map(Result::unwrap)), [(10, entry(10))]);
    assert_says(refusal(Reader::open(folder.path(), 9..=10)), "lacks entry 9");
}

#[test]
fn damage_to_an_earlier_file_is_an_error() {
    let changes: [fn(&Path); 4] = [
        |path| fs::remove_file(path).unwrap(),
        |path| edit(path, |bytes| bytes.truncate(bytes.len() - 1)),
        |path| edit(path, |bytes| bytes.truncate(bytes.len() - ENTRY_BYTES)),
        |path| edit(path, |bytes| bytes[HEADER_BYTES + 35] ^= 1),
    ];
    for change in changes {
        let folder = written(&[10], (HEADER_BYTES + 3 * ENTRY_BYTES) as u64);
        change(&files(folder.path(), "journal-")[1]);
        assert_says(refusal(recovered(folder.path())), "journal-0000000000000000000");
    }
}
