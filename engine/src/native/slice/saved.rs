//! Writes a slice to a snapshot, and reads slices from one.

use tappet_events::{Step, Type, Value, wire};
use tappet_language::ir::Machine;
use tappet_operators::memory::{self, Shape};

use super::Slice;
use crate::native::layout::{KEY, NEVER, STATE};
use crate::native::runtime::hash;
use crate::snapshot::{Column, Section};
use crate::{RunError, Snapshot};

const DAMAGED: &str = "its columns are damaged";

/// The shape and offset of each field of a record.
fn fields(record: &Type) -> Vec<(Shape, usize)> {
    record
        .fields()
        .iter()
        .enumerate()
        .map(|(index, field)| (Shape::of(&field.ty), record.field_offset(index)))
        .collect()
}

/// Reads the columns of a record's fields, a record at a time.
struct Records<'a> {
    ty: &'a Type,
    columns: Vec<&'a [u8]>,
}

impl<'a> Records<'a> {
    fn new(ty: &'a Type, columns: &'a [Column]) -> Records<'a> {
        Records { ty, columns: columns.iter().map(|column| &column.bytes[..]).collect() }
    }

    fn next(&mut self) -> Result<Value, &'static str> {
        let values = self.ty.fields().iter().zip(&mut self.columns).map(|(field, bytes)| wire::take(&field.ty, bytes));
        values.collect::<Result<_, _>>().map(Value::Record).map_err(|_| DAMAGED)
    }

    fn finish(self) -> Result<(), &'static str> {
        if self.columns.iter().all(|bytes| bytes.is_empty()) { Ok(()) } else { Err(DAMAGED) }
    }
}

impl Slice<'_> {
    /// None if the stage keeps no state.
    pub fn save(&self) -> Option<Section> {
        let (layout, mut section) = (self.program.layout, Section::empty(self.program.machine?));
        let put = |fields: &[(Shape, usize)], record: &[u64], columns: &mut [Column]| {
            for ((shape, offset), column) in fields.iter().zip(columns) {
                // SAFETY: the record is live, and has this field at this offset.
                unsafe { memory::put_wire(shape, record[*offset..].as_ptr(), &mut column.bytes) }
            }
        };
        put(&fields(&layout.shared.ty), &self.shared, &mut section.shared);
        let variables = fields(&layout.variables.ty);
        for instance in self.instances.slots().into_iter().map(|slot| self.instances.words(slot)) {
            // SAFETY: an instance owns its key.
            unsafe { memory::put_wire(&layout.key, instance[KEY..].as_ptr(), &mut section.keys.bytes) };
            section.states.push(instance[STATE] as u32);
            section.spent.push((instance[STATE] >> 32) as u32);
            for (timer, column) in section.deadlines.iter_mut().enumerate() {
                column.push(instance[layout.deadline(timer)] as i64);
            }
            put(&variables, &instance[layout.variables_start..], &mut section.variables);
        }
        Some(section)
    }

    /// Gives one worker's new `slices` their keys from `snapshot`, which has passed [`Snapshot::check`].
    pub fn restore(slices: &mut [Slice<'_>], of: usize, seed: u64, snapshot: &Snapshot) -> Result<(), RunError> {
        let Some(machine) = slices.first().and_then(|slice| slice.program.machine) else { return Ok(()) };
        Slice::restore_machine(slices, of, seed, snapshot, machine)
            .map_err(|cause| RunError::Snapshot(format!("`{}`: {cause}", machine.name)))
    }

    fn restore_machine(
        slices: &mut [Slice<'_>],
        of: usize,
        seed: u64,
        snapshot: &Snapshot,
        machine: &Machine,
    ) -> Result<(), &'static str> {
        let layout = slices[0].program.layout;
        let sections: Vec<&Section> = snapshot.sections_of(machine).collect();
        if sections.iter().any(|section| section.shared != sections[0].shared) {
            return Err("its sections disagree on the shared variables");
        }
        let mut columns = Records::new(&layout.shared.ty, &sections[0].shared);
        let shared = columns.next()?;
        columns.finish()?;
        for slice in slices.iter_mut() {
            // SAFETY: the slice owns its shared variables, and the value was read as their type.
            unsafe {
                memory::release(&layout.shared, slice.shared.as_mut_ptr());
                memory::from_value(&layout.shared, &shared, slice.shared.as_mut_ptr());
            }
        }

        let (mut key_words, mut bytes) = (vec![0; layout.key.words], Vec::new());
        for section in sections {
            let (mut keys, mut variables) =
                (&section.keys.bytes[..], Records::new(&layout.variables.ty, &section.variables));
            for row in 0..section.states.len() {
                let key = wire::take(&layout.key.ty, &mut keys).map_err(|_| DAMAGED)?.canonical();
                let variables = variables.next()?;
                // SAFETY: the key was read as its type, and is live until it is released here.
                unsafe {
                    memory::from_value(&layout.key, &key, key_words.as_mut_ptr());
                    let hash = hash::of_key(&layout.key, key_words.as_ptr(), seed, &mut bytes);
                    let restored = match slices.binary_search_by_key(&hash::slice_of(hash, of), |slice| slice.index) {
                        Ok(at) => {
                            slices[at].restore_instance(hash, &key_words, (section, row), &variables, snapshot.step())
                        }
                        Err(_) => Ok(()),
                    };
                    memory::release(&layout.key, key_words.as_mut_ptr());
                    restored?;
                }
            }
            variables.finish()?;
            if !keys.is_empty() {
                return Err(DAMAGED);
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// `key` is a live key with this hash, and `variables` fits the machine's.
    unsafe fn restore_instance(
        &mut self,
        hash: u64,
        key: &[u64],
        (section, row): (&Section, usize),
        variables: &Value,
        step: Step,
    ) -> Result<(), &'static str> {
        let layout = self.program.layout;
        // SAFETY: the slot is kept while the key is live, and a spare slot's variables are zero.
        let slot = unsafe {
            if self.instances.find(hash, key.as_ptr()).is_some() {
                return Err("it holds a key twice");
            }
            let slot = self.instances.spare(hash, key.as_ptr());
            memory::from_value(&layout.variables, variables, self.instances.address(slot).add(layout.variables_start));
            slot
        };
        self.instances.words_mut(slot)[STATE] = u64::from(section.states[row]) | u64::from(section.spent[row]) << 32;
        self.instances.keep(slot);
        let instance = self.instances.words_mut(slot);
        for (timer, column) in section.deadlines.iter().enumerate() {
            instance[layout.deadline(timer)] = column[row] as u64;
        }
        let due = self.program.earliest_deadline(instance);
        if due != NEVER {
            if due <= step.now {
                return Err("it has a timer that should have fired already");
            }
            instance[layout.due..=layout.queued()].copy_from_slice(&[due as u64, 0, due as u64]);
            self.timers.push(due, slot);
        }
        Ok(())
    }
}
