//! A slice: some of a stage's keys, and the loop that hands their causes to the stage's code.
//!
//! Keys do not affect one another, so a key's timers need not fire in step with the others'. They fire
//! before its next event, before a shared event, and at the end of the batch. Readers sort the rows.

mod index;
mod instances;
mod program;
mod saved;
mod timers;
mod turn;

use tappet_events::{EventRef, Step};
use tappet_operators::memory;

use self::instances::Instances;
pub use self::program::StageProgram;
use self::timers::TimerQueue;
use self::turn::Turn;
pub use self::turn::run_source;
use super::runtime::Context;

pub struct Slice<'a> {
    program: &'a StageProgram<'a>,
    pub index: usize,
    instances: Instances<'a>,
    timers: TimerQueue,
    /// Each slice has its own copy of the shared variables.
    shared: Vec<u64>,
}

impl<'a> Slice<'a> {
    pub fn new(program: &'a StageProgram<'a>, index: usize) -> Slice<'a> {
        let mut shared = vec![0; program.layout.shared.words];
        if let Some(machine) = program.machine {
            let initial = machine.shared_variables.iter().map(|variable| variable.initial.clone());
            // SAFETY: the shape is the record of these variables, and the words are zero.
            unsafe {
                memory::from_value(
                    &program.layout.shared,
                    &tappet_events::Value::Record(initial.collect()),
                    shared.as_mut_ptr(),
                )
            }
        }
        Slice { program, index, instances: Instances::new(program.layout), timers: TimerQueue::default(), shared }
    }

    /// Handles a batch: its events, which are in order, its timers up to `last`, and perhaps the end.
    pub fn run(&mut self, context: &mut Context, events: &[EventRef<'_>], last: Step, is_end: bool) {
        (context.shared, context.count) = (self.shared.as_mut_ptr(), 0);
        let mut turn = Turn::new(self, context);
        turn.events(events);
        turn.fire_all_before(Step { entry: last.entry.saturating_add(1), ..last });
        if is_end {
            turn.end(last);
        }
    }

    pub fn pending_timers(&self) -> u64 {
        self.instances
            .slots()
            .into_iter()
            .map(|slot| self.program.pending(self.instances.words(slot)).count() as u64)
            .sum()
    }
}

impl Drop for Slice<'_> {
    fn drop(&mut self) {
        // SAFETY: the slice owns its shared variables.
        unsafe { memory::release(&self.program.layout.shared, self.shared.as_mut_ptr()) }
    }
}
