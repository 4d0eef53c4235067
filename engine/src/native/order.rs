//! Merges chunks into the order of the sequence: by step, then stream, then path.
//!
//! A chunk need not be in order itself, because timers of different keys fire when it suits the slice.

use std::cmp::Ordering;
use std::ops::Range;

use tappet_events::{EventRef, Rows, Step};

use super::layout::RowLayout;
use super::ties::PathForm;

/// Rows of one stream: a port of a stage, or an output.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub rows: &'a Rows,
    pub stream: u32,
    pub layout: RowLayout,
}

#[derive(Default)]
pub struct Orderer {
    /// For each entry of the batch, the part and offset of the first row met in its step.
    first: Vec<(u32, u32)>,
    /// A bit for each entry that has such a row.
    present: Vec<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position<'a> {
    step: Step,
    stream: u32,
    path: &'a [u8],
}

/// A row, with enough of its position to settle most comparisons without reading it.
#[derive(Clone, Copy)]
struct Ticket {
    now: i64,
    entry: u64,
    /// The stream, and the start of the path.
    head: [u64; 2],
    part: u32,
    offset: u32,
}

impl Ticket {
    #[inline]
    fn new(parts: &[Part<'_>], part: u32, offset: u32) -> Ticket {
        let Position { step, stream, path } = parts[part as usize].position(offset);
        let mut start = [0; 16];
        match path.first_chunk() {
            Some(first) => start = *first,
            None => start[..path.len()].copy_from_slice(path),
        }
        let head = u16::try_from(stream)
            .map_or(u128::MAX, |stream| u128::from(stream) << 112 | u128::from_be_bytes(start) >> 16);
        Ticket { now: step.now, entry: step.entry, head: [(head >> 64) as u64, head as u64], part, offset }
    }

    #[inline]
    fn order(&self, other: &Ticket, parts: &[Part<'_>]) -> Ordering {
        let step = |ticket: &Ticket| i128::from(ticket.now) << 64 | i128::from(ticket.entry);
        let head = |ticket: &Ticket| u128::from(ticket.head[0]) << 64 | u128::from(ticket.head[1]);
        let position = |ticket: &Ticket| parts[ticket.part as usize].position(ticket.offset);
        (step(self), head(self)).cmp(&(step(other), head(other))).then_with(|| position(self).cmp(&position(other)))
    }
}

/// The bytes of the path that starts at `at` in a heap.
#[inline]
pub fn path_bytes(heap: &[u8], at: u64) -> &[u8] {
    let (length, rest) = heap[at as usize..].split_first_chunk().expect("a path starts with its length");
    &rest[..u32::from_le_bytes(*length) as usize]
}

impl<'a> Part<'a> {
    #[inline]
    pub fn step(&self, offset: u32) -> Step {
        let words = &self.rows.words[offset as usize + self.layout.step..][..2];
        Step { now: words[0] as i64, entry: words[1] }
    }

    #[inline]
    fn offsets(&self) -> impl Iterator<Item = u32> + use<> {
        let width = self.layout.width as u32;
        (0..self.rows.len() as u32).map(move |row| row * width)
    }

    #[inline]
    fn event(&self, offset: u32) -> EventRef<'a> {
        EventRef { rows: self.rows, offset, stream: self.stream }
    }

    /// Rows that tie without a path come from one chunk, and keep their order in it.
    #[inline]
    fn position(&self, offset: u32) -> Position<'a> {
        let path = match self.layout.path_form {
            PathForm::Bytes => path_bytes(&self.rows.heap, self.rows.words[offset as usize + self.layout.path()]),
            PathForm::Nothing | PathForm::Count => &[],
        };
        Position { step: self.step(offset), stream: self.stream, path }
    }

    fn is_in_order(&self) -> bool {
        match self.layout.path_form {
            PathForm::Bytes => self.offsets().map(|offset| self.position(offset)).is_sorted(),
            PathForm::Nothing | PathForm::Count => {
                let steps = self.rows.words.chunks_exact(self.layout.width).map(|row| &row[self.layout.step..][..2]);
                steps.map(|step| i128::from(step[0] as i64) << 64 | i128::from(step[1])).is_sorted()
            }
        }
    }
}

impl Orderer {
    /// All the rows of `parts`, in order. `entries` are those of their batch.
    pub fn order<'a>(&mut self, parts: &[Part<'a>], entries: Range<u64>) -> Vec<EventRef<'a>> {
        match parts {
            [] => return Vec::new(),
            [part] if part.is_in_order() => return part.offsets().map(|offset| part.event(offset)).collect(),
            _ => {}
        }
        // Most steps have one row, which its entry places without a comparison.
        let span = entries.end.saturating_sub(entries.start) as usize;
        self.first.resize(self.first.len().max(span), (0, 0));
        self.present.clear();
        self.present.resize(span.div_ceil(64), 0);
        let (first, present) = (&mut self.first[..span], &mut self.present[..]);
        let mut others = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            for offset in part.offsets() {
                let at = part.step(offset).entry.wrapping_sub(entries.start) as usize;
                if at < span && present[at / 64] & 1 << (at % 64) == 0 {
                    present[at / 64] |= 1 << (at % 64);
                    first[at] = (index as u32, offset);
                } else {
                    others.push(Ticket::new(parts, index as u32, offset));
                }
            }
        }
        others.sort_by(|a, b| a.order(b, parts));

        let mut events = Vec::with_capacity(parts.iter().map(|part| part.rows.len()).sum());
        let (mut others, event) = (&others[..], |ticket: &Ticket| parts[ticket.part as usize].event(ticket.offset));
        for (word, &(mut bits)) in present.iter().enumerate() {
            while bits != 0 {
                let (part, offset) = first[word * 64 + bits.trailing_zeros() as usize];
                if !others.is_empty() {
                    let ticket = Ticket::new(parts, part, offset);
                    let before = others.iter().take_while(|other| other.order(&ticket, parts).is_lt()).count();
                    events.extend(others.split_off(..before).into_iter().flatten().map(event));
                }
                events.push(parts[part as usize].event(offset));
                bits &= bits - 1;
            }
        }
        events.extend(others.iter().map(event));
        events
    }
}
