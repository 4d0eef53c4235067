//! One machine's columns, as views of a snapshot's bytes.

use std::ops::{Deref, Range};
use std::sync::Arc;

use tappet_language::ir::{Machine, Variable};

use super::Draft;

/// Some of a shared buffer.
#[derive(Clone)]
pub struct Bytes {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    range: Range<usize>,
}

impl Bytes {
    pub fn new(owner: impl AsRef<[u8]> + Send + Sync + 'static) -> Bytes {
        Bytes { range: 0..owner.as_ref().len(), owner: Arc::new(owner) }
    }

    pub fn part(&self, start: usize, length: usize) -> Bytes {
        let start = self.range.start + start;
        Bytes { owner: self.owner.clone(), range: start..start + length }
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &(*self.owner).as_ref()[self.range.clone()]
    }
}

impl PartialEq for Bytes {
    fn eq(&self, other: &Bytes) -> bool {
        **self == **other
    }
}

/// One column of a section. All but the shared ones have a value for each instance, in the same order.
#[derive(Clone, Copy)]
pub enum Field {
    Keys,
    /// A little-endian `u32` that indexes the names of the states.
    States,
    Variable(usize),
    /// For one timer, a little-endian deadline, or `i64::MAX`.
    Deadlines(usize),
    /// A little-endian `u32` with a bit for each timer that is spent.
    Spent,
    /// One value, the same in all of a machine's sections.
    Shared(usize),
}

/// A column's name, and its type as a program writes it.
pub type Label = (String, String);

/// What a section says of its machine.
#[derive(Clone)]
pub struct Names {
    pub machine: String,
    pub states: Vec<String>,
    pub key: Label,
    pub variables: Vec<Label>,
    pub timers: usize,
    pub shared: Vec<Label>,
}

impl Names {
    pub fn of(machine: &Machine) -> Names {
        fn label<T>(variable: &Variable<T>) -> Label {
            (variable.name.clone(), variable.ty.to_string())
        }
        Names {
            machine: machine.name.clone(),
            states: machine.states.clone(),
            key: ("key".to_owned(), machine.key.to_string()),
            variables: machine.variables.iter().map(label).collect(),
            timers: machine.timers().len(),
            shared: machine.shared_variables.iter().map(label).collect(),
        }
    }
}

/// Some of one machine's instances, in any order. [`Field`] says what the columns hold.
pub struct Section {
    pub names: Names,
    pub keys: Bytes,
    pub states: Bytes,
    pub variables: Vec<Bytes>,
    pub deadlines: Vec<Bytes>,
    pub spent: Bytes,
    pub shared: Vec<Bytes>,
}

impl Section {
    /// The number of instances.
    pub fn count(&self) -> usize {
        self.states.len() / 4
    }

    /// Each instance's state, and its spent timers.
    pub fn states_and_spent(&self) -> impl Iterator<Item = (u32, u32)> {
        let pairs = self.states.as_chunks().0.iter().zip(self.spent.as_chunks().0);
        pairs.map(|(state, spent)| (u32::from_le_bytes(*state), u32::from_le_bytes(*spent)))
    }

    /// For each timer, each instance's deadline.
    pub fn deadline_columns(&self) -> Vec<&[[u8; 8]]> {
        self.deadlines.iter().map(|column| column.as_chunks().0).collect()
    }

    pub fn draft(&self) -> Draft<'_> {
        Draft::new(self.names.clone(), |field, out| {
            out.extend_from_slice(match field {
                Field::Keys => &self.keys,
                Field::States => &self.states,
                Field::Variable(index) => &self.variables[index],
                Field::Deadlines(timer) => &self.deadlines[timer],
                Field::Spent => &self.spent,
                Field::Shared(index) => &self.shared[index],
            });
        })
    }

    pub(super) fn check(&self, expected: &Names) -> Result<(), &'static str> {
        let names = &self.names;
        if (&names.key, &names.variables, &names.shared) != (&expected.key, &expected.variables, &expected.shared) {
            return Err("its key or variables have changed");
        }
        if names.states != expected.states || names.timers != expected.timers {
            return Err("its states or timers have changed");
        }
        let whole = self.spent.len() == self.states.len()
            && self.deadlines.iter().all(|column| column.len() == self.count() * 8)
            && self.states_and_spent().all(|(state, _)| (state as usize) < names.states.len());
        if whole { Ok(()) } else { Err("its columns are damaged") }
    }
}
