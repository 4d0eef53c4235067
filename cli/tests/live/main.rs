//! `tappet run` on live streams: the real binary, with real sockets and brokers.

mod addresses;
mod drivers;
mod exactly_once;
mod recording;
mod stored;
#[path = "../support/mod.rs"]
mod support;

use std::io::Write;
use std::net::TcpStream;
use std::ops::Range;
use std::time::SystemTime;

use tappet_brokers::Scheme;
use tappet_brokers::testing::Broker;

use support::{Process, Scratch};

/// Every total depends on all the events of its key before it, and on their order.
const TOTALS: &str = "
event Ping { time: time as unix_ms, key: int, n: int }
machine Total(ping: Ping) {
  var total = 0
  state Counting {
    on ping -> Counting {
      total = (total * 31 + ping.n) % 1000003
      emit { time: ping.time, n: ping.n, total }
    }
  }
}
input pings: Ping
output totals = Total(pings | by .key)
";

/// Which events time out, and when they are stamped, depends on timing alone.
const TIMED: &str = "
event Ping { key: int, n: int }
machine Watch(ping: Ping) {
  state Waiting { on ping -> Heard { emit { n: ping.n } } }
  state Heard {
    on ping -> Heard { emit { n: ping.n } }
    after 30ms -> Waiting { emit { n: -1 } }
  }
}
input pings: Ping
output heard = Watch(pings | by .key)
";

/// The start of 2024, in milliseconds.
const OLD: u64 = 1_704_067_200_000;

fn now_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

fn ping(time: u64, n: u64) -> String {
    format!("{{\"time\":{time},\"key\":{},\"n\":{n}}}", n % 7)
}

/// A millisecond apart, long ago.
fn pings(numbers: Range<u64>) -> Vec<String> {
    numbers.map(|n| ping(OLD + n, n)).collect()
}

fn text(lines: &[String]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// The field `n` of each line, but for timeouts.
fn numbers(lines: impl IntoIterator<Item: AsRef<str>>) -> Vec<u64> {
    lines.into_iter().filter_map(|line| line.as_ref().parse::<serde_json::Value>().unwrap()["n"].as_u64()).collect()
}

/// What the program gives for a file of these lines.
fn from_file(scratch: &Scratch, lines: &[String]) -> String {
    scratch.write("whole.jsonl", text(lines));
    scratch.tappet("run p.flow whole.jsonl --interpret").exits(0).out
}

fn broker(scheme: Scheme, topics: &[(&str, usize)]) -> Option<Broker> {
    let broker = Broker::start(scheme, env!("CARGO_TARGET_TMPDIR"))?;
    topics.iter().for_each(|(topic, partitions)| broker.create(topic, *partitions));
    Some(broker)
}

/// Connects to the process's `index`th TCP input.
fn connect(process: &mut Process, index: usize) -> TcpStream {
    let address = |process: &Process| {
        let (err, start) = (process.err(), "listening on tcp://");
        err.split_inclusive('\n')
            .filter_map(|line| line.strip_prefix(start)?.strip_suffix('\n'))
            .nth(index)
            .map(String::from)
    };
    process.until(|process| address(process).is_some());
    TcpStream::connect(address(process).unwrap()).unwrap()
}

fn send(stream: &mut TcpStream, lines: &[String]) {
    stream.write_all(text(lines).as_bytes()).unwrap();
}

/// A file that may not be there yet.
fn so_far(scratch: &Scratch, name: &str) -> String {
    std::fs::read_to_string(scratch.path(name)).unwrap_or_default()
}

/// The names of the files in the state folder that start so, in order.
fn state_files(scratch: &Scratch, start: &str) -> Vec<String> {
    let entries = std::fs::read_dir(scratch.path("state")).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().into_string().unwrap()).collect();
    names.retain(|name| name.starts_with(start));
    names.sort();
    names
}
