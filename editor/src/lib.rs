//! What an editor shows of a program, and the changes that it makes. The studio and `tappet lsp` both use it.
//!
//! The text is the only truth: every answer is worked out from it afresh, and every change is a text edit that
//! keeps its comments. Offsets in and out count UTF-16 units; inside, they count bytes.
//!
//! It reads files only through the loader that it is given. This crate is internal: only the API of `tappet` is public.

#![forbid(unsafe_code)]

mod complete;
mod diagnostics;
mod diff;
mod edit;
mod graph;
mod hover;
pub mod lsp;
mod machines;
mod mention;
mod outline;
mod palette;
mod position;
mod program;
pub mod reference;
mod scope;

use serde::Serialize;
use tappet_language::survey::{Depth, Kind, survey};
use tappet_language::syntax::ast::ItemKind;
use tappet_language::{Diagnostics, Loader, Request, Severity, SourceFile};
use tappet_operators::{LIBRARY, functions};

pub use self::complete::{Completion, CompletionKind, Completions};
pub use self::diagnostics::Diagnostic;
pub use self::diff::TextEdit;
pub use self::edit::{Edit, Edited};
pub use self::graph::{Field, Graph};
pub use self::hover::{Definition, Hover};
pub use self::machines::Machine;
pub use self::palette::PaletteEntry;
use self::position::Positions;
pub use self::position::{Location, Point, Range};
use self::program::Program;

/// A program as it stands in an editor.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub name: &'a str,
    pub text: &'a str,
    pub loader: Loader<'a>,
    /// The name and text of each `param` that is overridden.
    pub params: &'a [(String, String)],
}

#[derive(Serialize)]
pub struct Analysis {
    pub ok: bool,
    pub diagnostics: Vec<Diagnostic>,
    pub graph: Graph,
    pub machines: Vec<Machine>,
    pub palette: Vec<PaletteEntry>,
    pub events: Vec<String>,
}

/// Why there is no answer, in words for the user.
pub type Refusal = String;

impl Document<'_> {
    pub fn analyse(&self) -> Result<Analysis, Refusal> {
        self.read(Depth::Types, |program| {
            let outline = outline::Outline::of(program);
            Analysis {
                ok: program.survey.diagnostics.iter().all(|each| each.severity != Severity::Error),
                diagnostics: diagnostics::all(program),
                graph: graph::draw(program, &outline),
                machines: machines::all(program, &outline),
                palette: palette::entries(program),
                events: program.visible(Kind::Type).into_iter().map(|(name, _)| name.to_owned()).collect(),
            }
        })
    }

    pub fn diagnostics(&self) -> Result<Vec<Diagnostic>, Refusal> {
        self.read(Depth::Types, diagnostics::all)
    }

    pub fn complete(&self, offset: u32) -> Result<Completions, Refusal> {
        self.check_length()?;
        complete::at(self, Positions::of(self.text).byte(offset))
    }

    pub fn hover(&self, offset: u32) -> Result<Option<Hover>, Refusal> {
        self.read(Depth::Types, |program| hover::describe(program, program.positions().byte(offset)))
    }

    pub fn definition(&self, offset: u32) -> Result<Option<Definition>, Refusal> {
        self.read(Depth::Types, |program| hover::definition(program, program.positions().byte(offset)))
    }

    /// The edits that lay it out as `tappet fmt` does.
    pub fn format(&self) -> Result<Vec<TextEdit>, Refusal> {
        Ok(diff::edits(self.text, &self.formatted()?))
    }

    pub fn edit(&self, edit: &Edit) -> Result<Edited, Refusal> {
        self.check_length()?;
        edit::make(self, edit)
    }

    /// Where the name of each `test` is, in written order.
    pub fn tests(&self) -> Result<Vec<Range>, Refusal> {
        self.read(Depth::Syntax, |program| {
            let names = program.items().iter().filter_map(|item| match &item.kind {
                ItemKind::Test(test) => Some(program.range(test.name.span)),
                _ => None,
            });
            names.collect()
        })
    }

    /// Calls `work` with what to ask of the language.
    pub fn with_request<T>(&self, work: impl FnOnce(&Request<'_>) -> T) -> T {
        let (program, loader, params) = (self.source(), self.loader, self.params);
        work(&Request { program, loader, library: LIBRARY, evaluate: &functions::evaluate, params })
    }

    fn source(&self) -> SourceFile {
        SourceFile { name: self.name.to_owned(), text: self.text.to_owned() }
    }

    fn read<T: Send>(&self, depth: Depth, read: impl FnOnce(&Program<'_>) -> T + Send) -> Result<T, Refusal> {
        self.with_request(|request| survey(request, depth, |survey| read(&Program::new(survey)))).map_err(first_title)
    }

    fn formatted(&self) -> Result<String, Refusal> {
        tappet_language::format(&self.source())
            .map_err(|errors| format!("the program cannot be laid out: {}", first_title(errors)))
    }

    fn check_length(&self) -> Result<(), Refusal> {
        tappet_language::check_length(self.name, self.text.len())
    }
}

fn first_title(errors: Diagnostics) -> Refusal {
    errors.iter().next().map(|error| error.title.clone()).unwrap_or_default()
}
