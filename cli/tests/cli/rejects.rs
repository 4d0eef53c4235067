//! What becomes of records that cannot be handled.

use serde_json::{Value, json};

use crate::{ECHO, Scratch, sample, samples};

#[test]
fn each_kind_is_placed_counted_and_kept_while_the_run_goes_on() {
    let input = [
        sample(30, 1),
        "{\"time\n".to_owned(),
        sample(31, 5).replace('5', "[]"),
        sample(13, 1),
        sample(32, 0),
        sample(33, 2),
    ];
    let scratch = Scratch::new(&ECHO.replace("true", "10 // .value > 0")).with("in.jsonl", &input.concat());
    scratch
        .tappet("run p.flow in.jsonl --rejects rejects.jsonl")
        .exits(3)
        .prints(&samples(&[(30, 1), (33, 2)]))
        .says("rejected: in.jsonl:3: field `value`")
        .says("rejected 4 records (1 malformed, 1 invalid, 1 late, 1 fault)")
        .says("`late 17s` on input `samples`");
    let rejects: Vec<Value> = scratch.read("rejects.jsonl").lines().map(|line| line.parse().unwrap()).collect();
    let places = rejects.iter().map(|reject| json!([reject["file"], reject["line"], reject["kind"], reject["field"]]));
    let expected = json!([
        ["in.jsonl", 2, "malformed", null],
        ["in.jsonl", 3, "invalid", "value"],
        ["in.jsonl", 4, "late", "time"],
        ["p.flow", 3, "fault", null]
    ]);
    assert_eq!(places.collect::<Value>(), expected);
    assert_eq!(rejects[2]["record"], input[3].trim_end());
    assert_eq!(rejects[3]["cause"], "division by zero");
}

#[test]
fn strict_stops_at_the_first_having_written_all_before_it() {
    for flags in ["--interpret", "--batch 1", "--workers 2"] {
        let ran =
            Scratch::new(ECHO).piped(&format!("run p.flow --strict {flags}"), &samples(&[(5, 1), (4, 2), (6, 3)]));
        assert_eq!(ran.exits(1).prints(&sample(5, 1)).says("error: stdin:2: ").err.lines().count(), 1);
    }
}

#[test]
fn only_the_first_few_are_shown() {
    let ran = Scratch::new(ECHO).piped("run p.flow --quiet", &(sample(1, 1) + &sample(0, 1).repeat(50)));
    assert_eq!(ran.exits(3).says("rejected 50 records (50 late)").err.matches("rejected: ").count(), 10);
}

#[test]
fn a_record_cannot_drive_the_terminal() {
    let input = sample(0, 5).replace('5', "\"\\u001b[2J\\n\"");
    Scratch::new(ECHO).piped("run p.flow", &input).exits(3).says("field `value`");
}

#[test]
fn the_step_budget_is_adjustable() {
    let machine = "machine Count(sample: Sample) {
      var left = 0
      on sample { left = sample.value }
      when left > 0 { left -= 1; if left == 0 { emit { value: 0 } } }
    }\n";
    let scratch = Scratch::new(&(ECHO.replace("filter(true)", "Count()") + machine));
    scratch.piped("run p.flow --step-budget 10", &sample(0, 10)).exits(0).prints(&sample(0, 0));
    scratch.piped("run p.flow --step-budget 9", &sample(0, 10)).exits(3).says("step budget");
}

#[test]
fn lines_that_do_not_match_are_counted_and_not_rejected() {
    let program = ECHO.replace(": Sample\n", ": Sample matching '^(?<time>\\S+) value=(?<value>\\d+)'\n");
    let scratch = Scratch::new(&program).with("app.log", "starting\n2024-01-01T00:00:01Z value=4\nstopping\n");
    scratch.tappet("run p.flow app.log").exits(0).prints(&sample(1, 4)).says("skipped 2 lines of app.log");
}
