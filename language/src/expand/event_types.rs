//! Names for the types of streams.

use std::collections::{BTreeMap, HashMap};

use tappet_events::Type;

use super::names::{Names, capitalised};
use super::scope::{Meaning, Scope};
use super::{Expander, Trace};
use crate::check::{Kind, is_never, with_time};
use crate::ir::{self, StreamId};
use crate::load::Sources;
use crate::syntax::ast::{self, ExprKind, ItemKind, Outputs, TypeKind};
use crate::syntax::node::Node;

pub struct EventTypes {
    /// The `event`s of the new file, by name.
    declared: BTreeMap<String, Type>,
    /// The streams whose `event` is known. Two `event`s can have the same fields, so a type does not tell.
    of_stream: HashMap<StreamId, String>,
}

impl EventTypes {
    pub fn new(program: &ir::Program, trace: &Trace, names: &Names<'_>) -> EventTypes {
        let declared = trace.events.iter().filter_map(|(item, ty)| Some((names.of_item(*item)?.clone(), ty.clone())));
        let mut types = EventTypes { declared: declared.collect(), of_stream: HashMap::new() };
        let mut name_stream = |stream: StreamId, written: &ast::Type| {
            if let TypeKind::Named(name, _) = &written.kind {
                types.of_stream.insert(stream, names.global(Kind::Type, name));
            }
        };
        for (input, written) in program.inputs.iter().zip(names.inputs()) {
            name_stream(input.stream, &written.ty);
        }
        for used in trace.uses.values() {
            if let ItemKind::Machine(ast::Machine { outputs, .. }) | ItemKind::Pattern(ast::Pattern { outputs, .. }) =
                &names.item(used.declaration).kind
                && let ir::Node::Machine(machine) = &program.nodes[used.node]
            {
                match outputs {
                    Outputs::Inferred => {}
                    Outputs::One(ty) => name_stream(machine.outputs[0], ty),
                    Outputs::Named(all) => {
                        machine.outputs.iter().zip(all).for_each(|(stream, (_, ty))| name_stream(*stream, ty));
                    }
                }
            }
        }
        types
    }

    /// The type as a program writes it.
    pub fn written(&self, ty: &Type) -> String {
        let mut named = self.declared.iter().filter(|(_, declared)| *declared == ty);
        if let (Some((name, _)), None) = (named.next(), named.next()) {
            return name.clone();
        }
        match ty {
            Type::Optional(inner) if is_never(inner) => "type(null)".to_owned(),
            Type::List(element) if is_never(element) => "type([])".to_owned(),
            Type::Optional(inner) => format!("{}?", self.written(inner)),
            Type::List(element) => format!("list<{}>", self.written(element)),
            Type::Queue(element) => format!("queue<{}>", self.written(element)),
            Type::Set(element) => format!("set<{}>", self.written(element)),
            Type::Map(key, value) => format!("map<{}, {}>", self.written(key), self.written(value)),
            Type::Record(_) => self.fields(ty),
            scalar => scalar.to_string(),
        }
    }

    fn fields(&self, record: &Type) -> String {
        let fields: Vec<_> =
            record.fields().iter().map(|it| format!("{}: {}", it.name, self.written(&it.ty))).collect();
        format!("{{ {} }}", fields.join(", "))
    }
}

impl<'a> Expander<'a> {
    /// The name of the `event` that a stream carries, which is declared if there is none yet.
    pub(super) fn event_of(&mut self, mut stream: StreamId) -> String {
        let program = self.program;
        let event = &program.streams[stream].event;
        let mut made_by = "";
        // Goes upstream for as long as events are passed on whole.
        for node in program.nodes.iter().rev() {
            match node {
                _ if self.event_types.of_stream.contains_key(&stream) => break,
                ir::Node::By(by) if by.to == stream => stream = by.from,
                ir::Node::Machine(machine) if machine.outputs.contains(&stream) => {
                    made_by = &machine.name;
                    let mut sources = machine.ports.iter().map(|port| port.stream);
                    stream = sources.find(|&source| program.streams[source].event == *event).unwrap_or(stream);
                }
                _ => {}
            }
        }
        let types = &self.event_types;
        let known =
            types.of_stream.get(&stream).filter(|it| types.declared.get(*it).map(with_time).as_ref() == Some(event));
        if let Some(name) = known {
            return name.clone();
        }
        let input = program.inputs.iter().find(|input| input.stream == stream);
        // A node is named `stream.machine`, and then `#2` if need be.
        let maker = input.map_or(made_by.rsplit('.').next().unwrap_or_default(), |input| &input.spec.name);
        let name =
            self.names.fresh(Kind::Type, &format!("{}Event", capitalised(maker.split('#').next().unwrap_or(""))));
        self.pending.push(format!("event {name} {}", self.event_types.fields(event)));
        self.event_types.of_stream.insert(stream, name.clone());
        self.event_types.declared.insert(name.clone(), event.clone());
        name
    }

    /// What to write for a `type(…)` that names a stream's event, or that only the library may write.
    pub(super) fn known_type(&self, ty: &ast::Type, scope: &Scope<'a>) -> Option<String> {
        let TypeKind::Of(value) = &ty.kind else { return None };
        if let ExprKind::Name(name) = &value.kind
            && let Some(Meaning::Port(_, event)) = scope.value(&name.text)
        {
            // An `event` without `time` gains one only as a stream.
            return self.event_types.declared.get(event)?.field_index("time").map(|_| event.clone());
        }
        let types = self.trace.types(ty.span, &self.path).filter(|_| is_library_only(value, self.sources))?;
        types.first().map(|ty| self.event_types.written(ty))
    }
}

/// Whether it calls something that a program cannot.
pub fn is_library_only(expr: &ast::Expr, sources: &Sources) -> bool {
    let mut found = false;
    Node::Expr(expr).visit(&mut |node| {
        if let Node::Expr(ast::Expr { kind: ExprKind::Call(call), .. }) = node {
            found |= call.name.text == "required" || call.name.text.starts_with('_');
        }
    });
    found && sources.in_library(expr.span)
}
