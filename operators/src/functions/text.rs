//! Text. Lengths and positions count characters, not bytes.

use tappet_events::Value;

use super::Argument;
use super::builtin::{
    Arguments, Builtin, Outcome, boolean, built, builtin, check_length, int, items_of, list, optional, part, text_of,
};

pub const ALL: &[Builtin] = &[
    builtin("text_len", |a| int(characters(a.text(0)))),
    builtin("lower", |a| built(&a.text(0).to_lowercase())),
    builtin("upper", |a| built(&a.text(0).to_uppercase())),
    builtin("trim", |a| Ok(Argument::Text(a.text(0).trim()))),
    builtin("trim_start", |a| Ok(Argument::Text(a.text(0).trim_start()))),
    builtin("trim_end", |a| Ok(Argument::Text(a.text(0).trim_end()))),
    builtin("contains", |a| boolean(a.text(0).contains(a.text(1)))),
    builtin("starts_with", |a| boolean(a.text(0).starts_with(a.text(1)))),
    builtin("ends_with", |a| boolean(a.text(0).ends_with(a.text(1)))),
    builtin("strip_prefix", |a| part(a.text(0).strip_prefix(a.text(1)))),
    builtin("strip_suffix", |a| part(a.text(0).strip_suffix(a.text(1)))),
    builtin("find", find),
    builtin("slice", slice),
    builtin("replace", replace),
    builtin("split", split),
    builtin("words", |a| list(a.text(0).split_whitespace())),
    builtin("join", join),
    builtin("repeat", |a| built(&repeated(a.text(0), a.int(1))?)),
    builtin("pad_start", |a| built(&(padding(a)? + a.text(0)))),
    builtin("pad_end", |a| built(&(a.text(0).to_owned() + &padding(a)?))),
];

fn characters(text: &str) -> i64 {
    text.chars().count() as i64
}

fn find<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    let text = a.text(0);
    optional(text.find(a.text(1)).map(|byte| Value::Int(characters(&text[..byte]))))
}

fn slice<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    let text = a.text(0);
    let byte_at = |position: i64| {
        let mut starts = text.char_indices().map(|(byte, _)| byte);
        if position < 0 {
            starts.nth_back(!position as usize).unwrap_or(0)
        } else {
            starts.nth(position as usize).unwrap_or(text.len())
        }
    };
    let start = byte_at(a.int(1));
    let end = if *a.value(2) == Value::Null { text.len() } else { byte_at(a.int(2)) };
    Ok(Argument::Text(&text[start..end.max(start)]))
}

fn replace<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    let (text, old, new) = (a.text(0), a.text(1), a.text(2));
    let count = text.matches(old).count();
    if count == 0 {
        return Ok(Argument::Text(text));
    }
    check_length((text.len() - count * old.len()).saturating_add(count.saturating_mul(new.len())))?;
    built(&text.replace(old, new))
}

fn split<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    match a.text(1) {
        "" => list(a.text(0).split_inclusive(|_| true)),
        separator => list(a.text(0).split(separator)),
    }
}

fn join<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    let mut joined = String::new();
    for (index, item) in items_of(a.value(0)).iter().enumerate() {
        if index > 0 {
            joined.push_str(a.text(1));
        }
        joined.push_str(text_of(item));
        check_length(joined.len())?;
    }
    built(&joined)
}

fn repeated(text: &str, times: i64) -> Result<String, String> {
    let times = usize::try_from(times).unwrap_or(0);
    check_length(text.len().saturating_mul(times))?;
    Ok(text.repeat(times))
}

fn padding(a: Arguments<'_, '_>) -> Result<String, String> {
    let (fill, missing) = (a.text(2), a.int(1).saturating_sub(characters(a.text(0))).max(0));
    if fill.is_empty() {
        return Ok(String::new());
    }
    let mut padding = repeated(fill, missing / characters(fill))?;
    padding.extend(fill.chars().take((missing % characters(fill)) as usize));
    Ok(padding)
}
