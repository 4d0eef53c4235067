//! `emit`, and the type of an output that is not declared.

use tappet_events::Type;

use crate::Diagnostic;
use crate::check::code::Site;
use crate::check::layers::Layers;
use crate::check::scope::Scope;
use crate::check::types::{describe, field_type, is_record, unify, with_time};
use crate::check::{Checked, Checker, build};
use crate::diagnostic::listed;
use crate::ir::{Expr, Op, Stmt};
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind};

impl<'a> Checker<'a> {
    pub(in crate::check) fn emit(
        &mut self,
        output: Option<&'a ast::Name>,
        event: &'a ast::Expr,
        span: Span,
        scope: &Scope<'a>,
        out: &mut Layers,
    ) -> Checked<()> {
        match self.code.site {
            Site::Unrun => return self.expression(event, scope).map(drop),
            Site::Action if !self.code.flow.forbids_emit => {}
            Site::SharedAction => return self.error(span, "`shared on` runs once for all keys, so it cannot emit"),
            _ => return self.error(span, "only a transition's actions can emit"),
        }
        let index = self.output_index(output, span)?;
        let declared = self.code.outputs[index].event.clone().filter(|_| self.code.outputs[index].declared);
        let mut value = match (&event.kind, &declared) {
            (ExprKind::Record(entries), Some(wanted)) => {
                let record = self.record(entries, event.span, Some(wanted), scope)?;
                self.completed(record, wanted)
            }
            _ => self.expression(event, scope)?,
        };
        if !is_record(&value.ty) {
            let error =
                Diagnostic::error(format!("an event is a record, but this is {}", describe(&value.ty))).at(event.span);
            return self.fail(error.hint(match is_record(value.ty.required()) {
                true => "it may be null: test it with `if let`",
                false => "write `emit { name: value }`",
            }));
        }
        self.require_plain(&value.ty, event.span, "an event")?;
        self.require_time_field(&value.ty, event.span)?;
        if value.ty.field_index("time").is_none() {
            value = self.with_fields(value, vec![("time".into(), build::node(Op::Now, Type::Time))]);
        }
        let ty = match declared {
            Some(ty) => ty,
            None => self.infer_output(index, with_time(&value.ty), event.span)?,
        };
        let value = out.hoist(self.coerce(value, &ty, event.span)?);
        out.push(Stmt::Emit(index, Expr { place: self.place, ..value }));
        Ok(())
    }

    fn output_index(&mut self, output: Option<&ast::Name>, span: Span) -> Checked<usize> {
        let names: Vec<_> = self.code.outputs.iter().filter_map(|slot| slot.name).collect();
        self.work += names.len() / 16;
        let error = match output {
            None if self.code.outputs.len() == 1 => return Ok(0),
            None => Diagnostic::error("this must say which output it is for").at(span).hint("write `emit name { … }`"),
            Some(name) => match names.iter().position(|each| *each == name.text) {
                Some(index) => return Ok(index),
                None => Diagnostic::error(format!("the machine has no output `{}`", name.text))
                    .at(name.span)
                    .suggest(&name.text, names.iter().copied()),
            },
        };
        self.fail(error.note(format!("its named outputs are {}", listed(names))))
    }

    /// Widens the output's type to take `event` too.
    fn infer_output(&mut self, index: usize, event: Type, span: Span) -> Checked<Type> {
        let slot = &mut self.code.outputs[index];
        let earlier = slot.event.get_or_insert_with(|| event.clone());
        let Some(wider) = unify(earlier, &event) else {
            let error = Diagnostic::error("a machine's events must all have the same fields and types")
                .label(span, format!("this is {}", describe(&event)))
                .note(format!("an earlier one is {}", describe(earlier)));
            return self.fail(error.hint("for events of several kinds, declare outputs: `-> (first: A, second: B)`"));
        };
        slot.widened |= std::mem::replace(earlier, wider.clone()) != wider;
        self.within_limits(&wider, span).map(|()| wider)
    }

    /// Refuses a field called `time` that cannot be an event's time.
    pub(in crate::check) fn require_time_field(&mut self, record: &Type, span: Span) -> Checked<()> {
        let Some(ty) = field_type(record, "time").filter(|ty| **ty != Type::Time) else { return Ok(()) };
        let error = Diagnostic::error(format!("an event's `time` must be a `time`, not {}", describe(ty))).at(span);
        self.fail(error.hint(match ty.required() {
            Type::Time => "every event has a time; give a default with `??`, or use another name",
            _ => "make it a `time`, or give the field another name",
        }))
    }
}
