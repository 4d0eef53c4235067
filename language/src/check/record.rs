//! Records: making them, and reading their fields.

use std::sync::Arc;

use tappet_events::{Field, Type};

use super::layers::Layers;
use super::scope::Scope;
use super::types::{self, describe, field_names, field_type, is_record};
use super::{Checked, Checker, all, build};
use crate::Diagnostic;
use crate::diagnostic::listed;
use crate::ir::{Expr, Op};
use crate::source::Span;
use crate::syntax::ast::{Entry, Name};

pub type Fields = Vec<(Arc<str>, Expr)>;

impl<'a> Checker<'a> {
    /// A record literal. If a type is `wanted`, each field that is named must be one of its fields.
    pub(super) fn record(
        &mut self,
        entries: &'a [Entry],
        span: Span,
        wanted: Option<&Type>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let values = all(entries.iter().map(|entry| self.entry(entry, wanted, scope)))?;
        let mut layers = Layers::default();
        let mut fields = Fields::new();
        for (entry, value) in entries.iter().zip(self.settle_order(values, &mut layers)) {
            let added = match entry_name(entry) {
                Some(name) => vec![(name.text.as_str().into(), value)],
                None => self.take_apart(value, &mut layers),
            };
            self.work += added.len() * (1 + fields.len() / 64);
            for (name, value) in added {
                match fields.iter_mut().find(|(earlier, _)| *earlier == name) {
                    Some(earlier) => earlier.1 = value,
                    None => fields.push((name, value)),
                }
            }
            if fields.len() > crate::limits::TYPE_PARTS_MAX {
                break;
            }
        }
        let record = build::record(fields);
        self.within_limits(&record.ty, span)?;
        Ok(layers.close(record))
    }

    fn entry(&mut self, entry: &'a Entry, wanted: Option<&Type>, scope: &Scope<'a>) -> Checked<Expr> {
        let (Entry::Named(_, value) | Entry::Bare(value) | Entry::Spread(value)) = entry;
        match (entry_name(entry), wanted) {
            (Some(name), Some(wanted)) => match field_type(wanted, &name.text) {
                Some(ty) => self.typed(value, ty, scope),
                None => self.fail(no_field("the record that is expected here", wanted, name)),
            },
            (Some(_), None) => self.expression(value, scope),
            (None, _) => match self.expression(value, scope)? {
                record if is_record(record.ty.required()) => Ok(record),
                other => {
                    let error = Diagnostic::error(format!("expected a record, found {}", describe(&other.ty)));
                    self.fail(error.at(value.span).hint("a record is written `{ name: value }`"))
                }
            },
        }
    }

    /// The fields of a record, as code that can be run in any order. Those of a null record are null.
    pub(super) fn take_apart(&mut self, record: Expr, layers: &mut Layers) -> Fields {
        let record = layers.hoist(record);
        let names: Vec<_> = record.ty.required().fields().iter().map(|field| field.name.clone()).collect();
        self.work += names.len();
        let values = match record.op {
            Op::Record(values) => self.settle_order(values, layers),
            Op::Constant(tappet_events::Value::Record(values)) if !record.ty.is_optional() => values
                .into_iter()
                .zip(record.ty.fields())
                .map(|(it, field)| build::constant(it, field.ty.clone()))
                .collect(),
            _ => {
                let record = self.share(record, layers);
                (0..names.len()).map(|index| self.field_at(record.clone(), index)).collect()
            }
        };
        names.into_iter().zip(values).collect()
    }

    /// The wanted fields in their order and types. The others are still worked out, as they may fault.
    pub(super) fn select_fields(&mut self, fields: Fields, wanted: &[Field], layers: &mut Layers) -> Fields {
        let mut selected = vec![None; wanted.len()];
        self.work += wanted.len() * fields.len() / 256;
        for (name, value) in fields {
            match wanted.iter().position(|field| field.name == name) {
                Some(index) => selected[index] = Some((name, self.convert(value, &wanted[index].ty))),
                None => layers.perform(value),
            }
        }
        selected.into_iter().flatten().collect()
    }

    /// The record with one more field, at the end.
    pub(super) fn with_fields(&mut self, record: Expr, more: Fields) -> Expr {
        if more.is_empty() {
            return record;
        }
        let mut layers = Layers::default();
        let mut fields = self.take_apart(record, &mut layers);
        fields.extend(more);
        layers.close(build::record(fields))
    }

    /// The record with null for each optional field of `wanted` that it lacks.
    pub(super) fn completed(&mut self, record: Expr, wanted: &Type) -> Expr {
        let lacking = |field: &&Field| field.ty.is_optional() && record.ty.field_index(&field.name).is_none();
        let nulls = wanted.fields().iter().filter(lacking).map(|field| (field.name.clone(), build::null(&field.ty)));
        let nulls = nulls.collect();
        self.with_fields(record, nulls)
    }

    fn field_at(&mut self, record: Expr, index: usize) -> Expr {
        let mut layers = Layers::default();
        let record = self.open(record, &mut layers);
        layers.close(build::field(record, index))
    }

    /// `record.name`, where `record` is written at `span`.
    pub(super) fn field(&mut self, record: Expr, span: Span, name: &Name) -> Checked<Expr> {
        let index = self.field_index(record.ty.required(), span, name)?;
        Ok(self.field_at(record, index))
    }

    pub(super) fn field_index(&mut self, record: &Type, span: Span, name: &Name) -> Checked<usize> {
        self.work += record.fields().len() / 64;
        if let Some(index) = record.field_index(&name.text) {
            return Ok(index);
        }
        if is_record(record) {
            let owner = match self.sources.text(span) {
                "." => "the event".to_owned(),
                _ if self.sources.in_library(span) => "the record".to_owned(),
                written if written.len() <= 40 && !written.contains('\n') => format!("`{written}`"),
                _ => "this record".to_owned(),
            };
            return self.fail(no_field(&owner, record, name));
        }
        let error = Diagnostic::error(format!("{} has no field `{}`", describe(record), name.text)).at(name.span);
        self.fail(match types::is_summary(record) || super::builtin::is_method(&name.text) {
            true => error.hint("a method is called with parentheses, as in `.len()` or `.value()`"),
            false => error,
        })
    }
}

pub fn entry_name(entry: &Entry) -> Option<&Name> {
    match entry {
        Entry::Named(name, _) => Some(name),
        Entry::Bare(value) => value.field_name(),
        Entry::Spread(_) => None,
    }
}

pub fn no_field(owner: &str, record: &Type, name: &Name) -> Diagnostic {
    let fields = match record.fields().len() {
        0 => "it has no fields".to_owned(),
        1 => format!("its only field is {}", listed(field_names(record))),
        _ => format!("its fields are {}", listed(field_names(record))),
    };
    let error = Diagnostic::error(format!("{owner} has no field `{}`", name.text));
    error.label(name.span, "unknown field").note(fields).suggest(&name.text, field_names(record))
}
