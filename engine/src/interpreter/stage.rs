//! One machine with all its instances, and its part in a step.

use std::collections::{BTreeMap, BTreeSet};

use tappet_events::{Reject, Value, json};
use tappet_language::ir::{Fault, Machine, PlaceId, Program};

use super::datum::Datum;
use super::evaluate::{Context, Frame, Stop};
use super::instance::{Cause, Instance, Rules, TooLarge, Turn, fault_of};
use super::meter::{Meter, bytes_of_all, bytes_of_key};
use super::trace::{self, Note};
use crate::RunError;
use crate::outlet::{fault_reject, rows_bytes_max, rows_limit_error, state_limit_error};

/// An event with its key.
pub type Keyed = (Value, Datum);

/// A step while it runs.
pub struct Flow<'a> {
    pub program: &'a Program,
    pub context: Context<'a>,
    /// Whether this is the last step.
    pub is_end: bool,
    /// The events of each stream in this step.
    pub streams: Vec<Vec<Keyed>>,
    pub faults: Vec<Reject>,
    /// The size of every machine's state, as last measured.
    pub state_bytes: u64,
    /// The node that is running.
    pub node: usize,
    /// The size of what that node has given in this step.
    pub given_bytes: u64,
    /// Filled only if it is set.
    pub notes: Option<Vec<Note>>,
}

impl Flow<'_> {
    pub fn note(&mut self, note: impl FnOnce(usize) -> Note) {
        if let Some(notes) = &mut self.notes {
            notes.push(note(self.node));
        }
    }
}

pub struct Stage<'a> {
    pub rules: Rules<'a>,
    pub shared: Vec<Datum>,
    instances: BTreeMap<Value, Instance>,
    /// The earliest pending deadline of each instance that has one, with its key.
    deadlines: BTreeSet<(i64, Value)>,
    meter: Meter,
}

impl<'a> Stage<'a> {
    pub fn new(machine: &'a Machine, step_budget: u64) -> Stage<'a> {
        Stage {
            rules: Rules::new(machine, step_budget),
            shared: machine.shared_variables.iter().map(|variable| Datum::of(&variable.initial)).collect(),
            instances: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            meter: Meter::default(),
        }
    }

    pub fn instances(&self) -> &BTreeMap<Value, Instance> {
        &self.instances
    }

    pub fn earliest_deadline(&self) -> Option<i64> {
        self.deadlines.first().map(|(deadline, _)| *deadline)
    }

    pub fn pending_timers(&self) -> u64 {
        self.instances.values().map(|instance| self.rules.pending(instance).count() as u64).sum()
    }

    /// Keeps an instance for a key that has none.
    pub fn insert(&mut self, key: Value, instance: Instance) {
        if let Some(deadline) = self.rules.earliest_deadline(&instance) {
            self.deadlines.insert((deadline, key.clone()));
        }
        self.instances.insert(key, instance);
    }

    fn remove(&mut self, key: &Value) -> Option<Instance> {
        let instance = self.instances.remove(key)?;
        if let Some(deadline) = self.rules.earliest_deadline(&instance) {
            self.deadlines.remove(&(deadline, key.clone()));
        }
        Some(instance)
    }

    /// Takes its streams in parameter order, then its due timers, and then the end.
    pub fn step(&mut self, flow: &mut Flow<'_>) -> Result<(), RunError> {
        for (number, port) in self.rules.machine.ports.iter().enumerate() {
            for (position, (key, event)) in flow.streams[port.stream].clone().into_iter().enumerate() {
                let cause = Cause::Event(number, &event);
                if !port.shared {
                    self.handle(key, cause, position, flow)?;
                } else if self.share(number, &event, position, flow)? {
                    self.broadcast(cause, position, flow)?;
                }
            }
        }
        let due = self.deadlines.iter().take_while(|(deadline, _)| *deadline <= flow.context.now);
        for key in due.map(|(_, key)| key.clone()).collect::<BTreeSet<Value>>() {
            self.handle(key, Cause::Timers, 0, flow)?;
        }
        if flow.is_end { self.broadcast(Cause::End, 0, flow) } else { Ok(()) }
    }

    fn broadcast(&mut self, cause: Cause<'_>, position: usize, flow: &mut Flow<'_>) -> Result<(), RunError> {
        if self.rules.machine.transitions.iter().any(|transition| cause.triggers(transition)) {
            for key in self.instances.keys().cloned().collect::<Vec<Value>>() {
                self.handle(key, cause, position, flow)?;
            }
        }
        Ok(())
    }

    /// `position` is that of the event among its stream's in this step.
    fn handle(&mut self, key: Value, cause: Cause<'_>, position: usize, flow: &mut Flow<'_>) -> Result<(), RunError> {
        let machine = self.rules.machine;
        let found = self.remove(&key);
        let (is_new, before) = (found.is_none(), found.as_ref().map(|instance| instance.state));
        let event = if let Cause::Event(port, event) = cause { Some((port, event)) } else { None };
        let mut frame = Frame::of_machine(flow.context, machine, &mut self.shared);
        (frame.key, frame.event) = (Some(&key), event);

        let mut turn = Turn::new(&self.rules, frame, found);
        let left = turn.handle(cause).map_err(|TooLarge| too_large(machine, Some(&key), flow))?;
        let Turn { frame: Frame { emitted, emitted_bytes, written_bytes, .. }, faults, acted, .. } = turn;
        flow.given_bytes += emitted_bytes;
        let limit = rows_bytes_max(flow.context.state_bytes_max);
        if flow.given_bytes > limit {
            return Err(rows_limit_error(&machine.name, limit));
        }
        let left = left.filter(|_| !machine.is_stateless());
        flow.note(|node| Note {
            node,
            key: Some(key.clone()),
            cause: match cause {
                Cause::Event(port, _) => trace::Cause::Event { port, position },
                Cause::Timers => trace::Cause::Timers,
                Cause::End => trace::Cause::End,
            },
            before,
            after: left.as_ref().map(|instance| instance.state),
            acted,
            faults: faults.len(),
            emitted: emitted.iter().map(|(output, _)| machine.outputs[*output]).collect(),
        });
        for (output, event) in emitted {
            flow.streams[machine.outputs[output]].push((key.clone(), event));
        }
        for fault in faults {
            report(machine, fault, Some(&key), event, flow);
        }
        if let Some(instance) = left {
            let new_bytes = if is_new { instance_bytes(&key, &instance, flow.context.state_bytes_max) } else { 0 };
            self.insert(key, instance);
            self.count(written_bytes + new_bytes, flow)?;
        }
        Ok(())
    }

    /// Gives a shared event to its handlers, and says whether all went without a fault.
    fn share(&mut self, port: usize, event: &Datum, position: usize, flow: &mut Flow<'_>) -> Result<bool, RunError> {
        let machine = self.rules.machine;
        let mut frame = Frame::of_machine(flow.context, machine, &mut self.shared);
        frame.event = Some((port, event));
        let fault = fault_of(run_shared_handler(machine, port, &mut frame))
            .map_err(|TooLarge| too_large(machine, None, flow))?;
        let written_bytes = frame.written_bytes;
        self.count(written_bytes, flow)?;
        flow.note(|node| Note {
            node,
            key: None,
            cause: trace::Cause::Event { port, position },
            before: None,
            after: None,
            acted: true,
            faults: fault.is_some().into(),
            emitted: Vec::new(),
        });
        let Some(fault) = fault else { return Ok(true) };
        report(machine, fault, None, Some((port, event)), flow);
        Ok(false)
    }

    /// Notes that the state may have grown, and now and then checks it against the limit.
    fn count(&mut self, written_bytes: u64, flow: &mut Flow<'_>) -> Result<(), RunError> {
        let limit = flow.context.state_bytes_max;
        self.meter.written += written_bytes;
        if !self.meter.is_stale(limit) {
            return Ok(());
        }
        let mut measured = bytes_of_all(&self.shared, limit);
        let mut largest = (measured, None);
        for (key, instance) in &self.instances {
            let bytes = instance_bytes(key, instance, limit);
            measured += bytes;
            largest = largest.max((bytes, Some(key)));
        }
        flow.state_bytes = flow.state_bytes - self.meter.measured + measured;
        self.meter.set(measured);
        if flow.state_bytes > limit { Err(too_large(self.rules.machine, largest.1, flow)) } else { Ok(()) }
    }
}

/// Runs the first `shared on` that applies.
pub fn run_shared_handler(machine: &Machine, port: usize, frame: &mut Frame<'_>) -> Result<(), Stop> {
    for handler in machine.shared_handlers.iter().filter(|handler| handler.port == port) {
        if frame.holds(handler.guard.as_ref())? {
            return frame.run(&handler.action);
        }
    }
    Ok(())
}

fn instance_bytes(key: &Value, instance: &Instance, limit: u64) -> u64 {
    let fixed = size_of::<Instance>() + size_of_val(&instance.deadlines[..]);
    fixed as u64 + bytes_of_key(key) + bytes_of_all(&instance.variables, limit)
}

fn report(
    machine: &Machine,
    (fault, place): (Fault, PlaceId),
    key: Option<&Value>,
    event: Option<(usize, &Datum)>,
    flow: &mut Flow<'_>,
) {
    let event = event.map(|(port, event)| {
        let ty = &flow.program.streams[machine.ports[port].stream].event;
        (ty, event.to_value(ty))
    });
    flow.faults.push(fault_reject(
        &machine.name,
        flow.program.places[place as usize].clone(),
        fault.to_string(),
        flow.context.now,
        key.map(|key| (&machine.key, key)),
        event.as_ref().map(|(ty, event)| (*ty, event)),
    ));
}

fn too_large(machine: &Machine, key: Option<&Value>, flow: &Flow<'_>) -> RunError {
    let key = key.filter(|_| !machine.key.fields().is_empty()).map(|key| json::value_text(&machine.key, key));
    state_limit_error(&machine.name, key, flow.context.state_bytes_max)
}
