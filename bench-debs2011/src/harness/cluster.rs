//! Putting the measured runs on a cluster.

use tappet::internal::cluster::driver::{Driver, Notice, Settings};
use tappet::internal::cluster::file::Cluster;
use tappet::internal::language::SourceFile;
use tappet::internal::{self, Options};
use tappet::{Compiler, Program};

use super::{Failure, Plan};

pub struct OnCluster {
    pub cluster: Cluster,
    pub settings: Settings,
    /// Whether each node takes its number of workers from a run's options.
    pub has_workers: bool,
    pub tell: fn(Notice),
}

impl OnCluster {
    pub(super) fn connect(&self, plan: &Plan, program: &Program, options: &Options) -> Result<Driver, Failure> {
        let source = match &plan.program {
            Some(path) => internal::read_source(path)?,
            None => SourceFile { name: format!("{}.flow", plan.workload.name), text: plan.workload.program.to_owned() },
        };
        let (_, recipe) = internal::lower_with_recipe(&Compiler::new(), source, None)?;
        let settings = Settings { workers: self.has_workers.then_some(options.workers), ..self.settings.clone() };
        let program = (internal::executable(program), &recipe);
        Ok(Driver::connect(self.cluster.clone(), program, options, &settings, &mut { self.tell })?)
    }
}
