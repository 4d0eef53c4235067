//! What the command line, the benchmarks and the tests need beyond the public API.
//!
//! Nothing here is stable: any release may change or remove it.

pub use tappet_cluster as cluster;
pub use tappet_connectors as connectors;
pub use tappet_engine as engine;
pub use tappet_engine::{Executable, Job, Options, Report, RunError, Snapshot, Until};
pub use tappet_events as events;
pub use tappet_events::{Rows, Sink, Source};
pub use tappet_group as group;
pub use tappet_language as language;
pub use tappet_language::ir;
pub use tappet_operators as operators;

use crate::{CompileError, Compiler, Program};

/// The program as the engine runs it. `executable(&program).run(job)` runs a [`Job`].
pub fn executable(program: &Program) -> &Executable {
    &program.executable
}

/// Reads a program's file, as [`Compiler::compile_file`] does.
pub fn read_source(path: &std::path::Path) -> Result<language::SourceFile, CompileError> {
    crate::compiler::read_source(path).map_err(CompileError::other)
}

/// Calls `work` with what `compiler` would ask of the language for `source`.
pub fn with_request<T>(
    compiler: &Compiler,
    source: language::SourceFile,
    work: impl FnOnce(&language::Request<'_>) -> T,
) -> T {
    compiler.with_request(source, work)
}

/// Compiles as far as the IR, which needs no `extern fn` to be supplied.
pub fn lower(compiler: &Compiler, source: language::SourceFile) -> Result<language::Compiled, CompileError> {
    compiler.lower(source)
}

/// The same, with all that it was compiled from. `library` takes the place of this release's.
pub fn lower_with_recipe(
    compiler: &Compiler,
    source: language::SourceFile,
    library: Option<&[(String, String)]>,
) -> Result<(language::Compiled, engine::checkpoint::Recipe), CompileError> {
    compiler.lower_with_recipe(source, library)
}

/// Finds a function for each `extern fn`.
pub fn link(compiler: &Compiler, compiled: language::Compiled) -> Result<Program, CompileError> {
    compiler.link(compiled)
}

pub fn render_error(error: &CompileError, colour: bool) -> String {
    error.render(colour)
}
