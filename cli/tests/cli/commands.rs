//! `check`, `test`, `infer`, `completions`, and the flags of `run` that stand alone.

use crate::{ECHO, Scratch, sample, samples};

const LIMITED: &str = r#"
event Sample { time: time, value: int }
param limit = 5
input samples: Sample
output high = samples | filter(.value > limit)
test "six is high" {
  send samples { value: 6 }
  expect high { value: 6 }
}
"#;

#[test]
fn check_goes_through_every_program_and_shows_the_source_line() {
    let scratch = Scratch::new(ECHO).with("bad.flow", &ECHO.replace("true", ".valeu > 1"));
    scratch.tappet("check p.flow").exits(0).prints("");
    scratch.tappet("check bad.flow p.flow").exits(2).says("bad.flow:3").says("filter(.valeu > 1)").says("ok: p.flow");
    scratch.tappet("check absent.flow").exits(2).says("cannot read absent.flow");
}

#[test]
fn check_refuses_an_input_that_no_run_could_read() {
    let scratch = Scratch::new("input logins: { user: text } matching '(?<usr>.*)'\noutput all = logins\n");
    scratch.tappet("check p.flow").exits(2).says("p.flow").says("`logins`").says("has no group `(?<user>…)`");
}

#[test]
fn an_extern_fn_can_be_checked_but_not_run() {
    let scratch =
        Scratch::new(&format!("extern fn wanted(n: int) -> bool\n{}", ECHO.replace("true", "wanted(.value)")));
    scratch.tappet("check p.flow").exits(0);
    scratch.tappet("run p.flow").exits(2).says("p.flow:1: nothing supplies `extern fn wanted`");
}

#[test]
fn a_file_that_is_used_twice_by_different_paths_is_one_file() {
    let program = "use \"lib/a.flow\"\nuse \"./types.flow\"\ninput samples: Sample\noutput kept = samples | all()\n";
    let scratch = Scratch::new(program)
        .with("types.flow", "\u{feff}event Sample { time: time, value: int }\r\n")
        .with("lib/a.flow", "use \"../types.flow\"\noperator all(s: stream) = s | filter(true)\n");
    scratch.piped("run p.flow", &sample(0, 1)).exits(0).prints(&sample(0, 1));
}

#[test]
fn test_reports_each_block_and_fails_with_its_line() {
    let scratch = Scratch::new(LIMITED);
    scratch.tappet("test p.flow").exits(0).prints("ok     p.flow: six is high\n1 passed, 0 failed\n");
    let ran = scratch.tappet("test p.flow --set limit=6").exits(1);
    assert!(ran.out.starts_with("FAILED p.flow: six is high\n       p.flow:8: "), "{ran:#?}");
}

#[test]
fn set_overrides_a_param_and_refuses_one_that_is_not_there() {
    let (scratch, input) = (Scratch::new(LIMITED), samples(&[(0, 3), (1, 9)]));
    scratch.piped("run p.flow", &input).exits(0).prints(&sample(1, 9));
    scratch.piped("run p.flow --set limit=9 --set limit=2", &input).exits(0).prints(&input);
    scratch.piped("run p.flow --set limt=2", &input).exits(2).says("limt");
    scratch.piped("run p.flow --set limit=high", &input).exits(2).says("limit");
}

#[test]
fn what_infer_prints_reads_its_sample() {
    let scratch = Scratch::new("").with("samples.csv", "Time;Value\n2024-01-01 00:00:01;7\n");
    let declarations = scratch.tappet("infer samples.csv").exits(0).out;
    let scratch = scratch.with("p.flow", &format!("{declarations}\noutput all = samples\n"));
    scratch.tappet("run p.flow samples.csv").exits(0).prints(&sample(1, 7));
}

#[test]
fn completions_know_the_flags_and_no_hidden_command() {
    for shell in ["bash", "zsh", "fish"] {
        let script = Scratch::new("").tappet(&format!("completions {shell}")).exits(0).out;
        assert!(script.contains("step-budget") && !script.contains("node-job"), "{shell}");
    }
}

#[test]
fn pending_timers_are_counted_and_until_fires_them() {
    let scratch = Scratch::new(&ECHO.replace("filter(true)", "by .value | silence(5s)"));
    let input = samples(&[(0, 1), (2, 2)]);
    scratch.piped("run p.flow", &input).exits(0).prints("").says("2 timers still pending");
    scratch.piped("run p.flow --until 2024-01-01T00:00:05Z", &input).prints(&sample(5, 1)).says("1 timer still");
    scratch.piped("run p.flow --until +5s", &input).prints(&samples(&[(5, 1), (7, 2)]));
}

#[test]
fn tuning_changes_no_byte() {
    let scratch = Scratch::new(&ECHO.replace("filter(true)", "by .value | sliding(10s, { count: count() })"));
    let input = samples(&(0..200).map(|index| (index / 2, i64::from(index) % 7)).collect::<Vec<_>>());
    let expected = scratch.piped("run p.flow --interpret", &input).exits(0).says("read 200 events and wrote 200").out;
    for flags in ["--workers 1", "--slices kept.sliding=3 --slices 2", "--batch 7 --linger 0", "--rate 20_000"] {
        let ran = scratch.piped(&format!("run p.flow --quiet {flags}"), &input).exits(0).prints(&expected);
        assert_eq!(ran.err, "");
    }
}

#[test]
fn limits_fail_the_run_and_say_where() {
    let input = samples(&(0..900).map(|index| (index, index.into())).collect::<Vec<_>>());
    let scratch = Scratch::new(&ECHO.replace("filter(true)", "running({ all: collect(.value) }) | filter(false)"));
    scratch.piped("run p.flow --max-state 1K --batch 16", &input).exits(1).says("kept.running");
    let scratch = Scratch::new(&ECHO.replace(": Sample\n", ": Sample late 1h\n"));
    scratch.piped("run p.flow --max-reorder 100", &input).exits(1).says("input `samples` holds back more than 100");
}

#[test]
fn what_many_turns_give_in_one_step_has_a_limit() {
    let program = "input notes: { time: time }
        machine Times(any: stream, count: int) {
          var long = repeat(\"x\", 100000)
          on any { for i in range(count) { emit { i, long } } }
        }
        output copies = notes | Times(40) | Times(40)";
    let scratch = Scratch::new(program).with("in.csv", "time\n2024-01-01T00:00:00Z\n");
    for engine in ["", "--interpret"] {
        let ran = scratch.tappet(&format!("run p.flow in.csv --max-state 64M {engine}"));
        ran.exits(1).says("gave more than 67108864 bytes for one batch");
    }
}

#[test]
fn state_is_limited_by_the_memory_that_there_is() {
    let program = "input notes: { time: time, note: text }
        machine Keep(note: stream) {
          var all: list<text>
          on note { for i in range(100000) { all.push(\"{i}{note.note}\") } }
        }
        output none = notes | Keep()";
    let note = format!("{{\"time\":\"2024-01-01T00:00:00Z\",\"note\":\"{}\"}}\n", "x".repeat(100_000));
    let scratch = Scratch::new(program).with("in.jsonl", &note);
    let mut limited = std::process::Command::new("sh");
    limited.args([
        "-c",
        "ulimit -d 1000000; exec \"$0\" run p.flow in.jsonl --workers 1",
        env!("CARGO_BIN_EXE_tappet"),
    ]);
    let output = limited.current_dir(scratch.path(".")).output().unwrap();
    crate::Ran::from(output).exits(1).says("the state has passed its limit of 512000000 bytes");
}

#[test]
fn late_any_sorts_on_disk() {
    let events: Vec<_> = (0..3000).map(|index| (index * 7 % 3000, index.into())).collect();
    let mut sorted = events.clone();
    sorted.sort_unstable();
    let scratch = Scratch::new(&ECHO.replace(": Sample\n", ": Sample late any\n")).with("in.jsonl", &samples(&events));
    scratch.tappet("run p.flow in.jsonl --sort-memory 1K").exits(0).prints(&samples(&sorted));
    let output = scratch.command("run p.flow in.jsonl --sort-memory 1K").env("TMPDIR", "absent").output().unwrap();
    crate::Ran::from(output).exits(1).says("cannot sort input `samples` in absent");
}
