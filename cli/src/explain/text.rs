//! The debugger's answers as lines of text.

use tappet::internal::connectors::printable;
use tappet_debugger::views::{Cause, Causes, Comparison, Event, Overview, Tried, Turn, Why};

use crate::console::counted;

/// The most inputs of one alert that are listed.
const INPUTS_MAX: usize = 20;

pub struct Text {
    overview: Overview,
    lines: String,
    indent: usize,
}

impl Text {
    pub fn new(overview: Overview) -> Text {
        Text { overview, lines: String::new(), indent: 0 }
    }

    pub fn finish(self) -> String {
        self.lines
    }

    fn line(&mut self, line: &str) {
        self.lines += &format!("{}{}\n", "  ".repeat(self.indent), printable(line));
    }

    fn nested(&mut self, heading: &str, body: impl FnOnce(&mut Text)) {
        self.line(heading);
        self.indent += 1;
        body(self);
        self.indent -= 1;
    }

    fn name_of(&self, event: &Event) -> &str {
        &self.overview.streams[event.stream].name
    }

    pub fn causes(&mut self, causes: &Causes) {
        let (event, inputs) = (&causes.event, counted(causes.total as u64, "input event"));
        self.nested(&format!("{}:{} {}", self.name_of(event), event.index + 1, event.json), |text| {
            let heading = match (causes.reproduces, causes.minimal) {
                (true, true) => format!("depends on {inputs}:"),
                (true, false) => format!("follows from {inputs}, some of which may not matter:"),
                _ => format!("may depend on {inputs}:"),
            };
            text.nested(&heading, |text| {
                let shown = &causes.inputs[causes.inputs.len().saturating_sub(INPUTS_MAX)..];
                if shown.len() < causes.total {
                    text.line(&format!("({} earlier)", causes.total - shown.len()));
                }
                for input in shown {
                    text.line(&format!("step {}: {} {}", input.step, text.name_of(input), input.json));
                }
            });
            // A `by` tries nothing, and the turn after it shows the key.
            causes.path.iter().filter(|turn| !turn.tried.is_empty()).for_each(|turn| text.turn(turn));
        });
    }

    pub fn why(&mut self, why: &Why) {
        self.line(&why.verdict);
    }

    pub fn turn(&mut self, turn: &Turn) {
        let key = turn.key.as_ref().map(|key| format!(" for {key}")).unwrap_or_default();
        self.nested(
            &format!("step {} at {}: {}{key}", turn.step, turn.now, self.overview.nodes[turn.node].name),
            |text| {
                text.line(&match (&turn.event, turn.cause) {
                    (Some(event), _) => format!("gets {}", event.json),
                    (None, Cause::Timers) => "has a timer due".to_owned(),
                    (None, _) => "gets the end of the input".to_owned(),
                });
                turn.tried.iter().for_each(|tried| text.line(&tried_text(tried)));
                turn.faults.iter().for_each(|fault| text.line(&format!("faults: {fault}")));
                turn.emitted.iter().for_each(|event| text.line(&format!("gives {}", event.json)));
                match &turn.after {
                    Some(after) => text.nested(&format!("rests in {}", after.state), |text| {
                        after.variables.iter().for_each(|it| text.line(&format!("{} = {}", it.name, it.value)));
                        after
                            .timers
                            .iter()
                            .for_each(|it| text.line(&format!("timer of line {}: {}", it.line, it.deadline)));
                    }),
                    None if turn.before.is_some() => text.line("is done"),
                    None => {}
                }
            },
        );
    }
}

fn tried_text(tried: &Tried) -> String {
    let outcome = match (tried.taken, &tried.to) {
        (true, Some(to)) => format!("taken, to {to}"),
        (true, None) => "taken".to_owned(),
        (false, _) => "not taken".to_owned(),
    };
    let comparison = |Comparison { line, text, holds }: &Comparison| {
        if *line == tried.line { format!("{text} is {holds}") } else { format!("line {line}: {text} is {holds}") }
    };
    let compared: Vec<_> = tried.comparisons.iter().map(comparison).collect();
    let compared = if compared.is_empty() { String::new() } else { format!(" ({})", compared.join("; ")) };
    format!("line {}, `{}`: {outcome}{compared}", tried.line, tried.trigger)
}
