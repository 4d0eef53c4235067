//! Changes a program by tokens and lines. Few changes by bytes leave one that gets past the parser.

use std::sync::LazyLock;

use libfuzzer_sys::fuzzer_mutate;
use tappet_language::syntax::lexer::{Token, TokenKind, tokenize};

use crate::random::Random;
use crate::seeds;

const NUMBERS: &str =
    "0 1 2 8 9 17 300 9223372036854775807 -9223372036854775807 0.0 -0.0 1e308 0s 1ns 250ms -1s 106751d";
const VALUES: [&str; 9] = ["null", "[]", "{}", "[null]", "key", "now", "true", "\"\"", "\"é{1} a long text, this\""];
const OPERATORS: [&str; 3] = ["+ - * / // % ??", "== != < <= > >=", "= += -= *="];

static DONORS: LazyLock<Vec<String>> =
    LazyLock::new(|| seeds::programs().into_iter().filter_map(|bytes| String::from_utf8(bytes).ok()).collect());

/// As `fuzz_mutator!` asks. `byte_percent` of the changes are left to libFuzzer.
pub fn mutate(data: &mut [u8], size: usize, size_max: usize, seed: u32, byte_percent: usize) -> usize {
    let random = Random::new(seed.into(), "mutation");
    let text = str::from_utf8(&data[..size]).ok().filter(|text| !text.is_empty() && !random.chance(byte_percent));
    let changed = text.map(|text| if random.chance(25) { by_line(text, &random) } else { by_token(text, &random) });
    changed.and_then(|text| replace(data, size_max, &text)).unwrap_or_else(|| fuzzer_mutate(data, size, size_max))
}

/// Gives the new size, if `text` fits.
pub fn replace(data: &mut [u8], size_max: usize, text: &str) -> Option<usize> {
    data.get_mut(..text.len()).filter(|_| text.len() <= size_max)?.copy_from_slice(text.as_bytes());
    Some(text.len())
}

fn donor<'a>(text: &'a str, random: &Random) -> &'a str {
    if random.chance(75) { text } else { &DONORS[random.below(DONORS.len())] }
}

fn by_line(text: &str, random: &Random) -> String {
    let mut lines: Vec<&str> = text.lines().collect();
    let at = random.below(lines.len());
    match random.find(&Vec::from_iter(donor(text, random).lines()), |_| true) {
        Some(other) if random.chance(70) => lines.insert(at, other),
        _ => _ = lines.remove(at),
    }
    lines.join("\n") + "\n"
}

fn by_token(text: &str, random: &Random) -> String {
    let tokens = |text: &str| tokenize(0, text, 0..text.len()).0;
    let (token, donor) = (random.pick(&tokens(text)), donor(text, random));
    let (range, others) = (token.span.range(), tokens(donor));
    let (old, spelt) = (&text[range.clone()], |other: Token| donor[other.span.range()].to_owned());
    let one_of = |list: &str| random.pick(&Vec::from_iter(list.split(' '))).to_owned();
    let family = OPERATORS.into_iter().find(|family| family.split(' ').any(|operator| operator == old));
    let new = match (random.below(10), family) {
        (0, _) => String::new(),
        (1, _) => format!("{old} {}", spelt(random.pick(&others))),
        (_, Some(family)) => one_of(family),
        (2, _) => random.pick(&VALUES).to_owned(),
        (3, _) => format!("({old} {} {})", one_of(OPERATORS[0]), one_of(NUMBERS)),
        (4..8, _) if token.kind == TokenKind::Number => one_of(NUMBERS),
        _ => random.find(&others, |other| other.kind == token.kind).map(spelt).unwrap_or_default(),
    };
    format!("{}{new}{}", &text[..range.start], &text[range.end..])
}
