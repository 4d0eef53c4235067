//! Keeps the reference and the TextMate grammar in step with the language.

use std::collections::BTreeSet;
use std::fs;

use regex::Regex;
use serde_json::Value;
use tappet_editor::reference::{self, KEYWORDS};
use tappet_language::survey::{BUILT_IN_TYPES, built_in_names};

use crate::{analysed, at_cursor, each};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Keywords are contextual, so only the parser's own code knows them all.
fn parsers_words() -> BTreeSet<String> {
    let taking = Regex::new(
        r#"\b(?:eat|eat_on_line|expect)\("[a-z]+"\)|const [A-Z_]+: \[&str; \d+\] = [^;]+|peek\(\) == "[a-z]+""#,
    )
    .unwrap();
    let word = Regex::new(r#""([a-z]+)""#).unwrap();
    let mut words = BTreeSet::new();
    for file in fs::read_dir(format!("{ROOT}/language/src/syntax/parser")).unwrap() {
        let code = fs::read_to_string(file.unwrap().path()).unwrap();
        words.extend(taking.find_iter(&code).flat_map(|it| word.captures_iter(it.as_str())).map(|it| it[1].to_owned()));
    }
    // The checker gives these names their meaning.
    words.extend(["done", "now", "key"].map(String::from));
    words
}

#[test]
fn the_reference_has_every_keyword() {
    let described = KEYWORDS.into_iter().flat_map(reference::section).map(|entry| entry.name.to_owned());
    assert_eq!(described.collect::<BTreeSet<_>>(), parsers_words());
}

#[test]
fn the_grammar_has_every_keyword_and_type_and_no_other() {
    let grammar = fs::read_to_string(format!("{ROOT}/editors/syntaxes/tappet.tmLanguage.json")).unwrap();
    let grammar: Value = serde_json::from_str(&grammar).unwrap();
    let (group, mut words) = (Regex::new(r"\\b\(([a-z|]+)\)").unwrap(), BTreeSet::new());
    for rule in grammar["repository"]["words"]["patterns"].as_array().unwrap() {
        words.extend(group.captures(rule["match"].as_str().unwrap()).unwrap()[1].split('|').map(String::from));
    }
    assert_eq!(words, parsers_words().into_iter().chain(BUILT_IN_TYPES.map(String::from)).collect());
}

#[test]
fn everything_built_in_or_in_the_library_has_a_sentence() {
    for name in built_in_names() {
        assert!(reference::find(&["function", "method", "operator"], name).is_some(), "{name}");
    }
    for text in ["let a = §", "input a: §", "machine _M() { after § }"] {
        let items = at_cursor(text, |document, at| document.complete(at).unwrap()).items;
        assert_eq!(
            items.iter().filter(|item| item.doc.is_empty()).map(|item| &item.label).collect::<Vec<_>>(),
            [""; 0]
        );
    }
    let library = tappet_operators::LIBRARY.iter().flat_map(|(_, text)| text.lines());
    let palette = analysed("")["palette"].clone();
    for name in
        library.filter_map(|line| line.strip_prefix("machine ").or(line.strip_prefix("operator "))?.split('(').next())
    {
        assert!(name.starts_with('_') || each(&palette, "name").contains(&name), "{name}");
    }
}
