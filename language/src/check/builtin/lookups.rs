//! Reading one element of a collection, and `in`.

use tappet_events::{Type, Value};

use crate::Diagnostic;
use crate::check::arithmetic::unsuitable;
use crate::check::call::{Argument, Callee};
use crate::check::layers::Layers;
use crate::check::logic::balanced;
use crate::check::names::Kind;
use crate::check::scope::Scope;
use crate::check::types::{describe, fits, is_sequence, unify};
use crate::check::{Checked, Checker, Reported, build};
use crate::ir::{BinaryOp, Comparison, Expr};
use crate::source::Span;
use crate::syntax::ast;

pub const METHODS: [&str; 13] = [
    "len",
    "is_empty",
    "get",
    "front",
    "first",
    "back",
    "last",
    "contains",
    "contains_key",
    "first_key",
    "last_key",
    "key_after",
    "key_before",
];

/// The longest constant list that `in` compares with one element at a time. A longer one becomes a set.
const COMPARED_ELEMENTS_MAX: usize = 6;

/// The type of a collection's positions or keys.
pub fn position_type(collection: &Type) -> Type {
    collection.element().filter(|_| !is_sequence(collection)).cloned().unwrap_or(Type::Int)
}

impl<'a> Checker<'a> {
    pub(super) fn look_up(
        &mut self,
        collection: Expr,
        callee: Callee<'a>,
        arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
        layers: &mut Layers,
    ) -> Checked<Expr> {
        let (name, ty) = (callee.text(), collection.ty.clone());
        let (is_sequence, is_set) = (is_sequence(&ty), matches!(ty, Type::Set(_)));
        if matches!(name, "get" | "contains" | "contains_key" | "key_after" | "key_before") {
            let [argument] = self.positional(callee, arguments)?;
            return match name {
                "contains" | "contains_key" if name == "contains" || !is_sequence => {
                    let element = self.argument_value(argument, scope)?;
                    self.membership(element, collection, callee.span)
                }
                "get" if !is_set => {
                    let (collection, position) = self.position(collection, argument, scope, layers)?;
                    Ok(build::get(collection, position))
                }
                "key_after" | "key_before" if !is_sequence => {
                    let (table, key) = self.position(collection, argument, scope, layers)?;
                    Ok(build::next_key(table, Some(key), name == "key_before"))
                }
                _ => self.no_method(&ty, callee),
            };
        }
        let [] = self.positional(callee, arguments)?;
        Ok(match name {
            "len" => build::length(collection),
            "is_empty" => build::compare(Comparison::Equal, build::length(collection), build::int(0)),
            "front" | "first" if is_sequence => build::get(collection, build::int(0)),
            "back" | "last" if is_sequence => {
                let collection = self.share(collection, layers);
                let last =
                    self.operate(BinaryOp::Subtract, build::length(collection.clone()), build::int(1), Type::Int);
                let last = self.keep(last, layers);
                build::get(collection, last)
            }
            "first" | "last" if is_set => build::next_key(collection, None, name == "last"),
            "first_key" | "last_key" if !is_sequence => build::next_key(collection, None, name == "last_key"),
            _ => return self.no_method(&ty, callee),
        })
    }

    /// A position or key in the collection. A null one makes the result null, unless a key can be null.
    fn position(
        &mut self,
        collection: Expr,
        argument: Argument<'a>,
        scope: &Scope<'a>,
        layers: &mut Layers,
    ) -> Checked<(Expr, Expr)> {
        let ty = position_type(&collection.ty);
        let span = argument.span;
        let position = self.argument_or_null(argument, &ty, scope)?;
        if is_sequence(&collection.ty) {
            self.warn_of_negative_position(&position, span);
        }
        Ok(if ty.is_optional() { (collection, position) } else { self.open_pair(collection, position, layers) })
    }

    /// `collection[position]`.
    pub(in crate::check) fn index(
        &mut self,
        collection: &'a ast::Expr,
        position: &'a ast::Expr,
        span: Span,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let mut layers = Layers::default();
        let collection = self.expression(collection, scope)?;
        let collection = self.open(collection, &mut layers);
        if !is_sequence(&collection.ty) && !matches!(collection.ty, Type::Map(..)) {
            let error = Diagnostic::error(format!("{} cannot be indexed", describe(&collection.ty))).at(span);
            return self.fail(error.note("only a list, a queue or a map can"));
        }
        let (collection, position) = self.position(collection, Argument::written(position), scope, &mut layers)?;
        Ok(layers.close(build::get(collection, position)))
    }

    /// `needle in haystack`.
    pub(in crate::check) fn membership(&mut self, needle: Expr, haystack: Expr, span: Span) -> Checked<Expr> {
        let error = unsuitable(ast::BinaryOp::In, &needle.ty, &haystack.ty, span);
        let mut layers = Layers::default();
        let (mut needle, haystack) = self.settle_pair(needle, haystack, &mut layers);
        if (needle.ty.required(), haystack.ty.required()) == (&Type::Text, &Type::Text) {
            // A span in the library's first file, so that a program's own `contains` is not found.
            let library = self.declarations_of(Kind::Callable, "contains", Span::default())?;
            let Some(contains) = library.first() else { return self.fail(error) };
            let call =
                self.matched(contains, vec![Argument::ready(haystack, span), Argument::ready(needle, span)], span)?;
            return self.call_declared(call, &Scope::default()).map(|found| layers.close(found));
        }
        let haystack = self.open(haystack, &mut layers);
        let Some(element) = haystack.ty.element().cloned() else { return self.fail(error) };
        if !element.is_optional() {
            needle = self.open(needle, &mut layers);
        }
        let found = match unify(&element, &needle.ty) {
            Some(ty) if is_sequence(&haystack.ty) => self.in_sequence(needle, haystack, &ty, &mut layers)?,
            _ if !is_sequence(&haystack.ty) && fits(&needle.ty, &element) => {
                let key = self.convert(needle, &element);
                self.in_table(key, haystack, &mut layers)
            }
            _ => return self.fail(error),
        };
        Ok(layers.close(found))
    }

    fn in_sequence(&mut self, needle: Expr, sequence: Expr, ty: &Type, layers: &mut Layers) -> Checked<Expr> {
        let element = sequence.ty.element().cloned().ok_or(Reported)?;
        let needle = self.share(needle, layers);
        if let Some(Value::List(values)) = build::value_of(&sequence) {
            if values.len() <= COMPARED_ELEMENTS_MAX {
                let equals =
                    |value: &Value| self.equal(needle.clone(), build::constant(value.clone(), element.clone()), ty);
                let tests: Vec<_> = values.iter().map(equals).collect();
                return Ok(if tests.is_empty() { build::boolean(false) } else { balanced(tests, &mut build::or) });
            }
            // NaN is in no list, but can be in a set.
            if ty.is_key() && !element.holds(&|part| *part == Type::Float) {
                let (set, key) = (self.convert(sequence, &Type::Set(ty.clone().into())), self.convert(needle, ty));
                return Ok(self.is_present(build::get(set, key)));
            }
        }
        self.search(sequence, layers, |checker, item| Ok(checker.equal(needle, item, ty)))
    }

    fn in_table(&mut self, key: Expr, table: Expr, layers: &mut Layers) -> Expr {
        if !build::held_type(&table.ty).is_optional() {
            return self.is_present(build::get(table, key));
        }
        // A null value looks like no value, so go by the keys: is this the first, or the one after its predecessor?
        let (table, key) = (self.share(table, layers), self.keep(key, layers));
        let ty = key.ty.clone().optional();
        let before = self.or_else(build::next_key(table.clone(), Some(key.clone()), true), key.clone());
        let is_next = self.equal(build::next_key(table.clone(), Some(before), false), key.clone(), &ty);
        let is_first = self.equal(build::next_key(table.clone(), None, false), key, &ty);
        build::and(
            build::compare(Comparison::Greater, build::length(table), build::int(0)),
            build::or(is_first, is_next),
        )
    }
}
