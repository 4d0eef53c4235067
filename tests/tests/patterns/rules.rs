//! One small case for each rule, with its answer worked out from the manual.

use tappet::Compiler;

use crate::harness::{PRELUDE, compile, compile_with, outcome};

#[track_caller]
fn check(options: &str, body: &str, script: &str, expected: &[&str]) {
    let program = compile(&format!("pattern P(a: Item, b: Item) within 10s {options} {{ {body} }}"));
    let (matches, outcome) = outcome(&program, script, Some(100));
    assert_eq!((matches, outcome.rejects), (expected.iter().map(|it| it.to_string()).collect(), vec![]));
    assert_eq!(outcome.report.pending_timers, 0);
}

const PAIR: &str = "x: a; y: b; emit { x: x.n, y: y.n }";

#[test]
fn an_attempt_must_finish_in_less_than_the_span() {
    check("", PAIR, "0a 9b 20a 30b", &["9: 0,1"]);
    check("strict", PAIR, "0a 9b 20a 30b", &["9: 0,1"]);
}

#[test]
fn the_oldest_attempt_wins_unless_they_overlap() {
    check("", PAIR, "0a 1a 2b 3b", &["2: 0,2"]);
    check("overlapping", PAIR, "0a 1a 2b 3b", &["2: 0,2", "2: 1,2"]);
}

#[test]
fn the_last_event_of_a_match_can_start_the_next() {
    for options in ["", "strict"] {
        check(options, "xs: a{3}; emit { xs: xs.map(.n) }", "0a 1a 2a 3a 4a", &["2: [0,1,2]", "4: [2,3,4]"]);
    }
}

#[test]
fn the_furthest_step_that_fits_takes_the_event() {
    let body = "x: a; ys: b?; z: b if b.v > 0; emit { ys: ys.len(), z.n }";
    check("", body, "0a 1b1 2a 3b0 4b0 5b1", &["1: 0,1", "5: 1,5"]);
    check("", "x: a; not b; z: b if b.v > 0; emit { z.n }", "0a 1b1 2a 3b0 4b1", &["1: 1"]);
}

#[test]
fn a_not_waits_until_the_step_before_has_enough() {
    check("", "xs: a{2}; not b; emit { xs: xs.map(.n) }", "0a 1b 2a 20a 21a 22b", &["10: [0,2]"]);
}

#[test]
fn a_final_repeat_finishes_when_full_broken_or_out_of_time() {
    let body = "x: a; ys: b{2,3} if b.v > 0; emit { ys: ys.len() }";
    check("", body, "0a 1b1 2b1 3b1 20a 21b1 22b0 23b1 24b0 40a 41b1 42b1 60a 61b1", &["3: 3", "24: 2", "50: 2"]);
}

#[test]
fn the_end_of_the_input_finishes_a_repeat_but_not_a_not() {
    let at_end = |body: &str| {
        let (matches, outcome) =
            outcome(&compile(&format!("pattern P(a: Item, b: Item) within 10s {{ {body} }}")), "0a 1a", None);
        (matches, outcome.report.pending_timers)
    };
    assert_eq!(at_end("xs: a+; emit { xs: xs.len() }"), (vec!["1: 2".to_owned(), "1: 1".to_owned()], 0));
    assert_eq!(at_end("x: a; not b; emit { x.n }"), (vec![], 1));
    assert_eq!(at_end(PAIR), (vec![], 0));
}

#[test]
fn counts_spans_and_tests_can_be_parameters() {
    let pattern = "
        param least = 2
        pattern P(a: stream, b: Item, big: fn, spare: int, span: duration = 5s) within span * 2 {
          xs: a{least, least + 1} if big(a)
          ys: b{spare, 2} if b.v == 0
          z: b if b.v == 1
          emit { xs: xs.len(), ys: ys.len() }
        }";
    for (spare, expected) in [(0, "9: 3,0"), (1, "23: 2,1")] {
        let pipes =
            format!("output matches = P(items | filter(.side == 0), items | filter(.side == 1), .v > 3, {spare})");
        let script = "0a4 1a1 2a5 3a6 3a7 9b1 20a4 21a4 22b0 23b1";
        assert_eq!(outcome(&compile_with(Compiler::new(), pattern, &pipes), script, None).0[0], expected);
    }
}

#[test]
fn a_shared_stream_reaches_the_attempts_of_every_key() {
    let pattern = "pattern P(a: Item, shared b: Item) within 10s { x: a; y: b; emit { x.n } }";
    let pipes = "output matches = P(items | filter(.side == 0) | by .v, items | filter(.side == 1))";
    assert_eq!(outcome(&compile_with(Compiler::new(), pattern, pipes), "0a2 1a1 2b", None).0, ["2: 1", "2: 0"]);
}

#[test]
fn the_machines_own_names_stay_out_of_the_way() {
    let pattern = "
        param attempts = 1
        param span = 2
        fn range(x: int) -> int { x + 1 }
        pattern P(a: Item, b: Item, oldest: int = 5) within 10s {
          step: a{2}   # `$deadline`
          deadline: b if step.all(id => id.v >= attempts) and
            (b.v ==
              span)
          let place = \"$id `0..1` {oldest}\"
          for attempt in step { emit { place, n: range(attempt.n + deadline.n) } }
        }";
    let (matches, _) = outcome(&compile(pattern), "0a1 1a1 2b2", None);
    assert_eq!(matches, [r#"2: "$id `0..1` 5",3"#, r#"2: "$id `0..1` 5",4"#]);
}

#[test]
fn values_that_cannot_be_keys_can_still_be_compared() {
    let script = format!("{} 1b7", (0..12).map(|v| format!("0a{v} ")).collect::<String>());
    check("", "x: a; y: b if [b.v] == [x.v] and x.v != null; emit { x.n }", &script, &["1: 7"]);
}

#[test]
fn the_machines_text_compiles_as_a_users_own() {
    let source = |text: String| tappet::internal::language::SourceFile { name: "case.flow".into(), text };
    let mut random = tappet_seeds::Random(5);
    for _ in 0..60 {
        let pattern = crate::form::Form::random(&mut random).to_string();
        let text = format!("{pattern}{PRELUDE}{}", crate::harness::PLAIN_PIPES);
        let expanded =
            tappet::internal::with_request(&Compiler::new(), source(text), tappet::internal::language::expand);
        let expanded = expanded.unwrap();
        let again = Compiler::new().compile_text("case.flow", &expanded).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(again.warnings(), None);
    }
}
