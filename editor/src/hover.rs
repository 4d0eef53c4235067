//! What a name is, and where it is declared.

use serde::Serialize;
use tappet_events::Type;
use tappet_language::Span;
use tappet_language::ir::StreamId;
use tappet_language::survey::{Kind, Meaning, declared, makes_stream, signature};
use tappet_language::syntax::ast::{self, Expr, ExprKind, Item, ItemKind, Name};
use tappet_language::syntax::node::Node;

use crate::mention::{self, Role};
use crate::position::{Location, Range, word_around};
use crate::program::{Program, shortened, touches};
use crate::scope::{self, Local, Origin};
use crate::{diagnostics, graph, machines, palette, reference};

#[derive(Debug, Serialize)]
pub struct Hover {
    #[serde(flatten)]
    pub range: Range,
    pub code: String,
    pub doc: String,
}

#[derive(Debug, Serialize)]
pub struct Definition {
    #[serde(flatten)]
    pub location: Location,
    pub library_text: Option<String>,
}

/// What is known of a name.
#[derive(Default)]
struct Found {
    code: String,
    doc: String,
    declaration: Option<Span>,
}

pub fn describe(program: &Program<'_>, at: usize) -> Option<Hover> {
    let (span, found) = look_up(program, at)?;
    Some(Hover { range: program.range(span), code: found.code, doc: found.doc })
}

pub fn definition(program: &Program<'_>, at: usize) -> Option<Definition> {
    let used = diagnostics::uses(program).into_iter().find(|&(path, _)| touches(path, at));
    let span = used.map(|(_, file)| Span::new(file, 0..0)).or_else(|| look_up(program, at)?.1.declaration)?;
    let library_text = program.in_library(span).then(|| program.survey.sources.unit(span).source.text.clone());
    Some(Definition { location: program.location(span), library_text })
}

fn look_up(program: &Program<'_>, at: usize) -> Option<(Span, Found)> {
    let item = program.item_at(at)?;
    let Some((name, role)) = mention::at(item, at) else { return keyword(program, item, at) };
    let typed = |span| Some(format!("{}: {}", name.text, type_at(program, span)?));
    let found = match role {
        Role::Declaration => of_declaration(program, item),
        Role::Value => of_value(program, item, name)?,
        Role::Type => match program.named(Kind::Type, &name.text).first() {
            Some(event) => of_declaration(program, event),
            None => built_in(&["type"], name)?,
        },
        Role::State => of_state(program, item, name).or_else(|| built_in(&["word"], name))?,
        Role::Field(base, whole) => {
            let field = field_declaration(program, base, name);
            let doc = field.map(|field| program.comment_above(field.name.span)).unwrap_or_default();
            Found { code: typed(whole.span)?, doc, declaration: field.map(|field| field.name.span) }
        }
        Role::FieldDeclaration(field) => Found {
            code: format!("{}: {}", name.text, program.one_line(field.ty.span)),
            doc: program.comment_above(name.span),
            declaration: Some(name.span),
        },
        Role::Entry(value) => Found { code: typed(value.span)?, ..Found::default() },
        Role::Call(call, whole) => of_call(program, item, call, whole)?,
        Role::Label(call) => {
            let parameter = signature(program.callee(call)?)?.parameters.iter().find(|it| it.name.text == name.text)?;
            of_local(program, item, Local { name: &parameter.name, origin: Origin::Parameter(parameter) })
        }
    };
    Some((name.span, found))
}

fn keyword(program: &Program<'_>, item: &Item, at: usize) -> Option<(Span, Found)> {
    let (path, span) = (scope::path(item, at), Span::new(program.file, word_around(program.text, at)));
    let is_prose = matches!(path.last(), Some(Node::Expr(Expr { kind: ExprKind::Text(_), .. })))
        || matches!(&item.kind, ItemKind::Test(ast::Test { name, .. }) | ItemKind::Use(name) if touches(name.span, at))
        || program.comments().iter().any(|&comment| touches(comment, at));
    let word = program.source(span);
    let nearest = if matches!(path.last(), Some(Node::Stmt(_))) { "statement" } else { "declaration" };
    let entry = reference::find(&[nearest], word).or_else(|| reference::find(&reference::KEYWORDS, word))?;
    let code = match path.last() {
        Some(Node::Expr(expr @ Expr { kind: ExprKind::By(..), .. })) => type_at(program, expr.span),
        _ => None,
    };
    (!is_prose).then(|| (span, Found { code: code.unwrap_or(word.into()), doc: entry.doc.into(), declaration: None }))
}

fn built_in(sections: &[&str], name: &Name) -> Option<Found> {
    let entry = reference::find(sections, &name.text)?;
    Some(Found { code: entry.signature.into(), doc: entry.doc.into(), declaration: None })
}

fn of_declaration(program: &Program<'_>, item: &Item) -> Found {
    let name = declared(item).map(|(name, _)| name);
    let code = match (&item.kind, name.zip(declared_type(program, item))) {
        (ItemKind::Input(_), Some((name, ty))) => format!("input {}: {ty}", name.text),
        (ItemKind::Output(_), Some((name, ty))) => format!("output {}: {ty}", name.text),
        (ItemKind::Let(_), Some((name, ty))) => format!("let {}: {ty}", name.text),
        (ItemKind::Param(it), Some((_, ty))) => {
            format!("param {}: {ty} = {}", it.name.text, program.one_line(it.value.span))
        }
        _ => program.head(item),
    };
    Found { code, doc: program.doc(item), declaration: name.map(|name| name.span) }
}

/// The type of an input, an output, a `let` or a `param`.
pub fn declared_type(program: &Program<'_>, item: &Item) -> Option<String> {
    match &item.kind {
        ItemKind::Input(input) => stream_type(program, graph::input_stream(program, &input.name.text)?),
        ItemKind::Let(it) | ItemKind::Output(it) | ItemKind::Param(it) => {
            it.ty.as_ref().map(|ty| program.one_line(ty.span)).or_else(|| type_at(program, it.value.span))
        }
        _ => None,
    }
}

fn of_value(program: &Program<'_>, item: &Item, name: &Name) -> Option<Found> {
    if let Some(local) = scope::find(item, name) {
        return Some(of_local(program, item, local));
    }
    if let Some(global) = program.named(Kind::Value, &name.text).first() {
        return Some(of_declaration(program, global));
    }
    if let Some(found) = built_in(&["constant"], name) {
        let code = type_at(program, name.span).map_or(found.code, |ty| format!("{}: {ty}", name.text));
        return Some(Found { code, ..found });
    }
    program.named(Kind::Callable, &name.text).first().map(|function| of_declaration(program, function))
}

fn of_local(program: &Program<'_>, item: &Item, local: Local<'_>) -> Found {
    let mut code = match local.origin {
        Origin::Declared(word, ..) => format!("{word} {}", local.name.text),
        _ => local.name.text.clone(),
    };
    code.extend(local_type(program, item, local).map(|ty| format!(": {ty}")));
    if let Origin::Parameter(ast::Parameter { default: Some(default), .. }) = local.origin {
        code += &format!(" = {}", program.one_line(default.span));
    }
    let text = &program.survey.sources.unit(local.name.span).source.text;
    let line = crate::position::line_start(text, local.name.span.start as usize) as u32;
    let is_declared = matches!(local.origin, Origin::Declared(..));
    let doc = if is_declared { program.comment_above(Span { start: line, ..local.name.span }) } else { String::new() };
    Found { code, doc, declaration: Some(local.name.span) }
}

pub fn local_type(program: &Program<'_>, item: &Item, local: Local<'_>) -> Option<String> {
    let written = match local.origin {
        Origin::Parameter(parameter) => Some(palette::parameter_type(program, parameter)),
        Origin::Declared(_, Some(ty), _) => Some(program.one_line(ty.span)),
        Origin::Declared(_, None, value) => value.and_then(|value| type_at(program, value.span)),
        Origin::Bound => None,
    };
    written.or_else(|| {
        let mut uses = Vec::new();
        Node::Item(item).visit(&mut |node| match node {
            Node::Expr(Expr { kind: ExprKind::Name(name), .. }) if name.text == local.name.text => uses.push(name),
            _ => {}
        });
        let is_this = |name: &&Name| scope::find(item, name).is_some_and(|found| found.name.span == local.name.span);
        uses.into_iter().take(64).filter(is_this).find_map(|name| type_at(program, name.span))
    })
}

fn of_state(program: &Program<'_>, item: &Item, name: &Name) -> Option<Found> {
    let ItemKind::Machine(machine) = &item.kind else { return None };
    let (state, span) = machines::states(machine).find(|(state, _)| state.name.text == name.text)?;
    Some(Found {
        code: format!("state {}", name.text),
        doc: program.comment_above(span),
        declaration: Some(state.name.span),
    })
}

fn of_call(program: &Program<'_>, item: &Item, call: &ast::Call, whole: &Expr) -> Option<Found> {
    let is_method = matches!(whole.kind, ExprKind::Method(..));
    let callee = program.callee(call);
    let is_chosen = program.survey.facts.callees.contains_key(&call.span);
    let is_function = |local: &Local<'_>| {
        matches!(local.origin, Origin::Parameter(ast::Parameter { kind: ast::ParameterKind::Function(_), .. }))
    };
    let mut found = match scope::find(item, &call.name).filter(is_function) {
        Some(local) => of_local(program, item, local),
        None if is_chosen || callee.is_some_and(|it| makes_stream(it) && !is_method) => {
            of_declaration(program, callee?)
        }
        None => built_in(if is_method { &["method", "function"] } else { &["function", "operator"] }, &call.name)
            .or_else(|| Some(of_declaration(program, callee?)))?,
    };
    if let Some(ty) = type_at(program, whole.span).filter(|ty| !found.code.ends_with(ty) && ty != "{}") {
        found.code += &format!("\n-> {ty}");
    }
    Some(found)
}

/// The field of the `event` that has all the fields of `base`, or else of the only one with such a field.
fn field_declaration<'a>(program: &Program<'a>, base: &Expr, name: &Name) -> Option<&'a ast::FieldDeclaration> {
    let Meaning::Value(record) = program.meaning(base.span)? else { return None };
    let events = program.visible(Kind::Type).into_iter().filter_map(|(_, item)| match &item.kind {
        ItemKind::Event(event) => Some((event, event.fields.iter().find(|field| field.name.text == name.text)?)),
        _ => None,
    });
    let events: Vec<_> = events.collect();
    let is_whole =
        |event: &ast::Event| event.fields.iter().all(|it| record.required().field_index(&it.name.text).is_some());
    let fullest = events.iter().filter(|(event, _)| is_whole(event)).max_by_key(|(event, _)| event.fields.len());
    fullest.or(events.first().filter(|_| events.len() == 1)).map(|&(_, field)| field)
}

fn type_at(program: &Program<'_>, span: Span) -> Option<String> {
    match program.meaning(span)? {
        Meaning::Value(ty) => Some(shortened(ty.to_string())),
        Meaning::Summary => Some("summary".into()),
        Meaning::Streams(streams) => match &streams[..] {
            [(None, only)] => stream_type(program, *only),
            _ => {
                let named = |(name, stream): &(Option<String>, _)| {
                    Some(format!("{}: {}", name.as_ref()?, stream_type(program, *stream)?))
                };
                Some(format!("({})", streams.iter().filter_map(named).collect::<Vec<_>>().join(", ")))
            }
        },
    }
}

pub fn stream_type(program: &Program<'_>, stream: StreamId) -> Option<String> {
    let stream = program.survey.program.as_ref()?.streams.get(stream)?;
    let key = if stream.key == Type::unit() { String::new() } else { format!(" by {}", stream.key) };
    Some(shortened(format!("stream of {}{key}", stream.event)))
}
