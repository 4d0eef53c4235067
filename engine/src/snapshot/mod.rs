//! The one stored form of a program's state: versioned, checksummed rkyv, in flat columns.
//!
//! Columns are named by machine and variable and hold values in their `wire` form, so a snapshot
//! depends neither on the engine that took it nor on slices or the layout in memory. It is written in
//! one pass into its final bytes, and read from them in place.

mod format;
mod section;

use std::fmt;
use std::sync::Arc;

use tappet_events::Step;
use tappet_language::ir::{Machine, Node, Program};

pub(crate) use self::format::{Draft, write};
pub(crate) use self::section::{Bytes, Field, Names, Section};
use crate::RunError;

/// The state of every machine between two steps. Cloning is cheap.
#[derive(Clone)]
pub struct Snapshot {
    step: Step,
    /// Each is a whole stored snapshot, of some of the sections.
    parts: Vec<Bytes>,
    /// One for each slice of each machine that has state. Any split of a machine's keys will do.
    sections: Vec<Arc<Section>>,
}

impl Snapshot {
    /// Checks stored bytes, which need not be trusted, and keeps them as they are.
    ///
    /// The values in the columns are checked when they are restored.
    pub fn accept(bytes: impl AsRef<[u8]> + Send + Sync + 'static) -> Result<Snapshot, RunError> {
        let bytes = Bytes::new(bytes);
        let (step, sections) = format::read(&bytes).map_err(RunError::Snapshot)?;
        Ok(Snapshot { step, parts: vec![bytes], sections: sections.into_iter().map(Arc::new).collect() })
    }

    /// Checks what [`Snapshot::accept`] does, and gives the last step that the bytes cover.
    pub fn verify(bytes: &[u8]) -> Result<Step, RunError> {
        format::verify(bytes).map_err(RunError::Snapshot)
    }

    /// Accepts a copy of the bytes.
    pub fn from_bytes(bytes: &[u8]) -> Result<Snapshot, RunError> {
        Snapshot::accept(bytes.to_vec())
    }

    /// One snapshot from those of several slices, which must be of the same step.
    pub fn join(snapshots: impl IntoIterator<Item = Snapshot>) -> Result<Snapshot, RunError> {
        let mut snapshots = snapshots.into_iter();
        let mut whole = snapshots.next().ok_or_else(|| RunError::Snapshot("it has no parts".to_owned()))?;
        for Snapshot { step, parts, sections } in snapshots {
            if step != whole.step {
                return Err(RunError::Snapshot("its parts were taken at different steps".to_owned()));
            }
            whole.parts.extend(parts);
            whole.sections.extend(sections);
        }
        Ok(whole)
    }

    /// The same from bytes, of which there are none if the program keeps no state.
    pub fn of_parts(step: Step, parts: Vec<Vec<u8>>) -> Result<Snapshot, RunError> {
        let parts = parts.into_iter().map(Snapshot::accept).collect::<Result<Vec<_>, _>>()?;
        Snapshot::join([Snapshot { step, parts: Vec::new(), sections: Vec::new() }].into_iter().chain(parts))
    }

    /// The last step that it covers.
    pub fn step(&self) -> Step {
        self.step
    }

    /// The byte strings that it was joined from.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.parts.iter().map(|part| &part[..])
    }

    /// The snapshot as one byte string.
    pub fn to_bytes(&self) -> Vec<u8> {
        let drafts: Vec<_> = self.sections.iter().map(|section| section.draft()).collect();
        write(self.step, &drafts, self.parts().map(<[u8]>::len).sum())
    }

    /// The sections of `machine`.
    pub(crate) fn sections_of<'a>(&'a self, machine: &'a Machine) -> impl Iterator<Item = &'a Section> {
        self.sections.iter().map(|section| &**section).filter(|section| section.names.machine == machine.name)
    }

    /// Checks all but the bytes of the columns, which are checked as they are read.
    pub(crate) fn check(&self, program: &Program) -> Result<(), RunError> {
        let mut known = 0;
        for node in &program.nodes {
            let Node::Machine(machine) = node else { continue };
            known += self.check_machine(machine)?;
        }
        if known < self.sections.len() {
            return Err(RunError::Snapshot("it has state for a machine that the program lacks".to_owned()));
        }
        Ok(())
    }

    /// Gives the number of the machine's sections.
    pub(crate) fn check_machine(&self, machine: &Machine) -> Result<usize, RunError> {
        let sections: Vec<&Section> = self.sections_of(machine).collect();
        if !machine.is_stateless() && sections.is_empty() {
            return Err(RunError::Snapshot(format!("it has no state for `{}`", machine.name)));
        }
        let refuse = |cause| RunError::Snapshot(format!("`{}`: {cause}", machine.name));
        let names = Names::of(machine);
        for section in &sections {
            section.check(&names).map_err(refuse)?;
            if section.shared != sections[0].shared {
                return Err(refuse("its sections disagree on the shared variables"));
            }
        }
        Ok(sections.len())
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("step", &self.step).field("sections", &self.sections.len()).finish()
    }
}
