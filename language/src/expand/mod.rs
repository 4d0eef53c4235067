//! Writes a program out again with plain machines in place of its templates, operators and patterns.
//!
//! It edits source text, so comments and layout survive. The checker's [`Trace`] says what each call and
//! each leading dot means, and the result is compiled before it is given out.

mod closure;
mod code;
mod event_types;
mod file;
mod names;
mod operator;
mod patterns;
mod printed;
mod scope;
mod template;
mod trace;
mod uses;

use std::collections::HashMap;

use self::event_types::EventTypes;
use self::names::Names;
use self::trace::Path;
pub(crate) use self::trace::{Trace, Use};
use crate::load::Sources;
use crate::source::Span;
use crate::syntax::ast::Item;
use crate::{Analysis, Diagnostic, Diagnostics, Request, SourceFile, analyse, ir};

/// The program as one formatted file that gives the same output, and whose machines are all plain.
///
/// Its `param`s stay as they are declared, whatever the request sets.
pub fn expand(request: &Request<'_>) -> Result<String, Diagnostics> {
    crate::on_large_stack(|| {
        let original = read(request, request.program.text.clone())?;
        let mut latest = without_templates(request, &original)?;
        // Now that each call of a pattern is made once, each can have its own machine.
        if let Some(text) = patterns::rewrite(&latest) {
            latest = without_templates(request, &reread(request, text, &original)?)?;
        }
        crate::format(&latest.sources.units[latest.sources.program as usize].source)
    })
}

fn read(request: &Request<'_>, text: String) -> Result<Analysis, Diagnostics> {
    let program = SourceFile { name: request.program.name.clone(), text };
    analyse(&Request { program, params: &[], ..*request }, Some(Trace::default()))
}

/// Compiles a rewritten program, whose outputs must be the original's.
fn reread(request: &Request<'_>, text: String, original: &Analysis) -> Result<Analysis, Diagnostics> {
    let outputs = |program: &ir::Program| -> Vec<_> {
        program.outputs.iter().map(|it| (it.name.clone(), program.streams[it.stream].event.clone())).collect()
    };
    let cause = match read(request, text) {
        Ok(rewritten) if outputs(&rewritten.program) == outputs(&original.program) => return Ok(rewritten),
        Ok(_) => "its outputs would have other fields".to_owned(),
        Err(errors) => errors.iter().map(|error| format!("it would not compile: {}", error.title)).take(1).collect(),
    };
    let error = Diagnostic::error(format!("`{}` cannot be written with plain machines", request.program.name));
    Err(Diagnostics::new(vec![error.note(cause)], Vec::new()))
}

fn without_templates(request: &Request<'_>, analysis: &Analysis) -> Result<Analysis, Diagnostics> {
    let attempt = |inlines_functions| {
        let text = Expander::new(analysis, inlines_functions).and_then(Expander::file).map_err(|error| {
            Diagnostics::new(vec![error], analysis.sources.units.iter().map(|unit| unit.source.clone()).collect())
        })?;
        reread(request, text, analysis)
    };
    // A literal is checked more strictly than a call that gives it, so a few programs need the calls.
    attempt(true).or_else(|_| attempt(false))
}

struct Expander<'a> {
    sources: &'a Sources,
    program: &'a ir::Program,
    trace: &'a Trace,
    names: Names<'a>,
    event_types: EventTypes,
    /// Whether a function that is given as an argument is written in place of its calls, or as a `fn`.
    inlines_functions: bool,
    /// The uses whose code is being written.
    path: Path,
    /// The declaration that is being written.
    current: Option<&'a Item>,
    /// New declarations that the code being written needs before it.
    pending: Vec<String>,
    /// The machines that take the place of each of the program's own templates.
    instances: HashMap<Span, Vec<String>>,
    /// All the text that has been put in place of something. Substitution can double it at each level.
    substituted_bytes: usize,
}

impl<'a> Expander<'a> {
    fn new(analysis: &'a Analysis, inlines_functions: bool) -> Result<Expander<'a>, Diagnostic> {
        let Analysis { sources, program, trace, .. } = analysis;
        let names = Names::new(sources, trace)?;
        Ok(Expander {
            sources,
            program,
            trace,
            event_types: EventTypes::new(program, trace, &names),
            names,
            inlines_functions,
            path: Path::new(),
            current: None,
            pending: Vec::new(),
            instances: HashMap::new(),
            substituted_bytes: 0,
        })
    }
}
