//! The start of a file, and its records as they are before anything is declared.

use std::collections::HashMap;

use regex::Regex;
use tappet_events::SourceError;

use super::log;
use crate::json::{Path, Scanner, Tree};
use crate::read::feed::Feed;
use crate::read::row::Dialect;
use crate::read::sniff::{self, Shape, TITLE_LINES_MAX};
use crate::read::{Reading, Stop, cut, header, to_text};
use crate::values::number::{Evidence, evidence};
use crate::values::stamp::{self, Unread};
use crate::{InputFormat, Location, ReadOptions};

/// The most text that is learnt from.
pub const SAMPLE_BYTES_MAX: usize = 16 << 20;

pub struct Sample {
    pub reading: Reading,
    /// Decompressed and decoded.
    pub text: Vec<u8>,
    /// Whether the file goes on.
    pub is_cut: bool,
    layout: Layout,
}

enum Layout {
    Json(Shape),
    /// A table whose header is its row with this index.
    Table(Dialect, usize),
    /// A table whose columns are named by the options.
    Headless(Dialect),
    Log(Regex),
}

fn error(stop: Stop) -> SourceError {
    match stop {
        Stop::Failed(error) => error,
        Stop::Closed => unreachable!("nothing closes a sample"),
    }
}

impl Sample {
    pub fn take(location: Location, options: &ReadOptions) -> Result<Sample, SourceError> {
        let (opened, reading) = Reading::open(location, options)?;
        let (bytes, _) = opened.into_bytes(&reading).map_err(error)?;
        let mut feed = reading.feed(bytes, true).map_err(error)?;
        feed.fill(SAMPLE_BYTES_MAX + 1);
        if let Some(failure) = &feed.failure {
            return Err(error(reading.failure(failure)));
        }
        let is_cut = feed.text().len() > SAMPLE_BYTES_MAX;
        let layout = layout(&mut feed, &reading).map_err(|cause| SourceError(format!("{}: {cause}", reading.name)))?;
        let mut text = &feed.text()[..feed.text().len().min(SAMPLE_BYTES_MAX)];
        text = match &layout {
            _ if !is_cut => text,
            Layout::Json(Shape::Document(_)) => text,
            Layout::Json(_) | Layout::Log(_) => &text[..memchr::memrchr(b'\n', text).unwrap_or(0)],
            Layout::Table(dialect, _) | Layout::Headless(dialect) => &text[..dialect.whole_rows(text, &mut Vec::new())],
        };
        Ok(Sample { text: text.to_vec(), reading, is_cut, layout })
    }

    pub fn name(&self) -> &str {
        &self.reading.name
    }

    /// Whether its values are all texts, as those of a table and of a log are.
    pub fn has_cells(&self) -> bool {
        !matches!(self.layout, Layout::Json(_))
    }

    pub fn is_headless(&self) -> bool {
        matches!(self.layout, Layout::Headless(_))
    }

    pub fn matching(&self) -> Option<&str> {
        if let Layout::Log(expression) = &self.layout { Some(expression.as_str()) } else { None }
    }

    /// Gives each sound record as an object. A table's cells are texts, and null when they are empty.
    pub fn each_record(&self, take: &mut dyn FnMut(&Tree)) -> Result<(), SourceError> {
        let shape = match &self.layout {
            Layout::Json(shape) => shape,
            Layout::Table(dialect, header) => {
                each_row(dialect.rows(&self.text).skip(*header).map(|(_, cells)| cells), take);
                return Ok(());
            }
            Layout::Headless(dialect) => {
                let rows = dialect.rows(&self.text).map(|(_, cells)| cells);
                each_row(self.reading.options.columns.clone().into_iter().chain(rows), take);
                return Ok(());
            }
            Layout::Log(expression) => {
                log::lines(&self.text).filter_map(|line| groups(expression, &line)).for_each(|record| take(&record));
                return Ok(());
            }
        };
        let mut read = |record: &[u8]| {
            let record = to_text(record);
            let mut scanner = Scanner::new(record.as_bytes(), self.reading.options.nesting_max);
            if let (Ok(record @ Tree::Object(_)), Ok(())) = (Tree::read(&mut scanner), scanner.end()) {
                take(&record);
            }
        };
        let mut feed = Feed::new(Box::new(&self.text[..]), 1 << 20, true);
        let outcome = cut::cut(&mut feed, shape, &self.reading, &mut |chunk| {
            match shape {
                Shape::Document(_) => chunk.spans.iter().for_each(|span| read(&chunk.bytes[span.clone()])),
                _ => chunk.bytes.split(|byte| *byte == b'\n').for_each(&mut read),
            }
            Ok(())
        });
        if self.is_cut { Ok(()) } else { outcome.map_err(error) }
    }
}

fn each_row(mut rows: impl Iterator<Item = Vec<String>>, take: &mut dyn FnMut(&Tree)) {
    let header = rows.next().unwrap_or_default();
    let width = header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    let mut record = Tree::Object(header.iter().map(|name| (name.trim().to_owned(), Tree::Null)).collect());
    for row in rows {
        let fits = row.len() >= width && row.iter().skip(header.len()).all(String::is_empty);
        if !fits || row == header || row.iter().all(String::is_empty) {
            continue;
        }
        let Tree::Object(members) = &mut record else { unreachable!("the record is an object") };
        for ((_, value), cell) in members.iter_mut().zip(row) {
            *value = if cell.is_empty() { Tree::Null } else { Tree::Text(cell.into_bytes()) };
        }
        take(&record);
    }
}

fn groups(expression: &Regex, line: &str) -> Option<Tree> {
    let found = expression.captures(line)?;
    let value = |name| found.name(name).map_or(Tree::Null, |group| Tree::Text(group.as_str().into()));
    Some(Tree::Object(expression.capture_names().flatten().map(|name| (name.to_owned(), value(name))).collect()))
}

fn layout(feed: &mut Feed<'_>, reading: &Reading) -> Result<Layout, String> {
    const NO_COLUMNS: &str = "it has no header row, JSON objects or log lines of a known kind to take fields from. \
                              Name a table's columns with `--columns`. Other lines are read with \
                              `input NAME: EVENT matching '(?<time>…) (?<other>…)'`";
    if feed.text().trim_ascii().is_empty() {
        return Err("it is empty".to_owned());
    }
    if let Some(shape) = sniff::stated_json(reading) {
        return Ok(Layout::Json(shape));
    }
    let format = reading.options.format;
    let is_remark = |line: &[u8]| line.trim_ascii().is_empty() || line.starts_with(b"//") || line.starts_with(b"```");
    let remarks = feed.text().split_inclusive(|byte| *byte == b'\n').take_while(|line| is_remark(line));
    let start: usize = remarks.map(<[u8]>::len).sum();
    let first_line = feed.text()[start..].split(|byte| *byte == b'\n').next().unwrap_or_default();
    if matches!(format, None | Some(InputFormat::Json)) && sniff::opens_json(first_line) {
        let is_alone = is_one_value(&feed.text()[start..], reading.options.nesting_max);
        return Ok(Layout::Json(sniff::json_shape(feed, start, reading, |root| longest_array(root, is_alone))));
    }
    if let Some(names) = &reading.options.columns {
        return Ok(Layout::Headless(header::dialect_of_row(first_line, names.len(), reading)));
    }
    let stated = header::stated_delimiter(first_line).filter(|_| reading.options.delimiter.is_none());
    let delimiters = stated.map_or_else(|| header::delimiters(reading, reading.hint), |stated| vec![stated]);
    let named_table = matches!(format.or(reading.hint), Some(InputFormat::Csv | InputFormat::Tsv));
    let tables = delimiters.into_iter().filter_map(|delimiter| {
        let dialect = Dialect { delimiter, record_bytes_max: reading.options.record_bytes_max };
        let rows: Vec<_> = dialect.rows(feed.text()).take(3 * TITLE_LINES_MAX).map(|(_, cells)| cells).collect();
        let (header, agreeing) = find_header(&rows)?;
        let width = rows[header].len();
        let is_one_column = width == 1 && named_table && !rows[header][0].contains([',', ';', '\t', '|']);
        let is_table = is_one_column
            || width > 1 && named_table
            || reading.options.delimiter.is_some()
            || width > 1 && 2 * agreeing > rows.len();
        is_table.then_some(((width > 1, agreeing, width), Layout::Table(dialect, header)))
    });
    let best = tables.rev().max_by_key(|(rank, _)| *rank).filter(|_| format != Some(InputFormat::Lines));
    let log = || log::matching(feed.text()).filter(|_| !named_table && reading.options.delimiter.is_none());
    match (best, format.or(reading.hint)) {
        // Where times have a comma, a line of a stack trace can pass for a header below titles.
        (Some((_, Layout::Table(_, 1..))), _)
            if let Some(log) = log().filter(|it| it.is_match(&to_text(first_line))) =>
        {
            Ok(Layout::Log(log))
        }
        (Some((_, layout)), _) => Ok(layout),
        (None, Some(InputFormat::Json | InputFormat::JsonLines)) => Ok(Layout::Json(Shape::JsonLines)),
        (None, _) => log().map(Layout::Log).ok_or(NO_COLUMNS.to_owned()),
    }
}

fn is_one_value(text: &[u8], nesting_max: usize) -> bool {
    let mut scanner = Scanner::new(text, nesting_max);
    match scanner.skip_value() {
        Ok(()) => scanner.end().is_ok(),
        Err(syntax) => syntax.is_cut_short(text),
    }
}

/// An object that is alone in its file wraps the longest array of objects in it.
fn longest_array(root: &Tree, is_alone: bool) -> Option<Path> {
    let arrays = root.arrays().into_iter().filter(|array| matches!(array.items().first(), Some(Tree::Object(_))));
    root.path_to(arrays.rev().max_by_key(|array| array.items().len()).filter(|_| is_alone)?)
}

/// The index of the header, and the number of rows as wide as it.
///
/// It is the fullest row of names, the first among equals, with the width that most rows have.
fn find_header(rows: &[Vec<String>]) -> Option<(usize, usize)> {
    let filled = |row: &[String]| row.iter().filter(|cell| !cell.is_empty()).count();
    let mut widths = HashMap::new();
    rows.iter().filter(|row| filled(row) > 0).for_each(|row| *widths.entry(row.len()).or_insert(0) += 1);
    let (width, agreeing) = widths.into_iter().max_by_key(|(width, count)| (*count, *width))?;
    let is_time = |cell: &String| stamp::by_sight(cell.as_bytes()) != Err(Unread::Unknown);
    let is_number = |cell: &String| evidence(cell.as_bytes()) != Evidence::NotANumber;
    let is_year = |cell: &String| cell.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
    let candidates = rows.iter().enumerate().take(TITLE_LINES_MAX).filter(|(_, row)| row.len() == width);
    let is_data = |row: &[String]| row.iter().any(|cell| is_time(cell) || is_number(cell) && !is_year(cell));
    // A line of particulars above the header, such as the date of export, has at most two cells.
    let above_data =
        candidates.take_while(|(_, row)| !is_data(row) || filled(row) <= 2).filter(|(_, row)| !is_data(row));
    let (header, _) = above_data.min_by_key(|(_, row)| std::cmp::Reverse(filled(row)))?;
    Some((header, agreeing))
}
