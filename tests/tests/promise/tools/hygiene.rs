//! Programs whose meaning a careless substitution would change.

use std::fs;

use tappet::Compiler;
use tappet::internal::language::SourceFile;

use super::expand::{INPUTS, check, expanded, try_expand};
use super::source;
use crate::case::Case;
use crate::harness::{Setup, Task};

#[test]
fn a_machines_own_names_hide_none_of_the_programs() {
    let text = check(
        "param start = 2
        param event = 1
        param span = 3s
        param every = 6s
        let item = 1
        output sums = a | tumbling(span, sum(.n * start + event))
        output swapped = a | hopping(span: every, every: span, summary: count())
        machine Over(e: stream, limit: int, test: fn = .n > limit) { on e { let limit = 9; emit { limit, over: test(e) } } }
        output over = a | Over(1)
        output parts = a | flatten([.n, item]) | filter((event) => event.item > start)
        output inner = a | filter(.items.any((event) => event.n > .n))",
    );
    assert!(text.contains("start_of(event_2.time, span)"), "{text}");
}

#[test]
fn the_programs_names_hide_none_of_the_librarys() {
    check(
        "fn saturating_add(n: int) -> int { n - 1 }
        fn drop_while(n: int) -> bool { n > 0 }
        fn range(n: int) -> int { n.saturating_add() }
        fn len(e: E) -> bool { e.n.drop_while() }
        machine Filter(e: E) { on e { emit e } }
        event FilterEvent { n: int }
        let key = a | Filter() | filter(len) | by .k
        output pairs = join(key, b | by .k, 2s)
        output sums = key | sliding(3s, sum(range(.n)))",
    );
}

#[test]
fn a_name_that_cannot_change_and_would_hide_another_is_refused() {
    let error = try_expand(source(&format!("{INPUTS}param now = 1\noutput out = a | throttle(1s)"))).unwrap_err();
    assert!(error.contains("`now`") && error.contains("case.flow:5"), "{error}");
}

#[test]
fn arguments_keep_their_precedence_and_are_worked_out_once() {
    let text = check(
        "machine M(e: stream, f: fn, g: fn, test: fn) {
          var waiting: queue<E>
          on e if not test(e) {
            waiting.push(e); waiting.push(e)
            emit { x: -f(e) * 2, y: f(waiting.pop_front() ?? e), z: e.f() - g(e.n, 1), t: \"{f(e)}\", left: waiting.len() }
          }
        }
        output sums = a | M(.n + .n, (p, q) => p - q, .k or .n > 3)
        output lines = a | M(.n
          + 1, max, if .k { true } else { false })",
    );
    assert!(text.contains("fn f_of"), "{text}");
}

#[test]
fn a_literal_is_not_checked_more_strictly_than_the_call_was() {
    check(
        "event Small { time: time, n: int }
        machine Shrink(e: stream, f: fn) -> Small { on e { emit f(e) } }
        output out = a | Shrink({ .time, .n, .name })",
    );
}

#[test]
fn constants_keep_their_parameters_types() {
    check(
        "machine Scale(e: stream, by_how_much: float, place: { n: int }, more: float = by_how_much * 2) {
          on e { emit { by_how_much, more, place } }
        }
        operator scaled(s: stream, factor: float, since: time) = s | filter(.time > since) | map({ factor })
        output one = a | Scale(3, if true { { n: 1 } } else { { n: 2 } })
        output other = a | scaled(2, \"2020-01-01T00:00:00Z\")",
    );
}

#[test]
fn operators_pass_streams_functions_and_summaries_on() {
    let text = check(
        "# Both ends.
        operator split(s: stream, test: fn) = merge(s | filter(test), s | filter(not test(.)) | map({ ..., n: 0 }))
        operator per(s: stream, k: fn, value: fn, of: summary, span: duration = 4s) = s
          | by k
          # Only those that count.
          | split(value(.) > 0 and .items.any(value({ n: .n, items: [{ n: 1 }] }) > 0))
          | sliding(span, { of, total: sum(value) })
        machine Both(e: E) -> (low: E, high: E) { on e { if e.n < 2 { emit low e } else { emit high e } } }
        operator both(s: E) = s | dedupe(1ms) | Both()
        output one = a | filter(.n != 3) | per(.k, (e) => e.n + e.items.filter(.n > e.n).len(), count())
        output two = per(both(b).low, (e) => e.name, .n, # why two
          max(.x), 2s)",
    );
    assert!(text.contains("# Only those that count.") && text.contains("# why two"), "{text}");
}

#[test]
fn types_that_have_no_name_are_written() {
    check(
        "input c: { time: time, k: bool }
        input d: Row
        event Row { n: int, tags: set<text>, sums: map<text, float?> }
        output one = c | map({ none: null, empty: [], inner: { .k } }) | dedupe(1ms)
        output two = a | lookup(d, .n, .n) | join(a, 1s)",
    );
}

#[test]
fn params_can_still_be_set_and_a_wrong_value_is_still_refused() {
    let text = format!(
        "{INPUTS}param span = 1s\nparam least = 0\nparam tries = 2
        pattern P(e: E) within span * 9 {{ all: e{{tries}}; emit {{ n: all.len() }} }}
        output sums = a | filter(.n >= least) | sliding(span, count())\noutput runs = a | P()"
    );
    let (expansion, task) = (expanded(&source(&text)), Case::new(text.clone(), 1, false).task().unwrap());
    let run = |compiler: Compiler, text: &str| {
        Task { program: compiler.compile_text("case.flow", text).unwrap(), ..task.clone() }.run(Setup::REFERENCE).sinks
    };
    let set = Compiler::new().set("span", "10m").set("least", 2);
    assert_eq!(run(set.clone(), &expansion), run(set.clone(), &text));
    assert_ne!(run(set, &expansion), run(Compiler::new(), &expansion));
    for (name, value, cause) in [("span", "0s", "longer than zero"), ("tries", "3", "written out for a count of 2")] {
        let error = Compiler::new().set(name, value).compile_text("case.flow", &expansion).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn used_files_are_copied_in() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        (
            "deep.flow",
            "param limit = 1\nevent E { n: int }\n# Rounds.\nfn half(e: E) -> int { round(e.n / 2) + limit }",
        ),
        (
            "rules.flow",
            "use \"deep.flow\"\nparam limit = 2\ninput unread: E\nfn unused() { 1 }
            pattern Twice(e: E) within 9s { p: e{2} if e.n > limit; emit { limit } }
            operator halves(s: stream) = s | Twice() | map({ limit, half: half({ n: .limit }) })",
        ),
        (
            "main.flow",
            &format!(
                "use \"rules.flow\"{INPUTS}param limit = 3\nfn round(n: int) -> int {{ n * limit }}
                output out = a | halves() | map({{ ..., mine: round(.half) }})"
            ),
        ),
    ];
    files.iter().for_each(|(name, text)| fs::write(folder.path().join(name), text).unwrap());
    let main = folder.path().join("main.flow");
    let expansion = expanded(&SourceFile { name: main.display().to_string(), text: files[2].1.to_owned() });
    assert!(expansion.contains("# Rounds.") && !expansion.contains("unused"), "{expansion}");

    let copy = Case::new(expansion, 1, false).task().unwrap();
    let original = Task { program: Compiler::new().compile_file(main).unwrap(), ..copy.clone() };
    let lines = copy.run(Setup::REFERENCE).sinks;
    assert_eq!(lines, original.run(Setup::REFERENCE).sinks);
    assert!(lines[0].contains(r#""limit":2,"half":2,"mine":6}"#), "{lines:?}");
}

#[test]
fn an_expansion_that_would_be_huge_is_refused() {
    let mut text = format!("{INPUTS}operator o0(s: stream, t: fn) = s | filter(t)\n");
    for level in 1..10 {
        text += &format!("operator o{level}(s: stream, t: fn) = s | o{}(t(.) and t(.))\n", level - 1);
    }
    let error = try_expand(source(&format!("{text}output out = a | o9(.name != \"{}\")", "x".repeat(50_000))));
    assert!(error.unwrap_err().contains("too long once expanded"));
}
