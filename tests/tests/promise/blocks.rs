//! How `test` blocks run, and what their failures say.

use tappet::internal::engine::interpreter::run_tests;
use tappet::internal::executable;

use crate::harness::compile;
use crate::script::{EVENT, STEP_BUDGET};

const PROGRAM: &str = "input events: E late 2s
machine M(e: E) {
  on e { emit { share: 6 // e.n } }
  after 5s -> done { emit { share: -1 } }
  on end { emit { share: -2 } }
}
output out = events | by .k | M()
";

/// Runs a test of these actions, one to a line. A failure starts with the number of its action.
fn outcome(actions: &[&str]) -> String {
    let text = format!("{EVENT}{PROGRAM}test \"it\" {{\n{}\n}}\n", actions.join("\n"));
    let program = compile(&text, STEP_BUDGET).unwrap_or_else(|error| panic!("{error}"));
    let [outcome] = &run_tests(executable(&program))[..] else { panic!("there is one test") };
    let failure = outcome.failure.as_ref();
    failure.map_or("passed".to_owned(), |failure| {
        format!("{}: {}", failure.place.line - outcome.place.line, failure.message)
    })
}

const SEND: &str = r#"send events { k: "a", n: 2 }"#;

fn send_at(second: u32, n: u32) -> String {
    format!(r#"send events {{ time: time("2020-06-01T00:00:{second:02}Z"), k: "a", n: {n} }}"#)
}

#[test]
fn the_clock_starts_at_a_fixed_date_and_fires_timers_as_it_reaches_them() {
    let fired = r#"expect out { time: time("2024-01-01T00:00:05Z"), share: -1 }"#;
    assert_eq!(
        outcome(&[SEND, "expect out { share: 3 }", "wait 4999ms", "expect nothing", "wait 1ms", fired]),
        "passed"
    );
}

#[test]
fn a_wrong_event_is_shown_beside_the_one_expected() {
    assert_eq!(
        outcome(&[SEND, "expect out { share: 4 }"]),
        "2: the next event of `out` differs in `share`\nexpected: {\"share\":4}\n   found: {\"time\":\"2024-01-01T00:00:00Z\",\"share\":3}"
    );
}

#[test]
fn a_missing_or_unwanted_event_fails() {
    assert!(outcome(&["expect out { share: 3 }"]).starts_with("1: `out` gave no event by 2024-01-01T00:00:00Z"));
    assert!(outcome(&[SEND, SEND, "expect nothing"]).starts_with("3: expected nothing, but `out` gave 2 events"));
}

#[test]
fn a_fault_fails_at_the_send_that_caused_it() {
    let failure = outcome(&[SEND, r#"send events { k: "a", n: 0 }"#, SEND]);
    assert!(failure.starts_with("2: ") && failure.contains("case.flow:4: division by zero"), "{failure}");
}

#[test]
fn sends_are_put_in_order_as_far_as_late_allows() {
    assert_eq!(
        outcome(&[&send_at(3, 1), &send_at(1, 2), "expect out { share: 3 }", "expect out { share: 6 }"]),
        "passed"
    );
    assert!(outcome(&[&send_at(4, 1), &send_at(1, 2)]).starts_with("2: this event is late: it is 3s behind"));
    assert!(outcome(&[&send_at(3, 1), "expect out { share: 6 }", &send_at(2, 2)]).starts_with("3: this event is late"));
}

#[test]
fn the_input_ends_only_when_the_test_says_so() {
    assert_eq!(
        outcome(&[SEND, "expect out { share: 3 }", "expect nothing", "end", "expect out { share: -2 }"]),
        "passed"
    );
}
