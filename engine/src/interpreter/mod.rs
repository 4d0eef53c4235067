//! The reference interpreter: the IR, one step at a time, on plain values.

use crate::{Executable, Job, Report, RunError};

pub(crate) fn run(_executable: &Executable, _job: Job) -> Result<Report, RunError> {
    Err(RunError::Failed("the interpreter is not built yet".to_owned()))
}
