//! What the sample had at one place in its records.

use std::collections::HashMap;

use tappet_events::{TimeSpelling, Type, time};

use crate::json::{Token, Tree, fold};
use crate::values::number::{self, Decimal, Evidence};
use crate::values::stamp::{self, Unread, Zone};
use crate::values::{self, Clock, shown};

/// The most members that one object is taken to have. More are a map's keys.
pub const MEMBERS_MAX: usize = 500;

#[derive(Default)]
pub struct Seen {
    pub scalars: Scalars,
    pub objects: usize,
    pub members: Vec<(String, Seen)>,
    positions: HashMap<String, usize>,
    pub has_too_many_members: bool,
    /// Whether its name came twice in one record.
    pub is_repeated: bool,
    /// The object of its parent's in which it last came.
    last_in: usize,
    pub arrays: usize,
    pub element: Option<Box<Seen>>,
    pub nulls: usize,
}

/// How many values there were, and how many could be of each type.
#[derive(Default)]
pub struct Scalars {
    pub count: usize,
    /// Such as `n/a`.
    pub blanks: usize,
    ints: usize,
    numbers: usize,
    bools: usize,
    durations: usize,
    /// Times that are spelt out, with a plain order of day and month.
    stamps: usize,
    /// Numbers that are a time in exactly one unit.
    epochs: usize,
    /// Times that one of `patterns` reads.
    patterned: usize,
    /// Those that fit so far, with the first and last time by each.
    patterns: Vec<(String, i64, i64)>,
    /// Times of day without a date.
    pub clocks: usize,
    /// Whether any value has a time of day in it.
    pub has_clock: bool,
    pub lacks_year: bool,
    pub lacks_zone: bool,
    /// The first that is no number.
    oddity: Option<String>,
}

/// How a column is read as times.
pub struct TimeReading {
    pub spelling: Option<TimeSpelling>,
    /// The values that it reads.
    pub fitting: usize,
    pub remark: Option<String>,
}

impl TimeReading {
    pub fn assumes_unit(&self) -> bool {
        matches!(self.spelling, Some(TimeSpelling::Unix { .. }))
    }
}

impl Seen {
    pub fn add(&mut self, tree: &Tree, from_table: bool) {
        match (tree, tree.token()) {
            (Tree::Null, _) => self.nulls += 1,
            (_, Some(token)) => self.scalars.add(token, from_table),
            (Tree::Array(items), _) => {
                self.arrays += 1;
                items.iter().for_each(|item| self.element.get_or_insert_default().add(item, from_table));
            }
            _ => {
                self.objects += 1;
                let object = self.objects;
                for (name, value) in tree.members() {
                    let Some(member) = self.member(name) else { continue };
                    member.is_repeated |= std::mem::replace(&mut member.last_in, object) == object;
                    member.add(value, from_table);
                }
            }
        }
    }

    fn member(&mut self, name: &str) -> Option<&mut Seen> {
        if let Some(known) = self.positions.get(name) {
            return Some(&mut self.members[*known].1);
        }
        self.has_too_many_members |= self.members.len() == MEMBERS_MAX;
        (!self.has_too_many_members).then(|| {
            self.positions.insert(name.to_owned(), self.members.len());
            &mut self.members.push_mut((name.to_owned(), Seen::default())).1
        })
    }

    /// The values that were not null.
    pub fn present(&self) -> usize {
        self.scalars.count + self.objects + self.arrays
    }
}

impl Scalars {
    fn add(&mut self, token: Token<'_>, from_table: bool) {
        self.count += 1;
        let text = match token {
            Token::Number(text) | Token::Text(text) => text.trim_ascii(),
            Token::Bool(_) | Token::Null => b"true",
        };
        if values::means_nothing(text) {
            self.blanks += 1;
            return;
        }
        let is_plain = Decimal::parse(text).is_some();
        if is_plain || from_table && number::evidence(text) != Evidence::NotANumber {
            return self.add_number(text, is_plain);
        }
        self.oddity.get_or_insert_with(|| shown(text));
        let is_word = |word: &&str| text.eq_ignore_ascii_case(word.as_bytes());
        self.bools += usize::from(["true", "false", "yes", "no"].iter().any(is_word));
        self.numbers += usize::from(["inf", "-inf", "infinity", "-infinity"].iter().any(is_word));
        // `5m` is as often metres or millions, so minutes alone prove nothing.
        let is_duration = str::from_utf8(text).ok().and_then(time::parse_duration).is_some();
        self.durations += usize::from(is_duration && text.ends_with(b"s"));
        self.has_clock |= text.contains(&b':');
        self.clocks += usize::from(matches!(text, [b'0'..=b'9', b':', ..] | [b'0'..=b'2', b'0'..=b'9', b':', ..]));
        match stamp::by_sight(text) {
            Ok(stamp)
                if !matches!(stamp.zone, Zone::Abbreviation(_)) && (stamp.year.is_some() || text.contains(&b':')) =>
            {
                self.stamps += 1;
                self.lacks_year |= stamp.year.is_none();
                self.lacks_zone |= stamp.zone == Zone::Unstated;
            }
            Err(Unread::Ambiguous) => {}
            _ => return,
        }
        if text.iter().take(3).any(|byte| b"/-.".contains(byte)) {
            self.try_patterns(text, || [true, false].map(|day_first| stamp::patterns(text, day_first)).concat());
        }
    }

    fn add_number(&mut self, text: &[u8], is_plain: bool) {
        let digits = text.strip_prefix(b"-").unwrap_or(text);
        let is_whole = digits.iter().all(u8::is_ascii_digit);
        let int = str::from_utf8(text).ok().and_then(|text| text.parse::<i64>().ok()).filter(|_| is_whole);
        // Postcodes, telephone numbers and long ids would lose something as numbers.
        let is_code = matches!(digits, [b'0', b'0'..=b'9', ..]) || is_whole && int.is_none();
        let is_telephone = text.starts_with(b"+") && text.len() > 7 && text[1..].iter().all(u8::is_ascii_digit);
        if is_code || is_telephone || is_plain && number::read_float(text, values::Marks::JSON).is_err() {
            self.oddity.get_or_insert_with(|| shown(text));
            return;
        }
        self.numbers += 1;
        self.ints += usize::from(int.is_some());
        let is_epoch = is_plain && text.len() > 7 && Clock::is_epoch(text);
        self.epochs += usize::from(is_epoch);
        self.has_clock |= is_epoch;
        if is_whole && matches!(text, [b'1', b'9', ..] | [b'2', b'0', ..]) && [8, 12, 14].contains(&text.len()) {
            self.try_patterns(text, || ["%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S"].map(str::to_owned).into());
        }
    }

    /// Keeps the patterns that fit `text`. A value that none fits is not held against them.
    fn try_patterns(&mut self, text: &[u8], first_patterns: impl FnOnce() -> Vec<String>) {
        // After so many values without one that fits, the column is not one of dates.
        if self.patterns.is_empty() && self.count - self.blanks > 20 {
            return;
        }
        let known = match self.patterns.is_empty() {
            true => first_patterns().into_iter().map(|pattern| (pattern, i64::MAX, i64::MIN)).collect(),
            false => self.patterns.clone(),
        };
        let fitting = known.into_iter().filter_map(|(pattern, first, last)| {
            let stamp = stamp::by_pattern(&pattern, text).ok()?;
            self.lacks_zone |= stamp.zone == Zone::Unstated && text.contains(&b':');
            let day = (i64::from(stamp.year?) * 12 + i64::from(stamp.month)) * 31 + i64::from(stamp.day);
            Some((pattern, first.min(day), last.max(day)))
        });
        let fitting: Vec<_> = fitting.collect();
        if !fitting.is_empty() {
            (self.patterns, self.patterned) = (fitting, self.patterned + 1);
        }
    }

    /// The best way to read these as times. Numbers are times only under a name that says so.
    pub fn as_time(&self, name: &str) -> Option<TimeReading> {
        let timely = time_rank(name) > 0;
        let by_sight = self.stamps + if timely { self.epochs } else { 0 };
        let narrowest = self.patterns.iter().min_by_key(|(_, first, last)| last - first);
        let reading = match narrowest.filter(|_| self.patterned >= by_sight && (timely || self.numbers == 0)) {
            Some((pattern, ..)) if !(pattern.starts_with("%d.%m.%Y") && self.stamps >= self.patterned) => {
                let rival = self.patterns.iter().find(|(other, ..)| other[..2] != pattern[..2]);
                let remark = rival.map(|(rival, ..)| format!("AMBIGUOUS: the sample also fits `as \"{rival}\"`"));
                TimeReading { spelling: Some(TimeSpelling::Pattern(pattern.clone())), fitting: self.patterned, remark }
            }
            _ if by_sight == 0 && matches!(fold(name).as_str(), "time" | "timestamp") => TimeReading {
                spelling: Some(TimeSpelling::Unix { unit_ns: time::SECOND }),
                fitting: self.numbers,
                remark: Some("ASSUMED: the unit could as well be unix_ms, unix_us or unix_ns".to_owned()),
            },
            _ => TimeReading { spelling: None, fitting: by_sight, remark: None },
        };
        (reading.fitting > 0).then_some(reading)
    }

    /// The narrowest type, other than a time, of all but the blanks.
    pub fn ty(&self) -> Type {
        match self.count - self.blanks {
            0 => Type::Text,
            all if all == self.ints => Type::Int,
            all if all == self.numbers => Type::Float,
            all if all == self.bools => Type::Bool,
            all if all == self.durations => Type::Duration,
            _ => Type::Text,
        }
    }

    /// Why a column that is mostly numbers is text.
    pub fn remark(&self) -> Option<String> {
        let is_spoilt = self.ty() == Type::Text && self.numbers * 10 >= (self.count - self.blanks) * 9;
        self.oddity.as_ref().filter(|_| is_spoilt).map(|oddity| format!("mostly numbers, but also {oddity}"))
    }
}

/// How much `name` sounds like the time of an event. Zero is not like a time at all.
pub fn time_rank(name: &str) -> usize {
    const BEST_LAST: [&str; 9] =
        ["created", "createdat", "t", "date", "ts", "eventtime", "datetime", "timestamp", "time"];
    let (folded, words) = (fold(name), super::names::snake_case(name));
    let is_timely = |word: &str| {
        ["time", "timestamp", "date", "datetime", "epoch", "unix", "ts", "at", "created", "updated", "modified"]
            .contains(&word)
    };
    match BEST_LAST.iter().position(|known| *known == folded) {
        Some(rank) => rank + 2,
        None => usize::from(words.split('_').any(is_timely)),
    }
}
