//! Parsers for the values of flags.

use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use tappet::internal::Until;
use tappet::internal::engine::Peak;
use tappet::internal::engine::checkpoint::Every;
use tappet::internal::events::time::{parse_duration, parse_time};

const WORKERS_MAX: u64 = 256;
const SLICES_MAX: u64 = 4096;
const BATCH_MAX: u64 = 1 << 20;

/// A whole number from 1 to `most`, which may have `_` between its digits.
fn whole(text: &str, most: u64) -> Result<NonZeroU64, String> {
    let number = text.replace('_', "").parse::<NonZeroU64>().ok().filter(|number| number.get() <= most);
    number.ok_or_else(|| match most {
        u64::MAX => "expected a whole number, at least 1".to_owned(),
        _ => format!("expected a whole number from 1 to {most}"),
    })
}

fn size(text: &str, most: u64) -> Result<NonZeroUsize, String> {
    NonZeroUsize::try_from(whole(text, most)?).map_err(|error| error.to_string())
}

pub fn count(text: &str) -> Result<NonZeroU64, String> {
    whole(text, u64::MAX)
}

pub fn workers(text: &str) -> Result<NonZeroUsize, String> {
    size(text, WORKERS_MAX)
}

pub fn batch(text: &str) -> Result<NonZeroUsize, String> {
    size(text, BATCH_MAX)
}

/// `N` or `STAGE=N`.
pub fn slices(text: &str) -> Result<(Option<String>, NonZeroUsize), String> {
    match text.rsplit_once('=') {
        Some((stage, count)) => Ok((Some(stage.to_owned()), size(count, SLICES_MAX)?)),
        None => Ok((None, size(text, SLICES_MAX)?)),
    }
}

fn nanoseconds(text: &str) -> Result<i64, String> {
    let duration = if text == "0" { Some(0) } else { parse_duration(text).filter(|&duration| duration >= 0) };
    duration
        .ok_or_else(|| "expected a duration with a unit, such as `500us`, `20ms`, `10s`, `1h30m` or `2d`".to_owned())
}

pub fn duration(text: &str) -> Result<Duration, String> {
    nanoseconds(text).map(|duration| Duration::from_nanos(duration.unsigned_abs()))
}

/// `FROM..UNTIL=N`.
pub fn peak(text: &str) -> Result<Peak, String> {
    let parts = text.split_once('=').and_then(|(span, rate)| Some((span.split_once("..")?, rate)));
    let ((from, until), rate) = parts.ok_or("expected two durations and a rate, such as `20s..30s=400000`")?;
    let from = duration(from)?;
    let length = duration(until)?.checked_sub(from).ok_or("it ends before it starts")?;
    Ok(Peak { from, length, rate: count(rate)? })
}

/// A duration, or a number of events.
pub fn every(text: &str) -> Result<Every, String> {
    let every = count(text).map(Every::Entries).or_else(|_| duration(text).map(Every::Period));
    every.map_err(|_| "expected a duration such as `30s`, or a number of events".to_owned())
}

/// `+DURATION`, or a time, which is UTC unless it has an offset.
pub fn until(text: &str) -> Result<Until, String> {
    if let Some(span) = text.strip_prefix('+') {
        return nanoseconds(span).map(Until::After);
    }
    let time = ["", "Z", "T00:00:00Z"].iter().find_map(|rest| parse_time(&format!("{text}{rest}")));
    time.map(Until::Time).ok_or_else(|| match parse_duration(text) {
        Some(1..) => format!("a duration needs a plus sign: `+{text}`"),
        _ => "expected a time such as `2024-01-31T09:00:00Z`, or a duration such as `+5m`".to_owned(),
    })
}

/// A number of bytes, with `K`, `M`, `G` or `T` for powers of 1024.
pub fn bytes(text: &str) -> Result<u64, String> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '_').unwrap_or(text.len()));
    let shift = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => Some(0),
        "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        "t" | "tb" | "tib" => Some(40),
        _ => None,
    };
    let bytes = shift.and_then(|shift| count(digits).ok()?.get().checked_mul(1 << shift));
    bytes.ok_or_else(|| "expected a size such as `4096`, `64K`, `16M` or `8G`".to_owned())
}

/// A share of a whole, as a percentage or a fraction.
pub fn share(text: &str) -> Result<f64, String> {
    let (number, whole) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let share = number.parse::<f64>().ok().map(|number| number / whole).filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| "expected a share from `0%` to `100%`, or from `0` to `1`".to_owned())
}

pub fn assignment(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, such as `limit=90`")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

pub fn delimiter(text: &str) -> Result<u8, String> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] if !matches!(byte, b'"' | b'\n' | b'\r') => Ok(*byte),
        _ => Err("expected one ASCII character other than a quote or a line break, or `tab`".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn until_takes_a_time_with_or_without_its_parts() {
        for text in ["1970-01-02", "1970-01-02T00:00:00", "1970-01-02 00:00", "1970-01-02T01:00:00+01:00"] {
            assert_eq!(until(text), Ok(Until::Time(86_400_000_000_000)), "{text}");
        }
        assert_eq!(until("+1ms"), Ok(Until::After(1_000_000)));
        assert_eq!(until("5m"), Err("a duration needs a plus sign: `+5m`".to_owned()));
        assert!(until("+-5m").is_err());
    }

    #[test]
    fn a_share_is_a_percentage_or_a_fraction() {
        assert_eq!([share("50%"), share("0.25"), share("0")], [Ok(0.5), Ok(0.25), Ok(0.0)]);
        for text in ["50", "101%", "-1%", "NaN", "%"] {
            assert!(share(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_are_powers_of_1024_and_never_wrap() {
        assert_eq!([bytes("10"), bytes("2k"), bytes("1_024MiB")], [Ok(10), Ok(2048), Ok(1 << 30)]);
        for text in ["", "0", "M", "1.5G", "-1", "99999999T"] {
            assert!(bytes(text).is_err(), "{text}");
        }
    }
}
