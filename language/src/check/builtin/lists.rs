//! The methods that go through a whole collection.

use tappet_events::{Type, Value};

use crate::Diagnostic;
use crate::check::call::{Argument, Callee};
use crate::check::layers::Layers;
use crate::check::location::Location;
use crate::check::scope::{Closure, Scope};
use crate::check::types::{describe, list};
use crate::check::{Checked, Checker, Reported, build, fold};
use crate::ir::{BinaryOp, Change, Comparison, Expr, Stmt};

pub const METHODS: [&str; 12] =
    ["keys", "values", "sorted", "sorted_by", "reversed", "map", "filter", "any", "all", "sum", "min", "max"];

/// The `sum`, `min` or `max` of a constant, so that it is a constant too. None leaves it to the loop.
fn folded(name: &str, collection: &Expr) -> Option<Expr> {
    let elements: Vec<_> = match build::value_of(collection).filter(|_| matches!(name, "sum" | "min" | "max"))? {
        Value::List(elements) => elements.iter().collect(),
        Value::Set(elements) => elements.iter().collect(),
        _ => return None,
    };
    let ty = collection.ty.element()?.required();
    let mut present = elements.into_iter().filter(|element| !matches!(element, Value::Null));
    if name == "sum" {
        let zero = matches!(ty, Type::Int | Type::Float | Type::Duration).then(|| Value::zero(ty))?;
        let total = present.try_fold(zero, |total, element| fold::binary(BinaryOp::Add, &total, element, ty))?;
        return Some(build::constant(total, ty.clone()));
    }
    let beats = if name == "max" { Comparison::Greater } else { Comparison::Less };
    let first = present.clone().next()?;
    let best = present.try_fold(first, |best, it| Some(if fold::compare(beats, it, best)? { it } else { best }))?;
    Some(build::constant(best.clone(), ty.clone().optional()))
}

impl<'a> Checker<'a> {
    pub(super) fn scan(
        &mut self,
        collection: Expr,
        callee: Callee<'a>,
        arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
        layers: &mut Layers,
    ) -> Checked<Expr> {
        let name = callee.text();
        if matches!(collection.ty, Type::Map(..)) != matches!(name, "keys" | "values") {
            return self.no_method(&collection.ty, callee);
        }
        if matches!(name, "sorted_by" | "map" | "filter" | "any" | "all") {
            let [function] = self.positional(callee, arguments)?;
            let result = matches!(name, "filter" | "any" | "all").then_some(Type::Bool);
            let function = self.argument_function(function, result, scope)?;
            let holds = |checker: &mut Self, item| checker.apply(&function, vec![item]).map(|it| checker.is(it, true));
            return match name {
                "sorted_by" => self.sorted_by(collection, &function, layers),
                "any" => self.search(collection, layers, holds),
                "all" => self.search(collection, layers, |it, item| holds(it, item).map(build::not)).map(build::not),
                _ => {
                    let gathered = self.gather(collection, layers, |checker, item| match name {
                        "map" => Ok((build::boolean(true), checker.apply(&function, vec![item])?)),
                        _ => Ok((holds(checker, item.clone())?, item)),
                    })?;
                    Ok(self.read_location(&gathered))
                }
            };
        }
        if let [function] = &arguments[..] {
            let error = Diagnostic::error(format!("`{name}` takes no arguments")).at(function.span);
            return self.fail(match name {
                "sum" | "min" | "max" => error.hint(format!("pick the values first: `items.map(.field).{name}()`")),
                "sorted" => error.hint("`sorted_by(.field)` sorts by a part of each element"),
                _ => error,
            });
        }
        let [] = self.positional(callee, arguments)?;
        let element = collection.ty.element().ok_or(Reported)?;
        if matches!(name, "sorted" | "min" | "max") {
            self.require_key(element, callee.span, "what is compared")?;
        }
        match name {
            _ if let Some(constant) = folded(name, &collection) => Ok(constant),
            "values" => Ok(self.values(collection, layers)),
            "reversed" => self.reversed(collection, layers),
            "sum" if matches!(element.required(), Type::Int | Type::Float | Type::Duration) => {
                self.total(collection, layers)
            }
            "sum" => self.error(callee.span, format!("`sum` needs numbers or durations, not {}", describe(element))),
            "min" | "max" => self.extreme_element(collection, name == "max", layers),
            _ => {
                let copy = self.gather(collection, layers, |_, item| Ok((build::boolean(true), item)))?;
                if name == "sorted" {
                    layers.perform(self.change(&copy, Change::Sort(None)));
                }
                Ok(self.read_location(&copy))
            }
        }
    }

    /// A `for` over the collection, whose body is made from its element.
    fn each(&mut self, collection: Expr, body: impl FnOnce(&mut Self, Expr) -> Checked<Expr>) -> Checked<Stmt> {
        let element = collection.ty.element().ok_or(Reported)?;
        let item = self.code.local("", element.clone(), false);
        let mut statements = Vec::new();
        build::perform(body(self, build::read(item, element))?, &mut statements);
        Ok(Stmt::For { collection, item, value: None, body: statements })
    }

    /// A new list. For each element, `pick` gives whether to add a value, and the value.
    fn gather(
        &mut self,
        collection: Expr,
        layers: &mut Layers,
        pick: impl FnOnce(&mut Self, Expr) -> Checked<(Expr, Expr)>,
    ) -> Checked<Location> {
        let mut result = Err(Reported);
        let fill = self.each(collection, |checker, item| {
            let (wanted, value) = pick(checker, item)?;
            let gathered = checker.temporary(build::zero(&list(value.ty.clone())), layers);
            let add = checker.change(&gathered, Change::PushBack(value));
            result = Ok(gathered);
            Ok(build::conditional(wanted, add, build::unit()))
        })?;
        layers.push(fill);
        result
    }

    /// Whether `test` holds for any element. It stops at the first.
    pub(super) fn search(
        &mut self,
        collection: Expr,
        layers: &mut Layers,
        test: impl FnOnce(&mut Self, Expr) -> Checked<Expr>,
    ) -> Checked<Expr> {
        let (found, label) = (self.temporary(build::boolean(false), layers), self.code.label());
        let search = self.each(collection, |checker, item| {
            let stop = vec![checker.assign(&found, build::boolean(true)), Stmt::Break(label)];
            Ok(build::conditional(test(checker, item)?, build::action(stop), build::unit()))
        })?;
        layers.push(Stmt::Labelled(label, vec![search]));
        Ok(self.read_location(&found))
    }

    fn values(&mut self, map: Expr, layers: &mut Layers) -> Expr {
        let (key, held) = (super::lookups::position_type(&map.ty), build::held_type(&map.ty));
        let values = self.temporary(build::zero(&list(held.clone())), layers);
        let (item, value) = (self.code.local("", key, false), self.code.local("", held.clone(), false));
        let body = vec![self.add_to(&values, build::read(value, &held))];
        layers.push(Stmt::For { collection: map, item, value: Some(value), body });
        self.read_location(&values)
    }

    pub(super) fn reversed(&mut self, collection: Expr, layers: &mut Layers) -> Checked<Expr> {
        let result = self.temporary(build::zero(&list(collection.ty.element().cloned().ok_or(Reported)?)), layers);
        layers.push(self.each(collection, |checker, item| Ok(checker.change(&result, Change::PushFront(item))))?);
        Ok(self.read_location(&result))
    }

    /// Sorts pairs of each element's order and the element, so that `order` runs once for each.
    pub(super) fn sorted_by(&mut self, collection: Expr, order: &Closure<'a>, layers: &mut Layers) -> Checked<Expr> {
        let pairs = self.gather(collection, layers, |checker, item| {
            let rank = checker.apply(order, vec![item.clone()])?;
            checker.require_key(&rank.ty, order.span, "what a list is sorted by")?;
            let pair = build::record(vec![("order".into(), rank), ("item".into(), item)]);
            checker.within_limits(&pair.ty, order.span).map(|()| (build::boolean(true), pair))
        })?;
        layers.perform(self.change(&pairs, Change::Sort(Some(0))));
        let pairs = self.read_location(&pairs);
        let items = self.gather(pairs, layers, |_, pair| Ok((build::boolean(true), build::field(pair, 1))))?;
        Ok(self.read_location(&items))
    }

    /// The sum of the elements that are not null.
    fn total(&mut self, collection: Expr, layers: &mut Layers) -> Checked<Expr> {
        let ty = collection.ty.element().ok_or(Reported)?.required().clone();
        let total = self.temporary(build::zero(&ty), layers);
        layers.push(self.each(collection, |checker, item| {
            let (so_far, amount) = (checker.read_location(&total), checker.or_zero(item));
            Ok(checker.change(&total, Change::Assign(checker.operate(BinaryOp::Add, so_far, amount, ty))))
        })?);
        Ok(self.read_location(&total))
    }

    /// The least or greatest element that is neither null nor NaN.
    fn extreme_element(&mut self, collection: Expr, greatest: bool, layers: &mut Layers) -> Checked<Expr> {
        let best = self.temporary(build::null(collection.ty.element().ok_or(Reported)?), layers);
        layers.push(self.each(collection, |checker, item| {
            let (mut if_present, mut if_any_yet) = (Layers::default(), Layers::default());
            let item = checker.open(item, &mut if_present);
            let so_far = checker.read_location(&best);
            let so_far = checker.open(so_far, &mut if_any_yet);
            let beats =
                build::compare(if greatest { Comparison::Greater } else { Comparison::Less }, item.clone(), so_far);
            let counts = match item.ty {
                Type::Float => build::compare(Comparison::Equal, item.clone(), item.clone()),
                _ => build::boolean(true),
            };
            let replace = checker.change(&best, Change::Assign(build::some(item)));
            Ok(if_present.close_or(
                build::conditional(if_any_yet.close_or(beats, counts), replace, build::unit()),
                build::unit(),
            ))
        })?);
        Ok(self.read_location(&best))
    }
}
