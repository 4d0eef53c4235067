//! `test` blocks.

use tappet_events::{Type, Value};

use super::scope::{Binding, Scope};
use super::{Checked, Checker, Reported, all};
use crate::Diagnostic;
use crate::diagnostic::listed;
use crate::ir::{self, Op, TestAction};
use crate::source::Span;
use crate::syntax::ast::{self, Entry};

impl<'a> Checker<'a> {
    pub(super) fn test_block(&mut self, test: &'a ast::Test) -> Checked<()> {
        let mut ended = false;
        let actions = all(test.actions.iter().map(|(span, action)| {
            let action = self.descend(*span, |checker| match action {
                ast::TestAction::Send(..) | ast::TestAction::Wait(_) | ast::TestAction::End if ended => {
                    checker.error(*span, "the input has already ended")
                }
                ast::TestAction::Send(input, entries) => checker.send(input, entries, *span),
                ast::TestAction::Wait(length) => checker.span_of_time(length).map(TestAction::Wait),
                ast::TestAction::End => Ok(TestAction::End),
                ast::TestAction::Expect(output, entries) => checker.expect(output, entries, *span),
                ast::TestAction::ExpectNothing => Ok(TestAction::ExpectNothing),
            })?;
            ended |= matches!(action, TestAction::End);
            Ok((self.place_of(*span), action))
        }))?;
        self.program.tests.push(ir::Test { name: test.name.text.clone(), place: self.place, actions });
        Ok(())
    }

    fn send(&mut self, name: &'a ast::Name, entries: &'a [Entry], span: Span) -> Checked<TestAction> {
        let names = self.program.inputs.iter().map(|input| input.spec.name.clone()).collect();
        let input = self.position_among(name, names, "input")?;
        let spec = self.program.inputs[input].spec.clone();
        let mut values: Vec<_> = spec.fields.iter().map(|field| field.default.clone()).collect();
        for (index, value) in self.given_fields(entries, &spec.event, span)? {
            values[index] = Some(value);
        }
        let timed = values[0].is_some();
        values[0].get_or_insert(Value::Time(0));
        let fields = || spec.event.fields().iter().zip(&values);
        let missing: Vec<_> = fields().filter(|(field, value)| value.is_none() && !field.ty.is_optional()).collect();
        if !missing.is_empty() {
            return self
                .error(span, format!("this event lacks {}", listed(missing.iter().map(|(field, _)| &field.name))));
        }
        let event = Value::Record(values.into_iter().map(|value| value.unwrap_or(Value::Null)).collect());
        Ok(TestAction::Send { input, event, timed })
    }

    fn expect(&mut self, name: &'a ast::Name, entries: &'a [Entry], span: Span) -> Checked<TestAction> {
        let names = self.program.outputs.iter().map(|output| output.name.clone()).collect();
        let output = self.position_among(name, names, "output")?;
        let event = self.program.streams[self.program.outputs[output].stream].event.clone();
        Ok(TestAction::Expect { output, fields: self.given_fields(entries, &event, span)? })
    }

    fn position_among(&mut self, name: &'a ast::Name, names: Vec<String>, kind: &str) -> Checked<usize> {
        self.work += names.len();
        if let Some(position) = names.iter().position(|each| *each == name.text) {
            return Ok(position);
        }
        // If its declaration has an error, that has been reported.
        if matches!(self.lookup(name, &Scope::default())?, Some(Binding::Streams(_) | Binding::Value(_)))
            && self.error_count() > 0
        {
            return Err(Reported);
        }
        let error = Diagnostic::error(format!("there is no {kind} `{}`", name.text)).at(name.span);
        self.fail(
            error.note(format!("the {kind}s are {}", listed(&names))).suggest(&name.text, names.iter().map(|it| &**it)),
        )
    }

    /// The constants that are written for some of an event's fields, by index.
    fn given_fields(&mut self, entries: &'a [Entry], event: &Type, span: Span) -> Checked<Vec<(usize, Value)>> {
        self.work += event.fields().len();
        let record = self.record(entries, span, Some(event), &Scope::default())?;
        let wanted = record.ty.fields().iter().filter_map(|field| event.field_index(&field.name));
        let indexes: Vec<_> = wanted.collect();
        let record =
            self.coerce(record, &Type::Record(indexes.iter().map(|&at| event.fields()[at].clone()).collect()), span)?;
        match self.require_constant(record, span)?.op {
            Op::Constant(Value::Record(values)) => Ok(indexes.into_iter().zip(values).collect()),
            _ => Err(Reported),
        }
    }
}
