//! Merges chunks into the order of the sequence: by step, then stream, then path.
//!
//! A chunk need not be in order itself, because timers of different keys fire when it suits the slice.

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
                    others.push((part.position(offset), part.event(offset)));
                }
            }
        }
        others.sort_by_key(|(position, _)| *position);

        let mut events = Vec::with_capacity(parts.iter().map(|part| part.rows.len()).sum());
        let mut others = &others[..];
        for (word, &(mut bits)) in present.iter().enumerate() {
            while bits != 0 {
                let (part, offset) = first[word * 64 + bits.trailing_zeros() as usize];
                let part = &parts[part as usize];
                while let Some(((_, event), rest)) =
                    others.split_first().filter(|((position, _), _)| *position < part.position(offset))
                {
                    events.push(*event);
                    others = rest;
                }
                events.push(part.event(offset));
                bits &= bits - 1;
            }
        }
        events.extend(others.iter().map(|(_, event)| *event));
        events
    }
}
