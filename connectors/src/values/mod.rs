//! Single values, from the ways that people write them. An error is a cause to show to the user.

mod clock;
pub mod number;
pub mod stamp;

pub use clock::Clock;
pub use number::Marks;

use tappet_events::time::{self, SECOND};

/// The most characters of a value that a message shows.
const SHOWN_CHARS_MAX: usize = 60;

/// `text` in quotes, cut short and with its control characters escaped.
pub fn shown(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(&text[..text.len().min(4 * SHOWN_CHARS_MAX + 4)]);
    match text.char_indices().nth(SHOWN_CHARS_MAX) {
        Some((end, _)) => format!("\"{}…\"", crate::printable(&text[..end])),
        None => format!("\"{}\"", crate::printable(&text)),
    }
}

fn is_any(text: &[u8], words: &[&str]) -> bool {
    words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether `text`, where no text is wanted, is a way to say that there is no value.
pub fn means_nothing(text: &[u8]) -> bool {
    is_any(text.trim_ascii(), &["", "-", "na", "n/a", "#n/a", "null", "none", "nil", "nan", "nat", "\\n"])
}

pub fn read_bool(text: &[u8]) -> Result<bool, String> {
    if is_any(text, &["true", "t", "yes", "y", "on", "1"]) {
        Ok(true)
    } else if is_any(text, &["false", "f", "no", "n", "off", "0"]) {
        Ok(false)
    } else {
        Err(format!("expected true or false, found {}", shown(text)))
    }
}

/// Reads `1h30m`, `PT1H30M`, `1:30:00` or `90 minutes`.
pub fn read_duration(text: &[u8]) -> Result<i64, String> {
    let spelt = str::from_utf8(text).unwrap_or_default();
    let by_jiff = || i64::try_from(spelt.parse::<jiff::SignedDuration>().ok()?.as_nanos()).ok();
    time::parse_duration(spelt).or_else(|| clock_duration(spelt)).or_else(by_jiff).ok_or_else(|| {
        match number::Decimal::parse(text) {
            Some(_) => format!("{spelt} has no unit; write a duration such as \"{spelt}s\", or declare a number"),
            None => format!("expected a duration such as \"90s\", found {}", shown(text)),
        }
    })
}

/// Hours, minutes and seconds. With two parts it could as well be minutes and seconds.
fn clock_duration(text: &str) -> Option<i64> {
    let (hours, rest) = text.split_once(':')?;
    let (minutes, seconds) = rest.split_once(':')?;
    let sound = |part: &str| time::parse_duration(&format!("{part}s")).is_some_and(|n| (0..60 * SECOND).contains(&n));
    (sound(minutes) && sound(seconds)).then(|| time::parse_duration(&format!("{hours}h{minutes}m{seconds}s")))?
}
