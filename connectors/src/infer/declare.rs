//! From what was seen to fields, and from fields to a program's text.

use std::sync::Arc;

use tappet_events::{Disorder, InputField, InputSpec, TimeSpelling, Type, time};

use super::names::{self, literal};
use super::seen::{MEMBERS_MAX, Seen, TimeReading, time_rank};
use crate::json::{Path, Token, Tree};
use crate::read::plan::JOINER;
use crate::values::Clock;

/// The deepest type that is written out.
const DEPTH_MAX: usize = 6;
/// The most places that are considered, and the longest path to an object that is opened. Each place copies its path.
const PLACES_MAX: usize = 10 * MEMBERS_MAX;
const PATH_BYTES_MAX: usize = 500;

pub struct Declaration {
    name: String,
    /// If it is timed, the first is `time`.
    fields: Vec<Field>,
    timed: bool,
    /// Whether some records lack a sound time.
    has_strays: bool,
    /// The columns that would make a better time together.
    pub split_time: Option<SplitTime>,
    year: Option<i16>,
    matching: Option<String>,
    pub disorder: Disorder,
    /// Comments for the `event`, and for the `input`.
    left_out: Vec<String>,
    remarks: Vec<String>,
}

/// The columns of a date and of its time of day.
#[derive(Clone)]
pub struct SplitTime {
    date: String,
    clock: String,
}

impl SplitTime {
    /// As `from` names the two.
    pub fn name(&self) -> String {
        format!("{}{JOINER}{}", self.date, self.clock)
    }

    /// `row` with one cell in place of the two.
    pub fn join(&self, row: &Tree) -> Tree {
        let joined = match (row.get(&self.date), row.get(&self.clock)) {
            (Some(Tree::Text(date)), Some(Tree::Text(clock))) => Tree::Text([&date[..], b" ", clock].concat()),
            _ => Tree::Null,
        };
        let others = row.members().iter().filter(|(name, _)| ![&self.date, &self.clock].contains(&name));
        Tree::Object([(self.name(), joined)].into_iter().chain(others.cloned()).collect())
    }
}

struct Field {
    name: String,
    path: Path,
    ty: Type,
    spelling: Option<TimeSpelling>,
    remark: Option<String>,
}

impl Field {
    /// A column's name, or a name in the outermost object, needs no escapes even with dots in it.
    fn from(&self) -> Option<String> {
        let from = if let [only] = &self.path.0[..] { only.clone() } else { self.path.to_string() };
        (from != self.name).then_some(from)
    }
}

/// Every place below `seen` that holds something other than objects.
fn leaves<'a>(seen: &'a Seen, path: &Path, out: &mut Vec<(Path, &'a Seen)>) {
    for (name, member) in &seen.members {
        if out.len() == PLACES_MAX {
            return;
        }
        let path = path.child(name);
        let is_short = path.0.iter().map(|step| step.len() + 1).sum::<usize>() <= PATH_BYTES_MAX;
        if member.objects > 0 && member.objects == member.present() && !member.has_too_many_members && is_short {
            leaves(member, &path, out);
        } else {
            out.push((path, member));
        }
    }
}

/// The type of all that `seen` had, and for times how they are read. `None` if it had several kinds.
fn type_of(seen: &Seen, name: &str, depth: usize) -> Option<(Type, Option<TimeReading>)> {
    let scalars = &seen.scalars;
    let inner = |seen: &Seen, name: &str, count: usize| {
        let (ty, time) = type_of(seen, name, depth + 1)?;
        // Within a collection there is no `as`, and only `null` is null.
        let is_plain = seen.scalars.blanks == 0 && time.is_none_or(|time| time.spelling.is_none());
        let ty = if is_plain { ty } else { Type::Text };
        Some(if seen.present() < count { ty.optional() } else { ty })
    };
    let ty = match seen.present() {
        _ if depth > DEPTH_MAX || seen.has_too_many_members || seen.is_repeated => return None,
        all if all == scalars.count => {
            let is_sure = |time: &TimeReading| time.fitting == all - scalars.blanks && !time.assumes_unit();
            let time = scalars.as_time(name).filter(|time| is_sure(time) && !scalars.lacks_year);
            return Some((if time.is_some() { Type::Time } else { scalars.ty() }, time));
        }
        all if all == seen.arrays => Type::List(Arc::new(match &seen.element {
            Some(element) => inner(element, "", element.present() + element.nulls)?,
            None => Type::Text,
        })),
        all if all == seen.objects && depth > 0 => {
            let members = seen.members.iter().filter(|(name, _)| names::is_name(name)).take(50);
            let fields = members.filter_map(|(name, member)| Some((name.as_str(), inner(member, name, all)?)));
            Some(Type::record(fields)).filter(|ty| !ty.fields().is_empty())?
        }
        _ => return None,
    };
    Some((ty, None))
}

impl Declaration {
    /// `tag` is the field that names the input, and so is no part of the event.
    pub fn new(name: String, seen: &Seen, from_table: bool, tag: Option<&str>) -> Declaration {
        let mut declaration = Declaration {
            name,
            fields: Vec::new(),
            timed: false,
            has_strays: false,
            split_time: None,
            year: None,
            matching: None,
            disorder: Disorder::Late(0),
            left_out: Vec::new(),
            remarks: Vec::new(),
        };
        let mut places = Vec::new();
        leaves(seen, &Path::default(), &mut places);
        places.retain(|(path, seen)| match &path.0[..] {
            // The columns of other inputs, and those that a trailing delimiter makes.
            [name] if seen.present() == 0 && (name.is_empty() || from_table && tag.is_some()) => false,
            [name] => Some(name.as_str()) != tag,
            _ => true,
        });
        if seen.has_too_many_members || places.len() > MEMBERS_MAX {
            declaration.left_out.push(format!("Only the first {MEMBERS_MAX} fields are listed."));
        }
        declaration.take_time(&mut places, seen.objects, from_table);
        places.truncate(MEMBERS_MAX);
        for (path, member) in &places {
            // An outer field keeps its own name, wherever it comes.
            let is_outer = |name: &str| path.0 != [name] && places.iter().any(|(other, _)| other.0 == [name]);
            declaration.add(path, member, seen.objects, from_table, &is_outer);
        }
        declaration
    }

    pub fn matching(mut self, expression: Option<&str>) -> Declaration {
        self.matching = expression.map(str::to_owned);
        if expression.is_some_and(|expression| expression.ends_with("(?<message>.*)")) {
            let remark =
                "For one kind of line, put its words, and a group for each field, in place of `(?<message>.*)`.";
            self.remarks.push(remark.to_owned());
        }
        self
    }

    pub fn takes_time_from(&self, column: &str) -> bool {
        self.timed && self.fields[0].path.0 == [column]
    }

    /// Makes the likeliest of `places` the event's time. A few records may lack it.
    fn take_time(&mut self, places: &mut Vec<(Path, &Seen)>, records: usize, from_table: bool) {
        let candidates = places.iter().enumerate().filter(|(_, (_, seen))| !seen.is_repeated);
        let readings = candidates.filter_map(|(index, (path, seen))| {
            let name = path.0.last()?;
            let reading = seen.scalars.as_time(name).filter(|it| it.fitting + (records / 20).max(1) >= records)?;
            let rank = (!reading.assumes_unit(), time_rank(name), reading.fitting, usize::MAX - path.0.len());
            (2 * reading.fitting >= records).then_some((rank, index, reading))
        });
        let Some((_, index, reading)) = readings.rev().max_by_key(|(rank, ..)| *rank) else {
            self.remarks.push("No field holds a time, so the file is read as a table, before other inputs.".to_owned());
            return;
        };
        let (path, seen) = places.remove(index);
        (self.timed, self.has_strays) = (true, reading.fitting < records);
        let TimeReading { spelling, remark, .. } = reading;
        let clock = places.iter().find(|(_, seen)| seen.scalars.count > 0 && seen.scalars.clocks == seen.scalars.count);
        if let Some((clock, _)) = clock.filter(|_| !seen.scalars.has_clock) {
            let split = SplitTime { date: path.0.join("."), clock: clock.0.join(".") };
            let can_join = from_table && !split.date.contains(JOINER);
            let remedy = match can_join {
                true => format!("write `from {}`", literal(&split.name())),
                false => "join the two in the file".to_owned(),
            };
            let clock = literal(&split.clock);
            self.remarks.push(format!("ASSUMED: `time` is only the date. If {clock} is its time of day, {remedy}."));
            // Under another name, such as `Lap`, `1:30` is as likely a duration.
            self.split_time = (can_join && time_rank(&split.clock) > 0).then_some(split);
        }
        self.fields.push(Field { name: "time".to_owned(), path, ty: Type::Time, spelling, remark });
        if seen.scalars.lacks_year {
            self.year = Some(jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::now()).year());
            self.remarks.push("ASSUMED: the times have no year. `year` is that of the first.".to_owned());
        }
        if seen.scalars.lacks_zone {
            let remark = "The times have no offset, so they are UTC unless you add `zone \"Area/City\"`.";
            self.remarks.push(remark.to_owned());
        }
    }

    fn add(&mut self, path: &Path, seen: &Seen, records: usize, from_table: bool, is_outer: &dyn Fn(&str) -> bool) {
        let name = path.0.last().expect("a path has a step");
        let is_reachable = !(from_table && name.is_empty()) && Path::parse(&path.to_string()) == *path;
        let Some((ty, time)) = type_of(seen, name, 0).filter(|_| is_reachable) else {
            let why = match () {
                () if !is_reachable => "its name cannot be written",
                () if seen.objects == seen.present() && path.to_string().len() >= PATH_BYTES_MAX => {
                    "its path is too long"
                }
                () if seen.is_repeated => "its name comes twice",
                () => "its values have no one type",
            };
            return self.left_out.push(format!("{} is left out: {why}.", literal(&path.0.join("."))));
        };
        let blanks = if ty == Type::Text { 0 } else { seen.scalars.blanks };
        let taken = |name: &str| name == "time" || is_outer(name) || self.fields.iter().any(|it| it.name == name);
        let (spelling, remark) = time.map_or((None, None), |time| (time.spelling, time.remark));
        let unknown = (seen.present() == 0).then(|| "the sample has no value for it".to_owned());
        self.fields.push(Field {
            name: names::field_name(&path.0, &taken),
            path: path.clone(),
            ty: if seen.present() - blanks < records { ty.optional() } else { ty },
            spelling,
            remark: remark.or(unknown).or_else(|| seen.scalars.remark()),
        });
    }

    pub fn is_empty(&self) -> bool {
        self.fields.is_empty()
    }

    /// A test for the records with a sound time, if there are others.
    pub fn time_test(&self) -> Option<impl Fn(&Tree) -> bool + use<>> {
        let time = self.fields.first().filter(|_| self.has_strays)?;
        let (path, clock) = (time.path.clone(), Clock::new(time.spelling.clone(), None, self.year).ok()?);
        Some(move |record: &Tree| match record.at(&path.0).and_then(Tree::token) {
            Some(Token::Text(text) | Token::Number(text)) => clock.clone().read(text.trim_ascii()).is_ok(),
            _ => false,
        })
    }

    /// What the compiler will make of the text.
    pub fn spec(&self) -> InputSpec {
        let untimed = (!self.timed).then(|| (("time", Type::Time), InputField::default()));
        let fields = self.fields.iter().map(|field| {
            let how = InputField { from: field.from(), spelling: field.spelling.clone(), default: None };
            ((field.name.as_str(), field.ty.clone()), how)
        });
        let (event, fields): (Vec<_>, _) = untimed.into_iter().chain(fields).unzip();
        InputSpec {
            name: self.name.clone(),
            event: Type::record(event),
            fields,
            timed: self.timed,
            disorder: self.disorder,
            early: None,
            live: false,
            zone: None,
            year: self.year,
            matching: self.matching.clone(),
        }
    }

    pub fn text(&self) -> String {
        let event = names::event_name(&self.name);
        let mut lines = vec![format!("event {event} {{")];
        for field in &self.fields {
            let from = field.from().map(|from| format!(" from {}", literal(&from)));
            let spelling = field.spelling.as_ref().map(|spelling| match spelling {
                TimeSpelling::Pattern(pattern) => format!(" as {}", literal(pattern)),
                TimeSpelling::Unix { unit_ns } => format!(" as unix_{}", &time::duration_text(*unit_ns)[1..]),
            });
            let remark = field.remark.as_ref().map(|remark| format!("  # {remark}"));
            let [from, spelling, remark] = [from, spelling, remark].map(Option::unwrap_or_default);
            lines.push(format!("  {}: {}{from}{spelling},{remark}", field.name, field.ty));
        }
        lines.extend(self.left_out.iter().map(|remark| format!("  # {remark}")));
        lines.extend(["}".to_owned(), String::new()]);
        lines.extend(self.remarks.iter().map(|remark| format!("# {remark}")));
        let late = match self.disorder {
            Disorder::Late(0) | Disorder::AsArrived => String::new(),
            Disorder::Late(lag) => format!(" late {}", time::duration_text(lag)),
            Disorder::Any => " late any".to_owned(),
        };
        let year = self.year.map(|year| format!(" year {year}")).unwrap_or_default();
        let matching = self.matching.as_ref().map(|it| format!("\n  matching '{it}'")).unwrap_or_default();
        lines.push(format!("input {}: {event}{late}{year}{matching}\n", self.name));
        lines.join("\n")
    }
}
