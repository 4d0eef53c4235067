//! What programs mean: each case is compiled, run as native code, and compared with its written result.

mod contexts;
mod machines;
mod statements;
mod values;

use serde_json::{Value, json};
use tappet::{Compiler, Program};

/// What every case can read: a name, its type, and its value as a program writes it.
const GIVEN: [(&str, &str, &str); 14] = [
    ("seven", "int", "7"),
    ("zero", "int", "0"),
    ("half", "float", "0.5"),
    ("yes", "bool", "true"),
    ("no", "bool", "false"),
    ("unknown", "bool?", "null"),
    ("maybe_yes", "bool?", "true"),
    ("maybe_no", "bool?", "false"),
    ("none", "int?", "null"),
    ("three", "int?", "3"),
    ("word", "text", "\"tappet\""),
    ("noon", "time", "\"2024-01-01T12:00:00Z\""),
    ("span", "duration", "\"90s\""),
    ("numbers", "list<int>", "[3, 1, 2]"),
];

fn compile(text: &str) -> Program {
    Compiler::new().compile_text("case.flow", text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// Runs each body of statements, whose last is its value, and expects that value as JSON or its fault's cause.
///
/// It does so twice, with the given names as an event's fields and as constants, so that what the
/// compiler folds must agree with what the engine works out.
fn check(declarations: &str, cases: &[(&str, &str)]) {
    let fields = GIVEN.map(|(name, ty, _)| format!("{name}: {ty}")).join(", ");
    let from_event = GIVEN.map(|(name, ..)| format!("let {name} = given.{name}")).join("; ");
    let constants = GIVEN.map(|(name, ty, value)| format!("let {name}: {ty} = {}", value.replace("\"90s\"", "90s")));
    let event = GIVEN.map(|(name, _, value)| (name.to_owned(), serde_json::from_str(value).unwrap()));
    let mut event = Value::Object(event.into_iter().collect());
    event["time"] = json!("2024-01-01T00:00:00Z");

    for bindings in [from_event, constants.join("; ")] {
        let mut text = format!("event Given {{ time: time, {fields} }}\ninput givens: Given\n{declarations}\n");
        for (index, (body, _)) in cases.iter().enumerate() {
            text += &format!("fn body{index}(given: Given) {{\n{bindings}\n{body}\n}}\n");
            text += &format!("output case{index} = givens | map({{ value: body{index}(.) }})\n");
        }
        let mut run = compile(&text).start().unwrap();
        run.send("givens", &event).unwrap();
        let results = run.finish().unwrap();
        let mut faults = results.rejects.iter();
        let mut wrong = Vec::new();
        for (index, (body, expected)) in cases.iter().enumerate() {
            let got = match results.outputs.iter().find(|output| output.name() == format!("case{index}")) {
                Some(output) => {
                    output.to_string().split_once("\"value\":").unwrap().1.strip_suffix('}').unwrap().into()
                }
                None => format!("fault: {}", faults.next().unwrap().cause().split(':').next().unwrap()),
            };
            wrong.extend((got != *expected).then(|| format!("{body}\n  gives {got}, not {expected}")));
        }
        assert!(wrong.is_empty(), "with {}:\n{}", &bindings[..24], wrong.join("\n"));
    }
}

/// Expects the program's own `test` blocks to pass.
fn passes(text: &str) {
    let outcomes = compile(text).test();
    assert!(!outcomes.is_empty(), "the program has a test");
    for outcome in outcomes {
        assert_eq!(outcome.failure, None, "{}", outcome.name);
    }
}
