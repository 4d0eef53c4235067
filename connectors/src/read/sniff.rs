//! Tells a file's format from its name, its first lines and what the inputs want of it.
//!
//! No choice depends on how many bytes a read gave, and a pipe waits for no line that is not needed.

use std::sync::Arc;

use super::feed::Feed;
use super::header::{self, Header};
use super::row::Dialect;
use super::{Reading, Stop};
use crate::InputFormat;
use crate::json::{Path, Scanner, Tree};

/// The most text that is looked at to tell a format or a decimal mark.
pub const HEAD_BYTES_MAX: usize = 1 << 20;

/// The most lines above a header.
pub const TITLE_LINES_MAX: usize = 100;

/// The lines after a row with some of the columns in which a pipe may still give a better one.
const PIPE_LINES_MAX: usize = 3;

#[derive(Clone, Debug)]
pub enum Shape {
    JsonLines,
    /// Values one after another, with the records at this path in each.
    Document(Path),
    Table(Arc<Header>),
    Lines,
}

/// A row that may be the header.
struct Candidate {
    header: Header,
    start: usize,
    /// The lines before it.
    number: usize,
    sound: bool,
}

impl Candidate {
    fn rank(&self) -> (bool, usize, usize) {
        (self.sound, self.header.score(), self.header.names.iter().filter(|name| !name.is_empty()).count())
    }
}

/// Leaves `feed` at the first record.
pub fn sniff(feed: &mut Feed<'_>, reading: &Reading) -> Result<Shape, Stop> {
    if reading.plans.iter().any(|plan| plan.matching.is_some()) {
        return Ok(Shape::Lines);
    }
    if let Some(shape) = stated_json(reading) {
        return Ok(shape);
    }
    if let Some(header) = given_header(feed, reading) {
        let line = feed.line;
        return match header.problem(&reading.plans) {
            Some(problem) => Err(Stop::at(reading, line, format!("{problem}, as given by `--columns`"))),
            None => Ok(table(header, line, reading)),
        };
    }
    let format = reading.options.format;
    let named_json = matches!(format.or(reading.hint), Some(InputFormat::Json | InputFormat::JsonLines));
    let mut delimiters = header::delimiters(reading, reading.hint);
    let (mut best, mut start) = (None::<Candidate>, 0);
    for number in 0..TITLE_LINES_MAX {
        let found_columns = best.as_ref().is_some_and(|best| best.header.score() > 0);
        let may_be_json = matches!(format, None | Some(InputFormat::Json)) && !found_columns;
        if may_be_json && opens_array(feed, start) {
            return Ok(Shape::Document(Path::default()));
        }
        let Some(end) = feed.line_end(start, HEAD_BYTES_MAX) else { break };
        if may_be_json && opens_json(&feed.text()[start..end]) {
            return Ok(json_shape(feed, start, reading, |root| wanted_array(root, reading)));
        }
        if end - start == HEAD_BYTES_MAX {
            break;
        }
        if let Some(stated) = header::stated_delimiter(&feed.text()[start..end]).filter(|_| number == 0) {
            delimiters = vec![reading.options.delimiter.unwrap_or(stated)];
        } else if format != Some(InputFormat::Json) {
            for &delimiter in &delimiters {
                let dialect = Dialect { delimiter, record_bytes_max: reading.options.record_bytes_max };
                let Some(header) = Header::at(feed, start, dialect, &reading.plans) else { continue };
                let sound = header.suffices(&reading.plans);
                let candidate = Candidate { header, start, number, sound };
                if best.as_ref().is_none_or(|best| candidate.rank() > best.rank()) {
                    best = Some(candidate);
                }
            }
        }
        if let Some(best) = &best {
            let complete = best.sound && (!feed.at_rest || best.header.absent(&reading.plans).is_empty());
            if complete || !feed.at_rest && best.header.score() > 0 && number >= best.number + PIPE_LINES_MAX {
                break;
            }
        }
        start = end + 1;
    }
    let named_table = matches!(format.or(reading.hint), Some(InputFormat::Csv | InputFormat::Tsv));
    let is_table = |best: &Candidate| best.header.score() > 0 || named_table || !named_json && best.rank().2 > 1;
    match best.filter(is_table) {
        Some(best) if feed.failure.is_none() || best.sound => accept(feed, best, reading),
        _ => Ok(Shape::JsonLines),
    }
}

/// The shape that the options fix, if it is one of JSON's.
pub fn stated_json(reading: &Reading) -> Option<Shape> {
    match (&reading.options.records, reading.options.format) {
        (Some(path), _) if path.is_empty() || path == "." => Some(Shape::Document(Path::default())),
        (Some(path), _) => Some(Shape::Document(Path::parse(path.strip_prefix('.').unwrap_or(path)))),
        (None, Some(InputFormat::JsonLines)) => Some(Shape::JsonLines),
        _ => None,
    }
}

/// The header that `--columns` gives. A run's other files may be JSON or have a header, and are read as usual.
fn given_header(feed: &mut Feed<'_>, reading: &Reading) -> Option<Header> {
    let names = reading.options.columns.as_ref().filter(|_| reading.options.format != Some(InputFormat::Json))?;
    let mut start = 0;
    let line = loop {
        if reading.options.format.is_none() && opens_array(feed, start) {
            return None;
        }
        let end = feed.line_end(start, HEAD_BYTES_MAX)?;
        if start >= HEAD_BYTES_MAX || !feed.text()[start..end].trim_ascii().is_empty() {
            break start..end;
        }
        start = end + 1;
    };
    if reading.options.format.is_none() && opens_json(&feed.text()[line.clone()]) {
        return None;
    }
    let has_own = header::delimiters(reading, reading.hint).into_iter().any(|delimiter| {
        let dialect = Dialect { delimiter, record_bytes_max: reading.options.record_bytes_max };
        Header::at(feed, start, dialect, &reading.plans).is_some_and(|own| own.suffices(&reading.plans))
    });
    Header::named(names, header::dialect_of_row(&feed.text()[line], names.len(), reading), &reading.plans)
        .filter(|_| !has_own)
}

fn accept(feed: &mut Feed<'_>, Candidate { header, start, .. }: Candidate, reading: &Reading) -> Result<Shape, Stop> {
    let line = feed.line_at(start);
    if let Some(problem) = header.problem(&reading.plans) {
        let is_named = reading.hint.is_some() || reading.options.format.is_some();
        let other = match header.score() {
            0 if is_named => "; if the file has no header, name its columns with `--columns`",
            0 => "; log lines need a `matching` on the input, and a table without a header needs `--columns`",
            _ => "",
        };
        return Err(Stop::at(reading, line, format!("{problem}{other}")));
    }
    let titles = feed.text()[..start].split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    reading.progress.add_skipped(titles.count() as u64);
    feed.consume((start + header.row.len() + 1).min(feed.text().len()));
    Ok(table(header, line, reading))
}

/// Warns of the fields that `header` has no column for.
fn table(header: Header, line: u64, reading: &Reading) -> Shape {
    for (plan, slot) in header.absent(&reading.plans) {
        let text = format!("{}, so {}", header.lack(plan, slot), slot.when_absent());
        reading.tell(format!("column {}.{}", plan.name, slot.name), line, text);
    }
    Shape::Table(Arc::new(header))
}

/// Whether `[{` comes next. A pipe that writes an array may never end its line.
fn opens_array(feed: &mut Feed<'_>, start: usize) -> bool {
    feed.fill(start + 1);
    if feed.text().get(start) == Some(&b'[') {
        feed.fill(start + 2);
    }
    feed.text().get(start..start + 2) == Some(b"[{")
}

/// Whether a line starts an object, or an array of them. `[2024-01-01] started` does not.
pub fn opens_json(line: &[u8]) -> bool {
    match line.trim_ascii_start() {
        [b'[', rest @ ..] => matches!(rest.trim_ascii_start().first(), None | Some(b'{' | b']')),
        line => line.starts_with(b"{"),
    }
}

/// The shape of JSON whose first value is at `start`. `records` may find the array that this value wraps.
pub fn json_shape(
    feed: &mut Feed<'_>,
    start: usize,
    reading: &Reading,
    records: impl FnOnce(&Tree) -> Option<Path>,
) -> Shape {
    let first_line = feed.text()[start..].split(|byte| *byte == b'\n').next().unwrap_or_default().trim_ascii();
    if first_line.starts_with(b"[") {
        return Shape::Document(Path::default());
    }
    let mut spread = first_line == b"{";
    let mut root = Tree::Null;
    loop {
        let head = &feed.text()[start..];
        let head = &head[..head.len().min(HEAD_BYTES_MAX)];
        let mut scanner = Scanner::new(head, reading.options.nesting_max);
        let read = root.fill(&mut scanner);
        let cut_short = read.is_err_and(|syntax| syntax.is_cut_short(head));
        if cut_short && head.len() < HEAD_BYTES_MAX && !feed.ended {
            let wanted = if feed.at_rest { 2 * head.len() } else { head.len() + 1 };
            feed.fill(start + wanted);
            continue;
        }
        spread |= (read.is_ok() || cut_short && head.len() == HEAD_BYTES_MAX) && head[..scanner.at].contains(&b'\n');
        break;
    }
    let named_lines = reading.hint == Some(InputFormat::JsonLines) && reading.options.format.is_none();
    match records(&root).filter(|_| spread || !named_lines) {
        Some(path) => Shape::Document(path),
        None if spread => Shape::Document(Path::default()),
        None => Shape::JsonLines,
    }
}

/// The array in `root` whose elements suit the inputs, if `root` itself does not.
fn wanted_array(root: &Tree, reading: &Reading) -> Option<Path> {
    let fit = |tree: &Tree| {
        let of_plan = |plan: &Arc<super::plan::Plan>| {
            let has = |slot: &super::plan::Slot| tree.at(&slot.path.0).or(tree.get(&slot.column)).is_some();
            let found = plan.leaves().filter(|(_, slot)| has(slot)).count();
            (found > 0 && plan.leaves().all(|(_, slot)| !slot.required || has(slot)), found)
        };
        reading.plans.iter().map(of_plan).max().unwrap_or_default()
    };
    let own = fit(root);
    let arrays = root.arrays();
    let fits = arrays.iter().map(|&array| (array.items().iter().take(100).map(fit).max(), array.items().len(), array));
    let is_document = reading.options.format.or(reading.hint) == Some(InputFormat::Json);
    match fits.rev().max_by_key(|(fit, length, _)| (*fit, *length)) {
        _ if own.0 => None,
        Some((Some(best), _, array)) if best > own => root.path_to(array),
        // A document with no records today.
        _ if own.1 == 0 && is_document => root.path_to(arrays.iter().find(|array| array.items().is_empty())?),
        _ => None,
    }
}
