//! An operator's pipe takes the place of each call.

use super::Expander;
use super::printed::{Printed, with_stages_on_lines};
use super::scope::{Deferred, Meaning, Scope};
use super::uses::Site;
use crate::check::Kind;
use crate::syntax::Precedence;
use crate::syntax::ast::*;
use crate::syntax::node::Node;

impl<'a> Expander<'a> {
    pub(super) fn inline(&mut self, site: &Site<'_, 'a>, operator: &'a Operator) -> Printed {
        let mut inner = self.scope_for(site);
        for (parameter, value) in site.given() {
            let outer = site.scope_of(value, &inner);
            let meaning = match parameter.kind {
                ParameterKind::Function(_) => Meaning::Function(Deferred::new(value, &outer)),
                ParameterKind::Summary => Meaning::Summary(Deferred::new(value, &outer)),
                _ => Meaning::Text(self.operator_argument(site, parameter, value, &outer, &inner)),
            };
            inner.bind(&parameter.name.text, meaning);
        }
        let remarks = self.remarks(site, site.whole.span);
        self.pending.extend((!remarks.is_empty()).then_some(remarks));
        self.path.push(site.call.span);
        let is_split = site.first.is_some_and(|first| self.is_split(first.span, site.call.span));
        let printed = self.pipe(&operator.body, is_split, &inner);
        self.path.pop();
        self.substituted(printed)
    }

    /// An operator's body, with each stage on a line of its own if the call was.
    fn pipe(&mut self, body: &'a Expr, is_split: bool, scope: &Scope<'a>) -> Printed {
        let mut printed = self.expr(body, scope);
        if is_split && printed.precedence == Precedence::Pipe {
            printed.text = with_stages_on_lines(&printed.text);
        }
        printed
    }

    /// A stream or a constant. It gets a `let` if it is not used exactly once, or needs its parameter's type.
    fn operator_argument(
        &mut self,
        site: &Site<'_, 'a>,
        parameter: &'a Parameter,
        value: &'a Expr,
        outer: &Scope<'a>,
        inner: &Scope<'a>,
    ) -> Printed {
        let printed = self.expr(value, outer);
        let mut uses = 0;
        Node::Item(site.item).visit(&mut |node| match node {
            Node::Expr(Expr { kind: ExprKind::Name(name), .. }) if name.text == parameter.name.text => uses += 1,
            // In a type, a stream can only be named.
            Node::Type(Type { kind: TypeKind::Of(_), .. }) => uses += 2,
            _ => {}
        });
        let is_stream = self.trace.streams.contains(&value.span);
        let annotation = if is_stream { String::new() } else { self.annotation(parameter, value, outer, inner) };
        if annotation.is_empty() && (!is_stream || uses == 1 || !printed.text.contains(['|', '('])) {
            return printed;
        }
        let name = self.names.fresh(Kind::Value, &format!("{}_{}", site.signature.name.text, parameter.name.text));
        self.pending.push(format!("let {name}{annotation} = {}", printed.portable().at_least(Precedence::Pipe)));
        Printed::atom(name)
    }
}
