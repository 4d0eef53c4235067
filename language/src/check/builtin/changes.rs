//! The methods that change a collection.

use tappet_events::Type;

use super::lookups::position_type;
use crate::check::call::{Argument, Callee};
use crate::check::layers::Layers;
use crate::check::location::Location;
use crate::check::scope::Scope;
use crate::check::types::{describe, is_sequence};
use crate::check::{Checked, Checker, build};
use crate::ir::{Change, Comparison, Expr, Stmt};

pub const METHODS: [&str; 13] = [
    "push",
    "push_back",
    "push_front",
    "pop",
    "pop_back",
    "pop_front",
    "insert",
    "remove",
    "clear",
    "extend",
    "reverse",
    "sort",
    "sort_by",
];

impl<'a> Checker<'a> {
    pub(super) fn change_collection(
        &mut self,
        location: Location,
        callee: Callee<'a>,
        arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let (name, ty) = (callee.text(), location.ty.clone());
        let (held, is_set) = (build::held_type(&ty), matches!(ty, Type::Set(_)));
        let change = match name {
            "clear" => self.positional(callee, arguments).map(|[]| Change::Assign(build::zero(&ty)))?,
            "remove" => return self.remove(location, callee, arguments, scope),
            "insert" if is_set => return self.insert_in_set(location, callee, arguments, scope),
            "insert" => {
                let [position, value] = self.positional(callee, arguments)?;
                let position = self.argument_typed(position, &position_type(&ty), scope);
                let value = self.argument_typed(value, &held, scope);
                Change::Insert(position?, value?)
            }
            "extend" if is_set || is_sequence(&ty) => return self.extend(location, callee, arguments, scope),
            _ if !is_sequence(&ty) => return self.no_method(&ty, callee),
            "push" | "push_back" | "push_front" => {
                let [value] = self.positional(callee, arguments)?;
                let value = self.argument_typed(value, &held, scope)?;
                if name == "push_front" { Change::PushFront(value) } else { Change::PushBack(value) }
            }
            "pop" | "pop_back" => self.positional(callee, arguments).map(|[]| Change::PopBack)?,
            "pop_front" => self.positional(callee, arguments).map(|[]| Change::PopFront)?,
            "sort" => {
                let [] = self.positional(callee, arguments)?;
                self.require_key(&held, callee.span, "what is sorted").map(|()| Change::Sort(None))?
            }
            _ => return self.rearrange(location, callee, arguments, scope),
        };
        Ok(self.change(&location, change))
    }

    fn remove(
        &mut self,
        location: Location,
        callee: Callee<'a>,
        arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let [position] = self.positional(callee, arguments)?;
        let (ty, mut layers) = (position_type(&location.ty), Layers::default());
        let location = self.pin(location, &mut layers);
        let position = self.argument_or_null(position, &ty, scope)?;
        let position = if ty.is_optional() { position } else { self.open(position, &mut layers) };
        let removed = layers.close(self.change(&location, Change::Remove(position)));
        Ok(if matches!(location.ty, Type::Set(_)) { self.is_present(removed) } else { removed })
    }

    /// Gives whether the element is new. The set's length tells, with no second search.
    fn insert_in_set(
        &mut self,
        set: Location,
        callee: Callee<'a>,
        arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let [element] = self.positional(callee, arguments)?;
        let mut layers = Layers::default();
        let set = self.pin(set, &mut layers);
        let element = self.argument_typed(element, &position_type(&set.ty), scope)?;
        let element = self.share(element, &mut layers);
        let before = build::length(self.read_location(&set));
        let before = self.keep(before, &mut layers);
        layers.push(self.add_to(&set, element));
        Ok(layers.close(build::compare(Comparison::Greater, build::length(self.read_location(&set)), before)))
    }

    fn extend(
        &mut self,
        location: Location,
        callee: Callee<'a>,
        arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let [more] = self.positional(callee, arguments)?;
        let (span, mut layers) = (more.span, Layers::default());
        let location = self.pin(location, &mut layers);
        let more = self.argument_value(more, scope)?;
        let more = self.open(more, &mut layers);
        let (Type::List(from) | Type::Queue(from) | Type::Set(from), Some(to)) = (&more.ty, location.ty.element())
        else {
            return self.error(span, format!("expected a list, a queue or a set, found {}", describe(&more.ty)));
        };
        let item = self.code.local("", (**from).clone(), false);
        let element = self.coerce(build::read(item, from), to, span)?;
        layers.push(Stmt::For { body: vec![self.add_to(&location, element)], collection: more, item, value: None });
        Ok(layers.close_or(build::unit(), build::unit()))
    }

    /// `reverse` and `sort_by`, which assign a new sequence.
    fn rearrange(
        &mut self,
        location: Location,
        callee: Callee<'a>,
        arguments: Vec<Argument<'a>>,
        scope: &Scope<'a>,
    ) -> Checked<Expr> {
        let mut layers = Layers::default();
        let location = self.pin(location, &mut layers);
        let old = self.read_location(&location);
        let new = if callee.text() == "reverse" {
            let [] = self.positional(callee, arguments)?;
            self.reversed(old, &mut layers)?
        } else {
            let [order] = self.positional(callee, arguments)?;
            let order = self.argument_function(order, None, scope)?;
            self.sorted_by(old, &order, &mut layers)?
        };
        layers.push(self.assign(&location, self.cast(new, &location.ty)));
        Ok(layers.close(build::unit()))
    }
}
