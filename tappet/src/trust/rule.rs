//! A program that a group can run.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use tappet_group::rule::{Plan, Source, put_event};
use tappet_language::SourceFile;

use super::Error;
use crate::Compiler;
use crate::compiler::read_source;
use crate::run::EventWriter;

/// A program whose results each depend on a bounded set of events, with the outside state that it is to have.
#[derive(Clone)]
pub struct Rule {
    pub(super) source: Source,
    pub(super) plan: Arc<Plan>,
    pub(super) state: Vec<u8>,
}

impl Rule {
    /// Compiles a file with the compiler's `param`s. Replicas supply no `extern fn`.
    ///
    /// # Errors
    ///
    /// Beside the compiler's errors, a program is refused if it is not bounded. The message says how to bound it.
    pub fn compile_file(compiler: &Compiler, path: impl AsRef<Path>) -> Result<Rule, Error> {
        Rule::compile(compiler, read_source(path.as_ref()).map_err(Error)?)
    }

    /// The same for `text`, as though it were the file `name`.
    pub fn compile_text(compiler: &Compiler, name: &str, text: &str) -> Result<Rule, Error> {
        Rule::compile(compiler, SourceFile { name: name.to_owned(), text: text.to_owned() })
    }

    fn compile(compiler: &Compiler, file: SourceFile) -> Result<Rule, Error> {
        let source = Source::new(compiler.lower_with_recipe(file, None).map_err(Error::new)?.1);
        Ok(Rule { plan: Arc::new(Plan::new(&source).map_err(Error)?), source, state: Vec::new() })
    }

    /// Adds an event to the outside state, for an input that feeds a `shared` parameter.
    ///
    /// It counts from its own `time`, or from 1970 if it has none. Replicas learn of it from
    /// [`deploy`](super::Consumer::deploy) or [`set_state`](super::Consumer::set_state).
    pub fn add_state(&mut self, input: &str, event: &(impl Serialize + ?Sized)) -> Result<(), Error> {
        let index = self.input(input, true)?;
        let (spec, mut body) = (&self.plan.inputs()[index], Vec::new());
        let mut writer = EventWriter::new(spec).map_err(Error::new)?;
        let row = writer.write(event).map_err(Error::new)?;
        self.plan.codecs()[index].encode(row, &mut body);
        put_event(if spec.timed { row.time() } else { 0 }, &body, &mut self.state);
        Ok(())
    }

    /// Empties the outside state.
    pub fn clear_state(&mut self) {
        self.state.clear();
    }

    pub(super) fn input(&self, name: &str, outside: bool) -> Result<usize, Error> {
        match self.plan.inputs().iter().position(|spec| spec.name == name) {
            Some(index) if self.plan.is_outside(index) == outside => Ok(index),
            Some(_) if outside => Err(Error(format!("`{name}` feeds no `shared` parameter, so producers send it"))),
            Some(_) => Err(Error(format!("`{name}` is outside state, which the rule's owner sets"))),
            None => Err(Error(format!("the program has no input `{name}`"))),
        }
    }
}

impl fmt::Debug for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rule").field(&self.plan.describe().collect::<Vec<_>>()).finish()
    }
}
