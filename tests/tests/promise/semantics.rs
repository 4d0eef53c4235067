//! The fine points of how machines run, each with its right output, in both engines.
//!
//! Engines that agree could still both be wrong.

use tappet::internal::Until;
use tappet::internal::events::time::{SECOND, parse_time};

use crate::harness::{Task, Trace};
use crate::inputs::START;
use crate::script::{EVENT, SETUPS, task};

/// A machine with this body, keyed by `k`. Its second input is shared.
fn machine(body: &str, events: &str) -> Task {
    let text = format!(
        "{EVENT}event Said {{ time: time, k: text, said: text }}\ninput events: E\ninput rules: E\n\
         machine M(e: E, shared rule: E) -> Said {{\n{body}\n}}\noutput out = M(events | by .k, rules)\n"
    );
    task(&text, events)
}

/// Each event as its second, key and saying; then each fault's second and first word; then any pending timers.
fn summary(trace: &Trace) -> String {
    assert_eq!(trace.error, None);
    let second = |time: i64| (time - START) / SECOND;
    let events = trace.sinks[0].lines().map(|line| {
        let event: serde_json::Value = serde_json::from_str(line.split_once(' ').unwrap().1).unwrap();
        let field = |name: &str| event[name].as_str().unwrap();
        format!("{} {} {}", second(parse_time(field("time")).unwrap()), field("k"), field("said"))
    });
    let faults = trace.rejects.iter().map(|fault| {
        let cause = ["budget", "division", "overflow", "element"].into_iter().find(|word| fault.cause.contains(word));
        format!("{} fault {}", second(fault.now.unwrap()), cause.unwrap_or(&fault.cause))
    });
    let pending = (trace.pending_timers > 0).then(|| format!("{} pending", trace.pending_timers));
    events.chain(faults).chain(pending).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn check_task(task: &Task, expected: &str) {
    for setup in SETUPS {
        assert_eq!(summary(&task.run(setup)), expected, "{setup:?}");
    }
}

#[track_caller]
fn check(body: &str, events: &str, expected: &str) {
    check_task(&machine(body, events), expected);
}

#[test]
fn timers_come_before_inputs_of_their_instant_and_in_key_order() {
    let body = r#"on e { emit { ..key, said: "event" } }
        after 5s -> done { emit { ..key, said: "timer" } }"#;
    check(body, "0 b 0, 0 a 0, 5 b 0", "0 b event, 0 a event, 5 a timer, 5 b timer, 5 b event, 1 pending");
}

#[test]
fn only_an_arrow_restarts_after() {
    let body = r#"state S {
          on e if e.n == 1 -> S
          on e { }
          after 5s -> done { emit { ..key, said: "quiet" } }
        }"#;
    check(body, "0 a 0, 0 b 0, 3 a 0, 3 b 1, 20 c 0", "5 a quiet, 8 b quiet, 1 pending");
}

#[test]
fn a_timer_in_the_past_fires_once_in_the_same_step() {
    let body = r#"var due: time?
        on e if e.n == 1 { due = now - 1h }
        on e { }
        at due { emit { ..key, said: "fired" } }"#;
    check(body, "0 a 1, 1 a 0, 2 a 1, 2 a 1", "0 a fired, 2 a fired, 2 a fired");
}

#[test]
fn timers_that_are_due_together_fire_in_written_order() {
    let body = r#"on e { }
        after 2s { emit { ..key, said: "first" } }
        after 1s + 1s { emit { ..key, said: "second" } }"#;
    check(body, "0 a 0, 9 a 0", "2 a first, 2 a second");
}

#[test]
fn a_timer_that_keeps_firing_spends_the_budget_once() {
    let body = r#"state S {
          on e { }
          after 0s -> S { emit { ..key, said: "x" } }
        }"#;
    check(body, "0 a 0, 1 a 0", "0 a x, 0 a x, 0 a x, 0 a x, 0 fault budget");
}

#[test]
fn a_fault_keeps_what_was_done_and_goes_back_to_the_state_found() {
    let body = r#"var total = 0
        state A { on e -> B { total += 1; emit { ..key, said: "before {total}" } } }
        state B { always -> C { total += 10 // e.n } }
        state C { on e { emit { ..key, said: "in C" } } }"#;
    check(body, "0 a 0, 1 a 1, 2 a 0", "0 a before 1, 1 a before 2, 2 a in C, 0 fault division");
}

#[test]
fn an_instance_exists_only_from_its_first_action() {
    let body = r#"var share = 6 // (key.k.len() - 2)
        on e if 1 // e.n > 0 { }
        on end { emit { ..key, said: "exists" } }"#;
    check(body, "0 a 0, 1 b -1, 2 cc 1, 3 d 1", "3 d exists, 0 fault division, 2 fault division");
}

#[test]
fn a_shared_event_reaches_existing_instances_unless_its_handler_faults() {
    let body = r#"shared var limit = 0
        shared on rule { limit = 12 // rule.n }
        on e { }
        on rule { emit { ..key, said: "{limit}" } }"#;
    check(body, "0 x 1 1, 1 b 0, 2 a 0, 3 x 0 1, 4 x 4 1", "4 a 3, 4 b 3, 3 fault division");
}

#[test]
fn the_end_comes_after_the_clock_has_run_on() {
    let body = r#"on e { }
        after 5s { emit { ..key, said: "soon" } }
        after 1m { emit { ..key, said: "late" } }
        on end { emit { ..key, said: "end" } }"#;
    let task = machine(body, "0 b 0, 0 a 0");
    check_task(&task, "0 a end, 0 b end, 4 pending");
    check_task(
        &Task { until: Some(Until::After(5 * SECOND)), ..task },
        "5 a soon, 5 b soon, 5 a end, 5 b end, 2 pending",
    );
}

#[test]
fn every_operand_is_a_copy() {
    let body = r#"var q: queue<int>
        var m: map<int, queue<int>>
        on e {
          q.push_back(q.len())
          q.push_back(q.len())
          for item in q { q.push_back(item + 10) }
          m[0] = q
          m[1] = m[0] ?? q
          m[0].clear()
          let same = q == (if q.pop_front() == 0 { q } else { q })
          emit { ..key, said: "{q} {m} {same}" }
        }"#;
    check(body, "0 a 0", r#"0 a [1,10,11] {"0":[],"1":[0,1,10,11]} false"#);
}

#[test]
fn a_part_of_a_collection_outlives_the_collection() {
    let body = r#"var lists: map<int, list<text>>
        on e {
          lists[0].push("{e.k} has a text that is not inline")
          let list = lists[0]
          if let first = lists[0][0] {
            lists.clear()
            lists[0].push("{e.k} now has another of that length")
            emit { ..key, said: "{first} {list}" }
          }
        }"#;
    check(body, "0 a 0", r#"0 a a has a text that is not inline ["a has a text that is not inline"]"#);
}

#[test]
fn a_strict_run_writes_every_step_before_its_first_reject() {
    let body = r#"on e { emit { ..key, said: "seen" }; emit { ..key, said: "{1 // e.n}" } }"#;
    let task = Task { strict: true, ..machine(body, "0 a 1, 0 b 0, 1 c 0") };
    for setup in SETUPS {
        let trace = task.run(setup);
        assert!(trace.error.as_ref().is_some_and(|error| error.contains("division by zero")), "{trace:?}");
        assert_eq!(summary(&Trace { error: None, ..trace }), "0 a seen, 0 a 1, 0 fault division", "{setup:?}");
    }
}

#[test]
fn state_past_its_limit_fails_the_run_with_the_stage_and_key() {
    let slowly = "var kept: list<int>\non e { for item in range(0, e.n) { kept.push(item) } }";
    let at_once = "var kept = [1]\non e { for item in range(0, e.n) { kept.extend(kept) } }";
    let steady = vec!["1 big 2000"; 1000].join(",");
    for (body, events) in [(slowly, format!("0 small 1, {steady}")), (at_once, "0 small 1, 1 big 50".to_owned())] {
        for setup in SETUPS {
            let error =
                Task { state_bytes_max: 1 << 20, ..machine(body, &events) }.run(setup).error.unwrap_or_default();
            assert!(
                error.contains("1048576") && error.contains("`out.M`") && error.contains("big"),
                "{setup:?}: {error}"
            );
        }
    }
}

#[test]
fn state_that_is_freed_does_not_count_against_the_limit() {
    let body = "var kept: list<int>\non e -> done { for item in range(0, e.n) { kept.push(item) } }";
    check_task(&Task { state_bytes_max: 1 << 20, ..machine(body, &vec!["1 a 2000"; 80].join(",")) }, "");
}
