//! A folder of format 1, which every later release must open.

use std::fs;
use std::path::{Path, PathBuf};

use tappet_service::{Deployment, Feed, Start};

use crate::support::*;

fn stored() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/version-1")
}

fn held_back(body: &str) -> Deployment {
    let source = format!("use \"trade.flow\"\ninput trades: Trade late 2ms\n{body}\n");
    let files = [("trade.flow".to_owned(), TRADES.lines().next().unwrap().to_owned())].into();
    Deployment { source, files, record: true, ..Deployment::default() }
}

/// It has a checkpoint with a failed program and a file of outputs, and a journal that goes on from it.
#[test]
#[ignore = "it writes the folder for a new format"]
fn write_the_folder() {
    let mut served = Served::with(|config| config.limits.batch_bytes_max = 64 << 10);
    let client = served.client();
    client.deploy("totals", &held_back(TOTALS)).unwrap();
    client.put("failed", crate::isolation::FLOOD);
    client.put("removed", "output none = trades | filter(.price < 0)");
    client.offer("trades", &trades(0..600), Some("early")).unwrap();
    let client = served.restart();
    client.deploy("totals", &held_back(TOTALS)).unwrap();
    client.remove("removed").unwrap();
    client.offer("trades", &trades(600..610), Some("late")).unwrap();
    client.settle();
    served.abandon();
    copy_folder(&served.config.folder, &stored());
}

#[test]
fn the_folder_goes_on() {
    let served = Served::with(|config| copy_folder(&stored(), &config.folder));
    let client = served.client();
    let listed = client.list().into_iter().map(|it| (it.name, it.version, it.failure.is_some()));
    assert_eq!(Vec::from_iter(listed), [("failed".to_owned(), 1, true), ("totals".to_owned(), 2, false)]);
    for (key, range) in [("early", 0..600), ("late", 600..610)] {
        assert!(client.offer("trades", &trades(range), Some(key)).unwrap().duplicate);
    }
    client.send(&trades(610..620));
    until(|| client.outputs("totals").lines().count() >= 617);
    assert!(client.outputs("totals").lines().take(605).eq(run_file(TOTALS, &trades(0..605)).lines()));
    assert_says(&client.lines("totals", Feed::Recording, None, Start::After(0))[0].1, "tappet_recording");
}

#[test]
fn a_later_format_is_refused() {
    let mut served = Served::new();
    served.client();
    served.stop();
    let checkpoint = files(&served.folder(), "checkpoint-").remove(0);
    edit(&checkpoint, |bytes| {
        bytes.truncate(bytes.len() - 8);
        bytes[4] = 2;
        bytes.extend(xxhash_rust::xxh3::xxh3_64(bytes).to_le_bytes());
    });
    assert_says(refusal(served.open()), "checkpoint-00000000000000000001 has format version 2");
    fs::write(served.config.folder.join("service"), "tappet service format 3\n").unwrap();
    assert_says(refusal(served.open()), "service has format version 3, which this release cannot read");
}
