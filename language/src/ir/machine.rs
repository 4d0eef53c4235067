//! Machines, and exactly how they run.
//!
//! # An event
//!
//! If its key has no instance, one is made for the moment, in state 0, with each variable set in
//! order. The first transition of [`Machine::transitions_in`] that has this trigger and whose guard
//! holds is taken: its action runs, and then it moves to its target. If none is taken, nothing else
//! happens, and an instance made for the moment is dropped.
//!
//! After a transition, the first `Immediate` one whose guard holds is taken, again and again. Each
//! spends one of the budget after its guard and before its action, and faults if none is left.
//! `Done` frees the instance at once. When none applies, the instance is at rest and is *armed*.
//!
//! # Arming
//!
//! An instance keeps a deadline and a `spent` flag for each timer. It *entered* its state if it is
//! new, or if a transition that it has just taken had a `State` target. Each timer that applies in
//! the state is worked out, in order, and the results are stored only if none faults:
//!
//! - `After`: only if it entered. The deadline is `now` plus the duration, saturating, and it is
//!   not spent.
//! - `At`: the deadline is the value. It stays spent only if the deadline is unchanged and, for a
//!   timer of one state, the instance did not enter. Besides, as soon as an `Op::Change` starts
//!   to write a variable that the timer's expression reads, the timer is no longer spent.
//!
//! Null, or `i64::MAX`, is never. A timer is *pending* if it applies in the state, has a deadline
//! and is not spent.
//!
//! # Timers
//!
//! After a machine has had its events of a step, each instance with a pending deadline at or before
//! `now` runs, in key order. Its first such timer becomes spent and takes one of the budget. If the
//! guard holds, the transition is taken as for an event. This repeats until none is due. If the budget
//! is empty when a timer should take from it, every due timer becomes spent, and that is one fault,
//! after which the instance is not armed. Timers go in the order of [`Machine::transitions_in`].
//!
//! # Faults
//!
//! A fault is reported and ends the event, the one timer, or `End`. Writes and emits before it
//! stand. A new instance that has not begun an action is dropped. Any other goes back to the state in
//! which it was found and is armed there, as having entered only if it is new. If that faults too, its
//! deadlines stay as they were, and there is no second report.
//!
//! # Shared events and the end
//!
//! A shared event runs the first of [`Machine::shared_handlers`] for its port whose guard holds. Unless
//! that faults, every instance then gets it as an ordinary event, in key order; it makes no instance.
//! In the last step, after the timers, every instance gets `End` in key order.

use tappet_events::{Type, Value};

use super::{Code, Expr, Local, Op, PlaceId, Reach, Root, Stmt, StreamId};

#[derive(Clone, Debug)]
pub struct Machine {
    /// Unique among the nodes: the named stream that it is part of, a dot, and the machine, as in
    /// `volume.sliding`. A repeat adds `#2`. Snapshots and `--slices` go by it.
    pub name: String,
    /// At least one is not shared. The keys of those that are not have the same words as `key`.
    pub ports: Vec<Port>,
    /// The key of every output stream too.
    pub key: Type,
    pub outputs: Vec<StreamId>,
    /// Their names; at least one. An instance starts in the first.
    pub states: Vec<String>,
    /// In written order.
    pub transitions: Vec<Transition>,
    /// `initial` may read `Key`, `Now`, shared variables and earlier variables.
    pub variables: Vec<Variable<Expr>>,
    pub shared_variables: Vec<Variable<Value>>,
    pub shared_handlers: Vec<SharedHandler>,
    /// The locals of all its code.
    pub locals: Vec<Local>,
    pub reach: Reach,
}

#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    pub stream: StreamId,
    pub shared: bool,
}

#[derive(Clone, Debug)]
pub struct Variable<Initial> {
    /// Unique in the machine.
    pub name: String,
    pub ty: Type,
    pub initial: Initial,
}

/// A `shared on`: the only code that changes shared variables. It has no key, variables or emits.
#[derive(Clone, Debug)]
pub struct SharedHandler {
    pub port: usize,
    pub guard: Option<Expr>,
    pub action: Vec<Stmt>,
}

#[derive(Clone, Debug)]
pub struct Transition {
    /// The state that it is written in, or none if it applies in every state.
    pub state: Option<usize>,
    pub trigger: Trigger,
    /// A `bool`. Like timers' and initial values, it changes only its own locals and emits nothing.
    pub guard: Option<Expr>,
    pub action: Vec<Stmt>,
    pub target: Target,
    /// Where a spent budget is reported.
    pub place: PlaceId,
}

#[derive(Clone, Debug)]
pub enum Trigger {
    /// An event at this port.
    Event(usize),
    /// A `duration?`.
    After(Expr),
    /// A `time?`.
    At(Expr),
    End,
    /// `when`, or without a guard `always`.
    Immediate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Stay,
    State(usize),
    Done,
}

impl Trigger {
    /// The expression of a timer.
    pub fn timer(&self) -> Option<&Expr> {
        match self {
            Trigger::After(expr) | Trigger::At(expr) => Some(expr),
            _ => None,
        }
    }
}

impl Machine {
    /// The transitions that apply in `state`, with their indexes: its own, then those of every state.
    pub fn transitions_in(&self, state: usize) -> impl Iterator<Item = (usize, &Transition)> {
        let written_in =
            move |place| self.transitions.iter().enumerate().filter(move |(_, transition)| transition.state == place);
        written_in(Some(state)).chain(written_in(None))
    }

    /// The indexes of the transitions that are timers. A timer's number is its position here.
    pub fn timers(&self) -> Vec<usize> {
        (0..self.transitions.len()).filter(|&index| self.transitions[index].trigger.timer().is_some()).collect()
    }

    /// For each variable, a bit for each `At` timer whose expression reads it.
    pub fn timers_reading(&self) -> Vec<u32> {
        let mut readers = vec![0; self.variables.len()];
        for (timer, index) in self.timers().into_iter().enumerate() {
            if let Trigger::At(time) = &self.transitions[index].trigger {
                Code::Expr(time).visit(&mut |code| {
                    if let Code::Expr(Expr { op: Op::Read(Root::Variable(variable)), .. }) = code {
                        readers[*variable] |= 1 << timer;
                    }
                });
            }
        }
        readers
    }

    /// Whether no event affects what it does with another, shared ones apart.
    pub fn forgets_each_event(&self) -> bool {
        let only_reads =
            |transition: &Transition| matches!(transition.trigger, Trigger::Event(port) if !self.ports[port].shared);
        self.variables.is_empty() && self.states.len() == 1 && self.transitions.iter().all(only_reads)
    }

    /// Whether it remembers nothing, so that it needs no instances and can run anywhere.
    pub fn is_stateless(&self) -> bool {
        self.variables.is_empty()
            && self.shared_variables.is_empty()
            && self.states.len() == 1
            && self.ports.iter().all(|port| !port.shared)
            && self.transitions.iter().all(|transition| matches!(transition.trigger, Trigger::Event(_)))
    }
}
