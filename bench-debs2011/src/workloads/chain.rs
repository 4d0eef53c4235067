//! Ten keyed stages in a row, with an exchange before each.

use foldhash::HashMap;
use serde::Deserialize;
use tappet::internal::events::Row;

use super::{HandWritten, Keys, Workload, hand_written, on_files, read_time};
use crate::feed::{Generator, push_row};
use crate::load::Dice;
use crate::out::Out;

pub static CHAIN: Workload = Workload {
    name: "chain",
    program: include_str!("../../programs/chain.flow"),
    usual_events: 2_000_000,
    widths: &[3],
    keys: Keys::Drawn(10_000),
    generator,
    baselines: &[hand_written::<Counts>("hand-written")],
    on_files: on_files::<Counts>,
};

fn generator(mut dice: Dice) -> Generator {
    let mut event = 0;
    Box::new(move |rows| {
        push_row(&mut rows[0], &[dice.time(event), dice.key() as i64, 0], None, &[]);
        event += 1;
        0
    })
}

#[derive(Deserialize)]
struct Hop {
    #[serde(deserialize_with = "read_time")]
    time: i64,
    id: i64,
    total: i64,
}

#[derive(Default)]
struct Counts([HashMap<i64, i64>; 10]);

impl HandWritten for Counts {
    const OUTPUTS: &[&str] = &["counted"];
    type Event = Hop;

    #[inline]
    fn from_row(_: usize, row: Row<'_>) -> Hop {
        Hop { time: row.time(), id: row.words[1] as i64, total: row.words[2] as i64 }
    }

    fn from_json(line: &str) -> serde_json::Result<Hop> {
        serde_json::from_str(line)
    }

    #[inline]
    fn handle(&mut self, Hop { time, mut id, mut total }: Hop, out: &mut impl Out) {
        for counts in &mut self.0 {
            let seen = counts.entry(id).or_default();
            *seen += 1;
            (id, total) = ((id * 31 + *seen) % 10_000, total + *seen);
        }
        out.begin(0, time).int("id", id).int("total", total).end();
    }
}
