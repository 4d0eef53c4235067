//! The pieces that run native code. None of them can leave its thread, as state is counted by thread.

use std::collections::BTreeMap;

use tappet_events::Step;
use tappet_operators::memory::budget;

use super::{Address, Chunk, Header, Pieces, Pool, take_chunks};
use crate::batch::{Batch, Ending};
use crate::native::order::Orderer;
use crate::native::plan::{SOURCE, StageId};
use crate::native::runtime::{Context, Halt};
use crate::native::slice::{Slice, StageProgram, run_source};
use crate::native::stepper::Meter;
use crate::{RunError, Snapshot};

pub struct InputStage {
    context: Context,
    pool: Pool,
}

/// Any slices of any stages.
pub struct Host<'a> {
    pieces: &'a Pieces,
    /// These two are by stage, from the one after the source.
    programs: &'a [StageProgram<'a>],
    contexts: Vec<Context>,
    slices: BTreeMap<(StageId, usize), Slice<'a>>,
    /// For the slices whose keys have been asked for: their samples, and the events that those are of.
    samples: BTreeMap<(StageId, usize), (Meter, u64)>,
    orderer: Orderer,
    pool: Pool,
}

/// The chunks that the code has just written, unless it failed.
fn conclude(context: &mut Context) -> Result<Vec<Chunk>, RunError> {
    let chunks = take_chunks(context).collect();
    context.failure.take().map_or(Ok(chunks), Err)
}

impl InputStage {
    pub(super) fn new(pieces: &Pieces) -> InputStage {
        InputStage { context: pieces.context(SOURCE), pool: Pool::new(&pieces.native.plan) }
    }

    /// As a stepper's stages are bounded, for a program that shares its process.
    pub fn bound(&mut self, batch_bytes: usize, halt: Halt) {
        self.context.bound(batch_bytes, halt);
    }

    pub fn run(&mut self, number: u64, batch: &Batch) -> Result<(Header, Vec<Chunk>), RunError> {
        self.pool.open_lanes(&mut self.context);
        run_source(&mut self.context, &batch.runs);
        Ok((Header::of(batch, number, 0), conclude(&mut self.context)?))
    }

    /// Keeps the buffers for later batches.
    pub fn recycle(&self, chunks: Vec<Chunk>) {
        self.pool.give_back(chunks);
    }
}

impl<'a> Host<'a> {
    pub(super) fn new(pieces: &'a Pieces, programs: &'a [StageProgram<'a>]) -> Host<'a> {
        let contexts = (1..=programs.len()).map(|stage| pieces.context(stage)).collect();
        let pool = Pool::new(&pieces.native.plan);
        let (slices, samples) = Default::default();
        Host { pieces, programs, contexts, slices, samples, orderer: Orderer::default(), pool }
    }

    /// Runs the slice's next batch. A slice that is not here starts with no state. After an error it must be dropped.
    pub fn run<'c>(
        &mut self,
        (stage, slice): (StageId, usize),
        header: &Header,
        chunks: impl IntoIterator<Item = &'c Chunk>,
    ) -> Result<Vec<Chunk>, RunError> {
        let (pieces, program, context) = (self.pieces, &self.programs[stage - 1], &mut self.contexts[stage - 1]);
        let readers = [Address::Slice { stage, slice }, Address::EverySlice { stage }];
        let mut parts = Vec::new();
        for chunk in chunks {
            if !readers.contains(&pieces.address(chunk)) {
                return Err(RunError::Failed(format!(
                    "`{}` was sent rows for another stage",
                    pieces.stage_name(stage)
                )));
            }
            parts.push(chunk.as_part(&pieces.native.plan));
        }
        let events = self.orderer.order(&parts, header.entries.clone());
        if let Some((meter, count)) = self.samples.get_mut(&(stage, slice)) {
            meter.sample_keys(program, &events);
            *count += events.len() as u64;
        }
        self.pool.open_lanes(context);
        let slice = self.slices.entry((stage, slice)).or_insert_with(|| Slice::new(program, slice));
        slice.run(context, &events, header.last, header.ending == Some(Ending::Finish));
        conclude(context)
    }

    /// Keeps the buffers for later batches.
    pub fn recycle(&self, chunks: Vec<Chunk>) {
        self.pool.give_back(chunks);
    }

    /// The bytes of a snapshot of just this slice, which has run the batch that ended with `last`.
    pub fn save(&mut self, (stage, slice): (StageId, usize), last: Step) -> Vec<u8> {
        let program = &self.programs[stage - 1];
        let slice = self.slices.entry((stage, slice)).or_insert_with(|| Slice::new(program, slice));
        slice.save(last)
    }

    /// Replaces the state of some slices of a stage with their keys in `snapshot`, which may hold others too.
    pub fn restore(&mut self, stage: StageId, slices: &[usize], snapshot: &Snapshot) -> Result<(), RunError> {
        let (program, cut) = (&self.programs[stage - 1], self.pieces.cut());
        slices.iter().for_each(|&slice| self.drop_slice((stage, slice)));
        program.machine.map_or(Ok(0), |machine| snapshot.check_machine(machine))?;
        let mut slices: Vec<_> = slices.iter().map(|&slice| Slice::new(program, slice)).collect();
        slices.sort_by_key(|slice| slice.index);
        Slice::restore(&mut slices, cut.slices[stage], cut.seed, snapshot)?;
        self.slices.extend(slices.into_iter().map(|slice| ((stage, slice.index), slice)));
        Ok(())
    }

    pub fn drop_slice(&mut self, slice: (StageId, usize)) {
        self.slices.remove(&slice);
        self.samples.remove(&slice);
    }

    /// Samples the slice's keys from its next batch on, afresh.
    pub fn restart_samples(&mut self, slice: (StageId, usize)) {
        self.samples.insert(slice, Default::default());
    }

    /// The slice's busiest keys as JSON, each with an estimate of its events, and all the events that were sampled.
    pub fn hot_keys(&self, slice: (StageId, usize)) -> Option<(Vec<(String, u64)>, u64)> {
        let (meter, events) = self.samples.get(&slice)?;
        Some((meter.hot_keys(&self.pieces.native.plan.stages[slice.0]), *events))
    }

    pub fn key_count(&self, slice: (StageId, usize)) -> usize {
        self.slices.get(&slice).map_or(0, Slice::key_count)
    }

    pub fn pending_timers(&self, slice: (StageId, usize)) -> u64 {
        self.slices.get(&slice).map_or(0, Slice::pending_timers)
    }

    pub fn held_bytes(&self) -> i64 {
        budget::held()
    }

    /// Allows this host what the limit leaves, when the others of its process hold so many bytes.
    pub fn share_limit(&self, others_bytes: i64) {
        budget::allow(budget::room(self.pieces.cut.state_bytes_max, others_bytes));
    }
}
