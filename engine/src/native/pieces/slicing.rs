//! How many slices each stage has.

use crate::native::plan::{Destination, EdgeId, Plan, SOURCE};
use crate::{Options, RunError};

pub const SLICES_MAX: usize = 4096;

/// By stage. `usual` is for those of which the options say nothing.
pub fn slice_counts(plan: &Plan, options: &Options, usual: usize) -> Result<Vec<usize>, RunError> {
    let mut slices = vec![options.slices.map_or(usual, usize::from); plan.stages.len()];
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
    Ok(slices)
}

/// Among how many slices an edge's rows are split.
pub fn lanes(plan: &Plan, slices: &[usize], edge: EdgeId) -> usize {
    match plan.edges[edge].to {
        Destination::Keyed { stage, .. } => slices[stage],
        Destination::Shared { .. } | Destination::Output(_) => 1,
    }
}
