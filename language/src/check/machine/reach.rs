//! How far the library's windows and joins, and overlapping patterns, look.

use tappet_events::{Type, Value};

use super::Use;
use crate::check::code::NodeCode;
use crate::check::scope::Binding;
use crate::check::{Checked, Checker, build};
use crate::ir::{Period, Reach};
use crate::syntax::ast::{Item, ItemKind};

impl<'a> Checker<'a> {
    /// Only the library's own declarations are vouched for: a program's `tumbling` may do anything.
    pub(super) fn reach(&mut self, item: &'a Item, used: &Use<'a>) -> Checked<Reach> {
        let parameters = || used.machine.signature.parameters.iter().zip(&used.bindings);
        let constant = |name: &str| match parameters().find(|(parameter, _)| parameter.name.text == name)? {
            (_, Binding::Value(value)) => build::value_of(value),
            _ => None,
        };
        let span = |name: &str| if let Value::Duration(span) = constant(name)? { Some(*span) } else { None };
        let reach = match &item.kind {
            ItemKind::Pattern(pattern) if pattern.overlapping => {
                let code = NodeCode { key: used.key.clone(), ..NodeCode::default() };
                let (within, _) = self.in_node(code, |checker| {
                    let scope = checker.bind_parameters(used)?;
                    checker.constant_value(&pattern.within, &Type::Duration, &scope)
                });
                if let Value::Duration(span) = within? { Some(Reach::Forward(span)) } else { None }
            }
            ItemKind::Machine(machine) if self.sources.in_library(item.span) => {
                match machine.signature.name.text.as_str() {
                    "tumbling" => constant("period").and_then(Period::of).map(Reach::Tumbling),
                    "hopping" => span("span").zip(span("every")).map(|(span, every)| Reach::Hopping { span, every }),
                    "sliding" => span("span").map(Reach::Back),
                    "join" => span("within").map(Reach::Back),
                    "left_join" => span("within").map(Reach::Around),
                    _ => None,
                }
            }
            _ => None,
        };
        Ok(reach.unwrap_or(Reach::Unknown))
    }
}
