//! The outline as a graph to draw, with the types and stages that the compiler made of each step.

use serde::{Deserialize, Serialize};
use tappet_events::Type;
use tappet_language::ir::StreamId;
use tappet_language::survey::Meaning;
use tappet_language::syntax::ast::ItemKind;

use crate::machines;
use crate::outline::{Form, Outline, Step, StreamRef};
use crate::palette::{self, Parameter};
use crate::position::Range;
use crate::program::{Program, shortened};

/// The most fields that are listed for one stream.
const FIELDS_MAX: usize = 256;

#[derive(Serialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Serialize)]
pub struct Node {
    pub id: String,
    pub kind: &'static str,
    pub title: String,
    pub detail: String,
    pub name: Option<String>,
    pub range: Range,
    pub ports: Vec<String>,
    pub outputs: Vec<Output>,
    pub arguments: Vec<Argument>,
    pub stages: Vec<String>,
    pub machine: Option<String>,
}

#[derive(Serialize)]
pub struct Output {
    pub name: Option<String>,
    pub stream: Option<StreamId>,
    pub fields: Vec<Field>,
    pub key: Vec<Field>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub ty: String,
}

#[derive(Serialize)]
pub struct Argument {
    #[serde(flatten)]
    pub parameter: Parameter,
    pub value: Option<String>,
}

#[derive(Serialize)]
pub struct Edge {
    pub from: StreamRef,
    pub to: String,
    pub port: String,
    pub shared: bool,
}

pub fn draw(program: &Program<'_>, outline: &Outline<'_>) -> Graph {
    let edges = outline.steps.iter().flat_map(|step| {
        step.ports.iter().filter_map(|port| {
            Some(Edge { from: port.source.clone()?, to: step.id.clone(), port: port.name.clone(), shared: port.shared })
        })
    });
    Graph { nodes: outline.steps.iter().map(|step| node(program, step)).collect(), edges: edges.collect() }
}

fn node(program: &Program<'_>, step: &Step<'_>) -> Node {
    let callee = if let Form::Call(_, callee) = step.form { callee } else { None };
    let (kind, detail, arguments) = match (step.form, &step.item.kind) {
        (Form::Input, ItemKind::Input(input)) => ("input", program.one_line(input.ty.span), Vec::new()),
        (Form::By(key), _) => {
            let argument = Argument { parameter: palette::key(), value: Some(program.source(key.span).into()) };
            ("by", program.one_line(key.span), vec![argument])
        }
        (Form::Call(..), _) => {
            let given: Vec<_> = step.values.iter().filter_map(|(_, it)| Some(program.one_line((*it)?.span))).collect();
            let arguments = step.values.iter().map(|(parameter, argument)| Argument {
                parameter: palette::parameter(program, parameter, false),
                value: argument.map(|argument| program.source(argument.span).into()),
            });
            (
                callee.map_or("operator", |it| palette::kind(program, it)),
                shortened(given.join(", ")),
                arguments.collect(),
            )
        }
        _ => ("output", String::new(), Vec::new()),
    };
    let made = program.survey.facts.makers.iter().filter(|(_, maker)| **maker == step.whole);
    let stages = made.filter_map(|(&node, _)| Some(program.survey.program.as_ref()?.nodes.get(node)?.name().into()));
    let names = if step.outputs.is_empty() { vec![None] } else { step.outputs.iter().copied().map(Some).collect() };
    Node {
        id: step.id.clone(),
        kind,
        title: step.title().into(),
        detail,
        name: (step.is_named && matches!(step.item.kind, ItemKind::Let(_))).then(|| step.declared.into()),
        range: program.range(step.own),
        ports: step.ports.iter().map(|port| port.name.clone()).collect(),
        outputs: names.into_iter().map(|name| output(program, step, name)).collect(),
        arguments,
        stages: stages.collect(),
        machine: callee.and_then(|item| machines::id(program, item)),
    }
}

fn output(program: &Program<'_>, step: &Step<'_>, name: Option<&str>) -> Output {
    let stream = compiled_stream(program, step, name);
    let types = program.survey.program.as_ref().zip(stream).and_then(|(compiled, id)| compiled.streams.get(id));
    let fields = |ty: &Type| {
        let field =
            |field: &tappet_events::Field| Field { name: field.name.to_string(), ty: shortened(field.ty.to_string()) };
        ty.fields().iter().take(FIELDS_MAX).map(field).collect()
    };
    Output {
        name: name.map(str::to_owned),
        stream,
        fields: types.map(|it| fields(&it.event)).unwrap_or_default(),
        key: types.map(|it| fields(&it.key)).unwrap_or_default(),
    }
}

fn compiled_stream(program: &Program<'_>, step: &Step<'_>, output: Option<&str>) -> Option<StreamId> {
    let span = match step.form {
        Form::Input => return input_stream(program, step.declared),
        Form::Output => step.ports.first()?.argument?.without_parentheses().span,
        Form::By(_) | Form::Call(..) => step.whole,
    };
    let Meaning::Streams(streams) = program.meaning(span)? else { return None };
    streams.iter().find(|(name, _)| output.is_none() || name.as_deref() == output).map(|&(_, stream)| stream)
}

pub fn input_stream(program: &Program<'_>, name: &str) -> Option<StreamId> {
    program.survey.program.as_ref()?.inputs.iter().find(|input| input.spec.name == name).map(|input| input.stream)
}
