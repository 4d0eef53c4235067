//! The names that files declare. Types, values and things to call each have names of their own.

use std::collections::HashMap;

use super::scope::{Binding, Scope};
use super::{Checked, Checker, Reported, foreign};
use crate::Diagnostic;
use crate::source::{FileId, Span};
use crate::syntax::ast::{Item, ItemKind, Name, Signature};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Type,
    Value,
    Callable,
}

#[derive(Default)]
pub struct Namespace<'a> {
    /// Only the library has several for one name.
    items: HashMap<(Kind, &'a str), Vec<&'a Item>>,
    /// The files that it uses, directly or not.
    imports: Vec<FileId>,
}

pub fn signature(item: &Item) -> Option<&Signature> {
    match &item.kind {
        ItemKind::Function(function) => Some(&function.signature),
        ItemKind::Extern(function) => Some(&function.signature),
        ItemKind::Summary(summary) => Some(&summary.signature),
        ItemKind::Machine(machine) => Some(&machine.signature),
        ItemKind::Pattern(pattern) => Some(&pattern.signature),
        ItemKind::Operator(operator) => Some(&operator.signature),
        _ => None,
    }
}

pub fn declared(item: &Item) -> Option<(&Name, &'static [Kind])> {
    match &item.kind {
        ItemKind::Event(event) => Some((&event.name, &[Kind::Type])),
        ItemKind::Input(input) => Some((&input.name, &[Kind::Value])),
        ItemKind::Let(it) | ItemKind::Output(it) | ItemKind::Param(it) => Some((&it.name, &[Kind::Value])),
        ItemKind::Broken(name) => Some((name, &[Kind::Type, Kind::Value, Kind::Callable])),
        _ => signature(item).map(|signature| (&signature.name, &[Kind::Callable][..])),
    }
}

pub fn makes_stream(item: &Item) -> bool {
    matches!(item.kind, ItemKind::Machine(_) | ItemKind::Pattern(_) | ItemKind::Operator(_))
}

pub fn is_broken(item: &Item) -> bool {
    matches!(item.kind, ItemKind::Broken(_))
}

impl<'a> Checker<'a> {
    pub(super) fn collect_names(&mut self) {
        let sources = self.sources;
        self.namespaces.resize_with(1 + sources.units.len() - sources.program as usize, Namespace::default);
        for (file, unit) in (0..sources.overrides).zip(&sources.units) {
            let index = self.namespace_index(file);
            for (item, (name, kinds)) in unit.syntax.items.iter().filter_map(|item| Some((item, declared(item)?))) {
                for &kind in kinds {
                    let known = self.namespaces[index].items.entry((kind, &name.text)).or_default();
                    known.push(item);
                    let (first, overloads) = (known[0], index == 0 && kind == Kind::Callable);
                    if known.len() > 1 && !overloads && !is_broken(item) && !is_broken(first) {
                        self.report(twice(name, declared(first).map_or(first.span, |(name, _)| name.span)));
                    }
                }
            }
            let (mut imports, mut seen) = (vec![file], vec![false; sources.units.len()]);
            seen[file as usize] = true;
            let mut next = 0;
            while let Some(&importer) = imports.get(next) {
                for used in &sources.units[importer as usize].uses {
                    if !std::mem::replace(&mut seen[*used as usize], true) {
                        imports.push(*used);
                    }
                }
                next += 1;
            }
            self.namespaces[index].imports = imports.split_off(1);
        }
    }

    fn namespace_index(&self, file: FileId) -> usize {
        (file + 1).saturating_sub(self.sources.program) as usize
    }

    /// The namespaces that a file sees after its own. `use` does not bring in values.
    fn imports(&self, kind: Kind, file: FileId) -> impl Iterator<Item = &Namespace<'a>> {
        let imports = self.namespaces[self.namespace_index(file)].imports.iter();
        imports.filter(move |_| kind != Kind::Value).map(|&file| &self.namespaces[self.namespace_index(file)])
    }

    /// The declarations that `name` means at `span`: the file's own, a used file's, or the library's.
    pub(super) fn declarations_of(&mut self, kind: Kind, name: &'a str, span: Span) -> Checked<Vec<&'a Item>> {
        let own = &self.namespaces[self.namespace_index(span.file)];
        if let Some(items) = own.items.get(&(kind, name)) {
            self.work += items.len() / 16;
            return if items.iter().any(|item| is_broken(item)) { Err(Reported) } else { Ok(items.clone()) };
        }
        self.work += own.imports.len() / 4;
        let found: Vec<_> = self.imports(kind, span.file).filter_map(|each| each.items.get(&(kind, name))).collect();
        let library = self.namespaces[0].items.get(&(kind, name)).filter(|_| !name.starts_with('_'));
        match (&found[..], library) {
            ([first, second, ..], _) => {
                let [first, second] = [first, second].map(|items| &self.sources.unit(items[0].span).source.name);
                self.error(span, format!("`{name}` is declared in both `{first}` and `{second}`"))
            }
            (&[items], _) | ([], Some(items)) if items.iter().any(|item| is_broken(item)) => Err(Reported),
            (&[items], _) | ([], Some(items)) => Ok(items.clone()),
            ([], None) => Ok(Vec::new()),
        }
    }

    /// The library's functions of this name, whatever the program declares.
    pub(super) fn library_functions(&self, name: &'a str) -> Vec<&'a Item> {
        self.namespaces[0].items.get(&(Kind::Callable, name)).cloned().unwrap_or_default()
    }

    /// What a name stands for in the scope, or else among the declarations.
    pub(super) fn lookup(&mut self, name: &'a Name, scope: &Scope<'a>) -> Checked<Option<Binding<'a>>> {
        self.work += scope.len() / 64;
        let binding = match scope.find(&name.text) {
            Some((binding, _)) => binding.clone(),
            None => match self.declarations_of(Kind::Value, &name.text, name.span)?.first() {
                Some(item) => self.global(item, name)?,
                None => return Ok(None),
            },
        };
        match &binding {
            Binding::Broken => return Err(Reported),
            Binding::Value(value) => self.work += super::inspect::size(value) / 8,
            _ => {}
        }
        Ok(Some(binding))
    }

    /// Reports a name that nothing declares. `others` are what else it might have been meant for.
    pub(super) fn unknown<T>(&mut self, kind: Kind, name: &'a Name, others: Vec<&'a str>) -> Checked<T> {
        let file = name.span.file;
        let own = &self.namespaces[self.namespace_index(file)];
        if own.imports.iter().chain([&file]).any(|&file| self.sources.units[file as usize].incomplete) {
            return Err(Reported);
        }
        let text = name.text.as_str();
        let title = match kind {
            Kind::Type => format!("there is no type `{text}`"),
            Kind::Value => format!("`{text}` is not defined"),
            Kind::Callable => format!("there is no function, operator or machine `{text}`"),
        };
        let visible = self.imports(kind, file).chain([own, &self.namespaces[0]]).flat_map(|each| each.items.keys());
        let visible: Vec<_> = visible.filter(|(_, name)| !name.starts_with('_')).copied().collect();
        let same_kind = visible.iter().filter(|(each, _)| *each == kind).map(|(_, name)| *name);
        let mut error = Diagnostic::error(title).at(name.span).suggest(text, same_kind.chain(others));
        if let Some(ours) = foreign::our_name(kind, text) {
            error = error.did_you_mean(ours);
        } else if let Some(advice) = foreign::advice(text).filter(|_| kind == Kind::Callable) {
            error = error.hint(advice);
        } else if kind == Kind::Value && visible.contains(&(Kind::Callable, text)) {
            error = error.hint(format!("to call it, write `{text}(…)`"));
        } else if kind == Kind::Value && visible.contains(&(Kind::Type, text)) {
            error = error.hint(format!("`{text}` is a type; a record is written `{{ field: value }}`"));
        }
        self.work += visible.len();
        self.fail(error)
    }

    /// Reports each name that repeats an earlier one.
    pub(super) fn distinct<'n>(&mut self, names: impl IntoIterator<Item = &'n Name>) -> Checked<()> {
        let mut seen = HashMap::new();
        let mut result = Ok(());
        for name in names {
            self.work += 1;
            if let Some(first) = seen.insert(&name.text, name.span) {
                result = self.fail(twice(name, first));
            }
        }
        result
    }
}

fn twice(name: &Name, first: Span) -> Diagnostic {
    Diagnostic::error(format!("`{}` is declared twice", name.text)).at(name.span).label(first, "first here")
}
