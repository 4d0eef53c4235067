//! The receiving side of an operator: it holds bundles until their batch is complete.

use std::collections::BTreeMap;

use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::progress::operate::FrontierInterest;

use super::bundle::{Bundle, ToWorker};
use super::outbox::{Links, Reader};
use super::run::Run;
use crate::native::pieces::{Chunk, Header};

/// Hands over each bundle that has come on one link.
type Receiver = Box<dyn FnMut(&mut dyn FnMut(Bundle))>;

pub struct Inbox {
    receivers: Vec<Receiver>,
    /// The bundles that make a batch complete.
    expected: usize,
    batches: BTreeMap<u64, Arrived>,
}

pub struct Arrived {
    pub header: Header,
    pub chunks: Vec<Chunk>,
    /// For each bundle, when it was sent and how many rows it held.
    pub sent: Vec<(u64, usize)>,
}

impl Inbox {
    pub fn new<'scope>(
        run: &Run,
        reader: Reader,
        builder: &mut OperatorBuilder<'scope, ()>,
        links: &mut Links<'scope>,
    ) -> Inbox {
        let mut inbox = Inbox { receivers: Vec::new(), expected: 0, batches: BTreeMap::new() };
        for (index, (sender, stream)) in links.remove(&reader).into_iter().flatten().enumerate() {
            let mut input = builder.new_input(stream, DistributorPact(|_| ToWorker));
            builder.set_notify_for(index, FrontierInterest::IfCapability);
            inbox.receivers.push(Box::new(move |take| input.for_each(|_, bundle| take(std::mem::take(bundle)))));
            inbox.expected += run.placement.hosts(sender).len();
        }
        inbox
    }

    pub fn receive(&mut self) {
        for receiver in &mut self.receivers {
            receiver(&mut |Bundle { header, sent_ns, mut chunks, .. }| {
                let header = header.expect("an empty container is not sent");
                let arrived = self.batches.entry(header.batch).or_insert(Arrived {
                    header,
                    chunks: Vec::new(),
                    sent: Vec::new(),
                });
                arrived.sent.push((sent_ns, chunks.iter().map(|chunk| chunk.rows.len()).sum()));
                arrived.chunks.append(&mut chunks);
            });
        }
    }

    /// The oldest batch, if it is complete and is `wanted`.
    pub fn take(&mut self, wanted: impl FnOnce(u64) -> bool) -> Option<Arrived> {
        let oldest = self.batches.first_entry()?;
        (oldest.get().sent.len() == self.expected && wanted(*oldest.key())).then(|| oldest.remove())
    }
}
