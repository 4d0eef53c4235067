//! Kills under load, with `--state`.

use std::fs::File;

use crate::support::until;
use crate::*;

const KILLS: u64 = 10;
const EACH: u64 = 600;
const PINGS: u64 = KILLS * EACH + 1;

/// Publishes all the while. Gives the output topic, once it has every event's output.
fn through_kills(broker: &Broker, scratch: &Scratch, partitions: usize, flags: &str) -> Vec<String> {
    // The mock cluster is in this process, so nothing of a killed run can still be on its way to it.
    let settle = if broker.url("out").starts_with("kafka") { "?settle=300ms" } else { "" };
    let (input, output) = (broker.url("in"), broker.url("out"));
    let line = format!("run p.flow {input} -o {output}{settle} -o out.jsonl --state state --record all.jsonl {flags}");
    let publish = |numbers: Range<u64>| {
        let all = pings(numbers);
        (0..partitions).for_each(|part| broker.publish("in", part, all.iter().skip(part).step_by(partitions)));
    };
    for round in 0..KILLS {
        let (start, every) = (round * EACH, ["1h", "20ms", "500"][round as usize % 3]);
        let mut run = scratch.start(&format!("{line} --checkpoint-every {every}"));
        publish(start..start + EACH / 2);
        if round == KILLS / 2 {
            run.until(|_| so_far(scratch, "out.jsonl").contains(&format!("\"n\":{start}")));
            broker.restart();
        }
        publish(start + EACH / 2..start + EACH * 3 / 4);
        run.until(|_| so_far(scratch, "out.jsonl").contains(&format!("\"n\":{}", start + EACH / 2)));
        publish(start + EACH * 3 / 4..start + EACH);
        run.kill();
    }
    // Only the last run can have written this one, and so it has repeated the whole journal.
    publish(KILLS * EACH..PINGS);
    let mut run = scratch.start(&line);
    run.until(|_| numbers(broker.read("out")).len() as u64 >= PINGS);
    run.kill();
    broker.read("out")
}

/// The recording holds the sequence as the last run has it, so output that an earlier run sent must agree with it.
fn assert_once(scratch: &Scratch, written: &[String]) {
    let replayed = scratch.tappet("run p.flow all.jsonl").exits(0).out;
    assert!(replayed.starts_with(&text(written)) && replayed.starts_with(&scratch.read("out.jsonl")));
    let mut seen = numbers(written);
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(0..PINGS));
}

#[test]
fn kafka_with_partitions_and_timeouts() {
    let Some(kafka) = broker(Scheme::Kafka, &[("in", 3), ("out", 1)]) else { return };
    let scratch = Scratch::new(TIMED);
    let written = through_kills(&kafka, &scratch, 3, "--interpret");
    assert!(written.iter().any(|line| line.contains("\"n\":-1")));
    assert_once(&scratch, &written);
}

#[test]
fn jetstream_gives_what_a_file_does() {
    let Some(nats) = broker(Scheme::Nats, &[("in", 1), ("out", 1)]) else { return };
    let scratch = Scratch::new(TOTALS);
    let written = through_kills(&nats, &scratch, 1, "--workers 2");
    assert_once(&scratch, &written);
    assert_eq!(text(&written), from_file(&scratch, &pings(0..PINGS)));
}

#[test]
fn jetstream_on_a_cluster() {
    let Some(nats) = broker(Scheme::Nats, &[("in", 1), ("out", 1)]) else { return };
    let scratch = Scratch::new(TIMED);
    scratch.tappet("cluster init cluster.toml --local 2").exits(0);
    let _nodes = ["node1", "node2"].map(|name| scratch.start(&format!("node cluster.toml --name {name}")));
    let written = through_kills(&nats, &scratch, 1, "--cluster cluster.toml --workers 1");
    assert_once(&scratch, &written);
    let replayed = scratch.tappet("run p.flow all.jsonl --cluster cluster.toml --workers 1").exits(0).out;
    assert!(replayed.starts_with(&text(&written)));
}

#[test]
fn resuming_needs_nothing_that_was_read_and_an_outage_is_waited_out() {
    let Some(nats) = broker(Scheme::Nats, &[("in", 1)]) else { return };
    let (scratch, all) = (Scratch::new(TOTALS), pings(0..200));
    let line = format!("run p.flow {} -o out.jsonl --state state", nats.url("in"));
    nats.publish("in", 0, &all[..100]);
    let mut run = scratch.start(&line);
    run.until(|_| so_far(&scratch, "out.jsonl").lines().count() == 100);
    run.kill();
    nats.jetstream("STREAM.PURGE.in", serde_json::json!({}));
    nats.publish("in", 0, &all[100..]);
    nats.stop();
    let mut run = scratch.start(&line);
    run.until(|run| run.err().contains("trying again"));
    nats.resume();
    let expected = from_file(&scratch, &all);
    run.until(|_| scratch.read("out.jsonl") == expected);
    run.kill();
    scratch.tappet(&line.replace("/in ", "/other ")).exits(2).says("`--input` has changed");
}

#[test]
fn a_file_goes_to_a_broker_once_even_if_no_checkpoint_was_taken() {
    let Some(nats) = broker(Scheme::Nats, &[("out", 1)]) else { return };
    let (scratch, all) = (Scratch::new(TOTALS), pings(0..200));
    let expected = from_file(&scratch, &all);
    let line = format!("run p.flow -o {} --state state --checkpoint-every 1h", nats.url("out"));
    let mut run = scratch.start(&line);
    run.feed(&text(&all[..100]));
    run.until(|_| nats.read("out").len() == 100);
    run.kill();
    scratch.piped(&line, &text(&all)).exits(0);
    assert_eq!(text(&nats.read("out")), expected);
}

#[test]
fn the_journal_is_trimmed_and_the_older_checkpoint_can_still_be_resumed() {
    let scratch = Scratch::new(TOTALS);
    let line = "run p.flow tcp://127.0.0.1:0 -o out.jsonl --state state --checkpoint-every 100";
    let (mut run, all) = (scratch.start(line), pings(0..3000));
    let (mut stream, padding) = (connect(&mut run, 0), " ".repeat(4000));
    for (part, count) in all.chunks(100).zip(1..) {
        send(&mut stream, &Vec::from_iter(part.iter().map(|line| format!("{line}{padding}"))));
        run.until(|_| so_far(&scratch, "out.jsonl").lines().count() == count * 100);
    }
    run.until(|_| state_files(&scratch, "journal-").len() <= 3 && state_files(&scratch, "checkpoint-").len() == 2);
    run.kill();
    scratch.write(&format!("state/{}", state_files(&scratch, "checkpoint-").pop().unwrap()), "torn");
    let mut run = scratch.start(line);
    send(&mut connect(&mut run, 0), &pings(3000..3001));
    let expected = from_file(&scratch, &pings(0..3001));
    run.until(|run| scratch.read("out.jsonl") == expected && run.err().contains("going back to"));
}

#[test]
fn followed_files_merge_and_resume_with_a_bounded_journal() {
    let (scratch, all) = (Scratch::new(TOTALS).with("a.jsonl", "").with("b.jsonl", ""), pings(0..900));
    for (part, count) in all.chunks(300).zip(1..) {
        for (name, first) in [("a.jsonl", 0), ("b.jsonl", 1)] {
            let lines = text(&Vec::from_iter(part.iter().skip(first).step_by(2).cloned()));
            File::options().append(true).open(scratch.path(name)).unwrap().write_all(lines.as_bytes()).unwrap();
        }
        let every = ["1h", "10ms"][count % 2];
        let _run = scratch
            .start(&format!("run p.flow a.jsonl b.jsonl -f -o out.jsonl --state state --checkpoint-every {every}"));
        until(|| so_far(&scratch, "out.jsonl").lines().count() == count * 300);
    }
    let mut seen = numbers(scratch.read("out.jsonl").lines());
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(0..900));
    assert_eq!(state_files(&scratch, "journal"), ["journal-00000000000000000001"]);

    scratch.write("a.jsonl", scratch.read("a.jsonl").replacen("\"key\":0", "\"key\":1", 1));
    scratch.tappet("run p.flow a.jsonl b.jsonl -f -o out.jsonl --state state").exits(1).says("the input has changed");
}
