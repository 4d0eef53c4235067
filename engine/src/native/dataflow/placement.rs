//! How many slices each stage has, and which worker runs each.

use crate::native::plan::{Destination, EdgeId, Plan, SOURCE, StageId};
use crate::{Options, RunError};

const WORKERS_MAX: usize = 256;
const SLICES_MAX: usize = 4096;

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
        let mut slices = vec![options.slices.map_or(workers, usize::from); plan.stages.len()];
        for (name, count) in &options.stage_slices {
            // A stream's name stands for all the stages of its pipe.
            let is_named = |stage: &str| {
                stage.strip_prefix(name.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
            };
            let stages = || plan.stages.iter().enumerate().skip(SOURCE + 1);
            if !stages().any(|(_, stage)| is_named(&stage.name)) {
                let names: Vec<String> = stages().map(|(_, stage)| format!("`{}`", stage.name)).collect();
                let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
                return Err(RunError::Setup(format!(
                    "there is no stage `{name}` to slice. The program's stages are: {known}"
                )));
            }
            stages().filter(|(_, stage)| is_named(&stage.name)).for_each(|(index, _)| slices[index] = count.get());
        }
        if let Some(count) = slices.iter().find(|&&count| count > SLICES_MAX) {
            return Err(RunError::Setup(format!("a stage can have at most {SLICES_MAX} slices, not {count}")));
        }
        for (slices, _) in slices.iter_mut().zip(&plan.stages).filter(|(_, stage)| stage.instance.key.words == 0) {
            *slices = 1;
        }
        Ok(Placement { workers, slices })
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

    pub fn lanes(&self, plan: &Plan, edge: EdgeId) -> usize {
        match plan.edges[edge].to {
            Destination::Keyed { stage, .. } => self.slices[stage],
            Destination::Shared { .. } | Destination::Output(_) => 1,
        }
    }
}
