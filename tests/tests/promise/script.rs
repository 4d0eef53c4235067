//! Small written inputs, for tests that know what the output must be.

use tappet::internal::events::Value;
use tappet::internal::events::time::SECOND;

use crate::harness::{Setup, Task, compile};
use crate::inputs::{Record, START};

/// The event type of every input of a scripted program.
pub const EVENT: &str = "event E { time: time, k: text, n: int }\n";
pub const STEP_BUDGET: u64 = 4;
/// The interpreter, and native code on one thread and on several.
pub const SETUPS: [Setup; 3] =
    [Setup::REFERENCE, Setup::NATIVE, Setup { workers: 2, slices: 3, batch: 2, ..Setup::NATIVE }];

/// `events` is a list such as `0 a 1, 5 b 2`: seconds, `k` and `n`. A fourth word is the input's number.
pub fn task(text: &str, events: &str) -> Task {
    let program = compile(text, STEP_BUDGET).unwrap_or_else(|error| panic!("{error}"));
    let records = events.split(',').zip(1..).map(|(event, line)| {
        let words: Vec<&str> = event.split_whitespace().collect();
        let number = |index: usize| words.get(index).map_or(0, |word| word.parse::<i64>().unwrap());
        let fields = vec![Value::Time(START + number(0) * SECOND), Value::text(words[1]), Value::Int(number(2))];
        Record { line, input: number(3) as usize, event: Some(Value::Record(fields)) }
    });
    Task::new(program, records.collect())
}
