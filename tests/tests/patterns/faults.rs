//! A fault names the user's line, and costs the other attempts no more than the rest of that event.

use crate::harness::{compile, outcome};

/// `lines` are those of the faults. The pattern's head is line 1.
#[track_caller]
fn check(options: &str, body: &str, script: &str, expected: &[&str], lines: &[u64]) {
    let program = compile(&format!("pattern P(a: Item, b: Item) within 10s {options} {{\n{body}\n}}"));
    let (matches, outcome) = outcome(&program, script, Some(100));
    assert_eq!(matches, expected);
    assert_eq!(outcome.rejects.iter().map(|reject| reject.place.line).collect::<Vec<_>>(), lines);
    assert!(outcome.rejects.iter().all(|reject| reject.cause == "division by zero"));
    assert_eq!(outcome.report.pending_timers, 0);
}

#[test]
fn a_fault_in_the_emit_loses_only_its_match() {
    let emit = "emit { share: 12 // x.v }";
    check("overlapping", &format!("x: a\ny: b\n{emit}"), "0a1 0a0 0a2 0a0 0a3 1b", &["1: 12", "1: 6", "1: 4"], &[4, 4]);
    check("", &format!("x: a\nnot b\n{emit}"), "0a0 0a1 0a0 0a2 1a3", &["10: 12", "10: 6", "11: 4"], &[4, 4]);
}

#[test]
fn a_match_whose_emit_faults_still_uses_up_its_events() {
    for options in ["", "strict"] {
        check(options, "x: a{3}\nemit { share: 12 // x[0].v }", "0a0 1a1 2a2 3a3 4a4", &["4: 6"], &[3]);
    }
}

#[test]
fn an_event_that_faults_a_guard_leaves_the_attempts_open() {
    for guard in ["12 // b.v > 0", "x.v // b.v > 0"] {
        let body = format!("x: a\ny: b if {guard}\nemit {{ x.n }}");
        check("overlapping", &body, "0a5 1a6 2b0 3b1", &["3: 0", "3: 1"], &[3]);
        check("strict", &body, "0a5 2b0 3b1", &["3: 0"], &[3]);
    }
}

#[test]
fn an_attempt_that_faults_a_guard_does_not_block_the_others() {
    let body = "x: a\ny: b if b.v // x.v > 0\nemit { x.n }";
    check("overlapping", body, "0a1 0a0 0a1 1b5 2b5 20a1 21b5", &["1: 0", "2: 2", "21: 5"], &[3, 3]);
}

#[test]
fn an_attempt_that_cannot_be_indexed_is_dropped() {
    let script = format!("0a0 {} 0a12 1b12", "0a1 ".repeat(10));
    check("", "x: a\nnot b if b.v == 12 // x.v\nemit { x.n }", &script, &["10: 11"], &[3]);
}

#[test]
fn an_earlier_conjunct_on_the_same_values_prevents_the_fault() {
    let script = format!("0a0 {} 0a6 1b0 1b3", "0a1 ".repeat(10));
    let body = "x: a\ny: b if b.v != 0 and 12 // b.v > 0 and x.v != 0 and b.v > 12 // x.v\nemit { x.n }";
    check("", body, &script, &["1: 11"], &[]);
}
