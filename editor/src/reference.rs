//! A sentence on each keyword, built-in name and library declaration.
//!
//! `reference.txt` has `[section]` headings, and lines of `name | name => sentence`.

use std::sync::LazyLock;

use tappet_language::syntax::ast::{Item, ItemKind};

use crate::position::is_word_character;

/// The sections that hold keywords.
pub const KEYWORDS: [&str; 10] =
    ["declaration", "member", "trigger", "statement", "expression", "constant", "option", "test", "word", "kind"];

pub struct Entry {
    pub section: &'static str,
    /// The rest of the heading: an operator's group, or what a method is for.
    pub qualifier: &'static str,
    pub name: &'static str,
    /// The name with its parameters, if they are given.
    pub signature: &'static str,
    pub doc: &'static str,
}

static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
    let (mut entries, mut section, mut qualifier) = (Vec::new(), "", "");
    for line in include_str!("reference.txt").lines() {
        if let Some((signatures, doc)) = line.split_once(" => ") {
            entries.extend(signatures.split(" | ").map(|signature| {
                let name = signature.split(|each| !is_word_character(each)).next().unwrap_or_default();
                Entry { section, qualifier, name, signature, doc }
            }));
        } else if let Some(heading) = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            (section, qualifier) = heading.split_once(' ').unwrap_or((heading, ""));
        }
    }
    entries
});

pub fn section(name: &str) -> impl Iterator<Item = &'static Entry> {
    ENTRIES.iter().filter(move |entry| entry.section == name)
}

/// The entry for `name` in the first of these sections that has one.
pub fn find(sections: &[&str], name: &str) -> Option<&'static Entry> {
    sections.iter().find_map(|each| section(each).find(|entry| entry.name == name))
}

pub(crate) fn of_library(name: &str, item: &Item) -> &'static str {
    let section = match item.kind {
        ItemKind::Machine(_) | ItemKind::Operator(_) => "operator",
        ItemKind::Summary(_) => "summary",
        _ => "library",
    };
    find(&[section], name).map_or("", |entry| entry.doc)
}
