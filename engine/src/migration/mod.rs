//! Carries the state of a program over to an edited version of it.
//!
//! Machines are matched by name, and so are their states and variables. A machine keeps its instances unless its key
//! has changed, it has lost a state, or one of its variables has another type.

mod carry;
mod plan;
mod timers;

use tappet_language::ir::{Machine, Node, Program};

use self::plan::Plan;
use crate::{Executable, RunError, Snapshot, snapshot};

/// What becomes of the state of one machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fate {
    pub machine: String,
    pub verdict: Verdict,
    /// Why it is reset, or what is changed in the state that is kept.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Kept,
    /// Only the new program has it.
    New,
    Reset,
    /// Only the old program has it.
    Dropped,
}

pub struct Migration<'a> {
    new: &'a Executable,
    /// Each machine of the new program that has state, with how it gets the old one's.
    plans: Vec<(&'a Machine, Option<Plan>)>,
    fates: Vec<Fate>,
}

fn stateful(program: &Program) -> impl Iterator<Item = &Machine> {
    program.nodes.iter().filter_map(|node| match node {
        Node::Machine(machine) if !machine.is_stateless() => Some(machine),
        _ => None,
    })
}

impl<'a> Migration<'a> {
    pub fn new(old: &Program, new: &'a Executable) -> Migration<'a> {
        let (mut plans, mut fates) = (Vec::new(), Vec::new());
        for machine in stateful(new.program()) {
            let before = stateful(old).find(|before| before.name == machine.name);
            let (verdict, notes, plan) = match before.map(|before| Plan::new((old, before), (new.program(), machine))) {
                None => (Verdict::New, Vec::new(), None),
                Some(Ok((plan, notes))) => (Verdict::Kept, notes, Some(plan)),
                Some(Err(causes)) => (Verdict::Reset, causes, None),
            };
            fates.push(Fate { machine: machine.name.clone(), verdict, notes });
            plans.push((machine, plan));
        }
        let gone = stateful(old).filter(|before| plans.iter().all(|(machine, _)| machine.name != before.name));
        fates.extend(gone.map(|it| Fate { machine: it.name.clone(), verdict: Verdict::Dropped, notes: Vec::new() }));
        Migration { new, plans, fates }
    }

    /// One for each machine that has state in either program.
    pub fn fates(&self) -> &[Fate] {
        &self.fates
    }

    /// The new program's state at the same step, from a snapshot of the old program.
    ///
    /// It fails if a new variable or timer faults for some key, and names the key.
    pub fn apply(&self, old: &Snapshot) -> Result<Snapshot, RunError> {
        let mut sections = Vec::new();
        for (machine, plan) in &self.plans {
            let Some(plan) = plan else {
                sections.push(carry::empty(machine));
                continue;
            };
            for section in old.sections_of(machine) {
                let carried = carry::section(section, plan, (self.new, machine), old.step().now);
                sections.push(carried.map_err(|cause| RunError::Snapshot(format!("`{}`: {cause}", machine.name)))?);
            }
        }
        let drafts: Vec<_> = sections.iter().map(snapshot::Section::draft).collect();
        let new = Snapshot::accept(snapshot::write(old.step(), &drafts, old.parts().map(<[u8]>::len).sum()))?;
        new.check(self.new.program()).map(|()| new)
    }
}
