//! Settles whether a table's `1.234` has a decimal point, from the other numbers near its start.

use super::Reading;
use super::feed::Feed;
use super::header::Header;
use super::sniff::HEAD_BYTES_MAX;
use crate::DecimalMark;
use crate::values::Marks;
use crate::values::number::{Evidence, evidence};

pub struct Survey<'a> {
    header: &'a Header,
    /// The columns that are read as numbers.
    columns: Vec<usize>,
    marks: Marks,
    /// Whether a pipe's rows are still being looked at.
    open: bool,
    /// The bytes that were handed on, and those after them that have been looked at.
    passed: usize,
    seen: usize,
    /// Whether one of the latter is ambiguous.
    holding: bool,
}

/// The mark that goes with a delimiter, unless the numbers say otherwise.
fn usual_marks(delimiter: u8) -> Marks {
    Marks::Usual(if delimiter == b';' { DecimalMark::Comma } else { DecimalMark::Point })
}

/// The mark that some of `cells` prove and none contradicts.
fn proven<'a>(cells: impl Iterator<Item = &'a str>) -> Option<DecimalMark> {
    let mut proofs = cells.filter_map(|cell| match evidence(cell.as_bytes()) {
        Evidence::Proves(mark) => Some(mark),
        _ => None,
    });
    let first = proofs.next()?;
    proofs.all(|mark| mark == first).then_some(first)
}

impl<'a> Survey<'a> {
    pub fn new(header: &'a Header, reading: &Reading, feed: &mut Feed<'_>) -> Survey<'a> {
        let numeric = reading.plans.iter().zip(&header.columns).flat_map(|(plan, columns)| {
            columns.iter().filter(|(slot, _)| plan.slots[*slot].kind.is_number()).map(|(_, column)| *column)
        });
        let marks = reading.options.decimal.map_or(usual_marks(header.dialect.delimiter), Marks::Known);
        let mut survey =
            Survey { header, columns: numeric.collect(), marks, open: false, passed: 0, seen: 0, holding: false };
        if survey.columns.is_empty() || reading.options.decimal.is_some() {
            return survey;
        }
        if feed.at_rest {
            feed.fill(HEAD_BYTES_MAX + 1);
            survey.read_head(feed.text());
        } else {
            // Other pipes are not held up for numbers that are most likely what they seem.
            survey.open = header.dialect.delimiter == b';';
        }
        survey
    }

    fn read_head(&mut self, text: &[u8]) {
        let dialect = self.header.dialect;
        let mut cells = Vec::new();
        let head = match text.len() > HEAD_BYTES_MAX {
            true => &text[..dialect.whole_rows(&text[..HEAD_BYTES_MAX], &mut cells)],
            false => text,
        };
        // Without quotes, no cell of such a file has a comma in it.
        if dialect.delimiter == b',' && !head.contains(&b'"') || dialect.delimiter != b';' && !head.contains(&b',') {
            return;
        }
        let rows: Vec<_> = dialect.rows(head).collect();
        if let Some(mark) = proven(rows.iter().flat_map(|(_, cells)| self.numbers(cells))) {
            self.marks = Marks::Known(mark);
        } else if !b",;".contains(&dialect.delimiter) {
            // Tabs go with either mark, so a number that may have a decimal comma puts the points in doubt.
            let has_comma = |cell: &str| cell.contains(',') && evidence(cell.as_bytes()) != Evidence::NotANumber;
            if rows.iter().any(|(_, cells)| self.numbers(cells).any(has_comma)) {
                self.marks = Marks::Unsettled;
            }
        }
    }

    fn numbers<'c>(&self, cells: &'c [String]) -> impl Iterator<Item = &'c str> {
        self.columns.iter().filter_map(|column| cells.get(*column)).map(String::as_str)
    }

    pub fn marks(&self) -> Marks {
        self.marks
    }

    /// Looks at a pipe's whole `rows`. False while one is ambiguous and a later one may yet settle it.
    pub fn may_pass(&mut self, rows: &[u8]) -> bool {
        if !self.open {
            return true;
        }
        for (start, cells) in self.header.dialect.rows(&rows[self.seen..]) {
            if self.passed + self.seen + start >= HEAD_BYTES_MAX {
                self.open = false;
                return true;
            }
            if let Some(mark) = proven(self.numbers(&cells)) {
                (self.marks, self.open) = (Marks::Known(mark), false);
                return true;
            }
            let ambiguous = self.numbers(&cells).any(|cell| evidence(cell.as_bytes()) == Evidence::Ambiguous);
            self.holding |= ambiguous;
        }
        self.seen = rows.len();
        !self.holding
    }

    pub fn passed(&mut self, length: usize) {
        (self.passed, self.seen) = (self.passed + length, 0);
        self.open &= !self.holding;
    }
}
