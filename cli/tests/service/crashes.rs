//! `kill -9` under load.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use crate::support::until;
use crate::{assert_same, sales, shop};

const KILLS: usize = 20;

#[test]
fn twenty_kills_under_load_lose_and_double_nothing() {
    let scratch = shop(0);
    let mut service = scratch.deployed("--checkpoint-every 20ms");
    let mut watcher = service.start("watch p --from-start --retry-for 2m");
    let mut sender = service.start("send --to sales --batch-bytes 4K --retry-for 2m");
    let (mut pipe, is_over) = (sender.child.stdin.take().unwrap(), AtomicBool::new(false));
    let count = thread::scope(|scope| {
        let feeder = scope.spawn(|| {
            let mut count = 0;
            while !is_over.load(Ordering::Relaxed) && pipe.write_all(sales(count..count + 50).as_bytes()).is_ok() {
                count += 50;
            }
            count
        });
        let killer = scope.spawn(|| {
            for kill in 0..KILLS {
                // Each life takes some posts, and they end at different points of its checkpoints.
                let (http, posts) = (service.http(), 1 + kill as u64 * 7 % 11);
                until(|| http.0.status(None).is_ok_and(|it| it.streams.iter().any(|stream| stream.posts >= posts)));
                service.restart();
            }
        });
        let killed = killer.join();
        is_over.store(true, Ordering::Relaxed);
        killed.inspect_err(|_| sender.kill()).unwrap();
        feeder.join().unwrap()
    });
    drop(pipe);
    sender.end().exits(0).says("trying again");
    service.restart();

    scratch.write("in.jsonl", sales(0..count));
    let expected = scratch.expected("in.jsonl");
    assert_eq!(expected.lines().count(), count);
    assert_same(&service.outputs("p"), &expected);
    // A doubled batch would be late, and so would not show in the outputs.
    service.tappet("watch p --rejects --no-follow").exits(0).prints("");
    watcher.until(|watcher| watcher.out().len() >= expected.len());
    assert_same(&watcher.out(), &expected);
}

#[test]
fn an_acknowledged_deployment_or_removal_survives_a_kill() {
    let scratch = shop(20);
    let mut service = scratch.deployed("");
    service.tappet("deploy p.flow --name gone").exits(0);
    service.tappet("deploy p.flow --set least=100").exits(0);
    service.tappet("program remove gone").exits(0);
    service.restart();
    service.tappet("send in.jsonl --to sales").exits(0);
    assert_eq!(service.outputs("p"), scratch.expected("in.jsonl --set least=100"));
    service.tappet("program show gone").exits(1);
}

#[test]
fn a_damaged_feed_ends_watch_with_the_cause() {
    let scratch = shop(2_000);
    let mut service = scratch.deployed("");
    service.tappet("send in.jsonl --to sales").exits(0);
    service.stop().exits(0);
    let files = fs::read_dir(scratch.path("state/clients/local/feeds/p")).unwrap().map(|entry| entry.unwrap().path());
    let file = files.min().unwrap();
    fs::write(&file, fs::read_to_string(&file).unwrap().replacen("count", "mount", 1)).unwrap();
    service.restart();
    let ran = service.start("watch p --from-start").end().exits(1).says("is damaged");
    assert_eq!(ran.err.matches("trying again").count(), 1);
    assert!(service.process.err().contains("is damaged"));
}
