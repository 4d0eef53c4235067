//! Finds and parses every file of a compilation.

use crate::limits::FILES_MAX;
use crate::source::{FileId, SourceFile, Span, check_length};
use crate::syntax::{self, ast};
use crate::{Diagnostic, Request};

/// A parsed file.
pub struct Unit {
    pub source: SourceFile,
    pub syntax: ast::File,
    /// The files that it names with `use`.
    pub uses: Vec<FileId>,
    /// Whether a `use` failed, so that any unknown name may have been in that file.
    pub incomplete: bool,
    line_starts: Vec<u32>,
}

/// The library's files, the program, the files that it uses, and then one for each overridden `param`.
pub struct Sources {
    pub units: Vec<Unit>,
    pub program: FileId,
    /// The first of the files that each declare one overridden `param`, if its text can be parsed.
    pub overrides: FileId,
}

pub fn load(request: &Request<'_>) -> (Sources, Vec<Diagnostic>) {
    let mut sources = Sources { units: Vec::new(), program: request.library.len() as FileId, overrides: 0 };
    let mut errors = Vec::new();
    for (name, text) in request.library {
        errors.extend(sources.add(SourceFile { name: format!("library/{name}"), text: (*text).to_owned() }));
    }
    errors.extend(sources.add(request.program.clone()));
    let mut next = sources.program as usize;
    while next < sources.units.len() {
        let paths = sources.units[next].syntax.items.iter().filter_map(|item| match &item.kind {
            ast::ItemKind::Use(path) => Some(path.clone()),
            _ => None,
        });
        // One more than may be used, so that the limit is reported.
        for path in paths.take(FILES_MAX + 1).collect::<Vec<_>>() {
            match sources.follow(request, &path, &mut errors) {
                Ok(used) => sources.units[next].uses.push(used),
                Err(cause) => {
                    errors.push(Diagnostic::error(format!("cannot use `{}`: {cause}", path.text)).at(path.span));
                    sources.units[next].incomplete = true;
                }
            }
        }
        next += 1;
    }
    sources.overrides = sources.units.len() as FileId;
    for (name, value) in request.params {
        // Only a list or a record is read this way, so errors count only once the type is known.
        sources.add(SourceFile { name: format!("--set {name}"), text: format!("param {name} = {value}") });
    }
    (sources, errors)
}

impl Sources {
    fn add(&mut self, mut source: SourceFile) -> Vec<Diagnostic> {
        let too_long = check_length(&source.name, source.text.len()).err();
        let (incomplete, mut errors) = (too_long.is_some(), Vec::from_iter(too_long.map(Diagnostic::error)));
        if incomplete {
            source.text.clear();
        }
        let (syntax, syntax_errors) = syntax::parse(self.units.len() as FileId, &source.text);
        let line_starts = source.text.match_indices('\n').map(|(at, _)| at as u32 + 1).collect();
        self.units.push(Unit { source, syntax, uses: Vec::new(), incomplete, line_starts });
        errors.extend(syntax_errors);
        errors
    }

    fn follow(
        &mut self,
        request: &Request<'_>,
        path: &ast::Quoted,
        errors: &mut Vec<Diagnostic>,
    ) -> Result<FileId, String> {
        let program = self.program as usize;
        if self.units.len() - program > FILES_MAX || self.unit(path.span).uses.len() >= FILES_MAX {
            return Err(format!("a program can use at most {FILES_MAX} files"));
        }
        let source = (request.loader)(&self.unit(path.span).source.name, &path.text)?;
        if let Some(known) = self.units[program..].iter().position(|unit| unit.source.name == source.name) {
            return Ok((program + known) as FileId);
        }
        errors.extend(self.add(source));
        Ok(self.units.len() as FileId - 1)
    }

    pub fn unit(&self, span: Span) -> &Unit {
        &self.units[span.file as usize]
    }

    pub fn text(&self, span: Span) -> &str {
        &self.unit(span).source.text[span.range()]
    }

    /// The line that a span starts on, from 1.
    pub fn line(&self, span: Span) -> u64 {
        self.unit(span).line_starts.partition_point(|&start| start <= span.start) as u64 + 1
    }

    pub fn in_library(&self, span: Span) -> bool {
        span.file < self.program
    }

    pub fn into_files(self) -> Vec<SourceFile> {
        self.units.into_iter().map(|unit| unit.source).collect()
    }
}
