//! What an editor needs to know of a program, whether or not it has errors.

use std::collections::{BTreeMap, HashMap};

use tappet_events::Type;

pub use crate::check::{BUILT_IN_TYPES, Kind, built_in_names, declared, makes_stream, signature};
use crate::expand::Trace;
pub use crate::load::{Sources, Unit};
use crate::{Diagnostic, Diagnostics, Request, Severity, Span, check, ir, load};

pub struct Survey {
    pub sources: Sources,
    /// As `compile` reports them.
    pub diagnostics: Vec<Diagnostic>,
    /// As much as could be made. It must not be run.
    pub program: Option<ir::Program>,
    pub facts: Facts,
}

/// What the checker found in the program's own file. A template has the facts of its first use.
#[derive(Default)]
pub struct Facts {
    /// By the expression.
    pub meanings: HashMap<Span, Meaning>,
    /// The declaration that each call chose.
    pub callees: HashMap<Span, Span>,
    /// For each node of the IR, the step of a top-level pipe that made it.
    pub makers: BTreeMap<usize, Span>,
}

pub enum Meaning {
    Value(Type),
    Summary,
    /// With their names, if a machine gives them any.
    Streams(Vec<(Option<String>, ir::StreamId)>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// No types are checked, so there is no program and there are no facts.
    Syntax,
    Types,
}

/// Gives the survey to `read`, on a stack that is deep enough to walk any tree. It fails only if there is no such stack.
pub fn survey<T: Send>(
    request: &Request<'_>,
    depth: Depth,
    read: impl FnOnce(&Survey) -> T + Send,
) -> Result<T, Diagnostics> {
    crate::on_large_stack(|| {
        let (sources, mut diagnostics) = load::load(request);
        let mut trace = Trace::default();
        trace.facts = Some(Facts::default());
        let program =
            (depth == Depth::Types).then(|| check::check(request, &sources, &mut diagnostics, Some(&mut trace)));
        if diagnostics.iter().any(|each| each.severity == Severity::Error) {
            diagnostics.retain(|each| each.severity == Severity::Error);
        }
        let diagnostics = Diagnostics::new(diagnostics, Vec::new()).iter().cloned().collect();
        Ok(read(&Survey { sources, diagnostics, program, facts: trace.facts.unwrap_or_default() }))
    })
}
