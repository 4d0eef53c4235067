//! One slice's work on one batch.

use std::{ptr, slice};

use tappet_events::{EventRef, Row, Step};
use tappet_operators::memory::{self, budget};

use super::event::{Event, NO_EVENT, with_event};
use super::index::prefetch;
use super::instances::{ANY_WORDS, LOOKAHEAD, Slot};
use super::program::Port;
use super::{Slice, StageProgram};
use crate::native::layout::{Cause, KEY, NEVER, STATE, entry, outcome};
use crate::native::runtime::hash::HAS_LONG_TEXT;
use crate::native::runtime::{Context, Origin};

pub struct Turn<'t, 'a> {
    slice: &'t mut Slice<'a>,
    context: &'t mut Context,
    program: &'a StageProgram<'a>,
    key_view: Vec<u64>,
}

impl<'t, 'a> Turn<'t, 'a> {
    pub fn new(slice: &'t mut Slice<'a>, context: &'t mut Context) -> Turn<'t, 'a> {
        Turn { program: slice.program, slice, context, key_view: Vec::new() }
    }

    pub fn events(&mut self, events: &[EventRef<'_>]) {
        match self.program.layout.key.words {
            0 => self.events_of::<0>(events),
            1 => self.events_of::<1>(events),
            2 => self.events_of::<2>(events),
            _ => self.events_of::<ANY_WORDS>(events),
        }
    }

    /// State is mostly out of the cache, so while one event is handled, later ones have their collections, their
    /// instances and their buckets fetched.
    #[inline(never)]
    fn events_of<const KEY_WORDS: usize>(&mut self, events: &[EventRef<'_>]) {
        const STAGGER: usize = LOOKAHEAD / 2;
        const RING: usize = 4 * STAGGER;
        let ports = &self.program.ports[..];
        let (mut hashes, mut guesses) = ([0; RING], [0; RING]);
        self.slice.instances.ensure_a_slot();
        let lead = if KEY_WORDS == 0 || events.len() < STAGGER { 0 } else { 3 * STAGGER };
        for ahead in 0..events.len() + lead {
            let [to_guess, to_fetch, to_handle] = [STAGGER, 2 * STAGGER, lead].map(|behind| ahead.wrapping_sub(behind));
            if lead > 0 {
                let instances = &self.slice.instances;
                if let Some(event) = events.get(ahead) {
                    let at = event.offset as usize + ports[event.stream as usize].row.hash();
                    hashes[ahead % RING] = event.rows.words.get(at).copied().unwrap_or(0);
                    instances.index.fetch(hashes[ahead % RING]);
                }
                guesses[to_guess % RING] = instances.index.guess(hashes[to_guess % RING]);
                instances.fetch(guesses[to_guess % RING]);
                instances.fetch_collections(guesses[to_fetch % RING]);
            }
            if let Some(event) = events.get(ahead + STAGGER) {
                prefetch(event.rows.words.as_ptr().wrapping_add(event.offset as usize + ports[0].row.step));
            }
            let Some(&event) = events.get(to_handle) else { continue };
            let port = &ports[event.stream as usize];
            if port.shared {
                self.shared_event(event, port)
            } else {
                self.keyed_event::<KEY_WORDS>(event, port, guesses[to_handle % RING])
            }
            if self.context.failure.is_some() {
                return;
            }
        }
    }

    #[inline(always)]
    fn keyed_event<const KEY_WORDS: usize>(&mut self, event: EventRef<'_>, port: &Port<'_>, guess: Slot) {
        let row = &event.rows.words[event.offset as usize..][..port.row.width];
        let header = &row[port.row.step..][..3];
        let (step, hash) = (Step { now: header[0] as i64, entry: header[1] }, header[2]);
        let mut key = row[port.row.key()..].as_ptr();
        if hash & HAS_LONG_TEXT != 0 {
            key = self.view_key(&row[port.row.key()..], &event.rows.heap);
        }
        let instances = &self.slice.instances;
        // SAFETY: the key is a view of the row, and a guess comes from these instances.
        let mut found = unsafe {
            if instances.holds::<KEY_WORDS>(guess, hash, key) {
                Some(guess)
            } else {
                instances.find::<KEY_WORDS>(hash, key)
            }
        };
        if let Some(slot) = found.filter(|&slot| self.slice.instances.is_due_before(slot, step)) {
            self.catch_up(slot, step);
            found = found.filter(|&slot| !self.slice.instances.is_vacant(slot));
        }
        if found.is_none() && self.program.lapses && self.slice.instances.is_full() {
            self.slice.sweep.make_room(&mut self.slice.instances, step);
        }
        // SAFETY: the row outlasts this call, by the end of which the slot is kept or cleared.
        let slot = found.unwrap_or_else(|| unsafe { self.slice.instances.spare::<KEY_WORDS>(hash, key) });
        self.begin(step, Origin { kind: event.stream as u8, rows: event.rows, offset: event.offset, key: ptr::null() });
        let row = Row { words: row, heap: &event.rows.heap };
        let outcome = with_event(port.event, row, |data| self.call(event.stream.into(), slot, data));
        self.conclude(slot, found.is_none(), outcome, Some(event));
        self.queue(slot);
    }

    #[cold]
    fn view_key(&mut self, words: &[u64], heap: &[u8]) -> *const u64 {
        let shape = &self.program.layout.key;
        self.key_view.clear();
        self.key_view.extend_from_slice(&words[..shape.words]);
        memory::view_row(shape, &mut self.key_view, heap);
        self.key_view.as_ptr()
    }

    #[inline(never)]
    fn shared_event(&mut self, event: EventRef<'_>, port: &Port<'_>) {
        let header = event.row().skip(port.row.step).words;
        let step = Step { now: header[0] as i64, entry: header[1] };
        self.fire_all_before(step);
        let origin = Origin { kind: event.stream as u8, rows: event.rows, offset: event.offset, key: ptr::null() };
        with_event(port.event, event.row(), |data| {
            self.begin(step, origin);
            let entry = entry::SHARED_HANDLER + u64::from(event.stream);
            // SAFETY: a shared handler has no instance, and the event is of its port's type.
            let outcome = unsafe { (self.program.handler)(self.context, entry, &mut 0, data.words, data.heap, 0) };
            if outcome == outcome::IGNORED {
                if port.handled {
                    self.broadcast(step, origin, event.stream.into(), data, Some(event));
                }
            } else if self.slice.index == 0 || matches!(Cause::of(outcome).0, Cause::StateLimit) {
                // Every slice meets the same fault, and one reports it.
                self.report(outcome, None, Some(event));
            }
        });
    }

    pub fn end(&mut self, step: Step) {
        if self.program.handles_end {
            self.broadcast(step, Origin::without_event(Origin::END, ptr::null()), entry::END, NO_EVENT, None);
        }
    }

    fn broadcast(&mut self, step: Step, origin: Origin, entry: u64, data: Event, event: Option<EventRef<'_>>) {
        self.slice.sweep.finish(&mut self.slice.instances, self.slice.fired_before);
        let slots = self.slice.instances.slots_to_visit();
        for (index, &slot) in slots.iter().enumerate() {
            slots.get(index + LOOKAHEAD).inspect(|&&slot| self.slice.instances.fetch(slot));
            slots.get(index + LOOKAHEAD / 2).inspect(|&&slot| self.slice.instances.fetch_collections(slot));
            if self.context.failure.is_some() {
                return;
            }
            self.context.spend_fuel();
            let key = self.slice.instances.address(slot).wrapping_add(KEY);
            self.begin(step, Origin { key, ..origin });
            let outcome = self.call(entry, slot, data);
            self.conclude(slot, false, outcome, event);
            self.queue(slot);
        }
    }

    #[inline]
    fn begin(&mut self, step: Step, origin: Origin) {
        (self.context.step, self.context.origin, self.context.budget) = (step, origin, self.program.step_budget);
        // With a single key, the count orders a whole step. Otherwise it only orders one cause.
        if self.program.layout.key.words > 0 {
            self.context.count = 0;
        }
    }

    #[inline]
    fn call(&mut self, entry: u64, slot: Slot, event: Event) -> u64 {
        let instance = self.slice.instances.address(slot);
        // SAFETY: the code was compiled for this layout of instances, and an event is of its port's type.
        unsafe { (self.program.handler)(self.context, entry, instance, event.words, event.heap, 0) }
    }

    /// Keeps or frees the instance after its code has run.
    #[inline(always)]
    fn conclude(&mut self, slot: Slot, is_new: bool, outcome: u64, event: Option<EventRef<'_>>) {
        match (outcome, is_new) {
            (outcome::RESTED | outcome::IGNORED, false) => {}
            (outcome::RESTED, true) => self.keep(slot),
            (outcome::DONE, false) => self.slice.instances.remove(slot),
            (outcome::IGNORED, true) if self.program.starts_at_zero => {}
            (outcome::IGNORED | outcome::DONE, true) => self.slice.instances.clear(slot),
            (fault, _) => self.recover(slot, is_new, fault, event),
        }
    }

    #[inline(always)]
    fn keep(&mut self, slot: Slot) {
        self.slice.instances.keep(slot);
        if budget::exceeded_with(0) {
            self.report(Cause::StateLimit.at(0), Some(slot), None);
        }
    }

    #[cold]
    fn recover(&mut self, slot: Slot, is_new: bool, fault: u64, event: Option<EventRef<'_>>) {
        self.report(fault, Some(slot), event);
        if is_new && (fault & outcome::BEGUN == 0 || self.context.failure.is_some()) {
            return self.slice.instances.clear(slot);
        }
        let outcome = self.call(entry::RECOVER, slot, NO_EVENT);
        if outcome != outcome::RESTED {
            if matches!(Cause::of(outcome).0, Cause::StateLimit) {
                self.report(outcome, Some(slot), None);
            }
            if is_new {
                self.slice.instances.words_mut(slot)[STATE] = 0;
            }
            self.refresh_due(slot);
        }
        if is_new {
            self.keep(slot);
        }
    }

    #[cold]
    fn report(&mut self, fault: u64, slot: Option<Slot>, event: Option<EventRef<'_>>) {
        let shape = &self.program.layout.key;
        // SAFETY: the slot of a cause that is being handled has its key, or a live view of it.
        let key = slot.map(|slot| unsafe { memory::to_value(shape, self.slice.instances.address(slot).add(KEY)) });
        let event = event.map(|event| {
            let ty = &self.program.ports[event.stream as usize].event.ty;
            (ty, event.row().to_value(ty))
        });
        let (key, event) = (key.as_ref().map(|key| (&shape.ty, key)), event.as_ref().map(|(ty, event)| (*ty, event)));
        self.context.report(fault, self.program.node, key, event);
    }

    /// The words of the step at which the slot is due, and the time that it is queued for.
    #[inline]
    fn clock(&mut self, slot: Slot) -> Option<&mut [u64]> {
        let layout = self.program.layout;
        // SAFETY: these three words are within the slot, which these instances gave.
        (layout.timers > 0)
            .then(|| unsafe { slice::from_raw_parts_mut(self.slice.instances.address(slot).add(layout.due), 3) })
    }

    /// A timer set for now or earlier is due in this step, and any other in the step of its own time.
    fn refresh_due(&mut self, slot: Slot) {
        let (earliest, step) = (self.program.earliest_deadline(self.slice.instances.words(slot)), self.context.step);
        let due = if earliest > step.now { Step { now: earliest, entry: 0 } } else { step };
        if let Some(clock) = self.clock(slot) {
            (clock[0], clock[1]) = (due.now as u64, due.entry);
        }
    }

    /// Makes sure that the queue looks at the slot in time. A deadline that moves later costs nothing.
    #[inline(always)]
    fn queue(&mut self, slot: Slot) {
        if self.program.lapses {
            self.slice.sweep.note(self.slice.instances.due(slot).now);
        } else if let Some(clock) = self.clock(slot).filter(|clock| (clock[0] as i64) < clock[2] as i64) {
            let time = clock[0];
            clock[2] = time;
            self.slice.timers.push(time as i64, slot);
        }
    }

    pub fn fire_all_before(&mut self, step: Step) {
        if self.program.layout.timers == 0 || step <= self.slice.fired_before || self.context.failure.is_some() {
            return;
        }
        self.slice.fired_before = step;
        if self.program.lapses {
            return;
        }
        let (mut due, queued) = (Vec::new(), self.program.layout.queued());
        self.slice.timers.take_due(step.now, &mut due);
        for (index, &(time, slot)) in due.iter().enumerate() {
            // A timer often frees its instance.
            due.get(index + LOOKAHEAD).inspect(|(_, slot)| self.slice.instances.fetch(*slot));
            due.get(index + LOOKAHEAD / 2).inspect(|(_, slot)| self.slice.instances.fetch_bucket(*slot));
            let queued = &mut self.slice.instances.words_mut(slot)[queued];
            if *queued as i64 == time {
                *queued = NEVER as u64;
                self.fire_before(slot, step);
                if self.context.failure.is_some() {
                    return;
                }
                self.queue(slot);
            }
        }
        // A deadline that moves earlier leaves its old entry behind.
        let slots = self.slice.instances.slot_count();
        if self.slice.timers.len() > 2 * slots + LOOKAHEAD {
            self.slice.timers.clear();
            for slot in 0..slots as Slot {
                self.slice.instances.words_mut(slot)[queued] = NEVER as u64;
                self.queue(slot);
            }
        }
    }

    #[inline(never)]
    fn catch_up(&mut self, slot: Slot, before: Step) {
        if self.program.lapses { self.slice.instances.remove(slot) } else { self.fire_before(slot, before) }
    }

    #[inline(always)]
    fn fire_before(&mut self, slot: Slot, before: Step) {
        while self.slice.instances.is_due_before(slot, before) && self.context.failure.is_none() {
            let (step, key) = (self.slice.instances.due(slot), self.slice.instances.address(slot).wrapping_add(KEY));
            self.begin(step, Origin::without_event(Origin::TIMER, key));
            self.fire_in_step(slot, step.now);
        }
    }

    #[inline(always)]
    fn fire_in_step(&mut self, slot: Slot, now: i64) {
        let program = self.program;
        while !self.slice.instances.is_vacant(slot) && self.context.failure.is_none() {
            let instance = self.slice.instances.words_mut(slot);
            let mut due = program.pending(instance).filter(|(_, _, deadline)| *deadline <= now);
            let Some((timer, place, _)) = due.next() else {
                drop(due);
                return self.refresh_due(slot);
            };
            if self.context.budget == 0 {
                let all_due = due.fold(1u64 << timer, |all, (timer, ..)| all | 1 << timer);
                instance[STATE] |= all_due << 32;
                self.report(Cause::BudgetSpent.at(place), Some(slot), None);
                continue;
            }
            drop(due);
            instance[STATE] |= 1 << (32 + timer);
            self.context.spend_fuel();
            self.context.budget -= 1;
            let outcome = self.call(entry::TIMER + timer as u64, slot, NO_EVENT);
            self.conclude(slot, false, outcome, None);
        }
    }
}
