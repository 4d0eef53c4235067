//! What a debugger needs of the interpreter: a run that reports every turn, and a replay of one key.

use tappet_events::{Reject, Value};
use tappet_language::ir::{Machine, Node, PlaceId, Program, Trigger};

use super::datum::Datum;
use super::evaluate::{Context, Frame};
use super::instance::{self, Instance, Rules, Turn};
use super::stage::run_shared_handler;
pub use super::steps::Entry;
use super::steps::Interpreter;
use super::watch::{self, Watch};
pub use super::watch::{Compared, Tried};
use crate::{Executable, RunError};

/// A loop that takes more turns than this for one cause faults, so that a debugger never hangs.
pub const TURNS_MAX: u64 = 20_000_000;

/// What a node is asked to handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The event at this position among those that the port's stream has in this step.
    Event {
        port: usize,
        position: usize,
    },
    Timers,
    End,
}

/// One key of one node has handled one cause.
#[derive(Clone, Debug)]
pub struct Note {
    pub node: usize,
    /// A shared handler has none.
    pub key: Option<Value>,
    pub cause: Cause,
    /// The states of the key's instance, where it had one.
    pub before: Option<usize>,
    pub after: Option<usize>,
    /// Whether it took a transition.
    pub acted: bool,
    pub faults: usize,
    /// The stream of each event that it gave, in order.
    pub emitted: Vec<usize>,
}

/// All that happened in a step.
pub struct Traced {
    /// By stream, each event with its key.
    pub streams: Vec<Vec<(Value, Value)>>,
    pub notes: Vec<Note>,
    pub faults: Vec<Reject>,
}

/// A whole program from an empty state.
pub struct Tracer<'a>(Interpreter<'a>);

impl<'a> Tracer<'a> {
    pub fn new(executable: &'a Executable, state_bytes_max: u64) -> Tracer<'a> {
        let mut interpreter = Interpreter::new(executable, state_bytes_max);
        interpreter.turns_max = TURNS_MAX;
        Tracer(interpreter)
    }

    pub fn program(&self) -> &'a Program {
        self.0.program()
    }

    /// The first instant up to and including `time` at which timers are due. Its step must come next.
    pub fn next_timers(&self, time: i64) -> Option<i64> {
        self.0.next_timers(time)
    }

    pub fn step(&mut self, now: i64, entry: Entry) -> Result<Traced, RunError> {
        let flow = self.0.flow(now, entry, Some(Vec::new()))?;
        let streams = flow.streams.into_iter().zip(&flow.program.streams).map(|(events, stream)| {
            events.into_iter().map(|(key, event)| (key, event.to_value(&stream.event))).collect()
        });
        Ok(Traced { streams: streams.collect(), notes: flow.notes.unwrap_or_default(), faults: flow.faults })
    }

    /// Runs a step, and gives `see` only the events of `streams`: each with its stream's position there, and its key.
    pub fn step_quietly(
        &mut self,
        now: i64,
        entry: Entry,
        streams: &[usize],
        see: &mut dyn FnMut(usize, Value, Value),
    ) -> Result<(), RunError> {
        let flow = self.0.flow(now, entry, None)?;
        for (position, &stream) in streams.iter().enumerate() {
            let ty = &flow.program.streams[stream].event;
            flow.streams[stream].iter().for_each(|(key, event)| see(position, key.clone(), event.to_value(ty)));
        }
        Ok(())
    }
}

/// An instance at rest.
pub struct View {
    pub state: usize,
    pub variables: Vec<Value>,
    /// The transition and deadline of each pending timer.
    pub timers: Vec<(usize, i64)>,
}

#[derive(Default)]
pub struct Detail {
    pub tried: Vec<Tried>,
    pub faults: Vec<String>,
}

/// What a replayed key is given.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    Event(usize, &'a Value),
    Timers,
    End,
}

/// One key of one machine. Keys do not affect one another, so its own turns bring it to any point of a run.
#[derive(Clone)]
pub struct Replay {
    node: usize,
    key: Value,
    instance: Option<Instance>,
    shared: Vec<Datum>,
}

impl Replay {
    /// The same shared variables, for a key that has no instance yet.
    #[must_use]
    pub fn for_key(self, key: Value) -> Replay {
        Replay { key, instance: None, ..self }
    }
}

/// What replays of one machine share.
pub struct Replayer<'a> {
    executable: &'a Executable,
    node: usize,
    rules: Rules<'a>,
    scaffold: Option<PlaceId>,
}

impl<'a> Replayer<'a> {
    /// None if the node is not a machine.
    pub fn new(executable: &'a Executable, node: usize) -> Option<Replayer<'a>> {
        let program = executable.program();
        let Node::Machine(machine) = &program.nodes[node] else { return None };
        Some(Replayer {
            executable,
            node,
            rules: Rules::new(machine, program.step_budget),
            scaffold: watch::scaffold(machine),
        })
    }

    pub fn machine(&self) -> &'a Machine {
        self.rules.machine
    }

    /// The shared variables as they begin, and no instance.
    pub fn start(&self) -> Replay {
        let shared = self.machine().shared_variables.iter().map(|variable| Datum::of(&variable.initial)).collect();
        Replay { node: self.node, key: Value::unit(), instance: None, shared }
    }

    fn context(&self, now: i64, is_timer_step: bool) -> Context<'a> {
        Context { is_timer_step, turns_max: TURNS_MAX, ..Context::new(self.executable, u64::MAX, now) }
    }

    /// Repeats a shared handler's turn, and gives its fault.
    pub fn share(&self, replay: &mut Replay, (now, is_timer_step): (i64, bool), port: usize, event: &Value) -> Detail {
        let event = Datum::of(event);
        let mut frame = Frame::of_machine(self.context(now, is_timer_step), self.machine(), &mut replay.shared);
        frame.event = Some((port, &event));
        let fault = instance::fault_of(run_shared_handler(self.machine(), port, &mut frame)).ok().flatten();
        Detail { tried: Vec::new(), faults: fault.map(|(fault, _)| fault.to_string()).into_iter().collect() }
    }

    /// Repeats one of the key's turns. The transitions that it tries are noted only if `in_detail`.
    pub fn give(
        &self,
        replay: &mut Replay,
        (now, is_timer_step): (i64, bool),
        given: Given<'_>,
        in_detail: bool,
    ) -> Detail {
        assert_eq!(replay.node, self.node, "a replay belongs to one machine");
        let event = if let Given::Event(port, event) = given { Some((port, Datum::of(event))) } else { None };
        let event = event.as_ref().map(|(port, event)| (*port, event));
        let cause = match (event, given) {
            (Some((port, event)), _) => instance::Cause::Event(port, event),
            (None, Given::Timers) => instance::Cause::Timers,
            (None, _) => instance::Cause::End,
        };
        let mut frame = Frame::of_machine(self.context(now, is_timer_step), self.machine(), &mut replay.shared);
        (frame.key, frame.event) = (Some(&replay.key), event);
        frame.watch = in_detail.then(|| Watch::new(self.scaffold));
        let mut turn = Turn::new(&self.rules, frame, replay.instance.take());
        replay.instance = turn.handle(cause).ok().flatten().filter(|_| !self.machine().is_stateless());
        let faults = turn.faults.iter().map(|(fault, _)| fault.to_string()).collect();
        let mut tried = turn.frame.watch.map(|watch| watch.tried).unwrap_or_default();
        let is_immediate =
            |tried: &Tried| matches!(self.machine().transitions[tried.transition].trigger, Trigger::Immediate);
        tried.retain(|tried| self.scaffold.is_none() || !is_immediate(tried) || !tried.compared.is_empty());
        Detail { tried, faults }
    }

    pub fn view(&self, replay: &Replay) -> Option<View> {
        let (instance, machine) = (replay.instance.as_ref()?, self.machine());
        let (variables, timers) = (instance.variables.iter().zip(&machine.variables), machine.timers());
        Some(View {
            state: instance.state,
            variables: variables.map(|(datum, variable)| datum.to_value(&variable.ty)).collect(),
            timers: self.rules.pending(instance).map(|(timer, _)| (timers[timer], instance.deadlines[timer])).collect(),
        })
    }

    pub fn shared(&self, replay: &Replay) -> Vec<Value> {
        let variables = replay.shared.iter().zip(&self.machine().shared_variables);
        variables.map(|(datum, variable)| datum.to_value(&variable.ty)).collect()
    }
}
