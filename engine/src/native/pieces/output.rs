//! Merges and encodes the output of a batch.

use std::sync::Arc;

use tappet_events::{Encoder, EventRef, Reject, Step};

use super::{Chunk, FAULTS, Header};
use crate::native::Native;
use crate::native::order::{Orderer, Part};
use crate::native::runtime::faults;
use crate::outlet::{Delivery, merge_rejects};

/// For each sink, its outputs and an encoder.
pub type Encoders = Vec<(Vec<usize>, Box<dyn Encoder>)>;

pub struct OutputStage {
    native: Arc<Native>,
    encoders: Encoders,
    strict: bool,
    orderer: Orderer,
}

impl OutputStage {
    pub(crate) fn new(native: Arc<Native>, encoders: Encoders, strict: bool) -> OutputStage {
        OutputStage { native, encoders, strict, orderer: Orderer::default() }
    }

    /// Lets many stages share the buffers of one.
    pub(crate) fn swap_orderer(&mut self, orderer: &mut Orderer) {
        std::mem::swap(&mut self.orderer, orderer);
    }

    /// `chunks` are all that the batch has for the sinks, and `rejects` the batch's own. `delivery` is overwritten.
    pub fn encode<'a>(
        &mut self,
        header: &Header,
        chunks: impl IntoIterator<Item = &'a Chunk>,
        rejects: Vec<(Step, Reject)>,
        delivery: &mut Delivery,
    ) {
        let (program, plan) = (&self.native.program, &self.native.plan);
        let (of_faults, of_events): (Vec<_>, Vec<_>) = chunks.into_iter().partition(|chunk| chunk.edge == FAULTS);
        let rejects = merge_rejects(rejects, faults::in_order(program, of_faults.iter().map(|chunk| &chunk.rows)));
        let stop_at = rejects.first().filter(|_| self.strict).map(|(step, _)| *step);

        delivery.rejects = rejects.into_iter().map(|(_, reject)| reject).collect();
        delivery.written.clear();
        delivery.written.resize(program.outputs.len(), 0);
        delivery.bytes.resize(self.encoders.len(), Vec::new());
        for ((outputs, encoder), bytes) in self.encoders.iter_mut().zip(&mut delivery.bytes) {
            let parts = of_events.iter().map(|chunk| chunk.as_part(plan));
            let parts: Vec<Part<'_>> = parts.filter(|part| outputs.contains(&(part.stream as usize))).collect();
            let mut events = self.orderer.order(&parts, header.entries.clone());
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
    }
}

fn step_of(event: &EventRef<'_>, parts: &[Part<'_>]) -> Step {
    parts.iter().find(|part| std::ptr::eq(part.rows, event.rows)).expect("the event is in a part").step(event.offset)
}
