//! How many slices each stage has, and which worker runs each.

use crate::native::pieces::slice_counts;
use crate::native::plan::{Plan, StageId};
use crate::{Options, RunError};

const WORKERS_MAX: usize = 256;

pub struct Placement {
    pub workers: usize,
    /// By stage.
    pub slices: Vec<usize>,
}

impl Placement {
    pub fn new(plan: &Plan, options: &Options) -> Result<Placement, RunError> {
        let workers = options.workers.get();
        if workers > WORKERS_MAX {
            return Err(RunError::Setup(format!("a run can have at most {WORKERS_MAX} workers, not {workers}")));
        }
        Ok(Placement { workers, slices: slice_counts(plan, options, workers)? })
    }

    /// Stages with a slice for every worker line up, so that rows that keep their key stay on one.
    pub fn worker_of(&self, stage: StageId, slice: usize) -> usize {
        let first = if self.slices[stage] < self.workers { stage } else { 0 };
        (first + slice) % self.workers
    }

    /// The workers that have a slice of the stage.
    pub fn hosts(&self, stage: StageId) -> impl ExactSizeIterator<Item = usize> {
        (0..self.slices[stage].min(self.workers)).map(move |slice| self.worker_of(stage, slice))
    }
}
