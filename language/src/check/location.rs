//! Variables and their parts, as things to change.

use tappet_events::Type;

use super::code::Site;
use super::layers::Layers;
use super::scope::{Binding, Scope};
use super::types::{describe, is_sequence};
use super::{Checked, Checker, build};
use crate::Diagnostic;
use crate::ir::{Change, Expr, Op, Path, PathStep, Root, Stmt};
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind};

#[derive(Clone)]
pub struct Location {
    pub path: Path,
    root_type: Type,
    pub ty: Type,
}

impl Location {
    pub fn of(root: Root, ty: Type) -> Location {
        Location { path: Path { root, steps: Vec::new() }, root_type: ty.clone(), ty }
    }

    pub fn field(&self, index: usize) -> Location {
        let mut location = self.clone();
        location.ty = self.ty.fields()[index].ty.clone();
        location.path.steps.push(PathStep::Field(index));
        location
    }
}

impl<'a> Checker<'a> {
    /// A new local that can be changed.
    pub(super) fn variable(&mut self, name: &str, initial: Expr, layers: &mut Layers) -> Location {
        let local = self.code.local(name, initial.ty.clone(), true);
        let location = Location::of(Root::Local(local), initial.ty.clone());
        layers.push(Stmt::Let(local, initial));
        location
    }

    pub(super) fn temporary(&mut self, initial: Expr, layers: &mut Layers) -> Location {
        self.variable("", initial, layers)
    }

    /// Whether `expr` is a variable, or a part of one.
    pub(super) fn is_location(&self, expr: &ast::Expr, scope: &Scope<'a>) -> bool {
        matches!(expr.root_name().and_then(|name| scope.find(&name.text)), Some((Binding::Variable(_), _)))
    }

    /// What `expr` names, for a change.
    pub(super) fn location(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Location> {
        self.descend(expr.span, |checker| match &expr.kind {
            ExprKind::Parenthesized(inner) => checker.location(inner, scope),
            ExprKind::Name(name) => checker.named_location(name, scope),
            ExprKind::Field(record, name) => {
                let location = checker.present_location(record, scope)?;
                Ok(location.field(checker.field_index(&location.ty, record.span, name)?))
            }
            ExprKind::Index(collection, position) => {
                let mut location = checker.present_location(collection, scope)?;
                let position = match &location.ty {
                    Type::Map(key, _) => checker.typed(position, key, scope)?,
                    ty if is_sequence(ty) => checker.typed(position, &Type::Int, scope)?,
                    ty => return checker.error(expr.span, format!("{} has no elements to change", describe(ty))),
                };
                location.ty = build::held_type(&location.ty);
                location.path.steps.push(PathStep::Element(position));
                Ok(location)
            }
            _ => {
                let error = Diagnostic::error("this cannot be changed").at(expr.span);
                checker.fail(error.note("only a `var` can, or a field or element of one, as in `totals[id].count`"))
            }
        })
    }

    /// A location that is not optional, so that its parts can be changed.
    pub(super) fn present_location(&mut self, expr: &'a ast::Expr, scope: &Scope<'a>) -> Checked<Location> {
        let location = self.location(expr, scope)?;
        if location.ty.is_optional() {
            let error = Diagnostic::error("this may be null, so it cannot be changed in part").at(expr.span);
            return self.fail(error.hint("assign it a whole new value"));
        }
        Ok(location)
    }

    fn named_location(&mut self, name: &'a ast::Name, scope: &Scope<'a>) -> Checked<Location> {
        let error = Diagnostic::error(format!("`{}` cannot be changed", name.text)).at(name.span);
        self.work += scope.len() / 64;
        match scope.find(&name.text) {
            Some((Binding::Variable(location), false)) => self.check_access(location, name).map(|()| location.clone()),
            Some((Binding::Variable(_), true)) => self.fail(error.note("a function given as an argument only reads")),
            _ => {
                self.name(name, scope)?;
                self.fail(error.hint("only what is declared with `var` can be"))
            }
        }
    }

    /// Refuses an instance's variable where there is no instance.
    pub(super) fn check_access(&mut self, location: &Location, name: &ast::Name) -> Checked<()> {
        let place = match (location.path.root, self.code.site) {
            (Root::Variable(_), Site::SharedGuard | Site::SharedAction) => "`shared on`, which runs once for all keys",
            (Root::Variable(_) | Root::Shared(_), Site::Constant) => "a constant",
            _ => return Ok(()),
        };
        self.error(name.span, format!("`{}` cannot be used in {place}", name.text))
    }

    /// Refuses a change that this kind of code may not make.
    pub(super) fn check_change(&mut self, location: &Location, span: Span) -> Checked<()> {
        let error = match (location.path.root, self.code.site) {
            (Root::Local(_), _) | (_, Site::Unrun) => return Ok(()),
            (Root::Variable(_), Site::Action) | (Root::Shared(_), Site::SharedAction) => return Ok(()),
            (Root::Shared(_), Site::Action) => Diagnostic::error("only `shared on` can change a `shared var`"),
            _ => Diagnostic::error("a guard, timer or initial value cannot change a variable")
                .hint("make the change in a transition's actions"),
        };
        self.fail(error.at(span))
    }

    /// Works out its positions now, so that the location can be used more than once.
    pub(super) fn pin(&mut self, mut location: Location, layers: &mut Layers) -> Location {
        for step in &mut location.path.steps {
            if let PathStep::Element(position) = step {
                *position = self.keep(std::mem::replace(position, build::unit()), layers);
            }
        }
        location
    }

    /// The value at a pinned location. An element that is not there reads as zero.
    pub(super) fn read_location(&mut self, location: &Location) -> Expr {
        self.work += location.path.steps.len();
        let mut layers = Layers::default();
        let mut value = build::node(Op::Read(location.path.root), location.root_type.clone());
        for step in &location.path.steps {
            value = match step {
                PathStep::Field(index) => build::field(value, *index),
                PathStep::Element(position) => match build::held_type(&value.ty).is_optional() {
                    true => build::get(value, position.clone()),
                    false => self.open_once("", build::get(value, position.clone()), &mut layers),
                },
            };
        }
        layers.close_or(value, build::zero(&location.ty))
    }

    pub(super) fn change(&self, location: &Location, change: Change) -> Expr {
        let ty = match change {
            Change::PopBack | Change::PopFront | Change::Remove(_) => build::held_type(&location.ty).optional(),
            _ => Type::unit(),
        };
        self.fallible(Op::Change(location.path.clone(), Box::new(change)), ty)
    }

    pub(super) fn assign(&self, location: &Location, value: Expr) -> Stmt {
        Stmt::Do(self.change(location, Change::Assign(value)))
    }
}
