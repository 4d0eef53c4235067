//! Runs a program's `test` blocks.
//!
//! - Each test starts with no state. Its clock starts at its first event's `time`, or if that has
//!   none at 2024-01-01T00:00:00Z. An event without a `time` gets the clock's.
//! - An event with a later `time` moves the clock on, as `wait` does. Timers fire as the clock
//!   reaches them, so one that is due after exactly the time waited has fired.
//! - Consecutive `send`s are put in order as far as each input's `late` allows; ties keep their
//!   written order. Any other action releases them all, so an older event after it is late.
//! - `expect` takes the oldest event that its output has given and no `expect` has taken, and
//!   compares only the fields that it names. `expect nothing` fails if any output has such an event.
//! - The input ends only at `end`, after which nothing can be sent and the clock stands still.
//! - A fault or a late event fails the test. Events that are left over at its close do not.

use std::collections::VecDeque;

use tappet_events::time::{SECOND, duration_text, time_text};
use tappet_events::{Disorder, Place, Type, Value, json};
use tappet_language::ir::{PlaceId, Test, TestAction};

use super::steps::{Entry, Interpreter};
use crate::Executable;

/// 2024-01-01T00:00:00Z.
const START: i64 = 1_704_067_200 * SECOND;
/// The most steps and output events in one test, so that a long `wait` on a short timer ends.
const WORK_MAX: usize = 2_000_000;
const STATE_BYTES_MAX: u64 = 1 << 30;

/// How one `test` block went.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TestOutcome {
    pub name: String,
    /// The line on which the block starts.
    pub place: Place,
    /// `None` if it passed.
    pub failure: Option<TestFailure>,
}

/// The first thing that went wrong in a test.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TestFailure {
    /// The line of the action that failed.
    pub place: Place,
    /// What was expected and what came. It may have several lines.
    pub message: String,
}

/// Runs every `test` block, in written order.
pub fn run_tests(executable: &Executable) -> Vec<TestOutcome> {
    executable.program().tests.iter().map(|test| run_test(executable, test)).collect()
}

/// Runs one of the program's blocks.
pub fn run_test(executable: &Executable, test: &Test) -> TestOutcome {
    let place = |place: PlaceId| executable.program().places[place as usize].clone();
    TestOutcome {
        name: test.name.clone(),
        place: place(test.place),
        failure: perform(executable, test).err().map(|(at, message)| TestFailure { place: place(at), message }),
    }
}

type Failure = (PlaceId, String);

fn perform(executable: &Executable, test: &Test) -> Result<(), Failure> {
    let first_is_timed = test.actions.iter().find_map(|(_, action)| match action {
        TestAction::Send { timed, .. } => Some(*timed),
        _ => None,
    });
    let start = if first_is_timed == Some(true) { i64::MIN } else { START };
    let mut bench = Bench {
        interpreter: Interpreter::new(executable, STATE_BYTES_MAX),
        clock: start,
        released: start,
        held: Vec::new(),
        outputs: vec![VecDeque::new(); executable.program().outputs.len()],
        has_ended: false,
        work: 0,
    };
    for (place, action) in &test.actions {
        if !matches!(action, TestAction::Send { .. }) {
            bench.release()?;
        }
        bench.act(*place, action).map_err(|message| (*place, message))?;
    }
    bench.release()
}

struct Bench<'a> {
    interpreter: Interpreter<'a>,
    /// The latest time that was sent or waited for.
    clock: i64,
    /// The program's `now`, which is behind the clock while events are held.
    released: i64,
    /// The events sent since the last other action.
    held: Vec<Sent>,
    /// For each output, the events that no `expect` has taken.
    outputs: Vec<VecDeque<Value>>,
    has_ended: bool,
    work: usize,
}

struct Sent {
    now: i64,
    place: PlaceId,
    input: usize,
    event: Value,
}

impl<'a> Bench<'a> {
    fn act(&mut self, place: PlaceId, action: &TestAction) -> Result<(), String> {
        match action {
            TestAction::Expect { output, fields } => self.expect(*output, fields),
            TestAction::ExpectNothing => self.expect_nothing(),
            _ if self.has_ended => Err("the input has ended, so only `expect` can follow".to_owned()),
            TestAction::Send { input, event, timed } => self.send(place, *input, event, *timed),
            TestAction::Wait(duration) if *duration < 0 => Err("the clock cannot go back".to_owned()),
            TestAction::Wait(duration) => {
                let later = self.clock.checked_add(*duration).filter(|&time| time != i64::MAX);
                self.clock = later.ok_or("the clock cannot pass the year 2262")?;
                self.run_timers(self.clock)
            }
            TestAction::End => {
                self.has_ended = true;
                self.step(self.clock, Entry::End)
            }
        }
    }

    fn send(&mut self, place: PlaceId, input: usize, event: &Value, timed: bool) -> Result<(), String> {
        let Value::Record(mut fields) = event.clone() else { unreachable!("an event is a record") };
        if !timed {
            fields[0] = Value::Time(self.clock);
        }
        let time = fields[0].to_word() as i64;
        let (now, oldest) = match self.interpreter.program().inputs[input].spec.disorder {
            Disorder::Late(allowed) => (time, self.clock.saturating_sub(allowed).max(self.released)),
            Disorder::Any => (time, self.released),
            Disorder::AsArrived => (time.max(self.clock), i64::MIN),
        };
        if time < oldest {
            let behind = duration_text(self.clock.saturating_sub(time));
            return Err(format!("this event is late: it is {behind} behind the clock, {}", time_text(self.clock)));
        }
        self.clock = self.clock.max(now);
        self.held.push(Sent { now, place, input, event: Value::Record(fields) });
        Ok(())
    }

    fn release(&mut self) -> Result<(), Failure> {
        self.held.sort_by_key(|sent| sent.now);
        for Sent { now, place, input, event } in std::mem::take(&mut self.held) {
            let stepped = self.run_timers(now).and_then(|()| self.step(now, Entry::Event(input, event)));
            stepped.map_err(|message| (place, message))?;
        }
        Ok(())
    }

    fn run_timers(&mut self, until: i64) -> Result<(), String> {
        while let Some(now) = self.interpreter.next_timers(until) {
            self.step(now, Entry::Timers)?;
        }
        self.released = until;
        Ok(())
    }

    fn step(&mut self, now: i64, entry: Entry) -> Result<(), String> {
        let outcome = self.interpreter.step(now, entry).map_err(|error| error.to_string())?;
        if let Some(fault) = outcome.faults.first() {
            return Err(format!("an event or timer was rejected: {fault}"));
        }
        self.work += 1 + outcome.events.len();
        if self.work > WORK_MAX {
            return Err(format!("the test has passed its limit of {WORK_MAX} steps and output events"));
        }
        outcome.events.into_iter().for_each(|(output, event)| self.outputs[output].push_back(event));
        Ok(())
    }

    /// The name of an output and the type of its events.
    fn output(&self, output: usize) -> (&'a str, &'a Type) {
        let program = self.interpreter.program();
        (&program.outputs[output].name, &program.streams[program.outputs[output].stream].event)
    }

    fn expect(&mut self, output: usize, fields: &[(usize, Value)]) -> Result<(), String> {
        let (name, ty) = self.output(output);
        let wanted_type = Type::Record(fields.iter().map(|(index, _)| ty.fields()[*index].clone()).collect());
        let wanted = Value::Record(fields.iter().map(|(_, value)| value.clone()).collect());
        let wanted = json::value_text(&wanted_type, &wanted);
        let Some(event) = self.outputs[output].pop_front() else {
            let by = if self.clock == i64::MIN { String::new() } else { format!(" by {}", time_text(self.clock)) };
            return Err(format!("`{name}` gave no event{by}\nexpected: {wanted}"));
        };
        let Value::Record(values) = &event else { unreachable!("an event is a record") };
        let wrong = fields.iter().filter(|(index, value)| values[*index] != *value);
        let wrong: Vec<String> = wrong.map(|(index, _)| format!("`{}`", ty.fields()[*index].name)).collect();
        if wrong.is_empty() {
            return Ok(());
        }
        let (wrong, found) = (wrong.join(", "), json::value_text(ty, &event));
        Err(format!("the next event of `{name}` differs in {wrong}\nexpected: {wanted}\n   found: {found}"))
    }

    fn expect_nothing(&self) -> Result<(), String> {
        let Some(output) = self.outputs.iter().position(|events| !events.is_empty()) else { return Ok(()) };
        let (name, ty) = self.output(output);
        let events = &self.outputs[output];
        let count = if events.len() == 1 { "an event".to_owned() } else { format!("{} events", events.len()) };
        Err(format!("expected nothing, but `{name}` gave {count}\n   found: {}", json::value_text(ty, &events[0])))
    }
}
