use tappet_debugger::Scope;

use crate::{THREE, compile, debug, start, stream};

/// The `n` of each input event behind the last event of `out`.
fn behind_last(program: &str, events: &str) -> String {
    let session = debug(program, events);
    let trace = session.trace();
    let out = stream(&trace, "out");
    let causes = trace.causes(out, trace.overview().streams[out].events - 1).unwrap();
    assert!(causes.reproduces && causes.minimal);
    causes.inputs.iter().map(|event| event.cells[2].clone()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_window_s_alert_depends_only_on_what_is_still_in_it() {
    let program = "output out = es | by .k | sliding(10s, { total: sum(.n) }) | filter(.total > 20)";
    assert_eq!(behind_last(program, "0 a 1, 6 a 2, 12 a 3, 13 b 9, 15 a 4, 18 a 5, 19 a 10"), "3 4 5 10");
}

#[test]
fn a_pattern_s_alert_leaves_out_what_it_passed_over() {
    let program = "pattern Rise(e: E) within 1m {
  low: e if e.n < 3
  high: e if e.n > 50
  emit { ..key, low: low.n, high: high.n }
}
output out = es | by .k | Rise()";
    assert_eq!(behind_last(program, "0 a 20, 1 a 2, 2 a 30, 3 b 1, 4 a 40, 5 a 60"), "2 60");
}

#[test]
fn a_timeout_depends_on_the_event_that_set_it_and_a_lookup_on_its_row() {
    assert_eq!(behind_last("output out = es | by .k | silence(5s)", "0 a 1, 3 a 2, 7 b 3, 9 b 4"), "2");
    let lookup = "input table: E\noutput out = es | lookup(table, .k, .k)";
    assert_eq!(behind_last(lookup, "0 a 1 table, 0 b 2 table, 1 a 3 table, 2 b 4, 3 a 5"), "3 5");
}

#[test]
fn the_path_runs_from_the_input_to_the_alert() {
    let session = debug(THREE, "0 a 1, 1 a 1, 2 a 1");
    let trace = session.trace();
    let path = trace.causes(stream(&trace, "alerts"), 0).unwrap().path;
    assert_eq!(path.iter().map(|turn| (turn.node, turn.step)).collect::<Vec<_>>(), [(0, 2), (1, 2), (2, 2)]);
    assert_eq!(trace.causes(stream(&trace, "alerts"), 1).unwrap_err(), "`alerts` has no event 1: it has 1, from 0");
}

#[test]
fn what_is_shown_becomes_a_test_that_passes() {
    let session = debug(THREE, "0 a 1, 1 b 1, 2 a 1, 3 a 0, 4 a 1, 20 c 1");
    let trace = session.trace();
    let block = |scope| trace.test_block("it", scope, |test| compile(&format!("{THREE}\n{test}"))).unwrap();
    assert_eq!(
        block(Scope::Event { stream: stream(&trace, "alerts"), index: 0 }),
        r#"test "it" {
  send es { time: "2024-01-01T00:00:00Z", k: "a", n: 1 }
  send es { time: "2024-01-01T00:00:02Z", k: "a", n: 1 }
  send es { time: "2024-01-01T00:00:04Z", k: "a", n: 1 }
  expect alerts { time: "2024-01-01T00:00:04Z", total: 3 }
  expect nothing
}
"#
    );
    assert!(block(Scope::Key("b")).ends_with("k: \"b\", n: 1 }\n  wait 10s\n  expect nothing\n}\n"));
    assert!(block(Scope::Step(7)).contains("\n  end\n"));
    let other = |test: &str| compile(&format!("{}\n{test}", THREE.replace(">= 2", ">= 3")));
    assert!(trace.test_block("it", Scope::Step(7), other).unwrap_err().starts_with("the test would fail"));
}

#[test]
fn awkward_values_survive_as_literals() {
    let program =
        "input odd: { time: time, t: text, f: float, d: duration, l: list<int>, r: { x: int? }?, s: set<text> }
output out = odd";
    let line = r#"{"stream":"odd","time":"2024-01-01T00:00:00.000000001Z","t":"{a} \"\\ \n\u0000\u2028 é</b>","f":-1e-300,"d":"-90s","l":[-9223372036854775808],"r":{"x":null},"s":[]}"#;
    let session = start(program, line.to_owned(), 1 << 30);
    let block = session.trace().test_block("a \"name\"", Scope::Step(0), |test| compile(&format!("{program}\n{test}")));
    assert_eq!(block.unwrap().matches("f: -1e-300, d: -90s").count(), 2);
}
