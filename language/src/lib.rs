//! The language: `.flow` text in, typed IR or diagnostics out.
//!
//! It is handed the library's source, and knows nothing of Cranelift or timely. This crate is
//! internal: only the API of `tappet` is public.

#![forbid(unsafe_code)]

pub mod ir;

use tappet_events::Value;

/// One file of source text.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// As diagnostics show it. Two `use`s that give one name are one file.
    pub name: String,
    pub text: String,
}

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

/// Errors and warnings, with the source that they point into.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {}

impl Diagnostics {
    pub fn is_empty(&self) -> bool {
        true
    }

    pub fn render(&self, _colour: bool) -> String {
        String::new()
    }
}

pub fn compile(_request: &Request<'_>) -> Result<Compiled, Diagnostics> {
    Err(Diagnostics::default())
}
