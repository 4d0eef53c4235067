//! What the checker finds out that rewriting the source needs to know.

use std::collections::{HashMap, HashSet};

use tappet_events::Type;

use crate::pattern::PatternUse;
use crate::source::Span;
use crate::survey::Facts;

/// The calls that lead to some code, outermost first. A template's code is checked once for each.
pub type Path = Vec<Span>;

#[derive(Default)]
pub struct Trace {
    /// Each use of a machine, pattern or operator, by the path that ends in its call.
    pub uses: HashMap<Path, Use>,
    pub patterns: Vec<PatternUse>,
    /// The declarations that were needed.
    pub reached: HashSet<Span>,
    /// The type of each `event`, by its declaration.
    pub events: HashMap<Span, Type>,
    /// The arguments that are streams.
    pub streams: HashSet<Span>,
    /// The arguments in which a leading dot stands for their own event.
    pub dotted: HashSet<Span>,
    /// The names that call a function, or pass one. A method that is missing here is a collection's own.
    pub callees: HashSet<Span>,
    /// Kept only for an editor.
    pub facts: Option<Facts>,
    /// The types that a `type(…)` named, or that a call gave to a function that was itself an argument.
    types: HashMap<Span, Vec<(Path, Vec<Type>)>>,
}

#[derive(Clone, Copy)]
pub struct Use {
    pub declaration: Span,
    /// The index of the last node that it made.
    pub node: usize,
}

impl Trace {
    pub fn record_types(&mut self, at: Span, path: Path, types: Vec<Type>) {
        self.types.entry(at).or_default().push((path, types));
    }

    /// The types at `at`, on the most direct path that goes on from `path`.
    pub fn types(&self, at: Span, path: &[Span]) -> Option<&[Type]> {
        let recorded = self.types.get(&at)?.iter().rev().filter(|(whole, _)| whole.starts_with(path));
        recorded.min_by_key(|(whole, _)| whole.len()).map(|(_, types)| &types[..])
    }
}
