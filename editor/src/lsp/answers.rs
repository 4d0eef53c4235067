//! The analysis, in the protocol's shapes. Each request has the offsets that it is about.

use serde_json::{Value, json};

use super::uri;
use crate::position::Positions;
use crate::{CompletionKind, Diagnostic, Document, Location, Range, Refusal, TextEdit};

type Offsets = std::ops::Range<u32>;
type Answer = Result<Value, Refusal>;

pub fn introduction() -> Value {
    json!({
        "serverInfo": { "name": "tappet", "version": env!("CARGO_PKG_VERSION") },
        "capabilities": {
            "positionEncoding": "utf-16",
            "textDocumentSync": { "openClose": true, "change": 2, "save": true },
            "completionProvider": { "triggerCharacters": [".", "|"] },
            "hoverProvider": true,
            "definitionProvider": true,
            "documentFormattingProvider": true,
            "codeActionProvider": { "codeActionKinds": ["quickfix"] },
        },
    })
}

pub fn diagnostics(document: &Document<'_>, uri: &str) -> Answer {
    Ok(document.diagnostics()?.iter().map(|each| diagnostic(each, uri)).collect())
}

fn diagnostic(diagnostic: &Diagnostic, uri: &str) -> Value {
    let label = Some(diagnostic.label.clone()).filter(|label| !label.is_empty());
    let notes = diagnostic.notes.iter().map(|note| format!("note: {note}"));
    let hint = diagnostic.hint.iter().map(|hint| format!("help: {hint}"));
    let lines: Vec<_> = [diagnostic.title.clone()].into_iter().chain(label).chain(notes).chain(hint).collect();
    let related = diagnostic.related.iter().filter_map(|related| {
        Some(json!({ "location": location(&related.location, uri)?, "message": related.message }))
    });
    json!({
        "range": range(diagnostic.range),
        "severity": if diagnostic.severity == "error" { 1 } else { 2 },
        "source": "tappet",
        "message": lines.join("\n"),
        "relatedInformation": related.collect::<Value>(),
    })
}

pub fn completion(document: &Document<'_>, _: &str, at: Offsets) -> Answer {
    let (completions, positions) = (document.complete(at.start)?, Positions::of(document.text));
    let replaced = range(positions.range(positions.byte(completions.from)..positions.byte(at.start)));
    let items = completions.items.into_iter().enumerate().map(|(index, item)| {
        let kind = match item.kind {
            CompletionKind::Operator | CompletionKind::Function => 3,
            CompletionKind::Field => 5,
            CompletionKind::Variable => 6,
            CompletionKind::Keyword => 14,
            CompletionKind::State => 20,
            CompletionKind::Type => 22,
            CompletionKind::Stream => 23,
        };
        json!({
            "label": item.label,
            "kind": kind,
            "detail": item.detail,
            "documentation": item.doc,
            "sortText": format!("{index:05}"),
            "textEdit": { "range": replaced, "newText": item.label },
        })
    });
    Ok(items.collect())
}

pub fn hover(document: &Document<'_>, _: &str, at: Offsets) -> Answer {
    let Some(hover) = document.hover(at.start)? else { return Ok(Value::Null) };
    // Comments are text, and a program's quoted text must not end the fence.
    let fence = "`".repeat(3 + hover.code.matches('`').count());
    let parts = hover.doc.split('`').enumerate().map(|(index, part)| match index % 2 {
        0 => part.replace('\\', "\\\\").replace('<', "\\<").replace('[', "\\["),
        _ => format!("`{part}`"),
    });
    let value = format!("{fence}tappet\n{}\n{fence}\n{}", hover.code, parts.collect::<String>());
    Ok(json!({ "range": range(hover.range), "contents": { "kind": "markdown", "value": value.trim_end() } }))
}

pub fn definition(document: &Document<'_>, uri: &str, at: Offsets) -> Answer {
    Ok(document.definition(at.start)?.and_then(|found| location(&found.location, uri)).unwrap_or_default())
}

pub fn formatting(document: &Document<'_>, _: &str, _: Offsets) -> Answer {
    // Editors format on save, and the syntax errors that prevent it are on show already.
    Ok(document.format().map(|edits| edits.iter().map(edit).collect()).unwrap_or_default())
}

pub fn fixes(document: &Document<'_>, uri: &str, at: Offsets) -> Answer {
    let diagnostics = document.diagnostics()?;
    let here = diagnostics.iter().filter(|each| each.range.from <= at.end && at.start <= each.range.to);
    let actions = here.filter_map(|each| {
        let fix = each.fix.as_ref()?;
        Some(json!({
            "title": format!("Change to `{}`", fix.insert),
            "kind": "quickfix",
            "diagnostics": [diagnostic(each, uri)],
            "edit": { "changes": { uri: [edit(fix)] } },
        }))
    });
    Ok(actions.collect())
}

fn range(range: Range) -> Value {
    json!({ "start": range.start, "end": range.end })
}

fn edit(edit: &TextEdit) -> Value {
    json!({ "range": range(edit.range), "newText": edit.insert })
}

/// None in the library, which is in the binary and has no file.
fn location(location: &Location, own: &str) -> Option<Value> {
    let uri = match &location.file {
        None => own.to_owned(),
        Some(path) => uri::of(Some(path).filter(|path| path.starts_with('/'))?),
    };
    Some(json!({ "uri": uri, "range": range(location.range) }))
}
