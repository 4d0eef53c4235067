//! All that is kept of a run.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use tappet::Program;
use tappet::internal::engine::interpreter::trace::{Cause, Traced};
use tappet::internal::events::{Reject, Rows, Value};
use tappet::internal::{self, Executable, ir};

use crate::keys::{KeyId, Keys};
use crate::turns::Waypoints;
use crate::{Answer, views};

/// Later rejects are counted and not kept.
const REJECTS_MAX: usize = 100_000;
/// The most characters that are shown of one value.
const SHOWN_CHARS_MAX: usize = 2000;

pub type TurnId = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct EventId {
    pub stream: u32,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StepKind {
    Event { input: u32, event: EventId },
    Timers,
    End,
}

pub struct Step {
    pub now: i64,
    pub kind: StepKind,
    pub first_turn: TurnId,
}

/// Where an event comes from.
#[derive(Clone, Copy)]
pub struct Mark {
    pub step: u32,
    pub key: KeyId,
    /// An input's event has none.
    pub maker: Option<TurnId>,
}

pub struct Stream {
    pub rows: Rows,
    pub marks: Vec<Mark>,
}

#[derive(Clone, Copy)]
pub enum Given {
    Event { port: u8, index: u32 },
    Timers,
    End,
}

#[derive(Clone, Copy)]
pub struct Turn {
    pub step: u32,
    pub node: u32,
    /// A shared handler has none.
    pub key: Option<KeyId>,
    /// The turn before it of the same instance, or of the same machine's shared handlers.
    pub previous: Option<TurnId>,
    pub given: Given,
    /// The state that the instance is left in.
    pub after: Option<u32>,
    pub acted: bool,
    pub faulted: bool,
}

pub struct Trace {
    program: Program,
    pub(crate) steps: Vec<Step>,
    pub(crate) streams: Vec<Stream>,
    pub(crate) turns: Vec<Turn>,
    /// By node, the turns of its shared handlers.
    pub(crate) shared_turns: Vec<Vec<TurnId>>,
    pub(crate) keys: Keys,
    pub(crate) rejects: Vec<views::Reject>,
    pub(crate) reject_count: u64,
    pub(crate) running: bool,
    pub(crate) stopped: Option<String>,
    pub(crate) waypoints: Mutex<Waypoints>,
    /// The latest turn of each instance.
    latest: HashMap<(u32, KeyId), TurnId>,
}

pub fn shown(mut text: String) -> String {
    if let Some((end, _)) = text.char_indices().nth(SHOWN_CHARS_MAX) {
        text.replace_range(end.., "…");
    }
    text
}

impl Trace {
    pub(crate) fn new(program: Program) -> Trace {
        let ir = internal::executable(&program).program();
        let stream = |stream: &ir::Stream| Stream { rows: Rows::new(stream.event.words()), marks: Vec::new() };
        Trace {
            steps: Vec::new(),
            streams: ir.streams.iter().map(stream).collect(),
            turns: Vec::new(),
            shared_turns: vec![Vec::new(); ir.nodes.len()],
            keys: Keys::new(ir),
            rejects: Vec::new(),
            reject_count: 0,
            running: true,
            stopped: None,
            waypoints: Mutex::default(),
            latest: HashMap::new(),
            program,
        }
    }

    pub(crate) fn executable(&self) -> &Executable {
        internal::executable(&self.program)
    }

    pub fn ir(&self) -> &ir::Program {
        self.executable().program()
    }

    pub(crate) fn bytes(&self) -> usize {
        let of_stream = |it: &Stream| size_of_val(&it.rows.words[..]) + it.rows.heap.len() + size_of_val(&it.marks[..]);
        let streams: usize = self.streams.iter().map(of_stream).sum();
        size_of_val(&self.steps[..]) + size_of_val(&self.turns[..]) + self.keys.bytes + streams
    }

    /// `input` is that of the step's event, and `is_end` says what a step without one is.
    pub(crate) fn add_step(&mut self, now: i64, input: Option<usize>, is_end: bool, traced: Traced) {
        let ir = internal::executable(&self.program).program();
        let (step, first_turn) = (self.steps.len() as u32, self.turns.len() as TurnId);
        let firsts: Vec<u32> = self.streams.iter().map(|stream| stream.marks.len() as u32).collect();
        for (number, (events, stream)) in traced.streams.iter().zip(&mut self.streams).enumerate() {
            for (key, event) in events {
                stream.rows.push_value(&ir.streams[number].event, event);
                stream.marks.push(Mark { step, key: self.keys.number(number, key), maker: None });
            }
        }
        let mut unclaimed = firsts.clone();
        for (id, note) in (first_turn..).zip(&traced.notes) {
            let (node, given) = (&ir.nodes[note.node], note.cause);
            let given = match given {
                Cause::Event { port, position } => {
                    Given::Event { port: port as u8, index: firsts[source(node, port)] + position as u32 }
                }
                Cause::Timers => Given::Timers,
                Cause::End => Given::End,
            };
            let key = note.key.as_ref().map(|key| self.keys.number(keyed_source(node), key));
            let previous = match key {
                Some(key) => {
                    self.keys.all[key as usize].turns += 1;
                    match (note.before, note.after) {
                        (_, Some(_)) => self.latest.insert((note.node as u32, key), id),
                        (Some(_), None) => self.latest.remove(&(note.node as u32, key)),
                        (None, None) => None,
                    }
                }
                None => {
                    let previous = self.shared_turns[note.node].last().copied();
                    self.shared_turns[note.node].push(id);
                    previous
                }
            };
            for &stream in &note.emitted {
                self.streams[stream].marks[unclaimed[stream] as usize].maker = Some(id);
                unclaimed[stream] += 1;
            }
            let (after, faulted) = (note.after.map(|state| state as u32), note.faults > 0);
            self.turns.push(Turn {
                step,
                node: note.node as u32,
                key,
                previous,
                given,
                after,
                acted: note.acted,
                faulted,
            });
        }
        let kind = match input.map(|input| (input, ir.inputs[input].stream)) {
            Some((input, stream)) => {
                StepKind::Event { input: input as u32, event: EventId { stream: stream as u32, index: firsts[stream] } }
            }
            None if is_end => StepKind::End,
            None => StepKind::Timers,
        };
        traced.faults.iter().for_each(|fault| self.add_reject(fault));
        self.steps.push(Step { now, kind, first_turn });
    }

    /// It belongs to the step that is added next.
    pub(crate) fn add_reject(&mut self, reject: &Reject) {
        self.reject_count += 1;
        if self.rejects.len() < REJECTS_MAX {
            let field = reject.field.as_ref().map(|field| format!("field `{field}`: ")).unwrap_or_default();
            self.rejects.push(views::Reject {
                step: self.steps.len(),
                kind: reject.kind.to_string(),
                place: reject.place.to_string(),
                cause: shown(field + &reject.cause),
                record: reject.record.clone().map(shown),
            });
        }
    }

    pub(crate) fn turn(&self, id: TurnId) -> &Turn {
        &self.turns[id as usize]
    }

    pub(crate) fn turns_of_step(&self, step: usize) -> Range<TurnId> {
        self.steps[step].first_turn..self.steps.get(step + 1).map_or(self.turns.len() as TurnId, |next| next.first_turn)
    }

    pub(crate) fn mark(&self, event: EventId) -> Mark {
        self.streams[event.stream as usize].marks[event.index as usize]
    }

    pub(crate) fn value(&self, EventId { stream, index }: EventId) -> Value {
        self.streams[stream as usize].rows.row(index as usize).to_value(&self.ir().streams[stream as usize].event)
    }

    /// The event that the turn handled.
    pub(crate) fn event_of(&self, turn: &Turn) -> Option<EventId> {
        let Given::Event { port, index } = turn.given else { return None };
        Some(EventId { stream: source(&self.ir().nodes[turn.node as usize], port.into()) as u32, index })
    }

    /// What the turn gave, by stream.
    pub(crate) fn emitted_by(&self, id: TurnId) -> impl Iterator<Item = EventId> {
        self.ir().nodes[self.turn(id).node as usize].products().iter().flat_map(move |&stream| {
            let up_to = |id| self.streams[stream].marks.partition_point(|mark| mark.maker < Some(id)) as u32;
            (up_to(id)..up_to(id + 1)).map(move |index| EventId { stream: stream as u32, index })
        })
    }

    pub(crate) fn stream(&self, stream: usize) -> Answer<&Stream> {
        self.streams.get(stream).ok_or_else(|| format!("there is no stream {stream}"))
    }

    pub(crate) fn event_id(&self, stream: usize, index: usize) -> Answer<EventId> {
        let count = self.stream(stream)?.marks.len();
        let found = (index < count).then_some(EventId { stream: stream as u32, index: index as u32 });
        found.ok_or_else(|| format!("`{}` has no event {index}: it has {count}, from 0", self.stream_name(stream)))
    }

    pub(crate) fn check_step(&self, step: usize) -> Answer<&Step> {
        self.steps.get(step).ok_or_else(|| format!("there is no step {step}: the run has {}, from 0", self.steps.len()))
    }
}

fn source(node: &ir::Node, port: usize) -> usize {
    match node {
        ir::Node::By(by) => by.from,
        ir::Node::Machine(machine) => machine.ports[port].stream,
    }
}

/// A stream whose keys are the node's.
pub fn keyed_source(node: &ir::Node) -> usize {
    match node {
        ir::Node::By(by) => by.from,
        ir::Node::Machine(machine) => {
            let own = machine.ports.iter().find(|port| !port.shared).expect("some port is not shared");
            machine.outputs.first().copied().unwrap_or(own.stream)
        }
    }
}
