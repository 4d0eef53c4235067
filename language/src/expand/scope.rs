//! What the names in the code being rewritten turn into.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::printed::Printed;
use crate::syntax::ast::Expr;

/// The name that a leading dot is bound under.
pub const DOT: &str = ".";

pub type Words = BTreeSet<String>;

#[derive(Clone)]
pub enum Meaning<'a> {
    /// A variable or a parameter, with the name that it is written as.
    Local(String),
    /// A stream parameter of a machine, with its name and that of its type.
    Port(String, String),
    /// A `fn` parameter that stays one.
    LocalFunction,
    /// An argument, written in place of each use.
    Text(Printed),
    Function(Deferred<'a>),
    Summary(Deferred<'a>),
}

/// An argument that is written out when it is known how it is used.
#[derive(Clone)]
pub struct Deferred<'a> {
    pub expr: &'a Expr,
    pub scope: Scope<'a>,
}

#[derive(Clone, Default)]
pub struct Scope<'a> {
    innermost: Option<Rc<Link<'a>>>,
    /// The names that substituted text reads, which a local must not hide.
    pub foreign: Rc<Words>,
}

struct Link<'a> {
    name: &'a str,
    meaning: Meaning<'a>,
    outer: Option<Rc<Link<'a>>>,
}

impl<'a> Scope<'a> {
    pub fn bind(&mut self, name: &'a str, meaning: Meaning<'a>) {
        self.innermost = Some(Rc::new(Link { name, meaning, outer: self.innermost.take() }));
    }

    pub fn protect(&mut self, words: impl IntoIterator<Item = String>) {
        Rc::make_mut(&mut self.foreign).extend(words);
    }

    fn meanings(&self, name: &str) -> impl Iterator<Item = &Meaning<'a>> {
        let links = std::iter::successors(self.innermost.as_deref(), |link| link.outer.as_deref());
        links.filter(move |link| link.name == name).map(|link| &link.meaning)
    }

    pub fn value(&self, name: &str) -> Option<&Meaning<'a>> {
        self.meanings(name).next()
    }

    /// A call looks past variables of the same name.
    pub fn function(&self, name: &str) -> Option<&Meaning<'a>> {
        self.meanings(name).find(|meaning| matches!(meaning, Meaning::Function(_) | Meaning::LocalFunction))
    }
}

/// Every word in `text`, whether code, comment or quoted.
pub fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|word| !word.is_empty()).map(str::to_owned)
}
