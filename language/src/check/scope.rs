//! What names stand for inside a declaration.

use std::rc::Rc;

use tappet_events::Type;

use super::location::Location;
use crate::ir::{Expr, StreamId};
use crate::source::Span;
use crate::syntax::ast;

/// The name under which a function of the event keeps what a leading dot stands for.
pub const DOT: &str = ".";

#[derive(Clone)]
pub enum Binding<'a> {
    /// Code that is cheap and gives the same value wherever the name is in scope, so each use repeats it.
    Value(Expr),
    Variable(Location),
    /// A stream parameter, inside its machine.
    Port(usize),
    Stream(StreamId),
    /// The outputs of a machine that names them.
    Streams(Rc<[(&'a str, StreamId)]>),
    Function(Rc<Closure<'a>>),
    /// A `summary` argument. It is worked out inside the machine, where the event's type is known.
    Summary(&'a ast::Expr, Scope<'a>),
    /// A summary's own `fn`, with the scope that holds its variables.
    Helper(&'a ast::Summary, &'a ast::Function, Scope<'a>),
    Type(Type),
    /// Its declaration has an error.
    Broken,
}

/// An argument that takes a function.
#[derive(Clone)]
pub struct Closure<'a> {
    pub body: ClosureBody<'a>,
    pub scope: Scope<'a>,
    pub span: Span,
    /// What it must give, apart from `?`.
    pub result: Option<Type>,
}

#[derive(Clone, Copy)]
pub enum ClosureBody<'a> {
    /// An expression in which a leading dot is the argument.
    Dotted(&'a ast::Expr),
    Lambda(&'a [ast::Name], &'a ast::Expr),
    /// The name of a `fn`.
    Named(&'a ast::Name),
}

/// A chain of bindings, innermost first. A copy costs nothing.
#[derive(Clone, Default)]
pub struct Scope<'a>(Option<Rc<Link<'a>>>);

struct Link<'a> {
    /// None where the scope is closed over, so that the variables beyond are only to be read.
    entry: Option<(&'a str, Binding<'a>)>,
    outer: Scope<'a>,
    length: usize,
}

impl<'a> Scope<'a> {
    fn push(&mut self, entry: Option<(&'a str, Binding<'a>)>) {
        let length = self.len() + 1;
        *self = Scope(Some(Rc::new(Link { entry, outer: std::mem::take(self), length })));
    }

    pub fn bind(&mut self, name: &'a str, binding: Binding<'a>) {
        self.push(Some((name, binding)));
    }

    /// The same names, none of which can be changed.
    pub fn closed_over(&self) -> Scope<'a> {
        let mut scope = self.clone();
        scope.push(None);
        scope
    }

    pub fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |link| link.length)
    }

    fn links(&self) -> impl Iterator<Item = &Link<'a>> {
        std::iter::successors(self.0.as_deref(), |link| link.outer.0.as_deref())
    }

    /// Every binding, innermost first.
    pub fn entries(&self) -> impl Iterator<Item = &(&'a str, Binding<'a>)> {
        self.links().filter_map(|link| link.entry.as_ref())
    }

    /// A name's binding, and whether it is closed over.
    pub fn find(&self, name: &str) -> Option<(&Binding<'a>, bool)> {
        let mut closed_over = false;
        for link in self.links() {
            match &link.entry {
                Some((bound, binding)) if *bound == name => return Some((binding, closed_over)),
                Some(_) => {}
                None => closed_over = true,
            }
        }
        None
    }
}
