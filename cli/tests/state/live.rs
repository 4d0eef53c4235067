//! Runs whose sequence depends on timing, which the journal lets them repeat.

use std::fs;

use crate::Scratch;

/// Its output shows the clock, and so when each event arrived and how far each silence went.
const PROGRAM: &str = "
event Ping { time: time as unix_s, n: int }
machine Watch(ping: Ping) {
  var total = 0
  state Waiting { on ping -> Heard { total += ping.n } }
  state Heard {
    on ping -> Heard { total += ping.n }
    after 150ms -> Waiting { emit { quiet: total } }
  }
  on end -> done { emit { quiet: -total } }
}
input pings: Ping live
output silences = Watch(pings)
output heard = pings | filter(true)
";

const FLAGS: &str = "--input-format jsonl --state state --checkpoint-every 1h --rejects rejects.jsonl";

const JOURNAL: &str = "state/journal-00000000000000000001";

fn pings(numbers: std::ops::Range<u64>) -> Vec<String> {
    numbers.map(|n| format!("{{\"time\":{},\"n\":{n}}}\n", 1_704_067_200 + n * 100)).collect()
}

/// The first checkpoint is the only one, so all that follows is repeated from the journal alone.
fn killed_after_two_silences(program: &str) -> (Scratch, String) {
    let scratch = Scratch::new(0);
    scratch.write("p.flow", program);
    let mut running = scratch.start(&format!("{FLAGS} -o out.jsonl"));
    for (numbers, total) in [(1..3, "\"quiet\":3}"), (3..5, "\"quiet\":10}")] {
        running.feed(&pings(numbers));
        running.until(|| scratch.read("out.jsonl").contains(total) && scratch.newest() == 1);
    }
    drop(running);
    scratch.write("in.jsonl", pings(1..6).concat());
    let written = scratch.read("out.jsonl");
    assert!(written.contains("\"quiet\":10}"), "{written}");
    (scratch, written)
}

#[test]
fn stamps_and_ticks_are_repeated_so_that_nothing_written_is_contradicted() {
    let stamped = PROGRAM.replace("time: time as unix_s, ", "");
    for (program, engine) in [(PROGRAM, "--workers 2"), (&stamped, "--interpret")] {
        let (scratch, written) = killed_after_two_silences(program);
        let mut journal = fs::read(scratch.path(JOURNAL)).unwrap();
        journal.extend(b"an entry that is torn by the kill");
        scratch.write(JOURNAL, journal);

        scratch.run(&format!("{FLAGS} -o out.jsonl {engine}")).exits(0).says("resuming").says("read 5 events");
        let whole = scratch.read("out.jsonl");
        assert!(whole.starts_with(&written) && whole.ends_with("\"quiet\":-15}\n"), "{written}\n{whole}");
        assert_eq!(whole.matches("\"n\":").count(), 5);

        let before = scratch.everything();
        scratch.run(&format!("{FLAGS} -o out.jsonl")).exits(0).says("already finished");
        assert!(scratch.everything() == before);
    }
}

#[test]
fn a_rate_loses_nothing() {
    let scratch = Scratch::new(0);
    scratch.write("p.flow", PROGRAM.replace("after 150ms", "after 1h"));
    scratch.write("in.jsonl", pings(1..41).concat());
    scratch.run(&format!("{FLAGS} -o out.jsonl --rate 100")).exits(0).says("read 40 events");
    assert_eq!(scratch.read("out.jsonl").matches("\"n\":").count(), 40);
    assert!(scratch.path(JOURNAL).exists());
}

#[test]
fn a_followed_file_is_resumed_as_it_grows_but_not_once_it_has_lost_records() {
    let (scratch, flags) = (Scratch::new(0), "in.jsonl --follow -o out.jsonl --state state --checkpoint-every 10ms");
    scratch.write("p.flow", PROGRAM.replace("time: time as unix_s, ", "").replace(" live", ""));
    let mut written = String::new();
    for (count, total) in [(3, "\"quiet\":3}"), (5, "\"quiet\":10}"), (6, "\"quiet\":15}")] {
        scratch.write("in.jsonl", pings(1..count).concat());
        let mut running = scratch.start(flags);
        running.until(|| scratch.read("out.jsonl").contains(total) && scratch.newest() > 0);
        drop(running);
        let now = scratch.read("out.jsonl");
        assert!(now.starts_with(&written) && now.contains(total), "{written}\n{now}");
        written = now;
    }
    assert_eq!(written.matches("\"n\":").count(), 5);

    scratch.write("in.jsonl", pings(1..2).concat());
    scratch.run(flags).exits(1).says("a followed file lacks records");
    assert_eq!(scratch.read("out.jsonl"), written);
}
