//! An ill-formed pattern gets one error, which points at the mistake and leads to the fix.

use tappet::Compiler;
use tappet::internal::language::{self, SourceFile};

use crate::harness::{PLAIN_PIPES, PRELUDE};

/// `expected` is `what is underlined | the title | the hint`, for a pattern that is used and one that is not.
#[track_caller]
fn refused(pattern: &str, expected: &str) {
    for pipes in [PLAIN_PIPES, "output all = items"] {
        let text = format!("{pattern}{PRELUDE}{pipes}");
        let source = SourceFile { name: "case.flow".into(), text: text.clone() };
        let compiled = tappet::internal::with_request(&Compiler::new(), source, language::compile);
        let Err(errors) = compiled else { panic!("it compiles") };
        let shown = errors.iter().map(|error| {
            let hint = error.hint.as_deref().unwrap_or_default();
            format!("{} | {} | {hint}", &text[error.labels[0].span.range()], error.title).trim_end().to_owned()
        });
        assert_eq!(shown.collect::<Vec<_>>(), [expected]);
    }
}

#[track_caller]
fn body(body: &str, expected: &str) {
    refused(&format!("pattern P(a: Item, b: Item) within 10s {{ {body} }}"), expected);
}

#[test]
fn a_pattern_needs_a_start_and_an_emit() {
    body("emit {}", "P | `P` has no steps | a step is written `name: stream if …`, before the `emit`");
    body("x: a; y: b", "P | `P` emits nothing | after the last step, say what a match gives: `emit { … }`");
    body(
        "not a; y: b; emit {}",
        "not a | a pattern cannot start with `not` | \
         put a step before it, or use `silence(span)` to find a key that has gone quiet",
    );
    body(
        "x: a?; y: b; emit {}",
        "x: a? | the first step must take at least one event | \
         write one pattern with this step and one without, and `merge` their matches",
    );
    refused(
        "pattern P(shared a: Item, b: Item) within 1s { x: a; y: b; emit {} }",
        "a | the first step cannot read a shared stream |",
    );
}

#[test]
fn counts_and_spans_must_make_sense() {
    body(
        "x: a{3,2}; emit {}",
        "x: a{3,2} | a step cannot take at least 3 events and at most 2 | the smaller count comes first",
    );
    body("x: a; y: b{0}; emit {}", "y: b{0} | this step can take no events | to forbid the event, write `not b`");
    body("x: a{-1}; emit {}", "-1 | a count cannot be negative |");
    refused("pattern P(a: Item, b: Item) within 0s { x: a; emit {} }", "0s | `within` must be longer than zero |");
    let many: String = (0..65).map(|number| format!("s{number}: a; ")).collect();
    body(
        &format!("{many} emit {{}}"),
        "s64: a | a pattern has at most 64 steps | write steps that are alike as a repeat, such as `{3}`",
    );
}

#[test]
fn names_must_be_in_reach() {
    body("x: a; y: items; emit {}", "items | `P` has no stream `items` |");
    body("x: a; x: b; emit {}", "x | `x` is declared twice | give the step a name of its own");
    body("a: a; emit { a.n }", "a | `a` is declared twice | give the step a name of its own");
    refused(
        "pattern P(a: Item, end: Item) within 1s { x: a; y: end; emit {} }",
        "end | a pattern's stream cannot be called `end` | choose another name",
    );
    body("now: a; emit {}", "now | in a pattern, `now` is always the clock | choose another name");
    body("x: a if y.n > 0; y: b; emit {}", "y | `y` has not taken an event yet | move the test to the guard of `y`");
    body("x: a if x.n > 0; emit {}", "x | `x` has not taken an event yet | the event that is being tested is `a`");
    body("x: a; y: b if a.n > 0; emit {}", "a | there is no `a` event here | did you mean `x`, the step that took it?");
    body("x: a; y: b; emit { b.n }", "b | there is no `b` event here | did you mean `y`, the step that took it?");
}

#[test]
fn errors_in_the_users_code_point_at_it() {
    body("x: a; y: b if b.kind == x.kimd; emit {}", "kimd | `x` has no field `kimd` | did you mean `kind`?");
    body("x: a; not b; emit { x.kimd }", "kimd | `x` has no field `kimd` | did you mean `kind`?");
    body("x: a; y: b; return", "return | a pattern has nothing to return from | put the `emit` inside an `if`");
    body("x: a; y: b; emit {}; break", "break | this is not inside a `for` |");
    body(
        "xs: a+; y: b; emit { xs.kind }",
        "xs | `xs` is a list, because its step repeats | for one of its events, write `xs[0].kind` or `xs.last().kind`",
    );
}

#[test]
fn a_step_cannot_follow_the_emit_or_be_misspelt() {
    body("x: a; emit {}; y: b", "y | a step cannot come after the `emit` | write all the steps first");
    body("x: a; y: b*; emit {}", "* | there is no repeat `*` | for any number of events, write `{0,}`");
    body("x: a; not b+; emit {}", "+ | a `not` cannot repeat | it already forbids every such event");
    body("x: a; y: not b; emit {}", "not | a `not` takes no event, so it has no name | write `not stream if …` alone");
    body("x: a; b if b.n > 0; emit {}", "b | this step needs a name | write `name: b`");
}
