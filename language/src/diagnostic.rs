//! Errors and warnings as data, and as text for a terminal.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::limits::DIAGNOSTICS_MAX;
use crate::source::{SourceFile, Span};

/// The most characters of a title, label or note. Names and types can be as long as a file.
const MESSAGE_CHARS_MAX: usize = 600;
/// The most bytes that a label underlines.
const LABEL_BYTES_MAX: usize = 400;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub span: Span,
    /// May be empty.
    pub message: String,
}

/// Text that would put a mistake right, in the place of `span`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    pub span: Span,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub title: String,
    /// The first is where the mistake is. There is none for a mistake outside the source.
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
    pub hint: Option<String>,
    /// What the hint says, for an editor to do.
    pub fix: Option<Box<Fix>>,
}

impl Diagnostic {
    pub fn error(title: impl Into<String>) -> Diagnostic {
        let title = printable(title.into());
        Diagnostic { severity: Severity::Error, title, labels: Vec::new(), notes: Vec::new(), hint: None, fix: None }
    }

    pub fn warning(title: impl Into<String>) -> Diagnostic {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(title) }
    }

    pub fn at(self, span: Span) -> Diagnostic {
        self.label(span, "")
    }

    pub fn label(mut self, span: Span, message: impl Into<String>) -> Diagnostic {
        self.labels.push(Label { span, message: printable(message.into()) });
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Diagnostic {
        self.notes.push(printable(note.into()));
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Diagnostic {
        (self.hint, self.fix) = (Some(printable(hint.into())), None);
        self
    }

    /// A hint that comes down to writing `text` in the place of the first label.
    pub fn fix(self, hint: impl Into<String>, text: impl Into<String>) -> Diagnostic {
        let fix = self.labels.first().map(|label| Box::new(Fix { span: label.span, text: text.into() }));
        Diagnostic { fix, ..self.hint(hint) }
    }

    pub fn did_you_mean(self, name: &str) -> Diagnostic {
        self.fix(format!("did you mean `{name}`?"), name)
    }

    /// Hints at the nearest candidate, if there is one.
    pub fn suggest<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        match nearest(name, candidates) {
            Some(candidate) => self.did_you_mean(candidate),
            None => self,
        }
    }

    fn render(&self, files: &[SourceFile], renderer: &Renderer) -> String {
        let level = if self.severity == Severity::Error { Level::ERROR } else { Level::WARNING };
        let mut group = Group::with_title(level.primary_title(&self.title));
        let mut shown = Vec::new();
        for id in self.labels.iter().map(|label| label.span.file) {
            if shown.contains(&id) {
                continue;
            }
            shown.push(id);
            let file = &files[id as usize];
            let labels = self.labels.iter().enumerate().filter(|(_, label)| label.span.file == id);
            let annotations = labels.map(|(index, label)| {
                let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
                let range = label.span.range();
                let end = file.text.floor_char_boundary(range.end.min(range.start + LABEL_BYTES_MAX));
                kind.span(range.start..end).label((!label.message.is_empty()).then_some(label.message.as_str()))
            });
            group = group.element(Snippet::source(&file.text).path(&file.name).annotations(annotations));
        }
        let notes = self.notes.iter().map(|note| Level::NOTE.message(note));
        renderer.render(&[group.elements(notes).elements(self.hint.iter().map(|hint| Level::HELP.message(hint)))])
    }
}

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub(crate) fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > 64 {
        return None;
    }
    let (wanted, edits_max) = (name.to_lowercase(), (name.chars().count() / 3).max(1));
    let closest = candidates
        .into_iter()
        .filter(|candidate| *candidate != name && candidate.len().abs_diff(name.len()) <= edits_max)
        .map(|candidate| (strsim::osa_distance(&wanted, &candidate.to_lowercase()), candidate))
        .filter(|(edits, _)| *edits <= edits_max && *edits < name.len())
        .min();
    closest.map(|(_, candidate)| candidate)
}

/// Messages quote the program, which must not be able to steer a terminal.
fn printable(message: String) -> String {
    let mut shown = String::new();
    for (count, character) in message.chars().enumerate() {
        match character {
            _ if count == MESSAGE_CHARS_MAX => return shown + "…",
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => shown.extend(character.escape_unicode()),
            _ if character.is_control() && character != '\n' => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// Names for a message: "`a`, `b` and `c`".
pub(crate) fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names: Vec<_> = names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect();
    match names.pop() {
        None => "none".to_owned(),
        Some(last) if names.is_empty() => last,
        Some(last) => format!("{} and {last}", names.join(", ")),
    }
}

/// Errors and warnings, with the source that they point into.
#[derive(Clone, Default)]
pub struct Diagnostics {
    list: Vec<Diagnostic>,
    files: Vec<SourceFile>,
    /// Whether there were more than are kept.
    cut_short: bool,
}

impl Diagnostics {
    /// Puts them in the order of the source, errors first. Spans index `files`.
    pub fn new(mut list: Vec<Diagnostic>, mut files: Vec<SourceFile>) -> Diagnostics {
        list.sort_by_key(|each| (each.severity, each.labels.first().map(|label| label.span)));
        list.dedup_by(|a, b| a.title == b.title && a.labels.first() == b.labels.first());
        let cut_short = list.len() > DIAGNOSTICS_MAX;
        list.truncate(DIAGNOSTICS_MAX);
        if list.is_empty() {
            files.clear();
        }
        Diagnostics { list, files, cut_short }
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Diagnostic> {
        self.list.iter()
    }

    /// The file that a label's span is in.
    pub fn file(&self, span: Span) -> &SourceFile {
        &self.files[span.file as usize]
    }

    /// Each with its source lines, and a blank line between them. It ends with a line break.
    pub fn render(&self, colour: bool) -> String {
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        let mut parts: Vec<_> = self.iter().map(|each| each.render(&self.files, &renderer) + "\n").collect();
        if self.cut_short {
            parts.push(format!("only the first {DIAGNOSTICS_MAX} problems are shown\n"));
        }
        // The renderer replaces the other control characters, but not these, which some terminals obey.
        parts.join("\n").replace(|character| ('\u{80}'..='\u{9f}').contains(&character), "\u{fffd}")
    }
}

impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}
