//! Times, durations and numbers, as records and the library's functions read them, beside `std` and jiff.
//!
//! The input is a text. A second line is a `strftime` pattern for it.

#![no_main]

use std::cell::RefCell;

use libfuzzer_sys::fuzz_target;
use tappet_connectors::JsonDecoder;
use tappet_events::{InputSpec, Rows, TimeSpelling, Type, Value, json, time};
use tappet_fuzz::{formats, seeds, watchdog};
use tappet_operators::functions::evaluate;

const ZONE: &str = "America/Chicago";
const WITH_PATTERNS: [&str; 4] = [
    "03/04/2024 10:00\n%d/%m/%Y %H:%M",
    "1706713445.5\n%s%.f",
    "2024-11-03 01:30 America/Chicago\n%F %R %Q",
    "Mar 31 2:04:05 PM +0100\n%b %e %l:%M:%S %p %z",
];

fuzz_target!(init: seeds::plant("values", first_inputs()), |data: &[u8]| {
    watchdog::reset();
    let Ok(text) = str::from_utf8(data) else { return };
    match text.split_once('\n') {
        Some((text, pattern)) => check_pattern(text, pattern),
        None => FIELDS.with_borrow_mut(|fields| check(text, fields)),
    }
});

/// The manual quotes every spelling.
fn first_inputs() -> Vec<Vec<u8>> {
    let page = String::from_utf8(seeds::file("docs/formats.md")).unwrap();
    let quoted = page.split('`').filter(|text| text.len() < 50 && text.contains(|c: char| c.is_ascii_digit()));
    quoted.chain(WITH_PATTERNS).map(Vec::from).collect()
}

/// Reads one type of value.
struct Field {
    ty: Type,
    decoder: JsonDecoder,
}

thread_local! {
    static FIELDS: RefCell<[Field; 7]> = RefCell::new([
        Field::new(Type::Int, |_| {}),
        Field::new(Type::Float, |_| {}),
        Field::new(Type::Time, |_| {}),
        Field::new(Type::Duration, |_| {}),
        Field::new(Type::Bool, |_| {}),
        Field::new(Type::Time, |spec| (spec.zone, spec.year) = (Some(ZONE.to_owned()), Some(2024))),
        Field::new(Type::Time, |spec| spec.fields[1].spelling = Some(TimeSpelling::Unix { unit_ns: 1_000_000 })),
    ]);
}

impl Field {
    fn new(ty: Type, change: impl FnOnce(&mut InputSpec)) -> Field {
        let mut spec = formats::spec_of(vec![("x", ty.clone())]);
        change(&mut spec);
        Field { ty, decoder: JsonDecoder::new(&spec).unwrap() }
    }

    fn read_json(&mut self, json: &str) -> Option<Value> {
        let mut rows = Rows::new(2);
        let outcome = self.decoder.decode(format!("{{\"x\":{json}}}").as_bytes(), &mut rows);
        assert_eq!(rows.words.len(), if outcome.is_ok() { 2 } else { 0 });
        outcome.ok().map(|()| Value::from_word(&self.ty, rows.words[1]))
    }

    /// What is read is written in a form that reads back the same.
    fn read(&mut self, text: &str) -> Option<Value> {
        let value = self.read_json(&quoted(text))?;
        let written = json::plain_text(&self.ty, &value);
        assert_eq!(self.read_json(&quoted(&written)).as_ref(), Some(&value), "written as {written}");
        Some(value)
    }
}

fn quoted(text: &str) -> String {
    serde_json::to_string(text).unwrap()
}

fn check(text: &str, fields: &mut [Field; 7]) {
    let [usual @ .., in_milliseconds] = &mut *fields;
    in_milliseconds.read_json(&quoted(text));
    let [int, float, stamp, duration, ..] = usual.each_mut().map(|field| field.read(text));
    if let Ok(expected) = text.parse::<i64>() {
        assert_eq!(int, Some(Value::Int(expected)));
    }
    if let Some(expected) = text.parse::<f64>().ok().filter(|number| number.is_finite()) {
        assert_eq!(float.as_ref().map(Value::to_word), Some(expected.to_bits()));
    }
    if let Some(Value::Int(whole)) = int {
        assert_eq!(float, Some(Value::Float(whole as f64)), "it is another number as a float");
    }
    // Each takes spellings that the other does not, but none may have two meanings.
    if let (Some(expected), Some(found)) = (time::parse_time(text), &stamp) {
        assert_eq!(*found, Value::Time(expected));
    }
    if let (Ok(expected), Some(Value::Duration(found))) = (text.parse::<jiff::SignedDuration>(), duration) {
        assert_eq!(i128::from(found), expected.as_nanos());
    }
    if text.starts_with(|c: char| c == '-' || c.is_ascii_digit()) && serde_json::from_str::<f64>(text).is_ok() {
        let bare = [0, 1, 2].map(|field| fields[field].read_json(text));
        assert_eq!(bare, [int, float, stamp], "it is another value without its quotes");
    }
    for name in ["parse_int", "parse_float", "parse_duration"] {
        _ = evaluate(name, &[Some(Value::text(text))]);
    }
    _ = evaluate("parse_time", &[Value::text(text), Value::Null, Value::text(ZONE)].map(Some));
}

fn check_pattern(text: &str, pattern: &str) {
    let mut spec = formats::spec_of(vec![("x", Type::Time)]);
    spec.fields[1].spelling = Some(TimeSpelling::Pattern(pattern.to_owned()));
    spec.year = Some(2024);
    let in_record =
        JsonDecoder::new(&spec).ok().and_then(|decoder| Field { ty: Type::Time, decoder }.read_json(&quoted(text)));
    let arguments = [text.trim_ascii(), pattern, "UTC"].map(|text| Some(Value::text(text)));
    if let (Some(in_record), Ok(Some(in_program))) = (in_record, evaluate("parse_time", &arguments)) {
        assert_eq!(in_record, in_program, "`as` and `time()` differ");
        _ = evaluate("format_time", &[in_record, Value::text(pattern), Value::text(ZONE)].map(Some));
    }
}
