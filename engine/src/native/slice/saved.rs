//! Writes a slice to a snapshot, and reads slices from one.

use std::ops::Deref;

use tappet_events::wire::Malformed;
use tappet_events::{Step, Type};
use tappet_operators::memory::{self, Shape};

use super::Slice;
use super::instances::{ANY_WORDS, LOOKAHEAD, Slot};
use crate::native::layout::{KEY, NEVER, STATE};
use crate::native::runtime::hash;
use crate::snapshot::{self, Draft, Field, Names, Section};
use crate::{RunError, Snapshot};

const DAMAGED: &str = "its columns are damaged";

/// One instance in this many is measured to guess a snapshot's size.
const SAMPLE_STRIDE: usize = 64;
/// Keys are read this many ahead, so that their buckets are in the cache in time.
const KEYS_AHEAD: usize = 32;

/// The shape and offset of each field of a record.
fn fields(record: &Type) -> Vec<(Shape, usize)> {
    let fields = record.fields().iter().enumerate();
    fields.map(|(index, field)| (Shape::of(&field.ty), record.field_offset(index))).collect()
}

/// Reads the columns of a record's fields, a record at a time.
struct Records<'a>(Vec<(Shape, usize, &'a [u8])>);

impl<'a> Records<'a> {
    fn new(record: &Type, columns: &'a [impl Deref<Target = [u8]>]) -> Records<'a> {
        Records(fields(record).into_iter().zip(columns).map(|((shape, at), column)| (shape, at, &**column)).collect())
    }

    /// # Safety
    ///
    /// `record` is a record of this type, all zeros. The caller owns it, also after an error.
    #[inline]
    unsafe fn take(&mut self, record: *mut u64) -> Result<(), Malformed> {
        // SAFETY: the record has each field at its offset.
        self.0.iter_mut().try_for_each(|(shape, at, bytes)| unsafe { memory::take_wire(shape, bytes, record.add(*at)) })
    }

    fn skip(&mut self) -> Result<(), Malformed> {
        self.0.iter_mut().try_for_each(|(shape, _, bytes)| memory::skip_wire(shape, bytes))
    }

    fn finish(self) -> Result<(), &'static str> {
        if self.0.iter().all(|(.., bytes)| bytes.is_empty()) { Ok(()) } else { Err(DAMAGED) }
    }
}

/// The next few keys of a column, with their hashes.
struct Keys<'a> {
    shape: &'a Shape,
    bytes: &'a [u8],
    seed: u64,
    /// It owns a key for each hash, and is zero after them.
    words: Vec<u64>,
    hashes: Vec<u64>,
    scratch: Vec<u8>,
}

impl<'a> Keys<'a> {
    fn new(shape: &'a Shape, bytes: &'a [u8], seed: u64) -> Keys<'a> {
        Keys { shape, bytes, seed, words: vec![0; KEYS_AHEAD * shape.words], hashes: Vec::new(), scratch: Vec::new() }
    }

    fn key(&self, index: usize) -> &[u64] {
        &self.words[index * self.shape.words..][..self.shape.words]
    }

    fn clear(&mut self) {
        if !self.shape.is_plain() {
            // SAFETY: each is an owned key or zero.
            self.words
                .chunks_mut(self.shape.words)
                .for_each(|key| unsafe { memory::release(self.shape, key.as_mut_ptr()) });
            self.words.fill(0);
        }
        self.hashes.clear();
    }

    fn read(&mut self, count: usize) -> Result<(), Malformed> {
        self.clear();
        for index in 0..count {
            let key = self.words[index * self.shape.words..][..self.shape.words].as_mut_ptr();
            // SAFETY: these words own nothing, and then hold a canonical key.
            self.hashes.push(unsafe {
                memory::take_key(self.shape, &mut self.bytes, key)?;
                hash::of_key(self.shape, key, self.seed, &mut self.scratch)
            });
        }
        Ok(())
    }
}

impl Drop for Keys<'_> {
    fn drop(&mut self) {
        self.clear();
    }
}

impl Slice<'_> {
    /// The bytes of a snapshot of this slice, whose last step was `step`. It has no section if the stage keeps no state.
    pub fn save(&self, step: Step) -> Vec<u8> {
        let Some(machine) = self.program.machine else { return snapshot::write(step, &[], 0) };
        let (layout, slots) = (self.program.layout, self.live_slots());
        let (variables, shared) = (fields(&layout.variables.ty), fields(&layout.shared.ty));
        let words = |at: usize| slots.iter().map(move |&slot| self.instances.words(slot)[at]);
        let draft = Draft::new(Names::of(machine), |field, out| match field {
            Field::Keys => self.append(&slots, &layout.key, KEY, out),
            Field::States => words(STATE).for_each(|word| out.extend_from_slice(&(word as u32).to_le_bytes())),
            Field::Spent => words(STATE).for_each(|word| out.extend_from_slice(&((word >> 32) as u32).to_le_bytes())),
            Field::Variable(index) => {
                self.append(&slots, &variables[index].0, layout.variables_start + variables[index].1, out);
            }
            Field::Deadlines(timer) => {
                words(layout.deadline(timer)).for_each(|word| out.extend_from_slice(&word.to_le_bytes()));
            }
            // SAFETY: the shared variables are live, and have this field at this offset.
            Field::Shared(index) => unsafe {
                memory::put_wire(&shared[index].0, self.shared[shared[index].1..].as_ptr(), out);
            },
        });
        snapshot::write(step, &[draft], self.guess_bytes(&slots))
    }

    /// Appends the value that each instance has at `offset`.
    fn append(&self, slots: &[Slot], shape: &Shape, offset: usize, out: &mut Vec<u8>) {
        for (index, &slot) in slots.iter().enumerate() {
            if let Some(upcoming) = slots.get(index + LOOKAHEAD / 2).filter(|_| !shape.collections.is_empty()) {
                self.instances.fetch_collections(*upcoming);
            }
            // SAFETY: callers give the shape of what a live instance has at this offset.
            unsafe { memory::put_wire(shape, self.instances.words(slot)[offset..].as_ptr(), out) }
        }
    }

    fn guess_bytes(&self, slots: &[Slot]) -> usize {
        let (layout, mut bytes, mut sampled) = (self.program.layout, Vec::new(), 0);
        for sample in slots.chunks_exact(SAMPLE_STRIDE) {
            bytes.clear();
            self.append(&sample[..1], &layout.key, KEY, &mut bytes);
            self.append(&sample[..1], &layout.variables, layout.variables_start, &mut bytes);
            sampled += bytes.len() + 8 * (1 + layout.timers);
        }
        // One large instance in the sample must not ask for far more memory than the state has.
        (sampled * SAMPLE_STRIDE * 9 / 8).min(memory::budget::held().max(0) as usize * 9 / 8)
    }

    /// Gives one worker's new `slices` their keys from `snapshot`, which has passed [`Snapshot::check`].
    pub fn restore(slices: &mut [Slice<'_>], of: usize, seed: u64, snapshot: &Snapshot) -> Result<(), RunError> {
        let Some(machine) = slices.first().and_then(|slice| slice.program.machine) else { return Ok(()) };
        let sections: Vec<&Section> = snapshot.sections_of(machine).collect();
        let share = sections.iter().map(|section| section.count()).sum::<usize>() / of;
        let restore = |slices: &mut [Slice<'_>]| {
            for slice in slices.iter_mut() {
                slice.restore_shared(sections[0])?;
                slice.instances.reserve(share);
            }
            sections.iter().try_for_each(|section| Slice::restore_section(slices, of, seed, section, snapshot.step()))
        };
        restore(slices).map_err(|cause| RunError::Snapshot(format!("`{}`: {cause}", machine.name)))
    }

    fn restore_shared(&mut self, section: &Section) -> Result<(), &'static str> {
        let shape = &self.program.layout.shared;
        let mut columns = Records::new(&shape.ty, &section.shared);
        // SAFETY: the slice owns its shared variables, which are released and zeroed before they are read.
        unsafe {
            memory::release(shape, self.shared.as_mut_ptr());
            self.shared.fill(0);
            columns.take(self.shared.as_mut_ptr()).map_err(|_| DAMAGED)?;
        }
        columns.finish()
    }

    fn restore_section(
        slices: &mut [Slice<'_>],
        of: usize,
        seed: u64,
        section: &Section,
        step: Step,
    ) -> Result<(), &'static str> {
        let layout = slices[0].program.layout;
        let mut places = vec![None; of];
        slices.iter().enumerate().for_each(|(place, slice)| places[slice.index] = Some(place));
        let mut keys = Keys::new(&layout.key, &section.keys, seed);
        let (mut variables, deadlines) =
            (Records::new(&layout.variables.ty, &section.variables), section.deadline_columns());
        for (row, (state, spent)) in section.states_and_spent().enumerate() {
            if row % KEYS_AHEAD == 0 {
                keys.read(KEYS_AHEAD.min(section.count() - row)).map_err(|_| DAMAGED)?;
                for &hash in &keys.hashes {
                    places[hash::slice_of(hash, of)].inspect(|&place| slices[place].instances.index.fetch(hash));
                }
            }
            let (hash, key) = (keys.hashes[row % KEYS_AHEAD], keys.key(row % KEYS_AHEAD).as_ptr());
            let Some(slice) = places[hash::slice_of(hash, of)].map(|place| &mut slices[place]) else {
                variables.skip().map_err(|_| DAMAGED)?;
                continue;
            };
            // SAFETY: the slot is kept while the key is live, and a new slice's spare slot has zero variables.
            let slot = unsafe {
                if slice.instances.find::<ANY_WORDS>(hash, key).is_some() {
                    return Err("it holds a key twice");
                }
                let slot = slice.instances.spare::<ANY_WORDS>(hash, key);
                variables.take(slice.instances.address(slot).add(layout.variables_start)).map_err(|_| DAMAGED)?;
                slot
            };
            slice.instances.words_mut(slot)[STATE] = u64::from(state) | u64::from(spent) << 32;
            slice.instances.keep(slot);
            if !deadlines.is_empty() {
                slice.restore_timers(slot, deadlines.iter().map(|column| u64::from_le_bytes(column[row])), step);
            }
        }
        if keys.bytes.is_empty() { variables.finish() } else { Err(DAMAGED) }
    }

    fn restore_timers(&mut self, slot: Slot, deadlines: impl Iterator<Item = u64>, step: Step) {
        let (layout, instance) = (self.program.layout, self.instances.words_mut(slot));
        deadlines.enumerate().for_each(|(timer, deadline)| instance[layout.deadline(timer)] = deadline);
        let due = self.program.earliest_deadline(instance);
        if due != NEVER {
            // An edit of the program can leave a deadline in the past.
            let due = due.max(step.now.saturating_add(1));
            instance[layout.due..=layout.queued()].copy_from_slice(&[due as u64, 0, due as u64]);
            if self.program.lapses { self.sweep.note(due) } else { self.timers.push(due, slot) }
        }
    }
}
