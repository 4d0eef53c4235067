//! Any text as a program: the lexer, the parser, the checker, `fmt` and `expand`.

#![no_main]

use libfuzzer_sys::{fuzz_mutator, fuzz_target};
use tappet_fuzz::{mutation, seeds, watchdog};
use tappet_language::syntax::{lexer, parse};
use tappet_language::{Diagnostics, Request, SourceFile, compile, expand, format};
use tappet_operators::{LIBRARY, functions};
use xxhash_rust::xxh3::xxh3_64;

fuzz_mutator!(|data: &mut [u8], size: usize, size_max: usize, seed: u32| {
    mutation::mutate(data, size, size_max, seed, 50)
});

fuzz_target!(init: seeds::plant("programs", seeds::programs()), |data: &[u8]| {
    watchdog::reset();
    check(&String::from_utf8_lossy(data));
});

fn check(text: &str) {
    check_tokens(text);
    let is_whole = parse(0, text).1.is_empty();
    // The checker reads the whole library first, which is worth it for only some of the texts that do not parse.
    if !is_whole && !xxh3_64(text.as_bytes()).is_multiple_of(8) {
        return;
    }
    let outputs = outputs(text);
    assert!(is_whole || outputs.is_none(), "it compiles in spite of a syntax error");
    let formatted = match format(&source(text)) {
        Ok(formatted) => formatted,
        Err(errors) => return assert!(!is_whole, "it parses, but: {}", errors.render(false)),
    };
    assert_eq!(format(&source(&formatted)).unwrap(), formatted, "a second `fmt` changes it again");
    if outputs.is_some() {
        assert_eq!(self::outputs(&formatted), outputs, "`fmt` changes its outputs");
        // `expand` compiles what it writes, and compares the outputs.
        if let Err(errors) = expand(&request(text)) {
            let said = render(&errors);
            assert!(!said.contains("it would not compile") && !said.contains("other fields"), "{said}");
        }
    }
}

/// The tokens and comments are all of the text but its spaces.
fn check_tokens(text: &str) {
    let (tokens, mut spans) = lexer::tokenize(0, text, 0..text.len());
    spans.extend(tokens.iter().map(|token| token.span).filter(|span| span.start < span.end));
    spans.sort();
    let mut at = 0;
    for range in spans.iter().map(|span| span.range()).chain(std::iter::once(text.len()..text.len())) {
        assert!(text[at..range.start].chars().all(|c| c.is_whitespace() || c == '\u{feff}'), "lost at {at}");
        at = range.end;
    }
}

/// Each output's name and type, if it compiles.
fn outputs(text: &str) -> Option<Vec<String>> {
    let compiled = compile(&request(text)).inspect_err(|errors| assert!(!render(errors).is_empty())).ok()?;
    render(&compiled.warnings);
    let program = &compiled.program;
    Some(program.outputs.iter().map(|it| format!("{}: {}", it.name, program.streams[it.stream].event)).collect())
}

fn render(diagnostics: &Diagnostics) -> String {
    let said = diagnostics.render(false);
    assert!(!said.contains("bug in Tappet"), "{said}");
    said
}

fn source(text: &str) -> SourceFile {
    SourceFile { name: "main.flow".to_owned(), text: text.to_owned() }
}

fn request(text: &str) -> Request<'static> {
    let loader = &|_: &str, _: &str| Err("there is no such file".to_owned());
    Request { program: source(text), loader, library: LIBRARY, evaluate: &functions::evaluate, params: &[] }
}
