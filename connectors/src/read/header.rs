//! Finds a table's header, and in it the column of each field.

use std::sync::Arc;

use super::Reading;
use super::feed::Feed;
use super::flaw::nearest;
use super::plan::{Plan, Slot};
use super::row::{self, Cell, Dialect, Extent};
use crate::InputFormat;
use crate::json::fold;
use crate::values::shown;

/// The most columns that a message lists.
const LISTED_MAX: usize = 30;

#[derive(Debug)]
pub struct Header {
    pub dialect: Dialect,
    /// The row as it was written, to know it when it is repeated.
    pub row: Vec<u8>,
    pub names: Vec<String>,
    folded: Vec<String>,
    /// The cells that a row must have: those up to the last that has a name or is read.
    pub width_min: usize,
    /// For each input, its slots with their columns.
    pub columns: Vec<Vec<(usize, usize)>>,
    /// For each input, the slots whose column is only a date, with the column of the time of day.
    pub clocks: Vec<Vec<(usize, usize)>>,
    /// The column that says which input a row is for.
    pub stream: Option<usize>,
}

/// The delimiters that a file may have, likeliest first.
pub fn delimiters(reading: &Reading, hint: Option<InputFormat>) -> Vec<u8> {
    match (reading.options.delimiter, reading.options.format, hint) {
        (Some(delimiter), ..) => vec![delimiter],
        (_, Some(InputFormat::Tsv), _) => vec![b'\t'],
        (.., Some(InputFormat::Tsv)) => b"\t,;|".to_vec(),
        _ => b",;\t|".to_vec(),
    }
}

/// The dialect in which the first `line` of a table without a header has nearest to `width` cells.
pub fn dialect_of_row(line: &[u8], width: usize, reading: &Reading) -> Dialect {
    let dialect = |delimiter| Dialect { delimiter, record_bytes_max: reading.options.record_bytes_max };
    let misfit = |dialect: &Dialect| {
        let cells = dialect.rows(line).next().map_or(0, |(_, cells)| cells.len());
        // In `a;1,5`, the comma is likelier part of a value than the semicolon is.
        (cells < 2 && width > 1, cells.abs_diff(width), cells > 1 && dialect.delimiter == b',')
    };
    delimiters(reading, reading.hint).into_iter().map(dialect).min_by_key(misfit).expect("there is a delimiter")
}

/// The delimiter that a first line of Excel's `sep=;` states.
pub fn stated_delimiter(line: &[u8]) -> Option<u8> {
    match line.strip_suffix(b"\r").unwrap_or(line) {
        [b's', b'e', b'p', b'=', delimiter] | [b'"', b's', b'e', b'p', b'=', delimiter, b'"'] => Some(*delimiter),
        _ => None,
    }
}

/// The columns that `wanted` could mean: those spelt the same, or else those spelt alike.
fn find(wanted: &str, names: &[String], folded: &[String]) -> Vec<usize> {
    let among = |names: &[String], name: &str| (0..names.len()).filter(|at| names[*at] == name).collect::<Vec<_>>();
    let (exact, alike) = (among(names, wanted.trim()), fold(wanted));
    if !exact.is_empty() || alike.is_empty() { exact } else { among(folded, &alike) }
}

impl Header {
    /// The row at `start`, taken as a header.
    pub fn at(feed: &mut Feed<'_>, start: usize, dialect: Dialect, plans: &[Arc<Plan>]) -> Option<Header> {
        let mut cells = Vec::new();
        let length = loop {
            match dialect.split(&feed.text()[start..], feed.ended, &mut cells) {
                Extent::Whole(length) => break length,
                Extent::Broken(_) => return None,
                Extent::Partial => feed.more(),
            };
        };
        let row = feed.text()[start..start + length].to_vec();
        let names: Vec<_> = row::texts(&row, &cells).iter().map(|name| name.trim().to_owned()).collect();
        Header::new(row, names, dialect, plans)
    }

    /// The header that a table would have if its columns had these names.
    pub fn named(names: &[String], dialect: Dialect, plans: &[Arc<Plan>]) -> Option<Header> {
        let names: Vec<_> = names.iter().map(|name| name.trim().to_owned()).collect();
        let delimiter = char::from(dialect.delimiter);
        let written = names.iter().map(|name| match name.contains([delimiter, '"', '\n', '\r']) {
            true => format!("\"{}\"", name.replace('"', "\"\"")),
            false => name.clone(),
        });
        Header::new(written.collect::<Vec<_>>().join(&delimiter.to_string()).into_bytes(), names, dialect, plans)
    }

    fn new(row: Vec<u8>, names: Vec<String>, dialect: Dialect, plans: &[Arc<Plan>]) -> Option<Header> {
        let folded: Vec<_> = names.iter().map(|name| fold(name)).collect();
        let column = |wanted: &str| find(wanted, &names, &folded).first().copied();
        let places_of = |plan: &Arc<Plan>| {
            // A column with one field's very name is not another's for looking like it.
            let is_taken = |at: usize| plan.leaves().any(|(_, slot)| slot.column == names[at]);
            let own = |slot: &Slot| column(&slot.column).filter(|at| slot.column == names[*at] || !is_taken(*at));
            let (mut columns, mut clocks) = (Vec::new(), Vec::new());
            for (index, slot) in plan.leaves() {
                let parts = slot.date_and_clock().filter(|_| !names.contains(&slot.column));
                if let Some((date, clock)) = parts.and_then(|(date, clock)| column(date).zip(column(clock))) {
                    columns.push((index, date));
                    clocks.push((index, clock));
                } else {
                    columns.extend(own(slot).map(|at| (index, at)));
                }
            }
            (columns, clocks)
        };
        let (columns, clocks): (Vec<_>, Vec<_>) = plans.iter().map(places_of).unzip();
        let last_named = names.iter().rposition(|name| !name.is_empty())?;
        let last = columns.iter().chain(&clocks).flatten().map(|(_, column)| *column).fold(last_named, usize::max);
        Some(Header {
            dialect,
            row,
            width_min: last + 1,
            columns,
            clocks,
            stream: column("stream").filter(|_| plans.len() > 1),
            names,
            folded,
        })
    }

    /// Whether a row is another header, which has the columns that are read in other places.
    pub fn is_rearranged_in(&self, row: &[u8], cells: &[Cell]) -> bool {
        let folded: Vec<_> = row::texts(row, cells).iter().map(|name| fold(name.trim())).collect();
        let used = || self.columns.iter().chain(&self.clocks).flatten().map(|(_, column)| *column).chain(self.stream);
        used().any(|column| column != used().next().unwrap_or(column))
            && used().all(|column| folded.contains(&self.folded[column]))
            && used().any(|column| folded.get(column) != Some(&self.folded[column]))
    }

    /// The number of fields that it has a column for.
    pub fn score(&self) -> usize {
        self.columns.iter().map(Vec::len).sum::<usize>() + usize::from(self.stream.is_some())
    }

    /// The fields that it has no column for, with their inputs.
    pub fn absent<'a>(&self, plans: &'a [Arc<Plan>]) -> Vec<(&'a Plan, &'a Slot)> {
        let of_plan = |(plan, columns): (&'a Arc<Plan>, &Vec<(usize, usize)>)| {
            let absent = plan.leaves().filter(|(index, _)| columns.iter().all(|(slot, _)| slot != index));
            absent.map(|(_, slot)| (&**plan, slot)).collect::<Vec<_>>()
        };
        plans.iter().zip(&self.columns).flat_map(of_plan).collect()
    }

    /// Whether it has every column that is required.
    pub fn suffices(&self, plans: &[Arc<Plan>]) -> bool {
        self.score() > 0 && self.absent(plans).iter().all(|(_, slot)| !slot.required)
    }

    /// What keeps the inputs from being read by this header.
    pub fn problem(&self, plans: &[Arc<Plan>]) -> Option<String> {
        let lacking: Vec<_> = self.absent(plans).into_iter().filter(|(_, slot)| slot.required).collect();
        if plans.len() > 1 && self.stream.is_none() {
            let cause = "there is no column `stream` to say which input each row is for; name the input, as in";
            return Some(format!("{cause} `--input {}=FILE`", plans[0].name));
        }
        if !lacking.is_empty() || self.score() == 0 {
            let lacking = if lacking.is_empty() { self.absent(plans) } else { lacking };
            let each = lacking.iter().map(|(plan, slot)| self.lack(plan, slot)).collect::<Vec<_>>();
            let mut names: Vec<_> = self.names.iter().take(LISTED_MAX).map(|name| shown(name.as_bytes())).collect();
            names.extend((self.names.len() > LISTED_MAX).then(|| "…".to_owned()));
            return Some(format!("{}; the header has {}", each.join("; "), names.join(", ")));
        }
        let mut wanted = plans.iter().flat_map(|plan| plan.leaves()).flat_map(|(_, slot)| self.wanted(slot));
        wanted.find_map(|wanted| match find(wanted, &self.names, &self.folded)[..] {
            [first, second, ..] => Some(format!(
                "columns {} and {} could both be `{}`; rename one, or give its exact name with `from`",
                first + 1,
                second + 1,
                crate::printable(wanted)
            )),
            _ => None,
        })
    }

    /// The names of the columns that `slot` is read from.
    fn wanted<'a>(&self, slot: &'a Slot) -> Vec<&'a str> {
        match slot.date_and_clock().filter(|_| !self.names.contains(&slot.column)) {
            Some((date, clock)) => vec![date, clock],
            None => vec![&slot.column],
        }
    }

    /// Says that `slot` has no column, and which it may have meant.
    pub fn lack(&self, plan: &Plan, slot: &Slot) -> String {
        let wanted = self.wanted(slot);
        let missing = wanted.iter().find(|name| find(name, &self.names, &self.folded).is_empty());
        let missing = missing.unwrap_or(&wanted[0]);
        let is_free = |at: &usize| self.columns.iter().flatten().all(|(_, column)| column != at);
        let free = (0..self.names.len()).filter(is_free).map(|at| self.names[at].as_str());
        let hint = nearest(missing, free)
            .filter(|_| wanted.len() == 1)
            .map(|name| format!(" (did you mean `{}: {} from {}`?)", slot.name, slot.ty, shown(name.as_bytes())));
        let column = crate::printable(missing);
        format!("there is no column `{column}` for the input `{}`{}", plan.name, hint.unwrap_or_default())
    }
}
