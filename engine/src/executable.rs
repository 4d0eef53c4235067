//! A program that is ready to run, in either engine.

use std::sync::{Arc, OnceLock};

use tappet_language::ir::Program;
use tappet_operators::functions::Function;

use crate::native::Native;
use crate::{Job, Report, RunError, interpreter};

/// The IR with its functions. It can run any number of jobs, also at once.
pub struct Executable {
    program: Arc<Program>,
    functions: Vec<Function>,
    native: OnceLock<Result<Arc<Native>, String>>,
}

impl Executable {
    /// `functions` has one for each of the program's externs.
    pub fn new(program: Program, functions: Vec<Function>) -> Executable {
        assert_eq!(program.externs.len(), functions.len(), "every extern has a function");
        Executable { program: Arc::new(program), functions, native: OnceLock::new() }
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    /// Makes the native code now, which the first job that needs it would otherwise do.
    pub fn prepare(&self) -> Result<(), RunError> {
        self.native().map(drop)
    }

    pub fn run(&self, job: Job) -> Result<Report, RunError> {
        if let Some(snapshot) = &job.resume {
            snapshot.check(&self.program)?;
        }
        if job.options.interpret { interpreter::run(self, job) } else { self.native()?.run(job) }
    }

    pub(crate) fn native(&self) -> Result<Arc<Native>, RunError> {
        let compile = || Native::compile(self.program.clone(), self.functions.clone()).map(Arc::new);
        self.native.get_or_init(compile).clone().map_err(RunError::Failed)
    }
}
