//! The loop around the input stage's code.

use tappet_events::Row;

use super::event::with_event;
use crate::batch::Run;
use crate::native::Native;
use crate::native::layout::outcome;
use crate::native::plan::SOURCE;
use crate::native::runtime::Context;

/// Runs the source's code over a batch.
pub fn run_source(context: &mut Context, runs: &[Run]) {
    let native = context.native.clone();
    context.count = 0;
    runs.iter().for_each(|run| send_rows(&native, context, run));
}

fn send_rows(native: &Native, context: &mut Context, run: &Run) {
    let shape = &native.plan.streams[native.program.inputs[run.input].stream].event;
    assert!(run.rows.width == shape.words && run.first_row + run.steps.len() <= run.rows.len(), "a run fits its input");
    let at_once = if shape.collections.is_empty() { run.steps.len().max(1) } else { 1 };
    for (index, steps) in run.steps.chunks(at_once).enumerate() {
        let row = Row { words: &run.rows.words[(run.first_row + index) * shape.words..], heap: &run.rows.heap };
        // SAFETY: there is a row of this input for each step. The code only reads the steps.
        let outcome = with_event(shape, row, |event| unsafe {
            let handler = native.image.handlers[SOURCE];
            handler(context, run.input as u64, steps.as_ptr().cast_mut().cast(), event.words, event.heap, steps.len())
        });
        if outcome != outcome::IGNORED {
            return context.pass_state_limit(&native.plan.stages[SOURCE].name, None);
        }
    }
}
