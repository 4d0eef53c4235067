//! Each workload: a program, its input, and the baselines that do the same work.

mod join;
mod logins;
mod top;
mod trivia;
mod window;
mod window_timely;

use std::io::{self, BufRead, BufReader, Read, Write};

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use tappet::internal::events::Row;
use tappet::internal::events::time::{self, MILLISECOND, SECOND};

use crate::checksum::{Checksum, Summer};
use crate::feed::{self, Blocks, Generator};
use crate::out::{JsonLines, Out};
use crate::{Name, SplitMix64};

pub use join::JOIN;
pub use logins::LOGINS;
pub use top::TOP;
pub use trivia::TRIVIA;
pub use window::WINDOW;

pub const WORKLOADS: [&Workload; 5] = [&WINDOW, &LOGINS, &JOIN, &TRIVIA, &TOP];

const USUAL_EVENTS: u64 = 5_000_000;
const FILE_BUFFER_BYTES: usize = 1 << 16;

pub struct Workload {
    pub name: &'static str,
    /// The text of the `.flow` file.
    pub program: &'static str,
    pub usual_events: u64,
    /// The words in a row of each input.
    pub widths: &'static [usize],
    generator: fn(SplitMix64) -> Generator,
    pub baselines: &'static [Baseline],
    /// The hand-written baseline, from JSON Lines to JSON Lines.
    pub on_files: fn(&mut dyn Read, &mut dyn Write) -> io::Result<()>,
}

/// Gives the whole input, each time that it is called.
pub type Input = std::sync::Arc<dyn Fn() -> Blocks + Send + Sync>;

pub struct Baseline {
    pub name: &'static str,
    /// Whether it uses the workers that `run` is given, and not one thread.
    pub parallel: bool,
    pub run: fn(&Input, usize) -> Checksum,
}

impl Workload {
    pub fn named(name: &str) -> Option<&'static Workload> {
        WORKLOADS.into_iter().find(|workload| workload.name == name)
    }

    /// The first `events` events, made as they are read.
    pub fn blocks(&self, events: u64) -> Blocks {
        feed::generate(self.widths, (self.generator)(SplitMix64(42)), events)
    }
}

/// The times of a steady workload: 10,000 events a second from the start of 2024.
fn steady_time(event: i64) -> i64 {
    1_704_067_200 * SECOND + event / 10 * MILLISECOND
}

/// One workload in plain Rust, on one thread.
trait HandWritten: Default {
    const OUTPUTS: &'static [&'static str];
    type Event;

    fn from_row(input: usize, row: Row<'_>) -> Self::Event;
    fn from_json(line: &str) -> serde_json::Result<Self::Event>;
    fn handle(&mut self, event: Self::Event, out: &mut impl Out);
    fn finish(&mut self, _out: &mut impl Out) {}
}

const fn hand_written<H: HandWritten>(name: &'static str) -> Baseline {
    Baseline { name, parallel: false, run: in_memory::<H> }
}

fn in_memory<H: HandWritten>(input: &Input, _workers: usize) -> Checksum {
    let (mut state, mut out) = (H::default(), Summer::default());
    for block in input() {
        feed::for_each_row(&block, |input, row| state.handle(H::from_row(input, row), &mut out));
    }
    state.finish(&mut out);
    out.checksum
}

fn on_files<H: HandWritten>(input: &mut dyn Read, output: &mut dyn Write) -> io::Result<()> {
    let mut input = BufReader::with_capacity(FILE_BUFFER_BYTES, input);
    let (mut state, mut out, mut line) = (H::default(), JsonLines::new(H::OUTPUTS), String::new());
    for number in 1u64.. {
        line.clear();
        if input.read_line(&mut line)? == 0 {
            break;
        }
        let event = H::from_json(&line).map_err(|error| io::Error::other(format!("line {number}: {error}")))?;
        state.handle(event, &mut out);
        if out.bytes.len() >= FILE_BUFFER_BYTES {
            output.write_all(&out.bytes)?;
            out.bytes.clear();
        }
    }
    state.finish(&mut out);
    output.write_all(&out.bytes)
}

fn read_time<'de, D: Deserializer<'de>>(json: D) -> Result<i64, D::Error> {
    time::parse_time(<&str>::deserialize(json)?).ok_or_else(|| D::Error::custom("this is not an RFC 3339 time"))
}

fn read_name<'de, D: Deserializer<'de>>(json: D) -> Result<Name, D::Error> {
    <&str>::deserialize(json).map(Name::new)
}
