//! A slice: some of a stage's keys, and the loop that hands their causes to the stage's code.
//!
//! Keys do not affect one another, so a key's timers need not fire in step with the others'. They fire
//! before its next event, before a shared event, and at the end of the batch. Readers sort the rows.

mod event;
mod index;
mod instances;
mod program;
mod saved;
mod source;
mod sweep;
mod timers;
mod turn;

use tappet_events::{EventRef, Step, Value};
use tappet_language::ir::{Machine, PlaceId};
use tappet_operators::memory;

use self::instances::{ANY_WORDS, Instances, Slot};
pub use self::program::StageProgram;
pub use self::source::run_source;
use self::sweep::Sweep;
use self::timers::TimerQueue;
use self::turn::Turn;
use super::layout::{NEVER, STATE};
use super::runtime::{Context, hash};

/// A copy of one instance.
pub struct Instance {
    pub state: usize,
    pub variables: Vec<Value>,
    /// The place and deadline of each pending timer.
    pub timers: Vec<(PlaceId, i64)>,
}

pub struct Slice<'a> {
    program: &'a StageProgram<'a>,
    pub index: usize,
    instances: Instances<'a>,
    timers: TimerQueue,
    sweep: Sweep,
    /// Every timer due before this step has fired, or its instance has lapsed.
    fired_before: Step,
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
                memory::from_value(&program.layout.shared, &Value::Record(initial.collect()), shared.as_mut_ptr())
            }
        }
        let (instances, timers, sweep) = (Instances::new(program.layout), TimerQueue::default(), Sweep::default());
        Slice { program, index, instances, timers, sweep, fired_before: Step::START, shared }
    }

    /// Handles a batch: its events, which are in order, its timers up to `last`, and perhaps the end.
    pub fn run(&mut self, context: &mut Context, events: &[EventRef<'_>], last: Step, is_end: bool) {
        (context.shared, context.count) = (self.shared.as_mut_ptr(), 0);
        self.fired_before = Step::START;
        let mut turn = Turn::new(self, context);
        turn.events(events);
        turn.fire_all_before(Step { entry: last.entry.saturating_add(1), ..last });
        if is_end {
            turn.end(last);
        }
        self.sweep.after_batch(&mut self.instances, events.len(), self.fired_before);
    }

    pub fn machine(&self) -> Option<&'a Machine> {
        self.program.machine
    }

    /// It counts those that have lapsed and are not yet freed.
    pub fn key_count(&self) -> usize {
        self.instances.index.len()
    }

    /// No timer is due before this time.
    pub fn next_timer(&self) -> Option<i64> {
        let lapse = Some(self.sweep.lower_bound()).filter(|&time| time != NEVER && self.key_count() > 0);
        lapse.map(|time| time.max(self.fired_before.now.saturating_add(1))).or(self.timers.lower_bound())
    }

    fn has_lapsed(&self, slot: Slot) -> bool {
        self.program.lapses && self.instances.is_due_before(slot, self.fired_before)
    }

    fn live_slots(&self) -> Vec<Slot> {
        let mut slots = self.instances.slots();
        slots.retain(|&slot| !self.has_lapsed(slot));
        slots
    }

    /// `key` is canonical.
    pub fn instance(&self, key: &Value, seed: u64) -> Option<Instance> {
        let layout = self.program.layout;
        assert!(key.fits(&layout.key.ty), "a key has its machine's type");
        let mut words = vec![0; layout.key.words];
        // SAFETY: the key fits its shape, and its words are released after their last use.
        let slot = unsafe {
            memory::from_value(&layout.key, key, words.as_mut_ptr());
            let slot = self
                .instances
                .find::<ANY_WORDS>(hash::of_key(&layout.key, words.as_ptr(), seed, &mut Vec::new()), words.as_ptr());
            memory::release(&layout.key, words.as_mut_ptr());
            slot
        };
        let instance = self.instances.words(slot.filter(|&slot| !self.has_lapsed(slot))?);
        // SAFETY: an instance owns its variables.
        let variables = unsafe { memory::to_value(&layout.variables, instance[layout.variables_start..].as_ptr()) };
        let Value::Record(variables) = variables else { unreachable!("variables are a record") };
        let timers = self.program.pending(instance).map(|(_, place, deadline)| (place, deadline)).collect();
        Some(Instance { state: instance[STATE] as u32 as usize, variables, timers })
    }

    pub fn pending_timers(&self) -> u64 {
        self.live_slots().into_iter().map(|slot| self.program.pending(self.instances.words(slot)).count() as u64).sum()
    }
}

impl Drop for Slice<'_> {
    fn drop(&mut self) {
        // SAFETY: the slice owns its shared variables.
        unsafe { memory::release(&self.program.layout.shared, self.shared.as_mut_ptr()) }
    }
}
