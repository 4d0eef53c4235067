//! A whole program, moved one step at a time.

use tappet_events::{Reject, Value, json};
use tappet_language::ir::{By, Node, Program};

use super::datum::Datum;
use super::evaluate::{Context, Frame};
use super::instance::{TooLarge, fault_of};
use super::stage::{Flow, Stage};
use super::trace::{Cause, Note};
use crate::outlet::{fault_reject, state_limit_error};
use crate::{Executable, RunError};

/// What makes a step.
pub enum Entry {
    /// An event of this input.
    Event(usize, Value),
    /// An instant at which timers are due.
    Timers,
    End,
}

/// What a step gave.
pub struct Outcome {
    /// Each event with the number of its output, in declaration order.
    pub events: Vec<(usize, Value)>,
    pub faults: Vec<Reject>,
}

pub struct Interpreter<'a> {
    executable: &'a Executable,
    /// One for each machine, in the order of the nodes.
    pub stages: Vec<Stage<'a>>,
    state_bytes: u64,
    state_bytes_max: u64,
    /// See [`Context::turns_max`].
    pub turns_max: u64,
}

impl<'a> Interpreter<'a> {
    pub fn new(executable: &'a Executable, state_bytes_max: u64) -> Interpreter<'a> {
        let program = executable.program();
        let stages = program.nodes.iter().filter_map(|node| match node {
            Node::Machine(machine) => Some(Stage::new(machine, program.step_budget)),
            Node::By(_) => None,
        });
        Interpreter { executable, stages: stages.collect(), state_bytes: 0, state_bytes_max, turns_max: u64::MAX }
    }

    pub fn program(&self) -> &'a Program {
        self.executable.program()
    }

    /// The first instant up to and including `time` at which timers are due.
    pub fn next_timers(&self, time: i64) -> Option<i64> {
        self.stages.iter().filter_map(Stage::earliest_deadline).min().filter(|&deadline| deadline <= time)
    }

    pub fn pending_timers(&self) -> u64 {
        self.stages.iter().map(Stage::pending_timers).sum()
    }

    /// Runs one step. The steps of all timers due up to `now` must have come first.
    pub fn step(&mut self, now: i64, entry: Entry) -> Result<Outcome, RunError> {
        let Flow { program, streams, faults, .. } = self.flow(now, entry, None)?;
        let mut events = Vec::new();
        for (number, output) in program.outputs.iter().enumerate() {
            let ty = &program.streams[output.stream].event;
            events.extend(streams[output.stream].iter().map(|(_, event)| (number, event.to_value(ty))));
        }
        Ok(Outcome { events, faults })
    }

    /// The same, with all that the step did. Turns are added to `notes`, if there are any.
    pub(super) fn flow(&mut self, now: i64, entry: Entry, notes: Option<Vec<Note>>) -> Result<Flow<'a>, RunError> {
        let program = self.program();
        let mut flow = Flow {
            program,
            context: Context {
                is_timer_step: matches!(entry, Entry::Timers),
                turns_max: self.turns_max,
                ..Context::new(self.executable, self.state_bytes_max, now)
            },
            is_end: matches!(entry, Entry::End),
            streams: vec![Vec::new(); program.streams.len()],
            faults: Vec::new(),
            state_bytes: self.state_bytes,
            node: 0,
            given_bytes: 0,
            notes,
        };
        if let Entry::Event(input, event) = entry {
            flow.streams[program.inputs[input].stream].push((Value::unit(), Datum::of(&event)));
        }
        let mut stages = self.stages.iter_mut();
        for (number, node) in program.nodes.iter().enumerate() {
            (flow.node, flow.given_bytes) = (number, 0);
            match node {
                Node::By(by) => give_keys(by, &mut flow)?,
                Node::Machine(_) => stages.next().expect("every machine has a stage").step(&mut flow)?,
            }
        }
        self.state_bytes = flow.state_bytes;
        Ok(flow)
    }
}

fn give_keys(by: &By, flow: &mut Flow<'_>) -> Result<(), RunError> {
    let from = &flow.program.streams[by.from];
    for (position, (old_key, event)) in flow.streams[by.from].clone().into_iter().enumerate() {
        let mut frame = Frame::of_by(flow.context, &by.locals);
        (frame.key, frame.event) = (Some(&old_key), Some((0, &event)));
        let keyed = frame.evaluate(&by.key).map(|key| flow.streams[by.to].push((key.to_key(), event.clone())));
        flow.note(|node| Note {
            node,
            key: Some(old_key.clone()),
            cause: Cause::Event { port: 0, position },
            before: None,
            after: None,
            acted: keyed.is_ok(),
            faults: keyed.is_err().into(),
            emitted: keyed.iter().map(|()| by.to).collect(),
        });
        let too_large = |TooLarge| {
            state_limit_error(&by.name, Some(json::value_text(&from.key, &old_key)), flow.context.state_bytes_max)
        };
        if let Some((fault, place)) = fault_of(keyed).map_err(too_large)? {
            flow.faults.push(fault_reject(
                &by.name,
                flow.program.places[place as usize].clone(),
                fault.to_string(),
                flow.context.now,
                Some((&from.key, &old_key)),
                Some((&from.event, &event.to_value(&from.event))),
            ));
        }
    }
    Ok(())
}
