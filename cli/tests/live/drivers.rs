//! Two drivers on one JetStream stream.

use crate::support::until;
use crate::*;

/// Publishes a round of pings, and waits until they and then a timeout are in the output.
fn round(nats: &Broker, number: u64) {
    nats.publish("in", 0, pings(number * 300..(number + 1) * 300));
    until(|| {
        let written = nats.read("out");
        numbers(&written).len() as u64 >= (number + 1) * 300 && written[written.len() - 1].contains("\"n\":-1")
    });
}

#[test]
fn with_either_killed_or_frozen_the_output_goes_on_complete_and_without_repeats() {
    let Some(nats) = broker(Scheme::Nats, &[("in", 1), ("out", 1)]) else { return };
    let scratch = Scratch::new(TIMED);
    let line = format!("run p.flow {} -o {}?writer=pair", nats.url("in"), nats.url("out"));
    let lines = [format!("{line} -o a.jsonl --state state"), format!("{line} -o b.jsonl --interpret --batch 7")];
    let (mut a, mut b) = (scratch.start(&lines[0]), scratch.start(&lines[1]));
    round(&nats, 0);
    a.kill();
    round(&nats, 1);
    a = scratch.start(&lines[0]);
    b.signal(libc::SIGSTOP);
    round(&nats, 2);
    b.signal(libc::SIGCONT);
    a.signal(libc::SIGSTOP);
    round(&nats, 3);
    a.signal(libc::SIGCONT);
    // A driver that is told to stop must not close windows that the other keeps open.
    b.signal(libc::SIGTERM);
    b.end().exits(-1);
    round(&nats, 4);
    std::fs::remove_file(scratch.path("b.jsonl")).unwrap();
    b = scratch.start(&lines[1]);
    // A broker that is away at the start is an error, and not an outage.
    b.until(|_| !so_far(&scratch, "b.jsonl").is_empty());
    nats.restart();
    round(&nats, 5);

    let has_all = |name| so_far(&scratch, name) == text(&nats.read("out"));
    a.until(|_| has_all("a.jsonl"));
    b.until(|_| has_all("b.jsonl"));
    assert_eq!(numbers(nats.read("out")), Vec::from_iter(0..1800));
}

#[test]
fn the_outputs_of_a_changed_program_are_not_taken_for_repeats() {
    let Some(nats) = broker(Scheme::Nats, &[("in", 1), ("out", 1)]) else { return };
    nats.publish("in", 0, pings(0..10));
    for (factor, count) in [("31", 10), ("37", 20)] {
        let scratch = Scratch::new(&TOTALS.replace("31", factor));
        let mut run = scratch.start(&format!("run p.flow {} -o {}?writer=pair", nats.url("in"), nats.url("out")));
        run.until(|_| nats.read("out").len() == count);
    }
}
