//! A compiled program.

use std::fmt;
use std::sync::Arc;

use tappet_engine::{Executable, interpreter};
use tappet_language::Diagnostics;

use crate::{Run, RunError, RunOptions};

/// A compiled program. Cloning is cheap, and one program can serve many runs at once.
#[derive(Clone)]
pub struct Program {
    pub(crate) executable: Arc<Executable>,
    pub(crate) warnings: Diagnostics,
}

impl Program {
    /// The compiler's warnings, with their source lines, if it had any.
    pub fn warnings(&self) -> Option<String> {
        (!self.warnings.is_empty()).then(|| self.warnings.render(false))
    }

    /// The names of the inputs, in the order that they are declared.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.executable.program().inputs.iter().map(|input| input.spec.name.as_str())
    }

    /// The names of the outputs, in the order that they are declared.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.executable.program().outputs.iter().map(|output| output.name.as_str())
    }

    /// Starts a run from empty state, with one worker.
    pub fn start(&self) -> Result<Run, RunError> {
        self.start_with(&RunOptions::new())
    }

    /// Starts a run from empty state.
    pub fn start_with(&self, options: &RunOptions) -> Result<Run, RunError> {
        Run::start(self.executable.clone(), options)
    }

    /// Runs the program's `test` blocks, in written order.
    pub fn test(&self) -> Vec<TestOutcome> {
        let outcome = |test: interpreter::TestOutcome| TestOutcome {
            name: test.name,
            failure: test.failure.map(|failure| format!("{}: {}", failure.place, failure.message)),
        };
        interpreter::run_tests(&self.executable).into_iter().map(outcome).collect()
    }
}

/// How one `test` block went.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TestOutcome {
    /// The name that the block was given.
    pub name: String,
    /// The line that failed and why, or `None` if the test passed.
    pub failure: Option<String>,
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (inputs, outputs): (Vec<_>, Vec<_>) = (self.inputs().collect(), self.outputs().collect());
        f.debug_struct("Program").field("inputs", &inputs).field("outputs", &outputs).finish()
    }
}
