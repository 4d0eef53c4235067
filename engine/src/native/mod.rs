//! The native engine: Cranelift code over slices on timely.
//!
//! `plan` cuts the program into stages and `codegen` compiles each. A `slice` drives a stage's code
//! over some keys, `runtime` is what that code calls, and `dataflow` moves batches between workers.
//! `pieces` has what `dataflow` shares with a cluster, which schedules the slices itself. A `stepper`
//! runs all the stages in turn, without a dataflow.

mod codegen;
mod dataflow;
mod layout;
mod order;
pub mod pieces;
mod plan;
mod runtime;
mod slice;
pub mod stepper;
mod ties;

use std::sync::Arc;

use tappet_language::ir::Program;
use tappet_operators::functions::Function;

use self::codegen::{Image, Statics};
use self::plan::Plan;
use self::runtime::Callee;
use crate::{Job, Report, RunError};

/// A compiled program. The code holds the addresses of `statics` and `_callees`.
pub struct Native {
    program: Arc<Program>,
    plan: Plan,
    image: Image,
    /// By stage.
    statics: Vec<Statics>,
    _callees: Vec<Callee>,
}

impl Native {
    pub fn compile(program: Arc<Program>, functions: Vec<Function>) -> Result<Native, String> {
        let callees: Vec<Callee> = program.externs.iter().zip(functions).map(Callee::new).collect();
        let plan = Plan::of(&program);
        let (image, statics) = codegen::compile(&program, &plan, &callees)?;
        Ok(Native { program, plan, image, statics, _callees: callees })
    }

    pub fn run(self: Arc<Self>, job: Job) -> Result<Report, RunError> {
        dataflow::run(self, job)
    }
}
