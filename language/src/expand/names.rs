//! The names of the declarations, once the program, its files and the library's machines share one file.

use std::collections::{HashMap, HashSet};

use super::Trace;
use super::scope::words;
use crate::Diagnostic;
use crate::check::{Kind, declared, signature};
use crate::load::Sources;
use crate::source::{FileId, Span};
use crate::syntax::ast::{ExprKind, Input, Item, ItemKind, Name, ParameterKind, TypeKind};
use crate::syntax::node::Node;

pub struct Names<'a> {
    sources: &'a Sources,
    items: HashMap<Span, &'a Item>,
    /// What each of the user's files declares.
    declared: HashMap<(FileId, Kind, &'a str), &'a Item>,
    /// The name in the new file of each of the user's declarations.
    written: HashMap<Span, String>,
    taken: HashSet<(Kind, String)>,
    /// Every word of the code that is copied, so that no local can hide a new name.
    words: HashSet<String>,
}

impl<'a> Names<'a> {
    pub fn new(sources: &'a Sources, trace: &Trace) -> Result<Names<'a>, Diagnostic> {
        let all = || sources.units.iter().flat_map(|unit| &unit.syntax.items);
        let users = || all().filter(|item| !sources.in_library(item.span));
        let mut names = Names {
            sources,
            items: all().map(|item| (item.span, item)).collect(),
            declared: users()
                .filter_map(|item| declared(item).map(|(it, kinds)| ((item.span.file, kinds[0], &*it.text), item)))
                .collect(),
            written: HashMap::new(),
            taken: HashSet::new(),
            words: HashSet::new(),
        };
        let templates: HashSet<_> = trace.uses.values().map(|used| used.declaration).collect();
        let is_copied = |item: &&Item| match sources.in_library(item.span) {
            true => templates.contains(&item.span),
            false => item.span.file == sources.program || trace.reached.contains(&item.span),
        };
        all().filter(is_copied).for_each(|item| names.reserve_for(item, trace));
        // Those that are known from outside choose first.
        let (fixed, free): (Vec<_>, Vec<_>) = users().filter(is_copied).partition(|item| names.is_fixed(item));
        let mut displaced = Vec::new();
        for item in fixed.into_iter().chain(free) {
            let Some((name, &[kind])) = declared(item) else { continue };
            if names.taken.insert((kind, name.text.clone())) {
                names.written.insert(item.span, name.text.clone());
            } else if names.is_fixed(item) {
                let error = Diagnostic::error(format!("`{}` would hide another of that name in one file", name.text));
                return Err(error.at(name.span).hint("give it another name, and expand again"));
            } else {
                displaced.push((item, kind, name));
            }
        }
        for (item, kind, name) in displaced {
            let fresh = names.fresh(kind, &name.text);
            names.written.insert(item.span, fresh);
        }
        Ok(names)
    }

    /// Whether flags, files or Rust code refer to it by name.
    fn is_fixed(&self, item: &Item) -> bool {
        match item.kind {
            ItemKind::Input(_) | ItemKind::Output(_) | ItemKind::Param(_) => item.span.file == self.sources.program,
            _ => matches!(item.kind, ItemKind::Extern(_)),
        }
    }

    /// Keeps the built-in names that `item` uses from being hidden by a declaration of another file.
    fn reserve_for(&mut self, item: &'a Item, trace: &Trace) {
        self.words.extend(words(self.sources.text(item.span)));
        if let ItemKind::Pattern(_) = item.kind {
            // The machine that it will become calls this.
            self.taken.insert((Kind::Callable, "range".to_owned()));
        }
        let parameters = signature(item).map_or(&[][..], |signature| &signature.parameters);
        let is_parameter = |name: &Name| {
            parameters.iter().any(|it| it.name.text == name.text && matches!(it.kind, ParameterKind::Function(_)))
        };
        Node::Item(item).visit(&mut |node| {
            let (kind, name) = match node {
                Node::Type(ty) if let TypeKind::Named(name, _) = &ty.kind => (Kind::Type, name),
                Node::Expr(expr) => match &expr.kind {
                    ExprKind::Call(call) | ExprKind::Pipe(_, call) => (Kind::Callable, &call.name),
                    ExprKind::Method(_, call) if trace.callees.contains(&call.name.span) => {
                        (Kind::Callable, &call.name)
                    }
                    ExprKind::Name(name) if trace.callees.contains(&name.span) => (Kind::Callable, name),
                    ExprKind::Name(name) if self.is_built_in_value(&name.text) => (Kind::Value, name),
                    _ => return,
                },
                _ => return,
            };
            if self.declaration(kind, name).is_none() && !is_parameter(name) {
                self.taken.insert((kind, name.text.clone()));
            }
        });
    }

    pub fn is_built_in_value(&self, name: &str) -> bool {
        let mut library = self.sources.units[..self.sources.program as usize].iter().flat_map(|it| &it.syntax.items);
        matches!(name, "now" | "key") || library.any(|it| matches!(&it.kind, ItemKind::Let(it) if it.name.text == name))
    }

    pub fn inputs(&self) -> impl Iterator<Item = &'a Input> {
        let items = self.sources.units[self.sources.program as usize].syntax.items.iter();
        items.filter_map(|item| if let ItemKind::Input(input) = &item.kind { Some(input) } else { None })
    }

    pub fn item(&self, span: Span) -> &'a Item {
        self.items[&span]
    }

    /// The user's declaration that `name` means where no local hides it.
    pub fn declaration(&self, kind: Kind, name: &Name) -> Option<&'a Item> {
        let (mut files, mut next) = (vec![name.span.file], 0);
        while let Some(&file) = files.get(next) {
            if let Some(item) = self.declared.get(&(file, kind, name.text.as_str())) {
                return Some(item);
            }
            for used in self.sources.units[file as usize].uses.iter().filter(|_| kind != Kind::Value) {
                if !files.contains(used) {
                    files.push(*used);
                }
            }
            next += 1;
        }
        None
    }

    pub fn of_item(&self, item: Span) -> Option<&String> {
        self.written.get(&item)
    }

    /// How to write a name that no local hides.
    pub fn global(&self, kind: Kind, name: &Name) -> String {
        self.declaration(kind, name).and_then(|item| self.of_item(item.span)).unwrap_or(&name.text).clone()
    }

    /// A name for a new declaration, as near to `wanted` as is free.
    pub fn fresh(&mut self, kind: Kind, wanted: &str) -> String {
        let is_capitalised = wanted.starts_with(char::is_uppercase);
        let is_free = |name: &String| {
            !self.taken.contains(&(kind, name.clone())) && (is_capitalised || !self.words.contains(name))
        };
        let numbered = (2..).map(|number| format!("{wanted}{}{number}", if is_capitalised { "" } else { "_" }));
        let name = std::iter::once(wanted.to_owned()).chain(numbered).find(is_free).unwrap_or_default();
        self.words.insert(name.clone());
        self.taken.insert((kind, name.clone()));
        name
    }
}

/// `left_join` as `LeftJoin`.
pub fn capitalised(name: &str) -> String {
    let word = |word: &str| -> String {
        word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
    };
    let joined: String = name.split('_').map(word).collect();
    if joined.starts_with(char::is_uppercase) { joined } else { format!("The{joined}") }
}
