//! What a replica needs from an engine.
//!
//! Every answer must depend on the arguments, the program and the outside state alone: not on earlier calls, on how
//! events are batched, or on the machine. No method may panic, whatever the bytes. A rule that breaks this makes its
//! replica a faulty one.

use std::ops::Range;

use crate::context::{Context, Event};
use crate::party::{Party, Time};

/// Turns the bytes that owners deploy into code. An error refuses the change, and its text goes to the owner.
pub trait Rules: Send {
    /// `state` is the outside state in force. Each change of it makes a new [`Rule`], so cache by `program`.
    fn rule(&mut self, owner: Party, program: &[u8], state: &[u8]) -> Result<Box<dyn Rule>, String>;

    /// A producer's pre-filter.
    fn filter(&mut self, owner: Party, program: &[u8]) -> Result<Box<dyn Filter>, String>;
}

pub trait Filter: Send {
    /// Clears `keep[i]`, which starts out set, for each event that no rule is to see.
    fn apply(&mut self, events: &[&Event], keep: &mut [bool]);
}

pub trait Rule: Send {
    /// No context of this rule has a greater `end - start`. Events are kept for this long.
    fn span(&self) -> Time;

    /// Runs the leading filters on sealed events, and says where each one that passes belongs.
    fn place(&mut self, events: &[&Event], placements: &mut Placements);

    /// Runs one context from empty state. `events` are all those put under its key from its start to its end, sorted
    /// by time, producer and number. That includes the trigger, and any of the same time that sort after it.
    ///
    /// `result` starts out empty, and leaving it so means no alert. Consumers get these bytes and no program, so
    /// they must hold whatever it takes to print the rows and to order them among those of other contexts.
    fn derive(&mut self, context: &Context, events: &[&Event], result: &mut Vec<u8>);

    /// The one answer that may differ between replicas: the rule has been cut short, for taking too long, say. The
    /// replica discards what the last call gave, and says nothing more on this revision while it lasts.
    fn is_stopped(&self) -> bool {
        false
    }
}

/// The keys that a batch of events falls under, and the contexts that the events open.
///
/// | Rule | Calls for an event at `t` |
/// |---|---|
/// | stateless | `alone(i)` |
/// | tumbling, or a period | `put(i, key)`, `window(start, end)` |
/// | hopping | `put(i, key)`, then `window` for each window that holds `t`, earliest first |
/// | sliding, join | `put(i, key)`, `trigger(t - span + 1, t + 1)` |
/// | overlapping pattern | `put(i, key)`, and `trigger(t, t + within)` if it can start an attempt |
///
/// Events must be put in rising order. One may go under several keys, so a program with several outputs can give each
/// its own prefix. A context must hold the event that opens it, and be no longer than [`Rule::span`]. Contexts that
/// break this, and keys over [`crate::Settings::KEY_BYTES_MAX`], are left out and counted.
#[derive(Debug, Default)]
pub struct Placements {
    pub(crate) keys: Vec<u8>,
    pub(crate) steps: Vec<Step>,
}

#[derive(Clone, Debug)]
pub(crate) enum Step {
    Put { event: usize, key: Range<usize> },
    Open { start: Time, end: Time, triggered: bool },
    Alone { event: usize },
}

impl Placements {
    /// Puts `events[event]` under a key.
    pub fn put(&mut self, event: usize, key: &[u8]) {
        let start = self.keys.len();
        self.keys.extend_from_slice(key);
        self.steps.push(Step::Put { event, key: start..self.keys.len() });
    }

    /// Opens a window of the key last put, unless one that ends as late has been opened.
    pub fn window(&mut self, start: Time, end: Time) {
        self.steps.push(Step::Open { start, end, triggered: false });
    }

    /// Opens a context that belongs to the event last put. Its start is moved up to the program's deployment.
    pub fn trigger(&mut self, start: Time, end: Time) {
        self.steps.push(Step::Open { start, end, triggered: true });
    }

    /// Opens a context of `events[event]` and nothing else. Its key is empty, which no `put` of this rule may use.
    pub fn alone(&mut self, event: usize) {
        self.steps.push(Step::Alone { event });
    }
}
