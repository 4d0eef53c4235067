//! `--record`, and running what it wrote.

use crate::*;

const EVERYTHING: &str = "
event Reading {
  time: time
  level: float
  note: text?
  wait: duration
  ok: bool
  at: { x: int, y: int }
  tags: list<text>
  seen: set<int>
  counts: map<text, float>
}
event Name { x: int, name: text }
input readings: Reading late 2s
input names: Name
output all = lookup(readings, names, .at.x, .x)
output table = names
output faults = readings | map({ share: 10 % .at.y })
output quiet = readings | map({ x: .at.x }) | by .x | silence(3s)
output counted = readings | tumbling(1d, { count: count() })
";

fn reading(second: u64, y: u64) -> String {
    let values =
        r#""level":0.30000000000000004,"wait":"1.5ms","ok":true,"tags":["é\n\"a text that is long\""],"seen":[2,1]"#;
    let time = format!("2024-01-01T00:00:{second:02}.000000001Z");
    format!(r#"{{"time":"{time}",{values},"at":{{"x":{},"y":{y}}},"counts":{{"a":-0.0,"b":1e300}}}}"#, second % 2)
}

fn with_readings() -> Scratch {
    let lines = [reading(1, 1), reading(3, 0), reading(2, 1), "{".to_owned(), reading(20, 1), reading(4, 1)];
    Scratch::new(EVERYTHING).with("in.jsonl", &text(&lines)).with("names.csv", "x,name\n1,odd\n")
}

const FILES: &str = "run p.flow readings=in.jsonl names=names.csv --until +1m";

#[test]
fn a_run_of_files_replays_with_every_kind_of_value_and_reject() {
    let scratch = with_readings();
    let ran = scratch.tappet(&format!("{FILES} --record all.jsonl --rejects first.jsonl")).exits(3);
    assert!(["late", "malformed", "fault"].iter().all(|kind| scratch.read("first.jsonl").contains(kind)));
    for flags in ["--interpret --batch 1", "--workers 2 --state state --checkpoint-every 2"] {
        let line = format!("run p.flow --input all.jsonl --rejects second.jsonl --record again.jsonl {flags}");
        scratch.tappet(&line).exits(3).prints(&ran.out);
        assert_eq!(scratch.read("second.jsonl"), scratch.read("first.jsonl"));
        scratch.tappet("run p.flow again.jsonl --interpret").exits(3).prints(&ran.out);
    }
}

#[test]
fn a_recording_of_format_version_1_is_read_and_a_later_one_is_refused() {
    let recording = include_str!("version-1/recording.jsonl");
    let scratch = with_readings().with("all.jsonl", recording).with("out.jsonl", "kept");
    scratch.tappet("run p.flow all.jsonl").exits(3).prints(&scratch.tappet(FILES).out);
    scratch.write("all.jsonl", recording.replacen(":1}", ":2}", 1));
    scratch
        .tappet("run p.flow all.jsonl -o out.jsonl")
        .exits(1)
        .says("all.jsonl:1: the recording has format version 2");
    assert_eq!(scratch.read("out.jsonl"), "kept");
}

#[test]
fn a_live_run_replays_to_the_same_bytes_whether_it_was_stopped_or_killed() {
    let program = format!("{TIMED}output counted = pings | tumbling(100000d, {{ count: count() }})\n");
    for (signal, status) in [(libc::SIGINT, 0), (libc::SIGKILL, -1)] {
        let scratch = Scratch::new(&program);
        let mut run = scratch.start("run p.flow tcp://127.0.0.1:0 --record all.jsonl");
        let mut stream = connect(&mut run, 0);
        for round in 0..2 {
            send(&mut stream, &pings(round..round + 1));
            run.until(|run| run.out().matches("\"n\":-1}\n").count() as u64 > round);
        }
        run.signal(signal);
        let ran = run.end().exits(status);
        assert_eq!(ran.out.contains("\"count\":2"), status == 0);
        if status != 0 {
            scratch.write("all.jsonl", scratch.read("all.jsonl") + "{\"tick\":\"20");
            let finished = scratch.tappet("run p.flow all.jsonl --until +0s").exits(0).says("cut short");
            assert!(finished.out.contains("\"count\":2"));
        }
        scratch.tappet("run p.flow all.jsonl").exits(0).prints(&ran.out);
    }
}

#[test]
fn a_changed_program_replays_what_fits_and_says_what_does_not() {
    let scratch = Scratch::new(TOTALS);
    let expected = from_file(&scratch, &pings(0..3));
    scratch.tappet("run p.flow whole.jsonl --record all.jsonl").exits(0);
    let changed = |from: &str, to: &str| {
        scratch.write("p.flow", TOTALS.replace(from, to));
        scratch.tappet("run p.flow all.jsonl")
    };
    changed("key: int, n: int", "n: int, more: int = 4, key: int, note: text?").exits(0).prints(&expected);
    changed("key: int", "key: int, more: int")
        .exits(1)
        .says("all.jsonl:2: the field `more` of `pings` was not recorded");
    changed("key: int", "key: text").exits(1).says("not recorded as `text`");
    changed("pings", "others").exits(0).says("no input `pings`").prints("");

    scratch.tappet("run p.flow all.jsonl whole.jsonl").exits(2).says("give it alone");
    scratch.tappet("run p.flow all.jsonl --record all.jsonl").exits(2).says("an input of this run");
    scratch.tappet("run p.flow whole.jsonl --record all.jsonl.gz").exits(2).says("compress it after the run");
}
