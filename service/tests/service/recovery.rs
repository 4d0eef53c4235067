//! Crashes, and whatever they can leave in the folder.

use std::fs;
use std::path::Path;
use std::time::Duration;

use tappet_service::{Error, Feed, Service, Start};

use crate::support::*;

#[test]
fn crashes_at_any_moment_lose_nothing_and_change_no_id() {
    let mut served = Served::with(|config| {
        (config.checkpoint_every, config.limits.disk_bytes_max) = (Duration::from_millis(20), 32 << 20);
    });
    let (mut client, body, mut sent, mut input) = (served.client(), format!("{TOTALS}\n{RECENT}"), 0, String::new());
    client.put("job", &body);
    for round in 0..120 {
        let count = noise(3, round) % [3, 40, 1500][round as usize % 3];
        let text = trades(sent..sent + count) + if round % 10 == 0 { "{\"junk\n" } else { "" };
        client.offer("trades", &text, Some(&round.to_string())).unwrap();
        match noise(4, round) % 12 {
            0 | 1 => client = served.crash(),
            2 => client = served.restart(),
            3 => _ = client.put("job", &body),
            _ => {}
        }
        assert!(client.offer("trades", &text, Some(&round.to_string())).unwrap().duplicate);
        (sent, input) = (sent + count, input + &text);
    }
    let expected = run_file(&body, &input);
    let lines = client.lines("job", Feed::Outputs, None, Start::After(0));
    assert!(lines.iter().map(|(id, line)| (*id, line.as_str())).eq((1..).zip(expected.lines())));
    assert_eq!(client.lines("job", Feed::Rejects, None, Start::After(0)).len(), 12);
    assert!(!served.folder().join("journal-00000000000000000001").exists(), "the journal is trimmed");
}

/// Stopped, with two checkpoints, and outputs in a file that each of them and the journal adds to.
fn with_history() -> Served {
    let mut served = Served::new();
    served.client().put("job", TOTALS);
    served.client().send(&trades(0..1000));
    served.restart().send(&trades(1000..2000));
    served.restart().send(&trades(2000..3000));
    served.client().settle();
    served.abandon();
    served
}

fn assert_goes_on(mut served: Served) {
    served.open().unwrap();
    served.client().send(&trades(3000..3010));
    let expected = run_file(TOTALS, &trades(0..3010));
    assert!(served.client().outputs("job") == expected && served.restart().outputs("job") == expected);
}

#[test]
fn a_damaged_checkpoint_gives_way_to_the_one_before() {
    let changes: [fn(&Path); 4] = [
        |path| edit(path, Vec::clear),
        |path| edit(path, |bytes| bytes.truncate(bytes.len() / 2)),
        |path| edit(path, |bytes| bytes[4] ^= 2),
        |path| fs::rename(path, path.with_file_name("checkpoint.partial")).unwrap(),
    ];
    for change in changes {
        let served = with_history();
        change(&files(&served.folder(), "checkpoint-")[1]);
        assert_goes_on(served);
    }
}

#[test]
fn outputs_after_the_checkpoint_are_made_again_whatever_was_left_of_them() {
    let changes: [fn(&Path); 3] = [
        |path| edit(path, |bytes| bytes.truncate(bytes.len() - 1234)),
        |path| edit(path, |bytes| bytes.iter_mut().rev().take(5000).for_each(|byte| *byte = 0)),
        |path| fs::write(path.with_file_name("outputs-00000000000000002500"), "stale\n").unwrap(),
    ];
    for change in changes {
        let served = with_history();
        change(&files(&served.folder().join("feeds/job"), "outputs-")[0]);
        assert_goes_on(served);
    }
}

#[test]
fn damaged_outputs_are_an_error_and_never_a_wrong_line_or_a_gap() {
    let mut served = with_history();
    let path = files(&served.folder().join("feeds/job"), "outputs-").remove(0);
    edit(&path, |bytes| bytes[10] ^= 1);
    served.open().unwrap();
    let mut follower = served.client().follow("job", Feed::Outputs, None, Start::Oldest).unwrap();
    assert_says(refusal(follower.try_next()), "the lines from id 1 fail their checksum");
    served.abandon();

    edit(&path, |bytes| bytes.truncate(100));
    served.open().unwrap();
    let refused = refusal(served.client().follow("job", Feed::Outputs, None, Start::After(0)));
    assert!(matches!(refused, Error::Gone { first: 2001 }), "{refused}");
}

#[test]
fn a_folder_that_has_lost_acknowledged_events_is_refused() {
    let mut served = with_history();
    edit(&files(&served.folder(), "journal-")[0], |bytes| bytes.truncate(24));
    assert_says(refusal(served.open()), "the journal ends before entry");

    let mut served = Served::with(|config| config.limits.disk_bytes_max = 1 << 20);
    served.client().put("job", ALL);
    (0..3).for_each(|at| _ = served.restart().send(&trades(at..at + 1)));
    served.stop();
    files(&served.folder(), "checkpoint-").iter().for_each(|path| edit(path, Vec::clear));
    assert_says(refusal(served.open()), "no whole checkpoint reaches the start of the journal");
}

#[test]
fn a_removal_is_replayed_and_frees_the_files() {
    let mut served = with_history();
    served.open().unwrap();
    served.client().remove("job").unwrap();
    assert_eq!(served.crash().list(), []);
    let client = served.restart();
    assert_eq!(files(&served.folder().join("feeds/job"), "").len(), 0);
    assert_eq!(client.put("job", ALL).version, 1);
    client.send(&trades(0..1));
    assert_eq!(client.lines("job", Feed::Outputs, None, Start::After(0)), [(3001, trades(0..1).trim_end().to_owned())]);
    assert!(matches!(refusal(client.follow("job", Feed::Outputs, None, Start::After(7))), Error::Gone { first: 3001 }));
}

#[test]
fn a_client_whose_folder_cannot_be_written_stops_alone_and_loses_nothing() {
    let mut served = Served::new();
    let (client, other) = (served.client(), served.service().client("other").unwrap());
    client.put("job", ALL);
    other.put("job", ALL);
    let obstacle = served.folder().join("feeds");
    fs::write(&obstacle, "").unwrap();
    client.send(&trades(0..1000));
    until(|| client.status().failure.is_some());
    until(|| client.offer("trades", "", None).is_err());
    assert_says(refusal(client.offer("trades", "", None)), "cannot make");
    other.send(&trades(0..1000));
    assert!(other.outputs("job") == trades(0..1000) && !served.service().is_ready());

    fs::remove_file(obstacle).unwrap();
    assert!(served.crash().outputs("job") == trades(0..1000));
}

#[test]
fn one_process_has_the_folder_at_a_time() {
    let served = Served::new();
    assert_says(refusal(Service::open(served.config.clone())), "another process is using");
}
