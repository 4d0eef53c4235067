//! `window` as a plain timely operator, which isolates timely's own overhead.
//!
//! A batch, or at most a block, is an epoch. Trades go to the worker of their symbol, and results come back to the
//! worker of their epoch, which puts them in order again.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::mem;
use std::rc::Rc;

use foldhash::fast::FixedState;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::{Operator, Probe};
use timely::dataflow::{InputHandle, ProbeHandle};
use timely::worker::Worker;

use super::window::{self, Windows};
use super::{HandWritten, Input, Setting};
use crate::Name;
use crate::checksum::{Checksum, Summer};
use crate::feed::BLOCK_EVENTS;

/// The epochs that each worker keeps in flight.
const EPOCHS_AHEAD: u64 = 2;

/// The position in its epoch, the time, the symbol and the price.
type Trade = (u32, i64, Name, i64);
/// The worker that read the trade, its position, the time, the symbol, and the count and total.
type Volume = (u32, u32, i64, Name, (i64, i64));

pub(super) fn run(input: &Input, Setting { workers, batch }: Setting) -> Checksum {
    let input = input.clone();
    let config = if workers == 1 { timely::Config::thread() } else { timely::Config::process(workers) };
    let guards = timely::execute(config, move |worker| work(worker, &input, batch)).expect("threads can be started");
    let pieces = guards.join().into_iter().flat_map(|pieces| pieces.expect("no worker panics"));
    pieces.collect::<BTreeMap<_, _>>().into_values().fold(Checksum::default(), Checksum::then)
}

/// Gives the checksum of each of this worker's epochs.
fn work(worker: &mut Worker, input: &Input, batch: usize) -> Vec<(u64, Checksum)> {
    let (index, peers) = (worker.index(), worker.peers() as u64);
    let (mut trades, probe) = (InputHandle::new(), ProbeHandle::new());
    let pieces = Rc::new(RefCell::new(Vec::new()));
    let summed = pieces.clone();
    worker.dataflow::<u64, _, _>(|scope| {
        let by_symbol = Exchange::new(|trade: &Trade| FixedState::default().hash_one(&trade.2));
        let (mut windows, mut waiting) = (Windows::default(), BTreeMap::new());
        let mut arrived = BTreeMap::<u64, Vec<Vec<Volume>>>::new();
        trades
            .to_stream(scope)
            .unary_frontier(by_symbol, "Windows", |_, _| {
                move |(input, frontier), output| {
                    // Unlike `for_each_stamp`, this keeps the order of an epoch's chunks.
                    input.for_each(|stamp, chunk| {
                        let capability = stamp.retain_least(output.output_index()).expect("chunks have an epoch");
                        let (_, held) = waiting.entry(*capability.time()).or_insert((capability, Vec::new()));
                        held.push(mem::take::<Vec<Trade>>(chunk));
                    });
                    while let Some(oldest) = waiting.first_entry().filter(|oldest| !frontier.less_equal(oldest.key())) {
                        let (epoch, (capability, chunks)) = oldest.remove_entry();
                        let (reader, mut session) = ((epoch % peers) as u32, output.session(&capability));
                        for (position, time, symbol, price) in chunks.into_iter().flatten() {
                            let sums = windows.add(time, &symbol, price);
                            session.give((reader, position, time, symbol, sums));
                        }
                    }
                }
            })
            .container::<Vec<Volume>>()
            .probe_with(&probe)
            .sink(Exchange::new(|volume: &Volume| volume.0.into()), "Checksum", move |(input, frontier)| {
                input.for_each(|stamp, chunk| {
                    let epoch = *stamp.least().expect("chunks have an epoch");
                    arrived.entry(epoch).or_default().push(mem::take(chunk));
                });
                while let Some(oldest) = arrived.first_entry().filter(|oldest| !frontier.less_equal(oldest.key())) {
                    summed.borrow_mut().push((*oldest.key(), sum_in_order(&oldest.remove())));
                }
            });
    });
    let (batch, mut epochs) = (batch.min(BLOCK_EVENTS as usize), 0..);
    for block in input() {
        let firsts = (0..block.len()).step_by(batch).zip(&mut epochs);
        for (first, epoch) in firsts.filter(|(_, epoch)| epoch % peers == index as u64) {
            trades.advance_to(epoch);
            for (position, row) in (0..).zip(first..block.len().min(first + batch)) {
                let trade = Windows::from_row(0, block.rows[0].row(row));
                trades.send((position, trade.time, trade.symbol, trade.price));
            }
            trades.advance_to(epoch + peers);
            worker.step_while(|| probe.less_than(&epoch.saturating_sub(EPOCHS_AHEAD * peers)));
        }
    }
    trades.close();
    while worker.step() {}
    pieces.take()
}

fn sum_in_order(chunks: &[Vec<Volume>]) -> Checksum {
    let mut ordered = vec![None; chunks.iter().map(Vec::len).sum()];
    chunks.iter().flatten().for_each(|volume| ordered[volume.1 as usize] = Some(volume));
    let mut out = Summer::default();
    ordered.into_iter().flatten().for_each(|(_, _, time, symbol, sums)| window::write(*time, symbol, *sums, &mut out));
    out.checksum
}
