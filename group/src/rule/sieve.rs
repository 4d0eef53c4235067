//! Runs a rule's leading steps: which events pass them, and under which key.

use std::ops::Range;

use tappet_engine::RunError;
use tappet_engine::batch::Batch;
use tappet_engine::outlet::Delivery;
use tappet_engine::stepper::{Halt, Stepper};
use tappet_events::{Encoder, EventRef, Type, key, wire};

use super::feed::{Feed, LIMITS, step_of};
use super::{Plan, plan::Part};

/// The most events that go through native code at once.
pub const BATCH_EVENTS_MAX: usize = 2048;
/// Of a longer key, the rest is replaced by a hash.
const KEY_BYTES_MAX: usize = 256;

/// An event's time, the name of its producer, and its body.
pub type Arrival<'a> = (i64, &'a str, &'a [u8]);

/// What the leading steps of one output make of an event.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Dropped,
    /// With the place of its context's key in [`Sieve::key`].
    Passed(Range<usize>),
    /// It cannot be read, or the steps faulted and did not pass it.
    Rejected(Vec<String>),
}

pub struct Sieve {
    steppers: Vec<Stepper>,
    delivery: Delivery,
    /// For each part, the fate of each event.
    fates: Vec<Vec<Fate>>,
    keys: Vec<u8>,
}

/// Writes each event's entry number, and its key after the number of its part.
struct KeyEncoder {
    part: u8,
    taps: Vec<Type>,
    key: Vec<u8>,
}

impl Encoder for KeyEncoder {
    fn encode(&mut self, events: &[EventRef<'_>], out: &mut Vec<u8>) {
        for event in events {
            let (row, mut words) = (event.row(), 1);
            self.key.clear();
            self.key.push(self.part);
            for field in &self.taps[event.stream as usize].fields()[1..] {
                words += key::encode(&field.ty, &row.words[words..], row.heap, &mut self.key);
            }
            if self.key.len() > KEY_BYTES_MAX {
                let hash = blake3::hash(&self.key);
                self.key.truncate(KEY_BYTES_MAX);
                self.key.extend(hash.as_bytes());
            }
            wire::put_word(step_of(*event, words).entry, out);
            wire::put_text(&self.key, out);
        }
    }
}

impl Sieve {
    pub fn new(plan: &Plan) -> Result<Sieve, RunError> {
        let stepper = |(part, Part { leading, .. }): (usize, &Part)| {
            let program = leading.program();
            let taps: Vec<_> = program.outputs.iter().map(|tap| program.streams[tap.stream].event.clone()).collect();
            let (outputs, encoder) =
                ((0..taps.len()).collect(), KeyEncoder { part: part as u8, taps, key: Vec::new() });
            Stepper::new(leading, vec![(outputs, Box::new(encoder))], LIMITS)
        };
        let steppers = plan.parts.iter().enumerate().map(stepper).collect::<Result<Vec<_>, _>>()?;
        Ok(Sieve { fates: vec![Vec::new(); steppers.len()], steppers, delivery: Delivery::default(), keys: Vec::new() })
    }

    pub fn halts(&self) -> impl Iterator<Item = Halt> {
        self.steppers.iter().map(Stepper::halt)
    }

    /// Finds the fate of each event, which does not depend on the others.
    pub fn sift(&mut self, plan: &Plan, events: &[Arrival<'_>]) {
        self.keys.clear();
        for fates in &mut self.fates {
            fates.clear();
            fates.resize(events.len(), Fate::Dropped);
        }
        let (mut feed, mut entries) = (Feed::new(plan), Vec::with_capacity(events.len()));
        for (index, &(time, producer, body)) in events.iter().enumerate() {
            match plan.route(body, false).map(|routed| feed.push(routed, time, producer)) {
                Some(Ok(())) => entries.push(index),
                Some(Err(cause)) => {
                    self.fates[0][index] = Fate::Rejected(vec![format!("an event from `{producer}`: {cause}")]);
                }
                None => {}
            }
        }
        let batch = feed.cut(None);
        for part in 0..self.steppers.len() {
            let is_whole = self.run(part, &batch, &entries).is_ok();
            // A fault names only a time, and a limit nothing, so the events that may be to blame are run alone.
            let mut times: Vec<_> = self.delivery.rejects.iter().filter_map(|reject| reject.now).collect();
            times.sort_unstable();
            for &index in entries.iter().filter(|&&index| !is_whole || times.binary_search(&events[index].0).is_ok()) {
                if self.fates[part][index] == Fate::Dropped && self.steppers[part].halt().cause().is_none() {
                    self.run_alone(plan, part, index, events[index]);
                }
            }
        }
    }

    fn run_alone(&mut self, plan: &Plan, part: usize, index: usize, (time, producer, body): Arrival<'_>) {
        let mut feed = Feed::new(plan);
        feed.push(plan.route(body, false).expect("it was routed before"), time, producer).expect("it was read before");
        let causes = match self.run(part, &feed.cut(None), &[index]) {
            Ok(()) => self.delivery.rejects.iter().map(ToString::to_string).collect(),
            Err(error) => vec![error.to_string()],
        };
        if self.fates[part][index] == Fate::Dropped && !causes.is_empty() {
            self.fates[part][index] = Fate::Rejected(causes);
        }
    }

    /// `entries` has the index of each of the batch's events.
    fn run(&mut self, part: usize, batch: &Batch, entries: &[usize]) -> Result<(), RunError> {
        self.delivery.rejects.clear();
        if entries.is_empty() {
            return Ok(());
        }
        self.steppers[part].run(batch, &mut self.delivery).inspect_err(|_| self.steppers[part].reset())?;
        let mut rest = &self.delivery.bytes[0][..];
        while let Ok((entry, key)) = super::take_event(&mut rest) {
            self.fates[part][entries[entry as usize - 1]] = Fate::Passed(self.keys.len()..self.keys.len() + key.len());
            self.keys.extend_from_slice(key);
        }
        Ok(())
    }

    /// For each part, the fate of this one of the events that were last sifted.
    pub(super) fn fates(&self, event: usize) -> impl Iterator<Item = &Fate> {
        self.fates.iter().map(move |fates| &fates[event])
    }

    /// Whether any output takes this event, or reports it.
    pub fn is_wanted(&self, event: usize) -> bool {
        self.fates(event).any(|fate| *fate != Fate::Dropped)
    }

    pub(super) fn key(&self, place: &Range<usize>) -> &[u8] {
        &self.keys[place.clone()]
    }
}
