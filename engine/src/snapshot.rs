//! The one stored form of a program's state: versioned, checksummed rkyv, in flat columns.
//!
//! Columns are named by machine and variable and hold values in their `wire` form, so a snapshot
//! depends neither on the engine that took it nor on slices or the layout in memory.

use rkyv::rancor::Error as RkyvError;
use rkyv::util::AlignedVec;
use rkyv::{Archive, Deserialize, Serialize};
use tappet_events::Step;
use tappet_language::ir::{Machine, Node, Program};
use xxhash_rust::xxh3::xxh3_64;

use crate::RunError;

const MAGIC: &[u8; 4] = b"TPSN";
const VERSION: u32 = 1;
/// The magic, the version, and the xxh3 of all that follows.
const HEADER_BYTES: usize = 16;

/// The state of every machine between two steps.
#[derive(Clone, Debug, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub struct Snapshot {
    now: i64,
    entry: u64,
    /// One for each slice of each machine that has state. Any split of a machine's keys will do.
    pub(crate) sections: Vec<Section>,
}

/// Some of one machine's instances, in any order. Each column has one value for each.
#[derive(Clone, Debug, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub(crate) struct Section {
    pub machine: String,
    pub state_names: Vec<String>,
    pub keys: Column,
    /// Indexes into `state_names`.
    pub states: Vec<u32>,
    pub variables: Vec<Column>,
    /// For each timer, each instance's deadline, or `i64::MAX`.
    pub deadlines: Vec<Vec<i64>>,
    /// A bit for each timer that is spent.
    pub spent: Vec<u32>,
    /// One value each, the same in all of a machine's sections.
    pub shared: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub(crate) struct Column {
    pub name: String,
    /// The type, as a program writes it.
    pub ty: String,
    pub bytes: Vec<u8>,
}

impl Section {
    /// A section of `machine` with its names and types, and no values yet.
    pub fn empty(machine: &Machine) -> Section {
        let column = |name: &str, ty: &tappet_events::Type| Column {
            name: name.to_owned(),
            ty: ty.to_string(),
            bytes: Vec::new(),
        };
        Section {
            machine: machine.name.clone(),
            state_names: machine.states.clone(),
            keys: column("key", &machine.key),
            states: Vec::new(),
            variables: machine.variables.iter().map(|variable| column(&variable.name, &variable.ty)).collect(),
            deadlines: vec![Vec::new(); machine.timers().len()],
            spent: Vec::new(),
            shared: machine.shared_variables.iter().map(|variable| column(&variable.name, &variable.ty)).collect(),
        }
    }

    fn columns(&self) -> impl Iterator<Item = (&str, &str)> {
        let all = [&self.keys].into_iter().chain(&self.variables).chain(&self.shared);
        all.map(|column| (column.name.as_str(), column.ty.as_str()))
    }

    fn check(&self, machine: &Machine) -> Result<(), &'static str> {
        let expected = Section::empty(machine);
        if self.variables.len() != expected.variables.len() || !self.columns().eq(expected.columns()) {
            return Err("its key or variables have changed");
        }
        if self.state_names != expected.state_names || self.deadlines.len() != expected.deadlines.len() {
            return Err("its states or timers have changed");
        }
        let count = self.states.len();
        let whole = self.spent.len() == count
            && self.deadlines.iter().all(|column| column.len() == count)
            && self.states.iter().all(|&state| (state as usize) < self.state_names.len());
        if whole { Ok(()) } else { Err("its columns are damaged") }
    }
}

impl Snapshot {
    pub(crate) fn new(step: Step, sections: Vec<Section>) -> Snapshot {
        Snapshot { now: step.now, entry: step.entry, sections }
    }

    /// The last step that it covers.
    pub fn step(&self) -> Step {
        Step { now: self.now, entry: self.entry }
    }

    /// The sections of `machine`.
    pub(crate) fn sections_of<'a>(&'a self, machine: &'a Machine) -> impl Iterator<Item = &'a Section> {
        self.sections.iter().filter(|section| section.machine == machine.name)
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
        if !machine.is_stateless() && self.sections_of(machine).next().is_none() {
            return Err(RunError::Snapshot(format!("it has no state for `{}`", machine.name)));
        }
        for section in self.sections_of(machine) {
            section.check(machine).map_err(|cause| RunError::Snapshot(format!("`{}`: {cause}", machine.name)))?;
        }
        Ok(self.sections_of(machine).count())
    }

    /// The snapshot as it is stored or sent.
    pub fn to_bytes(&self) -> Vec<u8> {
        let body = rkyv::to_bytes::<RkyvError>(self).expect("columns always serialise");
        [MAGIC, &VERSION.to_le_bytes()[..], &xxh3_64(&body).to_le_bytes(), &body].concat()
    }

    /// Reads what [`Snapshot::to_bytes`] wrote. The bytes need not be trusted.
    pub fn from_bytes(bytes: &[u8]) -> Result<Snapshot, RunError> {
        let refuse = |cause: String| RunError::Snapshot(cause);
        let Some((header, body)) = bytes.split_at_checked(HEADER_BYTES).filter(|_| bytes.starts_with(MAGIC)) else {
            return Err(refuse("these bytes are not a snapshot".to_owned()));
        };
        let version = u32::from_le_bytes(header[4..8].try_into().expect("four bytes"));
        if version != VERSION {
            return Err(refuse(format!("it has format version {version}, and this release reads version {VERSION}")));
        }
        if header[8..] != xxh3_64(body).to_le_bytes() {
            return Err(refuse("it is damaged or cut short: the checksum does not match".to_owned()));
        }
        let mut aligned = AlignedVec::<16>::with_capacity(body.len());
        aligned.extend_from_slice(body);
        rkyv::from_bytes::<Snapshot, RkyvError>(&aligned).map_err(|error| refuse(format!("it is damaged: {error}")))
    }
}
