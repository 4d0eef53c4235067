//! The sending side of an operator.

use std::collections::BTreeMap;

use timely::dataflow::Stream;
use timely::dataflow::channels::pushers::Output;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::bundle::Bundle;
use super::run::Run;
use crate::native::pieces::{FAULTS, Header, take_chunks};
use crate::native::plan::{Destination, StageId};
use crate::native::runtime::Context;

/// A stage, or `None` for the sinks.
pub type Reader = Option<StageId>;

/// The streams that no operator reads yet, by reader, each with the stage that sends it.
pub type Links<'scope> = BTreeMap<Reader, Vec<(StageId, Stream<'scope, (), Bundle>)>>;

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
        for chunk in take_chunks(context) {
            if chunk.edge == FAULTS {
                bundles[0][0].chunks.push(chunk);
                continue;
            }
            let to = plan.edges[chunk.edge].to;
            let link = self.links.binary_search_by_key(&to.stage(), |(reader, _)| *reader);
            let bundles = &mut bundles[link.expect("each reader has a link")];
            if let Destination::Shared { .. } = to {
                bundles[1..].iter_mut().for_each(|bundle| bundle.chunks.push(chunk.clone()));
            }
            let host = chunk.slice % bundles.len();
            bundles[host].chunks.push(chunk);
        }
        for (((_, output), capability), bundles) in self.links.iter_mut().zip(&self.capabilities).zip(bundles) {
            let mut session = output.activate();
            bundles.into_iter().for_each(|mut bundle| session.give(capability, &mut bundle));
        }
    }
}
