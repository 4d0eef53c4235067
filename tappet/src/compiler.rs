//! From `.flow` text to a program whose `extern fn`s all have a function.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use tappet_engine::Executable;
use tappet_engine::checkpoint::Recipe;
use tappet_language::{Compiled, Diagnostics, Request, SourceFile, ir};
use tappet_operators::LIBRARY;
use tappet_operators::functions::{self, library_function};

use crate::Program;
use crate::function::{Function, Supplied};

/// Compiles programs, with the parameters and functions that it has been given.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Compiler {
    params: Vec<(String, String)>,
    functions: BTreeMap<String, Supplied>,
    step_budget: Option<u64>,
}

impl Compiler {
    /// A compiler with no parameters set and no functions.
    pub fn new() -> Compiler {
        Compiler::default()
    }

    /// Overrides a `param`, as `--set name=value` does. The last value given for a name counts.
    pub fn set(mut self, name: &str, value: impl fmt::Display) -> Compiler {
        self.params.retain(|(earlier, _)| earlier != name);
        self.params.push((name.to_owned(), value.to_string()));
        self
    }

    /// Supplies the `extern fn` called `name`. See [`Function`] for the types that it can have.
    ///
    /// The same arguments must always give the same result: it is called on any thread, in any order.
    pub fn function<Signature>(mut self, name: &str, function: impl Function<Signature>) -> Compiler {
        self.functions.insert(name.to_owned(), function.supply());
        self
    }

    /// Sets how many `when`, `always` and timer transitions one key may take for one event before that
    /// is a fault. The default is a million.
    pub fn step_budget(mut self, transitions: u64) -> Compiler {
        self.step_budget = Some(transitions);
        self
    }

    /// Compiles a file. Each `use` is found relative to the file that holds it.
    pub fn compile_file(&self, path: impl AsRef<Path>) -> Result<Program, CompileError> {
        self.link(self.lower(read_source(path.as_ref()).map_err(CompileError::other)?)?)
    }

    /// Compiles `text` as though it were the file `name`, which messages and `use` go by.
    pub fn compile_text(&self, name: &str, text: &str) -> Result<Program, CompileError> {
        self.link(self.lower(SourceFile { name: name.to_owned(), text: text.to_owned() })?)
    }

    pub(crate) fn with_request<T>(&self, program: SourceFile, work: impl FnOnce(&Request<'_>) -> T) -> T {
        work(&Request {
            program,
            loader: &read_used,
            library: LIBRARY,
            params: &self.params,
            evaluate: &functions::evaluate,
        })
    }

    pub(crate) fn lower(&self, source: SourceFile) -> Result<Compiled, CompileError> {
        self.lower_with_recipe(source, None).map(|(compiled, _)| compiled)
    }

    pub(crate) fn lower_with_recipe(
        &self,
        source: SourceFile,
        library: Option<&[(String, String)]>,
    ) -> Result<(Compiled, Recipe), CompileError> {
        let other: Option<Vec<_>> = library.map(|files| files.iter().map(|(name, text)| (&**name, &**text)).collect());
        let library = other.as_deref().unwrap_or(LIBRARY);
        let record = |request: &Request<'_>| {
            Recipe::record(&Request { program: request.program.clone(), library, ..*request }, self.step_budget)
        };
        self.with_request(source, record).map_err(|diagnostics| CompileError(Cause::Diagnostics(diagnostics)))
    }

    pub(crate) fn link(&self, Compiled { program, warnings, .. }: Compiled) -> Result<Program, CompileError> {
        let (mut functions, mut errors) = (Vec::new(), Vec::new());
        for declared in &program.externs {
            match self.find(declared) {
                Ok(function) => functions.push(function),
                Err(cause) => errors.push(format!("{}: {cause}", program.places[declared.place as usize])),
            }
        }
        if !errors.is_empty() {
            return Err(CompileError(Cause::Other(errors)));
        }
        Ok(Program { executable: Arc::new(Executable::new(program, functions)), warnings })
    }

    fn find(&self, declared: &ir::Extern) -> Result<functions::Function, String> {
        let name = &declared.name;
        if declared.library {
            return library_function(name).ok_or_else(|| format!("the library has no function `{name}`"));
        }
        match self.functions.get(name) {
            Some(supplied) => supplied.link(declared),
            None => Err(format!(
                "nothing supplies `extern fn {name}`; a Rust program does so with `Compiler::function(\"{name}\", …)`"
            )),
        }
    }
}

pub(crate) fn read_source(path: &Path) -> Result<SourceFile, String> {
    let name = path.display().to_string();
    let file = File::open(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    let SourceFile { name, text } = SourceFile::read(name, file)?;
    Ok(SourceFile { name, text: text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned() })
}

fn read_used(user: &str, written: &str) -> Result<SourceFile, String> {
    let path = Path::new(user).parent().unwrap_or(Path::new("")).join(written);
    // One file must have one name however it is reached. Dropping `..` is wrong across a symbolic link.
    let short = without_detours(&path);
    read_source(if short.canonicalize().ok() == path.canonicalize().ok() { &short } else { &path })
}

fn without_detours(path: &Path) -> PathBuf {
    let mut short = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if short.file_name().is_some() => drop(short.pop()),
            other => short.push(other),
        }
    }
    short
}

/// Why a program did not compile. It displays every error, with its source line.
#[derive(Clone)]
pub struct CompileError(Cause);

#[derive(Clone)]
enum Cause {
    Diagnostics(Diagnostics),
    Other(Vec<String>),
}

impl CompileError {
    pub(crate) fn other(message: String) -> CompileError {
        CompileError(Cause::Other(vec![message]))
    }

    pub(crate) fn render(&self, colour: bool) -> String {
        let label = if colour { "\x1b[1;91merror\x1b[0m" } else { "error" };
        match &self.0 {
            Cause::Diagnostics(diagnostics) => diagnostics.render(colour),
            Cause::Other(messages) => messages.iter().map(|message| format!("{label}: {message}\n")).collect(),
        }
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.render(false).trim_end())
    }
}

/// The same as `Display`, so that `unwrap` and `?` in `main` show the source lines.
impl fmt::Debug for CompileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for CompileError {}
