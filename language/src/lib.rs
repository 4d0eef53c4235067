//! The language: `.flow` text in, typed IR or diagnostics out.
//!
//! [`syntax`] parses each file. The checker then runs the program's declarations, inlining every
//! function and template where it is used, so that it checks types and writes [`ir`] in one pass.
//!
//! It is handed the library's source, and knows nothing of Cranelift or timely. This crate is
//! internal: only the API of `tappet` is public.

#![forbid(unsafe_code)]

mod check;
mod diagnostic;
mod expand;
mod format;
pub mod ir;
pub mod limits;
mod load;
mod pattern;
mod source;
pub mod survey;
pub mod syntax;
mod validate;

pub use diagnostic::{Diagnostic, Diagnostics, Fix, Label, Severity};
pub use expand::expand;
pub use format::format;
pub use source::{FileId, SourceFile, Span, check_length};
use tappet_events::Value;
pub use validate::validate;

/// Finds the file that a `use` names, given the name of the file that holds it and the path as written.
pub type Loader<'a> = &'a (dyn Fn(&str, &str) -> Result<SourceFile, String> + Sync);

/// Checks a call of the library's `extern fn` of this name, given those arguments that are constant.
/// If all are, it gives the result.
pub type Evaluator<'a> = &'a (dyn Fn(&str, &[Option<Value>]) -> Result<Option<Value>, String> + Sync);

/// What to compile.
pub struct Request<'a> {
    pub program: SourceFile,
    pub loader: Loader<'a>,
    /// The name and text of each of the library's files.
    pub library: &'a [(&'a str, &'a str)],
    pub evaluate: Evaluator<'a>,
    /// The name and text of each `param` that is overridden.
    pub params: &'a [(String, String)],
}

pub struct Compiled {
    pub program: ir::Program,
    pub warnings: Diagnostics,
}

/// Compiles a program, or gives its errors.
pub fn compile(request: &Request<'_>) -> Result<Compiled, Diagnostics> {
    on_large_stack(|| {
        let Analysis { sources, program, warnings, .. } = analyse(request, None)?;
        Ok(Compiled { program, warnings: Diagnostics::new(warnings, sources.into_files()) })
    })
}

/// All that is known of a program that has no errors.
struct Analysis {
    sources: load::Sources,
    program: ir::Program,
    warnings: Vec<Diagnostic>,
    /// Empty unless one was asked for.
    trace: expand::Trace,
}

fn analyse(request: &Request<'_>, mut trace: Option<expand::Trace>) -> Result<Analysis, Diagnostics> {
    let (sources, mut diagnostics) = load::load(request);
    let program = check::check(request, &sources, &mut diagnostics, trace.as_mut());
    if diagnostics.iter().any(|each| each.severity == Severity::Error) {
        // A mistake often causes warnings that go away with it.
        diagnostics.retain(|each| each.severity == Severity::Error);
        return Err(Diagnostics::new(diagnostics, sources.into_files()));
    }
    if let Err(flaw) = validate(&program) {
        let error = Diagnostic::error(format!("the compiler made faulty code: {flaw}"));
        return Err(Diagnostics::new(vec![error.note("this is a bug in Tappet")], Vec::new()));
    }
    Ok(Analysis { sources, program, warnings: diagnostics, trace: trace.unwrap_or_default() })
}

/// Runs `work` with enough stack for the deepest program that [`limits`] allow.
fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T, Diagnostics> + Send) -> Result<T, Diagnostics> {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().name("compiler".into()).stack_size(limits::STACK_BYTES);
        match builder.spawn_scoped(scope, work) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(cause) => {
                let error = Diagnostic::error(format!("cannot start the compiler's thread: {cause}"));
                Err(Diagnostics::new(vec![error], Vec::new()))
            }
        }
    })
}
