//! Follows one key through the program, to say where its events stopped.

use tappet::internal::events::Type;
use tappet::internal::ir;

use crate::keys::{self, Named};
use crate::trace::{EventId, Given, Turn, TurnId};
use crate::{Trace, views};

/// Tells which events are about a key: those that have it, and those whose fields would give it.
pub struct Interest<'a> {
    trace: &'a Trace,
    key: Named,
    /// By stream, for each type of key whose fields its events have, the offset and type of those fields.
    spellings: Vec<Vec<Vec<(usize, &'a Type)>>>,
}

impl Interest<'_> {
    pub fn covers(&self, event: EventId) -> bool {
        let row = self.trace.streams[event.stream as usize].rows.row(event.index as usize);
        let spells = |fields: &Vec<(usize, &Type)>| {
            let values = fields.iter().map(|&(offset, ty)| keys::brief(ty, &row.skip(offset).to_value(ty)));
            values.collect::<Vec<_>>().join(",") == self.key.brief
        };
        self.key.ids.contains(&self.trace.mark(event).key) || self.spellings[event.stream as usize].iter().any(spells)
    }

    pub fn covers_turn(&self, turn: &Turn) -> bool {
        let is_shared = |turn: &Turn| {
            let ir::Node::Machine(machine) = &self.trace.ir().nodes[turn.node as usize] else { return false };
            matches!(turn.given, Given::Event { port, .. } if machine.ports[usize::from(port)].shared)
        };
        // A shared event reaches every instance, and is not about them all.
        turn.key.is_some_and(|key| self.key.ids.contains(&key))
            || (turn.key.is_none() || !is_shared(turn)) && self.trace.event_of(turn).is_some_and(|it| self.covers(it))
    }
}

#[derive(Clone, Copy, Default)]
struct Tally {
    events: u64,
    ignored: u64,
    faults: u64,
    emitted: u64,
    last: Option<TurnId>,
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Trace {
    pub(crate) fn interest(&self, text: &str) -> Interest<'_> {
        let spellings = self.ir().streams.iter().map(|stream| {
            let (event, others) = (&stream.event, self.keys.types().filter(|ty| **ty != stream.key));
            let place = |name| event.field_index(name).map(|at| (event.field_offset(at), &event.fields()[at].ty));
            others.filter_map(|key| key.fields().iter().map(|field| place(&field.name)).collect()).collect()
        });
        Interest { trace: self, key: self.keys.named(text), spellings: spellings.collect() }
    }

    pub fn why(&self, key: &str) -> views::Why {
        let (interest, mut tallies) = (self.interest(key), vec![Tally::default(); self.ir().nodes.len()]);
        for (id, turn) in (0..).zip(&self.turns).filter(|(_, turn)| interest.covers_turn(turn)) {
            let (tally, is_event) = (&mut tallies[turn.node as usize], self.event_of(turn).is_some());
            tally.events += u64::from(is_event);
            tally.ignored += u64::from(is_event && !turn.acted && !turn.faulted);
            tally.faults += u64::from(turn.faulted);
            tally.emitted += self.emitted_by(id).count() as u64;
            // What it did with its last event says more than the timer that tidied up afterwards.
            tally.last = if is_event { Some(id) } else { tally.last.or(Some(id)) };
        }
        let dealings =
            tallies.iter().enumerate().filter_map(|(node, &Tally { events, ignored, faults, emitted, last })| {
                Some(views::Dealings { node, events, ignored, faults, emitted, last: self.turn_view(last?) })
            });
        let nodes: Vec<_> = dealings.collect();
        views::Why { key: key.to_owned(), verdict: self.verdict(&interest, &nodes), nodes }
    }

    fn verdict(&self, interest: &Interest<'_>, nodes: &[views::Dealings]) -> String {
        if nodes.is_empty() {
            let rejected = self.rejects.iter().filter_map(|reject| reject.record.as_ref());
            return match rejected.filter(|record| record.contains(&interest.key.brief)).count() {
                0 => "No event of the sample has this key.".to_owned(),
                count => format!("No event has this key, but it is in {}.", counted(count as u64, "rejected record")),
            };
        }
        let mut sentences = Vec::new();
        for output in &self.ir().outputs {
            let events = (0..self.streams[output.stream].marks.len() as u32)
                .map(|index| EventId { stream: output.stream as u32, index });
            let count = events.filter(|&event| interest.covers(event)).count() as u64;
            sentences.extend((count > 0).then(|| format!("It gave {} on `{}`.", counted(count, "event"), output.name)));
        }
        for dealings in nodes.iter().filter(|dealings| dealings.emitted == 0) {
            let (name, given) = (self.ir().nodes[dealings.node].name(), counted(dealings.events, "event"));
            sentences.push(format!("`{name}` had {given} and gave none{}.", reason(dealings)));
        }
        if sentences.is_empty() {
            let name = self.ir().nodes[nodes[nodes.len() - 1].node].name();
            sentences.push(format!("Its events passed `{name}`, and no output has this key."));
        }
        sentences.join(" ")
    }
}

/// What became of the last event that a node had, to follow "and gave none".
fn reason(dealings: &views::Dealings) -> String {
    let last = &dealings.last;
    if let Some(fault) = last.faults.first() {
        return format!("; the last faulted: {fault}");
    }
    let comparisons = || last.tried.iter().flat_map(|tried| &tried.comparisons);
    let refused = last.tried.iter().rfind(|tried| tried.guard == Some(false));
    if let Some(refused) = refused.filter(|_| last.tried.iter().all(|tried| !tried.taken)) {
        return match refused.comparisons.last() {
            Some(it) => {
                format!("; for the last, the guard on line {} did not hold, as `{}` is {}", it.line, it.text, it.holds)
            }
            None => format!("; for the last, the guard on line {} did not hold", refused.line),
        };
    }
    let Some(after) = last.after.as_ref().filter(|_| !last.tried.is_empty()) else {
        return if last.tried.is_empty() { "; no transition takes the last".to_owned() } else { String::new() };
    };
    let timer = after.timers.first().map(|timer| format!(", with a timer set for {}", timer.deadline));
    let unmet = comparisons().filter(|it| !it.holds).map(|it| format!("`{}` on line {}", it.text, it.line));
    let unmet = Some(unmet.collect::<Vec<_>>().join(" or ")).filter(|unmet| !unmet.is_empty());
    let unmet = unmet.map(|unmet| format!(". It did not meet {unmet}"));
    format!("; the last left it in `{}`{}{}", after.state, timer.unwrap_or_default(), unmet.unwrap_or_default())
}
