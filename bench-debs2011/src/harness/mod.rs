//! Runs Tappet and the baselines in turn, checks that they agree, and reports medians.

mod cluster;
mod files;
mod memory;
mod process;
mod projection;
mod report;
mod write;

use std::error::Error;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use tappet::internal::engine::{Latency, Work};
use tappet::internal::{self, Options, RunError};
use tappet::{Compiler, Program};

use crate::Load;
use crate::workloads::{Setting, Workload};

pub use cluster::OnCluster;
pub use files::file_to_file;
pub use memory::{in_memory, run_baseline, run_tappet};
pub use write::{Format, write_input};

pub type Failure = Box<dyn Error + Send + Sync>;

pub struct Plan {
    pub workload: &'static Workload,
    /// A file to measure in place of the workload's program.
    pub program: Option<PathBuf>,
    pub load: Load,
    /// At least one.
    pub runs: usize,
    /// Each is measured as a contender of its own.
    pub settings: Vec<Options>,
    /// Makes only Tappet's timed runs.
    pub only_tappet: bool,
    /// Makes the input during each run, and so never holds it.
    pub on_the_fly: bool,
    /// The `tappet` binary, for what needs a process of its own.
    pub binary: PathBuf,
    pub on_cluster: Option<OnCluster>,
}

pub struct Results<'a> {
    pub plan: &'a Plan,
    pub on_files: bool,
    /// From source text to native code.
    pub compile_time: Duration,
    /// What every run gave.
    pub output: String,
    /// One for each of the plan's settings.
    pub tappet: Vec<Measured>,
    pub baselines: Vec<Rival>,
}

#[derive(Default)]
pub struct Measured {
    pub times: Vec<Duration>,
    pub peak_bytes: Option<u64>,
    pub latency: Option<Latency>,
    pub work: Option<Work>,
    /// On a cluster, the longest time between the output of two batches.
    pub longest_gap: Option<Duration>,
}

pub struct Rival {
    pub name: &'static str,
    /// `None` for one plain thread.
    pub setting: Option<Setting>,
    pub times: Vec<Duration>,
    pub peak_bytes: Option<u64>,
}

fn setting(options: &Options) -> Setting {
    Setting { workers: options.workers.get(), batch: options.batch.get() }
}

pub fn compile(workload: &Workload) -> Result<Program, Failure> {
    Ok(Compiler::new().compile_text(&format!("{}.flow", workload.name), workload.program)?)
}

fn compile_to_native(plan: &Plan) -> Result<(Program, Duration), Failure> {
    let start = Instant::now();
    let program = match &plan.program {
        Some(path) => Compiler::new().compile_file(path)?,
        None => compile(plan.workload)?,
    };
    internal::executable(&program).prepare()?;
    let time = start.elapsed();
    if let Some(path) = &plan.program {
        let wanted = declared_inputs(&compile(plan.workload)?);
        if declared_inputs(&program) != wanted {
            let cause = format!("{} must declare the workload's inputs, in this order:\n{wanted}", path.display());
            return Err(RunError::Setup(cause).into());
        }
    }
    // An empty run finds settings that do not fit the program, before any process is started with them.
    for options in &plan.settings {
        run_tappet(&program, plan.workload.blocks(0), options.clone())?;
    }
    Ok((program, time))
}

fn declared_inputs(program: &Program) -> String {
    let inputs = internal::executable(program).program().inputs.iter();
    inputs.map(|input| format!("input {}: {}\n", input.spec.name, input.spec.event)).collect()
}
