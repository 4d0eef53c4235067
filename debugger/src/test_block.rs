//! Writes part of a run as a `test` block.

use tappet::Program;
use tappet::internal;
use tappet::internal::engine::interpreter::run_test;
use tappet::internal::events::time::duration_text;

use crate::rerun::Budget;
use crate::trace::{StepKind, TurnId};
use crate::{Answer, Trace, literal};

/// The most events that a block sends, and that it expects.
const EVENTS_MAX: usize = 200;
const STEPS_MAX: usize = 100_000;

/// What a test is to show.
#[derive(Clone, Copy, Debug)]
pub enum Scope<'a> {
    /// What gives this event.
    Event {
        stream: usize,
        index: usize,
    },
    Key(&'a str),
    /// Everything up to and including this step.
    Step(usize),
}

impl Trace {
    /// A block that sends the scope's events and expects what they give.
    ///
    /// `compile` compiles the program with some text after it, so that the block is known to pass.
    pub fn test_block(
        &self,
        name: &str,
        scope: Scope<'_>,
        compile: impl FnOnce(&str) -> Answer<Program>,
    ) -> Answer<String> {
        let (steps, last) = self.steps_of(scope)?;
        if steps.is_empty() || steps.len() > EVENTS_MAX {
            return Err(format!("a test sends from 1 to {EVENTS_MAX} events, and this would send {}", steps.len()));
        }
        let lines = [self.sends(&steps, last)?, self.expectations(&steps, last)?].concat();
        let text = format!("test {} {{\n  {}\n}}\n", literal::text(name), lines.join("\n  "));
        let program = compile(&text).map_err(|cause| format!("the test would not compile: {cause}"))?;
        let executable = internal::executable(&program);
        match executable.program().tests.last().and_then(|test| run_test(executable, test).failure) {
            Some(failure) => Err(format!("the test would fail: {}", failure.message)),
            None => Ok(text),
        }
    }

    /// The steps of the events to send, and the step up to which the clock runs.
    fn steps_of(&self, scope: Scope<'_>) -> Answer<(Vec<u32>, usize)> {
        match scope {
            Scope::Event { stream, index } => {
                let event = self.event_id(stream, index)?;
                let inputs = self.inputs_behind(event);
                let found = inputs.reproduce.then_some((inputs.steps, self.mark(event).step as usize));
                found.ok_or_else(|| "too many events lead to this one for a test to hold".to_owned())
            }
            Scope::Key(key) => {
                let interest = self.interest(key);
                let turns: Vec<TurnId> =
                    (0..self.turns.len() as TurnId).filter(|&id| interest.covers_turn(self.turn(id))).collect();
                let last = self.turn(*turns.last().ok_or("no event has this key")?).step;
                Ok((self.inputs_reaching(turns), last as usize))
            }
            Scope::Step(last) => {
                self.check_step(last)?;
                Ok(((0..=last as u32).filter(|&step| self.input_event(step as usize).is_some()).collect(), last))
            }
        }
    }

    fn sends(&self, steps: &[u32], last: usize) -> Answer<Vec<String>> {
        let (mut lines, mut clock) = (Vec::new(), i64::MIN);
        for step in steps.iter().map(|&step| &self.steps[step as usize]) {
            let StepKind::Event { input, event } = step.kind else { continue };
            let spec = &self.ir().inputs[input as usize].spec;
            let unwritable =
                || format!("an event of `{}` holds a map, NaN or an infinity, which a test cannot send", spec.name);
            lines.push(format!(
                "send {} {}",
                spec.name,
                literal::value(&spec.event, &self.value(event)).ok_or_else(unwritable)?
            ));
            clock = step.now;
        }
        let last = &self.steps[last];
        lines.extend((last.now > clock).then(|| format!("wait {}", duration_text(last.now.saturating_sub(clock)))));
        lines.extend((last.kind == StepKind::End).then(|| "end".to_owned()));
        Ok(lines)
    }

    fn expectations(&self, steps: &[u32], last: usize) -> Answer<Vec<String>> {
        let (ir, mut lines, mut count) = (self.ir(), Vec::new(), 0);
        let streams: Vec<usize> = ir.outputs.iter().map(|output| output.stream).collect();
        let see = |output: usize, _, event| {
            count += 1;
            if count <= EVENTS_MAX {
                let fields = literal::fields(&ir.streams[streams[output]].event, &event).flatten().collect();
                lines.push(format!("expect {} {}", ir.outputs[output].name, literal::record(fields)));
            }
        };
        let ran = self.rerun((steps, last), &streams, &mut Budget(STEPS_MAX), see);
        ran.map_err(|_| format!("the test would take more than {STEPS_MAX} steps"))?;
        if count > EVENTS_MAX {
            return Err(format!("a test expects at most {EVENTS_MAX} events, and this would expect {count}"));
        }
        lines.push("expect nothing".to_owned());
        Ok(lines)
    }
}
