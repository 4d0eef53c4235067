//! Written types to types.

use tappet_events::Type;

use super::names::Kind;
use super::scope::{Binding, Scope};
use super::types::{self, describe};
use super::{Checked, Checker, Reported, all};
use crate::Diagnostic;
use crate::ir::TYPE_WORDS_MAX;
use crate::limits::{TYPE_DEPTH_MAX, TYPE_PARTS_MAX};
use crate::source::Span;
use crate::syntax::ast::{self, TypeKind};

pub const BUILT_IN: [&str; 10] = ["int", "float", "bool", "text", "time", "duration", "list", "queue", "set", "map"];

impl<'a> Checker<'a> {
    pub(super) fn resolve(&mut self, written: &'a ast::Type, scope: &Scope<'a>) -> Checked<Type> {
        let ty = self.descend(written.span, |checker| match &written.kind {
            TypeKind::Named(name, arguments) => checker.named_type(name, arguments, scope),
            TypeKind::Optional(inner) => Ok(checker.resolve(inner, scope)?.optional()),
            TypeKind::Record(fields) => checker.record_type(fields, scope),
            TypeKind::Of(value) => checker.type_of(|checker| checker.expression(value, scope)),
        })?;
        if let TypeKind::Of(_) = written.kind {
            self.trace_types(written.span, [&ty]);
        }
        self.within_limits(&ty, written.span).map(|()| ty)
    }

    pub(super) fn record_type(&mut self, fields: &'a [ast::FieldDeclaration], scope: &Scope<'a>) -> Checked<Type> {
        let types = all(fields.iter().map(|field| self.resolve(&field.ty, scope)));
        self.distinct(fields.iter().map(|field| &field.name))?;
        Ok(Type::record(fields.iter().map(|field| field.name.text.as_str()).zip(types?)))
    }

    fn named_type(&mut self, name: &'a ast::Name, arguments: &'a [ast::Type], scope: &Scope<'a>) -> Checked<Type> {
        let types = all(arguments.iter().map(|argument| self.resolve(argument, scope)))?;
        Ok(match (name.text.as_str(), &types[..]) {
            ("int", []) => Type::Int,
            ("float", []) => Type::Float,
            ("bool", []) => Type::Bool,
            ("text", []) => Type::Text,
            ("time", []) => Type::Time,
            ("duration", []) => Type::Duration,
            ("wide", []) if self.sources.in_library(name.span) => Type::Wide,
            ("list", [element]) => Type::List(element.clone().into()),
            ("queue", [element]) => Type::Queue(element.clone().into()),
            ("set", [element]) => {
                self.require_key(element, arguments[0].span, "a set's element")?;
                Type::Set(element.clone().into())
            }
            ("map", [key, value]) => {
                self.require_key(key, arguments[0].span, "a map's key")?;
                Type::Map(key.clone().into(), value.clone().into())
            }
            (collection @ ("list" | "queue" | "set"), _) => {
                return self.error(name.span, format!("`{collection}` takes one type, as in `{collection}<int>`"));
            }
            ("map", _) => return self.error(name.span, "`map` takes two types, as in `map<text, int>`"),
            (other, [_, ..]) => return self.error(name.span, format!("`{other}` takes no types in `<…>`")),
            (_, []) => return self.declared_type(name),
        })
    }

    fn declared_type(&mut self, name: &'a ast::Name) -> Checked<Type> {
        if let Some(item) = self.declarations_of(Kind::Type, &name.text, name.span)?.first() {
            return if let Binding::Type(ty) = self.global(item, name)? { Ok(ty) } else { Err(Reported) };
        }
        self.unknown(Kind::Type, name, BUILT_IN.to_vec())
    }

    pub(super) fn require_key(&mut self, ty: &Type, span: Span, what: &str) -> Checked<()> {
        if ty.is_key() && !ty.holds(&|part| types::summary_number(part).is_some()) {
            return Ok(());
        }
        let error = Diagnostic::error(format!("{what} cannot be {}", describe(ty))).at(span);
        self.fail(error.note("collections and summaries have no order"))
    }

    pub(super) fn within_limits(&mut self, ty: &Type, span: Span) -> Checked<()> {
        let too_wide = |part: &Type| part.words() > TYPE_WORDS_MAX;
        match types::parts(ty) {
            Some(parts) if parts <= TYPE_WORDS_MAX / 2 || !ty.holds(&too_wide) => {
                // Records are searched field by field.
                self.work += parts / 4 + ty.fields().len().pow(2) / 256;
                Ok(())
            }
            _ => self.fail(Diagnostic::error("this type is too large").at(span).note(format!(
                "the limits are {TYPE_PARTS_MAX} parts, {TYPE_DEPTH_MAX} levels, and {TYPE_WORDS_MAX} words of 8 bytes"
            ))),
        }
    }
}
