//! New declarations, their names and their places.

use tappet_language::survey::{Kind, declared};
use tappet_language::syntax::ast::{self, Item, ItemKind, TypeKind};
use tappet_language::syntax::node::Node;
use tappet_language::syntax::parse;

use super::splices::{Piece, Splices};
use super::{Done, Editor};
use crate::Refusal;
use crate::graph::Field;
use crate::position::{is_word_character, line_end};
use crate::program::comment_start;

/// What usually comes first in a file has the lowest rank.
fn rank(item: &ItemKind) -> u8 {
    match item {
        ItemKind::Use(_) | ItemKind::Param(_) | ItemKind::Event(_) | ItemKind::Input(_) => 0,
        ItemKind::Let(_) | ItemKind::Output(_) | ItemKind::Broken(_) => 2,
        ItemKind::Test(_) => 3,
        _ => 1,
    }
}

/// Among which declarations a new one goes. Each is its rank.
pub enum Place {
    Inputs,
    Machines,
    Pipes,
    Tests,
}

impl Editor<'_, '_> {
    /// Puts a declaration after the last one of its kind or of an earlier kind.
    pub(super) fn declare(&mut self, place: Place, declaration: impl Into<Piece>) {
        let (text, items, wanted) = (self.program.text, self.program.items(), place as u8);
        let (at, before, after) = match (items.iter().rfind(|item| rank(&item.kind) <= wanted), items.first()) {
            (Some(last), _) => {
                let at = self.splices.after_comment(last.span.end as usize);
                (at, "\n\n", if text[at..line_end(text, at)].trim().is_empty() { "" } else { "\n" })
            }
            (None, Some(first)) => (comment_start(text, first.span.start as usize), "", "\n\n"),
            (None, None) if text.trim().is_empty() => (0, "", "\n"),
            (None, None) => (text.len(), if text.ends_with('\n') { "\n" } else { "\n\n" }, "\n"),
        };
        self.splices.insert(at, Piece::from(before).then(declaration).then(after));
    }

    pub(super) fn declare_before(&mut self, item: &Item, declaration: Piece) {
        self.splices.insert(comment_start(self.program.text, item.span.start as usize), declaration.then("\n\n"));
    }

    fn is_taken(&self, kind: Kind, name: &str) -> bool {
        self.program.is_declared(kind, name) || self.given.iter().any(|(_, given)| given == name)
    }

    /// `wanted`, or else it with a number.
    pub(super) fn free_name(&self, kind: Kind, wanted: &str) -> String {
        let numbered = (2..).map(|number| format!("{wanted}{number}"));
        [wanted.to_owned()].into_iter().chain(numbered).find(|name| !self.is_taken(kind, name)).unwrap_or_default()
    }

    /// Only a name of the program's own is in the way, as it hides any other.
    pub(super) fn check_new_name<'n>(&self, kind: Kind, name: &'n str) -> Result<&'n str, Refusal> {
        let name = checked_name(name)?;
        let mut own = self.program.items().iter().filter_map(declared);
        match own.any(|(known, kinds)| known.text == name && kinds.contains(&kind)) {
            true => Err(format!("`{name}` is already declared")),
            false => Ok(name),
        }
    }

    pub(super) fn add_input(&mut self, name: &str, event: &str, fields: Option<&[Field]>) -> Done {
        let (name, mut before) = (self.check_new_name(Kind::Value, name)?, String::new());
        if let Some(fields) = fields {
            let fields = fields.iter().map(|field| Ok(format!("{}: {}", checked_name(&field.name)?, field.ty.trim())));
            let fields = fields.collect::<Result<Vec<_>, Refusal>>()?.join(", ");
            before = format!("event {} {{ {fields} }}\n\n", self.check_new_name(Kind::Type, event)?);
        }
        self.declare(Place::Inputs, Piece::marked(&before, &format!("input {name}: {}", event.trim())));
        Ok(())
    }

    pub(super) fn add_declarations(&mut self, text: &str) -> Done {
        let text = text.trim();
        let (file, errors) = parse(0, text);
        if let Some(error) = errors.first() {
            return Err(format!("those declarations do not parse: {}", error.title));
        }
        let mut splices = Splices::new(text, &file.comments);
        let mut renamed_types = Vec::new();
        for (name, kinds) in file.items.iter().filter_map(declared) {
            let free = self.free_name(kinds[0], &name.text);
            splices.overwrite(name.span.range(), &free);
            self.given.push((String::new(), free.clone()));
            renamed_types.extend((kinds[0] == Kind::Type).then_some((&name.text, free)));
        }
        for item in &file.items {
            Node::Item(item).visit(&mut |node| {
                if let Node::Type(ast::Type { kind: TypeKind::Named(name, _), .. }) = node
                    && let Some((_, free)) = renamed_types.iter().find(|(old, _)| **old == name.text)
                {
                    splices.overwrite(name.span.range(), free);
                }
            });
        }
        if let Some(input) = file.items.iter().find(|item| matches!(item.kind, ItemKind::Input(_))) {
            splices.mark(input.span.start as usize);
        }
        let place = match file.items.iter().map(|item| rank(&item.kind)).max() {
            None => return Err("there is no declaration to add".into()),
            Some(0) => Place::Inputs,
            Some(1) => Place::Machines,
            Some(2) => Place::Pipes,
            Some(_) => Place::Tests,
        };
        let piece = match splices.finish() {
            (text, Some(mark)) => Piece::marked(&text[..mark], &text[mark..]),
            (text, None) => Piece::from(text),
        };
        self.declare(place, piece);
        Ok(())
    }
}

pub fn checked_name(name: &str) -> Result<&str, Refusal> {
    let name = name.trim();
    match name.starts_with(|first: char| first.is_alphabetic() || first == '_') && name.chars().all(is_word_character) {
        true => Ok(name),
        false => Err(format!("`{name}` cannot be a name: use letters, digits and `_`, and start with a letter")),
    }
}
