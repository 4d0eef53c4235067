//! What stages send one another for a batch, and its bytes.

use std::ops::Range;

use tappet_events::wire::{self, Malformed};
use tappet_events::{Rows, Step};

use crate::batch::{Batch, Ending};
use crate::native::order::Part;
use crate::native::plan::{Destination, EdgeId, Plan};
use crate::native::runtime::{Context, faults};

/// The `edge` of a chunk of faults.
pub const FAULTS: EdgeId = EdgeId::MAX;

const ENDINGS: [Option<Ending>; 3] = [None, Some(Ending::Finish), Some(Ending::Suspend)];
const HEADER_WORDS: usize = 7;
const CHUNK_WORDS: usize = 5;

/// What every slice hears of every batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub batch: u64,
    /// The worker that took the batch, and that writes its output.
    pub(crate) owner: usize,
    pub(crate) entries: Range<u64>,
    pub last: Step,
    pub ending: Option<Ending>,
}

/// The rows of one edge that one sender has for one slice. Outside the engine, one that exists has been checked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    pub(crate) edge: EdgeId,
    /// The reader's slice. A shared edge's chunk is for them all.
    pub(crate) slice: usize,
    pub(crate) rows: Rows,
}

pub fn take_words<const N: usize>(bytes: &mut &[u8]) -> Result<[u64; N], Malformed> {
    wire::take_bytes(N * 8, bytes)
        .map(|bytes| std::array::from_fn(|at| bytemuck::pod_read_unaligned(&bytes[at * 8..][..8])))
}

/// What a stage's code has written since its lanes were opened.
pub fn take_chunks(context: &mut Context) -> impl Iterator<Item = Chunk> {
    let Context { lanes, faults, .. } = context;
    let faults = (!faults.is_empty()).then(|| std::mem::replace(faults, faults::empty()));
    let events =
        lanes.iter_mut().filter_map(|lane| Some(Chunk { rows: lane.take()?, edge: lane.edge, slice: lane.slice }));
    events.chain(faults.map(|rows| Chunk { edge: FAULTS, slice: 0, rows }))
}

impl Header {
    pub const BYTES: usize = HEADER_WORDS * 8;

    pub(crate) fn of(batch: &Batch, number: u64, owner: usize) -> Header {
        let first = batch.runs.iter().filter_map(|run| run.steps.first()).map(|step| step.entry).min();
        let entries = first.unwrap_or(batch.last.entry)..batch.last.entry.saturating_add(1);
        Header { batch: number, owner, entries, last: batch.last, ending: batch.ending }
    }

    pub fn write(&self, put: &mut impl FnMut(&[u8])) {
        let Header { batch, owner, entries, last, ending } = self;
        let ending = ENDINGS.iter().position(|each| each == ending).expect("every ending is listed") as u64;
        let words: [u64; HEADER_WORDS] =
            [*batch, *owner as u64, entries.start, entries.end, last.now as u64, last.entry, ending];
        put(bytemuck::cast_slice(&words));
    }

    /// The bytes need not be trusted.
    pub fn read(bytes: &mut &[u8]) -> Result<Header, Malformed> {
        /// Ordering a batch takes eight bytes for each of its entries.
        const ENTRIES_MAX: u64 = 1 << 28;
        let [batch, owner, first, end, now, entry, ending] = take_words::<HEADER_WORDS>(bytes)?;
        let (last, ending) = (Step { now: now as i64, entry }, *ENDINGS.get(ending as usize).ok_or(Malformed)?);
        if end.wrapping_sub(first) > ENTRIES_MAX || last.now == Step::NEVER.now {
            return Err(Malformed);
        }
        Ok(Header { batch, owner: owner as usize, entries: first..end, last, ending })
    }
}

impl Chunk {
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn length_in_bytes(&self) -> usize {
        (CHUNK_WORDS + self.rows.words.len()) * 8 + self.rows.heap.len().next_multiple_of(8)
    }

    pub fn write(&self, put: &mut impl FnMut(&[u8])) {
        let Chunk { edge, slice, rows } = self;
        let words: [usize; CHUNK_WORDS] = [*edge, *slice, rows.width, rows.words.len(), rows.heap.len()];
        put(bytemuck::cast_slice(&words.map(|word| word as u64)));
        put(bytemuck::cast_slice(&rows.words));
        put(&rows.heap);
        put(&[0; 8][..rows.heap.len().next_multiple_of(8) - rows.heap.len()]);
    }

    /// Checks only the lengths. `spare` may have empty rows for the edge, whose buffers are used.
    pub(crate) fn read(bytes: &mut &[u8], spare: impl FnOnce(EdgeId) -> Option<Rows>) -> Result<Chunk, Malformed> {
        let [edge, slice, width, words, heap_bytes] = take_words::<CHUNK_WORDS>(bytes)?.map(|word| word as usize);
        let words = wire::take_bytes(words.checked_mul(8).ok_or(Malformed)?, bytes)?;
        let heap = wire::take_bytes(heap_bytes.checked_next_multiple_of(8).ok_or(Malformed)?, bytes)?;
        let mut rows = Rows { width, ..spare(edge).unwrap_or_default() };
        rows.words.extend(words.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)));
        rows.heap.extend_from_slice(&heap[..heap_bytes]);
        Ok(Chunk { edge, slice, rows })
    }

    /// Its stream is the reader's port, or the output.
    pub(crate) fn as_part<'a>(&'a self, plan: &Plan) -> Part<'a> {
        let edge = &plan.edges[self.edge];
        let (Destination::Keyed { port: stream, .. }
        | Destination::Shared { port: stream, .. }
        | Destination::Output(stream)) = edge.to;
        Part { rows: &self.rows, stream: stream as u32, layout: edge.row }
    }
}
