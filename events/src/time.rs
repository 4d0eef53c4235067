//! Times and durations, as nanoseconds and as text.

pub const MICROSECOND: i64 = 1_000;
pub const MILLISECOND: i64 = 1_000_000;
pub const SECOND: i64 = 1_000_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// The units of a duration, largest first.
pub const UNITS: [(&str, i64); 7] =
    [("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", SECOND), ("ms", MILLISECOND), ("us", MICROSECOND), ("ns", 1)];

/// Appends the UTC time as RFC 3339. The fraction drops trailing zeros in groups of three.
pub fn write_time(time: i64, out: &mut Vec<u8>) {
    let stamp = jiff::Timestamp::from_nanosecond(time.into()).expect("64 bits of nanoseconds are in range");
    let civil = jiff::tz::Offset::UTC.to_datetime(stamp);
    let mut text = *b"0000-00-00T00:00:00.000000000";
    let mut digits = |at: usize, count: usize, mut number: i32| {
        for digit in text[at..at + count].iter_mut().rev() {
            *digit = b'0' + (number % 10) as u8;
            number /= 10;
        }
    };
    let fraction = civil.subsec_nanosecond();
    digits(0, 4, civil.year().into());
    digits(5, 2, civil.month().into());
    digits(8, 2, civil.day().into());
    digits(11, 2, civil.hour().into());
    digits(14, 2, civil.minute().into());
    digits(17, 2, civil.second().into());
    digits(20, 9, fraction);
    let length = match fraction {
        0 => 19,
        _ if fraction % 1_000_000 == 0 => 23,
        _ if fraction % 1_000 == 0 => 26,
        _ => 29,
    };
    out.extend_from_slice(&text[..length]);
    out.push(b'Z');
}

pub fn time_text(time: i64) -> String {
    let mut bytes = Vec::new();
    write_time(time, &mut bytes);
    String::from_utf8(bytes).expect("a time is ASCII")
}

/// Reads RFC 3339. `None` if it is not that, or is outside the years 1677 to 2262.
pub fn parse_time(text: &str) -> Option<i64> {
    let stamp: jiff::Timestamp = text.parse().ok()?;
    i64::try_from(stamp.as_nanosecond()).ok().filter(|&time| time != i64::MAX && time != i64::MIN)
}

/// A duration as a program writes it, in the largest unit that is exact: `90s`, `250ms`.
pub fn duration_text(duration: i64) -> String {
    match UNITS.iter().find(|(_, unit)| duration % unit == 0) {
        Some((name, unit)) if duration != 0 => format!("{}{name}", duration / unit),
        _ => "0s".to_owned(),
    }
}

/// Reads `10s`, `1.5h`, `1h30m` or `-5m`. `None` if it is not a whole number of nanoseconds that fits.
pub fn parse_duration(text: &str) -> Option<i64> {
    let (sign, mut rest) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let mut total = 0i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let (name, after) = after.split_at(after.find(|c: char| c.is_ascii_digit()).unwrap_or(after.len()));
        let unit = UNITS.iter().find(|(unit_name, _)| *unit_name == name)?.1;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let scale = 10i128.checked_pow(fraction.len().try_into().ok()?)?;
        let scaled = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(unit.into())?;
        if scaled % scale != 0 {
            return None;
        }
        total = total.checked_add(scaled / scale)?;
        rest = after;
        if rest.is_empty() {
            return i64::try_from(sign * total).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_have_the_fewest_exact_digits() {
        for text in [
            "2024-01-01T09:00:00Z",
            "2024-02-29T23:59:59.250Z",
            "1969-12-31T23:59:59.999999Z",
            "2262-01-01T00:00:00.000000001Z",
        ] {
            assert_eq!(time_text(parse_time(text).unwrap()), text);
        }
        assert_eq!(time_text(i64::MIN), "1677-09-21T00:12:43.145224192Z");
        assert_eq!(parse_time("2263-01-01T00:00:00Z"), None);
    }

    #[test]
    fn durations_are_read_exactly_or_not_at_all() {
        for (text, written) in [("1.5h", "90m"), ("1h30m", "90m"), ("-250ms", "-250ms"), ("0d", "0s"), ("48h", "2d")] {
            assert_eq!(duration_text(parse_duration(text).unwrap()), written);
        }
        for text in ["", "5", "s", "5x", "0.1ns", "1.2.3s", "999999d", "--1s"] {
            assert_eq!(parse_duration(text), None, "{text}");
        }
    }
}
