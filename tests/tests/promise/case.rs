//! One program with one random input, and the runs that must agree on it.

use std::collections::BTreeMap;

use serde_json::json;
use tappet::internal::Until;
use tappet::internal::events::time::{SECOND, time_text};
use tappet::internal::events::{RejectKind, Value, json::value_text};
use tappet::internal::ir::{self, Code, Node, Op};

use crate::harness::{Setup, TOO_MUCH_OUTPUT, Task, Trace, compile};
use crate::inputs::{records, start};
use crate::ledger::leak;
use crate::random::Random;

const RECORDS: u64 = 60;
/// Small, so that generated programs often spend it.
const GENERATED_STEP_BUDGET: u64 = 9;
/// The interpreter's state for a case must stay under this, or the case is left out as too slow.
const STATE_BYTES_MAX: u64 = 4 << 20;

/// How often each thing of interest happened.
pub type Tally = BTreeMap<String, u64>;

#[derive(Clone)]
pub struct Case {
    pub text: String,
    /// Chooses the input and the runs.
    pub seed: u64,
    pub is_generated: bool,
    /// The lines of the random input that are kept.
    pub lines: Vec<u64>,
    /// The one trial to make, or all.
    pub trial: Option<usize>,
}

/// A run that must give what the plain interpreted run gives.
#[derive(Debug)]
enum Trial {
    Whole(Setup),
    /// With a snapshot after this many entries.
    InTwo([Setup; 2], u64),
    Strict(Setup),
    /// A native run, which must free all that it allocates.
    Tidy,
}

impl Case {
    pub fn new(text: String, seed: u64, is_generated: bool) -> Case {
        let count = if is_generated { RECORDS } else { 5 * RECORDS };
        Case { text, seed, is_generated, lines: (1..=count).collect(), trial: None }
    }

    /// The program, with the rest in a comment on its last line.
    pub fn to_file(&self) -> String {
        let rest =
            json!({ "seed": self.seed, "generated": self.is_generated, "lines": self.lines, "trial": self.trial });
        format!("{}\n# {rest}\n", self.text.trim_end())
    }

    pub fn from_file(file: &str) -> Case {
        let (text, rest) = file.rsplit_once("\n# ").expect("a case ends in a comment");
        let rest: serde_json::Value = serde_json::from_str(rest).expect("the comment is JSON");
        Case {
            text: text.to_owned(),
            seed: rest["seed"].as_u64().expect("a seed"),
            is_generated: rest["generated"] == true,
            lines: serde_json::from_value(rest["lines"].clone()).expect("a list of lines"),
            trial: rest["trial"].as_u64().map(|trial| trial as usize),
        }
    }

    pub fn task(&self) -> Result<Task, String> {
        let step_budget = if self.is_generated { GENERATED_STEP_BUDGET } else { ir::STEP_BUDGET };
        let program = compile(&self.text, step_budget).map_err(|error| format!("it does not compile\n{error}"))?;
        let mut task = Task::new(program, Vec::new());
        if task.ir().inputs.is_empty() {
            return Err("it has no input".to_owned());
        }
        let hints = if self.is_generated { Vec::new() } else { constants(task.ir()) };
        task.records = records(task.ir(), self.seed, self.lines.last().map_or(0, |&last| last as usize), &hints);
        task.records.retain(|record| self.lines.contains(&record.line));

        let random = Random::new(self.seed, "task");
        task.is_mixed = random.chance(50) && task.ir().inputs.iter().all(|input| input.spec.timed);
        task.until = random.pick(&[
            None,
            None,
            Some(Until::After(7 * SECOND)),
            Some(Until::Time(start(self.seed, self.is_generated) + 70 * SECOND)),
        ]);
        if self.is_generated && random.chance(25) {
            let (some, others) = task.sinks.remove(0).into_iter().partition(|_| random.chance(50));
            task.sinks = vec![some, others];
            task.sinks.truncate(random.between(1, 2));
        }
        Ok(task)
    }

    /// The input, as people can read it.
    pub fn describe_input(&self) -> String {
        let Ok(task) = self.task() else { return String::new() };
        let lines = task.records.iter().map(|record| {
            let spec = &task.ir().inputs[record.input].spec;
            let event = record.event.as_ref().map_or("malformed".to_owned(), |event| value_text(&spec.event, event));
            format!("{}: {} {event}\n", record.line, spec.name)
        });
        format!("{}until: {:?}, sinks: {:?}\n", lines.collect::<String>(), task.until, task.sinks)
    }

    fn trials(&self) -> Vec<Trial> {
        let random = Random::new(self.seed, "trials");
        let setup = |interpret| Setup {
            interpret,
            workers: random.pick(&[1, 2, 5]),
            slices: random.pick(&[1, 3, 12]),
            batch: random.pick(&[1, 7, 4096]),
            block: random.pick(&[1, 5, 4096]),
        };
        let entries = || random.between(1, if self.is_generated { RECORDS } else { 5 * RECORDS } as usize) as u64;
        vec![
            Trial::Whole(Setup::NATIVE),
            Trial::Whole(Setup { workers: 2, slices: 3, batch: 7, ..setup(false) }),
            Trial::Whole(Setup { workers: 5, slices: 12, ..setup(false) }),
            Trial::Whole(Setup { batch: 1, ..setup(false) }),
            Trial::InTwo([setup(false), setup(false)], entries()),
            Trial::InTwo([setup(true), setup(false)], entries()),
            Trial::InTwo([setup(false), setup(true)], entries()),
            Trial::Strict(setup(false)),
            Trial::Tidy,
        ]
    }

    /// Checks the promise. It calls `announce` before each trial, in case the process does not survive it.
    pub fn check(&self, announce: impl Fn(usize)) -> Result<Tally, String> {
        let task = self.task()?;
        let Some(reference) = reference(&task)? else { return Ok([("too large".to_owned(), 1)].into()) };
        for (number, trial) in self.trials().into_iter().enumerate() {
            if self.trial.is_some_and(|only| only != number) {
                continue;
            }
            announce(number);
            let difference = match trial {
                Trial::Whole(setup) => reference.difference(&task.run(setup)),
                Trial::InTwo(setups, entries) => reference.difference(&task.run_in_two(setups, entries)),
                Trial::Tidy => leak(|| drop(task.run(Setup::NATIVE))).map(|bytes| format!("leaked {bytes} bytes")),
                Trial::Strict(setup) => {
                    let strict = Task { strict: true, ..task.clone() };
                    let expected = strict.run(Setup::REFERENCE);
                    check_strict(&reference, &expected).or_else(|| expected.difference(&strict.run(setup)))
                }
            };
            if let Some(difference) = difference {
                return Err(format!("{difference}\nin {trial:?}"));
            }
        }
        Ok(tally(&task, &reference))
    }
}

/// The plain interpreted run, unless it is too large to be worth repeating.
pub fn reference(task: &Task) -> Result<Option<Trace>, String> {
    let trace = Task { state_bytes_max: STATE_BYTES_MAX, ..task.clone() }.run(Setup::REFERENCE);
    match &trace.error {
        Some(error) if error == TOO_MUCH_OUTPUT || error.contains("its limit of") => Ok(None),
        Some(error) => Err(format!("the interpreter failed: {error}")),
        None => Ok(Some(trace)),
    }
}

/// A strict run is the start of the whole run, as far as its first reject.
fn check_strict(whole: &Trace, strict: &Trace) -> Option<String> {
    let Some(first) = whole.rejects.first() else { return whole.difference(strict) };
    let is_start = whole.sinks.iter().zip(&strict.sinks).all(|(whole, strict)| whole.starts_with(strict));
    let stopped = strict.rejects == [first.clone()] && strict.error == Some(format!("stopped at {first}"));
    (!is_start || !stopped)
        .then(|| format!("the strict interpreter did not stop at {first}, but gave {:?}", strict.error))
}

/// The numbers and texts in a program's guards and actions. Events that hold them get further.
fn constants(program: &ir::Program) -> Vec<Value> {
    let mut found = vec![Value::Int(1)];
    for node in &program.nodes {
        let Node::Machine(machine) = node else { continue };
        for transition in &machine.transitions {
            for code in transition.guard.iter().map(Code::Expr).chain(transition.action.iter().map(Code::Stmt)) {
                code.visit(&mut |code| {
                    if let Code::Expr(ir::Expr { op: Op::Constant(value), .. }) = code
                        && matches!(value, Value::Int(_) | Value::Float(_) | Value::Text(_))
                        && !found.contains(value)
                    {
                        found.push(value.clone());
                    }
                });
            }
        }
    }
    found
}

fn tally(task: &Task, trace: &Trace) -> Tally {
    let mut tally = Tally::new();
    let mut note = |what: &str, happened: bool| tally.extend([(what.to_owned(), happened.into())]);
    let times = task.records.iter().filter_map(|record| match &record.event {
        Some(Value::Record(fields)) => Some(format!("\"time\":\"{}\"", time_text(fields[0].to_word() as i64))),
        _ => None,
    });
    let times: Vec<String> = times.collect();
    let lines = || trace.sinks.iter().flat_map(|text| text.lines());
    let faults = || trace.rejects.iter().filter(|reject| reject.kind == RejectKind::Fault);
    note("output", lines().count() > 0);
    note("output between inputs", lines().any(|line| !times.iter().any(|time| line.contains(time))));
    note("pending timers", trace.pending_timers > 0);
    note("late events", trace.rejects.iter().any(|reject| reject.kind == RejectKind::Late));
    note("no faults", faults().count() == 0);
    note("faults without an event", faults().any(|fault| fault.record.is_none()));
    for cause in ["overflow", "division by zero", "step budget"] {
        note(cause, faults().any(|fault| fault.cause.contains(cause)));
    }
    tally
}
