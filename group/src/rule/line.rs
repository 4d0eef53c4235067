//! A context's result, which must make sense without its program: lines of JSON, each with its place in a run's order.

use serde::{Deserialize, Serialize};
use tappet_trust::Context;

const FORMAT: u8 = 1;

/// What a step is for. Steps of one time come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Cause {
    Timer,
    /// This one of the outside state's events.
    Outside(u32),
    Event {
        producer: u16,
        number: u64,
    },
    End,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Line {
    pub now: i64,
    pub cause: Cause,
    /// The output's index and name. None if the line is a reject.
    pub output: Option<(u16, String)>,
    /// An event as JSON, or why something was rejected.
    pub text: String,
}

impl Line {
    /// A stable sort by this puts the lines of many contexts in the order that a run writes them.
    pub fn order<'c>(&self, context: &'c Context) -> impl Ord + use<'c> {
        let output = self.output.as_ref().map(|(index, _)| *index);
        (self.now, self.cause, output, &context.key, context.start, context.trigger)
    }
}

/// No lines are no bytes, which is no alert.
pub fn write_lines(lines: &[Line], result: &mut Vec<u8>) {
    if !lines.is_empty() {
        result.push(FORMAT);
        postcard::to_io(lines, result).expect("a vector takes any bytes");
    }
}

pub fn read_lines(result: &[u8]) -> Result<Vec<Line>, String> {
    match result.split_first() {
        None => Ok(Vec::new()),
        Some((&FORMAT, rest)) => postcard::from_bytes(rest).map_err(|_| "the result is damaged".to_owned()),
        Some((format, _)) => Err(format!("the result has format {format}, and this Tappet reads format {FORMAT}")),
    }
}
