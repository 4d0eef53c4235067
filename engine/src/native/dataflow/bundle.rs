//! What one worker of a stage sends to one worker of a reader, for one batch.

use std::io::Write;
use std::ops::Range;

use tappet_events::wire::{self, Malformed};
use tappet_events::{Rows, Step};
use timely::Accountable;
use timely::bytes::arc::Bytes;
use timely::communication::Push;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message, Stamp};

use crate::batch::Ending;
use crate::native::plan::EdgeId;

/// The `edge` of a chunk of faults.
pub const FAULTS: EdgeId = EdgeId::MAX;

/// What every slice hears of every batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub batch: u64,
    /// The worker that took the batch, and that writes its output.
    pub owner: usize,
    pub entries: Range<u64>,
    pub last: Step,
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    pub edge: EdgeId,
    /// The reader's slice. A shared edge's chunk is for them all.
    pub slice: usize,
    pub rows: Rows,
}

/// It crosses threads as it is. Only timely's empty container has no header.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Bundle {
    pub header: Option<Header>,
    pub to_worker: usize,
    /// Since the run started.
    pub sent_ns: u64,
    pub chunks: Vec<Chunk>,
}

impl Accountable for Bundle {
    fn record_count(&self) -> i64 {
        self.header.is_some().into()
    }
}

/// Sends each bundle to the worker that it names.
pub struct ToWorker;

impl Distributor<Bundle> for ToWorker {
    fn partition<T: Clone, P: Push<Message<T, Bundle>>>(
        &mut self,
        bundle: &mut Bundle,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let worker = bundle.to_worker;
        Message::push_at(bundle, stamp.clone(), &mut pushers[worker]);
    }

    fn flush<T: Clone, P: Push<Message<T, Bundle>>>(&mut self, _: &Stamp<T>, _: &mut [P]) {}
}

const ENDINGS: [Option<Ending>; 3] = [None, Some(Ending::Finish), Some(Ending::Suspend)];
const BUNDLE_WORDS: usize = 10;
const CHUNK_WORDS: usize = 5;

impl Bundle {
    fn read(bytes: &mut &[u8]) -> Result<Bundle, Malformed> {
        fn words<const N: usize>(bytes: &mut &[u8]) -> Result<[u64; N], Malformed> {
            wire::take_bytes(N * 8, bytes)
                .map(|bytes| std::array::from_fn(|at| bytemuck::pod_read_unaligned(&bytes[at * 8..][..8])))
        }
        let [batch, owner, first, end, now, entry, ending, to_worker, sent_ns, chunks] = words::<BUNDLE_WORDS>(bytes)?;
        let (last, ending) = (Step { now: now as i64, entry }, *ENDINGS.get(ending as usize).ok_or(Malformed)?);
        let chunk = |_| {
            let [edge, slice, width, word_bytes, heap_bytes] = words::<CHUNK_WORDS>(bytes)?.map(|word| word as usize);
            let words =
                wire::take_bytes(word_bytes, bytes)?.chunks_exact(8).map(bytemuck::pod_read_unaligned).collect();
            let heap = wire::take_bytes(heap_bytes.next_multiple_of(8), bytes)?[..heap_bytes].to_vec();
            Ok(Chunk { edge, slice, rows: Rows { width, words, heap } })
        };
        let chunks = (0..chunks).map(chunk).collect::<Result<_, _>>()?;
        let header = Some(Header { batch, owner: owner as usize, entries: first..end, last, ending });
        Ok(Bundle { header, to_worker: to_worker as usize, sent_ns, chunks })
    }
}

impl ContainerBytes for Bundle {
    fn from_bytes(bytes: Bytes) -> Bundle {
        Bundle::read(&mut &bytes[..]).expect("a bundle is read as it was written")
    }

    fn length_in_bytes(&self) -> usize {
        let chunk =
            |chunk: &Chunk| (CHUNK_WORDS + chunk.rows.words.len()) * 8 + chunk.rows.heap.len().next_multiple_of(8);
        BUNDLE_WORDS * 8 + self.chunks.iter().map(chunk).sum::<usize>()
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        let mut put = |bytes: &[u8]| writer.write_all(bytes).expect("timely has reserved the room");
        let Header { batch, owner, entries, last, ending } =
            self.header.clone().expect("an empty container is not sent");
        let ending = ENDINGS.iter().position(|each| *each == ending).expect("every ending is listed") as u64;
        let (to_worker, chunks) = (self.to_worker as u64, self.chunks.len() as u64);
        put(bytemuck::cast_slice(&[batch, owner as u64, entries.start, entries.end, last.now as u64, last.entry]));
        put(bytemuck::cast_slice(&[ending, to_worker, self.sent_ns, chunks]));
        for Chunk { edge, slice, rows } in &self.chunks {
            put(bytemuck::cast_slice(
                &[*edge, *slice, rows.width, rows.words.len() * 8, rows.heap.len()].map(|n| n as u64),
            ));
            put(bytemuck::cast_slice(&rows.words));
            put(&rows.heap);
            put(&[0; 8][..rows.heap.len().next_multiple_of(8) - rows.heap.len()]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_comes_back_from_its_bytes() {
        let chunk = |edge, heap: &[u8]| Chunk {
            edge,
            slice: 2,
            rows: Rows { width: 2, words: vec![1, 2], heap: heap.to_vec() },
        };
        let header = Header {
            batch: 3,
            owner: 1,
            entries: 5..9,
            last: Step { now: -4, entry: 8 },
            ending: Some(Ending::Suspend),
        };
        let bundle = Bundle {
            header: Some(header),
            to_worker: 1,
            sent_ns: 77,
            chunks: vec![chunk(0, b"abc"), chunk(FAULTS, b"")],
        };
        let mut bytes = Vec::new();
        bundle.into_bytes(&mut bytes);
        assert_eq!(bytes.len(), bundle.length_in_bytes());
        assert_eq!(Bundle::read(&mut &bytes[..]), Ok(bundle));
    }
}
