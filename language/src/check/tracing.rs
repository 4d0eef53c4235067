//! Fills in the [`Trace`], if there is one.

use tappet_events::Type;

use super::Checker;
use super::scope::{Binding, ClosureBody};
use crate::expand::{Trace, Use};
use crate::source::Span;

impl Checker<'_> {
    pub(super) fn trace<T>(&mut self, record: impl FnOnce(&mut Trace) -> T) {
        self.trace.as_deref_mut().map(record);
    }

    /// Comes after the call's nodes have been made.
    pub(super) fn trace_use(&mut self, declaration: Span, call: Span) {
        if let Some(trace) = &mut self.trace {
            let path = self.frames.iter().map(|frame| frame.call).chain([call]).collect();
            trace.uses.insert(path, Use { declaration, node: self.program.nodes.len().saturating_sub(1) });
        }
    }

    pub(super) fn trace_types<'t>(&mut self, at: Span, types: impl IntoIterator<Item = &'t Type>) {
        if let Some(trace) = &mut self.trace {
            let path = self.frames.iter().map(|frame| frame.call).collect();
            trace.record_types(at, path, types.into_iter().cloned().collect());
        }
    }

    pub(super) fn trace_function(&mut self, body: ClosureBody<'_>) {
        self.trace(|trace| match body {
            ClosureBody::Dotted(expr) => trace.dotted.insert(expr.span),
            ClosureBody::Named(name) => trace.callees.insert(name.span),
            ClosureBody::Lambda(..) => false,
        });
    }

    /// Comes last.
    pub(super) fn trace_declarations(&mut self) {
        let Some(trace) = &mut self.trace else { return };
        trace.reached.extend(self.used.iter().chain(self.globals.keys()));
        for (item, binding) in &self.globals {
            if let Some(Binding::Type(ty)) = binding {
                trace.events.insert(*item, ty.clone());
            }
        }
    }
}
