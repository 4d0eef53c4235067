//! The pipes as they are written: which steps there are, and what each reads. It needs only the syntax.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use tappet_language::Span;
use tappet_language::limits::{CHECK_DEPTH_MAX, NODES_MAX};
use tappet_language::survey::{BUILT_IN_TYPES, Kind, makes_stream, signature};
use tappet_language::syntax::ast::{self, Expr, ExprKind, Item, ItemKind, Mode, Outputs, ParameterKind, TypeKind};
use tappet_language::syntax::lexer::tokenize;

use crate::machines::transitions;
use crate::program::Program;

/// Twice what compiles, to leave room for inputs and outputs.
const STEPS_MAX: usize = 2 * NODES_MAX;

/// A stream, by the id of the step that makes it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamRef {
    pub node: String,
    #[serde(default)]
    pub output: Option<String>,
}

#[derive(Clone, Copy)]
pub enum Form<'a> {
    Input,
    Output,
    By(&'a Expr),
    /// With the declaration that it calls, unless it is `merge` or unknown.
    Call(&'a ast::Call, Option<&'a Item>),
}

pub struct Step<'a> {
    pub id: String,
    pub form: Form<'a>,
    /// The declaration that it is written in.
    pub item: &'a Item,
    /// That declaration's name.
    pub declared: &'a str,
    /// Its expression with all that feeds it, or the whole of an input or output.
    pub whole: Span,
    /// Without what is piped into it.
    pub own: Span,
    /// Whether its declaration's name stands for it.
    pub is_named: bool,
    pub ports: Vec<Port<'a>>,
    /// The parameters that are not streams, with their arguments.
    pub values: Vec<(&'a ast::Parameter, Option<&'a Expr>)>,
    /// Empty unless its machine names its outputs.
    pub outputs: Vec<&'a str>,
}

pub struct Port<'a> {
    pub name: String,
    pub shared: bool,
    pub argument: Option<&'a Expr>,
    pub source: Option<StreamRef>,
}

pub struct Outline<'a> {
    /// Each comes after those that it reads.
    pub steps: Vec<Step<'a>>,
}

impl<'a> Outline<'a> {
    pub fn of(program: &Program<'a>) -> Outline<'a> {
        let mut reader = Reader { program, steps: Vec::new(), streams: HashMap::new(), depth: 0 };
        for item in program.items() {
            reader.declaration(item);
        }
        Outline { steps: reader.steps }
    }

    pub fn step(&self, id: &str) -> Result<&Step<'a>, String> {
        self.steps.iter().find(|step| step.id == id).ok_or_else(|| format!("the program has no step `{id}`"))
    }

    pub fn is_read(&self, id: &str) -> bool {
        self.steps.iter().any(|step| step.reads(id))
    }

    /// Whether events can get from one step to the other, or they are the same.
    pub fn leads(&self, from: &str, to: &str) -> bool {
        let mut reached = vec![from];
        for step in &self.steps {
            if reached.iter().any(|id| step.reads(id)) {
                reached.push(&step.id);
            }
        }
        reached.contains(&to)
    }
}

impl<'a> Step<'a> {
    fn reads(&self, id: &str) -> bool {
        self.ports.iter().any(|port| port.source.as_ref().is_some_and(|source| source.node == id))
    }

    pub fn title(&self) -> &'a str {
        match self.form {
            Form::Input | Form::Output => self.declared,
            Form::By(_) => "by",
            Form::Call(call, _) => &call.name.text,
        }
    }

    pub fn is_merge(&self) -> bool {
        matches!(self.form, Form::Call(call, None) if call.name.text == "merge")
    }
}

/// Whether a parameter of `item` is for a stream. One of a record type may be for a constant instead.
pub fn takes_stream(item: &Item, parameter: &ast::Parameter) -> bool {
    let ParameterKind::Typed(ty) = &parameter.kind else { return matches!(parameter.kind, ParameterKind::Stream) };
    let is_record = match &ty.kind {
        TypeKind::Named(name, _) => !BUILT_IN_TYPES.contains(&name.text.as_str()),
        TypeKind::Record(_) => true,
        TypeKind::Optional(_) | TypeKind::Of(_) => false,
    };
    let is_this = |name: &ast::Name| name.text == parameter.name.text;
    let is_first = signature(item).and_then(|it| it.parameters.first()).is_some_and(|first| is_this(&first.name));
    let is_read = match &item.kind {
        ItemKind::Machine(machine) => {
            transitions(machine).any(|(_, it)| matches!(&it.trigger, ast::Trigger::On(name) if is_this(name)))
        }
        ItemKind::Pattern(pattern) => pattern.steps.iter().any(|step| is_this(&step.stream)),
        _ => false,
    };
    // A machine that is still being drawn has no `on` yet.
    is_record && (is_read || is_first || parameter.mode == Mode::Shared || parameter.default.is_none())
}

/// For each parameter, the index of its argument among `first` and those of the call.
pub fn arrange(parameters: &[ast::Parameter], is_piped: bool, call: &ast::Call) -> Vec<Option<usize>> {
    let mut slots = vec![None; parameters.len()];
    let names = is_piped.then_some(None).into_iter().chain(call.arguments.iter().map(|it| it.name.as_ref()));
    for (index, name) in names.enumerate() {
        let slot = match name {
            Some(name) => parameters.iter().position(|parameter| parameter.name.text == name.text),
            None => slots.iter().position(Option::is_none),
        };
        if let Some(slot) = slot {
            slots[slot].get_or_insert(index);
        }
    }
    slots
}

struct Reader<'p, 'a> {
    program: &'p Program<'a>,
    steps: Vec<Step<'a>>,
    /// What each declaration that has been begun stands for, if it is a stream.
    streams: HashMap<Span, Option<StreamRef>>,
    depth: usize,
}

impl<'a> Reader<'_, 'a> {
    fn declaration(&mut self, item: &'a Item) -> Option<StreamRef> {
        if let Some(known) = self.streams.get(&item.span) {
            return known.clone();
        }
        self.streams.insert(item.span, None);
        let (name, value) = match &item.kind {
            ItemKind::Input(input) => (&input.name, None),
            ItemKind::Let(it) | ItemKind::Output(it) => (&it.name, Some(&it.value)),
            _ => return None,
        };
        // The second of two declarations of one name would have the first's ids.
        self.program.named(Kind::Value, &name.text).first().filter(|first| first.span == item.span)?;
        let owner = Owner { item, name: &name.text, value };
        let stream = match value {
            None => self.add(owner.step(format!("input:{}", name.text), Form::Input, item.span)),
            Some(value) if matches!(item.kind, ItemKind::Output(_)) => {
                let ports = vec![self.port("stream".into(), false, Some(value), owner)];
                self.add(Step { ports, ..owner.step(format!("output:{}", name.text), Form::Output, item.span) })
            }
            Some(value) => self.stream(value, owner),
        };
        self.streams.insert(item.span, stream.clone());
        stream
    }

    fn add(&mut self, step: Step<'a>) -> Option<StreamRef> {
        let stream = StreamRef { node: step.id.clone(), output: step.outputs.first().map(|&name| name.into()) };
        (self.steps.len() < STEPS_MAX).then(|| self.steps.push(step)).map(|()| stream)
    }

    fn port(&mut self, name: String, shared: bool, argument: Option<&'a Expr>, owner: Owner<'a>) -> Port<'a> {
        Port { name, shared, argument, source: argument.and_then(|argument| self.stream(argument, owner)) }
    }

    /// The stream that `expr` makes, if it makes one.
    fn stream(&mut self, expr: &'a Expr, owner: Owner<'a>) -> Option<StreamRef> {
        if self.depth > CHECK_DEPTH_MAX || self.steps.len() >= STEPS_MAX {
            return None;
        }
        self.depth += 1;
        let expr = expr.without_parentheses();
        let stream = match &expr.kind {
            ExprKind::Name(name) => {
                self.program.named(Kind::Value, &name.text).first().and_then(|item| self.declaration(item))
            }
            ExprKind::Field(whole, name) => {
                self.stream(whole, owner).map(|it| StreamRef { output: it.output.and(Some(name.text.clone())), ..it })
            }
            ExprKind::By(from, key) => {
                let ports = vec![self.port("stream".into(), false, Some(from), owner)];
                let between = from.span.end as usize..key.span.start as usize;
                let word = tokenize(expr.span.file, self.program.text, between).0.get(1).map_or(key.span, |it| it.span);
                self.add(Step { ports, own: word.to(key.span), ..self.next_step(owner, Form::By(key), expr) })
            }
            ExprKind::Call(call) => self.call(None, call, expr, owner),
            ExprKind::Pipe(first, call) => self.call(Some(first), call, expr, owner),
            _ => None,
        };
        self.depth -= 1;
        stream
    }

    fn next_step(&self, owner: Owner<'a>, form: Form<'a>, expr: &Expr) -> Step<'a> {
        let earlier = self.steps.iter().filter(|step| step.item.span == owner.item.span).count();
        let is_named = owner.value.is_some_and(|value| value.without_parentheses().span == expr.span);
        Step { is_named, ..owner.step(format!("{}/{earlier}", owner.name), form, expr.span) }
    }

    fn call(
        &mut self,
        first: Option<&'a Expr>,
        call: &'a ast::Call,
        expr: &Expr,
        owner: Owner<'a>,
    ) -> Option<StreamRef> {
        let declared = self.program.named(Kind::Callable, &call.name.text);
        let callee = declared.iter().copied().find(|item| makes_stream(item));
        let is_unknown = declared.iter().all(|item| matches!(item.kind, ItemKind::Broken(_)));
        let arguments: Vec<_> = first.into_iter().chain(call.arguments.iter().map(|it| &it.value)).collect();
        let sources: Vec<_> = arguments.iter().map(|argument| self.stream(argument, owner)).collect();
        let is_merge = declared.is_empty() && call.name.text == "merge";
        // A name such as `join` is a function too, and an unknown one may be.
        let is_certain = is_merge || (callee.is_some() && declared.len() == 1);
        if !is_certain && (sources.iter().all(Option::is_none) || (callee.is_none() && !is_unknown)) {
            return None;
        }
        let mut step = Step { own: call.span, ..self.next_step(owner, Form::Call(call, callee), expr) };
        let Some(callee) = callee else {
            let streams = arguments.into_iter().zip(sources).filter(|(_, source)| is_merge || source.is_some());
            step.ports.extend(streams.enumerate().map(|(index, (argument, source))| Port {
                name: format!("stream{}", index + 1),
                shared: false,
                argument: Some(argument),
                source,
            }));
            return self.add(step);
        };
        let parameters = &signature(callee)?.parameters;
        for (parameter, slot) in parameters.iter().zip(arrange(parameters, first.is_some(), call)) {
            let (argument, source) = (slot.map(|at| arguments[at]), slot.and_then(|at| sources[at].clone()));
            let is_constant = argument.is_some_and(|it| matches!(it.kind, ExprKind::Record(_)));
            let is_typed = matches!(parameter.kind, ParameterKind::Typed(_));
            if (is_typed && source.is_some()) || (takes_stream(callee, parameter) && !is_constant) {
                let (name, shared) = (parameter.name.text.clone(), parameter.mode == Mode::Shared);
                step.ports.push(Port { name, shared, argument, source });
            } else {
                step.values.push((parameter, argument));
            }
        }
        step.outputs = self.output_names(callee, 0);
        self.add(step)
    }

    fn output_names(&self, callee: &'a Item, depth: usize) -> Vec<&'a str> {
        match &callee.kind {
            ItemKind::Machine(ast::Machine { outputs: Outputs::Named(names), .. })
            | ItemKind::Pattern(ast::Pattern { outputs: Outputs::Named(names), .. }) => {
                names.iter().map(|(name, _)| name.text.as_str()).collect()
            }
            ItemKind::Operator(operator) if depth < CHECK_DEPTH_MAX => {
                match &operator.body.without_parentheses().kind {
                    ExprKind::Call(last) | ExprKind::Pipe(_, last) => {
                        self.program.callee(last).map_or(Vec::new(), |inner| self.output_names(inner, depth + 1))
                    }
                    _ => Vec::new(),
                }
            }
            _ => Vec::new(),
        }
    }
}

/// The declaration that is being read.
#[derive(Clone, Copy)]
struct Owner<'a> {
    item: &'a Item,
    name: &'a str,
    value: Option<&'a Expr>,
}

impl<'a> Owner<'a> {
    fn step(self, id: String, form: Form<'a>, span: Span) -> Step<'a> {
        Step {
            id,
            form,
            item: self.item,
            declared: self.name,
            whole: span,
            own: span,
            is_named: true,
            ports: Vec::new(),
            values: Vec::new(),
            outputs: Vec::new(),
        }
    }
}
