//! The native engine: Cranelift code over slices on timely.

use std::sync::Arc;

use tappet_language::ir::Program;
use tappet_operators::functions::Function;

use crate::{Job, Report, RunError};

pub struct Native {}

impl Native {
    pub fn compile(_program: Arc<Program>, _functions: Vec<Function>) -> Result<Native, String> {
        Ok(Native {})
    }

    pub fn run(self: Arc<Self>, _job: Job) -> Result<Report, RunError> {
        Err(RunError::Failed("native code is not built yet".to_owned()))
    }
}
