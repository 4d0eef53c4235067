//! Numbers, times and durations from text and to text. Text that does not parse gives null.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use tappet_events::{Value, time};

use super::builtin::{Arguments, Builtin, Outcome, built, builtin, checked, optional, quoted, text_of};
use super::calendar::{check_zone, stamp, zone};
use super::maths::round_to;

const FORMAT_BYTES_MAX: usize = 1024;
const DIGITS_MAX: i64 = 30;

pub const ALL: &[Builtin] = &[
    builtin("parse_int", |a| optional(a.text(0).trim().parse().ok().map(Value::Int))),
    builtin("parse_float", |a| optional(a.text(0).trim().parse().ok().map(Value::Float))),
    builtin("parse_duration", |a| optional(time::parse_duration(a.text(0).trim()).map(Value::Duration))),
    checked("parse_time", parse_time, &[(1, check_parsing_format), (2, check_zone)]),
    checked(
        "format_time",
        |a| built(&format_time(a.int(0), a.text(1), &*zone(a.text(2))?)?),
        &[(1, |format| format_time(0, text_of(format), &TimeZone::UTC).map(drop)), (2, check_zone)],
    ),
    checked("format_float", format_float, &[(1, |count| digits(count.to_word() as i64).map(drop))]),
];

/// A time or duration that is written in the program and does not parse is a mistake, not a null.
pub fn check_constant(name: &str, arguments: &[Option<Value>], result: &Value) -> Result<(), String> {
    let ([Some(Value::Text(text)), rest @ ..], Value::Null) = (arguments, result) else { return Ok(()) };
    let expected = match (name, rest) {
        ("parse_time", [Some(Value::Null), ..]) => "a time from 1677 to 2262, such as \"2024-01-31T09:00:00Z\"",
        ("parse_time", _) => "a time from 1677 to 2262 in that format",
        ("parse_duration", _) => "a duration, such as \"1h30m\"",
        _ => return Ok(()),
    };
    Err(format!("{} is not {expected}", quoted(text)))
}

fn parse_time<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    let (text, zone) = (a.text(0).trim(), zone(a.text(2))?);
    let parsed = match a.optional_text(1) {
        Some(format) => parse_as(text, format, &zone).ok(),
        // A zone in brackets with no offset would be ignored.
        None if text.contains('[') => text.parse().ok(),
        None => text.parse().ok().or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok()),
    };
    let nanoseconds = parsed.and_then(|stamp| i64::try_from(stamp.as_nanosecond()).ok());
    optional(nanoseconds.filter(|&time| time != i64::MAX && time != i64::MIN).map(Value::Time))
}

fn parse_as(text: &str, format: &str, zone: &TimeZone) -> Result<Timestamp, jiff::Error> {
    let fields = strtime::parse(format, text)?;
    if fields.iana_time_zone().is_some() {
        Ok(fields.to_zoned_datetime_with(&TimeZoneDatabase::bundled())?.timestamp())
    } else if fields.offset().is_some() || fields.timestamp().is_some() {
        fields.to_timestamp()
    } else {
        zone.to_timestamp(fields.to_datetime()?)
    }
}

/// A format that cannot read what it writes, as when it has no year, would only ever give null.
fn check_parsing_format(format: &Value) -> Result<(), String> {
    let Value::Text(format) = format else { return Ok(()) };
    let sample = format_time(1_700_000_000 * time::SECOND, format, &TimeZone::UTC)?;
    let read = parse_as(&sample, format, &TimeZone::UTC);
    read.map(drop).map_err(|error| format!("{} cannot read a time: {error}", quoted(format)))
}

fn format_time(time: i64, format: &str, zone: &TimeZone) -> Result<String, String> {
    if format.len() > FORMAT_BYTES_MAX {
        return Err(format!("the time format is longer than {FORMAT_BYTES_MAX} bytes"));
    }
    if !format.contains('%') {
        return Err(format!("{} is not a time format: write it as in \"%Y-%m-%d %H:%M:%S\"", quoted(format)));
    }
    let fields = BrokenDownTime::from(&stamp(time).to_zoned_datetime(zone.clone()));
    fields.to_string(format).map_err(|error| format!("{} is not a time format: {error}", quoted(format)))
}

fn digits(count: i64) -> Result<usize, String> {
    match count {
        0..=DIGITS_MAX => Ok(count as usize),
        _ => Err(format!("the number of digits must be from 0 to {DIGITS_MAX}, not {count}")),
    }
}

fn format_float<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    // Rounding first makes halves go the same way as in `round`.
    built(&format!("{:.*}", digits(a.int(1))?, round_to(a.float(0), a.int(1))))
}
