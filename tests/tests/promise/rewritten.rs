//! A random program and another spelling of it give the same output.
//!
//! Both engines run one IR, so comparing them cannot find a fault in the compiler. This can.

use std::fs;
use std::ops::Range;
use std::path::Path;

use tappet::Compiler;
use tappet::internal::language::{self, SourceFile};
use tappet::internal::with_request;

use crate::case::{Case, reference};
use crate::generate;
use crate::generated::chosen_seeds;
use crate::harness::Trace;

/// Compares each program with its rewriting, after `forget` has removed what may differ.
fn check(name: &str, seeds: Range<u64>, rewrite: impl Fn(u64, &str) -> Result<String, String>, forget: fn(&mut Trace)) {
    let failures = chosen_seeds().unwrap_or(seeds).filter_map(|seed| {
        let save = |kind: &str, text: &str| {
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{kind}-{seed}.flow"));
            fs::write(&path, text).unwrap();
            path.display().to_string()
        };
        let run = |text: &str| reference(&Case::new(text.to_owned(), seed, true).task()?);
        let plain = generate::program(seed);
        let rewritten = match rewrite(seed, &plain) {
            Ok(rewritten) => rewritten,
            Err(error) => return Some(format!("seed {seed}, {}: {error}", save("plain", &plain))),
        };
        let failure = match (run(&plain), run(&rewritten)) {
            (Err(error), _) | (_, Err(error)) => error,
            (Ok(None), _) | (_, Ok(None)) => return None,
            (Ok(Some(mut expected)), Ok(Some(mut found))) => {
                forget(&mut expected);
                forget(&mut found);
                expected.difference(&found)?
            }
        };
        Some(format!("seed {seed}, {} and {}: {failure}", save("plain", &plain), save(name, &rewritten)))
    });
    let failures: Vec<String> = failures.collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn folding_constants_and_avoiding_copies_change_nothing() {
    check("veiled", 1000..1020, |seed, _| Ok(generate::veiled_program(seed)), |_| {});
}

/// A rewritten program has other lines and other names for its machines.
fn forget_places(trace: &mut Trace) {
    for reject in trace.rejects.iter_mut().filter(|reject| reject.now.is_some()) {
        (reject.place.line, reject.stream) = (0, None);
    }
}

fn source(text: &str) -> SourceFile {
    SourceFile { name: "case.flow".to_owned(), text: text.to_owned() }
}

#[test]
fn expanding_changes_nothing() {
    let expand = |_, text: &str| with_request(&Compiler::new(), source(text), language::expand);
    check(
        "expanded",
        2000..2020,
        |seed, text| expand(seed, text).map_err(|errors| errors.render(false)),
        forget_places,
    );
}

#[test]
fn formatting_changes_nothing() {
    check(
        "formatted",
        3000..3010,
        |_, text| language::format(&source(text)).map_err(|errors| errors.render(false)),
        forget_places,
    );
}
