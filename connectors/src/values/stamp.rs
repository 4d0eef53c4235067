//! The usual spellings of a date and time, taken apart but not yet placed in a year or a zone.

use jiff::fmt::strtime;

use super::shown;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stamp {
    pub year: Option<i16>,
    pub month: i8,
    pub day: i8,
    /// Nanoseconds since midnight, by the clock on the wall.
    pub of_day: i64,
    pub zone: Zone,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Zone {
    #[default]
    Unstated,
    /// Seconds ahead of UTC.
    Offset(i32),
    /// Such as `CST`, which several zones use.
    Abbreviation(String),
    Named(String),
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// Why a text gave no stamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unread {
    Unknown,
    /// Day, month and year are numbers whose order is not plain.
    Ambiguous,
}

impl Unread {
    pub fn cause(self, text: &[u8]) -> String {
        let fitting = |day_first| patterns(text, day_first).into_iter().find(|it| by_pattern(it, text).is_ok());
        let is_clock = by_sight(&[b"2000-01-01 ", text].concat()).is_ok() && text.contains(&b':');
        let text = shown(text);
        match (self, fitting(true), fitting(false)) {
            (Unread::Unknown, ..) if is_clock => {
                format!(
                    "{text} has no date; if a table has it in another column, name both, as in `from \"Date + Time\"`"
                )
            }
            (Unread::Unknown, ..) => {
                format!("expected a time, found {text}; if it is one, give its pattern, such as `as \"%Y%m%d %H%M\"`")
            }
            (_, Some(day), Some(month)) => format!(
                "{text} is ambiguous: declare it `as \"{day}\"` if the day comes first, or `as \"{month}\"` if the month does"
            ),
            (_, day, month) => {
                let pattern = day.or(month).unwrap_or_else(|| "%d/%m/%Y %H:%M".to_owned());
                format!("{text} is ambiguous: give the order of its day, month and year, such as `as \"{pattern}\"`")
            }
        }
    }
}

/// The patterns that may fit a date such as `03/04/2024 10:00`, simplest first.
pub fn patterns(text: &[u8], day_first: bool) -> Vec<String> {
    let Some(&separator) = text.iter().find(|byte| b"/-.".contains(byte)) else { return Vec::new() };
    let year = text.split(|&byte| byte == separator).nth(2).unwrap_or_default();
    let year = if year.iter().take_while(|byte| byte.is_ascii_digit()).count() == 2 { "%y" } else { "%Y" };
    let (first, second) = if day_first { ("%d", "%m") } else { ("%m", "%d") };
    let date = [first, second, year].join(&char::from(separator).to_string());
    let mut patterns = vec![date.clone()];
    for zone in ["", "Z", "%:z", "%z", " %:z", " %z", " UTC"] {
        for between in [" ", "T", ", "] {
            for clock in ["%H:%M", "%H:%M:%S", "%H:%M:%S%.f", "%I:%M %p", "%I:%M:%S %p", "%I:%M:%S%.f %p"] {
                patterns.push(format!("{date}{between}{clock}{zone}"));
            }
        }
    }
    patterns
}

/// Reads `text` by a `strftime` pattern.
pub fn by_pattern(pattern: &str, text: &[u8]) -> Result<Stamp, String> {
    let misfit = |why: &dyn std::fmt::Display| {
        format!("{} does not fit `as \"{pattern}\"`: {}", shown(text), crate::printable(&why.to_string()))
    };
    let parts = strtime::parse(pattern, text).map_err(|error| misfit(&error))?;
    let nanoseconds = |time: jiff::civil::Time| time.duration_since(jiff::civil::Time::midnight()).as_nanos() as i64;
    if parts.timestamp().is_some() {
        let utc = jiff::tz::Offset::UTC.to_datetime(parts.to_timestamp().map_err(|error| misfit(&error))?);
        let of_day = nanoseconds(utc.time());
        return Ok(Stamp { year: Some(utc.year()), month: utc.month(), day: utc.day(), of_day, zone: Zone::Offset(0) });
    }
    let (year, month, day) = match (parts.to_date(), parts.year(), parts.month(), parts.day()) {
        (Ok(date), ..) => (Some(date.year()), date.month(), date.day()),
        (_, None, Some(month), Some(day)) => (None, month, day),
        (_, Some(year), Some(month), None) => (Some(year), month, 1),
        (Err(error), ..) => return Err(misfit(&error)),
    };
    let is_utc = ["Z", "UTC", "GMT"].iter().any(|word| pattern.ends_with(word));
    let zone = match (parts.offset(), parts.iana_time_zone()) {
        (Some(offset), _) => Zone::Offset(offset.seconds()),
        (None, Some(name)) => Zone::Named(name.to_owned()),
        (None, None) if is_utc => Zone::Offset(0),
        (None, None) => Zone::Unstated,
    };
    Ok(Stamp { year, month, day, of_day: nanoseconds(parts.to_time().map_err(|error| misfit(&error))?), zone })
}

/// Reads any of the usual spellings.
pub fn by_sight(text: &[u8]) -> Result<Stamp, Unread> {
    let mut cursor = Cursor { rest: text, ambiguous: false };
    let stamp = cursor.stamp().filter(|_| cursor.rest.is_empty()).ok_or(Unread::Unknown)?;
    if cursor.ambiguous { Err(Unread::Ambiguous) } else { Ok(stamp) }
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    rest: &'a [u8],
    ambiguous: bool,
}

impl<'a> Cursor<'a> {
    fn stamp(&mut self) -> Option<Stamp> {
        if self.attempt(|it| it.name(&WEEKDAYS)).is_some() {
            self.skip(b", ");
        }
        let mut stamp = self.attempt(Cursor::named_date).or_else(|| self.numeric_date())?;
        if let Some(of_day) = self.attempt(Cursor::time_of_day) {
            stamp.of_day = of_day;
            stamp.zone = self.attempt(Cursor::zone).unwrap_or_default();
            if stamp.year.is_none() {
                // `date` and ctime put the year last.
                stamp.year = self.attempt(|it| it.one_of(b" ").and_then(|_| it.number(4, 4))).map(|year| year as i16);
            }
        }
        Some(stamp)
    }

    /// `5 Jan 2024`, `05/Jan/2024`, `January 5th, 2024`, `2024-Jan-05` or `Jan  5`.
    fn named_date(&mut self) -> Option<Stamp> {
        const GAP: &[u8] = b" -/.,";
        let leading_year = self.attempt(|it| it.number(4, 4));
        let day_first = self.attempt(Cursor::day_of_month);
        self.skip(GAP);
        let month = self.name(&MONTHS)? + 1;
        let day = day_first.or_else(|| self.skip(GAP).day_of_month())?;
        let year = leading_year.or_else(|| self.attempt(|it| it.skip(GAP).number(4, 4)));
        Some(Stamp { year: year.map(|year| year as i16), month: month as i8, day: day as i8, ..Stamp::default() })
    }

    fn day_of_month(&mut self) -> Option<i64> {
        let day = self.number(1, 2)?;
        self.attempt(|it| matches!(it.letters(), b"st" | b"nd" | b"rd" | b"th").then_some(()));
        Some(day)
    }

    fn numeric_date(&mut self) -> Option<Stamp> {
        let date = |year: i64, month: i64, day: i64| {
            Some(Stamp { year: Some(year as i16), month: month as i8, day: day as i8, ..Stamp::default() })
        };
        if let Some(compact) = self.attempt(|it| it.number(8, 8)) {
            return date(compact / 10_000, compact / 100 % 100, compact % 100);
        }
        let year_first = self.attempt(|it| it.number(4, 4));
        let first = year_first.or_else(|| self.number(1, 2))?;
        let separator = self.one_of(b"-/.")?;
        let second = self.number(1, 2)?;
        self.one_of(&[separator])?;
        if year_first.is_some() {
            return date(first, second, self.number(1, 2)?);
        }
        let Some(year) = self.attempt(|it| it.number(4, 4)) else {
            self.ambiguous = true;
            return date(self.number(2, 2)?, second, first);
        };
        // Nobody who writes dots puts the month first.
        self.ambiguous = separator != b'.' && first <= 12 && second <= 12 && first != second;
        if second > 12 && separator != b'.' { date(year, first, second) } else { date(year, second, first) }
    }

    fn time_of_day(&mut self) -> Option<i64> {
        let between = self.one_of(b"Tt :_,")?;
        self.skip(b" ");
        self.attempt(|it| (it.letters() == b"at").then(|| it.skip(b" ")).map(|_| ()));
        let (mut hour, minute, second) = match self.attempt(|it| it.number(6, 6).filter(|_| between != b':')) {
            Some(compact) => (compact / 10_000, compact / 100 % 100, Some(compact % 100)),
            None => (self.number(1, 2)?, self.after_colon()?, self.attempt(Cursor::after_colon)),
        };
        let fraction = second.and_then(|_| self.attempt(Cursor::fraction)).unwrap_or(0);
        if let Some(afternoon) = self.attempt(Cursor::meridiem) {
            hour = (1..=12).contains(&hour).then_some(hour % 12 + if afternoon { 12 } else { 0 })?;
        }
        let second = second.unwrap_or(0);
        // A leap second is read as the second before it.
        let of_day = ((hour * 60 + minute) * 60 + second.min(59)) * 1_000_000_000 + fraction;
        (minute < 60 && second <= 60 && of_day <= tappet_events::time::DAY).then_some(of_day)
    }

    fn after_colon(&mut self) -> Option<i64> {
        self.one_of(b":")?;
        self.number(2, 2)
    }

    fn fraction(&mut self) -> Option<i64> {
        self.one_of(b".,")?;
        let digits = self.take(u8::is_ascii_digit);
        let place = |index| digits.get(index).map_or(0, |digit| i64::from(digit - b'0'));
        (!digits.is_empty()).then(|| (0..9).fold(0, |sum, index| sum * 10 + place(index)))
    }

    fn meridiem(&mut self) -> Option<bool> {
        // Browsers and Java put a narrow no-break space here.
        self.rest = self.rest.strip_prefix("\u{202f}".as_bytes()).unwrap_or(self.rest);
        match self.skip(b" ").take(|byte| byte.is_ascii_alphabetic() || *byte == b'.') {
            b"AM" | b"am" | b"a.m." => Some(false),
            b"PM" | b"pm" | b"p.m." => Some(true),
            _ => None,
        }
    }

    fn zone(&mut self) -> Option<Zone> {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let start = self.skip(b" ").rest;
        let offset = match self.letters() {
            b"" => self.offset()?,
            b"Z" | b"z" | b"UTC" | b"utc" | b"GMT" | b"UT" => self.attempt(Cursor::offset).unwrap_or(0),
            _ if self.rest.starts_with(b"/") => {
                self.take(|byte| *byte != b' ');
                return Some(Zone::Named(text(&start[..start.len() - self.rest.len()])));
            }
            word => {
                let sound = (3..=5).contains(&word.len()) && word.iter().all(u8::is_ascii_uppercase);
                return sound.then(|| Zone::Abbreviation(text(word)));
            }
        };
        // Java, JavaScript and Go repeat the zone by name.
        match self.rest.trim_ascii_start() {
            [b'[', .., b']'] | [b'(', .., b')'] => self.rest = &[],
            word if word.len() >= 3 && word.iter().all(u8::is_ascii_uppercase) => self.rest = &[],
            _ => {}
        }
        Some(Zone::Offset(offset))
    }

    fn offset(&mut self) -> Option<i32> {
        let sign = if self.one_of(b"+-")? == b'-' { -1 } else { 1 };
        let (hours, minutes) = match self.attempt(|it| it.number(4, 4)) {
            Some(compact) => (compact / 100, compact % 100),
            None => (self.number(1, 2)?, self.attempt(Cursor::after_colon).unwrap_or(0)),
        };
        (hours < 24 && minutes < 60).then_some(sign * (hours * 3600 + minutes * 60) as i32)
    }

    /// Moves on only if `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut copy = *self;
        let found = read(&mut copy)?;
        *self = copy;
        Some(found)
    }

    fn take(&mut self, test: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (taken, rest) = self.rest.split_at(self.rest.iter().take_while(|byte| test(byte)).count());
        self.rest = rest;
        taken
    }

    fn skip(&mut self, bytes: &[u8]) -> &mut Self {
        self.take(|byte| bytes.contains(byte));
        self
    }

    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (first, rest) = self.rest.split_first().filter(|(first, _)| bytes.contains(first))?;
        self.rest = rest;
        Some(*first)
    }

    fn letters(&mut self) -> &'a [u8] {
        self.take(u8::is_ascii_alphabetic)
    }

    fn number(&mut self, digits_min: usize, digits_max: usize) -> Option<i64> {
        let digits = self.take(u8::is_ascii_digit);
        (digits_min..=digits_max).contains(&digits.len()).then(|| super::number::short_int(digits))?
    }

    /// One of `names`, or three or more of its first letters.
    fn name(&mut self, names: &[&str]) -> Option<usize> {
        let word = Some(self.letters()).filter(|word| word.len() >= 3)?;
        names.iter().position(|name| name.as_bytes().get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word)))
    }
}
