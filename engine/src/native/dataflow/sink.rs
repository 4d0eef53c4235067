//! The operator that merges and encodes the output of the batches that its worker took.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use tappet_events::{Encoder, EventRef, Step};
use timely::dataflow::Scope;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::bundle::FAULTS;
use super::exit::Encoded;
use super::inbox::{Arrived, Inbox};
use super::outbox::{Links, Pool};
use super::run::Run;
use super::source::Taken;
use crate::native::order::{Orderer, Part};
use crate::native::plan::Destination;
use crate::native::runtime::faults;
use crate::outlet::merge_rejects;

struct Sinks {
    run: &'static Run,
    /// For each sink, its outputs and this worker's encoder.
    encoders: Vec<(Vec<usize>, Box<dyn Encoder>)>,
    orderer: Orderer,
}

pub fn build<'scope>(
    scope: Scope<'scope, ()>,
    run: &'static Run,
    taken: Rc<RefCell<VecDeque<Taken>>>,
    pool: &Rc<Pool>,
    links: &mut Links<'scope>,
) {
    let mut builder = OperatorBuilder::new("output".to_owned(), scope);
    let mut inbox = Inbox::new(run, None, &mut builder, links);
    let (mut sinks, pool) = (Sinks { run, encoders: run.exit.encoders(), orderer: Orderer::default() }, pool.clone());
    builder.build(move |_| {
        move |_| {
            inbox.receive();
            let mut taken = taken.borrow_mut();
            while let Some(arrived) = inbox.take(|batch| taken.front().is_some_and(|oldest| oldest.batch == batch)) {
                let encoded = sinks.encode(&arrived, taken.pop_front().expect("it is the oldest"));
                pool.give_back(arrived.chunks);
                run.exit.deliver(run, arrived.header.batch, encoded);
            }
        }
    });
}

impl Sinks {
    fn encode(&mut self, arrived: &Arrived, taken: Taken) -> Encoded {
        let (program, plan) = (&self.run.native.program, &self.run.native.plan);
        let (of_faults, of_events): (Vec<_>, Vec<_>) = arrived.chunks.iter().partition(|chunk| chunk.edge == FAULTS);
        let rejects =
            merge_rejects(taken.rejects, faults::in_order(program, of_faults.iter().map(|chunk| &chunk.rows)));
        let stop_at = rejects.first().filter(|_| self.run.options.strict).map(|(step, _)| *step);

        let mut delivery = self.run.exit.spare_delivery();
        delivery.rejects = rejects.into_iter().map(|(_, reject)| reject).collect();
        delivery.written.clear();
        delivery.written.resize(program.outputs.len(), 0);
        delivery.bytes.resize(self.encoders.len(), Vec::new());
        for ((outputs, encoder), bytes) in self.encoders.iter_mut().zip(&mut delivery.bytes) {
            let parts = of_events.iter().filter_map(|chunk| match plan.edges[chunk.edge].to {
                Destination::Output(output) if outputs.contains(&output) => {
                    Some(Part { rows: &chunk.rows, stream: output as u32, layout: plan.edges[chunk.edge].row })
                }
                _ => None,
            });
            let parts: Vec<Part<'_>> = parts.collect();
            let mut events = self.orderer.order(&parts, arrived.header.entries.clone());
            outputs.iter().for_each(|&output| delivery.written[output] = 0);
            match stop_at {
                Some(stop_at) => {
                    events.truncate(events.partition_point(|event| step_of(event, &parts) < stop_at));
                    events.iter().for_each(|event| delivery.written[event.stream as usize] += 1);
                }
                None => parts.iter().for_each(|part| delivery.written[part.stream as usize] += part.rows.len() as u64),
            }
            bytes.clear();
            encoder.encode(&events, bytes);
        }
        Encoded { delivery, due: taken.due, events: taken.events }
    }
}

fn step_of(event: &EventRef<'_>, parts: &[Part<'_>]) -> Step {
    parts.iter().find(|part| std::ptr::eq(part.rows, event.rows)).expect("the event is in a part").step(event.offset)
}
