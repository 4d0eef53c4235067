//! `late any`: a stable sort of a whole source, on disk when it passes a bound in memory.
//!
//! Each time memory is full, its events are written to one nameless temporary file as a sorted run of
//! small frames. At the end the runs are merged, with one frame of each in memory.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use tappet_events::{Rows, Type};

use super::span::{Chunk, Layout, Span, UNDATED};

const FRAME_BYTES: usize = 64 << 10;
/// An entry, the sort's scratch space for it, and the event's time and place in its chunk.
const EVENT_OVERHEAD_BYTES: usize = 2 * size_of::<Entry>() + 16;

pub struct Sorter {
    /// The type of each slot.
    types: Vec<Type>,
    inputs: Arc<[usize]>,
    chunks: Vec<Arc<Chunk>>,
    entries: Vec<Entry>,
    bytes: u64,
    bytes_max: u64,
    file: Option<File>,
    runs: Vec<SortedRun>,
    /// The next stamp of each run that has one. An earlier run wins a tie, so the sort is stable.
    heads: BinaryHeap<Reverse<(i64, usize)>>,
}

#[derive(Clone, Copy)]
struct Entry {
    stamp: i64,
    chunk: u32,
    event: u32,
}

struct SortedRun {
    rest: Rest,
    frame: Option<Span>,
}

enum Rest {
    /// These bytes of the file.
    Disk(Range<u64>),
    /// The entries from this one on.
    Memory(usize),
}

/// Sorted events in rows of their own.
struct Frame {
    stamps: Vec<i64>,
    slots: Vec<u16>,
    rows: Vec<Rows>,
}

impl Sorter {
    pub fn new(types: Vec<Type>, bytes_max: u64) -> Sorter {
        Sorter {
            types,
            inputs: Arc::new([]),
            chunks: Vec::new(),
            entries: Vec::new(),
            bytes: 0,
            bytes_max,
            file: None,
            runs: Vec::new(),
            heads: BinaryHeap::new(),
        }
    }

    pub fn push(&mut self, span: &Span) {
        if self.chunks.last().is_none_or(|last| !Arc::ptr_eq(last, &span.chunk)) {
            let rows = &span.chunk.rows;
            let block_bytes: usize = rows.iter().map(|rows| rows_bytes(rows)).sum();
            let block_events: usize = rows.iter().map(|rows| rows.len()).sum();
            self.bytes += (span.chunk.times.len() * (block_bytes / block_events + EVENT_OVERHEAD_BYTES)) as u64;
            self.inputs = span.chunk.inputs.clone();
            self.chunks.push(span.chunk.clone());
        }
        let chunk = (self.chunks.len() - 1) as u32;
        self.entries.extend(span.stamps().map(|(stamp, event)| Entry { stamp, chunk, event: event as u32 }));
    }

    pub fn spill_if_full(&mut self) -> io::Result<()> {
        if self.bytes <= self.bytes_max {
            return Ok(());
        }
        self.entries.sort_by_key(|entry| entry.stamp);
        let mut file = self.file.take().map_or_else(tempfile::tempfile, Ok)?;
        let start = file.stream_position()?;
        let (mut writer, mut next) = (BufWriter::new(&mut file), 0);
        while next < self.entries.len() {
            let frame = self.gather(next);
            next += frame.stamps.len();
            frame.write(&mut writer)?;
        }
        writer.into_inner()?;
        self.runs.push(SortedRun { rest: Rest::Disk(start..file.stream_position()?), frame: None });
        self.file = Some(file);
        self.entries.clear();
        self.chunks.clear();
        self.bytes = 0;
        Ok(())
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.entries.sort_by_key(|entry| entry.stamp);
        self.runs.push(SortedRun { rest: Rest::Memory(0), frame: None });
        (0..self.runs.len()).try_for_each(|run| self.load(run))
    }

    /// The next events in order, after [`Sorter::finish`].
    pub fn next(&mut self) -> io::Result<Option<Span>> {
        let Some(Reverse((_, run))) = self.heads.pop() else { return Ok(None) };
        let mut frame = self.runs[run].frame.take().expect("a run with a head has a frame");
        let limit = match self.heads.peek() {
            // A span is either all undated or all dated.
            _ if frame.first == UNDATED => UNDATED,
            Some(&Reverse((stamp, other))) => stamp - i64::from(other < run),
            None => i64::MAX,
        };
        if frame.last <= limit {
            self.load(run)?;
            return Ok(Some(frame));
        }
        let front = frame.split_through(limit);
        self.heads.push(Reverse((frame.first, run)));
        self.runs[run].frame = Some(frame);
        Ok(Some(front))
    }

    /// Fetches a run's next frame, if it has one.
    fn load(&mut self, run: usize) -> io::Result<()> {
        let (frame, rest) = match self.runs[run].rest {
            Rest::Memory(next) if next < self.entries.len() => {
                let frame = self.gather(next);
                let rest = Rest::Memory(next + frame.stamps.len());
                (frame, rest)
            }
            Rest::Disk(Range { start, end }) if start < end => {
                let file = self.file.as_mut().expect("a run on disk has a file");
                file.seek(SeekFrom::Start(start))?;
                (Frame::read(file, &self.types)?, Rest::Disk(file.stream_position()?..end))
            }
            _ => return Ok(()),
        };
        let span = frame.into_span(self.inputs.clone());
        self.heads.push(Reverse((span.first, run)));
        self.runs[run] = SortedRun { rest, frame: Some(span) };
        Ok(())
    }

    /// Copies a frame's worth of events, from the entry `start` on.
    fn gather(&self, start: usize) -> Frame {
        let rows = self.types.iter().map(|ty| Rows::new(ty.words())).collect();
        let (mut frame, mut bytes) = (Frame { stamps: Vec::new(), slots: Vec::new(), rows }, 0);
        for entry in &self.entries[start..] {
            let chunk = &self.chunks[entry.chunk as usize];
            let (slot, row) = chunk.locate(entry.event as usize);
            let rows = &mut frame.rows[slot];
            bytes -= rows_bytes(rows);
            rows.push_row(&self.types[slot], chunk.rows[slot].row(row));
            bytes += rows_bytes(rows);
            frame.stamps.push(entry.stamp);
            frame.slots.push(slot as u16);
            if bytes >= FRAME_BYTES {
                break;
            }
        }
        frame
    }
}

fn rows_bytes(rows: &Rows) -> usize {
    rows.words.len() * 8 + rows.heap.len()
}

impl Frame {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        write_column(&self.stamps, out)?;
        write_column(&self.slots, out)?;
        self.rows
            .iter()
            .try_for_each(|rows| write_column(&rows.words, out).and_then(|()| write_column(&rows.heap, out)))
    }

    fn read(file: &mut File, types: &[Type]) -> io::Result<Frame> {
        let (stamps, slots) = (read_column(file)?, read_column(file)?);
        let rows =
            types.iter().map(|ty| Ok(Rows { width: ty.words(), words: read_column(file)?, heap: read_column(file)? }));
        Ok(Frame { stamps, slots, rows: rows.collect::<io::Result<_>>()? })
    }

    fn into_span(self, inputs: Arc<[usize]>) -> Span {
        let mut next_rows = vec![0; self.rows.len()];
        let place = |&slot: &u16| {
            next_rows[usize::from(slot)] += 1;
            (slot, next_rows[usize::from(slot)] - 1)
        };
        let layout = match self.rows.len() {
            1 => Layout::Single { first_row: 0 },
            _ => Layout::Mixed(self.slots.iter().map(place).collect()),
        };
        let (count, rows) = (self.stamps.len(), self.rows.into_iter().map(Arc::new).collect());
        let (first, last) = (self.stamps[0], self.stamps[count - 1]);
        Span { chunk: Arc::new(Chunk { inputs, rows, times: self.stamps, layout }), events: 0..count, first, last }
    }
}

fn write_column<T: bytemuck::Pod>(column: &[T], out: &mut impl Write) -> io::Result<()> {
    out.write_all(&column.len().to_ne_bytes())?;
    out.write_all(bytemuck::cast_slice(column))
}

fn read_column<T: bytemuck::Pod>(file: &mut File) -> io::Result<Vec<T>> {
    let mut length = [0; size_of::<usize>()];
    file.read_exact(&mut length)?;
    let mut column = vec![T::zeroed(); usize::from_ne_bytes(length)];
    file.read_exact(bytemuck::cast_slice_mut(&mut column))?;
    Ok(column)
}
