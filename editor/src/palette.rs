//! What can be added to a pipe.

use serde::Serialize;
use tappet_language::survey::{Kind, makes_stream, signature};
use tappet_language::syntax::ast::{self, Item, ItemKind, ParameterKind};

use crate::outline::takes_stream;
use crate::program::Program;
use crate::reference;

#[derive(Serialize)]
pub struct PaletteEntry {
    pub name: String,
    pub kind: &'static str,
    pub origin: String,
    pub group: String,
    pub signature: String,
    pub doc: String,
    pub parameters: Vec<Parameter>,
}

#[derive(Serialize)]
pub struct Parameter {
    pub name: String,
    pub kind: &'static str,
    #[serde(rename = "type")]
    pub ty: String,
    pub default: Option<String>,
    pub example: &'static str,
}

/// The program's own first, then its used files', then the library's by group.
pub fn entries(program: &Program<'_>) -> Vec<PaletteEntry> {
    let mut declared = program.visible(Kind::Callable);
    declared.retain(|(_, item)| makes_stream(item));
    let (library, others): (Vec<_>, Vec<_>) = declared.into_iter().partition(|(_, item)| program.in_library(item.span));
    let mut entries: Vec<_> = others.into_iter().map(|(name, item)| entry(program, name, item)).collect();
    entries.push(built_in("by", "by", "by key", vec![stream("stream"), key()]));
    for documented in reference::section("operator") {
        match library.iter().find(|(name, _)| *name == documented.name) {
            Some((name, item)) => {
                entries.push(PaletteEntry { group: documented.qualifier.into(), ..entry(program, name, item) })
            }
            None if program.is_declared(Kind::Callable, documented.name) => {}
            None => entries.push(built_in(
                "merge",
                "operator",
                "merge(a, b, …)",
                vec![stream("stream1"), stream("stream2")],
            )),
        }
    }
    entries
}

fn entry(program: &Program<'_>, name: &str, item: &Item) -> PaletteEntry {
    let (origin, group) = match item.span.file {
        _ if program.in_library(item.span) => ("library", "Streams"),
        file if file == program.file => ("program", "This program"),
        _ => (program.file_name(item.span), program.file_name(item.span)),
    };
    let parameters = signature(item).into_iter().flat_map(|signature| &signature.parameters);
    let head = program.head(item);
    PaletteEntry {
        name: name.into(),
        kind: kind(program, item),
        origin: origin.into(),
        group: group.into(),
        signature: head.split_once(' ').map_or(&*head, |(_, rest)| rest).into(),
        doc: program.doc(item),
        parameters: parameters.map(|each| parameter(program, each, takes_stream(item, each))).collect(),
    }
}

fn built_in(name: &str, kind: &'static str, signature: &str, parameters: Vec<Parameter>) -> PaletteEntry {
    let doc = reference::find(&["operator", "word"], name).map_or("", |entry| entry.doc).into();
    let (origin, group) = ("library".into(), "Streams".into());
    PaletteEntry { name: name.into(), kind, origin, group, signature: signature.into(), doc, parameters }
}

pub fn kind(program: &Program<'_>, item: &Item) -> &'static str {
    match item.kind {
        ItemKind::Machine(_) if !program.in_library(item.span) => "machine",
        ItemKind::Pattern(_) => "pattern",
        _ => "operator",
    }
}

fn stream(name: &str) -> Parameter {
    Parameter { name: name.into(), kind: "stream", ty: "stream".into(), default: None, example: "" }
}

/// What follows `by`.
pub fn key() -> Parameter {
    Parameter { name: "key".into(), kind: "function", ty: "fn".into(), default: None, example: ".field" }
}

pub fn parameter(program: &Program<'_>, parameter: &ast::Parameter, is_stream: bool) -> Parameter {
    let (name, ty) = (parameter.name.text.clone(), parameter_type(program, parameter));
    let (kind, example) = match (&parameter.kind, name.as_str(), ty.as_str()) {
        _ if is_stream => ("stream", ""),
        (ParameterKind::Summary, ..) => ("summary", "{ count: count() }"),
        (ParameterKind::Function(_), _, "fn -> bool") => ("function", ".field > 0"),
        (ParameterKind::Function(_), "record", _) => ("function", "{ .field, name: .other }"),
        (ParameterKind::Function(_), ..) => ("function", ".field"),
        (_, _, "duration") | (_, "period", _) => ("value", "1m"),
        (_, _, "int") => ("value", "10"),
        (_, _, "float") => ("value", "1.0"),
        (_, _, "bool") => ("value", "true"),
        (_, _, "text") => ("value", "\"text\""),
        _ => ("value", ""),
    };
    Parameter { name, kind, ty, default: parameter.default.as_ref().map(|it| program.one_line(it.span)), example }
}

pub fn parameter_type(program: &Program<'_>, parameter: &ast::Parameter) -> String {
    match &parameter.kind {
        ParameterKind::Any => "any".into(),
        ParameterKind::Typed(ty) => program.one_line(ty.span),
        ParameterKind::Stream => "stream".into(),
        ParameterKind::Function(None) => "fn".into(),
        ParameterKind::Function(Some(result)) => format!("fn -> {}", program.one_line(result.span)),
        ParameterKind::Summary => "summary".into(),
    }
}
