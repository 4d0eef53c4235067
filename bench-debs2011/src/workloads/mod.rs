//! Each workload: a program, its input, and the baselines that do the same work.

mod chain;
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
use tappet::internal::events::time;

use crate::checksum::{Checksum, Summer};
use crate::feed::{self, Blocks, Generator};
use crate::load::Dice;
use crate::out::{JsonLines, Out};
use crate::{Load, Name};

pub use chain::CHAIN;
pub use join::JOIN;
pub use logins::LOGINS;
pub use top::TOP;
pub use trivia::TRIVIA;
pub use window::WINDOW;

pub const WORKLOADS: [&Workload; 6] = [&WINDOW, &LOGINS, &JOIN, &TRIVIA, &TOP, &CHAIN];

const USUAL_EVENTS: u64 = 5_000_000;
const FILE_BUFFER_BYTES: usize = 1 << 16;

pub struct Workload {
    pub name: &'static str,
    /// The text of the `.flow` file.
    pub program: &'static str,
    pub usual_events: u64,
    /// The words in a row of each input.
    pub widths: &'static [usize],
    keys: Keys,
    generator: fn(Dice) -> Generator,
    pub baselines: &'static [Baseline],
    /// The hand-written baseline, from JSON Lines to JSON Lines.
    pub on_files: fn(&mut dyn Read, &mut dyn Write) -> io::Result<()>,
}

/// Where a workload's keys come from.
#[derive(Clone, Copy)]
enum Keys {
    /// Each event draws one of so many.
    Drawn(u32),
    /// They keep coming, so their number follows the events in a second.
    Fresh,
    /// So many players keep their own time.
    Playing(u32),
}

/// How a parallel baseline is to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setting {
    pub workers: usize,
    pub batch: usize,
}

/// Gives the whole input, each time that it is called.
pub type Input = std::sync::Arc<dyn Fn() -> Blocks + Send + Sync>;

pub struct Baseline {
    pub name: &'static str,
    /// Whether it heeds the setting that `run` is given.
    pub parallel: bool,
    pub run: fn(&Input, Setting) -> Checksum,
}

impl Workload {
    pub fn named(name: &str) -> Option<&'static Workload> {
        WORKLOADS.into_iter().find(|workload| workload.name == name)
    }

    /// The flag in `load` that means nothing for this workload, if there is one.
    pub fn refuses(&self, load: &Load) -> Option<&'static str> {
        match self.keys {
            Keys::Fresh | Keys::Playing(_) if load.zipf => Some("--zipf"),
            Keys::Fresh if load.keys.is_some() => Some("--keys"),
            Keys::Playing(_) if load.per_second.is_some() => Some("--per-second"),
            _ => None,
        }
    }

    /// The events, made as they are read.
    pub fn blocks(&self, load: impl Into<Load>) -> Blocks {
        let load = load.into();
        let keys = match self.keys {
            Keys::Drawn(keys) | Keys::Playing(keys) => keys,
            Keys::Fresh => 0,
        };
        feed::generate(self.widths, (self.generator)(Dice::new(load, keys)), load.events)
    }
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

fn in_memory<H: HandWritten>(input: &Input, _: Setting) -> Checksum {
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
