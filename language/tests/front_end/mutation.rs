//! Real programs, damaged at random, give IR that validates or errors that render.

use std::path::{Path, PathBuf};

use tappet_language::syntax::lexer::{TokenKind, tokenize};
use tappet_seeds::Random;

use crate::compile;

/// Values and scraps that reach the checker's corners.
const SCRAPS: [&str; 24] = [
    "null",
    "[]",
    "{}",
    "[null]",
    "key",
    "now",
    ".",
    "fail(\"x\")",
    "count()",
    "0",
    "-1",
    "0.5",
    "1s",
    "\"é{1}\"",
    "true",
    "if true { null } else { [] }",
    "?",
    "??",
    "..",
    "\n",
    "\u{0}",
    "🦀",
    "\"",
    "done",
];

fn programs(folder: &Path, found: &mut Vec<PathBuf>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            programs(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "flow") {
            found.push(path);
        }
    }
}

fn mutate(text: &str, random: &mut Random) -> String {
    let (tokens, _) = tokenize(0, text, 0..text.len());
    let (at, other) = (random.below(tokens.len()), random.below(tokens.len()));
    let token = &text[tokens[at].span.range()];
    // A token of the same kind mostly keeps the syntax whole, so that the checker gets to see it.
    let alike = tokens[other..].iter().find(|it| it.kind == tokens[at].kind).unwrap_or(&tokens[other]);
    let replacement = match random.below(8) {
        0 => String::new(),
        1 => format!("{token} {}", &text[tokens[other].span.range()]),
        2..=4 if tokens[at].kind != TokenKind::Symbol => SCRAPS[random.below(SCRAPS.len())].to_owned(),
        _ => text[alike.span.range()].to_owned(),
    };
    let range = tokens[at].span.range();
    format!("{}{replacement}{}", &text[..range.start], &text[range.end..])
}

#[test]
fn damaged_programs_never_break_the_compiler() {
    let rounds = std::env::var("TAPPET_MUTATIONS").map_or(500, |rounds| rounds.parse().unwrap());
    let (root, mut paths) = (Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
    for folder in ["tests", "../examples", "../bench-debs2011"] {
        programs(&root.join(folder), &mut paths);
    }
    paths.sort();
    let texts: Vec<_> = paths.iter().map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let mut compiled = 0;
    for seed in 0..rounds {
        let mut random = Random(seed);
        let mut text = texts[random.below(texts.len())].clone();
        for _ in 0..=random.below(2) {
            text = mutate(&text, &mut random);
        }
        let outcome = std::panic::catch_unwind(|| match compile(&text) {
            Ok(compiled) => (true, compiled.warnings.render(true)),
            Err(errors) => (false, errors.render(true)),
        });
        let (is_whole, said) = outcome.unwrap_or_else(|_| panic!("seed {seed} panics:\n{text}"));
        assert!(!said.contains("bug in Tappet") && (is_whole || !said.is_empty()), "seed {seed}: {said}\n{text}");
        compiled += u64::from(is_whole);
    }
    assert!(compiled > rounds / 100, "only {compiled} programs survived, so few reached the validator");
}
