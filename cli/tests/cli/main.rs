//! The real binary, run in scratch folders.

mod bench;
mod cases;
mod commands;
mod explain;
mod live;
mod rejects;
mod released;
mod routes;
mod safety;
#[path = "../support/mod.rs"]
mod support;
mod tools;

use support::{Ran, Scratch};

/// Passes its one input through.
const ECHO: &str =
    "event Sample { time: time, value: int }\ninput samples: Sample\noutput kept = samples | filter(true)\n";

/// A line of `ECHO`'s input and output, `second` seconds into 2024.
fn sample(second: u32, value: i64) -> String {
    format!("{{\"time\":\"2024-01-01T00:{:02}:{:02}Z\",\"value\":{value}}}\n", second / 60, second % 60)
}

fn samples(events: &[(u32, i64)]) -> String {
    events.iter().map(|&(second, value)| sample(second, value)).collect()
}
