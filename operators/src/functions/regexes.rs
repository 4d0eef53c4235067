//! Regular expressions. The `regex` crate never backtracks, so no pattern takes exponential time.

use std::cell::RefCell;
use std::rc::Rc;

use regex::{Regex, RegexBuilder};
use tappet_events::Value;

use super::builtin::{
    Arguments, Builtin, Check, Outcome, boolean, built, check_length, checked, list, part, quoted, text_of,
};
use super::cache::Cache;

const PATTERN_BYTES_MAX: usize = 64 << 10;
/// A pattern is compiled under the first of these limits that it fits, and weighs that in the cache.
const COMPILED_BYTES: [usize; 2] = [256 << 10, 10 << 20];
const CACHE_BYTES_MAX: usize = 128 << 20;

const PATTERN: &[(usize, Check)] = &[(1, check_pattern)];

pub const ALL: &[Builtin] = &[
    checked("matches", |a| boolean(compiled(a.text(1))?.is_match(a.text(0))), PATTERN),
    checked("capture", capture, PATTERN),
    checked("capture_numbered", |a| group(a, numbered(&*compiled(a.text(1))?, a.int(2))?), PATTERN),
    checked("capture_named", |a| group(a, named(&*compiled(a.text(1))?, a.text(2))?), PATTERN),
    checked("find_all", |a| list(compiled(a.text(1))?.find_iter(a.text(0)).map(|found| found.as_str())), PATTERN),
    checked("replace_matches", replace_matches, PATTERN),
];

thread_local! {
    static CACHE: RefCell<Cache<Regex>> = RefCell::new(Cache::new(CACHE_BYTES_MAX));
}

fn compiled(pattern: &str) -> Result<Rc<Regex>, String> {
    CACHE.with_borrow_mut(|cache| cache.get(pattern, || compile(pattern)))
}

fn compile(pattern: &str) -> Result<(Regex, usize), String> {
    if pattern.len() > PATTERN_BYTES_MAX {
        return Err(format!("the regular expression is longer than {PATTERN_BYTES_MAX} bytes"));
    }
    for limit in COMPILED_BYTES {
        match RegexBuilder::new(pattern).size_limit(limit).build() {
            Ok(regex) => return Ok((regex, limit)),
            Err(regex::Error::CompiledTooBig(_)) => {}
            Err(error) => {
                // The lines before the last draw the pattern, unescaped.
                let error = error.to_string();
                let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
                return Err(format!("{} is not a regular expression: {cause}", quoted(pattern)));
            }
        }
    }
    Err(format!("the regular expression {} is too large: use smaller repeat counts", quoted(pattern)))
}

pub fn check_pattern(pattern: &Value) -> Result<(), String> {
    compiled(text_of(pattern)).map(drop)
}

/// Refuses a constant group that its constant pattern lacks.
pub fn check_group(name: &str, arguments: &[Option<Value>]) -> Result<(), String> {
    let [_, Some(Value::Text(pattern)), Some(group)] = arguments else { return Ok(()) };
    match (name, group) {
        ("capture_numbered", Value::Int(number)) => numbered(&*compiled(pattern)?, *number).map(drop),
        ("capture_named", Value::Text(name)) => named(&*compiled(pattern)?, name).map(drop),
        ("replace_matches", Value::Text(template)) => pieces(&*compiled(pattern)?, template).map(drop),
        _ => Ok(()),
    }
}

fn numbered(regex: &Regex, number: i64) -> Result<usize, String> {
    let index = usize::try_from(number).ok().filter(|&index| index < regex.captures_len());
    index.ok_or_else(|| format!("the regular expression has no group {number}"))
}

fn named(regex: &Regex, name: &str) -> Result<usize, String> {
    let index = regex.capture_names().position(|group| group == Some(name));
    index.ok_or_else(|| format!("the regular expression has no group named {}", quoted(name)))
}

fn capture<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    group(a, usize::from(compiled(a.text(1))?.captures_len() > 1))
}

fn group<'a>(a: Arguments<'_, 'a>, index: usize) -> Outcome<'a> {
    part(compiled(a.text(1))?.captures(a.text(0)).and_then(|groups| groups.get(index)).map(|found| found.as_str()))
}

enum Piece<'a> {
    Literal(&'a str),
    Group(usize),
}

/// Reads `$1`, `${name}` and `$$`. The crate's own expansion has no bound on its size, and drops a
/// group that the pattern lacks in silence.
fn pieces<'a>(regex: &Regex, template: &'a str) -> Result<Vec<Piece<'a>>, String> {
    let mut pieces = Vec::new();
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('$') {
        pieces.push(Piece::Literal(before));
        if let Some(after) = after.strip_prefix('$') {
            pieces.push(Piece::Literal("$"));
            rest = after;
            continue;
        }
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let braced = after.strip_prefix('{').and_then(|inner| inner.split_once('}'));
        let (group, after) = braced.unwrap_or(after.split_at(digits));
        pieces.push(Piece::Group(match group.parse() {
            Ok(number) => numbered(regex, number)?,
            Err(_) if group.is_empty() => return Err("in a replacement, write `$1`, `${name}` or `$$`".to_owned()),
            Err(_) => named(regex, group)?,
        }));
        rest = after;
    }
    pieces.push(Piece::Literal(rest));
    Ok(pieces)
}

fn replace_matches<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    let (text, regex) = (a.text(0), compiled(a.text(1))?);
    let pieces = pieces(&regex, a.text(2))?;
    let (mut replaced, mut copied) = (String::new(), 0);
    for groups in regex.captures_iter(text) {
        let whole = groups.get_match();
        replaced.push_str(&text[copied..whole.start()]);
        for piece in &pieces {
            replaced.push_str(match *piece {
                Piece::Literal(literal) => literal,
                Piece::Group(index) => groups.get(index).map_or("", |found| found.as_str()),
            });
            check_length(replaced.len())?;
        }
        copied = whole.end();
    }
    built(&(replaced + &text[copied..]))
}
