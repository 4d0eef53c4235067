//! For each trade, the count and total of its symbol's last ten seconds.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::Deserialize;
use tappet::internal::events::Row;
use tappet::internal::events::time::SECOND;

use super::{Baseline, HandWritten, Keys, USUAL_EVENTS, Workload, hand_written, on_files};
use super::{read_name, read_time, window_timely};
use crate::Name;
use crate::feed::{Generator, name_at, push_row};
use crate::load::Dice;
use crate::out::Out;

const SPAN: i64 = 10 * SECOND;

pub static WINDOW: Workload = Workload {
    name: "window",
    program: include_str!("../../programs/window.flow"),
    usual_events: USUAL_EVENTS,
    widths: &[4],
    keys: Keys::Drawn(10_000),
    generator,
    baselines: &[
        hand_written::<Windows>("hand-written"),
        hand_written::<OneQueue>("hand-written, one queue"),
        Baseline { name: "plain timely", parallel: true, run: window_timely::run },
    ],
    on_files: on_files::<Windows>,
};

fn generator(mut dice: Dice) -> Generator {
    let (symbols, mut event) = (Name::numbered("S", dice.keys), 0);
    Box::new(move |rows| {
        let symbol = &symbols[dice.key()];
        push_row(&mut rows[0], &[dice.time(event)], Some(symbol), &[1 + dice.below(1000)]);
        event += 1;
        0
    })
}

#[derive(Deserialize)]
pub(super) struct Trade {
    #[serde(deserialize_with = "read_time")]
    pub time: i64,
    #[serde(deserialize_with = "read_name")]
    pub symbol: Name,
    pub price: i64,
}

#[inline]
pub(super) fn write(time: i64, symbol: &Name, (count, total): (i64, i64), out: &mut impl Out) {
    out.begin(0, time).text("symbol", symbol).int("count", count).int("total", total).end();
}

/// A queue for each symbol, as the program has.
#[derive(Default)]
pub(super) struct Windows {
    windows: HashMap<Name, Window>,
    next_sweep: i64,
}

#[derive(Default)]
struct Window {
    trades: VecDeque<(i64, i64)>,
    total: i64,
}

impl Windows {
    /// The count and total of the trade's window, with it.
    #[inline]
    pub fn add(&mut self, now: i64, symbol: &Name, price: i64) -> (i64, i64) {
        if now >= self.next_sweep {
            self.windows.retain(|_, window| window.trades.back().is_some_and(|&(time, _)| now - time < SPAN));
            self.next_sweep = now + SPAN;
        }
        let window = match self.windows.get_mut(symbol) {
            Some(window) => window,
            None => self.windows.entry(symbol.clone()).or_default(),
        };
        while let Some((_, price)) = window.trades.pop_front_if(|&mut (time, _)| now - time >= SPAN) {
            window.total -= price;
        }
        window.trades.push_back((now, price));
        window.total += price;
        (window.trades.len() as i64, window.total)
    }
}

impl HandWritten for Windows {
    const OUTPUTS: &[&str] = &["volume"];
    type Event = Trade;

    #[inline]
    fn from_row(_: usize, row: Row<'_>) -> Trade {
        Trade { time: row.time(), symbol: name_at(row, 1), price: row.words[3] as i64 }
    }

    fn from_json(line: &str) -> serde_json::Result<Trade> {
        serde_json::from_str(line)
    }

    #[inline]
    fn handle(&mut self, trade: Trade, out: &mut impl Out) {
        write(trade.time, &trade.symbol, self.add(trade.time, &trade.symbol, trade.price), out);
    }
}

/// Another algorithm: all symbols share one queue, which keeps memory access nearly sequential. A key's
/// state is then no longer its own, so it could not be moved or copied by itself.
#[derive(Default)]
struct OneQueue {
    slots: HashMap<Name, usize>,
    sums: Vec<(i64, i64)>,
    free_slots: Vec<usize>,
    /// The time, slot and price of every trade in a window.
    trades: VecDeque<(i64, usize, i64)>,
    next_sweep: i64,
}

impl HandWritten for OneQueue {
    const OUTPUTS: &[&str] = Windows::OUTPUTS;
    type Event = Trade;

    #[inline]
    fn from_row(input: usize, row: Row<'_>) -> Trade {
        Windows::from_row(input, row)
    }

    fn from_json(line: &str) -> serde_json::Result<Trade> {
        Windows::from_json(line)
    }

    #[inline]
    fn handle(&mut self, Trade { time: now, symbol, price }: Trade, out: &mut impl Out) {
        while let Some((_, slot, price)) = self.trades.pop_front_if(|&mut (time, ..)| now - time >= SPAN) {
            let (count, total) = &mut self.sums[slot];
            (*count, *total) = (*count - 1, *total - price);
        }
        if now >= self.next_sweep {
            self.free_slots.extend(self.slots.extract_if(|_, slot| self.sums[*slot].0 == 0).map(|(_, slot)| slot));
            self.next_sweep = now + SPAN;
        }
        let slot = self.slots.get(&symbol).copied().unwrap_or_else(|| {
            let slot = self.free_slots.pop().unwrap_or_else(|| {
                self.sums.push((0, 0));
                self.sums.len() - 1
            });
            self.slots.insert(symbol.clone(), slot);
            slot
        });
        self.trades.push_back((now, slot, price));
        let (count, total) = &mut self.sums[slot];
        (*count, *total) = (*count + 1, *total + price);
        write(now, &symbol, (*count, *total), out);
    }
}
