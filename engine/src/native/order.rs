//! Merges chunks into the order of the sequence: by step, then stream, then path.
//!
//! A chunk need not be in order itself, because timers of different keys fire when it suits the slice.

use std::ops::Range;

use tappet_events::{EventRef, Rows, Step, text};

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
    others: Vec<Ticket>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Position<'a> {
    step: Step,
    stream: u32,
    path: &'a [u8],
}

/// A row that its entry does not place: its step, part and offset.
type Ticket = (Step, u32, u32);

/// Fewer rows of one step than this are sorted by comparing their paths.
const PACKED_TIES_MIN: usize = 16;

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
        let others = &mut self.others;
        others.clear();
        // Stream by stream, so that a stable sort by step leaves each step's streams in order.
        let mut by_stream: Vec<_> = parts.iter().enumerate().collect();
        by_stream.sort_by_key(|(_, part)| part.stream);
        for (index, part) in by_stream {
            for offset in part.offsets() {
                let step = part.step(offset);
                let at = step.entry.wrapping_sub(entries.start) as usize;
                if at < span && present[at / 64] & 1 << (at % 64) == 0 {
                    present[at / 64] |= 1 << (at % 64);
                    first[at] = (index as u32, offset);
                } else {
                    others.push((step, index as u32, offset));
                }
            }
        }
        others.sort_by_key(|(step, ..)| *step);
        others.chunk_by_mut(|a, b| a.0 == b.0).for_each(|ties| sort_ties(ties, parts));

        let mut events = Vec::with_capacity(parts.iter().map(|part| part.rows.len()).sum());
        let (mut others, event) = (&others[..], |&(_, part, offset): &Ticket| parts[part as usize].event(offset));
        for (word, &(mut bits)) in present.iter().enumerate() {
            while bits != 0 {
                let (part, offset) = first[word * 64 + bits.trailing_zeros() as usize];
                let part = &parts[part as usize];
                if others.first().is_some_and(|(step, ..)| *step <= part.step(offset)) {
                    let placed = part.position(offset);
                    let is_before = |other: &&Ticket| other.0 < placed.step || position(other, parts) < placed;
                    let before = others.iter().take_while(is_before).count();
                    events.extend(others.split_off(..before).into_iter().flatten().map(event));
                }
                events.push(part.event(offset));
                bits &= bits - 1;
            }
        }
        events.extend(others.iter().map(event));
        events
    }
}

#[inline]
fn position<'a>(&(_, part, offset): &Ticket, parts: &[Part<'a>]) -> Position<'a> {
    parts[part as usize].position(offset)
}

/// Sorts the rows of one step, which are in order of stream, stably.
fn sort_ties(ties: &mut [Ticket], parts: &[Part<'_>]) {
    if ties.len() < PACKED_TIES_MIN {
        return ties.sort_by_key(|tie| position(tie, parts));
    }
    let stream = |&(_, part, _): &Ticket| parts[part as usize].stream;
    for ties in ties.chunk_by_mut(|a, b| stream(a) == stream(b)) {
        if parts[ties[0].1 as usize].layout.path_form == PathForm::Bytes {
            sort_by_path(ties, parts);
        }
    }
}

/// One cause can reach thousands of keys. Their paths start alike, and the twelve bytes after that
/// usually tell them apart, so they are sorted as integers, with each row's index in the low bits.
fn sort_by_path(ties: &mut [Ticket], parts: &[Part<'_>]) {
    let paths: Vec<&[u8]> = ties.iter().map(|tie| position(tie, parts).path).collect();
    let shared_with_first = |most: usize, path: &&[u8]| {
        let start = &paths[0][..most];
        if path.starts_with(start) { most } else { start.iter().zip(*path).take_while(|(a, b)| a == b).count() }
    };
    let shared = paths.iter().fold(paths[0].len(), shared_with_first);
    let pack = |(index, path): (u128, &&[u8])| {
        let rest = &path[shared..path.len().min(shared + 12)];
        let [low, high] = text::inline(rest).expect("twelve bytes are inline");
        (u128::from(high as u32) << 64 | u128::from(low)).swap_bytes() | index
    };
    let mut packed: Vec<u128> = (0..).zip(&paths).map(pack).collect();
    // Each slice often gives its rows in order, and this sort only merges those.
    packed.sort();
    for alike in packed.chunk_by_mut(|a, b| a >> 32 == b >> 32).filter(|alike| alike.len() > 1) {
        alike.sort_by_key(|&each| paths[each as u32 as usize]);
    }
    let sorted: Vec<Ticket> = packed.into_iter().map(|each| ties[each as u32 as usize]).collect();
    ties.copy_from_slice(&sorted);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_plain_stable_sort() {
        let mut state = 5u64;
        let mut draw = |bound: u64| {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 33) % bound
        };
        for steps in [1, 3, 40, 400] {
            let forms = [(0, PathForm::Bytes), (1, PathForm::Count), (0, PathForm::Bytes), (2, PathForm::Bytes)];
            let chunks = forms.map(|(stream, form)| {
                let (layout, mut rows) = (RowLayout::new(1, None, form), Rows::new(4));
                for _ in 0..300 {
                    let entry = 10 + draw(steps);
                    rows.words.extend([0, entry, if draw(4) == 0 { 0 } else { entry }, rows.heap.len() as u64]);
                    let path = format!("alike{}{}{}", draw(3), "-".repeat(draw(3) as usize * 8), draw(50));
                    rows.heap.extend((path.len() as u32).to_le_bytes().into_iter().chain(path.bytes()));
                }
                (rows, stream, layout)
            });
            let parts = chunks.each_ref().map(|(rows, stream, layout)| Part { rows, stream: *stream, layout: *layout });
            let mut expected: Vec<_> = parts.iter().flat_map(|part| part.offsets().map(move |at| (part, at))).collect();
            expected.sort_by_key(|(part, offset)| part.position(*offset));
            let identity = |event: EventRef<'_>| (std::ptr::from_ref(event.rows), event.offset);
            let ordered = Orderer::default().order(&parts, 10..10 + steps).into_iter().map(identity);
            assert!(ordered.eq(expected.into_iter().map(|(part, offset)| identity(part.event(offset)))));
        }
    }
}
