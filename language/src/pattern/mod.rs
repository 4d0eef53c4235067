//! Patterns, written out as machines.
//!
//! Each use of a pattern becomes the text of a machine in the user's own language, which is then parsed
//! and checked like any other. [`plan`] works out what the steps need. A strict pattern of fixed length
//! becomes a shift [`register`], and any other keeps a queue of [`attempts`].

mod attempts;
mod guard;
mod mentions;
mod plan;
mod register;
mod relocate;
mod shape;
mod text;

pub use self::guard::{Examined, Examiner};
pub use self::plan::{Count, Plan, Stream};
pub use self::shape::mistakes;
use self::text::{Writer, put, quote};
use crate::Diagnostic;
use crate::source::Span;
use crate::syntax::ast;

/// The machine that one use of a pattern stands for.
#[derive(Clone, Debug)]
pub struct PatternUse {
    /// The pattern's whole declaration.
    pub declaration: Span,
    pub call: Span,
    /// A `machine` with the pattern's name and parameters. It is not indented.
    pub text: String,
}

/// The machine's text, and its tree, whose spans are all within the pattern. `source` is the pattern's file.
pub fn lower(plan: &Plan<'_>, source: &str) -> Result<(String, ast::Machine), Vec<Diagnostic>> {
    let mut out = Writer::new(plan.pattern, source);
    fix_counts(plan, &mut out);
    match register::positions(plan) {
        Some(positions) => register::write(plan, &positions, &mut out),
        None => attempts::write(plan, &mut out),
    }
    out.finish()
}

/// The counts decide the machine's form, so a copy of it must refuse a `param` that is set to another.
fn fix_counts(plan: &Plan<'_>, out: &mut Writer<'_>) {
    for (written, step) in plan.pattern.steps.iter().zip(&plan.steps) {
        let counts = written.repeat.iter().flat_map(ast::Repeat::counts);
        for (count, value) in counts.zip([step.count.least].into_iter().chain(step.count.most)) {
            if !matches!(count.kind, ast::ExprKind::Int(_)) {
                let cause = format!("{}, is written out for a count of {value}", step.title());
                put!(out, "require {value} == {}, \"{cause}\"", operand(count));
            }
        }
    }
}

fn operand(count: &ast::Expr) -> String {
    if count.field_name().is_some() { quote(count.span) } else { format!("({})", quote(count.span)) }
}
