//! A rule for each kind of context. A result lists its events, so that a check can see what went into it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Context, Event, Filter, Party, Placements, Rule, Rules, Time, wire};

pub const MILLISECOND: Time = 1_000_000;
const WINDOW: Time = 40 * MILLISECOND;
const PERIOD: Time = 70 * MILLISECOND;
const SPAN: Time = 25 * MILLISECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    Stateless,
    Tumbling,
    Hopping,
    /// Its key is a cell of a grid.
    Period,
    Sliding,
    Pattern,
}

pub const KINDS: [Kind; 6] =
    [Kind::Stateless, Kind::Tumbling, Kind::Hopping, Kind::Period, Kind::Sliding, Kind::Pattern];

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub kind: Kind,
    pub state: Vec<u8>,
    pub events: Vec<Event>,
}

/// What correct replicas' rules have given.
pub type Derivations = Arc<Mutex<BTreeSet<(Context, Vec<u8>)>>>;

/// An event's body is a place and then a value. Other bytes may follow.
fn value(event: &Event) -> Option<u8> {
    event.body.get(1).copied()
}

impl Kind {
    pub fn program(self) -> Bytes {
        wire::encode(&self).into()
    }

    /// Nothing, if the leading filter drops the event.
    pub fn key(self, event: &Event) -> Option<Bytes> {
        value(event).filter(|value| value % 7 != 0)?;
        Some(match self {
            Kind::Stateless => Bytes::new(),
            Kind::Period => Bytes::from(vec![event.body[0] / 2]),
            _ => Bytes::from(vec![event.body[0] % 2]),
        })
    }

    /// The start and end of each context that the event opens, and whether it is their trigger.
    fn opens(self, event: &Event) -> (Vec<(Time, Time)>, bool) {
        let (time, floor) = (event.time, |step| event.time - event.time.rem_euclid(step));
        let window = |start: Time, length| (start, start.saturating_add(length));
        match self {
            Kind::Stateless => (vec![window(time, 1)], true),
            Kind::Tumbling => (vec![window(floor(WINDOW), WINDOW)], false),
            Kind::Hopping => {
                (vec![window(floor(WINDOW / 2) - WINDOW / 2, WINDOW), window(floor(WINDOW / 2), WINDOW)], false)
            }
            Kind::Period => (vec![window(floor(PERIOD), PERIOD)], false),
            Kind::Sliding => (vec![window(time - SPAN + 1, SPAN)], true),
            Kind::Pattern => {
                (value(event).filter(|value| value % 2 == 1).map(|_| window(time, SPAN)).into_iter().collect(), true)
            }
        }
    }

    /// One more event can raise an alert or quell it, and so can outside state.
    fn result(self, state: &[u8], events: &[&Event]) -> Vec<u8> {
        let sum: u64 = events.iter().filter_map(|event| value(event)).chain(state.iter().copied()).map(u64::from).sum();
        let outcome = Outcome { kind: self, state: state.to_vec(), events: events.iter().copied().cloned().collect() };
        if sum.is_multiple_of(4) { Vec::new() } else { wire::encode(&outcome) }
    }

    pub fn holds(self, context: &Context, event: &Event) -> bool {
        self.key(event).as_ref() == Some(&context.key)
            && (context.start..context.end).contains(&event.time)
            && (self != Kind::Stateless || context.trigger == Some(event.place()))
    }
}

/// A rule from some time on. It has no kind once it is removed.
#[derive(Clone, Debug)]
pub struct Era {
    pub from: Time,
    pub deployed: Time,
    pub kind: Option<Kind>,
    pub state: Vec<u8>,
}

/// Every context and its result, worked out the slow way from sorted events.
pub fn expected(eras: &[Era], events: &[Event]) -> BTreeMap<Context, Vec<u8>> {
    let in_force = |time| eras.iter().rposition(|era| era.from <= time);
    let mut results = BTreeMap::new();
    for (at, era) in eras.iter().enumerate() {
        let Some(kind) = era.kind else { continue };
        for (event, key) in events.iter().filter_map(|event| Some((event, kind.key(event)?))) {
            let (spans, triggered) = kind.opens(event);
            if triggered && in_force(event.time).is_none_or(|now| eras[now].deployed != era.deployed) {
                continue;
            }
            for (start, end) in spans {
                let start = if triggered { start.max(era.deployed) } else { start };
                let context = Context { end, trigger: triggered.then(|| event.place()), key: key.clone(), start };
                if in_force(start) == Some(at) {
                    let members: Vec<&Event> = events.iter().filter(|event| kind.holds(&context, event)).collect();
                    results.insert(context, kind.result(&era.state, &members));
                }
            }
        }
    }
    results
}

pub struct Toys(pub Option<Derivations>);

struct Toy {
    kind: Kind,
    state: Vec<u8>,
    derivations: Option<Derivations>,
    stopped: bool,
}

/// With this as its state, a rule stops at its first context.
pub const STOP: &[u8] = b"stop";

impl Rules for Toys {
    fn rule(&mut self, _: Party, program: &[u8], state: &[u8]) -> Result<Box<dyn Rule>, String> {
        let kind = wire::decode(program).ok_or("no such toy")?;
        Ok(Box::new(Toy { kind, state: state.to_vec(), derivations: self.0.clone(), stopped: false }))
    }

    fn filter(&mut self, _: Party, program: &[u8]) -> Result<Box<dyn Filter>, String> {
        Ok(Box::new(AtLeast(*program.first().ok_or("no such filter")?)))
    }
}

impl Rule for Toy {
    fn span(&self) -> Time {
        match self.kind {
            Kind::Stateless => 1,
            Kind::Tumbling | Kind::Hopping => WINDOW,
            Kind::Period => PERIOD,
            Kind::Sliding | Kind::Pattern => SPAN,
        }
    }

    fn place(&mut self, events: &[&Event], placements: &mut Placements) {
        for (at, event) in events.iter().enumerate() {
            let Some(key) = self.kind.key(event) else { continue };
            if self.kind == Kind::Stateless {
                placements.alone(at);
                continue;
            }
            placements.put(at, &key);
            let (spans, triggered) = self.kind.opens(event);
            for (start, end) in spans {
                if triggered { placements.trigger(start, end) } else { placements.window(start, end) }
            }
        }
    }

    fn derive(&mut self, context: &Context, events: &[&Event], result: &mut Vec<u8>) {
        result.extend(self.kind.result(&self.state, events));
        self.stopped = self.state == STOP;
        if let Some(derivations) = &self.derivations {
            derivations.lock().unwrap().insert((context.clone(), result.clone()));
        }
    }

    fn is_stopped(&self) -> bool {
        self.stopped
    }
}

pub struct AtLeast(pub u8);

impl AtLeast {
    pub fn passes(&self, event: &Event) -> bool {
        value(event) >= Some(self.0)
    }
}

impl Filter for AtLeast {
    fn apply(&mut self, events: &[&Event], keep: &mut [bool]) {
        keep.iter_mut().zip(events).for_each(|(keep, event)| *keep = self.passes(event));
    }
}
