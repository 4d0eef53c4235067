//! The calls that are written out, and their arguments.

use super::Expander;
use super::printed::Printed;
use super::scope::Scope;
use crate::check::{Kind, signature};
use crate::ir;
use crate::source::Span;
use crate::syntax::ast::*;

/// Whether each use of it is written out, so that the declaration itself is not.
pub fn is_expanded(item: &Item) -> bool {
    match &item.kind {
        ItemKind::Machine(machine) => {
            machine.signature.parameters.iter().any(|it| !matches!(it.kind, ParameterKind::Typed(_)))
        }
        other => matches!(other, ItemKind::Operator(_)),
    }
}

/// A call, with the argument that is written for each parameter.
pub struct Site<'s, 'a> {
    pub item: &'a Item,
    pub signature: &'a Signature,
    pub whole: &'a Expr,
    /// What comes before the `|`.
    pub first: Option<&'a Expr>,
    pub call: &'a Call,
    arguments: Vec<Option<&'a Expr>>,
    scope: &'s Scope<'a>,
}

impl<'a> Site<'_, 'a> {
    /// Each parameter, with its argument or its default.
    pub fn given(&self) -> impl Iterator<Item = (&'a Parameter, &'a Expr)> {
        let pairs = self.signature.parameters.iter().zip(&self.arguments);
        pairs.filter_map(|(parameter, argument)| Some((parameter, argument.or(parameter.default.as_ref())?)))
    }

    /// A default is in the scope of the parameters before it.
    pub fn scope_of(&self, value: &Expr, inner: &Scope<'a>) -> Scope<'a> {
        if self.whole.span.contains(value.span) { self.scope.clone() } else { inner.clone() }
    }
}

impl<'a> Expander<'a> {
    pub(super) fn expanded_use(
        &mut self,
        whole: &'a Expr,
        first: Option<&'a Expr>,
        call: &'a Call,
        scope: &Scope<'a>,
    ) -> Option<Printed> {
        let used = *self.trace.uses.get(&[&self.path[..], &[call.span]].concat())?;
        let item = Some(self.names.item(used.declaration)).filter(|item| is_expanded(item))?;
        let signature = signature(item)?;
        let mut arguments = vec![None; signature.parameters.len()];
        let written = call.arguments.iter().map(|argument| (argument.name.as_ref(), &argument.value));
        for (name, value) in first.map(|first| (None, first)).into_iter().chain(written) {
            let slot = match name {
                Some(name) => signature.parameters.iter().position(|parameter| parameter.name.text == name.text),
                None => arguments.iter().position(Option::is_none),
            };
            arguments[slot?] = Some(value);
        }
        let site = Site { item, signature, whole, first, call, arguments, scope };
        match (&item.kind, self.program.nodes.get(used.node)) {
            (ItemKind::Machine(machine), Some(ir::Node::Machine(built))) => {
                Some(self.instantiate(&site, machine, built))
            }
            (ItemKind::Operator(operator), _) => Some(self.inline(&site, operator)),
            _ => None,
        }
    }

    /// An empty scope, whose locals will hide nothing that the arguments read.
    pub(super) fn scope_for(&self, site: &Site<'_, 'a>) -> Scope<'a> {
        let mut inner = Scope::default();
        for (_, value) in site.given().filter(|(_, value)| !self.trace.streams.contains(&value.span)) {
            if site.whole.span.contains(value.span) {
                inner.protect(self.reads(value, site.scope));
            }
        }
        inner
    }

    /// The comments between the call's arguments, which would otherwise go with it.
    pub(super) fn remarks(&self, site: &Site<'_, 'a>, within: Span) -> String {
        self.comments_in(within, &site.arguments.iter().flatten().map(|it| it.span).collect::<Vec<_>>())
    }

    /// `: type`, unless it is plain that the constant has its parameter's type already.
    pub(super) fn annotation(
        &mut self,
        parameter: &'a Parameter,
        value: &Expr,
        outer: &Scope<'a>,
        inner: &Scope<'a>,
    ) -> String {
        let ParameterKind::Typed(ty) = &parameter.kind else { return String::new() };
        let edits = self.ty(ty, inner);
        let wanted = self.spliced(ty.span, edits);
        if self.evident_type(value, outer) == Some(&wanted) { String::new() } else { format!(": {wanted}") }
    }

    fn evident_type(&self, value: &Expr, scope: &Scope<'a>) -> Option<&'a str> {
        Some(match &value.kind {
            ExprKind::Bool(_) => "bool",
            ExprKind::Int(_) => "int",
            ExprKind::Float(_) => "float",
            ExprKind::Duration(_) => "duration",
            ExprKind::Text(_) => "text",
            ExprKind::Name(name) if scope.value(&name.text).is_some() => {
                // It is a parameter of the operator that holds it.
                let holder = self.names.item(self.trace.uses.get(&self.path)?.declaration);
                match &signature(holder)?.parameters.iter().find(|it| it.name.text == name.text)?.kind {
                    ParameterKind::Typed(ty) if holder.span.contains(name.span) => self.sources.text(ty.span),
                    _ => return None,
                }
            }
            ExprKind::Name(name) => match &self.names.declaration(Kind::Value, name)?.kind {
                ItemKind::Let(it) | ItemKind::Param(it) => match &it.ty {
                    Some(ty) => self.sources.text(ty.span),
                    None => return self.evident_type(&it.value, &Scope::default()),
                },
                _ => return None,
            },
            _ => return None,
        })
    }
}
