//! Reads one field's times: by its `as`, in its input's zone, and in the year that the one before implies.

use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone, TimeZoneDatabase};
use tappet_events::TimeSpelling;
use tappet_events::time::{DAY, HOUR, MINUTE, SECOND};

use super::number::{self, Decimal, Marks};
use super::shown;
use super::stamp::{self, Stamp, Unread, Zone};

/// The start of 1973. From then on, a number is a time in at most one unit.
const GUESSED_MIN: i64 = 94_694_400 * SECOND;

static ZONES: LazyLock<TimeZoneDatabase> = LazyLock::new(TimeZoneDatabase::bundled);

/// A time, or what is wrong with it as the end of a sentence.
type Placed = Result<i64, String>;

#[derive(Clone, Debug, Default)]
pub struct Clock {
    spelling: Option<TimeSpelling>,
    zone: Option<TimeZone>,
    year: Option<i16>,
    /// The first 16 bytes of the last RFC 3339 time, and the minute that they stand for.
    minute: Option<([u8; 16], i64)>,
    /// The last time that lacked a year or an offset.
    previous: Option<i64>,
    /// Whether `previous` comes from the chunk being read. Until then it is a guess.
    certain: bool,
    /// What was placed by that guess.
    guessed: Vec<(Stamp, Placed)>,
    /// A local time has come up that happens twice in its zone.
    pub saw_repeated_hour: bool,
}

impl Clock {
    pub fn new(spelling: Option<TimeSpelling>, zone: Option<&str>, year: Option<i16>) -> Result<Clock, String> {
        let zone = zone.map(|name| ZONES.get(name).map_err(|_| format!("there is no zone `{name}`"))).transpose()?;
        Ok(Clock { spelling, zone, year, ..Clock::default() })
    }

    /// Whether `text` is a number that needs no `as`.
    pub fn is_epoch(text: &[u8]) -> bool {
        Decimal::parse(text).and_then(|decimal| guess_unit(&decimal)).is_some()
    }

    /// Starts a chunk, taking `previous` for the last time of the chunks before it.
    pub fn start(&mut self, previous: Option<i64>) {
        (self.previous, self.certain) = (previous, false);
        self.guessed.clear();
    }

    /// Starts a chunk straight after the last one.
    pub fn carry_on(&mut self) {
        self.start(self.previous);
    }

    /// Whether the chunk would have been read the same had it started from `previous`.
    pub fn agrees_with(&self, previous: Option<i64>) -> bool {
        self.guessed.iter().all(|(stamp, placed)| self.place(stamp, previous).0 == *placed)
    }

    /// What the next chunk starts from, if this one started from `previous`.
    pub fn last(&self, previous: Option<i64>) -> Option<i64> {
        if self.certain { self.previous } else { previous }
    }

    #[inline]
    pub fn read(&mut self, text: &[u8]) -> Result<i64, String> {
        if self.spelling.is_none()
            && let Some((time, length)) = self.rfc_3339(text)
            && length == text.len()
        {
            return Ok(time);
        }
        self.read_other(text)
    }

    /// The time at the start of `text` and its length, if it is in the commonest spelling.
    #[inline(always)]
    pub fn rfc_3339(&mut self, text: &[u8]) -> Option<(i64, usize)> {
        let (head, rest) = text.split_first_chunk::<16>()?;
        let minute = match &self.minute {
            Some((known, minute)) if known == head => *minute,
            _ => self.learn_minute(head)?,
        };
        let [b':', tens @ b'0'..=b'5', ones @ b'0'..=b'9', rest @ ..] = rest else { return None };
        let mut time = minute + i64::from((tens - b'0') * 10 + (ones - b'0')) * SECOND;
        let mut rest = rest;
        if let [b'.', digits @ ..] = rest {
            const SCALES: [i64; 9] = [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1_000, 100, 10, 1];
            let mut count = 0;
            while let (Some(digit @ b'0'..=b'9'), Some(scale)) = (digits.get(count), SCALES.get(count)) {
                time += i64::from(digit - b'0') * scale;
                count += 1;
            }
            rest = digits.get(count..).filter(|_| count > 0)?;
        }
        let length = text.len() - rest.len();
        match rest {
            [b'Z', ..] => Some((time, length + 1)),
            [sign @ (b'+' | b'-'), a, b, b':', c, d, ..] => {
                let offset = two_digits(*a, *b, 23)? * HOUR + two_digits(*c, *d, 59)? * MINUTE;
                Some((if *sign == b'+' { time - offset } else { time + offset }, length + 6))
            }
            _ => self.zone.is_none().then_some((time, length)),
        }
    }

    #[inline(never)]
    fn learn_minute(&mut self, head: &[u8; 16]) -> Option<i64> {
        let [y0, y1, y2, y3, b'-', m0, m1, b'-', d0, d1, b'T' | b' ', h0, h1, b':', n0, n1] = *head else {
            return None;
        };
        let year = two_digits(y0, y1, 99)? * 100 + two_digits(y2, y3, 99)?;
        // The first and last years need checks for overflow, which the general reader has.
        if !(1678..2262).contains(&year) || self.spelling.is_some() {
            return None;
        }
        let date = Date::new(year as i16, two_digits(m0, m1, 12)? as i8, two_digits(d0, d1, 31)? as i8).ok()?;
        let minute = midnight(date) as i64 + two_digits(h0, h1, 23)? * HOUR + two_digits(n0, n1, 59)? * MINUTE;
        self.minute = Some((*head, minute));
        Some(minute)
    }

    fn read_other(&mut self, text: &[u8]) -> Result<i64, String> {
        let stamp = match &self.spelling {
            Some(TimeSpelling::Pattern(pattern)) => stamp::by_pattern(pattern, text)?,
            Some(TimeSpelling::Unix { unit_ns }) => return since_1970(text, Some(*unit_ns)),
            None if Decimal::parse(text).is_some() => return since_1970(text, None),
            None => match stamp::by_sight(text) {
                Ok(stamp) => stamp,
                Err(Unread::Unknown) if number::evidence(text) != number::Evidence::NotANumber => {
                    return since_1970(text, None);
                }
                Err(unread) => return Err(unread.cause(text)),
            },
        };
        let (placed, repeated) = self.place(&stamp, self.previous);
        self.saw_repeated_hour |= repeated;
        if stamp.year.is_none() && self.year.is_some() || stamp.zone == Zone::Unstated && self.zone.is_some() {
            if !self.certain {
                self.guessed.push((stamp, placed.clone()));
            }
            if let Ok(time) = placed {
                (self.previous, self.certain) = (Some(time), true);
            }
        }
        placed.map_err(|problem| format!("{} {problem}", shown(text)))
    }

    /// The time of `stamp`, and whether its zone shows that time twice.
    fn place(&self, stamp: &Stamp, previous: Option<i64>) -> (Placed, bool) {
        let mut repeated = false;
        let placed = self.local(stamp, previous).and_then(|local| {
            let at = |offset: Offset| local - i128::from(offset.seconds()) * i128::from(SECOND);
            let time = match (&stamp.zone, &self.zone) {
                (Zone::Offset(seconds), _) => local - i128::from(*seconds) * i128::from(SECOND),
                (Zone::Unstated, None) => local,
                (Zone::Unstated, Some(zone)) => {
                    let [earlier, later] = offsets(zone, local)?.map(at);
                    repeated = earlier != later;
                    let distance = |time: i128| previous.map(|previous| time.abs_diff(previous.into()));
                    if previous.is_some() && distance(later) <= distance(earlier) { later } else { earlier }
                }
                (Zone::Named(name), _) => {
                    let zone = ZONES.get(name).map_err(|_| "names an unknown zone".to_owned())?;
                    let [earlier, later] = offsets(&zone, local)?;
                    repeated = earlier != later;
                    at(earlier)
                }
                (Zone::Abbreviation(word), zone) => {
                    let is_called = |zone: &TimeZone, time: i128| {
                        Timestamp::from_nanosecond(time).is_ok_and(|it| zone.to_offset_info(it).abbreviation() == word)
                    };
                    let fitting = |zone| offsets(zone, local).ok()?.map(at).into_iter().find(|it| is_called(zone, *it));
                    zone.as_ref().and_then(fitting).ok_or_else(|| {
                        format!(
                            "is in {word}, which is not an offset; give the input a `zone` that is on {word} at that \
                             time, written like `zone \"America/Chicago\"`"
                        )
                    })?
                }
            };
            in_range(time).ok_or_else(out_of_range)
        });
        (placed, repeated)
    }

    /// Nanoseconds since 1970 by the clock on the wall.
    fn local(&self, stamp: &Stamp, previous: Option<i64>) -> Result<i128, String> {
        let on = |year, day| Date::new(year, stamp.month, day).map(|date| midnight(date) + i128::from(stamp.of_day));
        let year = match (stamp.year, self.year, previous) {
            (Some(year), ..) | (None, Some(year), None) => year,
            (None, None, _) => {
                return Err("has no year; give the input the year of its first time, as in `year 2024`".to_owned());
            }
            (None, Some(_), Some(previous)) => {
                let around = Offset::UTC.to_datetime(timestamp(previous.into())?).year();
                // February 29 must not be moved to another year because this one lacks it.
                let day = if stamp.month == 2 { stamp.day.min(28) } else { stamp.day };
                let distance = |year: &i16| on(*year, day).ok().map(|time| time.abs_diff(previous.into()));
                [around, around + 1, around - 1].into_iter().min_by_key(distance).unwrap_or(around)
            }
        };
        on(year, stamp.day).map_err(|_| format!("is not a date in {year}"))
    }
}

#[inline]
fn two_digits(tens: u8, ones: u8, most: i64) -> Option<i64> {
    let number = i64::from(tens.wrapping_sub(b'0')) * 10 + i64::from(ones.wrapping_sub(b'0'));
    (tens.is_ascii_digit() && ones.is_ascii_digit() && number <= most).then_some(number)
}

fn midnight(date: Date) -> i128 {
    i128::from(date.duration_since(jiff::civil::date(1970, 1, 1)).as_secs() / 86_400) * i128::from(DAY)
}

fn out_of_range() -> String {
    "is outside the years 1677 to 2262".to_owned()
}

/// The two extremes stand for "before the start" and "never".
fn in_range(time: i128) -> Option<i64> {
    i64::try_from(time).ok().filter(|time| ![i64::MIN, i64::MAX].contains(time))
}

fn timestamp(time: i128) -> Result<Timestamp, String> {
    Timestamp::from_nanosecond(time).map_err(|_| out_of_range())
}

/// The offset of `local` in `zone` the first and the last time that it comes round.
fn offsets(zone: &TimeZone, local: i128) -> Result<[Offset; 2], String> {
    match zone.to_ambiguous_timestamp(Offset::UTC.to_datetime(timestamp(local)?)).offset() {
        AmbiguousOffset::Unambiguous { offset } => Ok([offset, offset]),
        AmbiguousOffset::Fold { before, after } => Ok([before, after]),
        AmbiguousOffset::Gap { .. } => {
            Err(format!("does not exist in {}, whose clocks skipped it", zone.iana_name().unwrap_or("its zone")))
        }
    }
}

fn scaled(count: &Decimal<'_>, power: u32) -> Option<i64> {
    in_range(count.scaled(power)?.0.into())
}

fn guess_unit(count: &Decimal<'_>) -> Option<i64> {
    [9, 6, 3, 0].into_iter().find_map(|power| scaled(count, power)).filter(|time| *time >= GUESSED_MIN)
}

/// A number of `unit_ns` since 1970, or of whichever unit makes it a time after 1972.
fn since_1970(text: &[u8], unit_ns: Option<i64>) -> Result<i64, String> {
    if let Some(count) = number::short_int(text) {
        let guess = || [SECOND, 1_000_000, 1_000, 1].into_iter().find_map(|unit| count.checked_mul(unit));
        let time = unit_ns.map_or_else(|| guess().filter(|time| *time >= GUESSED_MIN), |unit| count.checked_mul(unit));
        if let Some(time) = time {
            return Ok(time);
        }
    }
    let respelt;
    let decimal = match Decimal::parse(text) {
        Some(decimal) => decimal,
        None => {
            respelt = number::plain(text, Marks::Usual(crate::DecimalMark::Point), "a number of units since 1970")?;
            Decimal::parse(respelt.as_bytes()).expect("a respelt number is plain")
        }
    };
    if let Some(unit_ns) = unit_ns {
        return scaled(&decimal, unit_ns.ilog10()).ok_or_else(|| format!("{} {}", shown(text), out_of_range()));
    }
    guess_unit(&decimal).ok_or_else(|| {
        let other = match (decimal.scaled(0).map_or(0, |(whole, _)| whole), text.len()) {
            (25_000..75_000, _) => "; if it is a spreadsheet's day number, save the column as dates",
            (19_000_000..23_000_000, 8) => ", or `as \"%Y%m%d\"`",
            (19_000_000_000_000..23_000_000_000_000, 14) => ", or `as \"%Y%m%d%H%M%S\"`",
            _ => "",
        };
        format!(
            "the unit of {} is not clear, as none puts it between 1973 and 2262; declare it `as unix_s`, `unix_ms`, \
             `unix_us` or `unix_ns`{other}",
            shown(text)
        )
    })
}
