//! A program cut into pieces for something else to schedule: the input stage, slices, and the output stage.
//!
//! A batch enters at the [`InputStage`]. Each slice runs once for each batch, in order, on the chunks that all the
//! slices of the stages before it gave for that batch, and so does the [`OutputStage`]. Two copies of a slice give
//! chunks with the same meaning but not the same bytes, so a reader takes a sender's chunks from just one copy.

mod check;
mod chunk;
mod host;
mod latency;
mod output;
mod pool;
mod slicing;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tappet_events::wire::Malformed;

use self::check::Checker;
pub use self::chunk::{Chunk, Header};
pub(crate) use self::chunk::{FAULTS, take_chunks, take_words};
pub use self::host::{Host, InputStage};
pub use self::latency::Latencies;
pub use self::output::{Encoders, OutputStage};
pub(crate) use self::pool::{Pool, capacity_bytes};
pub(crate) use self::slicing::{lanes, slice_counts};
use super::Native;
use super::plan::{Destination, SOURCE, StageId};
use super::runtime::Context;
use super::slice::StageProgram;
use crate::{Executable, Options, RunError, Snapshot};

/// What every process of a run must agree on, beside the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cut {
    /// By stage. The first is the input stage, which has one.
    pub slices: Vec<usize>,
    /// A secret, so that nobody can choose keys that collide.
    pub seed: u64,
    /// For each process.
    pub state_bytes_max: u64,
}

/// A compiled program and its cut. Cloning is cheap.
#[derive(Clone)]
pub struct Pieces {
    native: Arc<Native>,
    cut: Arc<Cut>,
    checker: Arc<Checker>,
}

/// Who reads a chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Address {
    Slice { stage: usize, slice: usize },
    EverySlice { stage: usize },
    Sinks,
}

/// A worker that panics aborts the run, so what it was changing is not used again.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn draw_seed() -> Result<u64, RunError> {
    getrandom::u64().map_err(|error| RunError::Failed(format!("cannot draw a random seed: {error}")))
}

impl Pieces {
    /// A new cut. A keyed stage of which `options` says nothing gets `usual_slices`.
    pub fn new(executable: &Executable, options: &Options, usual_slices: usize) -> Result<Pieces, RunError> {
        let slices = slice_counts(&executable.native()?.plan, options, usual_slices)?;
        Pieces::with_cut(executable, Cut { slices, seed: draw_seed()?, state_bytes_max: options.state_bytes_max })
    }

    /// The pieces that another process has cut from the same program.
    pub fn with_cut(executable: &Executable, cut: Cut) -> Result<Pieces, RunError> {
        let native = executable.native()?;
        let stages = &native.plan.stages;
        let most = |stage: usize| if stages[stage].instance.key.words == 0 { 1 } else { slicing::SLICES_MAX };
        let fits = |(stage, count): (usize, &usize)| (1..=most(stage)).contains(count);
        if cut.slices.len() != stages.len() || !cut.slices.iter().enumerate().all(fits) {
            return Err(RunError::Setup("the slices do not fit the program's stages".to_owned()));
        }
        Ok(Pieces { checker: Arc::new(Checker::new(&native, &cut.slices)), cut: Arc::new(cut), native })
    }

    pub fn cut(&self) -> &Cut {
        &self.cut
    }

    pub fn stage_name(&self, stage: StageId) -> &str {
        &self.native.plan.stages[stage].name
    }

    /// The stages that read this one, in order, each once. The sinks hear from every stage, as any may have a fault.
    pub fn readers(&self, stage: StageId) -> Vec<StageId> {
        let plan = &self.native.plan;
        let mut readers: Vec<_> =
            plan.stages[stage].outputs.iter().filter_map(|&edge| plan.edges[edge].to.stage()).collect();
        readers.sort_unstable();
        readers.dedup();
        readers
    }

    pub fn address(&self, chunk: &Chunk) -> Address {
        match self.native.plan.edges.get(chunk.edge).map(|edge| edge.to) {
            Some(Destination::Keyed { stage, .. }) => Address::Slice { stage, slice: chunk.slice },
            Some(Destination::Shared { stage, .. }) => Address::EverySlice { stage },
            Some(Destination::Output(_)) | None => Address::Sinks,
        }
    }

    /// Takes what [`Chunk::write`] wrote from the front of `bytes`, which need not be trusted.
    pub fn read_chunk(&self, header: &Header, bytes: &mut &[u8]) -> Result<Chunk, Malformed> {
        let chunk = Chunk::read(bytes, |_| None)?;
        self.checker.check(header, &chunk).map(|()| chunk)
    }

    pub fn input_stage(&self) -> InputStage {
        InputStage::new(self)
    }

    pub fn output_stage(&self, encoders: Encoders, strict: bool) -> OutputStage {
        OutputStage::new(self.native.clone(), encoders, strict)
    }

    /// Calls `work` with a host for slices on this thread.
    pub fn with_host<T>(&self, work: impl FnOnce(&mut Host<'_>) -> T) -> T {
        let stages = SOURCE + 1..self.native.plan.stages.len();
        let programs: Vec<_> = stages.map(|stage| StageProgram::new(&self.native, stage)).collect();
        work(&mut Host::new(self, &programs))
    }

    /// The bytes of a snapshot for each slice, by stage, from one that was taken with any cut.
    pub fn split(&self, snapshot: &Snapshot) -> Result<Vec<Vec<u8>>, RunError> {
        snapshot.check(&self.native.program)?;
        self.with_host(|host| {
            let mut parts = Vec::new();
            for (stage, &count) in self.cut.slices.iter().enumerate().skip(SOURCE + 1) {
                host.restore(stage, &(0..count).collect::<Vec<_>>(), snapshot)?;
                for slice in 0..count {
                    parts.push(host.save((stage, slice), snapshot.step()));
                    host.drop_slice((stage, slice));
                }
            }
            Ok(parts)
        })
    }

    pub fn latencies(&self) -> Latencies {
        Latencies::new(&self.native.plan)
    }

    fn context(&self, stage: StageId) -> Context {
        let lanes = |edge| lanes(&self.native.plan, &self.cut.slices, edge);
        Context::new(self.native.clone(), stage, self.cut.seed, self.cut.state_bytes_max, lanes)
    }
}
