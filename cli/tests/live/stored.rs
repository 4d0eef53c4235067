//! A state folder as this format left it.
//!
//! The run was `LINE`, killed after pings 0 to 19. Its checkpoint holds back the first ten, and its journal has the rest.

use crate::*;

const LINE: &str = "run p.flow tcp://127.0.0.1:0?until=end -o out.jsonl --state state";

fn stored() -> Scratch {
    let scratch = Scratch::new(include_str!("version-1/p.flow")).with("out.jsonl", "");
    scratch.write("state/checkpoint-00000002", include_bytes!("version-1/checkpoint"));
    scratch.write("state/journal-00000000000000000001", include_bytes!("version-1/journal"));
    scratch
}

#[test]
fn it_is_resumed() {
    let scratch = stored();
    let mut run = scratch.start(LINE);
    send(&mut connect(&mut run, 0), &pings(20..30));
    run.end().exits(0).says("read 30 events");
    assert_eq!(scratch.read("out.jsonl"), from_file(&scratch, &pings(0..30)));
}

/// The same run and pings, from a pipe. Its checkpoint and its journal have only how far it was read, and a digest.
#[test]
fn that_of_a_pipe_is_resumed_on_the_same_input_and_no_other() {
    let resume = |input: &[String]| {
        let scratch = Scratch::new(&include_str!("version-1/p.flow").replace("late 1h", "late 1h live"));
        scratch.write("state/checkpoint-00000002", include_bytes!("version-1/pipe-checkpoint"));
        scratch.write("state/journal-00000000000000000001", include_bytes!("version-1/pipe-journal"));
        scratch.piped("run p.flow --state state", &text(input))
    };
    resume(&pings(0..30)).exits(0).says("resuming").prints(&from_file(&stored(), &pings(0..30)));
    for changed in [5, 15] {
        let mut input = pings(0..30);
        input[changed] = ping(OLD + changed as u64, 99);
        resume(&input).exits(1).says("the input has changed");
    }
}

#[test]
fn it_is_refused_without_its_journal() {
    let scratch = stored();
    std::fs::remove_file(scratch.path("state/journal-00000000000000000001")).unwrap();
    scratch.tappet(LINE).exits(1).says("the journal in state is missing or cut short");
}

#[test]
fn a_writer_keeps_its_name_unless_its_file_has_a_later_format() {
    let Some(nats) = broker(Scheme::Nats, &[("out", 1)]) else { return };
    let scratch = Scratch::new(TOTALS).with("in.jsonl", &text(&pings(0..1)));
    let line = format!("run p.flow in.jsonl -o {} --state state", nats.url("out"));
    scratch.tappet(&line).exits(0);
    scratch.write("state/writer", include_str!("version-1/writer"));
    scratch.tappet(&line).exits(0).says("already finished");
    assert!(scratch.read("state/writer").ends_with("aa\n"));
    scratch.write("state/writer", "tappet writer 2\n");
    scratch.tappet(&line).exits(1).says("has format version 2");
}
