//! `tappet serve` and its clients, as real processes.

mod api;
mod bench;
mod clients;
mod cluster;
mod crashes;
mod formats;
mod http;
mod limits;
mod operating;
mod replacing;
mod session;
#[path = "../support/mod.rs"]
mod support;
mod time;

use std::ops::Range;

use support::Scratch;
use support::service::Service;
use tappet::internal::events::time::{SECOND, time_text};

/// Each output shows all that its key's window holds, so a lost or doubled event changes those after it.
const TOTALS: &str = "\
event Sale { time: time, shop: text, amount: int }
param least = 0
input sales: Sale
output totals = sales | by .shop | sliding(100h, { count: count(), total: sum(.amount) }) | filter(.total >= least)
";

/// An hour apart, so that no pause of a busy machine lets a live clock overtake them.
fn hour(number: usize) -> String {
    time_text((1_262_304_000 + 3_600 * number as i64) * SECOND)
}

fn sales(numbers: Range<usize>) -> String {
    let sale = |n: usize| format!("{{\"time\":\"{}\",\"shop\":\"s{}\",\"amount\":{}}}\n", hour(n), n % 7, n * n % 97);
    numbers.map(sale).collect()
}

/// A folder with `TOTALS` as `p.flow`, and so many sales as `in.jsonl`.
fn shop(count: usize) -> Scratch {
    Scratch::new(TOTALS).with("in.jsonl", &sales(0..count))
}

impl Scratch {
    /// A service that has `p.flow` as `p`.
    fn deployed(&self, flags: &str) -> Service<'_> {
        let service = self.serve(flags);
        service.tappet("deploy p.flow").exits(0);
        service
    }

    /// What `tappet run` prints, which is never nothing.
    #[track_caller]
    fn expected(&self, flags: &str) -> String {
        let out = self.tappet(&format!("run p.flow {flags}")).exits(0).out;
        assert!(!out.is_empty());
        out
    }
}

impl Service<'_> {
    /// All that the events acknowledged so far have given.
    #[track_caller]
    fn outputs(&self, program: &str) -> String {
        self.tappet(&format!("watch {program} --no-follow")).exits(0).out
    }
}

/// For long texts, of which only the first difference is worth showing.
#[track_caller]
fn assert_same(found: &str, expected: &str) {
    let difference = found.lines().zip(expected.lines()).enumerate().find(|(_, (found, expected))| found != expected);
    assert_eq!(difference, None);
    assert_eq!(found.lines().count(), expected.lines().count());
}
