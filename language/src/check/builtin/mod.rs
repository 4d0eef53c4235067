//! The functions and methods that work on many types, and so are part of the compiler.
//!
//! A method here takes `items.name(…)` from a program's own `fn name`, so a new one would change the meaning of
//! released programs. Add it to the library instead, as `drop_while` is, where a program's own name wins.

mod changes;
mod lists;
mod lookups;
mod range;

use tappet_events::Type;

use super::call::{Argument, Callee};
use super::code::Site;
use super::function::counted;
use super::layers::Layers;
use super::scope::Scope;
use super::types::{self, describe, is_summary};
use super::{Checked, Checker, Reported, all, build, summary};
use crate::Diagnostic;
use crate::ir::{Comparison, Expr, Op, Stmt};
use crate::syntax::ast;

const FUNCTIONS: [&str; 10] = ["min", "max", "abs", "int", "float", "text", "time", "duration", "range", "fail"];
/// Only the library may call these, so they are never suggested.
const LIBRARY_FUNCTIONS: [&str; 2] = ["required", "timer_step"];

fn is_reading_method(name: &str) -> bool {
    lookups::METHODS.contains(&name) || lists::METHODS.contains(&name)
}

pub fn is_function(name: &str) -> bool {
    FUNCTIONS.contains(&name) || LIBRARY_FUNCTIONS.contains(&name) || is_reading_method(name)
}

pub fn is_change(name: &str) -> bool {
    changes::METHODS.contains(&name)
}

pub fn is_method(name: &str) -> bool {
    is_reading_method(name) || is_change(name)
}

/// What a misspelt call may have meant.
pub fn names<'n>() -> impl Iterator<Item = &'n str> {
    let of_summaries = summary::CHANGING_METHODS.into_iter().chain(summary::READING_METHODS);
    let of_collections = lookups::METHODS.into_iter().chain(lists::METHODS).chain(changes::METHODS);
    FUNCTIONS.into_iter().chain(of_collections).chain(of_summaries).chain(["merge"])
}

impl<'a> Checker<'a> {
    /// `receiver.name(…)`: a method of a collection or a summary, or else the call `name(receiver, …)`.
    pub(super) fn method(&mut self, receiver: &'a ast::Expr, call: &'a ast::Call, scope: &Scope<'a>) -> Checked<Expr> {
        let (callee, name) = (Callee::of(call), call.name.text.as_str());
        let mut arguments = Self::arguments(None, call);
        let of_summary = summary::CHANGING_METHODS.contains(&name);
        let changes = |ty: &Type| match of_summary {
            true => is_summary(ty.required()),
            false => changes::METHODS.contains(&name) && ty.required().element().is_some(),
        };
        let is_location = self.is_location(receiver, scope);
        let is_ours = is_method(name) || of_summary || summary::READING_METHODS.contains(&name);
        let value = if is_ours { Some(self.expression(receiver, scope)?) } else { None };
        match value {
            Some(value) if changes(&value.ty) => {
                if !is_location && let Some(copying) = super::foreign::advice(name) {
                    let error = Diagnostic::error(format!("`{name}` changes a `var`, and this is not one"));
                    return self.fail(error.at(receiver.span).hint(copying));
                }
                let location = self.present_location(receiver, scope)?;
                self.check_change(&location, receiver.span.to(call.span))?;
                return match of_summary {
                    true => self.change_summary(location, callee, arguments, scope),
                    false => self.change_collection(location, callee, arguments, scope),
                };
            }
            Some(value) if summary::READING_METHODS.contains(&name) && is_summary(value.ty.required()) => {
                return self.read_summary(value, callee, arguments, scope);
            }
            Some(value) if is_reading_method(name) && value.ty.required().element().is_some() => {
                return self.read_collection(value, callee, arguments, scope);
            }
            Some(value) if self.declarations_of(super::names::Kind::Callable, name, call.name.span)?.is_empty() => {
                return self.no_method(&value.ty, callee);
            }
            // A variable stays as written, in case the function changes it.
            Some(value) if !is_location => arguments.insert(0, Argument::ready(value, receiver.span)),
            _ => arguments.insert(0, Argument::written(receiver)),
        }
        self.call(callee, arguments, scope)
    }

    fn read_collection(
        &mut self,
        collection: Expr,
        callee: Callee<'a>,
        arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let mut layers = Layers::default();
        let collection = self.open(collection, &mut layers);
        let result = match lookups::METHODS.contains(&callee.text()) {
            true => self.look_up(collection, callee, arguments, scope, &mut layers)?,
            false => self.scan(collection, callee, arguments, scope, &mut layers)?,
        };
        self.within_limits(&result.ty, callee.span)?;
        Ok(layers.close(result))
    }

    fn no_method<T>(&mut self, ty: &Type, callee: Callee<'a>) -> Checked<T> {
        let error =
            Diagnostic::error(format!("{} has no method `{}`", describe(ty), callee.text())).at(callee.name.span);
        self.fail(match (ty.required(), callee.text()) {
            (Type::Set(_) | Type::Map(..), "push" | "push_back" | "add") => error.did_you_mean("insert"),
            (Type::List(_) | Type::Queue(_), "add") => error.did_you_mean("push"),
            (Type::Map(..), _) => error.hint("`keys()` and `values()` give a map's parts as lists"),
            _ => error,
        })
    }

    /// Exactly `N` arguments, none of them named.
    pub(super) fn positional<const N: usize>(
        &mut self,
        callee: Callee<'a>,
        arguments: Vec<Argument<'a>>,
    ) -> Checked<[Argument<'a>; N]> {
        self.refuse_names(callee, &arguments)?;
        arguments.try_into().or_else(|given: Vec<_>| {
            self.error(callee.span, format!("`{}` takes {}, but is given {}", callee.text(), counted(N), given.len()))
        })
    }

    pub(super) fn refuse_names(&mut self, callee: Callee<'a>, arguments: &[Argument<'a>]) -> Checked<()> {
        match arguments.iter().find_map(|argument| argument.name) {
            Some(name) => self.error(name.span, format!("the arguments of `{}` have no names", callee.text())),
            None => Ok(()),
        }
    }

    pub(super) fn built_in(
        &mut self,
        callee: Callee<'a>,
        mut arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        self.refuse_names(callee, &arguments)?;
        match callee.text() {
            "min" | "max" if arguments.len() > 1 => self.extreme(callee, arguments, scope),
            "range" => self.range_list(callee, arguments, scope),
            "fail" => {
                let [cause] = self.positional(callee, arguments)?;
                let cause = Expr { place: self.place, ..self.argument_typed(cause, &Type::Text, scope)? };
                Ok(build::block(vec![Stmt::Fail(cause)], build::zero(&types::never())))
            }
            "timer_step" => {
                self.library_only(callee.span, "call `timer_step`")?;
                let [] = self.positional(callee, arguments)?;
                match self.code.site {
                    Site::Constant => self.error(callee.span, "a constant cannot depend on the step"),
                    _ => Ok(build::node(Op::TimerStep, Type::Bool)),
                }
            }
            name if is_reading_method(name) && !arguments.is_empty() => {
                let collection = self.argument_value(arguments.remove(0), scope)?;
                if collection.ty.required().element().is_some() {
                    return self.read_collection(collection, callee, arguments, scope);
                }
                match matches!(name, "min" | "max" | "sum" | "first" | "last") {
                    true => self.fail(summary::misplaced(callee)),
                    false => self.unsuited(callee, &collection.ty),
                }
            }
            _ => {
                let [value] = self.positional(callee, arguments)?;
                let value = self.argument_value(value, scope)?;
                self.unary(callee, value)
            }
        }
    }

    fn unsuited<T>(&mut self, callee: Callee<'a>, ty: &Type) -> Checked<T> {
        let error = Diagnostic::error(format!("`{}` does not take {}", callee.text(), describe(ty))).at(callee.span);
        self.fail(match (callee.text(), ty.required()) {
            ("int" | "float", Type::Duration) => {
                error.hint("divide it by a unit: `span / 1s` is its length in seconds")
            }
            ("int" | "float", Type::Time) => error.hint("`unix_seconds(t)` and `unix_ms(t)` count from 1970"),
            ("time", Type::Int) => error.hint("`from_unix_seconds(n)` and `from_unix_ms(n)` count from 1970"),
            ("duration", Type::Int | Type::Float) => error.hint("multiply it by a unit, as in `seconds * 1s`"),
            _ => error,
        })
    }

    fn unary(&mut self, callee: Callee<'a>, value: Expr) -> Checked<Expr> {
        use Type::{Bool, Duration, Float, Int, Time, Wide};
        if callee.text() == "required" {
            return self.library_only(callee.span, "call `required`").map(|()| self.or_zero(value));
        }
        let mut layers = Layers::default();
        let value = self.open(value, &mut layers);
        // A program says which unit it means, so only the library sees nanoseconds.
        let in_library = self.sources.in_library(callee.span);
        let result = match (callee.text(), &value.ty) {
            ("text", ty) => self.require_plain(ty, callee.span, "text").map(|()| self.concatenate(vec![value]))?,
            ("int", Int | Float | Bool | Wide) => self.cast(value, &Int),
            ("int", Time | Duration) if in_library => self.cast(value, &Int),
            ("float", Int | Float | Wide) => self.cast(value, &Float),
            ("time", Int) if in_library => self.cast(value, &Time),
            ("duration", Int) if in_library => self.cast(value, &Duration),
            ("time", Time) | ("duration", Duration) => value,
            ("abs", Int | Float | Duration) => {
                let value = self.keep(value, &mut layers);
                let zero = build::zero(&value.ty);
                // Subtracting from zero, unlike negating, turns both zeros into the positive one.
                let flipped =
                    self.operate(crate::ir::BinaryOp::Subtract, zero.clone(), value.clone(), value.ty.clone());
                build::conditional(build::compare(Comparison::Greater, value.clone(), zero), value, flipped)
            }
            (_, ty) => return self.unsuited(callee, ty),
        };
        Ok(layers.close(result))
    }

    /// `min` or `max` of several values. Of equals, it is the first.
    fn extreme(&mut self, callee: Callee<'a>, arguments: Vec<Argument<'a>>, scope: &Scope<'a>) -> Checked<Expr> {
        let spans: Vec<_> = arguments.iter().map(|argument| argument.span).collect();
        let values = all(arguments.into_iter().map(|argument| self.argument_value(argument, scope)))?;
        let ty = self.common_type(values.iter().zip(spans), &format!("the arguments of `{}`", callee.text()))?;
        self.require_key(&ty, callee.span, &format!("an argument of `{}`", callee.text()))?;
        let beats = if callee.text() == "min" { Comparison::Less } else { Comparison::Greater };
        let (mut layers, mut best) = (Layers::default(), None);
        for value in self.settle_order(values, &mut layers) {
            let value = self.open(value, &mut layers);
            let value = self.convert(value, ty.required());
            let value = self.share(value, &mut layers);
            best = Some(match best.map(|best| self.share(best, &mut layers)) {
                Some(best) => build::conditional(build::compare(beats, value.clone(), best.clone()), value, best),
                None => value,
            });
        }
        best.map(|best| layers.close(best)).ok_or(Reported)
    }
}
