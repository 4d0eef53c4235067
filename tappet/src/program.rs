//! A compiled program.

use std::fmt;
use std::sync::Arc;

use tappet_engine::Executable;
use tappet_language::Diagnostics;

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
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (inputs, outputs): (Vec<_>, Vec<_>) = (self.inputs().collect(), self.outputs().collect());
        f.debug_struct("Program").field("inputs", &inputs).field("outputs", &outputs).finish()
    }
}
