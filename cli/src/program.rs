//! Compiling the program that a command names.

use std::path::Path;

use clap::Args;
use tappet::internal::engine::checkpoint::Recipe;
use tappet::internal::{self, language};
use tappet::{Compiler, Program};

use crate::failure::Failure;
use crate::{console, values};

/// The flags of every command that compiles.
#[derive(Args)]
pub struct CompileFlags {
    /// Override a `param`; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = values::assignment)]
    set: Vec<(String, String)>,

    /// The most `when`, `always` and timer transitions that one key takes for one event [default: 1000000]
    #[arg(long, value_name = "N", value_parser = values::count, help_heading = "Limits")]
    step_budget: Option<std::num::NonZeroU64>,
}

impl CompileFlags {
    pub fn compiler(&self) -> Compiler {
        let compiler = self.set.iter().fold(Compiler::new(), |compiler, (name, value)| compiler.set(name, value));
        match self.step_budget {
            Some(budget) => compiler.step_budget(budget.get()),
            None => compiler,
        }
    }

    /// Compiles as far as the IR, which needs no `extern fn` to be supplied, and shows the warnings.
    pub fn lower(&self, path: &Path) -> Result<language::Compiled, Failure> {
        Ok(internal::lower(&self.compiler(), internal::read_source(path)?).inspect(show_warnings)?)
    }

    /// Compiles a program that is to run, and shows the warnings.
    pub fn compile(&self, path: &Path) -> Result<Program, Failure> {
        self.compile_with_recipe(path).map(|(program, _)| program)
    }

    pub fn compile_with_recipe(&self, path: &Path) -> Result<(Program, Recipe), Failure> {
        let (compiled, recipe) = internal::lower_with_recipe(&self.compiler(), internal::read_source(path)?, None)?;
        Ok((self.link(compiled)?, recipe))
    }

    /// Makes a program ready to run, and shows its warnings.
    pub fn link(&self, compiled: language::Compiled) -> Result<Program, Failure> {
        show_warnings(&compiled);
        Ok(internal::link(&self.compiler(), compiled)?)
    }
}

pub fn show_warnings(compiled: &language::Compiled) {
    if !compiled.warnings.is_empty() {
        console::say(compiled.warnings.render(console::colour()).trim_end());
    }
}
