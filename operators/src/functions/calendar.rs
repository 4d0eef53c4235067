//! The calendar in IANA zones. Only the bundled database is read, so every machine agrees.

use std::cell::RefCell;
use std::rc::Rc;

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase};
use jiff::{Timestamp, ToSpan};
use tappet_events::Value;

use super::Argument;
use super::builtin::{Arguments, Builtin, Check, Outcome, built, builtin, checked, int, quoted, text_of};
use super::cache::Cache;

/// More than the database has. Names ignore case, so there can still be more spellings than this.
const CACHED_ZONES_MAX: usize = 1024;

const ZONE: &[(usize, Check)] = &[(1, check_zone)];
const PERIOD: &[(usize, Check)] = &[(1, |unit| Unit::named(text_of(unit)).map(drop)), (2, check_zone)];

pub const ALL: &[Builtin] = &[
    checked("year", |a| int(local(a)?.year()), ZONE),
    checked("month", |a| int(local(a)?.month()), ZONE),
    checked("day", |a| int(local(a)?.day()), ZONE),
    checked("hour", |a| int(local(a)?.hour()), ZONE),
    checked("minute", |a| int(local(a)?.minute()), ZONE),
    checked("second", |a| int(local(a)?.second()), ZONE),
    checked("weekday", |a| int(local(a)?.weekday().to_monday_one_offset()), ZONE),
    checked("week", |a| int(local(a)?.date().iso_week_date().week()), ZONE),
    checked("day_of_year", |a| int(local(a)?.day_of_year()), ZONE),
    checked("date", |a| built(&local(a)?.date().to_string()), ZONE),
    checked("time_of_day", time_of_day, ZONE),
    builtin("zone_name", |a| zone(a.text(0)).map(|_| Argument::Text(a.text(0)))),
    builtin("period_length", period_length),
    checked("period_start", |a| Ok(Argument::Value(Value::Time(period(a)?[0]))), PERIOD),
    checked("period_end", |a| Ok(Argument::Value(Value::Time(period(a)?[1]))), PERIOD),
];

thread_local! {
    static CACHE: RefCell<Cache<TimeZone>> = RefCell::new(Cache::new(CACHED_ZONES_MAX));
}

pub fn zone(name: &str) -> Result<Rc<TimeZone>, String> {
    let load = || match TimeZoneDatabase::bundled().get(name) {
        Ok(zone) if !zone.is_unknown() => Ok((zone, 1)),
        _ => Err(unknown_zone(name)),
    };
    CACHE.with_borrow_mut(|cache| cache.get(name, load))
}

fn unknown_zone(name: &str) -> String {
    let city = |name: &str| name.rsplit('/').next().unwrap_or(name).replace(' ', "_").to_ascii_lowercase();
    let wanted = city(name);
    match TimeZoneDatabase::bundled().available().find(|known| city(known.as_str()) == wanted) {
        Some(known) => format!("{} is not a time zone: did you mean \"{known}\"?", quoted(name)),
        None => format!("{} is not a time zone: use an IANA name, such as \"Europe/Berlin\"", quoted(name)),
    }
}

pub fn check_zone(name: &Value) -> Result<(), String> {
    zone(text_of(name)).map(drop)
}

pub fn stamp(time: i64) -> Timestamp {
    Timestamp::from_nanosecond(time.into()).expect("64 bits of nanoseconds are in range")
}

fn local(a: Arguments<'_, '_>) -> Result<DateTime, String> {
    Ok(zone(a.text(1))?.to_datetime(stamp(a.int(0))))
}

fn time_of_day<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    Ok(Argument::Value(Value::Duration(local(a)?.time().duration_since(Time::midnight()).as_nanos() as i64)))
}

fn period_length<'a>(a: Arguments<'_, 'a>) -> Outcome<'a> {
    if a.int(0) > 0 { Ok(a.0[0].clone()) } else { Err("a period must be longer than zero".to_owned()) }
}

#[derive(Clone, Copy)]
enum Unit {
    Day,
    Week,
    Month,
    Year,
}

impl Unit {
    fn named(name: &str) -> Result<Unit, String> {
        match name {
            "day" => Ok(Unit::Day),
            "week" => Ok(Unit::Week),
            "month" => Ok(Unit::Month),
            "year" => Ok(Unit::Year),
            _ => Err(format!("{} is not a period: use `day`, `week`, `month` or `year`", quoted(name))),
        }
    }

    fn first_day(self, date: Date) -> Date {
        match self {
            Unit::Day => date,
            Unit::Week => date.saturating_sub(date.weekday().to_monday_zero_offset().days()),
            Unit::Month => date.first_of_month(),
            Unit::Year => date.first_of_year(),
        }
    }

    fn next(self, first_day: Date) -> Date {
        first_day.saturating_add(match self {
            Unit::Day => 1.day(),
            Unit::Week => 7.days(),
            Unit::Month => 1.month(),
            Unit::Year => 1.year(),
        })
    }
}

/// The start and end of the period that holds a time, cut to the times that there are.
fn period(a: Arguments<'_, '_>) -> Result<[i64; 2], String> {
    let (time, unit, zone) = (stamp(a.int(0)), Unit::named(a.text(1))?, zone(a.text(2))?);
    let mut first_day = unit.first_day(zone.to_datetime(time).date());
    // Where clocks go back across midnight, a date returns after the next has begun. Periods must not overlap.
    while day_start(unit.next(first_day), &zone) <= time {
        first_day = unit.next(first_day);
    }
    let bound = |date| day_start(date, &zone).as_nanosecond().clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    Ok([bound(first_day), bound(unit.next(first_day))])
}

/// The first instant at which the clock shows this date or a later one.
fn day_start(date: Date, zone: &TimeZone) -> Timestamp {
    let midnight = zone.to_ambiguous_timestamp(date.at(0, 0, 0, 0));
    let skipped = matches!(midnight.offset(), AmbiguousOffset::Gap { .. });
    let earliest = midnight.earlier().expect("the dates of 64-bit times are far inside the calendar");
    if skipped { zone.following(earliest).next().map_or(earliest, |jump| jump.timestamp()) } else { earliest }
}
