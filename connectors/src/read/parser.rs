//! Turns one chunk into a block of typed rows and rejects.

use std::mem;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use regex::{CaptureLocations, Regex};
use tappet_events::{Block, Reject, Rows, SourceError};

use super::Reading;
use super::builder::Builder;
use super::cut::Chunk;
use super::encoding::{from_windows_1252, to_text};
use super::flaw::{Flaw, Outcome};
use super::header::Header;
use super::object::{self, ObjectReader};
use super::origin::ChunkOrigin;
use super::row::{Cell, Dialect, Extent};
use super::sniff::Shape;
use crate::progress::Notice;
use crate::values::{Clock, means_nothing, shown};

/// How much of a record that is too long its reject shows.
const OVERLONG_SHOWN_BYTES: usize = 256;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

const BROKEN_QUOTE: &str = "a cell starts with a quote but does not end with one; within quotes, write \"\"";

pub struct Parsed {
    pub block: Block,
    pub skipped: u64,
    pub notices: Vec<Notice>,
    /// Why nothing after the block can be read.
    pub failure: Option<SourceError>,
}

pub struct Parser {
    reading: Arc<Reading>,
    /// What places are named by.
    file: Arc<str>,
    inputs: Vec<Input>,
    cells: Vec<Cell>,
    scratch: Vec<u8>,
    found: Found,
}

struct Input {
    builder: Builder,
    objects: ObjectReader,
    matcher: Option<Matcher>,
}

struct Matcher {
    expression: Regex,
    locations: CaptureLocations,
    /// Slots with their groups.
    groups: Vec<(usize, usize)>,
}

/// What the chunk has given so far, beside its rows.
#[derive(Default)]
struct Found {
    events: Vec<(u32, u32)>,
    arrival: Vec<u16>,
    flaws: Vec<Flawed>,
    skipped: u64,
    notices: Vec<Notice>,
    /// The start of the first record that was read as Windows-1252.
    first_repair: Option<usize>,
    /// The start of the first row that looks like a sum of the others, and has no time to be rejected for.
    first_total: Option<usize>,
    /// The start of a second header whose columns have moved. Reading stops there.
    other_header: Option<usize>,
}

struct Flawed {
    events_before: usize,
    span: Range<usize>,
    input: Option<usize>,
    flaw: Flaw,
}

impl Parser {
    pub fn new(reading: Arc<Reading>) -> Parser {
        let inputs = reading.plans.iter().map(|plan| Input {
            builder: Builder::new(plan.clone(), reading.options.nesting_max),
            objects: ObjectReader::new(plan),
            matcher: plan.matching.clone().map(|expression| {
                let group = |column: &str| expression.capture_names().position(|name| name == Some(column));
                let groups = plan.leaves().filter_map(|(index, slot)| Some((index, group(&slot.column)?))).collect();
                Matcher { locations: expression.capture_locations(), groups, expression }
            }),
        });
        let (inputs, file) = (inputs.collect(), reading.name.clone());
        Parser { inputs, file, reading, cells: Vec::new(), scratch: Vec::new(), found: Found::default() }
    }

    pub fn rename(&mut self, file: Arc<str>) {
        self.file = file;
    }

    /// Reads `chunk` with each clock going on from its last time, and moves those times on.
    pub fn read_after(&mut self, chunk: &Chunk, last_times: &mut Vec<Option<i64>>) {
        let before = |index: usize| last_times.get(index).copied().flatten();
        self.clocks().enumerate().for_each(|(index, clock)| clock.start(before(index)));
        self.read(chunk);
        *last_times = self.clocks().enumerate().map(|(index, clock)| clock.last(before(index))).collect();
    }

    /// Those of every slot of every input.
    pub fn clocks(&mut self) -> impl Iterator<Item = &mut Clock> {
        self.inputs.iter_mut().flat_map(|input| &mut input.builder.clocks)
    }

    /// Reads `chunk`, in place of whatever was read since the last [`Parser::finish`].
    pub fn read(&mut self, chunk: &Chunk) {
        let bytes = &chunk.bytes[..];
        // Room for records of 32 bytes and more, so that rows are seldom moved as they grow.
        let records = bytes.len() / 32 + 1;
        let notices = mem::take(&mut self.found.notices);
        self.found = Found { events: Vec::with_capacity(records), notices, ..Found::default() };
        for Input { builder, .. } in &mut self.inputs {
            builder.marks = chunk.marks;
            builder.rows.clear();
            builder.rows.words.reserve((records * builder.rows.width).min(bytes.len() / 4) / self.reading.plans.len());
        }
        let is_utf8 = simdutf8::basic::from_utf8(bytes).is_ok();
        let line_ends =
            || memchr::memchr_iter(b'\n', bytes).chain((bytes.last() != Some(&b'\n')).then_some(bytes.len()));
        let mut start = 0;
        match &chunk.shape {
            Shape::JsonLines => {
                for end in line_ends() {
                    self.checked(bytes, mem::replace(&mut start, end + 1)..end, is_utf8, Parser::object);
                }
            }
            Shape::Document(_) => {
                chunk.spans.iter().for_each(|span| self.checked(bytes, span.clone(), is_utf8, Parser::object));
            }
            Shape::Lines => {
                for end in line_ends() {
                    self.checked(bytes, mem::replace(&mut start, end + 1)..end, is_utf8, Parser::line);
                }
            }
            Shape::Table(header) => {
                while start < bytes.len() && self.found.other_header.is_none() {
                    let extent = header.dialect.split(&bytes[start..], true, &mut self.cells);
                    let (Extent::Whole(length) | Extent::Broken(length)) = extent else { break };
                    let written = &bytes[start..start + length];
                    self.checked(bytes, start..start + length, is_utf8, |parser, text, span| {
                        // The cells have moved if the row was decoded or lost a byte-order mark.
                        let moved = text.as_ptr() != written.as_ptr();
                        let dialect = Dialect { record_bytes_max: text.len(), ..header.dialect };
                        if extent == Extent::Broken(length)
                            || moved && dialect.split(text, true, &mut parser.cells) != Extent::Whole(text.len())
                        {
                            return parser.settle(span, None, Err(Flaw::malformed(BROKEN_QUOTE)));
                        }
                        parser.row(header, if moved { text } else { written }, span);
                    });
                    start += length + 1;
                }
            }
        }
    }

    /// Gives the record at `span` to `read` as UTF-8, unless it is too long or is not text.
    #[inline(always)]
    fn checked(
        &mut self,
        bytes: &[u8],
        mut span: Range<usize>,
        is_utf8: bool,
        read: impl FnOnce(&mut Parser, &[u8], Range<usize>),
    ) {
        let record = &bytes[span.clone()];
        let record = record.strip_suffix(b"\r").unwrap_or(record);
        span.end = span.start + record.len();
        let repaired;
        let record = if record.len() > self.reading.options.record_bytes_max {
            return self.refuse_overlong(span);
        } else if is_utf8 || simdutf8::basic::from_utf8(record).is_ok() {
            // Files that were joined have a mark at the start of each.
            record.strip_prefix(BYTE_ORDER_MARK).unwrap_or(record)
        } else {
            let Some(text) = self.repair(record, span.clone()) else { return };
            repaired = text;
            repaired.as_bytes()
        };
        read(self, record, span);
    }

    #[cold]
    fn refuse_overlong(&mut self, span: Range<usize>) {
        let bytes_max = self.reading.options.record_bytes_max;
        let cause = format!("the record is longer than {bytes_max} bytes; see `--max-record`");
        self.settle(span.start..span.start + bytes_max.min(OVERLONG_SHOWN_BYTES), None, Err(Flaw::malformed(cause)));
    }

    #[cold]
    fn repair(&mut self, record: &[u8], span: Range<usize>) -> Option<String> {
        let stated = self.reading.options.encoding.as_deref();
        if let Some(text) = from_windows_1252(record).filter(|_| stated.is_none()) {
            self.found.first_repair.get_or_insert(span.start);
            return Some(text);
        }
        let lossy = String::from_utf8_lossy(record);
        if self.inputs.iter().all(|input| input.matcher.as_ref().is_some_and(|it| !it.expression.is_match(&lossy))) {
            self.found.skipped += 1;
            return None;
        }
        let cause = match stated {
            Some(encoding) => format!("the record is not text in {encoding}"),
            None => "the record is damaged, or in an encoding that needs `--encoding`, such as `shift_jis`".to_owned(),
        };
        self.settle(span, None, Err(Flaw::malformed(cause)));
        None
    }

    #[inline(always)]
    fn settle(&mut self, span: Range<usize>, input: Option<usize>, outcome: Outcome) {
        match outcome {
            Ok(()) => {
                self.found.events.push((span.start as u32, span.end as u32));
                if self.inputs.len() > 1 {
                    self.found.arrival.extend(input.map(|input| input as u16));
                }
            }
            Err(flaw) => {
                self.found.flaws.push(Flawed { events_before: self.found.events.len(), span, input, flaw: *flaw })
            }
        }
    }

    #[inline(always)]
    fn object(&mut self, record: &[u8], span: Range<usize>) {
        if record.first() != Some(&b'{') && record.trim_ascii().is_empty() {
            return;
        }
        let nesting_max = self.reading.options.nesting_max;
        let mut index = 0;
        if self.inputs.len() > 1 {
            let stream = object::stream_of(record, nesting_max, &mut self.scratch);
            match stream.and_then(|stream| input_named(stream, &self.reading)) {
                Ok(named) => index = named,
                Err(flaw) => return self.settle(span, None, Err(object::syntax_first(flaw, record, nesting_max))),
            }
        }
        let input = &mut self.inputs[index];
        let outcome = input.objects.read(record, nesting_max, &mut input.builder);
        if !input.objects.lookalikes.is_empty() {
            self.tell_lookalikes(index, outcome.is_ok());
        }
        self.settle(span, Some(index), outcome);
    }

    /// A required field is rejected when its name is spelt otherwise, but any other would be silently left out.
    #[cold]
    fn tell_lookalikes(&mut self, index: usize, was_read: bool) {
        let Input { objects, builder, .. } = &mut self.inputs[index];
        for (slot, name) in objects.take_lookalikes(builder) {
            let (slot, name) = (&builder.plan.slots[slot], shown(name.as_bytes()));
            if was_read {
                let text = format!("{name} is not read into `{}`, as names in JSON must match exactly", slot.name);
                let topic = format!("lookalike {}.{}", builder.plan.name, slot.name);
                self.found.notices.push(Notice { topic, text: format!("{}: {text}; see `from`", self.reading.name) });
            }
        }
    }

    #[inline]
    fn row(&mut self, header: &Header, row: &[u8], span: Range<usize>) {
        if self.cells.iter().all(|cell| cell.is_empty(row)) {
            return;
        }
        if row.trim_ascii_end() == header.row.trim_ascii_end() {
            self.found.skipped += 1;
            return;
        }
        let (count, width) = (self.cells.len(), header.names.len());
        if count < header.width_min || self.cells.iter().skip(width).any(|cell| !cell.is_empty(row)) {
            if header.is_rearranged_in(row, &self.cells) {
                return self.found.other_header = Some(span.start);
            }
            let hint = if count > width { "; a cell with the delimiter in it needs quotes" } else { "" };
            let cause = format!("the header has {} cells, and this row {count}{hint}", header.width_min);
            return self.settle(span, None, Err(Flaw::malformed(cause)));
        }
        let named = |column: usize| input_named(self.cells[column].text(row, &mut self.scratch), &self.reading);
        let index = match header.stream.map_or(Ok(0), named) {
            Ok(index) => index,
            Err(_) if header.is_rearranged_in(row, &self.cells) => return self.found.other_header = Some(span.start),
            Err(flaw) => return self.settle(span, None, Err(flaw)),
        };
        let builder = &mut self.inputs[index].builder;
        // A header fails as a timed row, but may pass as an untimed one.
        if !builder.plan.timed && header.is_rearranged_in(row, &self.cells) {
            return self.found.other_header = Some(span.start);
        }
        builder.begin();
        let (columns, clocks) = (&header.columns[index], &header.clocks[index]);
        let read = match clocks.is_empty() {
            true => columns.iter().try_for_each(|(slot, column)| {
                builder.put_cell(*slot, self.cells[*column].text(row, &mut self.scratch))
            }),
            false => put_joined(builder, columns, clocks, &self.cells, row),
        };
        let outcome = builder.end(read);
        if outcome.is_err() && header.is_rearranged_in(row, &self.cells) {
            return self.found.other_header = Some(span.start);
        }
        if !builder.plan.timed && outcome.is_ok() && is_total(self.cells[0].text(row, &mut self.scratch)) {
            self.found.first_total.get_or_insert(span.start);
        }
        self.settle(span, Some(index), outcome);
    }

    /// A line is an event of every input that matches it.
    fn line(&mut self, line: &[u8], span: Range<usize>) {
        let line = simdutf8::basic::from_utf8(line).expect("the record was checked");
        let mut matched = false;
        for index in 0..self.inputs.len() {
            let Input { builder, matcher: Some(matcher), .. } = &mut self.inputs[index] else { continue };
            if matcher.expression.captures_read(&mut matcher.locations, line).is_none() {
                continue;
            }
            matched = true;
            builder.begin();
            let read = matcher.groups.iter().try_for_each(|(slot, group)| match matcher.locations.get(*group) {
                Some((start, end)) => builder.put_cell(*slot, &line.as_bytes()[start..end]),
                None => Ok(()),
            });
            let outcome = builder.end(read);
            self.settle(span.clone(), Some(index), outcome);
        }
        self.found.skipped += u64::from(!matched);
    }

    /// The block of the chunk that was last read.
    pub fn finish(&mut self, chunk: Chunk) -> Parsed {
        let Found { events, arrival, flaws, skipped, mut notices, first_repair, first_total, other_header } =
            mem::take(&mut self.found);
        let file = self.file.clone();
        let origin = ChunkOrigin { file, bytes: chunk.bytes, line: chunk.line, events, feeds: OnceLock::new() };
        if let Some(at) = first_repair {
            let text = "this is not UTF-8, so such records are read as Windows-1252; see `--encoding`";
            notices.push(Notice { topic: "encoding".to_owned(), text: format!("{}: {text}", origin.place_at(at)) });
        }
        if let Some(at) = first_total {
            let text = "this looks like a row of totals, but is read like any other; remove it if it is one";
            notices.push(Notice { topic: "totals".to_owned(), text: format!("{}: {text}", origin.place_at(at)) });
        }
        if self.clocks().fold(false, |saw, clock| mem::take(&mut clock.saw_repeated_hour) | saw) {
            let text =
                "some local times come twice, as the clocks go back; each is read as the nearer to the time before";
            notices.push(Notice { topic: "repeated hour".to_owned(), text: format!("{}: {text}", origin.file) });
        }
        let failure = other_header.map(|at| {
            let cause = "this is a second header, with the columns in other places; give the files separately";
            SourceError(format!("{}: {cause}", origin.place_at(at)))
        });
        let rejects = flaws.into_iter().map(|flawed| (flawed.events_before, self.reject(flawed, &origin))).collect();
        let take =
            |input: &mut Input| Arc::new(mem::replace(&mut input.builder.rows, Rows::new(input.builder.plan.width)));
        let rows = self.inputs.iter_mut().map(take).collect();
        Parsed { block: Block { rows, arrival, rejects, origin: Arc::new(origin) }, skipped, notices, failure }
    }

    fn reject(&self, Flawed { span, input, flaw, .. }: Flawed, origin: &ChunkOrigin) -> Reject {
        let plans = &self.reading.plans;
        let plan = input.or((plans.len() == 1).then_some(0)).map(|input| &plans[input]);
        let (kind, record) = (flaw.kind(), to_text(&origin.bytes[span.clone()]));
        let text = record.strip_prefix('\u{feff}').unwrap_or(&record).as_bytes();
        let (field, cause) = flaw.describe(text, plan.map(|plan| &**plan), self.reading.options.nesting_max);
        let mut reject = Reject::new(kind, origin.place_at(span.start), cause);
        (reject.stream, reject.field, reject.record) = (plan.map(|plan| plan.name.clone()), field, Some(record));
        reject
    }
}

/// Stores a row's cells, with the time of day from each column of `clocks` after its date.
#[inline(never)]
fn put_joined(
    builder: &mut Builder,
    columns: &[(usize, usize)],
    clocks: &[(usize, usize)],
    cells: &[Cell],
    row: &[u8],
) -> Outcome {
    let (mut scratch, mut clock_scratch) = (Vec::new(), Vec::new());
    columns.iter().try_for_each(|&(slot, column)| {
        let cell = cells[column].text(row, &mut scratch);
        match clocks.iter().find(|(joined, _)| *joined == slot).map(|(_, at)| cells[*at].text(row, &mut clock_scratch))
        {
            None => builder.put_cell(slot, cell),
            Some(clock) if !means_nothing(clock) => builder.put_cell(slot, &[cell, b" ", clock].concat()),
            Some(_) if means_nothing(cell) => builder.put_cell(slot, cell),
            // The date alone would be read as midnight.
            Some(_) => Err(builder.invalid(slot, format!("{} has no time of day", shown(cell)))),
        }
    })
}

fn is_total(cell: &[u8]) -> bool {
    let label = cell.strip_suffix(b":").unwrap_or(cell);
    ["total", "totals", "grand total", "subtotal", "sum"].iter().any(|word| label.eq_ignore_ascii_case(word.as_bytes()))
}

#[inline]
fn input_named(stream: &[u8], reading: &Reading) -> Outcome<usize> {
    reading.plans.iter().position(|plan| plan.name.as_bytes() == stream).ok_or_else(|| {
        let names = reading.plans.iter().map(|plan| format!("`{}`", plan.name)).collect::<Vec<_>>().join(", ");
        let found = if stream.is_empty() { "none".to_owned() } else { shown(stream) };
        Flaw::invalid("stream", format!("expected the name of an input ({names}), found {found}"))
    })
}
