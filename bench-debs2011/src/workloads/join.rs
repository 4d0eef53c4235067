//! Each payment with its order, when they are less than five seconds apart.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::Deserialize;
use tappet::internal::events::Row;
use tappet::internal::events::time::SECOND;

use super::{HandWritten, Keys, USUAL_EVENTS, Workload, hand_written, on_files, read_time};
use crate::feed::{Generator, push_row};
use crate::load::Dice;
use crate::out::Out;

const SPAN: i64 = 5 * SECOND;

pub static JOIN: Workload = Workload {
    name: "join",
    program: include_str!("../../programs/join.flow"),
    usual_events: USUAL_EVENTS,
    widths: &[3, 3],
    keys: Keys::Fresh,
    generator,
    baselines: &[hand_written::<Join>("hand-written")],
    on_files: on_files::<Join>,
};

fn generator(mut dice: Dice) -> Generator {
    let mut event = 0;
    Box::new(move |rows| {
        let input = (event % 2) as usize;
        let id = if input == 0 { event / 2 } else { (event / 2 - dice.below(4 * dice.per_second)).max(0) };
        push_row(&mut rows[input], &[dice.time(event), id, 1 + dice.below(1000)], None, &[]);
        event += 1;
        input
    })
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Side {
    Orders,
    Payments,
}

#[derive(Deserialize)]
struct Event {
    stream: Side,
    #[serde(deserialize_with = "read_time")]
    time: i64,
    id: i64,
    amount: i64,
}

/// Either side may come first, so both are kept. Events are numbered from 1, and linked by number.
#[derive(Default)]
struct Join {
    recent: VecDeque<Kept>,
    /// The events that have left `recent`.
    expired: usize,
    /// For each id, its latest event on each side.
    latest: HashMap<i64, [usize; 2]>,
    partners: Vec<i64>,
    next_sweep: i64,
}

struct Kept {
    time: i64,
    amount: i64,
    /// The event before it with the same id and side.
    earlier: usize,
}

impl HandWritten for Join {
    const OUTPUTS: &[&str] = &["paid"];
    type Event = Event;

    #[inline]
    fn from_row(input: usize, row: Row<'_>) -> Event {
        let stream = if input == 0 { Side::Orders } else { Side::Payments };
        Event { stream, time: row.time(), id: row.words[1] as i64, amount: row.words[2] as i64 }
    }

    fn from_json(line: &str) -> serde_json::Result<Event> {
        serde_json::from_str(line)
    }

    #[inline]
    fn handle(&mut self, Event { stream, time, id, amount }: Event, out: &mut impl Out) {
        while self.recent.pop_front_if(|kept| time - kept.time >= SPAN).is_some() {
            self.expired += 1;
        }
        if time >= self.next_sweep {
            self.latest.retain(|_, &mut [order, payment]| order.max(payment) > self.expired);
            self.next_sweep = time + SPAN;
        }
        let (latest, side) = (self.latest.entry(id).or_default(), stream as usize);
        let mut partner = latest[1 - side];
        self.recent.push_back(Kept { time, amount, earlier: latest[side] });
        latest[side] = self.expired + self.recent.len();
        while partner > self.expired {
            let kept = &self.recent[partner - self.expired - 1];
            self.partners.push(kept.amount);
            partner = kept.earlier;
        }
        while let Some(other) = self.partners.pop() {
            let (ordered, paid) = if side == 0 { (amount, other) } else { (other, amount) };
            out.begin(0, time).int("id", id).int("ordered", ordered).int("paid", paid).end();
        }
    }
}
