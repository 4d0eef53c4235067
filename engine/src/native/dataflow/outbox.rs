//! The sending side of an operator, and the buffers that go round.

use std::cell::RefCell;
use std::collections::BTreeMap;

use tappet_events::Rows;
use timely::dataflow::Stream;
use timely::dataflow::channels::pushers::Output;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::bundle::{Bundle, Chunk, FAULTS, Header};
use super::run::Run;
use crate::native::plan::{Destination, EdgeId, Plan, StageId};
use crate::native::runtime::{Context, faults};

/// A stage, or `None` for the sinks.
pub type Reader = Option<StageId>;

/// The streams that no operator reads yet, by reader, each with the stage that sends it.
pub type Links<'scope> = BTreeMap<Reader, Vec<(StageId, Stream<'scope, (), Bundle>)>>;

/// The most bytes of spare buffers that one worker keeps for one edge.
const SPARE_BYTES_MAX: usize = 8 << 20;

/// A worker's spare buffers, by edge. The last returned is the first reused, as it is still in the cache.
pub struct Pool(RefCell<Vec<(usize, Vec<Rows>)>>);

fn capacity_bytes(rows: &Rows) -> usize {
    rows.words.capacity() * 8 + rows.heap.capacity()
}

impl Pool {
    pub fn new(plan: &Plan) -> Pool {
        Pool(RefCell::new(vec![(0, Vec::new()); plan.edges.len()]))
    }

    fn take(&self, edge: EdgeId) -> Option<Rows> {
        let (bytes, spare) = &mut self.0.borrow_mut()[edge];
        spare.pop().inspect(|rows| *bytes -= capacity_bytes(rows))
    }

    pub fn give_back(&self, chunks: Vec<Chunk>) {
        let mut edges = self.0.borrow_mut();
        for Chunk { edge, mut rows, .. } in chunks {
            if let Some((bytes, spare)) =
                edges.get_mut(edge).filter(|(bytes, _)| bytes + capacity_bytes(&rows) <= SPARE_BYTES_MAX)
            {
                *bytes += capacity_bytes(&rows);
                rows.clear();
                spare.push(rows);
            }
        }
    }

    pub fn open_lanes(&self, context: &mut Context) {
        for lane in &mut context.lanes {
            let edge = lane.edge;
            lane.open(|| self.take(edge));
        }
    }
}

pub struct Outbox {
    run: &'static Run,
    /// The sinks come first. They hear from every stage, so a written batch has left all of them.
    links: Vec<(Reader, Output<(), Bundle>)>,
    /// One for each link, until the stage has no more to send.
    pub capabilities: Vec<Capability<()>>,
}

impl Outbox {
    pub fn new<'scope>(
        run: &'static Run,
        stage: StageId,
        builder: &mut OperatorBuilder<'scope, ()>,
        all: &mut Links<'scope>,
    ) -> Outbox {
        let plan = &run.native.plan;
        let mut readers: Vec<Reader> =
            plan.stages[stage].outputs.iter().map(|&edge| plan.edges[edge].to.stage()).collect();
        readers.push(None);
        readers.sort_unstable();
        readers.dedup();
        let link = |reader| {
            let (output, stream) = builder.new_output();
            all.entry(reader).or_default().push((stage, stream));
            (reader, output)
        };
        Outbox { run, links: readers.into_iter().map(link).collect(), capabilities: Vec::new() }
    }

    /// Sends what the stage's code has written for this batch.
    pub fn send(&mut self, header: &Header, context: &mut Context) {
        let (plan, placement, sent_ns) = (&self.run.native.plan, &self.run.placement, self.run.elapsed_ns());
        let bundle = |to_worker| Bundle { header: Some(header.clone()), to_worker, sent_ns, chunks: Vec::new() };
        let bundles_for = |(reader, _): &(Reader, _)| match reader {
            Some(stage) => placement.hosts(*stage).map(bundle).collect(),
            None => vec![bundle(header.owner)],
        };
        let mut bundles: Vec<Vec<Bundle>> = self.links.iter().map(bundles_for).collect();
        for lane in &mut context.lanes {
            let Some(rows) = lane.take() else { continue };
            let (chunk, to) = (Chunk { edge: lane.edge, slice: lane.slice, rows }, plan.edges[lane.edge].to);
            let link = self.links.binary_search_by_key(&to.stage(), |(reader, _)| *reader);
            let bundles = &mut bundles[link.expect("each reader has a link")];
            if let Destination::Shared { .. } = to {
                bundles[1..].iter_mut().for_each(|bundle| bundle.chunks.push(chunk.clone()));
            }
            let host = chunk.slice % bundles.len();
            bundles[host].chunks.push(chunk);
        }
        if !context.faults.is_empty() {
            let rows = std::mem::replace(&mut context.faults, faults::empty());
            bundles[0][0].chunks.push(Chunk { edge: FAULTS, slice: 0, rows });
        }
        for (((_, output), capability), bundles) in self.links.iter_mut().zip(&self.capabilities).zip(bundles) {
            let mut session = output.activate();
            bundles.into_iter().for_each(|mut bundle| session.give(capability, &mut bundle));
        }
    }
}
