//! The compiler's errors and warnings, each at a range of the document.

use serde::Serialize;
use tappet_language::syntax::ast::ItemKind;
use tappet_language::{FileId, Severity, Span};

use crate::diff::TextEdit;
use crate::position::{Location, Range};
use crate::program::Program;

#[derive(Clone, Debug, Serialize)]
pub struct Diagnostic {
    #[serde(flatten)]
    pub range: Range,
    pub severity: &'static str,
    pub title: String,
    pub label: String,
    pub notes: Vec<String>,
    pub hint: Option<String>,
    pub related: Vec<Related>,
    pub fix: Option<TextEdit>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Related {
    #[serde(flatten)]
    pub location: Location,
    pub message: String,
}

pub fn all(program: &Program<'_>) -> Vec<Diagnostic> {
    program.survey.diagnostics.iter().map(|each| placed(program, each)).collect()
}

fn placed(program: &Program<'_>, diagnostic: &tappet_language::Diagnostic) -> Diagnostic {
    let first = diagnostic.labels.first();
    let here = first.filter(|label| label.span.file == program.file);
    let span = here.map(|label| label.span).or_else(|| use_leading_to(program, first?.span.file));
    let related = diagnostic.labels.iter().skip(usize::from(here.is_some())).map(|label| Related {
        location: program.location(label.span),
        message: if label.message.is_empty() { diagnostic.title.clone() } else { label.message.clone() },
    });
    let fix = diagnostic.fix.as_ref().filter(|fix| fix.span.file == program.file);
    Diagnostic {
        range: span.map(|span| program.range(span)).unwrap_or_default(),
        severity: if diagnostic.severity == Severity::Error { "error" } else { "warning" },
        title: diagnostic.title.clone(),
        label: here.map(|label| label.message.clone()).unwrap_or_default(),
        notes: diagnostic.notes.clone(),
        hint: diagnostic.hint.clone(),
        related: related.collect(),
        fix: fix.map(|fix| TextEdit { range: program.range(fix.span), insert: fix.text.clone() }),
    }
}

/// The document's first `use` that brings in `file`, directly or not.
fn use_leading_to(program: &Program<'_>, file: FileId) -> Option<Span> {
    let units = &program.survey.sources.units;
    let leads_there = |start: FileId| {
        let (mut reached, mut next) = (vec![program.file, start], 1);
        while let Some(&user) = reached.get(next) {
            let new: Vec<_> = units[user as usize].uses.iter().filter(|used| !reached.contains(used)).collect();
            reached.extend(new);
            next += 1;
        }
        reached.contains(&file)
    };
    uses(program).into_iter().find(|&(_, used)| leads_there(used)).map(|(span, _)| span)
}

/// The path of each `use` that found its file, and that file.
pub fn uses(program: &Program<'_>) -> Vec<(Span, FileId)> {
    let has_failed = |path: Span| {
        program.survey.diagnostics.iter().any(|each| each.labels.first().is_some_and(|label| label.span == path))
    };
    let paths = program.items().iter().filter_map(|item| match &item.kind {
        ItemKind::Use(path) if !has_failed(path.span) => Some(path.span),
        _ => None,
    });
    paths.zip(program.survey.sources.units[program.file as usize].uses.iter().copied()).collect()
}
