//! Runs a pattern over two streams of one type, in both engines.

use std::num::NonZeroUsize;
use std::time::Duration;

use tappet::internal::events::time::SECOND;
use tappet::internal::events::{Reject, Rows, Value, json};
use tappet::internal::{Report, Until, executable};
use tappet::{Compiler, Program};
use tappet_tests::{Ran, run_rows};

/// Comes after the pattern, so that a fault's line is the line within the pattern.
pub const PRELUDE: &str = "
event Item { time: time, n: int, side: int, user: int, kind: int, v: int?, w: float }
input items: Item
";
pub const PLAIN_PIPES: &str = "
output matches = P(items | filter(.side == 0) | by .user, items | filter(.side == 1) | by .user)
";

#[derive(Clone, Copy, Debug, Default)]
pub struct Item {
    pub second: i64,
    /// Its position in the input.
    pub n: i64,
    /// 0 for the stream `a`, and 1 for `b`.
    pub side: i64,
    pub user: i64,
    pub kind: i64,
    pub v: Option<i64>,
    pub w: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Interpreted,
    Compiled,
}

pub const ENGINES: [Engine; 2] = [Engine::Interpreted, Engine::Compiled];

pub struct Outcome {
    /// Each match's time, and its other fields as JSON with commas between.
    pub matches: Vec<(i64, String)>,
    pub rejects: Vec<Reject>,
    pub report: Report,
    pub took: Duration,
}

/// `pattern` declares `P(a: Item, b: Item)`.
pub fn compile_with(compiler: Compiler, pattern: &str, pipes: &str) -> Program {
    let text = format!("{pattern}{PRELUDE}{pipes}");
    let program = compiler.compile_text("case.flow", &text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let warnings = program.warnings().unwrap_or_default();
    // A pattern such as `x+` is tested like any other.
    let mut titles = warnings.lines().filter(|line| line.starts_with("warning"));
    assert!(titles.all(|title| title.ends_with("will match again by itself")), "{warnings}\n{text}");
    program
}

pub fn compile(pattern: &str) -> Program {
    compile_with(Compiler::new(), pattern, PLAIN_PIPES)
}

/// Reads `0a 1b7 1a?`: each event's second, its stream, and its `v`, which is otherwise 0.
pub fn items(script: &str) -> Vec<Item> {
    let item = |(word, n): (&str, i64)| {
        let (second, v) = word.split_once(['a', 'b']).unwrap();
        let v = if v.is_empty() { Some(0) } else { v.parse().ok() };
        Item { second: second.parse().unwrap(), n, side: word.contains('b').into(), v, ..Item::default() }
    };
    script.split_whitespace().zip(0..).map(item).collect()
}

/// Runs the script in both engines, with the clock going on to `until`, and gives `second: fields` for each match.
pub fn outcome(program: &Program, script: &str, until: Option<i64>) -> (Vec<String>, Outcome) {
    let [interpreted, compiled] = ENGINES.map(|engine| run(program, engine, &items(script), until));
    assert_eq!((&interpreted.matches, &interpreted.rejects), (&compiled.matches, &compiled.rejects));
    (compiled.matches.iter().map(|(second, fields)| format!("{second}: {fields}")).collect(), compiled)
}

pub fn run(program: &Program, engine: Engine, items: &[Item], until: Option<i64>) -> Outcome {
    run_within(program, engine, items, until, u64::MAX).unwrap_or_else(|error| panic!("{engine:?}: {error}"))
}

pub fn run_within(
    program: &Program,
    engine: Engine,
    items: &[Item],
    until: Option<i64>,
    state_bytes_max: u64,
) -> Result<Outcome, String> {
    let input = &executable(program).program().inputs[0].spec.event;
    let mut rows = Rows::new(input.words());
    for item in items {
        let mut fields = vec![Value::Time(item.second * SECOND)];
        fields.extend([item.n, item.side, item.user, item.kind].map(Value::Int));
        fields.extend([item.v.map_or(Value::Null, Value::Int), Value::Float(item.w)]);
        rows.push_value(input, &Value::Record(fields));
    }
    let ran = run_rows(program, rows, |options| {
        options.interpret = engine == Engine::Interpreted;
        options.until = until.map(|second| Until::Time(second * SECOND));
        if state_bytes_max < options.state_bytes_max {
            // Keys that have expired are freed at the end of a batch, so its size counts too.
            (options.state_bytes_max, options.batch) = (state_bytes_max, NonZeroUsize::new(64).unwrap());
        }
    });
    let Ran { ty, rows, rejects, report, took } = ran.map_err(|error| error.to_string())?;
    let matches = rows.iter().map(|values| {
        let Value::Time(time) = values[0] else { panic!("an event starts with its time") };
        let fields = ty.fields().iter().zip(values).skip(1).map(|(field, value)| json::value_text(&field.ty, value));
        (time / SECOND, fields.collect::<Vec<_>>().join(","))
    });
    Ok(Outcome { matches: matches.collect(), rejects, report, took })
}
