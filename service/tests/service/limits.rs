//! What happens at each of a client's limits.

use std::fs;
use std::time::Duration;

use tappet_service::{Deployment, Error, Feed, Post, Start, block_on};

use crate::support::*;

#[test]
fn programs_and_streams_are_counted_and_a_replacement_frees_its_own() {
    let served = Served::with(|config| (config.limits.programs_max, config.limits.streams_max) = (2, 2));
    let client = served.client();
    let deploy = |name, streams: &[&str]| {
        let inputs: String = streams.iter().map(|it| format!("input {it}: Tick\noutput all_{it} = {it}\n")).collect();
        let source = inputs + "event Tick { time: time }";
        client.deploy(name, &Deployment { source, ..Deployment::default() })
    };
    deploy("one", &["a"]).unwrap();
    assert_says(refusal(deploy("two", &["b", "c"])), "at most 2 streams");
    deploy("two", &["a", "b"]).unwrap();
    assert_says(refusal(deploy("three", &["a"])), "at most 2 programs");
    deploy("two", &["c"]).unwrap();
    assert_eq!(Vec::from_iter(client.status().streams.into_iter().map(|it| it.name)), ["a", "c"]);
}

#[test]
fn requests_that_are_too_large_are_refused() {
    let served = Served::with(|config| (config.limits.source_bytes_max, config.limits.post_bytes_max) = (200, 100));
    let client = served.client();
    client.put("job", ALL);
    let padded = Deployment { files: [("a.flow".to_owned(), "#".repeat(200))].into(), ..program(ALL) };
    assert!(matches!(refusal(client.deploy("job", &padded)), Error::TooLarge(_)));
    assert!(matches!(refusal(client.offer("trades", &"\n".repeat(101), None)), Error::TooLarge(_)));
    client.offer("trades", &"\n".repeat(100), Some(&"k".repeat(255))).unwrap();
    for key in [String::new(), "k".repeat(256)] {
        assert!(matches!(refusal(client.offer("trades", "", Some(&key))), Error::Invalid(_)));
    }
}

#[test]
fn only_the_newest_keys_are_remembered() {
    let mut served = Served::with(|config| config.limits.idempotency_keys_max = 2);
    served.client().put("job", ALL);
    let is_known = |served: &Served, key| served.client().offer("trades", "", Some(key)).unwrap().duplicate;
    assert_eq!(["a", "b"].map(|key| is_known(&served, key)), [false, false]);
    served.restart();
    assert!(!is_known(&served, "c"));
    served.crash();
    assert_eq!(["b", "c", "a"].map(|key| is_known(&served, key)), [true, true, false]);
}

#[test]
fn a_full_backlog_takes_nothing_until_there_is_room() {
    let served = Served::with(|config| config.limits.backlog_bytes_max = 1);
    let client = served.client();
    client.put("job", ALL);
    let post =
        |at: u64| client.post(Post { stream: "trades".into(), bytes: trades(at..at + 1).into(), ..Post::default() });
    let (mut taken, mut refusals) = (0, 0);
    while refusals < 20 {
        match post(taken) {
            Ok(_) => taken += 1,
            Err(error) => {
                assert!(matches!(error, Error::Busy));
                refusals += 1;
                block_on(client.room());
            }
        }
    }
    assert!(taken >= 19);
    assert_eq!(client.outputs("job"), trades(0..taken));
}

#[test]
fn a_slow_reader_holds_nothing_back_and_is_told_what_it_missed() {
    let mut served = Served::with(|config| config.limits.feed_bytes_max = 200 << 10);
    let client = served.client();
    client.put("job", ALL);
    let mut slow = client.follow("job", Feed::Outputs, None, Start::Oldest).unwrap();
    for at in 0..10 {
        client.send(&trades(at * 1000..at * 1000 + 1000));
        client.settle();
    }
    let Error::Gone { first } = refusal(slow.try_next()) else { panic!("it is told") };
    let kept = files(&served.folder().join("feeds/job"), "").into_iter().map(|it| fs::metadata(it).unwrap().len());
    assert!((100 << 10..=200 << 10).contains(&kept.sum::<u64>()));
    assert!(matches!(refusal(client.follow("job", Feed::Outputs, None, Start::After(first - 2))), Error::Gone { .. }));
    let lines = served.restart().lines("job", Feed::Outputs, None, Start::Oldest);
    assert!(lines.iter().map(|(id, line)| (*id, line.as_str())).eq((first..).zip(trades(first - 1..10_000).lines())));
}

#[test]
fn the_folder_stays_within_its_limit_however_much_is_posted() {
    let served = Served::with(|config| {
        (config.limits.disk_bytes_max, config.checkpoint_every) = (1 << 20, Duration::from_millis(10));
    });
    let client = served.client();
    client.put("job", TOTALS);
    for at in 0..100 {
        let text = trades(at * 500..at * 500 + 500);
        until(|| client.offer("trades", &text, None).inspect_err(|it| assert!(matches!(it, Error::Limit(_)))).is_ok());
        client.settle();
    }
    assert_eq!(client.status_of("job").events, 50_000);
    let paths = [files(&served.folder(), ""), files(&served.folder().join("feeds/job"), "")].concat();
    let bytes: u64 = paths.iter().filter_map(|path| Some(fs::metadata(path).ok()?.len())).sum();
    assert!(bytes < 5 << 18, "{bytes}");
}

#[test]
fn many_quiet_programs_need_no_files() {
    let mut served = Served::new();
    let client = served.client();
    (0..40).for_each(|price| {
        _ = client.put(&format!("p{price}"), &format!("output out = trades | filter(.price % 40 == {price})"))
    });
    client.send(&trades(0..5000));
    let client = served.restart();
    let outputs: usize = (0..40).map(|price| client.outputs(&format!("p{price}")).lines().count()).sum();
    assert_eq!((outputs, served.folder().join("feeds").exists()), (5000, false));
}
