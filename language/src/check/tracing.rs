//! Fills in the [`Trace`], if there is one.

use tappet_events::Type;

use super::scope::{Binding, ClosureBody};
use super::{Checker, types};
use crate::expand::{Trace, Use};
use crate::source::Span;
use crate::survey::{Facts, Meaning};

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

    /// The facts, if they are kept and `span` is in the program's own file.
    fn facts_at(&mut self, span: Span) -> Option<&mut Facts> {
        self.trace.as_mut()?.facts.as_mut().filter(|_| span.file == self.sources.program)
    }

    pub(super) fn note_value(&mut self, span: Span, ty: &Type) {
        if let Some(facts) = self.facts_at(span) {
            let meaning = || if types::is_summary(ty) { Meaning::Summary } else { Meaning::Value(types::settled(ty)) };
            facts.meanings.entry(span).or_insert_with(meaning);
        }
    }

    pub(super) fn note_call(&mut self, call: Span, declaration: Span) {
        if let Some(facts) = self.facts_at(call) {
            facts.callees.entry(call).or_insert(declaration);
        }
    }

    /// Comes after the expression's nodes have been made. Those of its arguments have a maker by then.
    pub(super) fn note_streams(&mut self, span: Span, binding: &Binding<'_>, nodes_before: usize) {
        let (nodes, is_outermost) = (nodes_before..self.program.nodes.len(), self.frames.is_empty());
        let Some(facts) = self.facts_at(span) else { return };
        let streams = match binding {
            Binding::Stream(stream) => vec![(None, *stream)],
            Binding::Streams(outputs) => outputs.iter().map(|&(name, stream)| (Some(name.into()), stream)).collect(),
            _ => return,
        };
        facts.meanings.entry(span).or_insert(Meaning::Streams(streams));
        for node in nodes.filter(|_| is_outermost) {
            facts.makers.entry(node).or_insert(span);
        }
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
