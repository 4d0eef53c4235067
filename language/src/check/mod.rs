//! Checks a program and lowers it to IR, in one pass.
//!
//! Declarations are worked out when they are first needed. Functions, machines and summaries are
//! checked afresh for each use, with the types and constants of that use. After an error a name is
//! bound to [`Binding::Broken`], whose uses fail in silence, so that one mistake gives one message.

mod arithmetic;
mod build;
mod builtin;
mod call;
mod code;
mod conditional;
mod context;
mod convert;
mod declaration;
mod expression;
mod fold;
mod foreign;
mod function;
mod input;
mod inspect;
mod layers;
mod location;
mod logic;
mod machine;
mod names;
mod pitfalls;
mod record;
mod resolve;
mod scope;
mod statement;
mod stream;
mod summary;
mod test_block;
mod tracing;
mod types;

use std::collections::{HashMap, HashSet};

use tappet_events::Place;
use typed_arena::Arena;

pub use self::builtin::names as built_in_names;
use self::code::NodeCode;
use self::names::Namespace;
pub use self::names::{Kind, declared, makes_stream, signature};
pub use self::resolve::BUILT_IN as BUILT_IN_TYPES;
use self::scope::Binding;
pub use self::types::{is_never, with_time};
use crate::expand::Trace;
use crate::ir::{self, PlaceId};
use crate::limits::{CHECK_DEPTH_MAX, DIAGNOSTICS_MAX, WORK_MAX};
use crate::load::Sources;
use crate::source::{FileId, Span};
use crate::syntax::ast;
use crate::{Diagnostic, Request, Severity};

/// What an error counts as. Inlining can meet one mistake a great many times.
const REPORT_WORK: usize = 200;

/// An error that is already among the diagnostics.
#[derive(Clone, Copy, Debug)]
struct Reported;

type Checked<T> = Result<T, Reported>;

/// A call whose body is being checked.
struct Frame<'a> {
    name: &'a str,
    call: Span,
    /// None for a function that was passed as an argument.
    declaration: Option<Span>,
    /// Whether errors in its body depend on the arguments, and so belong to the call.
    is_template: bool,
}

struct Checker<'a> {
    request: &'a Request<'a>,
    sources: &'a Sources,
    diagnostics: &'a mut Vec<Diagnostic>,
    /// The library's, then one for each other file.
    namespaces: Vec<Namespace<'a>>,
    /// The declarations that have been begun, by their spans. None until one is finished.
    globals: HashMap<Span, Option<Binding<'a>>>,
    /// The functions and machines that have been checked at least once.
    used: HashSet<Span>,
    program: ir::Program,
    place_ids: HashMap<(FileId, u64), PlaceId>,
    /// The line of the user's code that is being checked, or that led into the library.
    place: PlaceId,
    /// The `let` or `output` that is being worked out.
    stream_name: &'a str,
    frames: Vec<Frame<'a>>,
    /// The machines that patterns stand for.
    made: &'a Arena<ast::Machine>,
    code: NodeCode<'a>,
    /// For each input, the stream that has the key of the program's `context by`, or why it has none.
    context_keys: Vec<Result<ir::StreamId, Vec<Diagnostic>>>,
    depth: usize,
    work: usize,
    program_size: usize,
    /// Set when a limit is passed. Nothing more is checked.
    exhausted: bool,
    /// Kept only for `expand` and for an editor.
    trace: Option<&'a mut Trace>,
}

/// The program is whole only if no error is added to `diagnostics`.
pub fn check(
    request: &Request<'_>,
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
    trace: Option<&mut Trace>,
) -> ir::Program {
    let program = ir::Program {
        inputs: Vec::new(),
        streams: Vec::new(),
        nodes: Vec::new(),
        outputs: Vec::new(),
        externs: Vec::new(),
        places: Vec::new(),
        tests: Vec::new(),
        step_budget: ir::STEP_BUDGET,
        context: None,
    };
    let made = Arena::new();
    let mut checker = Checker {
        request,
        sources,
        diagnostics,
        namespaces: Vec::new(),
        globals: HashMap::new(),
        used: HashSet::new(),
        program,
        place_ids: HashMap::new(),
        place: 0,
        stream_name: "",
        frames: Vec::new(),
        made: &made,
        code: NodeCode::default(),
        context_keys: Vec::new(),
        depth: 0,
        work: 0,
        program_size: 0,
        exhausted: false,
        trace,
    };
    // Place 0, which operations that cannot fault have. What is written on the first line gets another.
    checker.place_of(Span::new(sources.program, 0..0));
    checker.place_ids.clear();
    checker.collect_names();
    checker.declarations();
    checker.trace_declarations();
    checker.program
}

impl<'a> Checker<'a> {
    /// Records an error. One inside the library or a template is moved to the user's call.
    fn report(&mut self, mut error: Diagnostic) -> Reported {
        if self.exhausted {
            return Reported;
        }
        self.work += REPORT_WORK;
        if let Some(span) = error.labels.first().map(|label| label.span) {
            let mut users_calls = self.frames.iter().rev().filter(|frame| !self.sources.in_library(frame.call));
            if !self.sources.in_library(span) {
                let holds_it = |frame: &&Frame| frame.declaration.is_some_and(|body| body.contains(span));
                if let Some(frame) = users_calls.find(holds_it).filter(|frame| frame.is_template) {
                    let inner = std::mem::take(&mut error.labels);
                    error = error.label(frame.call, format!("in this use of `{}`", frame.name));
                    error.labels.extend(inner);
                }
            } else if let Some(frame) = users_calls.next() {
                let (file, line) = (&self.sources.unit(span).source.name, self.sources.line(span));
                error.labels.clear();
                error = error.at(frame.call).note(format!("this arose inside `{}`, at {file}:{line}", frame.name));
            }
        }
        if !self.diagnostics.contains(&error) {
            self.diagnostics.push(error);
        }
        self.exhausted = self.error_count() > DIAGNOSTICS_MAX;
        Reported
    }

    fn fail<T>(&mut self, error: Diagnostic) -> Checked<T> {
        Err(self.report(error))
    }

    fn error<T>(&mut self, span: Span, title: impl Into<String>) -> Checked<T> {
        self.fail(Diagnostic::error(title).at(span))
    }

    /// Records an error after which there is no point in going on.
    fn give_up<T>(&mut self, error: Diagnostic) -> Checked<T> {
        let reported = self.report(error);
        self.exhausted = true;
        Err(reported)
    }

    fn error_count(&self) -> usize {
        self.diagnostics.iter().filter(|each| each.severity == Severity::Error).count()
    }

    fn warn(&mut self, warning: Diagnostic) {
        if self.diagnostics.len() <= DIAGNOSTICS_MAX && !self.diagnostics.contains(&warning) {
            self.diagnostics.push(warning);
        }
    }

    /// Refuses a feature of the library's dialect in any other file.
    fn library_only(&mut self, span: Span, what: &str) -> Checked<()> {
        if self.sources.in_library(span) { Ok(()) } else { self.error(span, format!("only the library can {what}")) }
    }

    fn place_of(&mut self, span: Span) -> PlaceId {
        if self.sources.in_library(span) {
            return self.place;
        }
        let (line, places) = (self.sources.line(span), &mut self.program.places);
        *self.place_ids.entry((span.file, line)).or_insert_with(|| {
            places.push(Place { file: self.sources.unit(span).source.name.as_str().into(), line });
            places.len() as PlaceId - 1
        })
    }

    /// Checks something at `span`, one level deeper. Every recursion of the checker passes through here.
    fn descend<T>(&mut self, span: Span, check: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.work += 1;
        self.within_budget(span)?;
        if self.depth >= CHECK_DEPTH_MAX {
            let error = Diagnostic::error("calls or declarations are nested too deeply").at(span);
            return self.give_up(error.note(format!("the limit is {CHECK_DEPTH_MAX} levels")));
        }
        let place = self.place_of(span);
        let outer = std::mem::replace(&mut self.place, place);
        self.depth += 1;
        let result = check(self);
        self.depth -= 1;
        self.place = outer;
        // Much of the work is done on the way back up.
        result.and_then(|checked| self.within_budget(span).map(|()| checked))
    }

    fn within_budget(&mut self, span: Span) -> Checked<()> {
        if self.exhausted {
            return Err(Reported);
        }
        if self.work > WORK_MAX {
            let error = Diagnostic::error("the program is too large to compile").at(span);
            return self.give_up(error.note("each call is replaced by the function's body, so nested calls multiply"));
        }
        Ok(())
    }

    /// Checks the body of a declaration for one call.
    fn enter<T>(
        &mut self,
        signature: &'a ast::Signature,
        declaration: Span,
        call: Span,
        check: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        let name = signature.name.text.as_str();
        self.work += self.frames.len() / 16;
        if self.frames.iter().rev().map_while(|frame| frame.declaration).any(|open| open == declaration) {
            let error = Diagnostic::error(format!("`{name}` calls itself")).at(call);
            return self.fail(error.note("there is no recursion; repeat with `for`, or with a `when` transition"));
        }
        self.used.insert(declaration);
        let is_template = signature.parameters.iter().any(|each| !matches!(each.kind, ast::ParameterKind::Typed(_)));
        self.frames.push(Frame { name, call, declaration: Some(declaration), is_template });
        let result = self.descend(call, check);
        self.frames.pop();
        result
    }
}

/// Runs every check, so that each reports its own errors, and fails if any did.
fn all<T>(results: impl IntoIterator<Item = Checked<T>>) -> Checked<Vec<T>> {
    results.into_iter().collect::<Vec<_>>().into_iter().collect()
}
